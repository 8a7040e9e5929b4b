//! Making expressions as they are given, without folding. Equal ones are made once.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{Holds, Kind, Known, NoWrap, Node, ScalarEvolution, Scev};
use crate::entity::Entity;
use crate::ir::{ConstId, Op, TypeId, Value};
use crate::num::ApInt;

/// Small constants, each in the place that its width and value lead to, until another takes it.
pub(super) type RecentConstants = [Option<Scev>; 256];

/// An expression that may not exist yet.
#[derive(Clone, Copy)]
pub(super) struct Form<'a> {
    kind: Kind,
    ty: TypeId,
    operands: &'a [Scev],
    hash: u32,
}

impl<'a> Form<'a> {
    #[inline]
    pub(super) fn new(kind: Kind, ty: TypeId, operands: &'a [Scev]) -> Self {
        let mut hasher = FxHasher::default();
        match *operands {
            [left, right] => (kind, left, right).hash(&mut hasher),
            _ => (kind, ty, operands).hash(&mut hasher),
        }
        Self { kind, ty, operands, hash: hasher.finish() as u32 }
    }
}

/// The table reads both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl ScalarEvolution<'_> {
    pub(crate) fn constant(&mut self, value: ApInt) -> Scev {
        match value.to_i64() {
            Some(small) => self.small_constant(value.bits(), small),
            None => self.intern_constant(value),
        }
    }

    /// A constant as wide as `like`.
    #[inline]
    pub(crate) fn int(&mut self, like: Scev, value: i64) -> Scev {
        let bits = self.bits(like);
        let unused = i64::BITS.saturating_sub(bits);
        self.small_constant(bits, value << unused >> unused)
    }

    /// `value` fits in `bits` as a signed number.
    #[inline]
    pub(super) fn small_constant(&mut self, bits: u32, value: i64) -> Scev {
        self.recent_constant(bits, value, |this| this.intern_constant(ApInt::from_i64(bits, value)))
    }

    #[inline]
    fn recent_constant(
        &mut self,
        bits: u32,
        value: i64,
        make: impl FnOnce(&mut Self) -> Scev,
    ) -> Scev {
        const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
        let place = ((value as u64 ^ u64::from(bits) << 20).wrapping_mul(SCATTER) >> 56) as usize;
        let is_it = |&expr: &Scev| self.as_i64(expr) == Some(value) && self.bits(expr) == bits;
        self.recent_constants[place].filter(is_it).unwrap_or_else(|| {
            let expr = make(self);
            *self.recent_constants[place].insert(expr)
        })
    }

    #[inline(never)]
    fn intern_constant(&mut self, value: ApInt) -> Scev {
        let constant = self.f.cx.const_apint(value);
        self.intern_integer(constant)
    }

    /// `None` unless `constant` is a scalar integer.
    pub(super) fn integer(&mut self, constant: ConstId) -> Option<Scev> {
        let value = self.f.cx.as_int(constant)?;
        Some(match value.to_i64() {
            Some(small) => {
                self.recent_constant(value.bits(), small, |this| this.intern_integer(constant))
            }
            None => self.intern_integer(constant),
        })
    }

    #[inline(never)]
    fn intern_integer(&mut self, constant: ConstId) -> Scev {
        self.intern(Kind::Const(constant), self.f.cx[constant].ty, &[])
    }

    /// The value as it is, whatever computes it.
    pub(crate) fn unknown(&mut self, value: Value) -> Scev {
        let Value::Inst(inst) = value else {
            return self.intern(Kind::Unknown(value), self.f.type_of(value), &[]);
        };
        if let Some(existing) = *self.unknown_of.grow_to(inst) {
            return existing;
        }
        let expr = self.add_node(Kind::Unknown(value), self.f[inst].ty, &[]);
        self.unknowns.push((inst, expr));
        *self.unknown_of[inst].insert(expr)
    }

    #[inline]
    pub(super) fn find(&self, kind: Kind, ty: TypeId, operands: &[Scev]) -> Option<Scev> {
        self.find_form(Form::new(kind, ty, operands))
    }

    #[inline]
    pub(super) fn find_form(&self, form: Form) -> Option<Scev> {
        let is_it = |&(hash, expr): &(u32, Scev)| {
            hash == form.hash
                && self.ty(expr) == form.ty
                && self.kind(expr) == form.kind
                && match (self.parts(expr), form.operands) {
                    (&[a, b], &[c, d]) => (a, b) == (c, d),
                    (own, wanted) => own == wanted,
                }
        };
        self.interned.find(spread(form.hash), is_it).map(|entry| entry.1)
    }

    #[inline]
    pub(super) fn intern(&mut self, kind: Kind, ty: TypeId, operands: &[Scev]) -> Scev {
        let form = Form::new(kind, ty, operands);
        self.find_form(form).unwrap_or_else(|| self.add_form(form))
    }

    /// For a form that does not exist.
    pub(super) fn add_form(&mut self, Form { kind, ty, operands, hash }: Form) -> Scev {
        let expr = self.add_node(kind, ty, operands);
        self.interned.insert_unique(spread(hash), (hash, expr), |entry| spread(entry.0));
        expr
    }

    fn add_node(&mut self, kind: Kind, ty: TypeId, operands: &[Scev]) -> Scev {
        let (expr, first_operand) = (Scev::new(self.nodes.len()), self.operands.len() as u32);
        let (mut holds, mut leaves) = self.own_traits(kind, operands);
        let (mut height, mut size, mut width) = (0, 1u16, None);
        for &operand in operands {
            let part = &mut self.nodes[operand];
            height = part.height.saturating_add(1).max(height);
            size = size.saturating_add(part.size);
            holds |= part.holds;
            leaves |= part.leaves;
            width = if part.ty == ty { Some((part.bits, part.is_pointer)) } else { width };
            // As in LLVM, nothing is forgotten on account of a constant.
            if !matches!(part.kind, Kind::Const(_)) {
                part.last_use = Some(self.uses.push((expr, part.last_use)));
            }
            self.operands.push(operand);
        }
        let cx = &self.f.cx;
        let (bits, is_pointer) = width.unwrap_or_else(|| (cx.scalar_bits(ty), cx.is_ptr(ty)));
        let mut small = None;
        match kind {
            Kind::Recurrence(id) => self.recurrences[id].push(expr),
            Kind::Const(constant) => small = cx.as_int(constant).and_then(ApInt::to_i64),
            _ => {}
        }
        self.nodes.push(Node {
            kind,
            ty,
            bits,
            is_pointer,
            flags: NoWrap::NONE,
            debt: None,
            holds,
            is_count: false,
            first_operand,
            operand_count: operands.len() as u32,
            height,
            size,
            small,
            leaves,
            last_use: None,
            forgotten: 0,
            known: Known::default(),
        })
    }

    /// What a new expression adds to the [`Node::holds`] and [`Node::leaves`] of its operands.
    fn own_traits(&mut self, kind: Kind, operands: &[Scev]) -> (Holds, u64) {
        let mut holds = Holds::empty();
        let leaf = match kind {
            Kind::Recurrence(id) => {
                holds = Holds::RECURRENCE | Holds::VARYING;
                63 - id.index() % 64
            }
            Kind::Unknown(value) => {
                if let Value::Inst(inst) = value {
                    let around = self.f.parent(inst).and_then(|block| self.loops.loop_of(block));
                    holds.set(Holds::VARYING, around.is_some());
                    holds.set(Holds::PHI, self.f[inst].op == Op::Phi);
                }
                self.leaf_count += 1;
                self.leaf_count % 64
            }
            Kind::UDiv if self.as_constant(operands[1]).is_none_or(ApInt::is_zero) => {
                return (Holds::TRAP, 0);
            }
            _ => return (holds, 0),
        };
        (holds, 1 << leaf)
    }
}
