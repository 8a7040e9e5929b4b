//! Arithmetic on the constants of an expression. LLVM: `DIExpression::foldConstantMath`.

use smallvec::SmallVec;

use super::{Expression, op};

/// An operation and its operands.
type Step = (u64, SmallVec<[u64; 2]>);

fn apply(code: u64, a: u64, b: u64) -> Option<u64> {
    let amount = u32::try_from(b).ok();
    match code {
        op::PLUS => a.checked_add(b),
        op::MINUS => a.checked_sub(b),
        op::MUL => a.checked_mul(b),
        op::DIV => a.checked_div(b),
        op::SHL => a.checked_shl(amount?).filter(|_| b <= a.leading_zeros().into()),
        op::SHR => a.checked_shr(amount?).filter(|_| b <= a.trailing_zeros().into()),
        _ => None,
    }
}

/// For steps that start with a constant: what it becomes, if it stays, and which others go.
fn fold_at(steps: &[Step]) -> Option<(Option<u64>, std::ops::Range<usize>)> {
    let code = |index: usize| steps.get(index).map_or(0, |step| step.0);
    let constant = |index: usize| (code(index) == op::CONSTU).then(|| steps[index].1[0]);
    let (first, next) = (constant(0)?, code(1));
    match (first, next) {
        (0, op::PLUS | op::MINUS | op::SHL | op::SHR) | (1, op::MUL | op::DIV) => {
            Some((None, 0..2))
        }
        (_, op::CONSTU) => Some((Some(apply(code(2), first, constant(1)?)?), 1..3)),
        (_, op::PLUS | op::MUL) => {
            let at = if code(2) == op::ARG && code(3) == next { 4 } else { 2 };
            let second = constant(at).filter(|_| code(at + 1) == next)?;
            Some((Some(apply(next, first, second)?), at..at + 2))
        }
        _ => None,
    }
}

impl Expression {
    pub(crate) fn folded(&self) -> Self {
        let constant = |value| (op::CONSTU, SmallVec::from_slice(&[value]));
        let mut steps = Vec::<Step>::new();
        for (code, operands) in self.operations() {
            match code {
                op::LIT0..=op::LIT31 => steps.push(constant(code - op::LIT0)),
                op::PLUS_UCONST => {
                    steps.extend([constant(operands[0]), (op::PLUS, SmallVec::new())])
                }
                _ => steps.push((code, operands.into())),
            }
        }
        while let Some((at, (value, gone))) =
            (0..steps.len()).find_map(|at| Some((at, fold_at(&steps[at..])?)))
        {
            steps[at] = constant(value.unwrap_or(0));
            steps.drain(at + gone.start..at + gone.end);
        }
        let (mut words, mut rest) = (Vec::new(), &steps[..]);
        while let [(code, operands), after @ ..] = rest {
            let adds = *code == op::CONSTU && after.first().is_some_and(|next| next.0 == op::PLUS);
            words.push(if adds { op::PLUS_UCONST } else { *code });
            words.extend_from_slice(operands);
            rest = &after[usize::from(adds)..];
        }
        Self::new(&words, self.fragment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use op::*;

    #[test]
    fn constants_meet_across_an_operand() {
        let fold = |words: &[u64]| Expression::new(words, None).folded().words().to_vec();
        assert_eq!(fold(&[PLUS_UCONST, 4, PLUS_UCONST, 8]), [PLUS_UCONST, 12]);
        assert_eq!(fold(&[CONSTU, 1, MUL, DEREF]), [DEREF]);
        assert_eq!(
            fold(&[ARG, 0, CONSTU, 2, MUL, ARG, 1, MUL, CONSTU, 3, MUL]),
            [ARG, 0, CONSTU, 6, MUL, ARG, 1, MUL]
        );
        assert_eq!(fold(&[CONSTU, 1, CONSTU, 2, MINUS]), [CONSTU, 1, CONSTU, 2, MINUS]);
    }
}
