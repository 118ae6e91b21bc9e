//! A software HSA device, on which AMD's unmodified HIP runtime runs without a GPU.
//!
//! The crate defines the `hsa_*` functions that `libamdhip64` imports. To put them in place of
//! AMD's, either preload the shared library, or link the crate into an executable with
//! `-Wl,--export-dynamic-symbol=hsa_*`, and the same for `sched_yield`.
//!
//! The device executes no GPU code. It knows the kernels of graphcts and HIP's own copy and fill
//! kernels by name, and runs them in the most awkward order that HSA allows.

#![cfg(target_os = "linux")]

mod code_object;
mod device;
mod gpu;
mod hsa;
mod loader;
mod mapping;
mod memory;
mod queue;
mod schedule;
mod signal;
mod stop;
mod work;

pub use device::await_handlers;

/// The exit code of a process that asked for something that the device does not implement.
pub const GAP_EXIT_CODE: i32 = 97;

/// The exit code of a process in which the device faulted: it touched memory that a GPU could not
/// reach, or got a packet that a GPU would reject.
pub const PAGE_FAULT_EXIT_CODE: i32 = 98;

/// The exit code of a forked worker in which HIP waits for itself.
pub const DEADLOCK_EXIT_CODE: i32 = 99;

/// The environment variable that seeds the scheduler. Its default is 0.
pub const SEED_VARIABLE: &str = "GRAPHCTS_SOFTHSA_SEED";

/// The environment variable that picks the GPU to present: `gfx906`, the default, or `gfx942`.
pub const GPU_VARIABLE: &str = "GRAPHCTS_SOFTHSA_GPU";

/// The environment variable that says how many such GPUs there are: 1, the default, or 2.
pub const GPU_COUNT_VARIABLE: &str = "GRAPHCTS_SOFTHSA_GPUS";
