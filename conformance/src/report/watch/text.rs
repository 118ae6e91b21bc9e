//! The summary of a watched run, for a terminal and for the page of a CI job.

use std::path::Path;

use super::{Report, Runtime};
use crate::inspect::watch::{CASES_FOLDER, Finding, Grade, Kind};
use crate::io::diagnostic::printable;
use crate::io::shell::shell_path;
use crate::report::HTML_FILE;
use crate::report::markdown::{escape, table};
use crate::report::terminal::list;

/// The most findings in full, and the most frames of each of their places.
const MOST_IN_FULL: usize = 4;
const DEPTH: usize = 3;
const MOST_LINES: usize = 10;
const MOST_NAMES: usize = 4;
const MOST_ROWS: usize = 100;

fn first_few<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let more = names.len().checked_sub(MOST_NAMES).filter(|&it| it > 0);
    let shown = names.take(MOST_NAMES).collect::<Vec<_>>().join(", ");
    shown + &more.map(|it| format!(" and {it} more")).unwrap_or_default()
}

fn verdict(Runtime { graphs, problems, .. }: &Runtime) -> String {
    if graphs.is_empty() {
        return "no known defect".to_owned();
    }
    let graphs = first_few(graphs.iter().map(String::as_str));
    format!("{graphs} may break: {}", first_few(problems.iter().copied()))
}

fn one_line(finding: &Finding) -> String {
    let frame = finding.places.iter().find_map(|it| it.telling_frames().next());
    let place = frame.map(|it| format!(" ({it})")).unwrap_or_default();
    format!("{}[{}]: {}{place}", finding.grade, finding.kind, finding.title)
}

/// All that `watch` prints at its end. Its reports are in `folder`.
pub fn summary(report: &Report, folder: &Path) -> String {
    let watched = &report.watched;
    let (mut in_full, mut others) = (Vec::new(), Vec::new());
    for finding in watched.findings.iter().filter(|it| it.suppressed_by.is_none()) {
        let matters = finding.grade != Grade::Note || finding.kind == Kind::UpdateRefused;
        match matters && in_full.len() < MOST_IN_FULL {
            true => in_full.push(finding.message(DEPTH) + "\n"),
            false => others.push(one_line(finding)),
        }
    }
    // The worst comes last, where a terminal leaves it in view.
    let mut lines: Vec<String> = in_full.into_iter().rev().collect();
    others.dedup();
    lines.extend(list(
        if lines.is_empty() { "Findings" } else { "Other findings" },
        others,
        MOST_LINES,
    ));
    let racy = watched.graphs.iter().filter(|it| !it.races.is_empty()).map(|it| it.name.clone());
    lines.extend(list("Graphs in which copies or memsets race", racy.collect(), MOST_LINES));
    let runtimes = report.runtimes.iter().map(|it| format!("{:10} {}", it.name, verdict(it)));
    let heading = format!(
        "Portability of the graphs, which are saved in {}",
        shell_path(&folder.join(CASES_FOLDER))
    );
    lines.extend(list(&heading, runtimes.collect(), usize::MAX));
    lines.extend(list(
        "Suppressions that matched nothing",
        watched.unused_suppressions.clone(),
        MOST_LINES,
    ));
    lines.extend(list("Not seen", report.unseen().map(str::to_owned).collect(), MOST_LINES));
    lines.push(report.totals());
    lines.push(printable(&format!(
        "{}. See {}",
        report.headline,
        folder.join(HTML_FILE).display()
    )));
    lines.join("\n")
}

pub fn markdown(report: &Report) -> String {
    let findings = report.watched.findings.iter().filter(|it| it.suppressed_by.is_none());
    let findings = findings.take(MOST_ROWS).map(|it| vec![escape(&one_line(it))]);
    let runtimes = report.runtimes.iter().map(|it| vec![it.name.to_string(), escape(&verdict(it))]);
    format!(
        "## graphcts: {}\n\n{}.\n\n{}{}{}",
        escape(&report.headline),
        report.totals(),
        table(&["Finding"], findings),
        table(&["Runtime", "Portability"], runtimes),
        table(&["Not seen"], report.unseen().map(|it| vec![escape(it)])),
    )
}
