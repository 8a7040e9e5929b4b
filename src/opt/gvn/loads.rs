//! Replaces a load by what earlier accesses show it to read. If one path is missing, the load moves there.
//!
//! LLVM: `processLoad`, `processNonLocalLoad`, `PerformLoadPRE`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Gvn;
use super::dependence::Contents;
use crate::ir::{BlockId, InstId, Op, Position, Value};
use crate::opt::analysis::poison::always_continues;
use crate::opt::build::Builder;
use crate::opt::local::{common_metadata, replace};
use crate::opt::loop_simplify::split_edge;

impl Gvn<'_, '_> {
    /// Whether the load is gone.
    pub(super) fn eliminate_load(&mut self, load: InstId) -> bool {
        if !self.f[load].op.access().is_some_and(|access| access.is_simple()) {
            return false;
        } else if self.f.is_unused(load.into()) {
            self.f.erase(load);
            return true;
        }
        let value =
            match self.contents_before(load, self.f.operand(load, 0), self.f.prev_inst(load)) {
                Some(contents) => self.extract(load, contents, load),
                None => self.value_from_paths(load),
            };
        value.map(|value| replace(self.f, load, value)).is_some()
    }

    /// The value of `load` out of `contents`, computed before `at`.
    fn extract(&mut self, load: InstId, contents: Contents, at: InstId) -> Option<Value> {
        let ty = self.f[load].ty;
        let (whole, offset) = match contents {
            Contents::Unknown => return None,
            Contents::Uninitialized => return Some(self.f.cx.const_undef(ty).into()),
            Contents::Within(whole, offset) => (whole, offset),
        };
        // A load that gains users keeps only the promises that were checked, or that this one makes too.
        if let Some(earlier) =
            whole.as_inst().filter(|&earlier| matches!(self.f[earlier].op, Op::Load(_)))
        {
            let is_checked = self.f.metadata(earlier, "noundef").is_some();
            let stays = |kind: &str| {
                kind == "invariant.load"
                    || is_checked && matches!(kind, "noundef" | "range" | "nonnull" | "align")
            };
            self.f[earlier].metadata = common_metadata(self.f, earlier, load, stays);
        }
        if self.f.type_of(whole) == ty {
            return Some(whole);
        }
        let [wide, narrow] = [self.f.type_of(whole), ty]
            .map(|ty| self.f.cx.size_in_bits(ty) as u32)
            .map(|bits| self.f.cx.int_type(bits));
        let mut b = Builder::before(self.f, at);
        let mut bits = b.bit_cast(whole, wide);
        if offset != 0 {
            bits = b.binary(Op::LShr, bits, 8 * offset as i64);
        }
        let bits = b.cast(Op::Trunc, bits, narrow);
        Some(b.bit_cast(bits, ty))
    }

    fn value_from_paths(&mut self, load: InstId) -> Option<Value> {
        let mut answers = self.contents_on_paths(load)?;
        if let Some(address) = self
            .f
            .operand(load, 0)
            .as_inst()
            .filter(|&address| matches!(self.f[address].op, Op::Gep(_)))
        {
            for index in
                self.f.operands_of(address.into()).into_iter().skip(1).filter_map(Value::as_inst)
            {
                self.complete_on_paths(index);
            }
        }
        let is_erased = |contents| matches!(contents, Contents::Within(Value::Inst(inst), _) if self.f.parent(inst).is_none());
        answers
            .iter()
            .find(|answer| answer.1 != Contents::Unknown)
            .filter(|_| !answers.iter().any(|answer| is_erased(answer.1)))?;
        if answers.iter().any(|answer| answer.1 == Contents::Unknown) {
            let (block, copy) = self.load_on_missing_path(load, &answers)?;
            answers.retain(|answer| answer.0 != block);
            answers.push((block, Contents::Within(copy.into(), 0)));
        }
        let own = self.f.block_of(load);
        let (answers, mut merger) = (answers.into_iter().collect(), Merger::default());
        let value = self.merge_on_entry(load, own, &answers, &mut merger)?;
        Some(merger.finish(self, load, value))
    }

    /// Copies the load into the one predecessor through which its value is not known.
    fn load_on_missing_path(
        &mut self,
        load: InstId,
        answers: &[(BlockId, Contents)],
    ) -> Option<(BlockId, InstId)> {
        let (f, block) = (self.f.view(), self.f.block_of(load));
        let known: FxHashMap<_, _> = answers
            .iter()
            .map(|&(block, contents)| (block, contents != Contents::Unknown))
            .collect();
        let is_covered = |from: BlockId| {
            let (mut pending, mut seen) = (vec![from], FxHashSet::default());
            while let Some(block) = pending.pop() {
                match known.get(&block) {
                    Some(false) => return false,
                    None if seen.insert(block) => pending.extend(f.predecessors(block)),
                    _ => {}
                }
            }
            true
        };
        let mut missing = f.predecessors(block).filter(|&from| !is_covered(from));
        let mut from = missing
            .next()
            .filter(|_| missing.next().is_none() && f.single_predecessor(block).is_none())?;
        drop(missing);
        let is_certain =
            f.insts(block).take_while(|&inst| inst != load).all(|inst| always_continues(f, inst));
        let is_critical = f[f.terminator(from)].op != Op::Br;
        if !is_certain
            || !self.loops.dominance.is_reachable(from)
            || is_critical && self.loops.dominance.dominates(block, from)
        {
            return None;
        } else if is_critical {
            from = split_edge(self.f, &mut self.loops, from, block);
            self.changed = true;
        }
        let mut added = Vec::new();
        let Some(pointer) = self.materialize(self.f.operand(load, 0), (from, block), &mut added, 0)
        else {
            added.into_iter().rev().for_each(|inst| self.f.erase(inst));
            return None;
        };
        let (copy, name, at) = (
            self.f.clone_inst(load),
            format!("{}.pre", self.f.name(load)),
            Position::Before(self.f.terminator(from)),
        );
        self.f.set_operand(copy, 0, pointer);
        self.f.insert(copy, at);
        self.f.set_name(copy, &name);
        self.f[copy].metadata = self.f.cx.filter_attachments(self.f.body[load].metadata, |kind| {
            !matches!(kind, "noundef" | "nonnull" | "align")
        });
        Some((from, copy))
    }

    /// The value on entering `block`. The recursion visits each block of the search once.
    fn merge_on_entry(
        &mut self,
        load: InstId,
        block: BlockId,
        answers: &FxHashMap<BlockId, Contents>,
        merger: &mut Merger,
    ) -> Option<Value> {
        if let Some(&value) = merger.on_entry.get(&block) {
            return Some(value);
        }
        let ty = self.f[load].ty;
        let phi = self.f.insert_new(Position::Start(block), Op::Phi, ty, &[]);
        merger.on_entry.insert(block, phi.into());
        merger.phis.push(phi);
        for from in self.f.predecessors(block).collect::<Vec<_>>() {
            let value = match (merger.on_exit.get(&from), answers.get(&from)) {
                (Some(&value), _) => value,
                (_, Some(&contents)) if contents != Contents::Within(load.into(), 0) => {
                    self.extract(load, contents, self.f.terminator(from))?
                }
                (_, Some(_)) => merger.phis[0].into(),
                _ => self.merge_on_entry(load, from, answers, merger)?,
            };
            merger.on_exit.insert(from, value);
            self.f.add_incoming(phi, value, from);
        }
        Some(phi.into())
    }
}

/// A phi in every block on the way, of which those that merge nothing are removed at the end.
#[derive(Default)]
struct Merger {
    on_entry: FxHashMap<BlockId, Value>,
    on_exit: FxHashMap<BlockId, Value>,
    phis: Vec<InstId>,
}

impl Merger {
    /// Returns what has become of `result`.
    fn finish(mut self, gvn: &mut Gvn, load: InstId, mut result: Value) -> Value {
        let (f, mut count) = (&mut *gvn.f, usize::MAX);
        self.phis.reverse();
        while self.phis.len() < std::mem::replace(&mut count, self.phis.len()) {
            self.phis.retain(|&phi| {
                let mut values =
                    f.operands(phi).iter().copied().filter(|&value| value != phi.into());
                let Some(only) = values.next().filter(|&first| values.all(|value| value == first))
                else {
                    return true;
                };
                result = if result == phi.into() { only } else { result };
                replace(f, phi, only);
                false
            });
        }
        let name = f.name(load).to_owned();
        self.phis.iter().for_each(|&phi| f.set_name(phi, &name));
        if let Some(phi) = result.as_inst().filter(|phi| self.phis.contains(phi)) {
            f.take_name(phi, load);
            f.copy_location(load, phi);
        }
        result
    }
}
