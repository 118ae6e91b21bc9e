//! `graphcts defects --try`.

use std::io::Write;

use graphcts::defects::{self, Defect, allow_option};
use graphcts::io::diagnostic::{Diagnostic, printable};
use graphcts::judge::Verdict;
use graphcts::run::census::{Tried, try_defect};
use graphcts::run::rerunner::{Rerunner, default_deadline};

use super::{Exit, Failure, Outcome, allow, backend, signals};

/// Tries those of the `chosen` defects that the runtime's vendor has, and prints a table in Markdown.
pub fn run(
    chosen: &[&'static Defect],
    runtime: &backend::Args,
    allowed: &allow::Args,
    out: &mut impl Write,
) -> Outcome {
    let pipeline = runtime.start(0, &signals::stop_flag()?)?;
    let (info, kind) = (pipeline.info().clone(), pipeline.launcher().config.backend);
    let mut own = defects::of_runtime(&info);
    own.retain(|defect| chosen.contains(defect));
    if own.is_empty() {
        let message = format!("there is no such known defect of {}", printable(&info.to_string()));
        let help = "name a runtime, as in `--backend hip` or `--lib hip-7.2.4`".to_owned();
        return Err(Failure::NotDone(Box::new(Diagnostic::error(message).note("help", help))));
    }
    let (guard, mut rerunner) =
        (allowed.guard(&info), Rerunner::with(pipeline, default_deadline(kind)));
    writeln!(out, "graphcts {} on {}\n", env!("CARGO_PKG_VERSION"), printable(&info.to_string()))?;
    writeln!(
        out,
        "| Defect | Listed for this version | Shows here | With the workaround |\n|---|---|---|---|"
    )?;
    let (mut shown, mut untried, mut harmful) = (0, 0, Vec::new());
    for &defect in &own {
        let tried = try_defect(&mut rerunner, &guard, defect);
        let Some(tried) = tried.map_err(|error| backend::explain(kind, error))? else { continue };
        let (shows, workaround) = match tried {
            Tried::NotRun(defects) => {
                untried += 1;
                harmful.extend(defects.iter().map(|it| it.id));
                ("not run, since it may fault the GPU".to_owned(), None)
            }
            Tried::Ran { outcome, runs, with_workaround } => {
                let shows = match outcome.verdict {
                    Verdict::Pass => format!("no, in {runs} runs"),
                    _ if defect.can_give(outcome) => {
                        shown += 1;
                        format!("yes: {outcome} in run {runs}")
                    }
                    Verdict::Fail | Verdict::Differs => {
                        format!("another symptom: {outcome} in run {runs}")
                    }
                    _ => {
                        untried += 1;
                        outcome.to_string()
                    }
                };
                (shows, with_workaround)
            }
        };
        let listed = if defect.is_listed_for(&info) { "yes" } else { "no" };
        let workaround = workaround.map(|it| it.to_string()).unwrap_or_default();
        writeln!(out, "| `{}` | {listed} | {shows} | {workaround} |", defect.id)?;
    }
    writeln!(out, "\nKnown defects: {}. Shown here: {shown}. Not tried: {untried}.", own.len())?;
    if !harmful.is_empty() {
        writeln!(
            out,
            "On a GPU that nobody else uses, add `{}` to try more.",
            allow_option(harmful)
        )?;
    }
    Ok(match (shown, untried == own.len()) {
        (_, true) => Exit::NotDone,
        (0, _) => Exit::Conforms,
        _ => Exit::Findings,
    })
}
