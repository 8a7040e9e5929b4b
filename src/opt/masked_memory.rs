//! Splits masked vector accesses into one access a lane, each behind a branch on its mask bit.
//!
//! LLVM: `ScalarizeMaskedMemIntrin`.

use super::build::Builder;
use super::{Warnings, local, space};
use crate::ir::{
    Access, Align, AttrSlot, Const, Flags, Func, FuncMut, InstId, Intrinsic, Position, TypeId,
    Value,
};
use crate::target::Target;
use crate::{Error, ErrorKind, Options, Result};

/// The block of each lane has a phi for every lane, so the code grows with their square.
const MAX_LANES: u64 = 256;

/// Where the lanes are in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Consecutive,
    /// Each at an address of its own.
    Scattered,
    /// Only the enabled ones, without gaps.
    Packed,
}

#[derive(Clone, Copy)]
struct Masked {
    is_load: bool,
    layout: Layout,
    pointer: Value,
    align: Align,
    mask: Value,
    /// What is stored, or what the disabled lanes of a load get.
    vector: Value,
}

pub(super) fn run(f: &mut FuncMut, options: &Options, _: &mut Warnings) -> Result<()> {
    for call in f.find_calls(|callee| kind_of(callee).is_some()) {
        if let Some(masked) = describe(f.view(), call)
            .filter(|&masked| !is_native(f.view(), masked, options.target()))
        {
            if f.cx.member_count(f.type_of(masked.mask)) > MAX_LANES {
                let message = format!("a masked access has at most {MAX_LANES} lanes");
                return Err(f.locate(call, Error::new(ErrorKind::TooLarge, message)));
            }
            let result = scalarize(&mut Builder::before(f, call), call, masked);
            local::replace(f, call, result);
        }
    }
    Ok(())
}

/// Whether a masked access loads, and from where.
fn kind_of(intrinsic: Intrinsic) -> Option<(bool, Layout)> {
    Some(match intrinsic {
        Intrinsic::MaskedLoad => (true, Layout::Consecutive),
        Intrinsic::MaskedStore => (false, Layout::Consecutive),
        Intrinsic::MaskedGather => (true, Layout::Scattered),
        Intrinsic::MaskedScatter => (false, Layout::Scattered),
        Intrinsic::MaskedExpandLoad => (true, Layout::Packed),
        Intrinsic::MaskedCompressStore => (false, Layout::Packed),
        _ => return None,
    })
}

fn describe(f: Func, call: InstId) -> Option<Masked> {
    let (is_load, layout) = kind_of(f.intrinsic(call)?)?;
    let positions = if is_load { [0, 1, 2] } else { [1, 2, 0] };
    let [pointer, mask, vector] = positions.map(|index| f.operand(call, index));
    let align = f
        .call_attrs(call, AttrSlot::Param(positions[0]))
        .find_map(|attrs| attrs.align())
        .unwrap_or(Align::ONE);
    Some(Masked { is_load, layout, pointer, align, mask, vector })
}

/// The widest vector access, in bytes.
pub(super) fn max_vector_bytes(target: Target, address_space: u32) -> u64 {
    if address_space == space::GLOBAL && target.has(100, 88) { 32 } else { 16 }
}

/// Whether PTX has an access to consecutive lanes under a constant mask.
///
/// LLVM: `NVPTXTTIImpl::isLegalMaskedLoad` and `isLegalMaskedStore`.
pub(super) fn has_masked_access(
    target: Target,
    is_load: bool,
    address_space: u32,
    lane_bits: u64,
    bytes: u64,
    align: Align,
) -> bool {
    let is_widest = bytes == 32 && max_vector_bytes(target, address_space) == 32;
    align.bytes() >= bytes
        && if is_load { lane_bits >= 8 } else { is_widest && matches!(lane_bits, 32 | 64) }
}

fn is_native(f: Func, masked: Masked, target: Target) -> bool {
    let (ty, address_space) = (f.type_of(masked.vector), f.space_of(masked.pointer).unwrap_or(0));
    // LLVM takes a pointer for a lane of no width.
    let lane_bits = if f.cx.address_space(ty).is_some() { 0 } else { f.cx.scalar_bits(ty).into() };
    // llc aborts on the shapes that no halving turns into a vector access.
    let is_regular =
        f.cx.member_count(ty).is_power_of_two() && matches!(lane_bits, 8 | 16 | 32 | 64);
    masked.layout == Layout::Consecutive
        && is_regular
        && is_constant_mask(f, masked.mask)
        && has_masked_access(
            target,
            masked.is_load,
            address_space,
            lane_bits,
            f.cx.store_size(ty),
            masked.align,
        )
}

fn is_constant_mask(f: Func, mask: Value) -> bool {
    match f.constant(mask) {
        Some(Const::Aggregate(lanes)) => lanes.iter().all(|&lane| f.cx.as_int(lane).is_some()),
        constant => constant == Some(&Const::Zero),
    }
}

fn scalarize(b: &mut Builder, call: InstId, mut masked: Masked) -> Value {
    let ty = b.type_of(masked.vector);
    if masked.layout == Layout::Consecutive && b.is_all_ones(masked.mask) {
        let access = Access::plain(masked.align);
        let whole = if masked.is_load {
            b.load(ty, masked.pointer, access)
        } else {
            b.store(masked.vector, masked.pointer, access).into()
        };
        b.take_name(whole, call);
        return whole;
    }
    if masked.layout != Layout::Scattered {
        masked.align = masked.align.at_offset(b.cx.store_size(b.cx.scalar_type(ty)));
    }
    let (is_constant, len) =
        (is_constant_mask(b.view(), masked.mask), b.cx.member_count(ty) as i64);
    let mut packed = 0;
    for lane in 0..len {
        let name = if masked.layout == Layout::Consecutive {
            String::new()
        } else {
            format!("Mask{lane}")
        };
        let is_enabled = b.name(&name).extract_element(masked.mask, lane);
        if !is_constant {
            masked = access_if(b, call, masked, is_enabled, lane, lane + 1 == len);
        } else if !b.is_null(is_enabled) {
            masked.vector = access_lane(
                b,
                masked,
                lane,
                Some(if masked.layout == Layout::Packed { packed } else { lane }),
            );
            packed += 1;
        }
    }
    masked.vector
}

/// Accesses one lane in a block of its own. Returns the state after the branches join.
fn access_if(
    b: &mut Builder,
    call: InstId,
    masked: Masked,
    is_enabled: Value,
    lane: i64,
    is_last: bool,
) -> Masked {
    let (head, join) = local::open_block(b, call, "");
    let body = b.add_block(if masked.is_load { "cond.load" } else { "cond.store" }, Some(join));
    b.append_to(head);
    b.cond_br(is_enabled, body, join);
    b.append_to(body);
    let is_packed = masked.layout == Layout::Packed;
    let vector = access_lane(b, masked, lane, (!is_packed).then_some(lane));
    let advanced = (is_packed && !is_last).then(|| element_address(b, masked, 1));
    b.br(join);
    b.set_name(join, "else");

    b.move_to(Position::Before(call));
    let mut merge = |name, new: Value, old: Value| {
        let ty = b.type_of(old);
        b.name(name).phi(ty, &[(new, body), (old, head)]).into()
    };
    let vector = if masked.is_load { merge("res.phi.else", vector, masked.vector) } else { vector };
    let pointer =
        advanced.map_or(masked.pointer, |advanced| merge("ptr.phi.else", advanced, masked.pointer));
    Masked { vector, pointer, ..masked }
}

fn element_address(b: &mut Builder, masked: Masked, index: i64) -> Value {
    let (element, index) = (b.cx.scalar_type(b.type_of(masked.vector)), b.int(TypeId::I32, index));
    b.flags(Flags::INBOUNDS).gep(element, masked.pointer, &[index])
}

/// Loads or stores `lane` at the element `index`, or at the pointer itself. Returns the vector.
fn access_lane(b: &mut Builder, masked: Masked, lane: i64, index: Option<i64>) -> Value {
    let is_scattered = masked.layout == Layout::Scattered;
    let name = |stem| if is_scattered { format!("{stem}{lane}") } else { String::new() };
    let stored =
        (!masked.is_load).then(|| b.name(&name("Elt")).extract_element(masked.vector, lane));
    let pointer = match index {
        _ if is_scattered => b.name(&name("Ptr")).extract_element(masked.pointer, lane),
        Some(index) => element_address(b, masked, index),
        None => masked.pointer,
    };
    if let Some(stored) = stored {
        b.store(stored, pointer, Access::plain(masked.align));
        return masked.vector;
    }
    let element = b.cx.scalar_type(b.type_of(masked.vector));
    let loaded = b.name(&name("Load")).load(element, pointer, Access::plain(masked.align));
    b.name(&name("Res")).insert_element(masked.vector, loaded, lane)
}
