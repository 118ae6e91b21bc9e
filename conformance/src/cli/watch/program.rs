//! Running a program with the recorder preloaded, and with its input, output and signals left alone.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{env, fs, io};

use graphcts::io::diagnostic::Diagnostic;
use graphcts_recorder::{FOLDER_VARIABLE, LIBRARY, LIMIT_VARIABLE, PYTHON_MODULE};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use tempfile::TempDir;

use crate::cli::Failure;
use crate::cli::signals::is_ignored;

const LIBRARY_FILE: &str = "libgraphcts_recorder.so";
const PASSED_ON: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// The file that a shell would run for `name`.
pub fn find(name: &OsString) -> Result<PathBuf, Diagnostic> {
    let missing =
        |_| format!("cannot run {}: there is no executable file of that name", name.display());
    which::which(name).map_err(missing).map_err(Diagnostic::error)
}

/// Writes the library and the Python module to a folder from which they can be loaded.
fn unpack(logs: &Path) -> Result<TempDir, Failure> {
    if LIBRARY.is_empty() {
        return Err(Failure::not_done("`watch` works only on x86-64 Linux with glibc"));
    }
    let unpack_in = |parent: PathBuf| {
        let parent = parent.canonicalize().ok()?;
        // LD_PRELOAD has no way to quote these.
        let is_plain = !parent.as_os_str().as_bytes().iter().any(|it| b" :$".contains(it));
        let may_execute = !statvfs(&parent).ok()?.f_flag.contains(StatVfsMountFlags::NOEXEC);
        let folder = (is_plain && may_execute)
            .then(|| TempDir::with_prefix_in("graphcts-", parent))?
            .ok()?;
        fs::write(folder.path().join(LIBRARY_FILE), LIBRARY).ok()?;
        fs::write(folder.path().join("sitecustomize.py"), PYTHON_MODULE).ok()?;
        Some(folder)
    };
    [env::temp_dir(), "/tmp".into(), logs.join("..")].into_iter().find_map(unpack_in).ok_or_else(|| {
        Failure::not_done(
            "there is no place for the library to preload: set TMPDIR to a writable folder that \
             allows executables, and has no space or colon in its path",
        )
    })
}

/// The value of a variable that is a list with colons, with `first` put in front.
fn prepended(variable: &str, first: impl AsRef<OsStr>) -> OsString {
    let rest = env::var_os(variable).filter(|it| !it.is_empty());
    let parts: Vec<&OsStr> = [first.as_ref()].into_iter().chain(rest.as_deref()).collect();
    parts.join(OsStr::new(":"))
}

/// Runs `command` to its end. If it fails, the result says how, as in "exited with code 2".
pub fn run(command: &[OsString], logs: &Path, most_bytes: u64) -> Result<Option<String>, Failure> {
    let logs = fs::create_dir_all(logs)
        .and_then(|()| logs.canonicalize())
        .map_err(|error| Failure::not_done(format!("cannot write {}: {error}", logs.display())))?;
    let recorder = unpack(&logs)?;
    // A signal that is ignored, as under `nohup`, stays so for the program.
    let handled: Vec<i32> = PASSED_ON.into_iter().filter(|&it| !is_ignored(it)).collect();
    let mut signals =
        SignalsInfo::new(handled.iter().chain(&[SIGCHLD])).map_err(Failure::not_done)?;

    let name = command.first().cloned().unwrap_or_default();
    let mut program = Command::new(&name);
    program.args(command.iter().skip(1));
    program.env("LD_PRELOAD", prepended("LD_PRELOAD", recorder.path().join(LIBRARY_FILE)));
    program.env("PYTHONPATH", prepended("PYTHONPATH", recorder.path()));
    // AddressSanitizer would refuse to start, since it is no longer the first library.
    program.env("ASAN_OPTIONS", prepended("ASAN_OPTIONS", "verify_asan_link_order=0"));
    program.env(FOLDER_VARIABLE, &logs).env(LIMIT_VARIABLE, most_bytes.to_string());
    let mut child = program
        .spawn()
        .map_err(|error| Diagnostic::error(format!("cannot run {}: {error}", name.display())))?;
    let status = wait(&mut child, &mut signals).map_err(Failure::not_done)?;

    // From here on, a signal is meant for graphcts.
    for signal in handled {
        let always = Arc::new(AtomicBool::new(true));
        signal_hook::flag::register_conditional_default(signal, always)
            .map_err(Failure::not_done)?;
    }
    let signal = |number| match signal_hook::low_level::signal_name(number) {
        Some(name) => format!("was killed by {name}"),
        None => format!("was killed by signal {number}"),
    };
    let code = status.code().filter(|&it| it != 0).map(|it| format!("exited with code {it}"));
    Ok(code.or(status.signal().map(signal)))
}

fn wait(child: &mut Child, signals: &mut SignalsInfo<WithRawSiginfo>) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for info in signals.wait() {
            // Ctrl-C comes from the kernel, which has sent it to the program too.
            let has_it = info.si_code > 0 && [SIGINT, SIGQUIT].contains(&info.si_signo);
            if let Some(signal) = Signal::from_named_raw(info.si_signo)
                && signal != Signal::CHILD
                && !has_it
            {
                _ = kill_process(Pid::from_child(child), signal);
            }
        }
    }
}

/// Whether a process is alive. One that has ended, and that nobody has waited for, has no program.
pub fn is_running(pid: u64) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}
