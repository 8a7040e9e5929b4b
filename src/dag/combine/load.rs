//! Rules for loads.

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
        if !self.env.optimizes() {
            return None;
        }
        attempt!(self.forward_store(n));
        self.refine_alignment(n);
        self.free_load(n)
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
