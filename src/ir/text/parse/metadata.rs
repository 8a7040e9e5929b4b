//! Metadata nodes, attachments and debug records.

use smallvec::SmallVec;

use super::forward::Entry;
use super::{Key, Kind, Parser, Token, span_of};
use crate::ir::{
    AssignedStore, Attachments, DebugKind, DebugNode, DebugRecord, DebugRecordKind, Field,
    Location, Md, MdId, Symbol, TypeId, Value,
};
use crate::num::low_mask;
use crate::{Error, Result, Span};

pub(super) type AttachmentList = SmallVec<[(Symbol, MdId); 4]>;

const MAX_KNOWN_KINDS: usize = 16;

/// A kind of attachment, by its token and the byte that ends it.
pub(super) struct KnownKind {
    bytes: u128,
    len: u32,
    symbol: Symbol,
}

fn placeholder() -> Md {
    Md::Tuple { distinct: false, items: Box::default() }
}

impl Parser<'_> {
    /// `!7 = ...` or `!name = !{...}`
    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        let start = self.start();
        let Some(number) = self.node_number() else {
            let name = self.take(Kind::Metadata, "metadata")?;
            self.expect(b'=')?;
            self.expect(b'!')?;
            self.expect(b'{')?;
            let nodes = self.collect(b'}', Self::metadata)?;
            self.cx.named_metadata.entry(name.text.to_owned()).or_default().extend(nodes);
            return Ok(());
        };
        let span = self.span_from(start);
        self.expect(b'=')?;
        let node = self.node()?;
        let id = self.nodes.define(Key::numbered(number), || self.cx.add_md(placeholder()));
        let id = id.ok_or_else(|| self.invalid_at(span, "is defined twice"))?;
        self.cx.metadata[id] = node;
        Ok(())
    }

    /// Takes `!7`.
    #[inline]
    fn node_number(&mut self) -> Option<u32> {
        let (number, len) = self.at(b'!').then(|| self.numbered())??;
        self.skip(len);
        Some(number)
    }

    /// A reference to a node, or any metadata written in place.
    #[inline(always)]
    pub(super) fn metadata(&mut self) -> Result<MdId> {
        if self.at(b'!')
            && let Some((number, len)) = self.short_number(1)
            && let Some(&Entry { value, .. }) = self.nodes.get(Key::numbered(number))
        {
            self.skip(len);
            return Ok(value);
        }
        self.new_metadata()
    }

    #[inline(never)]
    fn new_metadata(&mut self) -> Result<MdId> {
        let start = self.start();
        if let Some(number) = self.node_number() {
            return Ok(self.refer_to_node(Key::numbered(number), self.span_from(start)));
        }
        let md = if self.at(b'!') || self.at_word("distinct") {
            self.nested(Self::node)?
        } else {
            Md::Const(self.typed_constant()?)
        };
        Ok(self.cx.add_md(md))
    }

    pub(super) fn refer_to_node(&mut self, key: Key, span: Span) -> MdId {
        self.nodes.refer(key, span, || self.cx.add_md(placeholder()))
    }

    fn node(&mut self) -> Result<Md> {
        let distinct = self.eat_word("distinct");
        if !self.at_metadata() && self.eat(b'!') {
            if self.at(b'"') {
                return self.symbol().map(Md::String);
            }
            self.expect(b'{')?;
            let mut items = SmallVec::<[_; 32]>::new();
            self.list(b'}', |this| {
                items.push(if this.eat_word("null") { None } else { Some(this.metadata()?) });
                Ok(())
            })?;
            return Ok(Md::Tuple { distinct, items: items.as_slice().into() });
        }
        let name = self.take(Kind::Metadata, "a metadata node")?;
        self.expect(b'(')?;
        match name.text {
            "DILocation" => self.location(distinct).map_err(|error| error.at(span_of(&name))),
            "DIExpression" => Ok(Md::Expression(self.collect(b')', Self::field)?.into())),
            kind => {
                let kind = DebugKind::from_keyword(kind);
                let kind =
                    kind.ok_or_else(|| self.invalid_at(span_of(&name), "is not a kind of node"))?;
                let mut fields = SmallVec::<[_; 16]>::new();
                self.list(b')', |this| {
                    let name = this.take(Kind::Label, "the name of a field")?;
                    fields.push((this.cx.symbol(name.text), this.field()?));
                    Ok(())
                })?;
                Ok(Md::Debug(DebugNode { kind, distinct, fields: fields.as_slice().into() }))
            }
        }
    }

    fn location(&mut self, distinct: bool) -> Result<Md> {
        let (mut line, mut column, mut scope, mut inlined_at) = (0, 0, None, None);
        self.list(b')', |this| {
            match this.take(Kind::Label, "the name of a field")?.text {
                "line" => line = this.integer()?,
                "column" => column = this.integer()?,
                "scope" => scope = Some(this.metadata()?),
                "inlinedAt" if !this.at_word("null") => inlined_at = Some(this.metadata()?),
                _ => _ = this.field()?,
            }
            Ok(())
        })?;
        let scope = scope.ok_or_else(|| Error::invalid("a location needs a `scope`"))?;
        Ok(Md::Location(Location { line, column, distinct, scope, inlined_at }))
    }

    fn field(&mut self) -> Result<Field> {
        if self.at(b'!') {
            return self.metadata().map(Field::Md);
        } else if self.at(b'"') {
            return self.symbol().map(Field::String);
        }
        let Token { kind, text, start, end, .. } = self.token();
        let field = match (kind, text) {
            (Kind::Word, "null") => Field::Null,
            (Kind::Word, "true" | "false") => Field::Bool(text == "true"),
            (Kind::Word, _) if text.starts_with(char::is_uppercase) => {
                self.skip_to(end);
                while self.eat(b'|') {
                    if !self.bump_if(matches!(self.token().kind, Kind::Word | Kind::Number)) {
                        return Err(self.expected("a flag"));
                    }
                }
                return Ok(Field::Keyword(
                    self.cx.symbol(&self.text[start..self.previous_end as usize]),
                ));
            }
            (Kind::Number, _) => self.cx.number_field(text),
            _ => return self.metadata().map(Field::Md),
        };
        self.skip_to(end);
        Ok(field)
    }

    /// `!kind !node`
    pub(super) fn attachment(&mut self) -> Result<(Symbol, MdId)> {
        let next = self.window().first_chunk().map_or(0, |&bytes| u128::from_le_bytes(bytes));
        let is_next = |kind: &&KnownKind| next & low_mask(8 * kind.len) == kind.bytes;
        let kind = match self.attachment_kinds.iter().find(is_next) {
            Some(&KnownKind { len, symbol, .. }) => {
                self.skip(len as usize - 1);
                symbol
            }
            None => self.new_attachment_kind(next)?,
        };
        Ok((kind, self.metadata()?))
    }

    fn new_attachment_kind(&mut self, next: u128) -> Result<Symbol> {
        let token = self.take(Kind::Metadata, "an attachment such as `!dbg`")?;
        let (symbol, len) = (self.cx.symbol(token.text), token.end - token.start + 1);
        if len <= size_of::<u128>() && self.attachment_kinds.len() < MAX_KNOWN_KINDS {
            let len = len as u32;
            self.attachment_kinds.push(KnownKind { bytes: next & low_mask(8 * len), len, symbol });
        }
        Ok(symbol)
    }

    /// The attachments of a function, which no commas separate.
    pub(super) fn function_attachments(&mut self) -> Result<Attachments> {
        let mut list = AttachmentList::new();
        while self.at_metadata() {
            list.push(self.attachment()?);
        }
        Ok(self.cx.attachments.intern(&list))
    }

    /// `#dbg_value(...)` and its kin.
    pub(super) fn debug_record(&mut self) -> Result<DebugRecord> {
        let name = self.take(Kind::Hash, "a debug record")?;
        let kind = DebugRecordKind::from_keyword(name.text);
        let kind = kind.ok_or_else(|| self.invalid_at(span_of(&name), "is not a debug record"))?;
        self.expect(b'(')?;
        let mut record = self.record_arguments(kind, "")?;
        self.expect(b',')?;
        record.location = self.metadata()?;
        self.expect(b')')?;
        Ok(record)
    }

    /// The start of a record's arguments, each after `prefix`. Its location is left to be set.
    pub(super) fn record_arguments(
        &mut self,
        kind: DebugRecordKind,
        prefix: &str,
    ) -> Result<DebugRecord> {
        let begin =
            |this: &mut Self| if prefix.is_empty() { Ok(()) } else { this.expect_word(prefix) };
        let next = |this: &mut Self| {
            this.expect(b',').and_then(|()| begin(this)).and_then(|()| this.metadata())
        };
        begin(self)?;
        let is_list = self.eat_word("!DIArgList");
        let local = |this: &mut Self| this.record_value().map(Some);
        let (values, variable, expression) = if kind == DebugRecordKind::Label {
            (SmallVec::new(), self.metadata()?, None)
        } else if is_list {
            self.expect(b'(')?;
            (self.collect(b')', local)?.into(), next(self)?, Some(next(self)?))
        } else {
            ([local(self)?].into(), next(self)?, Some(next(self)?))
        };
        let mut store = None;
        if kind == DebugRecordKind::Assign {
            let id = next(self)?;
            self.expect(b',').and_then(|()| begin(self))?;
            store = Some(AssignedStore { id, address: local(self)?, expression: next(self)? });
        }
        Ok(DebugRecord { kind, values, is_list, variable, expression, location: variable, store })
    }

    pub(super) fn record_value(&mut self) -> Result<Value> {
        if self.at(b'!') { self.value(TypeId::METADATA) } else { self.typed_value() }
    }
}
