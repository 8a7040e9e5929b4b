//! Constants, arithmetic, conversions, vectors and plain memory.

use super::{Data, FloatPredicate, FunctionBuilder, IntPredicate, Type, Value};
use crate::Error;
use crate::ir::{Access, Flags, GlobalKind, Op, Position, TypeId};
use crate::num::Float;

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident = $op:ident $(| $float_op:ident)?;)*) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, left: Value, right: Value) -> Value {
            $(if self.is_float(left) {
                return self.infer(Op::$float_op, &[left, right]);
            })?
            self.infer(Op::$op, &[left, right])
        }
    )*};
}

macro_rules! casts {
    ($($(#[$doc:meta])* $name:ident = $op:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, value: Value, to: Type) -> Value {
            let to = self.intern(to);
            if self.value_type(value) == to { value } else { self.append(Op::$op, to, &[value]) }
        }
    )*};
}

/// Constants.
impl FunctionBuilder<'_> {
    /// An integer, wrapped or sign-extended to `ty`; for a vector, the same in each lane.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        let ty = self.intern(ty);
        self.int_of(ty, value)
    }

    pub(super) fn int_of(&mut self, ty: TypeId, value: i64) -> Value {
        let cx = self.cx();
        if !cx.is_int(cx.scalar_type(ty)) {
            let message = format!("an integer cannot have the type `{}`", cx.display_type(ty));
            return self.fail(Error::invalid(message));
        }
        let constant = cx.const_int(ty, value);
        self.wrap(constant)
    }

    /// A float, rounded to `ty`; for a vector, the same in each lane.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let ty = self.intern(ty);
        let cx = self.cx();
        let Some(kind) = cx.float_kind(cx.scalar_type(ty)) else {
            let message = format!("a float cannot have the type `{}`", cx.display_type(ty));
            return self.fail(Error::invalid(message));
        };
        let constant = cx.const_float(ty, Float::from_f64(kind, value).to_bits());
        self.wrap(constant)
    }

    /// The value of any type whose bits are all zero.
    pub fn zero(&mut self, ty: Type) -> Value {
        let ty = self.intern(ty);
        let constant = self.cx().const_zero(ty);
        self.wrap(constant)
    }
}

/// Arithmetic. Both operands have one type, and vectors work lane by lane.
impl FunctionBuilder<'_> {
    binary! {
        /// The sum of floats, or the wrapping sum of integers.
        add = Add | FAdd;
        /// The difference of floats, or the wrapping difference of integers.
        sub = Sub | FSub;
        /// The product of floats, or the wrapping product of integers.
        mul = Mul | FMul;
        /// The quotient of floats, or of signed integers.
        div = SDiv | FDiv;
        /// The remainder of floats, or of signed integers; it has the sign of `left`.
        rem = SRem | FRem;
        /// The quotient of unsigned integers.
        udiv = UDiv;
        /// The remainder of unsigned integers.
        urem = URem;
        /// Bitwise and.
        and = And;
        /// Bitwise or.
        or = Or;
        /// Bitwise exclusive or.
        xor = Xor;
        /// A shift to the left, by less than the width.
        shl = Shl;
        /// A shift to the right that brings in zeros, by less than the width.
        lshr = LShr;
        /// A shift to the right that keeps the sign, by less than the width.
        ashr = AShr;
    }

    /// The negation of a float or an integer.
    pub fn neg(&mut self, value: Value) -> Value {
        if self.is_float(value) {
            return self.infer(Op::FNeg, &[value]);
        }
        let ty = self.value_type(value);
        let zero = self.int_of(ty, 0);
        self.sub(zero, value)
    }

    /// Compares integers or pointers.
    pub fn icmp(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.infer(Op::ICmp(predicate), &[left, right])
    }

    /// Compares floats.
    pub fn fcmp(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        self.infer(Op::FCmp(predicate), &[left, right])
    }

    /// One of two values, without a branch.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.infer(Op::Select, &[condition, if_true, if_false])
    }

    /// Whether later float operations may be fused, as a product and a sum into one `fma`.
    pub fn set_contract(&mut self, allowed: bool) {
        self.float_flags.set(Flags::CONTRACT, allowed);
    }

    /// Whether later float operations have all of LLVM's fast-math freedoms.
    pub fn set_fast_math(&mut self, allowed: bool) {
        self.float_flags.set(Flags::FAST, allowed);
    }

    pub(super) fn is_float(&mut self, value: Value) -> bool {
        let ty = self.value_type(value);
        self.module.cx.is_float(self.module.cx.scalar_type(ty))
    }
}

/// Conversions. One to the value's own type gives the value back.
impl FunctionBuilder<'_> {
    casts! {
        /// The low bits of an integer.
        trunc = Trunc;
        /// Widens an unsigned integer.
        zext = ZExt;
        /// Widens a signed integer.
        sext = SExt;
        /// Rounds a float to a narrower one.
        fptrunc = FpTrunc;
        /// Widens a float.
        fpext = FpExt;
        /// A float as a signed integer, rounded toward zero.
        fptosi = FpToSi;
        /// A float as an unsigned integer, rounded toward zero.
        fptoui = FpToUi;
        /// A signed integer as a float.
        sitofp = SiToFp;
        /// An unsigned integer as a float.
        uitofp = UiToFp;
        /// The address that a pointer holds.
        ptrtoint = PtrToInt;
        /// The pointer to an address.
        inttoptr = IntToPtr;
        /// The same bits as another type of the same width.
        bitcast = BitCast;
        /// Converts a pointer to or from a generic one.
        addrspacecast = AddrSpaceCast;
    }
}

/// Vectors, several results, and memory.
impl FunctionBuilder<'_> {
    /// A lane of a vector, or one of the results of an intrinsic or of inline PTX.
    pub fn extract(&mut self, value: Value, index: u32) -> Value {
        let ty = self.value_type(value);
        if self.cx().is_vector(ty) {
            let lane = self.lane(ty, index);
            return self.infer(Op::ExtractElement, &[value, lane]);
        }
        let indices = self.cx().indices(&[index]);
        self.infer(Op::ExtractValue(indices), &[value])
    }

    /// A vector with one lane replaced.
    pub fn insert(&mut self, vector: Value, index: u32, element: Value) -> Value {
        let ty = self.value_type(vector);
        let lane = self.lane(ty, index);
        self.infer(Op::InsertElement, &[vector, element, lane])
    }

    fn lane(&mut self, vector: TypeId, index: u32) -> Value {
        match self.cx().vector_len(vector) {
            Some(len) if index >= len => {
                self.fail(Error::invalid(format!("a vector of {len} has no lane {index}")))
            }
            _ => self.int(Type::I32, index.into()),
        }
    }

    /// A pointer to the start of an array of the module, in the array's own address space.
    pub fn address(&mut self, data: Data) -> Value {
        match self.module.cx.globals.get(data.0) {
            Some(global) if global.kind == GlobalKind::Variable => self.wrap(global.address),
            _ => self.fail(Error::invalid("an array belongs to another module")),
        }
    }

    /// A generic pointer to an array of this thread's own, which lasts until the function returns.
    pub fn local_array(&mut self, element: Type, len: u64) -> Value {
        let allocated = match self.module.array_type(element, len) {
            Ok(ty) => ty,
            Err(error) => return self.fail(error),
        };
        let op = Op::Alloca { allocated, align: self.cx().abi_align(allocated) };
        let one = self.cx().const_int(TypeId::I32, 1).into();
        let alloca =
            self.body.insert_new(Position::Start(self.body.entry()), op, TypeId::PTR, &[one]);
        self.wrap(alloca)
    }

    /// The address of `base[index]`. The index is signed, and must stay within the array or just
    /// past its end.
    pub fn index(&mut self, element: Type, base: Value, index: Value) -> Value {
        let element = self.intern(element);
        let address = self.infer(Op::Gep(element), &[base, index]);
        self.add_flags(address, Flags::INBOUNDS)
    }

    /// Reads from an address that is aligned for `ty`.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        let ty = self.intern(ty);
        let access = self.access(ty);
        self.append(Op::Load(access), ty, &[address])
    }

    /// Writes to an address that is aligned for the value's type.
    pub fn store(&mut self, address: Value, value: Value) {
        let ty = self.value_type(value);
        let access = self.access(ty);
        self.infer(Op::Store(access), &[value, address]);
    }

    pub(super) fn access(&self, ty: TypeId) -> Access {
        Access::plain(self.module.cx.abi_align(ty))
    }
}
