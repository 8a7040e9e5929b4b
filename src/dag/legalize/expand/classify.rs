//! Tests of the class of a float: by a comparison where one will do, else on the bits.
//!
//! LLVM: `TargetLowering::expandIS_FPCLASS`.

use super::kind_of;
use crate::dag::legalize::Builder;
use crate::dag::{Cond, Dag, Loc, Op, Value, Vt};
use crate::num::{ApInt, Float};

bitflags::bitflags! {
    /// The bits of the mask of `llvm.is.fpclass`.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct FpClass: u32 {
        const SIGNALING_NAN = 1;
        const QUIET_NAN = 1 << 1;
        const NEG_INF = 1 << 2;
        const NEG_NORMAL = 1 << 3;
        const NEG_SUBNORMAL = 1 << 4;
        const NEG_ZERO = 1 << 5;
        const POS_ZERO = 1 << 6;
        const POS_SUBNORMAL = 1 << 7;
        const POS_NORMAL = 1 << 8;
        const POS_INF = 1 << 9;
    }
}

const NAN: FpClass = FpClass::SIGNALING_NAN.union(FpClass::QUIET_NAN);
const INF: FpClass = FpClass::NEG_INF.union(FpClass::POS_INF);
const NORMAL: FpClass = FpClass::NEG_NORMAL.union(FpClass::POS_NORMAL);
const SUBNORMAL: FpClass = FpClass::NEG_SUBNORMAL.union(FpClass::POS_SUBNORMAL);
const ZERO: FpClass = FpClass::NEG_ZERO.union(FpClass::POS_ZERO);
const TINY: FpClass = SUBNORMAL.union(ZERO);
const FINITE: FpClass = NORMAL.union(TINY);
const NEG_FINITE: FpClass =
    FpClass::NEG_NORMAL.union(FpClass::NEG_SUBNORMAL).union(FpClass::NEG_ZERO);
const POS_FINITE: FpClass = FINITE.difference(NEG_FINITE);

impl FpClass {
    /// The set to test, and whether it is the complement. LLVM: `invertFPClassTestIfSimpler`.
    fn simplest(self, by_comparison: bool) -> (FpClass, bool) {
        let rest = !self;
        let is_simple =
            [NAN, INF, NORMAL, SUBNORMAL, ZERO].iter().any(|class| class.contains(rest))
                || [FINITE, POS_FINITE, NEG_FINITE, ZERO | NAN, TINY, TINY | NAN].contains(&rest)
                || by_comparison && rest.contains(NAN) && INF.contains(rest - NAN);
        if is_simple { (rest, true) } else { (self, false) }
    }
}

impl Dag {
    /// Whether `x` is in one of the classes of `mask`, as `llvm.is.fpclass` numbers them.
    pub(crate) fn expand_fp_class(&mut self, at: Loc, vt: Vt, x: Value, mask: u32) -> Value {
        let classes = FpClass::from_bits_truncate(mask);
        if classes.is_empty() || classes.is_all() {
            return self.bool_constant(classes.is_all(), vt);
        }
        let b = Builder::at_loc(self, at);
        b.test_class_by_comparison(x, classes).unwrap_or_else(|| b.test_class_by_bits(x, classes))
    }
}

impl Builder<'_> {
    fn test_class_by_comparison(&self, x: Value, classes: FpClass) -> Option<Value> {
        let (vt, kind) = (self.vt(x), kind_of(self.vt(x)));
        if !self.env.is_legal(Op::SetCc, vt.scalar()) {
            return None;
        }
        let (classes, inverted) = classes.simplest(true);
        let test = |a, cond: Cond, b| {
            Some(self.compare(a, if inverted { cond.inverse(false) } else { cond }, b))
        };
        let with_nan = classes.contains(NAN);
        let (numbers, equal) =
            if with_nan { (classes - NAN, Cond::Ueq) } else { (classes, Cond::Oeq) };
        let flushes = vt.scalar() == Vt::F32 && self.env.f32_ftz;
        let (infinity, magnitude) = (Float::infinity(kind), || self.unary(Op::FAbs, x));
        match numbers {
            _ if numbers == if flushes { TINY } else { ZERO } => test(x, equal, self.f64(0.0, vt)),
            _ if numbers.is_empty() => test(x, Cond::Uo, x),
            INF if self.env.is_legal(Op::FAbs, vt.scalar()) => {
                test(magnitude(), equal, self.float(infinity, vt))
            }
            FpClass::POS_INF => test(x, equal, self.float(infinity, vt)),
            FpClass::NEG_INF => test(x, equal, self.float(-infinity, vt)),
            TINY if with_nan => {
                test(magnitude(), Cond::Ult, self.float(Float::smallest_normalized(kind), vt))
            }
            _ => None,
        }
    }

    /// `classes` is neither empty nor everything.
    pub(super) fn test_class_by_bits(&self, x: Value, classes: FpClass) -> Value {
        let (mut classes, inverted) = classes.simplest(false);
        let (vt, kind) = (self.vt(x).to_int(), kind_of(self.vt(x)));
        let (width, fraction_bits) = (vt.scalar_bits(), kind.precision() - 1);
        let infinity_bits = Float::infinity(kind).bitcast_to_int();
        let constant = |value| self.ap_int(value, vt);
        let bits = self.view_as(vt, x);
        let (magnitude_mask, sign) =
            (constant(ApInt::signed_max(width)), constant(ApInt::sign_mask(width)));
        let (infinity, zero) = (constant(infinity_bits.clone()), self.zero(vt));
        let magnitude = self.and(bits, magnitude_mask);
        let negative = self.compare(bits, Cond::Lt, zero);

        let mut result = None;
        let mut accept =
            |test| result = Some(result.map_or(test, |earlier| self.or(earlier, test)));
        // Ranges that span several classes come first.
        match classes & FINITE {
            FINITE => accept(self.compare(magnitude, Cond::Lt, infinity)),
            POS_FINITE => accept(self.compare(bits, Cond::Ult, infinity)),
            NEG_FINITE => accept(self.and(self.compare(magnitude, Cond::Lt, infinity), negative)),
            _ => {}
        }
        if matches!(classes & FINITE, FINITE | POS_FINITE | NEG_FINITE) {
            classes -= FINITE;
        }
        if classes.contains(TINY) {
            accept(self.compare(self.and(bits, infinity), Cond::Eq, zero));
            classes -= TINY;
        }
        match classes & ZERO {
            ZERO => accept(self.compare(magnitude, Cond::Eq, zero)),
            FpClass::POS_ZERO => accept(self.compare(bits, Cond::Eq, zero)),
            FpClass::NEG_ZERO => accept(self.compare(bits, Cond::Eq, sign)),
            _ => {}
        }
        if classes.intersects(SUBNORMAL) {
            let part = classes & SUBNORMAL;
            let value = if part == FpClass::POS_SUBNORMAL { bits } else { magnitude };
            let fractions = constant(ApInt::low_bits_set(width, fraction_bits));
            let test = self.compare(self.imm(Op::Sub, value, 1u32), Cond::Ult, fractions);
            accept(if part == FpClass::NEG_SUBNORMAL { self.and(test, negative) } else { test });
        }
        match classes & INF {
            INF => accept(self.compare(magnitude, Cond::Eq, infinity)),
            FpClass::POS_INF => accept(self.compare(bits, Cond::Eq, infinity)),
            FpClass::NEG_INF => {
                accept(self.compare(
                    bits,
                    Cond::Eq,
                    constant(&infinity_bits | ApInt::sign_mask(width)),
                ));
            }
            _ => {}
        }
        if classes.intersects(NAN) {
            let quiet = constant(&infinity_bits | ApInt::one_bit_set(width, fraction_bits - 1));
            let is_nan = || self.compare(magnitude, Cond::Gt, infinity);
            accept(match classes & NAN {
                NAN => is_nan(),
                FpClass::QUIET_NAN => self.compare(magnitude, Cond::Ge, quiet),
                _ => self.and(is_nan(), self.compare(magnitude, Cond::Lt, quiet)),
            });
        }
        if classes.intersects(NORMAL) {
            let least = ApInt::one_bit_set(width, fraction_bits);
            let above_least = self.ap_imm(Op::Sub, magnitude, least.clone());
            let test = self.compare(above_least, Cond::Ult, constant(&infinity_bits - least));
            accept(match classes & NORMAL {
                FpClass::NEG_NORMAL => self.and(test, negative),
                FpClass::POS_NORMAL => self.and(test, self.not(negative)),
                _ => test,
            });
        }
        let result = result.expect("a class to test");
        if inverted { self.not(result) } else { result }
    }
}
