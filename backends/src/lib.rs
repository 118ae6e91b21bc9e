//! The runtimes that graphcts tests, and the means to run cases on them.
//!
//! One small trait, [`Runtime`], hides each runtime. One [`player`] walks the steps of a case for
//! all of them, inside a [`worker`] process that may crash or hang. A backend only reports: judging
//! is the job of the `graphcts` crate.

mod backend;
mod cpu;
mod cuda;
mod dumping;
pub mod faults;
mod gpu;
mod hip;
pub mod player;
mod prefetch;
mod runtime;
pub mod soak;
mod timing;
pub mod worker;

pub use backend::{Backend, Config, OpenError, open};
pub use cpu::Cpu;
pub use dumping::Dumps;
pub use runtime::{Halt, Rescue, Runtime, RuntimeInfo};
pub use timing::{Timing, Timings};

/// The one source of all kernels, for CUDA and HIP.
pub const KERNEL_SOURCE: &str = include_str!("../kernels/kernels.cu");
