//! Where each global is used. The IR keeps no use lists for constants, so one walk finds out.

use std::iter::once;

use super::{Const, ConstId, Context, Func, GlobalId, GlobalKind, Linkage, Module, Use};
use crate::entity::{Entity, EntityVec};

/// The uses of one global.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GlobalUses {
    /// Anything at all mentions it, if only `llvm.used` or an alias.
    pub(crate) any: bool,
    /// A variable that is emitted has its address.
    pub(crate) in_initializer: bool,
    /// It is used other than as the callee of a call with its own signature.
    pub(crate) address_taken: bool,
    /// The positions, among the definitions, of the first and the last function that mention it.
    pub(crate) functions: Option<(u32, u32)>,
}

/// Who is mentioning a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
enum User {
    Function(u32),
    Initializer,
    Alias,
    /// `llvm.used` and its like.
    List,
}

/// The uses of every global, given the functions that are compiled.
pub(crate) fn find(module: &Module, definitions: &[GlobalId]) -> EntityVec<GlobalId, GlobalUses> {
    let cx = &module.cx;
    let mut finder = Finder {
        cx,
        uses: EntityVec::filled(cx.global_count(), GlobalUses::default()),
        last_user: vec![None; cx.const_count()],
        pending: Vec::new(),
    };
    for global in cx.variables().chain(cx.aliases()) {
        let user = match cx[global].kind {
            GlobalKind::Alias => User::Alias,
            _ if is_internal_to_llvm(cx, global) => User::List,
            _ => User::Initializer,
        };
        if let Some(initializer) = cx[global].initializer {
            finder.take_address(initializer, user);
        }
    }
    let may_lead_to_global = |constant| {
        let kind = &cx[ConstId::new(constant)].kind;
        matches!(kind, Const::Global(_)) || !kind.operands().is_empty()
    };
    let wanted: Vec<_> = once(false).chain((0..cx.const_count()).map(may_lead_to_global)).collect();
    for (position, &function) in definitions.iter().enumerate() {
        let f = module.func(function);
        if let Some(personality) = cx.personality(function) {
            finder.take_address(personality, User::Alias);
        }
        for (constant, used) in f.body.constant_uses(&wanted) {
            finder.visit(f, constant, used, User::Function(position as u32));
        }
    }
    // LLVM also counts the expressions that nothing uses any more, and so still prints their globals.
    for constant in (0..cx.const_count()).map(ConstId::new) {
        for operand in cx[constant].kind.operands() {
            if let Const::Global(global) = cx[*operand].kind {
                finder.uses[global].any = true;
            }
        }
    }
    finder.uses
}

/// The functions that get code, in order.
pub(crate) fn compiled_functions(module: &Module) -> Vec<GlobalId> {
    let mut functions = module.definitions();
    functions.retain(|&function| module.cx[function].linkage != Linkage::AvailableExternally);
    functions
}

/// The uses in all functions but the first, before the last run of function passes.
///
/// llc takes each function through that run and emits it before it turns to the next, and it
/// prints the globals with the first. So code that the run deletes still gets its declarations.
#[derive(Debug, Default)]
pub(crate) struct EarlyUses(EntityVec<GlobalId, GlobalUses>);

impl EarlyUses {
    pub(crate) fn new(module: &Module) -> Self {
        match compiled_functions(module).as_slice() {
            [] | [_] => Self::default(),
            [_, rest @ ..] => Self(find(module, rest)),
        }
    }

    pub(crate) fn add_to(&self, uses: &mut EntityVec<GlobalId, GlobalUses>) {
        for (early, uses) in self.0.values().zip(uses.values_mut()) {
            let Some((first, last)) = early.functions else { continue };
            let known = uses.functions.get_or_insert((first + 1, last + 1));
            *known = (known.0.min(first + 1), known.1.max(last + 1));
            uses.any = true;
        }
    }
}

/// Whether a variable speaks to the compiler and is not emitted.
pub(crate) fn is_internal_to_llvm(cx: &Context, variable: GlobalId) -> bool {
    let name = cx.global_name(variable);
    name.starts_with("llvm.")
        || name.starts_with("nvvm.")
        || cx[variable].section.is_some_and(|section| cx[section] == *"llvm.metadata")
}

struct Finder<'a> {
    cx: &'a Context,
    uses: EntityVec<GlobalId, GlobalUses>,
    /// By constant, so that each user walks a shared one once.
    last_user: Vec<Option<User>>,
    pending: Vec<ConstId>,
}

impl Finder<'_> {
    fn visit(&mut self, f: Func, constant: ConstId, used: Use, user: User) {
        let is_last = used.index + 1 == f.operands(used.user).len();
        match f.called_function(used.user).filter(|_| is_last) {
            Some(callee) => self.mention(callee, user),
            None => self.take_address(constant, user),
        }
    }

    fn take_address(&mut self, root: ConstId, user: User) {
        self.pending.push(root);
        while let Some(constant) = self.pending.pop() {
            if self.last_user[constant.index()].replace(user) == Some(user) {
                continue;
            }
            match &self.cx[constant].kind {
                &Const::Global(global) => {
                    self.mention(global, user);
                    self.uses[global].address_taken |= user != User::List;
                    if self.cx[global].kind == GlobalKind::Alias {
                        self.pending.extend(self.cx[global].initializer);
                    }
                }
                kind => self.pending.extend(kind.operands()),
            }
        }
    }

    fn mention(&mut self, global: GlobalId, user: User) {
        let uses = &mut self.uses[global];
        uses.any = true;
        uses.in_initializer |= user == User::Initializer;
        if let User::Function(position) = user {
            uses.functions.get_or_insert((position, position)).1 = position;
        }
    }
}
