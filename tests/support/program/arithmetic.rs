//! Statements on integers and vectors of them.

use super::Writer;
use super::types::{Ty, Value};

/// The signed value that is nearest to `value`, or the limit on the side of `towards` if there is none.
fn saturate(ty: Ty, value: Option<i128>, towards: i128) -> u128 {
    let max = (ty.mask() >> 1) as i128;
    value.unwrap_or(if towards < 0 { i128::MIN } else { i128::MAX }).clamp(-max - 1, max) as u128
}

fn binary(name: &str, ty: Ty, a: u128, b: u128) -> u128 {
    let (x, y) = (ty.signed(a), ty.signed(b));
    match name {
        "add" => a.wrapping_add(b),
        "sub" => a.wrapping_sub(b),
        "mul" => a.wrapping_mul(b),
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "shl" => a << b,
        "lshr" => a >> b,
        "ashr" => (x >> b) as u128,
        "udiv" => a / b,
        "urem" => a % b,
        "sdiv" => (x / y) as u128,
        "srem" => (x % y) as u128,
        "umin" => a.min(b),
        "umax" => a.max(b),
        "smin" => x.min(y) as u128,
        "smax" => x.max(y) as u128,
        "uadd.sat" => a.saturating_add(b).min(ty.mask()),
        "usub.sat" => a.saturating_sub(b),
        "sadd.sat" => saturate(ty, x.checked_add(y), x),
        "ssub.sat" => saturate(ty, x.checked_sub(y), x),
        _ => unreachable!("{name}"),
    }
}

fn overflows(name: &str, ty: Ty, a: u128, b: u128) -> bool {
    let (x, y) = (ty.signed(a), ty.signed(b));
    let signed =
        |result: Option<i128>| result.is_none_or(|exact| ty.signed(exact as u128) != exact);
    let unsigned = |result: Option<u128>| result.is_none_or(|exact| exact > ty.mask());
    match name {
        "uadd" => unsigned(a.checked_add(b)),
        "usub" => unsigned(a.checked_sub(b)),
        "umul" => unsigned(a.checked_mul(b)),
        "sadd" => signed(x.checked_add(y)),
        "ssub" => signed(x.checked_sub(y)),
        _ => signed(x.checked_mul(y)),
    }
}

impl Writer {
    pub(super) fn integer_statement(&mut self) {
        let a = self.source(Ty::is_int);
        let ty = a.ty();
        match self.below(20) {
            0..6 => {
                let (name, b) = (
                    self.pick(&["add", "add", "sub", "mul", "and", "and", "or", "xor"]),
                    self.operand(ty),
                );
                if self.below(6) == 0 {
                    self.binary(name, &b, &a)
                } else {
                    self.binary(name, &a, &b)
                }
            }
            6..9 => self.shift(&a),
            9 if ty.bits > 2 => self.divide(&a),
            9..12 => {
                let bits = if ty.length == 0 { self.width() } else { self.pick(&[1, 8, 16, 32]) };
                let signed = self.below(2) == 0;
                self.resize(&a, bits, signed)
            }
            12..14 => self.compare(&a),
            14..16 => {
                let (condition, other) = (self.compare(&a), self.operand(ty));
                self.select(&condition, &a, &other)
            }
            16 => {
                let name = self.pick(&[
                    "umin", "umax", "smin", "smax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat",
                ]);
                let b = self.operand(ty);
                self.intrinsic(name, [&a, &b], "", move |[a, b]| binary(name, ty, a, b))
            }
            17 => self.count_bits(&a),
            18 => self.funnel_shift(&a),
            _ => self.checked(&a),
        };
    }

    pub(super) fn binary(&mut self, name: &'static str, a: &Value, b: &Value) -> Value {
        let ty = a.ty();
        self.lanewise(ty, format!("{name} {}, {b}", a.typed()), [a, b], move |[a, b]| {
            binary(name, ty, a, b)
        })
    }

    /// An intrinsic whose result has the type of its operands. `flags` are further arguments.
    pub(super) fn intrinsic<const N: usize>(
        &mut self,
        name: &str,
        operands: [&Value; N],
        flags: &str,
        compute: impl Fn([u128; N]) -> u128 + 'static,
    ) -> Value {
        let (ty, arguments) = (operands[0].ty(), operands.map(Value::typed).join(", "));
        self.lanewise(
            ty,
            format!("call {ty} @llvm.{name}.{}({arguments}{flags})", ty.suffix()),
            operands,
            compute,
        )
    }

    fn shift(&mut self, a: &Value) -> Value {
        let ty = a.ty();
        let amount = if self.below(3) == 0 {
            let any = self.variable(ty);
            self.binary("and", &any, &Value::splat(ty, (1 << ty.bits.ilog2()) - 1))
        } else {
            Value::splat(ty, self.below(ty.bits).into())
        };
        let name = self.pick(&["shl", "lshr", "ashr"]);
        self.binary(name, a, &amount)
    }

    /// The divisor is positive, so that no quotient overflows.
    fn divide(&mut self, a: &Value) -> Value {
        let ty = a.ty();
        let divisor = match self.operand(ty) {
            Value::Constant(_, lanes) => Value::splat(ty, (lanes[0] & ty.mask() >> 1).max(1)),
            any => {
                let positive = self.binary("lshr", &any, &Value::splat(ty, 1));
                self.binary("or", &positive, &Value::splat(ty, 1))
            }
        };
        let name = self.pick(&["udiv", "urem", "sdiv", "srem"]);
        self.binary(name, a, &divisor)
    }

    pub(super) fn resize(&mut self, a: &Value, bits: u32, signed: bool) -> Value {
        let (from, to) = (a.ty(), a.ty().with_bits(bits));
        let name = match bits.cmp(&from.bits) {
            std::cmp::Ordering::Equal => return a.clone(),
            std::cmp::Ordering::Less => "trunc",
            std::cmp::Ordering::Greater if signed => "sext",
            std::cmp::Ordering::Greater => "zext",
        };
        let compute = move |[a]: [u128; 1]| if signed { from.signed(a) as u128 } else { a };
        self.lanewise(to, format!("{name} {} to {to}", a.typed()), [a], compute)
    }

    pub(super) fn compare(&mut self, a: &Value) -> Value {
        let name = self.pick(&["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]);
        let ty = a.ty();
        let b = if self.below(4) == 0 { Value::splat(ty, 0) } else { self.operand(ty) };
        self.lanewise(
            ty.with_bits(1),
            format!("icmp {name} {}, {b}", a.typed()),
            [a, &b],
            move |[a, b]| {
                let order =
                    if name.starts_with('s') { ty.signed(a).cmp(&ty.signed(b)) } else { a.cmp(&b) };
                super::float::holds(&name[name.len() - 2..], order).into()
            },
        )
    }

    pub(super) fn select(&mut self, condition: &Value, yes: &Value, no: &Value) -> Value {
        let text = format!("select {}, {}, {}", condition.typed(), yes.typed(), no.typed());
        self.lanewise(
            yes.ty(),
            text,
            [condition, yes, no],
            |[c, yes, no]| if c != 0 { yes } else { no },
        )
    }

    fn count_bits(&mut self, a: &Value) -> Value {
        let ty = a.ty();
        let unused = 128 - ty.bits;
        match self.below(6) {
            0 => self.intrinsic("ctlz", [a], ", i1 false", move |[a]| {
                (a.leading_zeros() - unused).into()
            }),
            1 => self.intrinsic("cttz", [a], ", i1 false", move |[a]| {
                a.trailing_zeros().min(ty.bits).into()
            }),
            2 => self.intrinsic("abs", [a], ", i1 false", move |[a]| ty.signed(a).unsigned_abs()),
            3 => self.intrinsic("bitreverse", [a], "", move |[a]| a.reverse_bits() >> unused),
            4 if ty.bits.is_multiple_of(16) => {
                self.intrinsic("bswap", [a], "", move |[a]| a.swap_bytes() >> unused)
            }
            _ => self.intrinsic("ctpop", [a], "", |[a]| a.count_ones().into()),
        }
    }

    fn funnel_shift(&mut self, a: &Value) -> Value {
        let ty = a.ty();
        let b = if self.below(2) == 0 { a.clone() } else { self.variable(ty) };
        let (amount, left) = (self.operand(ty), self.below(2) == 0);
        self.intrinsic(
            if left { "fshl" } else { "fshr" },
            [a, &b, &amount],
            "",
            move |[a, b, amount]| {
                let bits = u128::from(ty.bits);
                match (amount % bits, left) {
                    (0, true) => a,
                    (0, false) => b,
                    (amount, true) => a << amount | b >> (bits - amount),
                    (amount, false) => a << (bits - amount) | b >> amount,
                }
            },
        )
    }

    /// Arithmetic that also says whether it overflowed.
    fn checked(&mut self, a: &Value) -> Value {
        let (ty, name) = (a.ty(), self.pick(&["uadd", "usub", "umul", "sadd", "ssub", "smul"]));
        let (b, pair, flag) = (self.operand(ty), self.fresh(ty), ty.with_bits(1));
        let pair_ty = format!("{{{ty}, {flag}}}");
        let callee = format!("@llvm.{name}.with.overflow.{}", ty.suffix());
        self.line(format_args!("{pair} = call {pair_ty} {callee}({}, {})", a.typed(), b.typed()));
        let member = |index| format!("extractvalue {pair_ty} {pair}, {index}");
        self.lanewise(ty, member(0), [a, &b], move |[a, b]| binary(&name[1..], ty, a, b));
        self.lanewise(flag, member(1), [a, &b], move |[a, b]| overflows(name, ty, a, b).into())
    }
}
