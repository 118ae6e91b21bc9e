//! What the backends know of the software device.
//!
//! These repeat the constants of `graphcts-softhsa`. Depending on that crate would put its `hsa_*`
//! functions into every program, and hide a real GPU from HIP.

use std::process::Command;
use std::sync::OnceLock;

use graphcts_interp::trace::Ending;

/// The worker program that has the device in it.
pub const PROGRAM: &str = "graphcts-softhsa";
pub const DEVICE_NAME: &str = "software HSA device";
/// How the names of the device's threads begin.
pub(crate) const THREADS: &str = "softhsa-";
pub(crate) const GPU_VARIABLE: &str = "GRAPHCTS_SOFTHSA_GPU";
pub(crate) const GPU_COUNT_VARIABLE: &str = "GRAPHCTS_SOFTHSA_GPUS";
const SEED_VARIABLE: &str = "GRAPHCTS_SOFTHSA_SEED";

const KEPT_BYTES: &str = "33554432";

const GAP_EXIT_CODE: i32 = 97;
const PAGE_FAULT_EXIT_CODE: i32 = 98;
const DEADLOCK_EXIT_CODE: i32 = 99;

static AWAIT_HANDLERS: OnceLock<fn()> = OnceLock::new();

/// For the program that has the device in it: names the function that waits for HIP's signal handlers.
pub fn wait_for_handlers_with(function: fn()) {
    AWAIT_HANDLERS.get_or_init(|| function);
}

/// Lets HIP's signal handlers finish, if this process has the software device.
pub(super) fn await_handlers() {
    AWAIT_HANDLERS.get().into_iter().for_each(|function| function());
}

/// Sets up the environment of a worker.
pub fn configure(worker: &mut Command, seed: u64) {
    worker.env(SEED_VARIABLE, seed.to_string());
    // These pick among the machine's GPUs, as under Slurm, and would hide the software device.
    for gpus in ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"] {
        worker.env_remove(gpus);
    }
    // Otherwise the C library returns the memory of each large case, and faults it in for the next.
    worker.env("MALLOC_TRIM_THRESHOLD_", KEPT_BYTES).env("MALLOC_MMAP_THRESHOLD_", KEPT_BYTES);
    // By default HIP's streams share four queues, and two that happen to share one cannot race.
    // Whether a case fails would then depend on the cases before it.
    if std::env::var_os("GPU_MAX_HW_QUEUES").is_none() {
        worker.env("GPU_MAX_HW_QUEUES", "32");
    }
}

/// How a case ended, if the device stopped its worker. `output` is the worker's last lines.
pub fn ending(exit_code: i32, output: &[String]) -> Option<Ending> {
    let said = output.iter().rev().find_map(|line| line.strip_prefix("softhsa: "))?;
    match exit_code {
        GAP_EXIT_CODE => Some(Ending::Inconclusive(format!("the software device has a {said}"))),
        // The address differs from run to run.
        PAGE_FAULT_EXIT_CODE => {
            Some(Ending::DeviceFault(said.split(" 0x").next().unwrap_or(said).to_owned()))
        }
        DEADLOCK_EXIT_CODE => Some(Ending::Hang),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_inconclusive_and_a_page_fault_is_the_devices() {
        let ending = |code, line: &str| ending(code, &["noise".to_owned(), line.to_owned()]);
        assert_eq!(
            ending(97, "softhsa: gap: packet type 5 is not implemented"),
            Some(Ending::Inconclusive(
                "the software device has a gap: packet type 5 is not implemented".to_owned()
            ))
        );
        assert_eq!(
            ending(98, "softhsa: page fault: read of unmapped address 0x1000"),
            Some(Ending::DeviceFault("page fault: read of unmapped address".to_owned()))
        );
        assert_eq!(
            ending(98, "softhsa: invalid packet: type 0x6"),
            Some(Ending::DeviceFault("invalid packet: type".to_owned()))
        );
        assert_eq!(ending(99, "softhsa: deadlock: both wait"), Some(Ending::Hang));
        assert_eq!(ending(97, "a runtime that happens to exit so"), None);
    }
}
