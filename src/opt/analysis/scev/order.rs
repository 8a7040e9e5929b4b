//! The order of the operands of a commutative expression. LLVM: `GroupByComplexity`.
//!
//! Expansion adds and multiplies in this order, so it is visible in the PTX. Operands that compare equal keep the order
//! in which they were given.

use std::cmp::Ordering;

use super::{Kind, ScalarEvolution, Scev};
use crate::ir::{Const, GlobalKind, Op, Value};

impl Kind {
    pub(super) fn rank(self) -> u8 {
        match self {
            Self::Const(_) => 0,
            Self::Trunc => 1,
            Self::ZExt => 2,
            Self::SExt => 3,
            Self::Add => 4,
            Self::Mul => 5,
            Self::UDiv => 6,
            Self::Recurrence(_) => 7,
            Self::UMax => 8,
            Self::SMax => 9,
            Self::UMin => 10,
            Self::SMin => 11,
            Self::PtrToInt => 12,
            Self::Unknown(_) => 13,
        }
    }
}

/// LLVM's number for the opcode.
fn opcode_number(op: Op) -> u8 {
    match op {
        Op::Add => 13,
        Op::Sub => 15,
        Op::Mul => 17,
        Op::UDiv => 19,
        Op::SDiv => 20,
        Op::URem => 22,
        Op::SRem => 23,
        Op::Shl => 25,
        Op::LShr => 26,
        Op::AShr => 27,
        Op::And => 28,
        Op::Or => 29,
        Op::Xor => 30,
        Op::Alloca { .. } => 31,
        Op::Load(_) => 32,
        Op::Gep(_) => 34,
        Op::CmpXchg { .. } => 36,
        Op::AtomicRmw(..) => 37,
        Op::Trunc => 38,
        Op::ZExt => 39,
        Op::SExt => 40,
        Op::FpToUi => 41,
        Op::FpToSi => 42,
        Op::PtrToInt => 47,
        Op::PtrToAddr => 48,
        Op::IntToPtr => 49,
        Op::BitCast => 50,
        Op::AddrSpaceCast => 51,
        Op::ICmp(_) => 54,
        Op::FCmp(_) => 55,
        Op::Phi => 56,
        Op::Call(_) => 57,
        Op::Select => 58,
        Op::VaArg => 61,
        Op::ExtractElement => 62,
        Op::InsertElement => 63,
        Op::ShuffleVector(_) => 64,
        Op::ExtractValue(_) => 65,
        Op::InsertValue(_) => 66,
        Op::Freeze => 68,
        Op::FNeg => 12,
        Op::FAdd => 14,
        Op::FSub => 16,
        Op::FMul => 18,
        Op::FDiv => 21,
        Op::FRem => 24,
        Op::UiToFp => 43,
        Op::SiToFp => 44,
        Op::FpTrunc => 45,
        Op::FpExt => 46,
        // No value comes of these.
        Op::Ret
        | Op::Br
        | Op::CondBr
        | Op::Switch
        | Op::Unreachable
        | Op::Store(_)
        | Op::Fence { .. } => 0,
    }
}

/// A stable sort that puts up with an inconsistent order.
pub(super) fn insertion_sort<T: Copy>(items: &mut [T], mut is_less: impl FnMut(T, T) -> bool) {
    for next in 1..items.len() {
        let (item, mut place) = (items[next], next);
        while place > 0 && is_less(item, items[place - 1]) {
            items[place] = items[place - 1];
            place -= 1;
        }
        items[place] = item;
    }
}

impl ScalarEvolution<'_> {
    /// Sorts, and brings equal operands together.
    #[inline]
    pub(super) fn sort(&self, operands: &mut [Scev]) {
        insertion_sort(operands, |left, right| self.is_before(left, right));
        let mut index = 0;
        while index + 2 < operands.len() {
            let expr = operands[index];
            for other in index + 1..operands.len() {
                if operands[other] == expr {
                    index += 1;
                    operands.swap(index, other);
                }
            }
            index += 1;
        }
    }

    #[inline]
    pub(super) fn is_before(&self, left: Scev, right: Scev) -> bool {
        match self.kind(left).rank().cmp(&self.kind(right).rank()) {
            Ordering::Equal => self.compare(left, right, 0, &mut 512) == Some(Ordering::Less),
            order => order.is_lt(),
        }
    }

    /// `None` where the difference lies too deep, or more than `budget` steps away.
    fn compare(&self, left: Scev, right: Scev, depth: u32, budget: &mut u32) -> Option<Ordering> {
        const MAX_DEPTH: u32 = 32;
        let kinds = (self.kind(left), self.kind(right));
        if left == right || kinds.0.rank() != kinds.1.rank() {
            return Some(kinds.0.rank().cmp(&kinds.1.rank()));
        }
        *budget = budget.checked_sub(1).filter(|_| depth <= MAX_DEPTH)?;
        match kinds {
            (Kind::Unknown(left), Kind::Unknown(right)) => {
                Some(self.compare_values(left, right, depth + 1))
            }
            (Kind::Const(_), _) => {
                let (left, right) = (self.as_constant(left)?, self.as_constant(right)?);
                Some(left.bits().cmp(&right.bits()).then_with(|| left.ucmp(right)))
            }
            // The recurrence of the inner or later loop comes first.
            (Kind::Recurrence(first), Kind::Recurrence(second)) if first != second => {
                let is_outer = self
                    .loops
                    .dominance
                    .dominates(self.loops.header(first), self.loops.header(second));
                Some(if is_outer { Ordering::Greater } else { Ordering::Less })
            }
            _ => {
                let mut order = self.parts(left).len().cmp(&self.parts(right).len());
                for (&left, &right) in self.parts(left).iter().zip(self.parts(right)) {
                    if order.is_ne() {
                        break;
                    }
                    order = self.compare(left, right, depth + 1, budget)?;
                }
                Some(order)
            }
        }
    }

    fn compare_values(&self, left: Value, right: Value, depth: u32) -> Ordering {
        const MAX_DEPTH: u32 = 2;
        let f = &self.f;
        if depth > MAX_DEPTH || left == right {
            return Ordering::Equal;
        }
        let key = |value| (f.cx.is_ptr(f.type_of(value)), self.value_class(value));
        key(left).cmp(&key(right)).then_with(|| match (left, right) {
            (Value::Inst(left), Value::Inst(right)) => {
                let depth_of =
                    |inst| f.parent(inst).map_or(0, |block| self.loops.block_depth(block));
                let key = |inst| (depth_of(inst), f.operands(inst).len());
                let pairs = f.operands(left).iter().zip(f.operands(right));
                pairs.fold(key(left).cmp(&key(right)), |order, (&left, &right)| {
                    order.then_with(|| self.compare_values(left, right, depth + 1))
                })
            }
            (Value::Arg(left), Value::Arg(right)) => left.cmp(&right),
            _ => f.as_global(left).zip(f.as_global(right)).map_or(
                Ordering::Equal,
                |(left, right)| {
                    let key = |global: crate::ir::GlobalId| {
                        let linkage = f.cx[global].linkage;
                        (linkage, (!linkage.is_local()).then(|| f.cx.global_name(global)))
                    };
                    key(left).cmp(&key(right))
                },
            ),
        })
    }

    /// In the order of LLVM's `Value::getValueID`.
    fn value_class(&self, value: Value) -> u8 {
        match (value, self.f.constant(value)) {
            (Value::Inst(inst), _) => 20 + opcode_number(self.f[inst].op),
            (_, Some(Const::Undef)) => 0,
            (_, Some(Const::Poison)) => 1,
            (_, Some(Const::Int(_))) => 3,
            (_, Some(Const::Float(_))) => 4,
            (_, Some(&Const::Global(global))) => {
                6 + u8::from(self.f.cx[global].kind != GlobalKind::Function)
            }
            (_, Some(Const::Expr { .. })) => 8,
            (_, Some(Const::Asm(_))) => 10,
            (_, Some(_)) => 2,
            (_, None) => 9,
        }
    }
}
