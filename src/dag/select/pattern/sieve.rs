//! Rules out most patterns with one comparison each, before their checks are interpreted.
//!
//! The operations and types of a node and of its first three operands make one word, a byte each.
//! The bytes of different types may be equal, so a pattern that passes may still not match.

use super::check::Check;
use super::generated::{CHECKS, PATTERNS};
use crate::dag::{Dag, NodeId, Op, Vt};
use crate::run::run;

/// The node and its operands that are looked at, which have the first paths.
const HEADS: u32 = 4;

/// The word of a node.
#[derive(Clone, Copy)]
pub(super) struct Heads(u64);

/// What one pattern requires of that word.
#[derive(Clone, Copy)]
pub(super) struct Sieve {
    mask: u64,
    bits: u64,
}

/// One for each pattern.
pub(super) static SIEVES: [Sieve; PATTERNS.len()] = {
    let mut sieves = [Sieve { mask: 0, bits: 0 }; _];
    let mut pattern = 0;
    while pattern < sieves.len() {
        let (sieve, mut checks) = (&mut sieves[pattern], run(PATTERNS[pattern].0));
        while checks.start < checks.end {
            let (mask, bits, path) = match CHECKS[checks.start] {
                (path @ ..HEADS, Check::Is(op)) => (0xff, op_byte(op), path),
                (path @ ..HEADS, Check::HasType(vt)) => (0xff00, type_byte(vt) << 8, path),
                _ => (0, 0, 0),
            };
            sieve.mask |= mask << (16 * path);
            sieve.bits |= bits << (16 * path);
            checks.start += 1;
        }
        pattern += 1;
    }
    sieves
};

const fn op_byte(op: Op) -> u64 {
    op as u8 as u64
}

const fn type_byte(vt: Vt) -> u64 {
    vt.word().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56
}

impl Heads {
    #[inline]
    pub(super) fn of(dag: &Dag, node: NodeId) -> Self {
        let head = |value| op_byte(dag.op(value)) | type_byte(dag.vt(value)) << 8;
        let operands = dag.operands(node).iter().zip(1..HEADS);
        Self(
            operands
                .fold(head(node.value(0)), |all, (&value, path)| all | head(value) << (16 * path)),
        )
    }

    #[inline]
    pub(super) fn pass(self, sieve: &Sieve) -> bool {
        self.0 & sieve.mask == sieve.bits
    }
}
