//! Recomputes `base + constant` next to the access that uses it, where it is free.
//!
//! That is PTX's only form of address. LLVM: `CodeGenPrepare::optimizeMemoryInst`.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::State;
use crate::ir::{Attr, BlockId, Flags, Func, FuncMut, InstId, Op, Position, TypeId, Use, Value};
use crate::opt::build::Builder;
use crate::opt::{gep, local};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Address {
    base: Option<Value>,
    /// Whether the base is a symbol rather than a register, which allows no offset.
    is_symbol: bool,
    offset: i64,
    is_in_bounds: bool,
}

/// An address, and the instructions that it makes unnecessary.
struct Match {
    address: Address,
    folded: SmallVec<[InstId; 4]>,
}

impl Match {
    fn with(&self, address: Address) -> Self {
        let folded = if self.folded.is_empty() {
            SmallVec::new()
        } else {
            SmallVec::from_slice(&self.folded)
        };
        Self { address, folded }
    }
}

#[derive(Clone, Copy)]
struct Matcher<'a> {
    f: Func<'a>,
    /// The block of the access. `None` to fold without regard to live ranges.
    block: Option<BlockId>,
    is_compact: bool,
}

impl Matcher<'_> {
    fn run(self, value: Value) -> Match {
        let empty = Match {
            address: Address { base: None, is_symbol: false, offset: 0, is_in_bounds: true },
            folded: SmallVec::new(),
        };
        self.add(&empty, value, 0)
            .unwrap_or(Match { address: Address { base: Some(value), ..empty.address }, ..empty })
    }

    /// `so_far` plus `value`, if that is still an address.
    fn add(self, so_far: &Match, value: Value, depth: u32) -> Option<Match> {
        const MAX_DEPTH: u32 = 5;
        let (f, mut address) = (self.f, so_far.address);
        let with = |address: Address| {
            let is_legal = i32::try_from(address.offset).is_ok()
                && !(address.is_symbol && address.offset != 0);
            is_legal.then(|| so_far.with(address))
        };
        let whole = match f.as_int(value) {
            Some(int) => int.to_i64().and_then(|int| {
                with(Address { offset: address.offset.checked_add(int)?, ..address })
            }),
            None if f.is_null(value) => Some(so_far.with(address)),
            None if f.as_global(value).is_some() && address.base.is_none() => {
                with(Address { base: Some(value), is_symbol: true, ..address })
            }
            None => (depth < MAX_DEPTH).then(|| self.add_parts(so_far, value, depth)).flatten(),
        };
        whole.or_else(|| address.base.replace(value).is_none().then(|| with(address)).flatten())
    }

    fn add_parts(self, so_far: &Match, value: Value, depth: u32) -> Option<Match> {
        let f = self.f;
        let op = f
            .op_of(value)
            .filter(|op| matches!(op, Op::PtrToInt | Op::IntToPtr | Op::Add | Op::Gep(_)))?;
        let (first, mut start) = (f.operand_of(value, 0), so_far.with(so_far.address));
        let mut result = match op {
            Op::Add => {
                let second = f.operand_of(value, 1);
                start.address.is_in_bounds = false;
                let both = |(a, b)| self.add(&self.add(&start, a, depth + 1)?, b, depth + 1);
                if f.as_int(first).is_some() {
                    both((second, first))
                } else {
                    both((first, second))
                }?
            }
            Op::Gep(_) => {
                start.address.offset =
                    start.address.offset.wrapping_add(gep::constant_offset(f, value)?);
                start.address.is_in_bounds &= f.flags_of(value).contains(Flags::INBOUNDS);
                self.add(&start, first, depth + 1)?
            }
            _ => {
                // A cast does not count towards the depth, unless it is one of a chain.
                let depth = depth + u32::from(f.op_of(first).is_some_and(Op::is_cast));
                (f.cx.size_in_bits(f.type_of(first)) == f.cx.size_in_bits(f.type_of(value)))
                    .then_some(())?;
                self.add(&start, first, depth)?
            }
        };
        if let Value::Inst(inst) = value {
            (f.has_one_use(value) || self.is_worth_folding(inst, so_far.address, result.address))
                .then_some(())?;
            result.folded.push(inst);
        }
        Some(result)
    }

    /// Folding a shared instruction must not keep both it and its base alive.
    fn is_worth_folding(self, inst: InstId, before: Address, after: Address) -> bool {
        let (f, Some(block), Some(base)) = (self.f, self.block, after.base) else { return true };
        if base.is_const()
            || after.base == before.base
            || f.is_fixed_slot(base)
            || f.users(base).any(|user| f.parent(user) == Some(block))
        {
            return true;
        }
        let eager = Self { block: None, ..self };
        self.addresses_from(inst).is_some_and(|addresses| {
            addresses.into_iter().all(|address| eager.run(address).folded.contains(&inst))
        })
    }

    /// The addresses that are computed from `root`, if that is all it is used for.
    fn addresses_from(self, root: InstId) -> Option<SmallVec<[Value; 8]>> {
        const MAX_USES: usize = 100;
        let f = self.f;
        let (mut reached, mut addresses, mut budget): (SmallVec<[_; 8]>, _, _) =
            (smallvec![root], SmallVec::new(), MAX_USES);
        let mut next = 0;
        while let Some(&inst) = reached.get(next) {
            next += 1;
            for Use { user, index } in f.uses(inst.into()) {
                budget = budget.checked_sub(1)?;
                match f[user].op {
                    op if op.access().is_some()
                        && index == usize::from(matches!(op, Op::Store(_))) =>
                    {
                        addresses.push(inst.into())
                    }
                    Op::Call(_)
                        if !self.is_compact
                            && f.call_has(user, Attr::Cold)
                            && f.intrinsic(user).is_none() => {}
                    Op::Mul | Op::Shl if f.as_int(f.operand(user, 1)).is_none() => return None,
                    Op::PtrToInt
                    | Op::IntToPtr
                    | Op::AddrSpaceCast
                    | Op::Add
                    | Op::Mul
                    | Op::Shl
                    | Op::Gep(_) => {
                        reached.extend((!reached.contains(&user)).then_some(user));
                    }
                    _ => return None,
                }
            }
        }
        Some(addresses)
    }
}

/// Whether matching `value` may fold an instruction from outside `block`. Few addresses pass.
fn may_fold_from_elsewhere(f: Func, value: Value, block: BlockId, depth: u32) -> bool {
    const MAX_DEPTH: u32 = 4;
    let Value::Inst(inst) = value else { return false };
    let parts = match (f[inst].op, f.operands(inst)) {
        (Op::Gep(_), [base, indices @ ..]) if indices.iter().all(|index| index.is_const()) => {
            std::slice::from_ref(base)
        }
        (Op::PtrToInt | Op::IntToPtr | Op::Add, operands) => operands,
        _ => return false,
    };
    f.parent(inst) != Some(block)
        || depth == MAX_DEPTH
        || parts.iter().any(|&part| may_fold_from_elsewhere(f, part, block, depth + 1))
}

/// The one part in which the addresses behind a phi or a `select` differ.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Nothing,
    Base,
    Offset,
}

/// All that a pointer can be, through phis and selects.
struct Alternatives {
    leaves: SmallVec<[(Value, Address); 2]>,
    differing: Part,
}

impl Alternatives {
    fn of(matcher: Matcher, pointer: Value) -> Option<Self> {
        let f = matcher.f;
        let mut pending = SmallVec::<[_; 8]>::from_elem(pointer, 1);
        let mut seen = FxHashSet::with_capacity_and_hasher(7, FxBuildHasher);
        let mut this = Self { leaves: SmallVec::new(), differing: Part::Nothing };
        while let Some(value) = pending.pop() {
            match f.op_of(value) {
                _ if !seen.insert(value) => {}
                Some(Op::Phi) => {
                    f.operands_of(value).iter().for_each(|&source| pending.push(source))
                }
                Some(Op::Select) => {
                    pending.extend([f.operand_of(value, 2), f.operand_of(value, 1)])
                }
                _ => this.push(f, value, matcher.run(value).address)?,
            }
        }
        let is_worthwhile =
            this.differing == Part::Nothing || this.leaves.iter().any(|leaf| leaf.1.offset != 0);
        (is_worthwhile && !this.leaves.is_empty()).then_some(this)
    }

    fn push(&mut self, f: Func, value: Value, address: Address) -> Option<()> {
        let first = self.leaves.first().map_or(address, |leaf| leaf.1);
        let has_like_base =
            address.base.zip(first.base).is_some_and(|(a, b)| f.type_of(a) == f.type_of(b));
        let differing = match address {
            _ if address == first => Part::Nothing,
            _ if (Address { base: first.base, ..address }) == first && has_like_base => Part::Base,
            _ => {
                ((Address { offset: first.offset, ..address }) == first).then_some(Part::Offset)?
            }
        };
        (self.differing == Part::Nothing || self.differing == differing).then_some(())?;
        self.differing = differing;
        self.leaves.push((value, address));
        Some(())
    }

    /// The value that chooses among the differing parts as `pointer` does among the addresses.
    /// Selects are made, but phis have to exist already.
    fn choose(&self, f: &mut FuncMut, pointer: Value) -> Option<Value> {
        let ty = f.cx.int_ptr_type(f.space_of(pointer)?);
        let mut part = |address: Address| {
            if self.differing == Part::Base {
                address.base
            } else {
                Some(f.cx.const_int(ty, address.offset).into())
            }
        };
        let mut twins: FxHashMap<_, _> =
            self.leaves.iter().map(|leaf| Some((leaf.0, part(leaf.1)?))).collect::<Option<_>>()?;
        let (mut pending, mut selects) = (vec![(pointer, false)], Vec::new());
        let mut open = FxHashSet::default();
        while let Some((value, arms_are_done)) = pending.pop() {
            match f.op_of(value) {
                _ if arms_are_done => selects.push(value.as_inst()?),
                _ if twins.contains_key(&value) || !open.insert(value) => {}
                Some(Op::Select) => pending.extend([
                    (value, true),
                    (f.operand_of(value, 1), false),
                    (f.operand_of(value, 2), false),
                ]),
                _ => {
                    let phi = value.as_inst()?;
                    twins = f
                        .phis(f.block_of(phi))
                        .find_map(|candidate| pair_phis(f.view(), phi, candidate, &twins))?;
                }
            }
        }
        for select in selects {
            let [condition, yes, no] = [0, 1, 2].map(|index| f.operand(select, index));
            let (yes, no) = (*twins.get(&yes)?, *twins.get(&no)?);
            let ty = f.type_of(yes);
            let twin = Builder::at(f, Position::Before(select)).name_after(select, "").push(
                Op::Select,
                ty,
                &[condition, yes, no],
            );
            twins.insert(select.into(), twin.into());
        }
        twins.get(&pointer).copied()
    }
}

/// `twins` with `candidate` as that of `phi`, if all their values, phis included, correspond.
fn pair_phis(
    f: Func,
    phi: InstId,
    candidate: InstId,
    twins: &FxHashMap<Value, Value>,
) -> Option<FxHashMap<Value, Value>> {
    let (mut twins, mut pending) =
        (twins.clone(), vec![(Value::Inst(phi), Value::Inst(candidate))]);
    while let Some((value, candidate)) = pending.pop() {
        if let Some(twin) = twins.insert(value, candidate) {
            (twin == candidate).then_some(())?;
            continue;
        }
        let (phi, candidate) = (value.as_inst()?, candidate.as_inst()?);
        (f[phi].op == Op::Phi
            && f[candidate].op == Op::Phi
            && f.parent(phi) == f.parent(candidate))
        .then_some(())?;
        for (value, from) in f.incoming(phi) {
            pending.push((value, f.incoming_from(candidate, from)?));
        }
    }
    Some(twins)
}

impl State {
    /// Returns whether `user` now has another address in place of `pointer`.
    #[inline]
    pub(super) fn sink_address(&mut self, f: &mut FuncMut, user: InstId, pointer: Value) -> bool {
        let may_sink = matches!(f.op_of(pointer), Some(Op::Phi | Op::Select))
            || may_fold_from_elsewhere(f.view(), pointer, f.block_of(user), 0);
        let copy = may_sink.then(|| self.local_copy(f, user, pointer)).flatten();
        let Some(copy) = copy.filter(|&copy| copy != pointer) else { return false };
        f.replace_operand(user, pointer, copy);
        self.sunk_addresses.insert(pointer, copy);
        local::erase_if_dead(f, pointer);
        true
    }

    #[inline(never)]
    fn local_copy(&mut self, f: &mut FuncMut, user: InstId, pointer: Value) -> Option<Value> {
        let (block, ty) = (f.block_of(user), f.type_of(pointer));
        let matcher = Matcher { f: f.view(), block: Some(block), is_compact: self.is_compact };
        let (mut address, alternatives) = if matches!(f.op_of(pointer)?, Op::Phi | Op::Select) {
            let alternatives = Alternatives::of(matcher, pointer)?;
            (
                alternatives.leaves[0].1,
                Some(alternatives).filter(|alternatives| alternatives.differing != Part::Nothing),
            )
        } else {
            let Match { address, folded } = matcher.run(pointer);
            (folded.iter().any(|&inst| f.block_of(inst) != block).then_some(address)?, None)
        };
        let is_alive = |copy: &&Value| copy.as_inst().is_none_or(|inst| f.parent(inst).is_some());
        if let Some(&copy) = self.sunk_addresses.get(&pointer).filter(is_alive) {
            return Some(copy);
        }
        address.base.filter(|&base| f.type_of(base) == ty || f.cx.is_int(f.type_of(base)))?;

        // The copy serves the whole block, so it goes before the first user there.
        let first = if f.has_one_use(pointer) {
            user
        } else {
            let local = f
                .users(pointer)
                .filter(|&other| f.block_of(other) == block && f.body[other].op != Op::Phi);
            local.fold(
                user,
                |first, other| if self.order.comes_before(f, other, first) { other } else { first },
            )
        };
        let mut index = None;
        match &alternatives {
            Some(choice) if choice.differing == Part::Base => {
                address.base = Some(choice.choose(f, pointer)?)
            }
            Some(choice) => index = Some(choice.choose(f, pointer)?),
            None => {}
        }
        let base = address.base?;
        // A pointer from another block is no nearer than the one that is replaced.
        let is_bare = index.is_none() && address.offset == 0 && f.type_of(base) == ty;
        (!is_bare || base.as_inst().is_none_or(|inst| f.block_of(inst) == block)).then_some(())?;
        let is_chosen = matches!(f.op_of(pointer), Some(Op::Phi | Op::Select));
        (!is_chosen || self.loops(f).dominance.is_available(f, base, first)).then_some(())?;

        let b = &mut Builder::before(f, first);
        let base = b.name("sunkaddr").cast(Op::IntToPtr, base, ty);
        let index_type = b.cx.int_ptr_type(b.space_of(pointer)?);
        let Some(index) =
            index.or_else(|| (address.offset != 0).then(|| b.int(index_type, address.offset)))
        else {
            return Some(base);
        };
        let flags = if address.is_in_bounds { Flags::INBOUNDS } else { Flags::empty() };
        Some(b.name("sunkaddr").flags(flags).gep(TypeId::I8, base, &[index]))
    }
}
