//! The map that keeps equal nodes single. LLVM: `CSEMap`.
//!
//! Nodes enter and leave it at every edit, so each bucket is a list that runs through its nodes.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{Dag, Flags, Loc, NodeId, Op, Payload, Value, Vt};
use crate::entity::Entity;
use crate::num::ApInt;

/// Enough for most blocks, and quick to clear.
const LEAST_BUCKETS: usize = 256;

const MAX_HASHED_OPERANDS: usize = 32;

/// The identity of a node, which may not exist yet.
pub(super) struct Key<'a> {
    pub(super) op: Op,
    pub(super) vts: &'a [Vt],
    pub(super) operands: &'a [Value],
    pub(super) payload: Payload,
}

impl Key<'_> {
    /// Glue ties a node to its one user, so nodes that give glue are never shared.
    #[inline]
    pub(super) fn is_shareable(&self) -> bool {
        self.op != Op::Handle && self.vts.last() != Some(&Vt::GLUE)
    }

    #[inline]
    pub(super) fn vt(&self) -> Vt {
        self.vts.first().copied().unwrap_or(Vt::OTHER)
    }
}

/// The first node of each bucket. Their number is a power of two.
#[derive(Default)]
pub(super) struct Buckets(Vec<Option<NodeId>>);

impl Buckets {
    pub(super) fn clear(&mut self) {
        self.reset(LEAST_BUCKETS);
    }

    fn reset(&mut self, count: usize) {
        self.0.clear();
        self.0.resize(count, None);
    }

    #[inline]
    fn position(&self, hash: u32) -> usize {
        hash as usize & (self.0.len() - 1)
    }

    #[inline]
    fn head(&mut self, hash: u32) -> &mut Option<NodeId> {
        let position = self.position(hash);
        &mut self.0[position]
    }
}

#[inline]
fn start_hash(op: Op, vt: Vt) -> FxHasher {
    let mut hasher = FxHasher::with_seed((op as usize) << 24);
    vt.hash(&mut hasher);
    hasher
}

#[inline]
fn hash_int(hasher: &mut FxHasher, value: &ApInt) {
    let value = value.low_u128();
    hasher.write_u64(value as u64 ^ ((value >> 64) as u64).rotate_left(31));
}

impl Dag {
    /// The existing node with this identity, or a new one. No folding is tried.
    #[inline(never)]
    pub(crate) fn intern(
        &mut self,
        op: Op,
        at: Loc,
        vts: &[Vt],
        operands: &[Value],
        payload: Payload,
        flags: Flags,
    ) -> NodeId {
        self.intern_key(Key { op, vts, operands, payload }, at, flags)
    }

    /// [`Self::intern`] for a node with one result and no payload.
    #[inline(never)]
    pub(crate) fn intern_plain<const N: usize>(
        &mut self,
        op: Op,
        at: Loc,
        vt: Vt,
        operands: [Value; N],
        flags: Flags,
    ) -> Value {
        let key = Key { op, vts: &[vt], operands: &operands, payload: Payload::None };
        self.intern_key(key, at, flags).value(0)
    }

    /// Half the work falls away where the form of the key is known, so the common forms each have
    /// a copy of this.
    #[inline(always)]
    pub(super) fn intern_key(&mut self, key: Key, at: Loc, flags: Flags) -> NodeId {
        let is_shareable = key.is_shareable();
        let hash = if is_shareable { self.hash(&key) } else { 0 };
        if is_shareable && let Some(existing) = self.lookup(&key, hash) {
            let node = &mut self.nodes[existing];
            if !flags.contains(node.flags) {
                node.flags &= flags;
                self.bits_cache.forget();
            }
            if at.order != 0 && at.order < node.loc.order {
                node.loc.inst = at.inst;
            }
            return existing;
        }
        let node = self.create(&key, at, flags);
        if is_shareable {
            self.insert_in_map(node, hash);
        }
        node
    }

    /// A scalar `Constant` or `TargetConstant`. A third of all nodes are, so they have their own way.
    pub(crate) fn int_leaf(&mut self, op: Op, value: ApInt, opaque: bool) -> Value {
        let vt = Vt::int(value.bits());
        let mut hasher = start_hash(op, vt);
        hash_int(&mut hasher, &value);
        let hash = hasher.finish() as u32;
        let existing = self.in_bucket(hash, op, |node| {
            matches!(self.payload(node), Payload::Int { id, opaque: other }
                if opaque == other && self.ints[id] == value && self.vt(node.value(0)) == vt)
        });
        let node = existing.unwrap_or_else(|| {
            let payload = Payload::Int { id: self.ints.push(value), opaque };
            let key = Key { op, vts: &[vt], operands: &[], payload };
            let node = self.create(&key, Loc::NONE, Flags::NONE);
            self.insert_in_map(node, hash);
            node
        });
        node.value(0)
    }

    /// The existing node with this identity. LLVM: `doesNodeExist`.
    pub(crate) fn find(&self, op: Op, vts: &[Vt], operands: &[Value]) -> Option<NodeId> {
        let key = Key { op, vts, operands, payload: Payload::None };
        self.lookup(&key, self.hash(&key))
    }

    #[inline]
    pub(super) fn key(&self, node: NodeId) -> Key<'_> {
        Key {
            op: self.op(node),
            vts: self.vts(node),
            operands: self.operands(node),
            payload: self.payload(node),
        }
    }

    #[inline(always)]
    pub(super) fn hash(&self, key: &Key) -> u32 {
        let mut hasher = start_hash(key.op, key.vt());
        // A token factor can have thousands of operands, and is hashed again whenever one changes.
        for operand in &key.operands[..key.operands.len().min(MAX_HASHED_OPERANDS)] {
            hasher.write_u64(u64::from(operand.index) << 32 | operand.node.ordinal() as u64);
        }
        match key.payload {
            // With operands, a node has few rivals that differ only in their payload.
            _ if !key.operands.is_empty() => {}
            Payload::None | Payload::Mem(_) | Payload::Mask { .. } => {}
            Payload::Int { id, .. } => hash_int(&mut hasher, &self.ints[id]),
            Payload::Float(id) => self.floats[id].hash(&mut hasher),
            Payload::Operand(operand) => operand.hash(&mut hasher),
            other => other.hash(&mut hasher),
        }
        hasher.finish() as u32
    }

    #[inline(always)]
    fn in_bucket(&self, hash: u32, op: Op, accept: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let mut next = self.buckets.0[self.buckets.position(hash)];
        while let Some(id) = next {
            let node = &self.nodes[id];
            if node.hash == hash && node.op == op && accept(id) {
                break;
            }
            next = node.next_in_bucket;
        }
        next
    }

    #[inline(always)]
    pub(super) fn lookup(&self, key: &Key, hash: u32) -> Option<NodeId> {
        self.in_bucket(
            hash,
            key.op,
            #[inline(always)]
            |node| self.is_same(node, key),
        )
    }

    #[inline(always)]
    fn is_same(&self, node: NodeId, key: &Key) -> bool {
        if self.operands(node) != key.operands || self.vts(node) != key.vts {
            return false;
        }
        match (self.payload(node), key.payload) {
            (Payload::None, Payload::None) => true,
            (Payload::Int { id: a, opaque }, Payload::Int { id: b, opaque: other }) => {
                opaque == other && self.ints[a] == self.ints[b]
            }
            (Payload::Float(a), Payload::Float(b)) => self.floats[a] == self.floats[b],
            (Payload::Mem(a), Payload::Mem(b)) => {
                self.mems[a].identity() == self.mems[b].identity()
            }
            (Payload::Mask { start: a }, Payload::Mask { start: b }) => {
                let mask = |start: u32| &self.masks[start as usize..][..key.vt().lanes() as usize];
                mask(a) == mask(b)
            }
            (a, b) => a == b,
        }
    }

    #[inline(always)]
    pub(super) fn insert_in_map(&mut self, id: NodeId, hash: u32) {
        let node = &mut self.nodes[id];
        (node.hash, node.in_map) = (hash, true);
        node.next_in_bucket = self.buckets.head(hash).replace(id);
        if self.nodes.len() > self.buckets.0.len() {
            self.add_buckets();
        }
    }

    #[cold]
    fn add_buckets(&mut self) {
        self.buckets.reset(self.nodes.len().next_power_of_two() * 2);
        for id in self.nodes.keys() {
            let node = &mut self.nodes[id];
            if node.in_map {
                node.next_in_bucket = self.buckets.head(node.hash).replace(id);
            }
        }
    }

    #[inline]
    pub(super) fn remove_from_map(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        if !std::mem::take(&mut node.in_map) {
            return;
        }
        let (hash, rest) = (node.hash, node.next_in_bucket);
        let mut link = self.buckets.head(hash);
        while let Some(other) = link.filter(|&other| other != id) {
            link = &mut self.nodes[other].next_in_bucket;
        }
        *link = rest;
    }
}
