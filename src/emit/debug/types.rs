//! The entries of types and namespaces. LLVM: `DwarfUnit`.

use gimli::{DwAt, DwTag};

use super::Dwarf;
use super::entry::{Attribute, EntryId};
use super::location::Piece;
use crate::debug::MAX_DEPTH;
use crate::ir::{Const, DebugKind, Field, MdId};
use crate::num::ApInt;

fn is_pointer(tag: DwTag) -> bool {
    use gimli::{
        DW_TAG_pointer_type, DW_TAG_ptr_to_member_type, DW_TAG_reference_type,
        DW_TAG_rvalue_reference_type,
    };
    [
        DW_TAG_pointer_type,
        DW_TAG_ptr_to_member_type,
        DW_TAG_reference_type,
        DW_TAG_rvalue_reference_type,
    ]
    .contains(&tag)
}

impl Dwarf<'_> {
    pub(super) fn is_type(&self, node: MdId) -> bool {
        use DebugKind::{BasicType, CompositeType, DerivedType, SubroutineType};
        matches!(
            self.cx.debug_kind(node),
            Some(BasicType | CompositeType | DerivedType | SubroutineType)
        )
    }

    /// Runs a step that may need further entries, unless they nest too deeply for the stack.
    pub(super) fn nested(
        &mut self,
        step: impl FnOnce(&mut Self) -> Option<EntryId>,
    ) -> Option<EntryId> {
        self.depth += 1;
        let entry = (self.depth <= MAX_DEPTH).then(|| step(self)).flatten();
        self.depth -= 1;
        entry
    }

    /// The entry that what is declared in the scope of `node` goes under.
    pub(super) fn context(&mut self, node: MdId) -> EntryId {
        let entry = self
            .cx
            .field_md(node, "scope")
            .and_then(|scope| self.nested(|dwarf| dwarf.scope_entry(scope)));
        entry.unwrap_or(self.current_unit().1)
    }

    pub(super) fn scope_entry(&mut self, scope: MdId) -> Option<EntryId> {
        match self.cx.debug_kind(scope)? {
            DebugKind::Namespace => {
                let context = self.context(scope);
                self.existing(scope).or_else(|| {
                    let entry = self.child_for(context, gimli::DW_TAG_namespace, scope);
                    self.add_name(entry, scope);
                    self.add_flag(
                        entry,
                        gimli::DW_AT_export_symbols,
                        self.cx.is_true(scope, "exportSymbols"),
                    );
                    Some(entry)
                })
            }
            DebugKind::Subprogram | DebugKind::LexicalBlock | DebugKind::LexicalBlockFile => {
                let function = self.cx.enclosing_scopes(scope).last()?;
                let scope = self.cx.enclosing_scopes(scope).next()?;
                let known = self.abstract_entries.get(&scope).copied().or(self.existing(scope));
                known.or_else(|| Some(self.subprogram_entry(function)))
            }
            _ => self.type_entry(scope),
        }
    }

    pub(super) fn type_entry(&mut self, ty: MdId) -> Option<EntryId> {
        // DWARF 2 has neither of these qualifiers.
        let is_known = |&ty: &MdId| {
            !matches!(
                self.tag(ty, gimli::DW_TAG_null),
                gimli::DW_TAG_restrict_type | gimli::DW_TAG_atomic_type
            )
        };
        let ty = self.cx.base_types(ty).find(is_known).filter(|&ty| self.is_type(ty))?;
        self.existing(ty).or_else(|| self.nested(|dwarf| Some(dwarf.new_type(ty))))
    }

    fn new_type(&mut self, ty: MdId) -> EntryId {
        let context = self.context(ty);
        if let Some(entry) = self.existing(ty) {
            return entry;
        }
        let kind = self.cx.debug_kind(ty);
        let default = if kind == Some(DebugKind::BasicType) {
            gimli::DW_TAG_base_type
        } else {
            gimli::DW_TAG_subroutine_type
        };
        let entry = self.child_for(context, self.tag(ty, default), ty);
        let unit = std::mem::replace(&mut self.unit, self.entries[context].unit);
        match kind {
            Some(DebugKind::BasicType) => self.basic_type(entry, ty),
            Some(DebugKind::DerivedType) => self.derived_type(entry, ty),
            Some(DebugKind::CompositeType) => self.composite_type(entry, ty),
            _ => self.subroutine_type(entry, ty),
        }
        self.unit = unit;
        entry
    }

    pub(super) fn encoding(&self, ty: MdId) -> gimli::DwAte {
        gimli::DwAte(self.keyword(ty, "encoding") as u8)
    }

    fn add_size(&mut self, entry: EntryId, bits: u64) {
        self.add(entry, gimli::DW_AT_byte_size, Attribute::number(bits.div_ceil(8)));
    }

    fn basic_type(&mut self, entry: EntryId, ty: MdId) {
        self.add_name(entry, ty);
        if self.entries[entry].tag != gimli::DW_TAG_unspecified_type {
            self.add(entry, gimli::DW_AT_encoding, Attribute::Data(1, self.encoding(ty).0.into()));
            self.add_size(entry, self.cx.number(ty, "size"));
        }
    }

    fn derived_type(&mut self, entry: EntryId, ty: MdId) {
        let (cx, tag) = (self.cx, self.entries[entry].tag);
        self.add_type(entry, cx.field_md(ty, "baseType"));
        self.add_name(entry, ty);
        if cx.number(ty, "size") != 0 && !is_pointer(tag) {
            self.add_size(entry, cx.number(ty, "size"));
        }
        let class =
            cx.field_md(ty, "extraData").filter(|_| tag == gimli::DW_TAG_ptr_to_member_type);
        let class = class.and_then(|class| self.type_entry(class));
        self.add_entry(entry, gimli::DW_AT_containing_type, class);
        self.add_access(entry, ty);
        self.add_source_line(entry, ty);
        if let Some(space) = cx.field_u64(ty, "dwarfAddressSpace") {
            self.add(entry, gimli::DW_AT_address_class, Attribute::Data(4, space));
        }
    }

    /// The result and then the parameters; `None` is `void`, or the `...` of a variadic function.
    pub(super) fn signature(&self, ty: Option<MdId>) -> Vec<Option<MdId>> {
        ty.and_then(|ty| self.cx.field_md(ty, "types"))
            .map_or(Vec::new(), |types| self.cx.md_items(types).to_vec())
    }

    pub(super) fn is_c(&self) -> bool {
        let language = self.cx.text(self.current_unit().0, "language");
        matches!(
            language,
            "DW_LANG_C"
                | "DW_LANG_C89"
                | "DW_LANG_C99"
                | "DW_LANG_C11"
                | "DW_LANG_C17"
                | "DW_LANG_ObjC"
        )
    }

    pub(super) fn add_convention(&mut self, entry: EntryId, ty: Option<MdId>) {
        let convention = ty.map_or(0, |ty| self.keyword(ty, "cc"));
        if convention > gimli::DW_CC_normal.0.into() {
            self.add(entry, gimli::DW_AT_calling_convention, Attribute::Data(1, convention));
        }
    }

    pub(super) fn add_parameter_types(&mut self, entry: EntryId, signature: &[Option<MdId>]) {
        for &ty in signature.iter().skip(1) {
            let tag = if ty.is_some() {
                gimli::DW_TAG_formal_parameter
            } else {
                gimli::DW_TAG_unspecified_parameters
            };
            let parameter = self.child(entry, tag);
            self.add_type(parameter, ty);
            self.add_flag(
                parameter,
                gimli::DW_AT_artificial,
                ty.is_some_and(|ty| self.cx.has_flag(ty, "DIFlagArtificial")),
            );
        }
    }

    fn subroutine_type(&mut self, entry: EntryId, ty: MdId) {
        let signature = self.signature(Some(ty));
        self.add_type(entry, signature.first().copied().flatten());
        self.add_parameter_types(entry, &signature);
        self.add_flag(
            entry,
            gimli::DW_AT_prototyped,
            self.is_c() && !matches!(*signature, [_, None]),
        );
        self.add_convention(entry, Some(ty));
        self.copy_flag(entry, gimli::DW_AT_reference, ty, "DIFlagLValueReference");
        self.copy_flag(entry, gimli::DW_AT_rvalue_reference, ty, "DIFlagRValueReference");
    }

    fn composite_type(&mut self, entry: EntryId, ty: MdId) {
        let (cx, tag) = (self.cx, self.entries[entry].tag);
        match tag {
            gimli::DW_TAG_array_type => self.array_type(entry, ty),
            gimli::DW_TAG_enumeration_type => self.enumeration_type(entry, ty),
            _ => self.members(entry, ty),
        }
        self.add_name(entry, ty);
        if matches!(tag, gimli::DW_TAG_array_type | gimli::DW_TAG_variant_part) {
            return;
        }
        let is_defined = !cx.has_flag(ty, "DIFlagFwdDecl");
        if is_defined || tag == gimli::DW_TAG_enumeration_type && cx.number(ty, "size") != 0 {
            self.add_size(entry, cx.number(ty, "size"));
        }
        self.add_flag(entry, gimli::DW_AT_declaration, !is_defined);
        self.add_access(entry, ty);
        if is_defined {
            self.add_source_line(entry, ty);
        }
        self.add_alignment(entry, ty);
    }

    fn array_type(&mut self, entry: EntryId, ty: MdId) {
        let cx = self.cx;
        self.copy_flag(entry, gimli::DW_AT_GNU_vector, ty, "DIFlagVector");
        self.add_type(entry, cx.field_md(ty, "baseType"));
        let starts_at_zero = matches!(
            cx.text(self.current_unit().0, "language"),
            "DW_LANG_C" | "DW_LANG_C89" | "DW_LANG_C_plus_plus"
        );
        for range in cx.list(ty, "elements") {
            let index_type = self.index_type();
            let subrange = self.child(entry, gimli::DW_TAG_subrange_type);
            self.add(subrange, gimli::DW_AT_type, Attribute::Entry(index_type));
            if let Some(low) =
                cx.field_u64(range, "lowerBound").filter(|&low| low != 0 || !starts_at_zero)
            {
                self.add(subrange, gimli::DW_AT_lower_bound, Attribute::Signed(low as i64));
            }
            if let Some(count) = cx.field_u64(range, "count") {
                self.add(subrange, gimli::DW_AT_count, Attribute::number(count));
            }
        }
    }

    fn index_type(&mut self) -> EntryId {
        if let Some(&entry) = self.index_types.get(&self.unit) {
            return entry;
        }
        let entry = self.child(self.current_unit().1, gimli::DW_TAG_base_type);
        self.add_text(entry, gimli::DW_AT_name, "__ARRAY_SIZE_TYPE__");
        self.add_size(entry, 64);
        self.add(entry, gimli::DW_AT_encoding, Attribute::Data(1, gimli::DW_ATE_unsigned.0.into()));
        self.index_types.insert(self.unit, entry);
        entry
    }

    fn enumeration_type(&mut self, entry: EntryId, ty: MdId) {
        let (cx, base) = (self.cx, self.cx.field_md(ty, "baseType"));
        self.add_type(entry, base);
        for element in cx.list(ty, "elements") {
            let enumerator = self.child(entry, gimli::DW_TAG_enumerator);
            self.add(
                enumerator,
                gimli::DW_AT_name,
                Attribute::Text(cx.text(element, "name").into()),
            );
            let value = match cx.field(element, "value") {
                Some(Field::Int(value)) => ApInt::from_i64(64, value),
                Some(Field::BigInt(digits)) => {
                    ApInt::from_str_radix(128, &cx[digits], 10).unwrap_or(ApInt::zero(64))
                }
                _ => ApInt::new(64, cx.number(element, "value")),
            };
            self.add_constant(enumerator, &value, base.is_some_and(|base| self.is_unsigned(base)));
        }
    }

    /// LLVM: `isUnsignedDIType`.
    pub(super) fn is_unsigned(&self, ty: MdId) -> bool {
        let underlying = |&ty: &MdId| match self.tag(ty, gimli::DW_TAG_base_type) {
            tag if is_pointer(tag) || tag == gimli::DW_TAG_array_type => None,
            _ => self.cx.field_md(ty, "baseType"),
        };
        let ty = std::iter::successors(Some(ty), underlying).take(MAX_DEPTH).last().unwrap_or(ty);
        match self.tag(ty, gimli::DW_TAG_base_type) {
            gimli::DW_TAG_base_type => !matches!(
                self.encoding(ty),
                gimli::DW_ATE_signed | gimli::DW_ATE_signed_char | gimli::DW_ATE_float
            ),
            tag => tag != gimli::DW_TAG_enumeration_type,
        }
    }

    pub(super) fn add_constant(&mut self, entry: EntryId, value: &ApInt, is_unsigned: bool) {
        let value = match (value.bits(), is_unsigned) {
            (..=64, true) => Attribute::Unsigned(value.zext_value()),
            (..=64, false) => Attribute::Signed(value.sext_value()),
            _ => little_endian(value),
        };
        self.add(entry, gimli::DW_AT_const_value, value);
    }

    /// The constant in a field of `node`, which has type `ty`.
    fn add_field_constant(&mut self, entry: EntryId, node: MdId, field: &str, ty: Option<MdId>) {
        let cx = self.cx;
        let Some(constant) = cx.field_md(node, field).and_then(|value| cx.md_const(value)) else {
            return;
        };
        match cx[constant].kind {
            Const::Int(ref value) => {
                self.add_constant(entry, value, ty.is_some_and(|ty| self.is_unsigned(ty)))
            }
            Const::Float(bits) => self.add_constant(
                entry,
                &ApInt::from_u128(cx.scalar_bits(cx[constant].ty), bits),
                true,
            ),
            _ => {}
        }
    }

    /// The contents of a struct, a class, a union or the variant part of an enum.
    fn members(&mut self, entry: EntryId, ty: MdId) {
        let (cx, is_variant_part) =
            (self.cx, self.entries[entry].tag == gimli::DW_TAG_variant_part);
        let discriminator = cx.field_md(ty, "discriminator").filter(|_| is_variant_part);
        let discriminant = discriminator.map(|member| self.member(entry, member));
        self.add_entry(entry, gimli::DW_AT_discr, discriminant);
        if !is_variant_part {
            self.add_template_parameters(entry, ty, "templateParams");
        }
        for element in cx.list(ty, "elements") {
            match (cx.debug_kind(element), self.tag(element, gimli::DW_TAG_null)) {
                (Some(DebugKind::Subprogram), _) => drop(self.subprogram_entry(element)),
                (Some(DebugKind::CompositeType), tag @ gimli::DW_TAG_variant_part) => {
                    let part = self.child(entry, tag);
                    self.nested(|dwarf| {
                        dwarf.composite_type(part, element);
                        None
                    });
                }
                (Some(DebugKind::DerivedType), tag @ gimli::DW_TAG_friend) => {
                    let (friend, target) =
                        (self.child(entry, tag), cx.field_md(element, "baseType"));
                    let target = target.and_then(|ty| self.type_entry(ty));
                    self.add_entry(friend, gimli::DW_AT_friend, target);
                }
                (Some(DebugKind::DerivedType), _) if cx.has_flag(element, "DIFlagStaticMember") => {
                    self.static_member(element);
                }
                (Some(DebugKind::DerivedType), _) if is_variant_part => {
                    self.variant(entry, element, discriminator)
                }
                (Some(DebugKind::DerivedType), _) => drop(self.member(entry, element)),
                _ => {}
            }
        }
        self.copy_flag(entry, gimli::DW_AT_export_symbols, ty, "DIFlagExportSymbols");
        let holder = cx.field_md(ty, "vtableHolder").and_then(|holder| self.type_entry(holder));
        self.add_entry(entry, gimli::DW_AT_containing_type, holder);
        let passing = [
            ("DIFlagTypePassByValue", gimli::DW_CC_pass_by_value),
            ("DIFlagTypePassByReference", gimli::DW_CC_pass_by_reference),
        ];
        if let Some((_, convention)) =
            passing.into_iter().find(|passing| cx.has_flag(ty, passing.0))
        {
            self.add(
                entry,
                gimli::DW_AT_calling_convention,
                Attribute::Data(1, convention.0.into()),
            );
        }
    }

    fn variant(&mut self, part: EntryId, member: MdId, discriminator: Option<MdId>) {
        let (cx, variant) = (self.cx, self.child(part, gimli::DW_TAG_variant));
        if let Some(value) =
            cx.field_md(member, "extraData").and_then(|value| cx.as_int(cx.md_const(value)?))
        {
            let value =
                match (value.bits(), discriminator.is_none_or(|member| self.is_unsigned(member))) {
                    (..=64, true) => Attribute::number(value.zext_value()),
                    (..=64, false) => Attribute::signed_number(value.sext_value()),
                    _ => little_endian(value),
                };
            self.add(variant, gimli::DW_AT_discr_value, value);
        }
        self.member(variant, member);
    }

    fn member(&mut self, parent: EntryId, member: MdId) -> EntryId {
        let (cx, entry) = (self.cx, self.child(parent, self.tag(member, gimli::DW_TAG_member)));
        let base = cx.field_md(member, "baseType");
        self.add_name(entry, member);
        self.add_type(entry, base);
        self.add_source_line(entry, member);
        let mut offset = cx.number(member, "offset");
        let storage = base.map_or(0, |base| cx.size_of_type(base));
        if cx.has_flag(member, "DIFlagBitField") && storage.is_power_of_two() {
            // DWARF 2 counts from the most significant bit of the storage unit.
            let (bits, within) = (cx.number(member, "size"), offset % storage);
            self.add_size(entry, storage);
            self.add(entry, gimli::DW_AT_bit_size, Attribute::number(bits));
            let from_top = storage.wrapping_sub(within.wrapping_add(bits));
            let from_top = if (from_top as i64) < 0 {
                Attribute::Signed(from_top as i64)
            } else {
                Attribute::number(from_top)
            };
            self.add(entry, gimli::DW_AT_bit_offset, from_top);
            offset -= within;
        } else {
            self.add_alignment(entry, member);
        }
        let is_virtual = cx.has_flag(member, "DIFlagVirtual");
        let location = if is_virtual {
            use gimli::{DW_OP_constu, DW_OP_deref, DW_OP_dup, DW_OP_minus, DW_OP_plus};
            let [read_table, read_offset] =
                [[DW_OP_dup, DW_OP_deref, DW_OP_constu], [DW_OP_minus, DW_OP_deref, DW_OP_plus]]
                    .map(|ops| ops.map(Piece::Op));
            [&read_table[..], &[Piece::Unsigned(offset)], &read_offset].concat()
        } else {
            vec![Piece::Op(gimli::DW_OP_plus_uconst), Piece::Unsigned(offset / 8)]
        };
        self.add(entry, gimli::DW_AT_data_member_location, Attribute::Block(location));
        self.add_access(entry, member);
        if is_virtual {
            self.add(
                entry,
                gimli::DW_AT_virtuality,
                Attribute::Data(1, gimli::DW_VIRTUALITY_virtual.0.into()),
            );
        }
        self.copy_flag(entry, gimli::DW_AT_artificial, member, "DIFlagArtificial");
        entry
    }

    pub(super) fn static_member(&mut self, member: MdId) -> EntryId {
        let context = self.context(member);
        self.existing(member).unwrap_or_else(|| {
            let (entry, ty) = (
                self.child_for(context, self.tag(member, gimli::DW_TAG_member), member),
                self.cx.field_md(member, "baseType"),
            );
            self.add_name(entry, member);
            self.add_type(entry, ty);
            self.add_source_line(entry, member);
            self.add_flag(entry, gimli::DW_AT_external, true);
            self.add_flag(entry, gimli::DW_AT_declaration, true);
            self.copy_flag(entry, gimli::DW_AT_artificial, member, "DIFlagArtificial");
            self.add_access(entry, member);
            self.add_field_constant(entry, member, "extraData", ty);
            self.add_alignment(entry, member);
            entry
        })
    }

    pub(super) fn add_template_parameters(&mut self, entry: EntryId, node: MdId, field: &str) {
        const TEMPLATE_NAME: DwAt = DwAt(0x2110);
        let cx = self.cx;
        for parameter in cx.list(node, field) {
            let is_type = cx.is_kind(parameter, DebugKind::TemplateTypeParameter);
            let default = if is_type {
                gimli::DW_TAG_template_type_parameter
            } else {
                gimli::DW_TAG_template_value_parameter
            };
            let (tag, ty) = (self.tag(parameter, default), cx.field_md(parameter, "type"));
            let child = self.child(entry, tag);
            self.add_type(child, ty.filter(|_| tag == default));
            self.add_name(child, parameter);
            self.add_flag(child, gimli::DW_AT_default_value, cx.is_true(parameter, "defaulted"));
            self.add_field_constant(child, parameter, "value", ty);
            let template = cx.field_md(parameter, "value").and_then(|value| cx.md_string(value));
            self.add_text(child, TEMPLATE_NAME, template.unwrap_or(cx.text(parameter, "value")));
            self.nested(|dwarf| {
                dwarf.add_template_parameters(child, parameter, "value");
                None
            });
        }
    }
}

fn little_endian(value: &ApInt) -> Attribute {
    let bytes = value.words().iter().flat_map(|word| word.to_le_bytes());
    Attribute::Block(bytes.take(value.bits() as usize / 8).map(Piece::Byte).collect())
}
