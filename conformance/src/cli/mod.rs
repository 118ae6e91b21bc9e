//! The command line. Results go to standard output, and progress and errors to standard error.

mod allow;
mod backend;
mod baseline;
mod bench;
mod census;
mod check;
mod compare;
mod completions;
mod debug;
mod defects;
mod doctor;
mod dump;
mod explain;
mod export;
mod generate;
mod help;
mod import;
mod input;
mod install;
mod judge;
mod merge;
mod portability;
mod progress;
mod reduce;
mod rules;
mod run;
mod selection;
mod selftest;
mod signals;
mod soak;
mod summary;
mod watch;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use graphcts::inspect::dump::Bodies;
use graphcts::interp::Keyword;
use graphcts::io::case_file::Loaded;
use graphcts::io::diagnostic::{Diagnostic, printable};
use graphcts::io::out_folder::{OutFolder, RoomError};
use graphcts::io::output::WriteError;

/// The conformance suite for CUDA Graphs and HIP Graphs
#[derive(Parser)]
#[command(
    version,
    after_help = "Example:\n  graphcts run\n\n\
    Exit codes: 0 conforms, 1 findings, 2 bad usage or input, 3 the run could not be done"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Check(check::Args),
    Watch(watch::Args),
    Explain(explain::Args),
    Import(import::Args),
    Export(export::Args),
    Reduce(reduce::Args),
    Bench(bench::Args),
    Baseline(baseline::Args),
    Merge(merge::Args),
    Compare(compare::Args),
    Defects(defects::Args),
    Portability(portability::Args),
    Rules(rules::Args),
    Doctor(doctor::Args),
    Install(install::Args),
    Completions(completions::Args),
    Gen(generate::Args),
    Selftest(selftest::Args),
    Soak(soak::Args),
    Judge(judge::Args),
    Dump(dump::Args),
    /// Plays cases for another graphcts process
    #[command(hide = true)]
    Worker,
}

/// How a command ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Conforms = 0,
    Findings = 1,
    BadInput = 2,
    NotDone = 3,
}

/// Why a command stops early.
enum Failure {
    BadInput(Box<Diagnostic>),
    NotDone(Box<Diagnostic>),
    Output(io::Error),
}

impl Failure {
    fn not_done(error: impl ToString) -> Self {
        Self::NotDone(Box::new(Diagnostic::error(error.to_string())))
    }

    /// Tells the user, and gives the exit code.
    fn report(self) -> Exit {
        let exit = if matches!(self, Self::BadInput(_)) { Exit::BadInput } else { Exit::NotDone };
        match self {
            Self::BadInput(diagnostic) | Self::NotDone(diagnostic) => tell(diagnostic),
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            Self::Output(error) => {
                tell(Diagnostic::error(format!("cannot write the output: {error}")))
            }
        }
        exit
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::BadInput(Box::new(diagnostic))
    }
}

impl From<WriteError> for Failure {
    fn from(error: WriteError) -> Self {
        Self::not_done(error)
    }
}

impl From<RoomError> for Failure {
    fn from(error: RoomError) -> Self {
        let (message, help) = (error.to_string(), "write somewhere else".to_owned());
        match error {
            RoomError::Input(_) => Diagnostic::error(message).note("help", help).into(),
            RoomError::Foreign(_) => {
                Diagnostic::error(message).note("help", format!("move it away, or {help}")).into()
            }
            RoomError::Busy(_) => {
                let help = "wait for it to end, or name another folder with --out".to_owned();
                Self::NotDone(Box::new(Diagnostic::error(message).note("help", help)))
            }
            RoomError::Write(error) => error.into(),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

type Outcome = Result<Exit, Failure>;

/// Parses one word of a keyword enum, and lists them all in the help.
fn keyword<K: Keyword + Send + Sync>() -> impl TypedValueParser<Value = K> {
    PossibleValuesParser::new(K::ALL.iter().map(|word| word.as_str()))
        .try_map(|word| K::parse(&word).ok_or("no such word"))
}

/// Prints to standard error. If that is closed, there is nobody to tell.
fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Says where the files of an earlier command have been moved, if any have.
fn tell_moved(folder: &OutFolder) {
    if let Some(place) = folder.earlier() {
        tell(format_args!("The results of an earlier run are now in {}", place.display()));
    }
}

/// Passes over a reader that has stopped reading a summary, since the verdict stands without one.
fn unless_unread(printed: io::Result<()>) -> io::Result<()> {
    printed.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}

/// Says what the case that stands in for a dump does not keep of it, and what is wrong in the dump.
fn tell_dropped(loaded: &Loaded) {
    let name = printable(&loaded.case().name);
    loaded.dropped.iter().for_each(|note| tell(format_args!("{name}: {note}")));
    loaded.races.iter().chain(&loaded.warnings).for_each(tell);
}

/// The cases in the files, folders and dumps of a command line.
fn load(paths: &[PathBuf], bodies: Bodies) -> Result<Vec<Loaded>, Diagnostic> {
    input::load(paths, bodies).inspect(|cases| cases.iter().for_each(tell_dropped))
}

pub fn main() -> ExitCode {
    let matches = help::grouped(Cli::command()).get_matches();
    let command = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    // A worker's parent tells a panic by its exit code.
    if !matches!(command, Command::Worker) {
        // The standard library and rayon panic where the system has no room for another thread.
        std::panic::set_hook(Box::new(|panic| {
            tell(Diagnostic::error(format!("graphcts cannot go on: {panic}")));
            std::process::exit(Exit::NotDone as i32)
        }));
    }
    let out = &mut io::stdout();
    let outcome = match command {
        Command::Run(args) => run::run(&args, out),
        Command::Check(args) => check::run(&args, out),
        Command::Watch(args) => watch::run(&args, out),
        Command::Gen(args) => generate::run(&args, out),
        Command::Reduce(args) => reduce::run(&args, out),
        Command::Export(args) => export::run(&args, out),
        Command::Import(args) => import::run(&args, out),
        Command::Explain(args) => explain::run(&args, out),
        Command::Dump(args) => dump::run(&args, out),
        Command::Defects(args) => defects::run(&args, out),
        Command::Portability(args) => portability::run(&args, out),
        Command::Rules(args) => rules::run(&args, out),
        Command::Doctor(args) => doctor::run(&args, out),
        Command::Install(args) => install::run(&args, out),
        Command::Judge(args) => judge::run(&args, out),
        Command::Baseline(args) => baseline::run(&args, out),
        Command::Merge(args) => merge::run(&args, out),
        Command::Compare(args) => compare::run(&args, out),
        Command::Bench(args) => bench::run(&args, out),
        Command::Selftest(args) => selftest::run(args, out),
        Command::Soak(args) => soak::run(&args, out),
        Command::Completions(args) => completions::run(&args, out),
        Command::Worker => {
            let Err(error) = graphcts::backends::worker::serve(graphcts::backends::open);
            Err(Failure::not_done(format!("`worker` is only for graphcts to start: {error}")))
        }
    };
    let exit = outcome.unwrap_or_else(Failure::report);
    ExitCode::from(exit as u8)
}
