//! Addresses as a base, an index and a constant, so that two can be compared. LLVM: `BaseIndexOffset`.

use super::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Address {
    pub(super) base: Value,
    /// The index, and whether it is sign-extended.
    pub(super) index: Option<(Value, bool)>,
    pub(super) offset: i64,
}

impl Address {
    /// How many bytes `other` lies after this address, if that is constant.
    pub(super) fn distance_to(self, other: Address) -> Option<i64> {
        (self.base == other.base && self.index == other.index)
            .then(|| other.offset.wrapping_sub(self.offset))
    }
}

impl Combiner<'_> {
    /// The address of a memory node.
    pub(super) fn decompose_address(&self, access: Value) -> Address {
        let (mut base, mut offset) = (self.address(access), 0i64);
        while let (Add | Or, &[x, c]) = (self.op(base), self.operands(base))
            && let Some(step) = self.const_i64(c)
            && (self.op(base) == Add || self.is_zero_in(x, step as u128))
        {
            (base, offset) = (x, offset.wrapping_add(step));
        }
        let Some((x, index)) = self.as_binary(base, Add).filter(|sum| self.op(sum.1) != Mul) else {
            return Address { base, index: None, offset };
        };
        let unextended =
            |index: Value| (self.through(index, SignExtend), self.op(index) == SignExtend);
        let (index, extended) = unextended(index);
        // A constant in an extended index moves out only if the narrow sum cannot wrap.
        match self.as_binary(index, Add).and_then(|(inner, c)| Some((inner, self.const_i64(c)?))) {
            Some((inner, step)) if !extended || self.has_flags(index, Flags::NSW) => {
                let (inner, inner_extended) = unextended(inner);
                Address {
                    base: x,
                    index: Some((inner, inner_extended)),
                    offset: offset.wrapping_add(step),
                }
            }
            _ => Address { base: x, index: Some((index, extended)), offset },
        }
    }
}
