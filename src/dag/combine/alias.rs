//! Frees loads and stores from the chains of accesses that cannot touch the same bytes. Only
//! when optimizing; llc asks no IR alias analysis here on this target.

use smallvec::SmallVec;

use super::prelude::*;
use crate::dag::MemFlags;

/// LLVM: `getGatherAllAliasesMaxDepth`.
const MAX_STEPS: u32 = 18;
/// A wider token factor is not looked through.
const MAX_FACTOR_WIDTH: usize = 16;

impl Combiner<'_> {
    pub(super) fn is_simple_access(&self, node: Value, op: Op) -> bool {
        self.op(node) == op && self.mem(node).is_some_and(Mem::is_simple)
    }

    /// The frame slot, or else the global, that an access or a lifetime marker is within.
    fn known_object(&self, node: Value) -> Option<(Option<u32>, Value)> {
        let base = match self.op(node) {
            LifetimeStart | LifetimeEnd => self.operand(node, 1),
            _ => self.decompose_address(node).base,
        };
        match self.op(base) {
            FrameIndex | TargetFrameIndex => Some((Some(self.index(base)), self.entry())),
            GlobalAddress => Some((None, base)),
            _ => None,
        }
    }

    /// LLVM: `DAGCombiner::mayAlias`.
    fn may_alias(&self, a: Value, b: Value) -> bool {
        let are_apart =
            || self.known_object(a).zip(self.known_object(b)).is_some_and(|(a, b)| a != b);
        let (Some(x), Some(y)) = (self.mem(a), self.mem(b)) else { return !are_apart() };
        if self.address(a) == self.address(b)
            || x.is_volatile() && y.is_volatile()
            || x.is_atomic() && y.is_atomic()
        {
            return true;
        }
        let cannot_change = |(read, write): (&Mem, &Mem)| {
            read.flags.contains(MemFlags::INVARIANT) && write.flags.contains(MemFlags::STORE)
        };
        if both_ways((x, y)).into_iter().any(cannot_change) {
            return false;
        }
        let [size, other_size] = [x, y].map(|mem| i64::from(mem.vt.store_bytes()));
        if let Some(distance) = self.decompose_address(a).distance_to(self.decompose_address(b)) {
            return -other_size < distance && distance < size;
        }
        // Pieces of equally aligned objects, at different places within the alignment.
        let align = i64::from(x.base_align);
        let are_interleaved = x.base_align == y.base_align
            && size == other_size
            && x.offset % size == 0
            && y.offset % size == 0
            && (x.offset.rem_euclid(align) - y.offset.rem_euclid(align)).abs() >= size
            && align % size == 0;
        !are_apart() && !are_interleaved
    }

    /// The last things before `chain` that `access` must follow. LLVM: `GatherAllAliases`.
    pub(super) fn conflicts(&self, access: Value, chain: Value) -> Values {
        let only_reads = self.is_simple_access(access, Load);
        let (mut pending, mut conflicts) = (Values::from_slice(&[chain]), Values::new());
        let (mut seen, mut steps) = (SmallVec::<[NodeId; 32]>::new(), 0);
        while let Some(current) = pending.pop() {
            if seen.contains(&current.node) {
                continue;
            }
            seen.push(current.node);
            if steps > MAX_STEPS {
                return Values::from_slice(&[chain]);
            }
            let inputs = self.operands(current);
            match self.op(current) {
                EntryToken => {}
                TokenFactor if inputs.len() <= MAX_FACTOR_WIDTH => {
                    pending.extend(inputs.iter().rev().copied())
                }
                CopyFromReg => pending.push(inputs[0]),
                Load if only_reads && self.is_simple_access(current, Load) => {
                    pending.push(inputs[0])
                }
                Load | Store | LifetimeStart | LifetimeEnd if !self.may_alias(access, current) => {
                    pending.push(inputs[0]);
                }
                _ => {
                    conflicts.push(current);
                    continue;
                }
            }
            steps += 1;
        }
        conflicts
    }

    /// LLVM: `FindBetterChain`.
    fn better_chain(&mut self, access: Value, chain: Value) -> Value {
        match *self.conflicts(access, chain) {
            [] => self.entry(),
            ref conflicts => self.dag.token_factor(self.loc(access), conflicts),
        }
    }

    /// The same load or store on another chain.
    fn rechained(&mut self, access: Value, chain: Value) -> Option<Value> {
        let (at, mem, address) = (self.loc(access), *self.mem(access)?, self.address(access));
        Some(match self.op(access) {
            Load => self.dag.ext_load(mem.ext, at, self.vt(access), chain, address, mem),
            _ => self.dag.trunc_store(at, chain, self.operand(access, 1), address, mem),
        })
    }

    pub(super) fn free_load(&mut self, n: Value) -> Option<Value> {
        let chain = self.arg(n);
        let better = Some(self.better_chain(n, chain)).filter(|&better| better != chain)?;
        let load = self.rechained(n, better)?;
        let both = self.dag.token_factor(self.loc(n), &[chain, load.result(1)]);
        self.replace(n, &[load, both])
    }

    /// LLVM: `findBetterNeighborChains`.
    pub(super) fn free_store(&mut self, n: Value) -> Option<Value> {
        if self.is_undef(self.decompose_address(n).base) {
            return None;
        }
        attempt!(self.free_run_of_stores(n));
        let chain = self.arg(n);
        let better = Some(self.better_chain(n, chain)).filter(|&better| better != chain)?;
        let store = self.rechained(n, better)?;
        let both = self.build(n, Queued((TokenFactor, chain, store)));
        self.replace_quietly(n, &[both])
    }

    /// Puts stores to separate parts of one object side by side. LLVM: `parallelizeChainedStores`.
    fn free_run_of_stores(&mut self, n: Value) -> Option<Value> {
        if self.op(self.arg(n)) != Store {
            return None;
        }
        let own = self.decompose_address(n);
        let mut written =
            std::collections::BTreeMap::from([(0, i64::from(self.mem(n)?.vt.store_bytes()))]);
        let mut run = Values::new();
        let mut chain = self.arg(n);
        while self.is_simple_access(chain, Store)
            && self.node_has_one_use(chain)
            && let Some(start) = own.distance_to(self.decompose_address(chain))
            && let end = start.saturating_add(self.mem(chain)?.vt.store_bytes().into())
            && written.range(..end).next_back().is_none_or(|(_, &other_end)| other_end <= start)
        {
            written.insert(start, end);
            run.push(chain);
            chain = self.arg(chain);
        }
        let first = *run.last()?;
        let mut stores = Values::new();
        for &store in run.iter().rev() {
            let mut operands = Values::from_slice(self.operands(store));
            operands[0] = self.better_chain(store, chain);
            stores.push(self.dag.update_operands(store.node, &operands).value(0));
        }
        let better = self.better_chain(n, chain);
        stores.push(self.rechained(n, better)?);
        if stores.iter().all(|&store| self.arg(store) != chain) {
            stores.insert(0, chain);
        }
        let all = self.dag.token_factor(self.loc(first), &stores);
        self.replace(n, &[all]);
        for node in std::iter::once(all).chain(stores).chain([first]) {
            if !self.is_deleted(node) {
                self.queue(node);
            }
        }
        Some(n)
    }

    /// Drops a store to a frame object that is about to die. LLVM: `visitLIFETIME_END`.
    pub(super) fn visit_lifetime_end(&mut self, n: Value) -> Option<Value> {
        let mut pending = Values::from_slice(&[self.arg(n)]);
        while let Some(chain) = pending.pop() {
            match self.op(chain) {
                _ if !self.has_one_use(chain) => {}
                TokenFactor => pending.extend(self.operands(chain).iter().rev().copied()),
                LifetimeStart | LifetimeEnd if !self.may_alias(chain, n) => {
                    pending.push(self.arg(chain))
                }
                Store
                    if self.is_simple_access(chain, Store)
                        && self.decompose_address(chain).index.is_none()
                        && self.known_object(chain) == self.known_object(n) =>
                {
                    self.replace(chain, &[self.arg(chain)]);
                    return Some(n);
                }
                _ => {}
            }
        }
        None
    }

    /// The store that wrote all that a load reads, from its first byte on. Of several side by side,
    /// only the first into the same object is considered. LLVM: `getUniqueStoreFeeding`.
    fn feeding_store(&self, load: Value) -> Option<Value> {
        let (chain, own) =
            (self.through(self.arg(load), CallSeqStart), self.decompose_address(load));
        let stores = if self.op(chain) == TokenFactor { self.operands(chain) } else { &[chain] };
        let (store, offset) = stores
            .iter()
            .filter(|&&store| self.op(store) == Store)
            .find_map(|&store| Some((store, self.decompose_address(store).distance_to(own)?)))?;
        let covers = offset == 0 && self.mem(load)?.vt.bits() <= self.mem(store)?.vt.bits();
        (covers && (store == chain || *self.conflicts(store, chain) == [store])).then_some(store)
    }

    /// A load of what was just stored is the stored value. LLVM: `ForwardStoreValueToDirectLoad`.
    pub(super) fn forward_store(&mut self, n: Value) -> Option<Value> {
        let read = *self.mem(n).filter(|mem| mem.is_simple())?;
        let store = self.feeding_store(n)?;
        let written = *self.mem(store).filter(|mem| mem.is_simple() && mem.space == read.space)?;
        let (value, vt) = (self.operand(store, 1), self.vt(n));
        let is_copy = self.vt(value) == vt && written.vt == read.vt;
        let forwarded = if is_copy && vt == read.vt {
            value
        } else if is_copy && vt.is_scalar_int() && read.ext != LoadExt::Sign {
            self.dag.zero_extend_in_reg(self.loc(n), value, read.vt)
        } else {
            let are_ints = written.vt.is_scalar_int() && read.vt.is_scalar_int();
            if self.is_truncating(store) && (self.allows_type(written.vt) || !written.vt.is_int())
                || !self.allows_type(read.vt)
                || !(are_ints || written.vt == read.vt)
                || read.ext != LoadExt::None && !vt.is_int()
            {
                return None;
            }
            let extend = match read.ext {
                LoadExt::Sign => SignExtend,
                LoadExt::Zero => ZeroExtend,
                LoadExt::Any | LoadExt::None => AnyExtend,
            };
            self.build(n, (extend, As(read.vt, (Truncate, value))))
        };
        self.replace(n, &[forwarded, self.arg(n)])
    }
}
