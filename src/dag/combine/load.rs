//! Rules for loads.

use std::ops::Range;

use super::prelude::*;

impl Combiner<'_> {
    /// LLVM: `DAGCombiner::visitLOAD`.
    pub(super) fn visit_load(&mut self, n: Value) -> Option<Value> {
        if self.mem(n)?.is_simple() && !self.is_used(n) {
            let chain = self.arg(n);
            self.dag.replace_value(n.result(1), chain);
            self.queue_users(chain);
            self.retire(n.node);
            return Some(n);
        }
        if self.env.optimizes() {
            attempt!(self.forward_store(n));
            self.refine_alignment(n);
            attempt!(self.free_load(n));
        }
        self.slice_load(n)
    }

    /// A load that is only cut into two adjacent parts => a load of each, which takes fewer
    /// instructions. LLVM: `SliceUpLoad`.
    fn slice_load(&mut self, n: Value) -> Option<Value> {
        if !self.env.opt_size || self.level != Level::AfterOperations {
            return None;
        }
        let mem = self.plain_load(n).filter(|mem| mem.vt.is_scalar_int())?;
        let users = self.uses(n).filter(|found| found.value == n);
        let slices: Option<Vec<_>> =
            users.map(|found| self.slice_of(n, found.user.value(0))).collect();
        let slices: [_; 2] = slices?.try_into().ok()?;
        both_ways(slices.clone().map(|(_, bits)| (bits.start, bits.end)).into())
            .into_iter()
            .find(|(low, high)| low.1 == high.0)?;
        let at = self.loc(n);
        let chains = slices.map(|(cut, bits)| {
            let (offset, vt) = (i64::from(bits.start / 8), Vt::int(bits.end - bits.start));
            let (chain, base) = self.pair(n);
            let address = self.dag.offset_address(at, base, offset, Flags::NONE);
            let load = self.dag.load(at, vt, chain, address, mem.part(offset, vt));
            let whole = self.dag.unary(ZeroExtend, at, self.vt(cut), load);
            self.replace(cut, &[whole]);
            load.result(1)
        });
        let chain = self.dag.token_factor(at, &chains);
        self.dag.replace_value(n.result(1), chain);
        self.queue(chain);
        Some(n)
    }

    /// The truncation that `user` is or feeds, and the bits of `load` that it keeps.
    fn slice_of(&self, load: Value, user: Value) -> Option<(Value, Range<u32>)> {
        let (cut, start) = match self.as_shift(user, Srl) {
            Some((_, start)) => (self.sole_user(user)?, start),
            None => (user, 0),
        };
        self.as_unary(cut, Truncate)?;
        let width = self.width(cut).min(self.width(load) - start);
        (start.is_multiple_of(8) && width >= 8 && self.env.is_legal(Load, Vt::int(width)))
            .then_some((cut, start..start + width))
    }

    /// Takes the alignment of a global or frame object, where that is better than the access's own.
    pub(super) fn refine_alignment(&mut self, access: Value) {
        if let Some(align) = self.inferred_align(self.address(access))
            && let Some(mem) = self.dag.mem_mut(access)
            && !mem.is_atomic()
            && align > mem.align()
            && mem.offset % i64::from(align) == 0
        {
            mem.base_align = mem.base_align.max(align);
        }
    }

    /// A mask of all or no lanes needs no masked access. LLVM: `visitMLOAD`, `visitMSTORE`.
    pub(super) fn visit_masked_access(&mut self, n: Value) -> Option<Value> {
        let (is_load, chain, mem) = (self.op(n) == MaskedLoad, self.arg(n), *self.mem(n)?);
        let mask = self.operand(n, if is_load { 3 } else { 4 });
        let (at, address) = (self.loc(n), self.address(n));
        match (is_load, self.splat_imm(mask)? != 0) {
            (true, false) => self.replace(n, &[self.operand(n, 4), chain]),
            (true, true) => {
                let load = self.dag.load(at, self.vt(n), chain, address, mem);
                self.replace(n, &[load, load.result(1)])
            }
            (false, false) => Some(chain),
            (false, true) => Some(self.dag.store(at, chain, self.operand(n, 1), address, mem)),
        }
    }
}
