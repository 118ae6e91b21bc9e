//! `graphcts watch`.

mod program;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use graphcts::inspect::watch::{self, Log, MOST_LOG_BYTES, Suppressions, log_files};
use graphcts::io::diagnostic::Diagnostic;
use graphcts::io::source::Source;
use graphcts::report::watch::{LOGS_FOLDER, Report, claim, summary};
use graphcts::results::Status;

use super::{Exit, Failure, Outcome, tell, tell_moved, unless_unread};

/// Runs a CUDA or HIP program unchanged, and checks its graphs for stale memory and other mistakes
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  graphcts watch -- python train.py\n  \
    graphcts watch --logs graphcts-out/logs --suppress known.txt\n\n\
    The summary goes to standard error, since standard output is the program's.\n\
    Exit codes: 0 no error, 1 an error, 2 bad usage or input, 3 no graph was launched, \
    the log is incomplete, or the program failed")]
pub struct Args {
    /// The program, and its arguments
    #[arg(required_unless_present = "logs", trailing_var_arg = true)]
    program: Vec<OsString>,
    /// The folder for the reports, the logs and the saved graphs
    #[arg(long, value_name = "DIR", default_value = "graphcts-out")]
    out: PathBuf,
    /// A file of findings to silence, with lines such as `freed-memory my_kernel`
    #[arg(long, value_name = "FILE")]
    suppress: Option<PathBuf>,
    /// Judges the logs of an earlier run again, and runs no program
    #[arg(long, value_name = "DIR", conflicts_with_all = ["program", "log_size"])]
    logs: Option<PathBuf>,
    /// The most that each process may log, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = clap::value_parser!(u64).range(1..=MOST_LOG_BYTES >> 20))]
    log_size: u64,
}

/// The logs of an earlier run, which may be named by its output folder.
fn stored_logs(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let inner = path.join(LOGS_FOLDER);
    let files = log_files(if inner.is_dir() { &inner } else { path })?;
    if files.is_empty() {
        return Err(Diagnostic::error(format!(
            "{} has no log of `graphcts watch`",
            path.display()
        )));
    }
    Ok(files)
}

pub fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let started = Instant::now();
    let read = |file: &PathBuf| Suppressions::read(&Source::read(file)?);
    let suppressions = args.suppress.as_ref().map(read).transpose()?.unwrap_or_default();
    let judge = |files: &[PathBuf]| {
        watch::judge(files.iter().map(|it| Log::open(it)), &suppressions, &args.out)
    };
    // Neither a mistyped program nor logs that cannot be read may cost an earlier report its place.
    args.program.first().map(program::find).transpose()?;
    let stored = args.logs.as_deref().map(|path| judge(&stored_logs(path)?)).transpose()?;
    let folder = claim(&args.out, args.suppress.as_slice(), stored.is_none())?;
    tell_moved(&folder);
    let (watched, failure) = match stored {
        Some(watched) => (watched, None),
        None => {
            let logs = args.out.join(LOGS_FOLDER);
            let failure = program::run(&args.program, &logs, args.log_size << 20)?;
            let judged = log_files(&logs).and_then(|files| judge(&files));
            let mut watched = judged.map_err(|error| Failure::NotDone(Box::new(error)))?;
            if watched.processes.iter().any(|it| program::is_running(it.pid)) {
                let sentence =
                    "A process outlived the program, and was watched only until the program ended.";
                watched.unseen.insert(sentence.to_owned());
            }
            (watched, failure)
        }
    };
    let report = Report::new(watched, failure, started.elapsed().as_secs_f64());
    let written = report.write(&args.out);
    match args.logs {
        Some(_) => unless_unread(writeln!(out, "{}", summary(&report, &args.out)))?,
        None => tell(format_args!("\n{}", summary(&report, &args.out))),
    }
    written.map_err(Failure::not_done)?;
    Ok(match report.status {
        Status::Passed => Exit::Conforms,
        Status::Failed => Exit::Findings,
        Status::NotDone => Exit::NotDone,
    })
}
