//! Folds extensions into the loads that they extend.

use super::prelude::*;

fn extension(ext: LoadExt) -> Op {
    match ext {
        LoadExt::Sign => SignExtend,
        LoadExt::Zero => ZeroExtend,
        LoadExt::Any | LoadExt::None => AnyExtend,
    }
}

impl Combiner<'_> {
    /// The access of a `Load`.
    pub(super) fn as_load(&self, value: Value) -> Option<Mem> {
        (self.op(value) == Load).then(|| self.mem(value).copied())?
    }

    /// The same access with another extension and result type.
    pub(super) fn reload(&mut self, load: Value, ext: LoadExt, vt: Vt) -> Value {
        let mem = *self.mem(load).expect("a load has an access");
        self.dag.ext_load(ext, self.loc(load), vt, self.arg(load), self.address(load), mem)
    }

    /// Whether a rule may introduce the load: it is legal, or may still be taken apart.
    pub(super) fn allows_ext_load(&self, ext: LoadExt, vt: Vt, mem: &Mem) -> bool {
        !self.legal_operations() && mem.is_simple() && !vt.is_vector()
            || self.env.is_load_ext_legal(ext, vt, mem.vt)
    }

    /// The comparisons with constants that can use the extended load, if those are all of its users
    /// but `user`. LLVM: `ExtendUsesToFormExtLoad`.
    fn comparisons_to_extend(&self, load: Value, user: Value, ext: LoadExt) -> Option<Values> {
        let others = self
            .uses(load)
            .filter(|found| found.value == load && found.user != user.node)
            .map(|found| found.user.value(0));
        let mut comparisons = Values::new();
        for other in others {
            let (a, b, cond) = self.as_setcc(other).filter(|_| ext != LoadExt::Any)?;
            if ext == LoadExt::Zero && cond.is_signed()
                || [a, b].into_iter().any(|x| x != load && self.op(x) != Constant)
            {
                return None;
            }
            comparisons.extend((a != b).then_some(other));
        }
        Some(comparisons)
    }

    /// Puts `result`, which is made from the load `new`, in the place of `n`, and `new` in that of `old`.
    fn switch_to_extended_load(
        &mut self,
        n: Value,
        result: Value,
        old: Value,
        new: Value,
        comparisons: &[Value],
    ) -> Option<Value> {
        let extend = extension(self.mem(new)?.ext);
        for &comparison in comparisons {
            let (a, b, cond) = self.as_setcc(comparison)?;
            let [a, b] = [a, b].map(|x| if x == old { new } else { self.build(new, (extend, x)) });
            let wide = self.build(comparison, At(new, Compare(a, cond, b)));
            self.replace(comparison, &[wide]);
        }
        let (shared, narrow) = (!self.has_one_use(old), self.arg(n));
        let narrow_shared = narrow != old && !self.has_one_use(narrow);
        self.replace(n, &[result]);
        if narrow_shared {
            let truncated = self.build(narrow, At(result, (Truncate, result)));
            self.replace(narrow, &[truncated]);
        }
        if shared {
            let truncated = self.build(old, (Truncate, new));
            self.replace(old, &[truncated, new.result(1)]);
        } else {
            self.move_chain(old, new);
            self.delete_if_unused(old.node);
        }
        Some(n)
    }

    /// `ext(load)` => an extending load. LLVM: `tryToFoldExtOfLoad`.
    pub(super) fn extend_load(&mut self, n: Value, mut ext: LoadExt) -> Option<Value> {
        let (load, vt) = (self.arg(n), self.vt(n));
        let mem = self.as_load(load).filter(|mem| mem.ext == LoadExt::None && !vt.is_vector())?;
        // A value that is not negative takes the extension that its comparisons can use.
        let compares_signed =
            |user: NodeId| self.as_setcc(user.value(0)).is_some_and(|(.., cond)| cond.is_signed());
        if self.has_flags(n, Flags::NON_NEG) && self.users(load).any(compares_signed) {
            ext = LoadExt::Sign;
        }
        let allowed = match ext {
            LoadExt::Any => matches!(
                self.env.load_ext_action(ext, vt, mem.vt),
                crate::dag::Action::Legal | crate::dag::Action::Custom
            ),
            _ => self.allows_ext_load(ext, vt, &mem),
        };
        let comparisons = self.comparisons_to_extend(load, n, ext).filter(|_| allowed)?;
        let new = self.dag.ext_load(
            ext,
            self.loc(if ext == LoadExt::Any { n } else { load }),
            vt,
            self.arg(load),
            self.address(load),
            mem,
        );
        self.switch_to_extended_load(n, new, load, new, &comparisons)
    }

    /// `ext(extload)` => a wider extending load. LLVM: `tryToFoldExtOfExtload`.
    pub(super) fn extend_extended_load(&mut self, n: Value, ext: LoadExt) -> Option<Value> {
        let (load, vt) = (self.arg(n), self.vt(n));
        let mem =
            self.as_load(load).filter(|mem| mem.ext != LoadExt::None && self.has_one_use(load))?;
        let new = match ext {
            LoadExt::Any
                if !self.legal_operations() || self.env.is_load_ext_legal(mem.ext, vt, mem.vt) =>
            {
                self.dag.ext_load(mem.ext, self.loc(n), vt, self.arg(load), self.address(load), mem)
            }
            LoadExt::Sign | LoadExt::Zero
                if (mem.ext == ext || mem.ext == LoadExt::Any)
                    && self.allows_ext_load(ext, vt, &mem) =>
            {
                self.reload(load, ext, vt)
            }
            _ => return None,
        };
        self.switch_to_extended_load(n, new, load, new, &[])
    }

    /// The load under `user` and its comparisons, if it can take the extension of `n`.
    fn extensible_load(&self, n: Value, user: Value, ext: LoadExt) -> Option<(Value, Values)> {
        let load = self.arg(user);
        let mem = self.as_load(load)?;
        let fits = matches!(mem.ext, LoadExt::None | LoadExt::Any) || mem.ext == ext;
        (fits && self.env.is_load_ext_legal(ext, self.vt(n), mem.vt))
            .then(|| Some((load, self.comparisons_to_extend(load, user, ext)?)))?
    }

    /// `ext(load & c)` => `extload & ext(c)`
    pub(super) fn extend_logic_of_load(&mut self, n: Value, ext: LoadExt) -> Option<Value> {
        let (logic, vt) = (self.arg(n), self.vt(n));
        let (op, c) = (self.op(logic), *self.operands(logic).get(1)?);
        if !op.is_logic()
            || self.op(c) != Constant
            || self.legal_operations()
            || !self.env.is_legal(op, vt)
        {
            return None;
        }
        let (load, comparisons) = self.extensible_load(n, logic, ext)?;
        // A mask that will become an extension of its own is left to do so.
        if ext == LoadExt::Zero
            && op == And
            && !self.has_one_use(logic)
            && self.masked_load_type(load, self.imm(c)?).is_some()
        {
            return None;
        }
        let new = self.reload(load, ext, vt);
        let result = self.build(n, (op, new, (extension(ext), c)));
        self.switch_to_extended_load(n, result, load, new, &comparisons)
    }

    /// `zext((load >> k) & c)` => `(zextload >> k) & c`. LLVM: `CombineZExtLogicopShiftLoad`.
    pub(super) fn extend_field_of_load(&mut self, n: Value) -> Option<Value> {
        let (logic, vt) = (self.arg(n), self.vt(n));
        let op = Some(self.op(logic)).filter(|op| op.is_logic() && !vt.is_vector())?;
        let (shifted, c) = self.as_binary_imm(logic, op)?;
        let shift =
            Some(self.op(shifted)).filter(|&shift| shift == Srl || shift == Shl && op == And)?;
        let (_, k) = self.as_shift(shifted, shift).filter(|_| {
            self.has_one_use(logic) && self.has_one_use(shifted) && self.allows(op, vt)
        })?;
        let (load, comparisons) = self.extensible_load(n, shifted, LoadExt::Zero)?;
        let new = self.reload(load, LoadExt::Zero, vt);
        let result = self.build(n, At(logic, (op, At(shifted, (shift, new, By(k))), c)));
        self.switch_to_extended_load(n, result, load, new, &comparisons);
        self.delete_if_unused(logic.node);
        Some(n)
    }

    /// `ext(c ? load : load)` => `c ? ext(load) : ext(load)`. LLVM: `tryToFoldExtendSelectLoad`.
    pub(super) fn extend_select_of_loads(&mut self, n: Value, ext: LoadExt) -> Option<Value> {
        let (op, select) = (self.op(n), self.arg(n));
        let [c, yes, no] = self.as_op(select, Select).filter(|_| self.has_one_use(select))?;
        let extends = |load| {
            let mem = self.as_load(load).filter(|_| self.has_one_use(load));
            mem.is_some_and(|mem| {
                (matches!(mem.ext, LoadExt::None | LoadExt::Any) || mem.ext == ext)
                    && self.env.is_load_ext_legal(ext, self.vt(n), mem.vt)
            })
        };
        (extends(yes) && extends(no)).then(|| self.build(n, (Select, c, (op, yes), (op, no))))
    }

    /// `sext_in_reg(extload)` => a sign-extending load
    pub(super) fn sign_extend_loaded(&mut self, n: Value, load: Value) -> Option<Value> {
        let (mem, vt) = (self.as_load(load).filter(|mem| mem.vt == self.inner_vt(n))?, self.vt(n));
        let (legal, early) = (
            self.env.is_load_ext_legal(LoadExt::Sign, vt, mem.vt),
            !self.legal_operations() && mem.is_simple() && self.has_one_use(load),
        );
        if !(mem.ext == LoadExt::Any && (early || legal)
            || mem.ext == LoadExt::Zero && early && legal)
        {
            return None;
        }
        let new = self.dag.ext_load(
            LoadExt::Sign,
            self.loc(n),
            vt,
            self.arg(load),
            self.address(load),
            mem,
        );
        self.replace(n, &[new]);
        self.replace(load, &[new, new.result(1)]);
        self.queue(new);
        Some(n)
    }
}
