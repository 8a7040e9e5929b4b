//! Whether, and from where on, code that is not given a local object can reach it.
//!
//! LLVM: `PointerMayBeCaptured`, `EarliestEscapeAnalysis`.

use smallvec::{SmallVec, smallvec};

use super::alias::ModRef;
use super::flow::Dominance;
use crate::ir::{Attr, AttrSlot, Func, InstId, Intrinsic, Op, Use, Value};

/// The bits of `captures` for the right to read through a copy of the pointer, and to write.
const READS: u64 = 4;
const WRITES: u64 = 8;
const ALL: u64 = 0xf;

/// What the copies of a pointer allow.
#[derive(Clone, Copy)]
pub(super) struct Escape {
    pub(super) allows: ModRef,
    /// An instruction that dominates all the copying, if there is any and dominance is known.
    pub(super) first: Option<InstId>,
}

/// What a call keeps of an argument: as bits of `captures`, in its result and elsewhere.
fn captures(f: Func, Use { user, index }: Use) -> (u64, u64) {
    let sets = f.call_attrs(user, AttrSlot::Param(index));
    let bits = sets.fold(0xff, |bits, attrs| {
        bits & if attrs.has(Attr::ByVal) { 0 } else { attrs.int(Attr::Captures).unwrap_or(0xff) }
    });
    (bits & ALL, bits >> 4)
}

/// Whether a call neither writes through an argument nor keeps a copy that allows to.
pub(crate) fn only_lends_for_reading(f: Func, operand: Use) -> bool {
    let (result, other) = captures(f, operand);
    let forbids_writes = |attrs: &crate::ir::Attrs| {
        [Attr::ReadOnly, Attr::ReadNone, Attr::ByVal].iter().any(|&attr| attrs.has(attr))
    };
    operand.index < f.call_args(operand.user).len()
        && (result | other) & WRITES == 0
        && f.call_attrs(operand.user, AttrSlot::Param(operand.index)).any(forbids_writes)
}

/// Whether a call may return more of an argument than it lets escape.
pub(super) fn passes_argument_on(f: Func, call: InstId) -> bool {
    (0..f.call_args(call).len()).any(|index| {
        let (result, other) = captures(f, Use { user: call, index });
        result & !other != 0
    })
}

/// What one use keeps of a pointer, in its result and elsewhere. LLVM: `DetermineUseCaptureKind`.
fn use_captures(f: Func, operand: Use) -> (u64, u64) {
    let user = operand.user;
    match f[user].op {
        Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast | Op::Phi | Op::Select => (ALL, 0),
        Op::ICmp(_) | Op::Ret | Op::VaArg | Op::PtrToAddr => (0, 0),
        Op::Call(_) if operand.index == f.call_args(user).len() => (0, 0),
        Op::Call(_) => match f.intrinsic(user) {
            Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::Assume) => (0, 0),
            Some(Intrinsic::PtrMask) => (ALL, 0),
            _ if crate::opt::mem_loops::is_mem_intrinsic(f, user) => {
                (0, if f.is_null(f.operand(user, 3)) { 0 } else { ALL })
            }
            _ if f[user].ty == crate::ir::TypeId::VOID && !f.may_have_side_effects(user) => (0, 0),
            _ => captures(f, operand),
        },
        op => {
            let is_address = operand.index == usize::from(matches!(op, Op::Store(_)));
            (
                0,
                if is_address && op.access().is_some_and(|access| !access.volatile) {
                    0
                } else {
                    ALL
                },
            )
        }
    }
}

impl Escape {
    pub(super) fn of(f: Func, dominance: Option<&Dominance>, object: Value) -> Self {
        const MAX_USES: usize = 100;
        let mut escape = Self { allows: ModRef::empty(), first: None };
        let mut derived: SmallVec<[Value; 16]> = smallvec![object];
        let (mut done, mut uses) = (0, 0);
        while let Some(&pointer) = derived.get(done) {
            done += 1;
            for operand in f.uses(pointer) {
                uses += 1;
                if uses > MAX_USES {
                    return Self { allows: ModRef::all(), first: f.first_inst(f.entry()) };
                }
                let (result, other) = use_captures(f, operand);
                if other & READS != 0 {
                    escape.allows |= if other & WRITES != 0 { ModRef::all() } else { ModRef::READ };
                    let user = operand.user;
                    escape.first = dominance.map(|dominance| {
                        escape.first.map_or(user, |first| dominance.common_inst(&f, first, user))
                    });
                }
                if result & !other != 0 && !derived.contains(&operand.user.into()) {
                    derived.push(operand.user.into());
                }
            }
        }
        escape
    }

    /// What the copies that exist before `inst` allow; with `or_at`, also those that it makes.
    pub(super) fn before(
        self,
        f: Func,
        dominance: Option<&Dominance>,
        inst: Option<InstId>,
        or_at: bool,
    ) -> ModRef {
        let (Some(dominance), Some(first), Some(inst)) = (dominance, self.first, inst) else {
            return self.allows;
        };
        let has_escaped = if first == inst {
            or_at || dominance.may_repeat(f.block_of(inst))
        } else {
            dominance.may_reach(&f, first, inst)
        };
        if has_escaped { self.allows } else { ModRef::empty() }
    }
}
