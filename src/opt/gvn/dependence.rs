//! What a load would read at the end of each path that leads to it. LLVM: `MemoryDependenceResults`, `PHITransAddr`.

use rustc_hash::FxHashMap;

use super::Gvn;
use crate::ir::{BlockId, Func, InstId, Intrinsic, Op, Ordering, Position, TypeId, Value};
use crate::opt::analysis::{AliasResult, Location, ModRef, underlying_object};

const MAX_INSTS: usize = 100;
const MAX_BLOCKS: usize = 200;
const MAX_ANSWERS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    /// The bytes of a value that was stored or loaded, from this one on.
    Within(Value, u64),
    Uninitialized,
    Unknown,
}

/// Whether the type is a number, a pointer or a vector of numbers, of whole bytes.
fn is_plain(f: Func, ty: TypeId) -> bool {
    !f.cx.is_aggregate(ty)
        && f.cx.scalar_bits(ty).is_multiple_of(8)
        && (f.cx.is_ptr(ty) || f.cx.address_space(ty).is_none())
}

impl Gvn<'_, '_> {
    /// Looks back from `last` for what `load` would find at `pointer`. `None` if the block does not say.
    pub(super) fn contents_before(
        &self,
        load: InstId,
        pointer: Value,
        last: Option<InstId>,
    ) -> Option<Contents> {
        let (f, ty) = (self.f.view(), self.f[load].ty);
        let wanted = Location { pointer, ..Location::of(f, load)? };
        let (is_invariant, object) =
            (f.metadata(load, "invariant.load").is_some(), underlying_object(f, pointer));
        let part_of = |value: Value, distance: i64| {
            let (whole, offset) = (f.type_of(value), u64::try_from(distance).ok()?);
            let fits = is_plain(f, ty)
                && is_plain(f, whole)
                && offset + f.cx.store_size(ty) <= f.cx.store_size(whole);
            (fits || (whole, offset) == (ty, 0)).then_some(Contents::Within(value, offset))
        };
        std::iter::successors(last, |&inst| f.prev_inst(inst)).enumerate().find_map(
            |(count, inst)| match f[inst].op {
                _ if count + 1 >= MAX_INSTS => Some(Contents::Unknown),
                Op::Load(access) | Op::Store(access) if access.ordering > Ordering::Monotonic => {
                    Some(Contents::Unknown)
                }
                op @ (Op::Load(_) | Op::Store(_)) => {
                    let is_store = matches!(op, Op::Store(_));
                    match self.alias.alias(f, Location::of(f, inst)?, wanted) {
                        AliasResult::At(distance) => Some(
                            part_of(
                                if is_store { f.operand(inst, 0) } else { inst.into() },
                                distance,
                            )
                            .unwrap_or(Contents::Unknown),
                        ),
                        AliasResult::May if is_store && !is_invariant => self
                            .alias
                            .mod_ref(f, inst, wanted)
                            .contains(ModRef::WRITE)
                            .then_some(Contents::Unknown),
                        _ => None,
                    }
                }
                Op::Alloca { .. } if object == inst.into() => Some(Contents::Uninitialized),
                Op::Call(_) if f.intrinsic(inst) == Some(Intrinsic::LifetimeStart) => {
                    (f.operand(inst, 0) == pointer).then_some(Contents::Uninitialized)
                }
                Op::Fence { ordering: Ordering::Release, .. } => None,
                _ => (!is_invariant
                    && f.may_write_memory(inst)
                    && self.alias.mod_ref(f, inst, wanted).contains(ModRef::WRITE))
                .then_some(Contents::Unknown),
            },
        )
    }

    /// The nearest blocks above that of `load` that say what it reads. `None` if they are too many.
    pub(super) fn contents_on_paths(&self, load: InstId) -> Option<Vec<(BlockId, Contents)>> {
        let (mut answers, mut visited) = (Vec::new(), FxHashMap::default());
        let mut pending = vec![(self.f.block_of(load), self.f.operand(load, 0))];
        while let Some((block, pointer)) = pending.pop() {
            for from in self.f.predecessors(block) {
                let pointer = self
                    .translated(pointer, (from, block), 0)
                    .filter(|_| self.loops.dominance.is_reachable(from));
                match visited.insert(from, pointer) {
                    Some(earlier) if earlier == pointer => continue,
                    None if visited.len() <= MAX_BLOCKS && answers.len() <= MAX_ANSWERS => {}
                    _ => return None,
                }
                match pointer.map(|pointer| {
                    (pointer, self.contents_before(load, pointer, self.f.last_inst(from)))
                }) {
                    Some((pointer, None)) if from != self.f.entry() => {
                        pending.push((from, pointer))
                    }
                    found => answers
                        .push((from, found.and_then(|found| found.1).unwrap_or(Contents::Unknown))),
                }
            }
        }
        Some(answers)
    }

    /// The instruction in `block` that computes `value` and could be repeated on other operands.
    fn address_step(&self, value: Value, block: BlockId, depth: u32) -> Option<InstId> {
        let inst =
            value.as_inst().filter(|&inst| self.f.parent(inst) == Some(block) && depth < 8)?;
        let op = self.f[inst].op;
        (op.is_cast()
            || matches!(op, Op::Gep(_))
            || op == Op::Add && self.f.operand(inst, 1).is_const())
        .then_some(inst)
    }

    /// An existing value that is, at the end of `from`, what `value` is going to be in `block`.
    fn translated(
        &self,
        value: Value,
        edge @ (from, block): (BlockId, BlockId),
        depth: u32,
    ) -> Option<Value> {
        let f = self.f.view();
        match value.as_inst().filter(|&inst| f.parent(inst) == Some(block)) {
            None => return Some(value),
            Some(phi) if f[phi].op == Op::Phi => return f.incoming_from(phi, from),
            Some(_) => {}
        }
        let inst = self.address_step(value, block, depth)?;
        let operands: smallvec::SmallVec<[Value; 4]> = f
            .operands(inst)
            .iter()
            .map(|&operand| self.translated(operand, edge, depth + 1))
            .collect::<Option<_>>()?;
        if matches!(f[inst].op, Op::Gep(_) | Op::Add)
            && operands[1..].iter().all(|&offset| f.is_null(offset))
            && f.type_of(operands[0]) == f[inst].ty
        {
            return Some(operands[0]);
        }
        let is_twin = |&twin: &InstId| {
            (f[twin].op, f[twin].ty, f.operands(twin)) == (f[inst].op, f[inst].ty, &operands[..])
                && self.loops.dominance.dominates(f.block_of(twin), from)
        };
        f.users(*operands.iter().find(|operand| !operand.is_const())?)
            .find(is_twin)
            .map(Value::from)
    }

    /// Like [`Self::translated`], adding to `from` the instructions that are missing. They are listed in `added`.
    pub(super) fn materialize(
        &mut self,
        value: Value,
        edge @ (from, block): (BlockId, BlockId),
        added: &mut Vec<InstId>,
        depth: u32,
    ) -> Option<Value> {
        if let Some(existing) = self.translated(value, edge, depth) {
            return Some(existing);
        }
        let inst = self.address_step(value, block, depth)?;
        let operands: Vec<_> = self
            .f
            .operands_of(value)
            .into_iter()
            .map(|operand| self.materialize(operand, edge, added, depth + 1))
            .collect::<Option<_>>()?;
        let (op, ty, flags, at) = (
            self.f[inst].op,
            self.f[inst].ty,
            self.f[inst].flags,
            Position::Before(self.f.terminator(from)),
        );
        let mut b = crate::opt::build::Builder::at(self.f, at);
        let copy = b.name_after(inst, ".phi.trans.insert").flags(flags).op(op, ty, &operands);
        added.extend(copy.as_inst());
        Some(copy)
    }
}
