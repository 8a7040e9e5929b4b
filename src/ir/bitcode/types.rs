//! The table of types. Typed pointers are read as `ptr`, so no type refers to a later one.

use super::stream::{Fields, malformed, pick};
use super::{Reader, address_space, block};
use crate::ir::TypeId;
use crate::ir::verify::MAX_DEPTH;
use crate::{Error, ErrorKind, Result};

const COUNT: u64 = 1;
const VOID: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
const LABEL: u64 = 5;
const OPAQUE: u64 = 6;
const INTEGER: u64 = 7;
const TYPED_POINTER: u64 = 8;
const HALF: u64 = 10;
const ARRAY: u64 = 11;
const VECTOR: u64 = 12;
const FP128: u64 = 14;
const METADATA: u64 = 16;
const STRUCT: u64 = 18;
const STRUCT_NAME: u64 = 19;
const NAMED_STRUCT: u64 = 20;
const FUNCTION: u64 = 21;
const TOKEN: u64 = 22;
const BFLOAT: u64 = 23;
const POINTER: u64 = 25;

impl Reader<'_> {
    pub(super) fn type_block(&mut self) -> Result<()> {
        let mut name = String::new();
        let mut depths = vec![0; self.types.len()];
        self.each_fields(block::TYPES, |this, code, fields| {
            let members = match code {
                COUNT => return Ok(()),
                STRUCT_NAME => {
                    name = fields.text();
                    return Ok(());
                }
                ARRAY | STRUCT | NAMED_STRUCT | FUNCTION => fields.0.get(1..).unwrap_or_default(),
                _ => &[],
            };
            let depth = members.iter().try_fold(0, |deepest, &member| {
                pick(&depths, member, "type").map(|depth| deepest.max(depth + 1))
            })?;
            if depth > MAX_DEPTH {
                return Err(Error::new(
                    ErrorKind::TooLarge,
                    format!("a type nests deeper than {MAX_DEPTH} levels"),
                ));
            }
            let ty = this.type_record(code, fields, &mut name)?;
            this.module.cx.check_type(ty)?;
            this.types.push(ty);
            depths.push(depth);
            Ok(())
        })
    }

    fn type_record(
        &mut self,
        code: u64,
        mut fields: Fields<'_>,
        name: &mut String,
    ) -> Result<TypeId> {
        let (cx, types) = (&mut self.module.cx, &self.types);
        let list = |fields: Fields<'_>| {
            fields.0.iter().map(|&ty| pick(types, ty, "type")).collect::<Result<Vec<_>>>()
        };
        let narrow = |number| u32::try_from(number).map_err(|_| malformed("a type is too wide"));
        let first = fields.optional();
        Ok(match code {
            VOID => TypeId::VOID,
            LABEL => TypeId::LABEL,
            METADATA => TypeId::METADATA,
            TOKEN => TypeId::TOKEN,
            HALF => TypeId::HALF,
            BFLOAT => TypeId::BFLOAT,
            FLOAT => TypeId::FLOAT,
            DOUBLE => TypeId::DOUBLE,
            FP128 => TypeId::FP128,
            INTEGER => cx.int_type(narrow(first)?),
            POINTER => cx.ptr_type(address_space(first)?),
            TYPED_POINTER => cx.ptr_type(address_space(fields.optional())?),
            ARRAY => cx.array_type(fields.pick(types, "type")?, first),
            VECTOR if fields.0.len() == 1 => {
                cx.vector_type(fields.pick(types, "type")?, narrow(first)?)
            }
            STRUCT => cx.struct_type(&list(fields)?, first != 0),
            FUNCTION => cx.function_type(fields.pick(types, "type")?, &list(fields)?, first != 0),
            NAMED_STRUCT | OPAQUE => {
                let name = cx.symbol(&std::mem::take(name));
                let ty = cx.named_struct_type(name);
                if code == NAMED_STRUCT {
                    cx.set_struct_body(ty, &list(fields)?, first != 0);
                }
                ty
            }
            _ => {
                return Err(Error::unsupported(format!(
                    "the bitcode has a type that NVPTX does not (code {code})"
                )));
            }
        })
    }
}
