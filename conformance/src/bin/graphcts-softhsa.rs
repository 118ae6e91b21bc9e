//! The worker for `--backend hip-soft`: a process in which HIP finds the software device.
//!
//! It is a program of its own, because `graphcts` has to leave AMD's HSA runtime alone.

use std::process::ExitCode;

use graphcts::backends::{open, worker};
use graphcts_softhsa as _;

fn main() -> ExitCode {
    if std::env::args_os().skip(1).eq(["worker"]) {
        let Err(error) = worker::serve(open);
        eprintln!("error: {error}");
    }
    eprintln!("This program is started by `graphcts run --backend hip-soft`.");
    ExitCode::from(2)
}
