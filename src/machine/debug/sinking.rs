//! Debug values that follow an instruction into the block that it sinks to.
//! LLVM: `MachineSinking::ProcessDbgInst`, `performSink`.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cfg::DomTree;
use crate::debug::{Fragment, Variable};
use crate::ir::Func;
use crate::machine::{Block, Inst, MachineFunction, VReg};

/// The debug values below the instruction that a walk up a block has reached.
#[derive(Default)]
pub(in crate::machine) struct Followers {
    variables: FxHashSet<(Variable, Option<Fragment>)>,
    /// The values in each register, and whether each is its variable's last in the block.
    in_register: FxHashMap<VReg, Vec<(Inst, bool)>>,
}

impl Followers {
    /// Walks up past `values`.
    pub(in crate::machine) fn pass(&mut self, mf: &MachineFunction, values: &[Inst]) {
        for &inst in values.iter().rev() {
            let Some((value, _)) = mf.variable_value(inst) else { continue };
            let is_last = self.variables.insert((value.variable, value.expression.fragment));
            mf.uses(inst)
                .for_each(|reg| self.in_register.entry(reg).or_default().push((inst, is_last)));
        }
    }

    /// Moves `inst` to the start of `target`.
    pub(in crate::machine) fn sink(
        &self,
        f: Func,
        mf: &mut MachineFunction,
        inst: Inst,
        target: Block,
        dominators: &DomTree<Block>,
    ) {
        let (home, top) = (mf.block_of(inst), mf.first_non_phi(target));
        mf.merge_location(f, inst, mf.values_before(target, top).first().copied().or(top));
        mf.remove(inst);
        mf.insert_ahead(target, top, inst);
        if !mf.has_floating_values() {
            return;
        }
        let copy = mf.as_copy(inst);
        let results: Vec<VReg> = mf.defs(inst).collect();
        let users = || results.iter().filter_map(|reg| self.in_register.get(reg)).flatten();
        // What stays behind can name the source of a copy, and otherwise nothing.
        let leave = |mf: &mut MachineFunction, value| match copy {
            Some((to, from)) => mf.redirect_value(value, to, Some(from)),
            None => mf.forget_value(value),
        };
        users().filter(|user| !user.1).for_each(|user| leave(mf, user.0));
        for value in copy.map(|(to, _)| mf.values_in(to)).unwrap_or_default() {
            let is_cut_off = |(block, _)| block != home && !dominators.dominates(target, block);
            if mf.place_of_value(value).is_some_and(is_cut_off) {
                leave(mf, value);
            }
        }
        let mut sunk = Vec::new();
        for &(value, _) in users().filter(|user| user.1) {
            sunk.push(mf.clone_inst(value));
            if results.iter().any(|&reg| mf.uses(value).any(|read| read == reg)) {
                leave(mf, value);
            }
        }
        mf.prepend_values(target, top, sunk);
    }
}
