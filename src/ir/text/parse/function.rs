//! Function bodies: blocks, local names and forward references.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::forward::Entry;
use super::metadata::AttachmentList;
use super::names::NameTable;
use super::{Forward, Key, Kind, Parser, Token, lexer, span_of};
use crate::ir::{BlockId, Body, DebugRecord, GlobalId, InstId, Op, TypeId, Value};
use crate::{Error, Result, Span};

/// The function being read. Its tables are reused for the next one.
#[derive(Default)]
pub(super) struct State {
    pub(super) body: Body,
    /// A value used before its definition is a placeholder instruction until then.
    locals: Forward<Value>,
    names: NameTable,
    next_number: u32,
    /// The debug records that wait for the next instruction.
    pub(super) records: Vec<DebugRecord>,
    /// Where control goes from the call just read, if that is an `invoke`.
    pub(super) invoke_targets: Option<[Value; 2]>,
    /// The blocks of all functions whose addresses are taken.
    pub(super) block_numbers: FxHashMap<(GlobalId, Key), u32>,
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
            let name = name.map(|name| (self.key_of_token(&name), span_of(&name)));
            self.define_local(name, Value::Arg(index as u32))?;
        }
        self.expect(b'{')?;
        loop {
            self.block(id)?;
            while self.at_word("uselistorder") {
                self.use_list_order()?;
            }
            if self.eat(b'}') {
                break;
            }
        }
        self.check_defined(self.function.locals.first_undefined(|_| true))?;
        self.function.locals.clear();
        self.function.names.clear();
        self.bodies.push((id, self.function.body.take_compact()));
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
        let label = self.eat_label();
        let block = self.define_block(label)?;
        loop {
            while self.at(b'#') {
                let record = self.debug_record()?;
                self.function.records.push(record);
            }
            let start = self.start();
            let mut name = None;
            if self.at(b'%') {
                name = Some((self.local_key()?, self.span_from(start)));
                self.expect(b'=')?;
            }
            let Some(inst) = self.instruction(id, block)? else { continue };
            let span = self.span_from(start);
            let data = self.function.body.append(inst, block);
            data.span = span;
            let (is_terminator, ty) = (data.op.is_terminator(), data.ty);
            if self.at_metadata() || self.eat(b',') {
                self.instruction_attachments(inst)?;
            }
            if !self.function.records.is_empty() {
                let body = &mut self.function.body;
                self.function.records.drain(..).for_each(|it| body.add_debug_record(inst, it));
            }
            if ty != TypeId::VOID {
                self.define_local(name, Value::Inst(inst))?;
            } else if let Some((_, span)) = name {
                return Err(self.invalid_at(span, "names an instruction that has no result"));
            }
            if let Some(targets) = self.function.invoke_targets.take() {
                self.end_invoke(inst, targets);
                return Ok(());
            } else if is_terminator {
                return Ok(());
            }
        }
    }

    #[inline]
    fn eat_label(&mut self) -> Option<(Key, Span)> {
        let (start, bytes) = (self.start(), self.text.as_bytes());
        if lexer::starts_word(self.byte())
            && let end = lexer::name_end(bytes, start)
            && bytes.get(end) == Some(&b':')
        {
            self.skip_to(end + 1);
            let State { names, body, .. } = &mut self.function;
            let key = Key::named(names.intern(self.text, start..end, &mut body.names));
            return Some((key, self.span_from(start)));
        }
        self.eat_kind(Kind::Label).map(|label| (self.key_of_token(&label), span_of(&label)))
    }

    fn instruction_attachments(&mut self, inst: InstId) -> Result<()> {
        let mut list = AttachmentList::new();
        loop {
            if self.eat_word("!dbg") {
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

    /// Takes `%name` or `%7`.
    #[inline(always)]
    fn local_key(&mut self) -> Result<Key> {
        if lexer::starts_word(self.window()[1]) {
            return Ok(self.local_name());
        }
        let Some((number, len)) = self.short_number(1) else { return self.odd_local_name() };
        self.skip(len);
        Ok(Key::numbered(number))
    }

    #[inline(never)]
    fn local_name(&mut self) -> Key {
        let from = self.start() + 1;
        let end = lexer::name_end(self.text.as_bytes(), from);
        self.skip_to(end);
        let State { names, body, .. } = &mut self.function;
        Key::named(names.intern(self.text, from..end, &mut body.names))
    }

    /// The key of a name or a label that has been taken.
    fn key_of_token(&mut self, token: &Token) -> Key {
        token.number().map(Key::numbered).unwrap_or_else(|| {
            let (name, State { names, body, .. }) = (token.unescaped(), &mut self.function);
            let (text, part) = match &name {
                Cow::Borrowed(_) => (self.text, token.text_range()),
                Cow::Owned(name) => (name.as_str(), 0..name.len()),
            };
            Key::named(names.intern(text, part, &mut body.names))
        })
    }

    #[inline(never)]
    fn odd_local_name(&mut self) -> Result<Key> {
        self.take(Kind::Local, "a name").map(|name| self.key_of_token(&name))
    }

    /// The key that a definition has: its name, its number, or else the next number.
    #[inline(always)]
    fn definition_key(&mut self, name: Option<(Key, Span)>) -> Result<(Key, Span)> {
        let next = self.function.next_number;
        let (key, span) = name.unwrap_or_else(|| (Key::numbered(next), self.span()));
        if let Some(number) = key.number() {
            if number < next {
                return Err(self.misnumbered(span));
            }
            self.function.next_number = number.saturating_add(1);
        }
        Ok((key, span))
    }

    #[cold]
    fn misnumbered(&self, span: Span) -> Error {
        self.invalid_at(span, &format!("must be numbered {} or higher", self.function.next_number))
    }

    fn define_block(&mut self, label: Option<(Key, Span)>) -> Result<BlockId> {
        let (key, span) = self.definition_key(label)?;
        let state = &mut self.function;
        let block = state.locals.define(key, || state.body.create_block().into());
        let Some(Value::Block(block)) = block else {
            return Err(self.invalid_at(span, "is defined twice, or used as a value"));
        };
        state.body.move_block(block, None);
        state.body.replace_name(block.into(), key.name());
        Ok(block)
    }

    #[inline]
    fn define_local(&mut self, name: Option<(Key, Span)>, value: Value) -> Result<()> {
        let (key, span) = self.definition_key(name)?;
        self.function.body.replace_name(value, key.name());
        match self.function.locals.insert(key, Entry { value, first_use: None }) {
            Some(earlier) => self.replace_placeholder(earlier, value, span),
            None => Ok(()),
        }
    }

    fn replace_placeholder(&mut self, earlier: Entry<Value>, value: Value, at: Span) -> Result<()> {
        let first_use = earlier.first_use.ok_or_else(|| self.invalid_at(at, "is defined twice"))?;
        let (actual, expected) = (self.type_of(value), self.type_of(earlier.value));
        if actual != expected {
            return Err(self.wrong_type(first_use, actual, expected));
        }
        self.function.body.replace_all_uses(earlier.value, value);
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

    #[inline]
    pub(super) fn value(&mut self, ty: TypeId) -> Result<Value> {
        if ty == TypeId::METADATA {
            self.metadata().map(Value::Metadata)
        } else if self.at(b'%') {
            self.local(ty)
        } else {
            self.constant(ty).map(Value::Const)
        }
    }

    #[inline(never)]
    fn local(&mut self, ty: TypeId) -> Result<Value> {
        let start = self.start();
        let key = self.local_key()?;
        let value = match self.function.locals.get(key) {
            Some(entry) => entry.value,
            None => self.placeholder(key, ty, start),
        };
        if self.type_of(value) != ty {
            return Err(self.wrong_type(self.span_from(start), self.type_of(value), ty));
        }
        Ok(value)
    }

    #[inline(never)]
    fn placeholder(&mut self, key: Key, ty: TypeId, start: usize) -> Value {
        let (first_use, state) = (Some(self.span_from(start)), &mut self.function);
        let value = match ty {
            TypeId::LABEL => state.body.create_block().into(),
            _ => state.body.create(Op::Freeze, ty, &[]).into(),
        };
        state.locals.insert(key, Entry { value, first_use });
        value
    }

    /// A block after `label`.
    pub(super) fn label(&mut self) -> Result<Value> {
        self.expect_word("label")?;
        self.block_name().map(Value::Block)
    }

    pub(super) fn block_name(&mut self) -> Result<BlockId> {
        let start = self.start();
        self.value(TypeId::LABEL)?
            .as_block()
            .ok_or_else(|| Error::invalid("expected a block").at(self.span_from(start)))
    }
}
