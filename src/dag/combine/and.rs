//! Rules for `And`.

use super::prelude::*;

impl Combiner<'_> {
    /// LLVM: `DAGCombiner::visitAND`.
    pub(super) fn visit_and(&mut self, n: Value) -> Option<Value> {
        let ((a, b), vt) = (self.pair(n), self.vt(n));
        if a == b {
            return Some(a);
        }
        attempt!(self.canonicalize_binary(n));
        if self.is_ones_imm(b) {
            return Some(a);
        }
        if self.are_complements(a, b) {
            return self.rewrite(n, 0);
        }
        let mask = self.splat_imm(b);
        if mask.is_some() && self.is_zero_in(n, !0) {
            return self.rewrite(n, 0);
        }
        attempt!(self.compare_extreme(n));
        attempt!(self.fold_into_select(n));
        attempt!(self.reassociate(n, And));
        if let Some(mask) = mask {
            attempt!(self.mask_operand(n, a, mask));
            attempt!(self.mask_load(n, a, mask));
            if self.op(a) == Load && !vt.is_vector() {
                attempt!(self.narrow_load(n));
            }
        }
        if self.legal_types() {
            attempt!(self.push_mask_to_loads(n));
        }
        if self.is_undef(a) || self.is_undef(b) {
            return self.rewrite(n, 0);
        }
        attempt!(self.merge_comparisons(n, And, a, b));
        attempt!(self.hoist_same_hands(n));
        attempt!(self.merge_shifts_either_way(n));
        attempt!(self.hoist_not(n));
        if mask == Some(1) {
            attempt!(self.low_bit(n, a));
        }
        attempt!(self.simplify_bits(n));
        attempt!(self.zero_extend_masked_load(n, a, b));
        if mask == Some(0xffff)
            && let Some((x, y)) = self.as_binary(a, Or)
        {
            attempt!(self.match_low_byte_swap(a, x, y, false));
        }
        // `sext(x) & mask of x` => `zext(x)`
        if let Some(x) = self.as_unary(a, SignExtend)
            && self.imm(b) == Some(low_mask(self.width(x)))
        {
            return self.rewrite(n, (ZeroExtend, x));
        }
        if self.legal_operations() || vt.is_vector() {
            attempt!(self.merge_shift_tree(n));
        }
        self.masked_merge(n)
    }

    /// `x & rotl(~y, k)` => `x & ~rotl(y, k)`, and likewise for reversals.
    fn hoist_not(&mut self, n: Value) -> Option<Value> {
        let (x, moved, y) = both_ways(self.pair(n)).into_iter().find_map(|(x, moved)| {
            let not = matches!(self.op(moved), Bswap | BitReverse | Rotl | Rotr)
                .then(|| self.arg(moved))?;
            (self.has_one_use(moved) && self.has_one_use(not)).then_some((
                x,
                moved,
                self.as_not(not)?,
            ))
        })?;
        let mut operands = Values::from_slice(self.operands(moved));
        operands[0] = y;
        self.rewrite(n, (And, x, Not((self.op(moved), &*operands))))
    }

    /// Rules for `a & 1`.
    fn low_bit(&mut self, n: Value, a: Value) -> Option<Value> {
        // A copy of the sign is the sign.
        let top = self.width(n) - 1;
        if let Some((x, k)) = self.as_shift(a, Srl)
            && k < top
            && k + self.num_sign_bits(x) > top
        {
            return self.rewrite(n, (Srl, x, By(top)));
        }
        // `-ext(bit) & 1` => `zext(bit)`
        let extended =
            self.as_negation(a).filter(|&x| matches!(self.op(x), ZeroExtend | SignExtend))?;
        (self.width(self.arg(extended)) == 1)
            .then(|| self.build(n, (ZeroExtend, self.arg(extended))))
    }

    fn mask_operand(&mut self, n: Value, a: Value, mask: u128) -> Option<Value> {
        // `(x | c) & mask` => `mask`, if `c` covers it
        if self.as_binary_imm(a, Or).is_some_and(|(_, c)| mask & !c == 0) {
            return self.rewrite(n, mask);
        }
        // `anyext(x) & mask` => `zext(x)`, if the mask keeps all that `x` can have
        if let Some(x) = self.as_unary(a, AnyExtend)
            && self.is_zero_in(x, !mask)
        {
            return self.rewrite(n, (ZeroExtend, x));
        }
        // `ext(x & c) & mask` => `zext(x) & (c & mask)`
        let inner = self.op(a).is_extend().then(|| self.arg(a))?;
        let (x, c) = self
            .as_binary_imm(inner, And)
            .filter(|_| self.has_one_use(a) && self.has_one_use(inner))?;
        let c = if self.op(a) == SignExtend { sign_extend(c, self.width(x)) as u128 } else { c };
        self.rewrite(n, (And, (self.op(a), x), c & mask))
    }

    /// Drops a mask that keeps all loaded bits, and has the load clear the rest.
    fn mask_load(&mut self, n: Value, a: Value, mask: u128) -> Option<Value> {
        let load = self
            .as_unary(a, ExtractVectorElt)
            .filter(|&vector| self.width(vector) == self.width(a))
            .unwrap_or(a);
        let mem = *self.mem(load).filter(|_| self.op(load) == Load)?;
        let loaded = low_mask(mem.vt.scalar_bits());
        if mask & loaded != loaded {
            return None;
        }
        match mem.ext {
            LoadExt::None | LoadExt::Zero => self.replace(n, &[a]),
            LoadExt::Any if self.env.is_load_ext_legal(LoadExt::Zero, self.vt(load), mem.vt) => {
                self.replace(n, &[a]);
                let new = self.reload(load, LoadExt::Zero, self.vt(load));
                self.replace(load, &[new, new.result(1)]);
                Some(n)
            }
            _ => None,
        }
    }

    /// `extload & y` => `zextload & y`, if `y` clears the extension.
    fn zero_extend_masked_load(&mut self, n: Value, load: Value, y: Value) -> Option<Value> {
        let (mem, vt) = (*self.mem(load).filter(|_| self.op(load) == Load)?, self.vt(n));
        let replaceable =
            mem.ext == LoadExt::Any || mem.ext == LoadExt::Sign && self.has_one_use(load);
        if !replaceable
            || !self.is_zero_in(y, !low_mask(mem.vt.scalar_bits()))
            || !self.allows_ext_load(LoadExt::Zero, vt, &mem)
        {
            return None;
        }
        let new = self.reload(load, LoadExt::Zero, vt);
        self.queue(n);
        self.replace(load, &[new, new.result(1)]);
        Some(n)
    }
}
