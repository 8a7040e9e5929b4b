//! Encodes DWARF location expressions. LLVM: `DwarfExpression`.

use gimli::DwOp;

use super::history::Described;
use super::{
    Label,
    entry::{signed_leb, unsigned_leb},
};
use crate::debug::{Expression, op};
use crate::entity::EntityVec;
use crate::machine::{Operand, VReg};
use crate::mc::Reg;

/// One part of an expression, kept apart so that a location list can comment on it.
#[derive(Clone)]
pub(super) enum Piece {
    Op(DwOp),
    Unsigned(u64),
    Signed(i64),
    Byte(u8),
    /// The address of a symbol.
    Address(String),
}

impl Piece {
    /// Empty for an address.
    pub(super) fn bytes(&self) -> Vec<u8> {
        match *self {
            Self::Op(op) => vec![op.0],
            Self::Unsigned(value) => unsigned_leb(value),
            Self::Signed(value) => signed_leb(value),
            Self::Byte(byte) => vec![byte],
            Self::Address(_) => Vec::new(),
        }
    }
}

/// The stretches of code over which a variable is in different places.
pub(super) type LocationList = Vec<(Label, Label, Vec<Piece>)>;

/// How an integer constant is to be read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Boolean,
    Signed,
    Unsigned,
}

#[derive(Default)]
pub(super) struct Encoder {
    pub(super) pieces: Vec<Piece>,
    /// How many bits of the variable have been described.
    described: u64,
}

/// A PTX register's DWARF number is its name, read as a big-endian integer.
fn register_number(reg: Reg) -> u64 {
    reg.to_string().bytes().fold(0, |number, byte| number << 8 | u64::from(byte))
}

impl Encoder {
    fn op(&mut self, op: DwOp) {
        self.pieces.push(Piece::Op(op));
    }

    fn piece(&mut self, bits: u64) {
        match bits {
            0 => {}
            _ if bits.is_multiple_of(8) => {
                self.pieces.extend([Piece::Op(gimli::DW_OP_piece), Piece::Unsigned(bits / 8)])
            }
            _ => self.pieces.extend([
                Piece::Op(gimli::DW_OP_bit_piece),
                Piece::Unsigned(bits),
                Piece::Unsigned(0),
            ]),
        }
        self.described = self.described.saturating_add(bits);
    }

    fn unsigned(&mut self, value: u64) {
        match value {
            0..32 => self.op(DwOp(gimli::DW_OP_lit0.0 + value as u8)),
            u64::MAX => self.pieces.extend([gimli::DW_OP_lit0, gimli::DW_OP_not].map(Piece::Op)),
            _ => self.pieces.extend([Piece::Op(gimli::DW_OP_constu), Piece::Unsigned(value)]),
        }
    }

    /// Leaves the bits before an expression's fragment undescribed.
    fn skip_to(&mut self, expression: &Expression) {
        self.piece(
            expression
                .fragment
                .map_or(0, |fragment| fragment.offset.saturating_sub(self.described)),
        );
    }

    /// A variable at the address of `symbol`.
    pub(super) fn symbol(&mut self, symbol: String, expression: &Expression) {
        self.skip_to(expression);
        self.pieces.extend([Piece::Op(gimli::DW_OP_addr), Piece::Address(symbol)]);
        self.operations(expression.clone(), &mut |_, _, _| None);
    }

    /// A variable in a register, or with a constant value. Returns false if DWARF 2 cannot say it.
    pub(super) fn value(
        &mut self,
        (value, operands): &Described,
        registers: &EntityVec<VReg, Reg>,
        encoding: Encoding,
    ) -> bool {
        let expression = &value.expression;
        self.skip_to(expression);
        let mut push = |encoder: &mut Self, index: u64, rest: &Expression| {
            let reg = match *operands.get(index as usize)? {
                Operand::Use(reg) => registers[reg],
                // cuda-gdb knows the depot only by its generic address.
                Operand::Physical(_) => Reg::SP,
                _ if value.wide_constant.is_some() => return Some(rest.clone()),
                constant => return encoder.constant(constant, encoding).map(|()| rest.clone()),
            };
            encoder.register(reg, rest, value.is_indirect)
        };
        let rest = if value.is_list { Some(expression.clone()) } else { push(self, 0, expression) };
        rest.and_then(|rest| self.operations(rest, &mut push)).is_some()
    }

    fn constant(&mut self, constant: Operand, encoding: Encoding) -> Option<()> {
        match (constant, encoding) {
            (Operand::Imm(value), Encoding::Boolean) => self.unsigned((value != 0).into()),
            (Operand::Imm(value), Encoding::Signed) => {
                self.pieces.extend([Piece::Op(gimli::DW_OP_consts), Piece::Signed(value)])
            }
            (Operand::Imm(value), _) => self.unsigned(value as u64),
            (Operand::Float(_, bits), _) => self.unsigned(bits),
            _ => return None,
        }
        Some(())
    }

    /// Names a register, and gives those of the operations `next` that are still to be done.
    /// LLVM: `addMachineRegExpression`.
    fn register(&mut self, reg: Reg, next: &Expression, is_indirect: bool) -> Option<Expression> {
        let number = Piece::Unsigned(register_number(reg));
        let small = |offset: u64| offset <= i32::MAX as u64;
        let (offset, rest) = match *next.words() {
            [] if !is_indirect => {
                self.pieces.extend([Piece::Op(gimli::DW_OP_regx), number]);
                return Some(next.clone());
            }
            _ if next.is_computed() => return None,
            [op::PLUS_UCONST, offset, ref rest @ ..]
            | [op::CONSTU, offset, op::PLUS, ref rest @ ..]
                if small(offset) =>
            {
                (offset as i64, rest)
            }
            [op::CONSTU, offset, op::MINUS, ref rest @ ..] if small(offset) => {
                (-(offset as i64), rest)
            }
            ref rest => (0, rest),
        };
        self.pieces.extend([Piece::Op(gimli::DW_OP_bregx), number, Piece::Signed(offset)]);
        // A location implies its last dereference, unless it is known to be one already.
        let rest = Expression::new(rest, next.fragment);
        let is_implied =
            !is_indirect && rest.operations().last().is_some_and(|last| last.0 == op::DEREF);
        Some(Expression::new(
            &rest.words()[..rest.words().len() - usize::from(is_implied)],
            rest.fragment,
        ))
    }

    /// Encodes `rest`. `push` does so for an operand of a list, and takes what it can of the rest.
    fn operations(
        &mut self,
        mut rest: Expression,
        push: &mut dyn FnMut(&mut Self, u64, &Expression) -> Option<Expression>,
    ) -> Option<()> {
        let mut converted_from = None;
        while let Some((code, operands)) = rest.clone().operations().next() {
            rest = Expression::new(&rest.words()[1 + operands.len()..], rest.fragment);
            match (code, operands) {
                (op::ARG, &[index]) => rest = push(self, index, &rest)?,
                (op::CONSTU, &[value]) => self.unsigned(value),
                (op::CONSTS, &[value]) => self
                    .pieces
                    .extend([Piece::Op(gimli::DW_OP_consts), Piece::Signed(value as i64)]),
                (op::PLUS_UCONST, &[value]) => self
                    .pieces
                    .extend([Piece::Op(gimli::DW_OP_plus_uconst), Piece::Unsigned(value)]),
                (op::DEREF_SIZE, &[size]) => self
                    .pieces
                    .extend([Piece::Op(gimli::DW_OP_deref_size), Piece::Byte(size as u8)]),
                (op::CONVERT, &[bits, encoding]) => match converted_from
                    .take()
                    .filter(|&from| from < bits)
                {
                    Some(from) => self.extend(from, encoding == u64::from(gimli::DW_ATE_signed.0)),
                    None => converted_from = Some(bits),
                },
                // DWARF 2 has no way to mark a value.
                (op::STACK_VALUE | op::FRAGMENT.., _) => {}
                _ => self.op(DwOp(code as u8)),
            }
        }
        self.piece(rest.fragment.map_or(0, |fragment| fragment.bits));
        Some(())
    }

    /// Widens the value on the stack from `bits` bits, without DWARF 5's typed operations.
    fn extend(&mut self, bits: u64, is_signed: bool) {
        use gimli::{
            DW_OP_and, DW_OP_constu, DW_OP_dup, DW_OP_lit0, DW_OP_mul, DW_OP_not, DW_OP_or,
            DW_OP_shl, DW_OP_shr,
        };
        let constant = |value| [Piece::Op(DW_OP_constu), Piece::Unsigned(value)];
        if is_signed {
            self.op(DW_OP_dup);
            self.pieces.extend(constant(bits.saturating_sub(1)));
            self.pieces.extend([DW_OP_shr, DW_OP_lit0, DW_OP_not, DW_OP_mul].map(Piece::Op));
            self.pieces
                .extend(constant(bits).into_iter().chain([DW_OP_shl, DW_OP_or].map(Piece::Op)));
        } else {
            self.pieces.extend(constant(crate::num::low_mask(bits.min(64) as u32) as u64));
            self.op(DW_OP_and);
        }
    }
}
