//! The tables behind `ptxmc::mc`: the opcodes of every set, one after the other, over shared pools.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Context, Result, bail};
use indexmap::{IndexMap, IndexSet};

use super::names;
use super::pool::{self, ListPool, TextPool};
use crate::tables::opcodes::{self, Opcode};
use crate::tables::style::Style;
use crate::tables::{self, DEFAULT_SET, SETS, split_words};

/// LLVM's flags that the library has a name for. The others concern other targets.
const FLAGS: [(&str, &str); 24] = [
    ("Variadic", "VARIADIC"),
    ("Pseudo", "PSEUDO"),
    ("Meta", "META"),
    ("Return", "RETURN"),
    ("Call", "CALL"),
    ("Barrier", "BARRIER"),
    ("Terminator", "TERMINATOR"),
    ("Branch", "BRANCH"),
    ("IndirectBranch", "INDIRECT_BRANCH"),
    ("MoveImm", "MOVE_IMM"),
    ("MoveReg", "MOVE_REG"),
    ("MayLoad", "MAY_LOAD"),
    ("MayStore", "MAY_STORE"),
    ("NotDuplicable", "NOT_DUPLICABLE"),
    ("UnmodeledSideEffects", "SIDE_EFFECTS"),
    ("Commutable", "COMMUTABLE"),
    ("Rematerializable", "REMATERIALIZABLE"),
    ("CheapAsAMove", "CHEAP_AS_A_MOVE"),
    ("Convergent", "CONVERGENT"),
    ("Texture", "TEXTURE"),
    ("UnifiedTexture", "UNIFIED_TEXTURE"),
    ("SurfaceLoad", "SURFACE_LOAD"),
    ("SurfaceStore", "SURFACE_STORE"),
    ("ImageQuery", "IMAGE_QUERY"),
];

#[derive(Default)]
struct Pools {
    text: TextPool,
    steps: ListPool,
    kinds: ListPool,
    descriptors: IndexMap<String, String>,
    rows: Vec<(String, String)>,
}

pub fn tables() -> Result<String> {
    let mut default = opcodes::read(DEFAULT_SET)?;
    allow_immediates(&mut default)?;
    let mut pools = Pools::default();
    let mut sets = String::new();
    let mut registers = IndexSet::new();
    for set in SETS {
        let mut opcodes = if set == DEFAULT_SET { default.clone() } else { opcodes::read(set)? };
        borrow_descriptors(&mut opcodes, &default);
        let _ = writeln!(sets, "// {set}\n{},", pools.add_set(&opcodes)?);
        registers
            .extend(tables::read(&tables::path(set, "registers"), |[name]| Ok(name.to_owned()))?);
    }
    let descriptors: Vec<_> = pools.descriptors.into_iter().collect();
    Ok([
        "use super::OperandKind::{self, *};\n\
         use super::RegClass::*;\n\
         use super::table::Style::*;\n\
         use super::table::{Descriptor, Row, Set, Step};\n\
         use super::{ModifierKind as K, OpcodeFlags as F};\n"
            .to_owned(),
        spellings()?,
        pool::rows("ROWS", "Row", &pools.rows),
        pool::rows("DESCRIPTORS", "Descriptor", &descriptors),
        pools.kinds.render("KINDS", "OperandKind"),
        pools.steps.render("STEPS", "Step"),
        format!("pub(super) static SETS: [Set; {}] = [\n{sets}];\n", SETS.len()),
        format!(
            "#[cfg(test)]\npub(super) static REGISTERS: &[&str] = &{:?};\n",
            Vec::from_iter(registers)
        ),
        pools.text.render(),
    ]
    .join("\n"))
}

/// Marks with `+imm` each register operand that some pattern fills with an immediate.
fn allow_immediates(opcodes: &mut [Opcode]) -> Result<()> {
    let mut by_name: HashMap<_, _> =
        opcodes.iter_mut().map(|opcode| (opcode.name.as_str(), &mut opcode.descriptor)).collect();
    let immediate_arguments: HashMap<_, Vec<_>> = super::intrinsics::read()?
        .into_iter()
        .map(|[name, _, params, _]| {
            (name, split_words(&params).map(|p| p.contains("ImmArg")).collect())
        })
        .collect();
    tables::read(&tables::path(DEFAULT_SET, "patterns"), |[root, checks, _, name, _, operands]| {
        let Some(Some(descriptor)) = by_name.get_mut(name) else { return Ok(()) };
        // An intrinsic's arguments follow its number, and any chain.
        let first_argument = 1 + usize::from(operands.contains("chain"));
        let is_immediate_argument = |word: &str| {
            let index = word[1..].parse::<usize>().ok()?.checked_sub(first_argument)?;
            immediate_arguments.get(root)?.get(index).copied()
        };
        let mut is_immediate = Vec::new();
        for word in split_words(operands) {
            if word.starts_with("Address") {
                is_immediate.extend([false; 2]);
            } else if let Some(count) = word.split('/').nth(1) {
                is_immediate.truncate(is_immediate.len() - count.parse::<usize>()?);
                is_immediate.push(false);
            } else if word.starts_with('@') {
                let is_checked = checks.contains(&format!("{word}=Target"));
                is_immediate.push(is_checked || is_immediate_argument(word) == Some(true));
            } else {
                is_immediate.push(true);
            }
        }
        for (class, is_immediate) in
            descriptor.operands[descriptor.defs..].iter_mut().zip(is_immediate)
        {
            if is_immediate && class.starts_with('B') && !class.ends_with("+imm") {
                class.push_str("+imm");
            }
        }
        Ok(())
    })
    .map(drop)
}

/// Gives an opcode without a descriptor that of the default set's opcode that it continues.
fn borrow_descriptors(opcodes: &mut [Opcode], default: &[Opcode]) {
    for (old, new) in opcodes::pair_up(default, opcodes) {
        let squeezed = |opcode: &Opcode| opcode.template.as_ref().map(|t| t.squeezed());
        if opcodes[new].descriptor.is_none() && squeezed(&default[old]) == squeezed(&opcodes[new]) {
            opcodes[new].descriptor = default[old].descriptor.clone();
        }
    }
}

impl Pools {
    /// Returns the set's `Set` expression.
    fn add_set(&mut self, opcodes: &[Opcode]) -> Result<String> {
        let first = self.rows.len();
        let readable = names::readable(opcodes);
        let mut by_key = Vec::new();
        for (number, opcode) in opcodes.iter().enumerate() {
            let template = opcode.template.clone().unwrap_or_default();
            let key = names::match_key(&template);
            let steps = template.steps.iter().map(|step| {
                format!("Step({}, {}, {})", style(step.style), step.slot, self.text.add(&step.text))
            });
            let steps = self.steps.add(steps.collect(), &opcode.name);
            let descriptor = self.add_descriptor(opcode).context(opcode.name.clone())?;
            let texts = [&opcode.name, &readable[number], &template.head, &key];
            let [name, alias, head, key_text] = texts.map(|text| self.text.add(text));
            let row = format!("Row({name}, {alias}, {head}, {key_text}, {steps}, {descriptor})");
            self.rows.push((row, opcode.name.clone()));
            by_key.extend(opcode.template.is_some().then_some((key, number)));
        }
        let by_name = (0..).zip(opcodes).map(|(number, opcode)| (opcode.name.clone(), number));
        let by_alias = readable.into_iter().zip(0..).filter(|&(_, n)| opcodes[n].is_anonymous());
        let index = |mut entries: Vec<(String, usize)>| {
            entries.sort();
            pool::numbers(entries.into_iter().map(|(_, number)| first + number))
        };
        Ok(format!(
            "Set {{ rows: {first}..{}, by_name: &{}, by_alias: &{}, by_key: &{} }}",
            self.rows.len(),
            index(by_name.collect()),
            index(by_alias.collect()),
            index(by_key),
        ))
    }

    fn add_descriptor(&mut self, opcode: &Opcode) -> Result<usize> {
        let kinds = self.kinds.add(operand_kinds(opcode)?, &opcode.name);
        let (defs, flags) = opcode.descriptor.as_ref().map_or((0, vec!["UNDESCRIBED"]), |found| {
            let flags =
                FLAGS.iter().filter(|(llvm, _)| found.flags.iter().any(|flag| flag == llvm));
            (found.defs, flags.map(|(_, name)| *name).collect())
        });
        let flags = flags.into_iter().chain(opcode.template.is_none().then_some("UNPRINTABLE"));
        let flags: String = flags.map(|flag| format!(".union(F::{flag})")).collect();
        let entry =
            self.descriptors.entry(format!("Descriptor({defs}, {kinds}, F::empty(){flags})"));
        let index = entry.index();
        entry.or_insert_with(|| opcode.name.clone());
        Ok(index)
    }
}

fn style(style: &Style) -> String {
    let name = style.name;
    if style.is_modifier() { format!("Spelled(Spelling::{name})") } else { name.to_owned() }
}

/// The descriptor's classes, refined by how the template prints each operand.
fn operand_kinds(opcode: &Opcode) -> Result<Vec<String>> {
    let classes = opcode.descriptor.iter().flat_map(|descriptor| &descriptor.operands);
    let kinds = classes.map(|class| match class.as_str() {
        "B1" | "B16" | "B32" | "B64" | "B128" => Ok(format!("Reg({class})")),
        _ if class.ends_with("+imm") => Ok(format!("RegOrImm({})", class.replace("+imm", ""))),
        "SpecialRegs" => Ok("SpecialReg".to_owned()),
        "imm" => Ok("Imm".to_owned()),
        "any" => Ok("Any".to_owned()),
        _ => bail!("unknown register class `{class}`"),
    });
    let mut kinds = kinds.collect::<Result<Vec<_>>>()?;
    let Some(template) = &opcode.template else { return Ok(kinds) };
    kinds.resize(kinds.len().max(template.slots()), "Any".to_owned());
    for step in &template.steps {
        kinds[step.slot] = match step.style.name {
            "Plain" | "RegOrSink" => continue,
            "Address" | "AddressPair" => {
                kinds[step.slot + 1] = "AddressOffset".to_owned();
                "AddressBase"
            }
            "HexU" | "Hex16" | "UsedBytes" | "ParamList" | "Prototype" => "Imm",
            "CvtRounding" | "CvtFtz" | "CvtSat" | "CvtRelu" => "Modifier(K::CvtMode)",
            "FloatCmp" | "IntCmp" | "IntCmpSign" => "Modifier(K::CmpMode)",
            "Ftz" => "Modifier(K::Ftz)",
            "RetList" => "Modifier(K::HasResult)",
            "Ordering" => "Modifier(K::Ordering)",
            "Scope" => "Modifier(K::Scope)",
            "Space" => "Modifier(K::AddressSpace)",
            "Sign" => "Modifier(K::Sign)",
            "Aligned" => "Modifier(K::PtxVersion)",
            "Prmt" => "Modifier(K::PrmtMode)",
            "Reduction" => "Modifier(K::ReductionOp)",
            "CtaGroup" => "Modifier(K::CtaGroup)",
            name => bail!("the style `{name}` has no kind of operand"),
        }
        .to_owned();
    }
    Ok(kinds)
}

/// The enum `Spelling`, and for each variant its texts with a mask of the values that give them.
fn spellings() -> Result<String> {
    let mut styles = IndexMap::<&str, String>::new();
    tables::read(&tables::path(DEFAULT_SET, "modifiers"), |[style, text, values]| {
        let bits = split_words(values).map(|value| Ok(1_u128 << value.parse::<u8>()?));
        let mask = bits.sum::<Result<u128>>()?;
        let choices = styles.entry(Style::named(style)?.name).or_default();
        Ok(writeln!(choices, "                ({text:?}, {mask:#x}),")?)
    })?;
    let variants: String = styles.keys().map(|name| format!("    {name},\n")).collect();
    let all: String = styles.keys().map(|name| format!("        Self::{name},\n")).collect();
    let arm =
        |(name, choices)| format!("            Self::{name} => &[\n{choices}            ],\n");
    let arms: String = styles.iter().map(arm).collect();
    Ok(format!(
        "/// A printer of modifiers.\n#[derive(Clone, Copy, Debug, PartialEq, Eq)]\n\
         pub(super) enum Spelling {{\n{variants}}}\n\n\
         impl Spelling {{\n    \
         pub(super) const ALL: &[Self] = &[\n{all}    ];\n\n    \
         /// Each text, with a bit for each value that prints as it.\n    \
         pub(super) const fn choices(self) -> &'static [(&'static str, u128)] {{\n        \
         match self {{\n{arms}        }}\n    }}\n}}\n"
    ))
}

/// A constant for each opcode of the default set, GlobalISel's aside.
pub fn constants() -> Result<String> {
    let opcodes = opcodes::read(DEFAULT_SET)?;
    let mut text = "#[allow(non_upper_case_globals)]\nimpl super::Opcode {\n".to_owned();
    let mut numbers = HashMap::new();
    for (number, (opcode, name)) in opcodes.iter().zip(names::readable(&opcodes)).enumerate() {
        if numbers.insert(name.clone(), number).is_some() {
            bail!("two opcodes are named {name}");
        }
        let summary = match &opcode.template {
            _ if name.starts_with("G_") => continue,
            Some(template) => format!("`{}`", template.summary()),
            None => "A pseudo-instruction.".to_owned(),
        };
        writeln!(text, "    #[doc = {summary:?}] pub const {name}: Self = Self({number});")?;
    }
    Ok(text + "}\n")
}
