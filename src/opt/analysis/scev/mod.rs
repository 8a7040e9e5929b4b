//! Scalar evolution: integers and pointers as closed expressions of loop counters.
//!
//! Expressions are interned and put in LLVM's normal form as they are built, so `==` is equality of form. Facts about
//! wrapping are added to an expression as they are found. Both the form and those facts decide what the strength
//! reduction passes emit, so the folds are LLVM's `ScalarEvolution`'s, in its order.
//!
//! No expression is taller than [`MAX_HEIGHT`] by more than a fold can add, which bounds every recursion over them.

mod arithmetic;
mod casts;
#[cfg(test)]
mod display;
mod division;
mod expand;
mod guards;
mod implication;
mod order;
mod phis;
mod queries;
mod ranges;
mod trips;
mod values;

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(crate) use expand::Expander;
pub(crate) use implication::logical_operands;
pub(crate) use queries::LoopSet;

use super::Loops;
use crate::cfg::LoopId;
use crate::entity::EntityVec;
use crate::ir::{BlockId, ConstId, FuncMut, InstId, Intrinsic, TypeId, Value};
use crate::num::{ApInt, ConstantRange};

/// A value whose expression would be taller is taken as unknown.
const MAX_HEIGHT: u16 = 160;

entity!(
    /// An interned expression.
    pub(crate) struct Scev, "scev"
);

pub(crate) type Operands = SmallVec<[Scev; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Const(ConstId),
    Trunc,
    ZExt,
    SExt,
    Add,
    Mul,
    UDiv,
    /// `{a,+,b,+,c}` starts at `a`, and grows by `{b,+,c}` with each iteration of the loop.
    Recurrence(LoopId),
    UMax,
    SMax,
    UMin,
    SMin,
    /// Of an unknown pointer.
    PtrToInt,
    Unknown(Value),
}

bitflags::bitflags! {
    /// The ways in which an expression is known not to wrap.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct NoWrap: u8 {
        /// A recurrence never comes round to its start again.
        const SELF = 1;
        const UNSIGNED = 2;
        const SIGNED = 4;
    }
}

impl NoWrap {
    pub(crate) const NONE: Self = Self::empty();
    const BOTH: Self = Self::UNSIGNED.union(Self::SIGNED);

    fn of(signed: bool) -> Self {
        if signed { Self::SIGNED } else { Self::UNSIGNED }
    }

    fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

struct Node {
    kind: Kind,
    ty: TypeId,
    flags: NoWrap,
    first_operand: u32,
    operand_count: u32,
    height: u16,
    /// Of the expression as a tree, saturating.
    size: u16,
    has_recurrence: bool,
    /// Whether it has a recurrence, or an unknown that a loop computes.
    may_vary: bool,
    /// Whether it divides by something other than a constant.
    may_trap: bool,
    /// The newest entry of [`ScalarEvolution::operands`] that names it.
    last_use: Option<u32>,
    known: Known,
}

/// What has been worked out about an expression, and can be forgotten.
#[derive(Default)]
struct Known {
    /// Unsigned, then signed.
    ranges: [Option<ConstantRange>; 2],
    multiple: Option<ApInt>,
    /// The instructions that compute it, oldest query first.
    insts: SmallVec<[InstId; 2]>,
    /// The extensions of it that folded to something else.
    extensions: SmallVec<[(Kind, TypeId, Scev); 1]>,
    induction_tried: [bool; 2],
}

/// The analysis of one function, which it lends out as `f` for editing. The blocks must stay as they are.
pub(crate) struct ScalarEvolution<'a> {
    pub(crate) f: FuncMut<'a>,
    pub(crate) loops: Loops,
    nodes: EntityVec<Scev, Node>,
    operands: Vec<Scev>,
    /// For each entry of `operands`: its owner, and the previous entry that names the same operand.
    uses: Vec<(Scev, Option<u32>)>,
    interned: HashTable<Scev>,
    of_inst: EntityVec<InstId, Option<Scev>>,
    unknowns: Vec<(InstId, Scev)>,
    recurrences: EntityVec<LoopId, Vec<Scev>>,
    trips: EntityVec<LoopId, Option<trips::Trips>>,
    dispositions: FxHashMap<(Scev, LoopId), queries::Disposition>,
    availability: FxHashMap<(Scev, BlockId), bool>,
    assumes: Option<Vec<InstId>>,
    /// The phis and conditions being looked into, to stop at cycles.
    in_progress: FxHashSet<Value>,
    /// How many queries that can lead to further ones are open.
    nesting: u32,
    is_walking_backedge: bool,
}

impl<'a> ScalarEvolution<'a> {
    pub(crate) fn new(f: &'a mut FuncMut) -> Self {
        let loops = Loops::new(f);
        Self {
            of_inst: EntityVec::filled(f.inst_count(), None),
            recurrences: EntityVec::filled(loops.len(), Vec::new()),
            trips: EntityVec::filled(loops.len(), None),
            f: FuncMut { cx: &mut *f.cx, body: &mut *f.body, id: f.id },
            loops,
            nodes: EntityVec::default(),
            operands: Vec::new(),
            uses: Vec::new(),
            unknowns: Vec::new(),
            interned: HashTable::new(),
            dispositions: FxHashMap::default(),
            availability: FxHashMap::default(),
            assumes: None,
            in_progress: FxHashSet::default(),
            nesting: 0,
            is_walking_backedge: false,
        }
    }

    /// Runs a query that may start others, unless too many are open.
    fn nested<T>(&mut self, query: impl FnOnce(&mut Self) -> T) -> Option<T> {
        const MAX_NESTING: u32 = 96;
        (self.nesting < MAX_NESTING).then(|| {
            self.nesting += 1;
            let result = query(self);
            self.nesting -= 1;
            result
        })
    }

    fn assumes(&mut self) -> &[InstId] {
        let f = &self.f;
        self.assumes.get_or_insert_with(|| {
            f.find_insts(|inst| f.intrinsic(inst) == Some(Intrinsic::Assume))
        })
    }
}

/// Reading expressions.
impl ScalarEvolution<'_> {
    pub(crate) fn kind(&self, expr: Scev) -> Kind {
        self.nodes[expr].kind
    }

    pub(crate) fn ty(&self, expr: Scev) -> TypeId {
        self.nodes[expr].ty
    }

    pub(crate) fn bits(&self, expr: Scev) -> u32 {
        self.f.cx.scalar_bits(self.ty(expr))
    }

    pub(crate) fn is_pointer(&self, expr: Scev) -> bool {
        self.f.cx.is_ptr(self.ty(expr))
    }

    /// Whether values of the type have expressions. LLVM: `isSCEVable`.
    pub(crate) fn covers(&self, ty: TypeId) -> bool {
        self.f.cx.is_int(ty) || self.f.cx.is_ptr(ty)
    }

    /// The integer type in which arithmetic on `ty` is done. LLVM: `getEffectiveSCEVType`.
    pub(crate) fn int_type(&self, ty: TypeId) -> TypeId {
        self.f.cx.address_space(ty).map_or(ty, |space| self.f.cx.int_ptr_type(space))
    }

    pub(crate) fn flags(&self, expr: Scev) -> NoWrap {
        self.nodes[expr].flags
    }

    pub(crate) fn parts(&self, expr: Scev) -> &[Scev] {
        let node = &self.nodes[expr];
        &self.operands[node.first_operand as usize..][..node.operand_count as usize]
    }

    /// A copy of [`Self::parts`].
    pub(crate) fn operands(&self, expr: Scev) -> Operands {
        Operands::from_slice(self.parts(expr))
    }

    pub(crate) fn first(&self, expr: Scev) -> Scev {
        self.parts(expr)[0]
    }

    /// The operands of an expression of this kind that has just two.
    pub(crate) fn as_pair(&self, expr: Scev, kind: Kind) -> Option<(Scev, Scev)> {
        if let &[left, right] = self.parts(expr) {
            (self.kind(expr) == kind).then_some((left, right))
        } else {
            None
        }
    }

    pub(crate) fn as_constant(&self, expr: Scev) -> Option<&ApInt> {
        if let Kind::Const(constant) = self.kind(expr) { self.f.cx.as_int(constant) } else { None }
    }

    pub(crate) fn is_constant(&self, expr: Scev) -> bool {
        matches!(self.kind(expr), Kind::Const(_))
    }

    pub(crate) fn is_unknown(&self, expr: Scev) -> bool {
        matches!(self.kind(expr), Kind::Unknown(_))
    }

    /// The value of a constant or an unknown.
    pub(crate) fn as_leaf(&self, expr: Scev) -> Option<Value> {
        match self.kind(expr) {
            Kind::Const(constant) => Some(constant.into()),
            Kind::Unknown(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn is_zero(&self, expr: Scev) -> bool {
        self.as_constant(expr).is_some_and(ApInt::is_zero)
    }

    pub(crate) fn is_one(&self, expr: Scev) -> bool {
        self.as_constant(expr).is_some_and(ApInt::is_one)
    }

    pub(crate) fn is_all_ones(&self, expr: Scev) -> bool {
        self.as_constant(expr).is_some_and(ApInt::is_all_ones)
    }

    /// The constant term of a sum or factor of a product, whichever `kind` says.
    pub(crate) fn leading_constant(&self, expr: Scev, kind: Kind) -> Option<&ApInt> {
        if self.kind(expr) == kind { self.as_constant(self.first(expr)) } else { None }
    }

    /// The loop of a recurrence.
    pub(crate) fn loop_of(&self, expr: Scev) -> Option<LoopId> {
        if let Kind::Recurrence(id) = self.kind(expr) { Some(id) } else { None }
    }

    /// The start, the step and the loop of a recurrence whose step does not change.
    pub(crate) fn as_affine(&self, expr: Scev) -> Option<(Scev, Scev, LoopId)> {
        let id = self.loop_of(expr)?;
        self.as_pair(expr, Kind::Recurrence(id)).map(|(start, step)| (start, step, id))
    }

    pub(crate) fn has_recurrence(&self, expr: Scev) -> bool {
        self.nodes[expr].has_recurrence
    }
}

/// Making expressions, without folding.
impl ScalarEvolution<'_> {
    pub(crate) fn constant(&mut self, value: ApInt) -> Scev {
        let constant = self.f.cx.const_apint(value);
        self.intern(Kind::Const(constant), self.f.cx[constant].ty, &[])
    }

    /// A constant as wide as `like`.
    pub(crate) fn int(&mut self, like: Scev, value: i64) -> Scev {
        self.constant(ApInt::from_i64(self.bits(like), value))
    }

    /// The value as it is, whatever computes it.
    pub(crate) fn unknown(&mut self, value: Value) -> Scev {
        self.intern(Kind::Unknown(value), self.f.type_of(value), &[])
    }

    fn find(&self, kind: Kind, ty: TypeId, operands: &[Scev]) -> Option<Scev> {
        let is_it = |&expr: &Scev| {
            self.kind(expr) == kind && self.ty(expr) == ty && self.parts(expr) == operands
        };
        self.interned.find(FxBuildHasher.hash_one((kind, ty, operands)), is_it).copied()
    }

    fn intern(&mut self, kind: Kind, ty: TypeId, operands: &[Scev]) -> Scev {
        if let Some(existing) = self.find(kind, ty, operands) {
            return existing;
        }
        let has_recurrence = matches!(kind, Kind::Recurrence(_));
        let block =
            if let Kind::Unknown(Value::Inst(inst)) = kind { self.f.parent(inst) } else { None };
        let mut node = Node {
            kind,
            ty,
            flags: NoWrap::NONE,
            first_operand: self.operands.len() as u32,
            operand_count: operands.len() as u32,
            height: 0,
            size: 1,
            has_recurrence,
            may_vary: has_recurrence
                || block.is_some_and(|block| self.loops.loop_of(block).is_some()),
            may_trap: kind == Kind::UDiv
                && self.as_constant(operands[1]).is_none_or(ApInt::is_zero),
            last_use: None,
            known: Known::default(),
        };
        for operand in operands.iter().map(|&operand| &self.nodes[operand]) {
            node.height = node.height.max(operand.height.saturating_add(1));
            node.size = node.size.saturating_add(operand.size);
            node.has_recurrence |= operand.has_recurrence;
            node.may_vary |= operand.may_vary;
            node.may_trap |= operand.may_trap;
        }
        let expr = self.nodes.push(node);
        for &operand in operands {
            self.uses
                .push((expr, self.nodes[operand].last_use.replace(self.operands.len() as u32)));
            self.operands.push(operand);
        }
        match kind {
            Kind::Recurrence(id) => self.recurrences[id].push(expr),
            Kind::Unknown(Value::Inst(inst)) => self.unknowns.push((inst, expr)),
            _ => {}
        }
        let (nodes, pool) = (&self.nodes, &self.operands);
        let hash = |&expr: &Scev| {
            let node = &nodes[expr];
            let operands = &pool[node.first_operand as usize..][..node.operand_count as usize];
            FxBuildHasher.hash_one((node.kind, node.ty, operands))
        };
        self.interned.insert_unique(hash(&expr), expr, hash);
        expr
    }

    /// Records that `expr` does not wrap.
    fn add_flags(&mut self, expr: Scev, mut flags: NoWrap) {
        let node = &mut self.nodes[expr];
        if matches!(node.kind, Kind::Recurrence(_)) && !node.flags.contains(flags) {
            flags |= NoWrap::SELF;
            (node.known.ranges, node.known.multiple) = Default::default();
        }
        node.flags |= flags;
    }
}

/// Keeping up with edits.
impl ScalarEvolution<'_> {
    fn remember(&mut self, inst: InstId, expr: Scev) {
        if self.of_inst.grow_to(inst).is_none() {
            self.of_inst[inst] = Some(expr);
            self.nodes[expr].known.insts.push(inst);
        }
    }

    fn existing(&self, value: Value) -> Option<Scev> {
        *self.of_inst.get(value.as_inst()?)?
    }

    /// Drops what is known of these expressions and of all that contain them. LLVM: `forgetMemoizedResults`.
    fn forget(&mut self, mut pending: Vec<Scev>) {
        let mut seen: FxHashSet<Scev> = pending.iter().copied().collect();
        while let Some(expr) = pending.pop() {
            for inst in std::mem::take(&mut self.nodes[expr].known).insts {
                self.of_inst[inst] = None;
            }
            let mut next = self.nodes[expr].last_use;
            while let Some((user, previous)) = next.map(|entry| self.uses[entry as usize]) {
                pending.extend(seen.insert(user).then_some(user));
                next = previous;
            }
        }
        for trips in self.trips.values_mut() {
            trips.take_if(|trips| trips.exact_counts().any(|count| seen.contains(&count)));
        }
    }

    /// Drops the expressions of `inst` and of all that is computed from it. LLVM: `forgetValue`.
    pub(crate) fn forget_inst(&mut self, inst: InstId) {
        let (mut pending, mut seen, mut stale) = (vec![inst], FxHashSet::default(), Vec::new());
        while let Some(inst) = pending.pop() {
            if let Some(expr) = self.existing(inst.into()) {
                stale.push(expr);
                pending.extend(self.f.users(inst.into()).filter(|&user| seen.insert(user)));
            }
        }
        if !stale.is_empty() {
            self.forget(stale);
        }
    }

    pub(crate) fn replace_all_uses(&mut self, old: InstId, new: Value) {
        self.forget_inst(old);
        self.f.replace_all_uses(old.into(), new);
    }

    /// Drops every expression that names an erased instruction, and what depends on where instructions are.
    pub(crate) fn forget_erased(&mut self) {
        let is_erased = |entry: &mut (InstId, Scev)| self.f.parent(entry.0).is_none();
        let stale: Vec<_> = self.unknowns.extract_if(.., is_erased).map(|entry| entry.1).collect();
        if !stale.is_empty() {
            self.forget(stale);
        }
        self.availability.clear();
    }
}
