//! A graph written out without the names of what it refers to.
//!
//! The stages after the builder see only the graph, and of a register, a block, a global or an IR
//! value they can only tell whether it is the same as another. So two graphs of one shape give the
//! same instructions, but for those names.

use std::hash::Hash;

use super::{
    Dag, FrameSlot, Loc, Mem, MemBase, Named, Names, Node, Op, Payload, Value, Words, rename,
};
use crate::entity::Entity;
use crate::ir::InstId;
use crate::machine::Operand;

/// Larger graphs seldom come twice. Counts up to this fit the fields of a node's word.
const MAX_NODES: usize = 1 << 10;

/// A graph's shape, and the names that were taken out of it. Reused from block to block.
#[derive(Default)]
pub(crate) struct Shape {
    pub(crate) words: Words,
    pub(crate) names: Names,
}

impl Shape {
    /// Takes the shape of a graph that was just built, if it has one. `context` is whatever else
    /// must be equal.
    pub(crate) fn take(&mut self, dag: &Dag, context: u32) -> Option<()> {
        if dag.edits != 0 || dag.nodes.len() > MAX_NODES || !dag.debug.all.is_empty() {
            return None;
        }
        let operand = |value: &Value| (value.node.index() as u32) << 5 | value.index;
        self.names.reset(dag.first_call_site);
        self.words.0.clear();
        self.words.add([
            context,
            operand(&dag.root),
            dag.default_flags.bits().into(),
            dag.nodes.len() as u32,
        ]);
        let (mut last, mut newest) = ((Loc::NONE, 0), None);
        for node in dag.nodes.values() {
            // Neighbours mostly come from the same instruction, or from none.
            let place = match node.loc {
                Loc::NONE => 0,
                loc if loc == last.0 => last.1,
                loc => {
                    last = (loc, self.place_of_loc(loc, &mut newest)?);
                    last.1
                }
            };
            self.node(dag, node, place)?;
        }
        // The operands and the types of all nodes lie in their order.
        let (pairs, rest) = dag.operands.as_chunks();
        self.words.0.extend(pairs.iter().map(|[a, b]| operand(a) << 16 | operand(b)));
        self.words.0.extend(rest.iter().map(operand));
        dag.vts.iter().for_each(|vt| vt.hash(&mut self.words));
        (&dag.masks, dag.ranges.values().as_slice()).hash(&mut self.words);
        Some(())
    }

    /// In 21 bits. An origin that is greater than `newest` is new, and needs no search.
    fn place_of_loc(&mut self, loc: Loc, newest: &mut Option<InstId>) -> Option<u32> {
        let origin = match loc.inst {
            None => 0,
            Some(inst) if loc.inst > *newest => {
                *newest = loc.inst;
                self.names.origins.push(inst);
                self.names.origins.len()
            }
            Some(inst) => self.names.place_of_origin(inst) + 1,
        };
        (loc.order >> 10 == 0).then_some(loc.order << 11 | origin as u32)
    }

    #[inline]
    fn node(&mut self, dag: &Dag, node: &Node, loc: u32) -> Option<()> {
        let (operands, values) = (node.num_operands, u32::from(node.num_values));
        if operands >> 6 | values >> 5 != 0 {
            return None;
        }
        let [low, high] = [node.vt.word() as u32, (node.vt.word() >> 32) as u32];
        let head = (node.op as u32) << 20 | u32::from(node.flags.bits()) << 4;
        let sizes = operands << 26 | values << 21 | loc;
        let mut add = |kind: u32| self.words.add([head | kind, sizes, low, high]);
        match node.payload {
            Payload::None => add(0),
            Payload::Int { id, opaque } => {
                let small = dag.ints[id].to_u64().and_then(|value| u32::try_from(value).ok());
                add(1 + 2 * u32::from(opaque) + u32::from(small.is_some()));
                match small {
                    Some(small) => self.words.0.push(small),
                    None => dag.ints[id].hash(&mut self.words),
                }
            }
            Payload::Operand(Operand::Use(reg)) => {
                add(5);
                self.words.0.push(self.names.place_of(Named::Register, reg.index()) as u32);
            }
            Payload::Mem(id) => {
                add(6);
                self.mem(dag, &dag.mems[id]);
            }
            _ => {
                add(7);
                self.payload(dag, node)?;
            }
        }
        Some(())
    }

    #[inline(never)]
    fn payload(&mut self, dag: &Dag, node: &Node) -> Option<()> {
        std::mem::discriminant(&node.payload).hash(&mut self.words);
        match node.payload {
            Payload::None | Payload::Int { .. } | Payload::Mem(_) => {}
            Payload::Float(id) => dag.floats[id].hash(&mut self.words),
            // These lead to tables outside the graph.
            Payload::Operand(Operand::InlineAsm(_) | Operand::Prototype { .. }) => return None,
            Payload::Index(_) if node.op == Op::JumpTable => return None,
            Payload::Operand(operand) => {
                rename(operand, |kind, index| self.names.place_of(kind, index))
                    .hash(&mut self.words);
            }
            Payload::Index(slot) if matches!(node.op, Op::FrameIndex | Op::TargetFrameIndex) => {
                self.frame_slot(dag, slot);
            }
            Payload::Global { global, align } => {
                self.words.add([self.names.place_of(Named::Global, global.index()) as u32, align]);
            }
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
        let place = self.names.place_of(Named::Frame, slot as usize) as u32;
        let FrameSlot { size, align, .. } = dag.frame[slot as usize];
        (place, size, align).hash(&mut self.words);
    }

    fn mem(&mut self, dag: &Dag, mem: &Mem) {
        let Mem { vt, ext, flags, space, base, offset, base_align, order, scope, ranges } = *mem;
        let kinds = u32::from_le_bytes([ext as u8, flags.bits(), order as u8, scope as u8]);
        let place = match base {
            MemBase::Unknown => 0,
            MemBase::Frame(_) => 1,
            MemBase::Ir(pointer) => 2 + self.names.place_of_pointer(pointer) as u32,
        };
        let ranges = ranges.map_or(0, |ranges| ranges.index() as u32 + 1);
        self.words.add([kinds, space, base_align, place << 16 | ranges]);
        (vt, offset).hash(&mut self.words);
        if let MemBase::Frame(slot) = base {
            self.frame_slot(dag, slot);
        }
    }
}
