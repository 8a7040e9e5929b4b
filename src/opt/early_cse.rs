//! Removes dead, trivial and repeated computations in one walk down the dominator tree.
//!
//! Memory has a generation, which ends at every write and every join; a load is repeated only
//! within one. LLVM: `EarlyCSE`, without MemorySSA.

use std::hash::{Hash, Hasher};
use std::mem::{Discriminant, discriminant};

use smallvec::{SmallVec, smallvec};

use super::analysis::{Dominance, poison};
use super::scoped::Scoped;
use super::{gep, local, simplify};
use crate::Options;
use crate::ir::{
    Attr, AttrSlot, BlockId, Call, Flags, Func, FuncMut, InstId, IntPredicate, Intrinsic,
    MemoryEffects, Op, Ordering, Settled, TypeId, Value,
};

pub(super) fn run(f: &mut FuncMut, _: &Options) {
    // Where the last run found nothing to do, and the function is still as it was then, nothing
    // simplifies now.
    let settled = f.settled.filter(|settled| settled.revision == f.revision());
    if settled.is_some_and(|settled| settled.start == 0) {
        return;
    }
    let dominance = Dominance::new(f);
    let mut walk = Walk {
        dominance: &dominance,
        truths: [false, true].map(|truth| f.cx.const_bool(truth).into()),
        pairs: Scoped::new(f.inst_count()),
        values: Scoped::new(f.inst_count() / 2),
        memory: Scoped::new(f.inst_count() / 2),
        readers: Scoped::new(f.inst_count() / 16),
        generation: 0,
        last_store: None,
        simplified_at: None,
    };
    let mut last_edit = Settled { revision: f.revision(), start: 0 };
    // The open blocks, each with the state at its end.
    let mut path: Vec<(BlockId, [usize; 4], u32)> = Vec::new();
    for (position, &block) in dominance.pre_order().iter().enumerate() {
        while path.pop_if(|open| Some(open.0) != dominance.idom(block)).is_some() {}
        if let Some(&(_, [pairs, values, memory, readers], generation)) = path.last() {
            walk.pairs.truncate(pairs);
            walk.values.truncate(values);
            walk.memory.truncate(memory);
            walk.readers.truncate(readers);
            walk.generation = generation;
        }
        walk.simplified_at = settled.filter(|it| position >= it.start).map(|it| it.revision);
        walk.block(f, block);
        if f.revision() != last_edit.revision {
            last_edit = Settled { revision: f.revision(), start: position + 1 };
        }
        let lengths = [walk.pairs.len(), walk.values.len(), walk.memory.len(), walk.readers.len()];
        path.push((block, lengths, walk.generation));
    }
    f.settled = Some(last_edit);
}

/// The commonest operations, of at most two operands, in a short form that equal ones share.
#[derive(PartialEq, Eq, Hash)]
struct Pair {
    op: Discriminant<Op>,
    /// Of a comparison, or the constant distance of an address from its base.
    detail: i64,
    ty: TypeId,
    operands: [Value; 2],
}

impl Pair {
    #[inline(always)]
    fn of(f: Func, inst: InstId) -> Option<Self> {
        let op = &f[inst].op;
        let (detail, operands) = match (op, f.operands(inst)) {
            (Op::ICmp(predicate), &[a, b]) if a > b => (predicate.swapped() as i64, [b, a]),
            (Op::FCmp(predicate), &[a, b]) if a > b => (predicate.swapped() as i64, [b, a]),
            (&Op::ICmp(predicate), &[a, b]) => (predicate as i64, [a, b]),
            (&Op::FCmp(predicate), &[a, b]) => (predicate as i64, [a, b]),
            (Op::Gep(_), &[base, ..]) => (gep::constant_offset(f, inst.into())?, [base; 2]),
            (_, &[a, b]) if op.is_commutative() && a > b => (0, [b, a]),
            (_, &[a, b]) if op.is_binary() => (0, [a, b]),
            (_, &[source]) if op.is_cast() => (0, [source; 2]),
            _ => return None,
        };
        Some(Self { op: discriminant(op), detail, ty: f[inst].ty, operands })
    }
}

/// Any other operation, in a form that equal ones share.
#[derive(PartialEq, Eq)]
struct Expression {
    op: Op,
    ty: TypeId,
    operands: SmallVec<[Value; 4]>,
}

impl Hash for Expression {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.op {
            // The callee, which is an operand, says enough about a call.
            Op::Call(_) => {}
            op => op.hash(state),
        }
        self.ty.hash(state);
        self.operands.iter().for_each(|operand| operand.hash(state));
    }
}

impl Expression {
    fn of(f: Func, inst: InstId) -> Self {
        let mut this =
            Self { op: f[inst].op, ty: f[inst].ty, operands: f.operands_of(inst.into()) };
        match this.op {
            Op::Select => this.normalize_select(f),
            Op::Call(call) => this.normalize_call(f, inst, call),
            _ => {}
        }
        this
    }

    fn normalize_call(&mut self, f: Func, inst: InstId, call: Call) {
        self.op = Op::Call(Call { attrs: Default::default(), ..call });
        if self.operands.len() > 2
            && self.operands[0] > self.operands[1]
            && f.intrinsic(inst).is_some_and(is_commutative)
        {
            self.operands.swap(0, 1);
        }
        // Which threads take part depends on the place.
        if f.call_has(inst, Attr::Convergent) {
            self.operands.push(f.block_of(inst).into());
        }
    }

    /// Takes a comparison into the expression, so that opposite ones with swapped arms agree.
    fn normalize_select(&mut self, f: Func) {
        let [mut condition, mut yes, mut no] = [0, 1, 2].map(|index| self.operands[index]);
        if let Some(inverse) = f.as_not(condition) {
            (condition, yes, no) = (inverse, no, yes);
        }
        let (op, inverse, is_inverse_less) = match f.op_of(condition) {
            Some(op @ Op::ICmp(predicate)) => {
                (op, Op::ICmp(predicate.inverse()), predicate.inverse() < predicate)
            }
            Some(op @ Op::FCmp(predicate)) => {
                (op, Op::FCmp(predicate.inverse()), predicate.inverse() < predicate)
            }
            _ => (Op::Select, Op::Select, false),
        };
        if op == Op::Select || !f.flags_of(condition).is_empty() {
            self.operands = smallvec![condition, yes, no];
            return;
        }
        let (x, y) = (f.operand_of(condition, 0), f.operand_of(condition, 1));
        (self.op, self.operands) = if is_inverse_less {
            (inverse, smallvec![x, y, no, yes])
        } else {
            (op, smallvec![x, y, yes, no])
        };
        // A minimum or a maximum is the same whichever way it compares, and whoever wins a tie.
        if let Op::ICmp(predicate) = op
            && !predicate.is_equality()
            && ((x, y) == (yes, no) || (x, y) == (no, yes))
        {
            use IntPredicate::*;
            let picks = if x == yes { predicate } else { predicate.swapped() };
            let strict = [(Uge, Ugt), (Ule, Ult), (Sge, Sgt), (Sle, Slt)]
                .into_iter()
                .find(|pair| pair.0 == picks);
            (self.op, self.operands) = (
                Op::ICmp(strict.map_or(picks, |pair| pair.1)),
                smallvec![x.min(y), x.max(y), x.min(y), x.max(y)],
            );
        }
    }
}

pub(super) fn is_commutative(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(
        intrinsic,
        SMax | SMin
            | UMax
            | UMin
            | MaxNum
            | MinNum
            | Maximum
            | Minimum
            | Fma
            | FMulAdd
            | SAddSat
            | UAddSat
    ) || matches!(
        intrinsic,
        SAddWithOverflow | UAddWithOverflow | SMulWithOverflow | UMulWithOverflow
    )
}

/// Whether the result depends on the operands alone.
fn is_pure(f: Func, inst: InstId) -> bool {
    match f[inst].op {
        Op::Call(_) => f[inst].ty != TypeId::VOID && f.call_memory(inst) == MemoryEffects::NONE,
        Op::Phi | Op::Alloca { .. } | Op::VaArg => false,
        op => op.access().is_none() && f[inst].ty != TypeId::VOID,
    }
}

/// The last access to an address.
#[derive(Clone, Copy)]
struct Contents {
    value: Value,
    is_loaded: bool,
    is_atomic: bool,
    generation: u32,
}

struct Walk<'a> {
    dominance: &'a Dominance,
    /// False and true.
    truths: [Value; 2],
    pairs: Scoped<Pair, Value>,
    values: Scoped<Expression, Value>,
    memory: Scoped<Value, Contents>,
    /// The calls that only read, each with its generation.
    readers: Scoped<Expression, (InstId, u32)>,
    generation: u32,
    /// A store of this block that nothing has read yet.
    last_store: Option<InstId>,
    /// The revision at which nothing in this block is known to simplify.
    simplified_at: Option<u64>,
}

impl Walk<'_> {
    fn block(&mut self, f: &mut FuncMut, block: BlockId) {
        match f.single_predecessor(block) {
            Some(from) => self.learn_branch(f, from, block),
            None => self.generation += 1,
        }
        self.last_store = None;
        let mut cursor = f.first_inst(block);
        while let Some(inst) = cursor {
            cursor = f.next_inst(inst);
            self.inst(f, inst);
        }
    }

    /// Below one side of a branch its condition is known, and so are the parts that it needs.
    fn learn_branch(&mut self, f: &mut FuncMut, from: BlockId, block: BlockId) {
        /// Keeps many branches on one condition from taking quadratic time.
        const MAX_USES: usize = 256;
        let branch = f.terminator(from);
        let (Op::CondBr, &[condition, yes, _]) = (f.body[branch].op, f.operands(branch)) else {
            return;
        };
        let holds = yes == block.into();
        let known = self.truths[usize::from(holds)];
        let mut conditions = SmallVec::<[_; 4]>::from_elem(condition, 1);
        let mut next = 0;
        while let Some(&condition) = conditions.get(next) {
            next += 1;
            let Some(inst) = condition.as_inst().filter(|&inst| is_pure(f.view(), inst)) else {
                continue;
            };
            self.learn(f.view(), inst, known);
            let others = f.uses(condition).take(MAX_USES).filter(|one| one.user != branch);
            let mut uses = SmallVec::<[_; 4]>::new();
            others.for_each(|one| uses.push(one));
            for one in uses {
                let is_phi = f.body[one.user].op == Op::Phi;
                let place = if is_phi {
                    f.incoming_block(one.user, one.index)
                } else {
                    f.block_of(one.user)
                };
                if self.dominance.dominates(block, place) || is_phi && f.block_of(one.user) == block
                {
                    f.set_operand(one.user, one.index, known);
                }
            }
            for part in f.as_logical(condition, holds).into_iter().flatten() {
                if !conditions.contains(&part) {
                    conditions.push(part);
                }
            }
        }
    }

    fn learn(&mut self, f: Func, condition: InstId, truth: Value) {
        match Pair::of(f, condition) {
            Some(pair) => self.pairs.insert(pair, truth),
            None => self.values.insert(Expression::of(f, condition), truth),
        }
    }

    fn inst(&mut self, f: &mut FuncMut, inst: InstId) {
        if local::is_trivially_dead(f.view(), inst) {
            super::debug::salvage(f, inst);
            return f.erase(inst);
        }
        match f.intrinsic(inst) {
            Some(Intrinsic::Assume) => {
                if let Some(condition) =
                    f.operand(inst, 0).as_inst().filter(|&condition| is_pure(f.view(), condition))
                {
                    self.learn(f.view(), condition, self.truths[1]);
                }
                return;
            }
            Some(
                Intrinsic::NoAliasScopeDecl | Intrinsic::SideEffect | Intrinsic::InvariantStart,
            ) => return,
            _ => {}
        }
        if self.simplified_at != Some(f.revision())
            && let Some(value) = simplify::instruction(f, Some(self.dominance), inst)
        {
            f.replace_all_uses(inst.into(), value);
            if local::is_trivially_dead(f.view(), inst) {
                return f.erase(inst);
            }
        }
        match f.body[inst].op {
            Op::Load(_) => {
                self.last_store = None;
                self.load(f, inst);
            }
            Op::Store(_) => self.store(f, inst),
            Op::Call(_) => self.call(f, inst),
            // Later accesses may move up past it.
            Op::Fence { ordering: Ordering::Release, .. } => self.last_store = None,
            Op::Fence { .. } | Op::AtomicRmw(..) | Op::CmpXchg { .. } | Op::VaArg => {
                self.last_store = None;
                self.generation += 1;
            }
            Op::Phi | Op::Alloca { .. } => {}
            op if op.is_terminator() => {}
            _ => self.compute(f, inst),
        }
    }

    /// For an instruction that [`is_pure`].
    fn compute(&mut self, f: &mut FuncMut, inst: InstId) {
        let earlier = match Pair::of(f.view(), inst) {
            Some(pair) => self.pairs.get_or_insert(pair, inst.into()),
            None => self.values.get_or_insert(Expression::of(f.view(), inst), inst.into()),
        };
        if let Some(earlier) = earlier {
            merge(f, inst, earlier);
        }
    }

    fn call(&mut self, f: &mut FuncMut, call: InstId) {
        let Some(promises) = f.call_promises(call) else { return };
        let effects = promises.memory();
        if !promises.has(Attr::NoUnwind) || effects.may_read() {
            self.last_store = None;
        }
        self.generation += u32::from(effects.may_write());
        if effects.may_write() || f.body[call].ty == TypeId::VOID {
            return;
        }
        if effects == MemoryEffects::NONE {
            self.compute(f, call);
        } else {
            let expression = Expression::of(f.view(), call);
            match self.readers.get(&expression).filter(|last| last.1 == self.generation) {
                Some((earlier, _)) => merge(f, call, earlier.into()),
                None => self.readers.insert(expression, (call, self.generation)),
            }
        }
    }

    #[inline]
    fn remember(&mut self, f: Func, pointer: Value, value: Value, by: InstId) {
        let is_atomic = f[by].op.access().is_some_and(|access| access.is_atomic());
        let (is_loaded, generation) = (value == by.into(), self.generation);
        self.memory.insert(pointer, Contents { value, is_loaded, is_atomic, generation });
    }

    fn load(&mut self, f: &mut FuncMut, load: InstId) {
        let (pointer, is_ordered) = (f.operand(load, 0), f.may_write_memory(load));
        self.generation += u32::from(is_ordered);
        let is_atomic = f.body[load].op.access().is_some_and(|access| access.is_atomic());
        let known = self.memory.get(&pointer).filter(|contents| {
            let is_current = contents.generation == self.generation
                || f.metadata(load, "invariant.load").is_some();
            is_current
                && !is_ordered
                && (contents.is_atomic || !is_atomic)
                && f.type_of(contents.value) == f.body[load].ty
        });
        match known {
            Some(contents) if contents.is_loaded => merge(f, load, contents.value),
            Some(contents) => local::replace(f, load, contents.value),
            None => self.remember(f.view(), pointer, load.into(), load),
        }
    }

    fn store(&mut self, f: &mut FuncMut, store: InstId) {
        let (value, pointer, is_ordered) =
            (f.operand(store, 0), f.operand(store, 1), f.may_read_memory(store));
        if is_ordered {
            self.last_store = None;
        }
        let writes_back = |contents: Contents| {
            contents.is_loaded && contents.value == value && contents.generation == self.generation
        };
        if !is_ordered && self.memory.get(&pointer).is_some_and(writes_back) {
            return f.erase(store);
        }
        self.generation += 1;
        if let Some(earlier) = self.last_store
            && f.operand(earlier, 1) == pointer
            && f.type_of(f.operand(earlier, 0)) == f.type_of(value)
        {
            f.erase(earlier);
        }
        self.remember(f.view(), pointer, value, store);
        self.last_store = (!is_ordered).then_some(store);
    }
}

/// Replaces `inst` by an earlier value, which from now on promises only what both did.
fn merge(f: &mut FuncMut, inst: InstId, earlier: Value) {
    if let Value::Inst(kept) = earlier {
        let (flags, common) = (f.body[kept].flags, f.body[kept].flags & f.body[inst].flags);
        if flags != common
            && (flags.intersects(Flags::FAST) || !poison::is_undefined_if_poison(f.view(), kept))
        {
            f.body[kept].flags = common;
        }
        if matches!(f.body[kept].op, Op::Load(_)) {
            merge_promises(f, kept, inst);
        }
        merge_attributes(f, kept, inst);
    }
    local::replace(f, inst, earlier);
}

/// Leaves a call that is to stand for `other` too no promise about its result that the other lacks.
pub(super) fn merge_attributes(f: &mut FuncMut, kept: InstId, other: InstId) {
    if let (Op::Call(mut call), Op::Call(other)) = (f.body[kept].op, f.body[other].op)
        && f.cx.ret_attrs(call.attrs) != f.cx.ret_attrs(other.attrs)
    {
        let theirs = f.cx.ret_attrs(other.attrs).clone();
        let promises = [Attr::Range, Attr::NonNull, Attr::Align, Attr::NoFpClass, Attr::NoUndef];
        call.attrs = f.cx.edit_attrs(call.attrs, AttrSlot::Return, |attrs| {
            for attr in promises {
                if attrs.get(attr) != theirs.get(attr) {
                    attrs.remove(attr);
                }
            }
        });
        f.body[kept].op = Op::Call(call);
    }
}

/// Leaves a load that is to stand for `other` too only the promises that both make, or that are about where it stands.
///
/// LLVM: `combineMetadataForCSE`.
pub(super) fn merge_promises(f: &mut FuncMut, kept: InstId, other: InstId) {
    let is_checked = f.metadata(kept, "noundef").is_some();
    let stays = |kind: &str| match kind {
        "range" | "nonnull" | "align" => is_checked,
        _ => kind != "nontemporal",
    };
    f.body[kept].metadata = local::common_metadata(f, kept, other, stays);
}
