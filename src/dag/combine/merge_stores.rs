//! Joins stores to neighbouring bytes into one wider store, when optimizing.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::address::Address;
use super::prelude::*;
use crate::dag::MemFlags;
use crate::num::ApInt;

/// The widest legal type.
const MAX_BITS: u32 = 64;
/// The searches for candidates and for cycles give up after this many nodes.
const MAX_NODES: usize = 1024;

/// Only stores of the same kind of value are joined.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Constant,
    Lane,
    Memory,
}

impl Combiner<'_> {
    fn stored(&self, store: Value) -> Value {
        self.peek_through_bitcasts(self.operand(store, 1))
    }

    fn source(&self, store: Value) -> Option<Source> {
        let value = self.stored(store);
        match self.op(value) {
            ExtractVectorElt | ExtractSubvector => Some(Source::Lane),
            Load => Some(Source::Memory),
            _ => (self.is_int_constants(value) || self.is_float_constants(value))
                .then_some(Source::Constant),
        }
    }

    fn distance(&self, from: Value, to: Value) -> Option<i64> {
        self.decompose_address(from).distance_to(self.decompose_address(to))
    }

    fn align_of(&self, access: Value) -> u32 {
        self.mem(access).map_or(1, Mem::align)
    }

    /// Whether a `vt` can be accessed where `access` starts.
    fn can_widen(&self, access: Value, vt: Vt) -> bool {
        self.env.is_type_legal(vt)
            && self.mem(access).is_some_and(|mem| self.env.allows_access(&Mem { vt, ..*mem }))
    }

    /// Returns the node if it was merged away. LLVM: `mergeConsecutiveStores`.
    pub(super) fn merge_stores(&mut self, n: Value) -> Option<Value> {
        while self.merge_neighbours(n) == Some(true) {
            if self.op(n) != Store {
                return Some(n);
            }
        }
        None
    }

    fn merge_neighbours(&mut self, n: Value) -> Option<bool> {
        let vt = Some(self.mem(n)?.vt).filter(|vt| vt.is_round() && vt.bits() * 2 <= MAX_BITS)?;
        let source = self.source(n)?;
        let chain = self.arg(n);
        let root = self.through(chain, Load);
        let stores = self.stores_beside(root, root != chain);
        // A joined access starts at one of these and is aligned to its size. Copies seldom allow it.
        let may_start = |access: Value| self.align_of(access) >= 2 * vt.store_bytes();
        if stores.len() < 2
            || !stores.iter().any(|&store| may_start(store))
            || source == Source::Memory
                && !stores.iter().any(|&store| may_start(self.stored(store)))
        {
            return None;
        }
        let address = self.decompose_address(n);
        let place =
            |&other: &Value| Some((address.distance_to(self.decompose_address(other))?, other));
        let mut candidates: Vec<_> = stores.iter().filter_map(place).collect();
        let origin = (source == Source::Memory).then(|| self.decompose_address(self.stored(n)));
        candidates.retain(|&(_, other)| self.is_partner(n, other, source, origin) == Some(true));
        candidates.sort_by_key(|candidate| candidate.0);
        let mut changed = false;
        for run in candidates.chunk_by(|a, b| b.0.wrapping_sub(a.0) == i64::from(vt.store_bytes()))
        {
            let run: Values = run.iter().map(|candidate| candidate.1).collect();
            let mut rest = &run[..];
            while rest.len() > 1 && rest.iter().all(|&store| self.op(store) == Store) {
                let (count, merged) = self.merge_front(rest, source, vt, root);
                (rest, changed) = (&rest[count..], changed | merged);
            }
        }
        Some(changed)
    }

    /// The stores that hang from one chain. LLVM: `getStoreMergeCandidates`.
    fn stores_beside(&self, root: Value, through_loads: bool) -> SmallVec<[Value; 32]> {
        let followers = |node: NodeId| {
            self.uses(node).filter(|used| used.operand == 0).map(|used| used.user.value(0))
        };
        let mut stores = SmallVec::new();
        for follower in followers(root.node).take(MAX_NODES) {
            match self.op(follower) {
                Load if through_loads => {
                    stores
                        .extend(followers(follower.node).filter(|&other| self.op(other) == Store));
                }
                Store => stores.push(follower),
                _ => {}
            }
        }
        stores
    }

    /// `origin` is the address that the value of `n` is loaded from.
    fn is_partner(
        &self,
        n: Value,
        other: Value,
        source: Source,
        origin: Option<Address>,
    ) -> Option<bool> {
        let are_alike = |a: Value, b: Value, op| {
            let hint =
                |node| self.mem(node).map(|mem| (mem.flags & MemFlags::NON_TEMPORAL, mem.space));
            self.is_simple_access(a, op) && self.is_simple_access(b, op) && hint(a) == hint(b)
        };
        if !are_alike(n, other, Store) || self.source(other) != Some(source) {
            return None;
        }
        let (vt, other_vt, value) = (self.mem(n)?.vt, self.mem(other)?.vt, self.stored(other));
        let fits = if vt.is_int() { vt.bits() == other_vt.bits() } else { vt == other_vt };
        let matches = match source {
            Source::Constant => fits,
            Source::Lane => !self.is_truncating(other) && vt.bits() == self.vt(value).bits(),
            Source::Memory => {
                let own = self.stored(n);
                fits && are_alike(own, value, Load)
                    && [own, value].iter().all(|&load| {
                        self.has_one_use(load) && self.mem(load).is_some_and(|mem| mem.vt == vt)
                    })
                    && origin?.distance_to(self.decompose_address(value)).is_some()
            }
        };
        Some(matches)
    }

    /// Merges as many of the first stores of a run as the target allows. Returns how many stores
    /// are dealt with, and whether they were merged.
    fn merge_front(&mut self, run: &[Value], source: Source, vt: Vt, root: Value) -> (usize, bool) {
        let mut loads: Values = run
            .iter()
            .map(|&store| self.stored(store))
            .filter(|_| source == Source::Memory)
            .collect();
        let size = i64::from(vt.store_bytes());
        let pair = Vt::int(vt.bits() * 2);
        let is_swapped = matches!(*loads, [a, b] if self.distance(b, a) == Some(size))
            && (self.has(Rotl, pair) || self.has(Rotr, pair));
        if is_swapped {
            loads.reverse();
        }
        let joined = |count: usize| match source {
            Source::Lane => vt.vector(vt.lanes() * count as u32),
            _ => Vt::int(vt.bits() * count as u32),
        };
        let is_in_line = |(&load, index): (&Value, i64)| {
            self.arg(load) == self.arg(loads[0])
                && self.distance(loads[0], load) == Some(size * index)
        };
        let is_possible = |&count: &usize| {
            self.can_widen(run[0], joined(count))
                && loads.first().is_none_or(|&first| self.can_widen(first, joined(count)))
                && loads.iter().zip(0..).take(count).all(is_in_line)
        };
        let Some(count) = (2..=run.len().min((MAX_BITS / vt.bits()) as usize)).rfind(is_possible)
        else {
            return (self.unmergeable_prefix(run, &loads, source), false);
        };
        let stores = &run[..count];
        if self.would_form_cycle(stores, root) {
            return (count, false);
        }
        let value = match source {
            Source::Constant => self.joined_constant(stores, vt),
            Source::Lane => self.joined_lanes(stores, vt),
            Source::Memory => None,
        };
        (
            count,
            self.store_joined(stores, &loads[..loads.len().min(count)], value, is_swapped)
                .is_some(),
        )
    }

    /// How many stores cannot start a merge either, being no better aligned than the first.
    fn unmergeable_prefix(&self, run: &[Value], loads: &[Value], source: Source) -> usize {
        let is_no_better = |accesses: &[Value], index: usize| {
            accesses
                .get(index)
                .is_none_or(|&access| self.align_of(access) <= self.align_of(accesses[0]))
        };
        let is_zero = |index: usize| {
            self.constant_bits(self.stored(run[index])).is_some_and(|bits| bits.is_zero())
        };
        let starts_zeros =
            |index| source == Source::Constant && is_zero(index) && !is_zero(index - 1);
        1 + (1..run.len())
            .take_while(|&i| is_no_better(run, i) && is_no_better(loads, i) && !starts_zeros(i))
            .count()
    }

    /// Whether one of the stores needs another. LLVM: `checkMergeStoreCandidatesForDependencies`.
    fn would_form_cycle(&self, stores: &[Value], root: Value) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![root]);
        while let Some(chain) = pending.pop() {
            if seen.insert(chain.node) && self.op(chain) == TokenFactor {
                pending.extend(self.operands(chain));
            }
        }
        let limit = MAX_NODES + seen.len();
        pending.extend(
            stores
                .iter()
                .flat_map(|&store| self.operands(store))
                .filter(|&&input| seen.insert(input.node)),
        );
        while let Some(value) = pending.pop() {
            if seen.len() >= limit || stores.iter().any(|store| store.node == value.node) {
                return true;
            }
            pending.extend(self.operands(value).iter().filter(|input| seen.insert(input.node)));
        }
        false
    }

    fn constant_bits(&self, value: Value) -> Option<ApInt> {
        self.const_int(value).cloned().or_else(|| Some(self.const_float(value)?.bitcast_to_int()))
    }

    fn joined_constant(&mut self, stores: &[Value], vt: Vt) -> Option<Value> {
        let parts = stores.iter().map(|&store| {
            let is_rounded = self.vt(self.stored(store)).is_float() && self.is_truncating(store);
            Some(
                self.constant_bits(self.stored(store))
                    .filter(|_| !is_rounded)?
                    .zext_or_trunc(vt.bits()),
            )
        });
        let bits = parts.reduce(|low, high| Some(high?.concat(&low?)))??;
        Some(self.dag.int_leaf(Constant, bits, false))
    }

    fn joined_lanes(&mut self, stores: &[Value], vt: Vt) -> Option<Value> {
        let parts: Values = stores.iter().map(|&store| self.stored(store)).collect();
        let parts: Values = parts.into_iter().map(|part| self.dag.bitcast(vt, part)).collect();
        let op = if vt.is_vector() { ConcatVectors } else { BuildVector };
        self.rewrite(stores[0], As(vt.vector(vt.lanes() * stores.len() as u32), (op, &*parts)))
    }

    /// Replaces the stores with one of `value`, or else of one load that replaces `loads`.
    fn store_joined(
        &mut self,
        stores: &[Value],
        loads: &[Value],
        value: Option<Value>,
        is_swapped: bool,
    ) -> Option<()> {
        let (at, mem) = (self.loc(stores[0]), *self.mem(stores[0])?);
        value.or(loads.first().copied())?;
        let mut chains = Values::new();
        for chain in stores.iter().map(|&store| self.arg(store)) {
            if !chains.iter().chain(stores).any(|known| known.node == chain.node) {
                chains.push(chain);
            }
        }
        let chain = self.dag.token_factor(at, &chains);
        let mut joined_load = None;
        let value = match value {
            Some(value) => value,
            None => {
                self.queue(chain);
                let (first, vt) = (loads[0], Vt::int(mem.vt.bits() * loads.len() as u32));
                let shared = loads
                    .iter()
                    .filter_map(|&load| self.mem(load))
                    .fold(MemFlags::all(), |all, mem| all & mem.flags);
                let mem =
                    Mem { flags: shared - MemFlags::INVARIANT, ranges: None, ..*self.mem(first)? };
                let load = *joined_load.insert(self.dag.load(
                    self.loc(first),
                    vt,
                    self.arg(first),
                    self.address(first),
                    mem,
                ));
                if is_swapped { self.build(load, (Rotl, load, By(vt.bits() / 2))) } else { load }
            }
        };
        let store = self.dag.store(at, chain, value, self.address(stores[0]), mem);
        for (&old, new) in loads.iter().zip(joined_load.into_iter().cycle()) {
            self.move_chain(old, new);
        }
        for &old in stores {
            if self.is_deleted(old) {
                continue;
            }
            let value = self.operand(old, 1);
            self.replace(old, &[store]);
            if joined_load.is_some() {
                self.delete_if_unused(value.node);
            }
        }
        if joined_load.is_none() {
            self.queue(chain);
        }
        Some(())
    }

    /// Stores of all the pieces of one integer, one after another, are one store of it.
    /// LLVM: `mergeTruncStores`.
    pub(super) fn merge_truncated_stores(&mut self, n: Value) -> Option<Value> {
        let narrow =
            Some(self.mem(n)?.vt).filter(|vt| matches!(*vt, Vt::I8 | Vt::I16 | Vt::I32))?;
        let (mut chain, mut pieces) = (n, smallvec::SmallVec::<[(u32, i64, Value); 8]>::new());
        let mut sources = smallvec::SmallVec::<[(Value, u32); 8]>::new();
        while self.op(chain) == Store {
            let is_part = self.is_simple_access(chain, Store) && self.mem(chain)?.vt == narrow;
            if !is_part
                || chain != n && !self.node_has_one_use(chain)
                || pieces.len() as u32 * narrow.bits() >= MAX_BITS
            {
                return None;
            }
            let (source, index) =
                self.piece_of(self.as_unary(self.operand(chain, 1), Truncate)?, narrow)?;
            sources.push((source, index));
            if self.casts_below(sources[0].0).last() != self.casts_below(source).last() {
                return None;
            }
            pieces.push((index, self.distance(n, chain)?, chain));
            chain = self.arg(chain);
        }
        let whole = sources.iter().rev().max_by_key(|source| self.width(source.0))?.0;
        let count = pieces.len() as u32;
        let wide = Vt::int(narrow.bits() * count);
        pieces.sort_by_key(|piece| piece.1);
        let (_, start, first) = pieces[0];
        let is_ordered = |index_at: fn(u32, u32) -> u32| {
            let step = i64::from(narrow.store_bytes());
            pieces.iter().zip(0..).all(|(piece, i)| {
                piece.0 == index_at(i, count) && piece.1 == start + step * i64::from(i)
            })
        };
        // Different casts of one value agree only in the bits that all of them keep.
        let keeps = |source: Value, index: u32| {
            self.casts_below(source).all(|value| self.width(value) >= (index + 1) * narrow.bits())
        };
        let agrees = sources
            .iter()
            .all(|&(source, index)| source == whole || keeps(source, index) && keeps(whole, index));
        if count < 2
            || self.legal_operations()
            || !self.can_widen(first, wide)
            || self.width(whole) < wide.bits()
            || !agrees
        {
            return None;
        }
        let value = if is_ordered(|i, _| i) {
            self.build(n, As(wide, (Truncate, whole)))
        } else if !is_ordered(|i, count| count - 1 - i) {
            return None;
        } else if narrow == Vt::I8 {
            self.build(n, As(wide, (Bswap, (Truncate, whole))))
        } else if count == 2 {
            self.build(n, As(wide, (Rotr, (Truncate, whole), u128::from(narrow.bits()))))
        } else {
            return None;
        };
        Some(self.dag.store(self.loc(n), chain, value, self.address(first), *self.mem(first)?))
    }

    /// The value that `shifted` has a piece of in its low bits, and which piece.
    fn piece_of(&self, shifted: Value, piece: Vt) -> Option<(Value, u32)> {
        let (Srl | Sra, &[source, amount]) = (self.op(shifted), self.operands(shifted)) else {
            return Some((shifted, 0));
        };
        let Some(amount) = self.const_u64(amount) else { return Some((shifted, 0)) };
        let bits = u64::from(piece.bits());
        (amount % bits == 0 && amount + bits <= self.width(source).into())
            .then_some((source, (amount / bits) as u32))
    }

    fn casts_below(&self, value: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(Some(value), |&value| {
            (self.op(value).is_extend() || self.op(value) == Truncate).then(|| self.arg(value))
        })
    }
}
