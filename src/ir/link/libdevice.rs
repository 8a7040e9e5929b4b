//! Turns the math intrinsics that PTX has no instruction for into calls of libdevice.

use crate::ir::{
    Call, Flags, FloatPredicate, FuncMut, InstId, Intrinsic, Op, Position, TypeId, Value,
};

/// Replaces each such call whose libdevice function `is_defined`.
pub(super) fn replace_intrinsics(func: &mut FuncMut<'_>, is_defined: impl Fn(&str) -> bool) {
    let is_pair =
        |&inst: &InstId| matches!(func.intrinsic(inst), Some(Intrinsic::SinCos | Intrinsic::Modf));
    let pairs: Vec<_> = func.all_insts().filter(is_pair).collect();
    if !pairs.is_empty() && is_defined("__nv_sinf") {
        pairs.into_iter().for_each(|inst| split_pair(func, inst));
    }
    let calls: Vec<_> =
        func.all_insts().filter_map(|inst| Some((inst, library_function(func, inst)?))).collect();
    for (inst, name) in calls {
        if is_defined(&name) {
            let value = call_for_each_lane(func, inst, &name);
            func.replace_all_uses(inst.into(), value);
            func.erase(inst);
        }
    }
}

/// Computes the two results of `llvm.sincos` or `llvm.modf` apart. libdevice has both functions,
/// but they return through a pointer, which would cost a stack frame.
fn split_pair(func: &mut FuncMut<'_>, inst: InstId) {
    let (x, at, flags) = (func.operand(inst, 0), Position::Before(inst), func[inst].flags);
    let ty = func.type_of(x);
    let math = |func: &mut FuncMut<'_>, intrinsic, args: &[Value]| -> Value {
        let signature = func.cx.function_type(ty, &vec![ty; args.len()], false);
        let callee = func.cx.declare_intrinsic(intrinsic, &[ty], signature);
        let operands = [args, &[func.cx[callee].address.into()]].concat();
        let call = func.insert_new(at, Op::Call(Call::plain(signature)), ty, &operands);
        func[call].flags = flags;
        call.into()
    };
    let results = if func.intrinsic(inst) == Some(Intrinsic::SinCos) {
        [Intrinsic::Sin, Intrinsic::Cos].map(|intrinsic| math(func, intrinsic, &[x]))
    } else {
        // An infinity has no fraction, and a zero fraction keeps the sign.
        let (whole, zero) = (math(func, Intrinsic::Trunc, &[x]), func.cx.const_zero(ty).into());
        let truth = func.cx.with_scalar_type(ty, TypeId::I1);
        let is_whole = func.insert_new(at, Op::FCmp(FloatPredicate::Oeq), truth, &[x, whole]);
        let rest = func.insert_new(at, Op::FSub, ty, &[x, whole]);
        let rest = func.insert_new(at, Op::Select, ty, &[is_whole.into(), zero, rest.into()]);
        [math(func, Intrinsic::CopySign, &[rest.into(), x]), whole]
    };
    let pair_type = func[inst].ty;
    let mut pair = func.cx.const_poison(pair_type).into();
    for (result, index) in results.into_iter().zip(0..) {
        let op = Op::InsertValue(func.cx.indices(&[index]));
        pair = func.insert_new(at, op, pair_type, &[pair, result]).into();
    }
    func.replace_all_uses(inst.into(), pair);
    func.erase(inst);
}

fn library_function(func: &FuncMut<'_>, inst: InstId) -> Option<String> {
    use Intrinsic::*;
    let intrinsic = func.intrinsic(inst)?;
    let scalar = func.cx.scalar_type(func[inst].ty);
    let takes_int = || func.cx.scalar_type(func.type_of(func.operand(inst, 1))) == TypeId::I32;
    let is_needed = match intrinsic {
        // These have an approximate instruction, which `afn` asks for.
        Sin | Cos | Tanh => scalar != TypeId::FLOAT || !func[inst].flags.contains(Flags::AFN),
        Exp2 => scalar == TypeId::DOUBLE,
        Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Exp | Exp10 | Log | Log2 | Log10 | Pow => {
            true
        }
        PowI => takes_int() && !func.operand(inst, 1).is_const(),
        Ldexp => takes_int(),
        _ => false,
    };
    let stem =
        intrinsic.name().strip_prefix("llvm.").filter(|_| is_needed && scalar != TypeId::FP128)?;
    Some(format!("__nv_{stem}{}", if scalar == TypeId::DOUBLE { "" } else { "f" }))
}

fn call_for_each_lane(func: &mut FuncMut<'_>, inst: InstId, name: &str) -> Value {
    let (ty, args, at) = (func[inst].ty, func.call_args(inst).to_vec(), Position::Before(inst));
    let Some(len) = func.cx.vector_len(ty) else { return call(func, at, name, ty, args) };
    let (scalar, poison) = (func.cx.scalar_type(ty), func.cx.const_poison(ty));
    (0..len).fold(poison.into(), |vector, lane| {
        let lane = func.cx.const_int(TypeId::I32, lane.into()).into();
        let lanes = args.iter().map(|&arg| match func.type_of(arg) {
            ty if func.cx.is_vector(ty) => {
                let element = func.cx.scalar_type(ty);
                func.insert_new(at, Op::ExtractElement, element, &[arg, lane]).into()
            }
            _ => arg,
        });
        let lanes = lanes.collect();
        let result = call(func, at, name, scalar, lanes);
        func.insert_new(at, Op::InsertElement, ty, &[vector, result, lane]).into()
    })
}

/// Calls on one number; a 16-bit float goes through `float`.
fn call(
    func: &mut FuncMut<'_>,
    at: Position,
    name: &str,
    ty: TypeId,
    mut operands: Vec<Value>,
) -> Value {
    let wide = if ty == TypeId::DOUBLE { ty } else { TypeId::FLOAT };
    for operand in &mut operands {
        if wide != ty && func.type_of(*operand) == ty {
            *operand = func.insert_new(at, Op::FpExt, wide, &[*operand]).into();
        }
    }
    let params: Vec<_> = operands.iter().map(|&operand| func.type_of(operand)).collect();
    let signature = func.cx.function_type(wide, &params, false);
    let callee = func.cx.declare_function(name, signature);
    operands.push(func.cx[callee].address.into());
    let result = func.insert_new(at, Op::Call(Call::plain(signature)), wide, &operands).into();
    if wide == ty { result } else { func.insert_new(at, Op::FpTrunc, ty, &[result]).into() }
}
