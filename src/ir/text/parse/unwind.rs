//! Exception handling and computed jumps, as `ir/unwind.rs` rewrites them.

use super::{Key, Kind, Parser};
use crate::Result;
use crate::ir::{BlockId, ConstId, GlobalId, InstId, Intrinsic, Op, TypeId, Value};

impl<'a> Parser<'a> {
    /// What follows the call in an `invoke`.
    pub(super) fn invoke_targets(&mut self) -> Result<[Value; 2]> {
        self.expect_word("to")?;
        let normal = self.label()?;
        self.expect_word("unwind")?;
        Ok([normal, self.label()?])
    }

    pub(super) fn end_invoke(&mut self, call: InstId, targets: [Value; 2]) {
        let (name, span) = (Intrinsic::WidenableCondition.name(), self.span());
        let key = Key::named(self.cx.symbol(name));
        let condition = self.globals.refer(key, span, || self.cx.reserve_global(name, 0));
        let condition = self.cx[condition].address;
        self.function.body.end_invoke(&mut self.cx, call, condition, targets);
    }

    pub(super) fn landing_pad(&mut self) -> Result<InstId> {
        let ty = self.ty()?;
        self.eat_word("cleanup");
        while self.bump_if(matches!(self.word(), "catch" | "filter")) {
            self.typed_constant()?;
        }
        Ok(self.function.body.create_landing_pad(&mut self.cx, ty))
    }

    pub(super) fn resume(&mut self) -> Result<InstId> {
        self.typed_value()?;
        Ok(self.function.body.create(Op::Unreachable, TypeId::VOID, &[]))
    }

    /// Numbers the blocks in the order in which they are first named in this way.
    fn block_number(&mut self, function: GlobalId) -> u32 {
        let key = self.key_of(&self.token());
        let numbers = &mut self.function.block_numbers;
        let next = numbers.len() as u32 + 1;
        *numbers.entry((function, key)).or_insert(next)
    }

    /// What follows `blockaddress`.
    pub(super) fn block_address(&mut self, ty: TypeId) -> Result<ConstId> {
        self.expect(b'(')?;
        let address = self.constant(ty)?;
        let function = self.cx.as_global(address).ok_or_else(|| self.expected("a function"))?;
        self.expect(b',')?;
        let number = self.block_number(function);
        self.take(Kind::Local, "a block")?;
        self.expect(b')')?;
        Ok(self.cx.block_address(ty, number))
    }

    pub(super) fn indirect_branch(&mut self, function: GlobalId, block: BlockId) -> Result<InstId> {
        let address = self.typed_value()?;
        self.expect(b',')?;
        self.expect(b'[')?;
        let targets = self.collect(b']', |this| {
            this.expect_word("label")?;
            Ok((this.block_number(function), this.block_name()?.into()))
        })?;
        Ok(self.function.body.create_indirect_branch(&mut self.cx, block, address, &targets))
    }
}
