//! Where poison comes from, where it goes, and what may run speculatively. LLVM: `ValueTracking`.

use smallvec::SmallVec;

use super::Facts;
use crate::entity::Entity;
use crate::ir::{
    Attr, AttrSlot, CallPromises, Const, Flags, Func, FuncMut, InstId, Intrinsic, Op, Value,
};

const MAX_DEPTH: u32 = 6;

/// The attachments whose violation gives poison.
const POISON_METADATA: [&str; 3] = ["range", "nonnull", "align"];
const POISON_ATTRS: [Attr; 3] = [Attr::Range, Attr::Align, Attr::NonNull];
/// The flags whose violation gives poison.
pub(crate) const POISON_FLAGS: Flags =
    Flags::FAST.complement().union(Flags::NNAN).union(Flags::NINF);

/// LLVM: `Instruction::hasPoisonGeneratingAnnotations`.
pub(crate) fn has_poison_annotations(f: Func, inst: InstId) -> bool {
    f[inst].flags.intersects(POISON_FLAGS)
        || POISON_METADATA.iter().any(|kind| f.metadata(inst, kind).is_some())
        || matches!(f[inst].op, Op::Call(call) if POISON_ATTRS.iter().any(|&attr| f.cx.ret_attrs(call.attrs).has(attr)))
}

/// LLVM: `Instruction::dropPoisonGeneratingAnnotations`.
pub(crate) fn drop_poison_annotations(f: &mut FuncMut, inst: InstId) {
    let inst = &mut f.body[inst];
    inst.flags -= POISON_FLAGS;
    inst.metadata = f.cx.filter_attachments(inst.metadata, |kind| !POISON_METADATA.contains(&kind));
    if let Op::Call(call) = &mut inst.op {
        call.attrs = f.cx.edit_attrs(call.attrs, AttrSlot::Return, |attrs| {
            POISON_ATTRS.iter().for_each(|&attr| attrs.remove(attr));
        });
    }
}

/// Integer intrinsics that give poison for a poison operand, and otherwise only if a flag operand asks for it.
fn is_plain_arithmetic(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(intrinsic, SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow)
        || matches!(
            intrinsic,
            SMulWithOverflow | UMulWithOverflow | SAddSat | UAddSat | SSubSat | USubSat
        )
        || matches!(intrinsic, SMax | SMin | UMax | UMin | SCmp | UCmp | Abs)
        || matches!(intrinsic, CtPop | Ctlz | Cttz | BitReverse | BSwap)
}

/// Whether `inst` is poison whenever its operand `index` is.
pub(crate) fn propagates_poison(f: Func, inst: InstId, index: usize) -> bool {
    match f[inst].op {
        Op::Select => index == 0,
        Op::Call(_) => f.intrinsic(inst).is_some_and(is_plain_arithmetic),
        Op::ICmp(_) | Op::FCmp(_) | Op::Gep(_) | Op::FNeg => true,
        op => op.is_binary() || op.is_cast(),
    }
}

/// Whether the operation itself, its annotations aside, can make poison of well-defined operands.
pub(crate) fn can_create_poison(f: Func, inst: InstId) -> bool {
    let exceeds = |index: usize, limit: u64| {
        f.as_u64(f.operand(inst, index)).is_none_or(|value| value >= limit)
    };
    let lanes = || f.cx.member_count(f.type_of(f.operand(inst, 0)));
    match f[inst].op {
        Op::Shl | Op::LShr | Op::AShr => exceeds(1, f.cx.scalar_bits(f[inst].ty).into()),
        Op::FpToSi | Op::FpToUi | Op::AddrSpaceCast => true,
        Op::Call(_) => match f.intrinsic(inst) {
            Some(Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz) => exceeds(1, 1),
            Some(Intrinsic::FShl | Intrinsic::FShr) => false,
            Some(intrinsic) if is_plain_arithmetic(intrinsic) => false,
            _ => !returns(f, inst, Attr::NoUndef) && !f.call_has(inst, Attr::NoCreateUndefOrPoison),
        },
        Op::ExtractElement => exceeds(1, lanes()),
        Op::InsertElement => exceeds(2, lanes()),
        Op::ShuffleVector(mask) => f.cx[mask].contains(&-1),
        Op::FNeg | Op::Phi | Op::Select | Op::Freeze | Op::ICmp(_) | Op::FCmp(_) | Op::Gep(_) => {
            false
        }
        Op::ExtractValue(_) | Op::InsertValue(_) => false,
        op => !op.is_binary() && !op.is_cast(),
    }
}

fn returns(f: Func, call: InstId, attr: Attr) -> bool {
    f.call_attrs(call, AttrSlot::Return).any(|attrs| attrs.has(attr))
}

/// LLVM: `isGuaranteedNotToBePoison`.
pub(crate) fn is_never_poison(f: Func, value: Value) -> bool {
    Facts::new(f).is_never_poison(value)
}

/// LLVM: `isGuaranteedNotToBeUndefOrPoison`.
pub(crate) fn is_never_undef_or_poison(f: Func, value: Value) -> bool {
    Facts::new(f).is_never_undef_or_poison(value)
}

/// Whether `other` is poison whenever `value` is. LLVM: `impliesPoison`.
pub(crate) fn implies_poison(f: Func, value: Value, other: Value) -> bool {
    fn spreads(f: Func, value: Value, other: Value, depth: u32) -> bool {
        let through = |inst: InstId| {
            let mut operands = f.operands(inst).iter().enumerate();
            operands.any(|(index, &operand)| {
                propagates_poison(f, inst, index) && spreads(f, value, operand, depth - 1)
            })
        };
        value == other || depth > 0 && other.as_inst().is_some_and(through)
    }
    fn search(f: Func, value: Value, other: Value, depth: u32) -> bool {
        let by_operands = |inst: InstId| {
            !can_create_poison(f, inst)
                && !has_poison_annotations(f, inst)
                && f.operands(inst).iter().all(|&operand| search(f, operand, other, depth - 1))
        };
        is_never_poison(f, value)
            || spreads(f, value, other, 2)
            || depth > 0 && value.as_inst().is_some_and(by_operands)
    }
    search(f, value, other, 2)
}

impl Facts<'_> {
    pub(crate) fn is_never_poison(&self, value: Value) -> bool {
        Definedness::new(*self, false).holds(value, 0)
    }

    pub(crate) fn is_never_undef_or_poison(&self, value: Value) -> bool {
        Definedness::new(*self, true).holds(value, 0)
    }

    /// Whether a branch on the way to the context would have been undefined otherwise.
    fn is_branched_upon(&self, value: Value, undef_counts: bool) -> bool {
        const MAX_USES: usize = 64;
        let (f, Some((dominance, here))) = (self.f, self.context) else { return false };
        let is_passed = |user: InstId| {
            matches!(f[user].op, Op::CondBr | Op::Switch)
                && dominance.properly_dominates(f.block_of(user), f.block_of(here))
        };
        f.uses(value).take(MAX_USES).any(|one| {
            is_passed(one.user)
                || !undef_counts
                    && propagates_poison(f, one.user, one.index)
                    && f.users(one.user.into()).take(MAX_USES).any(is_passed)
        })
    }
}

/// Decides whether values are well defined. It is good for several questions between two edits.
pub(crate) struct Definedness<'a> {
    facts: Facts<'a>,
    undef_counts: bool,
    /// Searching the code behind an instruction is the slow part, and many paths lead to each.
    not_needed: SmallVec<[InstId; 16]>,
}

impl<'a> Definedness<'a> {
    fn new(facts: Facts<'a>, undef_counts: bool) -> Self {
        Self { facts, undef_counts, not_needed: SmallVec::new() }
    }

    /// For asking [`is_never_poison`] of many values.
    pub(crate) fn of_poison(f: Func<'a>) -> Self {
        Self::new(Facts::new(f), false)
    }

    pub(crate) fn is_certain(&mut self, value: Value) -> bool {
        self.holds(value, 0)
    }

    fn holds(&mut self, value: Value, depth: u32) -> bool {
        let (f, undef_counts) = (self.facts.f, self.undef_counts);
        const PROMISES: [Attr; 3] =
            [Attr::NoUndef, Attr::Dereferenceable, Attr::DereferenceableOrNull];
        if depth >= MAX_DEPTH {
            return false;
        }
        let mut recurse = |operand: Value| self.holds(operand, depth + 1);
        let is_promised = match value {
            Value::Const(constant) => {
                return match &f.cx[constant].kind {
                    Const::Undef => !undef_counts,
                    Const::Poison | Const::Expr { .. } => false,
                    _ if f.cx.is_aggregate(f.cx[constant].ty) => false,
                    kind => kind.operands().iter().all(|&member| recurse(member.into())),
                };
            }
            Value::Arg(index) => {
                PROMISES.iter().any(|&attr| f.param_attrs(index as usize).has(attr))
            }
            Value::Inst(inst) => {
                matches!(f[inst].op, Op::Freeze | Op::Alloca { .. })
                    || matches!(f[inst].op, Op::Call(_))
                        && PROMISES.iter().any(|&attr| returns(f, inst, attr))
                    || matches!(f[inst].op, Op::Load(_))
                        && ["noundef", "dereferenceable"]
                            .iter()
                            .any(|kind| f.metadata(inst, kind).is_some())
                    || !can_create_poison(f, inst)
                        && !has_poison_annotations(f, inst)
                        && f.operands(inst)
                            .iter()
                            .all(|&operand| operand == value || recurse(operand))
            }
            Value::Block(_) | Value::Metadata(_) => return false,
        };
        is_promised || self.is_needed_defined(value)
    }

    /// Whether the program would be undefined otherwise.
    fn is_needed_defined(&mut self, value: Value) -> bool {
        const MAX_REMEMBERED: usize = 64;
        let inst = value.as_inst();
        if inst.is_some_and(|inst| self.not_needed.contains(&inst)) {
            return false;
        }
        let is_needed = reaches_undefined_behaviour(self.facts.f, value, !self.undef_counts)
            || self.facts.is_branched_upon(value, self.undef_counts);
        if let Some(inst) = inst.filter(|_| !is_needed && self.not_needed.len() < MAX_REMEMBERED) {
            self.not_needed.push(inst);
        }
        is_needed
    }
}

/// Whether the next instruction is sure to run after this one. LLVM: `isGuaranteedToTransferExecutionToSuccessor`.
#[inline]
pub(crate) fn always_continues(f: Func, inst: InstId) -> bool {
    match f[inst].op {
        Op::Ret | Op::Unreachable => false,
        Op::Store(access) => !access.volatile,
        Op::Call(_) => f.call_promises(inst).is_some_and(CallPromises::always_returns),
        _ => true,
    }
}

/// Whether running `inst` is undefined if the values that `is_poison` accepts are poison. LLVM: `mustTriggerUB`.
pub(crate) fn must_trigger_ub(f: Func, inst: InstId, is_poison: impl Fn(Value) -> bool) -> bool {
    match f[inst].op {
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => is_poison(f.operand(inst, 1)),
        Op::CondBr | Op::Switch => is_poison(f.operand(inst, 0)),
        Op::Ret => {
            f.operands(inst).iter().any(|&value| is_poison(value))
                && f.cx.ret_attrs(f.global().attrs).has(Attr::NoUndef)
        }
        Op::Call(_) => {
            let must_be_defined = |index| {
                let mut sets = f.call_attrs(inst, AttrSlot::Param(index));
                sets.any(|attrs| attrs.has(Attr::NoUndef) || attrs.has(Attr::Dereferenceable))
                    || f.intrinsic(inst) == Some(Intrinsic::Assume)
            };
            is_poison(f.callee(inst))
                || f.call_args(inst)
                    .iter()
                    .enumerate()
                    .any(|(index, &arg)| is_poison(arg) && must_be_defined(index))
        }
        _ => f.pointer_operand(inst).is_some_and(is_poison),
    }
}

/// LLVM: `programUndefinedIfPoison`.
pub(crate) fn is_undefined_if_poison(f: Func, inst: InstId) -> bool {
    reaches_undefined_behaviour(f, inst.into(), true)
}

/// A small set of parameters and instructions that says no quickly.
#[derive(Default)]
struct Poisoned {
    values: SmallVec<[Value; 8]>,
    /// The bits of their indices, modulo 64.
    filter: u64,
}

impl Poisoned {
    #[inline]
    fn bit(value: Value) -> u64 {
        match value {
            Value::Inst(inst) => 1 << (inst.index() % 64),
            Value::Arg(index) => 1 << (index % 64),
            _ => 0,
        }
    }

    fn insert(&mut self, value: Value) {
        self.values.push(value);
        self.filter |= Self::bit(value);
    }

    #[inline]
    fn contains(&self, value: Value) -> bool {
        self.filter & Self::bit(value) != 0 && self.values.iter().rev().any(|&own| own == value)
    }
}

/// Follows the straight line after `value` for a little, to a use that must not be poison or, without `spreads`, undef.
fn reaches_undefined_behaviour(f: Func, value: Value, spreads: bool) -> bool {
    const SCAN_LIMIT: usize = 31;
    let (mut block, mut cursor) = match value {
        Value::Inst(inst) if f.parent(inst).is_some() => (f.block_of(inst), f.next_inst(inst)),
        Value::Arg(_) => (f.entry(), f.first_inst(f.entry())),
        _ => return false,
    };
    // Undef does not spread, so only a direct user can matter.
    let is_fatal = |user| must_trigger_ub(f, user, |operand| operand == value);
    if !spreads && !f.users(value).take(SCAN_LIMIT).any(is_fatal) {
        return false;
    }
    let mut poisoned = Poisoned::default();
    poisoned.insert(value);
    let mut visited = SmallVec::<[_; 4]>::from_elem(block, 1);
    // Calls are asked whether they return only once that matters.
    let mut calls = SmallVec::<[InstId; SCAN_LIMIT]>::new();
    for _ in 0..SCAN_LIMIT {
        let Some(inst) = cursor else { break };
        let operands = f.operands(inst);
        if operands.iter().any(|&operand| poisoned.contains(operand)) {
            if must_trigger_ub(f, inst, |operand| poisoned.contains(operand)) {
                return calls.iter().all(|&call| always_continues(f, call));
            }
            let is_poisoned = |index: usize| poisoned.contains(operands[index]);
            if spreads
                && ((0..operands.len())
                    .any(|index| is_poisoned(index) && propagates_poison(f, inst, index))
                    || f[inst].op == Op::Select && is_poisoned(1) && is_poisoned(2))
            {
                poisoned.insert(inst.into());
            }
        }
        if matches!(f[inst].op, Op::Call(_)) {
            calls.push(inst);
        } else if !always_continues(f, inst) {
            break;
        }
        cursor = f.next_inst(inst);
        if spreads
            && f[inst].op == Op::Br
            && let Some(next) = f.successors(block).next().filter(|next| !visited.contains(next))
        {
            (block, cursor) = (next, Some(f.first_non_phi(next)));
            visited.push(next);
        }
    }
    false
}

/// Whether `inst` has no effect and cannot trap, wherever it runs. Loads never count.
/// LLVM: `isSafeToSpeculativelyExecute`.
pub(crate) fn is_safe_to_speculate(f: Func, inst: InstId) -> bool {
    let constant = |index| f.as_int(f.operand(inst, index));
    match f[inst].op {
        Op::UDiv | Op::URem => constant(1).is_some_and(|divisor| !divisor.is_zero()),
        Op::SDiv | Op::SRem => constant(1).is_some_and(|divisor| {
            !divisor.is_zero()
                && (!divisor.is_all_ones()
                    || constant(0).is_some_and(|value| !value.is_signed_min()))
        }),
        Op::Call(_) => f
            .called_function(inst)
            .is_some_and(|callee| f.cx.fn_attrs(f.cx[callee].attrs).has(Attr::Speculatable)),
        Op::Alloca { .. } | Op::Phi | Op::VaArg | Op::Fence { .. } => false,
        op => op.access().is_none() && !op.is_terminator(),
    }
}
