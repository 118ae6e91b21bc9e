//! The `graphcts` command.

mod cli;

use std::ffi::{c_int, c_long};

use graphcts::backends::ExitWhenFull;
use mimalloc::MiMalloc;

/// Cases are many small blocks that one thread makes and another frees. This also keeps them out of
/// the heap of a driver that is being timed.
#[global_allocator]
static ALLOCATOR: ExitWhenFull<MiMalloc> = ExitWhenFull(MiMalloc);

/// The number of `mi_option_purge_delay` in `mimalloc.h`, for which its crate has no name.
const PURGE_DELAY: c_int = 15;
/// How long freed memory is kept. Cases with huge buffers come every few seconds, and getting their
/// pages anew from the kernel took a tenth of a run.
const PURGE_DELAY_MS: c_long = 10_000;

// SAFETY: this is the signature in `mimalloc.h`, and the function takes any numbers.
unsafe extern "C" {
    safe fn mi_option_set(option: c_int, value: c_long);
}

fn main() -> std::process::ExitCode {
    mi_option_set(PURGE_DELAY, PURGE_DELAY_MS);
    cli::main()
}
