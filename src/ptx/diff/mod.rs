//! Compares two modules function by function, and says what kind each difference is.

mod normal;

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use normal::{Code, Naming};
use similar::{Algorithm, DiffOp};

use super::read::Tag;
use super::{DebugDifference, Module, Statement, dwarf};
use crate::Span;

/// How long the search for the shortest listing of one function may take before a longer will do.
const LISTING_TIME: Duration = Duration::from_secs(5);

/// The kinds of difference, from the most harmless. Each may include those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Change {
    /// White space or comments.
    Layout,
    /// Registers, labels or local variables are named differently, one for one.
    Numbering,
    /// The same statements, but for those names, in another order. The behaviour may differ.
    Order,
    /// Different instructions, operands or declarations.
    Instructions,
    /// The function is only in the first module.
    Removed,
    /// The function is only in the second module.
    Added,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Layout => "layout",
            Self::Numbering => "numbering",
            Self::Order => "order",
            Self::Instructions => "instructions",
            Self::Removed => "removed",
            Self::Added => "added",
        })
    }
}

/// A statement that only one side has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line<'a> {
    /// Whether it is in the second module.
    pub is_added: bool,
    /// The statement, or for a change of layout the line, as written.
    pub text: &'a str,
    /// Where it stands in its module.
    pub span: Span,
}

/// How one function, or module scope, differs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference<'a> {
    /// The function; `None` for what is outside all of them, and for their order.
    pub function: Option<&'a str>,
    /// The gravest kind of difference.
    pub change: Change,
    /// What differs in that way. Empty for a function that one side lacks.
    pub lines: Vec<Line<'a>>,
    /// The number of instructions on each side.
    pub instructions: [usize; 2],
}

/// The result of [`Module::compare`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison<'a> {
    /// Empty exactly if the modules have the same bytes.
    pub differences: Vec<Difference<'a>>,
    /// How many functions have the same bytes on both sides.
    pub identical_functions: usize,
    /// How often each side has each instruction, by its mnemonic and modifiers.
    pub counts: BTreeMap<&'a str, [usize; 2]>,
    /// How the DWARF differs. If there is any here, module scope has a difference of
    /// [`Change::Instructions`], whose lines leave out the data in sections.
    pub debug_info: Vec<DebugDifference>,
}

/// A function, or all that is outside functions.
struct Part<'a> {
    code: Code<'a>,
    /// The pieces of the module's text that it covers.
    texts: Vec<&'a str>,
}

/// The parts by name. A name that is defined twice gets a second number.
type Parts<'a> = IndexMap<(Option<&'a str>, usize), Part<'a>>;

fn split(module: &Module, with_sections: bool) -> Parts<'_> {
    let source = module.as_str();
    let (mut functions, mut seen) = (Vec::new(), BTreeMap::new());
    let (mut between, mut done) = (Vec::new(), 0);
    for function in module.functions() {
        let (header, body) = (function.header(), function.body());
        let close =
            body.clone().last().unwrap_or(header).following().find(|s| s.tag() == Tag::Close);
        let start = header.span().start().max(done);
        let end = close.map_or(source.len(), |close| close.span().end()).max(start);
        between.push(&source[done..start]);
        done = end;
        let part = Part {
            code: Code::new([header].into_iter().chain(body)),
            texts: vec![&source[start..end]],
        };
        let count = seen.entry(function.name()).and_modify(|count| *count += 1).or_insert(0);
        functions.push(((Some(function.name()), *count), part));
    }
    between.push(&source[done..]);
    let mut in_function = false;
    let outside =
        module.statements_in_sections().filter(|(_, section)| with_sections || section.is_none());
    let outside = outside.map(|(statement, _)| statement).filter(|statement| {
        let is_outside = !in_function && statement.tag() != Tag::Definition;
        in_function = !is_outside && (statement.tag(), statement.depth()) != (Tag::Close, 0);
        is_outside
    });
    let outside = ((None, 0), Part { code: Code::new(outside), texts: between });
    [outside].into_iter().chain(functions).collect()
}

impl Module {
    /// Pairs the functions of two modules by name, and classes each difference.
    ///
    /// ```
    /// use ptxmc::ptx::{Change, Module};
    ///
    /// let a = Module::read(".entry k() { .reg .b32 %r<2>; mov.b32 %r1, 7; }")?;
    /// let b = Module::read(".entry k() { .reg .b32 %r<9>; mov.b32 %r8, 7; }")?;
    /// assert_eq!(a.compare(&b).differences[0].change, Change::Numbering);
    /// # Ok::<(), ptxmc::Error>(())
    /// ```
    pub fn compare<'a>(&'a self, other: &'a Self) -> Comparison<'a> {
        let sections = [self, other].map(|module| {
            module
                .statements_in_sections()
                .filter_map(|(statement, section)| Some((section?, statement.text())))
        });
        let [ours, theirs] = sections;
        let debug_info = match ours.eq(theirs) {
            true => Vec::new(),
            false => dwarf::differences([self, other], Instant::now().checked_add(LISTING_TIME)),
        };
        let is_explained = !debug_info.is_empty();
        let sides = [self, other].map(|module| split(module, !is_explained));
        let mut counts = BTreeMap::<_, [usize; 2]>::new();
        for (side, parts) in sides.iter().enumerate() {
            for name in parts.values().flat_map(|part| part.code.instructions()) {
                counts.entry(name).or_default()[side] += 1;
            }
        }
        let mut comparison =
            Comparison { differences: Vec::new(), identical_functions: 0, counts, debug_info };
        let [left, right] = &sides;
        for key in left.keys().chain(right.keys().filter(|key| !left.contains_key(*key))) {
            let parts = [left.get(key), right.get(key)];
            let (change, lines) = match parts {
                [Some(a), Some(b)] if a.texts == b.texts => {
                    comparison.identical_functions += usize::from(key.0.is_some());
                    continue;
                }
                [Some(a), Some(b)] if key.0.is_none() && is_explained => (
                    Change::Instructions,
                    list([a, b], &[a, b].map(|part| part.code.lines(Naming::Kept))),
                ),
                [Some(a), Some(b)] => classify([self, other], [a, b]),
                [Some(_), None] => (Change::Removed, Vec::new()),
                _ => (Change::Added, Vec::new()),
            };
            let instructions =
                parts.map(|part| part.map_or(0, |part| part.code.instructions().count()));
            comparison.differences.push(Difference {
                function: key.0,
                change,
                lines,
                instructions,
            });
        }
        let whole =
            |change, lines| Difference { function: None, change, lines, instructions: [0; 2] };
        let moved = moved_functions(&sides);
        if !moved.is_empty() {
            comparison.differences.push(whole(Change::Order, moved));
        }
        // Only bytes that are not UTF-8 are left to differ.
        if comparison.differences.is_empty() && self.as_bytes() != other.as_bytes() {
            comparison.differences.push(whole(Change::Layout, Vec::new()));
        }
        comparison
    }
}

fn moved_functions<'a>(sides: &[Parts<'a>; 2]) -> Vec<Line<'a>> {
    let common = [0, 1].map(|side| -> Vec<_> {
        let keys =
            sides[side].keys().filter(|key| key.0.is_some() && sides[1 - side].contains_key(*key));
        keys.copied().collect()
    });
    listing(&common[0], &common[1], |side, index| {
        let key = common[side][index];
        (key.0.unwrap_or_default(), sides[side][&key].code.statements[0].span())
    })
}

fn classify<'a>(modules: [&'a Module; 2], parts: [&Part<'a>; 2]) -> (Change, Vec<Line<'a>>) {
    let normal = |naming| parts.map(|part| part.code.lines(naming));
    let list = |lines: &[Vec<String>; 2]| list(parts, lines);
    let kept = normal(Naming::Kept);
    if kept[0] == kept[1] {
        let [a, b] = parts.map(|part| -> Vec<_> {
            part.texts.iter().flat_map(|text| text.split_inclusive('\n')).collect()
        });
        let lines = listing(&a, &b, |side, index| {
            let line = [&a, &b][side][index];
            (line.trim_end_matches('\n'), modules[side].span_of(line).unwrap_or_default())
        });
        return (Change::Layout, lines);
    }
    let numbered = normal(Naming::ByFirstUse);
    if numbered[0] == numbered[1] {
        return (Change::Numbering, list(&kept));
    }
    let is_reordered = is_permutation(&kept) || is_permutation(&normal(Naming::ByOrigin));
    // Names are noise in the listing, unless they are all that differs.
    let erased = normal(Naming::Erased);
    let lines = if erased[0] == erased[1] {
        std::cmp::min_by_key(list(&kept), list(&numbered), Vec::len)
    } else {
        list(&erased)
    };
    (if is_reordered { Change::Order } else { Change::Instructions }, lines)
}

/// The statements whose normal forms only one side has.
fn list<'a>(parts: [&Part<'a>; 2], [a, b]: &[Vec<String>; 2]) -> Vec<Line<'a>> {
    listing(a, b, |side, index| {
        let statement: Statement<'a> = parts[side].code.statements[index];
        (statement.text(), statement.span())
    })
}

fn is_permutation(sides: &[Vec<String>; 2]) -> bool {
    let [a, b] = sides.each_ref().map(|lines| {
        let mut sorted: Vec<_> = lines.iter().collect();
        sorted.sort_unstable();
        sorted
    });
    a == b
}

/// The items that only one side has. `locate` gives the text and the place of a side's item.
fn listing<'a, T: Ord + std::hash::Hash>(
    a: &[T],
    b: &[T],
    locate: impl Fn(usize, usize) -> (&'a str, Span),
) -> Vec<Line<'a>> {
    let deadline = Instant::now().checked_add(LISTING_TIME);
    let operations = similar::capture_diff_slices_deadline(Algorithm::Patience, a, b, deadline);
    let changes = operations.iter().filter(|operation| !matches!(operation, DiffOp::Equal { .. }));
    let items = changes.flat_map(|operation| {
        operation
            .old_range()
            .map(|index| (0, index))
            .chain(operation.new_range().map(|index| (1, index)))
    });
    let line = |(side, index)| {
        let (text, span) = locate(side, index);
        Line { is_added: side == 1, text, span }
    };
    items.map(line).collect()
}
