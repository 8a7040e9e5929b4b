//! `opcodes.tsv`: a row for each opcode, in the order of LLVM's numbers.

use std::collections::{HashMap, VecDeque};

use anyhow::Result;

use super::template::Template;
use super::{join_words, split_words};

pub const COLUMNS: &str = "name, results, operands, flags, template (`-`: none; `?`: unknown)";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub name: String,
    /// An assembly writer's source has no descriptors.
    pub descriptor: Option<Descriptor>,
    /// Absent for pseudo-instructions that cannot be printed.
    pub template: Option<Template>,
}

/// LLVM: `MCInstrDesc`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Descriptor {
    pub defs: usize,
    /// For each operand, its register class, `imm` or `any`.
    pub operands: Vec<String>,
    pub flags: Vec<String>,
}

impl Opcode {
    /// Whether TableGen made the name up, so that it changes with every release.
    pub fn is_anonymous(&self) -> bool {
        self.name.starts_with("anonymous_")
    }

    pub fn row(&self) -> String {
        let descriptor = self.descriptor.as_ref().map_or("?\t?\t?".to_owned(), |descriptor| {
            let (defs, uses) = descriptor.operands.split_at(descriptor.defs);
            [defs, uses, &descriptor.flags].map(join_words).join("\t")
        });
        let template = self.template.as_ref().map_or("-".to_owned(), Template::to_string);
        format!("{}\t{descriptor}\t{template}", self.name)
    }
}

pub fn read(set: &str) -> Result<Vec<Opcode>> {
    super::read(&super::path(set, "opcodes"), |[name, defs, uses, flags, template]| {
        let descriptor = (defs != "?").then(|| Descriptor {
            defs: split_words(defs).count(),
            operands: split_words(defs).chain(split_words(uses)).map(str::to_owned).collect(),
            flags: split_words(flags).map(str::to_owned).collect(),
        });
        let template = (template != "-").then(|| template.parse()).transpose()?;
        Ok(Opcode { name: name.to_owned(), descriptor, template })
    })
}

/// The indices of the opcodes of `old` and `new` that are the same opcode: those of one name, and
/// anonymous ones with one template up to white space, in order.
pub fn pair_up(old: &[Opcode], new: &[Opcode]) -> Vec<(usize, usize)> {
    let identity = |opcode: &Opcode| match &opcode.template {
        Some(template) if opcode.is_anonymous() => template.squeezed().to_string(),
        _ => opcode.name.clone(),
    };
    let mut unpaired = HashMap::<_, VecDeque<_>>::new();
    for (index, opcode) in old.iter().enumerate() {
        unpaired.entry(identity(opcode)).or_default().push_back(index);
    }
    let pair = |(index, opcode)| Some((unpaired.get_mut(&identity(opcode))?.pop_front()?, index));
    new.iter().enumerate().filter_map(pair).collect()
}
