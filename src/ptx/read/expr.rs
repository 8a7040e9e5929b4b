//! Literals, constant expressions and initializers. Expressions are folded as they are read.

use super::lexer::Kind;
use super::parser::Parser;
use crate::ptx::{Constant, Initializer};
use crate::{Error, Result, Span};

/// The one constant that PTX predefines.
pub(super) const WARP_SIZE: &str = "WARP_SZ";

/// The binary operators with their precedence, longer spellings first.
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1),
    ("&&", 2),
    ("==", 6),
    ("!=", 6),
    ("<=", 7),
    (">=", 7),
    ("<<", 8),
    (">>", 8),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];

/// A constant, and whether it counts as `.u64`.
#[derive(Clone, Copy)]
struct Value(Constant, bool);

impl Value {
    fn signed(value: impl Into<i64>) -> Self {
        Self(Constant::Int(value.into()), false)
    }

    fn float(self) -> Option<f64> {
        match self.0 {
            Constant::Int(_) => None,
            Constant::F32(bits) => Some(f32::from_bits(bits).into()),
            Constant::F64(bits) => Some(f64::from_bits(bits)),
        }
    }
}

fn literal(text: &str) -> Option<Value> {
    let int = |digits: &str, radix| {
        let bare = digits.strip_suffix('U').unwrap_or(digits);
        let value = u64::from_str_radix(bare, radix).ok()?.cast_signed();
        Some(Value(Constant::Int(value), value < 0 || bare.len() < digits.len()))
    };
    let float = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => return int(&text[2..], 16),
        [b'0', b'b' | b'B', ..] => return int(&text[2..], 2),
        [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 => {
            Constant::F32(u32::from_str_radix(&text[2..], 16).ok()?)
        }
        [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => {
            Constant::F64(u64::from_str_radix(&text[2..], 16).ok()?)
        }
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
            Constant::F64(text.parse::<f64>().ok()?.to_bits())
        }
        [b'0', ..] => return int(text, 8),
        _ => return int(text, 10),
    };
    Some(Value(float, false))
}

fn unary(operator: u8, value: Value) -> Option<Value> {
    Some(match (operator, value.0) {
        (b'+', _) => value,
        (b'-', Constant::Int(int)) => Value(Constant::Int(int.wrapping_neg()), value.1),
        (b'-', Constant::F64(bits)) => Value(Constant::F64(bits ^ 1 << 63), false),
        (b'!', Constant::Int(int)) => Value::signed(int == 0),
        (b'~', Constant::Int(int)) => Value(Constant::Int(!int), true),
        _ => return None,
    })
}

fn compare<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<Value> {
    Some(Value::signed(match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        "<=" => a <= b,
        ">" => a > b,
        ">=" => a >= b,
        _ => return None,
    }))
}

fn binary(operator: &str, lhs: Value, rhs: Value) -> Option<Value> {
    let (Constant::Int(a), Constant::Int(b)) = (lhs.0, rhs.0) else {
        let (a, b) = (lhs.float()?, rhs.float()?);
        let result = match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => a / b,
            _ => return compare(operator, a, b),
        };
        return Some(Value(Constant::F64(result.to_bits()), false));
    };
    let (ua, ub) = (a.cast_unsigned(), b.cast_unsigned());
    let unsigned = lhs.1 || rhs.1;
    let (result, unsigned) = match operator {
        "+" => (a.wrapping_add(b), unsigned),
        "-" => (a.wrapping_sub(b), unsigned),
        "*" => (a.wrapping_mul(b), unsigned),
        "/" if unsigned => (ua.checked_div(ub)?.cast_signed(), true),
        "/" => (a.checked_div(b)?, false),
        "%" => (ua.checked_rem(ub)?.cast_signed(), false),
        "<<" => (a.wrapping_shl(b as u32), lhs.1),
        ">>" if lhs.1 => (ua.wrapping_shr(b as u32).cast_signed(), true),
        ">>" => (a.wrapping_shr(b as u32), false),
        "&" => (a & b, true),
        "|" => (a | b, true),
        "^" => (a ^ b, true),
        "&&" => ((a != 0 && b != 0).into(), false),
        "||" => ((a != 0 || b != 0).into(), false),
        _ if unsigned => return compare(operator, ua, ub),
        _ => return compare(operator, a, b),
    };
    Some(Value(Constant::Int(result), unsigned))
}

impl<'a> Parser<'a> {
    pub(super) fn constant(&mut self) -> Result<Constant> {
        self.conditional().map(|value| value.0)
    }

    /// An expression with an integer value.
    pub(super) fn integer(&mut self) -> Result<i64> {
        let start = self.token.start;
        match self.constant()? {
            Constant::Int(value) => Ok(value),
            _ => Err(Error::invalid("expected an integer").at(Span::new(start, self.last_end))),
        }
    }

    /// An integer literal, where an operator would be something else, as in `%r<4>`.
    pub(super) fn integer_literal(&mut self) -> Result<i64> {
        match (self.token.kind == Kind::Number).then(|| literal(self.text())).flatten() {
            Some(Value(Constant::Int(value), _)) => {
                self.advance();
                Ok(value)
            }
            _ => Err(self.unexpected("an integer")),
        }
    }

    /// What is added to a name: `+4`, `+-4`, or nothing.
    pub(super) fn offset(&mut self) -> Result<i64> {
        if self.eat(b'+') { self.integer() } else { Ok(0) }
    }

    fn conditional(&mut self) -> Result<Value> {
        let condition = self.operation(0)?;
        if !self.eat(b'?') {
            return Ok(condition);
        }
        let then = self.nested(Self::conditional)?;
        self.expect(b':')?;
        let otherwise = self.nested(Self::conditional)?;
        let chosen = if condition.0 == Constant::Int(0) { otherwise } else { then };
        Ok(Value(chosen.0, then.1 || otherwise.1))
    }

    /// An expression whose operators all bind more tightly than `floor`.
    fn operation(&mut self, floor: u8) -> Result<Value> {
        let start = self.token.start;
        let mut lhs = self.primary()?;
        while let Some((operator, precedence)) = self.operator().filter(|row| row.1 > floor) {
            operator.bytes().for_each(|_| self.advance());
            let rhs = self.operation(precedence)?;
            lhs = binary(operator, lhs, rhs).ok_or_else(|| self.undefined(start))?;
        }
        Ok(lhs)
    }

    fn operator(&self) -> Option<(&'static str, u8)> {
        match self.token.kind {
            Kind::Punct(b',' | b';' | b']' | b'}') => None,
            Kind::Punct(_) => {
                let rest = &self.source[self.token.start..];
                OPERATORS.into_iter().find(|row| rest.starts_with(row.0))
            }
            _ => None,
        }
    }

    fn primary(&mut self) -> Result<Value> {
        let start = self.token.start;
        match self.token.kind {
            Kind::Number | Kind::Directive => {
                let value = literal(self.text()).ok_or_else(|| self.unexpected("a number"))?;
                self.advance();
                Ok(value)
            }
            Kind::Punct(operator @ (b'+' | b'-' | b'!' | b'~')) => {
                self.advance();
                unary(operator, self.nested(Self::primary)?).ok_or_else(|| self.undefined(start))
            }
            Kind::Punct(b'(') => {
                self.advance();
                let unsigned = self.eat_text(".u64");
                if unsigned || self.eat_text(".s64") {
                    self.expect(b')')?;
                    return Ok(Value(self.nested(Self::primary)?.0, unsigned));
                }
                let value = self.nested(Self::conditional)?;
                self.expect(b')').map(|()| value)
            }
            Kind::Word if self.text() == WARP_SIZE => {
                self.advance();
                Ok(Value::signed(32))
            }
            _ => Err(self.unexpected("a value")),
        }
    }

    fn undefined(&self, start: usize) -> Error {
        Error::invalid("this expression has no value").at(Span::new(start, self.last_end))
    }

    pub(super) fn initializer(&mut self) -> Result<Initializer<'a>> {
        if self.eat(b'{') {
            return self.nested(|p| p.list(b'}', Self::initializer)).map(Initializer::List);
        }
        if self.token.kind == Kind::Word && self.text() != WARP_SIZE {
            return self.symbolic();
        }
        let constant = self.constant()?;
        let (Constant::Int(mask), true) = (constant, self.at(b'(')) else {
            return Ok(Initializer::Constant(constant));
        };
        self.advance();
        let mask = mask.cast_unsigned();
        let masked = match self.nested(Self::initializer)? {
            Initializer::Address { name, offset, generic, .. } => {
                Initializer::Address { name, offset, generic, mask: Some(mask) }
            }
            Initializer::Constant(Constant::Int(value)) => {
                let byte = (value.cast_unsigned() & mask).wrapping_shr(mask.trailing_zeros());
                Initializer::Constant(Constant::Int(byte.cast_signed()))
            }
            _ => return Err(Error::invalid("a mask takes an address").at(self.token.span())),
        };
        self.expect(b')').map(|()| masked)
    }

    /// A value in a section, where the name of a section is an address too.
    pub(super) fn datum(&mut self) -> Result<Initializer<'a>> {
        match self.token.kind {
            Kind::Word | Kind::Directive => self.symbolic(),
            _ => self.constant().map(Initializer::Constant),
        }
    }

    fn symbolic(&mut self) -> Result<Initializer<'a>> {
        let mut name = self.take();
        let generic = name == "generic" && self.eat(b'(');
        if generic {
            name = self.name("a variable")?;
            self.expect(b')')?;
        } else if self.eat(b'=') {
            if !matches!(self.token.kind, Kind::Word | Kind::Number) {
                return Err(self.unexpected("the value of the field"));
            }
            return Ok(Initializer::Field(name, self.take()));
        } else if self.eat(b'-') {
            return Ok(Initializer::Difference(name, self.name("a label")?));
        }
        Ok(Initializer::Address { name, offset: self.offset()?, generic, mask: None })
    }
}
