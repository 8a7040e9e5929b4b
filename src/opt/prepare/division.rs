//! Divides 64-bit integers with 32-bit instructions when their values allow.
//!
//! The quotient and the remainder of the same operands share one test. LLVM: `bypassSlowDivision`.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::ir::{Contents, Func, FuncMut, InstId, IntPredicate, Op, TypeId, Value};
use crate::opt::build::Builder;
use crate::opt::{analysis, local};

/// A quotient and a remainder.
type Results = [Value; 2];

pub(super) fn bypass_all(f: &mut FuncMut) -> bool {
    let is_division = |inst| {
        f.body[inst].ty == TypeId::I64
            && matches!(f.body[inst].op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
    };
    let divisions: Vec<_> = f
        .find_among(Contents::DIVISION, is_division)
        .into_iter()
        .map(|inst| (f.block_of(inst), inst))
        .collect();
    let mut changed = false;
    for block in divisions.chunk_by(|a, b| a.0 == b.0) {
        let mut known = IndexMap::<_, Results, FxBuildHasher>::default();
        for &(_, inst) in block.iter() {
            if f.parent(inst).is_none() || f.is_unused(inst.into()) {
                continue;
            }
            let op = f.body[inst].op;
            let key @ (is_signed, dividend, divisor) =
                (matches!(op, Op::SDiv | Op::SRem), f.operand(inst, 0), f.operand(inst, 1));
            if let Some(results) =
                known.get(&key).copied().or_else(|| bypass(f, inst, is_signed, dividend, divisor))
            {
                known.insert(key, results);
                local::replace(f, inst, results[usize::from(matches!(op, Op::URem | Op::SRem))]);
                changed = true;
            }
        }
        known.into_values().flatten().for_each(|result| _ = local::erase_if_dead(f, result));
    }
    changed
}

/// Whether a value surely fits 32 bits; `None` if it probably does not.
fn fits(f: Func, value: Value, phis: &mut Vec<InstId>) -> Option<bool> {
    let known = analysis::known_bits(f, value);
    let is_short = known.min_leading_zeros() >= 32;
    (is_short || known.max_leading_zeros() >= 32 && !is_hash(f, value, phis)).then_some(is_short)
}

/// Hashes are divided to find a bucket, and are hardly ever short.
fn is_hash(f: Func, value: Value, phis: &mut Vec<InstId>) -> bool {
    const MAX_PHIS: usize = 16;
    let Value::Inst(inst) = value else { return false };
    match f[inst].op {
        Op::Xor => true,
        Op::Mul => {
            f.as_int(f.operand(inst, 1)).is_some_and(|factor| factor.significant_bits() > 32)
        }
        Op::Phi if phis.len() >= MAX_PHIS => false,
        Op::Phi if phis.contains(&inst) => true,
        Op::Phi => {
            phis.push(inst);
            f.operands(inst)
                .iter()
                .all(|&incoming| fits(f, incoming, phis).is_none() || f.is_undef(incoming))
        }
        _ => false,
    }
}

fn divide_short(b: &mut Builder, dividend: Value, divisor: Value) -> Results {
    [Op::UDiv, Op::URem]
        .map(|op| b.binary(op, dividend, divisor))
        .map(|result| b.cast(Op::ZExt, result, TypeId::I64))
}

fn bypass(
    f: &mut FuncMut,
    inst: InstId,
    is_signed: bool,
    dividend: Value,
    divisor: Value,
) -> Option<Results> {
    let is_short =
        [fits(f.view(), dividend, &mut Vec::new())?, fits(f.view(), divisor, &mut Vec::new())?];
    let b = &mut Builder::before(f, inst);
    if is_short == [true; 2] {
        let [dividend, divisor] =
            [dividend, divisor].map(|value| b.cast(Op::Trunc, value, TypeId::I32));
        return Some(divide_short(b, dividend, divisor));
    }
    // A constant divisor becomes a multiplication.
    b.as_int(divisor).is_none().then_some(())?;
    let (head, end) = local::open_block(b, inst, "");
    let fast = b.add_block("", Some(end));
    b.append_to(fast);
    let [short_divisor, short_dividend] =
        [divisor, dividend].map(|value| b.cast(Op::Trunc, value, TypeId::I32));
    let fast_results = divide_short(b, short_dividend, short_divisor);
    b.br(end);

    // A divisor above a short dividend leaves nothing to divide.
    let needs_no_slow_path = is_short[0] && !is_signed;
    let (slow, slow_results) = if needs_no_slow_path {
        (head, [b.int(TypeId::I64, 0), dividend])
    } else {
        let slow = b.add_block("", Some(end));
        b.append_to(slow);
        let results = if is_signed { [Op::SDiv, Op::SRem] } else { [Op::UDiv, Op::URem] }
            .map(|op| b.binary(op, dividend, divisor));
        b.br(end);
        (slow, results)
    };
    b.move_before(inst);
    let results = [0, 1].map(|index| {
        b.phi(TypeId::I64, &[(fast_results[index], fast), (slow_results[index], slow)]).into()
    });

    b.append_to(head);
    if needs_no_slow_path {
        let divides = b.icmp(IntPredicate::Uge, dividend, divisor);
        b.cond_br(divides, fast, end);
    } else {
        let unknown = match is_short {
            [true, _] => divisor,
            [_, true] => dividend,
            _ => b.or(dividend, divisor),
        };
        let high = b.and(unknown, -1 << 32);
        let is_short = b.icmp(IntPredicate::Eq, high, 0);
        b.cond_br(is_short, fast, slow);
    }
    Some(results)
}
