//! LLVM's NVPTX back end in pure Rust: IR in, the PTX that `llc` 22 prints out.

#[cfg(feature = "ir")]
#[macro_use]
mod entity;
#[cfg(feature = "ir")]
mod cfg;
mod error;
#[cfg(any(feature = "mc", feature = "ir"))]
mod run;
pub mod target;

#[cfg(feature = "mc")]
pub mod mc;
#[cfg(feature = "ptx")]
pub mod ptx;

#[cfg(feature = "ir")]
pub mod ir;
#[cfg(feature = "ir")]
mod num;

#[cfg(feature = "cargo")]
pub mod cargo;
#[cfg(feature = "codegen")]
mod compile;
#[cfg(feature = "codegen")]
mod dag;
#[cfg(feature = "codegen")]
mod debug;
#[cfg(feature = "codegen")]
mod emit;
#[cfg(feature = "codegen")]
mod machine;
#[cfg(feature = "codegen")]
mod opt;

#[cfg(feature = "codegen")]
pub use compile::{Compiled, FpContract, OptLevel, Options, compile};
pub use error::{Error, ErrorKind, Result, Span};
