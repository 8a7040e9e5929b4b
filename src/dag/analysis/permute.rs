//! What a `prmt` with a constant selector does to the bytes of its two inputs.

use crate::dag::{Dag, Value};
use crate::num::KnownBits;

/// Four nibbles, each the number of an input byte, plus 8 to take its sign instead.
#[derive(Clone, Copy)]
pub(crate) struct ByteSelector(pub(crate) u32);

impl ByteSelector {
    /// The selector of a `Prmt` node, with its mode spelled out. LLVM: `getPRMTSelector`.
    pub(crate) fn of(dag: &Dag, prmt: Value) -> Option<Self> {
        /// By mode (`f4e`, `b4e`, `rc8`, `ecl`, `ecr`, `rc16`) and the selector's low two bits.
        const MODES: [[u32; 4]; 6] = [
            [0x3210, 0x4321, 0x5432, 0x6543],
            [0x5670, 0x6701, 0x7012, 0x0123],
            [0x0000, 0x1111, 0x2222, 0x3333],
            [0x3210, 0x3211, 0x3222, 0x3333],
            [0x0000, 0x1110, 0x2210, 0x3210],
            [0x1010, 0x3232, 0x1010, 0x3232],
        ];
        let selector = dag.imm(dag.operand(prmt, 2))? as u32;
        Some(Self(match dag.imm(dag.operand(prmt, 3))? as usize {
            0 => selector,
            mode => MODES.get(mode - 1)?[selector as usize & 3],
        }))
    }

    /// For each result byte: its bit position, its source's, and whether only the sign is taken.
    fn bytes(self) -> impl Iterator<Item = (u32, u32, bool)> {
        (0..4).map(move |byte| {
            let nibble = self.0 >> (4 * byte);
            (8 * byte, 8 * (nibble & 7), nibble & 8 != 0)
        })
    }

    pub(crate) fn apply(self, low: KnownBits, high: KnownBits) -> KnownBits {
        let input = high.concat(low);
        self.bytes().fold(KnownBits::unknown(32), |result, (to, from, sign)| {
            result.insert_bits(input.extract_bits(8, from).ashr_by(if sign { 7 } else { 0 }), to)
        })
    }

    /// The bits of the two inputs on which the `demanded` bits of the result depend.
    pub(crate) fn demands(self, demanded: u128) -> (u128, u128) {
        let used = self.bytes().filter(|&(to, ..)| demanded >> to & 0xff != 0);
        let input =
            used.fold(0, |input, (_, from, sign)| input | if sign { 0x80 } else { 0xff } << from);
        (input & 0xffff_ffff, input >> 32)
    }
}
