//! Rendering for people. This file writes the reports of a run: `results.json`, `junit.xml`,
//! `summary.md` and `report.html`.

pub mod compare;
mod coverage;
pub mod export;
pub mod finding;
mod folder;
mod html;
mod junit;
pub(crate) mod markdown;
pub mod picture;
pub mod portability;
pub mod terminal;
pub mod watch;

use std::path::Path;

pub use coverage::reach;
pub(crate) use coverage::testable_rules;
pub use folder::{OTHER_FOLDER, adopt_findings, claim};

use crate::defects::allow_option;
use crate::io::out_folder::OutFile;
use crate::io::output::{WriteError, write_together};
use crate::results::{RESULTS_FILE, Results, Summary, counted};

const JUNIT_FILE: &str = "junit.xml";
const MARKDOWN_FILE: &str = "summary.md";
/// The name of the web page in an output folder.
pub const HTML_FILE: &str = "report.html";

const REPORTS: [OutFile; 4] = [
    OutFile { name: RESULTS_FILE, mark: "\"graphcts\":" },
    OutFile { name: JUNIT_FILE, mark: "<testsuites name=\"graphcts\"" },
    OutFile { name: MARKDOWN_FILE, mark: "## graphcts: " },
    OutFile { name: HTML_FILE, mark: "<title>graphcts" },
];

/// What a run on the `cpu` backend must say.
pub const NO_VENDOR: &str = "No vendor runtime was tested: `cpu` checks the suite itself. \
    To test one, use --backend cuda, hip or hip-soft.";

/// Why the reports could not be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Xml(#[from] quick_junit::SerializeError),
    #[error(transparent)]
    Html(#[from] askama::Error),
}

/// Writes all reports into `folder`, which holds the files of the findings.
pub fn write(folder: &Path, results: &Results) -> Result<(), ReportError> {
    Ok(write_together(folder, &render(folder, results)?)?)
}

fn render(folder: &Path, results: &Results) -> Result<[(&'static str, String); 4], ReportError> {
    Ok([
        (RESULTS_FILE, results.to_json()?),
        (JUNIT_FILE, junit::render(results)?),
        (MARKDOWN_FILE, markdown::render(results)),
        (HTML_FILE, html::render(folder, results)?),
    ])
}

/// What did not run on the GPU as it is written, and how to run it so.
pub fn left_out(results: &Results) -> Vec<String> {
    let named = |with_workaround: bool, heading: &str| {
        let cases = results.left_out.iter().filter(|case| case.with_workaround == with_workaround);
        let cases: Vec<String> = cases
            .map(|case| {
                let file = case.file.as_ref().map(|file| format!(" in {file}")).unwrap_or_default();
                format!("{}{file}", case.name)
            })
            .collect();
        (!cases.is_empty())
            .then(|| format!("{heading}, as known to fault the GPU: {}.", cases.join(", ")))
    };
    let option = (!results.worked_around.is_empty()).then(|| {
        let allow = allow_option(results.worked_around.keys().map(String::as_str));
        format!("Some cases got workarounds for known defects. To run them as they are, on a GPU that nobody else is using, add: {allow}")
    });
    [named(true, "Run only with a workaround"), named(false, "Left out"), option]
        .into_iter()
        .flatten()
        .collect()
}

/// The counts of a run in one line.
pub fn totals(summary: &Summary) -> String {
    let Summary { cases, pass, differs, fail, unsupported, inconclusive, skipped, twins, seconds } =
        *summary;
    let twins = if twins > 0 { format!("; {}", counted(twins, "twin")) } else { String::new() };
    format!(
        "{} in {seconds:.1} s: {pass} pass, {differs} differ, {fail} fail, {unsupported} unsupported, \
         {inconclusive} inconclusive; {skipped} skipped{twins}",
        counted(cases, "case"),
    )
}

/// The cases that were not judged: a heading, a reason and their number.
pub fn untested(results: &Results) -> impl Iterator<Item = (&'static str, &str, u64)> {
    let groups = [
        ("unsupported", &results.unsupported),
        ("inconclusive", &results.inconclusive),
        ("skipped", &results.skipped),
    ];
    groups.into_iter().flat_map(|(heading, counts)| {
        counts.iter().map(move |(reason, &count)| (heading, reason.as_str(), count))
    })
}
