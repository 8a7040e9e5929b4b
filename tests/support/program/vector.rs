//! Statements that move lanes, and that read the same bits as another type.

use super::Writer;
use super::types::{Lanes, Ty, Value};

impl Writer {
    pub(super) fn vector_statement(&mut self) {
        let vector = self.source(|ty| ty.length != 0);
        let ty = vector.ty();
        match self.below(4) {
            0 => {
                let index = self.lane_index(ty);
                let text = format!("extractelement {}, {}", vector.typed(), index.typed());
                self.define(ty.scalar(), text, move |state| {
                    vec![vector.get(state)[index.get(state)[0] as usize]]
                })
            }
            1 => {
                let (lane, index) = (self.operand(ty.scalar()), self.lane_index(ty));
                let text = format!(
                    "insertelement {}, {}, {}",
                    vector.typed(),
                    lane.typed(),
                    index.typed()
                );
                self.define(ty, text, move |state| {
                    let mut lanes = vector.get(state).clone();
                    lanes[index.get(state)[0] as usize] = lane.get(state)[0];
                    lanes
                })
            }
            2 => self.shuffle(vector),
            _ => self.reinterpret(&vector),
        };
    }

    fn lane_index(&mut self, vector: Ty) -> Value {
        const INDEX: Ty = Ty::int(32);
        if self.below(5) != 0 {
            return Value::splat(INDEX, self.below(vector.length).into());
        }
        let any = self.variable(INDEX);
        self.binary("and", &any, &Value::splat(INDEX, (1 << vector.length.ilog2()) - 1))
    }

    fn shuffle(&mut self, a: Value) -> Value {
        let (from, b) = (a.ty(), self.operand(a.ty()));
        let length = self.pick(&[2, 4, from.length, from.length]);
        let picks: Lanes = (0..length).map(|_| self.below(2 * from.length).into()).collect();
        let mask = Value::Constant(Ty { length, ..Ty::int(32) }, picks.clone());
        let text = format!("shufflevector {}, {}, {}", a.typed(), b.typed(), mask.typed());
        self.define(Ty { length, ..from }, text, move |state| {
            let both = [a.get(state).as_slice(), b.get(state)].concat();
            picks.iter().map(|&pick| both[pick as usize]).collect()
        })
    }

    /// As one integer, or as lanes of another width.
    fn reinterpret(&mut self, vector: &Value) -> Value {
        let (from, source) = (vector.ty(), self.without_nan(vector));
        let total = from.bits * from.length;
        let bits = Some(self.pick(&[8, 16, 32, 64, total]))
            .filter(|&bits| total.is_multiple_of(bits) && bits <= 128);
        let Some(bits) = bits.filter(|&bits| total / bits <= 8) else { return source };
        let to = Ty { length: if bits == total { 0 } else { total / bits }, ..Ty::int(bits) };
        self.define(to, format!("bitcast {} to {to}", source.typed()), move |state| {
            let bit = |index: u32| {
                source.get(state)[(index / from.bits) as usize] >> (index % from.bits) & 1
            };
            let lane = |lane: u32| {
                (0..bits).fold(0, |value, index| value | bit(lane * bits + index) << index)
            };
            (0..total / bits).map(lane).collect()
        })
    }
}
