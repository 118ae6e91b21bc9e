//! The conformance suite for CUDA Graphs and HIP Graphs.
//!
//! Cases come from the [`generate`] module, the [`corpus`] or [`files`]. A [`campaign`] plays them on
//! a runtime, and the [`judge`] holds each trace against the interpreter.

#![forbid(unsafe_code)]

pub mod baseline;
pub mod bench;
pub mod campaign;
pub mod compare;
pub mod corpus;
pub mod diagnostic;
pub mod dump;
pub mod exhaustive;
pub mod export;
pub mod files;
pub mod generate;
pub mod harness;
mod json;
pub mod judge;
pub mod output;
pub mod picture;
pub mod portability;
pub mod reduce;
pub mod report;
pub mod results;
pub mod selftest;
pub mod soak;
mod source;
pub mod traces;
mod trial;
pub mod trigger;

/// Has rustdoc run the example in the manual.
#[cfg(doctest)]
#[doc = include_str!("library.md")]
struct Manual;

pub use graphcts_backends as backends;
pub use graphcts_interp as interp;
/// The version of proptest that [`generate::cases`] is a strategy of.
pub use proptest;
