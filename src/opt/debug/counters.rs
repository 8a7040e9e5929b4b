//! Describes the variables of a loop by the counters that strength reduction leaves.
//! LLVM: `DbgGatherSalvagableDVI`, `DbgRewriteSalvageableDVIs`.

use smallvec::SmallVec;

use crate::cfg::LoopId;
use crate::debug::{Expression, Statement, op};
use crate::entity::Entity;
use crate::ir::{DebugRecord, DebugRecordKind, InstId, RecordId, Value};
use crate::opt::analysis::scev::{Kind, ScalarEvolution, Scev};

/// A larger expression is not worth describing.
const MAX_SIZE: usize = 64;

/// The values of a loop as they were before it was rewritten.
#[derive(Default)]
pub(in crate::opt) struct LoopValues {
    records: Vec<(RecordId, DebugRecord, SmallVec<[Scev; 1]>)>,
    /// Instructions from this index on are new.
    inst_count: usize,
}

impl LoopValues {
    pub(in crate::opt) fn gather(se: &mut ScalarEvolution, id: LoopId) -> Self {
        let mut values = Self { records: Vec::new(), inst_count: se.f.inst_count() };
        if !se.f.has_debug_records() {
            return values;
        }
        let insts = se.loops.blocks(id).iter().flat_map(|&block| se.f.insts(block));
        for id in insts.flat_map(|inst| se.f.records_before(inst)).copied().collect::<Vec<_>>() {
            let record = se.f.record(id).clone();
            let is_value = matches!(record.kind, DebugRecordKind::Value | DebugRecordKind::Assign);
            let sources =
                Statement::of(se.f.cx, &record).and_then(|it| it.known_sources(se.f.view()));
            let Some(sources) = sources.filter(|_| is_value) else { continue };
            let analyse = |&source: &Value| {
                let expr = se.covers(se.f.type_of(source)).then(|| se.get(source))?;
                is_expressible(se, expr).then_some(expr)
            };
            values.records.extend(
                sources.iter().map(analyse).collect::<Option<_>>().map(|exprs| (id, record, exprs)),
            );
        }
        values
    }

    /// Restates the values that have lost an operand.
    pub(in crate::opt) fn restore(self, se: &mut ScalarEvolution) {
        if self.records.is_empty() {
            return;
        }
        let made = (self.inst_count..se.f.inst_count()).map(InstId::new);
        let made: Vec<_> = made
            .filter(|&inst| se.f.parent(inst).is_some() && se.f[inst].op == crate::ir::Op::Phi)
            .collect();
        // Without a new counter, llc tries that of each outermost loop.
        for outer in se.loops.outermost().to_vec() {
            let phis: Vec<_> =
                made.iter().copied().chain(se.f.phis(se.loops.header(outer))).collect();
            let counter = phis.into_iter().find_map(|phi| {
                let expr = se.covers(se.f[phi].ty).then(|| se.get(phi))?;
                (se.as_affine(expr).is_some() && is_expressible(se, expr)).then_some((phi, expr))
            });
            let Some(counter) =
                counter.filter(|&counter| Writer::new(se, counter).iterations().is_some())
            else {
                continue;
            };
            for (id, old, exprs) in &self.records {
                let is_lost =
                    |value: &Option<Value>| value.is_none_or(|value| se.f.is_undef(value));
                if se.f.record_owner(*id).is_some() && se.f.record(*id).values.iter().any(is_lost) {
                    let (store, record) =
                        (se.f.record(*id).store, restate(se, counter, old, exprs));
                    se.f.replace_debug_record(*id, DebugRecord { store, ..record });
                }
            }
        }
    }
}

fn exists(se: &ScalarEvolution, value: Value) -> bool {
    !se.f.is_undef(value) && value.as_inst().is_none_or(|inst| se.f.parent(inst).is_some())
}

/// Whether all that an expression names is there and defined.
fn is_expressible(se: &ScalarEvolution, expr: Scev) -> bool {
    let mut is_whole = true;
    se.walk(expr, |part| {
        is_whole &= !matches!(se.kind(part), Kind::Unknown(value) if !exists(se, value));
        is_whole
    });
    is_whole
}

/// `old` in terms of `counter` or, failing that, without the operands that are gone.
fn restate(
    se: &mut ScalarEvolution,
    counter: (InstId, Scev),
    old: &DebugRecord,
    exprs: &[Scev],
) -> DebugRecord {
    let values: SmallVec<_> =
        old.values.iter().map(|value| value.filter(|&value| exists(se, value))).collect();
    let expression = Expression::read(se.f.cx, old.expression);
    let Some(Writer { mut words, operands, .. }) =
        Writer::new(se, counter).expression(&expression, &values, exprs)
    else {
        return DebugRecord { values, ..old.clone() };
    };
    let named = Expression::new(&words, None).operations().filter(|step| step.0 == op::ARG).count();
    let is_list = named > 1 || named == 1 && words[0] != op::ARG;
    if !is_list && named == 1 {
        words.drain(..2);
    }
    if expression.is_plain() && !Expression::new(&words, None).is_plain() {
        words.push(op::STACK_VALUE);
    }
    let values =
        operands.into_iter().take(if is_list { usize::MAX } else { 1 }).map(Some).collect();
    let expression = Some(Expression::new(&words, expression.fragment).write(se.f.cx));
    DebugRecord { values, is_list, expression, ..old.clone() }
}

/// An expression under construction. LLVM: `SCEVDbgValueBuilder`.
struct Writer<'a, 'f> {
    se: &'a ScalarEvolution<'f>,
    counter: (InstId, Scev),
    words: Vec<u64>,
    operands: Vec<Value>,
}

impl<'a, 'f> Writer<'a, 'f> {
    fn new(se: &'a ScalarEvolution<'f>, counter: (InstId, Scev)) -> Self {
        Self { se, counter, words: Vec::new(), operands: vec![counter.0.into()] }
    }

    fn expression(
        mut self,
        old: &Expression,
        values: &[Option<Value>],
        exprs: &[Scev],
    ) -> Option<Self> {
        for (_, &expr) in values.iter().zip(exprs).filter(|operand| operand.0.is_none()) {
            Self::new(self.se, self.counter).recover(expr)?;
        }
        self.operands.extend(values.iter().flatten());
        // Any other expression that is no list is, as in llc, applied to the counter as it stands.
        if old.is_empty() && values[0].is_none() {
            self.recover(exprs[0])?;
        }
        for (code, operands) in old.operations() {
            match (code, operands) {
                (op::ARG, &[index]) if values.get(index as usize)?.is_none() => {
                    self.recover(exprs[index as usize])?
                }
                (op::ARG, &[index]) => self
                    .words
                    .extend([code, values[..=index as usize].iter().flatten().count() as u64]),
                _ => self.words.extend([code].iter().chain(operands)),
            }
        }
        Some(self)
    }

    fn recover(&mut self, expr: Scev) -> Option<()> {
        is_expressible(self.se, expr).then_some(())?;
        let is_comparable = self.se.bits(expr) == self.se.bits(self.counter.1);
        if let Some(offset) =
            is_comparable.then(|| self.se.constant_difference(expr, self.counter.1)).flatten()
        {
            self.operand(self.counter.0.into());
            self.words.extend(Expression::adding(offset.to_i64()?));
            return Some(());
        }
        let (start, step, _) =
            self.se.as_affine(expr).filter(|_| self.se.size(expr) <= MAX_SIZE)?;
        self.iterations()?;
        self.apply(op::MUL, step)?;
        self.apply(op::PLUS, start)
    }

    /// Pushes how often the loop has run.
    fn iterations(&mut self) -> Option<()> {
        let (phi, expr) = self.counter;
        let (start, step, _) =
            self.se.as_affine(expr).filter(|_| self.se.size(expr) <= MAX_SIZE)?;
        self.operand(phi.into());
        self.apply(op::MINUS, start)?;
        self.apply(op::DIV, step)
    }

    fn apply(&mut self, code: u64, expr: Scev) -> Option<()> {
        let is_neutral = if matches!(code, op::MUL | op::DIV) {
            self.se.is_one(expr)
        } else {
            self.se.is_zero(expr)
        };
        if !is_neutral {
            self.push(expr)?;
            self.words.push(code);
        }
        Some(())
    }

    fn operand(&mut self, value: Value) {
        let known = self.operands.iter().position(|&other| other == value);
        self.words.extend([op::ARG, known.unwrap_or(self.operands.len()) as u64]);
        self.operands.extend(known.is_none().then_some(value));
    }

    /// The size of the expressions that are pushed bounds the recursion.
    fn push(&mut self, expr: Scev) -> Option<()> {
        let kind = self.se.kind(expr);
        let code = match kind {
            Kind::Const(_) => {
                self.words.extend([op::CONSTS, self.se.as_constant(expr)?.to_i64()? as u64]);
                return Some(());
            }
            Kind::Unknown(value) => {
                self.operand(value);
                return Some(());
            }
            Kind::Trunc | Kind::ZExt | Kind::SExt | Kind::PtrToInt => {
                self.push(self.se.first(expr))?;
                self.words.extend(
                    &Expression::converting(0, self.se.bits(expr), kind == Kind::SExt)[3..],
                );
                return Some(());
            }
            Kind::Add => op::PLUS,
            Kind::Mul => op::MUL,
            Kind::UDiv => op::DIV,
            _ => return None,
        };
        for (index, &part) in self.se.parts(expr).iter().enumerate() {
            self.push(part)?;
            self.words.extend((index > 0).then_some(code));
        }
        Some(())
    }
}
