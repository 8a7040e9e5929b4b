//! Instructions.

use smallvec::SmallVec;

use super::Parser;
use crate::ir::text::spelling::{FLAGS, lookup};
use crate::ir::{
    Access, Align, AttrSet, BlockId, Call, DebugRecordKind, Flags, FloatPredicate, GlobalId,
    InstId, IntPredicate, Op, Ordering, RmwOp, SyncScope, TailCall, Type, TypeId, Value,
};
use crate::{Error, Result};

type Operands = SmallVec<[Value; 8]>;

/// The operations that hold nothing but operands.
pub(super) fn plain_op(keyword: &str) -> Option<Op> {
    Some(match keyword {
        "fneg" => Op::FNeg,
        "add" => Op::Add,
        "sub" => Op::Sub,
        "mul" => Op::Mul,
        "udiv" => Op::UDiv,
        "sdiv" => Op::SDiv,
        "urem" => Op::URem,
        "srem" => Op::SRem,
        "shl" => Op::Shl,
        "lshr" => Op::LShr,
        "ashr" => Op::AShr,
        "and" => Op::And,
        "or" => Op::Or,
        "xor" => Op::Xor,
        "fadd" => Op::FAdd,
        "fsub" => Op::FSub,
        "fmul" => Op::FMul,
        "fdiv" => Op::FDiv,
        "frem" => Op::FRem,
        "trunc" => Op::Trunc,
        "zext" => Op::ZExt,
        "sext" => Op::SExt,
        "fptoui" => Op::FpToUi,
        "fptosi" => Op::FpToSi,
        "uitofp" => Op::UiToFp,
        "sitofp" => Op::SiToFp,
        "fptrunc" => Op::FpTrunc,
        "fpext" => Op::FpExt,
        "ptrtoint" => Op::PtrToInt,
        "ptrtoaddr" => Op::PtrToAddr,
        "inttoptr" => Op::IntToPtr,
        "bitcast" => Op::BitCast,
        "addrspacecast" => Op::AddrSpaceCast,
        "select" => Op::Select,
        "freeze" => Op::Freeze,
        "extractelement" => Op::ExtractElement,
        "insertelement" => Op::InsertElement,
        _ => return None,
    })
}

impl Parser<'_> {
    /// Reads an instruction up to its attachments, perhaps with the comma before them.
    /// `None` for a call of a debug intrinsic, which becomes a record.
    pub(super) fn instruction(
        &mut self,
        function: GlobalId,
        block: BlockId,
    ) -> Result<Option<InstId>> {
        let start = self.start();
        let word = self.word();
        let read: fn(&mut Self) -> Result<InstId> = match word {
            "call" | "tail" | "musttail" | "notail" => return self.call(function),
            "load" => Self::load,
            "store" => Self::store,
            "getelementptr" => Self::gep,
            "br" => Self::branch,
            "icmp" => Self::int_compare,
            "fcmp" => Self::float_compare,
            "phi" => Self::phi,
            "alloca" => Self::alloca,
            "ret" => Self::ret,
            "switch" => Self::switch,
            "unreachable" => |this| Ok(this.create(Op::Unreachable, TypeId::VOID, &[])),
            "extractvalue" => |this| this.member_access::<1>(),
            "insertvalue" => |this| this.member_access::<2>(),
            "shufflevector" => Self::shuffle,
            "cmpxchg" => Self::compare_exchange,
            "atomicrmw" => Self::atomic_update,
            "fence" => Self::fence,
            "va_arg" => Self::va_arg,
            "invoke" => {
                let call = self.call(function)?;
                self.function.invoke_targets = Some(self.invoke_targets()?);
                return Ok(call);
            }
            "landingpad" => Self::landing_pad,
            "resume" => Self::resume,
            "indirectbr" => {
                self.bump();
                return self.indirect_branch(function, block).map(Some);
            }
            "cleanuppad" | "cleanupret" | "catchswitch" | "catchpad" | "catchret" | "callbr" => {
                return Err(self.unsupported_token());
            }
            _ => {
                let op = plain_op(word).ok_or_else(|| self.expected("an instruction"))?;
                self.skip(word.len());
                return self.plain(op).map(Some).map_err(|error| error.at(self.span_from(start)));
            }
        };
        self.skip(word.len());
        read(self).map(Some).map_err(|error| error.at(self.span_from(start)))
    }

    #[inline]
    fn create(&mut self, op: Op, ty: TypeId, operands: &[Value]) -> InstId {
        self.function.body.create(op, ty, operands)
    }

    /// Makes an instruction whose type follows from its operands.
    #[inline]
    fn infer(&mut self, op: Op, flags: Flags, operands: &[Value]) -> Result<InstId> {
        let body = &self.function.body;
        let ty = self.cx.result_type(op, operands, |cx, &value| body.value_type(cx, value))?;
        let inst = self.create(op, ty, operands);
        self.function.body[inst].flags = flags;
        Ok(inst)
    }

    #[inline]
    pub(super) fn flags(&mut self, allowed: Flags) -> Flags {
        if self.at_plain_type() { Flags::empty() } else { self.some_flags(allowed) }
    }

    #[inline(never)]
    fn some_flags(&mut self, allowed: Flags) -> Flags {
        let mut flags = Flags::empty();
        let recognize = |word: &str| lookup(&FLAGS, word).filter(|&flag| allowed.contains(flag));
        while !self.at_plain_type()
            && let Some(flag) = self.eat_keyword(recognize)
        {
            flags |= flag;
        }
        flags
    }

    pub(super) fn type_then_comma(&mut self) -> Result<TypeId> {
        let ty = self.ty()?;
        self.expect(b',').map(|()| ty)
    }

    /// Takes a comma, and tells whether more than attachments follows it.
    #[inline]
    fn more(&mut self) -> bool {
        self.eat(b',') && !self.at_metadata()
    }

    fn typed_values<const N: usize>(&mut self) -> Result<[Value; N]> {
        let mut values = [self.typed_value()?; N];
        for value in &mut values[1..] {
            self.expect(b',')?;
            *value = self.typed_value()?;
        }
        Ok(values)
    }

    /// `type left, right`
    fn pair(&mut self, op: Op, flags: Flags) -> Result<InstId> {
        let ty = self.ty()?;
        let left = self.value(ty)?;
        self.expect(b',')?;
        let right = self.value(ty)?;
        self.infer(op, flags, &[left, right])
    }

    fn fixed<const N: usize>(&mut self, op: Op, flags: Flags) -> Result<InstId> {
        let operands = self.typed_values::<N>()?;
        self.infer(op, flags, &operands)
    }

    fn plain(&mut self, op: Op) -> Result<InstId> {
        let flags = self.flags(op.allowed_flags());
        match op {
            Op::FNeg | Op::Freeze => self.fixed::<1>(op, flags),
            Op::ExtractElement => self.fixed::<2>(op, flags),
            Op::Select | Op::InsertElement => self.fixed::<3>(op, flags),
            _ if op.is_binary() => self.pair(op, flags),
            _ => {
                let operand = self.typed_value()?;
                self.expect_word("to")?;
                let ty = self.ty()?;
                let inst = self.create(op, ty, &[operand]);
                self.function.body[inst].flags = flags;
                Ok(inst)
            }
        }
    }

    fn int_compare(&mut self) -> Result<InstId> {
        let flags = if self.eat_word("samesign") { Flags::SAMESIGN } else { Flags::empty() };
        let predicate = self.keyword("a predicate such as `eq`", IntPredicate::from_keyword)?;
        self.pair(Op::ICmp(predicate), flags)
    }

    fn float_compare(&mut self) -> Result<InstId> {
        let flags = self.flags(Flags::FAST);
        let predicate = self.keyword("a predicate such as `oeq`", FloatPredicate::from_keyword)?;
        self.pair(Op::FCmp(predicate), flags)
    }

    fn gep(&mut self) -> Result<InstId> {
        let flags = self.flags(Flags::INBOUNDS | Flags::NUW);
        let source = self.type_then_comma()?;
        let mut operands = Operands::new();
        loop {
            operands.push(self.typed_value()?);
            if !self.more() {
                return self.infer(Op::Gep(source), flags, &operands);
            }
        }
    }

    fn phi(&mut self) -> Result<InstId> {
        let flags = self.flags(Flags::FAST);
        let ty = self.ty()?;
        let phi = self.create(Op::Phi, ty, &[]);
        let mut more = self.at(b'[');
        while more {
            self.expect(b'[')?;
            let value = self.value(ty)?;
            self.expect(b',')?;
            let block = self.block_name()?;
            self.expect(b']')?;
            self.function.body.add_incoming(phi, value, block);
            more = self.more();
        }
        // LLVM 22's reader loses the flags of a phi that has attachments, and the output can tell.
        if !self.at_metadata() {
            self.function.body[phi].flags = flags;
        }
        Ok(phi)
    }

    fn member_access<const N: usize>(&mut self) -> Result<InstId> {
        let operands = self.typed_values::<N>()?;
        let mut indices = SmallVec::<[u32; 4]>::new();
        while self.more() {
            indices.push(self.integer()?);
        }
        let indices = self.cx.indices(&indices);
        let op = if N == 1 { Op::ExtractValue(indices) } else { Op::InsertValue(indices) };
        self.infer(op, Flags::empty(), &operands)
    }

    fn shuffle(&mut self) -> Result<InstId> {
        let [left, right, mask] = self.typed_values()?;
        let mask = self.cx.mask_of(mask)?;
        self.infer(Op::ShuffleVector(mask), Flags::empty(), &[left, right])
    }

    fn va_arg(&mut self) -> Result<InstId> {
        let list = self.typed_value()?;
        self.expect(b',')?;
        let ty = self.ty()?;
        Ok(self.create(Op::VaArg, ty, &[list]))
    }
}

/// Terminators.
impl Parser<'_> {
    fn ret(&mut self) -> Result<InstId> {
        let ty = self.ty()?;
        let value = if ty == TypeId::VOID { None } else { Some(self.value(ty)?) };
        Ok(self.create(Op::Ret, TypeId::VOID, value.as_slice()))
    }

    fn branch(&mut self) -> Result<InstId> {
        if self.at_word("label") {
            let target = self.label()?;
            return Ok(self.create(Op::Br, TypeId::VOID, &[target]));
        }
        let operands = self.typed_values::<3>()?;
        Ok(self.create(Op::CondBr, TypeId::VOID, &operands))
    }

    fn switch(&mut self) -> Result<InstId> {
        let mut operands = self.typed_values::<2>()?.to_vec();
        self.expect(b'[')?;
        while !self.eat(b']') {
            operands.extend(self.typed_values::<2>()?);
        }
        Ok(self.create(Op::Switch, TypeId::VOID, &operands))
    }
}

/// Memory.
impl Parser<'_> {
    fn alloca(&mut self) -> Result<InstId> {
        while self.bump_if(matches!(self.word(), "inalloca" | "swifterror")) {}
        let allocated = self.ty()?;
        let (mut count, mut align, mut space) = (None, self.cx.preferred_align(allocated), 0);
        while self.more() {
            if self.eat_word("align") {
                align = self.alignment()?;
            } else if self.at_word("addrspace") {
                space = self.address_space()?;
            } else {
                count = Some(self.typed_value()?);
            }
        }
        let count = count.unwrap_or_else(|| self.cx.const_int(TypeId::I32, 1).into());
        let ty = self.cx.ptr_type(space);
        Ok(self.create(Op::Alloca { allocated, align }, ty, &[count]))
    }

    fn scope(&mut self) -> Result<SyncScope> {
        if !self.eat_word("syncscope") {
            return Ok(SyncScope::System);
        }
        let name = self.parenthesized(Self::string)?;
        Ok(self.cx.sync_scope(&name))
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let recognize =
            |word: &str| Ordering::from_keyword(word).filter(|&found| found != Ordering::NotAtomic);
        self.keyword("an ordering such as `monotonic`", recognize)
    }

    /// The scope and the ordering after the operands, if the access is atomic.
    #[inline]
    fn access(&mut self, atomic: bool, volatile: bool) -> Result<Access> {
        let mut access = Access { volatile, ..Access::plain(Align::ONE) };
        if atomic {
            access.scope = self.scope()?;
            access.ordering = self.ordering()?;
        }
        Ok(access)
    }

    #[inline]
    fn aligned(&mut self, access: Access, default: Align) -> Result<Access> {
        let align = if self.more() {
            self.expect_word("align").and_then(|()| self.alignment())?
        } else {
            default
        };
        Ok(Access { align, ..access })
    }

    fn load(&mut self) -> Result<InstId> {
        let (atomic, volatile) = (self.eat_word("atomic"), self.eat_word("volatile"));
        let ty = self.type_then_comma()?;
        let pointer = self.typed_value()?;
        let access = self.access(atomic, volatile)?;
        let access = self.aligned(access, self.cx.abi_align(ty))?;
        Ok(self.create(Op::Load(access), ty, &[pointer]))
    }

    fn store(&mut self) -> Result<InstId> {
        let (atomic, volatile) = (self.eat_word("atomic"), self.eat_word("volatile"));
        let operands = self.typed_values::<2>()?;
        let access = self.access(atomic, volatile)?;
        let access = self.aligned(access, self.cx.abi_align(self.type_of(operands[0])))?;
        Ok(self.create(Op::Store(access), TypeId::VOID, &operands))
    }

    fn natural_align(&self, value: Value) -> Align {
        Align::dividing(self.cx.store_size(self.type_of(value)))
    }

    fn compare_exchange(&mut self) -> Result<InstId> {
        let (weak, volatile) = (self.eat_word("weak"), self.eat_word("volatile"));
        let operands = self.typed_values::<3>()?;
        let access = self.access(true, volatile)?;
        let failure = self.ordering()?;
        let access = self.aligned(access, self.natural_align(operands[1]))?;
        self.infer(Op::CmpXchg { access, failure, weak }, Flags::empty(), &operands)
    }

    fn atomic_update(&mut self) -> Result<InstId> {
        let volatile = self.eat_word("volatile");
        let op = self.keyword("an operation such as `add`", RmwOp::from_keyword)?;
        let operands = self.typed_values::<2>()?;
        let access = self.access(true, volatile)?;
        let access = self.aligned(access, self.natural_align(operands[1]))?;
        self.infer(Op::AtomicRmw(op, access), Flags::empty(), &operands)
    }

    fn fence(&mut self) -> Result<InstId> {
        let Access { ordering, scope, .. } = self.access(true, false)?;
        Ok(self.create(Op::Fence { ordering, scope }, TypeId::VOID, &[]))
    }
}

/// Calls.
impl Parser<'_> {
    fn call(&mut self, function: GlobalId) -> Result<Option<InstId>> {
        let tail = if self.at(b'c') { None } else { self.eat_keyword(TailCall::from_keyword) };
        if !self.eat_word("call") {
            self.expect_word(if tail.is_some() { "call" } else { "invoke" })?;
        }
        let flags = self.flags(Flags::FAST);
        let convention = self.calling_convention()?;
        let mut sets = SmallVec::<[AttrSet; 10]>::new();
        sets.push(AttrSet::default());
        sets.push(self.param_attrs()?);
        let space = self.address_space()?;
        let ty = self.ty()?;
        if self.window().starts_with(b"@llvm.dbg.")
            && let Some(kind) = self
                .token()
                .text
                .strip_prefix("llvm.dbg.")
                .and_then(|name| DebugRecordKind::from_keyword(&format!("dbg_{name}")))
        {
            return self.debug_intrinsic(kind, function).map(|()| None);
        }
        let pointer = self.cx.ptr_type(space);
        let callee =
            if self.eat_word("asm") { self.inline_asm()?.into() } else { self.value(pointer)? };

        let (mut operands, mut types) = (Operands::new(), SmallVec::<[TypeId; 8]>::new());
        self.expect(b'(')?;
        self.list(b')', |this| {
            if tail == Some(TailCall::MustTail) && this.ellipsis()? {
                return Ok(());
            }
            let ty = this.ty()?;
            sets.push(this.param_attrs()?);
            types.push(ty);
            this.value(ty).map(|value| operands.push(value))
        })?;
        let is_signature = matches!(self.cx[ty], Type::Function { .. });
        let signature = if is_signature { ty } else { self.signature(callee, ty, &types) };
        let first_group = self.group_uses.len();
        sets[0] = self.function_attrs(function)?;
        let bundles = if self.eat(b'[') { Some(self.bundles(&mut operands)?) } else { None };
        operands.push(callee);

        let call = Call { signature, attrs: self.cx.attr_list(&sets), convention, tail, bundles };
        let inst = self.infer(Op::Call(call), flags, &operands)?;
        self.group_uses[first_group..].iter_mut().for_each(|mention| mention.call = Some(inst));
        Ok(Some(inst))
    }

    /// The type of a call that spells only its result.
    fn signature(&mut self, callee: Value, ret: TypeId, params: &[TypeId]) -> TypeId {
        let global = callee.as_const().and_then(|callee| self.cx.as_global(callee));
        // Calls of one function nearly always agree, and comparing is cheaper than interning.
        if let Some(&Some(last)) = global.and_then(|global| self.signatures.get(global))
            && self.cx.return_type(last) == ret
            && self.cx.param_types(last) == params
        {
            return last;
        }
        let signature = self.cx.function_type(ret, params, false);
        if let Some(global) = global {
            *self.signatures.grow_to(global) = Some(signature);
        }
        signature
    }

    fn bundles(&mut self, operands: &mut Operands) -> Result<crate::ir::Bundles> {
        let bundles = self.collect(b']', |this| {
            let tag = this.symbol()?;
            this.expect(b'(')?;
            let values = this.collect(b')', Self::typed_value)?;
            operands.extend_from_slice(&values);
            Ok((tag, values.len() as u32))
        })?;
        Ok(self.cx.bundles.intern(&bundles))
    }

    /// A call of `llvm.dbg.value` or its kin, from the callee on.
    fn debug_intrinsic(&mut self, kind: DebugRecordKind, function: GlobalId) -> Result<()> {
        let span = self.span();
        self.bump();
        self.expect(b'(')?;
        let mut record = self.record_arguments(kind, "metadata")?;
        while self.eat(b',') {
            self.expect_word("metadata")?;
            self.record_value()?;
        }
        self.expect(b')')?;
        let groups = self.group_uses.len();
        self.function_attrs(function)?;
        self.group_uses.truncate(groups);
        let mut location = None;
        while self.eat(b',') {
            let (kind, node) = self.attachment()?;
            location = location.or((self.cx[kind] == *"dbg").then_some(node));
        }
        record.location =
            location.ok_or_else(|| Error::invalid("a debug intrinsic needs `!dbg`").at(span))?;
        self.function.records.push(record);
        Ok(())
    }
}
