//! What a function contains, so that a pass for something rare need not look for it.
//!
//! Each instruction is counted once, and no edit gives it another of the traits that are counted.
//! Erased instructions stay counted, so the answers err only towards yes.

use std::ops::Deref;

use smallvec::SmallVec;

use super::{Body, Context, FuncMut, Function, InstId, Intrinsic, Op};
use crate::entity::Entity;

bitflags::bitflags! {
    /// Kinds of instruction.
    #[derive(Clone, Copy, Debug, Default)]
    pub(crate) struct Contents: u16 {
        const ALLOCA = 1;
        /// An atomic load, store or update.
        const ATOMIC = 1 << 1;
        /// A load of more than [`LARGE_LOAD_BYTES`].
        const LARGE_LOAD = 1 << 2;
        const FREEZE = 1 << 3;
        /// A quotient or a remainder of integers.
        const DIVISION = 1 << 4;
        /// `fadd` or `fsub`.
        const FLOAT_SUM = 1 << 5;
        const FLOAT_REMAINDER = 1 << 6;
        /// A division, or an operation on floats, with an operand or a result of more than 64 bits.
        const WIDE_ARITHMETIC = 1 << 7;
        /// `va_arg`, or a call with a variadic signature.
        const VARIADIC = 1 << 8;
        /// A `bitcast` of something other than a pointer.
        const REINTERPRETATION = 1 << 9;
    }
}

const LARGE_LOAD_BYTES: u64 = 64;
/// Only this many of the listed intrinsics are searched for one that is met again.
const RECENT_INTRINSICS: usize = 32;

#[derive(Clone, Debug, Default)]
pub(super) struct Census {
    /// The instructions with lower indices have been counted.
    counted: usize,
    contents: Contents,
    intrinsics: SmallVec<[Intrinsic; 8]>,
    assumptions: Vec<InstId>,
    /// The calls of a computed address, which may yet turn out to be that of an intrinsic.
    indirect_calls: Vec<InstId>,
}

impl Body {
    /// Whether there may be an instruction of any of these kinds.
    pub(crate) fn may_contain(&self, kinds: Contents) -> bool {
        self.census.counted < self.inst_count() || self.census.contents.intersects(kinds)
    }
}

impl<C: Deref<Target = Context>, B: Deref<Target = Body>> Function<C, B> {
    /// Whether there may be a call of an intrinsic that `is_wanted` accepts.
    pub(crate) fn may_call(&self, is_wanted: impl Fn(Intrinsic) -> bool) -> bool {
        let Census { counted, intrinsics, indirect_calls, .. } = &self.body.census;
        let resolved = indirect_calls.iter().filter_map(|&call| self.intrinsic_in_use(call));
        *counted < self.inst_count() || intrinsics.iter().copied().chain(resolved).any(is_wanted)
    }

    /// The calls of `llvm.assume` from the index `first` on, in no particular order.
    pub(crate) fn assumptions_from(&self, first: usize) -> impl Iterator<Item = InstId> {
        let Census { counted, assumptions, indirect_calls, .. } = &self.body.census;
        let listed = [assumptions, indirect_calls]
            .into_iter()
            .flat_map(move |calls| &calls[calls.partition_point(|call| call.index() < first)..]);
        let uncounted = (first.max(*counted)..self.inst_count()).map(InstId::new);
        let calls = listed.copied().chain(uncounted);
        calls.filter(|&call| self.intrinsic_in_use(call) == Some(Intrinsic::Assume))
    }

    /// An erased call has no callee to ask.
    #[inline]
    fn intrinsic_in_use(&self, inst: InstId) -> Option<Intrinsic> {
        self.parent(inst).and_then(|_| self.intrinsic(inst))
    }
}

impl FuncMut<'_> {
    /// Counts the instructions that are new. Until then the function may contain anything.
    #[inline]
    pub(crate) fn update_census(&mut self) {
        if self.census.counted < self.inst_count() {
            self.count_new_insts();
        }
    }

    fn count_new_insts(&mut self) {
        let mut census = std::mem::take(&mut self.body.census);
        for inst in (census.counted..self.inst_count()).map(InstId::new) {
            if self.parent(inst).is_some() {
                self.count(inst, &mut census);
            }
        }
        self.body.census = Census { counted: self.inst_count(), ..census };
    }

    #[inline]
    fn count(&self, inst: InstId, census: &mut Census) {
        use Op::*;
        let when = |holds, kinds| if holds { kinds } else { Contents::empty() };
        let (ty, is_wide) = (self.body[inst].ty, |ty| self.cx.scalar_bits(ty) > u64::BITS);
        let wide = |ty| when(is_wide(ty), Contents::WIDE_ARITHMETIC);
        census.contents |= match self.body[inst].op {
            Alloca { .. } => Contents::ALLOCA,
            Load(access) => {
                when(access.is_atomic(), Contents::ATOMIC)
                    | when(self.cx.store_size(ty) > LARGE_LOAD_BYTES, Contents::LARGE_LOAD)
            }
            Store(access) => when(access.is_atomic(), Contents::ATOMIC),
            AtomicRmw(..) | CmpXchg { .. } => Contents::ATOMIC,
            Freeze => Contents::FREEZE,
            UDiv | SDiv | URem | SRem => Contents::DIVISION | wide(ty),
            FAdd | FSub => Contents::FLOAT_SUM | wide(ty),
            FRem => Contents::FLOAT_REMAINDER | wide(ty),
            FMul | FDiv => wide(ty),
            FCmp(_) | FpExt | FpTrunc | UiToFp | SiToFp | FpToUi | FpToSi => {
                wide(ty) | wide(self.type_of(self.operand(inst, 0)))
            }
            BitCast => when(!self.cx.is_ptr(ty), Contents::REINTERPRETATION),
            VaArg => Contents::VARIADIC,
            Call(call) => {
                let intrinsic = self.intrinsic(inst);
                let mut recent = census.intrinsics.iter().rev().take(RECENT_INTRINSICS);
                if let Some(new) = intrinsic.filter(|new| recent.all(|known| known != new)) {
                    census.intrinsics.push(new);
                }
                let is_direct = intrinsic.is_some()
                    || self.as_global(self.callee(inst)).is_some()
                    || self.inline_asm(inst).is_some();
                if !is_direct {
                    census.indirect_calls.push(inst);
                } else if intrinsic == Some(Intrinsic::Assume) {
                    census.assumptions.push(inst);
                }
                when(self.cx.is_variadic(call.signature), Contents::VARIADIC)
            }
            _ => Contents::empty(),
        };
    }
}
