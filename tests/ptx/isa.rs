//! The table of forms.

use ptxmc::ptx::isa::{Form, Mnemonic, Modifier};
use ptxmc::ptx::{Instruction, Module};
use ptxmc::target::Target;

const TYPES: &str = "pred b8 b16 b32 b64 b128 u16 u32 u64 s16 s32 s64 f16 f16x2 f32 f64";

#[test]
fn every_form_is_built_printed_read_and_passed() {
    for form in Mnemonic::all().flat_map(Mnemonic::forms) {
        let variant = form.simplest();
        let (example, needs) = (variant.example(), variant.requirement());
        let (target, ptx) = match form.removed_in() {
            Some((_, removed)) => (format!("sm_{}", needs.least_sm()), removed - 1),
            None => (needs.specific_targets().pop().unwrap_or("sm_121".into()), 92),
        };
        let text = example.to_string();
        let used = TYPES.split(' ').filter(|ty| text.contains(&format!("%{ty}")));
        let registers: String = used.map(|ty| format!(".reg .{ty} %{ty};")).collect();
        let targets = if text.contains("targets") { "targets: .branchtargets label;" } else { "" };
        let header = format!(".version {}.{} .target {target}", ptx / 10, ptx % 10);
        let source = format!("{header} .func function {{ {registers} {targets} label: {text} }}");
        let module = Module::read(source).unwrap();
        assert_eq!(module.check(), [], "{module}");
        let read = module.statements().find_map(|statement| statement.instruction()).unwrap();
        assert_eq!(read, example);
        assert!(
            read.modifiers().eq(variant.modifiers()) && read.forms().any(|own| own == form),
            "{text}"
        );
    }
}

#[test]
fn only_types_spaces_and_layouts_have_an_order() {
    use Modifier::{F32, Rn, S32};
    let fits =
        |modifiers: &[Modifier]| Mnemonic::Cvt.forms().any(|form| form.with(modifiers).is_some());
    assert!(fits(&[Rn, F32, S32]) && fits(&[F32, S32, Rn]));
    assert!(!fits(&[Rn, S32, F32]) && !fits(&[F32, S32]) && !fits(&[Rn, Rn, F32, S32]));
}

#[test]
fn a_requirement_is_held_against_a_target() {
    let needs = Form::search("wgmma.fence")[0].requirement();
    let meets = |cpu| needs.is_met_by(Target::new(str::parse(cpu).unwrap()));
    assert!(meets("sm_90a") && !meets("sm_90") && !meets("sm_100a"));
}

#[test]
fn an_instruction_that_llvm_has_gives_its_opcode() {
    let add =
        Instruction::new(Mnemonic::Add, [Modifier::S32]).with_operand("%r1").with_operand("%r2");
    assert_eq!(add.clone().with_operand(4).to_mc().unwrap().opcode().name(), "ADD32ri");
    assert_eq!(add.renamed(Mnemonic::Cnot, [Modifier::B32]).to_mc(), None);
}
