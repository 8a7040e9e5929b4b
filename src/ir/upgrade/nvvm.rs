//! The `llvm.nvvm.*` intrinsics that LLVM has renamed, retyped or replaced with plain IR.
//!
//! Names are given without their `llvm.nvvm.`. LLVM: `upgradeNVVMIntrinsicCall`.

use super::calls::Rewriter;
use crate::ir::intrinsic::Signature;
use crate::ir::{
    Access, Align, Flags, IntPredicate, Intrinsic, Nvvm, Op, Ordering, RmwOp, TypeId, Value,
};

const GLOBAL_SPACE: u32 = 1;

/// The intrinsic that takes the same arguments under another name.
pub(super) fn renamed(name: &str) -> Option<Intrinsic> {
    Some(match name {
        "brev32" | "brev64" => Intrinsic::BitReverse,
        "clz.i" => Intrinsic::Ctlz,
        "popc.i" => Intrinsic::CtPop,
        "max.s" | "max.i" | "max.ll" => Intrinsic::SMax,
        "min.s" | "min.i" | "min.ll" => Intrinsic::SMin,
        "max.us" | "max.ui" | "max.ull" => Intrinsic::UMax,
        "min.us" | "min.ui" | "min.ull" => Intrinsic::UMin,
        _ => return None,
    })
}

/// Builds the code that now does what the intrinsic did.
pub(super) fn replacement(rw: &mut Rewriter<'_, '_>, name: &str) -> Option<Value> {
    match *rw.args.as_slice() {
        [] if name == "barrier0" => {
            let zero = rw.int(TypeId::I32, 0);
            call(rw, Nvvm::barrier_cta_sync_aligned_all, &[zero])
        }
        [value] => unary(rw, name, value),
        [first, second] => binary(rw, name, first, second),
        _ => None,
    }
}

/// A call whose result has the old call's type.
fn call(rw: &mut Rewriter<'_, '_>, nvvm: Nvvm, args: &[Value]) -> Option<Value> {
    rw.call(Intrinsic::Nvvm(nvvm), rw.ty, args, "")
}

fn unary(rw: &mut Rewriter<'_, '_>, name: &str, value: Value) -> Option<Value> {
    let (ty, from) = (rw.ty, rw.func.type_of(value));
    match name {
        "abs.i" | "abs.ll" if rw.func.cx.is_int(from) => {
            let zero = rw.int(from, 0);
            let negated = rw.emit(Op::Sub, from, &[zero, value], "neg");
            let is_positive =
                rw.emit(Op::ICmp(IntPredicate::Sge), TypeId::I1, &[value, zero], "abs.cond");
            Some(rw.emit(Op::Select, from, &[is_positive, value, negated], "abs"))
        }
        "clz.ll" => {
            let zero_is_defined = rw.int(TypeId::I1, 0);
            let count = rw.call(Intrinsic::Ctlz, from, &[value, zero_is_defined], "ctlz")?;
            rw.cast(Op::Trunc, count, ty, "ctlz.trunc")
        }
        "popc.ll" => {
            let count = rw.call(Intrinsic::CtPop, from, &[value], "ctpop")?;
            rw.cast(Op::Trunc, count, ty, "ctpop.trunc")
        }
        "h2f" => rw.call(Intrinsic::ConvertFromFp16, ty, &[value], "h2f"),
        "bitcast.f2i" | "bitcast.i2f" | "bitcast.ll2d" | "bitcast.d2ll" => {
            rw.cast(Op::BitCast, value, ty, "")
        }
        "swap.lo.hi.b64" => {
            let half = rw.int(TypeId::I64, 32);
            rw.call(Intrinsic::FShl, ty, &[value, value, half], "")
        }
        "abs.bf16" | "abs.bf16x2" => {
            let floats = if name == "abs.bf16" {
                TypeId::BFLOAT
            } else {
                rw.func.cx.vector_type(TypeId::BFLOAT, 2)
            };
            let value = rw.cast(Op::BitCast, value, floats, "")?;
            let result = rw.call(Intrinsic::Nvvm(Nvvm::fabs), floats, &[value], "")?;
            rw.cast(Op::BitCast, result, ty, "")
        }
        "fabs.f" | "fabs.d" => call(rw, Nvvm::fabs, &[value]),
        "fabs.ftz.f" => call(rw, Nvvm::fabs_ftz, &[value]),
        "ex2.approx.f" | "ex2.approx.d" | "ex2.approx.f16x2" => {
            call(rw, Nvvm::ex2_approx, &[value])
        }
        "ex2.approx.ftz.f" => call(rw, Nvvm::ex2_approx_ftz, &[value]),
        "tanh.approx.f32" => {
            let result = rw.call(Intrinsic::Tanh, ty, &[value], "")?;
            rw.func[result.as_inst()?].flags = Flags::AFN;
            Some(result)
        }
        "barrier.n" | "bar.sync" => call(rw, Nvvm::barrier_cta_sync_aligned_all, &[value]),
        "barrier.sync" => call(rw, Nvvm::barrier_cta_sync_all, &[value]),
        "barrier0.popc" => reduce(rw, Nvvm::barrier_cta_red_popc_aligned_all, TypeId::I32, value),
        "barrier0.and" => reduce(rw, Nvvm::barrier_cta_red_and_aligned_all, TypeId::I1, value),
        "barrier0.or" => reduce(rw, Nvvm::barrier_cta_red_or_aligned_all, TypeId::I1, value),
        _ if name.starts_with("ptr.") && name.contains("gen") => {
            rw.cast(Op::AddrSpaceCast, value, ty, "")
        }
        _ => None,
    }
}

/// A reduction over barrier 0, which used to take and give its predicate as an `i32`.
fn reduce(rw: &mut Rewriter<'_, '_>, nvvm: Nvvm, result: TypeId, value: Value) -> Option<Value> {
    let zero = rw.int(TypeId::I32, 0);
    let predicate = match rw.func.as_u64(value) {
        Some(number) => rw.int(TypeId::I1, i64::from(number != 0)),
        None => rw.emit(Op::ICmp(IntPredicate::Ne), TypeId::I1, &[value, zero], ""),
    };
    let reduced = rw.call(Intrinsic::Nvvm(nvvm), result, &[zero, predicate], "")?;
    rw.cast(Op::ZExt, reduced, rw.ty, "")
}

fn binary(rw: &mut Rewriter<'_, '_>, name: &str, first: Value, second: Value) -> Option<Value> {
    let ty = rw.ty;
    match name {
        "barrier" => call(rw, Nvvm::barrier_cta_sync_aligned_count, &[first, second]),
        "barrier.sync.cnt" => call(rw, Nvvm::barrier_cta_sync_count, &[first, second]),
        "rotate.b32" | "rotate.b64" | "rotate.right.b64" => {
            let shift = if name == "rotate.right.b64" { Intrinsic::FShr } else { Intrinsic::FShl };
            let amount = rw.cast(Op::ZExt, second, ty, "")?;
            rw.call(shift, ty, &[first, first, amount], "")
        }
        _ if name.starts_with("ldg.global.") => {
            let align = Align::new(rw.func.as_u64(second)?)?;
            let global = rw.func.cx.ptr_type(GLOBAL_SPACE);
            let pointer = rw.cast(Op::AddrSpaceCast, first, global, "")?;
            let load = rw.emit(Op::Load(Access::plain(align)), ty, &[pointer], "");
            let empty = rw.func.cx.add_md_tuple(&[]);
            rw.func[load.as_inst()?].metadata =
                rw.func.cx.with_attachment(Default::default(), "invariant.load", Some(empty));
            Some(load)
        }
        _ => {
            let update = match name.strip_prefix("atomic.load.")?.split_once(".p")?.0 {
                "add.f32" | "add.f64" => RmwOp::FAdd,
                "inc.32" => RmwOp::UIncWrap,
                "dec.32" => RmwOp::UDecWrap,
                _ => return None,
            };
            let ty = rw.func.type_of(second);
            let align = Align::dividing(rw.func.cx.store_size(ty));
            let access = Access { ordering: Ordering::SeqCst, ..Access::plain(align) };
            Some(rw.emit(Op::AtomicRmw(update, access), ty, &[first, second], ""))
        }
    }
}

/// Calls an intrinsic that once took `bfloat`s as integers or cluster addresses as shared ones,
/// or that has since gained a last argument for the CTA group.
pub(super) fn retyped(rw: &mut Rewriter<'_, '_>, nvvm: Nvvm) -> Option<Value> {
    let name = nvvm.name();
    let is_tensor_load = name.contains("bulk.tensor.g2s.");
    let takes_cluster_address = is_tensor_load || name.ends_with(".cluster");
    let cast = if takes_cluster_address {
        Op::AddrSpaceCast
    } else {
        name.contains(".bf16").then_some(Op::BitCast)?
    };
    let mut args = rw.args.clone();
    if is_tensor_load && args.len() + 1 == nvvm.params().len() {
        args.push(rw.int(TypeId::I32, 0));
    }
    for (arg, param) in args.iter_mut().zip(nvvm.params()) {
        let ty = rw.func.cx.nvvm_type(param.ty())?;
        *arg = rw.cast(cast, *arg, ty, "")?;
    }
    let ret = Signature::of(Intrinsic::Nvvm(nvvm)).result_type(rw.func.cx, &[])?;
    let result = rw.call(Intrinsic::Nvvm(nvvm), ret, &args, "")?;
    rw.cast(cast, result, rw.ty, "")
}
