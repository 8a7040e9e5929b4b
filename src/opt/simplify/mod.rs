//! Finds an existing value or a constant that equals an operation. Never creates an instruction.
//!
//! LLVM: `InstructionSimplify`. Its rules for code that no optimizer has seen are here, and those
//! for what the other passes leave behind; a rule that is missing costs only a redundant instruction.

mod aggregate;
mod arithmetic;
mod call;
mod compare;
mod constant;
mod logic;

use smallvec::SmallVec;

pub(super) use self::constant::load as constant_load;
use super::analysis::{Comparison, Dominance, Facts, underlying_object};
use crate::ir::{Const, ConstId, Flags, Func, FuncMut, InstId, Op, TypeId, Value};
use crate::num::KnownBits;

/// How many times a rule may ask for the simplification of an expression that it makes up.
const MAX_DEPTH: u32 = 3;

/// A value that `inst` may be replaced by. Phis simplify further with `dominance`.
#[inline]
pub(super) fn instruction(
    f: &mut FuncMut,
    dominance: Option<&Dominance>,
    inst: InstId,
) -> Option<Value> {
    let (op, flags, ty) = (f.body[inst].op, f.body[inst].flags, f.body[inst].ty);
    let mut simplifier = Simplifier { f, dominance, context: Some(inst), depth: 0 };
    let result = match op {
        Op::Phi => simplifier.phi(inst),
        Op::Call(_) => simplifier.call(inst),
        Op::Load(access) if !access.volatile => {
            constant::load(simplifier.f, ty, simplifier.f.operand(inst, 0), 0)
        }
        _ if ty == TypeId::VOID || meets_no_rule(simplifier.f.view(), inst) => None,
        _ => {
            let operands = simplifier.f.operands_of(inst.into());
            simplifier.operation(op, flags, ty, &operands)
        }
    };
    // Only unreachable code can simplify to itself.
    result.filter(|&value| value != inst.into())
}

/// Settles the commonest instructions without a call: those that have no constant to fold, and no
/// operand to undo.
#[inline]
fn meets_no_rule(f: Func, inst: InstId) -> bool {
    match (f[inst].op, f.operands(inst)) {
        (op, &[Value::Inst(source)]) if op.is_cast() => {
            op != Op::BitCast && !f[source].op.is_cast()
        }
        (op, &[x, y]) if op.is_float_binary() => arithmetic::is_plain_float(f[inst].flags, x, y),
        (Op::ExtractValue(_), &[Value::Inst(outer)]) => !matches!(f[outer].op, Op::InsertValue(_)),
        _ => false,
    }
}

/// A value that equals an operation which is not in the function.
pub(super) fn operation(
    f: &mut FuncMut,
    op: Op,
    flags: Flags,
    ty: TypeId,
    operands: &[Value],
) -> Option<Value> {
    Simplifier { f, dominance: None, context: None, depth: 0 }.operation(op, flags, ty, operands)
}

#[inline]
fn as_constants(values: &[Value]) -> Option<SmallVec<[ConstId; 4]>> {
    let are_constant = values.iter().all(|value| value.is_const());
    are_constant.then(|| values.iter().filter_map(|value| value.as_const()).collect())
}

struct Simplifier<'s, 'f> {
    f: &'s mut FuncMut<'f>,
    dominance: Option<&'s Dominance>,
    /// Where the result will be used.
    context: Option<InstId>,
    depth: u32,
}

impl Simplifier<'_, '_> {
    fn operation(&mut self, op: Op, flags: Flags, ty: TypeId, operands: &[Value]) -> Option<Value> {
        if let Some(constants) = as_constants(operands)
            && let Some(constant) = constant::fold(self.f, op, flags, ty, &constants)
        {
            return Some(constant.into());
        }
        match (op, operands) {
            (_, &[lhs, rhs]) if op.is_binary() => self.binary(op, flags, lhs, rhs),
            (_, &[value]) if op.is_cast() => self.cast(op, value, ty),
            (Op::FNeg, &[value]) => self.as_negation(value),
            (Op::Freeze, &[value]) => self.facts().is_never_undef_or_poison(value).then_some(value),
            (Op::ICmp(predicate), &[lhs, rhs]) => self.int_compare(Comparison {
                same_sign: flags.contains(Flags::SAMESIGN),
                ..Comparison::new(predicate, lhs, rhs)
            }),
            (Op::FCmp(predicate), &[lhs, rhs]) => {
                self.float_compare(predicate, flags, ty, lhs, rhs)
            }
            (Op::Select, &[condition, yes, no]) => self.select(condition, yes, no),
            (Op::Gep(source), _) => self.gep(source, ty, operands),
            _ => self.aggregate(op, ty, operands),
        }
    }

    /// Runs `rule` one level deeper, if there is one left.
    fn deeper(&mut self, rule: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    /// Simplifies a made-up operation without flags.
    fn plain(&mut self, op: Op, lhs: Value, rhs: Value) -> Option<Value> {
        let ty = self.f.type_of(lhs);
        let ty =
            if matches!(op, Op::ICmp(_)) { self.f.cx.with_scalar_type(ty, TypeId::I1) } else { ty };
        self.deeper(|this| this.operation(op, Flags::empty(), ty, &[lhs, rhs]))
    }

    fn facts(&self) -> Facts<'_> {
        match self.dominance {
            Some(dominance) => Facts::at(self.f.view(), dominance, self.context),
            None => Facts::new(self.f.view()),
        }
    }

    fn known_bits(&self, value: Value) -> KnownBits {
        self.facts().known_bits(value)
    }

    /// `value` in the type of `like`.
    fn int(&mut self, like: Value, value: i64) -> Option<Value> {
        Some(self.f.cx.const_int(self.f.type_of(like), value).into())
    }

    fn poison(&mut self, ty: TypeId) -> Option<Value> {
        Some(self.f.cx.const_poison(ty).into())
    }

    fn is_bool(&self, value: Value) -> bool {
        self.f.cx.scalar_type(self.f.type_of(value)) == TypeId::I1
    }

    /// Whether `value` is defined before `phi` on every path.
    fn precedes(&self, value: Value, phi: InstId) -> bool {
        let Value::Inst(inst) = value else { return true };
        match self.dominance {
            Some(dominance) => {
                dominance.properly_dominates(self.f.block_of(inst), self.f.block_of(phi))
            }
            None => self.f.parent(inst) == Some(self.f.entry()),
        }
    }

    /// A phi of one value, besides itself and undefined ones, is that value.
    fn phi(&mut self, phi: InstId) -> Option<Value> {
        let (f, ty) = (self.f.view(), self.f.body[phi].ty);
        let (mut common, mut has_undef, mut has_poison) = (None, false, false);
        for &value in f.operands(phi).iter().filter(|&&value| value != phi.into()) {
            match f.constant(value) {
                Some(Const::Undef) => has_undef = true,
                Some(Const::Poison) => has_poison = true,
                _ if *common.get_or_insert(value) != value => return None,
                _ => {}
            }
        }
        match common {
            None if has_undef => Some(self.f.cx.const_undef(ty).into()),
            None => self.poison(ty),
            Some(value) if (has_undef || has_poison) && !self.precedes(value, phi) => None,
            Some(value) => (!has_undef || self.facts().is_never_poison(value)).then_some(value),
        }
    }

    /// Applies `op` to each value that a `select` or a phi among its operands can have.
    #[inline]
    fn through_choice(&mut self, op: Op, lhs: Value, rhs: Value) -> Option<Value> {
        let is_choice = |value| matches!(self.f.op_of(value), Some(Op::Select | Op::Phi));
        let on_left = is_choice(lhs);
        let (choice, other) =
            if on_left { (lhs, rhs) } else { is_choice(rhs).then_some((rhs, lhs))? };
        self.apply_to_choice(op, choice.as_inst()?, other, on_left)
    }

    fn apply_to_choice(
        &mut self,
        op: Op,
        inst: InstId,
        other: Value,
        on_left: bool,
    ) -> Option<Value> {
        let (choice, context) = (Value::Inst(inst), self.context);
        let apply = |this: &mut Self, value| {
            if on_left { this.plain(op, value, other) } else { this.plain(op, other, value) }
        };
        if let (Op::Select, &[condition, yes, no]) = (self.f.body[inst].op, self.f.operands(inst)) {
            return match (apply(self, yes)?, apply(self, no)?) {
                (first, second) if first == second => Some(first),
                results if results == (yes, no) => Some(choice),
                (first, _)
                    if !self.is_bool(first)
                        || self.f.type_of(first) != self.f.type_of(condition) =>
                {
                    None
                }
                (first, second) if self.f.is_one(first) && self.f.is_null(second) => {
                    Some(condition)
                }
                (first, second) => self
                    .f
                    .as_not(condition)
                    .filter(|_| self.f.is_null(first) && self.f.is_one(second)),
            };
        }
        if self.depth == MAX_DEPTH || !self.precedes(other, inst) {
            return None;
        }
        let mut common = None;
        // Constants come first, since they are the cheapest way to a disagreement.
        let agree = [true, false].into_iter().all(|is_const| {
            (0..self.f.operands(inst).len()).all(|index| {
                let value = self.f.operand(inst, index);
                value == choice || value.is_const() != is_const || {
                    self.context = self.f.last_inst(self.f.incoming_block(inst, index));
                    apply(self, value).is_some_and(|result| *common.get_or_insert(result) == result)
                }
            })
        });
        self.context = context;
        common.filter(|&value| agree && self.precedes(value, inst))
    }

    /// A cast that undoes another.
    fn cast(&mut self, op: Op, value: Value, ty: TypeId) -> Option<Value> {
        let f = self.f.view();
        if op == Op::BitCast && f.type_of(value) == ty {
            return Some(value);
        }
        let inner = f.op_of(value).filter(|inner| inner.is_cast())?;
        let source = f.operand_of(value, 0);
        let undoes = match (inner, op) {
            (Op::ZExt | Op::SExt, Op::Trunc) | (Op::FpExt, Op::FpTrunc) => true,
            (Op::BitCast, Op::BitCast) | (Op::AddrSpaceCast, Op::AddrSpaceCast) => true,
            (Op::PtrToInt, Op::IntToPtr) | (Op::IntToPtr, Op::PtrToInt) => {
                f.cx.scalar_bits(f.type_of(value)) >= f.cx.scalar_bits(ty)
            }
            _ => false,
        };
        (undoes && f.type_of(source) == ty).then_some(source)
    }

    fn gep(&mut self, source: TypeId, ty: TypeId, operands: &[Value]) -> Option<Value> {
        let (f, base, indices) = (self.f.view(), operands[0], &operands[1..]);
        let is_still = indices.iter().all(|&index| f.is_null(index))
            || indices.len() == 1 && f.cx.alloc_size(source) == 0;
        if is_still && f.type_of(base) == ty {
            Some(base)
        } else if let (&[index], 1) = (indices, f.cx.alloc_size(source))
            && let Some((end, start)) = f.as_binary(index, Op::Sub)
            && f.as_unary(start, Op::PtrToInt) == Some(base)
        {
            // `base + (end - base)` => `end`
            let is_whole = f.cx.scalar_bits(f.type_of(index)) == f.cx.scalar_bits(ty);
            f.as_unary(end, Op::PtrToInt).filter(|&end| {
                is_whole
                    && f.type_of(end) == ty
                    && underlying_object(f, end) == underlying_object(f, base)
            })
        } else if operands.iter().any(|&operand| f.is_poison(operand)) {
            self.poison(ty)
        } else {
            f.is_undef(base).then_some(())?;
            Some(self.f.cx.const_undef(ty).into())
        }
    }
}
