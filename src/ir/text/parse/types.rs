//! Types and their definitions. Typed pointers are read as `ptr`.

use smallvec::SmallVec;

use super::{Key, Kind, Parser, span_of};
use crate::Result;
use crate::ir::{Type, TypeId};

impl Parser<'_> {
    #[inline]
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let ty = self.base_type()?;
        let has_suffix = self.at(b'*') || self.at(b'(') || self.word() == "addrspace";
        if has_suffix { self.type_suffixes(ty) } else { Ok(ty) }
    }

    fn type_suffixes(&mut self, mut ty: TypeId) -> Result<TypeId> {
        loop {
            if self.at(b'*') || self.word() == "addrspace" {
                let space = self.address_space()?;
                self.expect(b'*')?;
                ty = self.cx.ptr_type(space);
            } else if self.at(b'(') {
                let start = self.token.start;
                ty = self.nested(|this| this.function_type(ty))?;
                self.checked(ty, start)?;
            } else {
                return Ok(ty);
            }
        }
    }

    fn base_type(&mut self) -> Result<TypeId> {
        let ty = match self.word() {
            "ptr" => {
                self.bump();
                let space = self.address_space()?;
                return Ok(self.cx.ptr_type(space));
            }
            "i64" => TypeId::I64,
            "i32" => TypeId::I32,
            "i8" => TypeId::I8,
            "i1" => TypeId::I1,
            "void" => TypeId::VOID,
            "float" => TypeId::FLOAT,
            "double" => TypeId::DOUBLE,
            "half" => TypeId::HALF,
            "bfloat" => TypeId::BFLOAT,
            "fp128" => TypeId::FP128,
            "label" => TypeId::LABEL,
            "metadata" => TypeId::METADATA,
            "token" => TypeId::TOKEN,
            "x86_fp80" | "ppc_fp128" | "x86_amx" | "target" => return Err(self.unsupported_token()),
            "" => return self.nested(Self::compound_type),
            word => {
                let bits = word.strip_prefix('i').and_then(|bits| bits.parse().ok());
                let bits = bits.ok_or_else(|| self.expected("a type"))?;
                let ty = self.cx.int_type(bits);
                self.cx.check_type(ty).map_err(|error| error.at(self.span()))?;
                ty
            }
        };
        self.bump();
        Ok(ty)
    }

    fn compound_type(&mut self) -> Result<TypeId> {
        let start = self.token.start;
        let ty = if self.token.kind == Kind::Local {
            let (key, span, cx) = (Key::of(&self.token), self.span(), &mut self.cx);
            let ty = self.named_types.refer(key, span, |key| {
                let name = cx.symbol(key.name());
                cx.named_struct_type(name)
            });
            self.bump();
            return Ok(ty);
        } else if let Some((fields, packed)) = self.struct_fields()? {
            self.cx.struct_type(&fields, packed)
        } else if self.eat(b'[') {
            let (len, element) = self.sequence(b']')?;
            self.cx.array_type(element, len)
        } else if self.eat(b'<') {
            if self.word() == "vscale" {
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

    fn sequence<T: std::str::FromStr>(&mut self, close: u8) -> Result<(T, TypeId)> {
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
                this.token.kind == Kind::String && matches!(this.token.text, "A" | "G" | "P"),
            ) {
                return Ok(0);
            }
            let (span, space) = (this.span(), this.integer()?);
            if space < 1 << 24 {
                Ok(space)
            } else {
                Err(this.invalid_at(span, "is too large for an address space"))
            }
        })
    }

    /// `%name = type ...`
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let name = self.take(Kind::Local, "the name of a type")?;
        self.expect(b'=')?;
        self.expect_word("type")?;
        let key = Key::of(&name);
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
        let ty = self.named_types.define(key, |key| {
            was_used = false;
            let name = self.cx.symbol(key.name());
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
