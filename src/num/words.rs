//! Schoolbook arithmetic on little-endian words: the slow path of [`super::ApInt`].
//!
//! Operands have equal lengths, and results wrap at that length.

use std::cmp::Ordering;

pub(super) fn add(a: &mut [u64], b: &[u64]) {
    let mut carry = false;
    for (x, &y) in a.iter_mut().zip(b) {
        (*x, carry) = x.carrying_add(y, carry);
    }
}

pub(super) fn sub(a: &mut [u64], b: &[u64]) {
    let mut borrow = false;
    for (x, &y) in a.iter_mut().zip(b) {
        (*x, borrow) = x.borrowing_sub(y, borrow);
    }
}

pub(super) fn mul(a: &mut [u64], b: &[u64]) {
    let mut product = vec![0; a.len()];
    for (i, &x) in a.iter().enumerate().filter(|&(_, &x)| x != 0) {
        let mut carry = 0;
        for (out, &y) in product[i..].iter_mut().zip(b) {
            (*out, carry) = x.carrying_mul_add(y, *out, carry);
        }
    }
    a.copy_from_slice(&product);
}

pub(super) fn compare(a: &[u64], b: &[u64]) -> Ordering {
    a.iter().rev().cmp(b.iter().rev())
}

/// The 64 bits that start at bit `position`; bits outside the slice read as zero.
pub(super) fn window(a: &[u64], position: i64) -> u64 {
    let word =
        |i: i64| usize::try_from(i).ok().and_then(|i| a.get(i)).map_or(0, |&w| u128::from(w));
    let index = position.div_euclid(64);
    ((word(index) | word(index + 1) << 64) >> position.rem_euclid(64)) as u64
}

/// Divides in place by one word and returns the remainder.
pub(super) fn div_word(a: &mut [u64], divisor: u64) -> u64 {
    let divisor = u128::from(divisor);
    let mut rest = 0;
    for x in a.iter_mut().rev() {
        let part = rest << 64 | u128::from(*x);
        *x = (part / divisor) as u64;
        rest = part % divisor;
    }
    rest as u64
}

/// Replaces `a` by `a / b` and returns the remainder.
pub(super) fn div_rem(a: &mut [u64], b: &[u64]) -> Vec<u64> {
    let mut rest = vec![0; a.len()];
    if b[1..].iter().all(|&w| w == 0) {
        rest[0] = div_word(a, b[0]);
        return rest;
    }
    for bit in (0..a.len() * 64).rev() {
        let mut carry = a[bit / 64] >> (bit % 64) & 1;
        a[bit / 64] &= !(1 << (bit % 64));
        for x in &mut rest {
            (*x, carry) = (*x << 1 | carry, *x >> 63);
        }
        if carry != 0 || compare(&rest, b).is_ge() {
            sub(&mut rest, b);
            a[bit / 64] |= 1 << (bit % 64);
        }
    }
    rest
}
