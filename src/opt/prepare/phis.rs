//! Changes the type of a web of phis that is only ever cast from and to one other type.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Const, Contents, Func, FuncMut, InstId, Op, Position, TypeId, Use, Value};
use crate::opt::build::Builder;
use crate::opt::local;

/// Phis that feed each other, with all that defines and uses their values.
#[derive(Default)]
struct Web {
    /// The phis, and the loads, lane extractions and casts that feed them.
    members: Vec<InstId>,
    /// Stores and casts.
    users: Vec<InstId>,
    ty: Option<TypeId>,
    /// Whether a cast goes away that the opposite change would not bring back.
    gains: bool,
}

pub(super) fn retype_all(f: &mut FuncMut) -> bool {
    f.update_census();
    if !f.may_contain(Contents::REINTERPRETATION) {
        return false;
    }
    let is_number = |ty| f.cx.is_int(ty) || f.cx.is_float(ty);
    let mut seen = FxHashSet::default();
    let mut webs = Vec::new();
    for block in f.blocks() {
        for phi in f.phis(block).filter(|&phi| is_number(f.body[phi].ty)) {
            let web = Web::around(f.view(), phi, &mut seen);
            webs.extend(web.filter(|web| web.ty.is_some_and(is_number)));
        }
    }
    // Two webs may share a cast, so the second waits for the next sweep.
    let mut changed = false;
    for web in webs {
        if web.members.iter().chain(&web.users).all(|&inst| f.parent(inst).is_some()) {
            changed |= web.retype(f).is_some();
        }
    }
    changed
}

impl Web {
    fn around(f: Func, first: InstId, seen: &mut FxHashSet<InstId>) -> Option<Self> {
        let may_belong = |inst| matches!(f[inst].op, Op::Phi | Op::Store(_) | Op::BitCast);
        (f.users(first.into()).all(may_belong) && seen.insert(first)).then_some(())?;
        let mut web = Self { members: vec![first], ..Self::default() };
        let mut next = 0;
        while let Some(&member) = web.members.get(next) {
            next += 1;
            for &source in f.operands(member).iter().filter(|_| f[member].op == Op::Phi) {
                let Value::Inst(source) = source else {
                    matches!(
                        f.constant(source)?,
                        Const::Int(_) | Const::Float(_) | Const::Undef | Const::Poison
                    )
                    .then_some(())?;
                    continue;
                };
                match f[source].op {
                    Op::BitCast => {
                        let original = f.operand(source, 0);
                        web.note_cast(
                            f.type_of(original),
                            !matches!(f.op_of(original), Some(Op::Load(_) | Op::ExtractElement)),
                        )?;
                    }
                    Op::Load(access) if access.is_simple() => {}
                    Op::Phi | Op::ExtractElement => {}
                    _ => return None,
                }
                web.add(f, source, seen)?;
            }
            for Use { user, index } in f.uses(member.into()) {
                match f[user].op {
                    Op::Phi => {
                        web.add(f, user, seen)?;
                        continue;
                    }
                    Op::Store(access) if access.is_simple() && index == 0 => {}
                    Op::BitCast => web.note_cast(
                        f[user].ty,
                        f.users(user.into()).any(|next| !matches!(f[next].op, Op::Store(_))),
                    )?,
                    _ => return None,
                }
                web.users.push(user);
            }
        }
        (web.gains && web.ty != Some(f[first].ty)).then_some(web)
    }

    /// Fails for a phi of a web that was looked at before.
    fn add(&mut self, f: Func, member: InstId, seen: &mut FxHashSet<InstId>) -> Option<()> {
        if !self.members.contains(&member) {
            (f[member].op != Op::Phi || seen.insert(member)).then_some(())?;
            self.members.push(member);
        }
        Some(())
    }

    fn note_cast(&mut self, ty: TypeId, gains: bool) -> Option<()> {
        self.gains |= gains;
        (*self.ty.get_or_insert(ty) == ty).then_some(())
    }

    fn retype(&self, f: &mut FuncMut) -> Option<()> {
        let (ty, old_type) = (self.ty?, f.body[self.members[0]].ty);
        let mut twin = |member: InstId| match f.body[member].op {
            Op::BitCast => f.operand(member, 0),
            Op::Phi => Builder::at(f, Position::Before(member))
                .name_after(member, ".tc")
                .phi(ty, &[])
                .into(),
            _ => {
                let behind = f.before_next(member);
                Builder::at(f, behind).name_after(member, ".bc").bit_cast(member.into(), ty)
            }
        };
        let twins: FxHashMap<Value, Value> =
            self.members.iter().map(|&member| (member.into(), twin(member))).collect();
        for &phi in &self.members {
            let (Op::Phi, Value::Inst(twin)) = (f.body[phi].op, twins[&phi.into()]) else {
                continue;
            };
            for (value, from) in f.incoming(phi).collect::<Vec<_>>() {
                let value = twins
                    .get(&value)
                    .copied()
                    .unwrap_or_else(|| Builder::before(f, phi).bit_cast(value, ty));
                f.add_incoming(twin, value, from);
            }
        }
        for &user in &self.users {
            let value = twins[&f.operand(user, 0)];
            if f.body[user].op == Op::BitCast {
                local::replace(f, user, value);
            } else {
                let stored =
                    Builder::at(f, Position::Before(user)).name("bc").bit_cast(value, old_type);
                f.set_operand(user, 0, stored);
            }
        }
        let poison = f.cx.const_poison(old_type).into();
        for &member in &self.members {
            if matches!(f.body[member].op, Op::Phi | Op::BitCast) {
                local::replace(f, member, poison);
            }
        }
        Some(())
    }
}
