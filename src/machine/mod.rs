//! The `machine` module.
