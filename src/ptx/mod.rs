//! The `ptx` module.
