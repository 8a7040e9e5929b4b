//! One way to compute a use: a sum of registers, one of them scaled, and constants.

use super::registers::RegisterSet;
use crate::cfg::LoopId;
use crate::opt::analysis::scev::{Kind, NoWrap, Operands, ScalarEvolution, Scev, copy_of};

/// In canonical form, a second register is `scaled` by one, and is the one with the loop's counter if there is any.
#[derive(Default)]
pub(super) struct Formula {
    pub(super) bases: Operands,
    pub(super) scaled: Option<(i64, Scev)>,
    /// A constant that the user takes in.
    pub(super) offset: i64,
    /// A constant that needs an addition of its own.
    pub(super) addend: i64,
    /// What legality is judged by. As in LLVM, it is not kept up to date with `bases`.
    pub(super) has_base: bool,
}

impl Clone for Formula {
    /// Copies the registers in one piece, which the derived method would not.
    #[inline]
    fn clone(&self) -> Self {
        Self { bases: copy_of(&self.bases), ..*self }
    }
}

/// The place of a register that is not multiplied: an index of `bases`, or `None` for the one scaled by one.
pub(super) type Slot = Option<usize>;

impl Formula {
    /// One register for what is known before the loop, and one for the rest. LLVM: `Formula::initialMatch`.
    pub(super) fn new(se: &mut ScalarEvolution, expr: Scev, id: LoopId) -> Self {
        let mut groups = [Operands::new(), Operands::new()];
        sort_terms(se, expr, id, &mut groups);
        let mut bases: Operands =
            groups.iter().filter(|terms| !terms.is_empty()).map(|terms| se.sum(terms)).collect();
        bases.retain(|base| !se.is_zero(*base));
        let mut formula = Self { bases, has_base: true, ..Self::default() };
        formula.make_canonical(se, id);
        formula
    }

    pub(super) fn scale(&self) -> i64 {
        self.scaled.map_or(0, |(scale, _)| scale)
    }

    pub(super) fn registers(&self) -> impl Iterator<Item = Scev> + Clone {
        self.bases.iter().copied().chain(self.scaled.map(|(_, register)| register))
    }

    pub(super) fn len(&self) -> usize {
        self.bases.len() + usize::from(self.scaled.is_some())
    }

    pub(super) fn reads(&self, register: Scev) -> bool {
        self.bases.contains(&register) || self.scaled.is_some_and(|scaled| scaled.1 == register)
    }

    /// Visits the registers in the order in which they are counted.
    #[inline]
    pub(super) fn for_each_register(&self, mut visit: impl FnMut(Scev)) {
        let (mut next, mut bases) = (self.scaled.map(|scaled| scaled.1), self.bases.iter());
        while let Some(register) = next.take().or_else(|| bases.next().copied()) {
            visit(register);
        }
    }

    /// The set of the registers that `is_wanted` accepts.
    #[inline]
    pub(super) fn key_of(&self, is_wanted: impl Fn(Scev) -> bool) -> RegisterSet {
        let mut set = RegisterSet::default();
        self.for_each_register(|register| {
            if is_wanted(register) {
                set.insert(register);
            }
        });
        set
    }

    #[inline]
    pub(super) fn key(&self) -> RegisterSet {
        self.key_of(|_| true)
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = (Slot, Scev)> {
        (0..).map_while(|index| match (self.bases.get(index), self.scaled) {
            (Some(&base), _) => Some((Some(index), base)),
            (None, Some((1, unit))) if index == self.bases.len() => Some((None, unit)),
            _ => None,
        })
    }

    pub(super) fn set(&mut self, slot: Slot, register: Scev) {
        match slot {
            Some(index) => self.bases[index] = register,
            None => self.scaled = Some((1, register)),
        }
    }

    /// With a register scaled by one among the bases.
    #[inline]
    pub(super) fn unscaled(&self) -> Self {
        let mut formula = self.clone();
        formula.unscale();
        formula
    }

    #[inline]
    fn unscale(&mut self) {
        if let Some((_, register)) = self.scaled.take_if(|scaled| scaled.0 == 1) {
            self.bases.push(register);
        }
    }

    pub(super) fn make_canonical(&mut self, se: &ScalarEvolution, id: LoopId) {
        if self.scaled.is_none() && self.bases.len() > 1 {
            self.scaled = self.bases.pop().map(|register| (1, register));
        }
        if let Some((1, unit)) = &mut self.scaled
            && !se.mentions_loop(*unit, id)
            && let Some(counter) = self.bases.iter_mut().find(|base| se.mentions_loop(**base, id))
        {
            std::mem::swap(unit, counter);
        }
        if self.bases.is_empty() {
            self.unscale();
        }
    }
}

/// Adds the terms of `expr` that are known before the loop to the first group, and the others to the second.
fn sort_terms(se: &mut ScalarEvolution, expr: Scev, id: LoopId, groups: &mut [Operands; 2]) {
    let parts = se.operands(expr);
    if se.precedes(expr, se.loops.header(id)) {
        groups[0].push(expr);
    } else if se.kind(expr) == Kind::Add {
        parts.into_iter().for_each(|term| sort_terms(se, term, id, groups));
    } else if let Some((start, step, own)) =
        se.as_affine(expr).filter(|affine| !se.is_zero(affine.0))
    {
        sort_terms(se, start, id, groups);
        let zero = se.int(expr, 0);
        let from_zero = se.affine(zero, step, own);
        sort_terms(se, from_zero, id, groups);
    } else if se.kind(expr) == Kind::Mul && se.is_all_ones(parts[0]) {
        let (magnitude, mut inner) = (se.product(&parts[1..]), [Operands::new(), Operands::new()]);
        sort_terms(se, magnitude, id, &mut inner);
        for (group, terms) in groups.iter_mut().zip(inner) {
            group.extend(terms.into_iter().map(|term| se.negate(term)));
        }
    } else {
        groups[1].push(expr);
    }
}

/// The constant that `expr` adds, and the rest. LLVM: `ExtractImmediate`.
pub(super) fn split_constant(se: &mut ScalarEvolution, expr: Scev) -> (i64, Scev) {
    let is_compound = |expr| matches!(se.kind(expr), Kind::Add | Kind::Recurrence(_));
    let mut leader = expr;
    while is_compound(leader) {
        leader = se.first(leader);
    }
    match se.as_i64(leader) {
        None | Some(0) => (0, expr),
        Some(constant) if leader == expr => (constant, se.int(expr, 0)),
        Some(constant) => {
            let mut parts = se.operands(expr);
            parts[0] = split_constant(se, parts[0]).1;
            (constant, se.rebuild(expr, &parts, NoWrap::NONE))
        }
    }
}

/// Sign-extends the narrower of two strides.
pub(super) fn same_width(se: &mut ScalarEvolution, left: Scev, right: Scev) -> (Scev, Scev) {
    let ty = se.ty(if se.bits(left) > se.bits(right) { left } else { right });
    (se.resize(left, ty, true), se.resize(right, ty, true))
}

/// A signed quotient of integers that leaves no remainder. Unless `may_wrap`, the dividend must be known not to.
/// LLVM: `getExactSDiv`.
pub(super) fn exact_quotient(
    se: &mut ScalarEvolution,
    dividend: Scev,
    divisor: Scev,
    may_wrap: bool,
) -> Option<Scev> {
    if dividend == divisor {
        return Some(se.int(dividend, 1));
    } else if se.is_one(divisor) {
        return Some(dividend);
    } else if se.is_pointer(dividend) || se.is_zero(divisor) {
        return None;
    } else if se.is_all_ones(divisor) {
        return Some(se.negate(dividend));
    }
    let is_exact = |se: &mut ScalarEvolution, expr: Scev| {
        let bits = if se.kind(expr) == Kind::Mul {
            se.bits(expr) * se.parts(expr).len() as u32
        } else {
            se.bits(expr) + 1
        };
        may_wrap || {
            let ty = se.f.cx.int_type(bits);
            let wide = se.sign_extend(expr, ty);
            se.kind(wide) == se.kind(expr)
        }
    };
    let mut parts = se.operands(dividend);
    match se.kind(dividend) {
        Kind::Const(_) => {
            let (quotient, remainder) = se.as_constant(dividend)?.sdivrem(se.as_constant(divisor)?);
            return remainder.is_zero().then(|| se.constant(quotient));
        }
        kind @ (Kind::Add | Kind::Recurrence(_))
            if (kind == Kind::Add || parts.len() == 2) && is_exact(se, dividend) =>
        {
            for part in &mut parts {
                *part = exact_quotient(se, *part, divisor, may_wrap)?;
            }
        }
        Kind::Mul if is_exact(se, dividend) => {
            if se.is_constant(parts[0])
                && se.leading_constant(divisor, Kind::Mul).is_some()
                && parts[1..] == se.parts(divisor)[1..]
                && is_exact(se, divisor)
            {
                return exact_quotient(se, parts[0], se.first(divisor), may_wrap);
            }
            parts.iter_mut().find_map(|part| {
                exact_quotient(se, *part, divisor, may_wrap).map(|quotient| *part = quotient)
            })?;
        }
        _ => return None,
    }
    Some(se.rebuild(dividend, &parts, NoWrap::NONE))
}
