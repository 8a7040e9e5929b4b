//! The `opt` module.
