//! Byte loops for `memcpy`, `memmove` and `memset`, since a GPU has no library to call.
//!
//! LLVM: `LowerMemIntrinsics`.

use super::build::Builder;
use super::{local, space};
use crate::ir::IntPredicate::{Eq, Ne, Ult};
use crate::ir::{
    Access, Align, AttrSlot, BlockId, Call, Flags, Func, FuncMut, InstId, Intrinsic, Op, Position,
    TypeId, Value,
};

/// The operands of a copy.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub(super) to: Value,
    /// For a `memset`, the byte.
    pub(super) from: Value,
    pub(super) len: Value,
    pub(super) volatile_load: bool,
    pub(super) volatile_store: bool,
}

/// Whether `inst` is one of the three intrinsics, or an `.inline` form.
pub(super) fn is_mem_intrinsic(f: Func, inst: InstId) -> bool {
    f.intrinsic(inst).is_some_and(fills_memory)
}

pub(super) fn fills_memory(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(intrinsic, Memcpy | MemcpyInline | Memmove | Memset | MemsetInline)
}

/// Whether `inst` is a `memmove` between different address spaces.
pub(super) fn is_mixed_move(f: Func, inst: InstId) -> bool {
    f.intrinsic(inst) == Some(Intrinsic::Memmove)
        && f.space_of(f.operand(inst, 0)) != f.space_of(f.operand(inst, 1))
}

/// Drops the promises of a call that [`is_mem_intrinsic`] and renews its uses, as making it anew would.
pub(super) fn keep_only_alignments(f: &mut FuncMut, call: InstId) {
    let Op::Call(old) = f.body[call].op else { return };
    f.body[call].op = Op::Call(Call::plain(old.signature));
    let operands = f.operands_of(call.into());
    f.set_operands(call, &operands);
    f.body[call].metadata =
        f.cx.filter_attachments(f.body[call].metadata, |kind| kind != "DIAssignID");
    for index in 0..2 {
        let align = f.cx.param_attrs(old.attrs, index).align();
        Builder::before(f, call).set_align(call, AttrSlot::Param(index), align);
    }
}

/// Replaces a call that [`is_mem_intrinsic`] by a loop.
pub(super) fn expand(f: &mut FuncMut, call: InstId) {
    let &[to, from, len, volatile] = f.call_args(call) else { return };
    let volatile = !f.is_null(volatile);
    let mut transfer =
        Transfer { to, from, len, volatile_load: volatile, volatile_store: volatile };
    match f.intrinsic(call) {
        Some(Intrinsic::Memset | Intrinsic::MemsetInline) => fill(f, call, transfer),
        Some(Intrinsic::Memmove) => {
            // llc drops such a move. Generic addresses can be compared.
            if is_mixed_move(f.view(), call) {
                let mut b = Builder::before(f, call);
                transfer.to = b.space_cast(to, space::GENERIC);
                transfer.from = b.space_cast(from, space::GENERIC);
            }
            move_bytes(f, call, transfer);
        }
        _ => copy(f, call, transfer),
    }
    f.erase(call);
}

fn byte_access(volatile: bool) -> Access {
    Access { volatile, ..Access::plain(Align::ONE) }
}

fn copy_byte(b: &mut Builder, transfer: Transfer, index: Value, name: &str) {
    let from = b.flags(Flags::INBOUNDS).ptr_add(transfer.from, index);
    let byte = b.name(name).load(TypeId::I8, from, byte_access(transfer.volatile_load));
    let to = b.flags(Flags::INBOUNDS).ptr_add(transfer.to, index);
    b.store(byte, to, byte_access(transfer.volatile_store));
}

/// Fills `body` with a loop from 0 up to `len`, which `from` enters and `exit` follows.
fn count_up(
    b: &mut Builder,
    [from, body, exit]: [BlockId; 3],
    len: Value,
    name: &str,
    each: impl FnOnce(&mut Builder, Value),
) {
    b.append_to(body);
    b.unlocated(|b| {
        let ty = b.type_of(len);
        let zero = b.int(ty, 0);
        let index = b.name(name).phi(ty, &[(zero, from)]);
        each(b, index.into());
        let next = b.add(index.into(), 1);
        b.add_incoming(index, next, body);
        let more = b.icmp(Ult, next, len);
        b.cond_br(more, body, exit);
    });
}

/// Inserts a forward copy before `at`.
pub(super) fn copy(f: &mut FuncMut, at: InstId, transfer: Transfer) {
    let is_fixed = f.as_int(transfer.len).is_some();
    let [after, inside] = if is_fixed {
        ["static-memcpy-post-expansion", "static-memcpy-expansion-main-body"]
    } else {
        ["dynamic-memcpy-post-expansion", "dynamic-memcpy-expansion-main-body"]
    };
    let (head, exit) = local::open_block(f, at, after);
    let body = f.add_block(inside, Some(exit));
    let mut b = Builder::before(f, at);
    b.append_to(head);
    if is_fixed {
        b.br(body);
    } else {
        let any = b.icmp(Ne, transfer.len, 0);
        b.cond_br(any, body, exit);
    }
    // The body comes last, which shows in the order of the counter's uses.
    count_up(&mut b, [head, body, exit], transfer.len, "loop-index", |_, _| {});
    let (index, increment) = (b.first_inst(body).map(Value::Inst), b.first_non_phi(body));
    b.move_to(Position::Before(increment));
    b.unlocated(|b| index.into_iter().for_each(|index| copy_byte(b, transfer, index, "")));
}

fn fill(f: &mut FuncMut, at: InstId, transfer: Transfer) {
    let (head, exit) = local::open_block(f, at, "split");
    let body = f.add_block("loadstoreloop", Some(exit));
    let zero = f.cx.const_zero(f.type_of(transfer.len));
    let mut b = Builder::before(f, at);
    b.append_to(head);
    let is_empty = b.icmp(Eq, zero.into(), transfer.len);
    b.cond_br(is_empty, exit, body);
    count_up(&mut b, [head, body, exit], transfer.len, "", |b, index| {
        let to = b.flags(Flags::INBOUNDS).ptr_add(transfer.to, index);
        b.store(transfer.from, to, byte_access(transfer.volatile_store));
    });
}

/// Copies backwards if the source lies below the destination, and otherwise forwards.
fn move_bytes(f: &mut FuncMut, at: InstId, transfer: Transfer) {
    let (len, ty) = (transfer.len, f.type_of(transfer.len));
    let mut b = Builder::before(f, at);
    let is_empty = b.as_int(len).is_none().then(|| b.name("skip_main").icmp(Eq, len, 0));
    let is_below = b.name("compare_src_dst").icmp(Ult, transfer.from, transfer.to);
    let (head, exit) = local::open_block(&mut b, at, "");
    // A length that may be zero needs a guard before each loop.
    let guards = is_empty.map(|_| {
        ["memmove_copy_backwards", "memmove_copy_forward"].map(|name| b.add_block(name, Some(exit)))
    });
    let main = if guards.is_some() { "_main" } else { "" };
    let (backward, forward) = (
        b.add_block("", guards.map(|guards| guards[1]).or(Some(exit))),
        b.add_block("", Some(exit)),
    );
    b.set_name(exit, "memmove_done");
    b.set_name(backward, &format!("memmove_bwd{main}_loop"));
    let [before_backward, before_forward] = guards.unwrap_or([head; 2]);

    let loops = |b: &mut Builder| {
        b.append_to(backward);
        let end = b.phi(ty, &[]);
        let index = b.name(&format!("bwd{main}_index")).sub(end.into(), 1);
        copy_byte(b, transfer, index, "element");
        let is_done = b.icmp(Eq, index, 0);
        b.add_incoming(end, index, backward);
        b.add_incoming(end, len, before_backward);
        b.cond_br(is_done, exit, backward);

        b.set_name(forward, &format!("memmove_fwd{main}_loop"));
        b.append_to(forward);
        let index = b.name(&format!("fwd{main}_index")).phi(ty, &[]);
        copy_byte(b, transfer, index.into(), "element");
        let (next, zero) = (b.add(index.into(), 1), b.int(ty, 0));
        b.add_incoming(index, next, forward);
        b.add_incoming(index, zero, before_forward);
        let is_done = b.icmp(Eq, next, len);
        b.cond_br(is_done, exit, forward);
        for (guard, body) in [(before_backward, backward), (before_forward, forward)] {
            b.append_to(guard);
            is_empty.inspect(|&is_empty| _ = b.cond_br(is_empty, exit, body));
        }
    };
    if guards.is_some() {
        b.unlocated(loops)
    } else {
        loops(&mut b)
    }
    b.append_to(head);
    let [below, above] = guards.unwrap_or([backward, forward]);
    b.cond_br(is_below, below, above);
}
