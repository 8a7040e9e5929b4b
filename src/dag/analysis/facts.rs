//! Yes-or-no questions about values: zero, powers of two, overflow, NaN, poison.

use super::{Lanes, all_lanes};
use crate::dag::{Dag, Flags, Op, Value};
use crate::num::{Float, low_mask, sign_extend};

/// Whether an operation wraps.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Overflow {
    Never,
    Sometimes,
    Always,
}

impl Overflow {
    /// From whether the most and the least favourable operands wrap.
    fn between(best_wraps: bool, worst_wraps: bool) -> Self {
        if best_wraps {
            Self::Always
        } else if worst_wraps {
            Self::Sometimes
        } else {
            Self::Never
        }
    }
}

impl Dag {
    /// Whether `test` holds of a constant, or of every element of a constant vector.
    pub(crate) fn all_imms(&self, value: Value, test: impl Fn(u128) -> bool) -> bool {
        let holds = |&element: &Value| {
            self.imm(element).is_some_and(|imm| test(imm & low_mask(self.width(value))))
        };
        if self.op(value) == Op::BuildVector {
            self.operands(value).iter().all(holds)
        } else {
            holds(&value)
        }
    }

    /// LLVM: `haveNoCommonBitsSet`.
    pub(crate) fn have_no_common_bits(&self, a: Value, b: Value) -> bool {
        let strip = |x: Value| {
            if matches!(self.op(x), Op::ZeroExtend | Op::Truncate) { self.arg(x) } else { x }
        };
        // `x & ~m` against `m` or `y & m`.
        let merges = |masked: Value, other: Value| {
            self.as_binary(masked, Op::And).is_some_and(|(x, y)| {
                [x, y].into_iter().filter_map(|x| self.as_not(x)).map(strip).any(|mask| {
                    mask == other
                        || self
                            .as_binary(other, Op::And)
                            .is_some_and(|(x, y)| x == mask || y == mask)
                })
            })
        };
        merges(strip(a), strip(b))
            || merges(strip(b), strip(a))
            || self.known_bits(a).have_no_common_bits(self.known_bits(b))
    }

    /// An `Or` or `Xor` that computes a sum. LLVM: `isADDLike`.
    pub(crate) fn is_add_like(&self, value: Value, no_wrap: bool) -> bool {
        match self.op(value) {
            Op::Or => {
                self.has_flags(value, Flags::DISJOINT)
                    || self.have_no_common_bits(self.arg(value), self.operand(value, 1))
            }
            Op::Xor => {
                !no_wrap
                    && self
                        .imm(self.operand(value, 1))
                        .is_some_and(|imm| imm == 1 << (self.width(value) - 1))
            }
            _ => false,
        }
    }

    /// `base + constant`, however it is spelled. LLVM: `isBaseWithConstantOffset`.
    pub(crate) fn split_offset(&self, address: Value) -> Option<(Value, i64)> {
        let &[base, offset] = self.operands(address) else { return None };
        let offset = sign_extend(self.imm(offset)?, self.width(address)) as i64;
        (self.op(address) == Op::Add || self.is_add_like(address, false)).then_some((base, offset))
    }

    /// LLVM: `isKnownToBeAPowerOfTwo`.
    pub(crate) fn is_power_of_two(&self, value: Value, depth: u32) -> bool {
        if self.bits_cache.is_too_deep(depth) {
            return false;
        }
        let power = |index: usize| self.is_power_of_two(self.operand(value, index), depth + 1);
        let shifts = |bit: u32| {
            self.splat_imm(self.arg(value)).is_some_and(|imm| imm == 1 << bit)
                || power(0) && self.is_never_zero(value, depth)
        };
        match self.op(value) {
            Op::Shl => shifts(0),
            Op::Srl => shifts(self.width(value) - 1),
            Op::Rotl | Op::Rotr | Op::ZeroExtend => power(0),
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => power(1) && power(0),
            Op::Select | Op::VSelect => power(2) && power(1),
            Op::And => {
                let (a, b) = self.pair(value);
                [(a, b), (b, a)]
                    .into_iter()
                    .any(|(x, y)| self.as_negation(y) == Some(x) && self.is_never_zero(x, depth))
            }
            _ => self.all_imms(value, u128::is_power_of_two),
        }
    }

    /// LLVM: `isKnownNeverZero`.
    pub(crate) fn is_never_zero(&self, value: Value, depth: u32) -> bool {
        if self.bits_cache.is_too_deep(depth) {
            return false;
        }
        let non_zero = |index: usize| self.is_never_zero(self.operand(value, index), depth + 1);
        let known = |index: usize| self.known_at(self.operand(value, index), depth + 1);
        let flags = self.flags(value);
        let largest_shift = || {
            u32::try_from(known(1).max_value()).ok().filter(|&amount| amount < self.width(value))
        };
        let proved = match self.op(value) {
            Op::Or | Op::UAddSat | Op::UMax => return non_zero(1) || non_zero(0),
            Op::Select | Op::VSelect => return non_zero(1) && non_zero(2),
            Op::UMin => return non_zero(1) && non_zero(0),
            Op::Rotl
            | Op::Rotr
            | Op::BitReverse
            | Op::Bswap
            | Op::Ctpop
            | Op::Abs
            | Op::ZeroExtend
            | Op::SignExtend => return non_zero(0),
            Op::Shl if flags.intersects(Flags::NO_WRAP) => return non_zero(0),
            Op::Sra | Op::Srl | Op::UDiv | Op::SDiv if flags.contains(Flags::EXACT) => {
                return non_zero(0);
            }
            Op::Shl => {
                known(0).one & 1 != 0
                    || largest_shift().is_some_and(|amount| known(0).shl_by(amount).is_non_zero())
            }
            Op::Sra | Op::Srl => {
                known(0).is_negative()
                    || largest_shift().is_some_and(|amount| known(0).lshr_by(amount).is_non_zero())
            }
            Op::SMax => {
                known(0).is_strictly_positive()
                    || known(1).is_strictly_positive()
                    || non_zero(1) && non_zero(0)
            }
            Op::SMin => {
                known(0).is_negative() || known(1).is_negative() || non_zero(1) && non_zero(0)
            }
            Op::Add => flags.contains(Flags::NUW) && (non_zero(1) || non_zero(0)),
            Op::Sub if self.is_zero_imm(self.arg(value)) => return non_zero(1),
            Op::Sub => return known(0).equals(known(1)) == Some(false),
            Op::Mul => flags.intersects(Flags::NO_WRAP) && non_zero(1) && non_zero(0),
            _ => self.all_imms(value, |imm| imm != 0),
        };
        proved || self.known_at(value, depth).is_non_zero()
    }

    /// LLVM: `computeOverflowForUnsignedAdd`.
    pub(crate) fn unsigned_add_overflow(&self, a: Value, b: Value) -> Overflow {
        let (x, y) = (self.known_bits(a), self.known_bits(b));
        // The high half of a product is never all ones.
        let is_high_half = |value: Value| self.op(value) == Op::UMulLoHi && value.index == 1;
        if y.is_zero()
            || is_high_half(a) && y.max_value() < 2
            || is_high_half(b) && x.max_value() < 2
        {
            return Overflow::Never;
        }
        let wraps = |a: u128, b: u128| a > x.mask() - b;
        Overflow::between(wraps(x.min_value(), y.min_value()), wraps(x.max_value(), y.max_value()))
    }

    /// LLVM: `computeOverflowForUnsignedSub`.
    pub(crate) fn unsigned_sub_overflow(&self, a: Value, b: Value) -> Overflow {
        let (x, y) = (self.known_bits(a), self.known_bits(b));
        Overflow::between(x.max_value() < y.min_value(), x.min_value() < y.max_value())
    }

    /// LLVM: `computeOverflowForUnsignedMul`.
    pub(crate) fn unsigned_mul_overflow(&self, a: Value, b: Value) -> Overflow {
        let (x, y) = (self.known_bits(a), self.known_bits(b));
        let wraps = |a: u128, b: u128| a.checked_mul(b).is_none_or(|product| product > x.mask());
        Overflow::between(wraps(x.min_value(), y.min_value()), wraps(x.max_value(), y.max_value()))
    }

    /// Whether a signed sum or difference is known to fit.
    pub(crate) fn signed_sum_fits(&self, a: Value, b: Value) -> bool {
        self.is_zero_imm(b) || self.num_sign_bits(a) > 1 && self.num_sign_bits(b) > 1
    }

    /// Whether a signed difference is known to fit. LLVM: `computeOverflowForSignedSub`.
    pub(crate) fn signed_difference_fits(&self, a: Value, b: Value) -> bool {
        let [x, y] = [a, b].map(|value| {
            let (known, width) = (self.known_bits(value), self.width(value));
            let open_sign = known.sign_mask() & !(known.zero | known.one);
            [known.min_value() | open_sign, known.max_value() & !open_sign]
                .map(|bits| sign_extend(bits, width))
        });
        let fits = |p: i128, q: i128| {
            p.checked_sub(q).is_some_and(|difference| {
                sign_extend(difference as u128, self.width(a)) == difference
            })
        };
        self.signed_sum_fits(a, b) || fits(x[0], y[1]) && fits(x[1], y[0])
    }

    /// Whether a signed product is known to fit. LLVM: `computeOverflowForSignedMul`.
    pub(crate) fn signed_product_fits(&self, a: Value, b: Value) -> bool {
        let spare = (self.num_sign_bits(a) + self.num_sign_bits(b)).saturating_sub(self.width(a));
        self.is_zero_imm(b)
            || self.is_one_imm(b)
            || spare > 1
            || spare == 1 && (self.sign_bit_is_zero(a) || self.sign_bit_is_zero(b))
    }

    fn all_floats(&self, value: Value, test: impl Fn(Float) -> bool) -> bool {
        let holds = |&element: &Value| self.const_float(element).is_some_and(&test);
        if self.op(value) == Op::BuildVector {
            self.operands(value).iter().all(holds)
        } else {
            holds(&value)
        }
    }

    pub(crate) fn is_never_zero_float(&self, value: Value) -> bool {
        self.all_floats(value, |x| !x.is_zero())
    }

    /// Whether the value is never a NaN or, with `signaling`, never a signaling one.
    /// LLVM: `isKnownNeverNaN`.
    pub(crate) fn is_never_nan(&self, value: Value, signaling: bool, depth: u32) -> bool {
        if self.env.no_nans || self.has_flags(value, Flags::NO_NANS) {
            return true;
        }
        if self.bits_cache.is_too_deep(depth) {
            return false;
        }
        let never =
            |index: usize| self.is_never_nan(self.operand(value, index), signaling, depth + 1);
        match self.op(value) {
            Op::ConstantFp => {
                self.all_floats(value, |x| !x.is_nan() || signaling && !x.is_signaling())
            }
            Op::FAdd
            | Op::FSub
            | Op::FMul
            | Op::FDiv
            | Op::FRem
            | Op::FSin
            | Op::FCos
            | Op::FTanh
            | Op::Fma
            | Op::FSqrt
            | Op::FLog2
            | Op::FPow
            | Op::FPowi => signaling,
            Op::FCanonicalize
            | Op::FExp2
            | Op::FTrunc
            | Op::FFloor
            | Op::FCeil
            | Op::FRound
            | Op::FRoundEven
            | Op::FRint
            | Op::FNearbyInt
            | Op::FLdexp
            | Op::FpExtend
            | Op::FpRound => signaling || never(0),
            Op::FAbs | Op::FNeg | Op::FCopySign | Op::ExtractVectorElt | Op::ExtractSubvector => {
                never(0)
            }
            Op::Select => never(1) && never(2),
            Op::SintToFp | Op::UintToFp => true,
            Op::FMinNum | Op::FMaxNum | Op::FMinimumNum | Op::FMaximumNum => never(0) || never(1),
            Op::FMinimum | Op::FMaximum => never(0) && never(1),
            Op::BuildVector => (0..self.operands(value).len()).all(never),
            Op::AssertNoFpClass => {
                let nan_classes = if signaling { 1 } else { 3 };
                self.imm(self.operand(value, 1))
                    .is_some_and(|excluded| excluded & nan_classes == nan_classes)
                    || never(0)
            }
            _ => false,
        }
    }

    /// Neither undefined nor poison. LLVM: `isGuaranteedNotToBeUndefOrPoison`.
    pub(crate) fn is_well_defined(&self, value: Value) -> bool {
        self.is_well_defined_in(value, all_lanes(self.vt(value)), false, 0)
    }

    pub(crate) fn is_never_poison(&self, value: Value) -> bool {
        self.is_well_defined_in(value, all_lanes(self.vt(value)), true, 0)
    }

    pub(crate) fn is_well_defined_in(
        &self,
        value: Value,
        lanes: Lanes,
        allow_undef: bool,
        depth: u32,
    ) -> bool {
        let defined = |value: Value, lanes: Lanes| {
            self.is_well_defined_in(value, lanes, allow_undef, depth + 1)
        };
        match self.op(value) {
            Op::Freeze => true,
            _ if self.bits_cache.is_too_deep(depth) || self.vt(value).lanes() > 128 => false,
            Op::Constant
            | Op::TargetConstant
            | Op::ConstantFp
            | Op::TargetConstantFp
            | Op::CondCode
            | Op::ValueType
            | Op::FrameIndex
            | Op::TargetFrameIndex
            | Op::CopyFromReg => true,
            Op::Poison => false,
            Op::Undef => allow_undef,
            Op::ExtractVectorElt if self.imm(self.operand(value, 1)).is_some() => {
                !self.can_create_poison(value, true, depth)
                    && defined(self.arg(value), self.extracted_lanes(value))
            }
            _ if self.can_create_poison(value, true, depth) => false,
            // An amount that is known to be in range is taken to be defined.
            Op::Shl | Op::Srl | Op::Sra => defined(self.arg(value), lanes),
            _ => match self.lane_sources(value, lanes) {
                Some(sources) => sources.into_iter().all(|(source, lanes)| defined(source, lanes)),
                None => self
                    .operands(value)
                    .iter()
                    .all(|&operand| defined(operand, all_lanes(self.vt(operand)))),
            },
        }
    }

    /// Whether well-defined operands can give an undefined result. LLVM: `canCreateUndefOrPoison`.
    pub(crate) fn can_create_poison(&self, value: Value, with_flags: bool, depth: u32) -> bool {
        use Op::*;
        if with_flags && self.flags(value).intersects(Flags::POISON_GENERATING) {
            return true;
        }
        let may_exceed = |index: usize, limit: u32| {
            self.known_at(self.operand(value, index), depth + 1).max_value() >= limit.into()
        };
        match self.op(value) {
            Freeze | ConcatVectors | InsertSubvector | ExtractSubvector | SAddSat | UAddSat
            | SSubSat | USubSat | MulHU | MulHS | AvgFloorS | AvgFloorU | AvgCeilS | AvgCeilU
            | AbdU | AbdS | SMin | SMax | SCmp | UMin | UMax | UCmp | And | Xor | Rotl | Rotr
            | Fshl | Fshr | Bswap | Cttz | Ctlz | Ctpop | BitReverse | Parity | SignExtend
            | Truncate | SignExtendInReg | Bitcast | BuildVector | BuildPair | FAbs | Abs
            | AddC | SubC | AddE | SubE | SAddO | SSubO | SMulO | UAddO | USubO | UMulO | Or
            | ZeroExtend | Select | VSelect | Add | Sub | Mul | FNeg | FAdd | FSub | FMul
            | FDiv | FRem | FCopySign | Fma | FpExtend | FpToSintSat | FpToUintSat => false,
            SetCc | SelectCc => {
                let cond = self.cond_of(self.operand(value, self.operands(value).len() - 1));
                self.vt(self.arg(value)).is_float()
                    && (self.env.no_nans || cond.when_unordered().is_none())
            }
            Shl | Srl | Sra => {
                self.shift_range(value, all_lanes(self.vt(value)), depth + 1).is_none()
            }
            CttzZeroUndef | CtlzZeroUndef => !self.is_never_zero(self.arg(value), depth + 1),
            ExtractVectorElt => may_exceed(1, self.vt(self.arg(value)).lanes()),
            InsertVectorElt => may_exceed(2, self.vt(value).lanes()),
            VectorShuffle => self.mask(value).iter().any(|&lane| lane < 0),
            _ => true,
        }
    }
}
