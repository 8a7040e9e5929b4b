//! All that the builder would read for a block, written out without names.
//!
//! Two blocks of one outline get the same code, but for those names, so the second needs no
//! graph. That holds only while every fact that the builder takes from outside the block's own
//! instructions is written here, and while the words so far always tell what the next one means.
//! Builds with debug assertions check it.

use std::hash::Hash;

use super::call::digest_of;
use super::{Builder, nth_register};
use crate::dag::{FrameSlot, Named, Names, Words};
use crate::entity::{Entity, EntityVec};
use crate::ir::{self, AttrList, AttrSlot, BlockId, Const, ConstId, InstId, Intrinsic, Op};
use crate::machine::VReg;

/// Longer blocks seldom come twice.
const MAX_INSTS: usize = 100;
/// Each name is searched for among those before it.
const MAX_NAMES: usize = 200;
/// Constants may share their parts, and are written out in full.
const MAX_CONSTANT_DEPTH: u32 = 3;

/// A block's outline, and the names that were taken out of it. Reused from block to block.
#[derive(Default)]
pub(in crate::dag) struct Outline {
    pub(in crate::dag) words: Words,
    /// The origins are the instructions that make nodes.
    pub(in crate::dag) names: Names,
    /// Those that were needed so far, of the module's lists.
    digests: EntityVec<AttrList, Option<Option<u32>>>,
}

/// What an operand is, in the low bits of its first word.
#[derive(Clone, Copy)]
enum Tag {
    Local,
    Outsider,
    Registers,
    Frame,
    Constant,
    Global,
    Block,
    /// A constant that is made of others.
    Composite,
}

impl Outline {
    #[inline]
    fn add(&mut self, tag: Tag, number: usize) {
        self.words.0.push((number as u32) << 3 | tag as u32);
    }

    #[inline]
    fn add_named(&mut self, tag: Tag, kind: Named, index: usize) -> Option<()> {
        let place = self.names.place_of(kind, index);
        self.add(tag, place);
        (place < MAX_NAMES).then_some(())
    }

    /// Most attributes of a call and of its callee have no bearing on its code.
    fn add_attrs(&mut self, cx: &ir::Context, lists: [AttrList; 2]) {
        let digest = |list| *self.digests.grow_to(list).get_or_insert_with(|| digest_of(cx, list));
        match lists.map(digest) {
            [Some(site), Some(callee)] => self.words.add([0, site | callee]),
            _ => self.words.add([lists[0].index() as u32 + 1, lists[1].index() as u32]),
        }
    }
}

impl Builder<'_> {
    /// Takes the outline of the block that was just entered, if it has one. `context` is whatever
    /// else must be equal.
    pub(in crate::dag) fn outline(
        &mut self,
        block: BlockId,
        context: u32,
        out: &mut Outline,
    ) -> Option<()> {
        let body = self.f.body;
        let last = body.terminator(block);
        if !self.is_compact || matches!(body[last].op, Op::Switch) {
            return None;
        }
        out.names.reset(self.machine.call_site_count());
        out.words.0.clear();
        out.words.0.push(context);
        let mut follows_silence = false;
        for inst in body.insts(block).take_while(|&inst| inst != last) {
            follows_silence = self.is_silent(inst);
            if !follows_silence {
                self.outline_inst(inst, out).filter(|()| out.names.origins.len() < MAX_INSTS)?;
            }
        }
        self.outline_inst(last, out)?;
        self.plan_phi_inputs(block);
        out.words.0.push(follows_silence.into());
        for &(input, first) in &self.function.phi_copies {
            self.outline_value(input, out)?;
            self.outline_registers(first, self.f.type_of(input), out)?;
        }
        Some(())
    }

    #[inline]
    fn outline_inst(&self, inst: InstId, out: &mut Outline) -> Option<()> {
        let (f, data) = (self.f, &self.f.body[inst]);
        let (mut operands, home) = (f.body.operands(inst), self.function.register(inst.into()));
        let has_metadata = data.metadata != ir::Attachments::default();
        match data.op {
            Op::Call(call) => Op::Call(ir::Call::plain(call.signature)).hash(&mut out.words),
            ref op => op.hash(&mut out.words),
        }
        let sizes = (operands.len() as u32) << 1 | u32::from(home.is_some());
        out.words.add([data.ty.index() as u32, data.flags.bits().into(), sizes]);
        match data.op {
            Op::Alloca { .. } | Op::VaArg => return None,
            Op::Call(call) => {
                self.outline_callee(inst, call.attrs, out)?;
                operands = f.body.call_args(inst);
            }
            Op::Load(access) => {
                let facts = [self.cannot_fault(inst, access), self.points_to_constant(operands[0])];
                out.words.add(facts.map(u32::from));
            }
            Op::Select => self.outline_select(inst, out)?,
            Op::Br => {
                let is_left_out = self.dag.env.optimizes() && self.falls_into(self.target(inst, 0));
                out.words.0.push(is_left_out.into());
            }
            Op::CondBr => out.words.0.push(self.falls_into(self.target(inst, 1)).into()),
            Op::Unreachable => out.words.0.push(self.traps(inst).into()),
            Op::Ret => {
                let attrs = f.cx.attr_set_at(f.global().attrs, AttrSlot::Return);
                (self.abi.result(f.cx, f.id), attrs).hash(&mut out.words);
            }
            _ => {}
        }
        for &operand in operands {
            self.outline_value(operand, out)?;
        }
        // The selected accesses will say what they touch.
        if self.dag.env.optimizes() && matches!(data.op, Op::Load(_) | Op::Store(_) | Op::Call(_)) {
            operands.iter().for_each(|&operand| out.names.pointers.push(operand));
        }
        if let Some(first) = home {
            self.outline_registers(first, data.ty, out)?;
            out.words.0.push(self.preferred_extension(inst.into()) as u32);
        }
        if has_metadata {
            self.outline_metadata(data.metadata, out);
        }
        out.words.0.push(0);
        out.names.origins.push(inst);
        Some(())
    }

    /// No word is zero, which ends an instruction.
    fn outline_metadata(&self, list: ir::Attachments, out: &mut Outline) {
        for &(kind, node) in &self.f.cx[list] {
            let is_unread = matches!(
                &self.f.cx[kind],
                "noalias" | "alias.scope" | "noundef" | "nonnull" | "tbaa" | "prof" | "llvm.loop"
            );
            if !is_unread {
                out.words.add([kind.index() as u32 + 1, node.index() as u32 + 1]);
            }
        }
    }

    fn outline_callee(&self, call: InstId, attrs: AttrList, out: &mut Outline) -> Option<()> {
        use Intrinsic::*;
        let (cx, target) = (self.f.cx, self.f.callee(call));
        let callee = self.f.called_function(call);
        match callee.map(|callee| (callee, cx[callee].intrinsic)) {
            // These read initializers, and change the frame.
            Some((_, Some(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline))) => {
                return None;
            }
            Some((callee, None)) => {
                self.outline_value(target, out)?;
                out.add_attrs(cx, [attrs, cx[callee].attrs]);
                let is_refused = cx.global_name(callee).starts_with("llvm.");
                out.words.add([self.abi.is_only_called(callee), is_refused].map(u32::from));
            }
            None if !target.is_const() => {
                self.outline_value(target, out)?;
                out.add_attrs(cx, [attrs, AttrList::default()]);
            }
            // A function behind a cast has a say in how its arguments are passed.
            None if self.f.inline_asm(call).is_none() => return None,
            // The registers of its operands must be numbered before those that phis get here.
            None if self.f[call].ty != ir::TypeId::VOID || !self.f.call_args(call).is_empty() => {
                return None;
            }
            _ => {
                out.add(Tag::Constant, target.as_const()?.index());
                out.words.0.push(attrs.index() as u32);
            }
        }
        Some(())
    }

    fn outline_select(&self, select: InstId, out: &mut Outline) -> Option<()> {
        use super::select::Pattern;
        let (kind, values) = match self.select_pattern(select) {
            None => (0, &[][..]),
            Some(Pattern::Abs { value, negated }) => (1 + u32::from(negated), &[value][..]),
            Some(Pattern::MinMax(op, a, b)) => (3 + op as u32, &[a, b][..]),
        };
        out.words.0.push(kind);
        values.iter().try_for_each(|&value| self.outline_value(value, out))
    }

    #[inline(always)]
    fn outline_value(&self, value: ir::Value, out: &mut Outline) -> Option<()> {
        match value {
            ir::Value::Inst(inst)
                if self.f.parent(inst) == self.machine[self.block].source
                    && !matches!(self.f[inst].op, Op::Phi) =>
            {
                let position = out.names.origins.iter().rposition(|&origin| origin == inst)?;
                out.add(Tag::Local, position);
            }
            ir::Value::Inst(_) | ir::Value::Arg(_) => self.outline_outsider(value, out)?,
            ir::Value::Const(constant) => self.outline_constant(constant, 0, out)?,
            ir::Value::Block(target) => {
                let target = self.function.block(target);
                out.add_named(Tag::Block, Named::Block, target.index())?;
                out.words.0.push((target == self.block).into());
            }
            ir::Value::Metadata(_) => return None,
        }
        Some(())
    }

    fn outline_outsider(&self, value: ir::Value, out: &mut Outline) -> Option<()> {
        let ty = self.f.type_of(value);
        out.add(Tag::Outsider, ty.index());
        if let Some(first) = self.function.register(value) {
            let count = self.outline_registers(first, ty, out)?;
            if self.dag.env.optimizes() {
                (0..count).for_each(|part| {
                    self.high_bits(nth_register(first, part)).hash(&mut out.words)
                });
            }
        } else {
            let slot = self.function.frame_slot(value.as_inst()?)? as usize;
            let FrameSlot { size, align, .. } = self.dag.frame[slot];
            out.add_named(Tag::Frame, Named::Frame, slot)?;
            (size, align).hash(&mut out.words);
        }
        Some(())
    }

    /// Gives their number.
    #[inline(always)]
    fn outline_registers(&self, first: VReg, ty: ir::TypeId, out: &mut Outline) -> Option<usize> {
        let count = self.register_count(ty);
        for part in 0..count {
            out.add_named(Tag::Registers, Named::Register, first.index() + part)?;
        }
        Some(count)
    }

    #[inline]
    fn outline_constant(&self, constant: ConstId, depth: u32, out: &mut Outline) -> Option<()> {
        let cx = self.f.cx;
        match &cx[constant].kind {
            &Const::Global(global) => {
                out.add_named(Tag::Global, Named::Global, global.index())?;
                out.words.add([cx[constant].ty.index() as u32, self.global_align(global)]);
            }
            Const::Aggregate(_) | Const::Expr { .. } => {
                self.outline_composite(constant, depth, out)?;
            }
            _ => out.add(Tag::Constant, constant.index()),
        }
        Some(())
    }

    #[inline(never)]
    fn outline_composite(&self, constant: ConstId, depth: u32, out: &mut Outline) -> Option<()> {
        let (cx, data) = (self.f.cx, &self.f.cx[constant]);
        let parts = data.kind.operands();
        let is_plain =
            |&part: &ConstId| cx[part].kind.operands().is_empty() && cx.as_global(part).is_none();
        if parts.iter().all(is_plain) {
            out.add(Tag::Constant, constant.index());
            return Some(());
        }
        // The globals within it need their places among the names.
        let Const::Expr { op, flags, .. } = data.kind else { return None };
        (depth < MAX_CONSTANT_DEPTH).then_some(())?;
        out.add(Tag::Composite, parts.len());
        op.hash(&mut out.words);
        out.words.add([data.ty.index() as u32, flags.bits().into()]);
        parts.iter().try_for_each(|&part| self.outline_constant(part, depth + 1, out))
    }
}
