//! Function bodies: blocks, local names and forward references.

use rustc_hash::FxHashMap;

use super::metadata::AttachmentList;
use super::{Forward, Key, Kind, Parser, Token, span_of};
use crate::ir::{BlockId, Body, DebugRecord, GlobalId, InstId, Op, Position, TypeId, Value};
use crate::{Error, Result, Span};

/// The function being read. Its tables are reused for the next one.
#[derive(Default)]
pub(super) struct State<'a> {
    pub(super) body: Body,
    /// A value used before its definition is a placeholder instruction until then.
    locals: Forward<'a, Value>,
    next_number: u32,
    /// The debug records that wait for the next instruction.
    pub(super) records: Vec<DebugRecord>,
    /// Where control goes from the call just read, if that is an `invoke`.
    pub(super) invoke_targets: Option<[Value; 2]>,
    /// The blocks of all functions whose addresses are taken.
    pub(super) block_numbers: FxHashMap<(GlobalId, Key<'a>), u32>,
}

impl<'a> Parser<'a> {
    pub(super) fn function_body(
        &mut self,
        id: GlobalId,
        types: &[TypeId],
        names: &[Option<Token<'a>>],
    ) -> Result<()> {
        self.refresh_layouts();
        self.function.body.reset(types);
        self.function.next_number = 0;
        for (index, name) in names.iter().enumerate() {
            self.define_local(name.as_ref(), Value::Arg(index as u32))?;
        }
        self.expect(b'{')?;
        loop {
            self.block(id)?;
            while self.word() == "uselistorder" {
                self.use_list_order()?;
            }
            if self.eat(b'}') {
                break;
            }
        }
        self.check_defined(self.function.locals.first_undefined(|_| true))?;
        self.function.locals.clear();
        // A copy takes no more room than it needs, and the buffers stay warm.
        self.bodies.push((id, self.function.body.clone()));
        Ok(())
    }

    fn use_list_order(&mut self) -> Result<()> {
        let span = self.span();
        self.bump();
        let value = self.typed_value()?;
        self.expect(b',')?;
        self.expect(b'{')?;
        let order = self.collect(b'}', Self::integer)?;
        if self.function.body.reorder_uses(value, &order) {
            Ok(())
        } else {
            Err(self.invalid_at(span, "needs one index for each use"))
        }
    }

    fn block(&mut self, id: GlobalId) -> Result<()> {
        let label = Some(self.token).filter(|label| self.bump_if(label.kind == Kind::Label));
        let block = self.define_block(label.as_ref())?;
        loop {
            while self.token.kind == Kind::Hash {
                let record = self.debug_record()?;
                self.function.records.push(record);
            }
            let start = self.token.start;
            let name = Some(self.token).filter(|name| self.bump_if(name.kind == Kind::Local));
            if name.is_some() {
                self.expect(b'=')?;
            }
            let Some(inst) = self.instruction(id, block)? else { continue };
            self.function.body[inst].span = self.span_from(start);
            if self.token.kind == Kind::Metadata || self.eat(b',') {
                self.instruction_attachments(inst)?;
            }

            let body = &mut self.function.body;
            body.insert(inst, Position::End(block));
            for record in self.function.records.drain(..) {
                body.add_debug_record(inst, record);
            }
            let (op, ty) = (body[inst].op, body[inst].ty);
            if ty != TypeId::VOID {
                self.define_local(name.as_ref(), Value::Inst(inst))?;
            } else if let Some(name) = name {
                return Err(
                    self.invalid_at(span_of(&name), "names an instruction that has no result")
                );
            }
            if let Some(targets) = self.function.invoke_targets.take() {
                self.end_invoke(inst, targets);
                return Ok(());
            } else if op.is_terminator() {
                return Ok(());
            }
        }
    }

    fn instruction_attachments(&mut self, inst: InstId) -> Result<()> {
        let mut list = AttachmentList::new();
        loop {
            if self.bump_if(self.token.kind == Kind::Metadata && self.token.text == "dbg") {
                self.function.body[inst].debug_loc = Some(self.metadata()?);
            } else {
                list.push(self.attachment()?);
            }
            if !self.eat(b',') {
                break;
            }
        }
        if !list.is_empty() {
            self.function.body[inst].metadata = self.cx.attachments.intern(&list);
        }
        Ok(())
    }

    /// The key that a definition has: its name, its number, or else the next number.
    fn definition_key(&mut self, name: Option<&Token<'a>>) -> Result<(Key<'a>, Span)> {
        let span = name.map_or(self.span(), span_of);
        let next = self.function.next_number;
        let key = name.map_or(Key::Number(next), Key::of);
        if let Key::Number(number) = key {
            if number < next {
                return Err(self.invalid_at(span, &format!("must be numbered {next} or higher")));
            }
            self.function.next_number = number.saturating_add(1);
        }
        Ok((key, span))
    }

    fn define_block(&mut self, label: Option<&Token<'a>>) -> Result<BlockId> {
        let (key, span) = self.definition_key(label)?;
        let state = &mut self.function;
        let name = state.body.names.push(key.name());
        let block = state.locals.define(key, |_| state.body.create_block().into());
        let Some(Value::Block(block)) = block else {
            return Err(self.invalid_at(span, "is defined twice, or used as a value"));
        };
        state.body.move_block(block, None);
        state.body.replace_name(block.into(), name);
        Ok(block)
    }

    fn define_local(&mut self, name: Option<&Token<'a>>, value: Value) -> Result<()> {
        let (key, span) = self.definition_key(name)?;
        let state = &mut self.function;
        let name = state.body.names.push(key.name());
        state.body.replace_name(value, name);
        let entry = state.locals.entry(key, span, |_| value);
        let (placeholder, first_use) =
            (std::mem::replace(&mut entry.value, value), entry.first_use.take());
        if placeholder == value {
            return Ok(());
        }
        let first_use = first_use.ok_or_else(|| self.invalid_at(span, "is defined twice"))?;
        let (actual, expected) = (self.type_of(value), self.type_of(placeholder));
        if actual != expected {
            return Err(self.wrong_type(first_use, actual, expected));
        }
        self.function.body.replace_all_uses(placeholder, value);
        Ok(())
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> TypeId {
        self.function.body.value_type(&self.cx, value)
    }

    #[inline]
    pub(super) fn typed_value(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.value(ty)
    }

    pub(super) fn value(&mut self, ty: TypeId) -> Result<Value> {
        if ty == TypeId::METADATA {
            return self.metadata().map(Value::Metadata);
        } else if self.token.kind != Kind::Local {
            return self.constant(ty).map(Value::Const);
        }
        let (span, state) = (self.span(), &mut self.function);
        let value = state.locals.refer(Key::of(&self.token), span, |_| match ty {
            TypeId::LABEL => state.body.create_block().into(),
            _ => state.body.create(Op::Freeze, ty, &[]).into(),
        });
        if self.type_of(value) != ty {
            return Err(self.wrong_type(span, self.type_of(value), ty));
        }
        self.bump();
        Ok(value)
    }

    /// A block after `label`.
    pub(super) fn label(&mut self) -> Result<Value> {
        self.expect_word("label")?;
        self.block_name().map(Value::Block)
    }

    pub(super) fn block_name(&mut self) -> Result<BlockId> {
        let span = self.span();
        self.value(TypeId::LABEL)?
            .as_block()
            .ok_or_else(|| Error::invalid("expected a block").at(span))
    }
}
