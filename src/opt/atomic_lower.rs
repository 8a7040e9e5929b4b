//! Turns atomic updates of the stack into plain loads and stores.
//!
//! No other thread can see local memory, and `atom` cannot reach it. LLVM's `NVPTXAtomicLower`
//! covers only `atomicrmw` through a pointer of local type.

use super::analysis::underlying_object;
use super::build::Builder;
use super::{Warnings, atomic_expand, local, space};
use crate::ir::{Access, Contents, FuncMut, IntPredicate, Op};
use crate::{Options, Result};

pub(super) fn run(f: &mut FuncMut, _: &Options, _: &mut Warnings) -> Result<()> {
    for inst in f.find_among(Contents::ATOMIC, |inst| {
        matches!(f.body[inst].op, Op::AtomicRmw(..) | Op::CmpXchg { .. })
    }) {
        let (op, ty, operands) = (f.body[inst].op, f.body[inst].ty, f.operands_of(inst.into()));
        let (pointer, object) = (operands[0], underlying_object(f.view(), operands[0]));
        let is_local =
            [pointer, object].iter().any(|&value| f.space_of(value) == Some(space::LOCAL));
        if !is_local && !matches!(f.op_of(object), Some(Op::Alloca { .. })) {
            continue;
        }
        let value_type = f.type_of(operands[1]);
        let access = Access::plain(f.cx.abi_align(value_type));
        let b = &mut Builder::before(f, inst);
        let old = b.load(value_type, pointer, access);
        let result = if let Op::AtomicRmw(update, _) = op {
            let new = atomic_expand::apply(b, update, old, operands[1]);
            b.store(new, pointer, access);
            old
        } else {
            let is_expected = b.icmp(IntPredicate::Eq, old, operands[1]);
            let new = b.select(is_expected, operands[2], old);
            b.store(new, pointer, access);
            atomic_expand::pair(b, ty, old, is_expected)
        };
        local::replace(f, inst, result);
    }
    Ok(())
}
