//! Describes a value that is about to go by the operands it was computed from.
//! LLVM: `salvageDebugInfo`.

use indexmap::IndexMap;

use crate::debug::{Expression, op};
use crate::ir::{DebugRecord, DebugRecordKind, Func, FuncMut, InstId, IntPredicate, Op, Value};
use crate::opt::gep::{self, Step};

/// Past these sizes, a variable loses its value instead.
const MAX_OPERANDS: usize = 16;
const MAX_WORDS: usize = 128;

/// An instruction as operations on its first operand.
pub(crate) struct Operations {
    pub(crate) first: Value,
    pub(crate) words: Vec<u64>,
    /// The other operands that the words name.
    pub(crate) others: Vec<Value>,
}

impl Operations {
    /// Pushes another operand, in an expression that has `named` already.
    fn push(&mut self, value: Value, named: u64) {
        if named == 0 && self.others.is_empty() {
            self.words.extend([op::ARG, 0]);
        }
        self.words.extend([op::ARG, named.max(1) + self.others.len() as u64]);
        self.others.push(value);
    }
}

fn operation_code(op: Op) -> Option<gimli::DwOp> {
    use IntPredicate::*;
    Some(match op {
        Op::Add => gimli::DW_OP_plus,
        Op::Sub => gimli::DW_OP_minus,
        Op::Mul => gimli::DW_OP_mul,
        Op::SDiv => gimli::DW_OP_div,
        Op::SRem => gimli::DW_OP_mod,
        Op::And => gimli::DW_OP_and,
        Op::Or => gimli::DW_OP_or,
        Op::Xor => gimli::DW_OP_xor,
        Op::Shl => gimli::DW_OP_shl,
        Op::LShr => gimli::DW_OP_shr,
        Op::AShr => gimli::DW_OP_shra,
        Op::ICmp(Eq) => gimli::DW_OP_eq,
        Op::ICmp(Ne) => gimli::DW_OP_ne,
        Op::ICmp(Ugt | Sgt) => gimli::DW_OP_gt,
        Op::ICmp(Uge | Sge) => gimli::DW_OP_ge,
        Op::ICmp(Ult | Slt) => gimli::DW_OP_lt,
        Op::ICmp(Ule | Sle) => gimli::DW_OP_le,
        _ => return None,
    })
}

/// `inst` for an expression that names `named` operands. LLVM: `salvageDebugInfoImpl`.
pub(crate) fn as_operations(f: Func, inst: InstId, named: u64) -> Option<Operations> {
    let (op, first) = (f[inst].op, *f.operands(inst).first()?);
    let mut result = Operations { first, words: Vec::new(), others: Vec::new() };
    let widths = || [f.type_of(first), f[inst].ty].map(|ty| f.cx.scalar_bits(ty));
    match op {
        Op::BitCast => {}
        Op::PtrToInt | Op::IntToPtr if widths()[0] == widths()[1] => {}
        Op::Trunc | Op::ZExt | Op::SExt | Op::PtrToInt | Op::IntToPtr => {
            let [from, to] = Some(widths()).filter(|_| !f.cx.is_vector(f[inst].ty))?;
            result.words.extend(Expression::converting(from, to, op == Op::SExt));
        }
        Op::Gep(source) => {
            let (mut offset, mut scales) = (0i64, IndexMap::<Value, u64>::new());
            for step in gep::steps(f, source, &f.operands(inst)[1..]) {
                match step {
                    Step::Field(bytes) => offset = offset.wrapping_add(bytes as i64),
                    Step::Scaled(index, stride) if let Some(index) = f.as_int(index) => {
                        offset = offset.wrapping_add(index.to_i64()?.wrapping_mul(stride as i64));
                    }
                    Step::Scaled(_, 0) => {}
                    Step::Scaled(index, stride) => {
                        let scale = scales.entry(index).or_default();
                        *scale = scale.wrapping_add(stride);
                    }
                }
            }
            for (index, scale) in scales {
                result.push(index, named);
                result.words.extend([op::CONSTU, scale, op::MUL, op::PLUS]);
            }
            result.words.extend(Expression::adding(offset));
        }
        _ => {
            let (code, second) = (operation_code(op)?, f.operand(inst, 1));
            match (f.as_int(second), op) {
                (Some(constant), _) if constant.bits() > 64 => return None,
                (Some(constant), Op::Add | Op::Sub) => {
                    let sign = if op == Op::Add { 1 } else { -1 };
                    result
                        .words
                        .extend(Expression::adding(constant.sext_value().wrapping_mul(sign)));
                    return Some(result);
                }
                (Some(constant), _) => {
                    let is_signed = matches!(op, Op::ICmp(predicate) if predicate.is_signed());
                    let push = if is_signed { op::CONSTS } else { op::CONSTU };
                    result.words.extend([push, constant.sext_value() as u64]);
                }
                (None, _) => result.push(second, named),
            }
            result.words.push(code.0.into());
        }
    }
    Some(result)
}

/// To be called before erasing an instruction that is dead.
#[inline]
pub(in crate::opt) fn salvage(f: &mut FuncMut, inst: InstId) {
    if f.has_debug_records() {
        for id in f.records_naming(inst.into()) {
            let mut record = f.record(id).clone();
            salvage_address(f, inst, &mut record);
            if record.values.contains(&Some(inst.into()))
                && salvage_values(f, inst, &mut record).is_none()
            {
                record.values.fill(None);
            }
            f.replace_debug_record(id, record);
        }
    }
}

fn salvage_address(f: &mut FuncMut, inst: InstId, record: &mut DebugRecord) -> Option<()> {
    let store = record.store.as_mut().filter(|store| store.address == Some(inst.into()))?;
    let operations = as_operations(f.view(), inst, 0).filter(|found| found.others.is_empty())?;
    let expression = Expression::read(f.cx, Some(store.expression));
    store.expression = expression.after(&operations.words, false).folded().write(f.cx);
    store.address = Some(operations.first);
    Some(())
}

fn salvage_values(f: &mut FuncMut, inst: InstId, record: &mut DebugRecord) -> Option<()> {
    let computes = record.kind != DebugRecordKind::Declare;
    let mut expression = Expression::read(f.cx, record.expression);
    let mut values = record.values.clone();
    for position in (0..values.len()).filter(|&at| record.values[at] == Some(inst.into())) {
        let operations = as_operations(f.view(), inst, expression.operand_count())?;
        expression = expression.on_operand(position, &operations.words, computes);
        values[position] = Some(operations.first);
        values.extend(operations.others.into_iter().map(Some));
    }
    let (expression, has_grown) = (expression.folded(), values.len() > record.values.len());
    let fits = expression.words().len() <= MAX_WORDS
        && (!has_grown || computes && values.len() <= MAX_OPERANDS);
    (fits && values != record.values).then(|| {
        record.is_list |= has_grown;
        (record.values, record.expression) = (values, Some(expression.write(f.cx)));
    })
}
