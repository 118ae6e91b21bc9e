//! The command that starts a worker.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::sanitizer;
use crate::Config;
use crate::hip::soft;

const LOADER: &str = "ld-linux-x86-64.so.2";

/// The command that runs `program` so that it can open the runtime of `config`.
///
/// A library that was built for a newer system than the machine's needs that system's C library,
/// which only its own dynamic loader can load. So a loader beside the library starts the program.
pub fn command(program: &Path, config: &Config) -> Command {
    // A program that is not there is better reported by the system than by the loader.
    let folder = config.library.as_deref().filter(|_| program.exists()).and_then(with_own_loader);
    let mut command = match folder {
        Some(folder) => {
            let mut search = folder.clone().into_os_string();
            if let Some(more) = std::env::var_os("LD_LIBRARY_PATH").filter(|it| !it.is_empty()) {
                search.extend([":".into(), more]);
            }
            let mut loader = Command::new(folder.join(LOADER));
            loader.arg("--library-path").arg(search).arg(Path::new(".").join(program));
            loader
        }
        None => Command::new(program),
    };
    if let Some(gpu) = config.soft_gpu {
        command.env(soft::GPU_VARIABLE, gpu.to_string());
    }
    if let Some(count) = config.soft_gpus {
        command.env(soft::GPU_COUNT_VARIABLE, count.to_string());
    }
    config.library.iter().for_each(|library| sanitizer::configure(&mut command, library));
    command
}

/// The folder of `library`, if it has a loader that is not the machine's.
fn with_own_loader(library: &Path) -> Option<PathBuf> {
    let folder = library.canonicalize().ok()?.parent()?.to_owned();
    let loader = folder.join(LOADER).canonicalize().ok()?;
    let is_the_machines =
        Path::new("/lib64").join(LOADER).canonicalize().is_ok_and(|it| it == loader);
    (!is_the_machines).then_some(folder)
}
