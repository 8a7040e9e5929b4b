//! Debug nodes, turned into the named fields and keywords that the text has.
//!
//! As in the text, a field that has its default value is left out.

use gimli::{DwAte, DwCc, DwLang, DwOp, DwTag};

use super::Reader;
use super::constants::wide_integer;
use super::metadata::MdEntry;
use super::stream::{Fields, malformed};
use crate::Result;
use crate::ir::{DebugKind, DebugNode, Field, LLVM_OPERATIONS, Location, Md};

const LOCATION: u64 = 7;
const ENUMERATOR: u64 = 14;
const EXPRESSION: u64 = 29;

/// The operands of each record after its first, which holds flags. A letter after the colon says
/// how one is encoded; see [`Reader::field`]. Without one it is metadata, and `_` is passed over.
fn layout(code: u64) -> Option<(DebugKind, &'static str)> {
    use DebugKind::*;
    Some(match code {
        13 => (Subrange, "count:c lowerBound:c upperBound:c stride:c"),
        15 => (BasicType, "tag:t name size:z align:n encoding:e flags:f"),
        16 => (File, "filename:s directory:s checksumkind:k checksum source"),
        17 => (
            DerivedType,
            "tag:t name file line:n scope baseType:r size:z align:n offset:z flags:f extraData dwarfAddressSpace:o annotations",
        ),
        18 => (
            CompositeType,
            "tag:t name file line:n scope baseType size:Z align:n offset:Z flags:f elements runtimeLang:l vtableHolder templateParams identifier discriminator dataLocation associated allocated rank:c annotations",
        ),
        19 => (SubroutineType, "flags:f types:r cc:C"),
        20 => (
            CompileUnit,
            "language:l file producer isOptimized:B flags runtimeVersion:N splitDebugFilename emissionKind:E enums retainedTypes _ globals imports dwoId:n macros splitDebugInlining:B debugInfoForProfiling:b nameTableKind:T",
        ),
        21 => (
            Subprogram,
            "scope:r name linkageName file line:n type scopeLine:n containingType spFlags:F virtualIndex:n flags:f unit templateParams declaration retainedNodes _ thrownTypes annotations targetFuncName",
        ),
        22 => (LexicalBlock, "scope file line:n column:n"),
        23 => (LexicalBlockFile, "scope file discriminator:N"),
        24 => (Namespace, "scope:r name"),
        25 => (TemplateTypeParameter, "name type:r defaulted:b"),
        26 => (TemplateValueParameter, "tag:t name type defaulted:b value:r"),
        27 => (
            GlobalVariable,
            "scope:r name linkageName file line:n type isLocal:B isDefinition:B declaration templateParams align:n annotations",
        ),
        28 => (LocalVariable, "scope name file line:n type arg:n flags:f align:n annotations"),
        31 => (ImportedEntity, "tag:t scope entity line:n name file elements"),
        32 => (Module, "file scope:r name:s"),
        33 => (Macro, "type:N line:n name:s value"),
        34 => (MacroFile, "_ line:n file:r nodes"),
        37 => (GlobalVariableExpression, "var expr"),
        40 => (Label, "scope name:s file line:N column:n"),
        41 => (
            StringType,
            "tag:t name stringLength stringLengthExpression stringLocationExpression size:z align:n encoding:e",
        ),
        44 => (CommonBlock, "scope declaration name file line:n"),
        45 => (GenericSubrange, "count lowerBound upperBound stride"),
        47 => (AssignId, ""),
        _ => return None,
    })
}

/// The names of the bits from the third up; the lowest two are a number.
const FLAGS: &str = "FwdDecl AppleBlock ReservedBit4 Virtual Artificial Explicit Prototyped \
    ObjcClassComplete ObjectPointer Vector StaticMember LValueReference RValueReference \
    ExportSymbols SingleInheritance MultipleInheritance IntroducedVirtual BitField NoReturn Zero \
    TypePassByValue TypePassByReference EnumClass Thunk NonTrivial BigEndian LittleEndian \
    AllCallsDescribed NameIsSimplified";
const SUBPROGRAM_FLAGS: &str = "Virtual PureVirtual LocalToUnit Definition Optimized Pure \
    Elemental Recursive MainSubprogram Deleted Zero ObjCDirect";

impl Reader<'_> {
    pub(super) fn debug_node(&mut self, code: u64, mut fields: Fields<'_>) -> Result<Md> {
        let header = fields.next()?;
        let distinct = header & 1 != 0;
        let (kind, mut named) = match code {
            LOCATION => {
                let [line, column, scope, inlined_at] = std::array::from_fn(|_| fields.optional());
                let (scope, inlined_at) = (self.node(scope), self.optional_node(inlined_at));
                return Ok(Md::Location(Location {
                    line: line as u32,
                    column: column as u16,
                    distinct,
                    scope,
                    inlined_at,
                }));
            }
            EXPRESSION => return self.debug_expression(fields),
            ENUMERATOR => (DebugKind::Enumerator, self.enumerator(header, fields)?),
            _ => {
                // Nothing that NVPTX's languages use has another code.
                let Some((kind, layout)) = layout(code) else {
                    return Ok(Md::Tuple { distinct, items: Box::default() });
                };
                let operands =
                    layout.split_whitespace().zip(fields.0).filter(|&(word, _)| word != "_");
                let named = operands.filter_map(|(word, &operand)| {
                    let (name, encoding) = word.split_once(':').unwrap_or((word, ""));
                    Some((name, self.field(encoding, operand, header)?))
                });
                (kind, named.collect::<Vec<_>>())
            }
        };
        if kind == DebugKind::Namespace && header & 2 != 0 {
            named.push(("exportSymbols", Field::Bool(true)));
        }
        let fields =
            named.into_iter().map(|(name, field)| (self.module.cx.symbol(name), field)).collect();
        Ok(Md::Debug(DebugNode { kind, distinct, fields }))
    }

    fn field(&mut self, encoding: &str, operand: u64, header: u64) -> Option<Field> {
        let named = |names: &[&'static str]| names.get(operand as usize).copied();
        let keyword = match encoding {
            // What is written even when it is zero.
            "N" => return Some(Field::UInt(operand)),
            "B" => return Some(Field::Bool(operand != 0)),
            "r" if operand == 0 => return Some(Field::Null),
            "s" if operand == 0 => return Some(Field::String(self.module.cx.symbol(""))),
            "E" => named(&["NoDebug", "FullDebug", "LineTablesOnly", "DebugDirectivesOnly"]),
            "F" => return Some(self.flag_names("DISPFlag", None, SUBPROGRAM_FLAGS, operand)),
            _ if operand == 0 => return None,
            "n" => return Some(Field::UInt(operand)),
            "o" => return Some(Field::UInt(operand - 1)),
            "b" => return Some(Field::Bool(true)),
            "f" => {
                let access = [None, Some("Private"), Some("Protected"), Some("Public")]
                    [operand as usize & 3];
                return Some(self.flag_names("DIFlag", access, FLAGS, operand >> 2));
            }
            "t" => DwTag(operand as u16).static_string(),
            "e" => DwAte(operand as u8).static_string(),
            "l" => DwLang(operand as u16).static_string(),
            "C" => DwCc(operand as u8).static_string(),
            "k" => named(&["", "CSK_MD5", "CSK_SHA1", "CSK_SHA256"]),
            "T" => named(&["Default", "GNU", "None", "Apple"]),
            // A size is a number, or metadata if a bit of the header says so.
            "z" | "Z" if header & (if encoding == "z" { 2 } else { 4 }) == 0 => {
                return Some(Field::UInt(operand));
            }
            "z" | "Z" => {
                return Some(self.metadata_field(operand - 1, true))
                    .filter(|&size| size != Field::UInt(0));
            }
            _ => return Some(self.metadata_field(operand - 1, encoding == "c")),
        };
        Some(
            keyword.map_or(Field::UInt(operand), |keyword| {
                Field::Keyword(self.module.cx.symbol(keyword))
            }),
        )
    }

    /// Strings and constants come before the nodes that name them.
    fn metadata_field(&mut self, number: u64, as_number: bool) -> Field {
        let cx = &self.module.cx;
        if let Some(&MdEntry::Node(md)) = self.metadata.get(number as usize) {
            match cx[md] {
                Md::String(text) => return Field::String(text),
                Md::Const(constant)
                    if as_number
                        && let Some(value) =
                            cx.as_int(constant).and_then(|value| value.to_i64()) =>
                {
                    return u64::try_from(value).map_or(Field::Int(value), Field::UInt);
                }
                _ => {}
            }
        }
        Field::Md(self.node(number))
    }

    fn flag_names(&mut self, prefix: &str, first: Option<&str>, names: &str, bits: u64) -> Field {
        let set = names
            .split(' ')
            .enumerate()
            .filter(|&(bit, _)| bits >> bit & 1 != 0)
            .map(|(_, name)| name);
        let names: Vec<_> =
            first.into_iter().chain(set).map(|name| format!("{prefix}{name}")).collect();
        if names.is_empty() {
            Field::UInt(0)
        } else {
            Field::Keyword(self.module.cx.symbol(&names.join(" | ")))
        }
    }

    fn enumerator(
        &mut self,
        header: u64,
        mut fields: Fields<'_>,
    ) -> Result<Vec<(&'static str, Field)>> {
        let (is_unsigned, is_wide) = (header & 2 != 0, header & 4 != 0);
        let (first, name) = (fields.next()?, fields.next()?);
        let value = match first {
            _ if !is_wide => wide_integer(64, Fields(&[first])),
            1..=0x1_0000 => wide_integer(first as u32, fields),
            _ => return Err(malformed("an enumerator")),
        };
        let digits = if is_unsigned { value.unsigned().to_string() } else { value.to_string() };
        let mut named = Vec::from_iter(self.field("s", name, header).map(|name| ("name", name)));
        named.push(("value", self.module.cx.number_field(&digits)));
        named.extend(is_unsigned.then_some(("isUnsigned", Field::Bool(true))));
        Ok(named)
    }

    fn debug_expression(&mut self, mut fields: Fields<'_>) -> Result<Md> {
        let mut items = Vec::new();
        while !fields.is_empty() {
            let operation = fields.next()?;
            let known = match u8::try_from(operation) {
                Ok(standard) => {
                    DwOp(standard).static_string().map(|name| (name, operand_count(DwOp(standard))))
                }
                Err(_) => LLVM_OPERATIONS.get(operation.wrapping_sub(0x1000) as usize).copied(),
            };
            let (name, count) = known.ok_or_else(|| malformed("a debug expression"))?;
            items.push(Field::Keyword(self.module.cx.symbol(name)));
            for (index, &operand) in fields.take(count as u64)?.0.iter().enumerate() {
                let is_encoding = name == "DW_OP_LLVM_convert" && index == 1;
                items.push(
                    self.field(if is_encoding { "e" } else { "N" }, operand, 0)
                        .unwrap_or(Field::UInt(0)),
                );
            }
        }
        Ok(Md::Expression(items.into()))
    }
}

fn operand_count(operation: DwOp) -> usize {
    match operation {
        gimli::DW_OP_bregx => 2,
        gimli::DW_OP_constu
        | gimli::DW_OP_consts
        | gimli::DW_OP_deref_size
        | gimli::DW_OP_plus_uconst
        | gimli::DW_OP_regx => 1,
        _ => usize::from((gimli::DW_OP_breg0.0..=gimli::DW_OP_breg31.0).contains(&operation.0)),
    }
}
