//! `!DIExpression`: how a variable is computed from where it is.

use std::fmt;

use smallvec::SmallVec;

use crate::ir::{Context, Field, LLVM_OPERATIONS, Md, MdId};

/// Operation codes: DWARF's, and LLVM's own above them.
pub(crate) mod op {
    macro_rules! codes {
        ($($name:ident $code:ident)*) => {$(pub(crate) const $name: u64 = gimli::$code.0 as u64;)*};
    }

    codes! {
        CONSTU DW_OP_constu  CONSTS DW_OP_consts  LIT0 DW_OP_lit0  LIT31 DW_OP_lit31
        DEREF DW_OP_deref  DEREF_SIZE DW_OP_deref_size  XDEREF DW_OP_xderef  SWAP DW_OP_swap
        PLUS DW_OP_plus  PLUS_UCONST DW_OP_plus_uconst  MINUS DW_OP_minus  MUL DW_OP_mul
        DIV DW_OP_div  SHL DW_OP_shl  SHR DW_OP_shr  SHRA DW_OP_shra  STACK_VALUE DW_OP_stack_value
    }
    pub(crate) const FRAGMENT: u64 = 0x1000;
    pub(crate) const CONVERT: u64 = 0x1001;
    /// Pushes one of several operands.
    pub(crate) const ARG: u64 = 0x1005;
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

impl Fragment {
    pub(crate) fn end(self) -> u64 {
        self.offset.saturating_add(self.bits)
    }
}

impl Expression {
    pub(crate) fn new(words: &[u64], fragment: Option<Fragment>) -> Self {
        Self { words: words.into(), fragment }
    }

    /// A new node with this expression.
    pub(crate) fn write(&self, cx: &mut Context) -> MdId {
        let mut fields = Vec::new();
        self.with_fragment(|code, operands| {
            fields.push(Field::Keyword(cx.symbol(describe(code).0)));
            fields.extend(operands.iter().map(|&operand| Field::UInt(operand)));
        });
        cx.add_md(Md::Expression(fields.into()))
    }

    fn with_fragment(&self, mut visit: impl FnMut(u64, &[u64])) {
        self.operations().for_each(|(code, operands)| visit(code, operands));
        self.fragment.inspect(|fragment| visit(op::FRAGMENT, &[fragment.offset, fragment.bits]));
    }

    pub(crate) fn read(cx: &Context, node: Option<MdId>) -> Self {
        let Some(Md::Expression(fields)) = node.map(|node| &cx[node]) else {
            return Self::default();
        };
        let word = |&field: &Field| match field {
            Field::Int(value) => Some(value as u64),
            _ => super::constant(field, cx),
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

    /// It does nothing to its operands.
    pub(crate) fn is_plain(&self) -> bool {
        self.operations().all(|(code, _)| code == op::ARG)
    }

    /// It computes a value, rather than naming a place.
    pub(crate) fn is_computed(&self) -> bool {
        self.operations().any(|(code, _)| code == op::STACK_VALUE)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.fragment
            .zip(other.fragment)
            .is_none_or(|(a, b)| a.offset < b.end() && b.offset < a.end())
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

    /// How many operands it names; none unless it is for a list.
    pub(crate) fn operand_count(&self) -> u64 {
        let named = self.operations().filter(|(code, _)| *code == op::ARG);
        named.map(|(_, index)| index[0].saturating_add(1)).max().unwrap_or(0)
    }

    /// Like [`Self::after`], for one operand of a list. LLVM: `appendOpsToArg`.
    pub(crate) fn on_operand(&self, index: usize, first: &[u64], computes: bool) -> Self {
        if self.operand_count() == 0 {
            return self.after(first, computes);
        }
        let mut words = SmallVec::new();
        for (code, operands) in self.operations() {
            words.push(code);
            words.extend_from_slice(operands);
            if code == op::ARG && operands == [index as u64] {
                words.extend_from_slice(first);
            }
        }
        words.extend((computes && !self.is_computed()).then_some(op::STACK_VALUE));
        Self { words, fragment: self.fragment }
    }

    /// With an `earlier` operand in the place of one that is taken off the list.
    pub(crate) fn without_operand(&self, gone: u64, earlier: u64) -> Self {
        let mut words = SmallVec::new();
        for (code, operands) in self.operations() {
            let renumber =
                |index: u64| if index == gone { earlier } else { index - u64::from(index > gone) };
            words.push(code);
            words.extend(
                operands.iter().map(|&word| if code == op::ARG { renumber(word) } else { word }),
            );
        }
        Self { words, fragment: self.fragment }
    }

    /// The form for a list, which names even its only operand.
    pub(crate) fn as_list(&self) -> Self {
        if self.operand_count() == 0 { self.after(&[op::ARG, 0], false) } else { self.clone() }
    }

    /// The form that is not for a list, if it has one.
    pub(crate) fn as_single(&self) -> Option<Self> {
        let rest =
            Self::new(self.words.strip_prefix(&[op::ARG, 0]).unwrap_or(&self.words), self.fragment);
        (rest.operand_count() == 0).then_some(rest)
    }

    /// The operations that take a value from one width to another.
    pub(crate) fn converting(from: u32, to: u32, is_signed: bool) -> [u64; 6] {
        let encoding =
            if is_signed { gimli::DW_ATE_signed } else { gimli::DW_ATE_unsigned }.0.into();
        [op::CONVERT, from.into(), encoding, op::CONVERT, to.into(), encoding]
    }

    /// The offset that it starts by adding, and the words that follow.
    pub(crate) fn leading_offset(&self) -> (i64, &[u64]) {
        let (mut offset, mut rest) = (0i64, &self.words[..]);
        loop {
            let step;
            (step, rest) = match rest {
                [op::PLUS_UCONST, step, rest @ ..] | [op::CONSTU, step, op::PLUS, rest @ ..] => {
                    (*step, rest)
                }
                [op::CONSTU, step, op::MINUS, rest @ ..] => (step.wrapping_neg(), rest),
                _ => return (offset, rest),
            };
            offset = offset.wrapping_add(step as i64);
        }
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
        // What is computed before the last load is an address, and serves every part.
        let carries = self.operations().fold(false, |carries, (code, _)| match code {
            op::MINUS | op::PLUS | op::PLUS_UCONST | op::SHL | op::SHR | op::SHRA => true,
            op::DEREF | op::DEREF_SIZE | op::XDEREF => false,
            _ => carries,
        });
        let outer = self.fragment.unwrap_or(Fragment { offset: 0, bits: u64::MAX });
        let fragment = Some(Fragment { offset: outer.offset.saturating_add(offset), bits });
        (!(carries && self.is_computed()) && offset.saturating_add(bits) <= outer.bits)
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
        let (mut result, mut separator) = (Ok(()), "");
        self.with_fragment(|code, operands| {
            result = result.and_then(|()| {
                write!(f, "{}{}", std::mem::replace(&mut separator, ", "), describe(code).0)?;
                operands.iter().try_for_each(|operand| write!(f, " {operand}"))
            });
        });
        result
    }
}
