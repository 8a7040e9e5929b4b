//! Depth-first search, forwards or backwards.

use crate::entity::Entity;

/// A numbering in pre-order, from 1. Number 0 is the parent of all roots.
#[derive(Clone, Debug)]
pub(super) struct Search<B> {
    /// By block; 0 for one that was not reached.
    numbers: Vec<u32>,
    /// The block that has each number from 1, and the number of its parent.
    pub(super) visits: Vec<(B, u32)>,
}

impl<B: Entity> Search<B> {
    pub(super) fn new(bound: usize) -> Self {
        Self { numbers: vec![0; bound], visits: Vec::with_capacity(bound) }
    }

    /// One more than the largest block index.
    pub(super) fn bound(&self) -> usize {
        self.numbers.len()
    }

    #[inline]
    pub(super) fn number(&self, block: B) -> Option<usize> {
        Some(self.numbers[block.index()] as usize).filter(|&number| number != 0)
    }

    #[inline]
    pub(super) fn has(&self, block: B) -> bool {
        self.number(block).is_some()
    }

    /// Numbers what is new of all that `root` leads to, and calls `leave` in post-order.
    #[inline]
    pub(super) fn visit<'a>(
        &mut self,
        root: B,
        forward: impl Fn(B) -> &'a [B],
        mut leave: impl FnMut(B),
    ) where
        B: 'a,
    {
        if self.has(root) {
            return;
        }
        let mut stack = Vec::with_capacity(USUAL_DEPTH);
        let (mut number, mut rest) = (self.enter(root, 0), forward(root).iter());
        loop {
            if let Some(&next) = rest.find(|&&next| !self.has(next)) {
                stack.push(std::mem::replace(&mut rest, forward(next).iter()));
                number = self.enter(next, number);
                continue;
            }
            let (block, parent) = self.visits[number as usize - 1];
            leave(block);
            let Some(outer) = stack.pop() else { return };
            (number, rest) = (parent, outer);
        }
    }

    #[inline]
    fn enter(&mut self, block: B, parent: u32) -> u32 {
        self.visits.push((block, parent));
        self.numbers[block.index()] = self.visits.len() as u32;
        self.visits.len() as u32
    }
}

const USUAL_DEPTH: usize = 32;
