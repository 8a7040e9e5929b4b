//! Compiles the functions of a module whose IR is final, on as many threads as pay.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::dag::Selector;
use crate::emit::{Dwarf, Emitter, FunctionText};
use crate::ir::Module;
use crate::machine::{MachineFunction, pass};
use crate::{Error, ErrorKind, Options, Result};

/// Starting a thread costs about as much as compiling this many instructions.
const INSTS_PER_THREAD: usize = 500;
/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

/// The text of each definition, in order.
pub(super) fn compile_all(
    module: &Module,
    emitter: &Emitter,
    options: &Options,
    dwarf: Option<&mut Dwarf>,
    log: &mut String,
) -> Result<Vec<FunctionText>> {
    let count = emitter.definitions().len();
    let queue = Queue { module, emitter, options, next: AtomicUsize::new(0) };
    let mut done = thread::scope(|scope| {
        // A thread that cannot be started only makes the others work longer.
        let start = |_| {
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || queue.work(None))
        };
        // Debug info is numbered in the order of the functions.
        let threads = if dwarf.is_some() { 1 } else { queue.useful_threads() };
        let helpers: Vec<_> = (1..threads).map(start).filter_map(Result::ok).collect();
        let mut done = queue.work(dwarf);
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        done
    });
    done.sort_unstable_by_key(|done| done.position);
    let mut texts = Vec::with_capacity(count);
    for done in done {
        texts.push(done.text?);
        log.push_str(&done.log);
    }
    Ok(texts)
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
    /// The position of the first definition that no thread has taken.
    next: AtomicUsize,
}

struct Done {
    position: usize,
    text: Result<FunctionText>,
    log: String,
}

impl Queue<'_> {
    fn useful_threads(&self) -> usize {
        let definitions = self.emitter.definitions();
        let insts: usize = definitions.iter().map(|&id| self.module.func(id).inst_count()).sum();
        let useful = definitions.len().min(insts / INSTS_PER_THREAD);
        match self.options.threads {
            0 if useful > 1 => useful.min(thread::available_parallelism().map_or(1, usize::from)),
            limit => useful.min(limit),
        }
    }

    /// Takes functions until none is left, reusing one set of buffers.
    fn work(&self, mut dwarf: Option<&mut Dwarf>) -> Vec<Done> {
        let Self { module, emitter, options, .. } = *self;
        let (mut selector, mut mf) = (Selector::default(), MachineFunction::default());
        let mut done = Vec::new();
        loop {
            let position = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(&function) = emitter.definitions().get(position) else { return done };
            let mut log = String::new();
            let f = module.func(function);
            let text = guard(|| {
                mf.clear();
                selector.select(f, emitter.abi(), options, &mut mf, &mut log)?;
                pass::run(&mut mf, &pass::Context { f, options, position }, &mut log);
                emitter.function(position, &mf, dwarf.as_deref_mut())
            });
            let name = module.cx.global_name(function);
            let text = text.map_err(|error| error.at(f.global().span).in_function(name));
            let failed = text.is_err();
            done.push(Done { position, text, log });
            if failed {
                // Every earlier function is taken already, and no later one matters.
                self.next.store(emitter.definitions().len(), Ordering::Relaxed);
                return done;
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
