//! `ptxmc isa` for an NVVM intrinsic: its signature, its targets and its instructions.

use ptxmc::ir::{Nvvm, NvvmParam, NvvmStatus};
use ptxmc::target::{Sm, Target};

/// `None` if no release of LLVM that ptxmc knows has the name.
pub fn describe(name: &str) -> Option<String> {
    Some(match Nvvm::status(name)? {
        NvvmStatus::Current(intrinsic) => current(intrinsic),
        NvvmStatus::Upgraded(successor) => format!("{name}\n    becomes  {successor}\n"),
        _ => format!("{name}\n    removed  from LLVM, without a successor\n"),
    })
}

fn current(intrinsic: Nvvm) -> String {
    let list = |params: &[NvvmParam]| {
        params.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    };
    let result = match intrinsic.results() {
        [] => "void".to_owned(),
        [only] => only.ty().to_string(),
        several => format!("{{ {} }}", list(several)),
    };
    let mut text = format!("{result} @{intrinsic}({})\n", list(intrinsic.params()));
    text += &format!("    needs    {}\n", needs(&intrinsic.targets()));
    text.extend(intrinsic.opcodes().iter().map(|opcode| format!("    opcode   {opcode}\n")));
    text
}

fn needs(targets: &[Target]) -> String {
    let Some(first) = targets.first() else {
        return "an instruction that LLVM 22 lacks".to_owned();
    };
    if targets.len() == Sm::ALL.len() - first.sm().index() {
        return format!("{} or later, PTX {}", first.sm(), first.ptx());
    }
    let each = targets.iter().map(|target| format!("{} (PTX {})", target.sm(), target.ptx()));
    each.collect::<Vec<_>>().join(", ")
}
