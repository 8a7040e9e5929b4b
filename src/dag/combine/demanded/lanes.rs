//! Simplifies vectors of which only some lanes are used. LLVM: `SimplifyDemandedVectorElts`.

use super::super::prelude::*;
use super::{Demand, Search};
use crate::dag::analysis::{Lanes, MAX_DEPTH, all_lanes, lanes_in, rescale_lanes};

/// The lanes known to be undefined, and those known to be zero.
#[derive(Clone, Copy, Default)]
pub(super) struct KnownLanes {
    undef: Lanes,
    zero: Lanes,
}

impl KnownLanes {
    fn map(self, f: impl Fn(Lanes) -> Lanes) -> Self {
        Self { undef: f(self.undef), zero: f(self.zero) }
    }

    /// With the lanes of `part`, a `vt`, from `start` on.
    fn insert(self, part: Self, vt: Vt, start: u32) -> Self {
        let (kept, part) =
            (self.map(|set| set & !(all_lanes(vt) << start)), part.map(|set| set << start));
        Self { undef: kept.undef | part.undef, zero: kept.zero | part.zero }
    }
}

impl Combiner<'_> {
    /// Simplifies `n` or its operands, given that all lanes of `n` are used.
    pub(in super::super) fn simplify_lanes(&mut self, n: Value) -> Option<Value> {
        self.simplify_used_lanes(n, all_lanes(self.vt(n)), false).then_some(n)
    }

    /// Whether something changed. With `all_users`, `lanes` is what all users need together.
    pub(in super::super) fn simplify_used_lanes(
        &mut self,
        vector: Value,
        lanes: Lanes,
        all_users: bool,
    ) -> bool {
        let search = self.demand_lanes_as(vector, lanes, 0, all_users);
        self.commit(vector, search)
    }

    pub(super) fn demand_lanes(
        &mut self,
        v: Value,
        lanes: Lanes,
        depth: u32,
    ) -> Search<KnownLanes> {
        self.demand_lanes_as(v, lanes, depth, false)
    }

    fn lane_facts(&self, element: Value) -> KnownLanes {
        let zero =
            self.is_zero(element) || self.const_float(element).is_some_and(|x| x.is_pos_zero());
        KnownLanes { undef: self.is_undef(element).into(), zero: zero.into() }
    }

    fn demand_lanes_as(
        &mut self,
        v: Value,
        wanted: Lanes,
        depth: u32,
        all_users: bool,
    ) -> Search<KnownLanes> {
        let (op, vt) = (self.op(v), self.vt(v));
        let (all, nothing) = (all_lanes(vt), KnownLanes::default());
        if vt.lanes() > 128 || vt.scalar_bits() > 128 {
            return Ok(nothing);
        }
        if self.is_undef(v) {
            return Ok(KnownLanes { undef: all, zero: 0 });
        }
        let lanes = if all_users || self.node_has_one_use(v) { wanted } else { all };
        if lanes == 0 {
            return self.change_to_undef(v);
        }
        if depth >= MAX_DEPTH {
            return Ok(nothing);
        }
        let whole = Demand { bits: low_mask(vt.scalar_bits()), lanes, depth };
        let inner = whole.of(whole.bits);
        let known = match op {
            ScalarToVector => KnownLanes { undef: all & !1, zero: 0 },
            Bitcast => self.demand_cast_lanes(v, whole)?,
            Freeze if self.is_well_defined_in(self.arg(v), lanes, false, depth + 1) => {
                return self.change(v, self.arg(v));
            }
            BuildVector => self.demand_built_lanes(v, lanes)?,
            ConcatVectors => {
                let part = self.vt(self.arg(v));
                let starts = (0..vt.lanes()).step_by(part.lanes() as usize);
                let demands: Vec<_> = starts
                    .clone()
                    .map(|start| inner.in_lanes(lanes >> start & all_lanes(part)))
                    .collect();
                let mut known = nothing;
                for (index, start) in starts.enumerate() {
                    known = known.insert(
                        self.demand_lanes(self.operand(v, index), demands[index].lanes, depth + 1)?,
                        part,
                        start,
                    );
                }
                self.bypass_operands(v, &demands, Flags::NONE)?;
                known
            }
            InsertSubvector | InsertVectorElt => {
                let (vector, part, index) = self.triple(v);
                let Some(start) = self.lane_index(index, vt) else {
                    return self.demand_lanes(vector, lanes, depth + 1).map(|_| nothing);
                };
                let part_vt = self.vt(part);
                let (rest, inserted) =
                    (lanes & !(all_lanes(part_vt) << start), lanes >> start & all_lanes(part_vt));
                let part_known = match op {
                    InsertSubvector => self.demand_lanes(part, inserted, depth + 1)?,
                    _ if inserted == 0 => return self.change(v, vector),
                    _ => self.lane_facts(part),
                };
                if op == InsertSubvector && rest == 0 && !self.is_undef(vector) {
                    let undef = self.dag.undef(vt);
                    return self.change(v, (op, undef, part, index));
                }
                let known = self.demand_lanes(vector, rest, depth + 1)?;
                if op == InsertSubvector {
                    self.bypass_operands(
                        v,
                        &[inner.in_lanes(rest), inner.in_lanes(inserted)],
                        Flags::NONE,
                    )?;
                }
                known.insert(part_known, part_vt, start)
            }
            ExtractSubvector => {
                let (vector, index) = self.pair(v);
                let Some(start) = self.lane_index(index, self.vt(vector)) else {
                    return Ok(nothing);
                };
                let known = self.demand_lanes(vector, lanes << start, depth + 1)?;
                if lanes != all {
                    self.bypass_operands(v, &[inner.in_lanes(lanes << start)], Flags::NONE)?;
                }
                known.map(|set| set >> start & all)
            }
            VSelect => {
                let (condition, yes, no) = self.triple(v);
                let never = self.demand_lanes(condition, lanes, depth + 1)?.zero;
                let (yes, no) = (
                    self.demand_lanes(yes, lanes, depth + 1)?,
                    self.demand_lanes(no, lanes, depth + 1)?,
                );
                self.demand_lanes(condition, lanes & !(yes.zero & no.zero), depth + 1)?;
                KnownLanes { undef: yes.undef & no.undef, zero: (yes.zero | never) & no.zero }
            }
            VectorShuffle => self.demand_shuffled_lanes(v, lanes, depth)?,
            Add | Sub | Or | Xor | FAdd | FSub | FMul | FDiv | FRem | AvgCeilS | AvgCeilU
            | AvgFloorS | AvgFloorU | Shl | Srl | Sra | Rotl | Rotr | Mul | MulHU | MulHS | And => {
                let (a, b) = self.pair(v);
                let absorbs = matches!(op, Mul | MulHU | MulHS | And);
                let right = self.demand_lanes(b, lanes, depth + 1)?;
                let left = self.demand_lanes(
                    a,
                    if absorbs { lanes & !right.zero } else { lanes },
                    depth + 1,
                )?;
                if absorbs && lanes & !(right.zero | right.undef) == 0 {
                    return self.change(v, 0);
                }
                self.bypass_operands(v, &[inner; 2], self.flags(v))?;
                match op {
                    Shl | Srl | Sra | Rotl | Rotr => KnownLanes { undef: 0, zero: left.zero },
                    _ if absorbs => KnownLanes { undef: 0, zero: left.zero | right.zero },
                    _ => KnownLanes {
                        undef: if op == Xor { 0 } else { left.undef & right.undef },
                        zero: left.zero & right.zero,
                    },
                }
            }
            Truncate | SignExtend | ZeroExtend => {
                let x = self.arg(v);
                let known = self.demand_lanes(x, lanes, depth + 1)?;
                self.bypass_operands(v, &[whole.of(low_mask(self.width(x)))], Flags::NONE)?;
                if op == ZeroExtend && lanes & !known.undef == 0 {
                    return self.change(v, 0);
                }
                KnownLanes { undef: if op == ZeroExtend { 0 } else { known.undef }, ..known }
            }
            SintToFp | UintToFp | FpToSint | FpToUint => {
                return self.demand_lanes(self.arg(v), lanes, depth + 1);
            }
            _ => self.demand_as(v, whole.in_lanes(wanted), all_users).map(|_| nothing)?,
        };
        if lanes & !known.undef == 0 { self.change_to_undef(v) } else { Ok(known) }
    }

    fn demand_built_lanes(&mut self, v: Value, lanes: Lanes) -> Search<KnownLanes> {
        let mut elements = Values::from_slice(self.operands(v));
        let unused: Vec<_> = lanes_in(!lanes & all_lanes(self.vt(v)))
            .filter(|&lane| !self.is_undef(elements[lane]))
            .collect();
        // A splat stays one.
        if !unused.is_empty() && self.splat_source(v, false).is_none() {
            let undef = self.dag.undef(self.vt(elements[0]));
            unused.into_iter().for_each(|lane| elements[lane] = undef);
            return self.change(v, (BuildVector, &*elements));
        }
        let exact = self.width(elements[0]) == self.width(v);
        let known = (0..).zip(elements).fold(KnownLanes::default(), |known, (lane, element)| {
            known.insert(self.lane_facts(element), Vt::I1, lane)
        });
        Ok(KnownLanes { zero: if exact { known.zero } else { 0 }, ..known })
    }

    fn demand_cast_lanes(&mut self, v: Value, d: Demand) -> Search<KnownLanes> {
        let x = self.arg(v);
        let (from, to) = (self.vt(x), self.vt(v));
        let Some(source) = Self::cast_demand(from, to, d) else { return Ok(KnownLanes::default()) };
        if !from.is_vector() {
            return self.demand(x, source).map(|_| KnownLanes::default());
        }
        let known = self.demand_lanes(x, source.lanes, source.depth)?;
        if from.lanes() < to.lanes() {
            self.demand(x, source)?;
        }
        // A lane is known only if all lanes that overlap it are.
        Ok(known.map(|set| {
            !rescale_lanes(!set & all_lanes(from), from.lanes(), to.lanes()) & all_lanes(to)
        }))
    }

    fn demand_shuffled_lanes(&mut self, v: Value, lanes: Lanes, depth: u32) -> Search<KnownLanes> {
        let ((a, b), count) = (self.pair(v), self.vt(v).lanes() as i32);
        let old = self.mask(v).to_vec();
        let mut used = [0, 0];
        for from in lanes_in(lanes).map(|lane| old[lane]).filter(|&from| from >= 0) {
            used[(from / count) as usize] |= 1 << (from % count);
        }
        let unused =
            [(a, used[0]), (b, used[1])].map(|(input, used)| used == 0 && !self.is_undef(input));
        if unused.contains(&true) {
            let undef = self.dag.undef(self.vt(v));
            let shuffle = self.dag.shuffle(
                self.loc(v),
                if unused[0] { undef } else { a },
                if unused[1] { undef } else { b },
                &old,
            );
            return self.change(v, shuffle);
        }
        let inputs =
            [self.demand_lanes(a, used[0], depth + 1)?, self.demand_lanes(b, used[1], depth + 1)?];
        let facts = |from: i32| match from {
            ..0 => KnownLanes { undef: 1, zero: 0 },
            _ => inputs[(from / count) as usize].map(|set| set >> (from % count) & 1),
        };
        let mask: Vec<_> = (0..)
            .zip(&old)
            .map(
                |(lane, &from)| {
                    if lanes >> lane & 1 == 0 || facts(from).undef != 0 { -1 } else { from }
                },
            )
            .collect();
        let is_identity =
            |offset| (0..).zip(&mask).all(|(lane, &from)| from < 0 || from == lane + offset);
        if mask != old && !is_identity(0) && !is_identity(count) && !self.legal_operations() {
            let shuffle = self.dag.shuffle(self.loc(v), a, b, &mask);
            return self.change(v, shuffle);
        }
        Ok((0..).zip(old).fold(KnownLanes::default(), |known, (lane, from)| {
            known.insert(facts(from), Vt::I1, lane)
        }))
    }
}
