//! Simplifies the DAG of a block between the phases of legalization. LLVM: `DAGCombiner`.
//!
//! Which rewrite wins, and which instruction's place a new node inherits, both show in the PTX.
//! So nodes are visited in LLVM's order ([`worklist`]), and each operation's rules are tried in
//! LLVM's order: the first match wins. Rules that need something the target lacks are left out.
//!
//! A rule gets the node's first result `n` and returns what replaces it. Returning `n` itself says
//! that the rule has edited the graph on its own.

/// Returns the replacement, if a rule found one.
macro_rules! attempt {
    ($rule:expr) => {
        if let Some(replacement) = $rule {
            return Some(replacement);
        }
    };
}

mod add;
mod address;
mod alias;
mod and;
mod binary;
mod bits;
mod branch;
mod bytes;
mod carry;
mod cast;
mod chain;
mod demanded;
mod div;
mod expr;
mod extend;
mod extend_load;
mod float;
mod float_cast;
mod fma;
mod load;
mod logic;
mod merge_stores;
mod mul;
mod narrow;
mod negate;
mod nvptx;
mod or;
mod rotate;
mod select;
mod select_cc;
mod setcc;
mod setcc_constant;
mod shift;
mod store;
mod sub;
mod vector;
mod worklist;

use std::ops::Deref;

pub(super) use self::worklist::Worklist;
use super::{Cond, Dag, Flags, Loc, Op, Value, Vt, legalize};
use crate::Result;

/// What every file of rules needs.
mod prelude {
    pub(super) use super::expr::{As, At, By, Compare, Like, Neg, Not, Queued, Resize, With};
    pub(super) use super::{Combiner, Level};
    pub(super) use crate::dag::Op::*;
    pub(super) use crate::dag::{Cond, Flags, LoadExt, Mem, NodeId, Op, Value, Vt};
    pub(super) use crate::num::{active_bits, high_mask, low_mask, sign_extend};

    pub(super) type Values = smallvec::SmallVec<[Value; 8]>;

    /// The top bit of a `bits`-wide integer.
    pub(super) fn sign_mask(bits: u32) -> u128 {
        high_mask(bits, 1)
    }

    /// Whether `value` is a run of ones that starts at bit 0.
    pub(super) fn is_low_mask(value: u128) -> bool {
        value != 0 && value & value.wrapping_add(1) == 0
    }

    /// `-value` in `bits` bits.
    pub(super) fn negated(value: u128, bits: u32) -> u128 {
        value.wrapping_neg() & low_mask(bits)
    }

    /// Two operands in both orders.
    pub(super) fn both_ways<T: Copy>((a, b): (T, T)) -> [(T, T); 2] {
        [(a, b), (b, a)]
    }

    /// The one of two operands that is not `known`, if the other is.
    pub(super) fn other_than((a, b): (Value, Value), known: Value) -> Option<Value> {
        if a == known { Some(b) } else { (b == known).then_some(a) }
    }
}

/// How much of the DAG is legal already, and must stay so.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Level {
    BeforeTypes,
    AfterTypes,
    AfterVectors,
    AfterOperations,
}

/// Rewrites until no rule applies. Fails only if a new node cannot be made legal.
pub(super) fn run(dag: &mut Dag, worklist: &mut Worklist, level: Level) -> Result<()> {
    let root = dag.hold(dag.root());
    worklist.queue_all(dag);
    let start = dag.revision();
    let mut combiner = Combiner { dag, level, for_legalizer: false, worklist, searched: None };
    let outcome = combiner.drain();
    let has_changed = dag.revision() != start;
    let root = dag.release(root);
    dag.set_root(root);
    if has_changed {
        dag.remove_dead_nodes();
    }
    outcome
}

/// A simpler form of a comparison that the type legalizer is about to make.
pub(crate) fn simplify_setcc(
    dag: &mut Dag,
    at: Loc,
    vt: Vt,
    a: Value,
    b: Value,
    cond: Cond,
) -> Option<Value> {
    let worklist = &mut Worklist::default();
    let mut combiner =
        Combiner { dag, level: Level::AfterTypes, for_legalizer: true, worklist, searched: None };
    combiner.simplify_compare(expr::Site { at, vt }, a, b, cond, false)
}

struct Combiner<'a> {
    dag: &'a mut Dag,
    level: Level,
    /// Only one comparison is simplified, and there is no worklist to keep.
    for_legalizer: bool,
    worklist: &'a mut Worklist,
    /// The last value whose bits could not be simplified, and the graph's revision then.
    searched: Option<(Value, usize)>,
}

/// Rules read the graph far more often than they change it.
impl Deref for Combiner<'_> {
    type Target = Dag;

    #[inline]
    fn deref(&self) -> &Dag {
        self.dag
    }
}

impl Combiner<'_> {
    fn legal_types(&self) -> bool {
        self.level >= Level::AfterTypes
    }

    fn legal_operations(&self) -> bool {
        self.level >= Level::AfterVectors
    }

    /// Whether a rule may introduce a value of this type.
    fn allows_type(&self, vt: Vt) -> bool {
        !self.legal_types() || self.env.is_type_legal(vt)
    }

    /// Whether a rule may introduce the operation: it is legal, or will still be legalized.
    fn allows(&self, op: Op, vt: Vt) -> bool {
        !self.legal_operations() || self.env.is_legal(op, vt)
    }

    /// Like [`Self::allows`], but a custom lowering will do too.
    fn allows_custom(&self, op: Op, vt: Vt) -> bool {
        !self.legal_operations() || self.env.is_legal_or_custom(op, vt)
    }

    /// Whether the target has the operation, counting custom lowerings that are yet to run.
    fn has(&self, op: Op, vt: Vt) -> bool {
        if self.legal_operations() {
            self.env.is_legal(op, vt)
        } else {
            self.env.is_legal_or_custom(op, vt)
        }
    }

    /// LLVM: `DAGCombiner::Run`.
    fn drain(&mut self) -> Result<()> {
        let mut updated = Vec::new();
        // Two rules that undo each other must not hang the compiler; the graph is valid at any point.
        // Nor must a rewrite that ripples down a long chain, once from each link.
        let mut fuel = 1_000 + 400 * self.worklist.len().min(1_000) + 24 * self.worklist.len();
        while let Some(node) = self.next_queued() {
            if self.delete_if_unused(node) {
                continue;
            }
            if self.level == Level::AfterOperations && !legalize::is_always_legal(self.op(node)) {
                let valid = legalize::node(self.dag, node, &mut updated)?;
                updated.iter().for_each(|&node| self.queue_with_users(node));
                updated.clear();
                if !valid || self.is_deleted(node) {
                    continue;
                }
            }
            fuel = fuel.saturating_sub(1);
            let rules = |this: &mut Self| (fuel > 0).then(|| this.combine(node.value(0)))?;
            let Some(new) = self.visit_with(node, rules) else { continue };
            if new.node == node || self.is_deleted(node) {
                continue;
            }
            if self.num_values(node) == self.num_values(new) && self.num_values(node) > 1 {
                self.dag.replace_node(node, new.node);
            } else {
                self.dag.replace_value(node.value(0), new);
            }
            if self.op(new) != Op::EntryToken {
                self.queue_with_users(new.node);
            }
            self.delete_if_unused(node);
        }
        Ok(())
    }

    /// LLVM: `DAGCombiner::combine`.
    fn combine(&mut self, n: Value) -> Option<Value> {
        let first = *self.operands(n).first()?;
        // Rules read constants as `u128`; wider integers are simplified once they are split.
        let is_wide = |value: Value| self.vt(value).is_beyond(128);
        if !(is_wide(n) || is_wide(first))
            || matches!(self.op(n), Op::MergeValues | Op::Load | Op::Truncate | Op::Bitcast)
        {
            let replacement = self.visit(n);
            self.dag.default_flags = Flags::NONE;
            attempt!(replacement);
        } else if self.op(n) == Op::Sub {
            attempt!(self.sub_as_abs(n));
        }
        attempt!(self.combine_for_target(n));
        attempt!(self.combine_vector_for_target(n));
        self.commuted_twin(n)
    }

    /// `a op b` => an existing `b op a`
    fn commuted_twin(&mut self, n: Value) -> Option<Value> {
        let op = Some(self.op(n)).filter(|op| op.is_commutative())?;
        let &[a, b] = self.operands(n) else { return None };
        // A twin would be a second user of both.
        if a == b
            || self.op(a) != Op::Constant && self.op(b) == Op::Constant
            || self.node_has_one_use(a)
            || self.node_has_one_use(b)
        {
            return None;
        }
        let twin = self.find(op, self.vts(n), &[b, a])?;
        self.dag.set_flags(twin, self.flags(twin) & self.flags(n));
        Some(twin.value(0))
    }

    fn visit(&mut self, n: Value) -> Option<Value> {
        use Op::*;
        match self.op(n) {
            TokenFactor => self.visit_token_factor(n),
            MergeValues => self.visit_merge_values(n),
            Add => self.visit_add(n),
            Sub => self.visit_sub(n),
            SAddSat | UAddSat | SSubSat | USubSat => self.visit_saturating(n),
            AddC | SubC | AddE | SubE => self.visit_glued_carry(n),
            SAddO | UAddO => self.visit_add_overflow(n),
            SSubO | USubO => self.visit_sub_overflow(n),
            SMulO | UMulO => self.visit_mul_overflow(n),
            Mul => self.visit_mul(n),
            MulHU | MulHS => self.visit_mul_high(n),
            SMulLoHi | UMulLoHi => self.visit_mul_both(n),
            SDiv | UDiv => self.visit_div(n),
            SRem | URem => self.visit_rem(n),
            AvgFloorS | AvgFloorU | AvgCeilS | AvgCeilU => self.visit_average(n),
            AbdS | AbdU => self.visit_distance(n),
            SMin | SMax | UMin | UMax => self.visit_min_max(n),
            Abs => self.visit_abs(n),
            And => self.visit_and(n),
            Or => self.visit_or(n),
            Xor => self.visit_xor(n),
            Shl => self.visit_shl(n),
            Sra => self.visit_sra(n),
            Srl => self.visit_srl(n),
            Rotl | Rotr => self.visit_rotate(n),
            Fshl | Fshr => self.visit_funnel_shift(n),
            Bswap => self.visit_bswap(n),
            BitReverse => self.visit_bit_reverse(n),
            Ctlz | Cttz | CtlzZeroUndef | CttzZeroUndef | Ctpop => self.visit_count(n),
            Select => self.visit_select(n),
            VSelect => self.visit_vector_select(n),
            SelectCc => self.visit_select_cc(n),
            SetCc => self.visit_setcc(n),
            SignExtend => self.visit_sign_extend(n),
            ZeroExtend => self.visit_zero_extend(n),
            AnyExtend => self.visit_any_extend(n),
            SignExtendInReg => self.visit_sign_extend_in_reg(n),
            AssertSext | AssertZext => self.visit_assert_extended(n),
            AssertAlign => self.visit_assert_align(n),
            Truncate => self.visit_truncate(n),
            Bitcast => self.visit_bitcast(n),
            BuildPair => self.join_adjacent_loads(n, self.vt(n)),
            Freeze => self.visit_freeze(n),
            FAdd | FSub | FMul | FDiv | FRem | Fma | FNeg | FSqrt | FPow | FMinNum | FMaxNum
            | FMinimum | FMaximum | FMinimumNum | FMaximumNum => self.visit_float_arithmetic(n),
            FAbs => self.visit_fabs(n),
            FCopySign => self.visit_copy_sign(n),
            SintToFp | UintToFp => self.visit_int_to_float(n),
            FpToSint | FpToUint => self.visit_float_to_int(n),
            FpRound => self.visit_fp_round(n),
            FpExtend => self.visit_fp_extend(n),
            FCeil | FFloor | FTrunc => self.visit_round_to_integer(n),
            BrCond => self.visit_conditional_branch(n),
            LifetimeEnd => self.visit_lifetime_end(n),
            Load => self.visit_load(n),
            Store => self.visit_store(n),
            AtomicStore => self.simplify_stored_bits(n),
            MaskedLoad | MaskedStore => self.visit_masked_access(n),
            _ => self.visit_vector_node(n),
        }
    }
}
