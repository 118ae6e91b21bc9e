//! `junit.xml` of a watched run. It has a failure or an error exactly if the run does not pass.

use quick_junit::{NonSuccessKind, SerializeError, TestCaseStatus};

use super::Report;
use crate::inspect::watch::{Finding, Grade};
use crate::io::diagnostic::xml_line;
use crate::report::junit::{document, failure, skipped, suite, with_message};
use crate::results::Status;

fn status(finding: &Finding) -> TestCaseStatus {
    let mut status = match (&finding.suppressed_by, finding.grade) {
        (Some(line), _) => skipped(&format!("suppressed by: {line}")),
        (None, Grade::Error) => failure(&finding.title),
        (None, grade) => skipped(&format!("{grade}: {}", finding.title)),
    };
    let lines: Vec<String> = finding.message(usize::MAX).lines().map(xml_line).collect();
    status.set_description(lines.join("\n"));
    status
}

pub fn render(report: &Report) -> Result<String, SerializeError> {
    let done = match report.status {
        Status::NotDone => {
            with_message(TestCaseStatus::non_success(NonSuccessKind::Error), &report.headline)
        }
        _ => TestCaseStatus::success(),
    };
    let unseen = report.watched.unseen.iter().map(|it| (it.as_str(), skipped("not seen")));
    let mut run = suite("run", [("the run is done", done)].into_iter().chain(unseen));
    run.set_system_out(report.totals());
    let findings = report.watched.findings.iter().map(|it| (it.signature.as_str(), status(it)));
    document([run, suite("findings", findings)], report.summary.seconds)
}
