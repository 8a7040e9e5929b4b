//! Adds up the time of each stage, for `-time-passes`.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crate::Options;

/// The nanoseconds of each of `N` stages over all threads, if they were asked for.
pub(crate) struct Stopwatch<const N: usize>(Option<[AtomicU64; N]>);

impl<const N: usize> Stopwatch<N> {
    pub(crate) fn new(options: &Options) -> Self {
        Self(options.flags().time_passes.then_some([const { AtomicU64::new(0) }; N]))
    }

    #[inline]
    pub(crate) fn time<T>(&self, stage: usize, run: impl FnOnce() -> T) -> T {
        let start = self.0.as_ref().map(|totals| (&totals[stage], Instant::now()));
        let result = run();
        if let Some((total, start)) = start {
            total.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        }
        result
    }

    /// Appends a line for each of these stages, under the name given with it.
    pub(crate) fn report<'a>(
        &self,
        stages: impl Iterator<Item = (usize, &'a str)>,
        log: &mut String,
    ) {
        let Some(totals) = &self.0 else { return };
        for (stage, name) in stages {
            let milliseconds = totals[stage].load(Ordering::Relaxed) as f64 / 1e6;
            let _ = writeln!(log, "{milliseconds:10.3} ms  {name}");
        }
    }
}
