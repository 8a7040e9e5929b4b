//! Finds the name that a misspelt one was meant to be.

/// Names longer than this are machine-made, and costly to compare.
const MAX_LENGTH: usize = 64;

/// The candidate that is fewest edits from `name`, if few enough; of equals, the least.
pub(super) fn nearest<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let limit = (name.len() / 3).clamp(1, 3);
    let close =
        candidates.filter(|c| c.len().abs_diff(name.len()) <= limit && c.len() <= MAX_LENGTH);
    let best = close.map(|candidate| (distance(name, candidate), candidate)).min()?;
    (best.0 <= limit).then_some(best.1)
}

fn distance(a: &str, b: &str) -> usize {
    let mut row: Vec<_> = (0..=b.len()).collect();
    for x in a.bytes() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (j, y) in b.bytes().enumerate() {
            let cost = (diagonal + usize::from(x != y)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], cost);
        }
    }
    row[b.len()]
}
