//! Replaces a load by what earlier accesses show it to read. If one path is missing, the load moves there.
//!
//! LLVM: `processLoad`, `processNonLocalLoad`, `PerformLoadPRE`.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Gvn;
use super::contents::Contents;
use super::dependence::{Answer, Dependence};
use crate::ir::{Attr, BlockId, Func, InstId, Op, Position, Value};
use crate::opt::analysis::poison::always_continues;
use crate::opt::analysis::{is_always_readable, pointee};
use crate::opt::local::common_metadata;
use crate::opt::ssa::Variable;

/// What the blocks above a load say of it.
#[derive(Default)]
struct Paths {
    /// A dead block has no contents.
    known: Vec<(BlockId, Option<Contents>)>,
    unknown: Vec<BlockId>,
}

/// A place for a copy of a load.
struct Site {
    block: BlockId,
    pointer: Value,
    /// An equal load on the block's other edge, which the copy replaces.
    twin: Option<InstId>,
}

/// Whether control may leave the block before it gets to `inst`.
pub(super) fn may_be_skipped(f: Func, inst: InstId) -> bool {
    f.insts(f.block_of(inst))
        .take_while(|&earlier| earlier != inst)
        .any(|earlier| !always_continues(f, earlier))
}

impl Gvn<'_, '_> {
    pub(super) fn eliminate_load(&mut self, load: InstId) -> Option<()> {
        self.f[load].op.access().filter(|access| access.is_simple())?;
        if self.f.is_unused(load.into()) {
            self.erase(load);
            return Some(());
        }
        let value = match self.dependence_in_block(load) {
            Dependence::Transparent => self.value_from_paths(load)?,
            dependence => {
                let contents = self.contents(load, dependence, self.f.operand(load, 0))?;
                self.extract(load, contents, load)
            }
        };
        self.substitute(load, value);
        Some(())
    }

    fn value_from_paths(&mut self, load: InstId) -> Option<Value> {
        let (answers, address) = (self.dependences_on_paths(load)?, self.f.operand(load, 0));
        if let [Answer { dependence: Dependence::Unknown, .. }] = answers[..] {
            return None;
        } else if matches!(self.f.op_of(address), Some(Op::Gep(_))) {
            for index in self.f.operands_of(address).into_iter().skip(1).filter_map(Value::as_inst)
            {
                self.complete_on_paths(index);
            }
        }
        let mut paths = Paths::default();
        for Answer { block, dependence, pointer } in answers {
            if self.dead.contains(&block) {
                paths.known.push((block, None));
            } else if let Some(contents) =
                pointer.and_then(|pointer| self.contents(load, dependence, pointer))
            {
                paths.known.push((block, Some(contents)));
            } else {
                paths.unknown.push(block);
            }
        }
        paths.known.first()?;
        if !paths.unknown.is_empty() {
            for site in
                self.sites_in_loop(load, &paths).or_else(|| self.sites_on_edges(load, &paths))?
            {
                self.copy_load(load, site, &mut paths);
            }
        }
        let value = self.merge(load, &paths);
        if let Some(phi) = value.as_inst().filter(|&phi| self.f[phi].op == Op::Phi) {
            self.f.take_name(phi, load);
        }
        if let Value::Inst(inst) = value
            && (!paths.unknown.is_empty()
                || self.f.parent(inst) == self.f.parent(load) && self.f[load].debug_loc.is_some())
        {
            self.f.copy_location(load, inst);
        }
        Some(value)
    }

    /// LLVM: `ConstructSSAForLoadSet`.
    fn merge(&mut self, load: InstId, paths: &Paths) -> Value {
        let own = self.f.block_of(load);
        if let [(block, Some(contents))] = paths.known[..]
            && self.loops.dominance.properly_dominates(block, own)
        {
            return self.extract(load, contents, self.f.terminator(block));
        }
        let mut variable = Variable::new(self.f[load].ty, self.f.name(load));
        for &(block, contents) in &paths.known {
            let is_itself = block == own
                && [Contents::Loaded(load, 0), Contents::Stored(load.into(), 0)]
                    .map(Some)
                    .contains(&contents);
            if let Some(contents) =
                contents.filter(|_| !is_itself && !variable.is_defined_in(block))
            {
                variable.define(block, self.extract(load, contents, self.f.terminator(block)));
            }
        }
        variable.on_entry(self.f, own)
    }

    fn copy_load(&mut self, load: InstId, Site { block, pointer, twin }: Site, paths: &mut Paths) {
        let (op, ty, name) =
            (self.f[load].op, self.f[load].ty, format!("{}.pre", self.f.name(load)));
        let (copy, end) = (self.f.create(op, ty, &[pointer]), self.f.terminator(block));
        self.f.insert(copy, Position::Before(end));
        self.f.set_name(copy, &name);
        self.f.copy_location(load, copy);
        self.f[copy].metadata = self.f.cx.filter_attachments(self.f.body[load].metadata, |kind| {
            matches!(kind, "tbaa" | "alias.scope" | "noalias" | "invariant.load" | "range")
        });
        paths.known.push((block, Some(Contents::Stored(copy.into(), 0))));
        self.memo.forget_pointer(pointer);
        if let Some(twin) = twin {
            self.f[copy].metadata = common_metadata(self.f, copy, twin, |kind| kind != "range");
            paths
                .known
                .iter_mut()
                .filter_map(|entry| entry.1.as_mut())
                .for_each(|contents| contents.replace_load(twin, copy));
            self.f.replace_all_uses(twin.into(), copy.into());
            self.erase(twin);
        }
    }

    /// For a load in a loop's header that only one occasional block disturbs: that block, and the preheader.
    /// LLVM: `performLoopLoadPRE`.
    fn sites_in_loop(&self, load: InstId, paths: &Paths) -> Option<Vec<Site>> {
        let (f, loops, pointer) = (self.f.view(), &self.loops, self.f.operand(load, 0));
        let own =
            loops.loop_of(f.block_of(load)).filter(|&own| loops.header(own) == f.block_of(load))?;
        let (preheader, latch) = (loops.preheader(own)?, loops.latch(own)?);
        let mut inside = paths.unknown.iter().filter(|&&block| loops.contains(own, block));
        let block = *inside.next().filter(|_| inside.next().is_none())?;
        let never_frees = (f.attrs().has(Attr::NoFree) || !f.attrs().memory().may_write())
            && f.attrs().has(Attr::NoSync);
        let stays_allocated = match pointer {
            Value::Arg(index) => never_frees || pointee(f.param_attrs(index as usize)).is_some(),
            _ => pointer.is_const(),
        };
        (stays_allocated
            && loops.loop_of(block) == Some(own)
            && !loops.dominance.dominates(block, latch)
            && !may_be_skipped(f, load))
        .then(|| [block, preheader].map(|block| Site { block, pointer, twin: None }).into())
    }

    /// The edges into the nearest join on which the value is not known, if at most one of them needs a new load.
    fn sites_on_edges(&mut self, load: InstId, paths: &Paths) -> Option<Vec<Site>> {
        let (f, own) = (self.f.view(), self.f.block_of(load));
        let leads_one_way = |f: Func, block| f.successors(block).nth(1).is_none();
        let mut line: SmallVec<[_; 4]> = SmallVec::from_slice(&[own]);
        while let Some(from) = f.single_predecessor(line[line.len() - 1]) {
            (from != own && leads_one_way(f, from) && !paths.unknown.contains(&from))
                .then_some(())?;
            line.push(from);
        }
        let (join, mut covers) = (line[line.len() - 1], coverage(f, paths));
        let missing: SmallVec<[_; 2]> =
            f.predecessors(join).filter(|&from| !covers(from)).collect();
        drop(covers);
        let mut sites = Vec::new();
        for from in missing {
            let is_critical = !leads_one_way(self.f.view(), from);
            (!is_critical || !self.loops.dominance.dominates(join, from)).then_some(())?;
            let twin = if is_critical { self.twin_beside(load, from, join) } else { None };
            sites.push(Site { block: from, pointer: self.f.operand(load, 0), twin });
        }
        sites.sort_by_key(|site| site.twin.is_some());
        sites.get(1).is_none_or(|second| second.twin.is_some()).then_some(())?;

        let f = self.f.view();
        let is_certain = !may_be_skipped(f, load)
            && line[1..].iter().all(|&block| !may_be_skipped(f, f.terminator(block)));
        let (size, align) = (f.cx.store_size(f[load].ty), f[load].op.access()?.align);
        (is_certain || is_always_readable(f, f.operand(load, 0), size, align)).then_some(())?;
        if let Some(site) =
            sites.first_mut().filter(|site| site.twin.is_none() && !leads_one_way(f, site.block))
        {
            site.block = self.split_edge(site.block, join);
        }

        let mut added = Vec::new();
        for site in &mut sites {
            let mut edges =
                line.windows(2).map(|pair| (pair[1], pair[0])).chain([(site.block, join)]);
            let Some(pointer) = edges.try_fold(site.pointer, |pointer, edge| {
                self.materialize(pointer, edge, &mut added, 0)
            }) else {
                added.into_iter().rev().for_each(|inst| self.f.erase(inst));
                return None;
            };
            site.pointer = pointer;
        }
        added.into_iter().for_each(|inst| _ = self.table.number(self.f.view(), inst.into()));
        Some(sites)
    }

    /// A load like `load` that is sure to run if `from` does not go to `join`. LLVM: `findLoadToHoistIntoPred`.
    fn twin_beside(&mut self, load: InstId, from: BlockId, join: BlockId) -> Option<InstId> {
        const MAX_INSTS: usize = 99;
        let f = self.f.view();
        let other = f
            .successors(from)
            .find(|&to| to != join)
            .filter(|_| f.successors(from).count() == 2)?;
        f.single_predecessor(other)?;
        let is_equal = |&inst: &InstId| {
            (f[inst].op, f[inst].ty, f.operands(inst)) == (f[load].op, f[load].ty, f.operands(load))
        };
        let twin = f.insts(other).take(MAX_INSTS).find(is_equal)?;
        (self.dependence_in_block(twin) == Dependence::Transparent
            && !may_be_skipped(self.f.view(), twin))
        .then_some(twin)
    }
}

/// Tells whether the value is known on every path to the end of a block. LLVM: `IsValueFullyAvailableInBlock`.
fn coverage(f: Func, paths: &Paths) -> impl FnMut(BlockId) -> bool {
    const MAX_BLOCKS: usize = 600;
    let known = paths.known.iter().map(|entry| (entry.0, true));
    let mut settled: FxHashMap<_, _> =
        known.chain(paths.unknown.iter().map(|&block| (block, false))).collect();
    move |start| {
        let (mut pending, mut seen) = (vec![start], FxHashSet::default());
        while let Some(block) = pending.pop() {
            match settled.get(&block) {
                Some(true) => {}
                None if !seen.insert(block) => {}
                None if seen.len() <= MAX_BLOCKS && !f.is_unused(block.into()) => {
                    pending.extend(f.predecessors(block))
                }
                _ => return false,
            }
        }
        settled.extend(seen.into_iter().map(|block| (block, true)));
        true
    }
}
