//! Recomputes generic addresses in the space that they are known to point to.
//!
//! An access through a specific address is faster. Users that need a generic one get a cast back.
//! LLVM: `InferAddressSpaces`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::build::Builder;
use super::space::{self, GENERIC};
use super::value_map::ValueMap;
use super::{fold, local, mem_loops};
use crate::Options;
use crate::ir::{
    Attr, Const, ConstId, Flags, Func, FuncMut, InstId, Intrinsic, Nvvm, Op, Position, TypeId, Use,
    Value,
};

pub(super) fn run(f: &mut FuncMut, options: &Options) {
    let graph = Graph { f: f.view(), is_cuda: !options.is_opencl() };
    let mut spaces = Spaces::new(f);
    let addresses = graph.addresses(&mut spaces);
    graph.infer(&addresses, &mut spaces);
    let specific =
        |&address: &Value| Some((address, spaces.get(address)?.filter(|&space| space != GENERIC)?));
    let addresses: Vec<_> = addresses.iter().filter_map(specific).collect();
    if !addresses.is_empty() {
        let (forwarded, dead) = Default::default();
        Rewrite { twins: ValueMap::new(f), forwarded, dead }.run(f, &addresses);
    }
}

/// The space of each address: `None` if nothing is known, generic if it may be in several.
type Spaces = ValueMap<Option<u32>>;

/// The generic addresses of a function, and what each is computed from.
#[derive(Clone, Copy)]
struct Graph<'a> {
    f: Func<'a>,
    is_cuda: bool,
}

impl Graph<'_> {
    /// LLVM: `NVPTXTTIImpl::getAssumedAddrSpace`.
    fn assumed_space(self, value: Value) -> Option<u32> {
        match value {
            Value::Arg(index) => match (
                self.f.global().is_kernel(),
                self.f.param_attrs(index as usize).has(Attr::ByVal),
            ) {
                (true, false) if self.is_cuda => Some(space::GLOBAL),
                (false, true) => Some(space::LOCAL),
                _ => None,
            },
            _ => matches!(self.f.op_of(value)?, Op::Alloca { .. }).then_some(space::LOCAL),
        }
    }

    /// Whether the value is a generic address that can be recomputed.
    #[inline]
    fn is_address(self, value: Value) -> bool {
        let f = self.f;
        f.type_of(value) == TypeId::PTR
            && match f.op_of(value) {
                Some(Op::Phi | Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast | Op::Select) => true,
                Some(Op::Call(_)) => {
                    value.as_inst().and_then(|call| f.intrinsic(call)) == Some(Intrinsic::PtrMask)
                }
                Some(Op::IntToPtr) => round_trip_source(f, value).is_some(),
                _ => self.assumed_space(value).is_some(),
            }
    }

    /// The pointers that an address is made of.
    #[inline]
    fn sources(self, address: Value) -> impl Iterator<Item = Value> + Clone {
        let f = self.f;
        let (user, positions) = match (f.op_of(address), address) {
            (None | Some(Op::Alloca { .. }), _) => (address, 0..0),
            (Some(Op::Phi), Value::Inst(phi)) => (address, 0..f.operands(phi).len()),
            (Some(Op::Select), _) => (address, 1..3),
            (Some(Op::IntToPtr), _) => (f.operand_of(address, 0), 0..1),
            _ => (address, 0..1),
        };
        positions.map(move |index| f.operand_of(user, index))
    }

    /// Calls `visit` with the operands of `inst` that are worth making specific.
    #[inline]
    fn for_each_root(self, inst: InstId, visit: impl FnMut(Value)) {
        let f = self.f;
        let positions = match f[inst].op {
            Op::Store(_) => 1..2,
            Op::Gep(_)
            | Op::Load(_)
            | Op::AtomicRmw(..)
            | Op::CmpXchg { .. }
            | Op::AddrSpaceCast => 0..1,
            Op::ICmp(_) => 0..2,
            Op::Ret => 0..f.operands(inst).len(),
            Op::IntToPtr => return round_trip_source(f, inst.into()).into_iter().for_each(visit),
            Op::Call(_) => match f.intrinsic(inst) {
                Some(intrinsic) if mem_loops::fills_memory(intrinsic) => 0..2,
                Some(Intrinsic::MaskedStore) => 1..2,
                Some(Intrinsic::MaskedLoad | Intrinsic::PtrMask | Intrinsic::Prefetch) => 0..1,
                Some(Intrinsic::Nvvm(nvvm))
                    if nvvm == Nvvm::prefetch_tensormap || tested_space(nvvm).is_some() =>
                {
                    0..1
                }
                _ => 0..0,
            },
            _ => return,
        };
        f.operands(inst)[positions].iter().copied().for_each(visit);
    }

    /// The generic addresses behind all the roots, each entered in `spaces`. An address mostly
    /// follows its sources.
    fn addresses(self, spaces: &mut Spaces) -> Vec<Value> {
        let mut stack = Vec::new();
        let mut is_new = |value| self.is_address(value) && spaces.insert(value, None).is_none();
        let mut discover = |stack: &mut Vec<_>, value: Value| {
            if is_new(value) {
                stack.push((value, false));
                for &part in value.as_inst().map_or(&[][..], |inst| self.f.body.operands(inst)) {
                    if part.is_const() && is_new(part) {
                        stack.push((part, false));
                    }
                }
            }
        };
        for inst in self.f.all_insts() {
            self.for_each_root(inst, |root| discover(&mut stack, root));
        }
        let mut order = Vec::with_capacity(stack.len());
        while let Some((value, is_expanded)) = stack.pop() {
            if is_expanded {
                order.push(value);
            } else {
                stack.push((value, true));
                self.sources(value).for_each(|source| discover(&mut stack, source));
            }
        }
        order
    }

    fn infer(self, addresses: &[Value], spaces: &mut Spaces) {
        let mut pending = Vec::with_capacity(addresses.len());
        for &address in addresses.iter().rev() {
            match address {
                Value::Const(_) => {
                    _ = spaces.insert(address, Some(constant_space(self.f, address)))
                }
                _ => pending.push(address),
            }
        }
        while let Some(address) = pending.pop() {
            let old = spaces.get(address).flatten();
            if old != Some(GENERIC) {
                let new =
                    self.assumed_space(address).or_else(|| self.join_sources(address, spaces));
                if new != old {
                    spaces.insert(address, new);
                    let users = self.f.users(address).map(Value::Inst);
                    users.filter(|&user| spaces.contains(user)).for_each(|user| pending.push(user));
                }
            }
        }
    }

    fn join_sources(self, address: Value, spaces: &Spaces) -> Option<u32> {
        let mut sources = self.sources(address);
        // Such a constant can join any space, or none.
        let is_loose = |source: Value| {
            source.is_const() && self.f.type_of(source) == TypeId::PTR && !spaces.contains(source)
        };
        let space_of = |source| spaces.get(source).unwrap_or_else(|| self.f.space_of(source));
        let known = sources.clone().filter(|&source| !is_loose(source)).filter_map(space_of);
        match known.reduce(|a, b| if a == b { a } else { GENERIC }) {
            Some(space)
                if space != GENERIC
                    && sources
                        .all(|source| !is_loose(source) || may_cast(self.f, source, space)) =>
            {
                Some(space)
            }
            None if !sources.all(is_loose) => None,
            _ => Some(GENERIC),
        }
    }
}

/// `p`, if `value` is `inttoptr (ptrtoint p)` and that changes nothing.
fn round_trip_source(f: Func, value: Value) -> Option<Value> {
    let int = f.as_unary(value, Op::IntToPtr)?;
    let source = f.as_unary(int, Op::PtrToInt)?;
    (f.type_of(source) == f.type_of(value)
        && f.cx.scalar_bits(f.type_of(int)) == f.cx.scalar_bits(f.type_of(value)))
    .then_some(source)
}

fn constant_space(f: Func, mut constant: Value) -> u32 {
    while matches!(f.op_of(constant), Some(Op::Gep(_))) {
        constant = f.operand_of(constant, 0);
    }
    f.as_unary(constant, Op::AddrSpaceCast).and_then(|source| f.space_of(source)).unwrap_or(GENERIC)
}

/// Whether a generic constant survives a cast to `space` and back.
fn may_cast(f: Func, constant: Value, space: u32) -> bool {
    match f.constant(constant) {
        Some(Const::Undef | Const::Poison | Const::Zero | Const::Expr { op: Op::IntToPtr, .. }) => {
            true
        }
        _ => {
            constant.is_const()
                && f.as_unary(constant, Op::AddrSpaceCast)
                    .is_some_and(|source| f.space_of(source) == Some(space))
        }
    }
}

/// The space that an `isspacep` asks about.
fn tested_space(intrinsic: Nvvm) -> Option<u32> {
    Some(match intrinsic {
        Nvvm::isspacep_global => space::GLOBAL,
        Nvvm::isspacep_shared => space::SHARED,
        Nvvm::isspacep_const => space::CONST,
        Nvvm::isspacep_local => space::LOCAL,
        Nvvm::isspacep_shared_cluster => space::SHARED_CLUSTER,
        _ => return None,
    })
}

/// A constant whose [`constant_space`] is that of `ty`, computed there.
fn specific_constant(f: &mut FuncMut, constant: ConstId, ty: TypeId) -> ConstId {
    let Const::Expr { op: op @ Op::Gep(_), flags, operands } = f.cx[constant].kind.clone() else {
        return fold::cast(f.cx, Op::AddrSpaceCast, constant, ty);
    };
    let mut operands = operands.into_vec();
    operands[0] = specific_constant(f, operands[0], ty);
    f.cx.const_expr(op, flags, ty, &operands)
}

struct Rewrite {
    /// The specific twin of each generic address.
    twins: ValueMap<Value>,
    /// The casts that have given way to a twin.
    forwarded: FxHashMap<Value, Value>,
    dead: Vec<Value>,
}

impl Rewrite {
    fn twin(&self, address: Value) -> Option<Value> {
        let forwarded = |twin: &Value| self.forwarded.get(twin).copied();
        std::iter::successors(self.twins.get(address), forwarded).last()
    }

    fn run(mut self, f: &mut FuncMut, addresses: &[(Value, u32)]) {
        let mut late = Vec::new();
        for &(address, space) in addresses {
            let ty = f.cx.ptr_type(space);
            let twin = self.make_twin(f, address, ty, &mut late);
            self.twins.insert(address, twin);
        }
        for (Use { user, index }, source) in late {
            if let Some(twin) = self.twin(source) {
                f.set_operand(user, index, twin);
            }
        }
        let mut constant_users: FxHashMap<Value, SmallVec<[InstId; 8]>> = FxHashMap::default();
        if addresses.iter().any(|entry| entry.0.is_const()) {
            for user in f.all_insts() {
                for &operand in f.operands(user) {
                    let is_expression = matches!(f.constant(operand), Some(Const::Expr { .. }));
                    if is_expression && self.twins.contains(operand) {
                        constant_users.entry(operand).or_default().push(user);
                    }
                }
            }
        }
        for &(address, _) in addresses {
            let users = match address {
                Value::Const(_) => constant_users.remove(&address).unwrap_or_default(),
                _ => f.users(address).collect(),
            };
            for user in users {
                if let Some((index, twin)) = f
                    .operands(user)
                    .iter()
                    .position(|&operand| operand == address)
                    .zip(self.twin(address))
                {
                    self.redirect(f, Use { user, index }, address, twin);
                }
            }
            self.dead.push(address);
        }
        for value in self.dead {
            local::erase_if_dead(f, value);
        }
    }

    /// A source whose twin does not exist yet is left poison, and noted in `late`.
    fn make_twin(
        &self,
        f: &mut FuncMut,
        address: Value,
        ty: TypeId,
        late: &mut Vec<(Use, Value)>,
    ) -> Value {
        let inst = match address {
            Value::Const(constant) => return specific_constant(f, constant, ty).into(),
            Value::Inst(inst) => inst,
            _ => {
                return Builder::at(f, Position::Start(f.entry())).cast(
                    Op::AddrSpaceCast,
                    address,
                    ty,
                );
            }
        };
        let op = f.body[inst].op;
        let mut operands = f.operands_of(address);
        let (op, positions) = match op {
            Op::AddrSpaceCast => return operands[0],
            Op::Alloca { .. } => {
                return f
                    .insert_new(Position::After(inst), Op::AddrSpaceCast, ty, &[address])
                    .into();
            }
            Op::IntToPtr => {
                operands[0] = f.operand_of(operands[0], 0);
                (Op::AddrSpaceCast, 0..0)
            }
            // A mask may clear bits that tell the spaces apart.
            Op::Call(_) if !keeps_space(f.view(), inst, ty) => {
                return f
                    .insert_new(Position::After(inst), Op::AddrSpaceCast, ty, &[address])
                    .into();
            }
            Op::Phi => (op, 0..operands.len()),
            Op::Select => (op, 1..3),
            _ => (op, 0..1),
        };
        let mut missing = SmallVec::<[_; 2]>::new();
        for index in positions {
            operands[index] = match (operands[index], self.twin(operands[index])) {
                (Value::Const(constant), None)
                    if constant_space(f.view(), constant.into()) == GENERIC =>
                {
                    fold::cast(f.cx, Op::AddrSpaceCast, constant, ty).into()
                }
                (Value::Const(constant), _) => specific_constant(f, constant, ty).into(),
                (_, Some(twin)) => twin,
                (source, None) => {
                    missing.push((index, source));
                    f.cx.const_poison(ty).into()
                }
            };
        }
        let is_in_bounds = f.body[inst].flags.contains(Flags::INBOUNDS);
        let b = &mut Builder::before(f, inst);
        let twin = match op {
            Op::Phi => {
                let incoming: Vec<_> = operands
                    .iter()
                    .zip(b.incoming(inst))
                    .map(|(&value, entry)| (value, entry.1))
                    .collect();
                b.phi(ty, &incoming)
            }
            Op::Call(_) => b.intrinsic(Intrinsic::PtrMask, ty, &operands[..2]),
            _ => b
                .flags(if is_in_bounds { Flags::INBOUNDS } else { Flags::empty() })
                .push(op, ty, &operands),
        };
        f.body[twin].metadata = f.body[inst].metadata;
        f.take_name(twin, inst);
        late.extend(missing.into_iter().map(|(index, source)| (Use { user: twin, index }, source)));
        twin.into()
    }

    /// Makes one user of `address` use `twin`, if need be through a cast.
    fn redirect(&mut self, f: &mut FuncMut, Use { user, index }: Use, address: Value, twin: Value) {
        let (op, ty) = (f.body[user].op, f.type_of(twin));
        if let Some(access) = op.access()
            && f.pointer_operand(user) == Some(address)
            && (!access.volatile || matches!(op, Op::Load(_) | Op::Store(_)))
        {
            return f.set_operand(user, usize::from(matches!(op, Op::Store(_))), twin);
        }
        if twin == user.into() || redirect_call(f, user, address, twin) {
            return;
        }
        if let Op::ICmp(_) = op {
            let other = f.operand(user, 1 - index);
            let other = match (self.twin(other), other) {
                (Some(other), _) if f.type_of(other) == ty => Some(other),
                (_, Value::Const(constant))
                    if may_cast(f.view(), other, f.cx.address_space(ty).unwrap_or(GENERIC)) =>
                {
                    Some(fold::cast(f.cx, Op::AddrSpaceCast, constant, ty).into())
                }
                _ => None,
            };
            if let Some(other) = other {
                f.set_operand(user, 1 - index, other);
                return f.set_operand(user, index, twin);
            }
        }
        if op == Op::AddrSpaceCast && f.body[user].ty == ty {
            f.replace_all_uses(user.into(), twin);
            self.forwarded.insert(user.into(), twin);
            return self.dead.push(user.into());
        }
        let generic = match twin.as_inst().or(address.as_inst()) {
            _ if address.as_inst().is_some_and(|inst| f.body[inst].op == Op::AddrSpaceCast) => {
                return;
            }
            Some(phi) if f.body[phi].op == Op::Phi => {
                Position::Before(f.first_non_phi(f.block_of(phi)))
            }
            Some(inst) => f.before_next(inst),
            None => Position::Before(user),
        };
        let mut b = Builder::at(f, generic);
        let generic = if address.is_const() {
            b.space_cast(twin, GENERIC)
        } else {
            b.push(Op::AddrSpaceCast, TypeId::PTR, &[twin]).into()
        };
        f.replace_operand(user, address, generic);
    }
}

/// Whether a `ptrmask` only aligns, and fits a pointer of type `ty`.
fn keeps_space(f: Func, mask: InstId, ty: TypeId) -> bool {
    /// Every window of generic space is aligned at least this well.
    const WINDOW_BITS: u32 = 12;
    let mask = f.as_int(f.operand(mask, 1));
    mask.is_some_and(|mask| {
        mask.bits() == f.cx.scalar_bits(ty) && mask.leading_ones() >= mask.bits() - WINDOW_BITS
    })
}

/// Handles the intrinsics that accept, or ask about, a specific address.
fn redirect_call(f: &mut FuncMut, call: InstId, address: Value, twin: Value) -> bool {
    let space = f.space_of(twin).unwrap_or(GENERIC);
    let positions = match f.intrinsic(call) {
        _ if mem_loops::is_mem_intrinsic(f.view(), call) && f.is_null(f.operand(call, 3)) => 0..2,
        Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => return true,
        Some(Intrinsic::MaskedLoad | Intrinsic::Prefetch) => 0..1,
        Some(Intrinsic::MaskedStore) => 1..2,
        Some(Intrinsic::Nvvm(Nvvm::prefetch_tensormap))
            if matches!(space, space::CONST | space::PARAM) =>
        {
            0..1
        }
        Some(Intrinsic::Nvvm(test)) => {
            let Some(tested) = tested_space(test) else { return false };
            let is_open =
                space == space::PARAM || (tested, space) == (space::SHARED, space::SHARED_CLUSTER);
            if !is_open {
                let answer = f.cx.const_bool(
                    tested == space || (tested, space) == (space::SHARED_CLUSTER, space::SHARED),
                );
                f.replace_all_uses(call.into(), answer.into());
            }
            return !is_open;
        }
        _ => return false,
    };
    for index in positions {
        if f.operand(call, index) == address {
            local::set_intrinsic_operand(f, call, index, twin);
        }
    }
    if mem_loops::is_mem_intrinsic(f.view(), call) {
        mem_loops::keep_only_alignments(f, call);
    }
    true
}
