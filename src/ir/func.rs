//! A function's body together with the module's tables, for the questions that need both.

use std::ops::{Deref, DerefMut};

use super::{
    Attachments, Attr, AttrList, Attrs, Body, Call, Const, Context, Global, GlobalId, InlineAsm,
    InstId, Intrinsic, MdId, MemoryEffects, Op, Ordering, TypeId, Value,
};
use crate::Error;
use crate::num::ApInt;

/// A function to read. It dereferences to its [`Body`].
pub(crate) type Func<'a> = Function<&'a Context, &'a Body>;
/// A function to edit. It has all the methods of [`Func`].
pub(crate) type FuncMut<'a> = Function<&'a mut Context, &'a mut Body>;

/// See [`Func`] and [`FuncMut`].
#[derive(Clone, Copy)]
pub(crate) struct Function<C, B> {
    pub(crate) cx: C,
    pub(crate) body: B,
    pub(crate) id: GlobalId,
}

impl<C, B: Deref<Target = Body>> Deref for Function<C, B> {
    type Target = Body;

    #[inline]
    fn deref(&self) -> &Body {
        &self.body
    }
}

impl DerefMut for FuncMut<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Body {
        self.body
    }
}

impl<C: Deref<Target = Context>, B: Deref<Target = Body>> Function<C, B> {
    pub(crate) fn view(&self) -> Func<'_> {
        Func { cx: &self.cx, body: &self.body, id: self.id }
    }

    /// The function's signature, attributes and linkage.
    pub(crate) fn global(&self) -> &Global {
        &self.cx[self.id]
    }

    pub(crate) fn attrs(&self) -> &Attrs {
        self.cx.fn_attrs(self.global().attrs)
    }

    pub(crate) fn param_attrs(&self, index: usize) -> &Attrs {
        self.cx.param_attrs(self.global().attrs, index)
    }

    /// Places a diagnostic at an instruction of this function.
    pub(crate) fn locate(&self, inst: InstId, error: Error) -> Error {
        error.at(self.span(inst)).at(self.global().span).in_function(self.cx.global_name(self.id))
    }

    #[inline]
    pub(crate) fn type_of(&self, value: Value) -> TypeId {
        self.body.value_type(&self.cx, value)
    }

    #[inline]
    pub(crate) fn constant(&self, value: Value) -> Option<&Const> {
        Some(&self.cx[value.as_const()?].kind)
    }

    /// A scalar integer constant.
    #[inline]
    pub(crate) fn as_int(&self, value: Value) -> Option<&ApInt> {
        self.cx.as_int(value.as_const()?)
    }

    /// A scalar integer constant, zero-extended, if it fits.
    pub(crate) fn as_u64(&self, value: Value) -> Option<u64> {
        self.cx.as_u64(value.as_const()?)
    }

    #[inline]
    pub(crate) fn as_global(&self, value: Value) -> Option<GlobalId> {
        self.cx.as_global(value.as_const()?)
    }

    /// Whether the value is `undef` or `poison`.
    #[inline]
    pub(crate) fn is_undef(&self, value: Value) -> bool {
        matches!(self.constant(value), Some(Const::Undef | Const::Poison))
    }

    /// The attachment of one kind, such as `"range"`.
    #[inline]
    pub(crate) fn metadata(&self, inst: InstId, kind: &str) -> Option<MdId> {
        let list = Some(self.body[inst].metadata).filter(|&list| list != Attachments::default())?;
        self.cx.attachment(list, kind)
    }

    /// The function that `inst` calls directly, by its own signature.
    /// LLVM: `CallBase::getCalledFunction`.
    #[inline]
    pub(crate) fn called_function(&self, inst: InstId) -> Option<GlobalId> {
        let Op::Call(call) = &self.body[inst].op else { return None };
        self.callee_of_type(inst, call.signature)
    }

    #[inline]
    fn callee_of_type(&self, call: InstId, signature: TypeId) -> Option<GlobalId> {
        let callee = self.as_global(self.callee(call))?;
        let global = &self.cx[callee];
        (global.is_function() && global.value_type == signature).then_some(callee)
    }

    /// The intrinsic that `inst` calls.
    #[inline]
    pub(crate) fn intrinsic(&self, inst: InstId) -> Option<Intrinsic> {
        self.cx[self.called_function(inst)?].intrinsic
    }

    /// The assembly that `inst` calls.
    pub(crate) fn inline_asm(&self, inst: InstId) -> Option<&InlineAsm> {
        let Op::Call(_) = self.body[inst].op else { return None };
        if let Const::Asm(asm) = self.constant(self.callee(inst))? { Some(asm) } else { None }
    }

    /// The attributes in one slot of a call site, and then those of its callee.
    pub(crate) fn call_attrs(
        &self,
        inst: InstId,
        slot: super::AttrSlot,
    ) -> impl Iterator<Item = &Attrs> {
        let lists = self.call_attr_lists(inst);
        lists.into_iter().flatten().map(move |list| &self.cx[self.cx.attr_set_at(list, slot)])
    }

    /// All the attributes of a call site, and those of its callee.
    #[inline]
    pub(crate) fn call_attr_lists(&self, inst: InstId) -> [Option<AttrList>; 2] {
        let site = if let Op::Call(call) = self.body[inst].op { Some(call.attrs) } else { None };
        [site, self.called_function(inst).map(|callee| self.cx[callee].attrs)]
    }

    /// Whether a call site or its callee has a function attribute.
    #[inline]
    pub(crate) fn call_has(&self, inst: InstId, attr: Attr) -> bool {
        self.call_promises(inst).is_some_and(|promises| promises.has(attr))
    }

    /// What a call may do to memory.
    pub(crate) fn call_memory(&self, inst: InstId) -> MemoryEffects {
        self.call_promises(inst).map_or(MemoryEffects::ANY, CallPromises::memory)
    }

    /// The function attributes of a call, for several questions at once.
    #[inline]
    pub(crate) fn call_promises(&self, inst: InstId) -> Option<CallPromises<'_>> {
        let Op::Call(call) = &self.body[inst].op else { return None };
        Some(self.promises_of(inst, call))
    }

    fn promises_of(&self, inst: InstId, call: &Call) -> CallPromises<'_> {
        let callee = self.callee_of_type(inst, call.signature).map(|callee| &self.cx[callee]);
        let site = self.cx.fn_attrs(call.attrs);
        CallPromises { site, callee: callee.map_or(site, |callee| self.cx.fn_attrs(callee.attrs)) }
    }

    /// LLVM: `Instruction::mayReadFromMemory`.
    pub(crate) fn may_read_memory(&self, inst: InstId) -> bool {
        match self.body[inst].op {
            Op::Store(access) => access.volatile || access.ordering > Ordering::Unordered,
            Op::Call(_) => self.call_memory(inst).may_read(),
            op => op.access().is_some() || matches!(op, Op::VaArg | Op::Fence { .. }),
        }
    }

    /// LLVM: `Instruction::mayWriteToMemory`.
    pub(crate) fn may_write_memory(&self, inst: InstId) -> bool {
        match self.body[inst].op {
            Op::Load(access) => access.volatile || access.ordering > Ordering::Unordered,
            Op::Call(_) => self.call_memory(inst).may_write(),
            op => op.access().is_some() || matches!(op, Op::VaArg | Op::Fence { .. }),
        }
    }

    /// Whether it may write, unwind or never return. LLVM: `Instruction::mayHaveSideEffects`.
    pub(crate) fn may_have_side_effects(&self, inst: InstId) -> bool {
        match self.call_promises(inst) {
            Some(promises) => !promises.always_returns() || promises.memory().may_write(),
            None => self.may_write_memory(inst),
        }
    }
}

/// The function attributes of a call site and of its callee.
#[derive(Clone, Copy)]
pub(crate) struct CallPromises<'a> {
    site: &'a Attrs,
    /// Those of the site again, if the callee is not known.
    callee: &'a Attrs,
}

impl CallPromises<'_> {
    #[inline]
    pub(crate) fn has(self, attr: Attr) -> bool {
        self.site.has(attr) || self.callee.has(attr)
    }

    #[inline]
    pub(crate) fn always_returns(self) -> bool {
        self.has(Attr::NoUnwind) && self.has(Attr::WillReturn)
    }

    #[inline]
    pub(crate) fn memory(self) -> MemoryEffects {
        self.site.memory().intersect(self.callee.memory())
    }
}
