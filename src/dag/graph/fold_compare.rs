//! Comparisons whose result is plain from their operands.

use super::{Cond, Dag, Loc, Value, Vt};
use crate::num::ApInt;

impl Dag {
    /// LLVM: `SelectionDAG::FoldSetCC`.
    pub(crate) fn fold_setcc(
        &mut self,
        at: Loc,
        vt: Vt,
        a: Value,
        b: Value,
        cond: Cond,
    ) -> Option<Value> {
        // `None` is a result that may be anything.
        let result = match cond {
            Cond::False | Cond::False2 => Some(false),
            Cond::True | Cond::True2 => Some(true),
            _ if self.vt(a).is_int() => self.compare_ints(a, b, cond)?,
            _ => match (self.const_float(a), self.const_float(b)) {
                (Some(x), Some(y)) => {
                    x.compare(y).map_or(cond.when_unordered(), |order| Some(cond.holds_for(order)))
                }
                (Some(_), None) if !self.is_undef(b) => {
                    return Some(self.setcc(at, vt, b, a, cond.swapped()));
                }
                (_, Some(y)) if y.is_nan() => cond.when_unordered(),
                _ if self.is_undef(a) || self.is_undef(b) => cond.when_unordered(),
                _ => return None,
            },
        };
        Some(match result {
            None if vt.scalar() == Vt::I1 => self.undef(vt),
            _ => {
                let truth = ApInt::from_i64(vt.scalar_bits(), -i64::from(result == Some(true)));
                self.ap_constant_at(at, truth, vt)
            }
        })
    }

    fn compare_ints(&self, a: Value, b: Value, cond: Cond) -> Option<Option<bool>> {
        let undefined = self.is_undef(a) || self.is_undef(b);
        if undefined && cond.is_equality() || self.is_undef(a) && self.is_undef(b) {
            return Some(None);
        }
        if undefined || a == b {
            return Some(Some(cond.is_true_when_equal()));
        }
        let (x, y) = (self.const_int(a)?, self.const_int(b)?);
        Some(Some(cond.holds_for(if cond.is_signed() { x.scmp(y) } else { x.ucmp(y) })))
    }
}
