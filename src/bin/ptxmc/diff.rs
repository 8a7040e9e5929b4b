//! `ptxmc diff`: how two PTX files differ, function by function.

use std::io::IsTerminal;

use ptxmc::ptx::{Change, Comparison, Difference, Line, Module};
use serde_json::json;

use crate::arguments::Arguments;
use crate::io::{self, Failure, Input, Outcome};
use crate::{Command, compile, diff_llc};

pub const COMMAND: Command = Command {
    name: "diff",
    usage: "[OPTIONS] A.ptx B.ptx\n--llc LLC [FLAGS] IN...",
    summary: "Compare PTX byte for byte, and explain the differences function by function",
    details: "\
Each difference is one of: layout (white space or comments), numbering (of registers or labels),
order, instructions, added or removed. The exit status is 1 if any is left. DWARF is compared by
entry and attribute.

  --ignore-layout     ignore white space and comments
  --ignore-numbering  ignore numbering as well
  --ignore-order      ignore the order of statements and functions as well
  --json              print one JSON object
  --color WHEN        auto, always or never

With `--llc`, IR files or folders are compiled with both LLC and ptxmc, and the results compared.
",
    run,
};

const IGNORABLE: [(&str, Change); 3] = [
    ("--ignore-order", Change::Order),
    ("--ignore-numbering", Change::Numbering),
    ("--ignore-layout", Change::Layout),
];

fn run(arguments: &[String]) -> Outcome {
    if arguments.iter().any(|argument| compile::names_flag(argument, "llc")) {
        return diff_llc::run(arguments);
    }
    let switches = [&IGNORABLE.map(|row| row.0)[..], &["--json"]].concat();
    let arguments = Arguments::parse(arguments, &switches, &["--color"])?;
    let colour = match arguments.value("--color").unwrap_or("auto") {
        "always" => true,
        "never" => false,
        "auto" => std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none(),
        _ => return Err(Failure::usage("`--color` takes auto, always or never")),
    };
    let [a, b] = arguments.exactly("two files")?.map(Input::read);
    let (a, b) = (a?, b?);
    let modules = [&*a.bytes, &*b.bytes].map(Module::read_lenient);
    let mut comparison = modules[0].compare(&modules[1]);
    let ignored = IGNORABLE.iter().find(|row| arguments.has(row.0)).map(|row| row.1);
    comparison.differences.retain(|difference| Some(difference.change) > ignored);
    let report = Report::new(&comparison, &modules);
    let printed = io::print(match arguments.has("--json") {
        true => format!("{}\n", report.json()),
        false => report.text([&a.name, &b.name], colour),
    });
    match printed {
        Ok(()) | Err(Failure::ClosedPipe) if !comparison.differences.is_empty() => {
            Err(Failure::Reported)
        }
        other => other,
    }
}

struct Report<'a> {
    comparison: &'a Comparison<'a>,
    /// The offset of each newline of each module.
    newlines: [Vec<usize>; 2],
}

impl<'a> Report<'a> {
    fn new(comparison: &'a Comparison<'a>, modules: &[Module; 2]) -> Self {
        let newlines = |module: &Module| module.as_str().match_indices('\n').map(|m| m.0).collect();
        Self { comparison, newlines: modules.each_ref().map(newlines) }
    }

    fn number(&self, line: &Line<'_>) -> usize {
        self.newlines[usize::from(line.is_added)].partition_point(|&at| at < line.span.start()) + 1
    }

    fn totals(&self) -> [usize; 2] {
        [0, 1].map(|side| self.comparison.counts.values().map(|counts| counts[side]).sum())
    }

    fn changed_counts(&self) -> impl Iterator<Item = (&&'a str, &[usize; 2])> {
        self.comparison.counts.iter().filter(|(_, [a, b])| a != b)
    }

    fn text(&self, [a, b]: [&str; 2], colour: bool) -> String {
        let Comparison { differences, identical_functions, debug_info, .. } = self.comparison;
        if differences.is_empty() {
            return String::new();
        }
        let paint = |code: u8, line: String| match colour {
            true => format!("\x1b[{code}m{line}\x1b[0m\n"),
            false => line + "\n",
        };
        let mut text = paint(1, format!("--- {a}\n+++ {b}"));
        for Difference { function, change, lines, instructions: [before, after], .. } in differences
        {
            text += &paint(
                36,
                match function {
                    Some(name) => format!("{name}: {change} ({before} -> {after} instructions)"),
                    None => format!("module scope: {change}"),
                },
            );
            for line in lines {
                let (code, sign) = if line.is_added { (32, '+') } else { (31, '-') };
                for (number, part) in (self.number(line)..).zip(line.text.split('\n')) {
                    text +=
                        &paint(code, format!("{sign}{number:>6}  {}", part.replace('\r', "\\r")));
                }
            }
        }
        if !debug_info.is_empty() {
            text += &paint(36, "debug info:".to_owned());
            text.extend(debug_info.iter().map(|difference| format!("  {difference}\n")));
        }
        let differing =
            differences.iter().filter(|difference| difference.function.is_some()).count();
        let [before, after] = self.totals();
        text += &format!("\nfunctions: {identical_functions} identical, {differing} different\n");
        text += &format!("instructions: {before} -> {after}\n");
        text.extend(self.changed_counts().map(|(name, [a, b])| format!("  {name}: {a} -> {b}\n")));
        text
    }

    fn json(&self) -> serde_json::Value {
        let line = |line: &Line<'_>| json!({"side": if line.is_added { "b" } else { "a" }, "line": self.number(line), "text": line.text});
        let differences = self.comparison.differences.iter().map(|difference| {
            json!({
                "function": difference.function,
                "class": difference.change.to_string(),
                "instructions": difference.instructions,
                "lines": difference.lines.iter().map(line).collect::<Vec<_>>(),
            })
        });
        let counts = self.changed_counts().map(|(name, counts)| (name.to_string(), json!(counts)));
        let debug_info = self.comparison.debug_info.iter().map(|difference| {
            json!({"entry": difference.entry, "attribute": difference.attribute, "values": difference.values})
        });
        json!({
            "debug_info": debug_info.collect::<Vec<_>>(),
            "equal": self.comparison.differences.is_empty(),
            "identical_functions": self.comparison.identical_functions,
            "differences": differences.collect::<Vec<_>>(),
            "instructions": self.totals(),
            "changed_counts": counts.collect::<serde_json::Map<_, _>>(),
        })
    }
}
