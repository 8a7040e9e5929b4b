//! The records of instructions.

use smallvec::SmallVec;

use super::function::FunctionReader;
use super::stream::{Fields, malformed, pick};
use super::{address_space, alignment};
use crate::ir::{
    Access, Align, Call, CallingConv, Flags, FloatPredicate, InstId, IntPredicate, Op, Ordering,
    RmwOp, TailCall, TypeId, Value,
};
use crate::{Error, Result};

const BINARY: u64 = 2;
const CAST: u64 = 3;
const EXTRACT_ELEMENT: u64 = 6;
const INSERT_ELEMENT: u64 = 7;
const SHUFFLE: u64 = 8;
const RET: u64 = 10;
const BRANCH: u64 = 11;
const SWITCH: u64 = 12;
const INVOKE: u64 = 13;
const UNREACHABLE: u64 = 15;
const PHI: u64 = 16;
const ALLOCA: u64 = 19;
const LOAD: u64 = 20;
const VA_ARG: u64 = 23;
const EXTRACT_VALUE: u64 = 26;
const INSERT_VALUE: u64 = 27;
const COMPARE: u64 = 28;
const SELECT: u64 = 29;
const INDIRECT_BRANCH: u64 = 31;
const CALL: u64 = 34;
const FENCE: u64 = 36;
const OLD_UPDATE: u64 = 38;
const RESUME: u64 = 39;
const ATOMIC_LOAD: u64 = 41;
const GEP: u64 = 43;
const STORE: u64 = 44;
const ATOMIC_STORE: u64 = 45;
const COMPARE_EXCHANGE: u64 = 46;
const LANDING_PAD: u64 = 47;
const NEGATE: u64 = 56;
const FREEZE: u64 = 58;
const UPDATE: u64 = 59;

pub(super) const INT_OPS: [Op; 13] = {
    use Op::*;
    [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor]
};
pub(super) const CASTS: [Op; 14] = {
    use Op::*;
    [
        Trunc,
        ZExt,
        SExt,
        FpToUi,
        FpToSi,
        UiToFp,
        SiToFp,
        FpTrunc,
        FpExt,
        PtrToInt,
        IntToPtr,
        BitCast,
        AddrSpaceCast,
        PtrToAddr,
    ]
};
const ORDERINGS: [Ordering; 7] = {
    use Ordering::*;
    [NotAtomic, Unordered, Monotonic, Acquire, Release, AcqRel, SeqCst]
};
const UPDATES: [RmwOp; 21] = {
    use RmwOp::*;
    [
        Xchg, Add, Sub, And, Nand, Or, Xor, Max, Min, UMax, UMin, FAdd, FSub, FMax, FMin, UIncWrap,
        UDecWrap, USubCond, USubSat, FMaximum, FMinimum,
    ]
};

/// The flags that `bits` stand for on `op`.
pub(super) fn flags(op: Op, bits: u64) -> Flags {
    let allowed = op.allowed_flags();
    let meanings: &[Flags] = match op {
        Op::Gep(_) => &[Flags::INBOUNDS, Flags::NUSW, Flags::NUW],
        _ if allowed == Flags::FAST => &[
            Flags::FAST,
            Flags::NNAN,
            Flags::NINF,
            Flags::NSZ,
            Flags::ARCP,
            Flags::CONTRACT,
            Flags::AFN,
            Flags::REASSOC,
        ],
        _ if allowed.contains(Flags::NSW) => &[Flags::NUW, Flags::NSW],
        _ => &[allowed],
    };
    meanings
        .iter()
        .enumerate()
        .filter(|&(bit, _)| bits >> bit & 1 != 0)
        .map(|(_, &flag)| flag)
        .collect()
}

impl FunctionReader<'_, '_> {
    pub(super) fn instruction(&mut self, code: u64, mut fields: Fields<'_>) -> Result<InstId> {
        let fields = &mut fields;
        match code {
            BINARY | COMPARE => self.binary(code, fields),
            CAST => {
                let (operand, ty) = (self.typed_operand(fields)?, self.ty(fields)?);
                let op = fields.pick(&CASTS, "cast")?;
                Ok(self.create(op, ty, &[operand], fields.optional()))
            }
            NEGATE | FREEZE => {
                let operand = self.typed_operand(fields)?;
                self.infer(
                    if code == NEGATE { Op::FNeg } else { Op::Freeze },
                    &[operand],
                    fields.0.get(1).copied().unwrap_or(0),
                )
            }
            SELECT => {
                let [if_true, if_false] = self.pair(fields)?;
                let condition = self.typed_operand(fields)?;
                self.infer(Op::Select, &[condition, if_true, if_false], fields.optional())
            }
            GEP => {
                let (bits, source) = (fields.next()?, self.ty(fields)?);
                let mut operands = SmallVec::<[Value; 8]>::new();
                self.rest(fields, &mut operands)?;
                self.infer(Op::Gep(source), &operands, bits)
            }
            PHI => self.phi(fields),
            CALL => self.call(fields),
            INVOKE => self.invoke(fields),
            LANDING_PAD => {
                let ty = self.ty(fields)?;
                Ok(self.body.create_landing_pad(&mut self.reader.module.cx, ty))
            }
            INDIRECT_BRANCH => self.indirect_branch(fields),
            VA_ARG => {
                let list_type = self.ty(fields)?;
                let (list, ty) = (self.operand(fields, list_type)?, self.ty(fields)?);
                Ok(self.create(Op::VaArg, ty, &[list], 0))
            }
            ALLOCA => self.alloca(fields),
            FENCE => {
                let Access { ordering, scope, .. } =
                    self.ordered(Access::plain(Align::ONE), fields)?;
                self.infer(Op::Fence { ordering, scope }, &[], 0)
            }
            LOAD | ATOMIC_LOAD | STORE | ATOMIC_STORE => self.load_or_store(code, fields),
            COMPARE_EXCHANGE | UPDATE | OLD_UPDATE => self.atomic(code, fields),
            RET | BRANCH | SWITCH | RESUME | UNREACHABLE => self.terminator(code, fields),
            EXTRACT_ELEMENT | INSERT_ELEMENT | SHUFFLE | EXTRACT_VALUE | INSERT_VALUE => {
                self.member_access(code, fields)
            }
            _ => Err(Error::unsupported(format!(
                "the bitcode has an instruction that is not supported on NVPTX (code {code})"
            ))),
        }
    }

    fn create(&mut self, op: Op, ty: TypeId, operands: &[Value], flag_bits: u64) -> InstId {
        let inst = self.body.create(op, ty, operands);
        if flag_bits != 0 {
            self.body[inst].flags = flags(op, flag_bits);
        }
        inst
    }

    fn infer(&mut self, op: Op, operands: &[Value], flag_bits: u64) -> Result<InstId> {
        let ty = self
            .reader
            .module
            .cx
            .result_type(op, operands, |cx, &value| self.body.value_type(cx, value))?;
        Ok(self.create(op, ty, operands, flag_bits))
    }

    fn ty(&self, fields: &mut Fields<'_>) -> Result<TypeId> {
        fields.pick(&self.reader.types, "type")
    }

    fn block(&self, fields: &mut Fields<'_>) -> Result<Value> {
        fields.pick(&self.blocks, "block").map(Value::Block)
    }

    /// Two operands of one type.
    fn pair(&mut self, fields: &mut Fields<'_>) -> Result<[Value; 2]> {
        let first = self.typed_operand(fields)?;
        Ok([first, self.operand(fields, self.type_of(first))?])
    }

    fn rest(&mut self, fields: &mut Fields<'_>, operands: &mut SmallVec<[Value; 8]>) -> Result<()> {
        while !fields.is_empty() {
            operands.push(self.typed_operand(fields)?);
        }
        Ok(())
    }

    fn binary(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<InstId> {
        let operands = self.pair(fields)?;
        let cx = &self.reader.module.cx;
        let op = match (code, cx.is_float(cx.scalar_type(self.type_of(operands[0])))) {
            (COMPARE, true) => Op::FCmp(fields.pick(&FloatPredicate::ALL, "predicate")?),
            (COMPARE, false) => {
                Op::ICmp(pick(&IntPredicate::ALL, fields.next()?.wrapping_sub(32), "predicate")?)
            }
            (_, is_float) => match fields.pick(&INT_OPS, "operator")? {
                Op::Add if is_float => Op::FAdd,
                Op::Sub if is_float => Op::FSub,
                Op::Mul if is_float => Op::FMul,
                Op::SDiv if is_float => Op::FDiv,
                Op::SRem if is_float => Op::FRem,
                op => op,
            },
        };
        self.infer(op, &operands, fields.optional())
    }

    fn member_access(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<InstId> {
        let whole = self.typed_operand(fields)?;
        let ty = self.type_of(whole);
        let mut operands = SmallVec::<[Value; 3]>::from_slice(&[whole]);
        match code {
            INSERT_ELEMENT => {
                operands.push(self.operand(fields, self.reader.module.cx.scalar_type(ty))?)
            }
            SHUFFLE => operands.push(self.operand(fields, ty)?),
            INSERT_VALUE => operands.push(self.typed_operand(fields)?),
            _ => {}
        }
        let op = match code {
            EXTRACT_VALUE | INSERT_VALUE => {
                let indices: SmallVec<[u32; 4]> =
                    fields.0.iter().map(|&index| index as u32).collect();
                let indices = self.reader.module.cx.indices(&indices);
                if code == EXTRACT_VALUE {
                    Op::ExtractValue(indices)
                } else {
                    Op::InsertValue(indices)
                }
            }
            SHUFFLE => {
                let mask = self.typed_operand(fields)?;
                Op::ShuffleVector(self.reader.module.cx.mask_of(mask)?)
            }
            _ => {
                operands.push(self.typed_operand(fields)?);
                if code == EXTRACT_ELEMENT { Op::ExtractElement } else { Op::InsertElement }
            }
        };
        self.infer(op, &operands, 0)
    }

    fn phi(&mut self, fields: &mut Fields<'_>) -> Result<InstId> {
        let ty = self.ty(fields)?;
        let mut pairs = fields.take(fields.0.len() as u64 & !1)?;
        let phi = self.create(Op::Phi, ty, &[], fields.optional());
        while !pairs.is_empty() {
            let value = self.value(self.absolute(pairs.signed()? as u64), ty)?;
            self.body.add_incoming(phi, value, pairs.pick(&self.blocks, "block")?);
        }
        Ok(phi)
    }

    fn terminator(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<InstId> {
        let mut operands = SmallVec::<[Value; 8]>::new();
        let op = match code {
            RET => {
                operands
                    .extend((!fields.is_empty()).then(|| self.typed_operand(fields)).transpose()?);
                Op::Ret
            }
            BRANCH if fields.0.len() == 1 => {
                operands.push(self.block(fields)?);
                Op::Br
            }
            BRANCH => {
                let (if_true, if_false) = (self.block(fields)?, self.block(fields)?);
                operands.extend([self.operand(fields, TypeId::I1)?, if_true, if_false]);
                Op::CondBr
            }
            SWITCH => {
                let ty = self.ty(fields)?;
                operands.extend([self.operand(fields, ty)?, self.block(fields)?]);
                while !fields.is_empty() {
                    operands.extend([self.reader.value(fields.next()?)?, self.block(fields)?]);
                }
                Op::Switch
            }
            _ => Op::Unreachable,
        };
        self.infer(op, &operands, 0)
    }

    fn call(&mut self, fields: &mut Fields<'_>) -> Result<InstId> {
        let attrs = fields.pick(&self.reader.attr_lists, "attribute list")?;
        let info = fields.next()?;
        let has = |bit: u32| info >> bit & 1 != 0;
        let flag_bits = if has(17) { fields.next()? } else { 0 };
        let tails = [(16, TailCall::NoTail), (14, TailCall::MustTail), (0, TailCall::Tail)];
        let tail = tails.iter().find(|entry| has(entry.0)).map(|entry| entry.1);
        let convention = CallingConv((info >> 1 & 0x3ff) as u16);
        if !has(15) {
            return Err(malformed("a call has no signature"));
        }
        let call = Call { attrs, convention, tail, ..Call::plain(self.reader.signature(fields)?) };
        self.callee_and_arguments(call, fields, flag_bits)
    }

    fn invoke(&mut self, fields: &mut Fields<'_>) -> Result<InstId> {
        let attrs = fields.pick(&self.reader.attr_lists, "attribute list")?;
        let convention = CallingConv((fields.next()? & 0x3ff) as u16);
        self.invoke_targets = Some([self.block(fields)?, self.block(fields)?]);
        let call = Call { attrs, convention, ..Call::plain(self.reader.signature(fields)?) };
        self.callee_and_arguments(call, fields, 0)
    }

    fn indirect_branch(&mut self, fields: &mut Fields<'_>) -> Result<InstId> {
        let ty = self.ty(fields)?;
        let address = self.operand(fields, ty)?;
        let target =
            |&index| pick(&self.blocks, index, "block").map(|to| (index as u32 + 1, to.into()));
        let targets = fields.0.iter().map(target).collect::<Result<Vec<_>>>()?;
        let block = self.current_block()?;
        Ok(self.body.create_indirect_branch(&mut self.reader.module.cx, block, address, &targets))
    }

    fn callee_and_arguments(
        &mut self,
        call: Call,
        fields: &mut Fields<'_>,
        flag_bits: u64,
    ) -> Result<InstId> {
        let (signature, callee) = (call.signature, self.typed_operand(fields)?);
        let mut operands = SmallVec::<[Value; 8]>::new();
        for index in 0..self.reader.module.cx.param_types(signature).len() {
            let ty = self.reader.module.cx.param_types(signature)[index];
            operands.push(self.operand(fields, ty)?);
        }
        self.rest(fields, &mut operands)?;
        operands.extend(self.bundled.drain(..).chain([callee]));
        let bundles = std::mem::take(&mut self.bundles);
        let bundles = (!bundles.is_empty()).then(|| self.reader.module.cx.bundles.intern(&bundles));
        self.infer(Op::Call(Call { bundles, ..call }), &operands, flag_bits)
    }
}

/// Memory.
impl FunctionReader<'_, '_> {
    fn alloca(&mut self, fields: &mut Fields<'_>) -> Result<InstId> {
        let (allocated, count_type) = (self.ty(fields)?, self.ty(fields)?);
        let count = self.value(fields.next()?, count_type)?;
        // Three flags sit between the low five bits of the alignment and the rest.
        let packed = fields.next()?;
        let cx = &mut self.reader.module.cx;
        let align = alignment(packed & 31 | (packed >> 8 & 7) << 5)?
            .unwrap_or(cx.preferred_align(allocated));
        let ty = cx.ptr_type(address_space(fields.optional())?);
        Ok(self.create(Op::Alloca { allocated, align }, ty, &[count], 0))
    }

    fn ordered(&self, access: Access, fields: &mut Fields<'_>) -> Result<Access> {
        let ordering = fields.pick(&ORDERINGS, "ordering")?;
        Ok(Access { ordering, scope: fields.pick(&self.reader.scopes, "scope")?, ..access })
    }

    fn load_or_store(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<InstId> {
        let pointer = self.typed_operand(fields)?;
        let stored =
            if let STORE | ATOMIC_STORE = code { Some(self.typed_operand(fields)?) } else { None };
        let ty = stored.map_or_else(|| self.ty(fields), |value| Ok(self.type_of(value)))?;
        let align = alignment(fields.next()?)?.unwrap_or(self.reader.module.cx.abi_align(ty));
        let mut access = Access { volatile: fields.next()? != 0, ..Access::plain(align) };
        if let ATOMIC_LOAD | ATOMIC_STORE = code {
            access = self.ordered(access, fields)?;
        }
        Ok(match stored {
            Some(value) => self.create(Op::Store(access), TypeId::VOID, &[value, pointer], 0),
            None => self.create(Op::Load(access), ty, &[pointer], 0),
        })
    }

    fn atomic(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<InstId> {
        let pointer = self.typed_operand(fields)?;
        let value = match code {
            // The type is only in the pointer's, which is gone; the value is all but always known.
            OLD_UPDATE => self.reader.value(self.absolute(fields.next()?))?,
            _ => self.typed_operand(fields)?,
        };
        let ty = self.type_of(value);
        let natural = Align::dividing(self.reader.module.cx.store_size(ty));
        let access = |this: &Self, fields: &mut Fields<'_>| {
            this.ordered(Access { volatile: fields.next()? != 0, ..Access::plain(natural) }, fields)
        };
        let aligned = |access, fields: &mut Fields<'_>| {
            alignment(fields.optional())
                .map(|align| Access { align: align.unwrap_or(natural), ..access })
        };
        if code == COMPARE_EXCHANGE {
            let new = self.operand(fields, ty)?;
            let (access, failure, weak) = (
                access(self, fields)?,
                fields.pick(&ORDERINGS, "ordering")?,
                fields.optional() != 0,
            );
            self.infer(
                Op::CmpXchg { access: aligned(access, fields)?, failure, weak },
                &[pointer, value, new],
                0,
            )
        } else {
            let (update, access) =
                (fields.pick(&UPDATES, "atomic operation")?, access(self, fields)?);
            self.infer(Op::AtomicRmw(update, aligned(access, fields)?), &[pointer, value], 0)
        }
    }
}
