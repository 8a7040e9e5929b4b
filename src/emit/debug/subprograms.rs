//! The entries of what a unit declares: functions, global variables and imported names.
//! LLVM: `DwarfCompileUnit`.

use rustc_hash::FxHashMap;

use super::Dwarf;
use super::entry::{Attribute, EntryId};
use super::location::{Encoder, Piece};
use crate::dag::space;
use crate::debug::{Emission, Expression, op};
use crate::ir::{DebugKind, GlobalId, MdId};

/// cuda-gdb's number for an address space.
fn address_class(space: u32) -> u64 {
    match space {
        space::GENERIC => 12,
        space::SHARED => 8,
        space::CONST => 4,
        space::LOCAL => 6,
        _ => 5,
    }
}

impl Dwarf<'_> {
    pub(super) fn is_definition(&self, subprogram: MdId) -> bool {
        self.cx.has_flag(subprogram, "DISPFlagDefinition")
            || self.cx.is_true(subprogram, "isDefinition")
    }

    /// Line tables need only the names of inlined functions.
    pub(super) fn is_minimal(&self) -> bool {
        self.cx.emission(self.current_unit().0) < Emission::Full
    }

    /// Where the entry of a function goes.
    pub(super) fn subprogram_context(&mut self, subprogram: MdId) -> EntryId {
        if self.is_minimal() {
            return self.current_unit().1;
        }
        match self.cx.field_md(subprogram, "declaration") {
            Some(declaration) => {
                self.nested(|dwarf| Some(dwarf.subprogram_entry(declaration)));
                self.current_unit().1
            }
            None => self.context(subprogram),
        }
    }

    /// A definition gets its attributes at the end, when it is known whether it was inlined.
    pub(super) fn subprogram_entry(&mut self, subprogram: MdId) -> EntryId {
        if self.is_definition(subprogram) && !self.with_code.contains(&subprogram) {
            return self.abstract_entry(subprogram);
        }
        let context = self.subprogram_context(subprogram);
        self.existing(subprogram).unwrap_or_else(|| {
            let entry = self.child_for(context, gimli::DW_TAG_subprogram, subprogram);
            if !self.is_definition(subprogram) {
                self.describe_subprogram(entry, subprogram);
            }
            entry
        })
    }

    /// The entry that the inlined copies of a function refer to, as yet without its scopes.
    pub(super) fn abstract_entry(&mut self, function: MdId) -> EntryId {
        let unit = self.unit;
        self.cx.field_md(function, "unit").inspect(|&own| self.enter_unit(own));
        let context = self.subprogram_context(function);
        let entry = self.abstract_entries.get(&function).copied().unwrap_or_else(|| {
            let entry = self.child(context, gimli::DW_TAG_subprogram);
            self.abstract_entries.insert(function, entry);
            self.describe_subprogram(entry, function);
            self.add(
                entry,
                gimli::DW_AT_inline,
                Attribute::Data(1, gimli::DW_INL_inlined.0.into()),
            );
            entry
        });
        self.unit = unit;
        entry
    }

    /// LLVM: `applySubprogramAttributes`.
    pub(super) fn describe_subprogram(&mut self, entry: EntryId, subprogram: MdId) {
        let cx = self.cx;
        if self.is_minimal() {
            return self.add_name(entry, subprogram);
        }
        let ty = cx.field_md(subprogram, "type");
        let signature = self.signature(ty);
        let result = signature.first().copied().flatten();
        if let Some(declaration) = cx.field_md(subprogram, "declaration") {
            return self.complete_declaration(entry, subprogram, declaration, result);
        }
        self.add_template_parameters(entry, subprogram, "templateParams");
        self.add_linkage_name(entry, subprogram);
        self.add_name(entry, subprogram);
        self.add_source_line(entry, subprogram);
        self.add_flag(
            entry,
            gimli::DW_AT_prototyped,
            self.is_c() && cx.has_flag(subprogram, "DIFlagPrototyped"),
        );
        self.add_convention(entry, ty);
        self.add_type(entry, result);
        let virtuality = ["DISPFlagVirtual", "DISPFlagPureVirtual"]
            .iter()
            .position(|flag| cx.has_flag(subprogram, flag));
        if let Some(virtuality) = virtuality {
            let slot = vec![
                Piece::Op(gimli::DW_OP_constu),
                Piece::Unsigned(cx.number(subprogram, "virtualIndex")),
            ];
            self.add(entry, gimli::DW_AT_virtuality, Attribute::Data(1, virtuality as u64 + 1));
            self.add(entry, gimli::DW_AT_vtable_elem_location, Attribute::Block(slot));
        }
        if !self.is_definition(subprogram) {
            self.add_flag(entry, gimli::DW_AT_declaration, true);
            self.add_parameter_types(entry, &signature);
        }
        self.copy_flag(entry, gimli::DW_AT_artificial, subprogram, "DIFlagArtificial");
        self.add_flag(
            entry,
            gimli::DW_AT_external,
            !cx.has_flag(subprogram, "DISPFlagLocalToUnit"),
        );
        self.copy_flag(entry, gimli::DW_AT_reference, subprogram, "DIFlagLValueReference");
        self.copy_flag(entry, gimli::DW_AT_rvalue_reference, subprogram, "DIFlagRValueReference");
        self.copy_flag(entry, gimli::DW_AT_noreturn, subprogram, "DIFlagNoReturn");
        self.add_access(entry, subprogram);
        self.copy_flag(entry, gimli::DW_AT_explicit, subprogram, "DIFlagExplicit");
        self.copy_flag(entry, gimli::DW_AT_main_subprogram, subprogram, "DISPFlagMainSubprogram");
        let class = cx.field_md(subprogram, "containingType").filter(|_| virtuality.is_some());
        self.add_entry(
            entry,
            gimli::DW_AT_containing_type,
            class.and_then(|class| self.existing(class)),
        );
    }

    /// A definition says only what its declaration does not.
    fn complete_declaration(
        &mut self,
        entry: EntryId,
        subprogram: MdId,
        declaration: MdId,
        result: Option<MdId>,
    ) {
        let cx = self.cx;
        if self
            .signature(cx.field_md(declaration, "type"))
            .first()
            .is_some_and(|&declared| declared != result)
        {
            self.add_type(entry, result);
        }
        let [declared, defined] =
            [declaration, subprogram].map(|node| self.file_number(cx.field_md(node, "file")));
        if declared != defined {
            self.add(entry, gimli::DW_AT_decl_file, Attribute::number(defined));
        }
        if cx.number(declaration, "line") != cx.number(subprogram, "line") {
            self.add(
                entry,
                gimli::DW_AT_decl_line,
                Attribute::number(cx.number(subprogram, "line")),
            );
        }
        self.add_template_parameters(entry, subprogram, "templateParams");
        if cx.text(declaration, "linkageName") != cx.text(subprogram, "linkageName") {
            self.add_linkage_name(entry, subprogram);
        }
        self.add_entry(entry, gimli::DW_AT_specification, self.existing(declaration));
    }

    /// The entries that come before any function's. LLVM: `beginModule`.
    pub(super) fn describe_globals(&mut self) {
        let cx = self.cx;
        let mut places = FxHashMap::<MdId, Vec<(Option<GlobalId>, Expression)>>::default();
        let expression = |pair| Expression::read(cx, cx.field_md(pair, "expr"));
        for global in cx.variables() {
            for &(_, pair) in
                cx[cx[global].metadata].iter().filter(|attachment| cx[attachment.0] == *"dbg")
            {
                if let Some(variable) = cx.field_md(pair, "var") {
                    places.entry(variable).or_default().push((Some(global), expression(pair)));
                }
            }
        }
        for unit in cx.debug_units() {
            if ["imports", "enums", "retainedTypes", "globals"]
                .iter()
                .all(|field| cx.list(unit, field).next().is_none())
            {
                continue;
            }
            self.enter_unit(unit);
            for pair in cx.list(unit, "globals") {
                if let Some(variable) = cx.field_md(pair, "var") {
                    let places =
                        places.entry(variable).or_insert_with(|| vec![(None, expression(pair))]);
                    places.sort_by_key(|place| place.1.fragment);
                    self.global_variable(variable, places);
                }
            }
            for ty in cx.list(unit, "enums").chain(cx.list(unit, "retainedTypes")) {
                self.type_entry(ty);
            }
        }
    }

    fn global_variable(
        &mut self,
        variable: MdId,
        places: &[(Option<GlobalId>, Expression)],
    ) -> EntryId {
        if let Some(entry) = self.existing(variable) {
            return entry;
        }
        let (cx, context) = (self.cx, self.context(variable));
        let (entry, ty) = (
            self.child_for(context, gimli::DW_TAG_variable, variable),
            cx.field_md(variable, "type"),
        );
        if let Some(member) = cx.field_md(variable, "declaration") {
            let declaration = self.static_member(member);
            self.add(entry, gimli::DW_AT_specification, Attribute::Entry(declaration));
            self.add_type(entry, ty.filter(|_| ty != cx.field_md(member, "baseType")));
        } else {
            self.add_name(entry, variable);
            self.add_type(entry, ty);
            self.add_flag(entry, gimli::DW_AT_external, !cx.is_true(variable, "isLocal"));
            self.add_source_line(entry, variable);
        }
        self.add_flag(
            entry,
            gimli::DW_AT_declaration,
            cx.field(variable, "isDefinition") == Some(crate::ir::Field::Bool(false)),
        );
        self.add_alignment(entry, variable);
        self.add_template_parameters(entry, variable, "templateParams");
        let (mut encoder, mut class) = (Encoder::default(), None);
        for (global, expression) in places {
            match (global.filter(|&global| !cx[global].is_declaration()), expression.words()) {
                (Some(global), _) => {
                    let mut expression = expression.clone();
                    let space =
                        if cx[global].was_generic { space::GENERIC } else { cx[global].space };
                    class =
                        expression.take_address_class().or(class).or(Some(address_class(space)));
                    encoder.symbol(self.emitter.names[global].to_string(), &expression);
                }
                (_, &[op::CONSTU, value, op::STACK_VALUE]) if places.len() == 1 => {
                    self.add(entry, gimli::DW_AT_const_value, Attribute::Unsigned(value))
                }
                (_, &[op::CONSTS, value, op::STACK_VALUE]) if places.len() == 1 => {
                    self.add(entry, gimli::DW_AT_const_value, Attribute::Signed(value as i64))
                }
                _ => {}
            }
        }
        self.add(
            entry,
            gimli::DW_AT_address_class,
            Attribute::Data(1, class.unwrap_or(address_class(space::GLOBAL))),
        );
        if !encoder.pieces.is_empty() {
            self.add(entry, gimli::DW_AT_location, Attribute::Block(encoder.pieces));
        }
        self.add_linkage_name(entry, variable);
        entry
    }

    /// A `using` declaration or directive.
    pub(super) fn import(&mut self, import: MdId) -> Option<EntryId> {
        if let Some(entry) = self.existing(import) {
            return Some(entry);
        }
        let (target, context) = (self.cx.field_md(import, "entity")?, self.context(import));
        let target = match self.cx.debug_kind(target)? {
            DebugKind::GlobalVariable => self.global_variable(target, &[]),
            DebugKind::ImportedEntity => self.nested(|dwarf| dwarf.import(target))?,
            _ => self.scope_entry(target)?,
        };
        let entry =
            self.child_for(context, self.tag(import, gimli::DW_TAG_imported_declaration), import);
        self.add_source_line(entry, import);
        self.add(entry, gimli::DW_AT_import, Attribute::Entry(target));
        self.add_name(entry, import);
        Some(entry)
    }
}
