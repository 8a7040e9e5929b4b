//! How parameters and results lie in `.param` space.
//!
//! Signatures, call prototypes and the lowering of calls all ask here, so they cannot disagree.

use std::fmt::Write;

use crate::Options;
use crate::entity::EntityVec;
use crate::ir::uses::GlobalUses;
use crate::ir::{
    Align, Attr, AttrSlot, Attrs, Const, Context, Func, GlobalId, InstId, Op, Type, TypeId,
};
use crate::target::Target;

/// The alignment of the buffer of a variadic call.
pub(crate) const VARARGS_ALIGN: u64 = 8;

/// The `.param` variable that holds one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Passing {
    /// `.param .bN`. Only a kernel has any of fewer than 32 bits.
    Scalar { bits: u32 },
    /// `.param .align A .b8 name[N]`. Never empty, since PTX has no empty arrays.
    Array { size: u64, align: Align },
}

/// The calling convention of one module's functions.
#[derive(Debug)]
pub(crate) struct Abi {
    /// The functions whose every caller is known, which get their arrays aligned for vectors.
    only_called: EntityVec<GlobalId, bool>,
    least_byval_align: Align,
    target: Target,
}

impl Abi {
    pub(super) fn new(
        cx: &Context,
        uses: &EntityVec<GlobalId, GlobalUses>,
        options: &Options,
    ) -> Self {
        let mut only_called = EntityVec::filled(cx.global_count(), false);
        for function in cx.functions() {
            only_called[function] =
                cx[function].linkage.is_local() && !uses[function].address_taken;
        }
        let forced = options.flags().force_min_byval_param_align;
        let least_byval_align = if forced { Align::dividing(4) } else { Align::ONE };
        Self { only_called, least_byval_align, target: options.target() }
    }

    /// All that sets a function's arguments apart from those of another with its type and attributes.
    pub(crate) fn is_only_called(&self, function: GlobalId) -> bool {
        self.only_called[function]
    }

    /// A parameter, as `function` declares it. LLVM: `emitFunctionParamList`.
    pub(crate) fn param(&self, cx: &Context, function: GlobalId, index: usize) -> Passing {
        let global = &cx[function];
        let attrs = cx.param_attrs(global.attrs, index);
        if let Some(pointee) = attrs.ty(Attr::ByVal) {
            let align = attrs.align().unwrap_or(Align::ONE);
            let align = align.max(self.best_align(cx, function, pointee));
            return if global.is_kernel() {
                array(cx, pointee, attrs.stack_align().unwrap_or(align))
            } else {
                array(cx, pointee, align.max(self.least_byval_align))
            };
        }
        let ty = cx.param_types(global.value_type)[index];
        let align = self.align(cx, function, AttrSlot::Param(index), ty);
        self.by_value(cx, ty, align, if global.is_kernel() { 8 } else { 32 })
    }

    /// The result, as `function` declares it. `None` for `void`.
    pub(crate) fn result(&self, cx: &Context, function: GlobalId) -> Option<Passing> {
        let ty = cx.return_type(cx[function].value_type);
        let align = self.align(cx, function, AttrSlot::Return, ty);
        (ty != TypeId::VOID).then(|| self.by_value(cx, ty, align, 32))
    }

    /// An argument, as `call` declares it. LLVM: `NVPTXTargetLowering::LowerCall`.
    pub(crate) fn argument(&self, f: Func, call: InstId, index: usize) -> Passing {
        let slot = AttrSlot::Param(index);
        let Some(pointee) = f.call_attrs(call, slot).find_map(|attrs| attrs.ty(Attr::ByVal)) else {
            let ty = f.type_of(f.call_args(call)[index]);
            return self.by_value(f.cx, ty, self.call_align(f, call, slot, ty), 32);
        };
        let site = f.call_attrs(call, slot).next();
        let stated = site.and_then(|attrs| attrs.stack_align().or(attrs.align()));
        let mut align = stated.unwrap_or_else(|| f.cx.abi_align(pointee));
        if let Some(callee) = f.called_function(call) {
            align = align.max(self.best_align(f.cx, callee, pointee));
        }
        array(f.cx, pointee, align.max(self.least_byval_align))
    }

    /// The result, as `call` declares it. `None` for `void`.
    pub(crate) fn call_result(&self, f: Func, call: InstId) -> Option<Passing> {
        let ty = f[call].ty;
        let align = self.call_align(f, call, AttrSlot::Return, ty);
        (ty != TypeId::VOID).then(|| self.by_value(f.cx, ty, align, 32))
    }

    /// The alignment that `function` may assume of a value, other than `byval`, in `slot`.
    /// LLVM: `getFunctionArgumentAlignment`.
    pub(crate) fn align(
        &self,
        cx: &Context,
        function: GlobalId,
        slot: AttrSlot,
        ty: TypeId,
    ) -> Align {
        let stated = cx[cx.attr_set_at(cx[function].attrs, slot)].stack_align();
        stated.unwrap_or_else(|| self.best_align(cx, function, ty))
    }

    /// The same, seen from a call. LLVM: `getArgumentAlignment`.
    pub(crate) fn call_align(&self, f: Func, call: InstId, slot: AttrSlot, ty: TypeId) -> Align {
        if let Some(callee) = f.called_function(call) {
            return self.align(f.cx, callee, slot, ty);
        }
        let stated = f.call_attrs(call, slot).find_map(Attrs::stack_align);
        stated.or_else(|| annotated_align(f, call, slot)).unwrap_or_else(|| {
            let callee = function_behind_casts(f, call);
            callee.map_or(f.cx.abi_align(ty), |callee| self.align(f.cx, callee, slot, ty))
        })
    }

    /// The text of an indirect call's prototype, from `.callprototype` to `;`.
    pub(crate) fn prototype(&self, f: Func, call: InstId) -> String {
        fn declare(text: &mut String, passing: Passing) {
            // Writing to a `String` cannot fail.
            let _ = match passing {
                Passing::Scalar { bits } => write!(text, ".param .b{bits} _"),
                Passing::Array { size, align } => {
                    write!(text, ".param .align {} .b8 _[{size}]", align.bytes())
                }
            };
        }
        let Op::Call(site) = f[call].op else { unreachable!("only a call has a prototype") };
        let fixed = f.cx.param_types(site.signature).len();
        let mut text = String::from(".callprototype (");
        let result = self.call_result(f, call);
        if let Some(result) = result {
            declare(&mut text, result);
        }
        text += if result.is_some() { ") _ (" } else { ")_ (" };
        for index in 0..fixed {
            text += if index > 0 { ", " } else { "" };
            declare(&mut text, self.argument(f, call, index));
        }
        if f.call_args(call).len() > fixed {
            text += if fixed > 0 { "," } else { "" };
            text += &format!(" .param .align {VARARGS_ALIGN} .b8 _[]");
        }
        let never_returns = result.is_none() && f.call_has(call, Attr::NoReturn);
        text + if never_returns && self.has_noreturn() { ") .noreturn;" } else { ");" }
    }

    /// Whether the target has the `.noreturn` directive.
    pub(super) fn has_noreturn(&self) -> bool {
        self.target.has(30, 64)
    }

    /// LLVM: `getFunctionParamOptimizedAlign`.
    fn best_align(&self, cx: &Context, function: GlobalId, ty: TypeId) -> Align {
        let natural = cx.abi_align(ty).min(Align::dividing(128));
        if self.only_called[function] { natural.max(Align::dividing(16)) } else { natural }
    }

    /// llc names a type of any width, such as `.u24`. We round up to one that PTX has.
    fn by_value(&self, cx: &Context, ty: TypeId, align: Align, least_bits: u32) -> Passing {
        let is_kernel = least_bits < 32;
        match cx[ty] {
            Type::Int(65..128) if self.target.has(70, 83) && !is_kernel => {
                Passing::Scalar { bits: 128 }
            }
            Type::Int(..=64) | Type::Ptr(_) | Type::Float | Type::Double => {
                Passing::Scalar { bits: cx.scalar_bits(ty).next_power_of_two().max(least_bits) }
            }
            _ => array(cx, ty, align),
        }
    }
}

fn array(cx: &Context, ty: TypeId, align: Align) -> Passing {
    Passing::Array { size: cx.alloc_size(ty).max(1), align }
}

/// The alignment in `!callalign`, whose items hold a slot above 16 bits of alignment.
fn annotated_align(f: Func, call: InstId, slot: AttrSlot) -> Option<Align> {
    let wanted = if let AttrSlot::Param(index) = slot { index as u64 + 1 } else { 0 };
    let items = f.cx.md_items(f.metadata(call, "callalign")?);
    let mut values = items.iter().filter_map(|&item| f.cx.md_u64(item?));
    Align::new(values.find(|value| value >> 16 == wanted)? & 0xffff)
}

/// The function that `call` reaches under another signature or address space.
fn function_behind_casts(f: Func, call: InstId) -> Option<GlobalId> {
    let mut callee = f.callee(call).as_const()?;
    while let Const::Expr { op: Op::BitCast | Op::AddrSpaceCast, operands, .. } = &f.cx[callee].kind
    {
        callee = operands[0];
    }
    f.cx.as_global(callee).filter(|&global| f.cx[global].is_function())
}
