//! Branches, loops and calls.

use std::borrow::Cow;

use super::{Block, Function, FunctionBuilder, IntPredicate, Value};
use crate::Error;
use crate::ir::{self, Call, Few, Op, TypeId};

/// Structured control flow. A closure may end its branch early with [`Self::ret`].
impl FunctionBuilder<'_> {
    /// Runs `then` if `condition` holds. Returns what the closure returns.
    pub fn if_then<T>(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> T) -> T {
        let (taken, end) = (self.new_block("then"), self.new_block("endif"));
        self.branch(condition, taken, end);
        let result = self.fill(taken, end, then);
        self.switch_to(end);
        result
    }

    /// Runs `then` if `condition` holds and `otherwise` if not. Returns what the closures return.
    pub fn if_else<T, E>(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> T,
        otherwise: impl FnOnce(&mut Self) -> E,
    ) -> (T, E) {
        let [taken, other, end] = ["then", "else", "endif"].map(|name| self.new_block(name));
        self.branch(condition, taken, other);
        let results = (self.fill(taken, end, then), self.fill(other, end, otherwise));
        self.switch_to(end);
        results
    }

    /// Runs `body` for as long as `condition` gives true. Returns what `body` returns.
    ///
    /// ```
    /// # use ptxmc::ir::{Module, builder::{IntPredicate, Type}};
    /// # let mut module = Module::new();
    /// let mut f = module.function("gcd", &[Type::I32, Type::I32], Some(Type::I32))?;
    /// let [a, b] = [0, 1].map(|index| { let param = f.param(index); f.variable(param) });
    /// let zero = f.int(Type::I32, 0);
    /// f.while_loop(
    ///     |f| { let b = f.get(b); f.icmp(IntPredicate::Ne, b, zero) },
    ///     |f| {
    ///         let (x, y) = (f.get(a), f.get(b));
    ///         let rest = f.urem(x, y);
    ///         f.set(a, y);
    ///         f.set(b, rest);
    ///     },
    /// );
    /// let result = f.get(a);
    /// f.ret(Some(result));
    /// f.finish()?;
    /// assert_eq!(module.to_string().matches(" = phi ").count(), 2);
    /// # Ok::<(), ptxmc::Error>(())
    /// ```
    pub fn while_loop<T>(
        &mut self,
        condition: impl FnOnce(&mut Self) -> Value,
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let [head, inside, end] = ["loop", "body", "endloop"].map(|name| self.new_block(name));
        self.jump(head);
        self.switch_to(head);
        let goes_on = condition(self);
        self.branch(goes_on, inside, end);
        let result = self.fill(inside, head, body);
        self.switch_to(end);
        result
    }

    /// Runs `body` with each signed integer from `start` up to, but not including, `end`.
    pub fn for_range<T>(
        &mut self,
        start: Value,
        end: Value,
        body: impl FnOnce(&mut Self, Value) -> T,
    ) -> T {
        let counter = self.variable(start);
        let is_inside = |f: &mut Self| {
            let index = f.get(counter);
            f.icmp(IntPredicate::Slt, index, end)
        };
        self.while_loop(is_inside, |f| {
            let index = f.get(counter);
            let result = body(f, index);
            if !f.is_terminated() {
                let ty = f.value_type(index);
                let one = f.int_of(ty, 1);
                let next = f.infer(Op::Add, &[index, one]);
                f.add_flags(next, ir::Flags::NSW);
                f.set(counter, next);
            }
            result
        })
    }

    fn fill<T>(&mut self, block: Block, next: Block, code: impl FnOnce(&mut Self) -> T) -> T {
        self.switch_to(block);
        let result = code(self);
        if !self.is_terminated() {
            self.jump(next);
        }
        result
    }
}

/// Blocks and terminators.
impl FunctionBuilder<'_> {
    /// A new, empty block. Its name shows in the comments of the PTX.
    pub fn new_block(&mut self, name: &str) -> Block {
        let mut name = Cow::from(name);
        if name.contains(char::is_control) {
            name = name.replace(char::is_control, "_").into();
        }
        let block = self.body.add_block(&name, None);
        Block(self.wrap(block))
    }

    /// Makes later instructions go to the end of `block`. Blocks are laid out in the order in
    /// which they are first entered.
    pub fn switch_to(&mut self, block: Block) {
        if let Some(block) = self.unwrap(block.0).as_block() {
            if self.body.first_inst(block).is_none() {
                self.body.move_block(block, None);
            }
            self.block = block;
        }
    }

    /// Whether the current block has its terminator, so that nothing more may be added to it.
    pub fn is_terminated(&self) -> bool {
        self.body.last_inst(self.block).is_some_and(|last| self.body[last].op.is_terminator())
    }

    /// Ends the block with a jump.
    pub fn jump(&mut self, target: Block) {
        self.infer(Op::Br, &[target.0]);
    }

    /// Ends the block with a choice between two others.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.infer(Op::CondBr, &[condition, if_true.0, if_false.0]);
    }

    /// Ends the block with a choice by the value of an integer.
    pub fn switch(&mut self, value: Value, cases: &[(i64, Block)], default: Block) {
        let ty = self.value_type(value);
        let mut operands = vec![value, default.0];
        operands.extend(cases.iter().flat_map(|&(case, target)| [self.int_of(ty, case), target.0]));
        self.infer(Op::Switch, &operands);
    }

    /// Ends the block by returning.
    pub fn ret(&mut self, value: Option<Value>) {
        self.infer(Op::Ret, value.as_slice());
    }

    /// Ends a block whose end control never reaches.
    pub fn unreachable(&mut self) {
        self.infer(Op::Unreachable, &[]);
    }

    /// Calls a device function. The result of one that returns nothing must not be used.
    pub fn call(&mut self, function: Function, args: &[Value]) -> Value {
        match self.module.cx.globals.get(function.0) {
            Some(global) if global.is_function() && !global.is_kernel() => {
                let (call, callee) = (Call::plain(global.value_type), self.wrap(global.address));
                self.append_call(call, callee, args)
            }
            _ => self.fail(Error::invalid("only a device function of this module can be called")),
        }
    }

    pub(super) fn append_call(&mut self, call: Call, callee: Value, args: &[Value]) -> Value {
        let mut operands = Few::from_slice(args);
        operands.push(callee);
        self.infer(Op::Call(call), &operands)
    }

    /// The type of a function that takes `args` and returns `result`.
    pub(super) fn signature(&mut self, result: TypeId, args: &[Value]) -> TypeId {
        let params = self.value_types(args);
        self.cx().function_type(result, &params, false)
    }
}
