//! Launches a kernel. Blocks run one after another, and their threads in turn between barriers.

use std::rc::Rc;

use super::frame::{Frame, State};
use super::{Machine, Result};

/// The shape of a launch, and the place in it of the thread that is running.
#[derive(Clone, Copy)]
pub struct Grid {
    size: [u32; 3],
    pub block_size: [u32; 3],
    block: [u32; 3],
    thread: [u32; 3],
}

impl Grid {
    pub const SINGLE: Self =
        Self { size: [1; 3], block_size: [1; 3], block: [0; 3], thread: [0; 3] };

    /// The value of `%tid.x` and its kin.
    pub fn register(&self, name: &str) -> Option<u128> {
        let (register, axis) = name.split_once('.')?;
        let values = match register {
            "%nctaid" => self.size,
            "%ntid" => self.block_size,
            "%ctaid" => self.block,
            "%tid" => self.thread,
            _ => return None,
        };
        Some(values["xyz".find(axis)?].into())
    }
}

fn indices([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..x * y * z).map(move |index| [index % x, index / x % y, index / (x * y)])
}

impl Machine<'_> {
    pub fn launch(
        &mut self,
        name: &str,
        size: [u32; 3],
        block_size: [u32; 3],
        arguments: &[u128],
    ) -> Result {
        let function = self.functions.get(self.global(name)?.1.wrapping_sub(1) as usize);
        let function = &Rc::clone(function.ok_or("no such kernel")?);
        let arguments: Vec<_> =
            arguments.iter().map(|value| value.to_le_bytes().to_vec()).collect();
        for block in indices(size) {
            let mut threads: Vec<_> =
                indices(block_size).map(|thread| (thread, State::default())).collect();
            for (_, state) in &mut threads {
                Frame { machine: self, function, state }.start(arguments.clone())?;
            }
            while !threads.is_empty() {
                for (thread, mut state) in std::mem::take(&mut threads) {
                    self.grid = Grid { size, block_size, block, thread };
                    if (Frame { machine: self, function, state: &mut state }).run_to_barrier()? {
                        threads.push((thread, state));
                    }
                }
            }
        }
        self.grid = Grid::SINGLE;
        Ok(())
    }
}
