//! Metadata: strings, constants, tuples and debug-information nodes.
//!
//! Nodes are not merged by content, and may form cycles. Debug nodes keep their fields by name,
//! as the text spells them; a field that the input left out is absent.

use super::{ConstId, Context, Symbol};
use crate::entity::Entity;

entity!(
    /// A piece of metadata: `cx[md]` is its [`Md`].
    pub(crate) struct MdId, "!"
);
entity!(
    /// An interned list of attachments: `&cx[list]` is a `&[(Symbol, MdId)]`.
    pub(crate) struct Attachments, "attachments"
);

impl Default for Attachments {
    /// No attachments.
    fn default() -> Self {
        Self::new(0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Md {
    String(Symbol),
    Const(ConstId),
    /// `!{...}`, with `None` for `null`.
    Tuple {
        distinct: bool,
        items: Box<[Option<MdId>]>,
    },
    Location(Location),
    /// `!DIExpression(...)`: DWARF operations as keywords, their operands as numbers.
    Expression(Box<[Field]>),
    /// Any other `!DI...(...)`.
    Debug(DebugNode),
}

/// `!DILocation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub(crate) line: u32,
    pub(crate) column: u16,
    pub(crate) distinct: bool,
    pub(crate) scope: MdId,
    pub(crate) inlined_at: Option<MdId>,
}

keywords! {
    /// The kinds of debug node that have named fields.
    pub(crate) enum DebugKind {
        AssignId = "DIAssignID", BasicType = "DIBasicType", CommonBlock = "DICommonBlock",
        CompileUnit = "DICompileUnit", CompositeType = "DICompositeType",
        DerivedType = "DIDerivedType", Enumerator = "DIEnumerator", File = "DIFile",
        FixedPointType = "DIFixedPointType", GenericSubrange = "DIGenericSubrange",
        GlobalVariable = "DIGlobalVariable",
        GlobalVariableExpression = "DIGlobalVariableExpression",
        ImportedEntity = "DIImportedEntity", Label = "DILabel", LexicalBlock = "DILexicalBlock",
        LexicalBlockFile = "DILexicalBlockFile", LocalVariable = "DILocalVariable",
        Macro = "DIMacro", MacroFile = "DIMacroFile", Module = "DIModule",
        Namespace = "DINamespace", ObjCProperty = "DIObjCProperty", StringType = "DIStringType",
        Subprogram = "DISubprogram", Subrange = "DISubrange", SubrangeType = "DISubrangeType",
        SubroutineType = "DISubroutineType", TemplateTypeParameter = "DITemplateTypeParameter",
        TemplateValueParameter = "DITemplateValueParameter",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DebugNode {
    pub(crate) kind: DebugKind,
    pub(crate) distinct: bool,
    pub(crate) fields: Box<[(Symbol, Field)]>,
}

/// The value of a field of a debug node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Field {
    Null,
    Md(MdId),
    String(Symbol),
    UInt(u64),
    /// Always negative.
    Int(i64),
    /// The decimal digits of an integer that needs more than 64 bits.
    BigInt(Symbol),
    Bool(bool),
    /// `DW_TAG_member`, `FullDebug`, or flags such as `DIFlagPublic | DIFlagPrototyped`.
    Keyword(Symbol),
}

impl Context {
    pub(crate) fn add_md(&mut self, md: Md) -> MdId {
        self.metadata.push(md)
    }

    pub(crate) fn add_md_tuple(&mut self, items: &[MdId]) -> MdId {
        self.add_md(Md::Tuple { distinct: false, items: items.iter().copied().map(Some).collect() })
    }

    /// The items of a tuple; empty for anything else.
    pub(crate) fn md_items(&self, md: MdId) -> &[Option<MdId>] {
        if let Md::Tuple { items, .. } = &self[md] { items } else { &[] }
    }

    pub(crate) fn md_item(&self, md: MdId, index: usize) -> Option<MdId> {
        *self.md_items(md).get(index)?
    }

    pub(crate) fn md_string(&self, md: MdId) -> Option<&str> {
        if let Md::String(text) = self[md] { Some(&self[text]) } else { None }
    }

    pub(crate) fn md_const(&self, md: MdId) -> Option<ConstId> {
        if let Md::Const(constant) = self[md] { Some(constant) } else { None }
    }

    pub(crate) fn md_u64(&self, md: MdId) -> Option<u64> {
        self.as_u64(self.md_const(md)?)
    }

    pub(crate) fn md_location(&self, md: MdId) -> Option<Location> {
        if let Md::Location(location) = self[md] { Some(location) } else { None }
    }

    pub(crate) fn debug_kind(&self, md: MdId) -> Option<DebugKind> {
        if let Md::Debug(node) = &self[md] { Some(node.kind) } else { None }
    }

    /// The field for an integer in decimal.
    pub(super) fn number_field(&mut self, digits: &str) -> Field {
        let narrow = digits.parse().map(Field::UInt).or_else(|_| digits.parse().map(Field::Int));
        narrow.unwrap_or_else(|_| Field::BigInt(self.symbol(digits)))
    }

    /// A field of a debug node.
    pub(crate) fn field(&self, md: MdId, name: &str) -> Option<Field> {
        let Md::Debug(node) = &self[md] else { return None };
        node.fields.iter().find(|field| self[field.0] == *name).map(|field| field.1)
    }

    /// Changes a field that a debug node has.
    #[cfg(feature = "cargo")]
    pub(crate) fn set_field(&mut self, md: MdId, name: &str, value: Field) {
        let name = self.symbol(name);
        if let Md::Debug(node) = &mut self.metadata[md] {
            node.fields
                .iter_mut()
                .filter(|field| field.0 == name)
                .for_each(|field| field.1 = value);
        }
    }

    pub(crate) fn field_md(&self, md: MdId, name: &str) -> Option<MdId> {
        if let Field::Md(md) = self.field(md, name)? { Some(md) } else { None }
    }

    pub(crate) fn field_u64(&self, md: MdId, name: &str) -> Option<u64> {
        if let Field::UInt(value) = self.field(md, name)? { Some(value) } else { None }
    }

    /// The text of a string or keyword field.
    pub(crate) fn field_str(&self, md: MdId, name: &str) -> Option<&str> {
        match self.field(md, name)? {
            Field::String(text) | Field::Keyword(text) => Some(&self[text]),
            _ => None,
        }
    }

    /// The nodes of `!name = !{...}`.
    pub(crate) fn named_md(&self, name: &str) -> &[MdId] {
        self.named_metadata.get(name).map_or(&[], Vec::as_slice)
    }

    /// The value of an entry of `!llvm.module.flags`.
    pub(crate) fn module_flag(&self, name: &str) -> Option<MdId> {
        let is_named =
            |flag| self.md_item(flag, 1).and_then(|key| self.md_string(key)) == Some(name);
        let flag = self.named_md("llvm.module.flags").iter().find(|&&flag| is_named(flag))?;
        self.md_item(*flag, 2)
    }

    /// The attachment of one kind, such as `"range"`.
    pub(crate) fn attachment(&self, list: Attachments, kind: &str) -> Option<MdId> {
        self[list].iter().find(|entry| self[entry.0] == *kind).map(|entry| entry.1)
    }

    /// `list` with the attachment of one kind replaced, added or removed.
    pub(crate) fn with_attachment(
        &mut self,
        list: Attachments,
        kind: &str,
        md: Option<MdId>,
    ) -> Attachments {
        let kind = self.symbol(kind);
        let mut entries = self[list].to_vec();
        entries.retain(|entry| entry.0 != kind);
        entries.extend(md.map(|md| (kind, md)));
        self.attachments.intern(&entries)
    }

    /// The attachments of `list` whose kinds `keep` accepts.
    pub(crate) fn filter_attachments(
        &mut self,
        list: Attachments,
        keep: impl Fn(&str) -> bool,
    ) -> Attachments {
        let mut entries = self[list].to_vec();
        entries.retain(|entry| keep(&self[entry.0]));
        self.attachments.intern(&entries)
    }
}

/// LLVM's own operations in a debug expression, from 0x1000 up, with the number of their operands.
pub(crate) const LLVM_OPERATIONS: [(&str, usize); 8] = [
    ("DW_OP_LLVM_fragment", 2),
    ("DW_OP_LLVM_convert", 2),
    ("DW_OP_LLVM_tag_offset", 1),
    ("DW_OP_LLVM_entry_value", 1),
    ("DW_OP_LLVM_implicit_pointer", 0),
    ("DW_OP_LLVM_arg", 1),
    ("DW_OP_LLVM_extract_bits_sext", 2),
    ("DW_OP_LLVM_extract_bits_zext", 2),
];
