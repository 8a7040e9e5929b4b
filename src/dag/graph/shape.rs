//! A graph written out without the names of what it refers to.
//!
//! The stages after the builder see only the graph, and of a register, a block, a global or an IR
//! value they can only tell whether it is the same as another. So two graphs of one shape give the
//! same instructions, but for those names.

use std::hash::{Hash, Hasher};

use super::{Dag, FrameSlot, Mem, MemBase, Node, Op, Payload, Value};
use crate::entity::Entity;
use crate::ir::{self, GlobalId, InstId};
use crate::machine::{Block, FrameIndex, NameId, Operand, VReg};

/// Larger graphs seldom come twice. Counts up to this fit the fields of a node's word.
const MAX_NODES: usize = 1 << 10;

/// What can have a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Named {
    Register,
    Block,
    Global,
    Frame,
    Text,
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
        Operand::Prototype { call_site, text } => Operand::Prototype {
            call_site: new(Named::CallSite, call_site as usize) as u32,
            text: NameId::new(new(Named::Text, text.index())),
        },
        Operand::Physical(_)
        | Operand::Imm(_)
        | Operand::Float(..)
        | Operand::Symbol(_)
        | Operand::InlineAsm(_) => operand,
    }
}

/// Keeps all that it is given, so that equal words mean equal values.
#[derive(Default)]
struct Words(Vec<u64>);

impl Hasher for Words {
    fn finish(&self) -> u64 {
        self.0.len() as u64
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.0.push(u64::from_le_bytes(word));
        }
    }
}

/// A graph's shape, and the names that were taken out of it. Reused from block to block.
#[derive(Default)]
pub(crate) struct Shape {
    words: Words,
    /// The kind and the index of each, in order of appearance.
    names: Vec<u64>,
    origins: Vec<InstId>,
    pointers: Vec<ir::Value>,
    first_call_site: usize,
}

impl Shape {
    /// Takes the shape of a graph that was just built, if it has one. `context` is whatever else
    /// must be equal.
    pub(crate) fn take(&mut self, dag: &Dag, context: u64) -> Option<&[u64]> {
        if !dag.is_as_built || dag.nodes.len() > MAX_NODES || !dag.debug.all.is_empty() {
            return None;
        }
        self.words.0.clear();
        self.names.clear();
        self.origins.clear();
        self.pointers.clear();
        self.first_call_site = dag.first_call_site as usize;
        (context, dag.root, dag.default_flags, dag.nodes.len()).hash(&mut self.words);
        for node in dag.nodes.values() {
            self.node(dag, node)?;
        }
        // The operands and the types of all nodes lie in their order.
        let operand = |value: &Value| (value.node.index() as u64) << 5 | u64::from(value.index);
        let pack =
            |values: &[Value]| values.iter().fold(0, |all, value| all << 16 | operand(value));
        let (fours, rest) = dag.operands.as_chunks::<4>();
        self.words.0.extend(fours.iter().map(|four| pack(four)));
        self.words.0.push(pack(rest));
        self.words.0.extend(dag.vts.iter().map(|vt| vt.word()));
        (&dag.masks, dag.ranges.values().as_slice()).hash(&mut self.words);
        Some(&self.words.0)
    }

    pub(crate) fn words(&self) -> &[u64] {
        &self.words.0
    }

    #[inline]
    fn node(&mut self, dag: &Dag, node: &Node) -> Option<()> {
        let (order, count) = (u64::from(node.loc.order), u64::from(node.num_operands));
        if order >> 10 | count >> 8 | u64::from(node.num_values) >> 5 != 0 {
            return None;
        }
        let origin = node.loc.inst.map_or(0, |inst| self.place_of_origin(inst) as u64 + 1);
        let sizes = u64::from(node.num_values) << 8 | count;
        let kind = (node.op as u64) << 20 | u64::from(node.flags.bits()) << 4;
        let head = (kind | payload_kind(node.payload)) << 34 | sizes << 21 | order << 11 | origin;
        self.words.0.extend([head, node.vt.word()]);
        if matches!(node.payload, Payload::None) { Some(()) } else { self.payload(dag, node) }
    }

    #[inline]
    fn payload(&mut self, dag: &Dag, node: &Node) -> Option<()> {
        match node.payload {
            Payload::None => {}
            Payload::Int { id, opaque } => match dag.ints[id].to_u64() {
                Some(small) if small >> 62 == 0 => self.words.0.push(small << 1 | opaque as u64),
                _ => (u64::MAX, opaque, &dag.ints[id]).hash(&mut self.words),
            },
            Payload::Float(id) => dag.floats[id].hash(&mut self.words),
            // These lead to tables outside the graph.
            Payload::Operand(Operand::InlineAsm(_)) => return None,
            Payload::Index(_) if node.op == Op::JumpTable => return None,
            Payload::Operand(operand) => {
                rename(operand, |kind, index| self.place_of(kind, index)).hash(&mut self.words);
            }
            Payload::Index(slot) if matches!(node.op, Op::FrameIndex | Op::TargetFrameIndex) => {
                self.frame_slot(dag, slot);
            }
            Payload::Global { global, align } => {
                (self.place_of(Named::Global, global.index()), align).hash(&mut self.words);
            }
            Payload::Mem(id) => self.mem(dag, &dag.mems[id]),
            Payload::Cond(_)
            | Payload::Vt(_)
            | Payload::Index(_)
            | Payload::Opcode(_)
            | Payload::Mask { .. }
            | Payload::Cast { .. } => node.payload.hash(&mut self.words),
        }
        Some(())
    }

    fn frame_slot(&mut self, dag: &Dag, slot: u32) {
        let place = self.place_of(Named::Frame, slot as usize);
        let FrameSlot { size, align, .. } = dag.frame[slot as usize];
        (place, size, align).hash(&mut self.words);
    }

    fn mem(&mut self, dag: &Dag, mem: &Mem) {
        let base = match mem.base {
            MemBase::Ir(pointer) => {
                MemBase::Ir(ir::Value::Arg(self.place_of_pointer(pointer) as u32))
            }
            MemBase::Frame(_) => MemBase::Frame(0),
            other => other,
        };
        Mem { base, ..*mem }.hash(&mut self.words);
        if let MemBase::Frame(slot) = mem.base {
            self.frame_slot(dag, slot);
        }
    }

    /// The number that stands for a name in the shape. A name that is new gets the next.
    #[inline]
    pub(crate) fn place_of(&mut self, kind: Named, index: usize) -> usize {
        if kind == Named::CallSite {
            return index - self.first_call_site;
        }
        let name = (kind as u64) << 32 | index as u64;
        place_in(&mut self.names, name)
    }

    #[inline]
    pub(crate) fn place_of_origin(&mut self, inst: InstId) -> usize {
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
            _ => self.names[place] as u32 as usize,
        }
    }

    pub(crate) fn origin_at(&self, place: usize) -> InstId {
        self.origins[place]
    }

    pub(crate) fn pointer_at(&self, place: usize) -> ir::Value {
        self.pointers[place]
    }

    /// Gives the next place to a register that the block's code makes.
    #[inline]
    pub(crate) fn add_register(&mut self, reg: VReg) {
        self.names.push((Named::Register as u64) << 32 | reg.index() as u64);
    }

    /// How many names, origins and pointers have a place.
    pub(crate) fn counts(&self) -> (usize, usize, usize) {
        (self.names.len(), self.origins.len(), self.pointers.len())
    }
}

#[inline]
fn payload_kind(payload: Payload) -> u64 {
    match payload {
        Payload::None => 0,
        Payload::Int { .. } => 1,
        Payload::Float(_) => 2,
        Payload::Operand(_) => 3,
        Payload::Index(_) => 4,
        Payload::Global { .. } => 5,
        Payload::Mem(_) => 6,
        // These are written with their kind.
        _ => 7,
    }
}

#[inline]
fn place_in<T: Copy + PartialEq>(known: &mut Vec<T>, item: T) -> usize {
    if known.last() == Some(&item) {
        return known.len() - 1;
    }
    known.iter().position(|&other| other == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    })
}
