//! Function blocks: the numbering of values, names, locations, attachments and use-list orders.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::constants::ValueEntry;
use super::metadata::MdEntry;
use super::stream::{Entry, Fields, Record, malformed, pick};
use super::{Reader, block, code};
use crate::Result;
use crate::ir::{
    AssignedStore, BlockId, Body, DebugRecord, DebugRecordKind, GlobalId, InstId, Intrinsic,
    Location, Md, MdId, Op, Position, Symbol, TypeId, Value,
};

const DECLARE_BLOCKS: u64 = 1;
const SAME_LOCATION: u64 = 33;
const LOCATION: u64 = 35;
const BUNDLE: u64 = 55;
const RECORD_VALUE: u64 = 61;
const RECORD_DECLARE: u64 = 62;
const RECORD_ASSIGN: u64 = 63;
const RECORD_PLAIN_VALUE: u64 = 64;
const RECORD_LABEL: u64 = 65;
const RECORD_DECLARE_VALUE: u64 = 66;
const BLOCK_USES: u64 = 2;

/// Reads one function.
pub(super) struct FunctionReader<'r, 'a> {
    pub(super) reader: &'r mut Reader<'a>,
    id: GlobalId,
    pub(super) body: Body,
    pub(super) blocks: Vec<BlockId>,
    /// How many blocks have their terminator.
    finished_blocks: usize,
    insts: Vec<InstId>,
    /// Placeholders for the values that are used before they are defined.
    forward: FxHashMap<u64, InstId>,
    location: Option<MdId>,
    /// The bundles that wait for the next call, and their operands.
    pub(super) bundles: Vec<(Symbol, u32)>,
    pub(super) bundled: Vec<Value>,
    /// Where control goes from the call just read, if that is an `invoke`.
    pub(super) invoke_targets: Option<[Value; 2]>,
}

impl Reader<'_> {
    pub(super) fn function_block(&mut self) -> Result<()> {
        let id = self
            .definitions
            .pop_front()
            .ok_or_else(|| malformed("a body belongs to no function"))?;
        let module_level = (self.values.len(), self.constant_operands.len(), self.metadata.len());
        let mut body = Body::default();
        body.reset(self.module.cx.param_types(self.module.cx[id].value_type));
        self.values.extend(
            (0..body.param_count() as u32).map(|index| ValueEntry::Known(Value::Arg(index), 0)),
        );

        let mut function = FunctionReader {
            reader: self,
            id,
            body,
            blocks: Vec::new(),
            finished_blocks: 0,
            insts: Vec::new(),
            forward: FxHashMap::default(),
            location: None,
            bundles: Vec::new(),
            bundled: Vec::new(),
            invoke_targets: None,
        };
        let (read, body) = (function.read(), function.body);
        read.map_err(|error| error.in_function(self.module.cx.global_name(id)))?;
        *self.module.define(id).body = body;
        self.values.truncate(module_level.0);
        self.constant_operands.truncate(module_level.1);
        self.metadata.truncate(module_level.2);
        self.forward_metadata.clear();
        Ok(())
    }
}

impl FunctionReader<'_, '_> {
    fn read(&mut self) -> Result<()> {
        let (mut block, mut record) =
            (self.reader.stream.enter(block::FUNCTION)?, Record::default());
        while let Some(entry) = self.reader.stream.next(&mut block, &mut record)? {
            match entry {
                Entry::Record(code) => self.record(code, Fields(&record.operands))?,
                Entry::Block(block::CONSTANTS) => self.reader.constant_block()?,
                Entry::Block(id @ block::METADATA) => self.reader.metadata_block(id)?,
                Entry::Block(id @ block::NAMES) => self.each_fields(id, Self::name)?,
                Entry::Block(id @ block::ATTACHMENTS) => {
                    self.each_fields(id, |this, _, fields| this.attach(fields))?
                }
                Entry::Block(id @ block::USE_LISTS) => self.each_fields(id, Self::order_uses)?,
                Entry::Block(_) => self.reader.stream.skip_block()?,
            }
        }
        if self.forward.is_empty() { Ok(()) } else { Err(malformed("a value is never defined")) }
    }

    fn each_fields(
        &mut self,
        id: u64,
        visit: impl Fn(&mut Self, u64, Fields<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut block, mut record) = (self.reader.stream.enter(id)?, Record::default());
        while let Some(code) = self.reader.stream.next_record(&mut block, &mut record)? {
            visit(self, code, Fields(&record.operands))?;
        }
        Ok(())
    }

    fn record(&mut self, code: u64, mut fields: Fields<'_>) -> Result<()> {
        match code {
            DECLARE_BLOCKS => {
                let count = fields.next()?;
                if !self.blocks.is_empty() || count > self.reader.stream.remaining_bits() as u64 / 2
                {
                    return Err(malformed("the number of blocks"));
                }
                self.blocks.extend((0..count).map(|_| self.body.add_block("", None)));
            }
            LOCATION | SAME_LOCATION => {
                if code == LOCATION {
                    self.location = self.new_location(fields);
                }
                let inst = self.last_inst()?;
                self.body[inst].debug_loc = self.location;
            }
            BUNDLE => {
                let (tag, before) =
                    (fields.pick(&self.reader.bundle_tags, "bundle")?, self.bundled.len());
                while !fields.is_empty() {
                    let value = self.typed_operand(&mut fields)?;
                    self.bundled.push(value);
                }
                self.bundles.push((tag, (self.bundled.len() - before) as u32));
            }
            RECORD_VALUE..=RECORD_DECLARE_VALUE => self.debug_record(code, fields)?,
            _ => {
                let inst = self.instruction(code, fields)?;
                self.append(inst)?;
            }
        }
        Ok(())
    }

    pub(super) fn current_block(&self) -> Result<BlockId> {
        pick(&self.blocks, self.finished_blocks as u64, "block")
    }

    fn append(&mut self, inst: InstId) -> Result<()> {
        self.body.insert(inst, Position::End(self.current_block()?));
        if let Some(targets) = self.invoke_targets.take() {
            let cx = &mut self.reader.module.cx;
            let signature = cx.function_type(TypeId::I1, &[], false);
            let condition = cx.declare_intrinsic(Intrinsic::WidenableCondition, &[], signature);
            let condition = cx[condition].address;
            self.body.end_invoke(cx, inst, condition, targets);
            self.finished_blocks += 1;
        }
        self.insts.push(inst);
        self.finished_blocks += usize::from(self.body[inst].op.is_terminator());
        if self.body[inst].ty == TypeId::VOID {
            return Ok(());
        }
        if let Some(placeholder) = self.forward.remove(&(self.reader.values.len() as u64)) {
            if self.body[placeholder].ty != self.body[inst].ty {
                return Err(malformed("a value is used with the wrong type"));
            }
            self.body.replace_all_uses(placeholder.into(), inst.into());
        }
        self.reader.values.push(ValueEntry::Known(inst.into(), 0));
        Ok(())
    }

    fn last_inst(&self) -> Result<InstId> {
        self.insts
            .last()
            .copied()
            .ok_or_else(|| malformed("debug information comes before any instruction"))
    }

    fn new_location(&mut self, mut fields: Fields<'_>) -> Option<MdId> {
        let [line, column, scope, inlined_at] = std::array::from_fn(|_| fields.optional());
        let (scope, inlined_at) =
            (self.reader.optional_node(scope)?, self.reader.optional_node(inlined_at));
        let location = Location {
            line: line as u32,
            column: column as u16,
            distinct: false,
            scope,
            inlined_at,
        };
        let cx = &mut self.reader.module.cx;
        Some(
            *self
                .reader
                .locations
                .entry(location)
                .or_insert_with(|| cx.add_md(Md::Location(location))),
        )
    }

    fn debug_record(&mut self, code: u64, mut fields: Fields<'_>) -> Result<()> {
        let (location, variable) =
            (self.reader.node(fields.next()?), self.reader.node(fields.next()?));
        let kind = match code {
            RECORD_LABEL => DebugRecordKind::Label,
            RECORD_DECLARE => DebugRecordKind::Declare,
            RECORD_ASSIGN => DebugRecordKind::Assign,
            _ => DebugRecordKind::Value,
        };
        let mut record = DebugRecord {
            kind,
            values: SmallVec::new(),
            is_list: false,
            variable,
            expression: None,
            location,
            store: None,
        };
        if code != RECORD_LABEL {
            record.expression = Some(self.reader.node(fields.next()?));
            if code == RECORD_PLAIN_VALUE {
                record.values.push(Some(self.typed_operand(&mut fields)?));
            } else if let Some(MdEntry::Arguments(numbers)) =
                self.reader.metadata.get(Fields(fields.0).next()? as usize)
            {
                fields.next()?;
                record.is_list = true;
                record.values = numbers
                    .clone()
                    .iter()
                    .map(|&number| self.metadata_value(number))
                    .collect::<Result<_>>()?;
            } else {
                record.values.push(self.metadata_value(fields.next()?)?);
            }
        }
        if code == RECORD_ASSIGN {
            let (id, expression) =
                (self.reader.node(fields.next()?), self.reader.node(fields.next()?));
            let address = self.metadata_value(fields.next()?)?;
            record.store = Some(AssignedStore { id, address, expression });
        }
        let inst = self.last_inst()?;
        self.body.add_debug_record(inst, record);
        Ok(())
    }

    fn metadata_value(&mut self, number: u64) -> Result<Option<Value>> {
        match self.reader.metadata.get(number as usize) {
            Some(&MdEntry::Local(ty, number)) => self.value(number, ty).map(Some),
            Some(&MdEntry::Node(md)) => Ok(self.reader.module.cx.md_const(md).map(Value::Const)),
            _ => Ok(None),
        }
    }

    fn name(&mut self, code: u64, mut fields: Fields<'_>) -> Result<()> {
        let value = match code {
            code::VALUE_NAME => self.reader.value(fields.next()?)?,
            code::BLOCK_NAME => fields.pick(&self.blocks, "block")?.into(),
            _ => return Ok(()),
        };
        let name = self.body.names.push(&fields.text());
        self.body.replace_name(value, name);
        Ok(())
    }

    /// An odd number of operands starts with an instruction; otherwise the function is meant.
    fn attach(&mut self, mut fields: Fields<'_>) -> Result<()> {
        if fields.0.len().is_multiple_of(2) {
            self.reader.module.cx[self.id].metadata = self.reader.attachments(fields)?;
        } else {
            let inst = fields.pick(&self.insts, "instruction")?;
            self.body[inst].metadata = self.reader.attachments(fields)?;
        }
        Ok(())
    }

    /// Like LLVM, ignores an order that does not fit the uses.
    fn order_uses(&mut self, code: u64, fields: Fields<'_>) -> Result<()> {
        let (&number, order) = fields.0.split_last().ok_or_else(|| malformed("a use list"))?;
        let value = if code == BLOCK_USES {
            pick(&self.blocks, number, "block")?.into()
        } else {
            self.reader.value(number)?
        };
        self.body.reorder_uses(value, &order.iter().map(|&index| index as u32).collect::<Vec<_>>());
        Ok(())
    }
}

/// Operands, which count back from the next value's number.
impl FunctionReader<'_, '_> {
    #[inline]
    pub(super) fn type_of(&self, value: Value) -> TypeId {
        self.body.value_type(&self.reader.module.cx, value)
    }

    #[inline]
    pub(super) fn absolute(&self, distance: u64) -> u64 {
        u64::from((self.reader.values.len() as u32).wrapping_sub(distance as u32))
    }

    /// An operand that is followed by its type if it is not defined yet.
    #[inline]
    pub(super) fn typed_operand(&mut self, fields: &mut Fields<'_>) -> Result<Value> {
        let number = self.absolute(fields.next()?);
        if number < self.reader.values.len() as u64 {
            return self.reader.value(number);
        }
        let ty = fields.pick(&self.reader.types, "type")?;
        self.value(number, ty)
    }

    #[inline]
    pub(super) fn operand(&mut self, fields: &mut Fields<'_>, ty: TypeId) -> Result<Value> {
        let number = self.absolute(fields.next()?);
        self.value(number, ty)
    }

    pub(super) fn value(&mut self, number: u64, ty: TypeId) -> Result<Value> {
        if ty == TypeId::METADATA {
            Ok(Value::Metadata(self.reader.node(number)))
        } else if number < self.reader.values.len() as u64 {
            self.reader.value(number)
        } else {
            Ok((*self
                .forward
                .entry(number)
                .or_insert_with(|| self.body.create(Op::Freeze, ty, &[])))
            .into())
        }
    }
}
