//! Small views of nodes from which analyses and rewrites build their patterns.
//!
//! Constants are read as `u128`. Wider and opaque ones do not count as constants here.

use crate::dag::{Cond, Dag, Flags, Op, Payload, Value, Vt};
use crate::num::low_mask;

/// A set of vector lanes, one a bit. A scalar has lane 0.
pub(crate) type Lanes = u128;

pub(crate) fn all_lanes(vt: Vt) -> Lanes {
    low_mask(vt.lanes())
}

/// The members of a set, in rising order.
pub(crate) fn lanes_in(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize);
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

/// The lanes out of `to` that overlap `lanes` out of `from`, when both cover the same bits.
pub(crate) fn rescale_lanes(lanes: Lanes, from: u32, to: u32) -> Lanes {
    let run = low_mask((to / from).max(1));
    lanes_in(lanes).fold(0, |set, lane| set | run.unbounded_shl(lane as u32 * to / from))
}

impl Dag {
    /// The width of a scalar, or of a vector's elements.
    #[inline]
    pub(crate) fn width(&self, value: Value) -> u32 {
        self.vt(value).scalar_bits()
    }

    /// The first operand.
    #[inline]
    pub(crate) fn arg(&self, value: Value) -> Value {
        self.operand(value, 0)
    }

    /// The first two operands.
    #[inline]
    pub(crate) fn pair(&self, value: Value) -> (Value, Value) {
        let operands = self.operands(value);
        (operands[0], operands[1])
    }

    /// The first three operands.
    #[inline]
    pub(crate) fn triple(&self, value: Value) -> (Value, Value, Value) {
        let operands = self.operands(value);
        (operands[0], operands[1], operands[2])
    }

    #[inline]
    pub(crate) fn as_unary(&self, value: Value, op: Op) -> Option<Value> {
        (self.op(value) == op).then(|| self.arg(value))
    }

    #[inline]
    pub(crate) fn as_binary(&self, value: Value, op: Op) -> Option<(Value, Value)> {
        if self.op(value) != op {
            return None;
        }
        self.operands(value).first_chunk().map(|&[a, b]| (a, b))
    }

    /// `(x op constant)`
    #[inline]
    pub(crate) fn as_binary_imm(&self, value: Value, op: Op) -> Option<(Value, u128)> {
        let (x, constant) = self.as_binary(value, op)?;
        Some((x, self.splat_imm(constant)?))
    }

    /// A shift by a constant below the width.
    #[inline]
    pub(crate) fn as_shift(&self, value: Value, op: Op) -> Option<(Value, u32)> {
        let (x, amount) = self.as_binary_imm(value, op)?;
        (amount < self.width(value).into()).then_some((x, amount as u32))
    }

    pub(crate) fn as_not(&self, value: Value) -> Option<Value> {
        let (x, ones) = self.as_binary(value, Op::Xor)?;
        self.is_ones_imm(self.peek_through_bitcasts(ones)).then_some(x)
    }

    pub(crate) fn as_negation(&self, value: Value) -> Option<Value> {
        let (zero, x) = self.as_binary(value, Op::Sub)?;
        self.is_zero_imm(zero).then_some(x)
    }

    pub(crate) fn as_setcc(&self, value: Value) -> Option<(Value, Value, Cond)> {
        let (a, b) = self.as_binary(value, Op::SetCc)?;
        Some((a, b, self.cond_of(self.operand(value, 2))))
    }

    /// The type that a `SignExtendInReg` or an extension assertion extends from.
    pub(crate) fn inner_vt(&self, value: Value) -> Vt {
        self.named_vt(self.operand(value, 1))
    }

    #[inline]
    pub(crate) fn has_flags(&self, value: Value, flags: Flags) -> bool {
        self.flags(value).contains(flags)
    }

    /// A scalar integer constant.
    #[inline]
    pub(crate) fn imm(&self, value: Value) -> Option<u128> {
        match self.payload(value) {
            Payload::Int { opaque: false, .. } => {
                self.const_int(value).filter(|int| int.bits() <= 128).map(|int| int.low_u128())
            }
            _ => None,
        }
    }

    /// A scalar constant, or a vector that repeats one. LLVM: `isConstOrConstSplat`.
    #[inline]
    pub(crate) fn splat_imm(&self, value: Value) -> Option<u128> {
        if self.op(value) == Op::BuildVector { self.lanes_imm(value, !0) } else { self.imm(value) }
    }

    /// The constant that all of `lanes` hold.
    pub(crate) fn lanes_imm(&self, value: Value, lanes: Lanes) -> Option<u128> {
        let element = self.lanes_element(value, lanes)?;
        Some(self.imm(element)? & low_mask(self.width(value)))
    }

    /// The one operand that a `BuildVector` has in all of `lanes`; any other value itself.
    fn lanes_element(&self, value: Value, lanes: Lanes) -> Option<Value> {
        if self.op(value) != Op::BuildVector {
            return Some(value);
        }
        let operands = self.operands(value);
        let mut elements = lanes_in(lanes).map_while(|lane| operands.get(lane));
        let first = elements.next()?;
        (operands.len() <= 128 && elements.all(|element| element == first)).then_some(*first)
    }

    #[inline]
    pub(crate) fn is_zero_imm(&self, value: Value) -> bool {
        self.splat_imm(value) == Some(0)
    }

    #[inline]
    pub(crate) fn is_one_imm(&self, value: Value) -> bool {
        self.splat_imm(value) == Some(1)
    }

    #[inline]
    pub(crate) fn is_ones_imm(&self, value: Value) -> bool {
        self.splat_imm(value).is_some_and(|imm| imm == low_mask(self.width(value)))
    }

    pub(crate) fn through(&self, value: Value, op: Op) -> Value {
        self.as_unary(value, op).unwrap_or(value)
    }

    /// The lane that an element access names, if it is constant and in range.
    pub(crate) fn lane_index(&self, index: Value, vector: Vt) -> Option<u32> {
        self.imm(index)
            .filter(|&lane| lane < vector.lanes().min(128).into())
            .map(|lane| lane as u32)
    }

    /// The lanes that an `ExtractVectorElt` may read.
    pub(crate) fn extracted_lanes(&self, extract: Value) -> Lanes {
        let (vector, index) = self.pair(extract);
        self.lane_index(index, self.vt(vector)).map_or(all_lanes(self.vt(vector)), |lane| 1 << lane)
    }

    /// For a node that only moves lanes about: each source, with the lanes of it that `lanes` of
    /// the result come from. `None` for other nodes, and if one of the lanes is undefined.
    pub(crate) fn lane_sources(
        &self,
        value: Value,
        lanes: Lanes,
    ) -> Option<smallvec::SmallVec<[(Value, Lanes); 4]>> {
        let vt = self.vt(value);
        let operands = self.operands(value);
        let start = |index: usize| self.imm(operands[index]).map(|start| start as u32);
        let mut sources: smallvec::SmallVec<_> = match self.op(value) {
            Op::BuildVector => lanes_in(lanes).map(|lane| (operands[lane], 1)).collect(),
            Op::ScalarToVector if lanes == 1 => [(operands[0], 1)].into_iter().collect(),
            Op::ConcatVectors => {
                let part = self.vt(operands[0]);
                (0..)
                    .zip(operands)
                    .map(|(i, &source)| (source, lanes >> (i * part.lanes()) & all_lanes(part)))
                    .collect()
            }
            Op::ExtractSubvector => {
                [(operands[0], lanes.unbounded_shl(start(1)?))].into_iter().collect()
            }
            Op::InsertSubvector => {
                let (part, start) = (all_lanes(self.vt(operands[1])), start(2)?);
                [(operands[1], lanes >> start & part), (operands[0], lanes & !(part << start))]
                    .into_iter()
                    .collect()
            }
            Op::InsertVectorElt => match self.lane_index(operands[2], vt) {
                Some(lane) => {
                    [(operands[1], lanes >> lane & 1), (operands[0], lanes & !(1 << lane))]
                }
                None => [(operands[1], 1), (operands[0], lanes)],
            }
            .into_iter()
            .collect(),
            Op::VectorShuffle => {
                let mut sources = [(operands[0], 0), (operands[1], 0)];
                for lane in lanes_in(lanes) {
                    let source = u32::try_from(self.mask(value)[lane]).ok()?;
                    sources[(source / vt.lanes()) as usize].1 |= 1 << (source % vt.lanes());
                }
                sources.into_iter().collect()
            }
            _ => return None,
        };
        sources.retain(|&mut (_, lanes)| lanes != 0);
        Some(sources)
    }
}
