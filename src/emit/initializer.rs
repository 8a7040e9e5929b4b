//! Lays a constant out in memory: plain bytes, and the addresses that the loader fills in.

use std::fmt;

use super::{Emitter, alias, variable};
use crate::ir::{Const, ConstId, GlobalId, GlobalKind, Op, Type, TypeId};
use crate::mc::Symbol;
use crate::num::{ApInt, sign_extend};
use crate::{Error, ErrorKind, Result};

/// Past this many bytes, an initializer that is not all zeros is refused rather than spelled out.
const MAX_BYTES: u64 = 1 << 27;

/// The contents of a variable. Bytes that are missing at the end are zero.
#[derive(Debug, Default)]
pub(super) struct Image {
    pub(super) bytes: Vec<u8>,
    /// In ascending order of position.
    pub(super) addresses: Vec<Placed>,
}

#[derive(Debug)]
pub(super) struct Placed {
    pub(super) position: u64,
    /// Less than a pointer's size if the address is truncated.
    pub(super) size: u64,
    pub(super) address: Address,
}

/// An expression that ptxas accepts in an initializer.
#[derive(Clone, Debug)]
pub(super) struct Address {
    base: Base,
    offset: i64,
}

#[derive(Clone, Debug)]
enum Base {
    Symbol(Symbol),
    /// The address of a variable, converted to the generic space.
    Generic(Symbol),
    Number(i64),
}

impl Address {
    /// The value, if no symbol is involved.
    pub(super) fn as_number(&self) -> Option<i64> {
        if let Base::Number(base) = self.base { Some(base.wrapping_add(self.offset)) } else { None }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.base {
            Base::Symbol(name) => write!(f, "{name}")?,
            Base::Generic(name) => write!(f, "generic({name})")?,
            Base::Number(value @ ..0) => write!(f, "{value:#x}")?,
            Base::Number(value) => write!(f, "{value}")?,
        }
        // llc writes `a-4`, which ptxas does not parse. It does parse `a+-4`.
        if self.offset == 0 { Ok(()) } else { write!(f, "+{}", self.offset) }
    }
}

impl Image {
    pub(super) fn write(&mut self, position: u64, bytes: &[u8]) {
        let (start, end) = (position as usize, position as usize + bytes.len());
        self.bytes.resize(end.max(self.bytes.len()), 0);
        self.bytes[start..end].copy_from_slice(bytes);
    }

    fn write_int(&mut self, position: u64, value: &ApInt) {
        let bytes = value.words().iter().flat_map(|word| word.to_le_bytes());
        let bytes: smallvec::SmallVec<[u8; 16]> = bytes.collect();
        self.write(position, &bytes[..value.bits().div_ceil(8) as usize]);
    }
}

impl Emitter<'_> {
    /// LLVM: `bufferAggregateConstant`, which leaves out the padding of odd integers and vectors.
    pub(super) fn image(&self, root: ConstId) -> Result<Image> {
        let cx = self.cx;
        let mut image = Image::default();
        let mut pending = vec![(root, 0)];
        while let Some((constant, position)) = pending.pop() {
            let (ty, size) = (cx[constant].ty, cx.store_size(cx[constant].ty));
            match &cx[constant].kind {
                Const::Zero | Const::Undef | Const::Poison => {}
                // Zeros at the end are left out, unless there is an address.
                kind if position > MAX_BYTES
                    || cx.alloc_size(cx[root].ty) > MAX_BYTES
                        && matches!(kind, Const::Global(_) | Const::Expr { .. }) =>
                {
                    let message = "the initializer is larger than 128 MiB";
                    return Err(Error::new(ErrorKind::TooLarge, message));
                }
                Const::Int(value) => image.write_int(position, value),
                Const::Float(bits) => image.write(position, &bits.to_le_bytes()[..size as usize]),
                Const::Bytes(bytes) => image.write(position, bytes),
                Const::Aggregate(lanes)
                    if cx.is_vector(ty) && !cx.scalar_bits(ty).is_multiple_of(8) =>
                {
                    image.write_int(position, &self.pack_lanes(ty, lanes)?);
                }
                Const::Aggregate(members) => {
                    let offset = |index: usize| match cx[ty] {
                        Type::Vector { element, .. } => cx.store_size(element) * index as u64,
                        Type::Array { element, .. } => cx.alloc_size(element) * index as u64,
                        _ => cx.field_offset(ty, index),
                    };
                    let members = members.iter().enumerate().rev();
                    pending.extend(members.map(|(i, &member)| (member, position + offset(i))));
                }
                Const::Expr { op: Op::BitCast, operands, .. } if !cx.is_ptr(ty) => {
                    pending.push((operands[0], position));
                }
                Const::Global(_) | Const::Expr { .. } | Const::Asm(_) => {
                    let address = self.address(constant)?;
                    match address.as_number().filter(|_| !cx.is_ptr(ty)) {
                        Some(n) => {
                            image.write_int(position, &ApInt::from_i64(cx.scalar_bits(ty), n))
                        }
                        None => image.addresses.push(Placed { position, size, address }),
                    }
                }
            }
        }
        Ok(image)
    }

    /// Lanes that are not whole bytes lie in memory as the bits of one integer.
    fn pack_lanes(&self, ty: TypeId, lanes: &[ConstId]) -> Result<ApInt> {
        let width = self.cx.scalar_bits(ty);
        let mut packed = ApInt::zero(self.cx.size_in_bits(ty) as u32);
        for (index, &lane) in lanes.iter().enumerate() {
            match &self.cx[lane].kind {
                Const::Int(value) => packed.insert_bits(value, index as u32 * width),
                Const::Undef | Const::Poison => {}
                _ => return Err(inexpressible("an address in a lane of less than a byte")),
            }
        }
        Ok(packed)
    }

    /// Reduces a constant expression to a base and an offset. LLVM: `lowerConstantForGV`.
    pub(super) fn address(&self, mut constant: ConstId) -> Result<Address> {
        let cx = self.cx;
        let (mut offset, mut is_generic) = (0i64, false);
        let bits = cx.scalar_bits(cx[constant].ty);
        let mut is_outermost_pointer = true;
        loop {
            let ty = cx[constant].ty;
            if cx.is_ptr(ty) && std::mem::take(&mut is_outermost_pointer) {
                is_generic = cx[ty] == Type::Ptr(0);
            }
            let (op, operands) = match &cx[constant].kind {
                &Const::Global(global) => {
                    return Ok(Address { base: self.base(global, is_generic)?, offset });
                }
                Const::Int(value) => {
                    let value = value.zext_or_trunc(bits).zext_or_trunc(64);
                    let base = Base::Number(value.sext_value());
                    return Ok(Address { base, offset });
                }
                Const::Zero | Const::Undef | Const::Poison => {
                    return Ok(Address { base: Base::Number(0), offset });
                }
                Const::Expr { op, operands, .. } if !cx.is_vector(ty) => (*op, operands),
                _ => return Err(inexpressible("an expression that is not an address")),
            };
            let number = |index: usize| cx.as_int(operands[index])?.to_i64();
            let (next, step) = match op {
                Op::Gep(source) => (0, self.gep_offset(source, ty, &operands[1..])),
                Op::Add if number(0).is_some() => (1, number(0)),
                Op::Add => (0, number(1)),
                Op::Sub => (0, number(1).map(i64::wrapping_neg)),
                // A truncated address cannot be widened again.
                Op::IntToPtr if self.is_widened_expression(ty, operands[0]) => (0, None),
                Op::IntToPtr | Op::PtrToInt | Op::PtrToAddr | Op::Trunc => (0, Some(0)),
                Op::BitCast | Op::AddrSpaceCast => (0, Some(0)),
                _ => (0, None),
            };
            let step = step.ok_or_else(|| inexpressible(&format!("this `{}`", op.keyword())))?;
            offset = offset.wrapping_add(step);
            constant = operands[next];
        }
    }

    fn is_widened_expression(&self, ty: TypeId, operand: ConstId) -> bool {
        let cx = self.cx;
        cx.as_int(operand).is_none() && cx.size_in_bits(cx[operand].ty) < cx.size_in_bits(ty)
    }

    fn base(&self, global: GlobalId, is_generic: bool) -> Result<Base> {
        let cx = self.cx;
        let name = self.names[global].clone();
        let is_alias = cx[global].kind == GlobalKind::Alias;
        let object = if is_alias { alias::aliasee(cx, global).unwrap_or(global) } else { global };
        if cx[object].is_function() {
            return Ok(Base::Symbol(name));
        }
        if !variable::can_be_initialized(cx[object].space) {
            let space = variable::state_space(cx[object].space).unwrap_or("unknown");
            return Err(inexpressible(&format!("the address of `{name}`, in {space} memory,")));
        }
        Ok(if is_generic { Base::Generic(name) } else { Base::Symbol(name) })
    }

    fn gep_offset(&self, source: TypeId, pointer: TypeId, indices: &[ConstId]) -> Option<i64> {
        let cx = self.cx;
        let (mut ty, mut total) = (source, 0i64);
        for (position, &index) in indices.iter().enumerate() {
            let index = cx.as_int(index)?.sext_or_trunc(64).sext_value();
            let outer = ty;
            if position > 0 {
                ty = cx.member_type(outer, index as u64)?;
            }
            total = total.wrapping_add(match cx[outer] {
                Type::Struct(_) if position > 0 => cx.field_offset(outer, index as usize) as i64,
                _ => index.wrapping_mul(cx.alloc_size(ty) as i64),
            });
        }
        Some(sign_extend(u128::from(total as u64), cx.scalar_bits(pointer)) as i64)
    }
}

fn inexpressible(what: &str) -> Error {
    Error::unsupported(format!("{what} cannot be part of a PTX initializer"))
        .help("an initializer holds numbers, and addresses in global or constant memory")
}
