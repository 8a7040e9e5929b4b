//! Rules for the nodes that order side effects.

use smallvec::SmallVec;

use super::prelude::*;
use super::worklist::NodeSet;

/// LLVM: `-combiner-tokenfactor-inline-limit`.
const MAX_FACTOR_OPERANDS: usize = 2048;

impl Combiner<'_> {
    /// LLVM: `visitMERGE_VALUES`.
    pub(super) fn visit_merge_values(&mut self, n: Value) -> Option<Value> {
        self.queue_users(n);
        // Replacing may merge another node into this one, and bring it new users.
        while !self.is_unused(n) {
            let values = Values::from_slice(self.operands(n));
            self.dag.replace_results(n.node, &values);
        }
        self.retire(n.node);
        Some(n)
    }

    /// The chain that a node takes. LLVM: `getInputChainForNode`.
    fn input_chain(&self, node: Value) -> Option<Value> {
        let operands = self.operands(node);
        operands
            .first()
            .into_iter()
            .chain(operands.last())
            .chain(operands)
            .copied()
            .find(|&operand| self.vt(operand) == Vt::OTHER)
    }

    /// LLVM: `DAGCombiner::visitTokenFactor`.
    pub(super) fn visit_token_factor(&mut self, n: Value) -> Option<Value> {
        if let &[a, b] = self.operands(n) {
            attempt!(
                both_ways((a, b))
                    .into_iter()
                    .find(|&(later, earlier)| self.input_chain(later) == Some(earlier))
                    .map(|pair| pair.0)
            );
        }
        if !self.env.optimizes() || self.operands(n).len() > MAX_FACTOR_OPERANDS {
            return None;
        }
        if let Some(user) = self.sole_user(n)
            && self.op(user) == TokenFactor
        {
            self.queue(user);
        }
        // Take in the factors that only this one uses, and drop repeated operands.
        let [mut seen, mut implied] = std::mem::take(&mut self.worklist.sets);
        [&mut seen, &mut implied].into_iter().for_each(NodeSet::clear);
        let (mut factors, mut chains) = (Values::from_slice(&[n]), Values::new());
        let (mut changed, mut next) = (false, 0);
        while let Some(&factor) = factors.get(next) {
            if chains.len() > MAX_FACTOR_OPERANDS {
                chains.extend(factors.drain(next..));
                break;
            }
            for &chain in self.operands(factor) {
                match self.op(chain) {
                    EntryToken => {}
                    TokenFactor if self.has_one_use(chain) => factors.push(chain),
                    _ if seen.insert(chain.node) => {
                        chains.push(chain);
                        continue;
                    }
                    _ => {}
                }
                changed = true;
            }
            next += 1;
        }
        for &factor in &factors[1..] {
            self.queue(factor);
        }
        self.find_implied_chains(&chains, &seen, &mut implied);
        let count = chains.len();
        chains.retain(|chain| !implied.contains(chain.node));
        self.worklist.sets = [seen, implied];
        match *chains {
            _ if !changed && chains.len() == count => None,
            [] => Some(self.entry()),
            _ => self.rewrite(n, (TokenFactor, &*chains)),
        }
    }

    /// Adds the nodes found by a bounded search up from `chains` to `reached`.
    /// The search ends once only one of them is left that could reach another.
    fn find_implied_chains(&self, chains: &[Value], members: &NodeSet, reached: &mut NodeSet) {
        let mut work = SmallVec::<[(NodeId, usize); 64]>::new();
        work.extend(chains.iter().map(|chain| chain.node).zip(0..));
        let (mut open, mut searches) =
            (SmallVec::<[u32; 32]>::from_elem(1, chains.len()), chains.len());
        for position in 0..1024 {
            let Some(&(node, owner)) = work.get(position).filter(|_| searches > 1) else { break };
            let inputs = match self.op(node) {
                TokenFactor => self.operands(node),
                LifetimeStart | LifetimeEnd | CopyFromReg | CopyToReg => &self.operands(node)[..1],
                _ if self.mem(node).is_some() => &self.operands(node)[..1],
                op => {
                    // Reaching the entry is the one way for a search to end and still count.
                    searches = searches.wrapping_add(usize::from(op == EntryToken));
                    &[]
                }
            };
            for input in inputs {
                if members.contains(input.node)
                    && let Some(absorbed) = chains.iter().position(|chain| chain.node == input.node)
                {
                    work[position + 1..]
                        .iter_mut()
                        .filter(|item| item.1 == absorbed)
                        .for_each(|item| item.1 = owner);
                    let inherited = std::mem::take(&mut open[absorbed]);
                    open[owner] = open[owner].wrapping_add(inherited);
                    searches = searches.wrapping_sub(1);
                }
                if reached.insert(input.node) {
                    open[owner] = open[owner].wrapping_add(1);
                    work.push((input.node, owner));
                }
            }
            open[owner] = open[owner].wrapping_sub(1);
            searches = searches.wrapping_sub(usize::from(open[owner] == 0));
        }
    }

    /// Makes what follows the load `old` follow `new` too. LLVM: `makeEquivalentMemoryOrdering`.
    pub(super) fn keep_memory_order(&mut self, old: Value, new: Value) {
        let (old, new) = (old.result(1), new.result(1));
        if old != new && self.is_used(old) {
            let both = self.build(old, (TokenFactor, old, new));
            self.dag.replace_value(old, both);
            self.dag.update_operands(both.node, &[old, new]);
        }
    }
}
