//! Rewrites one call of an intrinsic that is undeclared, misnamed or of an older form.
//! LLVM: `UpgradeIntrinsicCall`.

use super::{constrained, nvvm};
use crate::ir::{
    Align, Attr, AttrSlot, AttrValue, Call, Flags, FuncMut, InstId, Intrinsic, Op, Position,
    TypeId, Value,
};
use crate::{Error, Result};

/// Parts of older names, each with what it is now.
const RENAMED: [(&str, &str); 5] = [
    ("experimental.vector.", "vector."),
    (".v2.f", ".f"),
    ("experimental.stepvector", "stepvector"),
    ("flt.rounds", "get.rounding"),
    ("invariant.group.barrier", "launder.invariant.group"),
];

/// Builds what takes the place of one call. A method gives `None` if the types do not fit.
pub(super) struct Rewriter<'a, 'f> {
    pub(super) func: &'a mut FuncMut<'f>,
    inst: InstId,
    call: Call,
    pub(super) args: Vec<Value>,
    pub(super) ty: TypeId,
}

/// Upgrades a call of the function that was called `name`.
pub(super) fn upgrade(func: &mut FuncMut<'_>, inst: InstId, call: Call, name: &str) -> Result<()> {
    // The text reader makes records of these; in old bitcode they only lose their variables.
    // `llvm.fake.use` only keeps a value where a debugger finds it.
    if (name.starts_with("llvm.dbg.") || name == "llvm.fake.use") && func[inst].ty == TypeId::VOID {
        func.erase(inst);
        return Ok(());
    }
    // Only bundles use these tokens, and they are dropped.
    if name.starts_with("llvm.experimental.convergence.") && func[inst].ty == TypeId::TOKEN {
        let none = func.cx.const_zero(TypeId::TOKEN);
        func.replace_all_uses(inst.into(), none.into());
        func.erase(inst);
        return Ok(());
    }
    let args = func.call_args(inst);
    let args = args[..args.len() - func.cx.bundled_count(call)].to_vec();
    let ty = func[inst].ty;
    let mut rewriter = Rewriter { func, inst, call, args, ty };
    let stem = name.strip_prefix("llvm.nvvm.").unwrap_or_default();
    let renamed = RENAMED.iter().fold(name.to_owned(), |name, (old, new)| name.replace(old, new));
    let intrinsic = Intrinsic::lookup(&renamed);
    let replacement = match name.strip_prefix("llvm.experimental.constrained.") {
        Some(stem) => constrained::replacement(&mut rewriter, stem),
        None if intrinsic.is_none() && renamed.starts_with("llvm.vector.splice") => {
            rewriter.signed_splice()
        }
        None => nvvm::replacement(&mut rewriter, stem),
    };
    let done = match replacement {
        Some(value) => rewriter.replace_with(value),
        None => nvvm::renamed(stem).or(intrinsic).and_then(|intrinsic| rewriter.adapt(intrinsic)),
    };
    done.ok_or_else(|| match intrinsic {
        Some(_) => Error::invalid(format!("`{name}` is called with the wrong types")),
        None => Error::unsupported(format!("`{name}` is not an intrinsic that ptxmc can compile")),
    })
}

impl Rewriter<'_, '_> {
    pub(super) fn emit(&mut self, op: Op, ty: TypeId, operands: &[Value], name: &str) -> Value {
        let inst = self.func.insert_new(Position::Before(self.inst), op, ty, operands);
        self.func.set_name(inst, name);
        inst.into()
    }

    pub(super) fn int(&mut self, ty: TypeId, value: i64) -> Value {
        self.func.cx.const_int(ty, value).into()
    }

    /// `value` as a `ty`, through `op` unless it is one already.
    pub(super) fn cast(&mut self, op: Op, value: Value, ty: TypeId, name: &str) -> Option<Value> {
        let from = self.func.type_of(value);
        if from == ty {
            return Some(value);
        }
        self.func.cx.check_cast(op, from, ty).ok()?;
        Some(match value {
            Value::Const(constant) if op == Op::ZExt => {
                let wide = self.func.cx.as_int(constant)?.zext(self.func.cx.scalar_bits(ty));
                self.func.cx.const_apint(wide).into()
            }
            Value::Const(constant) => self
                .func
                .cx
                .checked_const_expr(op, Flags::empty(), Some(ty), &[constant])
                .ok()?
                .into(),
            _ => self.emit(op, ty, &[value], name),
        })
    }

    /// The signature for these types, and the declaration that has it.
    fn callee(
        &mut self,
        intrinsic: Intrinsic,
        ret: TypeId,
        args: &[Value],
    ) -> Option<(TypeId, Value)> {
        let types: Vec<_> = args.iter().map(|&arg| self.func.type_of(arg)).collect();
        let signature = self.func.cx.function_type(ret, &types, false);
        let callee = self.func.cx.declare_overload(intrinsic, signature)?;
        Some((signature, self.func.cx[callee].address.into()))
    }

    pub(super) fn call(
        &mut self,
        intrinsic: Intrinsic,
        ret: TypeId,
        args: &[Value],
        name: &str,
    ) -> Option<Value> {
        let (signature, callee) = self.callee(intrinsic, ret, args)?;
        Some(self.emit(Op::Call(Call::plain(signature)), ret, &[args, &[callee]].concat(), name))
    }

    fn replace_with(&mut self, value: Value) -> Option<()> {
        (self.func.type_of(value) == self.ty).then(|| {
            self.func.replace_all_uses(self.inst.into(), value);
            self.func.erase(self.inst);
        })
    }

    /// Makes the call one of `intrinsic`, with the arguments that this has now.
    fn adapt(&mut self, intrinsic: Intrinsic) -> Option<()> {
        use Intrinsic::*;
        let bundled = self.func.call_args(self.inst)[self.args.len()..].to_vec();
        match (intrinsic, self.args.len()) {
            (Nvvm(nvvm), _)
                if !nvvm.is_overloaded()
                    && self.callee(intrinsic, self.ty, &self.args.clone()).is_none() =>
            {
                let value = nvvm::retyped(self, nvvm)?;
                return self.replace_with(value);
            }
            (LifetimeStart | LifetimeEnd, 2) => {
                let Some(alloca) = self.underlying_alloca(self.args[1]) else {
                    return (self.ty == TypeId::VOID).then(|| self.func.erase(self.inst));
                };
                self.args = vec![alloca];
                self.call.attrs = Default::default();
            }
            (Ctlz | Cttz, 1) | (ObjectSize, 2 | 3) => {
                let no = self.int(TypeId::I1, 0);
                self.args.resize(if intrinsic == ObjectSize { 4 } else { 2 }, no);
            }
            (Memcpy | Memmove, 5) => self.move_alignment(3, &[0, 1])?,
            (Memset, 5) => self.move_alignment(3, &[0])?,
            (MaskedLoad | MaskedGather, 4) => self.move_alignment(1, &[0])?,
            (MaskedStore | MaskedScatter, 4) => self.move_alignment(2, &[1])?,
            _ => {}
        }
        let args = std::mem::take(&mut self.args);
        let (signature, callee) = self.callee(intrinsic, self.ty, &args)?;
        self.func[self.inst].op = Op::Call(Call { signature, ..self.call });
        if args.len() + bundled.len() == self.func.call_args(self.inst).len() {
            self.func.set_operand(self.inst, args.len() + bundled.len(), callee);
        } else {
            self.func.set_operands(self.inst, &[&args[..], &bundled, &[callee]].concat());
        }
        Some(())
    }

    /// The older `llvm.vector.splice`, whose offset has the direction as its sign.
    fn signed_splice(&mut self) -> Option<Value> {
        let [first, second, offset] = self.args[..] else { return None };
        let offset = self.func.as_int(offset)?.to_i64()?;
        let intrinsic = if offset < 0 { Intrinsic::SpliceRight } else { Intrinsic::SpliceLeft };
        let offset = self.int(TypeId::I32, offset.wrapping_abs());
        self.call(intrinsic, self.ty, &[first, second, offset], "")
    }

    /// Turns an argument that gives an alignment into an attribute of the pointers it describes.
    fn move_alignment(&mut self, index: usize, pointers: &[usize]) -> Option<()> {
        let bytes = self.func.as_u64(self.args.remove(index))?;
        let Some(align) = Align::new(bytes) else { return (bytes == 0).then_some(()) };
        for &pointer in pointers {
            self.call.attrs =
                self.func.cx.edit_attrs(self.call.attrs, AttrSlot::Param(pointer), |attrs| {
                    attrs.set(Attr::Align, AttrValue::Int(align.bytes()));
                });
        }
        Some(())
    }

    /// The alloca that a pointer is a mere cast of. LLVM: `Value::stripPointerCasts`.
    fn underlying_alloca(&self, pointer: Value) -> Option<Value> {
        let func = &*self.func;
        let is_zero = |index: &Value| index.as_const().is_some_and(|index| func.cx.is_zero(index));
        let source = |&inst: &InstId| match (func[inst].op, func.operands(inst)) {
            (Op::BitCast | Op::AddrSpaceCast | Op::Gep(_), [base, indices @ ..])
                if indices.iter().all(is_zero) =>
            {
                base.as_inst()
            }
            _ => None,
        };
        // Unreachable code may hold a cycle of casts.
        let last =
            std::iter::successors(pointer.as_inst(), source).take(func.inst_count()).last()?;
        matches!(func[last].op, Op::Alloca { .. }).then_some(last.into())
    }
}
