//! The ways in which LLVM prints an operand: one for each printer method and argument.

use anyhow::{Context, Result};

/// One way to print an operand.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Style {
    /// The name in templates, which is also the variant of the library's `Style` or `Spelling`.
    pub name: &'static str,
    /// The method of `NVPTXInstPrinter`.
    pub printer: &'static str,
    /// The method's `Modifier` argument.
    pub argument: &'static str,
    /// For a modifier, the inclusive ranges of values that the method is defined for. They are
    /// listed, not found by sweeping: on others LLVM's behaviour is undefined.
    pub values: &'static [(u8, u8)],
}

const fn style(
    name: &'static str,
    printer: &'static str,
    argument: &'static str,
    values: &'static [(u8, u8)],
) -> Style {
    Style { name, printer, argument, values }
}

const ANY: &[(u8, u8)] = &[(0, 127)];
const INTEGER_COMPARISONS: &[(u8, u8)] = &[(0, 5), (8, 11)];

pub const STYLES: &[Style] = &[
    style("Plain", "printOperand", "", &[]),
    style("Address", "printMemOperand", "", &[]),
    style("AddressPair", "printMemOperand", "add", &[]),
    style("RegOrSink", "printRegisterOrSinkSymbol", "", &[]),
    style("HexU", "printHexu32imm", "", &[]),
    style("Hex16", "printHexUImm<16>", "", &[]),
    style("UsedBytes", "printUsedBytesMaskPragma", "", &[]),
    style("Prototype", "printProtoIdent", "", &[]),
    style("ParamList", "printCallOperand", "ParamList", &[]),
    style("RetList", "printCallOperand", "RetList", &[(0, 1)]),
    style("Ftz", "printFTZFlag", "", ANY),
    style("CvtRounding", "printCvtMode", "base", ANY),
    style("CvtFtz", "printCvtMode", "ftz", ANY),
    style("CvtSat", "printCvtMode", "sat", ANY),
    style("CvtRelu", "printCvtMode", "relu", ANY),
    style("FloatCmp", "printCmpMode", "FCmp", &[(0, 13)]),
    style("IntCmp", "printCmpMode", "ICmp", INTEGER_COMPARISONS),
    style("IntCmpSign", "printCmpMode", "IType", INTEGER_COMPARISONS),
    style("Ordering", "printAtomicCode", "sem", &[(0, 0), (2, 2), (4, 6), (8, 9)]),
    style("Scope", "printAtomicCode", "scope", &[(0, 5)]),
    style("Space", "printAtomicCode", "addsp", &[(0, 1), (3, 5), (7, 7), (101, 101)]),
    style("Sign", "printAtomicCode", "sign", &[(0, 3)]),
    style("Aligned", "printMmaCode", "aligned", ANY),
    style("Prmt", "printPrmtMode", "", &[(0, 6)]),
    style("Reduction", "printTmaReductionMode", "", &[(0, 7)]),
    style("CtaGroup", "printCTAGroup", "", &[(0, 2)]),
];

impl Style {
    pub fn named(name: &str) -> Result<&'static Self> {
        STYLES.iter().find(|s| s.name == name).with_context(|| format!("unknown style `{name}`"))
    }

    pub fn of_call(printer: &str, argument: &str) -> Result<&'static Self> {
        let style = STYLES.iter().find(|s| (s.printer, s.argument) == (printer, argument));
        style.with_context(|| format!("unknown operand printer `{printer}({argument})`"))
    }

    /// Whether the operand selects one of a few spellings.
    pub fn is_modifier(&self) -> bool {
        !self.values.is_empty()
    }

    pub fn valid_values(&self) -> impl Iterator<Item = u8> + use<> {
        self.values.iter().flat_map(|&(first, last)| first..=last)
    }

    /// The number of operands that are printed together.
    pub fn width(&self) -> usize {
        if self.printer == "printMemOperand" { 2 } else { 1 }
    }
}
