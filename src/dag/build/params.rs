//! Values in `.param` space: a function's parameters and result, and what calls share with them.
//! LLVM: `LowerFormalArguments`, `LowerReturn`.

use smallvec::SmallVec;

use super::types::Leaves;
use super::{Builder, Values};
use crate::Result;
use crate::dag::{Mem, MemFlags, Op, Value, Vt, common_align, space};
use crate::emit::abi::Passing;
use crate::ir::{self, Attr, AttrSlot, Attrs, TypeId};
use crate::machine::Symbol;

/// One load or store of `count` neighbouring parts of type `part`.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub(super) part: Vt,
    pub(super) count: u32,
    pub(super) offset: i64,
    pub(super) align: u32,
}

impl Group {
    pub(super) fn vt(self) -> Vt {
        if self.count == 1 { self.part } else { self.part.vector(self.part.lanes() * self.count) }
    }

    pub(super) fn mem(self) -> Mem {
        Mem::new(self.vt(), space::PARAM, self.align)
    }
}

pub(super) type Groups = SmallVec<[Group; 4]>;

/// Joins parts into vector accesses of up to 16 bytes. LLVM: `VectorizePTXValueVTs`.
pub(super) fn group_parts(parts: &[(Vt, u64)], passing: Passing) -> Groups {
    let align = match passing {
        Passing::Array { align, .. } => super::memory::align_bytes(align),
        Passing::Scalar { bits } => bits.div_ceil(8),
    };
    let mut groups = Groups::new();
    let mut rest = parts;
    while let &[(part, offset), ..] = rest {
        let size = u64::from(part.store_bytes());
        let fits = |&count: &usize| {
            let bytes = size * count as u64;
            matches!(bytes, 2 | 4 | 8 | 16)
                && bytes <= common_align(align, offset as i64).into()
                && rest.get(..count).is_some_and(|run| {
                    run.iter().zip(0..).all(|(&p, i)| p == (part, offset + i * size))
                })
        };
        let count = if rest.len() > 1 { [4, 2].into_iter().find(fits).unwrap_or(1) } else { 1 };
        let (offset, part) = (offset as i64, if part == Vt::I1 { Vt::I8 } else { part });
        groups.push(Group {
            part,
            count: count as u32,
            offset,
            align: common_align(align, offset),
        });
        rest = &rest[count..];
    }
    groups
}

/// How an attribute says that a narrow integer is widened.
pub(super) fn extension(has: impl Fn(Attr) -> bool) -> Op {
    match (has(Attr::SExt), has(Attr::ZExt)) {
        (true, _) => Op::SignExtend,
        (_, true) => Op::ZeroExtend,
        _ => Op::AnyExtend,
    }
}

/// The type as which a member of a value is passed. llc rounds each lane of a vector up to a power
/// of two of bytes, which can run past the end of the parameter; we then pass its bits.
fn passed_vt(vt: Vt, is_whole: bool) -> Vt {
    let rounded = vt.scalar_bits().next_power_of_two() * vt.lanes();
    let overruns = vt.scalar_bits() < 8 || rounded > vt.bits().next_power_of_two();
    if vt.lanes() > 1 && overruns && !(is_whole && fits_word(vt)) { Vt::int(vt.bits()) } else { vt }
}

/// Whether a vector of bits, a byte for each, stays within the 32-bit register that ptxas gives to
/// even the smallest parameter or result of a device function.
fn fits_word(vt: Vt) -> bool {
    vt.scalar() == Vt::I1 && (2..=4).contains(&vt.lanes())
}

impl Builder<'_> {
    /// The accesses to a value of type `ty`. Calls and results take a narrow integer as 32 bits
    /// (`widened`), while a function reads only the part of its parameter that it needs.
    /// LLVM: `ComputePTXValueVTs`.
    pub(super) fn param_groups(&self, ty: TypeId, passing: Passing, widened: bool) -> Groups {
        if widened && self.f.cx.int_bits(ty).is_some_and(|bits| bits <= 16) {
            return group_parts(&[(Vt::I32, 0)], passing);
        }
        if let Some(vt) = self.legal_vt(ty).filter(|vt| vt.bits() >= 32 && !vt.is_vector()) {
            return group_parts(&[(vt, 0)], passing);
        }
        let env = &self.dag.env;
        let is_roomy = matches!(passing, Passing::Scalar { bits: 16.. });
        let mut parts = Leaves::new();
        for (vt, offset) in self.leaves(ty) {
            let vt = passed_vt(vt, self.f.cx.is_vector(ty));
            let register = env.register_vt(vt);
            let is_byte = vt.scalar() == Vt::I8 || (2..8).contains(&vt.scalar_bits()) && !is_roomy;
            let part = if is_byte { register.with_scalar(Vt::I8) } else { register };
            let offsets = (offset..).step_by(part.store_bytes() as usize);
            parts.extend(offsets.take(env.num_registers(vt) as usize).map(|offset| (part, offset)));
        }
        group_parts(&parts, passing)
    }

    /// The register-sized parts of a value to be passed.
    pub(super) fn param_parts(&mut self, value: ir::Value, extend: Op, least_bits: u32) -> Values {
        let (mut parts, ty) = (Values::new(), self.f.type_of(value));
        if self.legal_vt(ty).is_some_and(|vt| vt.bits() >= least_bits) {
            parts.push(self.value(value));
            return parts;
        }
        let is_whole = self.f.cx.is_vector(ty);
        for member in self.members(value) {
            let member = self.dag.bitcast(passed_vt(self.dag.vt(member), is_whole), member);
            let vt = self.dag.vt(member);
            if vt.is_scalar_int() && vt.bits() < least_bits && extend != Op::AnyExtend {
                self.split(member, 1, Vt::int(least_bits), extend, &mut parts);
            } else {
                self.split_for_registers(member, extend, &mut parts);
            }
        }
        parts
    }

    /// Makes a part as wide as `vt`. LLVM: `correctParamType`.
    pub(super) fn resize(&mut self, part: Value, vt: Vt, extend: Op) -> Value {
        self.dag.ext_or_trunc(extend, self.at, vt, part)
    }

    /// The value that one store of a group writes.
    pub(super) fn gather_group(&mut self, group: Group, parts: &[Value], extend: Op) -> Value {
        if let [only] = *parts {
            return self.resize(only, group.part, extend);
        }
        let mut lanes = Values::new();
        for &part in parts {
            let part = self.resize(part, group.part, extend);
            if group.part.is_vector() {
                lanes.extend(self.dag.extract_lanes(part))
            } else {
                lanes.push(part)
            }
        }
        self.dag.node(Op::BuildVector, self.at, group.vt(), &lanes)
    }

    /// The register type of each part of a value of type `ty`.
    pub(super) fn part_vts(&self, ty: TypeId) -> SmallVec<[Vt; 4]> {
        let env = &self.dag.env;
        let vts = self.leaves(ty).into_iter().map(|(vt, _)| passed_vt(vt, self.f.cx.is_vector(ty)));
        vts.flat_map(|vt| std::iter::repeat_n(env.register_vt(vt), env.num_registers(vt) as usize))
            .collect()
    }

    /// The members of a value of type `ty` that was received as `parts`.
    pub(super) fn join_parts(&mut self, ty: TypeId, mut parts: &[Value], extend: Op) -> Values {
        let assert = match extend {
            Op::SignExtend => Some(Op::AssertSext),
            Op::ZeroExtend => Some(Op::AssertZext),
            _ => None,
        };
        let leaves = self.leaves(ty);
        let join = |(vt, _)| {
            let own;
            let passed = passed_vt(vt, self.f.cx.is_vector(ty));
            (own, parts) = parts.split_at(self.dag.env.num_registers(passed) as usize);
            let joined = self.join(own, passed, assert);
            self.dag.bitcast(vt, joined)
        };
        leaves.into_iter().map(join).collect()
    }

    /// `value`, with the promise of a `nofpclass` attribute.
    pub(super) fn assert_float_class(&mut self, value: Value, attrs: &Attrs) -> Value {
        let Some(classes) = attrs.int(Attr::NoFpClass).filter(|_| self.dag.vt(value).is_float())
        else {
            return value;
        };
        let classes = self.dag.target_constant(classes as i64, Vt::I32);
        self.dag.binary(Op::AssertNoFpClass, self.at, self.dag.vt(value), value, classes)
    }

    /// Loads the parameters that are used, and copies those that other blocks need to registers.
    pub(super) fn arguments(&mut self) -> Result<()> {
        let (f, entry) = (self.f, self.f.entry());
        let used = (0..f.param_count() as u32).filter(|&index| !f.is_unused(ir::Value::Arg(index)));
        let mut received = Vec::new();
        for index in used {
            self.check_type(f.type_of(ir::Value::Arg(index)))?;
            received.push((index, self.receive(index)));
        }
        for (index, parts) in received {
            let (arg, attrs) = (ir::Value::Arg(index), f.param_attrs(index as usize));
            let mut members =
                self.join_parts(f.type_of(arg), &parts, extension(|attr| attrs.has(attr)));
            members.iter_mut().for_each(|member| *member = self.assert_float_class(*member, attrs));
            let Some(value) = self.merge(&members) else { continue };
            self.define(arg, value);
            let is_needed_later =
                |user| f.block_of(user) != entry || f.body[user].op == ir::Op::Switch;
            // At -O0 llc prepares for a selector that reads every argument from a register.
            if !self.dag.env.optimizes() || f.users(arg).any(is_needed_later) {
                self.force_export(arg);
            }
        }
        Ok(())
    }

    /// The parts of one parameter.
    fn receive(&mut self, index: u32) -> Values {
        let (at, pointer) = (self.at, self.dag.env.pointer_vt(0));
        let (ty, attrs) =
            (self.f.type_of(ir::Value::Arg(index)), self.f.param_attrs(index as usize));
        let symbol = self.dag.symbol(Op::ExternalSymbol, Symbol::Param(index), pointer);
        if attrs.has(Attr::ByVal) {
            if self.f.global().is_kernel() {
                self.dag.set_order(symbol, index + 1);
                return Values::from_slice(&[symbol]);
            }
            let local = self.dag.unary(Op::MoveParam, at, pointer, symbol);
            self.dag.set_order(local, index + 1);
            return Values::from_slice(&[self.dag.addrspace_cast(
                at,
                pointer,
                local,
                space::LOCAL,
                space::GENERIC,
            )]);
        }
        // A kernel's parameters lie side by side, so there is no room for a byte a lane.
        if self.f.cx.is_vector(ty) && fits_word(self.vt(ty)) && self.f.global().is_kernel() {
            let load = self.load_param(
                index,
                symbol,
                Group { part: Vt::I8, count: 1, offset: 0, align: 1 },
            );
            let bits = self.resize(load, Vt::int(self.vt(ty).bits()), Op::AnyExtend);
            let vector = self.dag.bitcast(self.vt(ty), bits);
            return self.dag.extract_lanes(vector).into_iter().collect();
        }
        let passing = self.abi.param(self.f.cx, self.f.id, index as usize);
        let (vts, extend) = (self.part_vts(ty), extension(|attr| attrs.has(attr)));
        let mut parts = Values::new();
        let mut groups = self.param_groups(ty, passing, false);
        // Less than a byte is read as 16 bits, but with the alignment of its own type.
        if self.f.cx.int_bits(ty).is_some_and(|bits| bits < 8) {
            let align = self.abi.align(self.f.cx, self.f.id, AttrSlot::Param(index as usize), ty);
            groups[0].align = super::memory::align_bytes(align);
        }
        for group in groups {
            let load = self.load_param(index, symbol, group);
            for position in 0..group.count {
                let part = self.piece(load, group.part, position);
                parts.push(self.resize(part, vts[parts.len()], extend));
            }
        }
        parts
    }

    fn load_param(&mut self, index: u32, symbol: Value, group: Group) -> Value {
        let address = self.dag.object_offset(self.at, symbol, group.offset);
        let mem = Mem { flags: MemFlags::DEREFERENCEABLE | MemFlags::INVARIANT, ..group.mem() };
        let load = self.dag.load(self.at, group.vt(), self.dag.entry(), address, mem);
        self.dag.set_order(load, index + 1);
        load
    }

    pub(super) fn ret(&mut self, value: Option<ir::Value>) {
        let mut chain = self.control_root();
        if let Some((value, passing)) = value.zip(self.abi.result(self.f.cx, self.f.id)) {
            let attrs = &self.f.cx[self.f.cx.attr_set_at(self.f.global().attrs, AttrSlot::Return)];
            let extend = extension(|attr| attrs.has(attr));
            let parts = self.param_parts(value, extend, 32);
            let symbol = self.dag.symbol(Op::ExternalSymbol, Symbol::Result, Vt::I32);
            let mut rest = &parts[..];
            for group in self.param_groups(self.f.type_of(value), passing, true) {
                let own;
                (own, rest) = rest.split_at(group.count as usize);
                let stored = self.gather_group(group, own, extend);
                let address = self.dag.object_offset(self.at, symbol, group.offset);
                chain = self.dag.store(self.at, chain, stored, address, group.mem());
            }
        }
        self.effect(Op::Return, &[chain]);
    }
}
