//! Turns the syntax tree into IR. Type errors are left to the builder, which reports them.

use std::collections::HashMap;

use ptxmc::ir::Module;
use ptxmc::ir::builder::{
    AddressSpace, Axis, FloatPredicate, FunctionBuilder, IntPredicate, Type, Value, Variable,
};

use super::syntax::{Expr, Item, Result, Statement};

/// What the names in scope stand for.
#[derive(Clone, Default)]
struct Scope<'a> {
    variables: HashMap<&'a str, Variable>,
    /// The address of each array, and the type of its elements.
    arrays: HashMap<&'a str, (Value, Type)>,
}

pub fn program(items: &[Item<'_>]) -> Result<Module> {
    let mut module = Module::new();
    let mut shared = Vec::new();
    for item in items {
        match item {
            &Item::Shared { name, element, len } => {
                shared.push((name, module.shared(name, element, len)?, element))
            }
            Item::Kernel { name, params, body } => {
                let array = Type::ptr(AddressSpace::Global);
                let types: Vec<_> = params
                    .iter()
                    .map(|param| if param.is_array { array } else { param.scalar })
                    .collect();
                let mut f = module.kernel(name, &types)?;
                let mut scope = Scope::default();
                scope.arrays.extend(
                    shared.iter().map(|&(name, data, element)| (name, (f.address(data), element))),
                );
                for (index, param) in params.iter().enumerate() {
                    let value = f.param(index);
                    if param.is_array {
                        scope.arrays.insert(param.name, (value, param.scalar));
                    } else {
                        scope.variables.insert(param.name, f.variable(value));
                    }
                }
                scope.block(&mut f, body)?;
                f.finish()?;
            }
        }
    }
    Ok(module)
}

impl<'a> Scope<'a> {
    fn block(&self, f: &mut FunctionBuilder<'_>, statements: &[Statement<'a>]) -> Result<()> {
        let mut inner = self.clone();
        statements.iter().try_for_each(|statement| inner.statement(f, statement))
    }

    fn statement(&mut self, f: &mut FunctionBuilder<'_>, statement: &Statement<'a>) -> Result<()> {
        match statement {
            Statement::Let(name, value) => {
                let value = self.expr(f, value)?;
                self.variables.insert(name, f.variable(value));
            }
            Statement::Assign(name, value) => {
                let value = self.expr(f, value)?;
                f.set(self.variable(name)?, value);
            }
            Statement::Store(name, index, value) => {
                let (value, (address, element)) =
                    (self.expr(f, value)?, self.element(f, name, index)?);
                if f.type_of(value) != Some(element) {
                    return Err(format!("a value of another type is stored in `{name}`").into());
                }
                f.store(address, value);
            }
            Statement::Barrier => f.barrier(),
            Statement::If(condition, then, otherwise) => {
                let condition = self.expr(f, condition)?;
                if otherwise.is_empty() {
                    return f.if_then(condition, |f| self.block(f, then));
                }
                let (then, otherwise) =
                    f.if_else(condition, |f| self.block(f, then), |f| self.block(f, otherwise));
                then.and(otherwise)?;
            }
            // Blocks and branches by hand, since the condition may fail to compile.
            Statement::While(condition, body) => {
                let [head, inside, end] = ["while", "do", "done"].map(|name| f.new_block(name));
                f.jump(head);
                f.switch_to(head);
                let condition = self.expr(f, condition)?;
                f.branch(condition, inside, end);
                f.switch_to(inside);
                self.block(f, body)?;
                f.jump(head);
                f.switch_to(end);
            }
            Statement::For(name, start, end, body) => {
                let (start, end) = (self.expr(f, start)?, self.expr(f, end)?);
                f.for_range(start, end, |f, index| {
                    let mut inner = self.clone();
                    inner.variables.insert(name, f.variable(index));
                    inner.block(f, body)
                })?;
            }
        }
        Ok(())
    }

    fn variable(&self, name: &str) -> Result<Variable> {
        Ok(*self.variables.get(name).ok_or_else(|| format!("there is no variable `{name}`"))?)
    }

    fn element(
        &self,
        f: &mut FunctionBuilder<'_>,
        name: &str,
        index: &Expr<'a>,
    ) -> Result<(Value, Type)> {
        let &(base, element) =
            self.arrays.get(name).ok_or_else(|| format!("there is no array `{name}`"))?;
        let index = self.expr(f, index)?;
        Ok((f.index(element, base, index), element))
    }

    fn expr(&self, f: &mut FunctionBuilder<'_>, expr: &Expr<'a>) -> Result<Value> {
        Ok(match expr {
            &Expr::Int(value) => f.int(Type::I32, value.into()),
            &Expr::Float(value) => f.float(Type::F32, value),
            Expr::Name(name) => match register(f, name) {
                Some(value) => value,
                None => f.get(self.variable(name)?),
            },
            Expr::Index(name, index) => {
                let (address, element) = self.element(f, name, index)?;
                f.load(element, address)
            }
            Expr::Binary(operator, operands) => {
                let (left, right) = (self.expr(f, &operands[0])?, self.expr(f, &operands[1])?);
                binary(f, operator, left, right)
            }
        })
    }
}

fn register(f: &mut FunctionBuilder<'_>, name: &str) -> Option<Value> {
    let (register, axis) = name.split_once('.')?;
    let axis =
        [Axis::X, Axis::Y, Axis::Z][["x", "y", "z"].iter().position(|&known| known == axis)?];
    match register {
        "thread" => Some(f.thread_index(axis)),
        "block" => Some(f.block_index(axis)),
        "threads" => Some(f.block_size(axis)),
        "blocks" => Some(f.grid_size(axis)),
        _ => None,
    }
}

/// Both sides of `&&` are always evaluated.
fn binary(f: &mut FunctionBuilder<'_>, operator: &str, left: Value, right: Value) -> Value {
    let (int, float) = match operator {
        "+" => return f.add(left, right),
        "-" => return f.sub(left, right),
        "*" => return f.mul(left, right),
        "/" => return f.div(left, right),
        "%" => return f.rem(left, right),
        "&&" => return f.and(left, right),
        "==" => (IntPredicate::Eq, FloatPredicate::Oeq),
        "!=" => (IntPredicate::Ne, FloatPredicate::Une),
        "<" => (IntPredicate::Slt, FloatPredicate::Olt),
        "<=" => (IntPredicate::Sle, FloatPredicate::Ole),
        ">" => (IntPredicate::Sgt, FloatPredicate::Ogt),
        _ => (IntPredicate::Sge, FloatPredicate::Oge),
    };
    if f.type_of(left) == Some(Type::F32) {
        f.fcmp(float, left, right)
    } else {
        f.icmp(int, left, right)
    }
}
