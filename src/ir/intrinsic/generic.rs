//! The intrinsics that belong to no one target.
//!
//! A signature lists the results, a colon, and the parameters. `I`, `F`, `P`, `V` and `A` each
//! introduce an overloaded type (integer, float, pointer, vector, any); a digit repeats one; `bN`
//! is `i1` in the shape of overload `N`, `eN` its element, `hN` half of it and `pN` a vector of
//! pointers as long. `!` marks an argument that must be a constant.

use crate::ir::{MemoryEffects, Nvvm};

/// The attributes that an intrinsic has, whatever its declaration says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effects {
    /// Touches no memory and may be executed speculatively.
    Pure,
    /// Returns, and touches only this memory.
    Returns(MemoryEffects),
    /// Ends the program.
    Traps,
    Unknown,
}

const PURE: Effects = Effects::Pure;
const NO_MEMORY: Effects = Effects::Returns(MemoryEffects::NONE);
const ARGUMENTS: Effects = Effects::Returns(MemoryEffects::ARGUMENTS);
const READS_ARGUMENTS: Effects =
    Effects::Returns(MemoryEffects::ARGUMENTS.intersect(MemoryEffects::READ));
const WRITES_ARGUMENTS: Effects =
    Effects::Returns(MemoryEffects::ARGUMENTS.intersect(MemoryEffects::WRITE));
const READS: Effects = Effects::Returns(MemoryEffects::READ);
const WRITES: Effects = Effects::Returns(MemoryEffects::WRITE);
const HIDDEN: Effects = Effects::Returns(MemoryEffects::INACCESSIBLE);
const WRITES_HIDDEN: Effects =
    Effects::Returns(MemoryEffects::INACCESSIBLE.intersect(MemoryEffects::WRITE));
const ARGUMENTS_OR_HIDDEN: Effects =
    Effects::Returns(MemoryEffects::ARGUMENTS.union(MemoryEffects::INACCESSIBLE));
const ANY_MEMORY: Effects = Effects::Returns(MemoryEffects::ANY);
const TRAPS: Effects = Effects::Traps;
const UNKNOWN: Effects = Effects::Unknown;

macro_rules! intrinsics {
    ($($variant:ident = $name:literal, $signature:literal, $effects:ident;)*) => {
        /// A function that LLVM defines.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Intrinsic {
            $($variant,)*
            Nvvm(Nvvm),
        }

        impl Intrinsic {
            /// The intrinsic called `llvm.<name>`, without type suffixes.
            pub(super) fn generic(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The full name, without type suffixes.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!("llvm.", $name),)*
                    Self::Nvvm(nvvm) => nvvm.name(),
                }
            }

            /// The signature and the effects. NVVM's intrinsics have their own table.
            pub(super) fn describe(self) -> (&'static str, Effects) {
                match self {
                    $(Self::$variant => ($signature, $effects),)*
                    Self::Nvvm(_) => ("", Effects::Unknown),
                }
            }
        }
    };
}

intrinsics! {
    Abs = "abs", "I : 0 i1!", PURE;
    SMax = "smax", "I : 0 0", PURE;
    SMin = "smin", "I : 0 0", PURE;
    UMax = "umax", "I : 0 0", PURE;
    UMin = "umin", "I : 0 0", PURE;
    SCmp = "scmp", "I : I 1", PURE;
    UCmp = "ucmp", "I : I 1", PURE;
    BitReverse = "bitreverse", "I : 0", PURE;
    BSwap = "bswap", "I : 0", PURE;
    CtPop = "ctpop", "I : 0", PURE;
    Ctlz = "ctlz", "I : 0 i1!", PURE;
    Cttz = "cttz", "I : 0 i1!", PURE;
    FShl = "fshl", "I : 0 0 0", PURE;
    FShr = "fshr", "I : 0 0 0", PURE;
    SAddWithOverflow = "sadd.with.overflow", "I b0 : 0 0", PURE;
    UAddWithOverflow = "uadd.with.overflow", "I b0 : 0 0", PURE;
    SSubWithOverflow = "ssub.with.overflow", "I b0 : 0 0", PURE;
    USubWithOverflow = "usub.with.overflow", "I b0 : 0 0", PURE;
    SMulWithOverflow = "smul.with.overflow", "I b0 : 0 0", PURE;
    UMulWithOverflow = "umul.with.overflow", "I b0 : 0 0", PURE;
    SAddSat = "sadd.sat", "I : 0 0", PURE;
    UAddSat = "uadd.sat", "I : 0 0", PURE;
    SSubSat = "ssub.sat", "I : 0 0", PURE;
    USubSat = "usub.sat", "I : 0 0", PURE;
    SShlSat = "sshl.sat", "I : 0 0", PURE;
    UShlSat = "ushl.sat", "I : 0 0", PURE;
    ClMul = "clmul", "I : 0 0", PURE;
    SMulFix = "smul.fix", "I : 0 0 i32!", PURE;
    UMulFix = "umul.fix", "I : 0 0 i32!", PURE;
    SMulFixSat = "smul.fix.sat", "I : 0 0 i32!", PURE;
    UMulFixSat = "umul.fix.sat", "I : 0 0 i32!", PURE;
    SDivFix = "sdiv.fix", "I : 0 0 i32!", NO_MEMORY;
    UDivFix = "udiv.fix", "I : 0 0 i32!", NO_MEMORY;
    SDivFixSat = "sdiv.fix.sat", "I : 0 0 i32!", NO_MEMORY;
    UDivFixSat = "udiv.fix.sat", "I : 0 0 i32!", NO_MEMORY;

    Sqrt = "sqrt", "F : 0", PURE;
    FAbs = "fabs", "F : 0", PURE;
    CopySign = "copysign", "F : 0 0", PURE;
    Fma = "fma", "F : 0 0 0", PURE;
    FMulAdd = "fmuladd", "F : 0 0 0", PURE;
    Floor = "floor", "F : 0", PURE;
    Ceil = "ceil", "F : 0", PURE;
    Trunc = "trunc", "F : 0", PURE;
    Rint = "rint", "F : 0", PURE;
    NearbyInt = "nearbyint", "F : 0", PURE;
    Round = "round", "F : 0", PURE;
    RoundEven = "roundeven", "F : 0", PURE;
    LRound = "lround", "I : F", PURE;
    LlRound = "llround", "I : F", PURE;
    LRint = "lrint", "I : F", PURE;
    LlRint = "llrint", "I : F", PURE;
    MinNum = "minnum", "F : 0 0", PURE;
    MaxNum = "maxnum", "F : 0 0", PURE;
    Minimum = "minimum", "F : 0 0", PURE;
    Maximum = "maximum", "F : 0 0", PURE;
    MinimumNum = "minimumnum", "F : 0 0", PURE;
    MaximumNum = "maximumnum", "F : 0 0", PURE;
    Canonicalize = "canonicalize", "F : 0", PURE;
    ArithmeticFence = "arithmetic.fence", "F : 0", PURE;
    IsFpClass = "is.fpclass", "b0 : F i32!", PURE;
    FpToSiSat = "fptosi.sat", "I : F", PURE;
    FpToUiSat = "fptoui.sat", "I : F", PURE;
    ConvertFromFp16 = "convert.from.fp16", "F : i16", NO_MEMORY;
    ConvertToFp16 = "convert.to.fp16", "i16 : F", NO_MEMORY;
    Sin = "sin", "F : 0", PURE;
    Cos = "cos", "F : 0", PURE;
    Tan = "tan", "F : 0", PURE;
    Asin = "asin", "F : 0", PURE;
    Acos = "acos", "F : 0", PURE;
    Atan = "atan", "F : 0", PURE;
    Atan2 = "atan2", "F : 0 0", PURE;
    Sinh = "sinh", "F : 0", PURE;
    Cosh = "cosh", "F : 0", PURE;
    Tanh = "tanh", "F : 0", PURE;
    SinCos = "sincos", "F 0 : 0", PURE;
    Exp = "exp", "F : 0", PURE;
    Exp2 = "exp2", "F : 0", PURE;
    Exp10 = "exp10", "F : 0", PURE;
    Log = "log", "F : 0", PURE;
    Log2 = "log2", "F : 0", PURE;
    Log10 = "log10", "F : 0", PURE;
    Pow = "pow", "F : 0 0", PURE;
    PowI = "powi", "F : 0 I", PURE;
    Ldexp = "ldexp", "F : 0 I", PURE;
    Frexp = "frexp", "F I : 0", PURE;
    Modf = "modf", "F 0 : 0", PURE;

    ReduceAdd = "vector.reduce.add", "e0 : V", PURE;
    ReduceMul = "vector.reduce.mul", "e0 : V", PURE;
    ReduceAnd = "vector.reduce.and", "e0 : V", PURE;
    ReduceOr = "vector.reduce.or", "e0 : V", PURE;
    ReduceXor = "vector.reduce.xor", "e0 : V", PURE;
    ReduceSMax = "vector.reduce.smax", "e0 : V", PURE;
    ReduceSMin = "vector.reduce.smin", "e0 : V", PURE;
    ReduceUMax = "vector.reduce.umax", "e0 : V", PURE;
    ReduceUMin = "vector.reduce.umin", "e0 : V", PURE;
    ReduceFAdd = "vector.reduce.fadd", "e0 : e0 V", PURE;
    ReduceFMul = "vector.reduce.fmul", "e0 : e0 V", PURE;
    ReduceFMax = "vector.reduce.fmax", "e0 : V", PURE;
    ReduceFMin = "vector.reduce.fmin", "e0 : V", PURE;
    ReduceFMaximum = "vector.reduce.fmaximum", "e0 : V", PURE;
    ReduceFMinimum = "vector.reduce.fminimum", "e0 : V", PURE;
    VectorReverse = "vector.reverse", "V : 0", PURE;
    VectorExtract = "vector.extract", "V : V i64!", PURE;
    VectorInsert = "vector.insert", "V : 0 V i64!", PURE;
    SpliceLeft = "vector.splice.left", "V : 0 0 i32!", PURE;
    SpliceRight = "vector.splice.right", "V : 0 0 i32!", PURE;
    Interleave = "vector.interleave2", "V : h0 h0", PURE;
    Deinterleave = "vector.deinterleave2", "h0 h0 : V", PURE;
    StepVector = "stepvector", "V :", PURE;
    ActiveLaneMask = "get.active.lane.mask", "V : I 1", PURE;
    MaskedLoad = "masked.load", "V : P b0 0", READS_ARGUMENTS;
    MaskedStore = "masked.store", ": V P b0", WRITES_ARGUMENTS;
    MaskedGather = "masked.gather", "V : p0 b0 0", READS;
    MaskedScatter = "masked.scatter", ": V p0 b0", WRITES;
    MaskedExpandLoad = "masked.expandload", "V : ptr b0 0", READS;
    MaskedCompressStore = "masked.compressstore", ": V ptr b0", WRITES_ARGUMENTS;

    Memcpy = "memcpy", ": P P I i1!", ARGUMENTS;
    MemcpyInline = "memcpy.inline", ": P P I i1!", ARGUMENTS;
    Memmove = "memmove", ": P P I i1!", ARGUMENTS;
    Memset = "memset", ": P i8 I i1!", WRITES_ARGUMENTS;
    MemsetInline = "memset.inline", ": P i8 I i1!", WRITES_ARGUMENTS;
    PtrMask = "ptrmask", "A : 0 I", PURE;
    Prefetch = "prefetch", ": P i32! i32! i32!", ARGUMENTS_OR_HIDDEN;
    StackSave = "stacksave", "P :", ANY_MEMORY;
    StackRestore = "stackrestore", ": P", ANY_MEMORY;
    VaStart = "va_start", ": P", ANY_MEMORY;
    VaEnd = "va_end", ": P", ANY_MEMORY;
    VaCopy = "va_copy", ": P 0", ANY_MEMORY;
    LifetimeStart = "lifetime.start", ": P", ARGUMENTS;
    LifetimeEnd = "lifetime.end", ": P", ARGUMENTS;
    InvariantStart = "invariant.start", "ptr : i64! P", ARGUMENTS;
    InvariantEnd = "invariant.end", ": ptr i64! P", ARGUMENTS;
    LaunderInvariantGroup = "launder.invariant.group", "P : 0", HIDDEN;
    StripInvariantGroup = "strip.invariant.group", "P : 0", PURE;
    ThreadLocalAddress = "threadlocal.address", "P : 0", PURE;
    ReturnAddress = "returnaddress", "ptr : i32!", NO_MEMORY;
    FrameAddress = "frameaddress", "P : i32!", NO_MEMORY;
    DynamicAreaOffset = "get.dynamic.area.offset", "I :", ANY_MEMORY;
    LoadRelative = "load.relative", "ptr : ptr I", READS_ARGUMENTS;

    Assume = "assume", ": i1", WRITES_HIDDEN;
    Expect = "expect", "I : 0 0", NO_MEMORY;
    ExpectWithProbability = "expect.with.probability", "I : 0 0 double!", NO_MEMORY;
    IsConstant = "is.constant", "i1 : A", NO_MEMORY;
    ObjectSize = "objectsize", "I : P i1! i1! i1!", PURE;
    NoAliasScopeDecl = "experimental.noalias.scope.decl", ": metadata", HIDDEN;
    SideEffect = "sideeffect", ":", HIDDEN;
    DoNothing = "donothing", ":", NO_MEMORY;
    Annotation = "annotation", "I : 0 P 1 i32", HIDDEN;
    PtrAnnotation = "ptr.annotation", "P : 0 P 1 i32 1", HIDDEN;
    VarAnnotation = "var.annotation", ": P P 1 i32 1", HIDDEN;
    CodeViewAnnotation = "codeview.annotation", ": metadata", HIDDEN;
    PseudoProbe = "pseudoprobe", ": i64 i64 i32 i64", HIDDEN;
    AllowRuntimeCheck = "allow.runtime.check", "i1 : metadata", HIDDEN;
    AllowUbsanCheck = "allow.ubsan.check", "i1 : i8!", HIDDEN;
    TypeTest = "type.test", "i1 : ptr metadata", PURE;
    PublicTypeTest = "public.type.test", "i1 : ptr metadata", PURE;
    WidenableCondition = "experimental.widenable.condition", "i1 :", HIDDEN;
    ExceptionTypeId = "eh.typeid.for", "i32 : P", NO_MEMORY;
    GetRounding = "get.rounding", "i32 :", HIDDEN;
    Trap = "trap", ":", TRAPS;
    UbsanTrap = "ubsantrap", ": i8!", TRAPS;
    DebugTrap = "debugtrap", ":", UNKNOWN;
    ReadCycleCounter = "readcyclecounter", "i64 :", ANY_MEMORY;
    ReadSteadyCounter = "readsteadycounter", "i64 :", ANY_MEMORY;
}
