//! `ptxmc isa`: the forms of an instruction, or the signature of an intrinsic.

use ptxmc::ptx::isa::{Form, Mnemonic, Requirement};

use crate::Command;
use crate::arguments::Arguments;
use crate::io::{self, Failure, Outcome};

pub const COMMAND: Command = Command {
    name: "isa",
    usage: "[NAME]",
    summary: "Show the forms, operands and required versions of an instruction or intrinsic",
    details: "\
NAME is an instruction with any modifiers (`ld.global.nc`), the start of several (`mbarrier`),
or an intrinsic (`llvm.nvvm.shfl.sync.down.i32`). Without one, every mnemonic is listed.

In a form, `{...}` is optional and `(a|b)` is a choice. `type` is the type that was chosen,
and `*n` is a vector whose length the modifiers decide.
",
    run,
};

fn run(arguments: &[String]) -> Outcome {
    let arguments = Arguments::parse(arguments, &[], &[])?;
    if arguments.operands.is_empty() {
        return io::print(
            Mnemonic::all().map(|mnemonic| format!("{mnemonic}\n")).collect::<String>(),
        );
    }
    let [name] = arguments.exactly("one name")?;
    if let Some(text) = crate::isa_intrinsic::describe(name) {
        return io::print(text);
    }
    let forms = Form::search(name);
    if forms.is_empty() {
        let hint = "`ptxmc isa` lists the instructions";
        return Err(Failure::Input(format!("error: nothing is called `{name}`; {hint}")));
    }
    io::print(forms.into_iter().map(describe).collect::<Vec<_>>().join("\n"))
}

fn describe(form: Form) -> String {
    let base = form.requirement();
    let mut text = format!("{form}\n    needs    {base}\n");
    let raises = |own: Requirement| {
        own.least_sm() > base.least_sm()
            || own.least_ptx() > base.least_ptx()
            || !own.specific_targets().is_empty()
    };
    let mut choices: Vec<_> =
        form.slots().flat_map(|slot| slot.choices()).filter(|c| raises(c.1)).collect();
    choices.dedup();
    for group in choices.chunk_by(|a, b| a.1 == b.1) {
        let names: Vec<_> = group.iter().map(|choice| choice.0.to_string()).collect();
        text += &format!("             {} for {}\n", group[0].1.and(base), names.join(" "));
    }
    if let Some((sm, ptx)) = form.removed_in() {
        text += &format!("    removed  from sm_{sm} with PTX {}.{}\n", ptx / 10, ptx % 10);
    }
    text + &format!("    example  {}\n", form.simplest().example()).replace('\t', "")
}
