//! Compiles the functions of a module whose IR is final, on as many threads as pay.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::dag::{Selector, SharedMemo};
use crate::emit::{Dwarf, Emitter, FunctionText, Joined};
use crate::ir::Module;
use crate::machine::{MachineFunction, pass};
use crate::stopwatch::Stopwatch;
use crate::{Error, ErrorKind, Options, Result, threads};

/// Starting a thread costs about as much as compiling this many instructions.
const INSTS_PER_THREAD: usize = 500;

/// What `-time-passes` calls the stages of a function.
const STAGES: [&str; 3] = ["selection", "machine passes", "emission"];

/// Buffers that have held more instructions than this are not worth the memory that they keep.
const MAX_INSTS_FOR_SPARE: usize = 2_000;

/// The memory in which a thread compiles one function after another.
#[derive(Default)]
struct Buffers {
    selector: Selector,
    machine: MachineFunction,
    text: FunctionText,
}

thread_local! {
    /// Left by a small module for the next, of whose time growing them would take a tenth.
    static SPARE: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

/// The text of each definition, in order.
pub(super) fn compile_all(
    module: &Module,
    emitter: &Emitter,
    options: &Options,
    dwarf: Option<&mut Dwarf>,
    log: &mut String,
) -> Result<Joined> {
    let insts = emitter.definitions().iter().map(|&id| module.func(id).inst_count()).sum();
    let results = Results { joined: Joined::for_insts(insts), ..Results::default() };
    let (next, results) = (AtomicUsize::new(0), Mutex::new(results));
    let (dwarf, turn, stopwatch) = (dwarf.map(Mutex::new), Condvar::new(), Stopwatch::new(options));
    let queue = Queue { module, emitter, options, insts, next, results, turn, stopwatch };
    let threads = options.threads_for(module, INSTS_PER_THREAD);
    let memo = (threads > 1).then(Arc::default);
    let work = || queue.work(dwarf.as_ref(), memo.clone());
    threads::run(1..threads, |_| work(), work);
    let results = queue.results.into_inner().unwrap_or_else(PoisonError::into_inner);
    log.push_str(&results.log);
    queue.stopwatch.report(STAGES.into_iter().enumerate(), log);
    results.error.map_or(Ok(results.joined), Err)
}

/// Runs a stage, and reports a panic in it as a defect of ours.
pub(super) fn guard<T>(stage: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(stage)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("panic");
        Err(Error::new(ErrorKind::Internal, format!("internal error: {text}"))
            .help("this is a defect of ptxmc; please report it with the input"))
    })
}

struct Queue<'a> {
    module: &'a Module,
    emitter: &'a Emitter<'a>,
    options: &'a Options,
    /// How many IR instructions there are in all.
    insts: usize,
    /// The position of the first definition that no thread has taken.
    next: AtomicUsize,
    results: Mutex<Results>,
    /// Signals a new result to the threads that wait to add to the debug info.
    turn: Condvar,
    stopwatch: Stopwatch<{ STAGES.len() }>,
}

/// What has been done, up to the first function that is not finished or has failed.
#[derive(Default)]
struct Results {
    joined: Joined,
    log: String,
    error: Option<Error>,
    /// The text and the log of later functions, by position.
    waiting: BTreeMap<usize, (Result<FunctionText>, String)>,
}

impl Results {
    /// A text is joined as soon as it can be. Gives the last one that was, so that its memory serves
    /// the next while it is warm.
    fn add(&mut self, position: usize, text: Result<FunctionText>, log: String) -> FunctionText {
        let mut spent = FunctionText::default();
        self.waiting.insert(position, (text, log));
        while let Some((text, log)) = self.waiting.remove(&self.joined.len()) {
            self.log.push_str(&log);
            match text {
                Ok(text) => {
                    spent = text;
                    self.joined.drain(&mut spent);
                }
                Err(error) => self.error = Some(error),
            }
        }
        spent
    }
}

impl Queue<'_> {
    /// Debug info is numbered in the order of the functions, so they are emitted in that order.
    fn wait_for_turn(&self, position: usize) {
        let results = threads::lock(&self.results);
        let is_early =
            |results: &mut Results| results.joined.len() < position && results.error.is_none();
        drop(self.turn.wait_while(results, is_early));
    }

    fn work(&self, dwarf: Option<&Mutex<&mut Dwarf>>, memo: Option<Arc<SharedMemo>>) {
        let mut buffers = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        buffers.selector.start_module(self.insts, memo);
        if self.take_functions(&mut buffers, dwarf)
            && self.insts.max(buffers.machine.inst_count()) < MAX_INSTS_FOR_SPARE
        {
            // This fails only on a thread that is ending.
            let _ = SPARE.try_with(|spare| spare.set(Some(buffers)));
        }
    }

    /// Takes functions until none is left, and tells whether all of them compiled.
    fn take_functions(&self, buffers: &mut Buffers, dwarf: Option<&Mutex<&mut Dwarf>>) -> bool {
        let Self { module, emitter, options, ref stopwatch, .. } = *self;
        let Buffers { selector, machine: mf, text: empty } = buffers;
        loop {
            let position = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(&function) = emitter.definitions().get(position) else { return true };
            let mut log = String::new();
            let f = module.func(function);
            let text = guard(|| {
                mf.clear();
                stopwatch.time(0, || selector.select(f, emitter.abi(), options, mf, &mut log))?;
                let context = pass::Context { f, options, position };
                stopwatch.time(1, || pass::run(mf, &context, &mut log));
                let mut dwarf = dwarf.map(|dwarf| {
                    self.wait_for_turn(position);
                    threads::lock(dwarf)
                });
                stopwatch.time(2, || {
                    let dwarf = dwarf.as_mut().map(|dwarf| &mut ***dwarf);
                    emitter.function(position, mf, dwarf, std::mem::take(empty))
                })
            });
            let name = module.cx.global_name(function);
            let text = text.map_err(|error| error.at(f.global().span).in_function(name));
            let failed = text.is_err();
            *empty = threads::lock(&self.results).add(position, text, log);
            if dwarf.is_some() {
                self.turn.notify_all();
            }
            if failed {
                // Every earlier function is taken already, and no later one matters.
                self.next.store(emitter.definitions().len(), Ordering::Relaxed);
                return false;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_internal_error() {
        let error = guard::<()>(|| panic!("lost {}", "node")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
        assert_eq!(error.message(), "internal error: lost node");
    }
}
