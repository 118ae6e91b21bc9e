//! `junit.xml`. It has a failure or an error exactly if the run does not pass.
//!
//! Failures are by finding and not by case, so that one bug is one red test on any seed.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{totals, untested};
use crate::io::diagnostic::xml_line;
use crate::judge::Verdict;
use crate::results::{Change, ChangeKind, Conclusion, Finding, Named, Results, Status, counted};

pub(super) fn with_message(mut status: TestCaseStatus, message: &str) -> TestCaseStatus {
    status.set_message(xml_line(message));
    status
}

pub(super) fn failure(message: &str) -> TestCaseStatus {
    with_message(TestCaseStatus::non_success(NonSuccessKind::Failure), message)
}

pub(super) fn skipped(message: &str) -> TestCaseStatus {
    with_message(TestCaseStatus::skipped(), message)
}

pub(super) fn suite<'a>(
    name: &str,
    tests: impl Iterator<Item = (&'a str, TestCaseStatus)>,
) -> TestSuite {
    let mut suite = TestSuite::new(name);
    suite.add_test_cases(tests.map(|(test, status)| {
        let mut test = TestCase::new(xml_line(test), status);
        test.set_classname(format!("graphcts.{name}"));
        test
    }));
    suite
}

fn finding_status(results: &Results, finding: &Finding) -> TestCaseStatus {
    let what = format!("{}: {}", finding.verdict, counted(finding.count, "case"));
    let mut status = match (results.is_known(finding), results.fails_run(finding)) {
        (true, _) => skipped(&format!("{what}, known: {}", results.reason(finding))),
        (false, true) => failure(&what),
        (false, false) => skipped(&what),
    };
    status.set_description(finding.message.lines().map(xml_line).collect::<Vec<_>>().join("\n"));
    status
}

fn change_status(change: &Change) -> TestCaseStatus {
    let now = change.now.as_ref().map(|now| format!(", now: {now}")).unwrap_or_default();
    let status = if change.fails_run { failure } else { skipped };
    status(&format!("{}{now}", change.kind))
}

fn case_status(case: &Named) -> TestCaseStatus {
    match (case.verdict, &case.symptom) {
        (Verdict::Pass, _) | (_, None) => TestCaseStatus::success(),
        (verdict, Some(symptom)) => skipped(&format!("{verdict}: {symptom}")),
    }
}

fn run_suite(results: &Results, conclusion: &Conclusion) -> TestSuite {
    let done = match conclusion.status {
        Status::NotDone => {
            with_message(TestCaseStatus::non_success(NonSuccessKind::Error), &conclusion.headline)
        }
        _ => TestCaseStatus::success(),
    };
    let unmet = (results.unmet_expectations > 0).then(|| {
        ("expectations hold", failure(&counted(results.unmet_expectations, "unmet expectation")))
    });
    let reasons = untested(results).map(|(heading, reason, count)| {
        (reason, skipped(&format!("{heading}: {}", counted(count, "case"))))
    });
    let mut suite =
        suite("run", [("the run is done", done)].into_iter().chain(unmet).chain(reasons));
    suite.add_property(("runtime", xml_line(&results.runtime.to_string()).as_str()));
    suite.set_system_out(totals(&results.summary));
    suite
}

pub(super) fn render(results: &Results) -> Result<String, SerializeError> {
    let conclusion = results.conclusion();
    let findings = results.findings.iter().map(|it| (&*it.signature, finding_status(results, it)));
    let changes = conclusion.changes.iter().filter(|change| change.kind != ChangeKind::New);
    let suites = [
        run_suite(results, &conclusion),
        suite("findings", findings),
        suite("baseline", changes.map(|change| (&*change.signature, change_status(change)))),
        suite("cases", results.ledger.cases.iter().map(|case| (&*case.name, case_status(case)))),
    ];
    document(suites, results.summary.seconds)
}

/// The file of those `suites` that have a test.
pub(super) fn document(
    suites: impl IntoIterator<Item = TestSuite>,
    seconds: f64,
) -> Result<String, SerializeError> {
    let mut report = Report::new("graphcts");
    report.set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    report.add_test_suites(suites.into_iter().filter(|suite| !suite.test_cases.is_empty()));
    // The schema of Jenkins's xUnit plugin allows this count on each suite, but not on the root.
    let skipped = format!(" skipped=\"{}\"", report.skipped);
    Ok(report.to_string()?.replacen(&skipped, "", 1))
}
