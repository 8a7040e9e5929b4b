//! The operations of DAG nodes. Operands are in LLVM's order, and names follow LLVM's `ISD` and
//! `NVPTXISD`.

bitflags::bitflags! {
    /// LLVM: `SDNodeFlags`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Flags: u16 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NON_NEG = 1 << 4;
        const NO_NANS = 1 << 5;
        const NO_INFS = 1 << 6;
        const NO_SIGNED_ZEROS = 1 << 7;
        const RECIPROCAL = 1 << 8;
        const CONTRACT = 1 << 9;
        const APPROX_FUNC = 1 << 10;
        const REASSOC = 1 << 11;
        const UNPREDICTABLE = 1 << 13;
        const SAME_SIGN = 1 << 14;
        const IN_BOUNDS = 1 << 15;
    }
}

impl Flags {
    pub(crate) const NONE: Flags = Flags::empty();
    pub(crate) const NO_WRAP: Flags = Flags::NUW.union(Flags::NSW);
    pub(crate) const FAST_MATH: Flags = Flags::NO_NANS
        .union(Flags::NO_INFS)
        .union(Flags::NO_SIGNED_ZEROS)
        .union(Flags::RECIPROCAL)
        .union(Flags::CONTRACT)
        .union(Flags::APPROX_FUNC)
        .union(Flags::REASSOC);
    pub(crate) const POISON_GENERATING: Flags = Flags::NO_WRAP
        .union(Flags::EXACT)
        .union(Flags::DISJOINT)
        .union(Flags::NON_NEG)
        .union(Flags::NO_NANS)
        .union(Flags::NO_INFS)
        .union(Flags::SAME_SIGN)
        .union(Flags::IN_BOUNDS);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u16)]
#[rustfmt::skip]
pub(crate) enum Op {
    Deleted, EntryToken, TokenFactor, MergeValues, Handle,
    /// A selected instruction; the payload has its opcode.
    Machine,

    // Leaves. `Target*` forms are immediates of an instruction and are never selected.
    Undef, Poison, Constant, ConstantFp, GlobalAddress, FrameIndex, JumpTable, ExternalSymbol,
    TargetConstant, TargetConstantFp, TargetGlobalAddress, TargetFrameIndex,
    TargetExternalSymbol, BasicBlock, Register, ValueType, CondCode,

    // `(chain, register, value[, glue])` and `(chain, register[, glue])`.
    CopyToReg, CopyFromReg,
    AssertSext, AssertZext, AssertAlign, AssertNoFpClass, Freeze, ExtractElement, BuildPair,
    // The intrinsic's number is a `TargetConstant`, first after any chain.
    IntrinsicWoChain, IntrinsicWChain, IntrinsicVoid,

    Add, Sub, Mul, SDiv, UDiv, SRem, URem, SMulLoHi, UMulLoHi, MulHU, MulHS,
    CarryFalse, AddC, SubC, AddE, SubE,
    SAddO, UAddO, SSubO, USubO, SMulO, UMulO,
    SAddSat, UAddSat, SSubSat, USubSat, SShlSat, UShlSat,
    AvgFloorS, AvgFloorU, AvgCeilS, AvgCeilU, AbdS, AbdU, SMin, SMax, UMin, UMax, SCmp, UCmp, Abs,
    And, Or, Xor, Shl, Sra, Srl, Rotl, Rotr, Fshl, Fshr, ShlParts, SraParts, SrlParts,
    Bswap, BitReverse, Cttz, Ctlz, Ctpop, Parity, CttzZeroUndef, CtlzZeroUndef,
    Select, VSelect, SelectCc, SetCc,
    SignExtend, ZeroExtend, AnyExtend, Truncate, SignExtendInReg, Bitcast, AddrSpaceCast,

    FAdd, FSub, FMul, FDiv, FRem, Fma, FNeg, FAbs, FCopySign, FCanonicalize, IsFpClass,
    /// An `FMul` that no rule folds away. LLVM: `STRICT_FMUL`.
    StrictFMul,
    FSqrt, FSin, FCos, FTanh, FPow, FPowi, FLdexp, FFrexp, FLog2, FExp2,
    FCeil, FTrunc, FRint, FNearbyInt, FRound, FRoundEven, FFloor, LRound, LlRound, LRint, LlRint,
    FMinNum, FMaxNum, FMinimum, FMaximum, FMinimumNum, FMaximumNum,
    SintToFp, UintToFp, FpToSint, FpToUint, FpToSintSat, FpToUintSat, FpExtend,
    /// `(value, TargetConstant 1 if the value is known to survive, else 0)`
    FpRound,
    Bf16ToFp,

    BuildVector, InsertVectorElt, ExtractVectorElt, ConcatVectors, InsertSubvector,
    ExtractSubvector, VectorShuffle, ScalarToVector,
    AnyExtendVectorInReg,
    VecReduceSeqFAdd, VecReduceSeqFMul, VecReduceFAdd, VecReduceFMul, VecReduceFMax, VecReduceFMin,
    VecReduceFMaximum, VecReduceFMinimum, VecReduceAdd, VecReduceMul, VecReduceAnd, VecReduceOr,
    VecReduceXor, VecReduceSMax, VecReduceSMin, VecReduceUMax, VecReduceUMin,

    /// `(chain, pointer, undef)` to `(value, chain)`
    Load,
    /// `(chain, value, pointer, undef)`
    Store,
    /// `(chain, pointer, undef, mask, pass-through)`
    MaskedLoad,
    /// `(chain, value, pointer, undef, mask)`
    MaskedStore,
    /// `(chain, ordering, scope)`
    AtomicFence,
    /// `(chain, pointer)`
    AtomicLoad,
    /// `(chain, value, pointer)`
    AtomicStore,
    // `(chain, pointer, value...)`
    AtomicCmpSwap, AtomicCmpSwapWithSuccess, AtomicSwap, AtomicLoadAdd, AtomicLoadSub,
    AtomicLoadAnd, AtomicLoadOr, AtomicLoadXor, AtomicLoadMin, AtomicLoadMax, AtomicLoadUMin,
    AtomicLoadUMax, AtomicLoadFAdd, AtomicLoadUIncWrap, AtomicLoadUDecWrap,

    Br, BrCond, BrJt, InlineAsm, CallSeqStart, CallSeqEnd, Trap, DebugTrap,
    DynamicStackAlloc, StackSave, StackRestore,
    LifetimeStart, LifetimeEnd, ReadCycleCounter, ReadSteadyCounter,

    // NVPTX's own nodes. `Nv` marks those whose name a generic node has too.
    LoadV2, LoadV4, LoadV8, NvMaskedLoad, LduV2, LduV4, StoreV2, StoreV4, StoreV8,
    AtomicCmpSwapB128, AtomicSwapB128, SetpF16x2, SetpBf16x2, UnpackVector, NvBuildVector,
    Bfi, Prmt, ShlClamp, SrlClamp, MulWideSigned, MulWideUnsigned,
    #[expect(dead_code, reason = "only the pattern table names it")] FshlClamp,
    #[expect(dead_code, reason = "only the pattern table names it")] FshrClamp,
    NvFCopySign, FMaxNum3, FMinNum3, FMaximum3, FMinimum3,
    NvDynamicStackAlloc, NvStackSave, NvStackRestore,
    Call, CallPrototype, DeclareArrayParam, DeclareScalarParam, MoveParam, ProxyReg, Return,
}

impl Op {
    /// LLVM: `TargetLoweringBase::isCommutativeBinOp`.
    #[rustfmt::skip]
    #[inline(always)]
    pub(crate) fn is_commutative(self) -> bool {
        use Op::*;
        matches!(
            self,
            Add | SMin | SMax | UMin | UMax | Mul | MulHU | MulHS | SMulLoHi | UMulLoHi | FAdd
                | FMul | And | Or | Xor | SAddO | UAddO | AddC | AddE | SAddSat | UAddSat | FMinNum
                | FMaxNum | FMinimum | FMaximum | FMinimumNum
                | FMaximumNum | AvgFloorS | AvgFloorU | AvgCeilS | AvgCeilU | AbdS | AbdU
        )
    }

    /// LLVM: `TargetLoweringBase::isBinOp`.
    #[rustfmt::skip]
    pub(crate) fn is_binary(self) -> bool {
        use Op::*;
        self.is_commutative()
            || matches!(
                self,
                Sub | Shl | Srl | Sra | Rotl | Rotr | SDiv | UDiv | SRem | URem | SSubSat | USubSat
                    | FSub | FDiv | FRem
            )
    }

    pub(crate) fn is_logic(self) -> bool {
        matches!(self, Op::And | Op::Or | Op::Xor)
    }

    pub(crate) fn is_extend(self) -> bool {
        matches!(self, Op::SignExtend | Op::ZeroExtend | Op::AnyExtend)
    }

    /// On vectors, each lane of the result depends only on that lane of the operands.
    pub(crate) fn is_lanewise(self) -> bool {
        use Op::*;
        let is_arithmetic = (Add as u8..=Bf16ToFp as u8).contains(&(self as u8)) && self != Bitcast;
        is_arithmetic || matches!(self, Freeze | AssertSext | AssertZext | AssertNoFpClass)
    }

    /// One of NVPTX's own nodes.
    pub(crate) fn is_target(self) -> bool {
        self as u16 >= Op::LoadV2 as u16
    }
}
