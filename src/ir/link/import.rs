//! Copies definitions from one module into another, with all that they mention.
//!
//! A global that others can see is matched by name, and only declared. A local one is copied with
//! the first definition that mentions it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Span;
use crate::entity::Entity;
use crate::ir::{
    Attachments, AttrList, AttrSet, AttrValue, Attrs, Body, Const, ConstId, Context, DebugKind,
    Field, Global, GlobalId, GlobalKind, InlineAsm, Linkage, Md, MdId, Module, Op, StructType,
    Symbol, SyncScope, Type, TypeId, Value,
};
use crate::{Error, Result};

/// How many entries at the start of each table the source and the destination have in common.
#[derive(Clone, Copy, Default)]
pub(in crate::ir) struct Shared {
    types: usize,
    constants: usize,
    attr_lists: usize,
    attachments: usize,
    globals: usize,
    nodes: usize,
}

impl Shared {
    /// For a copy of `cx` that is made now.
    pub(in crate::ir) fn all_of(cx: &Context) -> Self {
        Self {
            types: cx.type_ids().count(),
            constants: cx.const_count(),
            attr_lists: cx.attr_lists.len(),
            attachments: cx.attachments.len(),
            globals: cx.global_count(),
            nodes: cx.metadata.len(),
        }
    }
}

/// What has been copied from one source so far.
pub(in crate::ir) struct Importer<'s> {
    source: &'s Module,
    shared: Shared,
    /// Debug information is copied only into a module that has some.
    keeps_debug_info: bool,
    types: FxHashMap<TypeId, TypeId>,
    constants: FxHashMap<ConstId, ConstId>,
    attr_lists: FxHashMap<AttrList, AttrList>,
    globals: FxHashMap<GlobalId, GlobalId>,
    nodes: FxHashMap<MdId, MdId>,
    /// Local globals and nodes that have a place in the destination, but no contents yet.
    pending_globals: Vec<(GlobalId, GlobalId)>,
    pending_nodes: Vec<(MdId, MdId)>,
    conflict: Option<Error>,
}

impl<'s> Importer<'s> {
    pub(super) fn new(source: &'s Module, destination: &Context) -> Self {
        Self {
            source,
            shared: Shared { types: TypeId::PTR.index() + 1, ..Shared::default() },
            keeps_debug_info: !destination.named_md("llvm.dbg.cu").is_empty(),
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
            attr_lists: FxHashMap::default(),
            globals: FxHashMap::default(),
            nodes: FxHashMap::default(),
            pending_globals: Vec::new(),
            pending_nodes: Vec::new(),
            conflict: None,
        }
    }

    /// For a source that began as a copy of the destination.
    pub(in crate::ir) fn of_fork(source: &'s Module, shared: Shared) -> Self {
        Self { shared, keeps_debug_info: true, ..Self::new(source, &source.cx) }
    }

    /// Copies the constant expressions that a fork has made. Even unused, they keep their globals.
    #[cfg(feature = "codegen")]
    pub(super) fn take_expressions(&mut self, cx: &mut Context) {
        let from = &self.source.cx;
        let made = from.const_ids().skip(self.shared.constants);
        made.filter(|&id| !from[id].kind.operands().is_empty())
            .for_each(|id| _ = self.constant(cx, id));
    }

    /// Copies the types and the constants that a fork has made between two moments.
    pub(in crate::ir) fn take_range(&mut self, cx: &mut Context, made: Range<Shared>) {
        (made.start.types..made.end.types).for_each(|ty| _ = self.ty(cx, TypeId::new(ty)));
        (made.start.constants..made.end.constants)
            .for_each(|constant| _ = self.constant(cx, ConstId::new(constant)));
    }

    /// Lets `global` of the destination stand for `source`, whatever their names.
    pub(in crate::ir) fn equate_globals(&mut self, source: GlobalId, global: GlobalId) {
        self.globals.insert(source, global);
    }

    pub(in crate::ir) fn equate_nodes(&mut self, source: MdId, node: MdId) {
        self.nodes.insert(source, node);
    }

    /// Gives `global` the definition that `source` has. Returns the functions that got a body.
    pub(super) fn define(
        &mut self,
        module: &mut Module,
        source: GlobalId,
        global: GlobalId,
    ) -> Result<Vec<GlobalId>> {
        self.check_match(&module.cx, source, global);
        self.globals.insert(source, global);
        self.pending_globals.push((source, global));
        let mut functions = Vec::new();
        while let Some((source, global)) = self.pending_globals.pop() {
            let (from, cx) = (&self.source.cx[source], &mut module.cx);
            self.copy_header(cx, from, global);
            cx[global].linkage = from.linkage;
            cx[global].metadata = self.attachments(cx, from.metadata);
            cx[global].initializer =
                from.initializer.map(|initializer| self.constant(cx, initializer));
            cx[global].has_body = from.has_body;
            if from.has_body {
                *module.bodies.grow_to(global) = self.body(cx, &self.source.bodies[source]);
                functions.push(global);
            }
        }
        self.conflict.take().map_or(Ok(functions), Err)
    }

    /// Copies the metadata that the definitions mention, and the annotations of those copied.
    pub(super) fn finish(&mut self, module: &mut Module) {
        let (from, cx) = (&self.source.cx, &mut module.cx);
        for &node in from.named_md("nvvm.annotations") {
            let subject =
                from.md_item(node, 0).and_then(|item| from.as_global(from.md_const(item)?));
            if subject.is_some_and(|global| self.globals.contains_key(&global)) {
                let node = self.node(cx, node);
                cx.named_metadata.entry("nvvm.annotations".to_owned()).or_default().push(node);
            }
        }
        while let Some((source, node)) = self.pending_nodes.pop() {
            cx.metadata[node] = self.md(cx, &from[source]);
            if cx.debug_kind(node) == Some(DebugKind::CompileUnit) {
                cx.named_metadata.entry("llvm.dbg.cu".to_owned()).or_default().push(node);
            }
        }
    }

    /// The global of the destination that stands for `source`.
    pub(super) fn global(&mut self, cx: &mut Context, source: GlobalId) -> GlobalId {
        if source.index() < self.shared.globals {
            return source;
        } else if let Some(&global) = self.globals.get(&source) {
            return global;
        }
        let (from, name) = (&self.source.cx[source], self.source.cx.global_name(source));
        let namesake = cx.find_global(name).filter(|_| !from.linkage.is_local());
        let global = match namesake {
            Some(global) if !cx[global].linkage.is_local() => {
                self.check_match(cx, source, global);
                global
            }
            _ => {
                // A local name gives way to one that others can see.
                namesake.iter().for_each(|&local| cx.rename_global(local, ""));
                let global = cx.reserve_global(name, from.space);
                namesake.iter().for_each(|&local| cx.rename_global(local, name));
                self.copy_header(cx, from, global);
                // Until it is defined, an alias is declared as what it looks like.
                let is_function = matches!(cx[cx[global].value_type], Type::Function { .. });
                let kind = if is_function { GlobalKind::Function } else { GlobalKind::Variable };
                cx.place_global(global, kind, cx[global].value_type);
                self.pending_globals.extend(from.linkage.is_local().then_some((source, global)));
                global
            }
        };
        self.globals.insert(source, global);
        global
    }

    fn check_match(&mut self, cx: &Context, source: GlobalId, global: GlobalId) {
        let (from, to) = (&self.source.cx[source], &cx[global]);
        let either_is_alias = from.kind == GlobalKind::Alias || to.kind == GlobalKind::Alias;
        let problem = if from.space != to.space {
            format!(
                "is in address space {} in one module and in {} in another",
                to.space, from.space
            )
        } else if from.kind != to.kind && !either_is_alias {
            "is a function in one module and a variable in another".to_owned()
        } else {
            return;
        };
        self.conflict.get_or_insert(
            Error::invalid(format!("`{}` {problem}", cx.global_name(global))).at(to.span),
        );
    }

    /// All that a declaration and a definition have in common.
    fn copy_header(&mut self, cx: &mut Context, from: &Global, global: GlobalId) {
        let Global { name, address, space, span, intrinsic, .. } = cx[global];
        cx[global] = Global {
            name,
            address,
            space,
            span,
            intrinsic,
            value_type: self.ty(cx, from.value_type),
            attrs: self.attr_list(cx, from.attrs),
            section: from.section.map(|section| self.symbol(cx, section)),
            linkage: if from.linkage == Linkage::ExternWeak {
                from.linkage
            } else {
                Linkage::External
            },
            comdat: None,
            metadata: Attachments::default(),
            initializer: None,
            has_body: false,
            ..*from
        };
    }

    /// The copy keeps the ids, and with them the order of the use lists.
    fn body(&mut self, cx: &mut Context, source: &Body) -> Body {
        let mut body = source.clone();
        self.translate(cx, &mut body);
        body.insts.values_mut().for_each(|inst| inst.span = Span::default());
        body.records = Default::default();
        for inst in source.all_insts().filter(|_| self.keeps_debug_info).collect::<Vec<_>>() {
            for mut record in source.debug_records(inst).cloned() {
                record.operands_mut().flatten().for_each(|value| *value = self.value(cx, *value));
                record.nodes_mut().for_each(|md| *md = self.node(cx, *md));
                body.add_debug_record(inst, record);
            }
        }
        body
    }

    /// Makes the code of a function of the source name what the destination has.
    pub(in crate::ir) fn translate(&mut self, cx: &mut Context, body: &mut Body) {
        body.params.iter_mut().for_each(|param| param.ty = self.ty(cx, param.ty));
        body.operands.iter_mut().for_each(|operand| *operand = self.value(cx, *operand));
        for inst in body.insts.values_mut() {
            inst.op = self.op(cx, inst.op);
            inst.ty = self.ty(cx, inst.ty);
            inst.metadata = self.attachments(cx, inst.metadata);
            inst.debug_loc =
                inst.debug_loc.filter(|_| self.keeps_debug_info).map(|md| self.node(cx, md));
        }
    }

    fn value(&mut self, cx: &mut Context, value: Value) -> Value {
        match value {
            Value::Const(constant) => self.constant(cx, constant).into(),
            Value::Metadata(md) => Value::Metadata(self.node(cx, md)),
            _ => value,
        }
    }

    fn op(&mut self, cx: &mut Context, mut op: Op) -> Op {
        let from = &self.source.cx;
        match &mut op {
            Op::Alloca { allocated: ty, .. } | Op::Gep(ty) => *ty = self.ty(cx, *ty),
            Op::ShuffleVector(mask) => *mask = cx.mask(&from[*mask]),
            Op::ExtractValue(indices) | Op::InsertValue(indices) => {
                *indices = cx.indices(&from[*indices])
            }
            Op::Load(access)
            | Op::Store(access)
            | Op::AtomicRmw(_, access)
            | Op::CmpXchg { access, .. } => {
                access.scope = self.scope(cx, access.scope);
            }
            Op::Fence { scope, .. } => *scope = self.scope(cx, *scope),
            Op::Call(call) => {
                call.signature = self.ty(cx, call.signature);
                call.attrs = self.attr_list(cx, call.attrs);
                call.bundles = call.bundles.map(|list| {
                    let list: Vec<_> = from.bundles[list]
                        .iter()
                        .map(|&(tag, count)| (self.symbol(cx, tag), count))
                        .collect();
                    cx.bundles.intern(&list)
                });
            }
            _ => {}
        }
        op
    }

    fn scope(&self, cx: &mut Context, scope: SyncScope) -> SyncScope {
        if let SyncScope::Other(name) = scope {
            SyncScope::Other(self.symbol(cx, name))
        } else {
            scope
        }
    }

    fn symbol(&self, cx: &mut Context, symbol: Symbol) -> Symbol {
        cx.symbol(&self.source.cx[symbol])
    }

    /// A named struct becomes the literal one with its fields, which needs no matching by name.
    fn ty(&mut self, cx: &mut Context, ty: TypeId) -> TypeId {
        if ty.index() < self.shared.types {
            return ty;
        } else if let Some(&copy) = self.types.get(&ty) {
            return copy;
        }
        let from = &self.source.cx;
        let mut list = |cx: &mut Context, list: &[TypeId]| {
            list.iter().map(|&ty| self.ty(cx, ty)).collect::<Vec<_>>()
        };
        let copy = match from[ty] {
            Type::Struct(StructType::Named(_)) if !from.is_sized(ty) => {
                let name = cx.symbol("");
                cx.named_struct_type(name)
            }
            Type::Struct(_) => {
                let fields = list(cx, from.fields(ty));
                cx.struct_type(&fields, from.struct_body(ty).is_some_and(|body| body.packed))
            }
            Type::Function { ret, params, variadic } => {
                let (ret, params) = (list(cx, &[ret])[0], list(cx, &from[params]));
                cx.function_type(ret, &params, variadic)
            }
            mut shape => {
                if let Type::Vector { element, .. } | Type::Array { element, .. } = &mut shape {
                    *element = self.ty(cx, *element);
                }
                cx.intern_type(shape)
            }
        };
        self.types.insert(ty, copy);
        copy
    }

    fn constant(&mut self, cx: &mut Context, constant: ConstId) -> ConstId {
        if constant.index() < self.shared.constants {
            return constant;
        } else if let Some(&copy) = self.constants.get(&constant) {
            return copy;
        }
        let from = &self.source.cx[constant];
        let operands =
            from.kind.operands().iter().map(|&operand| self.constant(cx, operand)).collect();
        let kind = match &from.kind {
            &Const::Global(global) => Const::Global(self.global(cx, global)),
            Const::Aggregate(_) => Const::Aggregate(operands),
            &Const::Expr { op, flags, .. } => Const::Expr { op: self.op(cx, op), flags, operands },
            Const::Asm(asm) => {
                let (text, constraints) =
                    (self.symbol(cx, asm.text), self.symbol(cx, asm.constraints));
                Const::Asm(Box::new(InlineAsm { text, constraints, ..**asm }))
            }
            kind => kind.clone(),
        };
        let ty = self.ty(cx, from.ty);
        let copy = cx.intern_const(ty, kind);
        self.constants.insert(constant, copy);
        copy
    }

    fn attr_list(&mut self, cx: &mut Context, list: AttrList) -> AttrList {
        if list.index() < self.shared.attr_lists {
            return list;
        } else if let Some(&copy) = self.attr_lists.get(&list) {
            return copy;
        }
        let sets: Vec<_> =
            self.source.cx.attr_lists[list].iter().map(|&set| self.attr_set(cx, set)).collect();
        let copy = cx.attr_list(&sets);
        self.attr_lists.insert(list, copy);
        copy
    }

    fn attr_set(&mut self, cx: &mut Context, set: AttrSet) -> AttrSet {
        let (from, mut attrs) = (&self.source.cx[set], Attrs::default());
        for (attr, value) in from.entries() {
            let value = match *value {
                AttrValue::Type(ty) => AttrValue::Type(self.ty(cx, ty)),
                AttrValue::Range(low, high) => {
                    AttrValue::Range(self.constant(cx, low), self.constant(cx, high))
                }
                _ => value.clone(),
            };
            attrs.set(attr, value);
        }
        for &(key, value) in &from.strings {
            attrs.set_string(self.symbol(cx, key), self.symbol(cx, value));
        }
        cx.attr_set(attrs)
    }

    fn attachments(&mut self, cx: &mut Context, list: Attachments) -> Attachments {
        if list.index() < self.shared.attachments {
            return list;
        }
        let from = &self.source.cx;
        // Loop metadata holds locations too.
        let keeps_debug_info = self.keeps_debug_info;
        let is_kept =
            |entry: &&(Symbol, MdId)| keeps_debug_info || !mentions_debug_info(from, entry.1);
        let list: Vec<_> = from[list]
            .iter()
            .filter(is_kept)
            .map(|&(kind, md)| (self.symbol(cx, kind), self.node(cx, md)))
            .collect();
        if list.is_empty() { Attachments::default() } else { cx.attachments.intern(&list) }
    }

    fn node(&mut self, cx: &mut Context, source: MdId) -> MdId {
        if source.index() < self.shared.nodes {
            return source;
        }
        *self.nodes.entry(source).or_insert_with(|| {
            let node = cx.add_md_tuple(&[]);
            self.pending_nodes.push((source, node));
            node
        })
    }

    fn md(&mut self, cx: &mut Context, source: &Md) -> Md {
        let mut md = source.clone();
        match &mut md {
            Md::String(text) => *text = self.symbol(cx, *text),
            Md::Const(constant) => *constant = self.metadata_constant(cx, *constant),
            Md::Tuple { items, .. } => {
                items.iter_mut().flatten().for_each(|item| *item = self.node(cx, *item))
            }
            Md::Location(location) => {
                location.scope = self.node(cx, location.scope);
                location.inlined_at = location.inlined_at.map(|md| self.node(cx, md));
            }
            Md::Expression(items) => items.iter_mut().for_each(|item| self.field(cx, item)),
            Md::Debug(node) => {
                for (name, field) in &mut node.fields {
                    *name = self.symbol(cx, *name);
                    self.field(cx, field);
                }
            }
        }
        md
    }

    /// Metadata brings in no globals: the address of one that was not needed becomes null.
    fn metadata_constant(&mut self, cx: &mut Context, constant: ConstId) -> ConstId {
        let from = &self.source.cx[constant];
        match from.kind {
            _ if constant.index() < self.shared.constants => constant,
            Const::Global(global) if self.globals.contains_key(&global) => {
                self.constant(cx, constant)
            }
            Const::Global(_) | Const::Expr { .. } | Const::Aggregate(_) => {
                let ty = self.ty(cx, from.ty);
                cx.const_zero(ty)
            }
            _ => self.constant(cx, constant),
        }
    }

    fn field(&mut self, cx: &mut Context, field: &mut Field) {
        match field {
            Field::Md(md) => *md = self.node(cx, *md),
            Field::String(text) | Field::BigInt(text) | Field::Keyword(text) => {
                *text = self.symbol(cx, *text)
            }
            _ => {}
        }
    }
}

/// Whether a node, or one of its items, is debug information.
fn mentions_debug_info(cx: &Context, md: MdId) -> bool {
    let is_debug = |md: MdId| matches!(cx[md], Md::Debug(_) | Md::Location(_));
    is_debug(md) || cx.md_items(md).iter().flatten().copied().any(is_debug)
}
