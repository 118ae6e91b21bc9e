//! The `graphcts` command.

mod cli;

/// Cases are many small blocks that one thread makes and another frees. This also keeps them out of
/// the heap of a driver that is being timed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
