//! What is done with each operation on each type.

use crate::dag::{Cond, Env, LoadExt, Op, Vt};

/// LLVM: `LegalizeAction`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Legal,
    /// Done in a wider type.
    Promote,
    /// Rewritten by a rule that holds on any target.
    Expand,
    /// Rewritten by a rule of this target, which may also keep the node.
    Custom,
}

use Action::{Custom, Expand, Legal, Promote};

fn legal_if(condition: bool, otherwise: Action) -> Action {
    if condition { Legal } else { otherwise }
}

fn custom_if(condition: bool) -> Action {
    legal_if(!condition, Custom)
}

/// An integer of an arithmetic register class.
fn is_word(vt: Vt) -> bool {
    matches!(vt, Vt::I16 | Vt::I32 | Vt::I64)
}

impl Env {
    /// LLVM: `isOperationLegal`.
    pub(crate) fn is_legal(&self, op: Op, vt: Vt) -> bool {
        self.has_type(vt) && self.action(op, vt) == Legal
    }

    /// LLVM: `isOperationLegalOrCustom`.
    pub(crate) fn is_legal_or_custom(&self, op: Op, vt: Vt) -> bool {
        self.has_type(vt) && matches!(self.action(op, vt), Legal | Custom)
    }

    /// LLVM: `isOperationExpand`, the opposite of `isOperationLegalOrCustomOrPromote`.
    pub(crate) fn is_expanded(&self, op: Op, vt: Vt) -> bool {
        !self.has_type(vt) || self.action(op, vt) == Expand
    }

    fn has_type(&self, vt: Vt) -> bool {
        self.is_type_legal(vt) || vt == Vt::OTHER
    }

    /// LLVM: `getOperationAction`.
    pub(crate) fn action(&self, op: Op, vt: Vt) -> Action {
        if !self.is_type_legal(vt) && !self.is_simple(vt) {
            Expand
        } else if op.is_target() {
            Custom
        } else {
            (self.integer_action(op, vt))
                .or_else(|| self.float_action(op, vt))
                .or_else(|| self.vector_action(op, vt))
                .unwrap_or_else(|| self.other_action(op, vt))
        }
    }

    #[rustfmt::skip]
    fn integer_action(&self, op: Op, vt: Vt) -> Option<Action> {
        use Op::*;
        let packed = matches!(vt, Vt::V4I8 | Vt::V2I16 | Vt::V2I32);
        let wide = matches!(vt, Vt::I32 | Vt::I64);
        Some(match op {
            Add | SMin | SMax | UMin | UMax if vt == Vt::V2I16 => custom_if(!self.has(90, 80)),
            Sub | Mul | SRem | URem | Shl | Abs if vt == Vt::V2I16 => Custom,
            Rotl | Rotr | Fshl | Fshr if vt == Vt::I64 && self.has(32, 0) => Custom,
            Ctlz | Ctpop if vt == Vt::I64 => Custom,
            Ctlz | Ctpop | CtlzZeroUndef if vt == Vt::I16 => Promote,
            Add | Sub | Mul | SDiv | UDiv | SRem | URem | MulHU | MulHS | Shl | Sra | Srl | Ctlz
            | Ctpop => legal_if(!packed, Expand),
            SMulLoHi | UMulLoHi => legal_if(!matches!(vt, Vt::I64 | Vt::V4I8 | Vt::V2I32), Expand),
            AddC | SubC | AddE | SubE if vt == Vt::I64 => legal_if(self.has(0, 43), Expand),
            AddC | SubC | AddE | SubE | BitReverse => legal_if(wide, Expand),
            SMin | SMax | UMin | UMax | Abs => legal_if(is_word(vt), Expand),
            And | Or | Xor | SignExtend | ZeroExtend | AnyExtend => {
                legal_if(vt != Vt::V2I32, Expand)
            }
            Rotl | Rotr if vt == Vt::I8 => Expand,
            Rotl | Rotr | Cttz => legal_if(!packed && !is_word(vt), Expand),
            Fshl | Fshr => legal_if(vt == Vt::I32 && self.has(32, 0), Expand),
            Bswap if vt == Vt::V2I32 => Expand,
            Bswap => custom_if(is_word(vt) || vt == Vt::V2I16),
            ShlParts | SraParts | SrlParts => custom_if(wide),
            Truncate => legal_if(vt != Vt::V2I16, Expand),
            SignExtendInReg => legal_if(!vt.is_vector() && vt.bits() >= 8, Expand),
            SAddO | UAddO | SSubO | USubO | SMulO | UMulO | SAddSat
            | UAddSat | SSubSat | USubSat | SShlSat | UShlSat | AvgFloorS | AvgFloorU | AvgCeilS
            | AvgCeilU | AbdS | AbdU | SCmp | UCmp | Parity | CttzZeroUndef
            | CtlzZeroUndef => Expand,
            _ => return None,
        })
    }

    #[rustfmt::skip]
    fn float_action(&self, op: Op, vt: Vt) -> Option<Action> {
        use Op::*;
        let (half, bfloat) = (vt.scalar() == Vt::F16, vt.scalar() == Vt::BF16);
        let packed = matches!(vt, Vt::V2F16 | Vt::V2BF16 | Vt::V2F32);
        let wide = matches!(vt, Vt::F32 | Vt::F64);
        // What happens to a 16-bit float, or a pair of them, that has no instruction.
        let emulated = if vt.is_vector() { Expand } else { Promote };
        let narrow = matches!(vt, Vt::F16 | Vt::BF16 | Vt::V2F16 | Vt::V2BF16);
        let native = |f16: (u32, u32), bf16: (u32, u32)| {
            half && self.has_f16_math() && self.has(f16.0, f16.1)
                || bfloat && self.has(bf16.0, bf16.1)
        };
        let converts_bfloat = self.has(90, 78);
        Some(match op {
            FAdd | FSub | FMul | SetCc if narrow && native((53, 0), (90, 78)) => Legal,
            // Selected as fused multiply-adds.
            FAdd | FSub | FMul if narrow && bfloat && self.has(80, 0) => Custom,
            FAdd | FSub | FMul | SetCc if narrow => emulated,
            Fma if narrow => legal_if(native((53, 0), (80, 0)), emulated),
            FAdd | FSub | FMul | Fma => legal_if(vt != Vt::V2F32 || self.has_f32x2(), Expand),
            FNeg if narrow => legal_if(native((53, 60), (80, 0)), Expand),
            FAbs if narrow => legal_if(native((53, 65), (80, 0)), emulated),
            FNeg | FAbs => legal_if(!packed, Expand),
            FDiv | FRem | FSqrt | FSin | FCos | FTanh | FRound if narrow => emulated,
            FRem | FRound | FCopySign if wide => Custom,
            FDiv | FRem | FSqrt | FSin | FCos => legal_if(!packed, Expand),
            FCopySign => legal_if(vt == Vt::F128, Expand),
            FCanonicalize if vt == Vt::BF16 || vt == Vt::F16 && !self.has_f16_math() => Promote,
            FCanonicalize => Expand,
            FExp2 if narrow => legal_if(native((75, 70), (90, 78)), emulated),
            FLog2 if narrow && self.flags.approx_log2f32 => emulated,
            FLog2 => legal_if(vt == Vt::F32 && self.flags.approx_log2f32, Expand),
            FExp2 | FTanh => legal_if(vt == Vt::F32, Expand),
            FCeil | FTrunc | FRint | FNearbyInt | FRoundEven | FFloor => match vt {
                Vt::BF16 => legal_if(converts_bfloat, Promote),
                _ => legal_if(wide || vt == Vt::F16, Expand),
            },
            FMinNum | FMaxNum | FMinimumNum | FMaximumNum if narrow => {
                legal_if(native((80, 70), (80, 70)), emulated)
            }
            FMinNum | FMaxNum | FMinimumNum | FMaximumNum => legal_if(wide, Expand),
            FMinimum | FMaximum if narrow => legal_if(native((80, 70), (80, 0)), Expand),
            FMinimum | FMaximum => legal_if(vt == Vt::F32 && self.has(80, 70), Expand),
            SetCc | SintToFp | UintToFp | FpToSint | FpToUint
                if matches!(vt, Vt::V4I8 | Vt::V2I16 | Vt::V2I32) => Expand,
            FpToSint | FpToUint if vt == Vt::I1 => Custom,
            SintToFp | UintToFp | FpToSint | FpToUint => {
                custom_if(!converts_bfloat && (is_word(vt) || matches!(vt, Vt::I1 | Vt::BF16)))
            }
            FpRound if matches!(vt, Vt::V2F16 | Vt::V2BF16) => Expand,
            FpExtend if vt == Vt::V2F32 => Expand,
            FpRound | FpExtend => custom_if(!converts_bfloat && (wide || vt == Vt::BF16)),
            Bf16ToFp => legal_if(vt != Vt::F32 || self.has(80, 71), Expand),
            FRound | IsFpClass | FPowi | FLdexp | FFrexp | FpToSintSat
            | FpToUintSat | LRound | LlRound | LRint | LlRint => Expand,
            _ => return None,
        })
    }

    #[rustfmt::skip]
    fn vector_action(&self, op: Op, vt: Vt) -> Option<Action> {
        use Op::*;
        let packed = vt.is_vector() && self.is_type_legal(vt);
        Some(match op {
            BuildVector => custom_if(packed && vt.bits() == 32),
            InsertVectorElt | VectorShuffle if vt == Vt::V4I8 => Custom,
            InsertVectorElt | VectorShuffle => {
                legal_if(!packed && !matches!(vt, Vt::V2I32 | Vt::V2F32), Expand)
            }
            ExtractVectorElt => custom_if(packed),
            VSelect => legal_if(!matches!(vt, Vt::V4I8 | Vt::V2I32 | Vt::V2F32), Expand),
            VecReduceFMax | VecReduceFMin | VecReduceFMaximum | VecReduceFMinimum
                if matches!(vt.scalar(), Vt::F32 | Vt::F64) => Custom,
            ConcatVectors | AnyExtendVectorInReg
            | VecReduceSeqFAdd | VecReduceSeqFMul | VecReduceFAdd | VecReduceFMul | VecReduceFMax
            | VecReduceFMin | VecReduceFMaximum | VecReduceFMinimum | VecReduceAdd | VecReduceMul
            | VecReduceAnd | VecReduceOr | VecReduceXor | VecReduceSMax | VecReduceSMin
            | VecReduceUMax | VecReduceUMin => Expand,
            _ => return None,
        })
    }

    fn other_action(&self, op: Op, vt: Vt) -> Action {
        use Op::*;
        let loose_vector = || vt.is_vector() && vt.bits() <= 256 && !self.is_type_legal(vt);
        match op {
            Load | Store => custom_if(
                matches!(vt, Vt::I1 | Vt::I128 | Vt::F128) || vt == Vt::int(256) || loose_vector(),
            ),
            MaskedLoad => custom_if(loose_vector()),
            MaskedStore if loose_vector() => Custom,
            MaskedStore | AtomicCmpSwapWithSuccess => Expand,
            ConstantFp => legal_if(vt != Vt::F128, Expand),
            Select => custom_if(vt == Vt::I1),
            BrJt => legal_if(self.has(30, 60), Expand),
            SelectCc => legal_if(
                !self.is_type_legal(vt) && !matches!(vt, Vt::I8 | Vt::V2I32 | Vt::V2F32),
                Expand,
            ),
            Bitcast => custom_if(vt == Vt::V2I8),
            AddrSpaceCast | DynamicStackAlloc => custom_if(matches!(vt, Vt::I32 | Vt::I64)),
            StackSave | StackRestore => custom_if(vt == Vt::OTHER),
            CopyToReg | CopyFromReg | AtomicCmpSwap => custom_if(vt == Vt::I128),
            AtomicSwap if vt.is_float() => Promote,
            AtomicSwap => custom_if(vt == Vt::I128),
            AtomicLoadSub => legal_if(!matches!(vt, Vt::I32 | Vt::I64), Expand),
            IntrinsicWoChain | IntrinsicWChain | IntrinsicVoid => {
                custom_if(vt == Vt::OTHER || !self.is_type_legal(vt))
            }
            _ => Legal,
        }
    }

    /// What is done with a load of `memory` that is extended to `vt`. LLVM: `getLoadExtAction`.
    pub(crate) fn load_ext_action(&self, ext: LoadExt, vt: Vt, memory: Vt) -> Action {
        if !self.is_simple(vt) || !self.is_simple(memory) {
            Expand
        } else if vt.is_float() {
            legal_if(ext != LoadExt::Any, Expand)
        } else if memory == Vt::I1 {
            Promote
        } else if narrows_pair(vt, memory) {
            Expand
        } else if ext == LoadExt::Any && self.is_type_legal(vt) {
            Custom
        } else {
            legal_if(ext == LoadExt::Sign || !is_part_of_byte(memory), Expand)
        }
    }

    /// LLVM: `isLoadExtLegal`.
    pub(crate) fn is_load_ext_legal(&self, ext: LoadExt, vt: Vt, memory: Vt) -> bool {
        self.load_ext_action(ext, vt, memory) == Legal
    }

    /// Whether a `vt` can be stored as a narrower `memory`. LLVM: `isTruncStoreLegal`.
    pub(crate) fn is_trunc_store_legal(&self, vt: Vt, memory: Vt) -> bool {
        self.is_type_legal(vt)
            && self.is_simple(memory)
            && vt.is_int()
            && !is_part_of_byte(memory)
            && !narrows_pair(vt, memory)
    }

    /// LLVM: `isCondCodeLegal`. Predicates cannot be ordered.
    pub(crate) fn is_cond_legal(&self, cond: Cond, vt: Vt) -> bool {
        vt != Vt::I1 || !(cond.is_signed() || cond.is_unsigned() || cond.is_equality())
    }
}

fn is_part_of_byte(vt: Vt) -> bool {
    !vt.is_vector() && vt.bits() < 8
}

fn narrows_pair(vt: Vt, memory: Vt) -> bool {
    matches!((vt, memory), (Vt::V2I16 | Vt::V2I32, Vt::V2I8) | (Vt::V2I32, Vt::V2I16))
}
