//! Says why a text matches no opcode: its mnemonic, its operand count, or an operand's kind.

use super::template::{Expected, Failure};
use super::{attempt, scan};
use crate::Error;
use crate::mc::table::Style;
use crate::mc::{Opcode, OpcodeFlags, Tables, check};

const MAX_SUGGESTIONS: usize = 3;
const MAX_EDITS: usize = 3;

pub(super) fn explain(tables: Tables, text: &str, suggests: bool) -> Error {
    let canonical = scan::canonical(&scan::without_comments(text));
    let mnemonic = scan::mnemonic(&canonical);
    if mnemonic.is_empty() {
        return Error::invalid("expected an instruction");
    }
    if mnemonic == "@" && (canonical.starts_with("@!") || !canonical.contains(" bra")) {
        return Error::invalid("no opcode has this guard")
            .help("LLVM only guards `bra`, without `!`");
    }
    let mnemonic_end = canonical.find(mnemonic).unwrap_or(0) + mnemonic.len();
    let failures = tables.candidates(&canonical).filter(|opcode| opcode.row().key() != "*");
    let mut failures: Vec<_> = failures
        .filter_map(|opcode| Some((opcode, attempt(opcode, &canonical, text).err()?)))
        .collect();
    failures.retain(|(_, failure)| match failure {
        Failure::Shape { position, expected: Expected::Text(text) }
            if *position == mnemonic_end =>
        {
            !text.starts_with(|c| scan::is_word(c) || c == '.')
        }
        Failure::Shape { position, .. } => *position >= mnemonic_end,
        Failure::Kind { .. } => true,
    });
    // The opcode that came furthest is the likeliest to be meant.
    let progress = |failure: &Failure| match failure {
        Failure::Shape { position, .. } => (0, *position),
        Failure::Kind { step, .. } => (1, step.slot()),
    };
    let Some((opcode, failure)) =
        failures.iter().rev().max_by_key(|(_, failure)| progress(failure))
    else {
        let error = Error::invalid(format!("unknown mnemonic `{mnemonic}`"));
        return if suggests { with_nearest(error, tables, mnemonic) } else { error };
    };
    let (position, expected) = match failure {
        Failure::Shape { position, expected } => (*position, expected),
        Failure::Kind { step, found } => {
            let expected = check::expectation(*opcode, step);
            return Error::invalid(format!(
                "wrong operand kind: `{mnemonic}` takes {expected} where `{found}` is"
            ));
        }
    };
    let counts: Option<Vec<_>> =
        failures.iter().map(|(opcode, _)| written_operands(*opcode)).collect();
    let found = match &canonical[mnemonic_end..] {
        "" | ";" => 0,
        operands => operands.matches(',').count() + 1,
    };
    match counts.filter(|counts| !counts.contains(&found)) {
        Some(counts) => wrong_count(mnemonic, counts, found),
        None => wrong_shape(mnemonic, expected, &canonical[position..]),
    }
}

/// How many operands the text of an opcode has, with a vector's elements; calls vary.
fn written_operands(opcode: Opcode) -> Option<usize> {
    let steps = opcode.row().steps();
    let texts = steps.iter().map(|step| step.text()).chain([opcode.row().head()]);
    let commas: usize = texts.map(|text| text.matches(',').count()).sum();
    let pairs = steps.iter().filter(|step| step.style() == Style::AddressPair).count();
    let has_any = !steps.is_empty() || opcode.row().head().contains(' ');
    (!opcode.flags().contains(OpcodeFlags::CALL)).then_some(commas + pairs + usize::from(has_any))
}

fn wrong_count(mnemonic: &str, mut counts: Vec<usize>, found: usize) -> Error {
    counts.sort_unstable();
    counts.dedup();
    let counts = counts.iter().map(usize::to_string).collect::<Vec<_>>().join(" or ");
    Error::invalid(format!("wrong operand count: `{mnemonic}` takes {counts}, not {found}"))
}

fn wrong_shape(mnemonic: &str, expected: &Expected, rest: &str) -> Error {
    let place = match rest.chars().take(24).collect::<String>() {
        excerpt if excerpt.is_empty() => "at the end".to_owned(),
        excerpt => format!("at `{excerpt}`"),
    };
    let expected = match expected {
        Expected::Text(";") => return Error::invalid(format!("expected `;` {place}")),
        Expected::End => return Error::invalid(format!("expected nothing more {place}")),
        Expected::Text(text) => format!("`{}`", text.split_whitespace().next().unwrap_or(" ")),
        Expected::Operand => "a register, a number or a name".to_owned(),
        Expected::Repetition => "the operand before it again".to_owned(),
    };
    Error::invalid(format!("wrong operand kind: `{mnemonic}` takes {expected} {place}"))
}

fn with_nearest(error: Error, tables: Tables, mnemonic: &str) -> Error {
    let nearest: Vec<_> =
        nearest(tables, mnemonic).iter().map(|name| format!("`{name}`")).collect();
    if nearest.is_empty() { error } else { error.help(format!("nearest: {}", nearest.join(", "))) }
}

/// The mnemonics that are the fewest edits away, or failing those, that start most alike.
fn nearest(tables: Tables, mnemonic: &str) -> Vec<String> {
    let shared =
        |name: &str| name.bytes().zip(mnemonic.bytes()).take_while(|(a, b)| a == b).count();
    let root = mnemonic.split('.').next().unwrap_or_default();
    let mut scored = Vec::new();
    for opcode in tables.set().by_key.iter().map(|&row| Opcode(row)) {
        let key = opcode.row().key();
        let own_root = key.split(['.', '*']).next().unwrap_or_default();
        if key.starts_with(char::is_lowercase)
            && edits(own_root, root) <= root.len().div_ceil(3).min(MAX_EDITS)
        {
            let name = closest_spelling(opcode, mnemonic);
            scored.push((edits(&name, mnemonic), std::cmp::Reverse(shared(&name)), name));
        }
    }
    scored.sort_unstable();
    scored.dedup();
    scored.into_iter().take(MAX_SUGGESTIONS).map(|(.., name)| name).collect()
}

/// An opcode's mnemonic, with the modifiers and the width that `wanted` has, where it can.
fn closest_spelling(opcode: Opcode, wanted: &str) -> String {
    let mut name = opcode.row().head().to_owned();
    for step in opcode.row().steps() {
        if name.contains(char::is_whitespace) {
            break;
        }
        let last_part = wanted.rsplit('.').next().unwrap_or_default();
        name += match step.style() {
            Style::Spelled(spelling) => {
                let texts = spelling.choices().iter().map(|(text, _)| *text);
                let has = |text: &&str| {
                    let text = text.trim_start_matches('.');
                    let resembles = |part: &str| {
                        part.starts_with(text) || text.len() > 3 && edits(part, text) == 1
                    };
                    wanted.split('.').any(resembles)
                };
                texts.filter(has).max_by_key(|text| text.len()).unwrap_or(spelling.choices()[0].0)
            }
            Style::Plain => last_part.trim_start_matches(|c: char| !c.is_ascii_digit()),
            _ => "",
        };
        name += step.text();
    }
    scan::mnemonic(&name).to_owned()
}

/// Levenshtein's distance, or one more than [`MAX_EDITS`] if it is more.
fn edits(a: &str, b: &str) -> usize {
    if a.len().abs_diff(b.len()) > MAX_EDITS {
        return MAX_EDITS + 1;
    }
    let mut row: smallvec::SmallVec<[usize; 16]> = (0..=b.len()).collect();
    for x in a.bytes() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (index, y) in b.bytes().enumerate() {
            let best = (diagonal + usize::from(x != y)).min(row[index].min(row[index + 1]) + 1);
            diagonal = std::mem::replace(&mut row[index + 1], best);
        }
        if row.iter().all(|&distance| distance > MAX_EDITS) {
            break;
        }
    }
    row[b.len()].min(MAX_EDITS + 1)
}
