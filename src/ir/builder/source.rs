//! Ties what is built to the source that it came from: lines, scopes, variables and their types.
//!
//! Nodes with equal contents are made once, since LLVM merges them when it reads the module's text.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{FunctionBuilder, Value, Variable};
use crate::Error;
use crate::ir::{
    self, Context, DebugKind, DebugNode, DebugRecord, DebugRecordKind, Field, InstId, Location, Md,
    MdId, Module, TypeId,
};

/// How much a module says of its source. See [`Module::enable_debug_info`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DebugLevel {
    /// Only `.file` and `.loc`, as with `nvcc -lineinfo`. This is what profilers need.
    Lines,
    /// Also DWARF for the functions, their variables and the types of those, for debuggers.
    Full,
}

/// How the bits of a number are to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// As `true` or `false`.
    Boolean,
    /// As an integer in two's complement.
    Signed,
    /// As an integer without a sign.
    Unsigned,
    /// As a float.
    Float,
}

/// A type as the source language has it. It serves all the functions of the module that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceType {
    /// `None` where the module describes no types.
    node: Option<MdId>,
    bits: u64,
}

/// What a function under construction knows of its source.
#[derive(Debug, Default)]
pub(super) struct Source {
    /// The location for new instructions, once the function is described.
    pub(super) location: Option<MdId>,
    /// The records that wait for the next instruction.
    pending: Vec<DebugRecord>,
    /// What to say of each named [`Variable`] when it changes.
    variables: FxHashMap<usize, DebugRecord>,
    parameters: FxHashSet<usize>,
}

const UNITS: &str = "llvm.dbg.cu";

impl Module {
    /// Makes the functions that are built from now on keep what [`FunctionBuilder::source_function`]
    /// and its kin are told. Without this they do nothing, so a frontend can always call them.
    ///
    /// ```
    /// use ptxmc::ir::Module;
    /// use ptxmc::ir::builder::{DebugLevel, Encoding, Type};
    ///
    /// let mut module = Module::new();
    /// module.enable_debug_info("square.toy", DebugLevel::Full);
    /// let mut f = module.function("square", &[Type::F32], Some(Type::F32))?;
    /// f.source_function("square", "square.toy", 1);
    /// let real = f.number_type("real", Encoding::Float, 32);
    /// f.source_param(0, "x", real);
    /// f.source_location(2, 12);
    /// let x = f.param(0);
    /// let product = f.mul(x, x);
    /// f.ret(Some(product));
    /// f.finish()?;
    /// assert!(module.to_string().contains("!DILocation(line: 2, column: 12"));
    /// # Ok::<(), ptxmc::Error>(())
    /// ```
    ///
    /// A module that has debug info already keeps its own main file and level.
    pub fn enable_debug_info(&mut self, main_file: &str, level: DebugLevel) {
        let cx = &mut self.cx;
        if !cx.named_md(UNITS).is_empty() {
            return;
        }
        let emission = if level == DebugLevel::Full { "FullDebug" } else { "DebugDirectivesOnly" };
        let fields = [
            ("language", Field::Keyword(cx.symbol("DW_LANG_C_plus_plus"))),
            ("file", cx.source_file(main_file)),
            ("producer", cx.text_field("ptxmc")),
            ("emissionKind", Field::Keyword(cx.symbol(emission))),
            ("nameTableKind", Field::Keyword(cx.symbol("None"))),
        ];
        let unit = cx.source_node(DebugKind::CompileUnit, &fields);
        cx.named_metadata.insert(UNITS.to_owned(), vec![unit]);
        if cx.module_flag("Debug Info Version").is_none() {
            let [warns, version] =
                [2, 3].map(|number| Md::Const(cx.const_int(TypeId::I32, number)));
            let flag = [warns, Md::String(cx.symbol("Debug Info Version")), version]
                .map(|md| cx.add_md(md));
            let flag = cx.add_md_tuple(&flag);
            cx.named_metadata.entry("llvm.module.flags".to_owned()).or_default().push(flag);
        }
    }
}

impl Context {
    fn shared_md(&mut self, md: Md) -> MdId {
        *self.built_metadata.entry(md).or_insert_with_key(|md| self.metadata.push(md.clone()))
    }

    fn source_node(&mut self, kind: DebugKind, fields: &[(&str, Field)]) -> MdId {
        let distinct = matches!(
            kind,
            DebugKind::CompileUnit | DebugKind::Subprogram | DebugKind::LexicalBlock
        );
        let fields = fields.iter().map(|&(name, field)| (self.symbol(name), field)).collect();
        self.shared_md(Md::Debug(DebugNode { kind, distinct, fields }))
    }

    fn text_field(&mut self, text: &str) -> Field {
        Field::String(self.symbol(text))
    }

    fn list_field(&mut self, items: &[MdId]) -> Field {
        Field::Md(self.shared_md(Md::Tuple {
            distinct: false,
            items: items.iter().copied().map(Some).collect(),
        }))
    }

    fn source_file(&mut self, path: &str) -> Field {
        let fields = [("filename", self.text_field(path)), ("directory", self.text_field(""))];
        Field::Md(self.source_node(DebugKind::File, &fields))
    }

    /// `symbol` is empty for a function that is only inlined.
    fn subprogram(&mut self, name: &str, symbol: &str, file: &str, line: u32) -> Option<MdId> {
        let (unit, types) = (*self.named_md(UNITS).first()?, self.list_field(&[]));
        let (file, line) = (self.source_file(file), Field::UInt(line.into()));
        let fields = [
            ("name", self.text_field(name)),
            ("linkageName", self.text_field(symbol)),
            ("scope", file),
            ("file", file),
            ("line", line),
            ("type", Field::Md(self.source_node(DebugKind::SubroutineType, &[("types", types)]))),
            ("scopeLine", line),
            ("spFlags", Field::Keyword(self.symbol("DISPFlagDefinition"))),
            ("unit", Field::Md(unit)),
        ];
        Some(self.source_node(DebugKind::Subprogram, &fields))
    }

    fn describes_variables(&self) -> bool {
        self.named_md(UNITS)
            .first()
            .is_some_and(|&unit| self.field_str(unit, "emissionKind") == Some("FullDebug"))
    }
}

/// Debug info. These do nothing without [`Module::enable_debug_info`]; those for variables and types
/// also need [`DebugLevel::Full`]. Lines and columns count from 1, and 0 is unknown.
impl FunctionBuilder<'_> {
    /// Says where the function is defined. It comes before any instruction, and before the other
    /// methods that name a place or a variable.
    pub fn source_function(&mut self, name: &str, file: &str, line: u32) {
        if self.source.location.is_some() || self.body.inst_count() != 0 {
            self.fail(Error::invalid("`source_function` must come first, and only once"));
            return;
        }
        let symbol = self.module.cx.global_name(self.id).to_owned();
        if let Some(scope) = self.cx().subprogram(name, &symbol, file, line) {
            self.go_to(Location { line, column: 0, distinct: false, scope, inlined_at: None });
        }
    }

    /// Gives the instructions that follow this place in the current function's file.
    pub fn source_location(&mut self, line: u32, column: u32) {
        if let Some(here) = self.here() {
            self.go_to(Location { line, column: column.try_into().unwrap_or(0), ..here });
        }
    }

    /// Builds code whose variables are out of sight after it. The block starts at the current location.
    pub fn source_block<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.here().map(|here| {
            let cx = self.cx();
            let fields = [
                ("scope", Field::Md(here.scope)),
                ("file", cx.field(here.scope, "file").unwrap_or(Field::Null)),
                ("line", Field::UInt(here.line.into())),
                ("column", Field::UInt(here.column.into())),
            ];
            Location { scope: cx.source_node(DebugKind::LexicalBlock, &fields), ..here }
        });
        self.within(inner, build)
    }

    /// Builds the code of a function that the frontend inlines, for a call at the current location.
    pub fn source_inlined<T>(
        &mut self,
        name: &str,
        file: &str,
        line: u32,
        build: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let inner = self.here().and_then(|here| {
            let scope = self.cx().subprogram(name, "", file, line)?;
            let call = self.cx().add_md(Md::Location(Location { distinct: true, ..here }));
            Some(Location { line, column: 0, distinct: false, scope, inlined_at: Some(call) })
        });
        self.within(inner, build)
    }

    /// Names a parameter, by its position from zero, outside any block or inlined function.
    pub fn source_param(&mut self, index: usize, name: &str, ty: SourceType) {
        let value = self.param(index);
        let is_nested = self.here().is_some_and(|here| {
            here.inlined_at.is_some()
                || self.module.cx.debug_kind(here.scope) != Some(DebugKind::Subprogram)
        });
        if is_nested || !self.source.parameters.insert(index) {
            self.fail(Error::invalid(format!(
                "parameter {index} is named twice, or in an inner scope"
            )));
        }
        let record =
            self.record(DebugRecordKind::Value, value, name, (index as u64).saturating_add(1), ty);
        self.source.pending.extend(record);
    }

    /// Like [`Self::variable`], for one that the source declares at the current location.
    pub fn source_variable(&mut self, initial: Value, name: &str, ty: SourceType) -> Variable {
        let variable = self.variable(initial);
        if let Some(record) = self.record(DebugRecordKind::Value, initial, name, 0, ty) {
            self.source.variables.insert(variable.index, record.clone());
            self.source.pending.push(record);
        }
        variable
    }

    /// Names the variable that lives at an address from [`Self::local_array`].
    pub fn source_memory(&mut self, address: Value, name: &str, ty: SourceType) {
        let address_type = self.value_type(address);
        if !self.module.cx.is_ptr(address_type) {
            self.fail(Error::invalid(format!("the address of `{name}` must be a pointer")));
        }
        let record = self.record(DebugRecordKind::Declare, address, name, 0, ty);
        self.source.pending.extend(record);
    }

    /// A truth value, an integer or a float, with the bits that it takes in memory.
    pub fn number_type(&mut self, name: &str, encoding: Encoding, bits: u32) -> SourceType {
        let encoding = match encoding {
            Encoding::Boolean => "DW_ATE_boolean",
            Encoding::Signed => "DW_ATE_signed",
            Encoding::Unsigned => "DW_ATE_unsigned",
            Encoding::Float => "DW_ATE_float",
        };
        let cx = self.cx();
        let fields =
            [("name", cx.text_field(name)), ("encoding", Field::Keyword(cx.symbol(encoding)))];
        self.source_type(DebugKind::BasicType, "DW_TAG_base_type", bits.into(), &fields)
    }

    /// A pointer.
    pub fn pointer_type(&mut self, target: SourceType) -> SourceType {
        let (target, bits) = (self.type_field(target), self.module.cx.pointer_bits(0));
        self.source_type(
            DebugKind::DerivedType,
            "DW_TAG_pointer_type",
            bits.into(),
            &[("baseType", target)],
        )
    }

    /// An array.
    pub fn array_type(&mut self, element: SourceType, len: u32) -> SourceType {
        let range =
            self.cx().source_node(DebugKind::Subrange, &[("count", Field::UInt(len.into()))]);
        let fields =
            [("baseType", self.type_field(element)), ("elements", self.cx().list_field(&[range]))];
        self.source_type(
            DebugKind::CompositeType,
            "DW_TAG_array_type",
            element.bits.saturating_mul(len.into()),
            &fields,
        )
    }

    /// A struct of `size` bytes. Each member has a name, a type and an offset in bytes.
    pub fn struct_type(
        &mut self,
        name: &str,
        size: u32,
        members: &[(&str, SourceType, u32)],
    ) -> SourceType {
        let member = |&(name, ty, offset): &(&str, SourceType, u32)| {
            let offset = Field::UInt(u64::from(offset) * 8);
            let fields = [
                ("name", self.cx().text_field(name)),
                ("baseType", self.type_field(ty)),
                ("offset", offset),
            ];
            self.source_type(DebugKind::DerivedType, "DW_TAG_member", ty.bits, &fields).node
        };
        let members: Vec<MdId> = members.iter().filter_map(member).collect();
        let fields =
            [("name", self.cx().text_field(name)), ("elements", self.cx().list_field(&members))];
        self.source_type(
            DebugKind::CompositeType,
            "DW_TAG_structure_type",
            u64::from(size) * 8,
            &fields,
        )
    }
}

/// The plumbing of debug info.
impl FunctionBuilder<'_> {
    fn here(&self) -> Option<Location> {
        self.module.cx.md_location(self.source.location?)
    }

    fn go_to(&mut self, location: Location) {
        self.source.location = Some(self.cx().shared_md(Md::Location(location)));
    }

    fn within<T>(&mut self, inner: Option<Location>, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.source.location;
        inner.into_iter().for_each(|inner| self.go_to(inner));
        let result = build(self);
        self.source.location = outer;
        result
    }

    fn source_type(
        &mut self,
        kind: DebugKind,
        tag: &str,
        bits: u64,
        fields: &[(&str, Field)],
    ) -> SourceType {
        let cx = self.cx();
        let common = [("tag", Field::Keyword(cx.symbol(tag))), ("size", Field::UInt(bits))];
        SourceType {
            node: cx
                .describes_variables()
                .then(|| cx.source_node(kind, &[&common, fields].concat())),
            bits,
        }
    }

    fn type_field(&mut self, ty: SourceType) -> Field {
        use DebugKind::{BasicType, CompositeType, DerivedType};
        let cx = &self.module.cx;
        let is_type = |&node: &MdId| {
            matches!(
                cx.metadata.get(node),
                Some(Md::Debug(DebugNode { kind: BasicType | CompositeType | DerivedType, .. }))
            )
        };
        let node = ty.node.filter(is_type);
        if node.is_none() && cx.describes_variables() {
            self.fail(Error::invalid("a source type belongs to another module"));
        }
        node.map_or(Field::Null, Field::Md)
    }

    fn record(
        &mut self,
        kind: DebugRecordKind,
        value: Value,
        name: &str,
        position: u64,
        ty: SourceType,
    ) -> Option<DebugRecord> {
        let (value, ty) = (self.unwrap(value), self.type_field(ty));
        let here = self.here().filter(|_| self.module.cx.describes_variables())?;
        let cx = &mut self.module.cx;
        let fields = [
            ("name", cx.text_field(name)),
            ("arg", Field::UInt(position)),
            ("scope", Field::Md(here.scope)),
            ("file", cx.field(here.scope, "file")?),
            ("line", Field::UInt(here.line.into())),
            ("type", ty),
        ];
        Some(DebugRecord {
            kind,
            values: [Some(value)].into(),
            is_list: false,
            variable: cx.source_node(DebugKind::LocalVariable, &fields),
            expression: Some(cx.shared_md(Md::Expression(Box::default()))),
            location: self.source.location?,
            store: None,
        })
    }

    fn assignment(&self, variable: usize, value: ir::Value) -> Option<DebugRecord> {
        Some(DebugRecord {
            values: [Some(value)].into(),
            ..self.source.variables.get(&variable)?.clone()
        })
    }

    pub(super) fn note_assignment(&mut self, variable: usize, value: ir::Value) {
        let record = self.assignment(variable, value);
        self.source.pending.extend(record);
    }

    /// Gives a new instruction the current location, and the records that have waited for it.
    pub(super) fn locate(&mut self, inst: InstId) {
        self.body[inst].debug_loc = self.source.location;
        self.source.pending.drain(..).for_each(|record| self.body.add_debug_record(inst, record));
    }

    /// Says which variables the phis hold, and what describes the function.
    pub(super) fn finish_source(&mut self, phis: &[(InstId, usize)]) {
        let Some(here) = self.here() else { return };
        for &(phi, variable) in phis {
            let first = self.body.parent(phi).and_then(|block| {
                self.body.insts(block).find(|&inst| self.body[inst].op != ir::Op::Phi)
            });
            if let Some((first, record)) = first.zip(self.assignment(variable, phi.into())) {
                self.body.insert_debug_record(first, 0, record);
            }
        }
        let (cx, id) = (&mut self.module.cx, self.id);
        cx[id].metadata = cx.with_attachment(cx[id].metadata, "dbg", Some(here.scope));
    }
}
