//! The printer against output recorded from LLVM's, and the matcher against the printer.

use pretty_assertions::assert_eq;
use ptxmc::mc::{
    CvtMode, Inst, ModifierKind, Opcode, OpcodeFlags, Operand, OperandKind, Reg, RegClass,
    Rounding, Symbol, Tables,
};
use serde_json::Value;

fn printed(inst: &Inst) -> String {
    let mut text = String::new();
    inst.print(&mut text);
    text
}

/// `cargo xtask printer-diff --record` writes the file.
#[test]
fn the_printer_prints_what_llvm_printed() {
    let rows = include_str!("../fixtures/mc/printer.jsonl").lines();
    assert!(rows.clone().count() > 1000);
    for row in rows {
        let row: Value = serde_json::from_str(row).unwrap();
        let operands =
            row["operands"].as_array().unwrap().iter().map(|operand| match operand.as_i64() {
                Some(integer) => integer.into(),
                None => operand.as_str().unwrap().parse().unwrap(),
            });
        let inst = Inst::new(row["opcode"].as_str().unwrap().parse().unwrap(), operands).unwrap();
        assert_eq!(printed(&inst), row["text"], "{row}");
    }
}

/// An instruction of `opcode` whose operands vary with `seed`.
fn sample(opcode: Opcode, seed: usize) -> Inst {
    let operand = |(slot, kind): (usize, &OperandKind)| -> Operand {
        let pick = |values: &[i64]| values[(seed + slot) % values.len()].into();
        match *kind {
            _ if opcode.name() == "CALL_PROTOTYPE" => {
                Symbol::new("prototype_1 : .callprototype ()_ ();").into()
            }
            OperandKind::Reg(class) | OperandKind::RegOrImm(class) => {
                Reg::new(class, slot as u32).into()
            }
            OperandKind::SpecialReg => Reg::env(7).unwrap().into(),
            OperandKind::AddressBase => Reg::new(RegClass::B64, 9).into(),
            OperandKind::AddressOffset => pick(&[0, 8, -4]),
            OperandKind::Modifier(ModifierKind::CvtMode) => pick(&[0, 0x12, 0x65, 0x4a]),
            OperandKind::Modifier(ModifierKind::CmpMode) => pick(&[0, 3, 8, 11]),
            OperandKind::Modifier(ModifierKind::Ordering) => pick(&[0, 2, 6, 9]),
            OperandKind::Modifier(ModifierKind::AddressSpace) => pick(&[0, 3, 7, 101]),
            OperandKind::Modifier(ModifierKind::PtxVersion) => pick(&[60, 70]),
            OperandKind::Modifier(_) => pick(&[0, 1]),
            _ => pick(&[2, 16, 35]),
        }
    };
    Inst::new(opcode, opcode.operands().iter().enumerate().map(operand)).unwrap()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Prints and matches each opcode: as printed, then with white space taken away or added.
fn round_trip(tables: Tables, expected_count: usize) {
    let opcodes: Vec<_> = tables.opcodes().filter(|opcode| opcode.is_printable()).collect();
    assert_eq!(opcodes.len(), expected_count);
    for (seed, opcode) in opcodes.into_iter().enumerate() {
        let text = printed(&sample(opcode, seed));
        let matched = |text: &str| match tables.match_all(text).collect::<Vec<_>>().as_slice() {
            [(_, Ok(inst))] => printed(inst),
            other => panic!("{opcode}: {text:?} gives {other:?}"),
        };
        assert_eq!(matched(&text), text, "{opcode}");
        let respaced = match seed % 2 {
            0 => text.split_whitespace().collect::<Vec<_>>().join(" ").replace(", ", ","),
            _ => text.replace(',', " ,  ").replace('[', " [ ").replace(';', "\t;"),
        };
        assert_eq!(squeezed(&matched(&respaced)), squeezed(&text), "{opcode}");
    }
}

#[test]
fn every_opcode_of_llvm_22_survives_a_round_trip() {
    round_trip(Tables::Llvm22, 6320);
}

#[test]
fn every_opcode_of_the_later_revision_survives_a_round_trip() {
    round_trip(Tables::Llvm23Pre, 6352);
}

#[test]
fn opcodes_are_found_by_either_name() {
    for &tables in Tables::ALL {
        for opcode in tables.opcodes() {
            assert_eq!(tables.opcode(opcode.name()), Some(opcode));
            assert_eq!(tables.opcode(opcode.readable_name()), Some(opcode));
            assert!(!opcode.readable_name().starts_with("anonymous"));
        }
    }
    let shuffle = Opcode::SHFL_SYNC_IDX_B32_rrnnn;
    assert_eq!(
        Tables::Llvm23Pre.opcode(shuffle.readable_name()).unwrap().operands(),
        shuffle.operands()
    );
}

#[test]
fn descriptors_give_results_and_effects() {
    assert_eq!(
        (Opcode::LDV_i32_v4.num_defs(), Opcode::LDV_i32_v4.flags()),
        (4, OpcodeFlags::MAY_LOAD)
    );
    assert!(Opcode::GOTO.flags().contains(OpcodeFlags::BRANCH | OpcodeFlags::BARRIER));
    assert!(Opcode::CALL_UNI.flags().contains(OpcodeFlags::CALL | OpcodeFlags::SIDE_EFFECTS));
}

#[test]
fn construction_checks_count_class_and_modifiers() {
    let r = |number| Operand::Reg(Reg::new(RegClass::B32, number));
    let error = |opcode, operands: &[Operand]| {
        Inst::new(opcode, operands.to_vec()).unwrap_err().to_string()
    };
    assert_eq!(
        error(Opcode::ADD32rr, &[r(1), r(2)]),
        "wrong operand count: `ADD32rr` takes 3, not 2"
    );
    assert_eq!(
        error(Opcode::ADD64ri, &[r(1), r(2), 3.into()]),
        "wrong operand kind: operand 0 of `ADD64ri` must be a .b64 register (%rdN), not `%r1`"
    );
    assert!(error(Opcode::ADD32ri, &[r(1), r(2), r(3)]).contains("must be an immediate"));
    assert!(error(Opcode::PRMT_B32rrr, &[r(1), r(2), r(3), r(4), 9.into()]).contains("a PrmtMode"));
    assert!(
        error(Opcode::CALL_UNI, &[r(1), 0.into(), i64::MAX.into()]).contains("a count of up to")
    );
    assert!(error(Opcode::PHI, &[]).contains("pseudo-instruction"));
    let cvt =
        Inst::new(Opcode::CVT_s32_f32, [r(1), r(2), CvtMode::new(Rounding::Rzi).ftz().into()]);
    assert_eq!(cvt.unwrap().to_string(), "cvt.rzi.ftz.s32.f32 \t%r1, %r2;");
}

#[test]
fn classes_and_then_the_documented_order_choose_an_opcode() {
    for (text, opcode) in [
        ("add.s32 %r1, %r2, 0x10;", Opcode::ADD32ri),
        ("add.s32 sum, a, %r3; // named registers", Opcode::ADD32rr),
        ("ld.global.b32 %rd1, [x-4];", Opcode::LD_i64),
        ("st.global.b32 [%rd1], %r1;", Opcode::ST_i32),
        ("st.global.b64 [%rd1], 5;", Opcode::ST_i64),
        ("mov.b32 %r1, %r2;", Opcode::MOV_B32_r),
        ("mov.u32 %r1, %tid.x;", Opcode::INT_PTX_SREG_TID_x),
        ("shl.b32 %r1, %r2, 3;", Opcode::SHL32_ri),
        ("call.uni (retval0),\nf,\n(\nparam0,\nparam1\n);", Opcode::CALL_UNI),
    ] {
        assert_eq!(text.parse::<Inst>().unwrap().opcode(), opcode, "{text}");
    }
}

#[test]
fn opcodes_known_only_from_their_text_take_any_register() {
    let text = "fma.rn.oob.f16 %rd1, %p2, %r3, %rs4;";
    let opcode = Tables::Llvm23Pre.match_inst(text).unwrap().opcode();
    assert!(opcode.flags().contains(OpcodeFlags::UNDESCRIBED));
    assert!(Tables::Llvm22.match_inst(text).is_err());
    assert!(Tables::Llvm23Pre.match_inst("add.s32 %rd1, %r2, %r3;").is_err());
}

#[test]
fn a_miss_says_why() {
    for (text, reason) in [
        ("addd.s32 %r1, %r2, %r3;", "unknown mnemonic `addd.s32` (nearest: `add.s32`"),
        ("ld.globl.b32 %r1, [%rd1];", "unknown mnemonic `ld.globl.b32` (nearest: `ld."),
        ("cvt.rq.f32.s32 %r1, %r2;", "unknown mnemonic `cvt.rq.f32.s32` (nearest: `cvt."),
        ("add.s32 %r1, %r2;", "wrong operand count: `add.s32` takes 3, not 2"),
        ("add.s32 %r1, %r2, %r3, %r4;", "wrong operand count: `add.s32` takes 3, not 4"),
        ("ret %r1;", "wrong operand count: `ret` takes 0, not 1"),
        ("add.s32;", "wrong operand count: `add.s32` takes 3, not 0"),
        (
            "add.s32 4, %r2, %r3;",
            "wrong operand kind: `add.s32` takes a .b32 register (%rN) where `4` is",
        ),
        ("ld.global.b32 %r1, %rd1;", "wrong operand kind: `ld.global.b32` takes `[` at `%rd1;`"),
        ("add.s32 %r1, %r2, %r3", "expected `;` at the end"),
        ("@%p1 add.s32 %r1, %r2, %r3;", "no opcode has this guard"),
        ("é", "unknown mnemonic `é`"),
        (" ", "expected an instruction"),
    ] {
        let error = text.parse::<Inst>().unwrap_err().to_string();
        assert!(error.starts_with(reason), "{text}: {error}");
    }
}

const MODULE: &str = r#".version 8.0
.global .b8 table[2] = {1, 2};
.extern .func g(.param .b32 g_param_0);
.entry k() // {
{
    .reg .b32 %r<2>;
    .loc 1 2 3
$L_brx_0: .branchtargets
    $L__BB0_1,
    $L__BB0_2;
    brx.idx %r1, $L_brx_0;
$L__BB0_1: { // callseq 0, 0
    .param .b32 param0;
    call.uni g, (param0);
    } // callseq 0
    .pragma "nounroll";
    { .reg .b16 tmp; mov.b32 {tmp, %rs1}, %r1; }
    { unheard.of %r1; }
    .pragma "used_bytes_mask 0xf";
    ld.v2.b32 {%r1, %r0}, [%rd1]; ret;
}
.section .debug_info { .b8 1 }
"#;

#[test]
fn a_module_yields_its_instructions_alone() {
    let found = Tables::default().match_all(MODULE).map(|(span, inst)| {
        format!(
            "{}:{}",
            span.line_column(MODULE.as_bytes()).0,
            inst.map_or("miss", |inst| inst.opcode().name())
        )
    });
    assert_eq!(
        found.collect::<Vec<_>>().join(" "),
        "8:BRX_START 9:BRX_ITEM 10:BRX_END 12:Callseq_Start 13:DECLARE_PARAM_scalar 14:CALL_UNI \
         15:Callseq_End 17:I32toI16H 18:miss 19:LDV_i32_v2 20:Return"
    );
}

#[test]
fn damaged_text_never_panics() {
    for (cut, _) in MODULE.char_indices().step_by(3) {
        for text in
            [&MODULE[..cut], &MODULE[cut..], &format!("{}é{}", &MODULE[..cut], &MODULE[cut..])]
        {
            let within = |(span, _): (ptxmc::Span, _)| text.get(span.start()..span.end()).is_some();
            assert!(Tables::default().match_all(text).all(within));
        }
    }
}
