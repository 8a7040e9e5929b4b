//! Operations, their flags, and the values they work on.

use std::mem::discriminant;

use super::{Align, AttrList, ConstId, MdId, Symbol, TypeId};

entity!(
    /// An instruction of one function: `body[inst]` is its [`super::Inst`].
    pub(crate) struct InstId, "inst"
);
entity!(
    /// A basic block of one function.
    pub(crate) struct BlockId, "bb"
);
entity!(
    /// The interned indices of `extractvalue` or `insertvalue`: `&cx[indices]` is a `&[u32]`.
    pub(crate) struct Indices, "indices"
);
entity!(
    /// An interned shuffle mask: `&cx[mask]` is a `&[i32]`, with -1 for a poison lane.
    pub(crate) struct Mask, "mask"
);

entity!(
    /// The interned tags of operand bundles, each with the number of its operands.
    pub(crate) struct Bundles, "bundles"
);

/// An operand. Constants are interned, so `==` is LLVM's pointer equality.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Value {
    Inst(InstId),
    /// A parameter, by position.
    Arg(u32),
    /// A constant, the address of a global, or inline assembly.
    Const(ConstId),
    Block(BlockId),
    Metadata(MdId),
}

impl Value {
    pub(crate) fn as_inst(self) -> Option<InstId> {
        if let Self::Inst(inst) = self { Some(inst) } else { None }
    }

    pub(crate) fn as_const(self) -> Option<ConstId> {
        if let Self::Const(constant) = self { Some(constant) } else { None }
    }

    pub(crate) fn as_block(self) -> Option<BlockId> {
        if let Self::Block(block) = self { Some(block) } else { None }
    }

    pub(crate) fn is_const(self) -> bool {
        matches!(self, Self::Const(_))
    }
}

impl From<InstId> for Value {
    fn from(inst: InstId) -> Self {
        Self::Inst(inst)
    }
}

impl From<ConstId> for Value {
    fn from(constant: ConstId) -> Self {
        Self::Const(constant)
    }
}

impl From<BlockId> for Value {
    fn from(block: BlockId) -> Self {
        Self::Block(block)
    }
}

/// What an instruction or a constant expression does. Operands are listed in brackets.
#[derive(Clone, Copy, Debug, Eq, Hash)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "equality means what the derived one would")]
pub(crate) enum Op {
    /// `[]` or `[value]`
    Ret,
    /// `[target]`
    Br,
    /// `[condition, if true, if false]`
    CondBr,
    /// `[value, default, case 0, target 0, case 1, target 1, ...]`
    Switch,
    Unreachable,

    FNeg,
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,

    Trunc,
    ZExt,
    SExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    FpTrunc,
    FpExt,
    PtrToInt,
    PtrToAddr,
    IntToPtr,
    BitCast,
    AddrSpaceCast,

    /// `[count]`
    Alloca {
        allocated: TypeId,
        align: Align,
    },
    /// `[pointer]`
    Load(Access),
    /// `[value, pointer]`
    Store(Access),
    /// `[pointer, indices...]`, with the source element type.
    Gep(TypeId),
    Fence {
        ordering: Ordering,
        scope: SyncScope,
    },
    /// `[pointer, expected, new]`
    CmpXchg {
        access: Access,
        failure: Ordering,
        weak: bool,
    },
    /// `[pointer, value]`
    AtomicRmw(RmwOp, Access),

    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    /// The incoming values; [`super::Body::incoming`] pairs them with their blocks.
    Phi,
    /// `[condition, if true, if false]`
    Select,
    Freeze,
    /// `[arguments..., callee]`
    Call(Call),
    /// `[list]`
    VaArg,
    /// `[vector, index]`
    ExtractElement,
    /// `[vector, element, index]`
    InsertElement,
    /// `[left, right]`
    ShuffleVector(Mask),
    /// `[aggregate]`
    ExtractValue(Indices),
    /// `[aggregate, member]`
    InsertValue(Indices),
}

/// Written out so that it is always inlined: nearly every comparison is with a known operation,
/// and then tests one byte.
impl PartialEq for Op {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        use Op::*;
        let has_fields = matches!(
            other,
            Alloca { .. }
                | Load(_)
                | Store(_)
                | Gep(_)
                | Fence { .. }
                | CmpXchg { .. }
                | AtomicRmw(..)
                | ICmp(_)
                | FCmp(_)
                | Call(_)
                | ShuffleVector(_)
                | ExtractValue(_)
                | InsertValue(_)
        );
        discriminant(self) == discriminant(other) && (!has_fields || self.has_same_fields(other))
    }
}

impl Op {
    fn has_same_fields(&self, other: &Self) -> bool {
        use Op::*;
        match (*self, *other) {
            (Alloca { allocated: a, align: b }, Alloca { allocated: c, align: d }) => {
                (a, b) == (c, d)
            }
            (Load(a), Load(b)) | (Store(a), Store(b)) => a == b,
            (Gep(a), Gep(b)) => a == b,
            (Fence { ordering: a, scope: b }, Fence { ordering: c, scope: d }) => (a, b) == (c, d),
            (
                CmpXchg { access: a, failure: b, weak: c },
                CmpXchg { access: d, failure: e, weak: f },
            ) => (a, b, c) == (d, e, f),
            (AtomicRmw(a, b), AtomicRmw(c, d)) => (a, b) == (c, d),
            (ICmp(a), ICmp(b)) => a == b,
            (FCmp(a), FCmp(b)) => a == b,
            (Call(a), Call(b)) => a == b,
            (ShuffleVector(a), ShuffleVector(b)) => a == b,
            (ExtractValue(a), ExtractValue(b)) | (InsertValue(a), InsertValue(b)) => a == b,
            _ => false,
        }
    }

    pub(crate) fn is_terminator(self) -> bool {
        matches!(self, Self::Ret | Self::Br | Self::CondBr | Self::Switch | Self::Unreachable)
    }

    pub(crate) fn is_int_binary(self) -> bool {
        use Op::*;
        matches!(self, Add | Sub | Mul | UDiv | SDiv | URem | SRem | And | Or | Xor)
            || self.is_shift()
    }

    pub(crate) fn is_float_binary(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem)
    }

    pub(crate) fn is_binary(self) -> bool {
        self.is_int_binary() || self.is_float_binary()
    }

    pub(crate) fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr)
    }

    pub(crate) fn is_cast(self) -> bool {
        use Op::*;
        matches!(self, Trunc | ZExt | SExt | FpToUi | FpToSi | UiToFp | SiToFp | FpTrunc | FpExt)
            || matches!(self, PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast)
    }

    /// Whether it is a binary operator whose operands may be swapped.
    pub(crate) fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | FAdd | FMul)
    }

    /// How a load, a store or an atomic update reaches memory.
    pub(crate) fn access(self) -> Option<Access> {
        match self {
            Self::Load(access) | Self::Store(access) => Some(access),
            Self::CmpXchg { access, .. } | Self::AtomicRmw(_, access) => Some(access),
            _ => None,
        }
    }

    /// The opcode as LLVM's text spells it.
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Ret => "ret",
            Self::Br | Self::CondBr => "br",
            Self::Switch => "switch",
            Self::Unreachable => "unreachable",
            Self::FNeg => "fneg",
            Self::Add => "add",
            Self::Sub => "sub",
            Self::Mul => "mul",
            Self::UDiv => "udiv",
            Self::SDiv => "sdiv",
            Self::URem => "urem",
            Self::SRem => "srem",
            Self::Shl => "shl",
            Self::LShr => "lshr",
            Self::AShr => "ashr",
            Self::And => "and",
            Self::Or => "or",
            Self::Xor => "xor",
            Self::FAdd => "fadd",
            Self::FSub => "fsub",
            Self::FMul => "fmul",
            Self::FDiv => "fdiv",
            Self::FRem => "frem",
            Self::Trunc => "trunc",
            Self::ZExt => "zext",
            Self::SExt => "sext",
            Self::FpToUi => "fptoui",
            Self::FpToSi => "fptosi",
            Self::UiToFp => "uitofp",
            Self::SiToFp => "sitofp",
            Self::FpTrunc => "fptrunc",
            Self::FpExt => "fpext",
            Self::PtrToInt => "ptrtoint",
            Self::PtrToAddr => "ptrtoaddr",
            Self::IntToPtr => "inttoptr",
            Self::BitCast => "bitcast",
            Self::AddrSpaceCast => "addrspacecast",
            Self::Alloca { .. } => "alloca",
            Self::Load(_) => "load",
            Self::Store(_) => "store",
            Self::Gep(_) => "getelementptr",
            Self::Fence { .. } => "fence",
            Self::CmpXchg { .. } => "cmpxchg",
            Self::AtomicRmw(..) => "atomicrmw",
            Self::ICmp(_) => "icmp",
            Self::FCmp(_) => "fcmp",
            Self::Phi => "phi",
            Self::Select => "select",
            Self::Freeze => "freeze",
            Self::Call(_) => "call",
            Self::VaArg => "va_arg",
            Self::ExtractElement => "extractelement",
            Self::InsertElement => "insertelement",
            Self::ShuffleVector(_) => "shufflevector",
            Self::ExtractValue(_) => "extractvalue",
            Self::InsertValue(_) => "insertvalue",
        }
    }
}

bitflags::bitflags! {
    /// The promises that an instruction makes about its operands and result.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Flags: u16 {
        /// Also on `trunc` and `getelementptr`.
        const NUW = 1 << 0;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        const NUSW = 1 << 6;
        /// Includes [`Self::NUSW`], which it implies: test it with `contains`.
        const INBOUNDS = 1 << 7 | 1 << 6;
        const REASSOC = 1 << 8;
        const NNAN = 1 << 9;
        const NINF = 1 << 10;
        const NSZ = 1 << 11;
        const ARCP = 1 << 12;
        const CONTRACT = 1 << 13;
        const AFN = 1 << 14;
        /// All the fast-math flags.
        const FAST = 0x7f << 8;
    }
}

/// The manner of a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub(crate) align: Align,
    pub(crate) volatile: bool,
    pub(crate) ordering: Ordering,
    pub(crate) scope: SyncScope,
}

impl Access {
    /// An access that is neither volatile nor atomic.
    pub(crate) fn plain(align: Align) -> Self {
        Self { align, volatile: false, ordering: Ordering::NotAtomic, scope: SyncScope::System }
    }

    pub(crate) fn is_atomic(self) -> bool {
        self.ordering != Ordering::NotAtomic
    }

    pub(crate) fn is_simple(self) -> bool {
        !self.volatile && !self.is_atomic()
    }
}

keywords! {
    /// How an atomic operation orders other accesses.
    #[non_exhaustive]
    pub enum Ordering {
        NotAtomic = "notatomic", Unordered = "unordered", Monotonic = "monotonic",
        Acquire = "acquire", Release = "release", AcqRel = "acq_rel", SeqCst = "seq_cst",
    }
}

/// The threads with which an atomic operation synchronizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SyncScope {
    System,
    SingleThread,
    Block,
    Cluster,
    Device,
    /// One that NVPTX does not know.
    Other(Symbol),
}

impl SyncScope {
    pub(super) const NAMED: [(Self, &str); 5] = [
        (Self::System, ""),
        (Self::SingleThread, "singlethread"),
        (Self::Block, "block"),
        (Self::Cluster, "cluster"),
        (Self::Device, "device"),
    ];
}

keywords! {
    /// The update that `atomicrmw` makes.
    #[non_exhaustive]
    pub enum RmwOp {
        Xchg = "xchg", Add = "add", Sub = "sub", And = "and", Nand = "nand", Or = "or",
        Xor = "xor", Max = "max", Min = "min", UMax = "umax", UMin = "umin", FAdd = "fadd",
        FSub = "fsub", FMax = "fmax", FMin = "fmin", FMaximum = "fmaximum", FMinimum = "fminimum",
        UIncWrap = "uinc_wrap", UDecWrap = "udec_wrap", USubCond = "usub_cond",
        USubSat = "usub_sat",
    }
}

impl RmwOp {
    pub(crate) fn is_float(self) -> bool {
        (Self::FAdd..=Self::FMinimum).contains(&self)
    }
}

keywords! {
    /// A comparison of integers or pointers.
    pub enum IntPredicate {
        Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
    }
}

impl IntPredicate {
    /// In the order of LLVM's numbers, which start at 32.
    pub(crate) const ALL: [Self; 10] = {
        use IntPredicate::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
    };

    /// The predicate that holds exactly when this one does not.
    pub(crate) fn inverse(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The predicate that gives the same result for swapped operands.
    pub(crate) fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    pub(crate) fn is_equality(self) -> bool {
        self <= Self::Ne
    }

    pub(crate) fn is_signed(self) -> bool {
        self >= Self::Sgt
    }
}

keywords! {
    /// A comparison of floats. As a number, its bits say: equal, greater, less, unordered.
    pub enum FloatPredicate {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole",
        One = "one", Ord = "ord", Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge",
        Ult = "ult", Ule = "ule", Une = "une", True = "true",
    }
}

impl FloatPredicate {
    /// In the order of LLVM's numbers.
    pub(crate) const ALL: [Self; 16] = {
        use FloatPredicate::*;
        [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True]
    };

    /// The predicate that holds exactly when this one does not.
    pub(crate) fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 15]
    }

    /// The predicate that gives the same result for swapped operands.
    pub(crate) fn swapped(self) -> Self {
        let bits = self as usize;
        Self::ALL[bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1]
    }
}

/// What a call says besides its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    /// A function type.
    pub(crate) signature: TypeId,
    pub(crate) attrs: AttrList,
    pub(crate) convention: CallingConv,
    pub(crate) tail: Option<TailCall>,
    /// Only `llvm.assume` has any. Their operands follow its argument.
    pub(crate) bundles: Option<Bundles>,
}

impl Call {
    /// A call with the default convention and no attributes.
    pub(crate) fn plain(signature: TypeId) -> Self {
        Self {
            signature,
            attrs: AttrList::default(),
            convention: CallingConv::C,
            tail: None,
            bundles: None,
        }
    }
}

keywords! {
    /// A request about tail calls.
    pub(crate) enum TailCall { Tail = "tail", MustTail = "musttail", NoTail = "notail" }
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct CallingConv(pub(crate) u16);

impl CallingConv {
    pub(crate) const C: Self = Self(0);
    pub(crate) const PTX_KERNEL: Self = Self(71);

    pub(super) const NAMED: [(Self, &str); 22] = [
        (Self::C, "ccc"),
        (Self(8), "fastcc"),
        (Self(9), "coldcc"),
        (Self(10), "ghccc"),
        (Self(13), "anyregcc"),
        (Self(14), "preserve_mostcc"),
        (Self(15), "preserve_allcc"),
        (Self(16), "swiftcc"),
        (Self(17), "cxx_fast_tlscc"),
        (Self(18), "tailcc"),
        (Self(20), "swifttailcc"),
        (Self(21), "preserve_nonecc"),
        (Self(64), "x86_stdcallcc"),
        (Self(65), "x86_fastcallcc"),
        (Self(70), "x86_thiscallcc"),
        (Self::PTX_KERNEL, "ptx_kernel"),
        (Self(72), "ptx_device"),
        (Self(75), "spir_func"),
        (Self(76), "spir_kernel"),
        (Self(78), "x86_64_sysvcc"),
        (Self(79), "win64cc"),
        (Self(91), "amdgpu_kernel"),
    ];
}
