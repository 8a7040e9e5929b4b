//! The code of the blocks that were lowered so far, by the [`Shape`] of their graph.
//!
//! Inlining and monomorphization repeat themselves: most blocks of a crate have the shape of an
//! earlier one. Such a block skips every stage after the builder, and gets a copy of that one's
//! instructions with its own names in them. The output is the same either way.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::build::{Builder, LiveOut};
use super::{Env, Named, Shape, rename};
use crate::entity::Entity;
use crate::machine::{self, Extent, Inst, MachineFunction, MemFlags, Operand, RegClass, VReg};

/// Past this many words of shapes, about 64 MiB in all, no more blocks are taken in.
const MAX_WORDS: usize = 1 << 22;

#[derive(Default)]
pub(super) struct Memo {
    /// Of the current block.
    shape: Shape,
    envs: Vec<Env>,
    /// The place in `envs` of the current function's.
    env: u64,
    table: HashTable<Entry>,
    words: Vec<u64>,
    registers: Vec<RegClass>,
    insts: Vec<Template>,
    operands: Vec<Operand>,
    /// The place of the pointer, the offset and the size, for each instruction that has an extent.
    extents: Vec<(u32, i64, u32)>,
    live_out: Vec<(usize, LiveOut)>,
}

/// A shape and its code, as ranges of the memo's vectors.
struct Entry {
    hash: u64,
    words: Range<u32>,
    registers: Range<u32>,
    insts: Range<u32>,
    first_operand: u32,
    first_extent: u32,
    live_out: Range<u32>,
}

/// An instruction. Its origin and the names in its operands are places in a shape.
struct Template {
    op: machine::Op,
    memory: MemFlags,
    has_extent: bool,
    origin: Option<u16>,
    operand_count: u16,
}

/// A block that the memo does not know, and the sizes of what its code will add to.
pub(super) struct Miss {
    hash: u64,
    insts: usize,
    registers: usize,
    frame_slots: usize,
}

pub(super) enum Lookup {
    /// The block has its instructions.
    Copied,
    Unknown(Miss),
    Unsuitable,
}

fn wide(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Range<u32> {
    let start = pool.len() as u32;
    pool.extend(items);
    start..pool.len() as u32
}

impl Memo {
    pub(super) fn start_function(&mut self, env: Env) {
        let known = self.envs.iter().position(|other| *other == env);
        self.env = known.unwrap_or(self.envs.len()) as u64;
        self.envs.extend(known.is_none().then_some(env));
    }

    /// Gives the block that was just built the code of an earlier one, if there is one like it.
    pub(super) fn look_up(&mut self, builder: &mut Builder, is_loop: bool) -> Lookup {
        let context = self.env << 1 | u64::from(is_loop);
        let Some(words) = self.shape.take(builder.dag, context) else { return Lookup::Unsuitable };
        let hash = FxBuildHasher.hash_one(words);
        let is_same =
            |entry: &Entry| entry.hash == hash && self.words[wide(&entry.words)] == *words;
        let machine = &mut *builder.machine;
        let Some(entry) = self.table.find(hash, is_same) else {
            let (insts, registers) = (machine.inst_count(), machine.vreg_count());
            let miss = Miss { hash, insts, registers, frame_slots: builder.dag.frame.len() };
            return if self.words.len() < MAX_WORDS {
                Lookup::Unknown(miss)
            } else {
                Lookup::Unsuitable
            };
        };

        let shape = &mut self.shape;
        for &class in &self.registers[wide(&entry.registers)] {
            shape.add_register(machine.new_vreg(class));
        }
        let mut operands = &self.operands[entry.first_operand as usize..];
        let mut extents = self.extents[entry.first_extent as usize..].iter();
        for template in &self.insts[wide(&entry.insts)] {
            let own;
            (own, operands) = operands.split_at(template.operand_count.into());
            let own = own.iter().map(|&it| rename(it, |kind, place| shape.name_at(kind, place)));
            let origin = template.origin.map(|place| shape.origin_at(place.into()));
            let inst = machine.new_inst_from(template.op, own, origin);
            machine[inst].memory = template.memory;
            machine.insert(builder.block, None, inst);
            if template.has_extent
                && let Some(&(place, offset, size)) = extents.next()
            {
                let pointer = shape.pointer_at(place as usize);
                machine.set_extent(inst, Extent { pointer, offset, size });
            }
        }
        for &(place, facts) in &self.live_out[wide(&entry.live_out)] {
            builder.set_live_out(VReg::new(shape.name_at(Named::Register, place)), facts);
        }
        Lookup::Copied
    }

    /// Takes in the code that the block of `miss` has got, and what it showed about registers.
    pub(super) fn remember(&mut self, miss: Miss, builder: &Builder, live_out: &[(VReg, LiveOut)]) {
        let machine = &*builder.machine;
        let insts = (miss.insts..machine.inst_count()).map(Inst::new);
        // A temporary would have to be made again.
        if builder.dag.frame.len() != miss.frame_slots
            || insts.clone().any(|inst| machine.operands(inst).len() > u16::MAX.into())
        {
            return;
        }
        let (counts, first_operand) = (self.shape.counts(), self.operands.len() as u32);
        let (first_inst, first_extent) = (self.insts.len() as u32, self.extents.len() as u32);
        insts.for_each(|inst| self.add_template(machine, inst, &miss, counts.0));
        let places = live_out
            .iter()
            .map(|&(reg, facts)| (self.shape.place_of(Named::Register, reg.index()), facts));
        let live_out = append(&mut self.live_out, places);
        // Code that names something which the graph did not cannot be copied.
        if self.shape.counts() != counts {
            return;
        }
        let registers = (miss.registers..machine.vreg_count()).map(VReg::new);
        let entry = Entry {
            hash: miss.hash,
            words: append(&mut self.words, self.shape.words().iter().copied()),
            registers: append(&mut self.registers, registers.map(|reg| machine.class(reg))),
            insts: first_inst..self.insts.len() as u32,
            first_operand,
            first_extent,
            live_out,
        };
        self.table.insert_unique(miss.hash, entry, |entry| entry.hash);
    }

    /// The registers that the code made come after the `names` of the graph.
    fn add_template(&mut self, machine: &MachineFunction, inst: Inst, miss: &Miss, names: usize) {
        let (data, operands, shape) = (&machine[inst], machine.operands(inst), &mut self.shape);
        let extent = (!data.memory.is_empty()).then(|| machine.extent(inst)).flatten();
        if let Some(Extent { pointer, offset, size }) = extent {
            self.extents.push((shape.place_of_pointer(pointer) as u32, offset, size));
        }
        self.insts.push(Template {
            op: data.op,
            memory: data.memory,
            has_extent: extent.is_some(),
            origin: data.origin.map(|origin| shape.place_of_origin(origin) as u16),
            operand_count: operands.len() as u16,
        });
        let mut place = |kind, index: usize| match index.checked_sub(miss.registers) {
            Some(made) if kind == Named::Register => names + made,
            _ => shape.place_of(kind, index),
        };
        self.operands.extend(operands.iter().map(|&operand| rename(operand, &mut place)));
    }
}
