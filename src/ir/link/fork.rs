//! Edits the functions of one module on several threads.
//!
//! An edit makes constants, types and declarations, so each further thread works with a copy of the
//! module's tables. What it adds is then imported, and its functions are changed to name that.

use std::cmp::Reverse;
use std::sync::Mutex;

use super::import::{Importer, Shared};
use crate::entity::{Entity, EntityVec};
use crate::ir::{Body, Context, FuncMut, GlobalId, Module};
use crate::threads;

/// A function's place among the definitions, and the function.
type Job<'a> = (usize, GlobalId, &'a mut Body);

impl Module {
    /// What `edit` gives for each definition, in order.
    ///
    /// It may add to the module's tables but must change nothing in them, and what it does must not
    /// depend on the numbers that it gets for its additions. With debug records, one thread is used.
    pub(crate) fn edit_functions<T: Send>(
        &mut self,
        threads: usize,
        edit: impl Fn(&mut FuncMut) -> T + Sync,
    ) -> Vec<T> {
        let definitions = self.definitions();
        if threads <= 1 || definitions.iter().any(|&id| self.bodies[id].has_debug_records()) {
            return definitions.into_iter().map(|id| edit(&mut self.func_mut(id))).collect();
        }
        let mut bodies: Vec<_> = self.bodies.values_mut().map(Some).collect();
        let job = |(place, &id): (usize, &GlobalId)| Some((place, id, bodies[id.index()].take()?));
        let mut jobs: Vec<Job> = definitions.iter().enumerate().filter_map(job).collect();
        // The largest go first, so that no thread is left alone with one at the end.
        jobs.sort_by_key(|job| Reverse(job.2.inst_count()));
        let jobs = Mutex::new(jobs.into_iter());
        let work = |cx: &mut Context| {
            let take = || threads::lock(&jobs).next();
            let run = |(place, id, body): Job<'_>| (edit(&mut FuncMut { cx, body, id }), place, id);
            std::iter::from_fn(take).map(run).collect::<Vec<_>>()
        };

        let (shared, mut done) = (Shared::all_of(&self.cx), Vec::new());
        let copies = vec![self.cx.clone(); threads - 1];
        let forks =
            threads::run(copies, |mut cx| (work(&mut cx), cx), || done = work(&mut self.cx));
        drop(jobs);
        for (theirs, cx) in forks {
            let fork = Module { cx, bodies: EntityVec::default() };
            let mut importer = Importer::of_fork(&fork, shared);
            importer.take_expressions(&mut self.cx);
            theirs.iter().for_each(|job| importer.translate(&mut self.cx, &mut self.bodies[job.2]));
            importer.finish(self);
            done.extend(theirs);
        }
        done.sort_unstable_by_key(|job| job.1);
        done.into_iter().map(|job| job.0).collect()
    }
}
