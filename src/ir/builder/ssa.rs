//! Turns assignments to variables into SSA form.
//!
//! Reading a variable that its block has not set makes an empty phi. When all the edges are known,
//! the phis are filled in and those that merge only one value are removed. Nothing recurses.

use rustc_hash::FxHashMap;

use crate::ir::{BlockId, Body, Context, InstId, Op, Position, TypeId, Value};

#[derive(Debug, Default)]
pub(super) struct Variables {
    types: Vec<TypeId>,
    /// The latest value of each variable in each block.
    values: FxHashMap<(usize, BlockId), Value>,
    phis: Vec<(InstId, usize)>,
}

impl Variables {
    pub(super) fn declare(&mut self, ty: TypeId) -> usize {
        self.types.push(ty);
        self.types.len() - 1
    }

    pub(super) fn type_of(&self, variable: usize) -> Option<TypeId> {
        self.types.get(variable).copied()
    }

    pub(super) fn set(&mut self, variable: usize, block: BlockId, value: Value) {
        self.values.insert((variable, block), value);
    }

    pub(super) fn get(&mut self, body: &mut Body, variable: usize, block: BlockId) -> Value {
        *self.values.entry((variable, block)).or_insert_with(|| {
            let phi = body.insert_new(Position::Start(block), Op::Phi, self.types[variable], &[]);
            self.phis.push((phi, variable));
            phi.into()
        })
    }

    /// Gives each phi that was made, if it has gone since or not, with its variable.
    pub(super) fn resolve(mut self, body: &mut Body, cx: &mut Context) -> Vec<(InstId, usize)> {
        let mut filled = 0;
        while let Some(&(phi, variable)) = self.phis.get(filled) {
            let predecessors: Vec<_> = body.predecessors(body.block_of(phi)).collect();
            for &block in predecessors.iter().rev() {
                let value = self.get(body, variable, block);
                body.add_incoming(phi, value, block);
            }
            filled += 1;
        }

        let mut work: Vec<_> = self.phis.iter().map(|entry| entry.0).collect();
        while let Some(phi) = work.pop() {
            let mut others =
                body.operands(phi).iter().copied().filter(|&value| value != phi.into());
            let only = others.next();
            if body.parent(phi).is_some() && others.all(|value| Some(value) == only) {
                work.extend(body.users(phi.into()).filter(|&user| body[user].op == Op::Phi));
                let value = only.unwrap_or_else(|| cx.const_poison(body[phi].ty).into());
                body.replace_all_uses(phi.into(), value);
                body.erase(phi);
            }
        }
        self.phis
    }
}
