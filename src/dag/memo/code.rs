//! The instructions of a block, with places instead of names, to be copied into other blocks.

use std::ops::Range;

use crate::dag::build::{Builder, LiveOut};
use crate::dag::{Named, Names, rename};
use crate::entity::Entity;
use crate::machine::{
    self, Extent, InlineAsm, InlineAsmId, Inst, MachineFunction, MemFlags, NameId, Operand,
    RegClass, VReg,
};

/// The immediates that every [`Palette`] starts with.
const SMALL: Range<i64> = -1..127;
const FIRST_NAME: usize = (SMALL.end - SMALL.start) as usize;

/// The operands of one copy, in pairs: small immediates, then the definition and the use of each
/// register, then [`Code::others`]. Picking from them takes no branch on the kind of an operand.
#[derive(Default)]
pub(super) struct Palette(Vec<[Operand; 2]>);

#[derive(Debug, Default, PartialEq)]
pub(super) struct Code {
    /// The registers that the code makes. Their places follow those of the names.
    classes: Vec<RegClass>,
    insts: Vec<Template>,
    /// Places in the palette.
    operands: Vec<u16>,
    others: Vec<Operand>,
    /// What the operands among `others` refer to, in place of the function's tables.
    statements: Vec<InlineAsm>,
    prototypes: Vec<Box<str>>,
    /// The place of the pointer, the offset and the size, for each instruction that has an extent.
    extents: Vec<(u32, i64, u32)>,
    live_out: Vec<(usize, LiveOut)>,
    /// How many calls were numbered since the mark.
    pub(super) calls: u32,
}

#[derive(Debug, PartialEq)]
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
    calls: u32,
}

impl Mark {
    pub(super) fn new(builder: &Builder) -> Self {
        let machine = &*builder.machine;
        Self {
            insts: machine.inst_count(),
            registers: machine.vreg_count(),
            frame_slots: builder.dag.frame.len(),
            calls: machine.call_site_count(),
        }
    }
}

impl Palette {
    fn fill(&mut self, code: &Code, names: &Names, machine: &mut MachineFunction) -> &[Operand] {
        if self.0.is_empty() {
            self.0.extend(SMALL.step_by(2).map(|even| [even, even + 1].map(Operand::Imm)));
        }
        self.0.truncate(FIRST_NAME / 2);
        let both = |reg| [Operand::Def(reg), Operand::Use(reg)];
        // What this makes of a name that is no register's is never picked.
        self.0.extend(names.indices().map(VReg::new).map(both));
        self.0.extend(code.classes.iter().map(|&class| both(machine.new_vreg(class))));
        let named = |&operand| match rename(operand, |kind, place| names.name_at(kind, place)) {
            Operand::InlineAsm(id) => {
                Operand::InlineAsm(machine.new_inline_asm(code.statements[id.index()].clone()))
            }
            Operand::Prototype { call_site, text } => {
                Operand::Prototype { call_site, text: machine.name(&code.prototypes[text.index()]) }
            }
            operand => operand,
        };
        self.0.extend(code.others.iter().map(named).map(|operand| [operand; 2]));
        self.0.as_flattened()
    }
}

impl Code {
    /// The code that the builder's block has got since `mark`, and what it showed about registers,
    /// if that can be copied.
    pub(super) fn of_block(
        builder: &Builder,
        mark: &Mark,
        names: &mut Names,
        live_out: &[(VReg, LiveOut)],
    ) -> Option<Self> {
        let (machine, counts) = (&*builder.machine, names.counts());
        // A temporary would have to be made again.
        if builder.dag.frame.len() != mark.frame_slots {
            return None;
        }
        let insts = (mark.insts..machine.inst_count()).map(Inst::new);
        let made = (mark.registers..machine.vreg_count()).map(VReg::new);
        let place =
            |&(reg, facts): &(VReg, _)| (names.place_of(Named::Register, reg.index()), facts);
        let mut code = Self {
            classes: made.map(|reg| machine.class(reg)).collect(),
            insts: Vec::with_capacity(insts.len()),
            operands: Vec::with_capacity(insts.clone().map(|it| machine.operands(it).len()).sum()),
            live_out: live_out.iter().map(place).collect(),
            calls: machine.call_site_count() - mark.calls,
            ..Self::default()
        };
        for inst in insts {
            code.add_template(machine, inst, names)?;
            for &operand in machine.operands(inst) {
                let place = code.place_of(operand, machine, mark, names, counts.0);
                code.operands.push(place.try_into().ok()?);
            }
        }
        // Code that names something which the key did not cannot be copied.
        (names.counts() == counts).then_some(code)
    }

    #[inline]
    fn add_template(
        &mut self,
        machine: &MachineFunction,
        inst: Inst,
        names: &mut Names,
    ) -> Option<()> {
        let data = &machine[inst];
        let extent = (!data.memory.is_empty()).then(|| machine.extent(inst)).flatten();
        if let Some(Extent { pointer, offset, size }) = extent {
            self.extents.push((names.place_of_pointer(pointer) as u32, offset, size));
        }
        self.insts.push(Template {
            op: data.op,
            memory: data.memory,
            has_extent: extent.is_some(),
            origin: data.origin.map(|origin| names.place_of_origin(origin) as u16),
            operand_count: machine.operands(inst).len().try_into().ok()?,
        });
        Some(())
    }

    /// Where a palette for `known` names has the operand.
    #[inline]
    fn place_of(
        &mut self,
        operand: Operand,
        machine: &MachineFunction,
        mark: &Mark,
        names: &mut Names,
        known: usize,
    ) -> usize {
        let pair = match operand {
            Operand::Imm(value) if SMALL.contains(&value) => return (value - SMALL.start) as usize,
            Operand::Def(reg) | Operand::Use(reg) => {
                match reg.index().checked_sub(mark.registers) {
                    Some(made) => known + made,
                    None => names.place_of(Named::Register, reg.index()),
                }
            }
            _ => {
                let operand = self.with_own_text(operand, machine);
                self.others.push(rename(operand, |kind, index| names.place_of(kind, index)));
                known + self.classes.len() + self.others.len() - 1
            }
        };
        FIRST_NAME + 2 * pair + usize::from(matches!(operand, Operand::Use(_)))
    }

    /// Takes a copy of the text that an operand refers to, if there is one.
    #[inline]
    fn with_own_text(&mut self, operand: Operand, machine: &MachineFunction) -> Operand {
        match operand {
            Operand::InlineAsm(id) => {
                self.statements.push(machine[id].clone());
                Operand::InlineAsm(InlineAsmId::new(self.statements.len() - 1))
            }
            Operand::Prototype { call_site, text } => {
                self.prototypes.push(machine[text].into());
                Operand::Prototype { call_site, text: NameId::new(self.prototypes.len() - 1) }
            }
            _ => operand,
        }
    }

    /// Appends the code to the builder's block, which has these names.
    pub(super) fn copy(&self, names: &Names, palette: &mut Palette, builder: &mut Builder) {
        let machine = &mut *builder.machine;
        let palette = palette.fill(self, names, machine);
        let operands = self.operands.iter().map(|&place| palette[usize::from(place)]);
        let first = machine.inst_count();
        let heads = self.insts.iter().map(|template| {
            let origin = template.origin.map(|place| names.origins[usize::from(place)]);
            (template.op, template.memory, origin, template.operand_count.into())
        });
        machine.append_all(builder.block, heads, operands);
        if !self.extents.is_empty() {
            let accesses = (first..).zip(&self.insts).filter(|(_, template)| template.has_extent);
            for ((inst, _), &(place, offset, size)) in accesses.zip(&self.extents) {
                let pointer = names.pointers[place as usize];
                machine.set_extent(Inst::new(inst), Extent { pointer, offset, size });
            }
        }
        for &(place, facts) in &self.live_out {
            builder.set_live_out(VReg::new(names.name_at(Named::Register, place)), facts);
        }
    }
}
