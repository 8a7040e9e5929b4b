//! The `mc` module.
