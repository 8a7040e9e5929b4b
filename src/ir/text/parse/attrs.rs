//! Attributes, attribute groups and calling conventions.

use memchr::memchr3;
use rustc_hash::FxHashMap;

use super::{GroupUse, Kind, Parser, lexer};
use crate::ir::text::spelling::{ACCESSES, ALLOC_KINDS, CAPTURES, FLOAT_CLASSES, lookup};
use crate::ir::{
    Attr, AttrSet, AttrSlot, AttrValue, Attrs, CallingConv, GlobalId, MemoryEffects, Module, Op,
    Symbol,
};
use crate::{Error, Result};

impl Parser<'_> {
    pub(super) fn symbol(&mut self) -> Result<Symbol> {
        let text = self.string()?;
        Ok(self.cx.symbol(&text))
    }

    pub(super) fn calling_convention(&mut self) -> Result<CallingConv> {
        if self.at_plain_type() {
            return Ok(CallingConv::default());
        } else if self.eat_word("cc") {
            return self.integer().map(CallingConv);
        }
        let recognize = |word: &str| match word
            .strip_prefix("cc")
            .and_then(|number| number.parse().ok())
        {
            Some(number) => Some(CallingConv(number)),
            None => CallingConv::NAMED.iter().find(|entry| entry.1 == word).map(|entry| entry.0),
        };
        Ok(self.eat_keyword(recognize).unwrap_or_default())
    }

    /// The attributes of a parameter or a result.
    #[inline]
    pub(super) fn param_attrs(&mut self) -> Result<AttrSet> {
        if self.at_attribute() { self.some_param_attrs() } else { Ok(AttrSet::default()) }
    }

    #[inline]
    fn at_attribute(&self) -> bool {
        (lexer::starts_word(self.byte()) || self.at(b'"')) && !self.at_plain_type()
    }

    /// The same few sets come again and again, so they are known by their text. That reaches to
    /// the next sigil, which no attribute starts with.
    fn some_param_attrs(&mut self) -> Result<AttrSet> {
        const MAX_LEN: usize = 256;
        let start = self.start();
        let rest = &self.text.as_bytes()[start..self.text.len().min(start + MAX_LEN)];
        let text = memchr3(b'%', b'@', b';', rest)
            .filter(|&end| rest[end] != b';')
            .map(|end| &rest[..end]);
        if let Some(&(set, len)) = text.and_then(|text| self.attr_texts.get(text)) {
            self.skip(len);
            return Ok(set);
        }
        let mut attrs = Attrs::default();
        while self.attribute(&mut attrs)? {}
        let set = self.cx.attr_set(attrs);
        if let Some(text) =
            text.filter(|text| (start + 1..=start + text.len()).contains(&self.start()))
        {
            self.attr_texts.insert(text, (set, self.previous_end as usize - start));
        }
        Ok(set)
    }

    /// The attributes of `global`, or of a call in it. Groups are noted, to be merged at the end.
    pub(super) fn function_attrs(&mut self, global: GlobalId) -> Result<AttrSet> {
        self.group_mentions(global);
        if !self.at_attribute() || self.at_word("call") || self.at_word("br") {
            return Ok(AttrSet::default());
        }
        let mut attrs = Attrs::default();
        while !self.at_word("align") && self.function_attribute(&mut attrs)? {
            self.group_mentions(global);
        }
        Ok(self.cx.attr_set(attrs))
    }

    #[inline]
    fn group_mentions(&mut self, global: GlobalId) {
        while self.at(b'#')
            && let Some((group, len)) = self.numbered()
        {
            self.group_uses.push(GroupUse { group, global, call: None });
            self.skip(len);
        }
    }

    /// `attributes #N = { ... }`, after the keyword.
    pub(super) fn attribute_group(&mut self) -> Result<()> {
        let group = self.token().number().ok_or_else(|| self.expected("a group such as `#0`"))?;
        self.take(Kind::Hash, "a group such as `#0`")?;
        self.expect(b'=')?;
        self.expect(b'{')?;
        let mut attrs = self.groups.remove(&group).unwrap_or_default();
        while !self.eat(b'}') {
            if !self.function_attribute(&mut attrs)? {
                return Err(self.expected("an attribute"));
            }
        }
        self.groups.insert(group, attrs);
        Ok(())
    }

    /// Also reads the keywords that `memory(...)` replaced.
    fn function_attribute(&mut self, attrs: &mut Attrs) -> Result<bool> {
        let Some(effects) = self.eat_keyword(MemoryEffects::from_old_keyword) else {
            return self.attribute(attrs);
        };
        attrs.restrict_memory(effects);
        Ok(true)
    }

    /// Reads one attribute, if one comes next.
    fn attribute(&mut self, attrs: &mut Attrs) -> Result<bool> {
        if self.at(b'"') && self.token().kind == Kind::String {
            let key = self.symbol()?;
            let value = if self.eat(b'=') { self.symbol()? } else { self.cx.symbol("") };
            attrs.set_string(key, value);
        } else if let Some(attr) = self.eat_keyword(Attr::from_keyword) {
            let value = self.attribute_value(attr)?;
            attrs.set(attr, value);
        } else if self.eat_word("nocapture") {
            attrs.set(Attr::Captures, AttrValue::Int(0));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn attribute_value(&mut self, attr: Attr) -> Result<AttrValue> {
        Ok(match attr {
            _ if attr < Attr::ByRef => AttrValue::None,
            _ if attr <= Attr::StructRet => AttrValue::Type(self.parenthesized(Self::ty)?),
            Attr::Align | Attr::AlignStack if !self.at(b'(') => {
                self.eat(b'=');
                AttrValue::Int(self.alignment()?.bytes())
            }
            Attr::UwTable if !self.at(b'(') => AttrValue::Int(2),
            Attr::Range => self.parenthesized(Self::range)?,
            Attr::Initializes => {
                self.expect(b'(')?;
                let pair = |this: &mut Self| {
                    Ok((this.integer()?, this.expect(b',').and_then(|()| this.integer())?))
                };
                AttrValue::ByteRanges(self.collect(b')', |this| this.parenthesized(pair))?.into())
            }
            _ => AttrValue::Int(self.parenthesized(|this| this.attribute_number(attr))?),
        })
    }

    fn range(&mut self) -> Result<AttrValue> {
        let span = self.span();
        let ty = self.ty()?;
        let low = self.constant(ty)?;
        self.expect(b',')?;
        let high = self.constant(ty)?;
        if self.cx.as_int(low).and(self.cx.as_int(high)).is_none()
            || low == high && !self.cx.is_zero(low)
        {
            return Err(Error::invalid("a range needs two different integers").at(span));
        }
        Ok(AttrValue::Range(low, high))
    }

    fn attribute_number(&mut self, attr: Attr) -> Result<u64> {
        match attr {
            Attr::Align | Attr::AlignStack => Ok(self.alignment()?.bytes()),
            Attr::Memory => self.memory_effects(),
            Attr::Captures => self.captures(),
            Attr::UwTable => {
                self.keyword("`sync` or `async`", |word| lookup(&[("sync", 1), ("async", 2)], word))
            }
            Attr::AllocKind => Ok(self
                .string()?
                .split(',')
                .filter_map(|kind| lookup(&ALLOC_KINDS, kind))
                .fold(0, |all, kind| all | kind)),
            Attr::AllocSize | Attr::VScaleRange => {
                let first: u32 = self.integer()?;
                let default = if attr == Attr::AllocSize { u32::MAX } else { first };
                let second = if self.eat(b',') { self.integer()? } else { default };
                Ok(u64::from(first) << 32 | u64::from(second))
            }
            Attr::NoFpClass if self.token().kind == Kind::Word => {
                let classes =
                    std::iter::from_fn(|| self.eat_keyword(|word| lookup(&FLOAT_CLASSES, word)));
                Ok(classes.fold(0, |all, class| all | class))
            }
            _ => self.integer(),
        }
    }

    fn memory_effects(&mut self) -> Result<u64> {
        let mut bits = 0;
        loop {
            let mut mask = u64::from(MemoryEffects::ANY.0);
            if self.token().kind == Kind::Label {
                let location =
                    MemoryEffects::LOCATIONS.iter().position(|&name| name == self.token().text);
                mask = 3 << (2 * location.ok_or_else(|| self.expected("a kind of memory"))?);
                self.bump();
            }
            let access = self.keyword("a kind of access", |word| {
                ACCESSES.iter().position(|&name| name == word)
            })?;
            bits = bits & !mask | (access as u64 * u64::from(MemoryEffects::READ.0)) & mask;
            if !self.eat(b',') {
                return Ok(bits);
            }
        }
    }

    /// The low four bits are what the result captures, the next four what else does.
    fn captures(&mut self) -> Result<u64> {
        let (mut other, mut result) = (0, None);
        loop {
            if self.bump_if(self.token().kind == Kind::Label && self.token().text == "ret") {
                result = Some(0);
            }
            if !self.eat_word("none") {
                *result.as_mut().unwrap_or(&mut other) |=
                    self.keyword("a part of a pointer", |word| lookup(&CAPTURES, word))?;
            }
            if !self.eat(b',') {
                return Ok(other << 4 | result.unwrap_or(other));
            }
        }
    }
}

/// Merges each group into the functions and calls that name it. LLVM ignores undefined groups.
pub(super) fn apply_groups(module: &mut Module, groups: &FxHashMap<u32, Attrs>, uses: &[GroupUse]) {
    let mut merged = FxHashMap::default();
    for mention in uses {
        let Some(group) = groups.get(&mention.group) else { continue };
        let mut merge = |cx: &mut crate::ir::Context, list| {
            *merged.entry((list, mention.group)).or_insert_with(|| {
                cx.edit_attrs(list, AttrSlot::Function, |attrs| attrs.merge(group))
            })
        };
        let Some(inst) = mention.call else {
            let list = module.cx[mention.global].attrs;
            module.cx[mention.global].attrs = merge(&mut module.cx, list);
            continue;
        };
        if let Op::Call(call) = &mut module.bodies[mention.global][inst].op {
            call.attrs = merge(&mut module.cx, call.attrs);
        }
    }
}
