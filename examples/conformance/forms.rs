//! The comparisons that start from the table of forms. Many instructions share a run of ptxas.

use std::collections::BTreeMap;

use ptxmc::ptx::isa::{Form, Mnemonic, Modifier, Requirement};
use ptxmc::ptx::{Module, Operand};
use ptxmc::target::Sm;

use crate::{Random, Result, Tally, errors, ptxas};

const TYPES: [&str; 16] = [
    "pred", "b8", "b16", "b32", "b64", "b128", "u16", "u32", "u64", "s16", "s32", "s64", "f16",
    "f16x2", "f32", "f64",
];

/// The oldest version that ptxas assembles to an object, and the oldest target that goes with it.
const OLDEST: (u32, u32) = (20, 31);

/// A target and a PTX version.
type Platform = (String, u32);

/// The line of the first instruction of [`module`].
const FIRST_LINE: usize = 5;

/// A module with one kernel, on a line of its own, for each instruction.
fn module((target, ptx): &Platform, instructions: &[String]) -> String {
    let mut text =
        format!(".version {}.{}\n.target {target}\n.address_size 64\n", ptx / 10, ptx % 10);
    text += ".func function { ret; }\n";
    for (index, instruction) in instructions.iter().enumerate() {
        let instruction = with_distinct_results(instruction);
        let used = TYPES.iter().filter(|ty| instruction.contains(&format!("%{ty}")));
        let registers: String = used.map(|ty| format!(".reg .{ty} %{ty}; ")).collect();
        let targets =
            if instruction.contains("targets") { "targets: .branchtargets label;" } else { "" };
        text += &format!(
            ".entry k{index} {{ .reg .b32 %lane<128>; {registers}{targets} {instruction} label: ret; }}\n"
        );
    }
    text
}

/// The examples use one register for all lanes, which ptxas takes for any result but this one.
fn with_distinct_results(instruction: &str) -> String {
    match instruction.split_once('}').filter(|_| instruction.starts_with("tcgen05.ld")) {
        Some((head, rest)) => {
            let lanes = 0..head.matches("%b32").count();
            let name = |head: String, lane| head.replacen("%b32", &format!("%lane{lane}"), 1);
            lanes.fold(head.into(), name) + "}" + rest
        }
        None => instruction.into(),
    }
}

/// The first of ptxas's errors for each instruction.
fn verdicts(platform: &Platform, instructions: &[String]) -> Result<Vec<Option<String>>> {
    let complaints = ptxas::assemble(module(platform, instructions).as_bytes())?;
    let mut verdicts = vec![None; instructions.len()];
    for complaint in &complaints {
        if let Some(index) = complaint.line.and_then(|line| line.checked_sub(FIRST_LINE)) {
            verdicts[index].get_or_insert_with(|| complaint.message.clone());
        }
    }
    let stop = complaints.iter().find(|complaint| complaint.is_fatal);
    let is_placed = verdicts.iter().any(Option::is_some);
    match stop.map(|stop| (stop, stop.line.and_then(|line| line.checked_sub(FIRST_LINE)))) {
        Some((_, Some(index))) if index + 1 < instructions.len() => {
            verdicts.truncate(index + 1);
            verdicts.extend(self::verdicts(platform, &instructions[index + 1..])?);
        }
        Some(_) if !is_placed && instructions.len() == 1 => {
            verdicts[0] = Some(complaints[0].message.clone())
        }
        Some(_) if !is_placed => {
            let (first, second) = instructions.split_at(instructions.len() / 2);
            verdicts =
                [self::verdicts(platform, first)?, self::verdicts(platform, second)?].concat();
        }
        _ => {}
    }
    Ok(verdicts)
}

/// The oldest target and version that the table says will do.
fn least_platform(requirement: Requirement) -> Platform {
    let specific = requirement.specific_targets().into_iter().find(|target| target.ends_with('a'));
    let target = specific.unwrap_or_else(|| format!("sm_{}", requirement.least_sm().max(OLDEST.0)));
    let least = target.parse::<Sm>().map_or(0, |sm| sm.least_ptx().number());
    (target, requirement.least_ptx().max(least))
}

fn all_forms() -> Vec<Form> {
    Mnemonic::all().flat_map(Mnemonic::forms).collect()
}

/// Each form on the least platform that has it, where ptxas has that platform at all.
pub fn assemble_all() -> Result {
    let mut batches = BTreeMap::<Platform, Vec<String>>::new();
    for form in all_forms() {
        let variant = form.simplest();
        let (platform, example) =
            (least_platform(variant.requirement()), variant.example().to_string());
        if form
            .removed_in()
            .is_some_and(|(sm, ptx)| sm <= OLDEST.0 && ptx <= platform.1.max(OLDEST.1))
        {
            println!("dropped by ptxas: {form}");
        } else {
            batches.entry(platform).or_default().push(example);
        }
    }
    let mut tally = Tally::default();
    for (platform, batch) in &batches {
        for (instruction, verdict) in batch.iter().zip(verdicts(platform, batch)?) {
            tally.count(
                "accepted by ptxas",
                verdict.is_none(),
                format!("{instruction} {platform:?}: {verdict:?}"),
            );
            let module = Module::read(module(platform, std::slice::from_ref(instruction)))?;
            let printed =
                module.statements().filter_map(|s| s.instruction()).nth(1).map(|i| i.to_string());
            tally.count(
                "read, printed and passed",
                printed == Some(with_distinct_results(instruction)) && errors(&module).is_empty(),
                instruction,
            );
        }
    }
    tally.print();
    Ok(())
}

/// A variant of a random form, on or just below its least platform, and half the time with a mistake.
fn random_case(random: &mut Random, forms: &[Vec<Form>]) -> Option<(Platform, String)> {
    let family = random.choose(forms);
    let form = *random.choose(family);
    let mut modifiers = Vec::new();
    for slot in form.slots() {
        if !slot.is_optional() || random.below(2) == 0 {
            modifiers.push(random.choose(&slot.choices().collect::<Vec<_>>()).0);
        }
    }
    let variant = form.with(&modifiers)?;
    let (mut instruction, mut platform) =
        (variant.example(), least_platform(variant.requirement()));
    let slots: Vec<_> = random.choose(family).slots().collect();
    let strangers: Vec<Modifier> =
        slots.iter().flat_map(|slot| slot.choices()).map(|c| c.0).collect();
    let register = format!("%{}", random.choose(&TYPES));
    let count = instruction.operands().len();
    match random.below(10) {
        0 if !modifiers.is_empty() => drop(modifiers.remove(random.below(modifiers.len()))),
        1 if !modifiers.is_empty() && !strangers.is_empty() => {
            let at = random.below(modifiers.len());
            modifiers[at] = *random.choose(&strangers);
        }
        2 | 3 if count > 0 => {
            let others =
                [Operand::Name(&register), Operand::Name(&register), 1.into(), 1.5f32.into()];
            let new = random.choose(&others).clone();
            match &mut instruction.operands_mut()[random.below(count)] {
                Operand::Vector(lanes) => lanes.fill(new),
                operand => *operand = new,
            }
        }
        4 => instruction = instruction.with_operand(&*register),
        5 if platform.1 > platform.0.parse::<Sm>().ok()?.least_ptx().number()
            && platform.1 % 10 > 0 =>
        {
            platform.1 -= 1
        }
        6 => {
            let sm = random.choose(Sm::ALL);
            platform = (sm.to_string(), if sm.number() == 101 { return None } else { 92 });
        }
        _ => {}
    }
    Some((platform, instruction.renamed(form.mnemonic(), modifiers).to_string()))
}

pub fn variants(mut random: Random, count: usize) -> Result {
    let forms: Vec<Vec<_>> = Mnemonic::all().map(|mnemonic| mnemonic.forms().collect()).collect();
    // Large families come up more often, but not in proportion.
    let forms: Vec<_> =
        forms.iter().flat_map(|family| vec![family.clone(); family.len().isqrt()]).collect();
    let mut batches = BTreeMap::<Platform, Vec<String>>::new();
    for (platform, instruction) in (0..count).filter_map(|_| random_case(&mut random, &forms)) {
        batches.entry(platform).or_default().push(instruction);
    }
    let mut tally = Tally::default();
    for (platform, batch) in &batches {
        for (instruction, theirs) in batch.iter().zip(verdicts(platform, batch)?) {
            let module = Module::read_lenient(module(platform, std::slice::from_ref(instruction)));
            let ours = errors(&module).first().map(|error| error.message().to_owned());
            let claim = if theirs.is_some() { "refused by both" } else { "accepted by both" };
            let case = format!(
                "{instruction} {platform:?}: {}",
                ours.as_ref().or(theirs.as_ref()).map_or("", |m| m)
            );
            tally.count(claim, ours.is_some() == theirs.is_some(), case);
        }
    }
    tally.print();
    Ok(())
}
