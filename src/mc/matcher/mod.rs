//! The matcher: text to an opcode and operands, by the templates that the printer uses.
//!
//! The mnemonic is looked up in the set's index of keys, and only the few templates under its
//! keys are run backwards over the text.

mod miss;
mod scan;
mod split;
mod template;

pub use self::split::Matches;
use self::template::Failure;
use super::check::{self, Fit};
use super::inst::Operands;
use super::{Inst, Opcode, OpcodeFlags, Operand, OperandKind, Reg, Tables};
use crate::{Result, Span};

impl Tables {
    /// The instruction that prints as `text`, white space and comments aside.
    ///
    /// Where several opcodes print the same tokens, these preferences decide, in order:
    ///
    /// 1. the fewest operands that only loosely suit their slot, such as a name for a register;
    /// 2. the fewest symbols, so that a special register gets its own opcode;
    /// 3. an opcode that prints the very white space of `text`;
    /// 4. a plain move, or the store that is named after the width that it stores;
    /// 5. LLVM's lowest number.
    ///
    /// Text that could stand for several values of a modifier gets the lowest, and an operand
    /// that is never printed gets 0 or the register numbered 0.
    pub fn match_inst(self, text: &str) -> Result<Inst> {
        self.find_inst(text).ok_or_else(|| {
            let start = text.len() - text.trim_start().len();
            miss::explain(self, text, true).at(Span::new(start, text.trim_end().len()))
        })
    }

    /// Like [`Self::match_inst`], but does not take the time to explain a miss.
    pub fn find_inst(self, text: &str) -> Option<Inst> {
        let attempt = |canonical: &str| self.best_match(canonical, text.trim());
        // A few templates have a comment of their own.
        let has_comment = text.contains('/');
        attempt(&scan::canonical(text)).or_else(|| {
            has_comment.then(|| attempt(&scan::canonical(&scan::without_comments(text)))).flatten()
        })
    }

    /// Matches each instruction of a PTX module, or of a text that has only instructions.
    pub fn match_all(self, source: &str) -> Matches<'_> {
        Matches::new(self, source)
    }

    fn best_match(self, canonical: &str, verbatim: &str) -> Option<Inst> {
        let fits =
            |opcode| Some(Inst::new_unchecked(opcode, attempt(opcode, canonical, verbatim).ok()?));
        let mut fitting = self.candidates(canonical).filter_map(fits).peekable();
        let first = fitting.next()?;
        if fitting.peek().is_none() {
            return Some(first);
        }
        fitting.chain([first]).min_by_key(|inst| rank(inst, verbatim))
    }

    /// The opcodes under one key. `xtask/src/generate/names.rs` defines keys.
    fn with_key(self, key: &str) -> &'static [u16] {
        let index = self.set().by_key;
        let rest = &index[index.partition_point(|&row| Opcode(row).row().key() < key)..];
        &rest[..rest.iter().take_while(|&&row| Opcode(row).row().key() == key).count()]
    }

    fn candidates(self, canonical: &str) -> impl Iterator<Item = Opcode> + use<> {
        let mnemonic = scan::mnemonic(canonical).replace(".aligned", "");
        let root = mnemonic.split('.').next().unwrap_or_default();
        let last = mnemonic.rsplit('.').next().unwrap_or_default();
        let keys = [&mnemonic, &format!("{root}*{last}"), &format!("{root}*")];
        let mut found = keys.map(|key| self.with_key(key));
        if found.iter().all(|rows| rows.is_empty()) {
            found[0] = self.with_key("*");
        }
        found.into_iter().flatten().map(|&row| Opcode(row))
    }
}

/// The operands with which `opcode` prints the text, if they suit it.
fn attempt(opcode: Opcode, canonical: &str, verbatim: &str) -> Result<Operands, Failure> {
    let operands = template::read(opcode, canonical, verbatim)?;
    let mut steps = opcode.row().steps().iter();
    match steps.find(|step| check::fit(opcode, step, &operands[step.slot()]) == Fit::Wrong) {
        Some(step) => Err(Failure::Kind { step, found: operands[step.slot()].clone() }),
        None => Ok(operands),
    }
}

/// Lower is better: see [`Tables::match_inst`].
fn rank(inst: &Inst, verbatim: &str) -> impl Ord + use<> {
    let (opcode, operands) = (inst.opcode(), inst.operands());
    let fits =
        opcode.row().steps().iter().map(|step| check::fit(opcode, step, &operands[step.slot()]));
    let is_move = opcode.flags().intersects(OpcodeFlags::MOVE_REG | OpcodeFlags::MOVE_IMM);
    (
        fits.filter(|&fit| fit == Fit::Loose).count(),
        operands.iter().filter_map(Operand::as_symbol).count(),
        inst.to_string().trim() != verbatim,
        !is_move && !is_named_after_width(inst),
        opcode,
    )
}

/// Stores take any value in LLVM's descriptors, so only their names tell `ST_i16` from `ST_i32`.
fn is_named_after_width(inst: &Inst) -> bool {
    let Some((_, suffix)) = inst.opcode().name().split_once("_i") else { return false };
    let width = || {
        let slot = inst.opcode().operands().iter().position(|kind| *kind == OperandKind::Imm)?;
        inst.operands()[slot].as_imm()
    };
    let class = inst.operands().first().and_then(Operand::as_reg).and_then(Reg::class);
    let bits = class.map(|class| class.bits().into()).or_else(width);
    bits.is_some_and(|bits: i64| suffix.starts_with(&bits.max(16).to_string()))
}
