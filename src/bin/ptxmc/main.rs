//! The `ptxmc` command.

fn main() {}
