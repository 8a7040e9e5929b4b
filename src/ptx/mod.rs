//! PTX modules.

mod module;
mod writer;

pub use module::Module;
pub(crate) use writer::Writer;
