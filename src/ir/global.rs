//! Global variables, functions and aliases, which share one table and one name space.

use super::{
    Align, Attachments, AttrList, CallingConv, Const, ConstId, Context, Intrinsic, Symbol, TypeId,
};
use crate::Span;
use crate::entity::Entity;

entity!(
    /// A variable, a function or an alias: `cx[global]` is its [`Global`].
    pub(crate) struct GlobalId, "@"
);

#[derive(Clone, Debug)]
pub(crate) struct Global {
    /// Empty for a numbered global. Changed by [`Context::rename_global`].
    pub(crate) name: Symbol,
    pub(crate) kind: GlobalKind,
    /// The type of a variable's contents, or a function's signature.
    pub(crate) value_type: TypeId,
    pub(crate) space: u32,
    /// The constant that stands for the global in operands.
    pub(crate) address: ConstId,
    pub(crate) linkage: Linkage,
    pub(crate) visibility: Visibility,
    pub(crate) unnamed_addr: Option<UnnamedAddr>,
    pub(crate) dso_local: bool,
    pub(crate) align: Option<Align>,
    pub(crate) section: Option<Symbol>,
    pub(crate) comdat: Option<Symbol>,
    /// A variable has only function attributes.
    pub(crate) attrs: AttrList,
    /// Includes `!dbg`.
    pub(crate) metadata: Attachments,
    pub(crate) span: Option<Span>,

    /// A variable's initializer, or what an alias stands for.
    pub(crate) initializer: Option<ConstId>,
    /// The variable was in the generic address space, which its debug info still says.
    pub(crate) was_generic: bool,
    pub(crate) is_constant: bool,
    pub(crate) thread_local: bool,
    pub(crate) externally_initialized: bool,

    pub(crate) convention: CallingConv,
    pub(crate) intrinsic: Option<Intrinsic>,
    /// Whether a function is defined here.
    pub(crate) has_body: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GlobalKind {
    Variable,
    Function,
    Alias,
    /// Removed from the module, or named by the input but not declared yet.
    Absent,
}

impl Global {
    pub(crate) fn is_function(&self) -> bool {
        self.kind == GlobalKind::Function
    }

    pub(crate) fn is_declaration(&self) -> bool {
        !self.has_body && self.initializer.is_none()
    }

    pub(crate) fn is_kernel(&self) -> bool {
        self.convention == CallingConv::PTX_KERNEL
    }
}

keywords! {
    /// How a global is joined with others of its name.
    pub(crate) enum Linkage {
        External = "external", AvailableExternally = "available_externally",
        LinkOnce = "linkonce", LinkOnceOdr = "linkonce_odr", Weak = "weak", WeakOdr = "weak_odr",
        Appending = "appending", Internal = "internal", Private = "private",
        ExternWeak = "extern_weak", Common = "common",
    }
}

impl Linkage {
    pub(crate) fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }

    /// Whether a different definition may take this one's place.
    pub(crate) fn is_interposable(self) -> bool {
        matches!(self, Self::LinkOnce | Self::Weak | Self::ExternWeak | Self::Common)
    }

    /// Whether the definition gives way to another. LLVM: `GlobalValue::isWeakForLinker`.
    pub(crate) fn is_weak(self) -> bool {
        self.is_interposable() || matches!(self, Self::LinkOnceOdr | Self::WeakOdr)
    }
}

keywords! {
    /// Who can see a global from outside its binary.
    pub(crate) enum Visibility { Default = "default", Hidden = "hidden", Protected = "protected" }
}

keywords! {
    /// Where the address of a global does not matter.
    pub(crate) enum UnnamedAddr { Local = "local_unnamed_addr", Global = "unnamed_addr" }
}

impl Context {
    /// The variables, in the module's order.
    pub(crate) fn variables(&self) -> impl DoubleEndedIterator<Item = GlobalId> {
        self.globals_of_kind(GlobalKind::Variable)
    }

    /// The defined and the declared functions, in the module's order.
    pub(crate) fn functions(&self) -> impl DoubleEndedIterator<Item = GlobalId> {
        self.globals_of_kind(GlobalKind::Function)
    }

    pub(crate) fn aliases(&self) -> impl DoubleEndedIterator<Item = GlobalId> {
        self.globals_of_kind(GlobalKind::Alias)
    }

    fn globals_of_kind(&self, kind: GlobalKind) -> impl DoubleEndedIterator<Item = GlobalId> {
        self.global_order.iter().copied().filter(move |&global| self[global].kind == kind)
    }

    /// One more than the largest index of a global, for side tables.
    pub(crate) fn global_count(&self) -> usize {
        self.globals.len()
    }

    pub(crate) fn global_name(&self, global: GlobalId) -> &str {
        &self[self[global].name]
    }

    pub(crate) fn find_global(&self, name: &str) -> Option<GlobalId> {
        *self.global_names.get(self.symbols.find(name)?)?
    }

    /// Adds an external declaration at the end of the module. A name in use gets a suffix.
    pub(crate) fn add_global(
        &mut self,
        name: &str,
        kind: GlobalKind,
        value_type: TypeId,
        space: u32,
    ) -> GlobalId {
        let global = self.reserve_global(name, space);
        self.place_global(global, kind, value_type);
        global
    }

    /// The function called `name`, declared now if need be. LLVM: `Module::getOrInsertFunction`.
    pub(crate) fn declare_function(&mut self, name: &str, signature: TypeId) -> GlobalId {
        self.find_global(name)
            .unwrap_or_else(|| self.add_global(name, GlobalKind::Function, signature, 0))
    }

    /// Makes a global that has an address, but as yet no place in the module.
    pub(super) fn reserve_global(&mut self, name: &str, space: u32) -> GlobalId {
        let global = GlobalId::new(self.globals.len());
        let pointer = self.ptr_type(space);
        let address = self.intern_const(pointer, Const::Global(global));
        let name = self.claim_global_name(global, name);
        self.globals.push(Global {
            name,
            kind: GlobalKind::Absent,
            value_type: TypeId::VOID,
            space,
            address,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            unnamed_addr: None,
            dso_local: false,
            align: None,
            section: None,
            comdat: None,
            attrs: AttrList::default(),
            metadata: Attachments::default(),
            span: None,
            initializer: None,
            was_generic: false,
            is_constant: false,
            thread_local: false,
            externally_initialized: false,
            convention: CallingConv::C,
            intrinsic: None,
            has_body: false,
        })
    }

    /// Puts a reserved global at the end of the module.
    pub(super) fn place_global(&mut self, global: GlobalId, kind: GlobalKind, value_type: TypeId) {
        if kind == GlobalKind::Function {
            return self.place_function(
                global,
                value_type,
                Intrinsic::lookup(self.global_name(global)),
            );
        }
        self.global_order.push(global);
        (self[global].kind, self[global].value_type) = (kind, value_type);
    }

    /// [`Self::place_global`] for a function, given what its name stands for.
    pub(super) fn place_function(
        &mut self,
        global: GlobalId,
        signature: TypeId,
        intrinsic: Option<Intrinsic>,
    ) {
        self.global_order.push(global);
        (self[global].kind, self[global].value_type) = (GlobalKind::Function, signature);
        self.set_intrinsic(global, intrinsic);
    }

    /// Moves a variable to another address space. Returns its new address; uses of the old one
    /// are the caller's to replace.
    pub(crate) fn set_global_space(&mut self, global: GlobalId, space: u32) -> ConstId {
        let pointer = self.ptr_type(space);
        self[global].space = space;
        self[global].address = self.intern_const(pointer, Const::Global(global));
        self[global].address
    }

    /// Takes out of the module a global that nothing uses any more.
    pub(crate) fn remove_global(&mut self, global: GlobalId) {
        self.rename_global(global, "");
        self[global].kind = GlobalKind::Absent;
        self[global].has_body = false;
        self[global].initializer = None;
    }

    /// A name in use gets a numeric suffix, without a dot, as LLVM does for NVPTX.
    pub(crate) fn rename_global(&mut self, global: GlobalId, name: &str) {
        let old = self[global].name;
        *self.global_names.grow_to(old) = None;
        self[global].name = self.claim_global_name(global, name);
    }

    fn claim_global_name(&mut self, global: GlobalId, name: &str) -> Symbol {
        let mut symbol = self.symbol(name);
        if !name.is_empty() {
            while self.global_names.grow_to(symbol).is_some() {
                self.last_suffix += 1;
                symbol = self.symbols.intern(&format!("{name}{}", self.last_suffix));
            }
            self.global_names[symbol] = Some(global);
        }
        symbol
    }
}
