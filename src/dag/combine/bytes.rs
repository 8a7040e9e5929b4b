//! Finds byte swaps and wide loads in values that are put together from pieces.

use super::address::Address;
use super::prelude::*;

/// Where one byte of a value comes from.
#[derive(Clone, Copy)]
enum ByteSource {
    Zero,
    Load { load: Value, byte: u32 },
}

impl Combiner<'_> {
    /// `((x << 8) & 0xff00) | ((x >> 8) & 0xff)` => `bswap(x) >> (width - 16)`, in the place of `n`.
    /// LLVM: `MatchBSwapHWordLow`.
    pub(super) fn match_low_byte_swap(
        &mut self,
        n: Value,
        a: Value,
        b: Value,
        uses_high_bits: bool,
    ) -> Option<Value> {
        let (vt, width) = (self.vt(n), self.width(n));
        if !self.legal_operations()
            || vt.is_vector()
            || width < 16
            || !self.env.is_legal_or_custom(Bswap, vt)
        {
            return None;
        }
        // The source of one side, and whether a mask after or before the shift confines it to its byte.
        let side = |value: Value, shift: Op, after: &[u128], before: &[u128]| {
            let unmask = |value, masks: &[u128]| match self.as_binary_imm(value, And) {
                Some((inner, mask)) => {
                    (masks.contains(&mask) && self.node_has_one_use(value)).then_some((inner, true))
                }
                None => Some((value, false)),
            };
            let (shifted, masked) = unmask(value, after)?;
            let (x, 8) =
                self.as_shift(shifted, shift).filter(|_| self.node_has_one_use(shifted))?
            else {
                return None;
            };
            if masked { Some((x, true)) } else { unmask(x, before) }
        };
        let (low, high) = (&[0xff][..], &[0xff00, 0xffff][..]);
        let ((x, up_masked), (y, down_masked)) = both_ways((a, b))
            .into_iter()
            .find_map(|(up, down)| side(up, Shl, high, low).zip(side(down, Srl, low, high)))?;
        let must_be_zero = low_mask(if uses_high_bits { width } else { 24 }) & !0xffff;
        if x != y
            || width > 16
                && (uses_high_bits && !up_masked
                    || !down_masked && !self.is_zero_in(x, must_be_zero))
        {
            return None;
        }
        self.rewrite(n, (Srl, (Bswap, x), By(width - 16)))
    }

    /// The source of a byte of `value`, which is byte `position` of the result.
    /// LLVM: `calculateByteProvider`.
    fn byte_source(
        &self,
        value: Value,
        byte: u32,
        position: u32,
        depth: u32,
    ) -> Option<ByteSource> {
        if depth == 10 || depth > 0 && !self.has_one_use(value) {
            return None;
        }
        let bytes = |vt: Vt| vt.is_byte_sized().then(|| vt.bits() / 8);
        let (op, size) = (self.op(value), bytes(self.vt(value))?);
        let inner =
            |index, byte| self.byte_source(self.operand(value, index), byte, position, depth + 1);
        match op {
            Or => match (inner(0, byte)?, inner(1, byte)?) {
                (ByteSource::Zero, source) | (source, ByteSource::Zero) => Some(source),
                _ => None,
            },
            Shl => {
                let (_, k) = self.as_shift(value, Shl).filter(|(_, k)| k.is_multiple_of(8))?;
                byte.checked_sub(k / 8).map_or(Some(ByteSource::Zero), |byte| inner(0, byte))
            }
            AnyExtend | SignExtend | ZeroExtend if byte < bytes(self.vt(self.arg(value)))? => {
                inner(0, byte)
            }
            ZeroExtend => Some(ByteSource::Zero),
            Bswap => inner(0, size - 1 - byte),
            // A lane of a loaded vector counts only in its own place.
            ExtractVectorElt => {
                let (load, index) = self.pair(value);
                let mem = self
                    .as_load(load)
                    .filter(|mem| mem.is_simple() && mem.vt.scalar() == self.vt(value))?;
                let lane =
                    self.lane_index(index, mem.vt).filter(|&lane| lane == position / size)?;
                Some(ByteSource::Load { load, byte: lane * size + byte })
            }
            Load => match self.mem(value).filter(|mem| mem.is_simple() && !mem.vt.is_vector())? {
                mem if byte < bytes(mem.vt)? => Some(ByteSource::Load { load: value, byte }),
                mem => (mem.ext == LoadExt::Zero).then_some(ByteSource::Zero),
            },
            _ => None,
        }
    }

    /// Narrow loads that are shifted and `Or`ed together => one load. LLVM: `MatchLoadCombine`.
    pub(super) fn match_load_of_bytes(&mut self, n: Value) -> Option<Value> {
        let vt = Some(self.vt(n)).filter(|vt| matches!(*vt, Vt::I16 | Vt::I32 | Vt::I64))?;
        // From the top byte down: its load, and its offset from the first load's address.
        let mut found = smallvec::SmallVec::<[(Value, u32, i64); 8]>::new();
        let mut base: Option<(Value, Address)> = None;
        for index in (0..vt.bits() / 8).rev() {
            match self.byte_source(n, index, index, 0)? {
                ByteSource::Zero if found.is_empty() => {}
                ByteSource::Zero => return None,
                ByteSource::Load { load, byte } => {
                    let address = self.decompose_address(load);
                    let (chain, first) = *base.get_or_insert((self.arg(load), address));
                    let distance =
                        first.distance_to(address).filter(|_| chain == self.arg(load))?;
                    found.push((load, byte, distance.wrapping_add(byte.into())));
                }
            }
        }
        let &(first, first_byte, start) = found.iter().min_by_key(|source| source.2)?;
        let offsets = || found.iter().map(|source| source.2.wrapping_sub(start));
        let (size, chain) = (found.len() as u32, self.arg(first));
        let swapped = !offsets().rev().eq(0..size.into());
        let mem = Mem {
            flags: crate::dag::MemFlags::empty(),
            ..self.mem(first)?.part(0, Vt::int(8 * size))
        };
        let padded = mem.vt != vt;
        if size < 2
            || !size.is_power_of_two()
            || first_byte != 0
            || swapped && !offsets().eq(0..size.into())
            || !self.env.allows_access(&mem)
            || swapped && (self.legal_operations() || padded) && !self.env.is_legal(Bswap, vt)
        {
            return None;
        }
        let load =
            self.dag.ext_load(LoadExt::Zero, self.loc(n), vt, chain, self.address(first), mem);
        let mut old: Values = found.iter().map(|source| source.0).collect();
        old.dedup();
        for old in old {
            self.keep_memory_order(old, load);
        }
        if swapped {
            self.rewrite(n, (Bswap, (Shl, load, By(vt.bits() - 8 * size))))
        } else {
            Some(load)
        }
    }
}
