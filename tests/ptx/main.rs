//! The PTX tools, through the library's public API and through the commands.
#![cfg(feature = "ptx")]

mod check;
#[cfg(feature = "cli")]
mod commands;
mod containers;
mod diff;
mod extract;
mod isa;
mod text;

const TOUR: &str = include_str!("../../fixtures/ptx/tour.ptx");
const MISTAKES: &str = include_str!("../../fixtures/ptx/mistakes.ptx");
