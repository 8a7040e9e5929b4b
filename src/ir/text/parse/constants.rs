//! Constants and constant expressions.

use super::inst::plain_op;
use super::{Key, Kind, Parser, lexer, name_of, span_of};
use crate::ir::{Const, ConstId, InlineAsm, Op, Type, TypeId};
use crate::num::{ApInt, Float, FloatKind};
use crate::{Error, Result};

impl Parser<'_> {
    pub(super) fn typed_constant(&mut self) -> Result<ConstId> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    #[inline(never)]
    pub(super) fn constant(&mut self, ty: TypeId) -> Result<ConstId> {
        let is_negative = self.at(b'-');
        if let Some(bits) = self.cx.int_bits(ty)
            && let Some((number, len)) = self.short_number(is_negative.into())
        {
            self.skip(len);
            let value = if is_negative { -i64::from(number) } else { number.into() };
            return Ok(self.cx.const_scalar_int(ty, bits, value));
        }
        self.any_constant(ty)
    }

    #[inline(never)]
    fn any_constant(&mut self, ty: TypeId) -> Result<ConstId> {
        let start = self.start();
        let constant = match self.byte() {
            b'0'..=b'9' | b'-' | b'+' => self.number(ty)?,
            b'@' => self.global_address(ty)?,
            _ => self.nested(|this| this.compound_constant(ty))?,
        };
        let actual = self.cx[constant].ty;
        if actual == ty {
            Ok(constant)
        } else {
            Err(self.wrong_type(self.span_from(start), actual, ty))
        }
    }

    fn global_address(&mut self, ty: TypeId) -> Result<ConstId> {
        let known =
            |this: &Self, name| this.globals.get(Key::named(this.cx.symbols.find(name)?)).copied();
        let from = self.start() + 1;
        if lexer::starts_word(self.window()[1])
            && let end = lexer::name_end(self.text.as_bytes(), from)
            && let Some(entry) = known(self, &self.text[from..end])
        {
            self.skip_to(end);
            return Ok(self.cx[entry.value].address);
        }
        let name = self.eat_kind(Kind::Global).ok_or_else(|| self.not_of_type(ty))?;
        let (key, space) = (self.key_of(&name), self.cx.address_space(ty).unwrap_or(0));
        let reserve = || self.cx.reserve_global(&name_of(&name), space);
        let global = self.globals.refer(key, span_of(&name), reserve);
        Ok(self.cx[global].address)
    }

    fn number(&mut self, ty: TypeId) -> Result<ConstId> {
        let token = self.token();
        let text = if token.kind == Kind::Label { "" } else { token.text };
        if let Some(&known) = self.numbers.get(&(ty, text)) {
            self.skip_to(token.end);
            return Ok(known);
        }
        let kind = match self.cx.int_bits(ty) {
            Some(bits) => integer_literal(bits, text).map(Const::Int),
            None => {
                self.cx.float_kind(ty).and_then(|kind| float_literal(kind, text)).map(Const::Float)
            }
        };
        let kind = kind.ok_or_else(|| self.not_of_type(ty))?;
        self.skip_to(token.end);
        let constant = self.cx.intern_const(ty, kind);
        // Code repeats its numbers, where a table in an initializer would only fill the map.
        if self.depth == 0 {
            self.numbers.insert((ty, text), constant);
        }
        Ok(constant)
    }

    fn not_of_type(&self, ty: TypeId) -> Error {
        self.expected(&format!("a value of type `{}`", self.cx.display_type(ty)))
    }

    fn compound_constant(&mut self, ty: TypeId) -> Result<ConstId> {
        let has_values = self.cx.is_value_type(ty) && ty != TypeId::TOKEN;
        let word = self.word();
        let constant = match word {
            "true" => self.cx.const_bool(true),
            "false" => self.cx.const_bool(false),
            "null" if self.cx.is_ptr(ty) => self.cx.const_zero(ty),
            "none" if ty == TypeId::TOKEN => self.cx.const_zero(ty),
            "zeroinitializer" if has_values => self.cx.const_zero(ty),
            "undef" if has_values => self.cx.const_undef(ty),
            "poison" if has_values => self.cx.const_poison(ty),
            "c" => {
                self.bump();
                let string = self.take(Kind::String, "a string")?;
                let bytes = lexer::unescape(&self.source[string.start + 1..string.end - 1]);
                return Ok(self.cx.const_bytes(&bytes));
            }
            "splat" if self.cx.is_vector(ty) => {
                self.bump();
                let lane = self.parenthesized(|this| this.member(Some(this.cx.scalar_type(ty))))?;
                return Ok(self.cx.const_splat(ty, lane));
            }
            "blockaddress" => {
                self.bump();
                return self.block_address(ty);
            }
            // PTX has neither a dynamic linker nor checks of control flow.
            "dso_local_equivalent" | "no_cfi" => {
                self.bump();
                return self.constant(ty);
            }
            "ptrauth" => return Err(self.unsupported_token()),
            "" => return self.aggregate(ty),
            _ if word.starts_with("u0x") || word.starts_with("s0x") => return self.number(ty),
            _ => return self.expression(ty),
        };
        self.skip(word.len());
        Ok(constant)
    }

    fn member(&mut self, expected: Option<TypeId>) -> Result<ConstId> {
        let start = self.start();
        let member = self.typed_constant()?;
        match expected {
            Some(ty) if ty != self.cx[member].ty => {
                Err(self.wrong_type(self.span_from(start), self.cx[member].ty, ty))
            }
            _ => Ok(member),
        }
    }

    fn aggregate(&mut self, ty: TypeId) -> Result<ConstId> {
        let start = self.start();
        let packed = self.cx.struct_body(ty).is_some_and(|body| body.packed);
        let shape = self.cx[ty];
        let close = match shape {
            Type::Array { .. } if self.eat(b'[') => b']',
            Type::Vector { .. } if self.eat(b'<') => b'>',
            Type::Struct(_) if (!packed || self.eat(b'<')) && self.eat(b'{') => b'}',
            _ => return Err(self.not_of_type(ty)),
        };
        let mut members = Vec::new();
        self.list(close, |this| {
            let expected = this.cx.member_type(ty, members.len() as u64);
            this.member(expected).map(|member| members.push(member))
        })?;
        if packed {
            self.expect(b'>')?;
        }
        let count = self.cx.member_count(ty);
        if members.len() as u64 != count {
            let message = format!("expected {count} members, found {}", members.len());
            return Err(Error::invalid(message).at(self.span_from(start)));
        }
        Ok(self.cx.const_aggregate(ty, &members))
    }

    pub(super) fn expression(&mut self, expected: TypeId) -> Result<ConstId> {
        let start = self.start();
        let op = match self.word() {
            "getelementptr" => Op::Gep(TypeId::VOID),
            word => plain_op(word).ok_or_else(|| self.not_of_type(expected))?,
        };
        if !op.is_constant_expression() {
            return Err(self.invalid_at(self.span(), "is not allowed in a constant by LLVM 22"));
        }
        self.bump();
        let flags = self.flags(op.allowed_flags());
        if self.eat_word("inrange") {
            self.expect(b'(')?;
            self.collect(b')', Self::integer::<i64>)?;
        }
        self.expect(b'(')?;
        let (op, operands, ty) = if op.is_cast() {
            let operand = self.typed_constant()?;
            self.expect_word("to")?;
            let ty = self.ty()?;
            self.expect(b')')?;
            (op, vec![operand], Some(ty))
        } else {
            let op = if let Op::Gep(_) = op { Op::Gep(self.type_then_comma()?) } else { op };
            let operands = self.collect(b')', |this| {
                this.eat_word("inrange");
                this.typed_constant()
            })?;
            (op, operands, None)
        };
        self.refresh_layouts();
        self.cx
            .checked_const_expr(op, flags, ty, &operands)
            .map_err(|error| error.at(self.span_from(start)))
    }

    /// What follows `asm` in a call.
    pub(super) fn inline_asm(&mut self) -> Result<ConstId> {
        let side_effects = self.eat_word("sideeffect");
        let align_stack = self.eat_word("alignstack");
        self.eat_word("inteldialect");
        self.eat_word("unwind");
        let text = self.symbol()?;
        self.expect(b',')?;
        let constraints = self.symbol()?;
        Ok(self.cx.const_asm(InlineAsm { text, constraints, side_effects, align_stack }))
    }
}

/// A literal that is too wide wraps, as in LLVM.
fn integer_literal(bits: u32, text: &str) -> Option<ApInt> {
    if let Ok(value) = text.parse::<i64>() {
        return Some(ApInt::from_i64(bits, value));
    }
    let hex = |digits: &str| {
        ApInt::from_str_radix(u32::try_from(digits.len() * 4).ok()?.max(1), digits, 16)
    };
    match text.split_at_checked(3) {
        Some(("u0x", digits)) => Some(hex(digits)?.zext_or_trunc(bits)),
        Some(("s0x", digits)) => {
            let value = hex(digits)?;
            Some(value.trunc(value.active_bits().max(1)).sext_or_trunc(bits))
        }
        _ => ApInt::from_str_radix(bits, text, 10),
    }
}

/// Unless a letter after `0x` names the format, a literal is a double that must convert exactly.
fn float_literal(kind: FloatKind, text: &str) -> Option<u128> {
    let double = match text.strip_prefix("0x") {
        Some(digits) => match (digits.split_at_checked(1)?, kind) {
            (("H", digits), FloatKind::Half) | (("R", digits), FloatKind::BFloat) => {
                return u16::from_str_radix(digits, 16).ok().map(u128::from);
            }
            (("L", digits), FloatKind::Quad) => {
                return u128::from_str_radix(digits, 16).ok().map(|bits| bits.rotate_left(64));
            }
            _ => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        },
        None => text.parse().ok().filter(|_| text.contains('.'))?,
    };
    let bits = u128::from(double.to_bits());
    match kind {
        FloatKind::Double => Some(bits),
        FloatKind::Quad => None,
        // Converting would make a signalling NaN quiet.
        _ if double.is_nan() => {
            let dropped = FloatKind::Double.precision() - kind.precision();
            let payload = bits & ((1 << 52) - 1);
            let sign = bits >> 63 << (kind.bits() - 1);
            (payload.trailing_zeros() >= dropped)
                .then(|| sign | Float::infinity(kind).to_bits() | payload >> dropped)
        }
        FloatKind::Single => {
            let single = double as f32;
            (f64::from(single) == double).then(|| single.to_bits().into())
        }
        _ => {
            let value = Float::from_f64(kind, double);
            (value.to_f64() == double).then(|| value.to_bits())
        }
    }
}
