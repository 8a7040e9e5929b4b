//! Expressions that rules build their results from.
//!
//! A tuple `(op, a, b)` is a node, a `u128` is a constant, and a [`Value`] is itself. All parts are
//! made from left to right, with the type and the location of the node being replaced unless a
//! wrapper says otherwise.

use super::prelude::*;
use crate::dag::Loc;
use crate::num::ApInt;

/// Where and in which type an expression is built.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) at: Loc,
    pub(super) vt: Vt,
}

/// Something that gives a [`Site`]: a site, or a value whose place is taken.
pub(super) trait Place: Copy {
    fn site(self, combiner: &Combiner) -> Site;
}

impl Place for Site {
    fn site(self, _: &Combiner) -> Site {
        self
    }
}

impl Place for Value {
    fn site(self, combiner: &Combiner) -> Site {
        Site { at: combiner.loc(self), vt: combiner.vt(self) }
    }
}

pub(super) trait Expr {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value;
}

impl Combiner<'_> {
    pub(super) fn build(&mut self, place: impl Place, expr: impl Expr) -> Value {
        let site = place.site(self);
        expr.emit(self, site)
    }

    /// [`Self::build`] as the result of a rule.
    pub(super) fn rewrite(&mut self, place: impl Place, expr: impl Expr) -> Option<Value> {
        Some(self.build(place, expr))
    }

    /// `a op b` if that folds to a constant. LLVM: `FoldConstantArithmetic`.
    pub(super) fn fold(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let is_constant = |x| {
            matches!(self.op(x), Constant | ConstantFp | BuildVector | Undef | Poison | Bitcast)
        };
        if !is_constant(a) || !is_constant(b) {
            return None;
        }
        self.dag.fold_constants(op, self.loc(a), self.vt(a), &[a, b])
    }

    /// The node's own value, if its operands are constants by now.
    pub(super) fn fold_node(&mut self, n: Value) -> Option<Value> {
        if !matches!(
            self.op(self.arg(n)),
            Constant | ConstantFp | BuildVector | Undef | Poison | Bitcast
        ) {
            return None;
        }
        let operands = Values::from_slice(self.operands(n));
        self.dag.fold_constants(self.op(n), self.loc(n), self.vt(n), &operands)
    }

    pub(super) fn undef_like(&mut self, n: Value) -> Option<Value> {
        Some(self.dag.undef(self.vt(n)))
    }

    pub(super) fn drop_flags(&mut self, n: Value, flags: Flags) {
        self.dag.set_flags(n, self.flags(n) - flags);
    }

    fn make(&mut self, op: Op, site: Site, operands: &[Value]) -> Value {
        self.dag.node(op, site.at, site.vt, operands)
    }
}

impl Expr for Value {
    fn emit(self, _: &mut Combiner, _: Site) -> Value {
        self
    }
}

/// Cut to the width of the type. Beyond 128 bits, only `!0` has more bits set.
impl Expr for u128 {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let bits = site.vt.scalar_bits();
        let value = if self == !0 { ApInt::all_ones(bits) } else { ApInt::from_u128(bits, self) };
        combiner.dag.ap_constant_at(site.at, value, site.vt)
    }
}

/// The operation on all of these operands.
impl Expr for (Op, &[Value]) {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        combiner.make(self.0, site, self.1)
    }
}

impl<A: Expr> Expr for (Op, A) {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let a = self.1.emit(combiner, site);
        combiner.make(self.0, site, &[a])
    }
}

impl<A: Expr, B: Expr> Expr for (Op, A, B) {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let operands = [self.1.emit(combiner, site), self.2.emit(combiner, site)];
        combiner.make(self.0, site, &operands)
    }
}

/// A `Select` turns into a `VSelect` if its condition is a vector.
impl<A: Expr, B: Expr, C: Expr> Expr for (Op, A, B, C) {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let operands =
            [self.1.emit(combiner, site), self.2.emit(combiner, site), self.3.emit(combiner, site)];
        let op =
            if self.0 == Select && combiner.vt(operands[0]).is_vector() { VSelect } else { self.0 };
        combiner.make(op, site, &operands)
    }
}

/// The operand that names a type.
impl Expr for Vt {
    fn emit(self, combiner: &mut Combiner, _: Site) -> Value {
        combiner.dag.value_type(self)
    }
}

/// A constant shift amount.
pub(super) struct By(pub(super) u32);

impl Expr for By {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        As(combiner.env.shift_amount_vt(site.vt), u128::from(self.0)).emit(combiner, site)
    }
}

/// In another type.
pub(super) struct As<E>(pub(super) Vt, pub(super) E);

impl<E: Expr> Expr for As<E> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        self.1.emit(combiner, Site { vt: self.0, ..site })
    }
}

/// At the location of a value.
pub(super) struct At<E>(pub(super) Value, pub(super) E);

impl<E: Expr> Expr for At<E> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let at = combiner.loc(self.0);
        self.1.emit(combiner, Site { at, ..site })
    }
}

/// In the type of a value.
pub(super) struct Like<E>(pub(super) Value, pub(super) E);

impl<E: Expr> Expr for Like<E> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        As(combiner.vt(self.0), self.1).emit(combiner, site)
    }
}

/// With flags on the outermost node.
pub(super) struct With<E>(pub(super) Flags, pub(super) E);

impl<A: Expr> Expr for With<(Op, A)> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let With(flags, (op, a)) = self;
        let a = a.emit(combiner, site);
        combiner.dag.node_with(op, site.at, site.vt, &[a], flags)
    }
}

impl<A: Expr, B: Expr> Expr for With<(Op, A, B)> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let With(flags, (op, a, b)) = self;
        let operands = [a.emit(combiner, site), b.emit(combiner, site)];
        combiner.dag.node_with(op, site.at, site.vt, &operands, flags)
    }
}

impl<A: Expr, B: Expr, C: Expr> Expr for With<(Op, A, B, C)> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let With(flags, (op, a, b, c)) = self;
        let operands = [a.emit(combiner, site), b.emit(combiner, site), c.emit(combiner, site)];
        let op = if op == Select && combiner.vt(operands[0]).is_vector() { VSelect } else { op };
        combiner.dag.node_with(op, site.at, site.vt, &operands, flags)
    }
}

/// Put on the worklist as soon as it is made.
pub(super) struct Queued<E>(pub(super) E);

impl<E: Expr> Expr for Queued<E> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let value = self.0.emit(combiner, site);
        combiner.queue(value);
        value
    }
}

pub(super) struct Not<E>(pub(super) E);

impl<E: Expr> Expr for Not<E> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        (Xor, self.0, !0).emit(combiner, site)
    }
}

pub(super) struct Neg<E>(pub(super) E);

impl<E: Expr> Expr for Neg<E> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let value = self.0.emit(combiner, site);
        (Sub, 0, value).emit(combiner, site)
    }
}

/// Truncated, or extended by the given operation.
pub(super) struct Resize<E>(pub(super) Op, pub(super) E);

impl<E: Expr> Expr for Resize<E> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let value = self.1.emit(combiner, site);
        combiner.dag.ext_or_trunc(self.0, site.at, site.vt, value)
    }
}

/// A `SetCc`. Its second operand is built in the type of the first.
pub(super) struct Compare<A, B>(pub(super) A, pub(super) Cond, pub(super) B);

impl<A: Expr, B: Expr> Expr for Compare<A, B> {
    fn emit(self, combiner: &mut Combiner, site: Site) -> Value {
        let a = self.0.emit(combiner, site);
        let b = Like(a, self.2).emit(combiner, site);
        combiner.dag.setcc(site.at, site.vt, a, b, self.1)
    }
}
