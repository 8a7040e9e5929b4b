//! Finds the instructions that could get cheaper, without analysing any.
//!
//! An address can be computed only from another into the same object. Scalar evolution finds that object among the
//! pointers that the address comes of, so addresses that no chain of pointers connects have nothing to offer each other.

use rustc_hash::FxHashMap;

use crate::ir::{Func, InstId, Op, Value};
use crate::opt::cost::is_free_address;
use crate::opt::value_map::ValueMap;

pub(super) struct Sites {
    /// In no particular order.
    pub(super) list: Vec<InstId>,
    families: Families,
    /// The number of addresses in each family that has a site.
    sizes: FxHashMap<Value, u32>,
}

impl Sites {
    pub(super) fn find(f: Func) -> Option<Self> {
        let is_scaled = |value| matches!(f.op_of(value), Some(Op::Mul | Op::Shl));
        let (mut list, mut addresses) = (Vec::new(), Vec::new());
        for (inst, data) in f.unordered_insts() {
            match data.op {
                Op::Gep(_) if !is_free_address(f, inst) => addresses.push(inst),
                Op::Add if f.operand(inst, 1).is_const() && !is_scaled(f.operand(inst, 0)) => {}
                Op::Add | Op::Mul if f.cx.is_int(data.ty) => list.push(inst),
                _ => {}
            }
        }
        if list.is_empty() && addresses.is_empty() {
            return None;
        }
        let mut sites =
            Self { list, families: Families(ValueMap::new(&f)), sizes: FxHashMap::default() };
        if !addresses.is_empty() {
            let all = sites.families.connect(f);
            sites
                .sizes
                .extend(addresses.iter().map(|&site| (sites.families.leader(site.into()), 0)));
            for address in all {
                if let Some(size) = sites.sizes.get_mut(&sites.families.leader(address.into())) {
                    *size += 1;
                }
            }
            addresses.retain(|&site| sites.concern(site));
            sites.list.append(&mut addresses);
        }
        (!sites.list.is_empty()).then_some(sites)
    }

    /// Whether a `getelementptr` may be rewritten, or serve one that is.
    pub(super) fn concern(&mut self, address: InstId) -> bool {
        self.sizes.get(&self.families.leader(address.into())).is_some_and(|&size| size > 1)
    }
}

/// Disjoint sets of pointers. Each but the leader of its set names another that is nearer to it.
struct Families(ValueMap<Value>);

impl Families {
    /// Puts each pointer with those that it may be an offset from. Returns the `getelementptr`s.
    fn connect(&mut self, f: Func) -> Vec<InstId> {
        let mut addresses = Vec::new();
        for (inst, data) in f.unordered_insts() {
            let sources = match data.op {
                Op::Gep(_) => {
                    addresses.push(inst);
                    &f.operands(inst)[..1]
                }
                Op::Phi | Op::BitCast if f.cx.is_ptr(data.ty) => f.operands(inst),
                Op::Select if f.cx.is_ptr(data.ty) => &f.operands(inst)[1..],
                Op::Call(_) if f.cx.is_ptr(data.ty) => f.call_args(inst),
                _ => continue,
            };
            for &(mut source) in sources {
                while source.is_const() && matches!(f.op_of(source), Some(Op::Gep(_) | Op::BitCast))
                {
                    source = f.operand_of(source, 0);
                }
                let (own, other) = (self.leader(inst.into()), self.leader(source));
                if own != other {
                    self.0.insert(own, other);
                }
            }
        }
        addresses
    }

    fn leader(&mut self, mut pointer: Value) -> Value {
        while let Some(next) = self.0.get(pointer) {
            // Halves the way for the next search.
            let Some(further) = self.0.get(next) else { return next };
            self.0.insert(pointer, further);
            pointer = further;
        }
        pointer
    }
}
