//! The grammar of instructions and their operands. What the names mean is for the checker.

use std::borrow::Cow;

use super::expr::WARP_SIZE;
use super::lexer::{Kind, token_at};
use super::parser::Parser;
use crate::ptx::{Guard, Instruction, Operand};
use crate::{Result, Span};

impl<'a> Parser<'a> {
    /// An instruction that starts with `@`.
    pub(super) fn guarded(&mut self, operands: Vec<Operand<'a>>) -> Result<Instruction<'a>> {
        self.advance();
        let when = !self.eat(b'!');
        let guard = Guard { predicate: self.word("a predicate")?, when };
        let name = self.word("an instruction")?;
        self.instruction(Some(guard), name, operands)
    }

    /// What follows the first word of an instruction. `operands` is an empty buffer to fill.
    pub(super) fn instruction(
        &mut self,
        guard: Option<Guard<'a>>,
        name: &'a str,
        mut operands: Vec<Operand<'a>>,
    ) -> Result<Instruction<'a>> {
        let mut name = Cow::Borrowed(name);
        while self.token.kind == Kind::Directive {
            name.to_mut().push_str(self.take());
        }
        if !self.at(b';') {
            let is_call = name.starts_with("call");
            loop {
                let operand = if is_call && self.eat(b'(') {
                    Operand::List(self.list(b')', Self::operand)?)
                } else {
                    self.operand()?
                };
                operands.push(operand);
                if !self.eat(b',') {
                    break;
                }
            }
        }
        self.expect(b';')?;
        Ok(Instruction { guard, name, operands })
    }

    /// The span of each operand of the instruction that starts at `start`.
    pub(in crate::ptx) fn operand_spans(source: &'a str, start: usize) -> Vec<Span> {
        let mut parser = Self::new(source, start);
        if parser.eat(b'@') {
            parser.eat(b'!');
            parser.advance();
        }
        parser.advance();
        while parser.token.kind == Kind::Directive {
            parser.advance();
        }
        let (mut spans, mut start, mut depth) = (Vec::new(), parser.token.start, 0);
        loop {
            match parser.token.kind {
                Kind::Punct(b'(' | b'[' | b'{') => depth += 1,
                Kind::Punct(b')' | b']' | b'}') => depth -= 1,
                Kind::Punct(b',') if depth == 0 => {
                    spans.push(Span::new(start, parser.last_end));
                    parser.advance();
                    start = parser.token.start;
                    continue;
                }
                Kind::Punct(b';') | Kind::End => break,
                _ => {}
            }
            parser.advance();
        }
        spans.push(Span::new(start, parser.last_end));
        spans
    }

    #[inline]
    fn word(&mut self, what: &str) -> Result<&'a str> {
        if self.token.kind == Kind::Word { Ok(self.take()) } else { Err(self.unexpected(what)) }
    }

    #[inline]
    fn at_name(&self) -> bool {
        self.token.kind == Kind::Word && self.text() != WARP_SIZE
    }

    #[inline]
    fn operand(&mut self) -> Result<Operand<'a>> {
        if !self.at_name() {
            return self.unnamed_operand();
        }
        let name = self.take();
        match self.token.kind {
            Kind::Punct(b'+' | b'[' | b'|') => self.suffixed_operand(name),
            _ => Ok(name.into()),
        }
    }

    fn suffixed_operand(&mut self, name: &'a str) -> Result<Operand<'a>> {
        if self.eat(b'[') {
            let index = self.nested(Self::operand)?;
            self.expect(b']')?;
            Ok(Operand::Element(name, Box::new(index)))
        } else if self.at(b'+') {
            Ok(Operand::Offset(name, self.offset()?))
        } else {
            self.paired(name.into())
        }
    }

    fn paired(&mut self, first: Operand<'a>) -> Result<Operand<'a>> {
        if !self.eat(b'|') {
            return Ok(first);
        }
        Ok(Operand::Pair(Box::new(first), self.word("a predicate")?))
    }

    fn unnamed_operand(&mut self) -> Result<Operand<'a>> {
        match self.token.kind {
            Kind::Punct(b'[') => self.address(),
            Kind::Punct(b'{') => {
                self.advance();
                let lanes = self.nested(|parser| parser.commas(Self::operand))?;
                self.expect(b'}')?;
                self.paired(Operand::Vector(lanes))
            }
            Kind::Punct(sign @ (b'!' | b'-')) if self.name_follows() => {
                self.advance();
                let name = self.take();
                Ok(if sign == b'!' { Operand::Not(name) } else { Operand::Negated(name) })
            }
            _ => self.constant().map(Operand::Constant),
        }
    }

    fn name_follows(&self) -> bool {
        let next = token_at(self.source, self.token.end);
        next.kind == Kind::Word && next.text(self.source) != WARP_SIZE
    }

    fn address(&mut self) -> Result<Operand<'a>> {
        self.advance();
        let base = self.at_name().then(|| self.take());
        if let Some(handle) = base
            && self.eat(b',')
        {
            let mut parts = self.nested(|parser| parser.commas(Self::operand))?;
            parts.insert(0, Operand::Name(handle));
            return self.expect(b']').map(|()| Operand::Tuple(parts));
        }
        let offset = if base.is_some() { self.offset()? } else { self.integer()? };
        if self.at(b'-') {
            return Err(self.unexpected("`]`").help("a negative offset is written `+-4`"));
        }
        self.expect(b']')?;
        if self.token.kind == Kind::Directive && self.eat_text(".unified") {
            return Ok(Operand::UnifiedAddress(base, offset));
        }
        Ok(Operand::Address(base, offset))
    }
}
