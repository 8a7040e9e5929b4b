//! Scalar evolution: integers and pointers as closed expressions of loop counters.
//!
//! Expressions are interned and put in LLVM's normal form as they are built, so `==` is equality of form. Facts about
//! wrapping are added to an expression as they are found. Both the form and those facts decide what the strength
//! reduction passes emit, so the folds are LLVM's `ScalarEvolution`'s, in its order.
//!
//! No expression is taller than [`MAX_HEIGHT`] by more than a fold can add, which bounds every recursion over them.
//!
//! LLVM works out the ranges of the operands whenever it builds an expression, to prove flags that are seldom read.
//! Here those proofs wait for [`ScalarEvolution::flags`], wherever the delay cannot show.

mod arithmetic;
mod casts;
mod conditions;
mod counters;
mod counts;
#[cfg(test)]
mod display;
mod division;
mod exits;
mod expand;
mod guards;
mod implication;
mod nodes;
mod order;
mod phis;
mod proofs;
mod queries;
mod ranges;
mod recurrences;
mod samples;
mod stepping;
mod trips;
mod values;

use std::rc::Rc;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(crate) use expand::Expander;
pub(crate) use queries::LoopSet;
pub(crate) use samples::Samples;

use super::Loops;
use crate::cfg::LoopId;
use crate::entity::EntityVec;
use crate::ir::{BlockId, ConstId, FuncMut, InstId, Intrinsic, TypeId, Value};
use crate::num::{ApInt, ConstantRange, KnownBits};

/// A value whose expression would be taller is taken as unknown.
const MAX_HEIGHT: u16 = 160;
/// So is one whose sum or product would have more operands, or each link of a long chain would copy all before it.
const MAX_OPERANDS: usize = 64;
/// The counters of a loop nested deeper are unknown.
pub(crate) const MAX_LOOP_DEPTH: u32 = 32;

entity!(
    /// An interned expression.
    pub(crate) struct Scev, "scev"
);

pub(crate) type Operands = SmallVec<[Scev; 4]>;

/// As `Operands::from_slice`, without its call to copy a few bytes.
#[inline]
pub(crate) fn copy_of(exprs: &[Scev]) -> Operands {
    match *exprs {
        [] => Operands::new(),
        [a] => Operands::from_buf_and_len([a; 4], 1),
        [a, b] => Operands::from_buf_and_len([a, b, a, b], 2),
        [a, b, c] => Operands::from_buf_and_len([a, b, c, c], 3),
        _ => Operands::from_slice(exprs),
    }
}

/// A tag of its own is quicker to test than one that shares a word with [`Value`]'s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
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

bitflags::bitflags! {
    /// What an expression or one of its parts is.
    #[derive(Clone, Copy)]
    struct Holds: u8 {
        const RECURRENCE = 1;
        /// A recurrence, or an unknown that a loop computes.
        const VARYING = 2;
        /// A division by something other than a constant.
        const TRAP = 4;
        /// An unknown phi.
        const PHI = 8;
    }
}

struct Node {
    kind: Kind,
    ty: TypeId,
    bits: u32,
    is_pointer: bool,
    flags: NoWrap,
    /// The latest of the proofs of more flags that have been put off.
    debt: Option<proofs::DebtId>,
    holds: Holds,
    /// Whether it is the trip count of some loop.
    is_count: bool,
    first_operand: u32,
    operand_count: u32,
    height: u16,
    /// Of the expression as a tree, saturating.
    size: u16,
    /// The value of a constant that fits, read as a signed number.
    small: Option<i64>,
    /// A bit for each unknown and each loop in it. Expressions that share no bit say nothing of each other.
    leaves: u64,
    /// The newest entry of [`ScalarEvolution::uses`] for it.
    last_use: Option<Link>,
    /// The [`ScalarEvolution::epoch`] in which it was last forgotten.
    forgotten: u32,
    known: Known,
}

entity!(
    /// An entry of [`ScalarEvolution::uses`].
    struct Link, "link"
);
entity!(
    /// An entry of [`ScalarEvolution::ranges`].
    struct RangeId, "range"
);
entity!(
    /// An entry of [`ScalarEvolution::multiples`].
    struct MultipleId, "multiple"
);

/// What has been worked out about an expression, and can be forgotten.
#[derive(Default)]
struct Known {
    /// Unsigned, then signed.
    ranges: [Option<RangeId>; 2],
    multiple: Option<MultipleId>,
    /// The last instruction found to compute it.
    inst: Option<InstId>,
    induction_tried: [bool; 2],
    /// Of an unknown: whether [`ScalarEvolution::seen_from`] has looked at its operands.
    operands_seen: bool,
}

/// The analysis of one function, which it lends out as `f` for editing. The blocks must stay as they are.
pub(crate) struct ScalarEvolution<'a> {
    pub(crate) f: FuncMut<'a>,
    pub(crate) loops: Loops,
    nodes: EntityVec<Scev, Node>,
    operands: Vec<Scev>,
    /// For each operand that is no constant: its owner, and the previous entry for the same operand.
    uses: EntityVec<Link, (Scev, Option<Link>)>,
    /// Each expression with its hash, but for the unknowns of instructions.
    interned: HashTable<(u32, Scev)>,
    unknown_of: EntityVec<InstId, Option<Scev>>,
    recent_constants: Box<nodes::RecentConstants>,
    ranges: EntityVec<RangeId, ConstantRange>,
    multiples: EntityVec<MultipleId, ApInt>,
    /// The extensions that folded to something else, each with the epoch in which it did.
    extensions: FxHashMap<(Scev, TypeId, bool), (Scev, u32)>,
    debts: EntityVec<proofs::DebtId, (proofs::Debt, Option<proofs::DebtId>)>,
    /// The sums and products of two operands, one a recurrence, that folded to something else.
    folds: FxHashMap<(bool, Scev, Scev), arithmetic::Folded>,
    /// The known bits of values and, once asked for, how many sign bits they have.
    value_bits: FxHashMap<Value, (KnownBits, Option<u32>)>,
    /// Whether values are never poison, each at one revision of the function.
    soundness: FxHashMap<Value, (u64, bool)>,
    /// Each instruction's expression, and the instruction that was found to compute it before.
    of_inst: EntityVec<InstId, Option<(Scev, Option<InstId>)>>,
    unknowns: Vec<(InstId, Scev)>,
    recurrences: EntityVec<LoopId, Vec<Scev>>,
    trips: EntityVec<LoopId, Option<trips::Trips>>,
    normal_exits: EntityVec<LoopId, Option<bool>>,
    dispositions: FxHashMap<(Scev, LoopId), queries::Disposition>,
    availability: FxHashMap<(Scev, BlockId), bool>,
    assumes: Option<Vec<InstId>>,
    /// The conditions that hold on entering the block that was last asked about.
    entered: Option<(BlockId, Rc<[conditions::Condition]>)>,
    /// The phis and conditions being looked into, to stop at cycles.
    in_progress: FxHashSet<Value>,
    /// The values that [`Self::get`] has yet to analyse, and whether their operands have been.
    work: Vec<(Value, bool)>,
    leaf_count: usize,
    /// Counts the calls of [`Self::forget`].
    epoch: u32,
    /// How many queries that can lead to further ones are open.
    nesting: u32,
    is_walking_backedge: bool,
    is_splitting: bool,
    /// What an expression must hold for its flags to be proven as it is built.
    proves_early: Holds,
}

impl<'a> ScalarEvolution<'a> {
    /// For comparing expressions.
    pub(crate) fn new(f: &'a mut FuncMut) -> Self {
        let (loops, room) = (Loops::new(f), f.inst_count() / 2 + 32);
        Self::with_room(f, loops, room)
    }

    fn with_room(f: &'a mut FuncMut, loops: Loops, room: usize) -> Self {
        let room = room.min(1 << 14);
        Self {
            of_inst: EntityVec::filled(f.inst_count(), None),
            unknown_of: EntityVec::filled(f.inst_count(), None),
            recurrences: EntityVec::filled(loops.len(), Vec::new()),
            trips: EntityVec::filled(loops.len(), None),
            nodes: EntityVec::with_capacity(room),
            operands: Vec::with_capacity(2 * room),
            uses: EntityVec::with_capacity(room),
            unknowns: Vec::new(),
            interned: HashTable::with_capacity(room),
            recent_constants: Box::new([None; _]),
            ranges: EntityVec::with_capacity(room / 2),
            multiples: EntityVec::with_capacity(room / 4),
            extensions: FxHashMap::default(),
            debts: EntityVec::with_capacity(room / 4),
            folds: FxHashMap::default(),
            value_bits: FxHashMap::with_capacity_and_hasher((room / 8).min(56), FxBuildHasher),
            soundness: FxHashMap::default(),
            normal_exits: EntityVec::filled(loops.len(), None),
            dispositions: FxHashMap::default(),
            availability: FxHashMap::default(),
            assumes: None,
            entered: None,
            in_progress: FxHashSet::default(),
            work: Vec::new(),
            leaf_count: 0,
            epoch: 0,
            nesting: 0,
            is_walking_backedge: false,
            is_splitting: false,
            proves_early: Holds::empty(),
            f: FuncMut { cx: &mut *f.cx, body: &mut *f.body, id: f.id },
            loops,
        }
    }

    /// For an [`Expander`]. It reuses only instructions that have been analysed, and a proof about a phi analyses more
    /// of them, so those proofs are made when LLVM makes them.
    pub(crate) fn for_expansion(f: &'a mut FuncMut) -> Self {
        let loops = Loops::new(f);
        // A loop gives rise to a hundred expressions or so.
        let room = 112 * loops.len().min(128) + 32;
        let mut this = Self::with_room(f, loops, room);
        this.prove_late(false);
        this.folds.reserve(room / 4);
        this.dispositions.reserve(room / 16);
        this
    }

    /// Puts off every proof, or ceases to. That suits trying many expressions, few of which will be expanded.
    pub(crate) fn prove_late(&mut self, is_late: bool) {
        self.proves_early = if is_late { Holds::empty() } else { Holds::RECURRENCE | Holds::PHI };
    }

    /// Runs a query that may start others, unless too many are open.
    #[inline]
    fn nested<T>(&mut self, query: impl FnOnce(&mut Self) -> T) -> Option<T> {
        const MAX_NESTING: u32 = 96;
        (self.nesting < MAX_NESTING).then(|| {
            self.nesting += 1;
            let result = query(self);
            self.nesting -= 1;
            result
        })
    }

    /// The blocks that dominate one of `insts`, down the dominator tree.
    pub(crate) fn blocks_above(&self, insts: &[InstId]) -> Vec<BlockId> {
        let dominance = &self.loops.dominance;
        let mut is_above = EntityVec::filled(self.f.block_count(), false);
        for &inst in insts {
            let mut next = self.f.parent(inst);
            while let Some(block) =
                next.filter(|&block| !std::mem::replace(&mut is_above[block], true))
            {
                next = dominance.idom(block);
            }
        }
        dominance.pre_order().iter().copied().filter(|&block| is_above[block]).collect()
    }

    pub(crate) fn assumes_in(&mut self, id: LoopId) -> Vec<InstId> {
        let blocks = if self.assumes().is_empty() { &[] } else { self.loops.blocks(id) };
        let insts = blocks.iter().flat_map(|&block| self.f.insts(block));
        insts.filter(|&inst| self.f.intrinsic(inst) == Some(Intrinsic::Assume)).collect()
    }

    fn assumes(&mut self) -> &[InstId] {
        let f = &self.f;
        self.assumes.get_or_insert_with(|| f.find_calls(|callee| callee == Intrinsic::Assume))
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
        self.nodes[expr].bits
    }

    /// Of the expression as a tree, saturating.
    pub(crate) fn size(&self, expr: Scev) -> usize {
        self.nodes[expr].size.into()
    }

    pub(crate) fn is_pointer(&self, expr: Scev) -> bool {
        self.nodes[expr].is_pointer
    }

    /// Whether values of the type have expressions. LLVM: `isSCEVable`.
    pub(crate) fn covers(&self, ty: TypeId) -> bool {
        self.f.cx.is_int(ty) || self.f.cx.is_ptr(ty)
    }

    /// The integer type in which arithmetic on `ty` is done. LLVM: `getEffectiveSCEVType`.
    pub(crate) fn int_type(&self, ty: TypeId) -> TypeId {
        self.f.cx.address_space(ty).map_or(ty, |space| self.f.cx.int_ptr_type(space))
    }

    fn holds(&self, expr: Scev, any: Holds) -> bool {
        self.nodes[expr].holds.intersects(any)
    }

    pub(crate) fn parts(&self, expr: Scev) -> &[Scev] {
        let node = &self.nodes[expr];
        &self.operands[node.first_operand as usize..][..node.operand_count as usize]
    }

    /// A copy of [`Self::parts`].
    #[inline]
    pub(crate) fn operands(&self, expr: Scev) -> Operands {
        copy_of(self.parts(expr))
    }

    /// What `change` makes of each operand.
    #[inline]
    fn map_parts(
        &mut self,
        expr: Scev,
        mut change: impl FnMut(&mut Self, Scev) -> Scev,
    ) -> Operands {
        let mut parts = self.operands(expr);
        for part in &mut parts {
            *part = change(self, *part);
        }
        parts
    }

    pub(crate) fn first(&self, expr: Scev) -> Scev {
        self.parts(expr)[0]
    }

    /// The operands of an expression of this kind that has just two.
    #[inline]
    pub(crate) fn as_pair(&self, expr: Scev, kind: Kind) -> Option<(Scev, Scev)> {
        if self.kind(expr) == kind { self.two_parts(expr) } else { None }
    }

    #[inline]
    fn two_parts(&self, expr: Scev) -> Option<(Scev, Scev)> {
        if let &[left, right] = self.parts(expr) { Some((left, right)) } else { None }
    }

    /// The value of a constant that fits, read as a signed number.
    pub(crate) fn as_i64(&self, expr: Scev) -> Option<i64> {
        self.nodes[expr].small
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
        self.as_i64(expr) == Some(0)
    }

    pub(crate) fn is_one(&self, expr: Scev) -> bool {
        self.as_i64(expr) == Some(if self.bits(expr) == 1 { -1 } else { 1 })
    }

    pub(crate) fn is_all_ones(&self, expr: Scev) -> bool {
        self.as_i64(expr) == Some(-1)
    }

    /// The constant term of a sum or factor of a product, whichever `kind` says.
    #[inline]
    pub(crate) fn leading_constant(&self, expr: Scev, kind: Kind) -> Option<&ApInt> {
        if self.kind(expr) == kind { self.as_constant(self.first(expr)) } else { None }
    }

    /// The loop of a recurrence.
    pub(crate) fn loop_of(&self, expr: Scev) -> Option<LoopId> {
        if let Kind::Recurrence(id) = self.kind(expr) { Some(id) } else { None }
    }

    /// The start, the step and the loop of a recurrence whose step does not change.
    #[inline]
    pub(crate) fn as_affine(&self, expr: Scev) -> Option<(Scev, Scev, LoopId)> {
        let id = self.loop_of(expr)?;
        self.two_parts(expr).map(|(start, step)| (start, step, id))
    }

    pub(crate) fn has_recurrence(&self, expr: Scev) -> bool {
        self.holds(expr, Holds::RECURRENCE)
    }
}

/// Keeping up with edits.
impl ScalarEvolution<'_> {
    fn remember(&mut self, inst: InstId, expr: Scev) {
        if self.of_inst.grow_to(inst).is_none() {
            self.of_inst[inst] = Some((expr, self.nodes[expr].known.inst.replace(inst)));
        }
    }

    /// The instructions known to compute `expr`, the last found first.
    fn insts_of(&self, expr: Scev) -> impl Iterator<Item = InstId> {
        std::iter::successors(self.nodes[expr].known.inst, |&inst| self.of_inst[inst]?.1)
    }

    /// Forgets the expression of `inst` alone.
    fn unlink(&mut self, inst: InstId) {
        let Some((expr, older)) = self.of_inst[inst] else { return };
        let newer = self.insts_of(expr).take_while(|&other| other != inst).last();
        match newer {
            Some(newer) => self.of_inst[newer] = Some((expr, older)),
            None => self.nodes[expr].known.inst = older,
        }
        self.of_inst[inst] = None;
    }

    fn existing(&self, value: Value) -> Option<Scev> {
        self.of_inst.get(value.as_inst()?)?.map(|entry| entry.0)
    }

    /// Drops what is known of these expressions and of all that contain them. LLVM: `forgetMemoizedResults`.
    fn forget(&mut self, exprs: &[Scev]) {
        self.epoch += 1;
        let (mut pending, mut has_count) = (SmallVec::<[Scev; 32]>::from_slice(exprs), false);
        while let Some(expr) = pending.pop() {
            let node = &mut self.nodes[expr];
            if std::mem::replace(&mut node.forgotten, self.epoch) == self.epoch {
                continue;
            }
            has_count |= node.is_count;
            let (mut inst, mut link) = (std::mem::take(&mut node.known).inst, node.last_use);
            while let Some(current) = inst {
                inst = self.of_inst[current].take().and_then(|entry| entry.1);
            }
            while let Some((user, previous)) = link.map(|link| self.uses[link]) {
                pending.push(user);
                link = previous;
            }
        }
        if has_count {
            let is_stale = |count| self.nodes[count].forgotten == self.epoch;
            for trips in self.trips.values_mut() {
                trips.take_if(|trips| trips.exact_counts().any(is_stale));
            }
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
            self.forget(&stale);
        }
    }

    pub(crate) fn replace_all_uses(&mut self, old: InstId, new: Value) {
        self.forget_inst(old);
        self.f.replace_all_uses(old.into(), new);
    }

    /// Drops every expression that names an erased instruction, and what depends on where instructions are.
    pub(crate) fn forget_erased(&mut self) {
        let mut stale = Vec::new();
        self.unknowns.retain(|&(inst, expr)| {
            let remains = self.f.parent(inst).is_some();
            if !remains {
                stale.push(expr);
            }
            remains
        });
        if !stale.is_empty() {
            self.forget(&stale);
        }
        self.availability.clear();
        self.value_bits.clear();
        self.entered = None;
    }
}
