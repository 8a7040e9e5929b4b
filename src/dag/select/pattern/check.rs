//! What a pattern can ask of a node. LLVM: the matcher's checks and `CheckNodePredicate`.

use crate::dag::select::intrinsic;
use crate::dag::{Cond, Dag, Flags, Op, Payload, Value, Vt};
use crate::ir::intrinsic::Nvvm;
use crate::num::Float;

#[derive(Clone, Copy)]
pub(super) enum Check {
    Is(Op),
    Calls(Nvvm),
    HasType(Vt),
    /// A `ValueType` leaf.
    NamesType(Vt),
    OneUse,

    // Constants.
    Equals(i32),
    NonNegative,
    /// A `prmt` selector that gives one byte of the first input, filled with zeros.
    ExtractsByte,
    FloatZero,
    FloatEquals(i8),
    PositiveInfinity,
    Condition(u8),
    SignedCondition,

    // Memory accesses.
    InSpace(u8),
    AccessesInt(u8),

    // What the flags and the options allow a float operation.
    MayContract,
    OneUseNoNans,
    NoSignedZeros,
    ApproximateFunction,
    ApproximateSqrt,
    /// A level of `-nvptx-prec-divf32`.
    Division(u8),
}

impl Check {
    #[inline(never)]
    pub(super) fn passes(self, dag: &Dag, value: Value) -> bool {
        let has = |flag| dag.flags(value).contains(flag);
        let float = |test: &dyn Fn(Float) -> bool| dag.const_float(value).is_some_and(test);
        match self {
            Self::Is(op) => dag.op(value) == op,
            Self::Calls(called) => intrinsic::called(dag, value.node) == Some(called),
            Self::HasType(vt) => dag.vt(value) == vt,
            Self::NamesType(vt) => dag.payload(value) == Payload::Vt(vt),
            Self::OneUse => dag.node_has_one_use(value),
            Self::Equals(expected) => dag.const_i64(value) == Some(expected.into()),
            Self::NonNegative => dag.const_i64(value).is_some_and(|value| value >= 0),
            Self::ExtractsByte => dag.const_i64(value).is_some_and(|value| value & !3 == 0x7770),
            Self::FloatZero => float(&Float::is_zero),
            Self::FloatEquals(expected) => float(&|float| float.is_exactly(expected.into())),
            Self::PositiveInfinity => float(&|float| float.is_exactly(f64::INFINITY)),
            Self::Condition(code) => dag.payload(value) == Payload::Cond(Cond::from_bits(code)),
            Self::SignedCondition => {
                matches!(dag.cond_of(value), Cond::Gt | Cond::Ge | Cond::Lt | Cond::Le)
            }
            Self::InSpace(space) => dag.mem(value).is_some_and(|mem| mem.space == u32::from(space)),
            Self::AccessesInt(bits) => {
                dag.mem(value).is_some_and(|mem| mem.vt == Vt::int(bits.into()))
            }
            Self::MayContract => dag.env.allows_fma() || has(Flags::CONTRACT),
            Self::OneUseNoNans => {
                dag.node_has_one_use(value) && (has(Flags::NO_NANS) || dag.env.no_nans)
            }
            Self::NoSignedZeros => has(Flags::NO_SIGNED_ZEROS) || dag.env.no_signed_zeros,
            Self::ApproximateFunction => has(Flags::APPROX_FUNC),
            Self::ApproximateSqrt => !dag.env.precise_sqrt(dag.flags(value)),
            Self::Division(level) => dag.env.div_precision(dag.flags(value)) as u8 == level,
        }
    }
}
