//! The start and the end of a run: its output folder, its summary for a terminal and its exit code.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use graphcts::diagnostic::{Diagnostic, printable};
use graphcts::interp::Keyword;
use graphcts::interp::rules::Hazard;
use graphcts::report;
use graphcts::results::{Conclusion, Results, Status, counted};

use super::{Exit, Failure, Outcome, tell};

/// Clears `folder` of an earlier run. Its reports then say that this one has not ended.
pub fn begin(folder: &Path, inputs: &[PathBuf], results: &Results) -> Result<(), Failure> {
    if let Some(place) = report::set_aside(folder, inputs)? {
        tell(format_args!("The results of an earlier run are now in {}", place.display()));
    }
    report::write(folder, results).map_err(Failure::not_done)
}

/// Writes the reports, prints the summary and gives the exit code.
pub fn conclude(
    results: &Results,
    avoided: &[Hazard],
    folder: &Path,
    out: &mut impl Write,
) -> Outcome {
    report::write(folder, results).map_err(Failure::not_done)?;
    let conclusion = results.conclusion();
    // The verdict stands even if nobody reads the summary to its end.
    match print(results, &conclusion, avoided, folder, out) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => results.shortfall().into_iter().for_each(|reason| tell(Diagnostic::error(reason))),
    }
    Ok(match conclusion.status {
        Status::Passed => Exit::Conforms,
        Status::Failed => Exit::Findings,
        Status::NotDone => Exit::NotDone,
    })
}

fn print(
    results: &Results,
    conclusion: &Conclusion,
    avoided: &[Hazard],
    folder: &Path,
    out: &mut impl Write,
) -> io::Result<()> {
    let (known, unknown): (Vec<_>, Vec<_>) =
        results.findings.iter().partition(|finding| results.known(finding).is_some());
    // The worst comes last, where a terminal leaves it in sight.
    for finding in unknown.iter().rev() {
        let (signature, cases) = (printable(&finding.signature), counted(finding.count, "case"));
        writeln!(out, "== {signature} ({cases})\n{}\n", finding.message)?;
    }
    for (heading, reason, count) in report::untested(results) {
        writeln!(out, "{heading}: {} ({})", printable(reason), counted(count, "case"))?;
    }
    if !avoided.is_empty() && results.seed.is_some() {
        let names: Vec<&str> = avoided.iter().map(|hazard| hazard.as_str()).collect();
        let names = names.join(", ");
        writeln!(out, "Known driver defects that generated cases avoid (see --allow): {names}")?;
    }
    if !known.is_empty() {
        writeln!(out, "Known from the baseline: {}", counted(known.len() as u64, "finding"))?;
    }
    for change in conclusion.changes.iter().rev() {
        let now = change.now.as_ref().map(|now| format!("; now: {now}")).unwrap_or_default();
        let text = printable(&format!("{}{now}", change.signature));
        writeln!(out, "{} ({}): {text}", change.kind, change.verdict)?;
    }

    writeln!(out, "Ran on {}", results.runtime)?;
    writeln!(out, "{}\n{}", report::reach(&results.coverage), report::totals(&results.summary))?;
    if results.runtime.backend == "cpu" {
        writeln!(out, "{}", report::NO_VENDOR)?;
    }
    let page = folder.join(report::HTML_FILE);
    writeln!(out, "{}. See {}", printable(&conclusion.headline), page.display())
}
