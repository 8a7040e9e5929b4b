//! The source location of code that stands for two places. LLVM: `DILocation::getMergedLocation`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::MAX_DEPTH;
use crate::entity::Entity;
use crate::ir::{Context, DebugKind, Func, Location, Md, MdId};

/// Ids from here on name the locations in [`MergedCalls`], which no module has.
const FIRST_MERGED: usize = 1 << 31;

type Chain = SmallVec<[Location; 8]>;

/// The call sites that merging has made up for one function, whose module may be read-only.
///
/// An inlined copy of a function is known by the node of its call, so equal ones are made once.
#[derive(Debug, Default)]
pub(crate) struct MergedCalls {
    made: Vec<Location>,
    known: Option<FxHashMap<Location, MdId>>,
}

impl MergedCalls {
    /// The call that a location was inlined at.
    pub(crate) fn caller(&self, cx: &Context, location: Location) -> Option<Location> {
        let call = location.inlined_at?;
        match call.index().checked_sub(FIRST_MERGED) {
            Some(index) => Some(self.made[index]),
            None => cx.md_location(call),
        }
    }

    /// A location and the calls around it, innermost first.
    pub(crate) fn chain(&self, cx: &Context, location: Location) -> Chain {
        std::iter::successors(Some(location), |&at| self.caller(cx, at)).take(MAX_DEPTH).collect()
    }

    /// What two locations have in common.
    pub(crate) fn merge(&mut self, f: Func, a: Location, b: Location) -> Location {
        if a == b {
            return a;
        }
        let cx = f.cx;
        let function = |at: &Location| cx.enclosing_scopes(at.scope).last();
        let (first, second) = (self.chain(cx, a), self.chain(cx, b));
        let shared = second.iter().enumerate().find_map(|(depth, theirs)| {
            let is_same_copy = |ours: &Location| {
                ours.inlined_at == theirs.inlined_at && function(ours) == function(theirs)
            };
            Some((first.iter().position(is_same_copy)?, depth))
        });
        let mut merged: Option<Location> = None;
        // From the innermost copy that holds both, further in while they call the same function.
        let pairs = shared.into_iter().flat_map(|(ours, theirs)| {
            first[..=ours].iter().rev().zip(second[..=theirs].iter().rev())
        });
        for (&ours, &theirs) in pairs.take_while(|pair| function(pair.0) == function(pair.1)) {
            let inlined_at = merged.map(|call| self.node(f, call)).or(ours.inlined_at);
            merged = Some(Location {
                inlined_at,
                distinct: false,
                ..merge_in_function(cx, ours, theirs)
            });
        }
        merged.unwrap_or(Location { inlined_at: None, ..a.without_line() })
    }

    fn node(&mut self, f: Func, call: Location) -> MdId {
        let known = self.known.get_or_insert_with(|| existing_calls(f));
        *known.entry(call).or_insert_with(|| {
            self.made.push(call);
            MdId::new(FIRST_MERGED + self.made.len() - 1)
        })
    }

    /// Makes a merged location part of the module.
    pub(crate) fn add_to(&mut self, cx: &mut Context, location: Location) -> MdId {
        let is_made = |at: &Location| at.inlined_at.is_some_and(|id| id.index() >= FIRST_MERGED);
        let chain = self.chain(cx, location);
        let outermost = chain.iter().position(|at| !is_made(at)).unwrap_or(0);
        let mut inlined_at = chain[outermost].inlined_at;
        for &call in chain[1..=outermost].iter().rev() {
            let call = Location { inlined_at, ..call };
            let node =
                self.known.get_or_insert_default().entry(call).or_insert(MdId::new(FIRST_MERGED));
            if node.index() >= FIRST_MERGED {
                *node = cx.add_md(Md::Location(call));
            }
            inlined_at = Some(*node);
        }
        cx.add_md(Md::Location(Location { inlined_at, ..location }))
    }
}

/// The call sites in `f` that an earlier merge may have made.
fn existing_calls(f: Func) -> FxHashMap<Location, MdId> {
    let mut calls = FxHashMap::default();
    for node in f.all_insts().filter_map(|inst| f[inst].debug_loc) {
        let mut at = f.cx.md_location(node);
        while let Some(node) = at.and_then(|at| at.inlined_at) {
            at = f.cx.md_location(node).filter(|&call| calls.insert(call, node).is_none());
        }
    }
    calls
}

fn merge_in_function(cx: &Context, a: Location, b: Location) -> Location {
    let scopes = |at: Location| {
        let outer = move |&scope: &MdId| {
            cx.field_md(scope, "scope").filter(|_| !cx.is_kind(scope, DebugKind::Subprogram))
        };
        std::iter::successors(Some(at.scope), outer).take(MAX_DEPTH)
    };
    let file = |scope| cx.field_md(scope, "file");
    let is_in_one_file = |scope| file(scope) == file(a.scope) && file(scope) == file(b.scope);
    let mut scope = scopes(b).find(|&s| scopes(a).any(|other| other == s)).unwrap_or(a.scope);
    if !is_in_one_file(scope) {
        // Each scope has the position at which it starts, except one that only changes the file.
        let places = |at: Location| {
            scopes(at).scan((at.line, at.column), |place, scope| {
                if !cx.is_kind(scope, DebugKind::LexicalBlockFile) {
                    *place = (cx.number(scope, "line") as u32, cx.number(scope, "column") as u16);
                }
                Some((scope, *place))
            })
        };
        let common = places(b).find_map(|(theirs, place)| {
            let equal = || places(a).filter(move |at| at.1 == place && file(at.0) == file(theirs));
            equal().find(|at| at.0 == theirs).or(equal().next())
        });
        let place;
        (scope, place) = common.unwrap_or((scope, (0, 0)));
        if !is_in_one_file(scope) {
            return Location { line: place.0, column: place.1, scope, ..a };
        }
    }
    let line = if a.line == b.line { a.line } else { 0 };
    let column = if (a.line, a.column) == (b.line, b.column) { a.column } else { 0 };
    Location { line, column, scope, ..a }
}

impl Location {
    /// Somewhere in the same scope.
    pub(crate) fn without_line(self) -> Self {
        Self { line: 0, column: 0, distinct: false, ..self }
    }
}
