//! Constants. A record may refer to later ones, so each is worked out when it is first needed.

use super::stream::{Fields, decode_signed, malformed, pick};
use super::{Reader, attrs, block, inst};
use crate::ir::verify::MAX_DEPTH;
use crate::ir::{Const, ConstId, Flags, InlineAsm, Op, Type, TypeId, Value};
use crate::num::ApInt;
use crate::{Error, ErrorKind, Result};

const SET_TYPE: u64 = 1;
const NULL: u64 = 2;
const UNDEF: u64 = 3;
const INTEGER: u64 = 4;
const WIDE_INTEGER: u64 = 5;
const FLOAT: u64 = 6;
const AGGREGATE: u64 = 7;
const STRING: u64 = 8;
const C_STRING: u64 = 9;
const BINARY: u64 = 10;
const CAST: u64 = 11;
const OLD_GEP: u64 = 12;
const OLD_INBOUNDS_GEP: u64 = 20;
const BLOCK_ADDRESS: u64 = 21;
const DATA: u64 = 22;
const OLDER_ASM: u64 = 23;
const OLD_RANGED_GEP: u64 = 24;
const POISON: u64 = 26;
const LOCAL_EQUIVALENT: u64 = 27;
const OLD_ASM: u64 = 28;
const NO_CFI: u64 = 29;
const ASM: u64 = 30;
const RANGED_GEP: u64 = 31;
const GEP: u64 = 32;

/// What a value number stands for.
#[derive(Clone, Copy)]
pub(super) enum ValueEntry {
    /// With the depth to which a constant nests.
    Known(Value, u8),
    /// A record whose operands are this range of [`Reader::constant_operands`].
    Pending { ty: TypeId, code: u64, start: usize, end: usize },
}

impl Reader<'_> {
    pub(super) fn constant_block(&mut self) -> Result<()> {
        let mut ty = TypeId::I32;
        self.each_fields(block::CONSTANTS, |this, code, mut fields| {
            if code == SET_TYPE {
                ty = fields.pick(&this.types, "type")?;
            } else {
                let start = this.constant_operands.len();
                this.constant_operands.extend(fields.0);
                this.values.push(ValueEntry::Pending {
                    ty,
                    code,
                    start,
                    end: this.constant_operands.len(),
                });
            }
            Ok(())
        })
    }

    pub(super) fn constant(&mut self, number: u64) -> Result<ConstId> {
        self.value(number)?.as_const().ok_or_else(|| malformed("a value is not a constant"))
    }

    /// A value whose record has been read.
    #[inline]
    pub(super) fn value(&mut self, number: u64) -> Result<Value> {
        self.nested_value(number, 0).map(|(value, _)| value)
    }

    fn nested_value(&mut self, number: u64, level: usize) -> Result<(Value, u8)> {
        let (ty, code, operands) = match pick(&self.values, number, "value")? {
            ValueEntry::Known(value, depth) => return Ok((value, depth)),
            ValueEntry::Pending { ty, code, start, end } => (
                ty,
                code,
                smallvec::SmallVec::<[u64; 8]>::from_slice(&self.constant_operands[start..end]),
            ),
        };
        let mut depth = 0;
        let mut member = |this: &mut Self, number| {
            let too_deep = || {
                Error::new(
                    ErrorKind::TooLarge,
                    format!("a constant nests deeper than {MAX_DEPTH} levels"),
                )
            };
            let (value, nested) = if level < MAX_DEPTH {
                this.nested_value(number, level + 1)?
            } else {
                return Err(too_deep());
            };
            depth = depth.max(nested + 1);
            let constant = value.as_const().ok_or_else(|| malformed("a value is not a constant"));
            if usize::from(depth) > MAX_DEPTH { Err(too_deep()) } else { constant }
        };
        let constant = self.constant_record(ty, code, Fields(&operands), &mut member)?;
        if self.module.cx[constant].ty != ty || !self.module.cx.is_value_type(ty) {
            return Err(malformed("a constant has the wrong type"));
        }
        self.values[number as usize] = ValueEntry::Known(constant.into(), depth);
        Ok((constant.into(), depth))
    }

    fn constant_record(
        &mut self,
        ty: TypeId,
        code: u64,
        mut fields: Fields<'_>,
        member: &mut dyn FnMut(&mut Self, u64) -> Result<ConstId>,
    ) -> Result<ConstId> {
        let cx = &mut self.module.cx;
        let scalar = cx.scalar_type(ty);
        Ok(match code {
            NULL => cx.const_zero(ty),
            UNDEF => cx.const_undef(ty),
            POISON => cx.const_poison(ty),
            INTEGER if cx.is_int(scalar) => cx.const_int(ty, fields.signed()?),
            WIDE_INTEGER if cx.is_int(scalar) => {
                let lane = cx.const_apint(wide_integer(cx.scalar_bits(ty), fields));
                cx.const_splat(ty, lane)
            }
            FLOAT if cx.is_float(scalar) => {
                let bits = u128::from(fields.next()?) | u128::from(fields.optional()) << 64;
                cx.const_float(ty, bits & crate::num::low_mask(cx.scalar_bits(ty)))
            }
            STRING | C_STRING => cx.const_bytes(
                &[&fields.bytes()[..], &[0][..usize::from(code == C_STRING)]].concat(),
            ),
            DATA => {
                let element = cx
                    .member_type(ty, 0)
                    .filter(|&element| cx.is_int(element) || cx.is_float(element));
                let element = element.ok_or_else(|| malformed("an array of numbers"))?;
                let bits = cx.scalar_bits(element);
                let members: Vec<_> = fields
                    .0
                    .iter()
                    .map(|&word| {
                        let value = ApInt::new(bits, word);
                        cx.intern_const(
                            element,
                            if cx.is_int(element) {
                                Const::Int(value)
                            } else {
                                Const::Float(value.low_u128())
                            },
                        )
                    })
                    .collect();
                self.aggregate(ty, &members)?
            }
            AGGREGATE => {
                let members = fields
                    .0
                    .iter()
                    .map(|&number| member(self, number))
                    .collect::<Result<Vec<_>>>()?;
                self.aggregate(ty, &members)?
            }
            BLOCK_ADDRESS if cx.is_ptr(ty) => {
                cx.block_address(ty, (fields.take(3)?.0[2] as u32).wrapping_add(1))
            }
            LOCAL_EQUIVALENT | NO_CFI => member(self, fields.take(2)?.0[1])?,
            ASM | OLD_ASM | OLDER_ASM => {
                fields.take(u64::from(code == ASM))?;
                let flags = fields.next()?;
                let mut string = || {
                    fields
                        .next()
                        .and_then(|len| fields.take(len))
                        .map(|text| cx.symbol(&text.text()))
                };
                let (text, constraints) = (string()?, string()?);
                cx.const_asm(InlineAsm {
                    text,
                    constraints,
                    side_effects: flags & 1 != 0,
                    align_stack: flags & 2 != 0,
                })
            }
            _ => {
                let (op, flags, numbers) = self.expression(code, fields)?;
                let operands = numbers
                    .into_iter()
                    .map(|number| member(self, number))
                    .collect::<Result<Vec<_>>>()?;
                self.module.cx.checked_const_expr(
                    op,
                    flags,
                    op.is_cast().then_some(ty),
                    &operands,
                )?
            }
        })
    }

    fn aggregate(&mut self, ty: TypeId, members: &[ConstId]) -> Result<ConstId> {
        let cx = &mut self.module.cx;
        let fits = matches!(cx[ty], Type::Struct(_) | Type::Array { .. } | Type::Vector { .. })
            && cx.member_count(ty) == members.len() as u64
            && members
                .iter()
                .zip(0..)
                .all(|(&member, index)| cx.member_type(ty, index) == Some(cx[member].ty));
        if fits {
            Ok(cx.const_aggregate(ty, members))
        } else {
            Err(malformed("a constant's members do not fit its type"))
        }
    }

    /// The operation of a constant expression, its flags, and the numbers of its operands.
    fn expression(&self, code: u64, mut fields: Fields<'_>) -> Result<(Op, Flags, Vec<u64>)> {
        let (op, flags, operands) = match code {
            CAST => (fields.pick(&inst::CASTS, "cast")?, 0, fields.take(2)?.0[1..].to_vec()),
            BINARY => {
                let (op, operands) = (fields.pick(&inst::INT_OPS, "operator")?, fields.take(2)?);
                (op, fields.optional(), operands.0.to_vec())
            }
            GEP | RANGED_GEP | OLD_GEP | OLD_INBOUNDS_GEP | OLD_RANGED_GEP => {
                let source = fields.pick(&self.types, "type")?;
                let flags = match code {
                    GEP | RANGED_GEP => fields.next()?,
                    OLD_RANGED_GEP => fields.next()? & 1,
                    _ => u64::from(code == OLD_INBOUNDS_GEP),
                };
                if code == RANGED_GEP {
                    attrs::range(&mut fields)?;
                }
                (Op::Gep(source), flags, fields.0.iter().copied().skip(1).step_by(2).collect())
            }
            _ => {
                return Err(Error::unsupported(format!(
                    "the bitcode has a kind of constant that is not supported (code {code})"
                )));
            }
        };
        if !op.is_constant_expression() {
            return Err(Error::unsupported(format!(
                "`{}` is not allowed in a constant by LLVM 22",
                op.keyword()
            )));
        }
        Ok((op, inst::flags(op, flags), operands))
    }
}

/// An integer from its words, lowest first, each encoded as a signed number.
pub(super) fn wide_integer(bits: u32, words: Fields<'_>) -> ApInt {
    let words: Vec<_> = words.0.iter().map(|&word| decode_signed(word) as u64).collect();
    ApInt::from_words(bits, &words)
}
