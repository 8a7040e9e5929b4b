//! LLVM 22's text format: a reader and a printer.

mod lexer;
mod parse;
mod print;
mod print_inst;
mod spelling;

pub(super) use parse::parse;
