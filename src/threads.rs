//! Runs one piece of work on several threads.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

/// How many threads to use, if `useful` would pay. A `limit` of 0 allows one for each core.
pub(crate) fn count(limit: usize, useful: usize) -> usize {
    match limit {
        0 if useful > 1 => useful.min(thread::available_parallelism().map_or(1, usize::from)),
        _ => useful.min(limit),
    }
}

/// Ignores poison, since the thread that panicked reports that itself.
pub(crate) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `own` here while `helper` runs on a thread for each of `states`, and gives what the helpers
/// return. A thread may fail to start, so the work must get done without it.
pub(crate) fn run<S: Send, T: Send>(
    states: impl IntoIterator<Item = S>,
    helper: impl Fn(S) -> T + Sync,
    own: impl FnOnce(),
) -> Vec<T> {
    let mut states = states.into_iter().peekable();
    if states.peek().is_none() {
        own();
        return Vec::new();
    }
    thread::scope(|scope| {
        let start = |state| {
            let helper = &helper;
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, move || helper(state))
                .ok()
        };
        let started: Vec<_> = states.filter_map(start).collect();
        own();
        let results = started.into_iter().map(|thread| thread.join());
        results
            .map(|result| result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
            .collect()
    })
}
