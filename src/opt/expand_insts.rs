//! Expands the arithmetic for which other targets call a run-time library.
//!
//! LLVM's `ExpandIRInsts` does so for division. For the rest llc aborts, or is inexact.

use super::build::Builder;
use super::{Warnings, expand_div, expand_float, local};
use crate::ir::{Contents, Flags, Func, FuncMut, InstId, Intrinsic, Op, TypeId, Value};
use crate::{Options, Result};

/// PTX divides and converts integers of up to this width.
const MAX_NATIVE_BITS: u32 = 64;

/// Computes one lane before the instruction, from its operands and its type.
type Expansion = fn(&mut Builder, InstId) -> Value;

pub(super) fn run(f: &mut FuncMut, options: &Options, warnings: &mut Warnings) -> Result<()> {
    if !f.may_contain(Contents::WIDE_ARITHMETIC | Contents::FLOAT_REMAINDER)
        && !f.may_call(may_be_expanded)
    {
        return Ok(());
    }
    let mut pending = Vec::new();
    for inst in f.all_insts() {
        let Some(expansion) = expansion(f.view(), inst) else { continue };
        if f.body[inst].op == Op::FRem && !options.strict_semantics() {
            warnings.weakened(f, inst, "`frem` is inexact for large quotients, as it is in llc");
        } else {
            pending.push((inst, expansion));
        }
    }
    while let Some((inst, expand)) = pending.pop() {
        let result = if f.cx.is_vector(f.body[inst].ty) {
            scalarize(f, inst, |lane| pending.push((lane, expand)))
        } else {
            expand(&mut Builder::before(f, inst), inst)
        };
        local::replace(f, inst, result);
    }
    Ok(())
}

fn may_be_expanded(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(intrinsic, FpToSiSat | FpToUiSat | LRound | LlRound | LRint | LlRint | PowI)
}

fn expansion(f: Func, inst: InstId) -> Option<Expansion> {
    let (op, ty) = (f[inst].op, f[inst].ty);
    let is_wide = |ty| f.cx.scalar_bits(ty) > MAX_NATIVE_BITS;
    let source = || f.type_of(f.operand(inst, 0));
    let is_variable = || !f.operands(inst).iter().all(|operand| operand.is_const());
    let expansion: Expansion = match op {
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem if is_wide(ty) && !is_by_power_of_2(f, inst) => {
            expand_div::expand
        }
        Op::FRem if !f[inst].flags.contains(Flags::AFN) && !is_wide(ty) && is_variable() => {
            expand_float::remainder
        }
        Op::UiToFp | Op::SiToFp if is_wide(source()) && !is_wide(ty) && is_variable() => {
            expand_float::from_wide_int
        }
        Op::FpToUi | Op::FpToSi if is_wide(ty) && !is_wide(source()) && is_variable() => {
            expand_float::to_wide_int
        }
        Op::Call(_) => match f.intrinsic(inst).filter(|&callee| may_be_expanded(callee))? {
            _ if ty == TypeId::VOID || f.call_args(inst).is_empty() || is_wide(source()) => {
                return None;
            }
            Intrinsic::FpToSiSat | Intrinsic::FpToUiSat if is_wide(ty) => expand_float::to_wide_int,
            Intrinsic::LRound | Intrinsic::LlRound | Intrinsic::LRint | Intrinsic::LlRint => {
                expand_float::round_to_int
            }
            Intrinsic::PowI if !f.operand(inst, 1).is_const() => expand_float::integer_power,
            _ => return None,
        },
        _ => return None,
    };
    Some(expansion)
}

/// Instruction selection turns such a division into shifts.
fn is_by_power_of_2(f: Func, division: InstId) -> bool {
    let is_signed = matches!(f[division].op, Op::SDiv | Op::SRem);
    f.as_int(f.operand(division, 1)).is_some_and(|divisor| {
        divisor.is_power_of_2() || is_signed && divisor.is_negated_power_of_2()
    })
}

/// Repeats a vector operation for each lane, and reports the copies.
fn scalarize(f: &mut FuncMut, inst: InstId, mut found: impl FnMut(InstId)) -> Value {
    let (op, ty, flags, intrinsic) =
        (f.body[inst].op, f.body[inst].ty, f.body[inst].flags, f.intrinsic(inst));
    let (element, mut operands) = (f.cx.scalar_type(ty), f.operands_of(inst.into()));
    operands.truncate(operands.len() - usize::from(intrinsic.is_some()));
    let b = &mut Builder::before(f, inst);
    let mut vector = b.poison(ty);
    for lane in 0..b.cx.member_count(ty) as i64 {
        let mut args = operands.clone();
        for arg in args.iter_mut() {
            if b.cx.is_vector(b.type_of(*arg)) {
                *arg = b.extract_element(*arg, lane);
            }
        }
        let scalar = match intrinsic {
            Some(intrinsic) => b.flags(flags).intrinsic(intrinsic, element, &args).into(),
            None => b.flags(flags).op(op, element, &args),
        };
        scalar.as_inst().into_iter().for_each(&mut found);
        vector = b.insert_element(vector, scalar, lane);
    }
    vector
}
