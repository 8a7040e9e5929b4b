//! How many top bits of a value are equal. LLVM: `SelectionDAG::ComputeNumSignBits`.

use super::{Lanes, all_lanes, lanes_in, rescale_lanes};
use crate::dag::{Dag, LoadExt, Op, Value};
use crate::num::ConstantRange;
use crate::num::KnownBits;

/// What the operation of a node says about its sign bits.
enum Count {
    Final(u32),
    /// The known bits may show more.
    AtLeast(u32),
}

impl Dag {
    /// At least 1; for a vector, the least of any element.
    pub(crate) fn num_sign_bits(&self, value: Value) -> u32 {
        self.sign_bits_at(value, 0)
    }

    /// The same, for a value whose bits are `known`.
    pub(crate) fn sign_bits_given(&self, value: Value, known: KnownBits) -> u32 {
        if !self.vt(value).is_scalar_int() || self.const_int(value).is_some() {
            return self.num_sign_bits(value);
        }
        match self.count_sign_bits(value, all_lanes(self.vt(value)), 0) {
            Count::Final(count) => count,
            Count::AtLeast(count) => count.max(known.min_sign_bits()),
        }
    }

    /// The width that holds the signed value. LLVM: `ComputeMaxSignificantBits`.
    pub(crate) fn significant_bits(&self, value: Value) -> u32 {
        self.width(value) - self.num_sign_bits(value) + 1
    }

    pub(crate) fn sign_bits_at(&self, value: Value, depth: u32) -> u32 {
        self.sign_bits_in(value, all_lanes(self.vt(value)), depth)
    }

    pub(crate) fn sign_bits_in(&self, value: Value, lanes: Lanes, depth: u32) -> u32 {
        if let Some(int) = self.const_int(value) {
            return int.num_sign_bits();
        }
        if self.bits_cache.is_too_deep(depth) || lanes == 0 || self.vt(value).lanes() > 128 {
            return 1;
        }
        match self.count_sign_bits(value, lanes, depth) {
            Count::Final(count) => count,
            Count::AtLeast(count) => count.max(self.known_in(value, lanes, depth).min_sign_bits()),
        }
    }

    fn count_sign_bits(&self, value: Value, lanes: Lanes, depth: u32) -> Count {
        use Count::{AtLeast, Final};
        let (op, bits) = (self.op(value), self.width(value));
        let signs = |index: usize| self.sign_bits_in(self.operand(value, index), lanes, depth + 1);
        let known = |index: usize| self.known_in(self.operand(value, index), lanes, depth + 1);
        let both = |first: usize| match signs(first) {
            1 => 1,
            count => count.min(signs(first + 1)),
        };
        let after_carry = || Final(both(0).max(2) - 1);
        let inner = || self.inner_vt(value).scalar_bits();
        match op {
            Op::AssertSext | Op::FpToSintSat => Final(bits - inner() + 1),
            Op::AssertZext => Final((bits - inner()).max(1)),
            Op::MergeValues => Final(signs(value.index as usize)),
            Op::Freeze if self.is_well_defined_in(self.arg(value), lanes, false, 0) => {
                Final(signs(0))
            }
            Op::SignExtend => Final(bits - self.width(self.arg(value)) + signs(0)),
            Op::SignExtendInReg => Final(signs(0).max(bits - inner() + 1)),
            Op::Sra => Final(bits.min(
                signs(0) + self.shift_range(value, lanes, depth + 1).map_or(0, |(least, _)| least),
            )),
            Op::Shl => self.shifted_sign_bits(value, lanes, depth).map_or(AtLeast(1), Final),
            Op::And | Op::Or | Op::Xor => AtLeast(both(0)),
            Op::Select | Op::VSelect => Final(both(1)),
            Op::SelectCc => Final(both(2)),
            Op::SMin | Op::SMax => Final(self.signed_clamp(value).map_or_else(
                || both(0),
                |(low, high)| low.min_sign_bits().min(high.min_sign_bits()),
            )),
            Op::UMin | Op::UMax | Op::AvgCeilS | Op::AvgFloorS => Final(both(0)),
            Op::SetCc => Final(bits),
            Op::SAddO | Op::UAddO | Op::SSubO | Op::USubO | Op::SMulO | Op::UMulO
                if value.index == 1 =>
            {
                Final(bits)
            }
            Op::Rotl | Op::Rotr => {
                let count = signs(0);
                let amount = self
                    .lanes_imm(self.operand(value, 1), lanes)
                    .map(|amount| (amount % u128::from(bits)) as u32);
                match amount
                    .map(|amount| if op == Op::Rotl { amount } else { (bits - amount) % bits })
                {
                    _ if count == bits => Final(bits),
                    Some(left) if count > left + 1 => Final(count - left),
                    _ => AtLeast(1),
                }
            }
            Op::Add | Op::AddC | Op::Sub if value.index == 0 => {
                // Decrementing or negating 0 or 1 gives 0 or -1, and neither carries out of a positive value.
                let varying = usize::from(op == Op::Sub);
                let other = self.operand(value, 1 - varying);
                let special =
                    if op == Op::Sub { self.is_zero_imm(other) } else { self.is_ones_imm(other) };
                match special.then(|| (signs(varying), known(varying))) {
                    Some((1, _)) => Final(1),
                    Some((_, known)) if known.max_value() <= 1 => Final(bits),
                    Some((count, known)) if known.is_non_negative() => Final(count),
                    _ => after_carry(),
                }
            }
            Op::Mul => match signs(0) {
                1 => AtLeast(1),
                a => match signs(1) {
                    1 => AtLeast(1),
                    b => Final((a + b).saturating_sub(bits + 1).max(1)),
                },
            },
            Op::SRem => Final(signs(0)),
            Op::Truncate => match signs(0).saturating_sub(self.width(self.arg(value)) - bits) {
                0 => AtLeast(1),
                count => Final(count),
            },
            Op::ExtractElement => {
                let (whole, index) = self.pair(value);
                let above = self.width(whole) - bits * (self.imm(index).unwrap_or(0) as u32 + 1);
                Final(self.sign_bits_at(whole, depth + 1).saturating_sub(above).clamp(1, bits))
            }
            Op::ExtractVectorElt if self.width(self.arg(value)) == bits => {
                Final(self.sign_bits_in(self.arg(value), self.extracted_lanes(value), depth + 1))
            }
            Op::Bitcast => self.cast_sign_bits(value, lanes, depth).map_or(AtLeast(1), Final),
            Op::Load | Op::AtomicLoad if value.index == 0 => {
                self.loaded_sign_bits(value).map_or(AtLeast(1), Final)
            }
            _ if self.vt(value).is_vector() => {
                self.lane_sources(value, lanes).map_or(AtLeast(1), |sources| {
                    let each =
                        sources.into_iter().map(|(source, lanes)| match self.const_int(source) {
                            Some(int) => int.trunc(bits).num_sign_bits(),
                            None => self
                                .sign_bits_in(source, lanes, depth + 1)
                                .saturating_sub(self.width(source) - bits)
                                .max(1),
                        });
                    Final(each.min().unwrap_or(1))
                })
            }
            _ => AtLeast(1),
        }
    }

    fn shifted_sign_bits(&self, shift: Value, lanes: Lanes, depth: u32) -> Option<u32> {
        let (least, most) = self.shift_range(shift, lanes, depth + 1)?;
        let x = self.arg(shift);
        let left = |count: u32| count.checked_sub(most).filter(|&left| left > 0);
        // The kind of an extension does not matter once its bits are shifted out.
        if self.op(x).is_extend() {
            let added = self.width(x) - self.width(self.arg(x));
            if added <= least
                && let Some(count) = left(added + self.sign_bits_in(self.arg(x), lanes, depth + 1))
            {
                return Some(count);
            }
        }
        left(self.sign_bits_in(x, lanes, depth + 1))
    }

    fn cast_sign_bits(&self, cast: Value, lanes: Lanes, depth: u32) -> Option<u32> {
        let source = self.arg(cast);
        let (vt, from) = (self.vt(cast), self.vt(source));
        let (bits, whole) = (vt.scalar_bits(), from.scalar_bits());
        whole.is_multiple_of(bits).then(|| {
            let count = self.sign_bits_in(
                source,
                rescale_lanes(lanes, vt.lanes(), from.lanes()),
                depth + 1,
            );
            let above = |lane: usize| whole - bits - lane as u32 * bits % whole;
            lanes_in(lanes)
                .map(|lane| count.saturating_sub(above(lane)).clamp(1, bits))
                .min()
                .unwrap_or(1)
        })
    }

    fn loaded_sign_bits(&self, load: Value) -> Option<u32> {
        let (mem, bits) = (self.mem(load)?, self.width(load));
        let added = bits - mem.vt.scalar_bits();
        if let Some([(low, high)]) = mem.ranges.map(|id| self.ranges(id))
            && low.bits() == mem.vt.bits()
            && mem.ext != LoadExt::Any
        {
            let range = ConstantRange::new(low.clone(), high.clone());
            let range = match mem.ext {
                LoadExt::Zero => range.zext(bits),
                LoadExt::Sign => range.sext(bits),
                _ => range,
            };
            return Some(
                range.signed_min().num_sign_bits().min(range.signed_max().num_sign_bits()),
            );
        }
        match mem.ext {
            LoadExt::Sign => Some(added + 1),
            LoadExt::Zero => Some(added),
            _ => None,
        }
    }
}
