//! Where a machine function's source variables are, and which source scope each instruction is in.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::{Block, FrameIndex, Inst, MachineFunction, Op, Operand};
use crate::debug::{Emission, Expression, MAX_DEPTH, Variable};
use crate::entity::EntityVec;
use crate::ir::{Context, DebugKind, Func, MdId};
use crate::mc::{OpcodeFlags, Reg};

/// The operand of a [`Op::DebugValue`] whose value is gone.
pub(crate) const NOWHERE: Operand = Operand::Physical(Reg::SINK);

/// How a variable follows from the operands of a [`Op::DebugValue`], or from a frame object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DebugValue {
    pub(crate) variable: Variable,
    pub(crate) expression: Expression,
    /// A location in the variable's scope.
    pub(crate) location: MdId,
    /// The operand is the variable's address.
    pub(crate) is_indirect: bool,
    /// The expression names the operands one by one.
    pub(crate) is_list: bool,
}

#[derive(Debug, Default)]
pub(crate) struct DebugInfo {
    values: Vec<DebugValue>,
    /// The variables that live in a frame object throughout.
    pub(crate) frame_variables: Vec<(DebugValue, FrameIndex)>,
}

impl DebugInfo {
    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.frame_variables.clear();
    }

    pub(crate) fn has_values(&self) -> bool {
        !self.values.is_empty()
    }
}

impl MachineFunction {
    /// A [`Op::DebugValue`] that is in no block yet.
    pub(crate) fn new_debug_value(&mut self, value: DebugValue, operands: &[Operand]) -> Inst {
        let inst =
            self.new_inst(Op::DebugValue, &[Operand::Imm(self.debug.values.len() as i64)], None);
        self.debug.values.push(value);
        self.add_operands(inst, operands);
        inst
    }

    pub(crate) fn debug_value(&self, inst: Inst) -> Option<(&DebugValue, &[Operand])> {
        match (self[inst].op, self.operands(inst)) {
            (Op::DebugValue, [Operand::Imm(index), operands @ ..]) => {
                Some((&self.debug.values[*index as usize], operands))
            }
            _ => None,
        }
    }

    /// Whether the instruction gives no machine code.
    pub(crate) fn is_meta(&self, inst: Inst) -> bool {
        self.is(inst, OpcodeFlags::META)
    }

    /// Whether it only puts a constant in a register.
    pub(crate) fn is_trivial(&self, inst: Inst) -> bool {
        self.is(inst, OpcodeFlags::REMATERIALIZABLE)
    }

    pub(crate) fn location(&self, f: Func, inst: Inst) -> Option<MdId> {
        let location = self
            .debug_value(inst)
            .map(|value| value.0.location)
            .or_else(|| f[self[inst].origin?].debug_loc);
        location.filter(|&location| f.cx.md_location(location).is_some())
    }
}

entity!(pub(crate) struct ScopeId, "scope");

/// A subprogram or a lexical block, in the function itself or in one inlined copy.
pub(crate) struct Scope {
    pub(crate) node: MdId,
    pub(crate) inlined_at: Option<MdId>,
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
                    let scope = location.and_then(|location| scopes.enter(f.cx, location, 0));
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
    fn enter(&mut self, cx: &Context, location: MdId, depth: usize) -> Option<ScopeId> {
        let location = cx.md_location(location).filter(|_| depth < MAX_DEPTH)?;
        if let Some(known) = self.find(cx, location.scope, location.inlined_at) {
            return Some(known);
        }
        let chain: Vec<MdId> = cx.enclosing_scopes(location.scope).collect();
        let subprogram = *chain.last().filter(|&&last| cx.is_kind(last, DebugKind::Subprogram))?;
        let is_described = cx.emission_for(subprogram) != Emission::Nothing;
        self.inlined.extend(location.inlined_at.filter(|_| is_described).map(|_| location.scope));
        let mut parent = match location.inlined_at {
            Some(call) => Some(self.enter(cx, call, depth + 1)?),
            None => None,
        };
        if !is_described {
            return parent;
        }
        for &node in chain.iter().rev() {
            let id = *self.known.entry((node, location.inlined_at)).or_insert_with(|| {
                let inlined_at = location.inlined_at;
                let id = self.scopes.push(Scope {
                    node,
                    inlined_at,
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

    pub(crate) fn at(&self, cx: &Context, location: MdId) -> Option<ScopeId> {
        let location = cx.md_location(location)?;
        self.find(cx, location.scope, location.inlined_at)
    }

    pub(crate) fn of_variable(&self, cx: &Context, variable: Variable) -> Option<ScopeId> {
        self.find(cx, cx.field_md(variable.node, "scope")?, variable.inlined_at)
    }

    /// The scope itself, then those around it.
    pub(crate) fn ancestors(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| self[scope].parent)
    }

    /// Whether a block lies within a range of the scope, by each block's place in the layout.
    pub(super) fn covers(
        &self,
        scope: ScopeId,
        mf: &MachineFunction,
        places: &EntityVec<Block, u32>,
        block: Block,
    ) -> bool {
        let place = |inst| places[mf.block_of(inst)];
        self[scope].parent.is_none()
            || self[scope]
                .ranges
                .iter()
                .any(|&(first, last)| (place(first)..=place(last)).contains(&places[block]))
    }
}
