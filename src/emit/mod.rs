//! The `emit` module.
