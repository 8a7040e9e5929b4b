//! Simplifies values of which only some bits or lanes are used.
//! LLVM: `TargetLowering::SimplifyDemandedBits`.
//!
//! A search walks down from a node and stops at the first value that it can improve. That is its
//! `Err`; a search that changes nothing yields the bits that it has learned on the way.

mod arithmetic;
mod cast;
mod futile;
mod lanes;
mod shared;
mod shift;
mod wide;

pub(super) use self::futile::FutileSearches;
use super::expr::Expr;
use super::prelude::*;
use crate::dag::analysis::{ByteSelector, Lanes, MAX_DEPTH, all_lanes};
use crate::num::{Float, KnownBits};

/// A value, and the simpler one that may stand for it.
struct Change {
    old: Value,
    new: Value,
}

type Search<T = KnownBits> = Result<T, Change>;

/// What is used of a value.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    bits: u128,
    lanes: Lanes,
    depth: u32,
}

impl Demand {
    pub(super) fn new(bits: u128, lanes: Lanes) -> Self {
        Self { bits, lanes, depth: 0 }
    }

    /// A demand for `bits` of the same lanes of an operand.
    fn of(self, bits: u128) -> Self {
        Self { bits, depth: self.depth + 1, ..self }
    }

    fn in_lanes(self, lanes: Lanes) -> Self {
        Self { lanes, ..self }
    }

    fn within(self, bits: u128) -> bool {
        self.bits & !bits == 0
    }

    /// How many top bits of a `width`-bit value are unused.
    fn unused_top(self, width: u32) -> u32 {
        width - active_bits(self.bits)
    }

    /// How many top bits reach down to the lowest used one.
    fn used_top(self, width: u32) -> u32 {
        width - self.bits.trailing_zeros().min(width)
    }
}

impl Combiner<'_> {
    /// Simplifies `n` or its operands, given that all of `n` is used.
    pub(super) fn simplify_bits(&mut self, n: Value) -> Option<Value> {
        // An `Or` or `Xor` that adds goes through the rules of both.
        let search = Some((n, self.revision()));
        (std::mem::replace(&mut self.searched, search) != search && self.simplify_demanded(n, !0))
            .then_some(n)
    }

    /// Whether something changed, given that only `bits` of `value` are used.
    pub(super) fn simplify_demanded(&mut self, value: Value, bits: u128) -> bool {
        let vt = self.vt(value);
        self.simplify_for(
            value,
            Demand::new(bits & low_mask(vt.scalar_bits()), all_lanes(vt)),
            false,
        )
    }

    /// With `all_users`, the demand is that of all users together.
    pub(super) fn simplify_for(&mut self, value: Value, demand: Demand, all_users: bool) -> bool {
        let search = self.demand_as(value, demand, all_users);
        self.commit(value, search)
    }

    /// LLVM: `CommitTargetLoweringOpt`.
    fn commit<T>(&mut self, root: Value, search: Search<T>) -> bool {
        let Err(Change { old, new }) = search else { return false };
        self.queue(root);
        self.dag.replace_value(old, new);
        self.queue_with_users(new);
        self.delete_if_unused(old.node);
        true
    }

    /// Ends the search with an expression in the place of `old`.
    fn change<T>(&mut self, old: Value, new: impl Expr) -> Search<T> {
        Err(Change { old, new: self.build(old, new) })
    }

    fn change_to_undef<T>(&mut self, old: Value) -> Search<T> {
        Err(Change { old, new: self.dag.undef(self.vt(old)) })
    }

    #[inline]
    fn is_total(&self, value: Value, demand: Demand) -> bool {
        demand.bits == low_mask(self.width(value)) && demand.lanes == all_lanes(self.vt(value))
    }

    #[inline]
    fn demand(&mut self, value: Value, demand: Demand) -> Search {
        match self.op(value) {
            Constant => Ok(self.known_bits(value)),
            CopyFromReg if demand.bits != 0 && demand.lanes != 0 => {
                Ok(KnownBits::unknown(self.width(value)))
            }
            And | Or | Xor | Add | Sub if !self.node_has_one_use(value) => {
                self.demand_shared(value, demand)
            }
            _ => self.demand_as(value, demand, false),
        }
    }

    /// All of a shared value is used, so only the depth tells one search of it from another.
    #[inline(never)]
    fn demand_shared(&mut self, value: Value, demand: Demand) -> Search {
        let vt = self.vt(value);
        let unknown = KnownBits::unknown(vt.scalar_bits());
        if demand.depth >= MAX_DEPTH {
            return Ok(unknown);
        } else if vt.is_vector() {
            return self.demand_as(value, demand, false);
        }
        let version = (self.bits_cache.epoch(), self.revision());
        if self.worklist.futile.contains(value, demand.depth, version) {
            debug_assert!(self.demand_as(value, demand, false).is_ok_and(|it| it == unknown));
            return Ok(unknown);
        }
        let known = self.demand_as(value, demand, false)?;
        if known.is_unknown() {
            self.worklist.futile.insert(value, demand.depth, version);
        }
        Ok(known)
    }

    /// A demand on an operand of `user`, whose `flags` a change to it would make untrue.
    fn demand_dropping(
        &mut self,
        user: Value,
        flags: Flags,
        value: Value,
        demand: Demand,
    ) -> Search {
        self.demand(value, demand).inspect_err(|_| self.drop_flags(user, flags))
    }

    fn demand_as(&mut self, v: Value, wanted: Demand, all_users: bool) -> Search {
        let (op, vt) = (self.op(v), self.vt(v));
        let width = vt.scalar_bits();
        match op {
            Constant | ConstantFp => return Ok(self.known_bits(v)),
            Undef | Poison | TargetConstant => return Ok(KnownBits::unknown(width)),
            _ if width > 128 || vt.lanes() > 128 => return Ok(KnownBits::unknown(width)),
            _ => {}
        }
        let mut d = wanted;
        let shared = !all_users && !self.node_has_one_use(v);
        if shared {
            (d.bits, d.lanes) = (low_mask(width), all_lanes(vt));
        } else if d.bits == 0 || d.lanes == 0 {
            return self.change_to_undef(v);
        }
        if d.depth >= MAX_DEPTH {
            return Ok(KnownBits::unknown(width));
        }
        let known = match op {
            And => self.demand_and(v, d)?,
            Or => self.demand_or(v, d)?,
            Xor => self.demand_xor(v, d)?,
            Add | Sub | Mul => self.demand_arithmetic(v, d)?,
            SMin | SMax | UMin | UMax => self.demand_min_max(v, d)?,
            FAbs | FNeg | FCopySign => self.demand_float_sign(v, d)?,
            Shl => self.demand_shl(v, d)?,
            Srl => self.demand_srl(v, d)?,
            Sra => self.demand_sra(v, d)?,
            Fshl | Fshr => self.demand_funnel_shift(v, d)?,
            Rotl | Rotr => self.demand_rotate(v, d)?,
            Bswap | BitReverse => self.demand_mirror(v, d)?,
            ZeroExtend | SignExtend | AnyExtend => self.demand_extend(v, d)?,
            SignExtendInReg => self.demand_sign_extend_in_reg(v, d)?,
            Truncate => self.demand_truncate(v, d)?,
            AssertZext => {
                let narrow = self.inner_vt(v).scalar_bits();
                self.demand(self.arg(v), d.of(d.bits | high_mask(width, width - narrow)))?
                    .trunc(narrow)
                    .zext(width)
            }
            BuildPair => {
                let (low, high) = self.pair(v);
                let low = self.demand(low, d.of(d.bits & low_mask(width / 2)))?;
                self.demand(high, d.of(d.bits >> (width / 2)))?.concat(low)
            }
            Select | VSelect | SelectCc => {
                let first = if op == SelectCc { 2 } else { 1 };
                let otherwise = self.demand(self.operand(v, first + 1), d.of(d.bits))?;
                otherwise.intersect(self.demand(self.operand(v, first), d.of(d.bits))?)
            }
            SetCc => match self.tested_sign(v, d) {
                Some(source) => return self.change(v, source),
                None => KnownBits::unknown(width),
            },
            Ctpop if d.bits == 1 && !self.legal_operations() && !vt.is_vector() => {
                return self.change(v, (Parity, self.arg(v)));
            }
            Bitcast => {
                self.demand_bitcast(v, d)?;
                return Ok(if d.depth > 0 {
                    self.known_in(v, d.lanes, d.depth)
                } else {
                    KnownBits::unknown(width)
                });
            }
            ExtractVectorElt => self.demand_extract_lane(v, d)?,
            BuildVector => return Ok(self.known_in(v, d.lanes, d.depth)),
            InsertVectorElt | ScalarToVector => return self.demand_lane_sources(v, d),
            ConcatVectors | InsertSubvector | ExtractSubvector | VectorShuffle => {
                self.demand_lane_sources(v, d)?
            }
            Load => {
                let zero_extended = self.mem(v).filter(|mem| mem.ext == LoadExt::Zero);
                return Ok(KnownBits::fitting(
                    width,
                    zero_extended.map_or(width, |mem| mem.vt.scalar_bits()),
                ));
            }
            Prmt => {
                self.demand_permute(v, d)?;
                self.known_in(v, d.lanes, d.depth)
            }
            _ => self.known_in(v, d.lanes, d.depth),
        };
        if d.within(known.zero | known.one)
            && !self.operands(v).iter().any(|&operand| self.is_opaque(operand))
        {
            return match vt.float_kind() {
                Some(kind) => Err(Change {
                    old: v,
                    new: self.dag.float_constant(Float::from_bits(kind, known.one), vt),
                }),
                None => self.change(v, known.one),
            };
        }
        Ok(if shared && known.is_unknown() && wanted.lanes != d.lanes {
            self.known_in(v, wanted.lanes, d.depth)
        } else {
            known
        })
    }

    /// The `x` of `x < 0`, where only the sign of the result is used and `x` is as wide.
    fn tested_sign(&self, setcc: Value, d: Demand) -> Option<Value> {
        let (x, zero, cond) = self.as_setcc(setcc)?;
        (d.bits == sign_mask(self.width(setcc))
            && self.vt(x) == self.vt(setcc)
            && cond == Cond::Lt
            && self.is_zero_imm(zero))
        .then_some(x)
    }

    /// Rebuilds `v` if an operand that others use too has a simpler stand-in for its demand.
    fn bypass_operands(&mut self, v: Value, demands: &[Demand], flags: Flags) -> Search<()> {
        if demands.iter().zip(self.operands(v)).all(|(&d, &operand)| self.is_total(operand, d)) {
            return Ok(());
        }
        let mut operands = Values::from_slice(self.operands(v));
        self.bypass_into(&mut operands, demands);
        if *operands == *self.operands(v) {
            return Ok(());
        }
        Err(Change {
            old: v,
            new: self.dag.node_with(self.op(v), self.loc(v), self.vt(v), &operands, flags),
        })
    }

    fn bypass_into(&mut self, operands: &mut [Value], demands: &[Demand]) {
        for (operand, &d) in operands.iter_mut().zip(demands) {
            *operand = self.stand_in(*operand, d).unwrap_or(*operand);
        }
    }

    /// LLVM: `simplifyDemandedBitsForPRMT`.
    fn demand_permute(&mut self, v: Value, d: Demand) -> Search<()> {
        let Some(selector) = ByteSelector::of(self, v) else { return Ok(()) };
        let used = low_mask(4 * active_bits(d.bits).div_ceil(8)) as u32;
        let old: [Value; 2] = self.args(v);
        for (input, identity) in old.into_iter().zip([0x3210, 0x7654]) {
            if (selector.0 ^ identity) & used == 0 {
                return self.change(v, input);
            }
        }
        let (low, high) = selector.demands(d.bits);
        let mut inputs = old;
        for (input, bits) in inputs.iter_mut().zip([low, high]) {
            if let Some(simpler) = self.stand_in(*input, d.of(bits)) {
                *input = if self.is_undef(simpler) { self.build(v, 0) } else { simpler };
            }
        }
        if inputs == old {
            return Ok(());
        }
        let selector = self.build(v, u128::from(selector.0));
        Err(Change { old: v, new: self.dag.prmt(self.loc(v), inputs[0], inputs[1], selector) })
    }
}
