//! What NVPTX's instructions and addressing modes cost, as LLVM's `TargetTransformInfo` answers for it.

use super::gep::{self, Step};
use crate::ir::{Func, InstId, Intrinsic, Op, TypeId, Value};

/// `[global + offset + register + scale * register]`. LLVM: `TargetLowering::AddrMode`.
#[derive(Clone, Copy, Default)]
pub(super) struct AddressMode {
    pub(super) has_global: bool,
    pub(super) offset: i64,
    pub(super) has_register: bool,
    pub(super) scale: i64,
}

impl AddressMode {
    /// PTX has `[variable]` and `[register + offset]`. LLVM: `NVPTXTargetLowering::isLegalAddressingMode`.
    pub(super) fn is_legal(self) -> bool {
        if self.has_global {
            return self.offset == 0 && !self.has_register && self.scale == 0;
        }
        is_legal_offset(self.offset) && (self.scale == 0 || self.scale == 1 && !self.has_register)
    }
}

pub(super) fn is_legal_offset(offset: i64) -> bool {
    i32::try_from(offset).is_ok()
}

/// Whether a register has just this width. LLVM: `DataLayout::isLegalInteger`.
pub(super) fn is_native_width(bits: u32) -> bool {
    matches!(bits, 16 | 32 | 64)
}

/// Whether a `getelementptr` fits into the access that uses it. LLVM: `getGEPCost`.
pub(super) fn is_free_address(f: Func, inst: InstId) -> bool {
    let Op::Gep(source) = f[inst].op else { return false };
    let mut base = f.operand(inst, 0);
    for _ in 0..8 {
        let is_cast = matches!(f.op_of(base), Some(Op::AddrSpaceCast | Op::BitCast));
        if !is_cast && !gep::has_zero_indices(f, base) {
            break;
        }
        base = f.operand_of(base, 0);
    }
    let has_global = f.as_global(base).is_some();
    let mut mode = AddressMode { has_global, has_register: !has_global, ..AddressMode::default() };
    for step in gep::steps(f, source, &f.operands(inst)[1..]) {
        mode.offset = mode.offset.wrapping_add(match step {
            Step::Field(offset) => offset as i64,
            Step::Scaled(index, stride) => match f.splat_int(index) {
                Some(index) => index.sext_or_trunc(64).sext_value().wrapping_mul(stride as i64),
                None => return false,
            },
        });
    }
    mode.is_legal()
}

/// The registers that a value of the type takes.
fn register_count(f: Func, ty: TypeId) -> u32 {
    let (bits, lanes) = (f.cx.scalar_bits(ty), f.cx.vector_len(ty).unwrap_or(1));
    let per_register = if matches!(bits, 8 | 16) { 32 / bits } else { 1 };
    lanes.div_ceil(per_register).saturating_mul(bits.div_ceil(64).max(1))
}

/// LLVM: `getInstructionCost` for `TCK_SizeAndLatency`, of an instruction that does not touch memory.
pub(super) fn size_and_latency(f: Func, inst: InstId) -> u32 {
    let (op, ty) = (f[inst].op, f[inst].ty);
    let source = f.operands(inst).first().map_or(ty, |&operand| f.type_of(operand));
    let (bits, source_bits) = (f.cx.scalar_bits(ty), f.cx.scalar_bits(source));
    let lanes = f.cx.vector_len(ty).or(f.cx.vector_len(source));
    let is_free = match op {
        Op::Freeze | Op::ExtractValue(_) => true,
        Op::Gep(_) => is_free_address(f, inst),
        Op::BitCast => ty == source,
        Op::Trunc => {
            u32::try_from(f.cx.size_in_bits(ty)).is_ok_and(is_native_width)
                || (source_bits, bits) == (16, 8)
        }
        Op::PtrToInt => is_native_width(bits) && bits >= source_bits,
        Op::IntToPtr => is_native_width(source_bits) && source_bits <= bits,
        Op::ZExt | Op::SExt => lanes.is_none() && extends_in_load(f, f.operand(inst, 0), bits),
        _ => false,
    };
    match (op, lanes) {
        _ if is_free => 0,
        (Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor, _) if bits > 32 => {
            register_count(f, ty).saturating_mul(2)
        }
        (Op::FDiv | Op::FRem, _) => 4,
        (Op::Call(_), _) => f
            .intrinsic(inst)
            .map_or(5, |callee| intrinsic_cost(f, inst, callee))
            .saturating_mul(register_count(f, source)),
        (Op::ICmp(_) | Op::FCmp(_) | Op::Select | Op::ShuffleVector(_), Some(lanes)) => {
            lanes.saturating_mul(2)
        }
        (Op::ICmp(_) | Op::Select, None) => register_count(f, source).max(register_count(f, ty)),
        (_, Some(lanes)) if op.is_cast() && op != Op::BitCast => lanes,
        _ => 1,
    }
}

fn extends_in_load(f: Func, source: Value, bits: u32) -> bool {
    let loaded = f.cx.scalar_bits(f.type_of(source));
    matches!(f.op_of(source), Some(Op::Load(_)))
        && is_native_width(bits)
        && matches!(loaded, 8 | 16 | 32)
        && (f.has_one_use(source) || loaded == 8 || (loaded, bits) == (32, 64))
}

fn intrinsic_cost(f: Func, call: InstId, intrinsic: Intrinsic) -> u32 {
    use Intrinsic::*;
    let is_wide =
        f.call_args(call).first().is_some_and(|&arg| f.cx.scalar_bits(f.type_of(arg)) > 32);
    let (narrow, wide) = match intrinsic {
        CopySign | BSwap => (2, 2),
        CtPop => (1, 2),
        UAddWithOverflow | USubWithOverflow => (2, 2 + u32::from(intrinsic == UAddWithOverflow)),
        UAddSat => (3, 4),
        USubSat | FpToUiSat => (3, 3),
        FShl | FShr if f.operand(call, 2).is_const() => (4, 5),
        SAddWithOverflow | SSubWithOverflow => (4, 5),
        FpToSiSat | SCmp | UCmp => (5, 5),
        UMulWithOverflow => (6, 8),
        SMulWithOverflow | SAddSat | SSubSat | FShl | FShr => (7, 9),
        Cttz => (10, 10),
        _ => (1, 1),
    };
    if is_wide { wide } else { narrow }
}
