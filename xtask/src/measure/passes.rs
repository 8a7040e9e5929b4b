//! `cargo xtask passes [--show PASS] [-ON]... [SET]...`: finds the IR pass after which each
//! function first differs from llc's, and ranks the passes by that.
//!
//! `--show` also prints the first differing line of each function that departs at PASS.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::{Selection, ir_files, llc, ptxmc, set_name};

/// A function after one pass. The text is kept only for the pass that is shown.
struct Snapshot {
    /// With its instance where it runs again: `early-cse,1`.
    pass: String,
    hash: u64,
    text: Option<String>,
}

type History = IndexMap<String, Vec<Snapshot>>;

pub fn run(args: &[String]) -> Result<()> {
    let (shown, args) = match args {
        [flag, pass, rest @ ..] if flag == "--show" => (pass.as_str(), rest),
        _ => ("", args),
    };
    let (selection, ptxmc) = (Selection::parse(args)?, ptxmc()?);
    for (level, set) in
        selection.levels.iter().flat_map(|level| selection.sets.iter().map(move |set| (level, set)))
    {
        let (mut functions, mut departures) = (0, BTreeMap::<String, usize>::new());
        for file in ir_files(set)? {
            let theirs = history(&[llc().as_ref()], level, &file, shown)?;
            let ours = history(&[ptxmc.as_ref(), "compile".as_ref()], level, &file, shown)?;
            functions += theirs.len();
            for (function, theirs) in &theirs {
                let ours = ours.get(function).map_or(&[][..], Vec::as_slice);
                let Some((theirs, ours)) = departure(theirs, ours) else { continue };
                *departures.entry(theirs.pass.clone()).or_default() += 1;
                if theirs.pass == shown {
                    println!("{}: {function}", file.display());
                    show(theirs.text.as_deref(), ours.text.as_deref());
                }
            }
        }
        let same = functions - departures.values().sum::<usize>();
        println!(
            "{} {level}: {same} of {functions} functions reach selection as in llc",
            set_name(set)
        );
        let mut ranking = Vec::from_iter(departures);
        ranking.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        ranking.iter().for_each(|(pass, count)| println!("{count:7}  {pass}"));
    }
    Ok(())
}

/// The first of llc's snapshots from which ours differ for good. A pass that we lack counts as one
/// that changes nothing.
fn departure<'a>(
    theirs: &'a [Snapshot],
    ours: &'a [Snapshot],
) -> Option<(&'a Snapshot, &'a Snapshot)> {
    let (mut current, mut first) = (None, None);
    for snapshot in theirs {
        current = ours.iter().find(|ours| ours.pass == snapshot.pass).or(current);
        let differing = current.filter(|ours| ours.hash != snapshot.hash);
        first = differing.and(first.or(Some(snapshot).zip(differing)));
    }
    first
}

fn show(theirs: Option<&str>, ours: Option<&str>) {
    let mut pairs = theirs.unwrap_or_default().lines().zip(ours.unwrap_or_default().lines());
    if let Some((theirs, ours)) = pairs.find(|pair| pair.0 != pair.1) {
        println!("  llc:   {theirs}\n  ptxmc: {ours}");
    }
}

/// Runs a compiler, and reads its dumps as they come: those of a large file take gigabytes.
fn history(program: &[&OsStr], level: &str, file: &Path, shown: &str) -> Result<History> {
    let mut command = Command::new(program[0]);
    command.args(&program[1..]).args(super::flags_of(file)?).arg(level).arg(file);
    command.args(["-print-after-all", "-stop-before=nvptx-isel", "-o", "-"]);
    let (dumps, writer) = std::io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    drop(command);
    let (mut history, mut pass, mut open) = (History::new(), None, None::<(String, String)>);
    let mut instances = HashMap::<(String, String), usize>::new();
    for line in BufReader::new(dumps).lines() {
        let line = line?;
        if let Some(title) = line.strip_prefix("*** IR Dump After ") {
            pass = title
                .rsplit_once('(')
                .and_then(|parts| parts.1.split(')').next())
                .map(str::to_owned);
        } else if line.starts_with("define ") {
            open = line
                .split_once('@')
                .and_then(|parts| parts.1.split('(').next())
                .map(|name| (name.to_owned(), String::new()));
        } else if line != "}" {
            open.iter_mut().for_each(|(_, text)| push_normalized(text, &line));
        } else if let (Some((function, text)), Some(pass)) = (open.take(), &pass) {
            let instance = instances.entry((function.clone(), pass.clone())).or_default();
            let pass = if *instance == 0 { pass.clone() } else { format!("{pass},{instance}") };
            *instance += 1;
            let mut hasher = DefaultHasher::new();
            hash_without_names(&text, &mut hasher);
            let text = (pass == shown).then_some(text);
            history.entry(function).or_default().push(Snapshot {
                pass,
                hash: hasher.finish(),
                text,
            });
        }
    }
    ensure!(child.wait()?.success(), "{} fails on {}", program[0].display(), file.display());
    Ok(history)
}

/// Hashes each `%name` by the order of its first mention. Labels, which reach the PTX, stay.
fn hash_without_names(text: &str, hasher: &mut DefaultHasher) {
    let mut numbers = HashMap::new();
    for piece in text.split('%') {
        let (name, rest) = piece.split_at(piece.find([' ', ',', ')', '\n']).unwrap_or(piece.len()));
        let next = numbers.len();
        (*numbers.entry(name).or_insert(next), rest).hash(hasher);
    }
}

/// Appends a line without what selection never sees: comments, debug records, attachments, and the
/// numbers of attribute groups and metadata.
fn push_normalized(text: &mut String, line: &str) {
    let ends = ["; preds", "; No pred", ", !", " #", "metadata !"]
        .into_iter()
        .filter_map(|marker| line.find(marker));
    let kept = line[..ends.min().unwrap_or(line.len())].trim();
    if !kept.is_empty() {
        text.extend(
            kept.split("/*").map(|part| part.split_once("*/ ").map_or(part, |parts| parts.1)),
        );
        text.push_str(if line.contains("!invariant.load") { " invariant\n" } else { "\n" });
    }
}
