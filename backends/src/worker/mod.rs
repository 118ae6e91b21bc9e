//! Worker processes. A runtime may crash, hang or poison its process, so it never runs in ours.
//!
//! A [`Pipeline`] sends cases ahead to one worker and takes their traces in order. When the worker
//! is lost, the case in flight gets a trace that says how, and a new worker takes the rest.

mod backtrace;
mod command;
mod nursery;
mod output;
mod pipeline;
mod process;
pub mod protocol;
mod sanitizer;
mod serve;
mod watchdog;

pub use crate::hip::soft::wait_for_handlers_with;
pub use backtrace::Frame;
pub use command::command;
pub use pipeline::{Launcher, Pipeline, PipelineError};
pub use protocol::{Job, ProtocolError};
#[doc(hidden)]
pub use sanitizer::sanitizer_stack;
pub use serve::{exit_at_once, serve};

/// The exit code of a worker whose case passed its deadline.
const HANG_EXIT_CODE: i32 = 96;
