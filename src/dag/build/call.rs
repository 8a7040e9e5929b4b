//! Calls of functions: a sequence that declares `.param` variables, fills them, calls, and reads
//! the result. LLVM: `NVPTXTargetLowering::LowerCall`.

use super::params::{extension, group_parts};
use super::{Builder, Values};
use crate::dag::{Mem, Op, Payload, Value, Vt, common_align, space};
use crate::emit::abi::Passing;
use crate::ir::{self, Attr, AttrSlot, InstId, TypeId};
use crate::machine::{Operand, Symbol};
use crate::num::ApInt;
use crate::{Error, Result};

/// A call sequence under construction.
struct Sequence {
    /// The chain before the sequence.
    before: Value,
    start: Value,
    /// Ties the declarations to the start.
    glue: Value,
    /// What must be done before the call itself.
    ready: Values,
}

/// What [`Builder::function_call`] reads of an attribute list, two bits for each slot. `None` if it
/// reads more than fits there.
pub(super) fn digest_of(cx: &ir::Context, list: ir::AttrList) -> Option<u32> {
    let mut digest = 0;
    for (slot, attrs) in cx.attrs_in(list).enumerate() {
        let (read, others) = match slot {
            0 => ([Attr::Convergent, Attr::NoReturn], &[][..]),
            1 => ([Attr::SExt, Attr::ZExt], &[Attr::AlignStack, Attr::Range, Attr::NoFpClass][..]),
            _ => ([Attr::SExt, Attr::ZExt], &[Attr::AlignStack, Attr::ByVal][..]),
        };
        if 2 * slot >= u32::BITS as usize || others.iter().any(|&attr| attrs.has(attr)) {
            return None;
        }
        digest |=
            (u32::from(attrs.has(read[0])) << 1 | u32::from(attrs.has(read[1]))) << (2 * slot);
    }
    Some(digest)
}

impl Builder<'_> {
    pub(super) fn call(&mut self, inst: InstId) -> Result<Option<Value>> {
        let f = self.f;
        if let Some(asm) = f.inline_asm(inst) {
            return self.inline_asm(inst, asm);
        }
        if let Some(intrinsic) = f.intrinsic(inst) {
            return self.intrinsic(inst, intrinsic);
        }
        if let Some(name) = f.as_global(f.callee(inst)).map(|callee| f.cx.global_name(callee))
            && name.starts_with("llvm.")
        {
            return Err(Error::unsupported(format!("the intrinsic `{name}` is not supported")));
        }
        if matches!(f.body[inst].op, ir::Op::Call(call) if f.cx.is_variadic(call.signature)) {
            return Err(Error::unsupported(
                "this variadic call cannot be given an argument buffer",
            ));
        }
        self.function_call(inst)
    }

    pub(super) fn argument_has(&self, call: InstId, index: usize, attr: Attr) -> bool {
        self.f.call_attrs(call, AttrSlot::Param(index)).any(|attrs| attrs.has(attr))
    }

    fn function_call(&mut self, inst: InstId) -> Result<Option<Value>> {
        let (f, at) = (self.f, self.at);
        let args = f.body.call_args(inst);
        let callee = self.value(f.callee(inst));
        for &arg in args {
            if self.leaf_count(f.type_of(arg)) != 0 {
                self.value(arg);
            }
        }
        let before = self.memory_root();
        let lists = f.call_attr_lists(inst).map(Option::unwrap_or_default);
        let attrs_of = |index| lists.map(|list| f.cx.param_attrs(list, index));
        let mut passed = smallvec::SmallVec::<[_; 6]>::new();
        for (index, &arg) in args.iter().enumerate() {
            let attrs = attrs_of(index);
            let extend = extension(|attr| attrs.iter().any(|attrs| attrs.has(attr)));
            passed.push((self.param_parts(arg, extend, 0), extend));
        }

        let site = self.machine.new_call_site();
        let number = self.dag.call_number(site);
        let mut sequence = self.start_sequence(before, number);
        for (index, (parts, extend)) in passed.into_iter().enumerate() {
            let passing = self.abi.argument(f, inst, index);
            let symbol =
                self.dag.symbol(Op::ExternalSymbol, Symbol::CallParam(index as u32), Vt::I32);
            let declared = self.declare(&mut sequence, symbol, passing);
            if let Some(pointee) = attrs_of(index).iter().find_map(|attrs| attrs.ty(Attr::ByVal)) {
                self.check_type(pointee)?;
                let stated = attrs_of(index).into_iter().find_map(ir::Attrs::align);
                let align = super::memory::align_bytes(stated.unwrap_or(f.cx.abi_align(pointee)));
                let source = (parts[0], self.space_of(f.type_of(args[index])), align);
                self.copy_by_value(&mut sequence, (symbol, declared, passing), pointee, source);
                continue;
            }
            let mut rest = &parts[..];
            for group in self.param_groups(f.type_of(args[index]), passing, true) {
                let own;
                (own, rest) = rest.split_at(group.count as usize);
                let address = self.dag.object_offset(at, symbol, group.offset);
                let stored = self.gather_group(group, own, extend);
                sequence.ready.push(self.dag.store(at, declared, stored, address, group.mem()));
            }
        }
        let result = self.abi.call_result(f, inst).map(|passing| {
            let symbol = self.dag.symbol(Op::ExternalSymbol, Symbol::CallResult, Vt::I32);
            self.declare(&mut sequence, symbol, passing);
            (symbol, passing)
        });

        let is_mistyped = f.called_function(inst).is_none()
            && f.as_global(f.callee(inst)).is_some_and(|global| f.cx[global].is_function());
        let is_indirect = self.dag.op(callee) != Op::GlobalAddress || is_mistyped;
        if is_indirect {
            let text = self.machine.name(&self.abi.prototype(f, inst));
            let prototype = Payload::Operand(Operand::Prototype { call_site: site, text });
            let prototype = self.dag.leaf(Op::TargetExternalSymbol, Vt::I32, prototype);
            sequence.ready.push(self.dag.binary(
                Op::CallPrototype,
                at,
                Vt::OTHER,
                sequence.start,
                prototype,
            ));
        }
        let ready = self.dag.token_factor(at, &sequence.ready);
        let [convergent, indirect, results, count, prototype] = [
            f.call_has(inst, Attr::Convergent).into(),
            is_indirect.into(),
            result.is_some().into(),
            args.len() as u64,
            if is_indirect { number.into() } else { 0 },
        ]
        .map(|number| self.dag.constant(number, Vt::I32));
        let operands = [ready, convergent, indirect, results, count, callee, prototype];
        let call = self.dag.node(Op::Call, at, Vt::OTHER, &operands);
        Ok(self.end_sequence(inst, call, number, result))
    }

    fn start_sequence(&mut self, before: Value, site: u32) -> Sequence {
        let pointer = self.dag.env.pointer_vt(0);
        let [site, unused] =
            [site, 0].map(|number| self.dag.target_constant(number.into(), pointer));
        let start = self.dag.multi(
            Op::CallSeqStart,
            self.at,
            &[Vt::OTHER, Vt::GLUE],
            &[before, site, unused],
        );
        Sequence { before, start, glue: start.result(1), ready: Values::from_slice(&[start]) }
    }

    fn declare(&mut self, sequence: &mut Sequence, symbol: Value, passing: Passing) -> Value {
        let Sequence { start, glue, .. } = *sequence;
        let mut number = |number| self.dag.constant(number, Vt::I32);
        let (op, operands) = match passing {
            Passing::Scalar { bits } => {
                (Op::DeclareScalarParam, &[start, symbol, number(bits.into()), glue][..])
            }
            Passing::Array { size, align } => (
                Op::DeclareArrayParam,
                &[start, symbol, number(align.bytes()), number(size), glue][..],
            ),
        };
        let declared = self.dag.multi(op, self.at, &[Vt::OTHER, Vt::GLUE], operands);
        sequence.glue = declared.result(1);
        sequence.ready.push(declared);
        declared
    }

    /// Copies the object that a `byval` argument points to into its parameter.
    fn copy_by_value(
        &mut self,
        sequence: &mut Sequence,
        (symbol, declared, passing): (Value, Value, Passing),
        pointee: TypeId,
        (mut source, mut from, align): (Value, u32, u32),
    ) {
        let at = self.at;
        // The address space that the pointer came from is quicker to read than the generic one.
        match self.dag.payload(source) {
            _ if self.dag.op(source) == Op::FrameIndex => {
                source = self.dag.addrspace_cast(
                    at,
                    self.dag.env.pointer_vt(space::LOCAL),
                    source,
                    space::GENERIC,
                    space::LOCAL,
                );
                from = space::LOCAL;
            }
            Payload::Cast { from: original, to: space::GENERIC } => {
                (source, from) = (self.dag.operand(source, 0), original);
            }
            _ => {}
        }
        for group in group_parts(&self.leaves(pointee), passing) {
            let mem = Mem::new(group.vt(), from, common_align(align, group.offset));
            let address = self.dag.object_offset(at, source, group.offset);
            let value = self.dag.load(at, group.vt(), sequence.before, address, mem);
            let address = self.dag.object_offset(at, symbol, group.offset);
            sequence.ready.push(self.dag.store(at, declared, value, address, group.mem()));
        }
    }

    /// Reads the result and closes the sequence.
    fn end_sequence(
        &mut self,
        inst: InstId,
        call: Value,
        site: u32,
        result: Option<(Value, Passing)>,
    ) -> Option<Value> {
        let (f, at, ty) = (self.f, self.at, self.f.body[inst].ty);
        let (mut chains, mut parts) = (Values::from_slice(&[call]), Values::new());
        if let Some((symbol, passing)) = result {
            for group in self.param_groups(ty, passing, true) {
                let address = self.dag.object_offset(at, symbol, group.offset);
                let load = self.dag.load(at, group.vt(), call, address, group.mem());
                chains.push(load.result(1));
                parts.extend(
                    (0..group.count).map(|position| self.piece(load, group.part, position)),
                );
            }
        }
        let (done, pointer) = (self.dag.token_factor(at, &chains), self.dag.env.pointer_vt(0));
        let [site, next] =
            [site, site + 1].map(|number| self.dag.target_constant(number.into(), pointer));
        let end = self.dag.multi(Op::CallSeqEnd, at, &[Vt::OTHER, Vt::GLUE], &[done, site, next]);
        self.dag.set_root(end);
        let extend =
            extension(|attr| f.call_attrs(inst, AttrSlot::Return).any(|attrs| attrs.has(attr)));
        for (part, vt) in parts.iter_mut().zip(self.part_vts(ty)) {
            // The proxy keeps users of the result after the end of the sequence.
            let proxy = self.dag.binary(Op::ProxyReg, at, self.dag.vt(*part), end, *part);
            *part = self.resize(proxy, vt, extend);
        }
        let members = self.join_parts(ty, &parts, extend);
        let mut value = self.merge(&members)?;
        if !f.cx.is_aggregate(ty) {
            value = self.assert_range(inst, value);
            if let Some(attrs) =
                f.call_attrs(inst, AttrSlot::Return).find(|attrs| attrs.has(Attr::NoFpClass))
            {
                value = self.assert_float_class(value, attrs);
            }
        }
        Some(value)
    }

    /// A call's result, with the high bits that its `range` promises to be zero.
    /// LLVM: `lowerRangeToAssertZExt`.
    pub(super) fn assert_range(&mut self, inst: InstId, value: Value) -> Value {
        let cx = self.f.cx;
        let stated = self.f.call_attrs(inst, AttrSlot::Return).filter_map(ir::Attrs::range);
        let stated =
            stated.filter_map(|(low, high)| cx.as_int(low).cloned().zip(cx.as_int(high).cloned()));
        let intersect = |a: (ApInt, ApInt), b: (ApInt, ApInt)| {
            if a.0.ult(&a.1) && b.0.ult(&b.1) { (a.0.umax(&b.0), a.1.umin(&b.1)) } else { a }
        };
        let range = stated.reduce(intersect).or_else(|| {
            let ranges = self.range_metadata(inst)?;
            let (first, last) = (ranges.first()?, ranges.last()?);
            ranges
                .iter()
                .all(|range| range.0.ult(&range.1) && range.0.uge(&first.0))
                .then(|| (first.0.clone(), last.1.clone()))
        });
        match range {
            Some((low, end)) if low.is_zero() && !end.is_zero() => {
                let bits = (&end - &ApInt::one(end.bits())).active_bits().max(1);
                self.dag.in_reg(Op::AssertZext, self.at, value, Vt::int(bits))
            }
            _ => value,
        }
    }
}
