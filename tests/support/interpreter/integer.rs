//! Integer and bit operations on one lane. The caller cuts the result to its width.

use ptxmc::ptx::isa::{Mnemonic, Modifier};

use super::operation::{Kind, Operation, Type};
use super::{Result, sign_extend, truncate};

pub fn compute(
    operation: &Operation<'_>,
    ty: Type,
    raw: [u128; 4],
    carry: &mut bool,
) -> Result<u128> {
    let (bits, has) = (ty.bits, |modifier| operation.has(modifier));
    let [a, b, ..] = raw.map(|value| ty.extend(value));
    let unsigned = truncate(raw[0], bits);
    let amount = (raw[1] as u32).min(bits);
    let product = || a.wrapping_mul(b) >> if has(Modifier::Hi) { bits } else { 0 };
    let mut chain = |left: u128, right: u128, subtracts: bool, takes_carry: bool| {
        let right = (truncate(right, bits) + u128::from(takes_carry && *carry)).cast_signed();
        let result = truncate(left, bits).cast_signed() + if subtracts { -right } else { right };
        if has(Modifier::Cc) {
            *carry = result >> bits != 0;
        }
        result
    };
    let result = match operation.mnemonic {
        _ if has(Modifier::Sat) => return operation.unsupported(),
        Mnemonic::Add | Mnemonic::Addc => {
            chain(raw[0], raw[1], false, operation.mnemonic == Mnemonic::Addc)
        }
        Mnemonic::Sub | Mnemonic::Subc => {
            chain(raw[0], raw[1], true, operation.mnemonic == Mnemonic::Subc)
        }
        Mnemonic::Mul => product(),
        Mnemonic::Mad if has(Modifier::Wide) => product().wrapping_add(raw[2].cast_signed()),
        Mnemonic::Mad | Mnemonic::Madc => {
            chain(product().cast_unsigned(), raw[2], false, operation.mnemonic == Mnemonic::Madc)
        }
        // Division by zero does not trap on a GPU, and code that was speculated may do it.
        Mnemonic::Div => a.checked_div(b).unwrap_or(-1),
        Mnemonic::Rem => a.checked_rem(b).unwrap_or(-1),
        Mnemonic::Abs => a.abs(),
        Mnemonic::Neg => -a,
        Mnemonic::Min if has(Modifier::Relu) => a.min(b).max(0),
        Mnemonic::Max if has(Modifier::Relu) => a.max(b).max(0),
        Mnemonic::Min => a.min(b),
        Mnemonic::Max => a.max(b),
        Mnemonic::And => a & b,
        Mnemonic::Or => a | b,
        Mnemonic::Xor => a ^ b,
        Mnemonic::Not => !a,
        Mnemonic::Shl => a << amount,
        Mnemonic::Shr => a >> amount,
        Mnemonic::ShfL | Mnemonic::ShfR => {
            let amount =
                if has(Modifier::Wrap) { raw[2] as u32 % 32 } else { (raw[2] as u32).min(32) };
            (b << 32 | a) >> if operation.mnemonic == Mnemonic::ShfL { 32 - amount } else { amount }
        }
        Mnemonic::Popc => unsigned.count_ones().into(),
        Mnemonic::Clz => (unsigned.leading_zeros() + bits - 128).into(),
        Mnemonic::Brev => (unsigned.reverse_bits() >> (128 - bits)).cast_signed(),
        Mnemonic::Bfe => {
            match (u32::from(raw[1] as u8).min(bits), u32::from(raw[2] as u8).min(bits)) {
                (_, 0) => 0,
                (start, length) if ty.kind == Kind::Signed => {
                    sign_extend((a >> start).cast_unsigned(), length)
                }
                (start, length) => truncate(unsigned >> start, length).cast_signed(),
            }
        }
        Mnemonic::Bfi => {
            let (start, length) =
                (u32::from(raw[2] as u8).min(bits), u32::from(raw[3] as u8).min(bits));
            let mask = ((1 << length) - 1) << start;
            a << start & mask | b & !mask
        }
        Mnemonic::Prmt if operation.modifiers.len() == 1 => permute(b << 32 | a, raw[2]),
        _ => return operation.unsupported(),
    };
    Ok(result.cast_unsigned())
}

fn permute(bytes: i128, selectors: u128) -> i128 {
    let pick = |index: u32| {
        let selector = selectors >> (4 * index);
        let byte = (bytes >> (8 * (selector & 7))) as i8;
        i128::from((if selector & 8 == 0 { byte } else { byte >> 7 }).cast_unsigned())
            << (8 * index)
    };
    (0..4).map(pick).sum()
}
