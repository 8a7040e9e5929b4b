//! Types and their definitions. Typed pointers are read as `ptr`.

use smallvec::SmallVec;

use super::{Kind, Parser, lexer, name_of, span_of};
use crate::Result;
use crate::ir::{Type, TypeId};

impl Parser<'_> {
    #[inline(never)]
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let Some((ty, len)) = self.common_type() else { return self.any_type() };
        self.skip(len);
        if matches!(self.byte(), b'*' | b'(' | b'a') { self.after_keyword(ty) } else { Ok(ty) }
    }

    /// Whether the next token starts as the commonest types do, and as no flag, attribute or calling
    /// convention does. That saves looking it up among those.
    #[inline]
    pub(super) fn at_plain_type(&self) -> bool {
        matches!(
            self.window(),
            [b'i', b'0'..=b'9', ..]
                | [b'p', b't', b'r', ..]
                | [b'v' | b'd', b'o', ..]
                | [b'f', b'l', ..]
        )
    }

    /// Nearly every type is one of these, and the first bytes tell which.
    #[inline(always)]
    fn common_type(&self) -> Option<(TypeId, usize)> {
        let window = self.window();
        let (ty, word) = match window {
            [b'p', b't', b'r', ..] => (TypeId::PTR, "ptr"),
            [b'i', b'6', b'4', ..] => (TypeId::I64, "i64"),
            [b'i', b'3', b'2', ..] => (TypeId::I32, "i32"),
            [b'i', b'1', b'6', ..] => (TypeId::I16, "i16"),
            [b'i', b'1', ..] => (TypeId::I1, "i1"),
            [b'i', b'8', ..] => (TypeId::I8, "i8"),
            [b'l', ..] if window.starts_with(b"label") => (TypeId::LABEL, "label"),
            [b'v', ..] if window.starts_with(b"void") => (TypeId::VOID, "void"),
            [b'f', ..] if window.starts_with(b"float") => (TypeId::FLOAT, "float"),
            [b'd', ..] if window.starts_with(b"double") => (TypeId::DOUBLE, "double"),
            _ => return None,
        };
        lexer::ends_word(window[word.len()]).then_some((ty, word.len()))
    }

    #[inline(never)]
    fn after_keyword(&mut self, ty: TypeId) -> Result<TypeId> {
        let space = if ty == TypeId::PTR { self.address_space()? } else { 0 };
        let ty = if space == 0 { ty } else { self.cx.ptr_type(space) };
        self.type_suffixes(ty)
    }

    #[inline(never)]
    fn any_type(&mut self) -> Result<TypeId> {
        self.base_type().and_then(|ty| self.type_suffixes(ty))
    }

    fn type_suffixes(&mut self, mut ty: TypeId) -> Result<TypeId> {
        loop {
            if self.at(b'*') || self.at_word("addrspace") {
                let space = self.address_space()?;
                self.expect(b'*')?;
                ty = self.cx.ptr_type(space);
            } else if self.at(b'(') {
                let start = self.start();
                ty = self.nested(|this| this.function_type(ty))?;
                self.checked(ty, start)?;
            } else {
                return Ok(ty);
            }
        }
    }

    /// Any but a [`Self::common_type`].
    fn base_type(&mut self) -> Result<TypeId> {
        let word = self.word();
        let ty = match word {
            "half" => TypeId::HALF,
            "bfloat" => TypeId::BFLOAT,
            "fp128" => TypeId::FP128,
            "metadata" => TypeId::METADATA,
            "token" => TypeId::TOKEN,
            "x86_fp80" | "ppc_fp128" | "x86_amx" | "target" => return Err(self.unsupported_token()),
            "" => return self.nested(Self::compound_type),
            _ => {
                let bits = word.strip_prefix('i').and_then(|bits| bits.parse().ok());
                let bits = bits.ok_or_else(|| self.expected("a type"))?;
                let ty = self.cx.int_type(bits);
                self.cx.check_type(ty).map_err(|error| error.at(self.span()))?;
                ty
            }
        };
        self.skip(word.len());
        Ok(ty)
    }

    fn compound_type(&mut self) -> Result<TypeId> {
        let start = self.start();
        let ty = if self.at(b'%') {
            let name = self.take(Kind::Local, "a type")?;
            let (key, cx) = (self.key_of(&name), &mut self.cx);
            return Ok(self.named_types.refer(key, span_of(&name), || {
                let name = cx.symbol(&name_of(&name));
                cx.named_struct_type(name)
            }));
        } else if let Some((fields, packed)) = self.struct_fields()? {
            self.cx.struct_type(&fields, packed)
        } else if self.eat(b'[') {
            let (len, element) = self.sequence(b']')?;
            self.cx.array_type(element, len)
        } else if self.eat(b'<') {
            if self.at_word("vscale") {
                return Err(self.unsupported_token());
            }
            let (len, element) = self.sequence(b'>')?;
            self.cx.vector_type(element, len)
        } else {
            return Err(self.expected("a type"));
        };
        self.checked(ty, start)
    }

    fn checked(&self, ty: TypeId, start: usize) -> Result<TypeId> {
        self.cx.check_type(ty).map(|()| ty).map_err(|error| error.at(self.span_from(start)))
    }

    fn sequence<T: std::str::FromStr + TryFrom<u32>>(&mut self, close: u8) -> Result<(T, TypeId)> {
        let len = self.integer()?;
        self.expect_word("x")?;
        let element = self.ty()?;
        self.expect(close)?;
        Ok((len, element))
    }

    /// `{ ... }` or `<{ ... }>`, and whether it is the latter.
    fn struct_fields(&mut self) -> Result<Option<(SmallVec<[TypeId; 8]>, bool)>> {
        let packed = self.bump_if(self.at(b'<') && self.peek().kind == Kind::Punct(b'{'));
        if !self.eat(b'{') {
            return Ok(None);
        }
        let mut fields = SmallVec::new();
        self.list(b'}', |this| this.ty().map(|field| fields.push(field)))?;
        if packed {
            self.expect(b'>')?;
        }
        Ok(Some((fields, packed)))
    }

    fn function_type(&mut self, ret: TypeId) -> Result<TypeId> {
        let (mut params, mut variadic) = (Vec::new(), false);
        self.expect(b'(')?;
        self.list(b')', |this| {
            variadic = this.ellipsis()?;
            if !variadic {
                params.push(this.ty()?);
            }
            Ok(())
        })?;
        Ok(self.cx.function_type(ret, &params, variadic))
    }

    /// Takes the `...` that may end a list of parameters.
    pub(super) fn ellipsis(&mut self) -> Result<bool> {
        let found = self.eat_word("...");
        if found && !self.at(b')') { Err(self.expected("`)`")) } else { Ok(found) }
    }

    /// `addrspace(N)`, or zero if there is none.
    #[inline]
    pub(super) fn address_space(&mut self) -> Result<u32> {
        if !self.eat_word("addrspace") {
            return Ok(0);
        }
        self.parenthesized(|this| {
            // The spaces of allocas, of globals and of the program, by the data layout.
            if this.bump_if(
                this.at(b'"')
                    && this.token().kind == Kind::String
                    && matches!(this.token().text, "A" | "G" | "P"),
            ) {
                return Ok(0);
            }
            let (start, space) = (this.start(), this.integer()?);
            if space < 1 << 24 {
                Ok(space)
            } else {
                Err(this.invalid_at(this.span_from(start), "is too large for an address space"))
            }
        })
    }

    /// `%name = type ...`
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let name = self.take(Kind::Local, "the name of a type")?;
        self.expect(b'=')?;
        self.expect_word("type")?;
        let key = self.key_of(&name);
        let is_opaque = self.eat_word("opaque");
        let fields = if is_opaque { None } else { self.struct_fields()? };
        let alias = if is_opaque || fields.is_some() { None } else { Some(self.ty()?) };

        // Other names for types could nest them deeper than the text does.
        let is_shallow = |ty| (1..=super::MAX_NESTING).contains(&self.cx.type_depth(ty));
        if alias.is_some_and(|alias| !is_shallow(alias)) {
            return Err(
                self.invalid_at(span_of(&name), "must name a struct, or a type that has a size")
            );
        }

        let mut was_used = true;
        let ty = self.named_types.define(key, || {
            was_used = false;
            let name = self.cx.symbol(&name_of(&name));
            alias.unwrap_or_else(|| self.cx.named_struct_type(name))
        });
        self.stale_layouts |= was_used;
        let ty = ty.filter(|&ty| alias.is_none_or(|alias| alias == ty));
        let ty = ty.ok_or_else(|| self.invalid_at(span_of(&name), "is defined twice"))?;
        if let Some((fields, packed)) = fields
            && matches!(self.cx[ty], Type::Struct(_))
        {
            self.cx.set_struct_body(ty, &fields, packed);
            self.checked(ty, name.start)?;
        }
        Ok(())
    }

    /// To be called before a size or an alignment is looked up.
    pub(super) fn refresh_layouts(&mut self) {
        if std::mem::take(&mut self.stale_layouts) {
            self.cx.relayout();
        }
    }
}
