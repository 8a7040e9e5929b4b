//! Takes a module through the table of passes: dumps, timing and threads.

use std::fmt::{Display, Write};

use super::{PASSES, Run, Warnings, schedule};
use crate::ir::uses::EarlyUses;
use crate::ir::{Attr, FuncMut, Module};
use crate::stopwatch::Stopwatch;
use crate::{Error, OptLevel, Options, Result};

/// A thread needs a copy of the module's tables, which pays for this many instructions.
const INSTS_PER_THREAD: usize = 2_000;

/// Runs the passes of the optimization level. What `-print-after` and `-time-passes` show is
/// appended to `log`. Gives what emission needs to know of the code before its last passes.
pub(crate) fn run(
    module: &mut Module,
    options: &Options,
    warnings: &mut Vec<Error>,
    log: &mut String,
) -> Result<EarlyUses> {
    let passes = schedule(options);
    let runner = Runner { options, stopwatch: Stopwatch::new(options) };
    let is_local = |index: usize| !matches!(PASSES[index].run, Run::Module(_));
    let mut early_uses = EarlyUses::default();
    // A function goes through consecutive passes while it is in the cache.
    for group in passes.chunk_by(|&first, &second| is_local(first) && is_local(second)) {
        if let Run::Module(run) = PASSES[group[0]].run {
            runner.stopwatch.time(group[0], || run(module, options))?;
            runner.dump(group[0], module, log);
            continue;
        }
        if group.last() == passes.last() {
            early_uses = EarlyUses::new(module);
        }
        let threads = runner.threads_for(module, group);
        for report in module.edit_functions(threads, |f| runner.run_group(f, group)) {
            let (more_warnings, more_log) = report?;
            warnings.extend(more_warnings);
            log.push_str(&more_log);
        }
    }
    runner.stopwatch.report(passes.iter().map(|&index| (index, PASSES[index].name)), log);
    Ok(early_uses)
}

struct Runner<'a> {
    options: &'a Options,
    stopwatch: Stopwatch<{ PASSES.len() }>,
}

impl Runner<'_> {
    /// Threads pay only for passes that optimize. A dump would show the order of their declarations.
    fn threads_for(&self, module: &Module, group: &[usize]) -> usize {
        let flags = self.options.flags();
        let optimizes = group.iter().any(|&index| PASSES[index].levels.0 > OptLevel::O0);
        let dumps =
            flags.stop_before.is_some() || PASSES.iter().any(|pass| flags.prints_after(pass.name));
        if optimizes && !dumps { self.options.threads_for(module, INSTS_PER_THREAD) } else { 1 }
    }

    /// Gives the warnings and the log.
    fn run_group(&self, f: &mut FuncMut, group: &[usize]) -> Result<(Vec<Error>, String)> {
        let (mut warnings, mut log) = (Vec::new(), String::new());
        for &index in group {
            self.stopwatch
                .time(index, || self.run_on(f, PASSES[index].run, &mut Warnings(&mut warnings)))?;
            self.dump(index, &f.view(), &mut log);
        }
        Ok((warnings, log))
    }

    fn run_on(&self, f: &mut FuncMut, run: Run, warnings: &mut Warnings) -> Result<()> {
        f.update_census();
        match run {
            Run::Lower(run) => run(f, self.options, warnings)?,
            Run::Optional(run) if !f.attrs().has(Attr::OptNone) => run(f, self.options),
            Run::Presuming(run) if !f.attrs().has(Attr::OptNone) => {
                if let Some(address) = run(f, self.options.strict_semantics()) {
                    let message = "a narrow index without `nsw` is assumed not to wrap";
                    warnings.weakened(f, address, message);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn dump(&self, index: usize, code: &dyn Display, log: &mut String) {
        let name = PASSES[index].name;
        if self.options.flags().prints_after(name) {
            let _ = writeln!(log, "*** IR Dump After ({name}) ***\n{code}");
        }
    }
}
