//! The `num` module.
