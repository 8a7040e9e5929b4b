//! Replaces each PHI by a new register, which every predecessor writes and the block copies from.
//! LLVM: `PHIElimination`.

use rustc_hash::FxHashMap;

use super::Context;
use crate::entity::EntityVec;
use crate::machine::{Block, Inst, MachineFunction, Op, Operand, VReg};

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let blocks: Vec<_> = mf.layout().filter(|&block| mf.phis(block).next().is_some()).collect();
    if blocks.is_empty() {
        return;
    }
    let mut lowering = Lowering {
        undefined: EntityVec::filled(mf.vreg_count(), None),
        lowered: FxHashMap::default(),
        bypassed: Vec::new(),
        written: EntityVec::filled(mf.block_count(), None),
        edges: Vec::new(),
    };
    for inst in mf.insts_of(Op::ImplicitDef) {
        lowering.undefined[mf.result(inst)] = Some(inst);
    }
    for block in blocks {
        lowering.block(mf, block);
    }
    lowering.remove_unread_definitions(mf);
}

struct Lowering {
    /// The `IMPLICIT_DEF` of each register that has one.
    undefined: EntityVec<VReg, Option<Inst>>,
    /// The register that stands for each list of edges, where equal PHIs share one.
    lowered: FxHashMap<Vec<(Operand, Block)>, VReg>,
    /// The undefined registers that a PHI no longer reads.
    bypassed: Vec<VReg>,
    /// The register that each block wrote last, since a PHI may list a block twice.
    written: EntityVec<Block, Option<VReg>>,
    edges: Vec<(Operand, Block)>,
}

impl Lowering {
    fn block(&mut self, mf: &mut MachineFunction, block: Block) {
        let predecessors = mf[block].predecessors();
        let shares =
            predecessors.len() > 1 && predecessors.iter().all(|&p| mf[p].edges().len() > 1);
        // Each copy goes right behind the last PHI, so they end up in reverse order.
        let mut position = mf.first_non_phi(block);
        while let Some(phi) = mf[block].first().filter(|&first| mf[first].op == Op::Phi) {
            mf.remove(phi);
            position = Some(self.lower(mf, phi, shares, block, position));
        }
    }

    fn lower(
        &mut self,
        mf: &mut MachineFunction,
        phi: Inst,
        shares: bool,
        block: Block,
        position: Option<Inst>,
    ) -> Inst {
        let (result, origin) = (mf.result(phi), mf[phi].origin);
        self.edges.clear();
        mf.incoming(phi).for_each(|edge| self.edges.push(edge));
        let is_undefined =
            |value: Operand| value.as_use().is_none_or(|r| self.undefined[r].is_some());
        if self.edges.iter().all(|&(value, _)| is_undefined(value) || value.vreg() == Some(result))
        {
            let def = mf.new_inst(Op::ImplicitDef, &[Operand::Def(result)], origin);
            mf.insert_ahead(block, position, def);
            self.undefined[result] = Some(def);
            return def;
        }

        let shared = if shares { self.lowered.get(&self.edges).copied() } else { None };
        let carrier = shared.unwrap_or_else(|| mf.new_vreg(mf.class(result)));
        let copy = mf.new_inst(Op::Copy, &[Operand::Def(result), Operand::Use(carrier)], origin);
        mf.insert_ahead(block, position, copy);
        if shared.is_some() {
            return copy;
        }
        for &(value, from) in self.edges.iter().rev() {
            if self.written[from].replace(carrier) == Some(carrier) {
                continue;
            }
            let write = if is_undefined(value) {
                self.bypassed.extend(value.as_use());
                mf.new_inst(Op::ImplicitDef, &[Operand::Def(carrier)], origin)
            } else {
                mf.new_inst(Op::Copy, &[Operand::Def(carrier), value], None)
            };
            mf.insert(from, mf.first_terminator(from), write);
        }
        if shares {
            self.lowered.insert(self.edges.clone(), carrier);
        }
        copy
    }

    fn remove_unread_definitions(&self, mf: &mut MachineFunction) {
        if self.bypassed.is_empty() {
            return;
        }
        let is_read = mf.registers_where(Operand::as_use);
        let unread = self.bypassed.iter().filter(|&&reg| !is_read[reg]);
        unread.filter_map(|&reg| self.undefined[reg]).for_each(|def| mf.remove(def));
    }
}
