//! NVPTX's own rules for vectors, tried when no general rule applies. LLVM: `PerformDAGCombine`.

use smallvec::SmallVec;

use super::super::prelude::*;

/// Two lanes that share a register.
fn is_pair(vt: Vt) -> bool {
    matches!(vt, Vt::V2I16 | Vt::V2F16 | Vt::V2BF16 | Vt::V2I32 | Vt::V2F32)
}

impl Combiner<'_> {
    pub(in super::super) fn combine_vector_for_target(&mut self, n: Value) -> Option<Value> {
        match self.op(n) {
            ExtractVectorElt => self.extract_by_shift(n),
            VSelect if self.vt(n) == Vt::V4I8 => self.select_bytes(n),
            SetCc => self.compare_pair(n),
            _ if self.level != Level::AfterOperations => None,
            BuildVector if is_pair(self.vt(n)) && self.vt(n).bits() == 32 => {
                self.pack_by_permute(n)
            }
            Load | LoadV2 | LoadV4 => self.load_unpacked(n),
            Store | StoreV2 | StoreV4 => self.store_unpacked(n),
            _ => None,
        }
    }

    /// A lane of a small vector that has no register of its own => a shift of its bits.
    /// LLVM: `PerformEXTRACTCombine`.
    fn extract_by_shift(&mut self, n: Value) -> Option<Value> {
        let vector = self.through(self.arg(n), Freeze);
        let (vt, lane) = (self.vt(vector), self.as_lane(n)?.1);
        let is_undefined = self.operands(vector).iter().all(|&operand| self.is_undef(operand));
        let is_native_load = self.op(vector) == Load
            && (vt == Vt::V2I8 || vt.lanes() == 4 && vt.scalar_bits() == 16);
        let is_packed = is_pair(vt) || vt == Vt::V4I8 || vt == Vt::I8.vector(8);
        if lane == 0
            || is_undefined
            || is_native_load
            || is_packed
            || !matches!(vt.bits(), 16 | 32 | 64)
        {
            return None;
        }
        let shifted =
            As(Vt::int(vt.bits()), (Sra, (Bitcast, vector), u128::from(lane * vt.scalar_bits())));
        self.rewrite(
            n,
            (AnyExtend, As(vt.scalar(), (Bitcast, As(vt.scalar().to_int(), (Truncate, shifted))))),
        )
    }

    /// Bytes are extracted into words, so they are selected as words.
    /// LLVM: `PerformVSELECTCombine`.
    fn select_bytes(&mut self, n: Value) -> Option<Value> {
        let (condition, yes, no) = self.triple(n);
        let bytes = [0, 1, 2, 3].map(|lane: u128| {
            let lane_of = |vt, vector| As(vt, (ExtractVectorElt, vector, As(Vt::I32, lane)));
            let word = |vector| (AnyExtend, lane_of(Vt::I8, vector));
            let selected = As(Vt::I32, (Select, lane_of(Vt::I1, condition), word(yes), word(no)));
            self.build(n, As(Vt::I8, (Truncate, selected)))
        });
        self.rewrite(n, (BuildVector, &bytes[..]))
    }

    /// One `setp` compares both halves of a register. LLVM: `PerformSETCCCombine`.
    fn compare_pair(&mut self, n: Value) -> Option<Value> {
        let op = match self.vt(self.arg(n)) {
            Vt::V2F16 if self.env.has_f16_math() => SetpF16x2,
            Vt::V2BF16 if self.env.has(90, 0) => SetpBf16x2,
            _ => return None,
        };
        let operands: [Value; 3] = self.args(n);
        (self.vt(n).scalar() == Vt::I1).then(|| {
            let first = self.dag.multi(op, self.loc(n), &[Vt::I1; 2], &operands);
            self.build(n, (BuildVector, first, first.result(1)))
        })
    }

    /// The word of which a 16-bit lane is the truncation.
    fn truncated_word(&self, lane: Value) -> Option<Value> {
        let half = self.through(lane, Bitcast);
        self.as_unary(half, Truncate)
            .filter(|&word| self.vt(half) == Vt::I16 && self.vt(word) == Vt::I32)
    }

    /// Halves of two words => one `prmt`. LLVM: `PerformBUILD_VECTORCombine`.
    fn pack_by_permute(&mut self, n: Value) -> Option<Value> {
        let [low, high] = self.args(n).map(|lane| {
            let word = self
                .truncated_word(lane)
                .filter(|_| self.has_one_use(self.through(lane, Bitcast)))?;
            Some(match self.as_shift(word, Srl) {
                Some((word, 16)) => (word, 0x32),
                _ => (word, 0x10),
            })
        });
        let ((low, low_bytes), (high, high_bytes)) = (low?, high?);
        let selector = self.dag.constant((high_bytes + 0x44) << 8 | low_bytes, Vt::I32);
        let packed = self.dag.prmt(self.loc(n), low, high, selector);
        self.cast_to_type_of(n, packed)
    }

    /// A load of pairs that are only taken apart => a load of their lanes.
    /// LLVM: `combineUnpackingMovIntoLoad`.
    fn load_unpacked(&mut self, n: Value) -> Option<Value> {
        let (op, pair, at) = (self.op(n), self.vt(n), self.loc(n));
        let (wider, pairs) = match op {
            _ if !is_pair(pair) => return None,
            Load => (LoadV2, 1),
            LoadV2 => (LoadV4, 2),
            _ => (pair.bits() == 64).then_some((LoadV8, 4))?,
        };
        // A plain load with a dead lane is better narrowed.
        let is_unpacked =
            |user| self.op(user) == ExtractVectorElt && (op != Load || !self.is_unused(user));
        if !self.uses(n).all(|found| found.value.index == pairs || is_unpacked(found.user)) {
            return None;
        }
        let (mut operands, mem) = (Values::from_slice(self.operands(n)), *self.mem(n)?);
        if op == Load {
            operands.extend([self.dag.all_ones(Vt::I32), self.dag.vector_index(mem.ext as u32)]);
        }
        let vts: SmallVec<[Vt; 9]> =
            std::iter::repeat_n(pair.scalar(), 2 * pairs as usize).chain([Vt::OTHER]).collect();
        let load = self.dag.mem_node(wider, at, &vts, &operands, mem);
        let repack =
            |index| self.build(n, (BuildVector, load.value(2 * index), load.value(2 * index + 1)));
        let results: Values = (0..pairs).map(repack).chain([load.value(2 * pairs)]).collect();
        Some(self.dag.merge_values(at, &results))
    }

    /// A store of pairs that are built only for it => a store of their lanes.
    /// LLVM: `combinePackingMovIntoStore`.
    fn store_unpacked(&mut self, n: Value) -> Option<Value> {
        let [chain, pairs @ .., address, offset] = self.operands(n) else { return None };
        let wider = match (pairs.len(), self.vt(pairs[0])) {
            (_, vt) if !is_pair(vt) => return None,
            (1, _) => StoreV2,
            (2, _) => StoreV4,
            (_, vt) => (vt.bits() == 64).then_some(StoreV8)?,
        };
        let mut operands = Values::from_elem(*chain, 1);
        for &pair in pairs {
            let lanes: [Value; 2] =
                self.as_op(pair, BuildVector).filter(|_| self.has_one_use(pair))?;
            // `prmt` and `cvt` pack at no cost.
            let packs = |lane| {
                self.truncated_word(lane).is_some()
                    || self.op(self.through(lane, Bitcast)) == FpRound
            };
            if lanes.into_iter().any(packs) {
                return None;
            }
            operands.extend(lanes);
        }
        operands.extend([*address, *offset]);
        let mem = *self.mem(n)?;
        Some(self.dag.mem_node(wider, self.loc(n), &[Vt::OTHER], &operands, mem).value(0))
    }
}
