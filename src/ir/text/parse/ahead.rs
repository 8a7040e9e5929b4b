//! Reads the bodies of later functions on other threads.
//!
//! A helper starts at some `define` with a copy of the tables. The main parser still reads every
//! header, and where a helper has read the body it takes that over, with what it added to the tables
//! and in the same order. So the module is the one that a single thread makes. A helper reports no
//! error: it stops at anything unusual, and leaves the rest to the main parser.

use std::ops::Range;

use memchr::memmem;

use super::{Forward, GroupUse, Key, Parser};
use crate::ir::link::{Importer, Shared};
use crate::ir::{Body, GlobalId, MdId, Module, Symbol};
use crate::{Result, Span, threads};

/// The start of a line that most likely starts a function.
const DEFINE: &[u8] = b"\ndefine ";

/// The lengths of a parser's tables.
#[derive(Clone, Copy)]
struct Mark {
    tables: Shared,
    globals: usize,
    nodes: usize,
    group_uses: usize,
}

/// A body that a helper has read.
struct Read {
    body: Body,
    /// Where it ends in the text.
    end: usize,
    /// The helper's tables after it.
    mark: Mark,
}

/// All that a helper leaves.
struct Part {
    start: usize,
    first_mark: Mark,
    bodies: Vec<Read>,
    tables: Tables,
}

struct Tables {
    module: Module,
    globals: Forward<GlobalId>,
    nodes: Forward<MdId>,
    group_uses: Vec<GroupUse>,
}

/// Where each helper is to start and end, for functions that begin at `from`.
fn shares(text: &[u8], from: usize, threads: usize) -> Vec<Range<usize>> {
    let len = memmem::rfind(&text[from..], DEFINE).unwrap_or(0);
    // Each helper copies the tables, which must not cost more than its share saves.
    let threads = threads.min(2 + 4 * (len / from.max(1)).min(threads));
    let start = |share| {
        let at = from + len / threads * share;
        Some(at + memmem::find(&text[at..], DEFINE)? + 1)
    };
    let mut starts: Vec<_> = (1..threads).filter_map(start).chain([text.len()]).collect();
    starts.dedup();
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

impl<'a> Parser<'a> {
    /// Reads some or all of the functions that come next in a row.
    pub(super) fn functions_in_parallel(&mut self, threads: usize) -> Result<()> {
        let shares = shares(self.text.as_bytes(), self.start(), threads);
        let Some(own_end) = shares.first().map(|share| share.start) else { return Ok(()) };
        let helpers: Vec<_> = shares.into_iter().map(|share| (self.helper(), share)).collect();
        let mut own = Ok(());
        let parts = threads::run(
            helpers,
            |(helper, share)| helper.read_ahead(share),
            || own = self.functions_before(own_end),
        );
        own?;
        for part in parts {
            self.functions_before(part.start)?;
            // Something else came between, which may change how a body reads, or the line was in a
            // string.
            if self.start() != part.start {
                break;
            }
            self.take_over(part)?;
        }
        Ok(())
    }

    fn functions_before(&mut self, end: usize) -> Result<()> {
        while self.start() < end && self.at_function() {
            self.function(&mut Self::function_body)?;
        }
        Ok(())
    }

    fn helper(&self) -> Self {
        Self {
            named_types: self.named_types.clone(),
            stale_layouts: self.stale_layouts,
            globals: self.globals.clone(),
            nodes: self.nodes.clone(),
            ..Self::new(self.source, self.text, self.cx.clone())
        }
    }

    fn mark(&self) -> Mark {
        Mark {
            tables: Shared::all_of(&self.cx),
            globals: self.globals.len(),
            nodes: self.nodes.len(),
            group_uses: self.group_uses.len(),
        }
    }

    /// Counts that stay the same while all that is read can be taken over.
    fn oddities(&self) -> [usize; 3] {
        let unnumbered_nodes = self.cx.metadata.len() - self.nodes.len();
        [self.named_types.len(), unnumbered_nodes, self.function.block_numbers.len()]
    }

    fn read_ahead(mut self, share: Range<usize>) -> Part {
        let (first_mark, oddities, mut bodies) = (self.mark(), self.oddities(), Vec::new());
        self.skip_to(share.start);
        while self.start() < share.end
            && self.at_function()
            && self.function(&mut Self::function_body).is_ok()
            && self.oddities() == oddities
        {
            let Some((_, body)) = self.bodies.pop() else { continue };
            if body.has_debug_records() {
                break;
            }
            bodies.push(Read { body, end: self.previous_end as usize, mark: self.mark() });
        }
        let Self { cx, globals, nodes, group_uses, .. } = self;
        let module = Module { cx, bodies: Default::default() };
        let tables = Tables { module, globals, nodes, group_uses };
        Part { start: share.start, first_mark, bodies, tables }
    }

    /// Reads the functions of `part`, with the bodies that it has.
    fn take_over(&mut self, Part { first_mark, bodies, tables, .. }: Part) -> Result<()> {
        let mut importer = Importer::of_fork(&tables.module, first_mark.tables);
        let (mut bodies, mut before) = (bodies.into_iter(), first_mark);
        while bodies.len() > 0 {
            self.function(&mut |this, id, types, names| {
                let read = bodies.next();
                let read = read.filter(|it| this.refer_as(&tables, before..it.mark, &mut importer));
                let Some(Read { mut body, end, mark }) = read else {
                    bodies = Default::default();
                    return this.function_body(id, types, names);
                };
                this.refresh_layouts();
                importer.take_range(&mut this.cx, before.tables..mark.tables);
                importer.translate(&mut this.cx, &mut body);
                let mentions = &tables.group_uses[before.group_uses..mark.group_uses];
                let calls = mentions.iter().filter(|mention| mention.call.is_some());
                this.group_uses.extend(calls.map(|&mention| GroupUse { global: id, ..mention }));
                this.bodies.push((id, body));
                this.skip_to(end);
                before = mark;
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Mentions the globals and the nodes that a helper first met between two marks. Fails if it took
    /// a global to be in another address space.
    fn refer_as(&mut self, theirs: &Tables, marks: Range<Mark>, importer: &mut Importer) -> bool {
        let from = &theirs.module.cx;
        // What the helper saw defined will be, so no message needs its place.
        let nowhere = Span::new(0, 0);
        for (key, entry) in theirs.globals.entries(marks.start.globals..marks.end.globals) {
            let name = key.name::<Symbol>().map(|name| &from[name]);
            let key = name.map_or(key, |name| Key::named(self.cx.symbol(name)));
            let space = from[entry.value].space;
            let reserve = || self.cx.reserve_global(name.unwrap_or_default(), space);
            let global = self.globals.refer(key, entry.first_use.unwrap_or(nowhere), reserve);
            if self.cx[global].space != space {
                return false;
            }
            importer.equate_globals(entry.value, global);
        }
        for (key, entry) in theirs.nodes.entries(marks.start.nodes..marks.end.nodes) {
            let node = self.refer_to_node(key, entry.first_use.unwrap_or(nowhere));
            importer.equate_nodes(entry.value, node);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::super::parse;
    use super::*;
    use crate::ir::Context;

    /// Eight functions, each of which is the first to mention some things. `late` goes into the last.
    fn module(between: &str, late: &str, end: &str) -> String {
        let function = |n: usize| {
            let (before, late) =
                (if n == 5 { between } else { "" }, if n == 7 { late } else { "" });
            format!(
                "{before}\ndefine void @f{n}(ptr %p) #1 {{
                   %v = load <{lanes} x i{lanes}>, ptr getelementptr (i8, ptr @{n}, i64 {n}), !tag !{n}
                   %r = call zeroext i8 @\"g {back}\"(ptr align {align} %p, %pair poison) #0
                   {late}
                   br label %next\nnext:\n ret void\n}}\ndeclare i8 @\"g {n}\"(ptr, %pair)",
                lanes = n + 2,
                back = 7 - n,
                align = 1 << n,
            )
        };
        let tail = |n| format!("\n@{n} = global i32 {n}\n!{n} = !{{i32 {n}}}");
        let (functions, tail): (String, String) = (0..8).map(|n| (function(n), tail(n))).unzip();
        let groups = "attributes #0 = { cold }\nattributes #1 = { noinline }";
        format!("%pair = type {{ i8, i64 }}{functions}{tail}\n{groups}\n{end}")
    }

    /// The same for any number of threads: the text and the order of the globals, or the error.
    fn read(source: &str) -> Result<String, String> {
        let with = |threads| {
            let module = parse(source.as_bytes(), threads);
            let module = module.map_err(|error| error.render("input", source.as_bytes()))?;
            let names = module.cx.globals.keys().map(|id| module.cx.global_name(id));
            Ok(format!("{module}{:?}", names.collect::<Vec<_>>()))
        };
        (2..10).for_each(|threads| assert_eq!(with(threads), with(1), "{threads} threads"));
        with(1)
    }

    #[test]
    fn a_helper_reads_the_bodies_of_its_share() {
        let source = module("", "", "");
        let mut parser = Parser::new(source.as_bytes(), &source, Context::default());
        parser.skip_to(0);
        parser.top_level().unwrap();
        let shares = shares(source.as_bytes(), parser.start(), 2);
        assert_eq!(parser.helper().read_ahead(shares[0].clone()).bodies.len(), 4);
        assert!(read(&source).is_ok());
    }

    #[test]
    fn what_a_helper_cannot_read_is_left_to_the_main_parser() {
        let in_string =
            format!("\nmodule asm \"{}\"", "\ndefine void @h() { ret void }".repeat(40));
        for (between, late, end) in [
            ("\ntarget triple = \"nvptx\"", "store ptr %p, ptr %p", ""),
            (&in_string, "", ""),
            ("\n%late = type { i8 }", "alloca %late", ""),
            ("", "call void %p(ptr byval(%late) %p)", "%late = type { i8 }"),
            ("", "store ptr blockaddress(@f7, %next), ptr %p", ""),
            ("", "store i8 0, ptr %p, !tag !{ptr @f0}", ""),
            ("", "#dbg_value(i8 1, !0, !1, !2)", ""),
        ] {
            assert_eq!(read(&module(between, late, end)).err(), None);
        }
    }

    #[test]
    fn errors_are_those_of_one_thread() {
        for (late, message) in [
            ("call void @missing()", "`@missing` is not defined"),
            ("store i8 0, ptr %p, !tag !99", "`!99` is not defined"),
            ("store i8 0, ptr addrspace(1) @0", "`@0` has type `ptr`"),
            ("store i8 %none, ptr %p", "`%none` is not defined"),
            ("ret void }\ndefine void @f0() {", "`@f0` is defined twice"),
        ] {
            let error = read(&module("", late, "")).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }
}
