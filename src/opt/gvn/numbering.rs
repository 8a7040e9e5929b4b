//! Numbers that values share if they are sure to be equal, and the values at hand for each.
//!
//! LLVM: `GVNPass::ValueTable`, `LeaderMap`.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::addresses::Edge;
use crate::entity::EntityVec;
use crate::ir::{Attr, BlockId, Body, Call, Func, InstId, MemoryEffects, Op, TypeId, Value};
use crate::opt::analysis::{Dominance, overflow_result};
use crate::opt::early_cse::is_commutative;
use crate::opt::gep::{self, Step};

entity!(
    /// Lower numbers were met earlier.
    pub(super) struct Number, "number"
);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Expression {
    op: Op,
    ty: TypeId,
    operands: SmallVec<[Number; 3]>,
    /// For an address: the stride of each variable index, and then the constant offset.
    bytes: SmallVec<[u64; 2]>,
    commutes: bool,
}

impl Expression {
    /// With the operands in order, if they may be swapped.
    fn sorted(mut self) -> Self {
        if self.commutes && self.operands[0] > self.operands[1] {
            self.operands.swap(0, 1);
            self.op = match self.op {
                Op::ICmp(predicate) => Op::ICmp(predicate.swapped()),
                Op::FCmp(predicate) => Op::FCmp(predicate.swapped()),
                op => op,
            };
        }
        self
    }
}

#[derive(Default)]
struct Class {
    /// The index of its expression, or the phi that it stands for.
    expression: Option<usize>,
    phi: Option<InstId>,
    /// Values of this number, each with the block below which it can be used.
    leaders: SmallVec<[(Value, BlockId); 1]>,
}

#[derive(Default)]
pub(super) struct Table {
    classes: EntityVec<Number, Class>,
    of_inst: EntityVec<InstId, Option<Number>>,
    of_other: FxHashMap<Value, Number>,
    expressions: IndexMap<Expression, Number, FxBuildHasher>,
    /// By number and edge. LLVM does not renew these either when more expressions turn up.
    translations: FxHashMap<(Number, Edge), Number>,
}

impl Table {
    pub(super) fn clear(&mut self) {
        self.classes.clear();
        self.of_inst.clear();
        self.of_other.clear();
        self.expressions.clear();
        self.translations.clear();
    }

    pub(super) fn existing(&self, value: Value) -> Option<Number> {
        match value {
            Value::Inst(inst) => *self.of_inst.get(inst)?,
            _ => self.of_other.get(&value).copied(),
        }
    }

    pub(super) fn number(&mut self, f: Func, value: Value) -> Number {
        self.number_within(f, value, 32)
    }

    /// Operands that have no number yet are followed for `depth` steps.
    fn number_within(&mut self, f: Func, value: Value, depth: u32) -> Number {
        if let Some(number) = self.existing(value) {
            return number;
        }
        let expression = value
            .as_inst()
            .filter(|_| depth > 0)
            .and_then(|inst| self.expression_of(f, inst, depth - 1));
        let number = match expression {
            Some(expression) => self.intern(expression),
            None => self.classes.push(Class::default()),
        };
        match value {
            Value::Inst(inst) => self.assign(f, inst, number),
            _ => drop(self.of_other.insert(value, number)),
        }
        number
    }

    pub(super) fn assign(&mut self, f: Func, inst: InstId, number: Number) {
        *self.of_inst.grow_to(inst) = Some(number);
        if f[inst].op == Op::Phi {
            self.classes[number].phi = Some(inst);
        }
    }

    fn intern(&mut self, expression: Expression) -> Number {
        let index = self.expressions.len();
        *self.expressions.entry(expression.sorted()).or_insert_with(|| {
            self.classes.push(Class { expression: Some(index), ..Class::default() })
        })
    }

    /// The number that a comparison would have.
    pub(super) fn comparison(&mut self, f: Func, op: Op, operands: [Value; 2]) -> Number {
        let operands = operands.iter().map(|&operand| self.number(f, operand)).collect();
        self.intern(Expression {
            op,
            ty: TypeId::I1,
            operands,
            bytes: SmallVec::new(),
            commutes: true,
        })
    }

    /// `None` for an instruction whose value depends on more than its operands.
    fn expression_of(&mut self, f: Func, inst: InstId, depth: u32) -> Option<Expression> {
        let (mut op, mut operands, mut bytes) =
            (f[inst].op, f.operands_of(inst.into()), SmallVec::new());
        match op {
            Op::Call(call)
                if f.call_memory(inst) == MemoryEffects::NONE
                    && !f.call_has(inst, Attr::Convergent) =>
            {
                op = Op::Call(Call { attrs: Default::default(), tail: None, ..call });
            }
            Op::Call(_) | Op::Phi | Op::Alloca { .. } | Op::VaArg => return None,
            _ if op.access().is_some() => return None,
            Op::ExtractValue(_) if let Some((arithmetic, call)) = overflow_result(f, inst) => {
                (op, operands) = (arithmetic, f.call_args(call).into())
            }
            Op::Gep(source) => {
                let mut offset = 0u64;
                operands.truncate(1);
                for step in gep::steps(f, source, &f.operands(inst)[1..]) {
                    match step {
                        Step::Field(field) => offset = offset.wrapping_add(field),
                        Step::Scaled(index, stride) if let Some(index) = f.as_int(index) => {
                            offset = offset.wrapping_add(
                                index.sext_or_trunc(64).zext_value().wrapping_mul(stride),
                            );
                        }
                        Step::Scaled(index, stride) => {
                            operands.push(index);
                            bytes.push(stride);
                        }
                    }
                }
                bytes.push(offset);
                op = Op::Gep(TypeId::I8);
            }
            _ => {}
        }
        let commutes = op.is_commutative()
            || matches!(op, Op::ICmp(_) | Op::FCmp(_))
            || f.intrinsic(inst).is_some_and(is_commutative);
        let operands =
            operands.into_iter().map(|operand| self.number_within(f, operand, depth)).collect();
        Some(Expression { op, ty: f[inst].ty, operands, bytes, commutes })
    }

    pub(super) fn add_leader(&mut self, number: Number, value: Value, block: BlockId) {
        self.classes[number].leaders.push((value, block));
    }

    /// The leaders that have not been erased.
    pub(super) fn leaders(
        &self,
        body: &Body,
        number: Number,
    ) -> impl Iterator<Item = (Value, BlockId)> {
        self.classes[number]
            .leaders
            .iter()
            .copied()
            .filter(|(value, _)| value.as_inst().is_none_or(|inst| body.parent(inst).is_some()))
    }

    /// A value of this number for use in `block`, a constant if there is one.
    pub(super) fn leader(
        &self,
        body: &Body,
        dominance: &Dominance,
        number: Number,
        block: BlockId,
    ) -> Option<Value> {
        let leaders = &self.classes[number].leaders;
        let is_usable = |&&(value, from): &&(Value, BlockId)| {
            value.as_inst().is_none_or(|inst| body.parent(inst).is_some())
                && dominance.dominates(from, block)
        };
        // Otherwise the oldest wins, but the very first counts as the newest.
        let mut usable =
            leaders.iter().skip(1).chain(leaders.first()).filter(is_usable).map(|entry| entry.0);
        let first = usable.next()?;
        Some(if first.is_const() {
            first
        } else {
            usable.find(|value| value.is_const()).unwrap_or(first)
        })
    }

    /// What `number` in a block is at the end of a predecessor, or else `number`. LLVM: `phiTranslate`.
    pub(super) fn translate(
        &mut self,
        body: &Body,
        number: Number,
        edge: Edge,
        depth: u32,
    ) -> Number {
        const MAX_DEPTH: u32 = 64;
        if depth == MAX_DEPTH || body.phis(edge.1).next().is_none() {
            return number;
        } else if let Some(&known) = self.translations.get(&(number, edge)) {
            return known;
        }
        let translated = self.translate_anew(body, number, edge, depth).unwrap_or(number);
        self.translations.insert((number, edge), translated);
        translated
    }

    fn translate_anew(
        &mut self,
        body: &Body,
        number: Number,
        edge: Edge,
        depth: u32,
    ) -> Option<Number> {
        let class = &self.classes[number];
        if let Some(phi) = class.phi.filter(|&phi| body.parent(phi).is_some()) {
            (body.parent(phi) == Some(edge.1)).then_some(())?;
            return self.existing(body.incoming_from(phi, edge.0)?);
        }
        self.leaders(body, number).all(|(_, own)| own == edge.1).then_some(())?;
        // LLVM takes the index of the first expression for none.
        let mut expression =
            self.expressions.get_index(class.expression.filter(|&index| index != 0)?)?.0.clone();
        for operand in &mut expression.operands {
            *operand = self.translate(body, *operand, edge, depth + 1);
        }
        self.expressions.get(&expression.sorted()).copied()
    }

    pub(super) fn forget_translation(&mut self, number: Number, edge: Edge) {
        self.translations.remove(&(number, edge));
    }
}
