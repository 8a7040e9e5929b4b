//! Moves invariant instructions out of loops. LLVM: `EarlyMachineLICM`.
//!
//! LLVM weighs each move against register pressure. NVPTX declares a handful of registers in each
//! class, so the estimate decides most cases, and it is reproduced with its quirks.

use smallvec::SmallVec;

use super::Context;
use crate::cfg::{Graph, LoopId};
use crate::entity::{Entity, EntityVec};
use crate::machine::def_use::DefUse;
use crate::machine::expression::ExpressionMap;
use crate::machine::flow::Flow;
use crate::machine::{Block, Inst, MachineFunction, Op, Operand, RegClass, VReg};
use crate::mc::OpcodeFlags;

/// Live registers by class, or a change in their number.
type Pressure = [i32; RegClass::ALL.len()];

/// The registers that LLVM believes each class to have.
const LIMITS: Pressure = [5, 5, 7, 7, 5];
/// Nothing is hoisted from below a block with this many successors.
const LARGE_SWITCH: usize = 25;

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    if !mf.cfg().has_cycle() {
        return;
    }
    let mut flow = mf.flow();
    let headers: Vec<_> =
        flow.loops.outermost().iter().rev().map(|&id| flow.loops.header(id)).collect();
    let mut split = false;
    for &header in &headers {
        if let Some(id) = flow.loops.loop_of(header)
            && flow.loops.preheader(&flow.cfg, id).is_none()
            && let Some(predecessor) = flow.loops.predecessor(&flow.cfg, id)
        {
            split |= mf.split_edge(predecessor, header, &mut flow.loops).is_some();
        }
    }
    let flow = if split { mf.flow() } else { flow };
    let mut preheaders = EntityVec::with_capacity(flow.loops.len());
    for id in (0..flow.loops.len()).map(LoopId::new) {
        preheaders.push(flow.loops.preheader(&flow.cfg, id));
    }
    let mut licm = Licm {
        preheaders,
        open_children: EntityVec::filled(mf.block_count(), 0),
        index: DefUse::take(mf),
        stores: loops_with_stores(mf, &flow),
        seen: EntityVec::filled(mf.vreg_count(), None),
        mf,
        flow: &flow,
        current: None,
        pressure: Pressure::default(),
        path: Vec::new(),
        hoisted: Vec::new(),
        always_runs: None,
    };
    for id in headers.into_iter().filter_map(|header| flow.loops.loop_of(header)) {
        if let Some(preheader) = licm.preheaders[id] {
            licm.visit_loop(id, preheader);
        }
    }
    licm.index.leave(licm.mf);
}

/// The loops out of which only invariant loads may move.
fn loops_with_stores(mf: &MachineFunction, flow: &Flow) -> EntityVec<LoopId, bool> {
    let mut stores = EntityVec::filled(flow.loops.len(), false);
    let is_barrier = |inst| mf.acts_as_store(inst) || mf.is(inst, OpcodeFlags::SIDE_EFFECTS);
    for block in mf.layout() {
        let is_open = flow.loops.loop_of(block).is_some_and(|id| !stores[id]);
        if is_open && mf.insts(block).any(is_barrier) {
            flow.loops.enclosing(block).for_each(|id| stores[id] = true);
        }
    }
    stores
}

struct Licm<'a> {
    mf: &'a mut MachineFunction,
    index: DefUse,
    flow: &'a Flow,
    stores: EntityVec<LoopId, bool>,
    preheaders: EntityVec<LoopId, Option<Block>>,
    /// For each block on the path, its children in the dominator tree that are not done.
    open_children: EntityVec<Block, usize>,
    /// The outermost loop at work, and the one in which each register was last met.
    current: Option<LoopId>,
    seen: EntityVec<VReg, Option<LoopId>>,
    pressure: Pressure,
    /// The pressure at the start of each block whose scope is open.
    path: Vec<Pressure>,
    /// What each preheader computes.
    hoisted: Vec<(Block, ExpressionMap<Inst>)>,
    /// Whether the current block runs in each iteration of the first loop that asked.
    always_runs: Option<bool>,
}

impl Licm<'_> {
    /// LLVM: `HoistOutOfLoop`.
    fn visit_loop(&mut self, id: LoopId, preheader: Block) {
        let Flow { dominators, loops, .. } = self.flow;
        self.current = Some(id);
        self.path.clear();
        self.hoisted.clear();
        self.measure_before(preheader);
        // Children outside the loop are counted but never visited, so their parents stay open.
        let mut pending = vec![loops.header(id)];
        while let Some(block) = pending.pop() {
            let is_large = self.mf[block].edges().len() >= LARGE_SWITCH;
            let children = if is_large { &[] } else { dominators.children(block) };
            self.open_children[block] = children.len();
            pending.extend(children.iter().rev().filter(|&&child| loops.contains(id, child)));
            self.path.push(self.pressure);
            self.visit_block(block, preheader);

            let mut closing = Some(block).filter(|_| children.is_empty());
            while let Some(block) = closing {
                self.path.pop();
                closing = dominators.idom(block).filter(|&parent| {
                    block != loops.header(id) && {
                        self.open_children[parent] -= 1;
                        self.open_children[parent] == 0
                    }
                });
            }
        }
    }

    fn visit_block(&mut self, block: Block, preheader: Block) {
        let loops = &self.flow.loops;
        let mut targets = SmallVec::<[_; 4]>::new();
        loops.enclosing(block).for_each(|id| targets.push((id, self.preheaders[id])));
        targets.reverse();
        targets[0].1 = Some(preheader);
        let innermost = targets[targets.len() - 1].0;
        self.always_runs = None;
        let mut next = self.mf[block].first();
        while let Some(inst) = next {
            next = self.mf[inst].next();
            for &(id, preheader) in if self.may_leave(inst, innermost) { &targets[..] } else { &[] }
            {
                if let Some(preheader) =
                    preheader.filter(|_| self.is_invariant(inst, id) && self.pays(inst, id))
                {
                    self.hoist(inst, preheader);
                    break;
                }
            }
            if self.mf[inst].block().is_some() {
                self.account(inst, false);
            }
        }
    }

    /// LLVM: `InitRegPressure`.
    fn measure_before(&mut self, preheader: Block) {
        let mf = &*self.mf;
        let earlier = |&block: &Block| match *mf[block].predecessors() {
            [only] if mf.branch(block).is_some_and(|branch| !branch.is_conditional()) => Some(only),
            _ => None,
        };
        let blocks: Vec<_> =
            std::iter::successors(Some(preheader), earlier).take(mf.block_count()).collect();
        let insts: Vec<_> = blocks.into_iter().rev().flat_map(|block| mf.insts(block)).collect();
        self.pressure = Pressure::default();
        insts.into_iter().for_each(|inst| self.account(inst, true));
    }

    /// The operands that LLVM weighs: those that the opcode's description lists.
    fn weighed(mf: &MachineFunction, inst: Inst) -> &[Operand] {
        match mf[inst].op {
            Op::ImplicitDef | Op::InlineAsm => &[],
            Op::Phi => &mf.operands(inst)[..1],
            _ => mf.operands(inst),
        }
    }

    /// LLVM: `UpdateRegPressure`.
    fn account(&mut self, inst: Inst, counts_live_in: bool) {
        let mut change = Pressure::default();
        for &operand in Self::weighed(self.mf, inst) {
            let Some(reg) = operand.vreg() else { continue };
            let is_new = std::mem::replace(&mut self.seen[reg], self.current) != self.current;
            change[self.mf.class(reg) as usize] +=
                match (operand, is_new, self.index.has_one_use(reg)) {
                    (Operand::Def(_), ..) => 1,
                    (_, true, false) => i32::from(counts_live_in),
                    (_, false, true) => -1,
                    _ => 0,
                };
        }
        self.pressure = std::array::from_fn(|class| (self.pressure[class] + change[class]).max(0));
    }

    /// How hoisting `inst` changes the pressure throughout the loop.
    fn cost(&self, inst: Inst) -> Pressure {
        let mut cost = Pressure::default();
        for &operand in Self::weighed(self.mf, inst) {
            match operand {
                Operand::Def(reg) => cost[self.mf.class(reg) as usize] += 1,
                Operand::Use(reg) if self.index.has_one_use(reg) => {
                    cost[self.mf.class(reg) as usize] -= 1
                }
                _ => {}
            }
        }
        cost
    }

    fn exceeds_limit(&self, cost: Pressure) -> bool {
        (0..cost.len()).filter(|&class| cost[class] > 0).any(|class| {
            self.path.iter().any(|pressure| pressure[class] + cost[class] >= LIMITS[class])
        })
    }

    fn is_inside(&self, inst: Inst, id: LoopId) -> bool {
        self.flow.loops.contains(id, self.mf.block_of(inst))
    }

    fn has_invariant_inputs(&self, inst: Inst, id: LoopId, except: Option<VReg>) -> bool {
        let mut inputs = self.mf.uses(inst).filter(|&reg| Some(reg) != except);
        inputs.all(|reg| self.index.def(reg).is_some_and(|def| !self.is_inside(def, id)))
    }

    /// Whether it is worth asking for each loop around it. A load is asked even if its address
    /// varies, since that settles [`Self::always_runs`].
    #[inline]
    fn may_leave(&self, inst: Inst, innermost: LoopId) -> bool {
        self.mf.can_move(inst, false)
            && (self.mf.is(inst, OpcodeFlags::MAY_LOAD)
                || self.has_invariant_inputs(inst, innermost, None))
    }

    /// LLVM: `IsLoopInvariantInst`.
    fn is_invariant(&mut self, inst: Inst, id: LoopId) -> bool {
        let needs_to_run = self.mf.is(inst, OpcodeFlags::MAY_LOAD);
        self.mf.can_move(inst, self.stores[id])
            && (!needs_to_run || self.always_runs(inst, id))
            && !self.mf.is(inst, OpcodeFlags::CONVERGENT)
            && self.has_invariant_inputs(inst, id, None)
    }

    fn always_runs(&mut self, inst: Inst, id: LoopId) -> bool {
        let (Flow { cfg, dominators, loops }, block) = (self.flow, self.mf.block_of(inst));
        *self.always_runs.get_or_insert_with(|| {
            loops.exit_edges(cfg, id).all(|(exiting, _)| dominators.dominates(block, exiting))
        })
    }

    /// LLVM: `IsProfitableToHoist`.
    fn pays(&mut self, inst: Inst, id: LoopId) -> bool {
        if self.mf[inst].op == Op::ImplicitDef {
            return true;
        }
        let is_cheap = self.mf.is(inst, OpcodeFlags::CHEAP_AS_A_MOVE);
        let feeds_phi = self.feeds_phi(inst, id);
        let cost = self.cost(inst);
        let is_tight = self.exceeds_limit(cost);
        if !(is_tight || is_cheap && (feeds_phi || cost.iter().any(|&change| change > 0))) {
            return true;
        }
        if feeds_phi || !self.always_runs(inst, id) && self.find_hoisted(inst).is_none() {
            return false;
        }
        let frees_user = |(to, _)| {
            let mut users = self.index.users(to).iter().filter(|&&user| self.is_inside(user, id));
            users.any(|&user| !is_tight || self.has_invariant_inputs(user, id, Some(to)))
        };
        self.mf.as_copy(inst).is_some_and(frees_user) || self.mf.is_invariant_load(inst)
    }

    /// Whether a result reaches a PHI in or just after the loop, which would then need a copy.
    fn feeds_phi(&self, inst: Inst, id: LoopId) -> bool {
        let mf = &*self.mf;
        let mut pending = SmallVec::<[_; 4]>::from_elem(inst, 1);
        while let Some(inst) = pending.pop() {
            for &user in mf.defs(inst).flat_map(|reg| self.index.users(reg)) {
                let mut predecessors = mf[mf.block_of(user)].predecessors().iter();
                match mf[user].op {
                    Op::Phi if self.is_inside(user, id) => return true,
                    Op::Phi if predecessors.any(|&p| self.flow.loops.contains(id, p)) => {
                        return true;
                    }
                    Op::Copy if self.is_inside(user, id) => pending.push(user),
                    _ => {}
                }
            }
        }
        false
    }

    /// An instruction in a preheader that can stand for `inst`.
    fn find_hoisted(&mut self, inst: Inst) -> Option<Inst> {
        let (mf, block) = (&*self.mf, self.mf.block_of(inst));
        if mf[inst].op == Op::ImplicitDef
            || mf.is(inst, OpcodeFlags::MAY_LOAD) && !mf.is_invariant_load(inst)
        {
            return None;
        }
        let mut above =
            self.hoisted.iter_mut().filter(|(p, _)| self.flow.dominators.dominates(*p, block));
        above.find_map(|(_, computed)| computed.get_mut(mf, inst).copied())
    }

    fn remember(&mut self, inst: Inst) {
        let preheader = self.mf.block_of(inst);
        let known = self.hoisted.iter().position(|entry| entry.0 == preheader);
        let position = known.unwrap_or_else(|| {
            self.hoisted.push((preheader, ExpressionMap::default()));
            self.hoisted.len() - 1
        });
        self.hoisted[position].1.get_or_insert(self.mf, inst, inst);
    }

    fn hoist(&mut self, inst: Inst, preheader: Block) {
        // Only the first preheader to receive anything offers what it had before.
        if self.hoisted.is_empty() {
            self.hoisted.push((preheader, ExpressionMap::default()));
            self.mf
                .insts(preheader)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|old| self.remember(old));
        }
        if let Some(equal) = self.find_hoisted(inst) {
            let pairs: Vec<_> = self.mf.defs(inst).zip(self.mf.defs(equal)).collect();
            self.index.erase(self.mf, inst);
            return pairs
                .into_iter()
                .for_each(|(old, new)| self.index.replace_uses(self.mf, old, new));
        }
        self.mf.remove(inst);
        self.mf.insert(preheader, self.mf.first_terminator(preheader), inst);
        self.mf[inst].origin = None;
        let cost = self.cost(inst);
        for pressure in &mut self.path {
            *pressure = std::array::from_fn(|class| pressure[class] + cost[class]);
        }
        self.remember(inst);
    }
}
