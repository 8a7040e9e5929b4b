//! Integers of more than 128 bits, of which a truncation uses one run of bits.
//!
//! A `Demand` cannot describe them. Such values are joined from parts and cut into parts again at
//! every call and return, so that is all these rules see through.

use std::ops::Range;

use crate::dag::analysis::MAX_DEPTH;
use crate::dag::combine::prelude::*;

impl Combiner<'_> {
    /// A simpler value that agrees with `x` in the bits `used`.
    pub(in crate::dag::combine) fn simplify_run(
        &mut self,
        x: Value,
        used: Range<u32>,
        depth: u32,
    ) -> Option<Value> {
        if depth >= MAX_DEPTH {
            return None;
        }
        if let Some(operands) = self.as_binary(x, Or) {
            let is_all = |&(_, other): &(Value, Value)| self.is_zero_in(other, &used);
            return both_ways(operands).into_iter().find(is_all).map(|(kept, _)| kept);
        }
        let (y, right) = self.as_shift(x, Srl).filter(|_| self.has_one_use(x))?;
        let source = used.start + right..used.end + right;
        if source.end > self.width(x) {
            return None;
        }
        // No used bit is one of the zeros that come in from the top, so the shifts merge.
        match self.as_shift(y, Shl) {
            Some((z, left)) if left > right => self.rewrite(x, (Shl, z, By(left - right))),
            Some((z, left)) => self.rewrite(x, (Srl, z, By(right - left))),
            None => {
                let simpler = self.simplify_run(y, source, depth + 1)?;
                self.rewrite(x, (Srl, simpler, By(right)))
            }
        }
    }

    fn is_zero_in(&self, x: Value, used: &Range<u32>) -> bool {
        self.as_shift(x, Shl).is_some_and(|(_, left)| used.end <= left)
            || self.as_unary(x, ZeroExtend).is_some_and(|y| self.width(y) <= used.start)
    }
}
