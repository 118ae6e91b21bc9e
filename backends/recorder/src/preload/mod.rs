//! The code that runs inside the watched program.
//!
//! Three rules keep the program safe. Its memory is read through `peek`, which cannot fault. A panic
//! is caught, and ends the recording. And no lock of ours is held while the driver or the dynamic
//! loader is called.

mod allocations;
mod arguments;
mod calls;
mod code_object;
mod companion;
mod driver;
mod driver_log;
mod dump;
mod entry;
mod graphs;
mod heap;
mod hip_kernels;
mod journal;
mod libc;
mod observe;
mod operators;
mod peek;
mod python;
mod recorder;
mod stack;
mod symbols;
mod thread;
mod watchlist;
mod work;
mod writer;
