//! Debug metadata as the code generator reads it: scopes, flags and location expressions.
//!
//! The verifier does not look into debug nodes, so every query here tolerates missing fields,
//! nodes of the wrong kind and cycles.

mod expression;
mod fold;
mod location;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use self::expression::{Expression, Fragment, op};
pub(crate) use self::location::MergedCalls;
use crate::ir::{
    ConstId, Context, DebugKind, DebugRecord, DebugRecordKind, Field, Func, LLVM_OPERATIONS,
    Location, MdId, Value,
};

/// Chains of scopes and types are cut off at this length, which also ends cycles.
pub(crate) const MAX_DEPTH: usize = 256;

/// How much a compile unit asks for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Emission {
    Nothing,
    Directives,
    LineTables,
    Full,
}

/// A variable in one copy of the function that declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Variable {
    pub(crate) node: MdId,
    pub(crate) inlined_at: Option<MdId>,
}

/// How a variable follows from some operands. For a label, the variable is the label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DebugValue {
    pub(crate) variable: Variable,
    pub(crate) expression: Expression,
    /// A location in the variable's scope.
    pub(crate) location: Location,
    /// The operand is the variable's address.
    pub(crate) is_indirect: bool,
    /// The expression names the operands one by one.
    pub(crate) is_list: bool,
    /// The value of an integer operand that has more than 64 bits.
    pub(crate) wide_constant: Option<ConstId>,
}

impl DebugValue {
    pub(crate) fn new(variable: MdId, expression: Expression, location: Location) -> Self {
        let variable = Variable { node: variable, inlined_at: location.inlined_at };
        Self {
            variable,
            expression,
            location,
            is_indirect: false,
            is_list: false,
            wide_constant: None,
        }
    }

    /// For when its operands are gone.
    pub(crate) fn undefined(&self) -> Self {
        Self::new(self.variable.node, self.expression.undefined(), self.location)
    }
}

/// A debug value with its operands in the IR.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Statement {
    pub(crate) value: DebugValue,
    /// `None` for one that is gone.
    pub(crate) sources: SmallVec<[Option<Value>; 1]>,
}

impl Statement {
    /// What a record says, unless its location is malformed.
    pub(crate) fn of(cx: &Context, record: &DebugRecord) -> Option<Self> {
        let expression = Expression::read(cx, record.expression);
        let value = DebugValue {
            is_indirect: record.kind == DebugRecordKind::Declare,
            is_list: record.is_list,
            ..DebugValue::new(record.variable, expression, cx.md_location(record.location)?)
        };
        Some(Self { value, sources: record.values.clone() })
    }

    /// The operands, unless the statement is that the value is unknown.
    pub(crate) fn known_sources(&self, f: Func) -> Option<SmallVec<[Value; 1]>> {
        let known = self.sources.iter().map(|source| source.filter(|&source| !f.is_undef(source)));
        known.collect::<Option<SmallVec<_>>>().filter(|sources| !sources.is_empty())
    }
}

impl Context {
    /// The compile units that ask for anything. LLVM drops debug info of another version.
    pub(crate) fn debug_units(&self) -> impl Iterator<Item = MdId> {
        let version =
            self.module_flag("Debug Info Version").and_then(|version| self.md_u64(version));
        let units = self.named_md("llvm.dbg.cu").iter().copied();
        units.filter(move |&unit| version == Some(3) && self.emission(unit) != Emission::Nothing)
    }

    pub(crate) fn emission(&self, unit: MdId) -> Emission {
        match (self.field_str(unit, "emissionKind"), self.field_u64(unit, "emissionKind")) {
            (Some("FullDebug"), _) | (_, Some(1)) => Emission::Full,
            (Some("LineTablesOnly"), _) | (_, Some(2)) => Emission::LineTables,
            (Some("DebugDirectivesOnly"), _) | (_, Some(3)) => Emission::Directives,
            _ => Emission::Nothing,
        }
    }

    /// Lowers what every unit asks for to directives.
    #[cfg(feature = "cargo")]
    pub(crate) fn keep_only_lines(&mut self) {
        let directives = Field::Keyword(self.symbol("DebugDirectivesOnly"));
        for unit in self.debug_units().collect::<Vec<_>>() {
            self.set_field(unit, "emissionKind", directives);
        }
    }

    /// What the unit of a subprogram asks for.
    pub(crate) fn emission_for(&self, subprogram: MdId) -> Emission {
        self.field_md(subprogram, "unit").map_or(Emission::Nothing, |unit| self.emission(unit))
    }

    pub(crate) fn is_kind(&self, node: MdId, kind: DebugKind) -> bool {
        self.debug_kind(node) == Some(kind)
    }

    /// A local scope and those around it, up to its subprogram. Changes of file do not count.
    pub(crate) fn enclosing_scopes(&self, scope: MdId) -> impl Iterator<Item = MdId> {
        let outer = |&scope: &MdId| {
            self.field_md(scope, "scope").filter(|_| !self.is_kind(scope, DebugKind::Subprogram))
        };
        let scopes = std::iter::successors(Some(scope), outer).take(MAX_DEPTH);
        scopes.filter(|&scope| !self.is_kind(scope, DebugKind::LexicalBlockFile))
    }

    /// A numeric field, or zero.
    pub(crate) fn number(&self, node: MdId, name: &str) -> u64 {
        self.field_u64(node, name).unwrap_or(0)
    }

    /// A string field, or nothing.
    pub(crate) fn text(&self, node: MdId, name: &str) -> &str {
        self.field_str(node, name).unwrap_or("")
    }

    pub(crate) fn is_true(&self, node: MdId, name: &str) -> bool {
        self.field(node, name) == Some(Field::Bool(true))
    }

    /// Whether `flags` or `spFlags` has a flag such as `DIFlagArtificial`.
    pub(crate) fn has_flag(&self, node: MdId, flag: &str) -> bool {
        let field = if flag.starts_with("DISP") { "spFlags" } else { "flags" };
        self.text(node, field).split('|').any(|set| set.trim() == flag)
    }

    /// The nodes in a field that is a list.
    pub(crate) fn list(&self, node: MdId, name: &str) -> impl Iterator<Item = MdId> + use<'_> {
        let items = self.field_md(node, name).map_or(&[][..], |list| self.md_items(list));
        items.iter().copied().flatten()
    }

    /// In bits, if it is known.
    pub(crate) fn size_of_variable(&self, variable: MdId) -> Option<u64> {
        Some(self.size_of_type(self.field_md(variable, "type")?)).filter(|&bits| bits != 0)
    }

    /// Whether `#dbg_assign` records decide where the module's variables are.
    pub(crate) fn tracks_assignments(&self) -> bool {
        let flag = self.module_flag("debug-info-assignment-tracking");
        flag.and_then(|flag| self.md_u64(flag)).is_some_and(|flag| flag != 0)
    }
}

/// The description of a function that is to have debug info.
pub(crate) fn subprogram(f: Func) -> Option<MdId> {
    let subprogram = f.cx.attachment(f.global().metadata, "dbg")?;
    (f.cx.emission_for(subprogram) != Emission::Nothing && f.cx.debug_units().next().is_some())
        .then_some(subprogram)
}

/// The number of a DWARF constant, from a field that has its name or its number.
pub(crate) fn constant(field: Field, cx: &Context) -> Option<u64> {
    static NUMBERS: LazyLock<FxHashMap<&str, u64>> = LazyLock::new(|| {
        let names = |code: u16| {
            let byte = u8::try_from(code).ok();
            [
                gimli::DwTag(code).static_string(),
                gimli::DwLang(code).static_string(),
                byte.and_then(|byte| gimli::DwOp(byte).static_string()),
                byte.and_then(|byte| gimli::DwAte(byte).static_string()),
                byte.and_then(|byte| gimli::DwCc(byte).static_string()),
            ]
            .map(|name| Some((name?, u64::from(code))))
        };
        // The standard codes, and the starts of the ranges for vendors.
        let codes = (0..0x100).chain(0x4100..0x4110).chain(0x8000..0x8010);
        let own = LLVM_OPERATIONS.iter().map(|operation| operation.0).zip(op::FRAGMENT..);
        codes.flat_map(names).flatten().chain(own).collect()
    });
    match field {
        Field::UInt(number) => Some(number),
        Field::Keyword(name) => NUMBERS.get(&cx[name]).copied(),
        _ => None,
    }
}

impl Context {
    /// A type, and those that it is derived from.
    pub(crate) fn base_types(&self, ty: MdId) -> impl Iterator<Item = MdId> {
        let base = |&ty: &MdId| {
            self.field_md(ty, "baseType").filter(|_| self.is_kind(ty, DebugKind::DerivedType))
        };
        std::iter::successors(Some(ty), base).take(MAX_DEPTH)
    }

    /// In bits; zero if unknown.
    pub(crate) fn size_of_type(&self, ty: MdId) -> u64 {
        self.base_types(ty).map(|ty| self.number(ty, "size")).find(|&size| size != 0).unwrap_or(0)
    }
}
