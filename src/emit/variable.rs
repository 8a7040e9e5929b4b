//! Global variables: where each is defined, in what order, and with what text.
//!
//! PTX wants a variable defined or declared before any initializer that names it.

use rustc_hash::FxHashSet;

use super::initializer::Image;
use super::{Emitter, alias};
use crate::entity::EntityVec;
use crate::ir::uses::{GlobalUses, is_internal_to_llvm};
use crate::ir::{Const, ConstId, Context, GlobalId, GlobalKind, Linkage, Type};
use crate::mc::Operand;
use crate::ptx::Writer;
use crate::{Error, Result};

const GLOBAL: u32 = 1;
const SHARED: u32 = 3;
const CONST: u32 = 4;
const LOCAL: u32 = 5;

/// PTX's name for an address space of the IR.
pub(super) fn state_space(address_space: u32) -> Option<&'static str> {
    match address_space {
        GLOBAL => Some("global"),
        SHARED => Some("shared"),
        CONST => Some("const"),
        LOCAL => Some("local"),
        _ => None,
    }
}

pub(super) fn can_be_initialized(address_space: u32) -> bool {
    matches!(address_space, GLOBAL | CONST)
}

/// Which variables are emitted, and where.
#[derive(Debug)]
pub(super) struct Plan {
    /// Each after those that its initializer names, as far as cycles allow.
    order: Vec<GlobalId>,
    /// The variables that close a cycle, on which llc aborts.
    declared_early: FxHashSet<GlobalId>,
    /// By function: the shared variables that only it uses, which are defined inside it.
    demoted: Vec<Vec<GlobalId>>,
}

impl Plan {
    pub(super) fn new(
        cx: &Context,
        uses: &EntityVec<GlobalId, GlobalUses>,
        functions: usize,
    ) -> Self {
        let (mut order, declared_early) = dependencies_first(cx);
        order.retain(|&variable| {
            let is_needed = uses[variable].any || cx[variable].linkage != Linkage::Private;
            is_needed && !is_internal_to_llvm(cx, variable)
        });
        let mut demoted = vec![Vec::new(); functions];
        for &variable in &order {
            if let Some(function) = sole_user(cx, variable, uses[variable]) {
                demoted[function].push(variable);
            }
        }
        Self { order, declared_early, demoted }
    }

    pub(super) fn order(&self) -> &[GlobalId] {
        &self.order
    }

    pub(super) fn is_declared_early(&self, variable: GlobalId) -> bool {
        self.declared_early.contains(&variable)
    }
}

/// The function into which a variable moves. LLVM: `canDemoteGlobalVar`.
fn sole_user(cx: &Context, variable: GlobalId, uses: GlobalUses) -> Option<usize> {
    let (first, last) = uses.functions?;
    let can_move = cx[variable].space == SHARED && cx[variable].linkage.is_local();
    (can_move && first == last).then_some(first as usize)
}

/// The variables in post-order of their initializers' references, and the targets of back edges.
fn dependencies_first(cx: &Context) -> (Vec<GlobalId>, FxHashSet<GlobalId>) {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        Open,
        Done,
    }
    enum Step {
        Enter(ConstId),
        Leave(GlobalId),
    }
    let (mut order, mut cyclic) = (Vec::new(), FxHashSet::default());
    let mut states = EntityVec::filled(cx.global_count(), State::New);
    let mut steps: Vec<_> = cx.variables().rev().map(|v| Step::Enter(cx[v].address)).collect();
    while let Some(step) = steps.pop() {
        match step {
            Step::Leave(variable) => {
                states[variable] = State::Done;
                order.push(variable);
            }
            Step::Enter(constant) => match cx[constant].kind {
                Const::Global(global) => match (cx[global].kind, states[global]) {
                    (GlobalKind::Alias, _) => {
                        steps
                            .extend(alias::aliasee(cx, global).map(|g| Step::Enter(cx[g].address)));
                    }
                    (GlobalKind::Variable, State::New) => {
                        states[global] = State::Open;
                        steps.push(Step::Leave(global));
                        steps.extend(cx[global].initializer.map(Step::Enter));
                    }
                    (_, State::Open) => _ = cyclic.insert(global),
                    _ => {}
                },
                ref kind => steps.extend(kind.operands().iter().rev().map(|&c| Step::Enter(c))),
            },
        }
    }
    (order, cyclic)
}

/// How a variable's type and value are spelled.
enum Shape {
    /// A type such as `u32`, and the value if it is not zero.
    Scalar(String, Option<String>),
    /// `.b8`, with no addresses inside.
    Bytes(Option<Image>),
    /// As wide as a pointer, each a number or a whole address.
    Words(Image),
    /// `.u8`, each a number or one byte of an address.
    MaskedBytes(Image),
}

impl Emitter<'_> {
    /// The variables at module scope. Gives the first whose initializer masks an address.
    /// LLVM: `emitGlobals`.
    pub(super) fn variables(&self, out: &mut Writer) -> Result<Option<GlobalId>> {
        let mut masked = None;
        let order = self.variables.order.iter().copied();
        for variable in order.clone().filter(|&v| self.variables.is_declared_early(v)) {
            out.push(".extern ");
            self.variable(out, variable, false)?;
        }
        for variable in order {
            if sole_user(self.cx, variable, self.uses[variable]).is_some() {
                writeln!(out, "// {} has been demoted", self.names[variable]);
                continue;
            }
            let global = &self.cx[variable];
            out.push(match global.linkage {
                Linkage::External if global.initializer.is_some() => ".visible ",
                Linkage::External => ".extern ",
                Linkage::Common if global.space == GLOBAL && self.options.target().has(0, 50) => {
                    ".common "
                }
                // Only a symbol that the linker sees can be declared ahead of its definition.
                _ if self.variables.is_declared_early(variable) => ".weak ",
                Linkage::Internal | Linkage::Private | Linkage::Appending | Linkage::ExternWeak => {
                    ""
                }
                _ => ".weak ",
            });
            if self.variable(out, variable, true)? {
                masked.get_or_insert(variable);
            }
        }
        Ok(masked)
    }

    /// The variables that the function at `position` has to itself.
    pub(super) fn demoted_variables(&self, out: &mut Writer, position: usize) -> Result<()> {
        self.variables.demoted[position].iter().try_for_each(|&variable| {
            out.push("\t// demoted variable\n\t");
            self.variable(out, variable, true).map(drop)
        })
    }

    /// All that follows the linkage. Says whether it masks an address. LLVM: `printModuleLevelGV`.
    fn variable(&self, out: &mut Writer, variable: GlobalId, with_value: bool) -> Result<bool> {
        let mut masks = false;
        let name = &self.names[variable];
        let is_annotated = |key| self.annotations.has(self.cx, variable, key, 1);
        if is_annotated("texture") {
            write!(out, ".global .texref {name}");
        } else if is_annotated("surface") {
            write!(out, ".global .surfref {name}");
        } else if is_annotated("sampler") && !self.cx[variable].is_declaration() {
            write!(out, ".global .samplerref {name}");
            if let Some(bits) = self.cx[variable].initializer.and_then(|c| self.cx.as_u64(c)) {
                sampler_state(out, bits);
            }
        } else {
            let managed = is_annotated("managed");
            masks = self.data(out, variable, managed, with_value).map_err(|error| {
                let message = format!("variable `{name}`: {}", error.message());
                let named = self.locate(variable, Error::new(error.kind(), message));
                error.hint().into_iter().fold(named, Error::help)
            })?;
        }
        out.push(";\n");
        Ok(masks)
    }

    /// Says whether the initializer masks an address.
    fn data(
        &self,
        out: &mut Writer,
        variable: GlobalId,
        managed: bool,
        with_value: bool,
    ) -> Result<bool> {
        let (cx, global) = (self.cx, &self.cx[variable]);
        let name = self.names[variable].as_str();
        let space = state_space(global.space).ok_or_else(|| {
            Error::unsupported(format!("PTX has no variables in address space {}", global.space))
        })?;
        if managed && !self.options.target().has(30, 40) {
            return Err(Error::unsupported("a managed variable needs sm_30 and PTX 4.0"));
        }
        out.push(".").push(space).push(if managed { " .attribute(.managed)" } else { "" });
        let align = global.align.unwrap_or_else(|| cx.preferred_align(global.value_type));
        out.push(" .align ").uint(align.bytes());

        let size = cx.store_size(global.value_type);
        let word = u64::from(cx.pointer_bits(0) / 8);
        let shape = self.shape(variable)?;
        let masks = matches!(shape, Shape::MaskedBytes(_));
        match &shape {
            Shape::Scalar(ty, _) => write!(out, " .{ty} {name}"),
            Shape::Bytes(_) if size > 0 => write!(out, " .b8 {name}[{size}]"),
            Shape::Bytes(_) if global.is_declaration() => write!(out, " .b8 {name}[]"),
            Shape::Bytes(_) => write!(out, " .b8 {name}"),
            Shape::Words(_) => write!(out, " .u{} {name}[{}]", word * 8, size / word),
            Shape::MaskedBytes(_) => write!(out, " .u8 {name}[{size}]"),
        }
        match shape {
            _ if !with_value => {}
            Shape::Scalar(_, None) | Shape::Bytes(None) => {}
            Shape::Scalar(_, Some(value)) => write!(out, " = {value}"),
            Shape::Bytes(Some(image)) => {
                // ptxas fills in the zeros at the end.
                let end =
                    image.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                list(out, &image.bytes[..end], |out, &byte| _ = out.uint(byte.into()));
            }
            Shape::Words(image) => elements(out, image, size, word),
            Shape::MaskedBytes(image) => elements(out, image, size, 1),
        }
        Ok(masks)
    }

    fn shape(&self, variable: GlobalId) -> Result<Shape> {
        let (cx, global) = (self.cx, &self.cx[variable]);
        let is_blank = |c| cx.is_zero(c) || matches!(cx[c].kind, Const::Undef | Const::Poison);
        let value = global.initializer.filter(|&constant| !is_blank(constant));
        let scalar = match cx[global.value_type] {
            Type::Int(1) => Some("u8".to_owned()),
            Type::Int(bits @ (8 | 16 | 32 | 64)) => Some(format!("u{bits}")),
            Type::Ptr(space) if global.is_declaration() => {
                Some(format!("b{}", cx.pointer_bits(space)))
            }
            Type::Ptr(space) => Some(format!("u{}", cx.pointer_bits(space))),
            Type::Half | Type::BFloat => Some("b16".to_owned()),
            Type::Float => Some("f32".to_owned()),
            Type::Double => Some("f64".to_owned()),
            _ => None,
        };
        let Some(value) = value else {
            return Ok(scalar.map_or(Shape::Bytes(None), |ty| Shape::Scalar(ty, None)));
        };
        let mut image = self.image(value)?;
        if !can_be_initialized(global.space) {
            if image.addresses.is_empty() && image.bytes.iter().all(|&byte| byte == 0) {
                return Ok(Shape::Bytes(None));
            }
            return Err(Error::unsupported("only global and constant memory can be initialized"));
        }
        let word = u64::from(cx.pointer_bits(0) / 8);
        let whole_words = image.addresses.iter().all(|a| a.position % word == 0 && a.size == word);
        if let Some(ty) = scalar.filter(|_| whole_words || cx.is_ptr(global.value_type)) {
            return Ok(Shape::Scalar(ty, Some(scalar_value(cx, variable, &image))));
        }
        if whole_words
            && !image.addresses.is_empty()
            && cx.store_size(global.value_type) % word == 0
        {
            return Ok(Shape::Words(image));
        }
        // Older versions of PTX cannot mask a number.
        if !self.options.target().has(0, 72) {
            for placed in std::mem::take(&mut image.addresses) {
                match placed.address.as_number() {
                    Some(n) => {
                        image.write(placed.position, &n.to_le_bytes()[..placed.size as usize])
                    }
                    None => image.addresses.push(placed),
                }
            }
        }
        Ok(if image.addresses.is_empty() {
            Shape::Bytes(Some(image))
        } else {
            Shape::MaskedBytes(image)
        })
    }
}

/// LLVM: `printScalarConstant`.
fn scalar_value(cx: &Context, variable: GlobalId, image: &Image) -> String {
    if let Some(placed) = image.addresses.first() {
        return placed.address.to_string();
    }
    let bits = little_endian(&image.bytes);
    match cx[cx[variable].value_type] {
        Type::Int(width) => crate::num::sign_extend(bits.into(), width).to_string(),
        Type::Float => Operand::F32(bits as u32).to_string(),
        Type::Double => Operand::F64(bits).to_string(),
        _ => Operand::F16(bits as u16).to_string(),
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn list<T>(
    out: &mut Writer,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Writer, T),
) {
    out.push(" = {");
    for (index, item) in items.into_iter().enumerate() {
        write(out.push(if index == 0 { "" } else { ", " }), item);
    }
    out.push("}");
}

/// The `size` bytes of `image` as elements of `width` bytes: whole addresses, or single bytes.
fn elements(out: &mut Writer, mut image: Image, size: u64, width: u64) {
    image.bytes.resize(size as usize, 0);
    let mut addresses = image.addresses.iter().peekable();
    list(
        out,
        (0..).step_by(width as usize).zip(image.bytes.chunks(width as usize)),
        |out, item| {
            let (position, bytes): (u64, _) = item;
            addresses.next_if(|placed| placed.position + placed.size.min(8) <= position);
            match addresses.peek().filter(|placed| placed.position <= position) {
                Some(placed) if width > 1 => write!(out, "{}", placed.address),
                Some(placed) => {
                    let mask = 0xffu64 << ((position - placed.position) * 8);
                    write!(out, "0x{mask:X}({})", placed.address);
                }
                None => _ = out.uint(little_endian(bytes)),
            }
        },
    );
}

/// The fields of an OpenCL sampler constant.
fn sampler_state(out: &mut Writer, bits: u64) {
    let mode = match bits & 7 {
        1 => "clamp_to_border",
        2 => "clamp_to_edge",
        4 => "mirror",
        _ => "wrap",
    };
    let filter = if bits >> 4 & 3 == 1 { "linear" } else { "nearest" };
    write!(out, " = {{ addr_mode_0 = {mode}, addr_mode_1 = {mode}, addr_mode_2 = {mode}, ");
    write!(out, "filter_mode = {filter}");
    out.push(if bits & 8 == 0 { ", force_unnormalized_coords = 1 }" } else { " }" });
}
