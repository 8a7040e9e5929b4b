//! Calls of intrinsics. LLVM: `visitIntrinsicCall`, `visitTargetIntrinsic`.

use smallvec::SmallVec;

use super::operation::node_flags;
use super::{Builder, Values};
use crate::FpContract;
use crate::dag::{Flags, Mem, MemFlags, Op, Payload, Value, Vt};
use crate::ir::{self, Attr, AttrSlot, InstId, Intrinsic, MemoryEffects, Nvvm};
use crate::{Error, Result};

/// The node that is the same operation on the same operands.
pub(super) fn counterpart(intrinsic: Intrinsic) -> Option<Op> {
    use Intrinsic as I;
    Some(match intrinsic {
        I::SMax => Op::SMax,
        I::SMin => Op::SMin,
        I::UMax => Op::UMax,
        I::UMin => Op::UMin,
        I::SCmp => Op::SCmp,
        I::UCmp => Op::UCmp,
        I::BitReverse => Op::BitReverse,
        I::BSwap => Op::Bswap,
        I::CtPop => Op::Ctpop,
        I::FShl => Op::Fshl,
        I::FShr => Op::Fshr,
        I::SAddWithOverflow => Op::SAddO,
        I::UAddWithOverflow => Op::UAddO,
        I::SSubWithOverflow => Op::SSubO,
        I::USubWithOverflow => Op::USubO,
        I::SMulWithOverflow => Op::SMulO,
        I::UMulWithOverflow => Op::UMulO,
        I::SAddSat => Op::SAddSat,
        I::UAddSat => Op::UAddSat,
        I::SSubSat => Op::SSubSat,
        I::USubSat => Op::USubSat,
        I::SShlSat => Op::SShlSat,
        I::UShlSat => Op::UShlSat,
        I::Sqrt => Op::FSqrt,
        I::FAbs => Op::FAbs,
        I::CopySign => Op::FCopySign,
        I::Fma => Op::Fma,
        I::Floor => Op::FFloor,
        I::Ceil => Op::FCeil,
        I::Trunc => Op::FTrunc,
        I::Rint => Op::FRint,
        I::NearbyInt => Op::FNearbyInt,
        I::Round => Op::FRound,
        I::RoundEven => Op::FRoundEven,
        I::LRound => Op::LRound,
        I::LlRound => Op::LlRound,
        I::LRint => Op::LRint,
        I::LlRint => Op::LlRint,
        I::MinNum => Op::FMinNum,
        I::MaxNum => Op::FMaxNum,
        I::Minimum => Op::FMinimum,
        I::Maximum => Op::FMaximum,
        I::MinimumNum => Op::FMinimumNum,
        I::MaximumNum => Op::FMaximumNum,
        I::Canonicalize => Op::FCanonicalize,
        I::Sin => Op::FSin,
        I::Cos => Op::FCos,
        I::Tanh => Op::FTanh,
        I::Exp2 => Op::FExp2,
        I::Log2 => Op::FLog2,
        I::Pow => Op::FPow,
        I::PowI => Op::FPowi,
        I::Ldexp => Op::FLdexp,
        I::Frexp => Op::FFrexp,
        I::PtrMask => Op::And,
        I::ReduceAdd => Op::VecReduceAdd,
        I::ReduceMul => Op::VecReduceMul,
        I::ReduceAnd => Op::VecReduceAnd,
        I::ReduceOr => Op::VecReduceOr,
        I::ReduceXor => Op::VecReduceXor,
        I::ReduceSMax => Op::VecReduceSMax,
        I::ReduceSMin => Op::VecReduceSMin,
        I::ReduceUMax => Op::VecReduceUMax,
        I::ReduceUMin => Op::VecReduceUMin,
        I::ReduceFAdd => Op::VecReduceSeqFAdd,
        I::ReduceFMul => Op::VecReduceSeqFMul,
        I::ReduceFMax => Op::VecReduceFMax,
        I::ReduceFMin => Op::VecReduceFMin,
        I::ReduceFMaximum => Op::VecReduceFMaximum,
        I::ReduceFMinimum => Op::VecReduceFMinimum,
        _ => return None,
    })
}

impl Builder<'_> {
    pub(super) fn intrinsic(
        &mut self,
        inst: InstId,
        intrinsic: Intrinsic,
    ) -> Result<Option<Value>> {
        use Intrinsic as I;
        let (at, ty, args) = (self.at, self.f.body[inst].ty, self.f.body.call_args(inst));
        match intrinsic {
            I::Nvvm(nvvm) => {
                return Ok(Some(self.nvvm_intrinsic(inst, nvvm)).filter(|_| ty != ir::TypeId::VOID));
            }
            I::Memcpy | I::MemcpyInline | I::Memmove | I::Memset | I::MemsetInline => {
                self.bulk_memory(inst, intrinsic)?;
            }
            I::Assume
            | I::NoAliasScopeDecl
            | I::SideEffect
            | I::DoNothing
            | I::VarAnnotation
            | I::CodeViewAnnotation
            | I::PseudoProbe
            | I::InvariantEnd
            | I::Prefetch
            | I::VaEnd => {}
            I::InvariantStart => return Ok(Some(self.dag.undef(self.vt(ty)))),
            I::Expect
            | I::ExpectWithProbability
            | I::Annotation
            | I::PtrAnnotation
            | I::LaunderInvariantGroup
            | I::StripInvariantGroup
            | I::ThreadLocalAddress => {
                return Ok(Some(self.value(args[0])));
            }
            I::LifetimeStart => self.lifetime(Op::LifetimeStart, args),
            I::LifetimeEnd => self.lifetime(Op::LifetimeEnd, args),
            I::Trap | I::UbsanTrap | I::DebugTrap | I::StackRestore => {
                let mut operands = Values::from_slice(&[self.memory_root()]);
                let op = match intrinsic {
                    I::DebugTrap => Op::DebugTrap,
                    I::StackRestore => Op::StackRestore,
                    _ => Op::Trap,
                };
                operands.extend((op == Op::StackRestore).then(|| self.value(args[0])));
                self.effect(op, &operands);
            }
            I::StackSave | I::ReadCycleCounter | I::ReadSteadyCounter => {
                let op = match intrinsic {
                    I::StackSave => Op::StackSave,
                    I::ReadCycleCounter => Op::ReadCycleCounter,
                    _ => Op::ReadSteadyCounter,
                };
                let (chain, vt) = (self.memory_root(), self.vt(ty));
                let value = self.dag.multi(op, at, &[vt, Vt::OTHER], &[chain]);
                self.dag.set_root(value.result(1));
                return Ok(Some(value));
            }
            I::MaskedLoad => return Ok(Some(self.masked_load(inst))),
            I::MaskedStore => self.masked_store(inst),
            _ => {
                let unsupported =
                    || format!("the intrinsic `{}` is not supported", intrinsic.name());
                return self
                    .pure_intrinsic(inst, intrinsic)
                    .or_else(|| self.composite_intrinsic(inst, intrinsic))
                    .map(Some)
                    .ok_or_else(|| Error::unsupported(unsupported()));
            }
        }
        Ok(None)
    }

    fn pure_intrinsic(&mut self, inst: InstId, intrinsic: Intrinsic) -> Option<Value> {
        use Intrinsic as I;
        let (at, data, args) = (self.at, &self.f.body[inst], self.f.body.call_args(inst));
        let (vt, flags) = (self.vt(data.ty), node_flags(data.flags));
        let setting = || args.get(1).and_then(|&arg| self.f.as_u64(arg)).unwrap_or(0);
        let unary = match intrinsic {
            I::Abs => Some(Op::Abs),
            I::Ctlz => Some(if setting() == 0 { Op::Ctlz } else { Op::CtlzZeroUndef }),
            I::Cttz => Some(if setting() == 0 { Op::Cttz } else { Op::CttzZeroUndef }),
            _ => None,
        };
        let classes = setting() as u32;
        if args.iter().any(|arg| matches!(arg, ir::Value::Metadata(_))) {
            return None;
        }
        let count = if unary.is_some() || intrinsic == I::IsFpClass { 1 } else { args.len() };
        let values: Values = args[..count].iter().map(|&arg| self.value(arg)).collect();
        Some(match (intrinsic, &values[..]) {
            (I::SShlSat | I::UShlSat, &[x, amount]) if !vt.is_vector() => {
                let op = if intrinsic == I::SShlSat { Op::SShlSat } else { Op::UShlSat };
                let amount = self.dag.ext_or_trunc(Op::ZeroExtend, at, Vt::I32, amount);
                self.dag.binary(op, at, vt, x, amount)
            }
            (I::FShl, &[x, y, amount]) if x == y => self.dag.binary(Op::Rotl, at, vt, x, amount),
            (I::FShr, &[x, y, amount]) if x == y => self.dag.binary(Op::Rotr, at, vt, x, amount),
            (I::FMulAdd, _) if self.dag.env.fp_contract != FpContract::Off => {
                self.dag.node_with(Op::Fma, at, vt, &values, flags)
            }
            (I::FMulAdd, &[a, b, c]) => {
                let product = self.dag.node_with(Op::FMul, at, vt, &[a, b], flags);
                self.dag.node_with(Op::FAdd, at, vt, &[product, c], flags)
            }
            (I::FpToSiSat | I::FpToUiSat, &[x]) => {
                let op = if intrinsic == I::FpToSiSat { Op::FpToSintSat } else { Op::FpToUintSat };
                let width = self.dag.value_type(vt.scalar());
                self.dag.binary(op, at, vt, x, width)
            }
            (I::ConvertFromFp16, &[bits]) => {
                let half = self.dag.unary(Op::Bitcast, at, Vt::F16, bits);
                self.dag.unary(Op::FpExtend, at, vt, half)
            }
            (I::ConvertToFp16, &[x]) => {
                let half = self.dag.fp_round(at, Vt::F16, x, false);
                self.dag.unary(Op::Bitcast, at, vt, half)
            }
            (I::IsFpClass, &[x]) => self.dag.expand_fp_class(at, vt, x, classes),
            (I::PowI, &[x, power]) if self.dag.const_i64(power).is_some() => {
                self.constant_power(x, self.dag.const_i64(power)?)
            }
            (I::ArithmeticFence, &[x]) => self.dag.unary(Op::Freeze, at, vt, x),
            (I::VectorReverse, &[x]) => {
                let mask: SmallVec<[i32; 16]> = (0..vt.lanes() as i32).rev().collect();
                let undef = self.dag.undef(vt);
                self.dag.shuffle(at, x, undef, &mask)
            }
            (I::ReduceFAdd | I::ReduceFMul, &[start, vector]) if flags.contains(Flags::REASSOC) => {
                let (op, reduce) = if intrinsic == I::ReduceFAdd {
                    (Op::FAdd, Op::VecReduceFAdd)
                } else {
                    (Op::FMul, Op::VecReduceFMul)
                };
                let reduced = self.dag.node_with(reduce, at, vt, &[vector], flags);
                self.dag.node_with(op, at, vt, &[start, reduced], flags)
            }
            _ if self.f.cx.is_aggregate(data.ty) => {
                let vts: SmallVec<[Vt; 2]> =
                    self.leaves(data.ty).iter().map(|leaf| leaf.0).collect();
                self.dag.multi(counterpart(intrinsic)?, at, &vts, &values)
            }
            _ => self.dag.node_with(unary.or(counterpart(intrinsic))?, at, vt, &values, flags),
        })
    }

    /// By repeated squaring. LLVM: `ExpandPowI`.
    fn constant_power(&mut self, x: Value, power: i64) -> Value {
        let (at, vt) = (self.at, self.dag.vt(x));
        let (mut square, mut product, mut rest) = (x, None, power.unsigned_abs());
        while rest != 0 {
            if rest & 1 != 0 {
                product =
                    Some(product.map_or(square, |product| {
                        self.dag.binary(Op::FMul, at, vt, product, square)
                    }));
            }
            square = self.dag.binary(Op::FMul, at, vt, square, square);
            rest >>= 1;
        }
        match product {
            Some(product) if power > 0 => product,
            _ => {
                let one = self.dag.f64_constant(1.0, vt);
                product.map_or(one, |product| self.dag.binary(Op::FDiv, at, vt, one, product))
            }
        }
    }

    /// Tells stack colouring where a frame object is live.
    fn lifetime(&mut self, op: Op, args: &[ir::Value]) {
        let slot = args.last().and_then(|pointer| self.function.frame_slot(pointer.as_inst()?));
        if let Some(slot) = slot.filter(|_| self.dag.env.optimizes()) {
            let chain = self.memory_root();
            let slot = self.dag.leaf(
                Op::TargetFrameIndex,
                self.dag.env.pointer_vt(0),
                Payload::Index(slot),
            );
            self.effect(op, &[chain, slot]);
        }
    }

    fn masked_load(&mut self, inst: InstId) -> Value {
        let (args, vt) = (self.f.body.call_args(inst), self.vt(self.f.body[inst].ty));
        let mut mem = self.mem_at(args[0], vt, self.argument_align(inst, 0));
        mem.flags = MemFlags::LOAD;
        mem.flags.set(MemFlags::INVARIANT, self.f.metadata(inst, "invariant.load").is_some());
        let [address, otherwise, mask] = [0, 2, 1].map(|index| self.value(args[index]));
        let operands =
            [self.dag.root(), address, self.dag.undef(self.dag.vt(address)), mask, otherwise];
        let load = self.dag.mem_node(Op::MaskedLoad, self.at, &[vt, Vt::OTHER], &operands, mem);
        self.state.pending_loads.push(load.value(1));
        load.value(0)
    }

    fn masked_store(&mut self, inst: InstId) {
        let args = self.f.body.call_args(inst);
        let [address, value, mask] = [1, 0, 2].map(|index| self.value(args[index]));
        let mem = self.mem_at(args[1], self.dag.vt(value), self.argument_align(inst, 1));
        let offset = self.dag.undef(self.dag.vt(address));
        let operands = [self.memory_root(), value, address, offset, mask];
        let mem = Mem { flags: MemFlags::STORE, ..mem };
        let store = self.dag.mem_node(Op::MaskedStore, self.at, &[Vt::OTHER], &operands, mem);
        self.dag.set_root(store.value(0));
    }

    fn nvvm_intrinsic(&mut self, inst: InstId, nvvm: Nvvm) -> Value {
        let (f, at, ty) = (self.f, self.at, self.f.body[inst].ty);
        // The declaration decides, not the call: patterns expect a chain or none.
        let callee = f.called_function(inst).map(|callee| f.cx.fn_attrs(f.cx[callee].attrs));
        let memory = callee.map_or(MemoryEffects::ANY, ir::Attrs::memory);
        let has_chain = memory != MemoryEffects::NONE;
        let only_reads =
            !memory.may_write() && callee.is_some_and(|attrs| attrs.has(Attr::WillReturn));
        let mut operands = Values::new();
        if has_chain {
            operands.push(if only_reads { self.dag.root() } else { self.memory_root() });
        }
        operands.push(self.dag.target_constant(nvvm.index() as i64, self.dag.env.pointer_vt(0)));
        let args = f.body.call_args(inst);
        for (&arg, param) in args.iter().zip(nvvm.params()) {
            match f.as_int(arg).filter(|_| param.is_immediate()) {
                Some(value) => {
                    operands.push(self.dag.int_leaf(Op::TargetConstant, value.clone(), false))
                }
                None => operands.extend(self.members(arg)),
            }
        }
        let mut vts: SmallVec<[Vt; 4]> = self.leaves(ty).iter().map(|leaf| leaf.0).collect();
        let op = match (has_chain, vts.is_empty()) {
            (false, _) => Op::IntrinsicWoChain,
            (true, false) => Op::IntrinsicWChain,
            (true, true) => Op::IntrinsicVoid,
        };
        vts.extend(has_chain.then_some(Vt::OTHER));
        let node = match args.first().filter(|&&first| has_chain && f.cx.is_ptr(f.type_of(first))) {
            Some(&pointer) => {
                let mem = self.intrinsic_access(inst, nvvm, pointer, vts[0], memory);
                self.dag.mem_node(op, at, &vts, &operands, mem)
            }
            None => self.dag.intern(
                op,
                at,
                &vts,
                &operands,
                Payload::None,
                node_flags(f.body[inst].flags),
            ),
        };
        if has_chain {
            let chain = node.value(vts.len() as u32 - 1);
            if only_reads { self.state.pending_loads.push(chain) } else { self.dag.set_root(chain) }
        }
        if f.cx.is_int(ty) {
            return self.assert_range(inst, node.value(0));
        }
        let align = f.call_attrs(inst, AttrSlot::Return).find_map(ir::Attrs::align);
        self.dag.assert_align(at, node.value(0), align.map_or(1, super::memory::align_bytes))
    }

    /// Patterns choose among the forms of an instruction by the address space of this access.
    fn intrinsic_access(
        &self,
        inst: InstId,
        nvvm: Nvvm,
        pointer: ir::Value,
        vt: Vt,
        memory: MemoryEffects,
    ) -> Mem {
        let is_ldu = matches!(nvvm, Nvvm::ldu_global_f | Nvvm::ldu_global_i | Nvvm::ldu_global_p);
        let align = if is_ldu { self.f.as_u64(self.f.operand(inst, 1)) } else { None };
        let align = align.and_then(ir::Align::new).map_or(1, super::memory::align_bytes);
        let mut mem = self.mem_at(pointer, vt, align);
        mem.flags.set(MemFlags::LOAD, memory.may_read());
        mem.flags.set(MemFlags::STORE, memory.may_write());
        mem
    }
}
