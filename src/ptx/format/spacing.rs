//! The white space between the tokens of one statement, as LLVM prints it.

use crate::ptx::isa::Class;
use crate::ptx::read::Tag;
use crate::ptx::read::lexer::{Kind, Token, tokens};
use crate::ptx::writer::pad_for_comment;
use crate::ptx::{Space, Statement, Syntax};

/// Two neighbouring tokens.
struct Joint<'a> {
    left: &'a str,
    right: &'a str,
    kinds: (Kind, Kind),
    /// The position of the right token in the statement.
    index: usize,
    /// Where the right token starts in the module.
    offset: usize,
    /// How many parentheses are open.
    parentheses: i32,
    was_apart: bool,
}

/// Appends a statement without its indentation.
pub(super) fn write(out: &mut String, statement: Statement<'_>) {
    let start_of = |name| statement.module().span_of(name).map_or(0, |span| span.start());
    match statement.syntax() {
        Syntax::Instruction(instruction) => {
            let first = statement.operand_spans().first().map(|span| span.start());
            let gap = if instruction.name().starts_with("call") { " " } else { " \t" };
            join(out, statement, |joint| (Some(joint.offset) == first).then_some(gap));
        }
        Syntax::Variables(variables)
            if statement.depth() > 0 && variables[0].space != Space::Shared =>
        {
            let name = start_of(variables[0].name);
            join(out, statement, |joint| (joint.offset == name).then_some(" \t"));
        }
        Syntax::Variables(variables) if variables[0].ty.class() == Class::Opaque => {
            join(out, statement, |joint| (joint.left == "{" || joint.right == "}").then_some(" "));
        }
        Syntax::Function(signature) => {
            let name = start_of(signature.name);
            join(out, statement, |joint| header(joint, name, statement.tag()));
        }
        Syntax::Prototype(_) => join(out, statement, |joint| match (joint.left, joint.right) {
            (_, ":") | ("_", "(") => Some(" "),
            (")", "_") if joint.index == 5 => Some(""),
            _ => None,
        }),
        Syntax::BranchTargets(..) => join(out, statement, |joint| {
            matches!(joint.left, "," | ".branchtargets").then_some("\n\t\t")
        }),
        Syntax::File(..) | Syntax::Location(_) | Syntax::Section(_) => {
            join(out, statement, |joint| (joint.index == 1).then_some("\t"));
        }
        Syntax::Invalid => out.push_str(statement.text()),
        _ => join(out, statement, |_| None),
    }
}

/// A parameter a line, then a directive a line. A declaration's punctuation has lines of its own.
fn header(joint: &Joint<'_>, name: usize, tag: Tag) -> Option<&'static str> {
    if joint.offset <= name {
        return ((joint.left, joint.right) == (".func", "(")).then_some("  ");
    }
    match (joint.left, joint.right) {
        (_, "(") if tag == Tag::Declaration => Some("\n"),
        ("(", ")") => None,
        ("(" | ",", _) if joint.parentheses > 0 => Some("\n\t"),
        (_, ")") | (")", ";") => Some("\n"),
        _ => (joint.parentheses == 0 && joint.kinds.1 == Kind::Directive).then_some("\n"),
    }
}

/// The gap wherever a statement has no rule of its own.
fn usual(joint: &Joint<'_>) -> &'static str {
    let is_operator =
        |kind| matches!(kind, Kind::Punct(byte) if b"!%&*+-/<=>?^|~:".contains(&byte));
    let as_it_was = if joint.was_apart { " " } else { "" };
    match (joint.left, joint.right) {
        (_, "," | ";" | ")" | "]" | "}") | ("(" | "[" | "{" | "@", _) | ("+", "-") => "",
        (",", _) => " ",
        // Closing these gaps, or opening them, could make other tokens.
        _ if is_operator(joint.kinds.0) && is_operator(joint.kinds.1) && joint.left != "=" => {
            as_it_was
        }
        ("=", "=") | ("%", _) | (_, "%") => as_it_was,
        ("=" | ":", _) | (_, "=") => " ",
        (".attribute" | ".unified", "(") | ("]", ".unified") => "",
        (_, "(") if joint.kinds.0 == Kind::Directive => " ",
        (_, "-") if joint.kinds.0 == Kind::Directive => " ",
        (_, "(" | "[") => "",
        _ if is_operator(joint.kinds.0) || is_operator(joint.kinds.1) => "",
        _ => " ",
    }
}

fn join(
    out: &mut String,
    statement: Statement<'_>,
    rule: impl Fn(&Joint<'_>) -> Option<&'static str>,
) {
    let text = statement.text();
    let (mut last, mut parentheses, mut index) = (None::<Token>, 0, 0);
    let mut after_line_comment = false;
    for token in tokens(text) {
        let right = token.text(text);
        if token.kind == Kind::Comment {
            if after_line_comment {
                out.push('\n');
            }
            after_line_comment = !right.starts_with("/*");
            if after_line_comment {
                pad_for_comment(out)
            } else {
                out.push(' ')
            }
            out.push_str(right);
            continue;
        }
        if let Some(last) = last {
            let joint = Joint {
                left: last.text(text),
                right,
                kinds: (last.kind, token.kind),
                index,
                offset: statement.span().start() + token.start,
                parentheses,
                was_apart: last.end < token.start,
            };
            let gap = rule(&joint).unwrap_or_else(|| usual(&joint));
            out.push_str(if after_line_comment && !gap.starts_with('\n') { "\n\t\t" } else { gap });
        }
        out.push_str(right);
        parentheses += i32::from(right == "(") - i32::from(right == ")");
        (last, index, after_line_comment) = (Some(token), index + 1, false);
    }
}
