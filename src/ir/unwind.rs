//! What the readers make of the control flow that PTX lacks, so that no pass need know of it.
//!
//! Nothing unwinds, but llc keeps the edge to a landing pad through its IR passes, which shows in
//! the output. So an `invoke` becomes a call, and a branch on `llvm.experimental.widenable.condition`
//! that only the last passes fold. A `landingpad` is poison, and `resume` is `unreachable`.
//!
//! The address of a block is a small number, and `indirectbr` is a switch on that.
//! LLVM: `IndirectBrExpand`.

use rustc_hash::FxHashSet;

use super::{
    BlockId, Body, Call, ConstId, Context, Flags, GlobalId, InstId, Md, Op, Position, TypeId, Value,
};

/// The attachment of a function that holds its personality routine.
const PERSONALITY: &str = "personality";

impl Context {
    pub(super) fn set_personality(&mut self, function: GlobalId, routine: ConstId) {
        let routine = self.add_md(Md::Const(routine));
        let node = self.add_md_tuple(&[routine]);
        self[function].metadata =
            self.with_attachment(self[function].metadata, PERSONALITY, Some(node));
    }

    pub(crate) fn personality(&self, function: GlobalId) -> Option<ConstId> {
        self.md_const(self.md_item(self.attachment(self[function].metadata, PERSONALITY)?, 0)?)
    }

    /// Whether LLVM does not know the routine, and so labels the function for it.
    /// LLVM: `classifyEHPersonality`.
    pub(crate) fn has_foreign_personality(&self, function: GlobalId) -> bool {
        const KNOWN: [&str; 11] = [
            "__gxx_personality_",
            "__gxx_wasm_personality_v0",
            "__gcc_personality_",
            "__gnat_eh_personality",
            "__objc_personality_v0",
            "__xlcxx_personality_v1",
            "__zos_cxx_personality_v2",
            "__C_specific_handler",
            "__CxxFrameHandler3",
            "_except_handler",
            "ProcessCLRException",
        ];
        self.personality(function).is_some_and(|routine| {
            let name = self.as_global(routine).map_or("", |routine| self.global_name(routine));
            !name.ends_with("rust_eh_personality") && !KNOWN.iter().any(|own| name.starts_with(own))
        })
    }

    /// The address of the block that a reader has given `number`, which is not zero.
    pub(super) fn block_address(&mut self, ty: TypeId, number: u32) -> ConstId {
        let number = self.const_int(TypeId::I32, number.into());
        self.const_expr(Op::IntToPtr, Flags::empty(), ty, &[number])
    }
}

impl Body {
    /// Ends the block of `call`, which was an `invoke`. `condition` is the intrinsic's address.
    pub(super) fn end_invoke(
        &mut self,
        cx: &mut Context,
        call: InstId,
        condition: ConstId,
        [normal, unwind]: [Value; 2],
    ) {
        let op = Op::Call(Call::plain(cx.function_type(TypeId::I1, &[], false)));
        let returns = self.insert_new(Position::After(call), op, TypeId::I1, &[condition.into()]);
        let operands = [returns.into(), normal, unwind];
        self.insert_new(Position::After(returns), Op::CondBr, TypeId::VOID, &operands);
    }

    pub(super) fn create_landing_pad(&mut self, cx: &mut Context, ty: TypeId) -> InstId {
        self.create(Op::Freeze, ty, &[cx.const_poison(ty).into()])
    }

    /// The terminator for an `indirectbr` at the end of `block`, given each target's number.
    pub(super) fn create_indirect_branch(
        &mut self,
        cx: &mut Context,
        block: BlockId,
        address: Value,
        targets: &[(u32, Value)],
    ) -> InstId {
        let Some((&(first, default), cases)) = targets.split_first() else {
            return self.create(Op::Unreachable, TypeId::VOID, &[]);
        };
        let number = self.insert_new(Position::End(block), Op::PtrToInt, TypeId::I32, &[address]);
        let (mut operands, mut seen) =
            (vec![number.into(), default], FxHashSet::from_iter([first]));
        for (&(number, target), position) in cases.iter().zip(1..) {
            // Phis count on an edge for each repetition, which gets a number that no block has.
            let case = if seen.insert(number) { number.into() } else { -position };
            operands.extend([cx.const_int(TypeId::I32, case).into(), target]);
        }
        self.create(Op::Switch, TypeId::VOID, &operands)
    }
}
