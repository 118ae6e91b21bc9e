//! The reports of a run: `results.json`, `junit.xml`, `summary.md` and `report.html`.

mod coverage;
mod folder;
mod html;
mod junit;
pub(crate) mod markdown;

use std::path::Path;

pub use coverage::reach;
pub(crate) use coverage::testable_rules;
pub use folder::{adopt_findings, set_aside};

use crate::output::{WriteError, write_whole};
use crate::results::{RESULTS_FILE, Results, Summary, counted};

const JUNIT_FILE: &str = "junit.xml";
const MARKDOWN_FILE: &str = "summary.md";
/// The name of the web page in an output folder.
pub const HTML_FILE: &str = "report.html";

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
    write_whole(&folder.join(RESULTS_FILE), results.to_json()?)?;
    write_whole(&folder.join(JUNIT_FILE), junit::render(results)?)?;
    write_whole(&folder.join(MARKDOWN_FILE), markdown::render(results))?;
    Ok(write_whole(&folder.join(HTML_FILE), html::render(folder, results)?)?)
}

/// The counts of a run in one line.
pub fn totals(summary: &Summary) -> String {
    let Summary { cases, pass, differs, fail, unsupported, inconclusive, skipped, seconds } =
        *summary;
    format!(
        "{} in {seconds:.1} s: {pass} pass, {differs} differ, {fail} fail, {unsupported} unsupported, \
         {inconclusive} inconclusive; {skipped} skipped",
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
