//! Whether a float may be NaN, negative, or a negative zero. LLVM: `computeKnownFPClass`.

use super::bits::{MAX_DEPTH, past_recursion};
use crate::ir::{Const, Flags, Func, InstId, Intrinsic, Op, Value};

bitflags::bitflags! {
    /// What a float may be, besides zero or more.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(crate) struct Oddities: u8 {
        const NAN = 1;
        /// Less than zero.
        const NEGATIVE = 2;
        const NEGATIVE_ZERO = 4;
    }
}

impl Oddities {
    pub(crate) fn of(f: Func, value: Value) -> Self {
        search(f, value, 0)
    }
}

fn search(f: Func, value: Value, depth: u32) -> Oddities {
    match (value, f.splat_float(value)) {
        (_, Some(constant)) if constant.is_nan() => Oddities::NAN,
        (_, Some(constant)) if !constant.is_negative() => Oddities::empty(),
        (_, Some(constant)) if constant.is_zero() => Oddities::NEGATIVE_ZERO,
        (_, Some(_)) => Oddities::NEGATIVE,
        (Value::Inst(inst), _) => {
            let possible =
                if depth < MAX_DEPTH { of_result(f, inst, depth) } else { Oddities::all() };
            if f[inst].flags.contains(Flags::NNAN) { possible - Oddities::NAN } else { possible }
        }
        _ if matches!(f.constant(value), Some(Const::Zero | Const::Poison)) => Oddities::empty(),
        _ => Oddities::all(),
    }
}

fn of_result(f: Func, inst: InstId, depth: u32) -> Oddities {
    const PHI_DEPTH: u32 = MAX_DEPTH - 2;
    use Oddities as Is;
    let operand = |index| search(f, f.operand(inst, index), depth + 1);
    let is_square = || f.operand(inst, 0) == f.operand(inst, 1);
    // A tiny negative result may be flushed to zero.
    let flushed = || {
        let modes =
            ["denormal-fp-math", "denormal-fp-math-f32"].map(|key| f.attrs().string(f.cx, key));
        if modes.iter().flatten().all(|mode| mode.starts_with("ieee")) {
            Is::empty()
        } else {
            Is::NEGATIVE_ZERO
        }
    };
    match (f[inst].op, f.intrinsic(inst)) {
        (Op::UiToFp, _) => Is::empty(),
        (Op::SiToFp, _) => Is::NEGATIVE,
        (Op::FpExt | Op::ExtractElement, _) => operand(0),
        (Op::FNeg, _) => operand(0) | Is::NEGATIVE | Is::NEGATIVE_ZERO,
        (Op::Select, _) => operand(1) | operand(2),
        (Op::FMul, _) if is_square() => operand(0) & Is::NAN,
        (Op::FAdd, _) => {
            let (right, left) = (operand(1), operand(0));
            Is::NAN | (left | right) & Is::NEGATIVE | left & right & Is::NEGATIVE_ZERO | flushed()
        }
        (Op::FSub, _) => Is::NAN | Is::NEGATIVE | operand(0) | flushed(),
        (Op::Phi, _) if depth < PHI_DEPTH => {
            let mut possible = Is::empty();
            for &value in f.operands(inst).iter().filter(|&&value| value != inst.into()) {
                possible |= if possible.is_all() {
                    break;
                } else {
                    search(f, past_recursion(f, value, inst), PHI_DEPTH)
                };
            }
            possible
        }
        (_, Some(Intrinsic::FAbs | Intrinsic::Exp | Intrinsic::Exp2)) => operand(0) & Is::NAN,
        (_, Some(Intrinsic::Sqrt)) => Is::NAN | operand(0) & Is::NEGATIVE_ZERO | flushed(),
        (_, Some(Intrinsic::Fma | Intrinsic::FMulAdd)) if is_square() => {
            Is::NAN | operand(2) & Is::NEGATIVE
        }
        (_, Some(extreme @ (Intrinsic::MinNum | Intrinsic::MaxNum))) => {
            let (a, b) = (operand(0), operand(1));
            let is_floor =
                |side: Is| extreme == Intrinsic::MaxNum && !side.intersects(Is::NAN | Is::NEGATIVE);
            let sign =
                if is_floor(a) || is_floor(b) { Is::empty() } else { (a | b) & Is::NEGATIVE };
            a & b & Is::NAN | sign | Is::NEGATIVE_ZERO
        }
        _ => Is::all(),
    }
}
