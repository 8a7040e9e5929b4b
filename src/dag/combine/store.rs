//! Rules for stores.

use super::prelude::*;
use crate::dag::{MemBase, common_align};

impl Combiner<'_> {
    /// LLVM: `DAGCombiner::visitSTORE`.
    pub(super) fn visit_store(&mut self, n: Value) -> Option<Value> {
        let ((chain, value, address), mem, at) = (self.triple(n), *self.mem(n)?, self.loc(n));
        // `store(bitcast(x))` => `store(x)`
        if let Some(x) = self.as_unary(value, Bitcast)
            && !self.is_truncating(n)
            && (!self.legal_operations() && mem.is_simple() || self.env.is_legal(Store, self.vt(x)))
            && self.is_worth_casting_access(mem, self.vt(x))
        {
            return Some(self.dag.store(at, chain, x, address, mem));
        }
        if self.is_undef(value) && !mem.is_volatile() {
            return Some(chain);
        }
        if self.env.optimizes() {
            self.refine_alignment(n);
            attempt!(self.merge_truncated_stores(n));
            attempt!(self.free_store(n));
        }
        let mem = *self.mem(n)?;
        if self.is_truncating(n) && self.vt(value).is_int() {
            attempt!(self.simplify_truncating_store(n, mem));
        }
        attempt!(self.store_one_lane(n, mem));
        attempt!(self.drop_redundant_store(n, mem));
        // `store(trunc(x))` => a truncating store
        if let Some(x) = self.as_unary(value, Truncate)
            && self.node_has_one_use(value)
            && self.env.is_trunc_store_legal(self.vt(x), mem.vt)
        {
            return Some(self.dag.trunc_store(at, chain, x, address, mem));
        }
        if self.env.optimizes() {
            attempt!(self.merge_stores(n));
        }
        // A float constant is stored as its bits. LLVM: `replaceStoreOfFPConstant`.
        if self.op(value) == ConstantFp
            && !self.is_truncating(n)
            && matches!(mem.vt, Vt::F32 | Vt::F64)
        {
            let bits = self.build(value, As(mem.vt.to_int(), self.const_float(value)?.to_bits()));
            return Some(self.dag.store(at, chain, bits, address, mem));
        }
        self.narrow_read_modify_write(n)
    }

    fn simplify_truncating_store(&mut self, n: Value, mem: Mem) -> Option<Value> {
        let ((chain, value, address), at) = (self.triple(n), self.loc(n));
        if self.op(value).is_extend()
            && self.vt(self.arg(value)) == mem.vt
            && self.env.is_legal_or_custom(Store, mem.vt)
        {
            return Some(self.dag.store(at, chain, self.arg(value), address, mem));
        }
        self.queue(value);
        attempt!(self.simplify_stored_bits(n));
        let stored = low_mask(mem.vt.scalar_bits());
        let simpler = match self.imm(value) {
            Some(c) => (c & !stored != 0).then(|| self.build(value, c & stored)),
            None => self.stand_in_for_bits(value, stored),
        }?;
        Some(self.dag.trunc_store(at, chain, simpler, address, mem))
    }

    /// Simplifies the value of a store that cuts it down.
    pub(super) fn simplify_stored_bits(&mut self, n: Value) -> Option<Value> {
        if !self.is_truncating(n)
            || !self.simplify_demanded(self.operand(n, 1), low_mask(self.mem(n)?.vt.scalar_bits()))
        {
            return None;
        }
        if !self.is_deleted(n) {
            self.queue(n);
        }
        Some(n)
    }

    /// `store(insert(load(p), x, i), p)` => `store(x, p + i)`. LLVM: `replaceStoreOfInsertLoad`.
    fn store_one_lane(&mut self, n: Value, mem: Mem) -> Option<Value> {
        let (chain, value, base) = self.triple(n);
        let [load, lane, index] = self.as_op(value, InsertVectorElt)?;
        let (loaded, vt, at) = (self.plain_load(load)?, self.vt(lane), self.loc(n));
        if !self.has_one_use(value)
            || !vt.is_byte_sized()
            || (vt, self.vt(value)) != (mem.vt.scalar(), mem.vt)
            || (self.address(load), loaded.space) != (base, mem.space)
            || !mem.is_simple()
            || !self.follows_without_effects(chain, load.result(1), 2)
            || !self.env.allows_access(&mem.part(0, vt))
        {
            return None;
        }
        let (address, part) = if self.op(index) == Constant {
            let offset = i64::from(self.lane_index(index, mem.vt)? * vt.store_bytes());
            (self.dag.offset_address(at, base, offset, Flags::NONE), mem.part(offset, vt))
        } else {
            let base_align = common_align(mem.align(), vt.store_bytes().into());
            let part = Mem { base: MemBase::Unknown, offset: 0, base_align, ..mem.part(0, vt) };
            (self.dag.lane_address(base, mem.vt, index), part)
        };
        Some(self.dag.store(at, chain, lane, address, part))
    }

    /// Drops a store of what memory holds already, or the store before it if this one covers that.
    fn drop_redundant_store(&mut self, n: Value, mem: Mem) -> Option<Value> {
        let (chain, value, address) = self.triple(n);
        let same_place = |other: Value| {
            self.address(other) == address
                && self
                    .mem(other)
                    .is_some_and(|other| other.vt == mem.vt && other.space == mem.space)
        };
        let source = self.through(value, Truncate);
        if !mem.is_simple() {
            return None;
        }
        if self.op(source) == Load
            && same_place(source)
            && self.follows_without_effects(chain, source.result(1), 2)
        {
            return Some(chain);
        }
        let earlier = *self.mem(chain).filter(|earlier| {
            self.op(chain) == Store && earlier.is_simple() && self.env.optimizes()
        })?;
        if same_place(chain) && self.operand(chain, 1) == value {
            return Some(chain);
        }
        let start = self.decompose_address(n).distance_to(self.decompose_address(chain))?;
        let covers = (0..=i64::from(mem.vt.bits()) - i64::from(earlier.vt.bits()))
            .contains(&start.saturating_mul(8));
        if !covers
            || !self.node_has_one_use(chain)
            || self.is_undef(self.address(chain))
            || earlier.space != mem.space
        {
            return None;
        }
        self.replace(chain, &[self.arg(chain)]);
        Some(n)
    }

    /// Whether only loads lie between two chains. LLVM: `reachesChainWithoutSideEffects`.
    fn follows_without_effects(&self, chain: Value, earlier: Value, depth: u32) -> bool {
        let follows = |&input: &Value| self.follows_without_effects(input, earlier, depth - 1);
        match self.op(chain) {
            _ if chain == earlier => true,
            _ if depth == 0 => false,
            TokenFactor => {
                self.operands(chain).contains(&earlier) && self.has_one_use(earlier)
                    || self.operands(chain).iter().all(follows)
            }
            Load => self.mem(chain).is_some_and(Mem::is_simple) && follows(&self.arg(chain)),
            _ => false,
        }
    }
}
