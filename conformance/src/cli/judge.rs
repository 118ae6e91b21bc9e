//! `graphcts judge`.

use std::io::Write;
use std::path::PathBuf;

use graphcts::diagnostic::Diagnostic;
use graphcts::files::Source;
use graphcts::interp::rules::Vendor;
use graphcts::judge::{self, verdict_of};
use graphcts::results::counted;
use graphcts::traces::{self, Record};
use graphcts::trial::Trial;
use rayon::prelude::*;

use super::{Exit, Outcome};

/// Judges traces that `run --record` stored, and reports each verdict that is no longer the same
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  graphcts run --record traces.jsonl.gz\n  graphcts judge traces.jsonl.gz"
)]
pub struct Args {
    /// Files of traces
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let mut exit = Exit::Conforms;
    for path in &args.files {
        let read = std::fs::File::open(path).map_err(Into::into).and_then(traces::read);
        let (header, records) = read.map_err(|error| {
            Diagnostic::error(format!("cannot read {}: {error}", path.display()))
        })?;
        let judge = |(number, record)| {
            changed(format!("trace {}", number + 1), record, header.runtime.vendor)
        };
        let changes: Vec<Diagnostic> = records.par_iter().enumerate().filter_map(judge).collect();
        changes.iter().try_for_each(|change| writeln!(out, "{change}"))?;
        let (traces, changed) =
            (counted(records.len() as u64, "trace"), counted(changes.len() as u64, "verdict"));
        writeln!(out, "{traces} of {}: {changed} changed", header.runtime)?;
        exit = exit.max(match (records.len(), changes.len()) {
            (0, _) => Exit::NotDone,
            (_, 0) => Exit::Conforms,
            _ => Exit::Findings,
        });
    }
    Ok(exit)
}

/// What is said of a record now, if that is not what was said when it was stored.
fn changed(name: String, record: &Record, vendor: Option<Vendor>) -> Option<Diagnostic> {
    let was =
        |diagnostic: Diagnostic| Some(diagnostic.note("recorded as", record.verdict.to_string()));
    let loaded = match (Source { name, text: record.case.clone() }).cases() {
        Ok(mut cases) => cases.pop()?,
        Err(diagnostic) => return was(diagnostic),
    };
    let trial = match Trial::new(loaded.case().clone()) {
        Ok(trial) => trial,
        Err(undefined) => return was(loaded.explain(undefined)),
    };
    let divergence = trial.judge(&record.trace, vendor);
    if verdict_of(divergence.as_ref()) == record.verdict {
        return None;
    }
    let diagnostic = match divergence {
        Some(divergence) => judge::explain(trial.played(), &record.trace, &divergence, &|step| {
            loaded.location(step)
        }),
        None => Diagnostic::new("pass", "the trace is as predicted"),
    };
    was(diagnostic.note("case", trial.case.name))
}
