//! A module: tables that all functions share, and a body for each function apart from them.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::constant::SMALL_INT_SLOTS;
use super::intern::{Interner, ListInterner, ROOM, Symbols};
use super::{
    Attachments, AttrList, AttrSet, Attrs, Body, Bundles, Call, ConstId, Constant, DataLayout,
    Func, FuncMut, Global, GlobalId, Indices, Mask, Md, MdId, Symbol, SyncScope, Type, TypeId,
    TypeList, Types,
};
use crate::entity::EntityVec;
use crate::{Error, Result, Span, sniff, threads};

/// How much input pays for a thread. Builds with debug assertions share out every test input.
const BYTES_PER_THREAD: usize = if cfg!(debug_assertions) { 1 << 6 } else { 1 << 18 };

/// A unit of LLVM IR: functions, variables and metadata.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) cx: Context,
    /// Reaches at least as far as the last function that has a body.
    pub(crate) bodies: EntityVec<GlobalId, Body>,
}

impl Default for Module {
    fn default() -> Self {
        Self::new()
    }
}

impl Module {
    /// An empty module for `nvptx64-nvidia-cuda`, to be filled with the [builder](super::builder).
    pub fn new() -> Self {
        let mut cx = Context::default();
        cx.set_triple("nvptx64-nvidia-cuda");
        Self { cx, bodies: EntityVec::default() }
    }

    /// Reads a module, upgrades what older releases of LLVM spelled differently, and verifies it.
    ///
    /// The content says what `source` is: LLVM's text, bitcode, an object file with embedded
    /// bitcode, or an archive of those such as an rlib, whose members are joined.
    ///
    /// ```
    /// let module = ptxmc::ir::Module::parse(b"define i32 @one() { ret i32 1 }")?;
    /// assert!(module.to_string().contains("  ret i32 1"));
    /// # Ok::<(), ptxmc::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The first thing that is malformed or that NVPTX cannot have, with its place in `source`.
    pub fn parse(source: &[u8]) -> Result<Self> {
        Self::parse_with_threads(source, 1)
    }

    /// Like [`Self::parse`], on at most `threads` threads, or for 0 on one for each core. The module
    /// is the same for any number, and a small one is read on the calling thread.
    ///
    /// # Errors
    ///
    /// Those of [`Self::parse`].
    pub fn parse_with_threads(source: &[u8], threads: usize) -> Result<Self> {
        let parts = super::bitcode::read(source)?;
        // Threads start anew for each member of an archive.
        let part_bytes = source.len() / parts.as_ref().map_or(1, |parts| parts.len().max(1));
        let threads = threads::count(threads, part_bytes / BYTES_PER_THREAD);
        let explain = |error| sniff::wrong_kind(source, sniff::IR).unwrap_or(error);
        let text = || super::text::parse(source, threads).map(|only| vec![only]).map_err(explain);
        let parts = parts.map_or_else(text, Ok)?;
        let mut whole: Option<Self> = None;
        for mut part in parts {
            let checked =
                super::upgrade::run(&mut part).and_then(|()| super::verify::run(&part, threads));
            checked.map_err(|error| part.cx.blame_triple(error))?;
            match &mut whole {
                Some(whole) => whole.merge(&part)?,
                None => whole = Some(part),
            }
        }
        Ok(whole.unwrap_or_default())
    }

    /// Checks the rules of LLVM IR on which code generation relies.
    pub(crate) fn verify(&self) -> Result<()> {
        super::verify::run(self, 1)
    }

    /// A function that has a body.
    pub(crate) fn func(&self, id: GlobalId) -> Func<'_> {
        Func { cx: &self.cx, body: &self.bodies[id], id }
    }

    /// Edits a function that has a body, with the means to make types, constants and globals.
    pub(crate) fn func_mut(&mut self, id: GlobalId) -> FuncMut<'_> {
        FuncMut { cx: &mut self.cx, body: &mut self.bodies[id], id }
    }

    /// Gives a function a body that has parameters but no blocks.
    pub(crate) fn define(&mut self, id: GlobalId) -> FuncMut<'_> {
        self.cx[id].has_body = true;
        self.bodies.grow_to(id).reset(self.cx.param_types(self.cx[id].value_type));
        self.func_mut(id)
    }

    /// The functions that have a body, in the module's order.
    pub(crate) fn definitions(&self) -> Vec<GlobalId> {
        self.cx.functions().filter(|&function| self.cx[function].has_body).collect()
    }
}

/// Everything in a module but the bodies of its functions.
///
/// Every kind of id indexes it, and it dereferences to its [`Types`].
#[derive(Clone, Debug)]
pub(crate) struct Context {
    types: Types,
    pub(super) symbols: Symbols,
    pub(super) constants: Interner<ConstId, Constant>,
    pub(super) small_ints: Box<[Option<ConstId>; SMALL_INT_SLOTS]>,
    pub(super) attr_sets: Interner<AttrSet, Attrs>,
    pub(super) attr_lists: ListInterner<AttrList, AttrSet>,
    pub(super) attachments: ListInterner<Attachments, (Symbol, MdId)>,
    index_lists: ListInterner<Indices, u32>,
    masks: ListInterner<Mask, i32>,
    pub(super) bundles: ListInterner<Bundles, (Symbol, u32)>,
    pub(super) metadata: EntityVec<MdId, Md>,
    /// The nodes that the builder has made, by their contents.
    pub(super) built_metadata: rustc_hash::FxHashMap<Md, MdId>,
    pub(crate) named_metadata: IndexMap<String, Vec<MdId>, FxBuildHasher>,
    pub(super) globals: EntityVec<GlobalId, Global>,
    pub(super) global_order: Vec<GlobalId>,
    pub(super) global_names: EntityVec<Symbol, Option<GlobalId>>,
    /// The last number that made the name of a global unique.
    pub(super) last_suffix: u32,
    pub(crate) source_filename: String,
    /// Empty if the input names none.
    pub(crate) triple: String,
    pub(crate) triple_span: Option<Span>,
    /// `module asm`, a newline after each line.
    pub(crate) module_asm: String,
}

impl Default for Context {
    fn default() -> Self {
        let mut cx = Self {
            types: Types::default(),
            symbols: Symbols::default(),
            constants: Interner::default(),
            small_ints: Box::new([None; _]),
            attr_sets: Interner::default(),
            attr_lists: ListInterner::with_room(),
            attachments: ListInterner::default(),
            index_lists: ListInterner::default(),
            masks: ListInterner::default(),
            bundles: ListInterner::default(),
            metadata: EntityVec::default(),
            built_metadata: Default::default(),
            named_metadata: IndexMap::default(),
            globals: EntityVec::with_capacity(ROOM),
            global_order: Vec::with_capacity(ROOM),
            global_names: EntityVec::with_capacity(ROOM),
            last_suffix: 0,
            source_filename: String::new(),
            triple: String::new(),
            triple_span: None,
            module_asm: String::new(),
        };
        // The defaults of these ids name the first entry of each table.
        cx.attr_sets.intern(Attrs::default());
        cx.attr_lists.intern(&[]);
        cx.attachments.intern(&[]);
        cx
    }
}

impl Context {
    pub(crate) fn symbol(&mut self, text: &str) -> Symbol {
        self.symbols.intern(text)
    }

    pub(crate) fn indices(&mut self, indices: &[u32]) -> Indices {
        self.index_lists.intern(indices)
    }

    pub(crate) fn mask(&mut self, lanes: &[i32]) -> Mask {
        self.masks.intern(lanes)
    }

    /// Sets the triple, and the data layout that goes with it.
    pub(super) fn set_triple(&mut self, triple: &str) {
        triple.clone_into(&mut self.triple);
        let is_64_bit = triple.split('-').next() != Some("nvptx");
        self.set_data_layout(DataLayout { is_64_bit, short_pointers: false });
    }

    /// Adds to an error that the module is for another target, which is then its likely cause.
    #[cold]
    pub(super) fn blame_triple(&self, error: Error) -> Error {
        if self.triple.is_empty() || self.triple.starts_with("nvptx") {
            return error;
        }
        error.help(format!("the module is for `{}`, not for NVPTX", self.triple))
    }

    pub(super) fn append_module_asm(&mut self, text: &str) {
        self.module_asm.push_str(text);
        if !self.module_asm.is_empty() && !self.module_asm.ends_with('\n') {
            self.module_asm.push('\n');
        }
    }

    pub(super) fn sync_scope(&mut self, name: &str) -> SyncScope {
        let known = SyncScope::NAMED.iter().find(|entry| entry.1 == name);
        known.map_or_else(|| SyncScope::Other(self.symbol(name)), |entry| entry.0)
    }

    pub(crate) fn sync_scope_name(&self, scope: SyncScope) -> &str {
        match scope {
            SyncScope::Other(name) => &self[name],
            _ => SyncScope::NAMED.iter().find(|entry| entry.0 == scope).map_or("", |entry| entry.1),
        }
    }

    /// How many of a call's operands belong to its bundles.
    pub(super) fn bundled_count(&self, call: Call) -> usize {
        call.bundles
            .map_or(0, |list| self.bundles[list].iter().map(|bundle| bundle.1 as usize).sum())
    }

    /// One more than the largest index of a constant, for side tables.
    pub(crate) fn const_count(&self) -> usize {
        self.constants.len()
    }
}

impl Deref for Context {
    type Target = Types;

    #[inline]
    fn deref(&self) -> &Types {
        &self.types
    }
}

impl DerefMut for Context {
    #[inline]
    fn deref_mut(&mut self) -> &mut Types {
        &mut self.types
    }
}

macro_rules! index_tables {
    ($($id:ty => $output:ty: $($table:ident).+;)*) => {$(
        impl Index<$id> for Context {
            type Output = $output;

            #[inline]
            fn index(&self, id: $id) -> &$output {
                &self$(.$table)+[id]
            }
        }
    )*};
}

index_tables! {
    TypeId => Type: types;
    TypeList => [TypeId]: types.lists;
    Symbol => str: symbols;
    ConstId => Constant: constants;
    AttrSet => Attrs: attr_sets;
    Attachments => [(Symbol, MdId)]: attachments;
    Indices => [u32]: index_lists;
    Mask => [i32]: masks;
    MdId => Md: metadata;
    GlobalId => Global: globals;
}

impl IndexMut<GlobalId> for Context {
    fn index_mut(&mut self, global: GlobalId) -> &mut Global {
        &mut self.globals[global]
    }
}
