//! Gives every loop a preheader, one back edge, and exit blocks that only it leads to. LLVM: `LoopSimplify`.
//!
//! The new blocks' names and places are LLVM's: most are merged away later, but not all.

use smallvec::SmallVec;

use super::Warnings;
use super::analysis::poison::{has_poison_annotations, is_never_poison, is_safe_to_speculate};
use super::analysis::{Loops, may_have_loops};
use super::build::Builder;
use super::local::{erase_dead_block, remove_predecessor, replace};
use crate::cfg::LoopId;
use crate::ir::{Attr, BlockId, FuncMut, InstId, Op, Position, TypeId, Value};
use crate::{Options, Result};

type Blocks = SmallVec<[BlockId; 4]>;

pub(super) fn run(f: &mut FuncMut, _: &Options, _: &mut Warnings) -> Result<()> {
    if !may_have_loops(f) {
        return Ok(());
    }
    // Splitting a loop in two changes the nesting, which is then found anew.
    'anew: loop {
        let mut loops = Loops::new(f);
        for outermost in loops.outermost().to_vec() {
            let mut nest = vec![outermost];
            let mut done = 0;
            while let Some(&id) = nest.get(done) {
                nest.extend(loops.children(id));
                done += 1;
            }
            if nest.into_iter().rev().any(|id| !Simplifier { f, loops: &mut loops, id }.simplify())
            {
                continue 'anew;
            }
        }
        return Ok(());
    }
}

/// Its `loops` know of the new blocks, but their graph does not.
struct Simplifier<'a, 'f> {
    f: &'a mut FuncMut<'f>,
    loops: &'a mut Loops,
    id: LoopId,
}

impl Simplifier<'_, '_> {
    fn contains(&self, block: BlockId) -> bool {
        self.loops.contains(self.id, block)
    }

    /// The predecessors of `block` that are in the loop, and the others.
    fn predecessors(&self, block: BlockId) -> (Blocks, Blocks) {
        let (mut inside, mut outside) = (Blocks::new(), Blocks::new());
        for from in self.f.predecessors(block) {
            if self.contains(from) { &mut inside } else { &mut outside }.push(from);
        }
        (inside, outside)
    }

    /// False if the loop was split in two instead.
    fn simplify(mut self) -> bool {
        let header = self.loops.header(self.id);
        self.cut_dead_entries(header);
        let preheader = match &self.predecessors(header).1[..] {
            &[only] if self.f[self.f.terminator(only)].op == Op::Br => only,
            entries => self.split_header(entries, ".preheader"),
        };
        for block in self.loops.blocks(self.id).to_vec() {
            for exit in
                self.f.successors(block).filter(|&to| !self.contains(to)).collect::<Blocks>()
            {
                let (inside, outside) = self.predecessors(exit);
                if !inside.is_empty() && !outside.is_empty() {
                    split_predecessors(self.f, self.loops, exit, &inside, ".loopexit");
                }
            }
        }
        let latches = self.predecessors(header).0;
        if latches.len() > 1 {
            if latches.len() < 8 && self.separate_outer_loop(header) {
                return false;
            }
            self.join_back_edges(header, preheader, &latches);
        }
        self.remove_constant_phis(header);
        self.join_exit_tests(preheader);
        true
    }

    /// Only unreachable blocks can enter a loop below its header.
    fn cut_dead_entries(&mut self, header: BlockId) {
        let blocks = self.loops.blocks(self.id).iter().filter(|&&block| block != header);
        let sources = blocks.flat_map(|&block| self.f.predecessors(block));
        for dead in sources.filter(|&from| !self.contains(from)).collect::<Blocks>() {
            let branch = self.f.terminator(dead);
            for to in self.f.successors(dead).collect::<Blocks>() {
                remove_predecessor(self.f, to, dead);
            }
            Builder::before(self.f, branch).push(Op::Unreachable, TypeId::VOID, &[]);
            self.f.erase(branch);
        }
    }

    /// Puts the new block where one of its sources falls into it. LLVM: `placeSplitBlockCarefully`.
    fn split_header(&mut self, sources: &[BlockId], suffix: &str) -> BlockId {
        let header = self.loops.header(self.id);
        let new = split_predecessors(self.f, self.loops, header, sources, suffix);
        if self.f.prev_block(new).is_none_or(|previous| !sources.contains(&previous)) {
            let is_before_loop =
                |&&from: &&BlockId| self.f.next_block(from).is_some_and(|next| self.contains(next));
            let next =
                self.f.next_block(*sources.iter().find(is_before_loop).unwrap_or(&sources[0]));
            self.f.move_block(new, next);
        }
        new
    }

    /// The back edges on which some phi keeps its value form an inner loop. LLVM: `separateNestedLoop`.
    fn separate_outer_loop(&mut self, header: BlockId) -> bool {
        let is_convergent = |inst| self.f.call_has(inst, Attr::Convergent);
        if self.loops.blocks(self.id).iter().any(|&block| self.f.insts(block).any(is_convergent)) {
            return false;
        }
        self.remove_constant_phis(header);
        let keeps = |phi: InstId, (value, from): (Value, BlockId)| {
            value == phi.into() && self.contains(from)
        };
        let Some(phi) =
            self.f.phis(header).find(|&phi| self.f.incoming(phi).any(|entry| keeps(phi, entry)))
        else {
            return false;
        };
        let outer: Blocks =
            self.f.incoming(phi).filter(|&entry| !keeps(phi, entry)).map(|entry| entry.1).collect();
        let is_nested = outer.iter().any(|&from| self.contains(from));
        is_nested.then(|| self.split_header(&outer, ".outer")).is_some()
    }

    /// LLVM: `insertUniqueBackedgeBlock`.
    fn join_back_edges(&mut self, header: BlockId, preheader: BlockId, latches: &[BlockId]) {
        let next = self.f.next_block(latches[latches.len() - 1]);
        let latch = forwarding_block(self.f, self.loops, header, latches, ".backedge");
        self.f.move_block(latch, next);
        let (first, jump) = (self.f.first_non_phi(header), self.f.terminator(latch));
        self.f.copy_location(first, jump);
        for phi in self.f.phis(header).collect::<Vec<_>>() {
            let (entry, back): (Vec<_>, Vec<_>) =
                self.f.incoming(phi).partition(|entry| entry.1 == preheader);
            let merged = merge(self.f, phi, &back, latch, ".be");
            (0..=back.len()).rev().for_each(|index| _ = self.f.remove_incoming(phi, index));
            self.f.add_incoming(phi, entry[0].0, preheader);
            self.f.add_incoming(phi, merged.into(), latch);
            if back.iter().all(|entry| entry.0 == back[0].0) {
                replace(self.f, merged, back[0].0);
            }
        }
    }

    /// Replaces the phis that keep their first value.
    fn remove_constant_phis(&mut self, header: BlockId) {
        for phi in self.f.phis(header).collect::<Vec<_>>() {
            let mut values =
                self.f.operands(phi).iter().copied().filter(|&value| value != phi.into());
            if let Some(only) = values.next().filter(|&first| values.all(|value| value == first)) {
                replace(self.f, phi, only);
            }
        }
    }

    /// In a loop with one exit block, hoists the invariants at the start of each block that ends in an exit test. A
    /// test that is then alone joins the one before it.
    fn join_exit_tests(&mut self, preheader: BlockId) {
        let exits = |block| self.f.successors(block).filter(|&to| !self.contains(to));
        let exiting: Vec<_> = self
            .loops
            .blocks(self.id)
            .iter()
            .copied()
            .filter(|&block| exits(block).next().is_some())
            .collect();
        let targets: Vec<_> = exiting.iter().flat_map(|&block| exits(block)).collect();
        if targets.iter().any(|&target| target != targets[0]) {
            return;
        }
        for block in exiting {
            let branch = self.f.terminator(block);
            let test = self
                .f
                .operand(branch, 0)
                .as_inst()
                .filter(|&test| self.f.parent(test) == Some(block));
            let is_test = self.f[branch].op == Op::CondBr
                && test.is_some_and(|test| matches!(self.f[test].op, Op::ICmp(_) | Op::FCmp(_)));
            if is_test && self.f.single_predecessor(block).is_some() {
                let others: Vec<_> = self
                    .f
                    .insts(block)
                    .filter(|&inst| Some(inst) != test && inst != branch)
                    .collect();
                if others.into_iter().all(|inst| self.make_invariant(inst.into(), preheader, 0))
                    && fold_into_predecessor(self.f, block).is_some()
                {
                    self.loops.forest_mut().remove_block(block);
                }
            }
        }
    }

    /// LLVM: `Loop::makeLoopInvariant`.
    fn make_invariant(&mut self, value: Value, preheader: BlockId, depth: u32) -> bool {
        let Some(inst) = value.as_inst().filter(|_| self.loops.defines(self.f, self.id, value))
        else {
            return true;
        };
        let can_move = depth < 64
            && is_safe_to_speculate(self.f.view(), inst)
            && !self.f.may_read_memory(inst)
            && self
                .f
                .operands_of(value)
                .into_iter()
                .all(|operand| self.make_invariant(operand, preheader, depth + 1));
        if can_move {
            let at = Position::Before(self.f.terminator(preheader));
            self.f.insert(inst, at);
            self.f[inst].metadata = Default::default();
        }
        can_move
    }
}

/// `if a { if b { x } else { y } } else { y }` => `if a && b { x } else { y }`, where `block` holds only the test of
/// `b`. Branches with weights are left alone. LLVM: `foldBranchToCommonDest`.
fn fold_into_predecessor(f: &mut FuncMut, block: BlockId) -> Option<()> {
    let from = f.single_predecessor(block)?;
    let (first, second) = (f.terminator(from), f.terminator(block));
    let (Op::CondBr, &[mut condition, yes, no], &[test, ref targets @ ..]) =
        (f[first].op, f.operands(first), f.operands(second))
    else {
        return None;
    };
    let common = if yes == block.into() { no } else { yes };
    let side = targets.iter().position(|&target| target == common)?;
    let (other, is_and) = (targets[1 - side].as_block()?, side == 1);
    let agrees = |phi| f.incoming_from(phi, from) == f.incoming_from(phi, block);
    (f.has_one_use(test)
        && common != other.into()
        && f.phis(common.as_block()?).all(agrees)
        && [first, second].iter().all(|&branch| f.metadata(branch, "prof").is_none()))
    .then_some(())?;

    if (no == common) != is_and {
        condition = inverted(f, condition, first);
    }
    for phi in f.phis(other).collect::<Vec<_>>() {
        let value = f.incoming_from(phi, block)?;
        f.add_incoming(phi, value, from);
    }
    f.insert(test.as_inst()?, Position::Before(first));
    let is_shared = |operand| {
        f.operands_of(condition).contains(&operand)
            && f.op_of(condition).is_some_and(|op| matches!(op, Op::ICmp(_) | Op::FCmp(_)))
    };
    let adds_no_poison = !has_poison_annotations(f.view(), test.as_inst()?)
        && f.operands_of(test)
            .into_iter()
            .all(|operand| is_never_poison(f.view(), operand) || is_shared(operand));
    let mut b = Builder::before(f, first);
    let settled = b.int(TypeId::I1, i64::from(!is_and));
    let joined = match (adds_no_poison, is_and) {
        (true, _) => {
            b.name("or.cond").binary(if is_and { Op::And } else { Op::Or }, condition, test)
        }
        (_, true) => b.name("or.cond").select(condition, test, settled),
        (_, false) => b.name("or.cond").select(condition, settled, test),
    };
    let [yes, no] = if is_and { [other.into(), common] } else { [common, other.into()] };
    f.set_operands(first, &[joined, yes, no]);
    if let Some(options) = f.metadata(second, "llvm.loop") {
        f[first].metadata =
            f.cx.with_attachment(f.body[first].metadata, "llvm.loop", Some(options));
    }
    erase_dead_block(f, block);
    Some(())
}

/// The opposite of the condition of `branch`.
fn inverted(f: &mut FuncMut, condition: Value, branch: InstId) -> Value {
    let own = condition.as_inst().filter(|_| f.has_one_use(condition));
    match own.map(|test| &mut f[test].op) {
        Some(Op::ICmp(predicate)) => *predicate = predicate.inverse(),
        Some(Op::FCmp(predicate)) => *predicate = predicate.inverse(),
        _ => return Builder::before(f, branch).name_after(condition, ".not").xor(condition, -1),
    }
    condition
}

/// Leads the edges from `sources` to `block` through a new block just before it, leaving the phis as they are.
fn forwarding_block(
    f: &mut FuncMut,
    loops: &mut Loops,
    block: BlockId,
    sources: &[BlockId],
    suffix: &str,
) -> BlockId {
    let (name, first) = (format!("{}{suffix}", f.name(block)), f.first_non_phi(block));
    let new = f.add_block(&name, Some(block));
    let jump = f.insert_new(Position::End(new), Op::Br, TypeId::VOID, &[block.into()]);
    f.copy_location(first, jump);
    if let Some(own) = loops.loop_of(block).filter(|_| loops.is_header(block)) {
        f.body[jump].debug_loc = super::debug::loop_start(f.view(), loops, own, new);
    }
    for &from in sources {
        let branch = f.terminator(from);
        f.replace_operand(branch, block.into(), new.into());
        // The options of a loop stay with its back edge.
        let is_back_edge = loops.is_header(block)
            && loops.loop_of(block).is_some_and(|id| loops.contains(id, from));
        if let Some(options) = f.metadata(branch, "llvm.loop").filter(|_| is_back_edge) {
            for (branch, options) in [(branch, None), (jump, Some(options))] {
                f[branch].metadata =
                    f.cx.with_attachment(f.body[branch].metadata, "llvm.loop", options);
            }
        }
    }
    let around =
        loops.enclosing(block).find(|&id| sources.iter().any(|&from| loops.contains(id, from)));
    if let Some(id) = around {
        loops.forest_mut().add_block(id, new);
    }
    new
}

/// A phi in `block`, named after `original`.
fn merge(
    f: &mut FuncMut,
    original: InstId,
    incoming: &[(Value, BlockId)],
    block: BlockId,
    suffix: &str,
) -> InstId {
    let (ty, at) = (f[original].ty, Position::Before(f.terminator(block)));
    Builder::at(f, at).name_after(original, suffix).phi(ty, incoming)
}

/// Leads the edges from `sources` to `block` through a new block. The graph in `loops` is left stale.
/// LLVM: `SplitBlockPredecessors`.
fn split_predecessors(
    f: &mut FuncMut,
    loops: &mut Loops,
    block: BlockId,
    sources: &[BlockId],
    suffix: &str,
) -> BlockId {
    let new = forwarding_block(f, loops, block, sources, suffix);
    for phi in f.phis(block).collect::<Vec<_>>() {
        let mut moved = SmallVec::<[_; 4]>::new();
        for index in (0..f.operands(phi).len()).rev() {
            let from = f.incoming_block(phi, index);
            if sources.contains(&from) {
                moved.push((f.remove_incoming(phi, index), from));
            }
        }
        let is_uniform = moved.iter().all(|entry| entry.0 == moved[0].0);
        let value = if is_uniform { moved[0].0 } else { merge(f, phi, &moved, new, ".ph").into() };
        f.add_incoming(phi, value, new);
    }
    new
}

/// Gives the edges from `from` to `to` a block, keeping a loop's exits its own. LLVM: `SplitCriticalEdge`.
pub(super) fn split_edge(
    f: &mut FuncMut,
    loops: &mut Loops,
    from: BlockId,
    to: BlockId,
) -> BlockId {
    let others: Vec<_> = f.predecessors(to).filter(|&other| other != from).collect();
    let (name, next, branch) = (
        format!("{}.{}_crit_edge", f.name(from), f.name(to)),
        f.next_block(from),
        f.terminator(from),
    );
    let new = f.add_block(&name, next);
    let jump = f.insert_new(Position::End(new), Op::Br, TypeId::VOID, &[to.into()]);
    f.copy_location(branch, jump);
    f.replace_operand(branch, to.into(), new.into());
    for phi in f.phis(to).collect::<Vec<_>>() {
        let entries: Vec<_> = (0..f.operands(phi).len())
            .filter(|&index| f.incoming_block(phi, index) == from)
            .collect();
        entries[1..].iter().rev().for_each(|&index| _ = f.remove_incoming(phi, index));
        f.set_incoming_block(phi, entries[0], new);
    }
    let around = loops.enclosing(from).find(|&around| loops.contains(around, to));
    if let Some(around) = around {
        loops.forest_mut().add_block(around, new);
    }
    loops.dominance.note_forwarded(f, &[from], to, new);
    if !others.is_empty()
        && loops.loop_of(from) != around
        && others.iter().all(|&other| loops.loop_of(other) == loops.loop_of(from))
    {
        let split = split_predecessors(f, loops, to, &others, "split");
        loops.dominance.note_forwarded(f, &others, to, split);
    }
    new
}
