//! The instructions of blocks, with places instead of names, to be copied into other blocks.

use std::ops::Range;

use super::{append, wide};
use crate::dag::build::{Builder, LiveOut};
use crate::dag::{Named, Names, rename};
use crate::entity::Entity;
use crate::machine::{self, Extent, Inst, MachineFunction, MemFlags, Operand, RegClass, VReg};

#[derive(Default)]
pub(super) struct Pool {
    registers: Vec<RegClass>,
    insts: Vec<Template>,
    operands: Vec<Operand>,
    /// The place of the pointer, the offset and the size, for each instruction that has an extent.
    extents: Vec<(u32, i64, u32)>,
    live_out: Vec<(usize, LiveOut)>,
}

/// The code of one block, as ranges of a pool's vectors.
pub(super) struct Code {
    registers: Range<u32>,
    insts: Range<u32>,
    first_operand: u32,
    first_extent: u32,
    live_out: Range<u32>,
}

struct Template {
    op: machine::Op,
    memory: MemFlags,
    has_extent: bool,
    origin: Option<u16>,
    operand_count: u16,
}

/// The sizes of what the code of a block will add to.
pub(super) struct Mark {
    insts: usize,
    registers: usize,
    frame_slots: usize,
}

impl Mark {
    pub(super) fn new(builder: &Builder) -> Self {
        let (insts, registers) = (builder.machine.inst_count(), builder.machine.vreg_count());
        Self { insts, registers, frame_slots: builder.dag.frame.len() }
    }
}

impl Pool {
    /// Appends `code` to the builder's block, which has these names.
    pub(super) fn copy(&self, code: &Code, names: &mut Names, builder: &mut Builder) {
        let machine = &mut *builder.machine;
        for &class in &self.registers[wide(&code.registers)] {
            names.add_register(machine.new_vreg(class));
        }
        let names = &*names;
        let named = |&operand: &Operand| match operand {
            // Nearly all are one of these, and a chain of tests is predicted better than a table.
            Operand::Imm(_) => operand,
            Operand::Def(place) => Operand::Def(names.register_at(place)),
            Operand::Use(place) => Operand::Use(names.register_at(place)),
            _ => with_names(operand, names),
        };
        let mut operands = &self.operands[code.first_operand as usize..];
        let mut extents = self.extents[code.first_extent as usize..].iter();
        for template in &self.insts[wide(&code.insts)] {
            let own;
            (own, operands) = operands.split_at(template.operand_count.into());
            let origin = template.origin.map(|place| names.origins[usize::from(place)]);
            let inst = machine.new_inst_from(template.op, own.iter().map(named), origin);
            machine[inst].memory = template.memory;
            machine.insert(builder.block, None, inst);
            if template.has_extent
                && let Some(&(place, offset, size)) = extents.next()
            {
                let pointer = names.pointers[place as usize];
                machine.set_extent(inst, Extent { pointer, offset, size });
            }
        }
        for &(place, facts) in &self.live_out[wide(&code.live_out)] {
            builder.set_live_out(names.register_at(VReg::new(place)), facts);
        }
    }

    /// Takes in the code that the builder's block has got since `mark`, and what it showed about
    /// registers, if that can be copied.
    pub(super) fn add(
        &mut self,
        mark: &Mark,
        names: &mut Names,
        builder: &Builder,
        live_out: &[(VReg, LiveOut)],
    ) -> Option<Code> {
        let machine = &*builder.machine;
        // A temporary would have to be made again.
        if builder.dag.frame.len() != mark.frame_slots {
            return None;
        }
        let (counts, first_operand) = (names.counts(), self.operands.len() as u32);
        let (first_inst, first_extent) = (self.insts.len() as u32, self.extents.len() as u32);
        for inst in (mark.insts..machine.inst_count()).map(Inst::new) {
            self.add_template(machine, inst, mark, names, counts.0)?;
        }
        let place =
            |&(reg, facts): &(VReg, _)| (names.place_of(Named::Register, reg.index()), facts);
        let live_out = append(&mut self.live_out, live_out.iter().map(place));
        // Code that names something which the graph did not cannot be copied.
        if names.counts() != counts {
            return None;
        }
        let classes =
            (mark.registers..machine.vreg_count()).map(|reg| machine.class(VReg::new(reg)));
        let (registers, insts) =
            (append(&mut self.registers, classes), first_inst..self.insts.len() as u32);
        Some(Code { registers, insts, first_operand, first_extent, live_out })
    }

    /// The registers that the code made come after the `known` names of the graph.
    #[inline]
    fn add_template(
        &mut self,
        machine: &MachineFunction,
        inst: Inst,
        mark: &Mark,
        names: &mut Names,
        known: usize,
    ) -> Option<()> {
        let (data, operands) = (&machine[inst], machine.operands(inst));
        let extent = (!data.memory.is_empty()).then(|| machine.extent(inst)).flatten();
        if let Some(Extent { pointer, offset, size }) = extent {
            self.extents.push((names.place_of_pointer(pointer) as u32, offset, size));
        }
        self.insts.push(Template {
            op: data.op,
            memory: data.memory,
            has_extent: extent.is_some(),
            origin: data.origin.map(|origin| names.place_of_origin(origin) as u16),
            operand_count: operands.len().try_into().ok()?,
        });
        let mut place = |kind, index: usize| match index.checked_sub(mark.registers) {
            Some(made) if kind == Named::Register => known + made,
            _ => names.place_of(kind, index),
        };
        self.operands.extend(operands.iter().map(|&operand| rename(operand, &mut place)));
        Some(())
    }
}

#[inline(never)]
fn with_names(operand: Operand, names: &Names) -> Operand {
    rename(operand, |kind, place| names.name_at(kind, place))
}
