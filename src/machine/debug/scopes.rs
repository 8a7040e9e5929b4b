//! Which source scope each instruction of a machine function is in.

use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::debug::{Emission, MAX_DEPTH, MergedCalls, Variable};
use crate::entity::EntityVec;
use crate::ir::{Context, DebugKind, Func, Location, MdId};
use crate::machine::{Block, Inst, MachineFunction};

entity!(pub(crate) struct ScopeId, "scope");

/// A subprogram or a lexical block, in the function itself or in one inlined copy.
pub(crate) struct Scope {
    pub(crate) node: MdId,
    /// The call, if this is the outermost scope of an inlined copy.
    pub(crate) call: Option<Location>,
    parent: Option<ScopeId>,
    pub(crate) children: Vec<ScopeId>,
    /// The first and the last instruction of each stretch of its code, its children's included.
    pub(crate) ranges: Vec<(Inst, Inst)>,
}

/// LLVM: `LexicalScopes`.
#[derive(Default)]
pub(crate) struct Scopes {
    scopes: EntityVec<ScopeId, Scope>,
    known: FxHashMap<(MdId, Option<MdId>), ScopeId>,
    /// The source scopes of inlined code as they are met, a callee before its caller.
    pub(crate) inlined: Vec<MdId>,
}

impl Index<ScopeId> for Scopes {
    type Output = Scope;

    fn index(&self, id: ScopeId) -> &Scope {
        &self.scopes[id]
    }
}

impl Scopes {
    pub(crate) fn new(f: Func, mf: &MachineFunction) -> Self {
        let mut scopes = Self::default();
        // The scopes whose last range is still growing, outermost first.
        let mut open = Vec::new();
        for block in mf.layout() {
            let mut current = None;
            for inst in mf.insts(block).filter(|&inst| !mf.is_meta(inst)) {
                let location = mf.location(f, inst);
                if location.is_some() && location != current {
                    current = location;
                    let scope = location
                        .and_then(|location| scopes.enter(f.cx, &mf.debug.calls, location, 0));
                    let mut path: Vec<ScopeId> =
                        scope.into_iter().flat_map(|scope| scopes.ancestors(scope)).collect();
                    path.reverse();
                    let shared = open.iter().zip(&path).take_while(|(a, b)| a == b).count();
                    path[shared..]
                        .iter()
                        .for_each(|&scope| scopes.scopes[scope].ranges.push((inst, inst)));
                    open = path;
                }
                for &scope in open.iter().filter(|_| current.is_some()) {
                    scopes.scopes[scope].ranges.last_mut().expect("an open scope has a range").1 =
                        inst;
                }
            }
        }
        scopes
    }

    /// The scope of a location, made with those around it if need be.
    fn enter(
        &mut self,
        cx: &Context,
        calls: &MergedCalls,
        location: Location,
        depth: usize,
    ) -> Option<ScopeId> {
        (depth < MAX_DEPTH).then_some(())?;
        if let Some(known) = self.find(cx, location.scope, location.inlined_at) {
            return Some(known);
        }
        let chain: Vec<MdId> = cx.enclosing_scopes(location.scope).collect();
        let subprogram = *chain.last().filter(|&&last| cx.is_kind(last, DebugKind::Subprogram))?;
        let is_described = cx.emission_for(subprogram) != Emission::Nothing;
        self.inlined.extend(location.inlined_at.filter(|_| is_described).map(|_| location.scope));
        let call = calls.caller(cx, location);
        let mut parent = match call {
            Some(call) => Some(self.enter(cx, calls, call, depth + 1)?),
            None => None,
        };
        if !is_described {
            return parent;
        }
        for &node in chain.iter().rev() {
            let id = *self.known.entry((node, location.inlined_at)).or_insert_with(|| {
                let id = self.scopes.push(Scope {
                    node,
                    call: call.filter(|_| node == subprogram),
                    parent,
                    children: Vec::new(),
                    ranges: Vec::new(),
                });
                parent.into_iter().for_each(|parent| self.scopes[parent].children.push(id));
                id
            });
            parent = Some(id);
        }
        parent
    }

    /// In order of their first instructions.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Scope> {
        self.scopes.values()
    }

    pub(crate) fn find(
        &self,
        cx: &Context,
        scope: MdId,
        inlined_at: Option<MdId>,
    ) -> Option<ScopeId> {
        self.known.get(&(cx.enclosing_scopes(scope).next()?, inlined_at)).copied()
    }

    pub(crate) fn at(&self, cx: &Context, location: Location) -> Option<ScopeId> {
        self.find(cx, location.scope, location.inlined_at)
    }

    /// Like [`Self::of_variable`], for one that has values. llc does not find the scope of such a
    /// variable if it is declared where a macro has changed the file.
    pub(crate) fn of_value(&self, cx: &Context, variable: Variable) -> Option<ScopeId> {
        self.known.get(&(cx.field_md(variable.node, "scope")?, variable.inlined_at)).copied()
    }

    pub(crate) fn of_variable(&self, cx: &Context, variable: Variable) -> Option<ScopeId> {
        self.find(cx, cx.field_md(variable.node, "scope")?, variable.inlined_at)
    }

    /// The scope itself, then those around it.
    pub(crate) fn ancestors(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| self[scope].parent)
    }

    /// Whether a block lies within a range of the scope, by each block's place in the layout.
    pub(in crate::machine) fn covers(
        &self,
        scope: ScopeId,
        mf: &MachineFunction,
        places: &EntityVec<Block, u32>,
        block: Block,
    ) -> bool {
        let place = |inst| places[mf.block_of(inst)];
        let ranges = &self[scope].ranges;
        let next = ranges.get(ranges.partition_point(|range| place(range.1) < places[block]));
        self[scope].parent.is_none() || next.is_some_and(|range| place(range.0) <= places[block])
    }
}
