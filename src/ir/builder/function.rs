//! The state of a function under construction, its handles, and how it is finished.
//!
//! The body joins the module only once it is verified. Handles are checked when they come back,
//! so one from elsewhere is an error rather than a panic.

use super::source::Source;
use super::ssa::Variables;
use super::{Function, Type};
use crate::entity::Entity;
use crate::ir::{
    self, BlockId, Body, Context, Few, Flags, Func, GlobalId, Module, Op, Position, TypeId, verify,
};
use crate::{Error, Result};

/// A parameter, a constant or the result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    owner: GlobalId,
    value: ir::Value,
}

/// A place that can be assigned to many times, and that needs no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    owner: GlobalId,
    pub(super) index: usize,
}

/// A basic block, for control flow that the structured helpers do not cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(super) Value);

/// Adds instructions to one function. See the [module's documentation](super).
#[derive(Debug)]
#[must_use = "a function has no body until `finish` is called"]
pub struct FunctionBuilder<'m> {
    pub(super) module: &'m mut Module,
    pub(super) id: GlobalId,
    pub(super) body: Body,
    pub(super) block: BlockId,
    pub(super) float_flags: Flags,
    pub(super) source: Source,
    /// The callee of the last call of an intrinsic, and whether its result was given.
    pub(super) last_intrinsic: Option<(GlobalId, bool)>,
    variables: Variables,
    error: Option<Error>,
}

impl<'m> FunctionBuilder<'m> {
    pub(super) fn new(module: &'m mut Module, id: GlobalId) -> Self {
        let mut body = Body::with_room();
        body.reset(module.cx.param_types(module.cx[id].value_type));
        let block = body.add_block("entry", None);
        Self {
            module,
            id,
            body,
            block,
            float_flags: Flags::empty(),
            source: Source::default(),
            last_intrinsic: None,
            variables: Variables::default(),
            error: None,
        }
    }

    /// The function being built, so that it can call itself.
    pub fn this(&self) -> Function {
        Function(self.id)
    }

    /// A parameter, by its position from zero.
    pub fn param(&mut self, index: usize) -> Value {
        if index >= self.body.param_count() {
            return self.fail(Error::invalid(format!("there is no parameter {index}")));
        }
        self.wrap(ir::Value::Arg(index as u32))
    }

    /// The type of a value; `None` for the result of a call that gives several values or none.
    pub fn type_of(&self, value: Value) -> Option<Type> {
        self.owns(value).then(|| Type::of(&self.module.cx, self.type_id(value.value)))?
    }

    /// A new variable, which has the type of its first value.
    pub fn variable(&mut self, initial: Value) -> Variable {
        let initial = self.unwrap(initial);
        let index = self.variables.declare(self.type_id(initial));
        self.variables.set(index, self.block, initial);
        Variable { owner: self.id, index }
    }

    /// The value that a variable has here.
    pub fn get(&mut self, variable: Variable) -> Value {
        if self.variable_type(variable).is_none() {
            return self.fail(Error::invalid("a variable belongs to another function"));
        }
        let value = self.variables.get(&mut self.body, variable.index, self.block);
        self.wrap(value)
    }

    /// Assigns to a variable.
    pub fn set(&mut self, variable: Variable, value: Value) {
        let value = self.unwrap(value);
        let (cx, actual) = (&self.module.cx, self.type_id(value));
        let problem = match self.variable_type(variable) {
            Some(ty) if ty == actual => {
                self.note_assignment(variable.index, value);
                return self.variables.set(variable.index, self.block, value);
            }
            Some(ty) => format!(
                "a variable of type `{}` is set to a `{}`",
                cx.display_type(ty),
                cx.display_type(actual)
            ),
            None => "a variable belongs to another function".to_owned(),
        };
        self.fail(Error::invalid(problem));
    }

    /// Checks the function and adds it to the module. One that returns nothing may leave out its
    /// last [`Self::ret`].
    ///
    /// # Errors
    ///
    /// The first misuse of the builder. The function then stays a declaration.
    pub fn finish(mut self) -> Result<Function> {
        if !self.is_terminated() {
            let is_dead = self.block != self.body.entry() && self.body.is_unused(self.block.into());
            self.append(if is_dead { Op::Unreachable } else { Op::Ret }, TypeId::VOID, &[]);
        }
        if let Some(error) = self.error {
            return Err(error.in_function(self.module.cx.global_name(self.id)));
        }
        let phis = std::mem::take(&mut self.variables).resolve(&mut self.body, &mut self.module.cx);
        verify::function(Func { cx: &self.module.cx, body: &self.body, id: self.id })?;
        self.finish_source(&phis);
        // From here on, nothing tells the function from one that was read from its own text.
        self.body.normalize_uses();
        self.body.names.last_suffix = 0;
        *self.module.define(self.id).body = self.body;
        Ok(Function(self.id))
    }

    fn variable_type(&self, variable: Variable) -> Option<TypeId> {
        self.variables.type_of(variable.index).filter(|_| variable.owner == self.id)
    }
}

/// The plumbing of the other methods.
impl FunctionBuilder<'_> {
    pub(super) fn cx(&mut self) -> &mut Context {
        &mut self.module.cx
    }

    /// Notes the first misuse, and gives a value with which building can go on.
    pub(super) fn fail(&mut self, error: Error) -> Value {
        self.error.get_or_insert(error);
        let poison = self.cx().const_poison(TypeId::I32);
        self.wrap(poison)
    }

    pub(super) fn wrap(&self, value: impl Into<ir::Value>) -> Value {
        Value { owner: self.id, value: value.into() }
    }

    #[inline]
    pub(super) fn unwrap(&mut self, value: Value) -> ir::Value {
        if self.owns(value) { value.value } else { self.fail_on_stranger() }
    }

    #[cold]
    fn fail_on_stranger(&mut self) -> ir::Value {
        self.fail(Error::invalid("a value or a block belongs to another function")).value
    }

    fn owns(&self, value: Value) -> bool {
        value.owner == self.id
            && match value.value {
                ir::Value::Inst(inst) => inst.index() < self.body.inst_count(),
                ir::Value::Arg(index) => (index as usize) < self.body.param_count(),
                ir::Value::Block(block) => block.index() < self.body.block_count(),
                ir::Value::Const(constant) => constant.index() < self.module.cx.const_count(),
                ir::Value::Metadata(_) => false,
            }
    }

    pub(super) fn intern(&mut self, ty: Type) -> TypeId {
        ty.intern(self.cx()).unwrap_or_else(|error| {
            self.fail(error);
            TypeId::I32
        })
    }

    fn type_id(&self, value: ir::Value) -> TypeId {
        self.body.value_type(&self.module.cx, value)
    }

    pub(super) fn value_type(&mut self, value: Value) -> TypeId {
        let value = self.unwrap(value);
        self.type_id(value)
    }

    pub(super) fn value_types(&mut self, values: &[Value]) -> Few<TypeId> {
        let mut types = Few::new();
        values.iter().for_each(|&value| types.push(self.value_type(value)));
        types
    }

    pub(super) fn append(&mut self, op: Op, ty: TypeId, operands: &[Value]) -> Value {
        let operands = self.unwrap_all(operands);
        self.append_unwrapped(op, ty, &operands)
    }

    #[inline]
    fn unwrap_all(&mut self, values: &[Value]) -> Few<ir::Value> {
        let mut unwrapped = Few::new();
        values.iter().for_each(|&value| unwrapped.push(self.unwrap(value)));
        unwrapped
    }

    fn append_unwrapped(&mut self, op: Op, ty: TypeId, operands: &[ir::Value]) -> Value {
        let inst = self.body.insert_new(Position::End(self.block), op, ty, operands);
        self.locate(inst);
        let cx = &self.module.cx;
        if cx.is_float(cx.scalar_type(ty)) {
            self.body[inst].flags = self.float_flags & op.allowed_flags();
        }
        self.wrap(inst)
    }

    /// Appends an instruction whose type follows from its operands.
    pub(super) fn infer(&mut self, op: Op, operands: &[Value]) -> Value {
        let (operands, body) = (self.unwrap_all(operands), &self.body);
        match self.module.cx.result_type(op, &operands, |cx, &value| body.value_type(cx, value)) {
            Ok(ty) => self.append_unwrapped(op, ty, &operands),
            Err(error) => {
                self.fail(Error::invalid(format!("`{}`: {}", op.keyword(), error.message())))
            }
        }
    }

    pub(super) fn add_flags(&mut self, value: Value, flags: Flags) -> Value {
        if let Some(inst) = value.value.as_inst() {
            self.body[inst].flags |= flags;
        }
        value
    }
}
