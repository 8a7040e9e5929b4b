//! What is derived from a template alone: readable names and the matcher's keys.

use std::collections::HashMap;

use crate::tables::opcodes::Opcode;
use crate::tables::template::Template;

/// The dotted word that opens a template, with `*` for each operand in it.
///
/// `.aligned` is left out, since wmma instructions have it or not by PTX version.
fn mnemonic(template: &Template) -> String {
    let mut text = template.head.clone();
    for step in &template.steps {
        text += match step.style.name {
            "Aligned" | "UsedBytes" => "",
            // Opens with a space.
            "RetList" => " ",
            _ => "*",
        };
        text += &step.text;
    }
    let text = text.trim_start();
    let in_word = |c: char| c.is_ascii_alphanumeric() || "_.:$*".contains(c);
    match text.chars().next() {
        Some(first) if first == '.' || !in_word(first) => first.to_string(),
        _ => text.chars().take_while(|&c| in_word(c)).collect(),
    }
}

/// The key under which the matcher finds a template: its mnemonic without `.aligned`; or, where
/// operands spell parts of that, its first part, `*`, and its last part if that is fixed. A
/// template that opens with punctuation has that character, and one that opens with a label `*`.
pub fn match_key(template: &Template) -> String {
    let mnemonic = mnemonic(template).replace(".aligned", "");
    let Some((before, _)) = mnemonic.split_once('*') else { return mnemonic };
    let root = before.split('.').next().filter(|root| !root.starts_with('$'));
    let last = mnemonic.rsplit('.').next().filter(|last| !last.contains('*'));
    format!("{}*{}", root.unwrap_or_default(), last.unwrap_or_default())
}

/// A name for each opcode that lasts from release to release: LLVM's, unless that is anonymous.
///
/// Then it is the mnemonic in capitals; where opcodes share that, also a letter for each printed
/// operand; and where they share those too, also an ordinal from the second on.
pub fn readable(opcodes: &[Opcode]) -> Vec<String> {
    let stem = |opcode: &Opcode| match &opcode.template {
        Some(template) if opcode.is_anonymous() => {
            let mnemonic = mnemonic(template).replace(".aligned", "").to_uppercase();
            let parts = mnemonic.split(|c: char| !c.is_ascii_alphanumeric());
            parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
        }
        _ => opcode.name.clone(),
    };
    let stems: Vec<_> = opcodes.iter().map(stem).collect();
    let mut sharers = HashMap::<&str, usize>::new();
    for stem in &stems {
        *sharers.entry(stem).or_default() += 1;
    }
    let mut seen = HashMap::<String, usize>::new();
    let name = |(opcode, stem): (&Opcode, &String)| {
        if !opcode.is_anonymous() || sharers[stem.as_str()] == 1 {
            return stem.clone();
        }
        let name = format!("{stem}_{}", operand_letters(opcode));
        match *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            ordinal => format!("{name}_{ordinal}"),
        }
    };
    opcodes.iter().zip(&stems).map(name).collect()
}

/// Inline assembly's constraint letters, with `a` for an address and `x` for anything.
fn operand_letters(opcode: &Opcode) -> String {
    let steps = opcode.template.iter().flat_map(|template| &template.steps);
    let letters = steps.filter(|step| !step.style.is_modifier()).map(|step| {
        let class = opcode.descriptor.as_ref().and_then(|d| d.operands.get(step.slot));
        match class.map(|class| class.trim_end_matches("+imm")) {
            _ if step.style.width() == 2 => 'a',
            Some("B1") => 'b',
            Some("B16") => 'h',
            Some("B32") => 'r',
            Some("B64") => 'l',
            Some("B128") => 'q',
            Some("imm") => 'n',
            _ => 'x',
        }
    });
    letters.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_leave_out_what_operands_spell() {
        let key = |template: &str| match_key(&template.parse().unwrap());
        assert_eq!(key(r"add.s32 \t${0};"), "add.s32");
        assert_eq!(key("wmma.sync${1:Aligned}.row ${0};"), "wmma.sync.row");
        assert_eq!(key("cvt${1:CvtFtz}.f32.s8 ${0};"), "cvt*s8");
        assert_eq!(key("${2:UsedBytes}ld.nc.${1:Sign}${3} ${0};"), "ld*");
        assert_eq!(key("@${0} bra ${1};"), "@");
        assert_eq!(key(r"\t${0},"), "*");
    }
}
