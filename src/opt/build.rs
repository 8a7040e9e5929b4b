//! Inserts instructions as LLVM's `IRBuilder` does.
//!
//! Operations on constants are folded and casts to the same type are dropped, so a method may
//! return an existing value. Nothing else is simplified: `x + 0` is an instruction.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::{fold, simplify};
use crate::ir::{
    Access, Align, Attr, AttrSlot, AttrValue, BlockId, Call, ConstId, Flags, FuncMut, InstId,
    IntPredicate, Intrinsic, Op, Position, TypeId, Value,
};

/// A value, or an integer that takes its type from the operand beside it.
pub(super) trait Operand {
    fn resolve(self, f: &mut FuncMut, ty: TypeId) -> Value;
}

impl Operand for i64 {
    fn resolve(self, f: &mut FuncMut, ty: TypeId) -> Value {
        f.cx.const_int(ty, self).into()
    }
}

macro_rules! value_operands {
    ($($ty:ty),*) => {$(
        impl Operand for $ty {
            fn resolve(self, _: &mut FuncMut, _: TypeId) -> Value {
                self.into()
            }
        }
    )*};
}

value_operands!(Value, InstId, ConstId);

/// A place in a function at which instructions are added, one after the other.
pub(super) struct Builder<'a> {
    f: FuncMut<'a>,
    at: Position,
    /// The instruction whose span and debug location the new ones get.
    origin: Option<InstId>,
    /// For the next instruction only.
    name: String,
    is_named: bool,
    flags: Flags,
    /// Goes before every name that is asked for, even an empty one.
    prefix: String,
    simplifies: bool,
}

impl<'a> Deref for Builder<'a> {
    type Target = FuncMut<'a>;

    fn deref(&self) -> &FuncMut<'a> {
        &self.f
    }
}

impl<'a> DerefMut for Builder<'a> {
    fn deref_mut(&mut self) -> &mut FuncMut<'a> {
        &mut self.f
    }
}

macro_rules! binary_operators {
    ($($method:ident $op:ident),*) => {$(
        pub(super) fn $method(&mut self, lhs: Value, rhs: impl Operand) -> Value {
            self.binary(Op::$op, lhs, rhs)
        }
    )*};
}

impl<'a> Builder<'a> {
    /// New instructions take the location of `inst`.
    pub(super) fn before(f: &'a mut FuncMut, inst: InstId) -> Self {
        let mut builder = Self::at(f, Position::Before(inst));
        builder.origin = Some(inst);
        builder
    }

    /// New instructions have no location.
    pub(super) fn at(f: &'a mut FuncMut, at: Position) -> Self {
        let f = FuncMut { cx: &mut *f.cx, body: &mut *f.body, id: f.id };
        Self {
            f,
            at,
            origin: None,
            name: String::new(),
            is_named: false,
            flags: Flags::empty(),
            prefix: String::new(),
            simplifies: false,
        }
    }

    pub(super) fn with_prefix(self, prefix: String) -> Self {
        Self { prefix, ..self }
    }

    /// Also drops operations that equal an existing value. LLVM: `InstSimplifyFolder`.
    pub(super) fn simplify_from_here(&mut self) {
        self.simplifies = true;
    }

    /// Keeps the location.
    pub(super) fn move_to(&mut self, at: Position) {
        self.at = at;
    }

    pub(super) fn move_before(&mut self, inst: InstId) {
        self.at = Position::Before(inst);
        self.origin = Some(inst);
    }

    /// Makes instructions without a location.
    pub(super) fn unlocated(&mut self, make: impl FnOnce(&mut Self)) {
        let origin = self.origin.take();
        make(self);
        self.origin = origin;
    }

    /// Keeps the location.
    pub(super) fn append_to(&mut self, block: BlockId) {
        self.at = Position::End(block);
    }

    /// Names the result of the next operation, if it turns out to be a new instruction.
    pub(super) fn name(&mut self, name: &str) -> &mut Self {
        self.name.push_str(name);
        self.is_named = true;
        self
    }

    /// Like [`Self::name`], with the name of `value` followed by `suffix`.
    pub(super) fn name_after(&mut self, value: impl Into<Value>, suffix: &str) -> &mut Self {
        self.name.push_str(self.f.name(value));
        self.name(suffix)
    }

    /// Sets the flags of the next operation.
    pub(super) fn flags(&mut self, flags: Flags) -> &mut Self {
        self.flags = flags;
        self
    }

    /// Adds an instruction, even if its operands are constants.
    pub(super) fn push(&mut self, op: Op, ty: TypeId, operands: &[Value]) -> InstId {
        let inst = self.f.create(op, ty, operands);
        self.f.insert(inst, self.at);
        if matches!(self.at, Position::After(_) | Position::Start(_)) {
            self.at = Position::After(inst);
        }
        if let Some(origin) = self.origin {
            self.f.copy_location(origin, inst);
        }
        self.f.body[inst].flags = self.flags;
        if self.is_named && ty != TypeId::VOID {
            self.name.insert_str(0, &self.prefix);
            self.f.set_name(inst, &self.name);
        }
        self.finish(inst)
    }

    /// Adds an instruction, unless it folds to a constant.
    pub(super) fn op(&mut self, op: Op, ty: TypeId, operands: &[Value]) -> Value {
        if self.simplifies
            && let Some(value) = simplify::operation(&mut self.f, op, self.flags, ty, operands)
        {
            return self.finish(value);
        }
        let constants: Option<SmallVec<[_; 4]>> =
            operands.iter().map(|operand| operand.as_const()).collect();
        match constants
            .and_then(|constants| fold::constant(self.f.cx, op, self.flags, ty, &constants))
        {
            Some(constant) => self.finish(constant.into()),
            None => self.push(op, ty, operands).into(),
        }
    }

    fn finish<T>(&mut self, result: T) -> T {
        self.name.clear();
        self.is_named = false;
        self.flags = Flags::empty();
        result
    }

    pub(super) fn int(&mut self, ty: TypeId, value: i64) -> Value {
        value.resolve(self, ty)
    }

    pub(super) fn poison(&mut self, ty: TypeId) -> Value {
        self.cx.const_poison(ty).into()
    }

    pub(super) fn binary(&mut self, op: Op, lhs: Value, rhs: impl Operand) -> Value {
        let ty = self.type_of(lhs);
        let rhs = rhs.resolve(self, ty);
        self.op(op, ty, &[lhs, rhs])
    }

    binary_operators!(add Add, sub Sub, mul Mul, shl Shl, lshr LShr, ashr AShr, and And, or Or, xor Xor);

    pub(super) fn icmp(&mut self, predicate: IntPredicate, lhs: Value, rhs: impl Operand) -> Value {
        let ty = self.type_of(lhs);
        let rhs = rhs.resolve(self, ty);
        let result = self.cx.with_scalar_type(ty, TypeId::I1);
        self.op(Op::ICmp(predicate), result, &[lhs, rhs])
    }

    pub(super) fn select(&mut self, condition: Value, yes: Value, no: impl Operand) -> Value {
        let ty = self.type_of(yes);
        let no = no.resolve(self, ty);
        self.op(Op::Select, ty, &[condition, yes, no])
    }

    pub(super) fn freeze(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        self.push(Op::Freeze, ty, &[value]).into()
    }

    pub(super) fn cast(&mut self, op: Op, value: Value, ty: TypeId) -> Value {
        if self.type_of(value) == ty { self.finish(value) } else { self.op(op, ty, &[value]) }
    }

    /// Truncates `value`, or widens it with `extend`.
    pub(super) fn resize(&mut self, extend: Op, value: Value, ty: TypeId) -> Value {
        let widens = self.cx.scalar_bits(self.type_of(value)) < self.cx.scalar_bits(ty);
        self.cast(if widens { extend } else { Op::Trunc }, value, ty)
    }

    pub(super) fn zext_or_trunc(&mut self, value: Value, ty: TypeId) -> Value {
        self.resize(Op::ZExt, value, ty)
    }

    /// Keeps the bits, also between a pointer and an integer. LLVM: `CreateBitOrPointerCast`.
    pub(super) fn bit_cast(&mut self, value: Value, ty: TypeId) -> Value {
        let op = match (self.space_of(value), self.cx.address_space(ty)) {
            (Some(_), None) => Op::PtrToInt,
            (None, Some(_)) => Op::IntToPtr,
            _ => Op::BitCast,
        };
        self.cast(op, value, ty)
    }

    pub(super) fn space_cast(&mut self, pointer: Value, space: u32) -> Value {
        let ty = self.cx.ptr_type(space);
        self.cast(Op::AddrSpaceCast, pointer, ty)
    }

    pub(super) fn gep(&mut self, source: TypeId, pointer: Value, indices: &[Value]) -> Value {
        let operands: SmallVec<[_; 4]> = [pointer].iter().chain(indices).copied().collect();
        let ty = self.type_of(pointer);
        self.op(Op::Gep(source), ty, &operands)
    }

    /// `pointer` plus a number of bytes.
    pub(super) fn ptr_add(&mut self, pointer: Value, offset: impl Operand) -> Value {
        let ty = self.cx.int_ptr_type(self.space_of(pointer).unwrap_or(0));
        let offset = offset.resolve(self, ty);
        self.gep(TypeId::I8, pointer, &[offset])
    }

    pub(super) fn alloca(&mut self, allocated: TypeId, align: Align) -> Value {
        let one = self.int(TypeId::I32, 1);
        self.push(Op::Alloca { allocated, align }, TypeId::PTR, &[one]).into()
    }

    pub(super) fn load(&mut self, ty: TypeId, pointer: Value, access: Access) -> Value {
        self.push(Op::Load(access), ty, &[pointer]).into()
    }

    pub(super) fn store(&mut self, value: Value, pointer: Value, access: Access) -> InstId {
        self.push(Op::Store(access), TypeId::VOID, &[value, pointer])
    }

    /// A literal lane is an `i64`.
    pub(super) fn extract_element(&mut self, vector: Value, lane: impl Operand) -> Value {
        let lane = lane.resolve(self, TypeId::I64);
        let ty = self.cx.scalar_type(self.type_of(vector));
        self.op(Op::ExtractElement, ty, &[vector, lane])
    }

    pub(super) fn insert_element(
        &mut self,
        vector: Value,
        element: Value,
        lane: impl Operand,
    ) -> Value {
        let lane = lane.resolve(self, TypeId::I64);
        let ty = self.type_of(vector);
        self.op(Op::InsertElement, ty, &[vector, element, lane])
    }

    /// Picks lanes of one vector; -1 is poison.
    pub(super) fn shuffle(&mut self, vector: Value, lanes: &[i32]) -> Value {
        let source = self.type_of(vector);
        let (element, mask) = (self.cx.scalar_type(source), self.cx.mask(lanes));
        let (ty, poison) = (self.cx.vector_type(element, lanes.len() as u32), self.poison(source));
        self.op(Op::ShuffleVector(mask), ty, &[vector, poison])
    }

    pub(super) fn extract_value(&mut self, aggregate: Value, path: &[u32]) -> Value {
        let ty =
            self.cx.indexed_type(self.type_of(aggregate), path).expect("the path fits the type");
        let path = self.cx.indices(path);
        self.op(Op::ExtractValue(path), ty, &[aggregate])
    }

    pub(super) fn insert_value(&mut self, aggregate: Value, member: Value, path: &[u32]) -> Value {
        let (ty, path) = (self.type_of(aggregate), self.cx.indices(path));
        self.op(Op::InsertValue(path), ty, &[aggregate, member])
    }

    /// More values may follow, through `add_incoming`.
    pub(super) fn phi(&mut self, ty: TypeId, incoming: &[(Value, BlockId)]) -> InstId {
        let phi = self.push(Op::Phi, ty, &[]);
        for &(value, block) in incoming {
            self.add_incoming(phi, value, block);
        }
        phi
    }

    pub(super) fn br(&mut self, target: BlockId) -> InstId {
        self.push(Op::Br, TypeId::VOID, &[target.into()])
    }

    pub(super) fn cond_br(&mut self, condition: Value, yes: BlockId, no: BlockId) -> InstId {
        self.push(Op::CondBr, TypeId::VOID, &[condition, yes.into(), no.into()])
    }

    pub(super) fn call(&mut self, signature: TypeId, callee: Value, args: &[Value]) -> InstId {
        let operands: SmallVec<[_; 6]> = args.iter().chain([&callee]).copied().collect();
        let ty = self.cx.return_type(signature);
        self.push(Op::Call(Call::plain(signature)), ty, &operands)
    }

    /// Calls the overload of `intrinsic` that takes `args` and returns `ty`.
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, ty: TypeId, args: &[Value]) -> InstId {
        let params: SmallVec<[_; 6]> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let signature = self.cx.function_type(ty, &params, false);
        let callee =
            self.cx.declare_overload(intrinsic, signature).expect("the types fit the intrinsic");
        let callee = self.cx[callee].address;
        self.call(signature, callee.into(), args)
    }

    /// Calls an intrinsic whose result has the type of its first argument.
    pub(super) fn math(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Value {
        let ty = self.type_of(args[0]);
        self.intrinsic(intrinsic, ty, args).into()
    }

    /// A `memcpy` that is not volatile; each pointer comes with its alignment, if that is known.
    pub(super) fn memcpy(
        &mut self,
        to: (Value, Option<Align>),
        from: (Value, Option<Align>),
        size: Value,
    ) -> InstId {
        let volatile = self.int(TypeId::I1, 0);
        let call = self.intrinsic(Intrinsic::Memcpy, TypeId::VOID, &[to.0, from.0, size, volatile]);
        self.set_align(call, AttrSlot::Param(0), to.1);
        self.set_align(call, AttrSlot::Param(1), from.1);
        call
    }

    /// Sets the `align` attribute of a call's argument or result.
    pub(super) fn set_align(&mut self, call: InstId, slot: AttrSlot, align: Option<Align>) {
        if let (Op::Call(site), Some(align)) = (&mut self.f.body[call].op, align) {
            let bytes = AttrValue::Int(align.bytes());
            site.attrs =
                self.f.cx.edit_attrs(site.attrs, slot, |attrs| attrs.set(Attr::Align, bytes));
        }
    }
}
