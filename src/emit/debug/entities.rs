//! The entries of a function's code: its scopes, what was inlined into it, and its variables.
//! LLVM: `DwarfDebug::endFunctionImpl`.
//!
//! An inlined function is described once, abstractly, and each copy refers to that.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::entry::{Attribute, EntryId};
use super::history::{Described, Whereabouts};
use super::location::{Encoder, Encoding, Piece};
use super::{Dwarf, Label, Lines};
use crate::debug::{Emission, Expression, Variable};
use crate::entity::EntityVec;
use crate::ir::{DebugKind, MdId};
use crate::machine::debug::ScopeId;
use crate::machine::{Operand, VReg};
use crate::mc::Reg;
use crate::num::ApInt;

// Positions in `Dwarf::unfinished`, in the order in which they are finished.
const DEFINITIONS: usize = 0;
const VARIABLES: usize = 1;
const BLOCKS: usize = 2;

// cuda-gdb's address classes.
const REGISTER_CLASS: u64 = 2;
const LOCAL_CLASS: u64 = 6;

/// A variable with the attributes that say where it is.
struct Located {
    node: MdId,
    attributes: Vec<(gimli::DwAt, Attribute)>,
    /// Its place among the variables that wait for their other attributes.
    turn: usize,
}

/// The scopes of inlined functions: the blocks and the variables in each.
type AbstractScopes = IndexMap<MdId, (Vec<MdId>, Vec<MdId>)>;

impl Dwarf<'_> {
    pub(super) fn describe_function(&mut self, lines: &Lines, registers: &EntityVec<VReg, Reg>) {
        let (cx, subprogram) = (self.cx, lines.subprogram);
        let Some(unit) = cx.field_md(subprogram, "unit") else { return };
        self.enter_unit(unit);
        let inlined = &lines.scopes.inlined;
        if cx.emission(unit) == Emission::Directives || self.is_minimal() && inlined.is_empty() {
            return;
        }
        let variables = self.locate_variables(lines, registers);
        let mut abstract_scopes = AbstractScopes::new();
        inlined.iter().for_each(|&scope| self.add_abstract_scope(&mut abstract_scopes, scope));
        let functions: Vec<MdId> = abstract_scopes
            .keys()
            .copied()
            .filter(|&scope| cx.is_kind(scope, DebugKind::Subprogram))
            .collect();
        variables
            .keys()
            .for_each(|variable| self.add_abstract_variable(&mut abstract_scopes, variable.node));
        for function in functions {
            let retained = self.retained(function);
            for node in cx.list(function, "retainedNodes") {
                cx.field_md(node, "scope")
                    .into_iter()
                    .for_each(|scope| self.add_abstract_scope(&mut abstract_scopes, scope));
            }
            retained
                .into_iter()
                .for_each(|node| self.add_abstract_variable(&mut abstract_scopes, node));
            self.abstract_function(function, &abstract_scopes);
            self.enter_unit(unit);
        }
        let entry = self.subprogram_entry(subprogram);
        self.unfinished[DEFINITIONS].push((subprogram, Some(entry)));
        self.add_range(entry, Label::Begin(lines.position), Label::End(lines.position));
        if !self.is_minimal() {
            self.add(
                entry,
                gimli::DW_AT_frame_base,
                Attribute::Block(vec![Piece::Op(gimli::DW_OP_call_frame_cfa)]),
            );
        }
        let mut by_scope = FxHashMap::<ScopeId, Vec<Located>>::default();
        for (variable, (scope, attributes)) in variables {
            let (node, turn) = (variable.node, self.unfinished[VARIABLES].len());
            self.unfinished[VARIABLES].push((node, None));
            by_scope.entry(scope).or_default().push(Located { node, attributes, turn });
        }
        if let Some(scope) = lines.scopes.find(cx, subprogram, None) {
            self.fill_scope(lines, entry, scope, &mut by_scope);
        }
    }

    fn add_range(&mut self, entry: EntryId, low: Label, high: Label) {
        self.add(entry, gimli::DW_AT_low_pc, Attribute::Address(low));
        self.add(entry, gimli::DW_AT_high_pc, Attribute::Address(high));
    }

    /// LLVM: `collectEntityInfo`.
    fn locate_variables(
        &mut self,
        lines: &Lines,
        registers: &EntityVec<VReg, Reg>,
    ) -> IndexMap<Variable, (ScopeId, Vec<(gimli::DwAt, Attribute)>)> {
        let (cx, mf) = (self.cx, lines.mf);
        let mut in_frame = IndexMap::<Variable, (ScopeId, Vec<Expression>)>::new();
        for (value, slot) in mf
            .debug
            .frame_variables
            .iter()
            .filter(|(_, slot)| !mf.frame[*slot].dead && mf.depot.0 > 0)
        {
            let Some(scope) = lines.scopes.at(cx, value.location) else { continue };
            let parts = &mut in_frame.entry(value.variable).or_insert((scope, Vec::new())).1;
            let mut expression = value.expression.clone();
            expression.take_address_class();
            if !parts.iter().any(|part| part.overlaps(&expression)) {
                parts.push(
                    expression.after(&Expression::adding(mf.frame[*slot].offset as i64), false),
                );
            }
        }
        let mut variables = IndexMap::new();
        for (variable, (scope, mut parts)) in in_frame {
            parts.sort_by_key(|part| part.fragment);
            let mut encoder = Encoder::default();
            parts
                .iter()
                .for_each(|part| encoder.symbol(format!("__local_depot{}", lines.position), part));
            let class = (gimli::DW_AT_address_class, Attribute::Data(1, LOCAL_CLASS));
            variables.insert(
                variable,
                (scope, vec![class, (gimli::DW_AT_location, Attribute::Block(encoder.pieces))]),
            );
        }
        for (variable, whereabouts) in lines.whereabouts() {
            if let Some(scope) = lines.scopes.of_value(cx, variable) {
                variables.entry(variable).or_insert_with(|| {
                    (scope, self.location_attributes(variable.node, whereabouts, registers))
                });
            }
        }
        for (&label, inst) in &lines.histories.labels {
            let address =
                lines.before[inst].map(|at| (gimli::DW_AT_low_pc, Attribute::Address(at)));
            if let Some(scope) = lines.scopes.of_variable(cx, label) {
                variables.insert(label, (scope, address.into_iter().collect()));
            }
        }
        for node in self.retained(lines.subprogram) {
            let variable = Variable { node, inlined_at: None };
            if let Some(scope) = lines.scopes.of_variable(cx, variable) {
                variables.entry(variable).or_insert((scope, Vec::new()));
            }
        }
        variables
    }

    fn location_attributes(
        &mut self,
        variable: MdId,
        whereabouts: Whereabouts,
        registers: &EntityVec<VReg, Reg>,
    ) -> Vec<(gimli::DwAt, Attribute)> {
        let ty = self.cx.field_md(variable, "type");
        let stretches = match whereabouts {
            Whereabouts::Fixed(value) => return self.fixed_location(&value, ty, registers),
            Whereabouts::Changing(stretches) => stretches,
        };
        let encoding = match ty.map(|ty| self.encoding(ty)) {
            Some(gimli::DW_ATE_boolean) => Encoding::Boolean,
            Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char) => Encoding::Signed,
            _ => Encoding::Unsigned,
        };
        let encode = |(from, to, values): (Label, Label, Vec<Described>)| {
            let mut encoder = Encoder::default();
            for value in &values {
                encoder.value(value, registers, encoding);
            }
            (!encoder.pieces.is_empty()).then_some((from, to, encoder.pieces))
        };
        let list: Vec<_> = stretches.into_iter().filter_map(encode).collect();
        if list.is_empty() {
            return Vec::new();
        }
        self.location_lists.push(list);
        vec![(
            gimli::DW_AT_location,
            Attribute::Offset(format!("$L__debug_loc{}", self.location_lists.len() - 1)),
        )]
    }

    fn fixed_location(
        &mut self,
        value: &Described,
        ty: Option<MdId>,
        registers: &EntityVec<VReg, Reg>,
    ) -> Vec<(gimli::DwAt, Attribute)> {
        // The attributes are gathered on an entry of their own, until the variable's is made.
        let (entry, is_plain) =
            (self.detached(gimli::DW_TAG_variable), value.0.expression.is_empty());
        if is_plain {
            self.add(entry, gimli::DW_AT_address_class, Attribute::Data(1, REGISTER_CLASS));
        }
        let mut encoder = Encoder::default();
        match *value.1 {
            _ if let Some(wide) = value.0.wide_constant.and_then(|wide| self.cx.as_int(wide)) => {
                self.add_constant(entry, wide, true);
            }
            [Operand::Imm(constant)] if is_plain => {
                self.add_constant(
                    entry,
                    &ApInt::from_i64(64, constant),
                    ty.is_some_and(|ty| self.is_unsigned(ty)),
                );
            }
            [Operand::Float(_, bits)] => self.add_constant(entry, &ApInt::new(64, bits), true),
            _ if encoder.value(value, registers, Encoding::Unsigned) => {
                self.add(entry, gimli::DW_AT_location, Attribute::Block(encoder.pieces))
            }
            _ => {}
        }
        std::mem::take(&mut self.entries[entry].attributes)
    }

    fn add_abstract_scope(&self, scopes: &mut AbstractScopes, scope: MdId) {
        let chain: Vec<MdId> = self.cx.enclosing_scopes(scope).collect();
        for (index, &scope) in chain.iter().enumerate().rev() {
            if !scopes.contains_key(&scope) {
                scopes.insert(scope, Default::default());
                chain.get(index + 1).into_iter().for_each(|parent| scopes[parent].0.push(scope));
            }
        }
    }

    fn add_abstract_variable(&self, scopes: &mut AbstractScopes, variable: MdId) {
        let scope = self
            .cx
            .field_md(variable, "scope")
            .and_then(|scope| self.cx.enclosing_scopes(scope).next());
        if let Some((_, variables)) = scope.and_then(|scope| scopes.get_mut(&scope))
            && !variables.contains(&variable)
        {
            variables.push(variable);
        }
    }

    fn abstract_function(&mut self, function: MdId, scopes: &AbstractScopes) {
        if let Some(unit) =
            self.cx.field_md(function, "unit").filter(|_| self.described.insert(function))
        {
            self.enter_unit(unit);
            let entry = self.abstract_entry(function);
            self.fill_abstract_scope(entry, function, scopes);
        }
    }

    /// The variables and labels that a function keeps even if its code does not mention them.
    /// Notes the names that it imports.
    fn retained(&mut self, function: MdId) -> Vec<MdId> {
        let cx = self.cx;
        let (imports, mut others): (Vec<_>, Vec<_>) = cx
            .list(function, "retainedNodes")
            .partition(|&node| cx.is_kind(node, DebugKind::ImportedEntity));
        for import in imports.into_iter().filter(|_| cx.emission_for(function) == Emission::Full) {
            let scope =
                cx.field_md(import, "scope").and_then(|scope| cx.enclosing_scopes(scope).next());
            scope.inspect(|&scope| _ = self.imports_in.entry(scope).or_default().insert(import));
        }
        others.retain(|&node| cx.is_kind(node, DebugKind::LocalVariable) || self.is_label(node));
        others
    }

    fn is_label(&self, node: MdId) -> bool {
        self.cx.is_kind(node, DebugKind::Label)
    }

    /// Whether a block gets an entry, given its variables and labels. If not, its contents move up.
    fn is_worth_an_entry(&self, block: MdId, mut declared: impl Iterator<Item = MdId>) -> bool {
        declared.any(|node| !self.is_label(node)) || self.imports_in.contains_key(&block)
    }

    /// Has the imports of a scope described at the end.
    fn reach_imports(&mut self, scope: MdId) {
        let imports = self.imports_in.get(&scope).into_iter().flatten();
        self.local_imports.extend(imports.map(|&import| (self.unit, import)));
    }

    /// Parameters in their order, then the other variables, then labels.
    fn declaration_order(&self, variable: MdId) -> (bool, u64) {
        (self.is_label(variable), self.cx.number(variable, "arg").wrapping_sub(1))
    }

    /// The entry of a variable or a label, which is yet to be added to `parent`.
    fn variable_entry(&mut self, parent: EntryId, variable: MdId) -> EntryId {
        let entry = self.detached(match self.cx.number(variable, "arg") {
            _ if self.is_label(variable) => gimli::DW_TAG_label,
            0 => gimli::DW_TAG_variable,
            _ => gimli::DW_TAG_formal_parameter,
        });
        self.entries[entry].unit = self.entries[parent].unit;
        let is_this = |node| self.cx.has_flag(node, "DIFlagObjectPointer");
        if self.entries[parent].tag == gimli::DW_TAG_subprogram
            && (is_this(variable) || self.cx.field_md(variable, "type").is_some_and(is_this))
        {
            self.add(parent, gimli::DW_AT_object_pointer, Attribute::Entry(entry));
        }
        entry
    }

    fn fill_abstract_scope(&mut self, entry: EntryId, scope: MdId, scopes: &AbstractScopes) {
        let (blocks, mut variables) = scopes[&scope].clone();
        variables.sort_by_key(|&variable| self.declaration_order(variable));
        for variable in variables {
            let child = self.variable_entry(entry, variable);
            self.abstract_entries.insert(variable, child);
            self.describe_variable(child, variable);
            self.entries[entry].children.push(child);
        }
        self.reach_imports(scope);
        for block in blocks {
            let mut parent = entry;
            if self.is_worth_an_entry(block, scopes[&block].1.iter().copied()) {
                parent = self.child(entry, gimli::DW_TAG_lexical_block);
                self.abstract_entries.insert(block, parent);
            }
            self.fill_abstract_scope(parent, block, scopes);
        }
    }

    fn describe_variable(&mut self, entry: EntryId, variable: MdId) {
        let ty = self.cx.field_md(variable, "type");
        self.add_name(entry, variable);
        self.add_alignment(entry, variable);
        self.add_source_line(entry, variable);
        if let column @ 1.. = self.cx.number(variable, "column") {
            self.add(entry, gimli::DW_AT_decl_column, Attribute::number(column));
        }
        self.add_type(entry, ty);
        let is_artificial = std::iter::once(variable)
            .chain(ty)
            .any(|node| self.cx.has_flag(node, "DIFlagArtificial"));
        self.add_flag(entry, gimli::DW_AT_artificial, is_artificial);
    }

    fn fill_scope(
        &mut self,
        lines: &Lines,
        entry: EntryId,
        scope: ScopeId,
        variables: &mut FxHashMap<ScopeId, Vec<Located>>,
    ) {
        let mut own = variables.remove(&scope).unwrap_or_default();
        own.sort_by_key(|variable| self.declaration_order(variable.node));
        for Located { node, attributes, turn } in own {
            let child = self.variable_entry(entry, node);
            self.entries[child].attributes = attributes;
            self.entries[entry].children.push(child);
            self.unfinished[VARIABLES][turn].1 = Some(child);
        }
        if !lines.scopes.ancestors(scope).any(|outer| lines.scopes[outer].call.is_some()) {
            self.reach_imports(lines.scopes[scope].node);
        }
        for &id in &lines.scopes[scope].children {
            let inner = &lines.scopes[id];
            let call = inner.call;
            let range = lines.before[&inner.ranges[0].0]
                .zip(lines.after[&inner.ranges[inner.ranges.len() - 1].1]);
            let mut parent = entry;
            let declared = variables.get(&id).into_iter().flatten().map(|variable| variable.node);
            if let Some((low, high)) =
                range.filter(|_| call.is_some() || self.is_worth_an_entry(inner.node, declared))
            {
                parent = self.child(
                    entry,
                    if call.is_some() {
                        gimli::DW_TAG_inlined_subroutine
                    } else {
                        gimli::DW_TAG_lexical_block
                    },
                );
                self.add_entry(
                    parent,
                    gimli::DW_AT_abstract_origin,
                    call.and(self.abstract_entries.get(&inner.node).copied()),
                );
                self.add_range(parent, low, high);
                match call {
                    Some(call) => self.add_call_site(parent, call),
                    None => {
                        self.known.insert((Some(self.unit), inner.node), parent);
                        self.unfinished[BLOCKS].push((inner.node, Some(parent)));
                    }
                }
            }
            self.nested(|dwarf| {
                dwarf.fill_scope(lines, parent, id, variables);
                None
            });
        }
    }

    fn add_call_site(&mut self, entry: EntryId, call: crate::ir::Location) {
        self.add_file(entry, gimli::DW_AT_call_file, call.scope);
        self.add(entry, gimli::DW_AT_call_line, Attribute::number(call.line.into()));
        if call.column != 0 {
            self.add(entry, gimli::DW_AT_call_column, Attribute::number(call.column.into()));
        }
    }

    /// Completes what waited for the last function. LLVM: `endModule`, `finalizeModuleInfo`.
    pub(super) fn finish_entries(&mut self) {
        for unit in self.units.keys().copied().collect::<Vec<_>>() {
            self.enter_unit(unit);
            let local = self.local_imports.iter().filter(|import| import.0 == self.unit);
            let local: Vec<MdId> = local.map(|import| import.1).collect();
            for import in self.cx.list(unit, "imports").chain(local) {
                self.import(import);
            }
        }
        for (kind, unfinished) in std::mem::take(&mut self.unfinished).into_iter().enumerate() {
            for (node, entry) in unfinished {
                let Some(entry) = entry else { continue };
                self.unit = self.entries[entry].unit;
                // The address of a label comes after what it has in common with its copies.
                let later = if self.is_label(node) {
                    std::mem::take(&mut self.entries[entry].attributes)
                } else {
                    Vec::new()
                };
                match (self.abstract_entries.get(&node), kind) {
                    (Some(&origin), _) => {
                        self.add(entry, gimli::DW_AT_abstract_origin, Attribute::Entry(origin))
                    }
                    (None, DEFINITIONS) => self.describe_subprogram(entry, node),
                    (None, VARIABLES) => self.describe_variable(entry, node),
                    (None, _) => {}
                }
                self.entries[entry].attributes.extend(later);
            }
        }
    }
}
