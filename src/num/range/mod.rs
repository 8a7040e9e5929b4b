//! A wrapping interval of integers. LLVM: `ConstantRange`.
//!
//! The result of an operation holds every result of that operation on members of its operands, which have one width.

mod interval;

use self::interval::{Bound, Interval};
use super::{ApInt, KnownBits, high_mask};

/// The values from a lower bound up to, but without, an upper one; or none, or all.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct ConstantRange(Storage);

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
enum Storage {
    Narrow(Interval<u128>),
    /// Of more than 128 bits.
    Wide(Box<Interval<ApInt>>),
}

/// Which range to take when two approximate a set equally well.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Prefer {
    Smallest,
    Unsigned,
    Signed,
}

impl From<Interval<u128>> for ConstantRange {
    #[inline]
    fn from(interval: Interval<u128>) -> Self {
        Self(Storage::Narrow(interval))
    }
}

impl From<Interval<ApInt>> for ConstantRange {
    fn from(interval: Interval<ApInt>) -> Self {
        Self(Storage::Wide(Box::new(interval)))
    }
}

/// Keeps the code for wide integers away from that for all the others.
#[cold]
#[inline(never)]
fn rarely<T>(compute: impl FnOnce() -> T) -> T {
    compute()
}

/// The range of an interval of `bits`, with the bounds that suit that width.
macro_rules! of_width {
    ($bits:expr, $interval:expr) => {
        if $bits <= u128::BITS {
            ConstantRange(Storage::Narrow($interval))
        } else {
            rarely(|| ConstantRange(Storage::Wide(Box::new($interval))))
        }
    };
}

/// Evaluates `body` for the intervals of one or two ranges, whichever their bounds are.
macro_rules! with {
    ($own:ident = $range:expr => $body:expr) => {
        match &$range.0 {
            Storage::Narrow($own) => $body,
            Storage::Wide($own) => rarely(|| $body),
        }
    };
    ($a:ident = $left:expr, $b:ident = $right:expr => $body:expr) => {
        match (&$left.0, &$right.0) {
            (Storage::Narrow($a), Storage::Narrow($b)) => $body,
            (Storage::Wide($a), Storage::Wide($b)) => rarely(|| $body),
            _ => unreachable!("ranges differ in width"),
        }
    };
}

/// Construction.
impl ConstantRange {
    /// Equal bounds give the full range.
    #[inline]
    pub(crate) fn new(lower: ApInt, upper: ApInt) -> Self {
        of_width!(lower.bits(), Interval::new(lower.bits(), Bound::of(&lower), Bound::of(&upper)))
    }
    #[inline]
    pub(crate) fn inclusive(first: ApInt, last: ApInt) -> Self {
        Self::between(&first, &last)
    }
    #[inline]
    pub(crate) fn single(value: ApInt) -> Self {
        Self::between(&value, &value)
    }
    #[inline]
    fn between(first: &ApInt, last: &ApInt) -> Self {
        let bits = first.bits();
        of_width!(bits, Interval::inclusive(bits, Bound::of(first), Bound::of(last)))
    }
    #[inline]
    pub(crate) fn full(bits: u32) -> Self {
        of_width!(bits, Interval::full(bits))
    }
    pub(crate) fn empty(bits: u32) -> Self {
        of_width!(bits, Interval::empty(bits))
    }

    pub(crate) fn from_known_bits(known: KnownBits, signed: bool) -> Self {
        let bits = known.bits;
        if known.is_unknown() {
            Self::full(bits)
        } else if signed {
            Self::inclusive(
                ApInt::from_i128(bits, known.signed_min_value()),
                ApInt::from_i128(bits, known.signed_max_value()),
            )
        } else {
            Self::inclusive(
                ApInt::from_u128(bits, known.min_value()),
                ApInt::from_u128(bits, known.max_value()),
            )
        }
    }
}

/// Queries.
impl ConstantRange {
    /// The leading bits that all members share.
    pub(crate) fn to_known_bits(&self) -> KnownBits {
        let [min, max] = self.limits(false);
        let shared =
            if self.is_empty() { 0 } else { high_mask(self.bits(), (&min ^ max).leading_zeros()) };
        KnownBits::new(self.bits(), !min.low_u128() & shared, min.low_u128() & shared)
    }

    #[inline]
    pub(crate) fn bits(&self) -> u32 {
        with!(own = self => own.bits)
    }
    pub(crate) fn lower(&self) -> ApInt {
        with!(own = self => own.lower.to_int(own.bits))
    }
    pub(crate) fn upper(&self) -> ApInt {
        with!(own = self => own.upper.to_int(own.bits))
    }
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        with!(own = self => own.is_full())
    }
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        with!(own = self => own.is_empty())
    }
    pub(crate) fn is_wrapped(&self) -> bool {
        with!(own = self => own.wraps(false))
    }
    #[inline]
    pub(crate) fn single_element(&self) -> Option<ApInt> {
        with!(own = self => own.is_single()).then(|| self.lower())
    }

    pub(crate) fn contains(&self, value: &ApInt) -> bool {
        with!(own = self => own.contains(&Bound::of(value)))
    }
    pub(crate) fn contains_range(&self, other: &Self) -> bool {
        with!(a = self, b = other => a.covers(b))
    }

    /// Whether every member is less than every member of `other`, or if so allowed equal to it.
    pub(crate) fn is_below(&self, other: &Self, signed: bool, may_equal: bool) -> bool {
        with!(a = self, b = other => a.is_below(b, signed, may_equal))
    }

    /// Whether `value` can be added to every member without wrapping.
    pub(crate) fn has_room_for(&self, value: &ApInt, signed: bool) -> bool {
        with!(own = self => own.has_room_for(&Bound::of(value), signed))
    }

    /// The least and the greatest member.
    #[inline]
    pub(crate) fn limits(&self, signed: bool) -> [ApInt; 2] {
        with!(own = self => {
            let [least, most] = own.limits(signed);
            [least.to_int(own.bits), most.to_int(own.bits)]
        })
    }

    pub(crate) fn unsigned_min(&self) -> ApInt {
        with!(own = self => own.limits(false)[0].to_int(own.bits))
    }
    pub(crate) fn unsigned_max(&self) -> ApInt {
        with!(own = self => own.limits(false)[1].to_int(own.bits))
    }
    pub(crate) fn signed_min(&self) -> ApInt {
        with!(own = self => own.limits(true)[0].to_int(own.bits))
    }
    pub(crate) fn signed_max(&self) -> ApInt {
        with!(own = self => own.limits(true)[1].to_int(own.bits))
    }
}

/// Sets and widths.
impl ConstantRange {
    pub(crate) fn inverse(&self) -> Self {
        with!(own = self => own.inverse().into())
    }
    pub(crate) fn intersect(&self, other: &Self, prefer: Prefer) -> Self {
        with!(a = self, b = other => a.intersect(b, prefer).into())
    }
    pub(crate) fn union(&self, other: &Self, prefer: Prefer) -> Self {
        with!(a = self, b = other => a.union(b, prefer).into())
    }

    pub(crate) fn zext(&self, bits: u32) -> Self {
        let [least, most] = self.limits(false);
        if self.is_empty() {
            Self::empty(bits)
        } else {
            Self::inclusive(least.zext(bits), most.zext(bits))
        }
    }

    pub(crate) fn sext(&self, bits: u32) -> Self {
        let [least, most] = self.limits(true);
        if self.is_empty() {
            Self::empty(bits)
        } else {
            Self::inclusive(least.sext(bits), most.sext(bits))
        }
    }

    pub(crate) fn trunc(&self, bits: u32) -> Self {
        if self.is_empty() {
            Self::empty(bits)
        } else if !self.is_full() && with!(own = self => own.size().to_int(own.bits)).is_int_n(bits)
        {
            Self::new(self.lower().trunc(bits), self.upper().trunc(bits))
        } else {
            Self::full(bits)
        }
    }
}

/// Arithmetic.
impl ConstantRange {
    pub(crate) fn add(&self, other: &Self) -> Self {
        with!(a = self, b = other => a.add(b).into())
    }
    pub(crate) fn sub(&self, other: &Self) -> Self {
        with!(a = self, b = other => a.add(&b.negated()).into())
    }

    /// The sums that do not wrap in the ways named.
    pub(crate) fn add_no_wrap(&self, other: &Self, nuw: bool, nsw: bool, prefer: Prefer) -> Self {
        with!(a = self, b = other => {
            let mut sum = a.add(b);
            if nsw {
                sum = sum.intersect(&a.saturating_add(b, true), prefer);
            }
            if nuw {
                sum = sum.intersect(&a.saturating_add(b, false), prefer);
            }
            sum.into()
        })
    }

    pub(crate) fn multiply(&self, other: &Self) -> Self {
        let (bits, wide) = (self.bits(), self.bits() * 2);
        if self.is_empty() || other.is_empty() {
            return Self::empty(bits);
        }
        // Any factor but zero spreads the full range over at least as many products.
        let spreads = |a: &Self, b: &Self| a.is_full() && !b.unsigned_max().is_zero();
        if spreads(self, other) || spreads(other, self) {
            return Self::full(bits);
        }
        let ([a, b], [c, d]) = (self.limits(false), other.limits(false));
        let unsigned = Self::inclusive(a.zext(wide) * c.zext(wide), b.zext(wide) * d.zext(wide));
        let unsigned = unsigned.trunc(bits);
        if with!(own = unsigned => own.lower.is_less(&own.upper, false))
            && unsigned.unsigned_max().is_non_negative()
        {
            return unsigned;
        }
        let ([a, b], [c, d]) = (self.limits(true), other.limits(true));
        let (a, b, c, d) = (a.sext(wide), b.sext(wide), c.sext(wide), d.sext(wide));
        let corners = [&a * &c, &a * &d, &b * &c, &b * &d];
        let (mut least, mut most) = (&corners[0], &corners[0]);
        for corner in &corners[1..] {
            least = if corner.slt(least) { corner } else { least };
            most = if corner.sgt(most) { corner } else { most };
        }
        let signed = Self::between(least, most).trunc(bits);
        with!(a = unsigned, b = signed => a.preferred(b, Prefer::Smallest).into())
    }

    pub(crate) fn udiv(&self, divisor: &Self) -> Self {
        let ([least, most], [least_divisor, most_divisor]) =
            (self.limits(false), divisor.limits(false));
        if self.is_empty() || divisor.is_empty() || most_divisor.is_zero() {
            return Self::empty(self.bits());
        }
        let least_divisor = least_divisor.umax(&ApInt::one(self.bits()));
        Self::inclusive(least.udiv(&most_divisor), most.udiv(&least_divisor))
    }

    /// The greater members of all pairs, or else the lesser.
    pub(crate) fn extremum(&self, other: &Self, signed: bool, is_max: bool) -> Self {
        with!(a = self, b = other => a.extremum(b, signed, is_max).into())
    }
}
