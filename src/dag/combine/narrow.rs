//! Makes loads and stores narrower when only a field of the value matters.

use super::prelude::*;

/// The loads and constants under a mask. LLVM: what `SearchForAndLoads` collects.
#[derive(Default)]
struct MaskedTree {
    loads: Values,
    with_constants: Values,
    /// The one leaf that has to be masked by itself.
    other: Option<Value>,
}

impl Combiner<'_> {
    /// The type that a load under `mask` would zero-extend from. LLVM: `isAndLoadExtLoad`.
    pub(super) fn masked_load_type(&self, load: Value, mask: u128) -> Option<Vt> {
        let (mem, narrow) = (self.as_load(load)?, Vt::int(active_bits(mask)));
        let fits = mem.vt == narrow
            || mem.is_simple() && mem.vt.bits() > narrow.bits() && narrow.is_round();
        (is_low_mask(mask)
            && fits
            && (!self.legal_operations()
                || self.env.is_load_ext_legal(LoadExt::Zero, self.vt(load), narrow)))
        .then_some(narrow)
    }

    /// The access to the `narrow` that starts at bit `start` of a load. LLVM: `isLegalNarrowLdSt`.
    fn narrowed_access(&self, load: Value, ext: LoadExt, narrow: Vt, start: u32) -> Option<Mem> {
        let mem = self.as_load(load)?;
        let part = mem.part(i64::from(start / 8), narrow);
        let legal = start.is_multiple_of(8)
            && narrow.is_round()
            && mem.is_simple()
            && mem.vt.bits() >= narrow.bits() + start
            && (start == 0 || self.env.allows_access(&part))
            && self.has_one_use(load)
            && (!self.legal_operations()
                || ext == LoadExt::None && self.env.is_type_legal(narrow)
                || self.env.is_load_ext_legal(ext, self.vt(load), narrow));
        legal.then_some(part)
    }

    /// A truncation, mask, shift or in-register extension of a load => a narrower load.
    /// LLVM: `reduceLoadWidth`.
    pub(super) fn narrow_load(&mut self, n: Value) -> Option<Value> {
        let (op, vt, mut x) = (self.op(n), self.vt(n), self.arg(n));
        if vt.is_vector() || !matches!(self.op(x), Load | Srl) {
            return None;
        }
        // The field is `bits` wide and starts at `start`; the result has it at `position`.
        let (mut ext, mut bits, mut start, mut position) = (LoadExt::None, vt.bits(), 0, 0);
        match op {
            SignExtendInReg => (ext, bits) = (LoadExt::Sign, self.inner_vt(n).bits()),
            Srl | Sra => {
                let mem = self.as_load(x)?;
                start = self.as_shift(n, op)?.1;
                (ext, bits) = (
                    if op == Srl { LoadExt::Zero } else { LoadExt::Sign },
                    mem.vt.bits().checked_sub(start).filter(|&bits| bits > 0)?,
                );
                if matches!(mem.ext, LoadExt::Sign | LoadExt::Zero) && mem.ext != ext {
                    return None;
                }
            }
            And => {
                let mask = self
                    .imm(self.operand(n, 1))
                    .filter(|&mask| mask != 0 && is_low_mask(mask >> mask.trailing_zeros()))?;
                (ext, bits, start, position) = (
                    LoadExt::Zero,
                    mask.count_ones(),
                    mask.trailing_zeros(),
                    mask.trailing_zeros(),
                );
            }
            _ => {}
        }
        let shift = if op == Srl { n } else { x };
        if self.op(shift) == Srl {
            (x, start) =
                self.as_shift(shift, Srl).filter(|_| self.has_one_use(shift) && position == 0)?;
            let mem = self.as_load(x).filter(|mem| mem.ext != LoadExt::Sign)?;
            let available = mem.vt.bits().checked_sub(start).filter(|&available| available > 0)?;
            if bits > available {
                (ext, bits) = (ext != LoadExt::Sign).then_some((LoadExt::Zero, available))?;
            }
            // A mask on the result narrows the field further.
            let user = self.users(shift).next()?.value(0);
            if op == Srl
                && let Some((_, mask)) = self.as_binary_imm(user, And)
                && mask != 0
            {
                let (offset, length) = (mask.trailing_zeros(), mask.count_ones());
                if is_low_mask(mask >> offset)
                    && offset + length <= bits
                    && length < bits
                    && self.env.is_load_ext_legal(ext, self.vt(shift), Vt::int(length))
                {
                    (bits, start, position) = (length, start + offset, offset);
                }
            }
        }

        let part = self.narrowed_access(x, ext, Vt::int(bits), start)?;
        let at = self.loc(x);
        let address =
            self.dag.offset_address(at, self.address(x), i64::from(start / 8), Flags::NUW);
        self.queue(address);
        let new = self.dag.ext_load(ext, at, vt, self.arg(x), address, part);
        self.move_chain(x, new);
        self.rewrite(new, (Shl, new, By(position)))
    }

    /// Collects the leaves of the logic under `node`. LLVM: `SearchForAndLoads`.
    fn search_masked_tree(
        &self,
        node: Value,
        mask: u128,
        tree: &mut MaskedTree,
        depth: u32,
    ) -> Option<()> {
        for &x in self.operands(node) {
            if let Some(c) = self.imm(x) {
                if c & !mask != 0 && !tree.with_constants.contains(&node) {
                    tree.with_constants.push(node);
                }
                continue;
            }
            if !self.has_one_use(x) || depth > 64 {
                return None;
            }
            match self.op(x) {
                Load => {
                    let (mem, narrow) = (self.as_load(x)?, self.masked_load_type(x, mask)?);
                    self.narrowed_access(x, LoadExt::Zero, narrow, 0)?;
                    tree.loads.extend(
                        (mem.ext != LoadExt::Zero || narrow.bits() < mem.vt.bits()).then_some(x),
                    );
                }
                ZeroExtend if self.width(self.arg(x)) <= active_bits(mask) => {}
                AssertZext if self.inner_vt(x).bits() <= active_bits(mask) => {}
                And | Or | Xor => self.search_masked_tree(x, mask, tree, depth + 1)?,
                _ if tree.other.is_some()
                    || self.vts(x).iter().filter(|vt| vt.bits() > 0).count() > 1 =>
                {
                    return None;
                }
                _ => tree.other = Some(x),
            }
        }
        Some(())
    }

    /// Moves a mask down through logic to the loads, which then do it. LLVM: `BackwardsPropagateMask`.
    pub(super) fn push_mask_to_loads(&mut self, n: Value) -> Option<Value> {
        let (x, mask) = self.pair(n);
        let bits = self.imm(mask).filter(|&bits| is_low_mask(bits) && self.op(x).is_logic())?;
        let mut tree = MaskedTree::default();
        self.search_masked_tree(n, bits, &mut tree, 0).filter(|()| !tree.loads.is_empty())?;
        let put_mask_on = |this: &mut Self, leaf: Value| {
            let masked = this.build(leaf, (And, leaf, mask));
            let handle = this.dag.hold(masked);
            let users: Vec<_> = this
                .users(leaf)
                .filter(|&user| user != masked.node && this.operands(user).contains(&leaf))
                .collect();
            for user in users {
                let operands: Values = this
                    .operands(user)
                    .iter()
                    .map(|&x| if x == leaf { masked } else { x })
                    .collect();
                this.update_in_place(user, &operands);
            }
            this.dag.release(handle)
        };
        if let Some(other) = tree.other {
            put_mask_on(self, other);
        }
        for logic in tree.with_constants {
            let operands =
                self.args::<2>(logic).map(|x| self.imm(x).map_or(x, |c| self.build(x, c & bits)));
            self.update_in_place(logic.node, &operands);
        }
        for load in tree.loads {
            let masked = put_mask_on(self, load);
            let narrow = self.narrow_load(masked)?;
            self.replace(load, &[narrow, narrow.result(1)]);
        }
        if !self.is_deleted(n) {
            self.dag.replace_value(n, self.arg(n));
        }
        Some(n)
    }

    /// Gives a node other operands, or its users the node that has them already.
    pub(super) fn update_in_place(&mut self, node: NodeId, operands: &[Value]) {
        let updated = self.dag.update_operands(node, operands);
        self.dag.replace_node(node, updated);
    }

    /// Stores only the field that changes in a value that is read and written back. LLVM: `ReduceLoadOpStoreWidth`.
    pub(super) fn narrow_read_modify_write(&mut self, n: Value) -> Option<Value> {
        let ((chain, value, address), mem) = (self.triple(n), *self.mem(n)?);
        let operands = self
            .as_sole(value, Or)
            .filter(|_| mem.is_simple() && !self.is_truncating(n) && !mem.vt.is_vector())?;
        both_ways(operands).into_iter().find_map(|(kept, inserted)| {
            // `(load(p) & ~field) | y`, where `y` lies within the field, is a store to the field.
            let (load, mask) = self.as_binary_imm(kept, And)?;
            self.as_load(load)
                .filter(|loaded| loaded.ext == LoadExt::None && self.address(load) == address)?;
            let field = !mask & low_mask(mem.vt.bits());
            let (start, bits) = (field.trailing_zeros(), field.count_ones());
            let follows = chain == load.result(1)
                || self.op(chain) == TokenFactor
                    && self.has_one_use(load.result(1))
                    && self.operands(chain).contains(&load.result(1));
            if !matches!(mem.vt, Vt::I16 | Vt::I32 | Vt::I64)
                || !matches!(bits, 8 | 16 | 32)
                || !start.is_multiple_of(bits)
                || !is_low_mask(field >> start)
                || !follows
                || !self.is_zero_in(inserted, mask)
            {
                return None;
            }
            let part = Mem {
                flags: crate::dag::MemFlags::empty(),
                ..mem.part(i64::from(start / 8), Vt::int(bits))
            };
            if !self.env.allows_access(&part) {
                return None;
            }
            let mut stored = self.build(inserted, (Srl, inserted, By(start)));
            let address = self.dag.offset_address(
                self.loc(inserted),
                address,
                i64::from(start / 8),
                Flags::NONE,
            );
            if self.allows_type(part.vt) {
                stored = self.build(stored, As(part.vt, (Truncate, stored)));
            }
            Some(self.dag.trunc_store(self.loc(n), chain, stored, address, part))
        })
    }
}
