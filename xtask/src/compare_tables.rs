//! `cargo xtask compare-tables OLD NEW`: the opcodes that one table set adds, removes or respells.

use std::fmt::Write;

use anyhow::{Result, bail};

use crate::tables::opcodes::{self, Opcode};

pub fn run(args: &[String]) -> Result<()> {
    let [old, new] = args else { bail!("usage: cargo xtask compare-tables OLD NEW") };
    let report = report(&opcodes::read(old)?, &opcodes::read(new)?);
    Ok(std::io::Write::write_all(&mut std::io::stdout(), report.as_bytes())?)
}

fn text(opcode: &Opcode) -> String {
    opcode.template.as_ref().map_or("(no text)".to_owned(), ToString::to_string)
}

fn report(old: &[Opcode], new: &[Opcode]) -> String {
    let pairs = opcodes::pair_up(old, new);
    let (mut removed, mut added) =
        (Vec::from_iter(old.iter().map(Some)), Vec::from_iter(new.iter().map(Some)));
    let (mut respelled, mut respaced) = (Vec::new(), Vec::new());
    for &(before, after) in &pairs {
        (removed[before], added[after]) = (None, None);
        let (before, after) = (&old[before], &new[after]);
        let squeezed =
            |opcode: &Opcode| opcode.template.as_ref().map(|template| template.squeezed());
        if before.template != after.template {
            let list =
                if squeezed(before) == squeezed(after) { &mut respaced } else { &mut respelled };
            list.push(format!("{}\n    - {}\n    + {}", after.name, text(before), text(after)));
        }
    }
    let [removed, added] = [removed, added].map(|opcodes| {
        opcodes.into_iter().flatten().map(|op| format!("{}  {}", op.name, text(op))).collect()
    });
    let same = pairs.len() - respelled.len() - respaced.len();
    let (mut details, mut totals) = (String::new(), format!("{same} the same"));
    for (title, lines) in
        [("added", added), ("removed", removed), ("respelled", respelled), ("respaced", respaced)]
    {
        details.extend(lines.iter().map(|line| format!("{title} {line}\n")));
        let _ = write!(totals, ", {} {title}", lines.len());
    }
    format!("{details}{totals}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `docs/tables.md` explains each of these differences.
    #[test]
    fn the_two_ingest_routes_agree() {
        let [old, new] = crate::tables::SETS.map(|set| opcodes::read(set).unwrap());
        let report = report(&old, &new);
        let named = |title| report.lines().filter_map(move |line| line.strip_prefix(title));
        assert_eq!(named("respelled ").collect::<Vec<_>>(), ["INT_PM_EVENT_MASK"]);
        assert!(
            named("respaced ")
                .all(|name| name.starts_with("TEX_UNIFIED_") && name.contains("_ARRAY_"))
        );
        assert_eq!(named("respaced ").count(), 12);
    }
}
