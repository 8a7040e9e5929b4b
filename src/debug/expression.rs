//! `!DIExpression`: how a variable is computed from where it is.

use std::fmt;

use smallvec::SmallVec;

use crate::ir::{Context, Field, LLVM_OPERATIONS, Md, MdId};

/// Operation codes: DWARF's, and LLVM's own above them.
pub(crate) mod op {
    pub(crate) const CONSTU: u64 = gimli::DW_OP_constu.0 as u64;
    pub(crate) const CONSTS: u64 = gimli::DW_OP_consts.0 as u64;
    pub(crate) const DEREF: u64 = gimli::DW_OP_deref.0 as u64;
    pub(crate) const DEREF_SIZE: u64 = gimli::DW_OP_deref_size.0 as u64;
    pub(crate) const MINUS: u64 = gimli::DW_OP_minus.0 as u64;
    pub(crate) const PLUS: u64 = gimli::DW_OP_plus.0 as u64;
    pub(crate) const PLUS_UCONST: u64 = gimli::DW_OP_plus_uconst.0 as u64;
    pub(crate) const STACK_VALUE: u64 = gimli::DW_OP_stack_value.0 as u64;
    pub(crate) const SWAP: u64 = gimli::DW_OP_swap.0 as u64;
    pub(crate) const XDEREF: u64 = gimli::DW_OP_xderef.0 as u64;
    pub(crate) const FRAGMENT: u64 = 0x1000;
    pub(crate) const CONVERT: u64 = 0x1001;
}

fn describe(code: u64) -> (&'static str, usize) {
    if let Some(&known) =
        code.checked_sub(op::FRAGMENT).and_then(|index| LLVM_OPERATIONS.get(index as usize))
    {
        return known;
    }
    let name = gimli::DwOp(code as u8).static_string().unwrap_or("");
    (name, matches!(code, op::CONSTU | op::CONSTS | op::DEREF_SIZE | op::PLUS_UCONST).into())
}

/// Some of the bits of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Fragment {
    pub(crate) offset: u64,
    pub(crate) bits: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Expression {
    /// Each operation, followed by its operands.
    words: SmallVec<[u64; 2]>,
    /// The part of the variable that is described; `None` for all of it.
    pub(crate) fragment: Option<Fragment>,
}

impl Expression {
    pub(crate) fn read(cx: &Context, node: Option<MdId>) -> Self {
        let Some(Md::Expression(fields)) = node.map(|node| &cx[node]) else {
            return Self::default();
        };
        let word = |&field: &Field| {
            let llvm = |name| {
                LLVM_OPERATIONS.iter().zip(op::FRAGMENT..).find(|(known, _)| known.0 == &cx[name])
            };
            match field {
                Field::Int(value) => Some(value as u64),
                Field::Keyword(name) if cx[name].starts_with("DW_OP_LLVM") => Some(llvm(name)?.1),
                _ => super::constant(field, cx, |code| gimli::DwOp(code as u8).static_string())
                    .or_else(|| {
                        super::constant(field, cx, |code| gimli::DwAte(code as u8).static_string())
                    }),
            }
        };
        let mut expression = Self {
            words: fields.iter().map(|field| word(field).unwrap_or(0)).collect(),
            fragment: None,
        };
        if let Some((op::FRAGMENT, &[offset, bits])) = expression.operations().last() {
            expression.fragment = Some(Fragment { offset, bits });
            expression.words.truncate(expression.words.len() - 3);
        }
        expression
    }

    /// Each operation with its operands, without the fragment.
    pub(crate) fn operations(&self) -> impl Iterator<Item = (u64, &[u64])> + Clone {
        let mut rest = &self.words[..];
        std::iter::from_fn(move || {
            let (&code, after) = rest.split_first()?;
            let operands;
            (operands, rest) = after.split_at_checked(describe(code).1)?;
            Some((code, operands))
        })
    }

    pub(crate) fn words(&self) -> &[u64] {
        &self.words
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.words.is_empty() && self.fragment.is_none()
    }

    /// It computes a value, rather than naming a place.
    pub(crate) fn is_computed(&self) -> bool {
        self.operations().any(|(code, _)| code == op::STACK_VALUE)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let before = |a: Fragment, b: Fragment| a.offset.saturating_add(a.bits) <= b.offset;
        self.fragment.zip(other.fragment).is_none_or(|(a, b)| !before(a, b) && !before(b, a))
    }

    /// For a variable whose value is gone.
    pub(crate) fn undefined(&self) -> Self {
        Self { words: SmallVec::new(), fragment: self.fragment }
    }

    /// With `first` done to the location beforehand. `computes` says that this gives a value.
    pub(crate) fn after(&self, first: &[u64], computes: bool) -> Self {
        let mut words: SmallVec<[u64; 2]> = first.iter().chain(&self.words).copied().collect();
        words.extend(
            (computes && !first.is_empty() && !self.is_computed()).then_some(op::STACK_VALUE),
        );
        Self { words, fragment: self.fragment }
    }

    /// The operations that add `offset`.
    pub(crate) fn adding(offset: i64) -> SmallVec<[u64; 4]> {
        match offset {
            0 => SmallVec::new(),
            1.. => SmallVec::from_slice(&[op::PLUS_UCONST, offset as u64]),
            _ => SmallVec::from_slice(&[op::CONSTU, offset.unsigned_abs(), op::MINUS]),
        }
    }

    /// For one register of several. Carries between them cannot be described.
    /// LLVM: `createFragmentExpression`.
    pub(crate) fn part(&self, offset: u64, bits: u64) -> Option<Self> {
        use gimli::{DW_OP_minus, DW_OP_plus, DW_OP_plus_uconst, DW_OP_shl, DW_OP_shr, DW_OP_shra};
        let carrying =
            [DW_OP_minus, DW_OP_plus, DW_OP_plus_uconst, DW_OP_shl, DW_OP_shr, DW_OP_shra];
        let carries =
            self.operations().any(|(code, _)| carrying.iter().any(|op| code == u64::from(op.0)));
        let outer = self.fragment.unwrap_or(Fragment { offset: 0, bits: u64::MAX });
        let fragment = Some(Fragment { offset: outer.offset.saturating_add(offset), bits });
        (!(carries && self.is_computed()) && offset + bits <= outer.bits)
            .then(|| Self { words: self.words.clone(), fragment })
    }

    /// Takes off the operations by which clang names an address space. LLVM: `extractAddressClass`.
    pub(crate) fn take_address_class(&mut self) -> Option<u64> {
        let [op::CONSTU, class, op::SWAP, op::XDEREF, ..] = *self.words else { return None };
        self.words.drain(..4);
        Some(class)
    }
}

/// As in llc's `DEBUG_VALUE` comments.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fragment = self.fragment.map(|fragment| [fragment.offset, fragment.bits]);
        let fragment = fragment.as_ref().map(|operands| (op::FRAGMENT, &operands[..]));
        for (index, (code, operands)) in self.operations().chain(fragment).enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { ", " }, describe(code).0)?;
            operands.iter().try_for_each(|operand| write!(f, " {operand}"))?;
        }
        Ok(())
    }
}
