//! Tells copies their alignment, sinks the addresses of cold calls, and guards `cttz`.

use super::{State, is_non_zero};
use crate::ir::{Align, Attr, AttrSlot, FuncMut, InstId, IntPredicate, Intrinsic};
use crate::opt::analysis::{self, poison};
use crate::opt::build::Builder;
use crate::opt::{local, mem_loops};

impl State {
    pub(super) fn improve_call(&mut self, f: &mut FuncMut, call: InstId) -> bool {
        let intrinsic = f.intrinsic(call);
        if intrinsic.is_some_and(mem_loops::fills_memory) {
            raise_alignment(f, call, 0);
            raise_alignment(f, call, 1);
        }
        let has_pointer = || f.call_args(call).iter().any(|&arg| f.cx.is_ptr(f.type_of(arg)));
        if !self.is_compact && has_pointer() && f.call_has(call, Attr::Cold) {
            for index in 0..f.call_args(call).len() {
                let arg = f.operand(call, index);
                if f.cx.is_ptr(f.type_of(arg)) && self.sink_address(f, call, arg) {
                    return true;
                }
            }
        }
        match intrinsic {
            Some(Intrinsic::LaunderInvariantGroup | Intrinsic::StripInvariantGroup) => {
                local::replace(f, call, f.operand(call, 0));
            }
            Some(Intrinsic::Cttz)
                if f.is_null(f.operand(call, 1))
                    && f.cx.is_int(f.body[call].ty)
                    && !is_non_zero(f, f.operand(call, 0)) =>
            {
                branch_around_zero(f, call);
                self.forget_blocks();
                self.wants_restart = true;
            }
            _ => return false,
        }
        true
    }
}

fn raise_alignment(f: &mut FuncMut, call: InstId, index: usize) {
    let (pointer, slot) =
        (analysis::strip_casts(f.view(), f.operand(call, index)), AttrSlot::Param(index));
    if f.cx.is_ptr(f.type_of(pointer)) {
        let known =
            Some(Align::from_log2(analysis::known_bits(f.view(), pointer).min_trailing_zeros()));
        if known > f.call_attrs(call, slot).find_map(|attrs| attrs.align()) {
            Builder::before(f, call).set_align(call, slot, known);
        }
    }
}

/// PTX has no `cttz`, and its expansion is shorter if zero cannot occur.
fn branch_around_zero(f: &mut FuncMut, call: InstId) {
    let (ty, mut value, next) = (f.body[call].ty, f.operand(call, 0), f.next_inst(call));
    let (head, counting) = local::open_block(f, call, "cond.false");
    let end = f.split_block(next.expect("a terminator follows"), "cond.end");
    let b = &mut Builder::before(f, call);
    b.append_to(head);
    if !poison::is_never_undef_or_poison(b.view(), value) {
        value = b.name_after(value, ".fr").freeze(value);
        b.set_operand(call, 0, value);
    }
    let is_zero = b.name("cmpz").icmp(IntPredicate::Eq, value, 0);
    b.cond_br(is_zero, end, counting);

    b.move_before(b.first_non_phi(end));
    let (count, width) = (b.name("ctz").phi(ty, &[]), b.cx.scalar_bits(ty));
    let (width, zero_is_poison) = (b.int(ty, width.into()), b.cx.const_bool(true));
    f.replace_all_uses(call.into(), count.into());
    f.add_incoming(count, width, head);
    f.add_incoming(count, call.into(), counting);
    f.set_operand(call, 1, zero_is_poison.into());
}
