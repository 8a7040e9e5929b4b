//! NVPTX's own rules for scalars, tried when no general rule applies. LLVM: `PerformDAGCombine`.

use super::prelude::*;
use crate::dag::Loc;
use crate::dag::Payload;
use crate::dag::analysis::ByteSelector;

impl Combiner<'_> {
    pub(super) fn combine_for_target(&mut self, n: Value) -> Option<Value> {
        match self.op(n) {
            AddrSpaceCast => self.cancel_casts(n),
            FAdd => both_ways(self.pair(n))
                .into_iter()
                .find_map(|(product, z)| self.fuse_shared_product(n, product, z)),
            FMinNum | FMaxNum | FMinimum | FMaximum | FMinimumNum | FMaximumNum => {
                self.three_way_extreme(n)
            }
            ProxyReg if self.op(self.operand(n, 1)) != Load => {
                self.sink_proxy(self.operand(n, 1), self.arg(n), 0)
            }
            Select if self.level == Level::AfterOperations => self.clamped_shift(n),
            _ if !self.env.optimizes() => None,
            Add if self.vt(n) == Vt::I32 => both_ways(self.pair(n))
                .into_iter()
                .find_map(|(select, z)| self.add_into_select(n, select, z)),
            Mul => self.wide_product(n).or_else(|| self.multiply_by_successor(n)),
            Shl => self.wide_product(n),
            SignExtend | ZeroExtend => self.extended_product(n),
            SRem | URem => self.remainder_from_quotient(n),
            Prmt => {
                let [low, high] =
                    self.args(n).map(|input| self.imm(input).map(|_| self.known_bits(input)));
                self.rewrite(n, ByteSelector::of(self, n)?.apply(low?, high?).one)
            }
            _ => None,
        }
    }

    /// A cast to an address space and back.
    fn cancel_casts(&self, n: Value) -> Option<Value> {
        let inner = self.arg(n);
        let (Payload::Cast { to, .. }, Payload::Cast { from, .. }) =
            (self.payload(n), self.payload(inner))
        else {
            return None;
        };
        (from == to).then(|| self.arg(inner))
    }

    /// `x * y + z` => `fma(x, y, z)`, unless that keeps more values alive for long.
    /// LLVM: `PerformFADDCombineWithOperands`.
    fn fuse_shared_product(&mut self, n: Value, product: Value, z: Value) -> Option<Value> {
        let (x, y) =
            self.as_binary(product, FMul).filter(|_| matches!(self.vt(n), Vt::F32 | Vt::F64))?;
        let allowed = self.env.allows_fma()
            || (self.flags(n) & self.flags(product)).contains(Flags::CONTRACT);
        if !allowed || self.users(product).nth(4).is_some() {
            return None;
        }
        if self.users(product).any(|user| self.op(user) != FAdd) {
            let order = self.loc(n).order;
            let lives_on = |factor: Value| {
                self.op(factor) == Constant
                    || self.users(factor).any(|user| self.loc(user).order > order)
            };
            if order < self.loc(product).order + Loc::FAR || !lives_on(x) && !lives_on(y) {
                return None;
            }
        }
        self.rewrite(n, (Fma, x, y, z))
    }

    /// `max(max(a, b), c)` => `max(a, b, c)`
    fn three_way_extreme(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b)) = (self.op(n), self.pair(n));
        let merged = match op {
            _ if self.vt(n) != Vt::F32 || !self.env.has(100, 88) => return None,
            FMinNum | FMinimumNum => FMinNum3,
            FMaxNum | FMaximumNum => FMaxNum3,
            FMinimum => FMinimum3,
            _ => FMaximum3,
        };
        let operation = self
            .as_sole(a, op)
            .map(|(x, y)| (merged, x, y, b))
            .or(self.as_sole(b, op).map(|(x, y)| (merged, a, x, y)))?;
        self.rewrite(n, With(self.flags(n), operation))
    }

    /// Moves the proxy of a call's result down to the loads, out of the way of other rules.
    /// LLVM: `sinkProxyReg`.
    fn sink_proxy(&mut self, value: Value, chain: Value, depth: u32) -> Option<Value> {
        let op = self.op(value);
        let sunk = match op {
            _ if depth > 64 => return None,
            Constant => return Some(value),
            Load | LoadV2 | LoadV4 => return self.rewrite(value, (ProxyReg, chain, value)),
            Truncate | AnyExtend | SignExtend | ZeroExtend | Bitcast | Shl | Srl | Sra | Or => {
                self.operands(value).len()
            }
            BuildVector if self.legal_types() => self.operands(value).len(),
            ExtractVectorElt if self.legal_types() => 1,
            _ => return None,
        };
        let mut operands = Values::from_slice(self.operands(value));
        for operand in &mut operands[..sunk] {
            *operand = self.sink_proxy(*operand, chain, depth + 1)?;
        }
        self.rewrite(value, (op, &*operands))
    }

    /// `k < width ? x >> k : 0` => the instruction, which clamps. LLVM: `PerformSELECTShiftCombine`.
    fn clamped_shift(&mut self, n: Value) -> Option<Value> {
        let ((c, yes, no), width) = (self.triple(n), u128::from(self.vt(n).bits()));
        let (k, limit, cond) = self.as_setcc(c)?;
        let (shift, zero) = match (cond, self.imm(limit)?) {
            (Cond::Ugt, limit) if limit + 1 == width => (no, yes),
            (Cond::Ult, limit) if limit == width => (yes, no),
            _ => return None,
        };
        let (clamped, (x, amount)) = [(Srl, SrlClamp), (Shl, ShlClamp)]
            .into_iter()
            .find_map(|(op, clamped)| Some((clamped, self.as_binary(shift, op)?)))?;
        let same_amount = amount == k
            || self.as_unary(amount, Truncate) == Some(k)
                && self.known_bits(k).max_active_bits() <= self.width(amount);
        (same_amount && self.is_zero_imm(zero)).then(|| self.build(n, (clamped, x, amount)))
    }

    /// `(c ? 0 : x * y) + z` => `c ? z : x * y + z`. LLVM: `PerformADDCombineWithOperands`.
    fn add_into_select(&mut self, n: Value, select: Value, z: Value) -> Option<Value> {
        let [c, yes, no] = self.as_op(select, Select).filter(|_| self.node_has_one_use(select))?;
        let zero_first = self.is_zero(yes);
        let (x, y) = self
            .as_sole(if zero_first { no } else { yes }, Mul)
            .filter(|_| zero_first || self.is_zero(no))?;
        let sum = self.build(n, (Add, (Mul, x, y), z));
        self.rewrite(n, if zero_first { (Select, c, z, sum) } else { (Select, c, sum, z) })
    }

    /// A product of two extended halves => `mul.wide`. LLVM: `TryMULWIDECombine`.
    fn wide_product(&mut self, n: Value) -> Option<Value> {
        let ((a, b), width) = (self.pair(n), self.width(n));
        let half = matches!(self.vt(n), Vt::I32 | Vt::I64).then_some(width / 2)?;
        let extension = |x| {
            matches!(self.op(x), SignExtend | ZeroExtend)
                .then(|| self.op(x))
                .filter(|_| self.width(self.arg(x)) <= half)
        };
        let extend = extension(a)?;
        let factor =
            if self.op(n) == Shl { Some(1 << self.as_shift(n, Shl)?.1) } else { self.imm(b) };
        let fits = match factor {
            Some(c) if extend == SignExtend => sign_extend(c, half) == sign_extend(c, width),
            Some(c) => active_bits(c) <= half,
            None => extension(b) == Some(extend),
        };
        if !fits {
            return None;
        }
        let b = factor.map_or(b, |c| self.build(n, c));
        let op = if extend == SignExtend { MulWideSigned } else { MulWideUnsigned };
        self.rewrite(n, (op, As(Vt::int(half), (Truncate, a)), As(Vt::int(half), (Truncate, b))))
    }

    /// `ext(x * y)` => `mul.wide`, if the narrow product does not wrap. LLVM: `combineMulWide`.
    fn extended_product(&mut self, n: Value) -> Option<Value> {
        let (product, signed) = (self.arg(n), self.op(n) == SignExtend);
        let (op, no_wrap) =
            if signed { (MulWideSigned, Flags::NSW) } else { (MulWideUnsigned, Flags::NUW) };
        if !matches!((self.vt(product), self.vt(n)), (Vt::I16, Vt::I32) | (Vt::I32, Vt::I64))
            || !self.has_one_use(product)
            || !self.has_flags(product, no_wrap)
        {
            return None;
        }
        if let Some((x, y)) = self.as_binary(product, Mul) {
            return self.rewrite(n, (op, x, y));
        }
        // A signed factor cannot be the top bit.
        let (x, k) =
            self.as_shift(product, Shl).filter(|&(_, k)| !signed || k + 1 < self.width(product))?;
        self.rewrite(n, (op, x, Like(x, 1 << k)))
    }

    /// `x * (y + 1)` => `x * y + x`, also under a select with 1. LLVM: `PerformMULCombineWithOperands`.
    fn multiply_by_successor(&mut self, n: Value) -> Option<Value> {
        let orders =
            matches!(self.vt(n), Vt::I16 | Vt::I32 | Vt::I64).then(|| both_ways(self.pair(n)))?;
        let predecessor =
            |value| self.as_binary_imm(value, Add).filter(|sum| sum.1 == 1).map(|sum| sum.0);
        if let Some((x, y)) = orders.into_iter().find_map(|(x, sum)| Some((x, predecessor(sum)?))) {
            return self.rewrite(n, (Add, (Mul, x, y), x));
        }
        let (x, c, sum, one_first) = orders.into_iter().find_map(|(x, select)| {
            let [c, yes, no] = self.as_op(select, Select)?;
            let (_, sum) = both_ways((yes, no)).into_iter().find(|&(one, _)| self.is_one(one))?;
            predecessor(sum).map(|_| (x, c, sum, sum == no))
        })?;
        let product = self.build(n, (Mul, x, sum));
        self.rewrite(n, if one_first { (Select, c, x, product) } else { (Select, c, product, x) })
    }

    /// `a % b` => `a - a / b * b`, if the quotient is needed anyway. LLVM: `PerformREMCombine`.
    fn remainder_from_quotient(&mut self, n: Value) -> Option<Value> {
        let (divide, (a, b)) = (if self.op(n) == SRem { SDiv } else { UDiv }, self.pair(n));
        self.find(divide, &[self.vt(n)], &[a, b])
            .filter(|_| self.env.opt_level != crate::OptLevel::O1)?;
        self.rewrite(n, (Sub, a, (Mul, (divide, a, b), b)))
    }
}
