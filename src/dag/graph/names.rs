//! What a key of the memo is made of: words, and the names that were taken out of them.

use std::hash::Hasher;

use crate::entity::Entity;
use crate::ir::{self, GlobalId, InstId};
use crate::machine::{Block, FrameIndex, Operand, VReg};

/// What can have a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Named {
    Register,
    Block,
    Global,
    Frame,
    CallSite,
}

/// The operand with each name in it replaced by what `new` gives for its kind and its index.
#[inline]
pub(crate) fn rename(operand: Operand, mut new: impl FnMut(Named, usize) -> usize) -> Operand {
    match operand {
        Operand::Def(reg) => Operand::Def(VReg::new(new(Named::Register, reg.index()))),
        Operand::Use(reg) => Operand::Use(VReg::new(new(Named::Register, reg.index()))),
        Operand::Undef(reg) => Operand::Undef(VReg::new(new(Named::Register, reg.index()))),
        Operand::Block(block) => Operand::Block(Block::new(new(Named::Block, block.index()))),
        Operand::Global(id) => Operand::Global(GlobalId::new(new(Named::Global, id.index()))),
        Operand::Frame(slot) => Operand::Frame(FrameIndex::new(new(Named::Frame, slot.index()))),
        Operand::CallSite(site) => Operand::CallSite(new(Named::CallSite, site as usize) as u32),
        Operand::Prototype { call_site, text } => {
            Operand::Prototype { call_site: new(Named::CallSite, call_site as usize) as u32, text }
        }
        Operand::Physical(_)
        | Operand::Imm(_)
        | Operand::Float(..)
        | Operand::Symbol(_)
        | Operand::InlineAsm(_) => operand,
    }
}

/// A hasher that keeps all it is given, so that equal words mean equal values.
#[derive(Default)]
pub(crate) struct Words(pub(crate) Vec<u32>);

impl Words {
    #[inline]
    pub(crate) fn add<const N: usize>(&mut self, words: [u32; N]) {
        self.0.extend_from_slice(&words);
    }
}

impl Hasher for Words {
    fn finish(&self) -> u64 {
        self.0.len() as u64
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(4) {
            let mut word = [0; 4];
            word[..chunk.len()].copy_from_slice(chunk);
            self.0.push(u32::from_le_bytes(word));
        }
    }

    /// This is how the variant of an enum is written.
    #[inline]
    fn write_isize(&mut self, variant: isize) {
        self.0.push(variant as u32);
    }
}

/// What one block refers to, in order of appearance. Its key has their places instead.
#[derive(Default)]
pub(crate) struct Names {
    /// The kind and the index of each.
    entities: Vec<u64>,
    pub(crate) origins: Vec<InstId>,
    pub(crate) pointers: Vec<ir::Value>,
    first_call_site: usize,
}

impl Names {
    #[inline]
    pub(crate) fn reset(&mut self, first_call_site: u32) {
        self.entities.clear();
        self.origins.clear();
        self.pointers.clear();
        self.first_call_site = first_call_site as usize;
    }

    /// The number that stands for a name in a key. A name that is new gets the next.
    #[inline]
    pub(crate) fn place_of(&mut self, kind: Named, index: usize) -> usize {
        if kind == Named::CallSite {
            return index - self.first_call_site;
        }
        let name = (kind as u64) << 32 | index as u64;
        place_in(&mut self.entities, name)
    }

    #[inline]
    pub(crate) fn place_of_origin(&mut self, inst: InstId) -> usize {
        // They are mostly in order. If not, a bisection can only miss.
        if self.origins.len() > 16
            && let Ok(place) = self.origins.binary_search(&inst)
        {
            return place;
        }
        place_in(&mut self.origins, inst)
    }

    pub(crate) fn place_of_pointer(&mut self, pointer: ir::Value) -> usize {
        place_in(&mut self.pointers, pointer)
    }

    /// The reverse of [`Self::place_of`].
    #[inline]
    pub(crate) fn name_at(&self, kind: Named, place: usize) -> usize {
        match kind {
            Named::CallSite => self.first_call_site + place,
            _ => self.entities[place] as u32 as usize,
        }
    }

    /// The index of each name, whatever its kind.
    #[inline]
    pub(crate) fn indices(&self) -> impl Iterator<Item = usize> {
        self.entities.iter().map(|&name| name as u32 as usize)
    }

    /// How many names, origins and pointers have a place.
    pub(crate) fn counts(&self) -> (usize, usize, usize) {
        (self.entities.len(), self.origins.len(), self.pointers.len())
    }
}

#[inline]
fn place_in<T: Copy + PartialEq>(known: &mut Vec<T>, item: T) -> usize {
    known.iter().rposition(|&other| other == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    })
}
