//! The `dag` module.
