//! The rules that one instruction must meet by itself.

use super::{check_attrs, check_signature, check_size};
use crate::ir::typing::require;
use crate::ir::{
    Access, Attr, Call, Const, Context, Func, GlobalId, InlineAsm, InstId, Intrinsic, Op, Ordering,
    RmwOp, Type, TypeId, Value,
};
use crate::{Error, Result};

#[inline]
pub(super) fn check(func: Func<'_>, inst: InstId) -> Result<()> {
    let (op, ty, operands) = (func[inst].op, func[inst].ty, func.operands(inst));
    if func[inst].debug_loc.is_some() || func[inst].metadata != Default::default() {
        check_annotations(func, inst)?;
    }
    if is_plainly_right(func, op, ty, operands) {
        return Ok(());
    }
    check_operands(func, inst)
}

/// A quick test that most instructions pass.
#[inline]
fn is_plainly_right(func: Func<'_>, op: Op, ty: TypeId, operands: &[Value]) -> bool {
    let is_int = |ty| (TypeId::I1..=TypeId::I128).contains(&ty);
    let is_scalar = |ty| (TypeId::I1..=TypeId::PTR).contains(&ty);
    let is_ptr = |value| func.type_of(value) == TypeId::PTR;
    let is_target = |value: &Value| value.as_block().is_some_and(|block| func.has_block(block));
    let all_are = |ty| operands.iter().all(|&operand| func.type_of(operand) == ty);
    match (op, operands) {
        (Op::Br, [target]) => is_target(target),
        (Op::CondBr, [condition, yes, no]) => {
            func.type_of(*condition) == TypeId::I1 && is_target(yes) && is_target(no)
        }
        (Op::Load(access), &[pointer]) => !access.is_atomic() && is_ptr(pointer) && is_scalar(ty),
        (Op::Store(access), &[value, pointer]) => {
            !access.is_atomic()
                && is_ptr(pointer)
                && is_scalar(func.type_of(value))
                && ty == TypeId::VOID
        }
        (Op::Gep(element), &[base, index]) => {
            is_scalar(element) && is_ptr(base) && is_int(func.type_of(index)) && ty == TypeId::PTR
        }
        (Op::Phi, _) => is_scalar(ty) && all_are(ty),
        (Op::ICmp(_), &[a, b]) => {
            let compared = func.type_of(a);
            (is_int(compared) || compared == TypeId::PTR)
                && func.type_of(b) == compared
                && ty == TypeId::I1
        }
        _ if op.is_int_binary() => is_int(ty) && all_are(ty),
        _ => op.is_float_binary() && func.cx.is_float(ty) && all_are(ty),
    }
}

#[inline(never)]
fn check_operands(func: Func<'_>, inst: InstId) -> Result<()> {
    let (cx, op, ty, operands) = (func.cx, func[inst].op, func[inst].ty, func.operands(inst));
    if let Op::Call(call) = op {
        return check_call(func, inst, call);
    } else if op.is_terminator() {
        return check_terminator(func, inst);
    }
    require(
        operands.iter().all(|&operand| cx.is_sized(func.type_of(operand))),
        "an operand must be a value that has a size",
    )?;
    let has_result = !matches!(op, Op::Store(_) | Op::Fence { .. });
    require(cx.is_sized(ty) == has_result, "the result must be a value that has a size")?;

    let operand =
        |index| operands.get(index).map_or(TypeId::VOID, |&operand| func.type_of(operand));
    let (first, second) = (operand(0), operand(1));
    let all_alike = || operands.iter().all(|&operand| func.type_of(operand) == ty);
    let scalar = cx.scalar_type(first);
    match op {
        _ if op.is_int_binary() => {
            require(cx.is_int(scalar) && all_alike(), "the operands must be integers of one type")
        }
        _ if op.is_float_binary() || op == Op::FNeg => {
            require(cx.is_float(scalar) && all_alike(), "the operands must be floats of one type")
        }
        _ if op.is_cast() => cx.check_cast(op, first, ty),
        Op::ICmp(_) => require(
            first == second && (cx.is_int(scalar) || cx.is_ptr(scalar)),
            "`icmp` compares integers or pointers of one type",
        ),
        Op::FCmp(_) => {
            require(first == second && cx.is_float(scalar), "`fcmp` compares floats of one type")
        }
        Op::Select => {
            let fits = scalar == TypeId::I1
                && (first == scalar || cx.vector_len(first) == cx.vector_len(ty));
            require(fits, "the condition must be `i1`, or as many of them as there are lanes")?;
            require(second == ty && operand(2) == ty, "both choices must have one type")
        }
        Op::Gep(source) => cx.check_gep(source, ty, operands, |operand| func.type_of(operand)),
        Op::Alloca { allocated, .. } => {
            require(
                cx.is_sized(allocated) && cx.is_int(first),
                "`alloca` needs a type that has a size, and an integer count",
            )?;
            let count = func.as_u64(operands[0]).unwrap_or(1);
            check_size(cx.alloc_size(allocated).saturating_mul(count))
        }
        Op::VaArg => require(cx.is_ptr(first), "`va_arg` needs a pointer"),
        Op::ExtractElement => require(
            cx.is_vector(first) && cx.is_int(second),
            "`extractelement` needs a vector and an integer",
        ),
        Op::InsertElement => require(
            cx.is_vector(first) && second == scalar && cx.is_int(operand(2)),
            "`insertelement` needs a vector, an element of it and an integer",
        ),
        Op::ShuffleVector(mask) => {
            require(
                cx.is_vector(first) && first == second,
                "`shufflevector` needs two vectors of one type",
            )?;
            let lanes = 2 * cx.member_count(first) as i64;
            require(
                cx[mask].iter().all(|&lane| i64::from(lane) < lanes),
                "the mask names a lane that is not there",
            )
        }
        Op::ExtractValue(indices) | Op::InsertValue(indices) => {
            let member = if let Op::ExtractValue(_) = op { ty } else { second };
            let fits =
                !cx[indices].is_empty() && cx.indexed_type(first, &cx[indices]) == Some(member);
            require(fits, "the indices name no member of this type")
        }
        Op::Fence { ordering, .. } => {
            require(ordering >= Ordering::Acquire, "a fence must acquire or release")
        }
        Op::Load(access) => check_access(cx, op, access, first, ty),
        Op::Store(access) => check_access(cx, op, access, second, first),
        Op::AtomicRmw(_, access) => check_access(cx, op, access, first, second),
        Op::CmpXchg { access, .. } => {
            require(second == operand(2), "the expected and the new value must have one type")?;
            check_access(cx, op, access, first, second)
        }
        _ => require(all_alike(), "the operands must have the type of the result"),
    }
}

/// The metadata that code generation reads.
fn check_annotations(func: Func<'_>, inst: InstId) -> Result<()> {
    let cx = func.cx;
    require(
        func[inst].debug_loc.is_none_or(|md| cx.md_location(md).is_some()),
        "`!dbg` must be a location",
    )?;
    if func[inst].metadata == Default::default() {
        return Ok(());
    }
    let Some(range) = func.metadata(inst, "range") else { return Ok(()) };
    let scalar = cx.scalar_type(func[inst].ty);
    let bound = |item: Option<_>| {
        cx.md_const(item?).filter(|&bound| cx[bound].ty == scalar && cx.as_int(bound).is_some())
    };
    let is_range = |pair: &[_]| matches!(*pair, [low, high] if bound(low).zip(bound(high)).is_some_and(|(low, high)| low != high));
    let items = cx.md_items(range);
    require(
        !items.is_empty() && items.chunks(2).all(is_range),
        "`!range` must list pairs of different integers of the result's type",
    )
}

fn check_terminator(func: Func<'_>, inst: InstId) -> Result<()> {
    let (cx, operands) = (func.cx, func.operands(inst));
    let is_target = |value: &Value| value.as_block().is_some_and(|block| func.has_block(block));
    let first = operands.first().map_or(TypeId::VOID, |&operand| func.type_of(operand));
    match func[inst].op {
        Op::Ret => {
            let expected = cx.return_type(func.global().value_type);
            if first == expected {
                Ok(())
            } else {
                Err(Error::invalid(format!(
                    "the function must return `{}`",
                    cx.display_type(expected)
                )))
            }
        }
        Op::CondBr => require(
            first == TypeId::I1 && operands[1..].iter().all(is_target),
            "a branch needs an `i1` and two blocks",
        ),
        Op::Switch => {
            require(
                cx.is_int(first) && operands.iter().skip(1).step_by(2).all(is_target),
                "a switch needs an integer and blocks",
            )?;
            let mut cases: Vec<_> = operands.iter().step_by(2).skip(1).collect();
            let is_case =
                |&&case: &&Value| func.as_int(case).is_some() && func.type_of(case) == first;
            require(
                cases.iter().all(is_case),
                "each case must be a constant of the switch's type",
            )?;
            cases.sort_unstable();
            require(
                cases.windows(2).all(|pair| pair[0] != pair[1]),
                "a switch has the same case twice",
            )
        }
        _ => require(operands.iter().all(is_target), "a branch needs a block"),
    }
}

fn check_access(
    cx: &Context,
    op: Op,
    access: Access,
    pointer: TypeId,
    value: TypeId,
) -> Result<()> {
    use Ordering::*;
    require(cx.is_ptr(pointer), "the address must be a pointer")?;
    let is_ordered = match op {
        Op::Load(_) | Op::Store(_) if !access.is_atomic() => return Ok(()),
        Op::Load(_) => !matches!(access.ordering, Release | AcqRel),
        Op::Store(_) => !matches!(access.ordering, Acquire | AcqRel),
        Op::CmpXchg { failure, .. } => {
            access.ordering >= Monotonic && matches!(failure, Monotonic | Acquire | SeqCst)
        }
        _ => access.ordering >= Monotonic,
    };
    require(is_ordered, "the operation cannot have this ordering")?;
    let is_allowed = match op {
        Op::CmpXchg { .. } => cx.is_int(value) || cx.is_ptr(value),
        Op::AtomicRmw(RmwOp::Xchg, _) => !cx.is_aggregate(value) && !cx.is_vector(value),
        Op::AtomicRmw(update, _) if update.is_float() => cx.is_float(cx.scalar_type(value)),
        Op::AtomicRmw(..) => cx.is_int(value),
        _ => !cx.is_aggregate(value),
    };
    require(is_allowed, "the atomic operation cannot work on this type")?;
    let bits = cx.size_in_bits(value);
    require(
        bits >= 8 && bits.is_power_of_two(),
        "an atomic value must be a power of two bytes wide",
    )
}

fn check_call(func: Func<'_>, inst: InstId, call: Call) -> Result<()> {
    let (cx, callee) = (func.cx, func.callee(inst));
    let args = &func.call_args(inst)[..func.call_args(inst).len() - cx.bundled_count(call)];
    let params = cx.param_types(call.signature);
    require(cx.is_ptr(func.type_of(callee)), "the callee must be a pointer")?;
    if args.len() < params.len() || args.len() > params.len() && !cx.is_variadic(call.signature) {
        return Err(Error::invalid(format!(
            "expected {} arguments, found {}",
            params.len(),
            args.len()
        )));
    }
    if let Some(index) =
        params.iter().zip(args).position(|(&param, &arg)| func.type_of(arg) != param)
    {
        let expected = cx.display_type(params[index]);
        return Err(Error::invalid(format!("argument {} must have type `{expected}`", index + 1)));
    }
    if call.bundles.is_some() && func.intrinsic(inst) != Some(Intrinsic::Assume) {
        let tags = call.bundles.iter().flat_map(|&list| &cx.bundles[list]);
        let tags: Vec<_> = tags.map(|bundle| &cx[bundle.0]).collect();
        let message = format!("NVPTX has no call with the operand bundle `{}`", tags.join("`, `"));
        return Err(Error::unsupported(message));
    }
    if let Some(Const::Asm(asm)) = func.constant(callee) {
        check_asm(cx, asm, call.signature)?;
    } else if let Some(callee) =
        func.as_global(callee).filter(|&callee| cx.global_name(callee).starts_with("llvm."))
    {
        check_attrs(cx, func[inst].ty, cx.ret_attrs(call.attrs))?;
        return check_intrinsic_call(func, inst, callee);
    }
    check_signature(cx, func[inst].ty, args.iter().map(|&arg| func.type_of(arg)), call.attrs)
}

fn check_intrinsic_call(func: Func<'_>, inst: InstId, callee: GlobalId) -> Result<()> {
    let (cx, name) = (func.cx, func.cx.global_name(callee));
    let Some(intrinsic) = cx[callee].intrinsic else {
        return Err(Error::unsupported(format!(
            "`{name}` is not an intrinsic that ptxmc can compile"
        )));
    };
    require(
        func.called_function(inst).is_some(),
        "the intrinsic is declared with a different signature",
    )?;
    let args = func.call_args(inst);
    for (index, &arg) in args.iter().enumerate() {
        let attrs = cx.param_attrs(cx[callee].attrs, index);
        if !attrs.has(Attr::ImmArg) {
            continue;
        }
        let problem = |what: &str| {
            Error::invalid(format!("argument {} of `{name}` must be {what}", index + 1))
        };
        if !matches!(func.constant(arg), Some(Const::Int(_) | Const::Float(_))) {
            return Err(problem("a constant"));
        }
        let range = attrs.range().and_then(|(low, high)| Some(cx.as_u64(low)?..cx.as_u64(high)?));
        if let Some(range) =
            range.filter(|range| !func.as_u64(arg).is_some_and(|value| range.contains(&value)))
        {
            return Err(problem(&format!("from {} to {}", range.start, range.end.wrapping_sub(1))));
        }
    }

    let (result, last) =
        (func[inst].ty, args.last().map_or(TypeId::VOID, |&arg| func.type_of(arg)));
    let setting = || args.last().and_then(|&arg| func.as_u64(arg)).unwrap_or(u64::MAX);
    let is_part = |part: TypeId, whole: TypeId| {
        cx.scalar_type(part) == cx.scalar_type(whole)
            && setting() % cx.member_count(part) == 0
            && setting().saturating_add(cx.member_count(part)) <= cx.member_count(whole)
    };
    use Intrinsic::*;
    let fits = match intrinsic {
        BSwap => cx.scalar_bits(result) % 16 == 0,
        SCmp | UCmp => cx.scalar_bits(result) >= 2 && cx.vector_len(result) == cx.vector_len(last),
        FpToSiSat | FpToUiSat | LRound | LlRound | LRint | LlRint | Ldexp => {
            cx.vector_len(result) == cx.vector_len(last)
        }
        PowI => cx.is_int(last),
        PtrMask => {
            cx.address_space(result).is_some()
                && cx.vector_len(result) == cx.vector_len(last)
                && cx.size_in_bits(result) == cx.size_in_bits(last)
        }
        Frexp => cx.vector_len(cx.fields(result)[1]) == cx.vector_len(last),
        SMulFix | SMulFixSat | SDivFix | SDivFixSat => setting() < cx.scalar_bits(result).into(),
        UMulFix | UMulFixSat | UDivFix | UDivFixSat => setting() <= cx.scalar_bits(result).into(),
        VectorExtract => is_part(result, func.type_of(args[0])),
        VectorInsert => is_part(func.type_of(args[1]), result),
        SpliceLeft | SpliceRight => setting() <= cx.member_count(result),
        StepVector => cx.is_int(cx.scalar_type(result)),
        ActiveLaneMask => cx.scalar_type(result) == TypeId::I1 && cx.is_int(last),
        DynamicAreaOffset | ObjectSize => cx.is_int(result),
        LoadRelative => cx.is_int(last),
        Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => cx.is_int(func.type_of(args[2])),
        ReduceAdd | ReduceMul | ReduceAnd | ReduceOr | ReduceXor | ReduceSMax | ReduceSMin
        | ReduceUMax | ReduceUMin => cx.is_int(result),
        ReduceFAdd | ReduceFMul | ReduceFMax | ReduceFMin | ReduceFMaximum | ReduceFMinimum => {
            cx.is_float(result)
        }
        _ => true,
    };
    require(fits, "the intrinsic cannot work on these types")
}

/// The constraints must account for the results and the arguments. LLVM: `InlineAsm::verify`.
fn check_asm(cx: &Context, asm: &InlineAsm, signature: TypeId) -> Result<()> {
    let constraints =
        cx[asm.constraints].split_terminator(',').filter(|constraint| !constraint.starts_with('~'));
    let is_output = |constraint: &&str| constraint.starts_with('=') && !constraint.contains('*');
    let outputs = constraints.clone().take_while(is_output).count();
    let inputs = constraints.count() - outputs;
    let ret = cx.return_type(signature);
    let fits = match cx[ret] {
        Type::Void => outputs == 0,
        Type::Struct(_) => outputs > 1 && outputs == cx.fields(ret).len(),
        _ => outputs == 1,
    };
    require(fits, "the output constraints do not match the result")?;
    require(
        inputs == cx.param_types(signature).len(),
        "the input constraints do not match the arguments",
    )
}
