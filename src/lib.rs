//! LLVM's NVPTX back end in pure Rust: IR in, the PTX that `llc` 22 prints out.
//!
//! ```
//! # #[cfg(feature = "codegen")] {
//! use ptxmc::{Options, ir::Module};
//!
//! let module = Module::parse(
//!     b"define ptx_kernel void @clear(ptr %cell) {
//!         store i32 0, ptr %cell
//!         ret void
//!       }",
//! )?;
//! let compiled = ptxmc::compile(module, &Options::from_flags(["-O2", "-mcpu=sm_80"])?)?;
//! assert!(compiled.ptx().as_str().contains("st.global.b32"));
//! # }
//! # Ok::<(), ptxmc::Error>(())
//! ```
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `mc` | Opcodes and instructions, with their printer and matcher |
//! | `ptx` | PTX modules: reader, writer, checker, diff and extraction |
//! | `ir` | LLVM's IR: builder, verifier, text and bitcode readers, printer and linker |
//! | `codegen` | `compile`, from IR to PTX |
//! | `cargo` | Building a kernel crate from a build script |
//! | `cli` | The `ptxmc` and `cargo-ptxmc` commands. The default. |

// The lower layers hold helpers that only the code generator calls.
#![cfg_attr(not(feature = "codegen"), allow(dead_code, unused_imports))]

#[cfg(feature = "ir")]
#[macro_use]
mod entity;
#[cfg(feature = "ir")]
mod cfg;
mod error;
#[cfg(any(feature = "mc", feature = "ir"))]
mod run;
#[cfg(any(feature = "ptx", feature = "ir"))]
mod sniff;
pub mod target;
#[cfg(feature = "ir")]
mod threads;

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
mod stopwatch;

#[cfg(feature = "codegen")]
pub use compile::{Compiled, FpContract, OptLevel, Options, compile};
pub use error::{Error, ErrorKind, Result, Span};
