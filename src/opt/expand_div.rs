//! Division of wide integers by shifting and subtracting, one bit of the quotient at a time.
//!
//! The blocks and instructions are those of LLVM's `expandDivision` and `expandRemainder`.

use super::build::Builder;
use super::local;
use crate::ir::IntPredicate::{Eq, Ugt};
use crate::ir::{InstId, Intrinsic, Op, TypeId, Value};

pub(super) fn expand(b: &mut Builder, inst: InstId) -> Value {
    let (op, lhs, rhs) = (b.body[inst].op, b.operand(inst, 0), b.operand(inst, 1));
    match op {
        Op::UDiv => return divide(b, inst, lhs, rhs),
        Op::URem => return remainder(b, inst, lhs, rhs),
        _ => {}
    }
    // With a sign of 0 or -1, `(x ^ sign) - sign` takes the sign off or puts it on.
    let top = i64::from(b.cx.scalar_bits(b.type_of(lhs))) - 1;
    let (lhs, rhs) = (b.freeze(lhs), b.freeze(rhs));
    let (lhs_sign, rhs_sign) = (b.ashr(lhs, top), b.ashr(rhs, top));
    let (magnitude, sign) = if op == Op::SDiv {
        let [lhs, rhs] = [(lhs, lhs_sign), (rhs, rhs_sign)].map(|(value, sign)| {
            let flipped = b.xor(sign, value);
            b.sub(flipped, sign)
        });
        let sign = b.xor(rhs_sign, lhs_sign);
        (divide(b, inst, lhs, rhs), sign)
    } else {
        let (lhs, rhs) = (b.xor(lhs, lhs_sign), b.xor(rhs, rhs_sign));
        let (lhs, rhs) = (b.sub(lhs, lhs_sign), b.sub(rhs, rhs_sign));
        (remainder(b, inst, lhs, rhs), lhs_sign)
    };
    let flipped = b.xor(magnitude, sign);
    b.sub(flipped, sign)
}

fn remainder(b: &mut Builder, at: InstId, dividend: Value, divisor: Value) -> Value {
    let (dividend, divisor) = (b.freeze(dividend), b.freeze(divisor));
    let quotient = divide(b, at, dividend, divisor);
    let product = b.mul(divisor, quotient);
    b.sub(dividend, product)
}

fn divide(b: &mut Builder, at: InstId, dividend: Value, divisor: Value) -> Value {
    let ty = b.type_of(dividend);
    let top = i64::from(b.cx.scalar_bits(ty)) - 1;
    let (zero, top_value, yes) = (b.int(ty, 0), b.int(ty, top), b.int(TypeId::I1, 1));
    let head = b.block_of(at);
    let name = format!("{}_udiv-special-cases", b.body.name(head));
    b.set_name(head, &name);
    let (_, end) = local::open_block(b, at, "udiv-end");
    let [exit, body, preheader, setup] =
        ["udiv-loop-exit", "udiv-do-while", "udiv-preheader", "udiv-bb1"]
            .map(|name| b.add_block(name, Some(end)));

    // The quotient is zero, or the dividend itself, or has at most `distance + 1` bits.
    b.append_to(head);
    let (divisor, dividend) = (b.freeze(divisor), b.freeze(dividend));
    let (divisor_is_zero, dividend_is_zero) = (b.icmp(Eq, divisor, 0), b.icmp(Eq, dividend, 0));
    let has_zero = b.or(divisor_is_zero, dividend_is_zero);
    let [divisor_zeros, dividend_zeros] =
        [divisor, dividend].map(|value| b.math(Intrinsic::Ctlz, &[value, yes]));
    let distance = b.sub(divisor_zeros, dividend_zeros);
    let divisor_is_longer = b.icmp(Ugt, distance, top);
    let gives_zero = b.select(has_zero, yes, divisor_is_longer);
    let gives_dividend = b.icmp(Eq, distance, top);
    let easy_quotient = b.select(gives_zero, zero, dividend);
    let is_easy = b.select(gives_zero, yes, gives_dividend);
    b.cond_br(is_easy, end, setup);

    // `high:low` is the dividend, split where the first subtraction may happen.
    b.append_to(setup);
    let steps = b.add(distance, 1);
    let unused = b.sub(top_value, distance);
    let first_low = b.shl(dividend, unused);
    let has_no_steps = b.icmp(Eq, steps, 0);
    b.cond_br(has_no_steps, exit, preheader);

    b.append_to(preheader);
    let first_high = b.lshr(dividend, steps);
    let limit = b.add(divisor, -1);
    b.br(body);

    // The quotient enters `low` from the right as the dividend leaves it on the left.
    b.append_to(body);
    let [bit, left, high, low] = [(); 4].map(|()| b.phi(ty, &[]));
    let (doubled, carried) = (b.shl(high.into(), 1), b.lshr(low.into(), top));
    let shifted_high = b.or(doubled, carried);
    let shifted_low = b.shl(low.into(), 1);
    let next_low = b.or(bit.into(), shifted_low);
    let slack = b.sub(limit, shifted_high);
    let fits = b.ashr(slack, top);
    let (next_bit, subtracted) = (b.and(fits, 1), b.and(fits, divisor));
    let next_high = b.sub(shifted_high, subtracted);
    let next_left = b.add(left.into(), -1);
    let is_done = b.icmp(Eq, next_left, 0);
    b.cond_br(is_done, exit, body);
    for (phi, first, next) in [
        (bit, zero, next_bit),
        (left, steps, next_left),
        (high, first_high, next_high),
        (low, first_low, next_low),
    ] {
        b.add_incoming(phi, first, preheader);
        b.add_incoming(phi, next, body);
    }

    b.append_to(exit);
    let last_bit = b.phi(ty, &[(zero, setup), (next_bit, body)]);
    let last_low = b.phi(ty, &[(first_low, setup), (next_low, body)]);
    let shifted = b.shl(last_low.into(), 1);
    let quotient = b.or(last_bit.into(), shifted);
    b.br(end);

    b.move_before(at);
    b.phi(ty, &[(quotient, exit), (easy_quotient, head)]).into()
}
