//! Casts each stack slot to local space and back, for address-space inference to follow.
//!
//! LLVM: `NVPTXLowerAlloca`.

use super::build::Builder;
use super::space;
use crate::Options;
use crate::ir::{Contents, FuncMut, Op, Position, TypeId, Use};

pub(super) fn run(f: &mut FuncMut, _: &Options) {
    for slot in f.find_among(Contents::ALLOCA, |inst| {
        matches!(f.body[inst].op, Op::Alloca { .. }) && f.body[inst].ty == TypeId::PTR
    }) {
        let uses: Vec<_> = f.uses(slot.into()).collect();
        let mut b = Builder::at(f, Position::After(slot));
        let local = b.space_cast(slot.into(), space::LOCAL);
        let generic = b.space_cast(local, space::GENERIC);
        for Use { user, index } in uses {
            let is_address = match (f.body[user].op, index) {
                (Op::Load(access), 0) | (Op::Store(access), 1) => !access.volatile,
                (op, index) => matches!((op, index), (Op::Gep(_) | Op::BitCast, 0)),
            };
            if is_address {
                f.set_operand(user, index, generic);
            }
        }
    }
}
