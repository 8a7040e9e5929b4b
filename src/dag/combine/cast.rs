//! Rules for `Truncate`, `Bitcast` and `Freeze`.

use super::prelude::*;

impl Combiner<'_> {
    /// LLVM: `DAGCombiner::visitTRUNCATE`.
    pub(super) fn visit_truncate(&mut self, n: Value) -> Option<Value> {
        let (x, vt) = (self.arg(n), self.vt(n));
        let op = self.op(x);
        if self.is_undef(x) || op == Truncate || op.is_extend() {
            return self.rewrite(n, (Truncate, x)).filter(|&new| new != n);
        }
        attempt!(self.fold_node(n));
        // `trunc(sext_in_reg(y))` => `sext_in_reg(trunc y)`
        if op == SignExtendInReg
            && self.has_one_use(x)
            && !self.legal_types()
            && self.inner_vt(x).bits() < vt.bits()
        {
            return self.rewrite(n, (SignExtendInReg, (Truncate, self.arg(x)), self.operand(x, 1)));
        }
        // The two will fold from the other side.
        if self.sole_user(n).is_some_and(|user| self.op(user) == AnyExtend) {
            return None;
        }
        attempt!(self.truncate_lane(n, x));
        // `trunc(y << k)` => `trunc(y) << k`
        if let Some((y, k)) = self.as_sole(x, Shl)
            && self.allows(Shl, vt)
            && self.env.is_type_legal(vt)
            && self.known_bits(k).max_active_bits() <= vt.scalar_bits().ilog2()
        {
            return self.rewrite(
                n,
                (Shl, (Truncate, y), As(self.env.shift_amount_vt(vt), Resize(ZeroExtend, k))),
            );
        }
        if self.width(x) <= 128 {
            attempt!(self.difference_as_saturating(x, vt, n));
            attempt!(self.abs_as_distance(x, n));
        } else if !vt.is_vector()
            && let Some(simpler) = self.simplify_run(x, 0..vt.bits(), 0)
        {
            return self.rewrite(n, (Truncate, simpler));
        }
        attempt!(self.simplify_bits(n));
        if self.allows_type(vt) {
            attempt!(self.narrow_load(n));
            // The load may extend less.
            if let Some(mem) = self.as_load(x)
                && self.has_one_use(x)
                && mem.is_simple()
                && mem.vt.store_bytes() * 8 < vt.bits()
                && !vt.is_vector()
            {
                let new = self.reload(x, mem.ext, vt);
                self.move_chain(x, new);
                return Some(new);
            }
        }
        // `trunc(bitcast(vector))` => lane 0
        if let Some(vector) = self.as_unary(x, Bitcast)
            && self.vt(vector).is_vector()
            && self.vt(vector).scalar() == vt
            && self.allows(ExtractVectorElt, self.vt(vector))
        {
            return Some(self.dag.extract_lane(self.loc(n), vt, vector, 0));
        }
        // `trunc(y op c)` => `trunc(y) op trunc(c)`
        if matches!(op, Add | Sub | Mul | And | Or | Xor)
            && !self.legal_operations()
            && self.has_one_use(x)
            && let (a, b) = self.pair(x)
            && (a == b || self.is_constant(a) || self.is_constant(b))
            && (!vt.is_vector() || self.env.is_legal(op, vt))
        {
            return self.rewrite(n, (op, (Truncate, a), (Truncate, b)));
        }
        None
    }

    /// `trunc(vector[i])` => a lane of the vector cast to narrower lanes
    fn truncate_lane(&mut self, n: Value, x: Value) -> Option<Value> {
        let vt = self.vt(n);
        if self.level != Level::AfterTypes || vt == Vt::I1 || vt.is_vector() || !self.has_one_use(x)
        {
            return None;
        }
        let (lane, skipped) = self
            .as_shift(x, Srl)
            .filter(|&(lane, k)| self.has_one_use(lane) && k.is_multiple_of(vt.bits()))
            .map_or((x, 0), |(lane, k)| (lane, k / vt.bits()));
        let (vector, index) = self.as_binary(lane, ExtractVectorElt)?;
        let (index, ratio) =
            (self.lane_index(index, self.vt(vector))?, self.width(lane) / vt.bits());
        let cast = vt.vector(self.vt(vector).lanes() * ratio);
        if cast.bits() != self.vt(vector).bits() || !self.env.is_type_legal(cast) {
            return None;
        }
        let vector = self.dag.bitcast(cast, vector);
        Some(self.dag.extract_lane(self.loc(n), vt, vector, index * ratio + skipped))
    }

    /// LLVM: `DAGCombiner::visitBITCAST`.
    pub(super) fn visit_bitcast(&mut self, n: Value) -> Option<Value> {
        let (x, vt) = (self.arg(n), self.vt(n));
        let (op, from) = (self.op(x), self.vt(x));
        if self.is_undef(x) {
            return self.undef_like(n);
        }
        let lanes_stay_legal = !self.legal_types()
            || !self.legal_operations()
                && vt.is_int()
                && from.is_int()
                && self.env.is_type_legal(vt.scalar());
        if vt.is_vector() && op == BuildVector && self.has_one_use(x) && lanes_stay_legal {
            attempt!(self.recast_constant_lanes(n, x));
        }
        if matches!(op, Constant | ConstantFp) && !vt.is_vector() || op == Bitcast {
            attempt!(Some(self.dag.bitcast(vt, x)).filter(|&new| new != n));
        }
        // `bitcast(bitcast(y) & c)` => `y & bitcast(c)`, out of an illegal type
        if op.is_logic() && vt.is_int() && !self.env.is_type_legal(from) {
            let is_free = |y| {
                self.as_unary(y, Bitcast).is_some_and(|y| self.vt(y) == vt)
                    || self.op(y) == BuildVector && self.is_int_constants(y) && self.has_one_use(y)
            };
            let (a, b) = self.pair(x);
            if is_free(a) && is_free(b) {
                return self.rewrite(n, (op, At(a, (Bitcast, a)), At(b, (Bitcast, b))));
            }
        }
        attempt!(self.load_as_cast_type(n, x));
        if let Some(load) = self.as_unary(x, Freeze)
            && self.has_one_use(x)
            && let Some(new) = self.load_as_cast_type(n, load)
        {
            return Some(self.dag.freeze(new));
        }
        // Negation and absolute value are logic on the bits.
        if matches!(op, FNeg | FAbs)
            && self.node_has_one_use(x)
            && vt.is_scalar_int()
            && !from.is_vector()
        {
            let (bits, sign) =
                (Queued(At(self.arg(x), (Bitcast, self.arg(x)))), sign_mask(vt.bits()));
            return self
                .rewrite(n, if op == FNeg { (Xor, bits, sign) } else { (And, bits, !sign) });
        }
        if let Some((magnitude, source)) = self.as_sole(x, FCopySign)
            && self.op(magnitude) == ConstantFp
            && vt.is_scalar_int()
            && self.allows_type(self.vt(source).to_int())
        {
            let (sign, excess) =
                (sign_mask(vt.bits()), self.width(source).saturating_sub(vt.bits()));
            let bits = self.build(
                source,
                As(self.vt(source).to_int(), Queued((Srl, Queued((Bitcast, source)), By(excess)))),
            );
            let sign_bit =
                self.build(bits, As(vt, Queued((And, Queued(Resize(SignExtend, bits)), sign))));
            return self.rewrite(n, (Or, sign_bit, (And, (Bitcast, magnitude), !sign)));
        }
        match op {
            BuildPair => self.join_adjacent_loads(x, vt),
            ScalarToVector
                if vt.is_scalar_int() && from.is_int() && self.width(self.arg(x)) < vt.bits() =>
            {
                self.rewrite(n, (AnyExtend, self.arg(x)))
            }
            _ => None,
        }
    }

    /// A constant vector in lanes of another type. LLVM: `FoldConstantBuildVector`.
    fn recast_constant_lanes(&mut self, n: Value, x: Value) -> Option<Value> {
        let (vt, part) = (self.vt(n), self.width(x));
        if !self.is_int_constants(x) && !self.is_float_constants(x) {
            return None;
        }
        let (mut bits, mut defined) =
            (crate::num::ApInt::zero(vt.bits()), crate::num::ApInt::zero(vt.bits()));
        for (index, &lane) in (0..).zip(self.operands(x)) {
            if let Some(value) =
                self.const_int(lane).cloned().or(self.const_float(lane).map(|x| x.bitcast_to_int()))
            {
                bits.insert_bits(&value.trunc(part), index * part);
                defined.insert_bits(&crate::num::ApInt::all_ones(part), index * part);
            }
        }
        let (lane, width) = (vt.scalar(), vt.scalar_bits());
        let lanes: Values = (0..vt.lanes())
            .map(|index| {
                if defined.extract_bits(width, index * width).is_zero() {
                    return self.dag.undef(lane);
                }
                let value =
                    self.dag.ap_constant(bits.extract_bits(width, index * width), lane.to_int());
                self.dag.bitcast(lane, value)
            })
            .collect();
        self.rewrite(n, At(x, (BuildVector, &*lanes)))
    }

    /// `bitcast(load)` => a load of the other type
    fn load_as_cast_type(&mut self, n: Value, load: Value) -> Option<Value> {
        let (mem, vt) = (
            self.as_load(load).filter(|mem| mem.ext == LoadExt::None && self.has_one_use(load))?,
            self.vt(n),
        );
        let allowed = !self.legal_operations() && mem.is_simple() || self.env.is_legal(Load, vt);
        if !allowed || !self.is_worth_casting_access(mem, vt) {
            return None;
        }
        let new =
            self.dag.load(self.loc(n), vt, self.arg(load), self.address(load), mem.part(0, vt));
        self.move_chain(load, new);
        Some(new)
    }

    /// Whether an access is better made as a `vt`. LLVM: `isLoadBitCastBeneficial`.
    pub(super) fn is_worth_casting_access(&self, mem: Mem, vt: Vt) -> bool {
        let scalarized = vt.is_vector() && vt.lanes() == 1;
        !scalarized && self.env.allows_access(&Mem { vt, ..mem })
    }

    /// `pair(load(p), load(p + size))` => one load of a `vt`. LLVM: `CombineConsecutiveLoads`.
    pub(super) fn join_adjacent_loads(&mut self, pair: Value, vt: Vt) -> Option<Value> {
        let [low, high] = self.args(pair).map(|half| {
            if self.op(half) == MergeValues {
                self.operand(half, half.index as usize)
            } else {
                half
            }
        });
        let plain = |load| {
            self.as_load(load).filter(|mem| {
                mem.ext == LoadExt::None && mem.is_simple() && self.node_has_one_use(load)
            })
        };
        let (first, second) = (plain(low)?, plain(high)?);
        let whole = Mem { flags: crate::dag::MemFlags::empty(), ..first.part(0, vt) };
        let adjacent = self.decompose_address(low).distance_to(self.decompose_address(high))
            == Some(first.vt.store_bytes().into());
        (adjacent
            && first.space == second.space
            && self.arg(low) == self.arg(high)
            && self.allows(Load, vt)
            && self.env.allows_access(&whole))
        .then(|| self.dag.load(self.loc(pair), vt, self.arg(low), self.address(low), whole))
    }

    /// Moves a `Freeze` towards the values that may be poison. LLVM: `DAGCombiner::visitFREEZE`.
    pub(super) fn visit_freeze(&mut self, n: Value) -> Option<Value> {
        let x = self.arg(n);
        if self.is_well_defined(x) {
            return Some(x);
        }
        if self.is_undef(x) {
            return None;
        }
        // Users of the unfrozen value may as well use the frozen one.
        if !self.has_one_use(x) {
            // Thawing first decides which of two users that become equal survives.
            self.dag.replace_value(n, x);
            self.freeze_for_all_users(x, n);
            return Some(n);
        }
        let op = self.op(x);
        // Assertions on the operand of a right shift are worth more than what could be folded.
        if matches!(op, Sra | Srl) || self.num_values(x) != 1 || self.can_create_poison(x, false, 0)
        {
            return None;
        }
        if op == BuildVector && (self.is_int_constants(x) || self.is_float_constants(x)) {
            let defined = self.splat_source(x, true).filter(|&lane| self.is_all_ones(lane));
            let filler = defined.unwrap_or_else(|| {
                self.build(self.arg(x), (Bitcast, As(self.vt(self.arg(x)).to_int(), 0)))
            });
            let lanes: Values = self
                .operands(x)
                .iter()
                .map(|&lane| if self.is_undef(lane) { filler } else { lane })
                .collect();
            return self.rewrite(x, (BuildVector, &*lanes));
        }
        let suspects: Vec<usize> = (0..self.operands(x).len())
            .filter(|&i| !self.is_well_defined(self.operand(x, i)))
            .collect();
        let spreads = matches!(
            op,
            SelectCc | SetCc | BuildVector | BuildPair | VectorShuffle | ConcatVectors | FMul
        );
        if !spreads && suspects.iter().any(|&i| self.operand(x, i) != self.operand(x, suspects[0]))
        {
            return None;
        }
        for index in suspects {
            let operand = self.operand(self.arg(n), index);
            if !self.is_undef(operand)
                && let frozen = self.dag.freeze(operand)
                && self.op(frozen) == Freeze
                && frozen != operand
            {
                self.freeze_for_all_users(operand, frozen);
            }
            if self.is_deleted(n) {
                return Some(n);
            }
        }
        let x = self.arg(n);
        let mut operands = Values::from_slice(self.operands(x));
        for operand in &mut operands {
            if self.is_undef(*operand) {
                *operand = self.dag.freeze(*operand);
            }
        }
        if op == VectorShuffle {
            let mask = self.mask(x).to_vec();
            return Some(self.dag.shuffle(self.loc(x), operands[0], operands[1], &mask));
        }
        Some(self.dag.node_with(
            op,
            self.loc(x),
            self.vt(x),
            &operands,
            self.flags(x) - Flags::POISON_GENERATING,
        ))
    }

    fn freeze_for_all_users(&mut self, value: Value, frozen: Value) {
        // That makes the `Freeze` its own operand for a moment.
        self.dag.replace_value(value, frozen);
        if !self.is_deleted(frozen) && self.arg(frozen) == frozen {
            self.dag.update_operands(frozen.node, &[value]);
        }
    }
}
