//! Reads LLVM bitcode, from release 3.8, in which libdevice is written, up to 22.
//!
//! The numbers of blocks and records are those of LLVM's `LLVMBitCodes.h`. Like the text reader,
//! this one resolves references and leaves the other checks to the verifier.

mod attrs;
mod constants;
mod container;
mod debug;
mod function;
mod inst;
mod metadata;
mod stream;
mod types;

use rustc_hash::FxHashMap;

use self::constants::ValueEntry;
use self::metadata::MdEntry;
use self::stream::{Entry, Fields, Record, Stream, malformed, pick};
use super::{
    Align, AttrList, AttrSet, CallingConv, GlobalId, GlobalKind, Linkage, Location, MdId, Module,
    Symbol, SyncScope, Type, TypeId, UnnamedAddr, Visibility,
};
use crate::{Error, Result};

const NEWEST_RELEASE: u32 = 22;
/// Older releases laid their debug records out differently; their debug information is dropped.
const OLDEST_DEBUG_RELEASE: u32 = 9;

mod block {
    pub(super) const MODULE: u64 = 8;
    pub(super) const ATTR_LISTS: u64 = 9;
    pub(super) const ATTR_GROUPS: u64 = 10;
    pub(super) const CONSTANTS: u64 = 11;
    pub(super) const FUNCTION: u64 = 12;
    pub(super) const IDENTIFICATION: u64 = 13;
    pub(super) const NAMES: u64 = 14;
    pub(super) const METADATA: u64 = 15;
    pub(super) const ATTACHMENTS: u64 = 16;
    pub(super) const TYPES: u64 = 17;
    pub(super) const USE_LISTS: u64 = 18;
    pub(super) const BUNDLE_TAGS: u64 = 21;
    pub(super) const METADATA_KINDS: u64 = 22;
    pub(super) const STRINGS: u64 = 23;
    pub(super) const SYNC_SCOPES: u64 = 26;
}

mod code {
    pub(super) const VERSION: u64 = 1;
    pub(super) const TRIPLE: u64 = 2;
    pub(super) const ASM: u64 = 4;
    pub(super) const SECTION: u64 = 5;
    pub(super) const VARIABLE: u64 = 7;
    pub(super) const FUNCTION: u64 = 8;
    pub(super) const COMDAT: u64 = 12;
    pub(super) const ALIAS: u64 = 14;
    pub(super) const IFUNC: u64 = 18;
    pub(super) const SOURCE_FILENAME: u64 = 16;

    pub(super) const PRODUCER: u64 = 1;
    pub(super) const VALUE_NAME: u64 = 1;
    pub(super) const BLOCK_NAME: u64 = 2;
    pub(super) const FUNCTION_NAME: u64 = 3;
}

/// The modules in a binary input, neither upgraded nor verified; `None` if it may be text.
pub(super) fn read(input: &[u8]) -> Result<Option<Vec<Module>>> {
    container::modules(input)?
        .map(|modules| modules.into_iter().map(read_module).collect())
        .transpose()
}

fn read_module(bytes: &[u8]) -> Result<Module> {
    let mut reader = Reader::new(bytes);
    let mut module_start = None;
    // Names are in a string table that comes after the module.
    while let Some(id) = reader.stream.top_level_block()? {
        match id {
            block::IDENTIFICATION => reader.each_record(id, Reader::identification)?,
            block::STRINGS => reader.each_record(id, |this, _, record| {
                this.strings = record.blob;
                Ok(())
            })?,
            _ => {
                if id == block::MODULE {
                    module_start.get_or_insert_with(|| reader.stream.clone());
                }
                reader.stream.skip_block()?;
            }
        }
    }
    reader.stream = module_start.ok_or_else(|| malformed("it holds no module"))?;
    reader.module_block()?;
    reader.finish()
}

struct Reader<'a> {
    stream: Stream<'a>,
    strings: &'a [u8],
    /// The major version of the LLVM that wrote the input, if it says.
    release: Option<u32>,
    names_in_table: bool,
    module: Module,
    types: Vec<TypeId>,
    attr_groups: FxHashMap<u64, (u64, AttrSet)>,
    /// Starts with the empty list, as records count from one.
    attr_lists: Vec<AttrList>,
    sections: Vec<Option<Symbol>>,
    comdats: Vec<Option<Symbol>>,
    scopes: Vec<SyncScope>,
    bundle_tags: Vec<Symbol>,
    values: Vec<ValueEntry>,
    /// The operands of the constants that are not worked out yet.
    constant_operands: Vec<u64>,
    initializers: Vec<(GlobalId, u64)>,
    personalities: Vec<(GlobalId, u64)>,
    /// The functions whose bodies are still to come, in order.
    definitions: std::collections::VecDeque<GlobalId>,
    metadata: Vec<MdEntry>,
    forward_metadata: FxHashMap<u64, MdId>,
    metadata_kinds: FxHashMap<u64, Symbol>,
    /// Equal locations are one node, as in the text.
    locations: FxHashMap<Location, MdId>,
}

impl<'a> Reader<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self {
            stream: Stream::new(bytes),
            strings: &[],
            release: None,
            names_in_table: false,
            module: Module { cx: Default::default(), bodies: Default::default() },
            types: Vec::new(),
            attr_groups: FxHashMap::default(),
            attr_lists: vec![AttrList::default()],
            sections: vec![None],
            comdats: vec![None],
            scopes: vec![SyncScope::SingleThread, SyncScope::System],
            bundle_tags: Vec::new(),
            values: Vec::new(),
            constant_operands: Vec::new(),
            initializers: Vec::new(),
            personalities: Vec::new(),
            definitions: Default::default(),
            metadata: Vec::new(),
            forward_metadata: FxHashMap::default(),
            metadata_kinds: FxHashMap::default(),
            locations: FxHashMap::default(),
        }
    }

    /// Enters a block and hands over each of its records, with its code.
    fn each_record(
        &mut self,
        id: u64,
        mut visit: impl FnMut(&mut Self, u64, &Record<'a>) -> Result<()>,
    ) -> Result<()> {
        let (mut block, mut record) = (self.stream.enter(id)?, Record::default());
        while let Some(code) = self.stream.next_record(&mut block, &mut record)? {
            visit(self, code, &record)?;
        }
        Ok(())
    }

    fn each_fields(
        &mut self,
        id: u64,
        mut visit: impl FnMut(&mut Self, u64, Fields<'_>) -> Result<()>,
    ) -> Result<()> {
        self.each_record(id, |this, code, record| visit(this, code, Fields(&record.operands)))
    }

    fn identification(&mut self, code: u64, record: &Record<'a>) -> Result<()> {
        let producer = Fields(&record.operands).text();
        if let Some(version) = producer.strip_prefix("LLVM").filter(|_| code == code::PRODUCER) {
            self.release = version.split('.').next().and_then(|major| major.parse().ok());
            if self.release.is_some_and(|release| release > NEWEST_RELEASE) {
                let message = format!(
                    "the bitcode is from LLVM {version}, and ptxmc reads that of LLVM {NEWEST_RELEASE} and older"
                );
                return Err(
                    Error::unsupported(message).help("use an older compiler, or pass `.ll` text")
                );
            }
        }
        Ok(())
    }

    fn module_block(&mut self) -> Result<()> {
        let (mut block, mut record) = (self.stream.enter(block::MODULE)?, Record::default());
        while let Some(entry) = self.stream.next(&mut block, &mut record)? {
            match entry {
                Entry::Record(code) => self.module_record(code, Fields(&record.operands))?,
                Entry::Block(id) => self.nested_block(id)?,
            }
        }
        Ok(())
    }

    fn nested_block(&mut self, id: u64) -> Result<()> {
        match id {
            block::TYPES => self.type_block(),
            block::ATTR_GROUPS => self.each_fields(id, |this, _, fields| this.attr_group(fields)),
            block::ATTR_LISTS => self.each_fields(id, |this, _, fields| this.attr_list(fields)),
            block::CONSTANTS => self.constant_block(),
            block::METADATA | block::METADATA_KINDS => self.metadata_block(id),
            block::FUNCTION => self.function_block(),
            block::NAMES if !self.names_in_table => self.each_fields(id, Self::global_name),
            block::BUNDLE_TAGS => self.each_fields(id, |this, _, fields| {
                this.bundle_tags.push(this.module.cx.symbol(&fields.text()));
                Ok(())
            }),
            block::SYNC_SCOPES => {
                self.scopes.clear();
                self.each_fields(id, |this, _, fields| {
                    this.scopes.push(this.module.cx.sync_scope(&fields.text()));
                    Ok(())
                })
            }
            _ => self.stream.skip_block(),
        }
    }

    fn module_record(&mut self, code: u64, mut fields: Fields<'_>) -> Result<()> {
        let cx = &mut self.module.cx;
        match code {
            code::VERSION => match fields.next()? {
                version @ (1 | 2) => self.names_in_table = version == 2,
                version => {
                    return Err(Error::unsupported(format!(
                        "version {version} of the bitcode format is not supported"
                    )));
                }
            },
            code::TRIPLE => cx.set_triple(&fields.text()),
            code::ASM => cx.append_module_asm(&fields.text()),
            code::SOURCE_FILENAME => cx.source_filename = fields.text(),
            code::SECTION => self.sections.push(Some(cx.symbol(&fields.text()))),
            code::COMDAT => {
                let name = if self.names_in_table {
                    self.name(&mut fields)?
                } else {
                    fields.take(2).map(|_| fields.text())?.into()
                };
                self.comdats.push(Some(self.module.cx.symbol(&name)));
            }
            code::VARIABLE => self.variable(fields)?,
            code::FUNCTION => self.function(fields)?,
            code::ALIAS => self.alias(fields)?,
            code::IFUNC => return Err(Error::unsupported("`ifunc` is not supported on NVPTX")),
            _ => {}
        }
        Ok(())
    }

    /// Empty in the older format, which names its globals later.
    fn name(&self, fields: &mut Fields<'_>) -> Result<std::borrow::Cow<'a, str>> {
        let (offset, len) =
            if self.names_in_table { (fields.next()?, fields.next()?) } else { (0, 0) };
        let name = self.strings.get(offset as usize..).and_then(|rest| rest.get(..len as usize));
        name.map(String::from_utf8_lossy)
            .ok_or_else(|| malformed("a name is outside the string table"))
    }

    fn global_name(&mut self, code: u64, mut fields: Fields<'_>) -> Result<()> {
        let global = self.global(fields.next()?)?;
        fields.take(u64::from(code == code::FUNCTION_NAME))?;
        self.module.cx.rename_global(global, &fields.text());
        Ok(())
    }

    fn global(&mut self, value: u64) -> Result<GlobalId> {
        let constant = self.constant(value)?;
        self.module.cx.as_global(constant).ok_or_else(|| malformed("a value is not a global"))
    }

    fn add_global(
        &mut self,
        name: &str,
        kind: GlobalKind,
        ty: TypeId,
        space: u64,
    ) -> Result<GlobalId> {
        let id = self.module.cx.add_global(name, kind, ty, address_space(space)?);
        self.values.push(ValueEntry::Known(self.module.cx[id].address.into(), 0));
        Ok(id)
    }

    fn variable(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let name = self.name(&mut fields)?;
        let ty = fields.pick(&self.types, "type")?;
        let [
            flags,
            initializer,
            linkage,
            align,
            section,
            visibility,
            thread_local,
            unnamed_addr,
            external,
            _,
            comdat,
            attrs,
            dso_local,
        ] = std::array::from_fn(|_| fields.optional());
        if flags & 2 == 0 {
            return Err(malformed("a variable has no type of its own"));
        }
        let id = self.add_global(&name, GlobalKind::Variable, ty, flags >> 2)?;
        self.initializers.extend(initializer.checked_sub(1).map(|value| (id, value)));
        self.set_linkage(id, [linkage, visibility, unnamed_addr, dso_local]);
        self.set_placement(id, [align, section, comdat, attrs])?;
        let global = &mut self.module.cx[id];
        global.is_constant = flags & 1 != 0;
        global.thread_local = thread_local != 0;
        global.externally_initialized = external != 0;
        Ok(())
    }

    fn function(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let name = self.name(&mut fields)?;
        let signature = self.signature(&mut fields)?;
        let [
            convention,
            is_declaration,
            linkage,
            attrs,
            align,
            section,
            visibility,
            _,
            unnamed_addr,
            _,
            _,
            comdat,
            _,
            personality,
            dso_local,
            space,
        ] = std::array::from_fn(|_| fields.optional());
        let id = self.add_global(&name, GlobalKind::Function, signature, space)?;
        self.set_linkage(id, [linkage, visibility, unnamed_addr, dso_local]);
        self.set_placement(id, [align, section, comdat, attrs])?;
        self.module.cx[id].convention = CallingConv(convention as u16);
        self.personalities.extend(personality.checked_sub(1).map(|value| (id, value)));
        self.definitions.extend((is_declaration == 0).then_some(id));
        Ok(())
    }

    fn signature(&self, fields: &mut Fields<'_>) -> Result<TypeId> {
        let ty = fields.pick(&self.types, "type")?;
        if let Type::Function { .. } = self.module.cx[ty] {
            Ok(ty)
        } else {
            Err(malformed("a signature is not a function type"))
        }
    }

    fn alias(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let name = self.name(&mut fields)?;
        let ty = fields.pick(&self.types, "type")?;
        let [space, target, linkage, visibility, _, _, unnamed_addr, dso_local] =
            std::array::from_fn(|_| fields.optional());
        let id = self.add_global(&name, GlobalKind::Alias, ty, space)?;
        self.initializers.push((id, target));
        self.set_linkage(id, [linkage, visibility, unnamed_addr, dso_local]);
        Ok(())
    }

    fn set_linkage(
        &mut self,
        id: GlobalId,
        [linkage, visibility, unnamed_addr, dso_local]: [u64; 4],
    ) {
        let global = &mut self.module.cx[id];
        global.linkage = match linkage {
            2 => Linkage::Appending,
            3 => Linkage::Internal,
            7 => Linkage::ExternWeak,
            8 => Linkage::Common,
            9 | 13 | 14 => Linkage::Private,
            12 => Linkage::AvailableExternally,
            1 | 16 => Linkage::Weak,
            10 | 17 => Linkage::WeakOdr,
            4 | 18 => Linkage::LinkOnce,
            11 | 19 => Linkage::LinkOnceOdr,
            _ => Linkage::External,
        };
        global.visibility = match visibility {
            1 => Visibility::Hidden,
            2 => Visibility::Protected,
            _ => Visibility::Default,
        };
        global.unnamed_addr = (unnamed_addr != 0).then_some(if unnamed_addr == 2 {
            UnnamedAddr::Local
        } else {
            UnnamedAddr::Global
        });
        global.dso_local = dso_local != 0;
    }

    fn set_placement(
        &mut self,
        id: GlobalId,
        [align, section, comdat, attrs]: [u64; 4],
    ) -> Result<()> {
        let global = &mut self.module.cx[id];
        global.align = alignment(align)?;
        global.section = pick(&self.sections, section, "section")?;
        global.comdat = pick(&self.comdats, comdat, "comdat")?;
        global.attrs = pick(&self.attr_lists, attrs, "attribute list")?;
        Ok(())
    }

    fn finish(mut self) -> Result<Module> {
        if !self.definitions.is_empty() {
            return Err(malformed("a function's body is missing"));
        }
        for (global, value) in std::mem::take(&mut self.initializers) {
            self.module.cx[global].initializer = Some(self.constant(value)?);
        }
        for (function, value) in std::mem::take(&mut self.personalities) {
            let routine = self.constant(value)?;
            self.module.cx.set_personality(function, routine);
        }
        if self.release.is_some_and(|release| release < OLDEST_DEBUG_RELEASE) {
            super::upgrade::strip_debug_info(&mut self.module);
        }
        Ok(self.module)
    }
}

/// Records hold one more than the logarithm, or zero for none.
fn alignment(encoded: u64) -> Result<Option<Align>> {
    match encoded {
        0 => Ok(None),
        1..=33 => Ok(Some(Align::from_log2(encoded as u32 - 1))),
        _ => Err(malformed("an alignment is too large")),
    }
}

fn address_space(number: u64) -> Result<u32> {
    if number < 1 << 24 {
        Ok(number as u32)
    } else {
        Err(malformed("an address space is too large"))
    }
}
