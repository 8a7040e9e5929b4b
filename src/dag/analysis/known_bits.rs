//! The bits of a value that are known. LLVM: `SelectionDAG::computeKnownBits`.

use super::{ByteSelector, Lanes, MAX_DEPTH, all_lanes, lanes_in, rescale_lanes};
use crate::dag::{Dag, Flags, LoadExt, Op, Payload, Value};
use crate::num::{ConstantRange, KnownBits, active_bits, high_mask, low_mask};

impl Dag {
    /// For a vector, what holds of every element.
    #[inline]
    pub(crate) fn known_bits(&self, value: Value) -> KnownBits {
        self.known_at(value, 0)
    }

    /// Whether all bits of `mask` are known to be zero. LLVM: `MaskedValueIsZero`.
    pub(crate) fn is_zero_in(&self, value: Value, mask: u128) -> bool {
        self.width(value) <= 128
            && mask & low_mask(self.width(value)) & !self.known_bits(value).zero == 0
    }

    pub(crate) fn sign_bit_is_zero(&self, value: Value) -> bool {
        self.known_bits(value).is_non_negative()
    }

    #[inline]
    pub(crate) fn known_at(&self, value: Value, depth: u32) -> KnownBits {
        self.known_in(value, all_lanes(self.vt(value)), depth)
    }

    /// What holds of every element in `lanes`, for a query that is `depth` nodes deep already.
    #[inline]
    pub(crate) fn known_in(&self, value: Value, lanes: Lanes, depth: u32) -> KnownBits {
        // Half of all queries end at one of these, and need not enter the large frame below.
        if let Some(constant) = self.const_int(value) {
            KnownBits::constant(constant)
        } else if self.op(value) == Op::CopyFromReg {
            KnownBits::unknown(self.width(value))
        } else if self.op(value) == Op::Load || depth + 1 >= MAX_DEPTH {
            // These look no further, so an answer is not worth keeping.
            self.known_from_operands(value, lanes, depth)
        } else {
            self.known_with_cache(value, lanes, depth)
        }
    }

    #[inline(never)]
    fn known_with_cache(&self, value: Value, lanes: Lanes, depth: u32) -> KnownBits {
        self.bits_cache.get((value, lanes), depth, || self.known_from_operands(value, lanes, depth))
    }

    #[inline(never)]
    fn known_from_operands(&self, value: Value, lanes: Lanes, depth: u32) -> KnownBits {
        let vt = self.vt(value);
        let bits = vt.scalar_bits();
        let unknown = KnownBits::unknown(bits);
        let op = self.op(value);
        match op {
            Op::ConstantFp => {
                return self
                    .const_float(value)
                    .map_or(unknown, |x| KnownBits::exactly(bits, x.to_bits()));
            }
            _ if self.bits_cache.is_too_deep(depth)
                || lanes == 0
                || bits > 128
                || vt.lanes() > 128 =>
            {
                return unknown;
            }
            _ => {}
        }
        let known = |index: usize| self.known_in(self.operand(value, index), lanes, depth + 1);
        let flag = |flag: Flags| self.has_flags(value, flag);
        let count = |most: u32| KnownBits::fitting(bits, active_bits(most.into()));
        match op {
            Op::And => known(1) & known(0),
            Op::Or => known(1) | known(0),
            Op::Xor => known(1) ^ known(0),
            Op::Add | Op::Sub => {
                known(0).add_sub(known(1), op == Op::Add, flag(Flags::NSW), flag(Flags::NUW))
            }
            Op::AddC | Op::UAddO | Op::SAddO if value.index == 0 => known(0) + known(1),
            Op::AddE if value.index == 0 => known(0).add_carry(known(1), KnownBits::unknown(1)),
            Op::SubC | Op::USubO | Op::SSubO if value.index == 0 => known(0) - known(1),
            Op::Mul => {
                let (a, b) = self.pair(value);
                let square = a == b && self.is_well_defined_in(a, lanes, false, depth + 1);
                let product = known(1).multiply(known(0), square);
                let positive = flag(Flags::NSW) && a == b && !product.is_negative();
                product.with_zeros(if positive { product.sign_mask() } else { 0 })
            }
            Op::UMulLoHi | Op::SMulLoHi if value.index == 0 => known(1).multiply(known(0), false),
            Op::MulHU | Op::UMulLoHi => known(1).mulhu(known(0)),
            Op::MulHS | Op::SMulLoHi => known(1).mulhs(known(0)),
            Op::UDiv => known(0).udiv(known(1), flag(Flags::EXACT)),
            Op::SDiv => known(0).sdiv(known(1), flag(Flags::EXACT)),
            Op::URem => known(0).urem(known(1)),
            Op::SRem => known(0).srem(known(1)),
            Op::Shl | Op::Srl | Op::Sra => {
                let (x, amount) = (known(0), known(1));
                match op {
                    Op::Shl => {
                        x.shl(amount, flag(Flags::NUW), flag(Flags::NSW), amount.is_non_zero())
                    }
                    Op::Srl => x.lshr(amount, false, flag(Flags::EXACT)),
                    _ => x.ashr(amount, false, flag(Flags::EXACT)),
                }
            }
            Op::Rotl | Op::Rotr | Op::Fshl | Op::Fshr => {
                let last = self.operands(value).len() - 1;
                let Some(amount) = self.lanes_imm(self.operand(value, last), lanes) else {
                    return unknown;
                };
                let amount = (amount % u128::from(bits)) as u32;
                let left = if matches!(op, Op::Rotl | Op::Fshl) { amount } else { bits - amount };
                known(0).shl_by(left) | known(last - 1).lshr_by(bits - left)
            }
            Op::ShlParts | Op::SraParts | Op::SrlParts => {
                let (whole, amount) = (known(1).concat(known(0)), known(2));
                let shifted = match op {
                    Op::ShlParts => whole.shl(amount, false, false, false),
                    Op::SraParts => whole.ashr(amount, false, false),
                    _ => whole.lshr(amount, false, false),
                };
                shifted.extract_bits(bits, value.index * bits)
            }
            Op::Select | Op::VSelect | Op::SelectCc => {
                let first = if op == Op::SelectCc { 2 } else { 1 };
                let otherwise = known(first + 1);
                if otherwise.is_unknown() { unknown } else { otherwise.intersect(known(first)) }
            }
            Op::ZeroExtend => known(0).zext(bits),
            Op::SignExtend => known(0).sext(bits),
            Op::AnyExtend | Op::Truncate => known(0).anyext(bits),
            Op::SignExtendInReg => known(0).sext_in_reg(self.inner_vt(value).scalar_bits()),
            Op::AssertZext => known(0).trunc(self.inner_vt(value).scalar_bits()).zext(bits),
            Op::AssertAlign => KnownBits::new(bits, u128::from(self.index(value)) - 1, 0),
            Op::AssertNoFpClass => known(0),
            Op::MergeValues => known(value.index as usize),
            Op::Freeze if self.is_well_defined_in(self.arg(value), lanes, false, depth + 1) => {
                known(0)
            }
            Op::ExtractElement => {
                let index = self.imm(self.operand(value, 1)).unwrap_or(0) as u32;
                self.known_at(self.arg(value), depth + 1).extract_bits(bits, index * bits)
            }
            Op::BuildPair => known(1).concat(known(0)),
            Op::Cttz | Op::CttzZeroUndef => count(known(0).max_trailing_zeros()),
            Op::Ctlz | Op::CtlzZeroUndef => count(known(0).max_leading_zeros()),
            Op::Ctpop => count(known(0).max_population()),
            Op::Parity => count(1),
            Op::BitReverse => known(0).reverse_bits(),
            Op::Bswap => known(0).byte_swap(),
            Op::Abs => {
                let sign_bits = self.sign_bits_in(self.arg(value), lanes, depth + 1);
                known(0).abs(false).with_zeros(high_mask(bits, sign_bits - 1))
            }
            Op::AvgFloorU | Op::AvgCeilU | Op::AvgFloorS | Op::AvgCeilS => {
                let extend = if matches!(op, Op::AvgFloorU | Op::AvgCeilU) {
                    KnownBits::zext
                } else {
                    KnownBits::sext
                };
                let rounding =
                    KnownBits::exactly(1, matches!(op, Op::AvgCeilU | Op::AvgCeilS).into());
                extend(known(0), bits + 1)
                    .add_carry(extend(known(1), bits + 1), rounding)
                    .extract_bits(bits, 1)
            }
            Op::AbdU => known(0).abdu(known(1)),
            Op::AbdS => {
                let (a, b) = self.pair(value);
                let sign_bits = self.sign_bits_in(a, lanes, depth + 1).min(self.sign_bits_in(
                    b,
                    lanes,
                    depth + 1,
                ));
                known(0).abds(known(1)).with_zeros(high_mask(bits, sign_bits - 1))
            }
            Op::USubSat => known(0).usub_sat(known(1)),
            Op::UMin => known(0).umin(known(1)),
            Op::UMax => known(0).umax(known(1)),
            Op::SMin | Op::SMax => self.known_signed_limit(value, lanes, depth),

            Op::UintToFp => KnownBits::fitting(bits, bits - 1),
            Op::SintToFp => KnownBits::fitting(bits, bits - u32::from(known(0).is_non_negative())),
            Op::FpToUintSat => KnownBits::fitting(bits, self.inner_vt(value).scalar_bits()),
            Op::FrameIndex | Op::TargetFrameIndex => KnownBits::new(
                bits,
                u128::from(self.frame[self.index(value) as usize].align) - 1,
                0,
            ),
            Op::Load | Op::AtomicLoad if value.index == 0 => self.known_loaded(value),
            Op::Bitcast => self.known_through_bitcast(value, lanes, depth),
            Op::ExtractVectorElt => {
                self.known_in(self.arg(value), self.extracted_lanes(value), depth + 1).anyext(bits)
            }
            Op::Prmt => ByteSelector::of(self, value).map_or(unknown, |selector| {
                // LLVM does not count this step; a bound on the recursion has to.
                let (low, high) = self.pair(value);
                let depth = |input| {
                    depth + u32::from(self.op(input) == Op::Prmt && self.is_deep_permute(input))
                };
                let (from_low, from_high) = selector.demands(!0);
                let known = |input, taken: u128| match taken {
                    0 => KnownBits::unknown(32),
                    _ => self.known_at(input, depth(input)),
                };
                selector.apply(known(low, from_low), known(high, from_high))
            }),
            Op::LoadV2 | Op::LoadV4 | Op::LoadV8 if !vt.is_vector() => {
                let signed = self.operands(value).last().and_then(|&ext| self.imm(ext))
                    == Some(LoadExt::Sign as u128);
                let loaded = self
                    .mem(value)
                    .map_or(bits, |mem| mem.vt.bits() / (self.num_values(value) - 1));
                if signed { unknown } else { KnownBits::fitting(bits, loaded) }
            }
            _ if vt.is_vector() => self.lane_sources(value, lanes).map_or(unknown, |sources| {
                let each = sources
                    .into_iter()
                    .map(|(source, lanes)| self.known_in(source, lanes, depth + 1).trunc(bits));
                each.fold(KnownBits::conflict(bits), KnownBits::intersect)
            }),
            _ => unknown,
        }
    }

    /// Whether a `Prmt` heads a chain of three or more.
    fn is_deep_permute(&self, prmt: Value) -> bool {
        let inputs = |value: Value| {
            self.operands(value)[..2].iter().copied().filter(|&input| self.op(input) == Op::Prmt)
        };
        inputs(prmt).any(|input| inputs(input).next().is_some())
    }

    /// The bounds of a value clamped by `smin(smax(x, low), high)` or the reverse.
    pub(super) fn signed_clamp(&self, value: Value) -> Option<(KnownBits, KnownBits)> {
        let (op, bits) = (self.op(value), self.width(value));
        let (inner, outer_limit) = self.as_binary_imm(value, op)?;
        let (_, inner_limit) =
            self.as_binary_imm(inner, if op == Op::SMax { Op::SMin } else { Op::SMax })?;
        let (low, high) =
            if op == Op::SMax { (outer_limit, inner_limit) } else { (inner_limit, outer_limit) };
        let (low, high) = (KnownBits::exactly(bits, low), KnownBits::exactly(bits, high));
        (low.sgt(high) == Some(false)).then_some((low, high))
    }

    fn known_signed_limit(&self, value: Value, lanes: Lanes, depth: u32) -> KnownBits {
        let bits = self.width(value);
        if let Some((low, high)) = self.signed_clamp(value) {
            let top = high_mask(bits, low.min_sign_bits().min(high.min_sign_bits()));
            let shared = low.intersect(high);
            if shared.is_negative() || shared.is_non_negative() {
                return KnownBits::new(bits, shared.zero & top, shared.one & top);
            }
        }
        let (a, b) = self.pair(value);
        let (a, b) = (self.known_in(a, lanes, depth + 1), self.known_in(b, lanes, depth + 1));
        if self.op(value) == Op::SMax { a.smax(b) } else { a.smin(b) }
    }

    fn known_loaded(&self, load: Value) -> KnownBits {
        let bits = self.width(load);
        let Some(mem) = self.mem(load) else { return KnownBits::unknown(bits) };
        let narrow = mem.vt.scalar_bits();
        let ranges = mem.ranges.map_or(&[][..], |id| self.ranges(id));
        let each = ranges
            .iter()
            .filter(|(low, _)| low.bits() == narrow)
            .map(|(low, high)| ConstantRange::new(low.clone(), high.clone()).to_known_bits());
        let known = each.reduce(KnownBits::intersect).unwrap_or(KnownBits::unknown(narrow));
        match mem.ext {
            LoadExt::Zero => known.zext(bits),
            LoadExt::Sign => known.sext(bits),
            LoadExt::None | LoadExt::Any => known.anyext(bits),
        }
    }

    fn known_through_bitcast(&self, cast: Value, lanes: Lanes, depth: u32) -> KnownBits {
        let source = self.arg(cast);
        let (vt, from) = (self.vt(cast), self.vt(source));
        let (bits, part) = (vt.scalar_bits(), from.scalar_bits());
        if bits == part {
            self.known_in(source, lanes, depth + 1)
        } else if bits.is_multiple_of(part) && from.lanes() <= 128 {
            let scale = bits / part;
            let firsts =
                lanes_in(lanes).fold(0, |set: Lanes, lane| set | 1 << (lane as u32 * scale));
            (0..scale).fold(KnownBits::unknown(bits), |known, i| {
                known.insert_bits(self.known_in(source, firsts << i, depth + 1), i * part)
            })
        } else if part.is_multiple_of(bits) {
            let whole =
                self.known_in(source, rescale_lanes(lanes, vt.lanes(), from.lanes()), depth + 1);
            let each =
                lanes_in(lanes).map(|lane| whole.extract_bits(bits, lane as u32 * bits % part));
            each.fold(KnownBits::conflict(bits), KnownBits::intersect)
        } else {
            KnownBits::unknown(bits)
        }
    }

    /// The least and the greatest amount of a shift, if all are below its width.
    /// LLVM: `getValidShiftAmountRange`.
    pub(crate) fn shift_range(&self, shift: Value, lanes: Lanes, depth: u32) -> Option<(u32, u32)> {
        let amount = self.operand(shift, 1);
        if let Some(only) = self.imm(amount) {
            return (only < self.width(shift).into()).then_some((only as u32, only as u32));
        }
        let constants = || lanes_in(lanes).map(|lane| self.imm(self.operand(amount, lane)));
        let (least, most) =
            if self.op(amount) == Op::BuildVector && constants().all(|imm| imm.is_some()) {
                (constants().flatten().min()?, constants().flatten().max()?)
            } else {
                let known = self.known_in(amount, lanes, depth);
                (known.min_value(), known.max_value())
            };
        (most < self.width(shift).into()).then_some((least as u32, most as u32))
    }

    /// The amount of a shift, if it is known and below the width. LLVM: `getValidShiftAmount`.
    pub(crate) fn shift_amount_in(&self, shift: Value, lanes: Lanes, depth: u32) -> Option<u32> {
        self.shift_range(shift, lanes, depth)
            .and_then(|(least, most)| (least == most).then_some(least))
    }

    /// The alignment of an address that is a constant offset from a global or a frame object.
    /// LLVM: `InferPtrAlign`.
    pub(crate) fn inferred_align(&self, address: Value) -> Option<u32> {
        let (base, offset) = self.split_offset(address).unwrap_or((address, 0));
        let align = match self.payload(base) {
            Payload::Global { align, .. }
                if align > 1 && (base == address || self.op(address) == Op::Add) =>
            {
                align
            }
            Payload::Index(slot) if self.op(base) == Op::FrameIndex => {
                self.frame[slot as usize].align
            }
            _ => return None,
        };
        Some(crate::dag::common_align(align, offset))
    }
}
