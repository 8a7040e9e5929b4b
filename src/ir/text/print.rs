//! Prints modules, types, constants, attributes and metadata in LLVM 22's text format.
//!
//! Function bodies come out as `llvm-dis` prints them, apart from the numbers of metadata nodes
//! and attribute groups.

use std::cell::RefCell;
use std::fmt::{self, Display, Formatter, Write, from_fn};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::lexer::is_name_byte;
use super::spelling::{self, ACCESSES, ALLOC_KINDS, CAPTURES, FLAGS, FLOAT_CLASSES};
use crate::entity::Entity;
use crate::ir::{
    Attachments, Attr, AttrSet, AttrSlot, AttrValue, Attrs, CallingConv, Const, ConstId, Context,
    Field, Flags, Func, Global, GlobalId, GlobalKind, Linkage, Md, MdId, MemoryEffects, Module, Op,
    StructBody, StructType, Type, TypeId, Visibility,
};
use crate::num::{Float, FloatKind};

impl Display for Module {
    /// Prints the module as text that LLVM 22 reads.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let printer = Printer::new(&self.cx);
        printer.preamble(f)?;
        for global in self.cx.variables().chain(self.cx.aliases()) {
            printer.variable(f, global)?;
        }
        for function in self.cx.functions() {
            writeln!(f)?;
            printer.function(
                f,
                function,
                self.cx[function].has_body.then(|| self.func(function)),
            )?;
        }
        printer.epilogue(f)
    }
}

impl Display for Func<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Printer::new(self.cx).function(f, self.id, Some(*self))
    }
}

/// The items with `separator` between them.
pub(super) fn joined<I>(separator: &str, items: I) -> impl Display
where
    I: IntoIterator<Item: Display> + Clone,
{
    from_fn(move |f| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(index, item)| {
            write!(f, "{}{item}", if index == 0 { "" } else { separator })
        })
    })
}

pub(super) fn commas(items: impl IntoIterator<Item: Display> + Clone) -> impl Display {
    joined(", ", items)
}

/// `item` between `before` and `after`, or nothing at all.
pub(super) fn optional(before: &str, item: Option<impl Display>, after: &str) -> impl Display {
    from_fn(move |f| item.as_ref().map_or(Ok(()), |item| write!(f, "{before}{item}{after}")))
}

pub(super) fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

pub(super) fn quoted(text: &(impl AsRef<[u8]> + ?Sized)) -> impl Display {
    from_fn(move |f| {
        f.write_char('"')?;
        for &byte in text.as_ref() {
            match byte {
                b'\\' => f.write_str("\\\\")?,
                b' '..=b'~' if byte != b'"' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    })
}

/// A name, in quotes if it needs them.
pub(super) fn identifier(name: &str) -> impl Display {
    let is_plain = name.bytes().all(|byte| is_name_byte(byte) && byte != b'$')
        && !name.starts_with(|first: char| first.is_ascii_digit());
    from_fn(move |f| if is_plain { f.write_str(name) } else { quoted(name).fmt(f) })
}

/// Each flag after a space.
pub(super) fn flags(flags: Flags) -> impl Display {
    let names =
        spelling::names(FLAGS.map(|(name, flag)| (name, flag.bits().into())), flags.bits().into());
    from_fn(move |f| names.iter().try_for_each(|name| write!(f, " {name}")))
}

pub(super) fn address_space(before: &str, space: u32) -> impl Display {
    from_fn(move |f| if space == 0 { Ok(()) } else { write!(f, "{before}addrspace({space})") })
}

/// The convention and a space, unless it is the default.
pub(super) fn convention(convention: CallingConv) -> impl Display {
    from_fn(move |f| match CallingConv::NAMED.iter().find(|entry| entry.0 == convention) {
        Some((CallingConv::C, _)) => Ok(()),
        Some((_, name)) => write!(f, "{name} "),
        None => write!(f, "cc{} ", convention.0),
    })
}

impl Context {
    /// The type as LLVM's text spells it.
    pub(crate) fn display_type(&self, ty: TypeId) -> impl Display {
        from_fn(move |f| self.write_type(f, ty))
    }

    fn write_type(&self, f: &mut Formatter<'_>, ty: TypeId) -> fmt::Result {
        match self[ty] {
            Type::Void => f.write_str("void"),
            Type::Label => f.write_str("label"),
            Type::Metadata => f.write_str("metadata"),
            Type::Token => f.write_str("token"),
            Type::Half => f.write_str("half"),
            Type::BFloat => f.write_str("bfloat"),
            Type::Float => f.write_str("float"),
            Type::Double => f.write_str("double"),
            Type::Fp128 => f.write_str("fp128"),
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Ptr(space) => write!(f, "ptr{}", address_space(" ", space)),
            Type::Vector { element, len } => write!(f, "<{len} x {}>", self.display_type(element)),
            Type::Array { element, len } => write!(f, "[{len} x {}]", self.display_type(element)),
            Type::Struct(StructType::Literal(body)) => self.write_fields(f, body),
            Type::Struct(StructType::Named(id)) => match &self[self.structs[id].name] {
                "" => write!(
                    f,
                    "%{}",
                    self.structs
                        .values()
                        .take(id.index())
                        .filter(|other| self[other.name].is_empty())
                        .count()
                ),
                name => write!(f, "%{}", identifier(name)),
            },
            Type::Function { ret, params, variadic } => {
                let ellipsis =
                    when(variadic, if self[params].is_empty() { "..." } else { ", ..." });
                let params = commas(self[params].iter().map(|&param| self.display_type(param)));
                write!(f, "{} ({params}{ellipsis})", self.display_type(ret))
            }
        }
    }

    fn write_fields(&self, f: &mut Formatter<'_>, body: StructBody) -> fmt::Result {
        let fields = &self[body.fields];
        write_struct(
            f,
            body.packed,
            fields.is_empty(),
            &commas(fields.iter().map(|&field| self.display_type(field))),
        )
    }
}

fn write_struct(
    f: &mut Formatter<'_>,
    packed: bool,
    empty: bool,
    members: &dyn Display,
) -> fmt::Result {
    let space = when(!empty, " ");
    write!(f, "{}{{{space}{members}{space}}}{}", when(packed, "<"), when(packed, ">"))
}

/// Numbers attribute groups and metadata nodes as it meets them.
pub(super) struct Printer<'a> {
    pub(super) cx: &'a Context,
    unnamed_globals: FxHashMap<GlobalId, usize>,
    groups: RefCell<IndexSet<AttrSet, FxBuildHasher>>,
    nodes: RefCell<IndexSet<MdId, FxBuildHasher>>,
}

/// Constants.
impl<'a> Printer<'a> {
    pub(super) fn new(cx: &'a Context) -> Self {
        let globals = cx.variables().chain(cx.aliases()).chain(cx.functions());
        let unnamed_globals =
            globals.filter(|&global| cx.global_name(global).is_empty()).zip(0..).collect();
        Self { cx, unnamed_globals, groups: RefCell::default(), nodes: RefCell::default() }
    }

    pub(super) fn global_name(&self, global: GlobalId) -> impl Display {
        from_fn(move |f| match self.unnamed_globals.get(&global) {
            Some(number) => write!(f, "@{number}"),
            None => write!(f, "@{}", identifier(self.cx.global_name(global))),
        })
    }

    fn typed_constant(&self, constant: ConstId) -> impl Display {
        from_fn(move |f| {
            write!(f, "{} ", self.cx.display_type(self.cx[constant].ty))?;
            self.constant(f, constant)
        })
    }

    pub(super) fn constant(&self, f: &mut Formatter<'_>, constant: ConstId) -> fmt::Result {
        let (cx, ty, kind) = (self.cx, self.cx[constant].ty, &self.cx[constant].kind);
        let operands = commas(kind.operands().iter().map(|&operand| self.typed_constant(operand)));
        match kind {
            Const::Int(value) if ty == TypeId::I1 => write!(f, "{}", value.is_one()),
            Const::Int(value) => write!(f, "{value}"),
            &Const::Float(bits) => {
                cx.float_kind(ty).map_or(Ok(()), |kind| write_float(f, kind, bits))
            }
            Const::Zero if cx.is_ptr(ty) => f.write_str("null"),
            Const::Zero if ty == TypeId::TOKEN => f.write_str("none"),
            Const::Zero => f.write_str("zeroinitializer"),
            Const::Undef => f.write_str("undef"),
            Const::Poison => f.write_str("poison"),
            Const::Bytes(bytes) => write!(f, "c{}", quoted(bytes)),
            &Const::Global(global) => self.global_name(global).fmt(f),
            Const::Aggregate(lanes) if cx.is_vector(ty) => {
                let is_number = matches!(cx[lanes[0]].kind, Const::Int(_) | Const::Float(_));
                if is_number && lanes.iter().all(|&lane| lane == lanes[0]) {
                    write!(f, "splat ({})", self.typed_constant(lanes[0]))
                } else {
                    write!(f, "<{operands}>")
                }
            }
            Const::Aggregate(_) => match cx.struct_body(ty) {
                Some(body) => write_struct(f, body.packed, false, &operands),
                None => write!(f, "[{operands}]"),
            },
            &Const::Expr { op, flags: set, .. } => {
                let source =
                    if let Op::Gep(source) = op { Some(cx.display_type(source)) } else { None };
                let target = optional(" to ", op.is_cast().then(|| cx.display_type(ty)), "");
                write!(
                    f,
                    "{}{} ({}{operands}{target})",
                    op.keyword(),
                    flags(set),
                    optional("", source, ", ")
                )
            }
            Const::Asm(asm) => {
                write!(
                    f,
                    "asm {}{}",
                    when(asm.side_effects, "sideeffect "),
                    when(asm.align_stack, "alignstack ")
                )?;
                write!(f, "{}, {}", quoted(&cx[asm.text]), quoted(&cx[asm.constraints]))
            }
        }
    }
}

/// Decimal if six significant digits give the value back exactly, and otherwise its bits.
fn write_float(f: &mut Formatter<'_>, kind: FloatKind, bits: u128) -> fmt::Result {
    let value = match kind {
        FloatKind::Half => return write!(f, "0xH{bits:04X}"),
        FloatKind::BFloat => return write!(f, "0xR{bits:04X}"),
        FloatKind::Quad => return write!(f, "0xL{:032X}", bits.rotate_left(64)),
        FloatKind::Single if f32::from_bits(bits as u32).is_nan() => {
            return write!(f, "0x{:X}", bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29);
        }
        FloatKind::Single => Float::from_bits(kind, bits).to_f64(),
        FloatKind::Double => f64::from_bits(bits as u64),
    };
    let short = format!("{value:.5e}");
    match short.split_once('e').filter(|_| short.parse() == Ok(value)) {
        Some((digits, exponent)) => {
            write!(f, "{digits}0e{:+03}", exponent.parse::<i32>().unwrap_or(0))
        }
        None => write!(f, "0x{:X}", value.to_bits()),
    }
}

/// Attributes.
impl Printer<'_> {
    /// The set between `before` and `after`, unless it is empty.
    pub(super) fn attrs(
        &self,
        before: &'static str,
        attrs: &Attrs,
        after: &'static str,
    ) -> impl Display {
        optional(before, (!attrs.is_empty()).then(|| self.attr_words(attrs, false)), after)
    }

    /// A space and `#N`, unless the set is empty.
    pub(super) fn group(&self, set: AttrSet) -> impl Display {
        optional(
            " #",
            (!self.cx[set].is_empty()).then(|| self.groups.borrow_mut().insert_full(set).0),
            "",
        )
    }

    fn attr_words(&self, attrs: &Attrs, in_group: bool) -> String {
        let cx = self.cx;
        let mut strings: Vec<_> =
            attrs.strings.iter().map(|&(key, value)| (&cx[key], &cx[value])).collect();
        strings.sort_unstable();
        let strings = strings.iter().map(|(key, value)| {
            format!(
                "{}{}",
                quoted(key),
                optional("=", (!value.is_empty()).then(|| quoted(value)), "")
            )
        });
        let words = attrs.entries().map(|(attr, value)| {
            let name = attr.keyword();
            match *value {
                AttrValue::None => name.to_owned(),
                AttrValue::Int(bytes)
                    if in_group && matches!(attr, Attr::Align | Attr::AlignStack) =>
                {
                    format!("{name}={bytes}")
                }
                AttrValue::Int(bytes) if attr == Attr::Align => format!("{name} {bytes}"),
                AttrValue::Int(2) if attr == Attr::UwTable => name.to_owned(),
                AttrValue::Int(bits) => format!("{name}({})", attr_argument(attr, bits)),
                AttrValue::Type(ty) => format!("{name}({})", cx.display_type(ty)),
                AttrValue::Range(low, high) => {
                    let bounds =
                        commas([low, high].into_iter().filter_map(|bound| cx.as_int(bound)));
                    format!("{name}({} {bounds})", cx.display_type(cx[low].ty))
                }
                AttrValue::ByteRanges(ref ranges) => {
                    format!("{name}({})", commas(ranges.iter().map(|range| format!("{range:?}"))))
                }
            }
        });
        words.chain(strings).collect::<Vec<_>>().join(" ")
    }
}

fn attr_argument(attr: Attr, bits: u64) -> String {
    let captures = |bits| {
        if bits == 0 { "none".to_owned() } else { spelling::names(CAPTURES, bits).join(", ") }
    };
    match attr {
        Attr::Memory => {
            let access = |location: usize| ACCESSES[(bits >> (2 * location) & 3) as usize];
            let default = access(3);
            let special = MemoryEffects::LOCATIONS
                .iter()
                .enumerate()
                .filter(|&(index, _)| access(index) != default);
            let special = special.map(|(index, name)| format!("{name}: {}", access(index)));
            commas(
                (bits == 0 || default != "none")
                    .then(|| default.to_owned())
                    .into_iter()
                    .chain(special),
            )
            .to_string()
        }
        Attr::Captures => match (bits >> 4, bits & 15) {
            (other, result) if other == result => captures(other),
            (0, result) => format!("ret: {}", captures(result)),
            (other, result) => format!("{}, ret: {}", captures(other), captures(result)),
        },
        Attr::NoFpClass => spelling::names(FLOAT_CLASSES, bits).join(" "),
        Attr::AllocKind => format!("\"{}\"", spelling::names(ALLOC_KINDS, bits).join(",")),
        Attr::AllocSize if bits as u32 == u32::MAX => (bits >> 32).to_string(),
        Attr::AllocSize | Attr::VScaleRange => format!("{},{}", bits >> 32, bits as u32),
        Attr::UwTable => "sync".to_owned(),
        _ => bits.to_string(),
    }
}

/// Metadata.
impl Printer<'_> {
    /// A reference to a node, or what is always written in place.
    pub(super) fn metadata(&self, md: MdId) -> impl Display {
        from_fn(move |f| match &self.cx[md] {
            Md::String(_) | Md::Const(_) | Md::Expression(_) => self.node(f, md),
            _ => write!(f, "!{}", self.nodes.borrow_mut().insert_full(md).0),
        })
    }

    pub(super) fn attachments(&self, separator: &'static str, list: Attachments) -> impl Display {
        from_fn(move |f| {
            self.cx[list].iter().try_for_each(|&(kind, md)| {
                write!(f, "{separator}!{} {}", &self.cx[kind], self.metadata(md))
            })
        })
    }

    fn field(&self, field: Field) -> impl Display {
        from_fn(move |f| match field {
            Field::Null => f.write_str("null"),
            Field::Md(md) => self.metadata(md).fmt(f),
            Field::String(text) => quoted(&self.cx[text]).fmt(f),
            Field::UInt(value) => value.fmt(f),
            Field::Int(value) => value.fmt(f),
            Field::Bool(value) => value.fmt(f),
            Field::BigInt(text) | Field::Keyword(text) => f.write_str(&self.cx[text]),
        })
    }

    fn node(&self, f: &mut Formatter<'_>, md: MdId) -> fmt::Result {
        let prefix = |distinct| when(distinct, "distinct ");
        match &self.cx[md] {
            &Md::String(text) => write!(f, "!{}", quoted(&self.cx[text])),
            &Md::Const(constant) => self.typed_constant(constant).fmt(f),
            Md::Tuple { distinct, items } => {
                let items =
                    items.iter().map(|item| self.field(item.map_or(Field::Null, Field::Md)));
                write!(f, "{}!{{{}}}", prefix(*distinct), commas(items))
            }
            Md::Location(at) => {
                write!(f, "{}!DILocation(line: {}", prefix(at.distinct), at.line)?;
                write!(
                    f,
                    "{}, scope: {}",
                    optional(", column: ", (at.column != 0).then_some(at.column), ""),
                    self.metadata(at.scope)
                )?;
                write!(
                    f,
                    "{})",
                    optional(", inlinedAt: ", at.inlined_at.map(|md| self.metadata(md)), "")
                )
            }
            Md::Expression(items) => {
                write!(f, "!DIExpression({})", commas(items.iter().map(|&item| self.field(item))))
            }
            Md::Debug(node) => {
                let fields = node
                    .fields
                    .iter()
                    .map(|&(name, field)| format!("{}: {}", &self.cx[name], self.field(field)));
                write!(f, "{}!{}({})", prefix(node.distinct), node.kind.keyword(), commas(fields))
            }
        }
    }
}

/// The top level.
impl Printer<'_> {
    fn preamble(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let cx = self.cx;
        if !cx.source_filename.is_empty() {
            writeln!(f, "source_filename = {}", quoted(&cx.source_filename))?;
        }
        writeln!(f, "target datalayout = \"{}\"", cx.data_layout().text())?;
        if !cx.triple.is_empty() {
            writeln!(f, "target triple = {}", quoted(&cx.triple))?;
        }
        writeln!(f)?;
        cx.module_asm.lines().try_for_each(|line| writeln!(f, "module asm {}", quoted(line)))?;
        for ty in cx.type_ids() {
            if let Type::Struct(StructType::Named(id)) = cx[ty] {
                write!(f, "{} = type ", cx.display_type(ty))?;
                cx.structs[id].body.map_or(Ok(()), |body| cx.write_fields(f, body))?;
                writeln!(f, "{}", when(cx.structs[id].body.is_none(), "opaque"))?;
            }
        }
        let comdats: IndexSet<_, FxBuildHasher> =
            cx.variables().chain(cx.functions()).filter_map(|global| cx[global].comdat).collect();
        comdats.iter().try_for_each(|&name| writeln!(f, "${} = comdat any", identifier(&cx[name])))
    }

    fn epilogue(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (number, &set) in self.groups.borrow().iter().enumerate() {
            let words = self.attr_words(&self.cx[set], true);
            writeln!(f, "{}attributes #{number} = {{ {words} }}", when(number == 0, "\n"))?;
        }
        for (index, (name, nodes)) in self.cx.named_metadata.iter().enumerate() {
            let nodes = commas(nodes.iter().map(|&node| self.metadata(node)));
            writeln!(f, "{}!{name} = !{{{nodes}}}", when(index == 0, "\n"))?;
        }
        // Printing a node numbers those that it names.
        for number in 0.. {
            let Some(md) = self.nodes.borrow().get_index(number).copied() else { break };
            writeln!(
                f,
                "{}!{number} = {}",
                when(number == 0, "\n"),
                from_fn(|f| self.node(f, md))
            )?;
        }
        Ok(())
    }

    /// Linkage and visibility, each followed by a space.
    pub(super) fn linkage(&self, f: &mut Formatter<'_>, global: &Global) -> fmt::Result {
        let is_spelled =
            global.linkage != Linkage::External || global.is_declaration() && !global.is_function();
        let visibility =
            (global.visibility != Visibility::Default).then(|| global.visibility.keyword());
        let is_local_anyway = global.linkage.is_local() || visibility.is_some();
        write!(f, "{}", optional("", is_spelled.then(|| global.linkage.keyword()), " "))?;
        write!(
            f,
            "{}{}",
            when(global.dso_local && !is_local_anyway, "dso_local "),
            optional("", visibility, " ")
        )
    }

    /// Section, comdat and alignment, each after `separator`.
    pub(super) fn placement(
        &self,
        f: &mut Formatter<'_>,
        global: &Global,
        separator: &str,
    ) -> fmt::Result {
        if let Some(section) = global.section {
            write!(f, "{separator}section {}", quoted(&self.cx[section]))?;
        }
        if let Some(comdat) = global.comdat {
            let name = (comdat != global.name).then(|| identifier(&self.cx[comdat]));
            write!(f, "{separator}comdat{}", optional("($", name, ")"))?;
        }
        global.align.map_or(Ok(()), |align| write!(f, "{separator}align {}", align.bytes()))
    }

    fn variable(&self, f: &mut Formatter<'_>, id: GlobalId) -> fmt::Result {
        let global = &self.cx[id];
        let ty = self.cx.display_type(global.value_type);
        write!(f, "{} = ", self.global_name(id))?;
        self.linkage(f, global)?;
        let unnamed_addr = optional("", global.unnamed_addr.map(|kind| kind.keyword()), " ");
        write!(f, "{}{unnamed_addr}", when(global.thread_local, "thread_local "))?;
        if let (GlobalKind::Alias, Some(target)) = (global.kind, global.initializer) {
            let is_expression = matches!(self.cx[target].kind, Const::Expr { .. });
            let pointer = optional(
                "",
                (!is_expression).then(|| self.cx.display_type(self.cx[target].ty)),
                " ",
            );
            return writeln!(f, "alias {ty}, {pointer}{}", from_fn(|f| self.constant(f, target)));
        }
        write!(f, "{}{}", address_space("", global.space), when(global.space != 0, " "))?;
        let kind = if global.is_constant { "constant" } else { "global" };
        write!(f, "{}{kind} {ty}", when(global.externally_initialized, "externally_initialized "))?;
        write!(
            f,
            "{}",
            optional(
                " ",
                global.initializer.map(|value| from_fn(move |f| self.constant(f, value))),
                ""
            )
        )?;
        self.placement(f, global, ", ")?;
        let group = self.group(self.cx.attr_set_at(global.attrs, AttrSlot::Function));
        writeln!(f, "{}{group}", self.attachments(", ", global.metadata))
    }
}
