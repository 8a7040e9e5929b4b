//! Finds the value of a variable that several blocks define, adding phis where their values meet.
//!
//! Phis are made, named and filled in LLVM's order, and existing ones are reused. LLVM: `SSAUpdater`.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{local, simplify};
use crate::ir::{BlockId, Func, FuncMut, InstId, Op, Position, TypeId, Value};

pub(super) struct Variable {
    ty: TypeId,
    /// For the phis.
    name: String,
    at_end: FxHashMap<BlockId, Value>,
}

/// In the order of the block's phis, if it has any.
fn sources(f: Func, block: BlockId) -> SmallVec<[BlockId; 4]> {
    match f.phis(block).next() {
        Some(phi) => f.incoming(phi).map(|entry| entry.1).collect(),
        None => f.predecessors(block).collect(),
    }
}

impl Variable {
    pub(super) fn new(ty: TypeId, name: &str) -> Self {
        Self { ty, name: name.to_owned(), at_end: FxHashMap::default() }
    }

    pub(super) fn is_defined_in(&self, block: BlockId) -> bool {
        self.at_end.contains_key(&block)
    }

    /// Sets the value at the end of `block`.
    pub(super) fn define(&mut self, block: BlockId, value: Value) {
        self.at_end.insert(block, value);
    }

    /// The value before the definition in `block`, if that has one. Poison where none arrives.
    pub(super) fn on_entry(&mut self, f: &mut FuncMut, block: BlockId) -> Value {
        if !self.is_defined_in(block) {
            return self.on_exit(f, block);
        }
        let incoming: SmallVec<[_; 4]> = sources(f.view(), block)
            .into_iter()
            .map(|from| (self.on_exit(f, from), from))
            .collect();
        let Some(&(first, _)) = incoming.first() else { return f.cx.const_poison(self.ty).into() };
        if incoming.iter().all(|entry| entry.0 == first) {
            return first;
        }
        let is_same = |&phi: &InstId| f.incoming(phi).all(|entry| incoming.contains(&entry));
        if let Some(existing) = f.phis(block).find(is_same) {
            return existing.into();
        }
        let phi = self.add_phi(f, block);
        incoming.into_iter().for_each(|(value, from)| f.add_incoming(phi, value, from));
        let simpler = simplify::instruction(f, None, phi);
        simpler.inspect(|&value| local::replace(f, phi, value)).unwrap_or(phi.into())
    }

    fn add_phi(&self, f: &mut FuncMut, block: BlockId) -> InstId {
        let (phi, first) = (f.create(Op::Phi, self.ty, &[]), f.first_non_phi(block));
        f.insert(phi, Position::Start(block));
        f.set_name(phi, &self.name);
        f.copy_location(first, phi);
        phi
    }

    fn on_exit(&mut self, f: &mut FuncMut, block: BlockId) -> Value {
        if let Some(&value) = self.at_end.get(&block) {
            return value;
        }
        let poison = f.cx.const_poison(self.ty).into();
        let mut region = Region::above(f.view(), block, &self.at_end);
        if region.order.is_empty() {
            self.define(block, poison);
            return poison;
        }
        region.find_dominators(poison);
        region.place_phis();
        let mut phis = Vec::new();
        for index in region.order.clone() {
            if region.nodes[index].definer == index && !region.reuse_value(f.view(), index) {
                let phi = self.add_phi(f, region.nodes[index].block);
                region.nodes[index].value = Some(phi.into());
                phis.push((phi, index));
            }
        }
        for (phi, index) in phis.into_iter().rev() {
            for &source in &region.nodes[index].sources {
                f.add_incoming(
                    phi,
                    region.value(source).unwrap_or(poison),
                    region.nodes[source].block,
                );
            }
        }
        for &index in &region.order {
            self.define(region.nodes[index].block, region.value(index).unwrap_or(poison));
        }
        self.at_end.get(&block).copied().unwrap_or(poison)
    }
}

/// A block of a [`Region`]. Its links are indices of other nodes.
struct Node {
    block: BlockId,
    sources: SmallVec<[usize; 2]>,
    value: Option<Value>,
    /// The node whose value holds at the end of this one.
    definer: usize,
    dominator: Option<usize>,
    /// In post-order, from 1. It stays 0 if no definition reaches the block.
    number: usize,
}

/// The blocks between one block and the definitions above it.
struct Region {
    /// The first stands for an entry that leads to all the definitions.
    nodes: Vec<Node>,
    indices: FxHashMap<BlockId, usize>,
    /// The nodes without a definition that one reaches, in post-order.
    order: Vec<usize>,
}

impl Region {
    fn above(f: Func, start: BlockId, defined: &FxHashMap<BlockId, Value>) -> Self {
        let node = |block, value: Option<Value>, index| Node {
            block,
            sources: SmallVec::new(),
            value,
            definer: value.map_or(0, |_| index),
            dominator: value.map(|_| 0),
            number: 0,
        };
        let mut nodes = vec![node(start, None, 0), node(start, None, 1)];
        let mut indices = FxHashMap::from_iter([(start, 1)]);
        let (mut pending, mut roots) = (vec![1], Vec::new());
        while let Some(index) = pending.pop() {
            for from in sources(f, nodes[index].block) {
                let source = *indices.entry(from).or_insert_with(|| {
                    let value = defined.get(&from).copied();
                    if value.is_some() { &mut roots } else { &mut pending }.push(nodes.len());
                    nodes.push(node(from, value, nodes.len()));
                    nodes.len() - 1
                });
                nodes[index].sources.push(source);
            }
        }
        let mut region = Self { nodes, indices, order: Vec::new() };
        region.number_from(f, &roots);
        region
    }

    fn number_from(&mut self, f: Func, roots: &[usize]) {
        let mut is_seen: Vec<_> = self.nodes.iter().map(|node| node.value.is_some()).collect();
        let mut stack: Vec<_> = roots.iter().rev().map(|&root| (root, false)).collect();
        let mut count = 0;
        while let Some((index, is_expanded)) = stack.pop() {
            if is_expanded {
                count += 1;
                self.nodes[index].number = count;
                self.order.extend(self.nodes[index].value.is_none().then_some(index));
            } else {
                stack.push((index, true));
                let next =
                    f.successors(self.nodes[index].block).filter_map(|to| self.indices.get(&to));
                stack.extend(
                    next.filter(|&&next| !std::mem::replace(&mut is_seen[next], true))
                        .map(|&next| (next, false)),
                );
            }
        }
        self.nodes[0].number = count + 1;
    }

    /// Applies `update` to each node from the top down, until it changes nothing.
    fn settle(&mut self, update: impl Fn(&mut Self, usize) -> bool) {
        while (0..self.order.len())
            .rev()
            .fold(false, |changed, at| update(self, self.order[at]) | changed)
        {}
    }

    fn find_dominators(&mut self, poison: Value) {
        self.settle(|this, index| {
            let mut dominator = None;
            for source in this.nodes[index].sources.clone() {
                if this.nodes[source].number == 0 {
                    let number = this.nodes[0].number;
                    this.nodes[0].number += 1;
                    let node = &mut this.nodes[source];
                    (node.value, node.definer, node.number) = (Some(poison), source, number);
                }
                dominator =
                    Some(dominator.map_or(source, |other| this.common_dominator(other, source)));
            }
            std::mem::replace(&mut this.nodes[index].dominator, dominator) != dominator
        });
    }

    fn common_dominator(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            if self.nodes[a].number > self.nodes[b].number {
                (a, b) = (b, a);
            }
            let Some(above) = self.nodes[a].dominator else { return b };
            a = above;
        }
        a
    }

    /// A node needs a phi if a definition lies between its dominator and one of its sources.
    fn place_phis(&mut self) {
        self.settle(|this, index| {
            let (nodes, Some(dominator)) = (&this.nodes, this.nodes[index].dominator) else {
                return false;
            };
            let brings_value = |&source: &usize| {
                let chain = std::iter::successors(Some(source), |&node| nodes[node].dominator);
                chain.take_while(|&node| node != dominator).any(|node| nodes[node].definer == node)
            };
            let is_join =
                nodes[index].definer == index || nodes[index].sources.iter().any(brings_value);
            let definer = if is_join { index } else { nodes[dominator].definer };
            std::mem::replace(&mut this.nodes[index].definer, definer) != definer
        });
    }

    fn value(&self, index: usize) -> Option<Value> {
        self.nodes[self.nodes[index].definer].value
    }

    /// Gives a join the value that all its sources have, or else a phi that exists, if it can.
    fn reuse_value(&mut self, f: Func, index: usize) -> bool {
        let sources = &self.nodes[index].sources;
        if let Some(value) = self.value(sources[0])
            && sources.iter().all(|&source| self.value(source) == Some(value))
        {
            self.nodes[index].definer = self.nodes[sources[0]].definer;
            self.nodes[index].value = Some(value);
        } else if self.nodes[index].value.is_none()
            && let Some(web) =
                f.phis(self.nodes[index].block).find_map(|phi| self.matching_web(f, phi, index))
        {
            web.into_iter().for_each(|(index, phi)| self.nodes[index].value = Some(phi.into()));
        }
        self.nodes[index].value.is_some()
    }

    /// The phi for each join that `phi` depends on, if together they merge just the right values.
    fn matching_web(&self, f: Func, phi: InstId, index: usize) -> Option<FxHashMap<usize, InstId>> {
        let (mut web, mut pending) = (FxHashMap::from_iter([(index, phi)]), vec![phi]);
        while let Some(phi) = pending.pop() {
            for (value, from) in f.incoming(phi) {
                let definer = self.nodes[*self.indices.get(&from)?].definer;
                if let Some(expected) = self.nodes[definer].value {
                    (value == expected).then_some(())?;
                    continue;
                }
                let inner = value.as_inst().filter(|&inner| {
                    f[inner].op == Op::Phi && f.parent(inner) == Some(self.nodes[definer].block)
                })?;
                match web.entry(definer) {
                    Entry::Occupied(entry) => (*entry.get() == inner).then_some(())?,
                    Entry::Vacant(entry) => pending.push(*entry.insert(inner)),
                }
            }
        }
        Some(web)
    }
}
