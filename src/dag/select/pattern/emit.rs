//! How a matched pattern makes its instruction's operands. LLVM: `RunSDNodeXForm`.

use smallvec::SmallVec;

use super::follow;
use crate::dag::select::address;
use crate::dag::{Cond, Dag, Mem, MemOrder, NodeId, Op, Payload, Value, Vt};
use crate::machine;
use crate::mc::{AddressSpace, CmpMode, Opcode, Ordering, Reg, Scope};

/// A step of a postfix program that leaves the operands on a stack.
#[derive(Clone, Copy)]
pub(super) enum Emit {
    /// What a transform makes of the node at a path.
    From(u32, Transform),
    Int(i32, Vt),
    EnvReg(u8),
    /// A further instruction, which takes this many operands off the stack.
    Inst(Opcode, u8, Vt),
    Chain,
    /// The root's glue, if it has any.
    Glue,
}

#[derive(Clone, Copy)]
pub(super) enum Transform {
    Itself,
    /// A constant as an immediate.
    Immediate,
    TargetGlobal,
    TargetSymbol,
    TargetFrameIndex,
    /// A base and an offset.
    Address,
    /// From a `prmt` selector that extracts a byte, the one that also extends its sign.
    SignExtendingSelector,
    CmpMode,
    Ordering,
    Scope,
    Space,
    Ftz,
    PtxVersion,
}

type Operands = SmallVec<[Value; 16]>;

impl Emit {
    #[inline]
    pub(super) fn run(self, dag: &mut Dag, root: NodeId, operands: &mut Operands) {
        match self {
            Self::From(path @ 1..=0xff, Transform::Itself) => {
                operands.push(dag.operand(root, path as usize - 1));
            }
            Self::From(path, transform) => {
                let value = follow(dag, root, path).expect("a node has its operation's operands");
                transform.run(dag, value, operands);
            }
            Self::Int(value, vt) => operands.push(dag.target_constant(value.into(), vt)),
            Self::EnvReg(number) => operands.extend(Reg::env(number.into()).map(|reg| {
                dag.leaf(Op::Register, Vt::I32, Payload::Operand(machine::Operand::Physical(reg)))
            })),
            Self::Inst(opcode, count, vt) => {
                let first = operands.len() - usize::from(count);
                let node = dag.machine_node(opcode, dag.loc(root), &[vt], &operands[first..]);
                operands.truncate(first);
                operands.push(node.value(0));
            }
            Self::Chain => operands.push(dag.operand(root, 0)),
            Self::Glue => {
                operands
                    .extend(dag.operands(root).last().copied().filter(|&v| dag.vt(v) == Vt::GLUE));
            }
        }
    }
}

impl Transform {
    #[inline(never)]
    fn run(self, dag: &mut Dag, value: Value, operands: &mut Operands) {
        let mem = |dag: &Dag| *dag.mem(value).expect("the pattern matched a memory access");
        let number = match self {
            Self::Itself => return operands.push(value),
            Self::Immediate => return operands.push(immediate(dag, value)),
            Self::TargetGlobal | Self::TargetSymbol | Self::TargetFrameIndex => {
                return operands.push(address::base(dag, value));
            }
            Self::Address => return operands.extend(address::select(dag, value)),
            Self::Ftz => return operands.push(dag.target_constant(dag.env.f32_ftz.into(), Vt::I1)),
            Self::SignExtendingSelector => {
                let byte = dag.const_i64(value).unwrap_or_default() & 0xf;
                ((byte | 8) * 0x1110) | byte
            }
            Self::CmpMode => cmp_mode(dag.cond_of(value)) as i64,
            Self::Ordering => ordering(dag, &mem(dag)) as i64,
            Self::Scope if dag.env.target.sm().number() < 60 => Scope::DefaultDevice as i64,
            Self::Scope => mem(dag).scope as i64,
            Self::Space => AddressSpace::from_value(mem(dag).space.into())
                .unwrap_or(AddressSpace::Generic) as i64,
            Self::PtxVersion => dag.env.target.ptx().number().into(),
        };
        operands.push(dag.target_constant(number, Vt::I32));
    }
}

/// A constant as the operand of an instruction; any other value as it is.
pub(in crate::dag::select) fn immediate(dag: &mut Dag, value: Value) -> Value {
    match dag.payload(value) {
        Payload::Int { id, .. } => {
            dag.leaf(Op::TargetConstant, dag.vt(value), Payload::Int { id, opaque: false })
        }
        float @ Payload::Float(_) => dag.leaf(Op::TargetConstantFp, dag.vt(value), float),
        _ => value,
    }
}

/// LLVM: `getPTXCmpMode`.
pub(in crate::dag::select) fn cmp_mode(cond: Cond) -> CmpMode {
    match cond {
        Cond::Oeq | Cond::Eq => CmpMode::Eq,
        Cond::One | Cond::Ne => CmpMode::Ne,
        Cond::Olt | Cond::Lt => CmpMode::Lt,
        Cond::Ole | Cond::Le => CmpMode::Le,
        Cond::Ogt | Cond::Gt => CmpMode::Gt,
        Cond::Oge | Cond::Ge => CmpMode::Ge,
        Cond::Ueq => CmpMode::EqU,
        Cond::Une => CmpMode::NeU,
        Cond::Ult => CmpMode::LtU,
        Cond::Ule => CmpMode::LeU,
        Cond::Ugt => CmpMode::GtU,
        Cond::Uge => CmpMode::GeU,
        Cond::O => CmpMode::Num,
        Cond::Uo => CmpMode::Nan,
        Cond::False | Cond::False2 | Cond::True | Cond::True2 => {
            unreachable!("a comparison with a constant outcome is folded when it is made")
        }
    }
}

/// The ordering of an `atom`. LLVM: `getMemOrder`.
pub(in crate::dag::select) fn ordering(dag: &Dag, mem: &Mem) -> Ordering {
    match mem.order {
        _ if !dag.env.target.has(70, 60) => Ordering::NotAtomic,
        MemOrder::NotAtomic => Ordering::NotAtomic,
        MemOrder::Unordered | MemOrder::Monotonic => Ordering::Relaxed,
        MemOrder::Acquire => Ordering::Acquire,
        MemOrder::Release => Ordering::Release,
        MemOrder::AcqRel => Ordering::AcquireRelease,
        MemOrder::SeqCst => Ordering::SequentiallyConsistent,
    }
}
