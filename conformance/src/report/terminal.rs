//! The summary of a run for a terminal. It fits a screen, and the report has the rest.

use std::collections::BTreeMap;
use std::path::Path;

use super::{HTML_FILE, NO_VENDOR, left_out, reach, totals, untested};
use crate::cases::functions::named_in;
use crate::defects;
use crate::io::diagnostic::printable;
use crate::judge::Verdict;
use crate::results::gate::Standing;
use crate::results::{Checked, Finding, FunctionState, Profile, Results, State, counted};

/// Findings are shown in full if that takes no more lines than this.
const MOST_LINES_IN_FULL: usize = 36;
/// The most lines of each list. A run against a baseline has several.
const MOST_FINDINGS: usize = 54;
const MOST_CHANGES: usize = 10;
const MOST_REASONS: usize = 5;
const MOST_FUNCTIONS: usize = 5;
/// The most cases from the user's files that are gone through, and the most calls of each.
const MOST_DIAGNOSES: usize = 2;
const MOST_CALLS: usize = 24;

/// The first `most` of `lines` under a heading, or nothing if there is none.
pub(super) fn list(heading: &str, mut lines: Vec<String>, most: usize) -> Vec<String> {
    let more = lines.len().saturating_sub(most);
    lines.truncate(most);
    lines.extend((more > 0).then(|| format!("and {more} more, which the report lists")));
    let heading = lines.first().map(|_| format!("{heading}:"));
    heading.into_iter().chain(lines.iter().map(|line| format!("  {}", printable(line)))).collect()
}

fn one_line(finding: &Finding) -> String {
    let id = finding.defect.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
    format!("{:>6}  {id}{}", finding.count, finding.title)
}

/// A line for each cause of these changes, the most frequent first.
fn by_cause<'a>(entries: impl Iterator<Item = &'a Checked>) -> Vec<String> {
    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    for Checked { verdict, now, defect, .. } in entries {
        let Some(now) = now else { continue };
        let cause = match defect.as_deref().map(|id| (id, defects::find(id))) {
            Some((id, Some(defect))) => format!("{id}: {}", defect.title),
            _ if now.verdict == Verdict::Pass => format!("{verdict}, and now pass"),
            _ if *verdict == Verdict::Unsupported => format!("{verdict}, and now {}", now.verdict),
            _ => format!("{verdict}, and now {}: {}", now.verdict, now.symptom),
        };
        *counts.entry(cause).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts.into_iter().map(|(cause, count)| format!("{count:>6}  {cause}")).collect()
}

/// What is wrong in the user's own files.
fn diagnoses(results: &Results) -> Vec<String> {
    let shown = results.diagnoses.iter().take(MOST_DIAGNOSES).map(|it| {
        format!(
            "== In {}, the case {}\n{}\n",
            printable(&it.file),
            printable(&it.name),
            it.text(MOST_CALLS)
        )
    });
    let more = results.diagnoses.len().saturating_sub(MOST_DIAGNOSES) as u64;
    let more =
        (more > 0).then(|| format!("The report goes through {}.", counted(more, "more case")));
    shown.chain(more).collect()
}

fn findings(results: &Results) -> Vec<String> {
    let shown = results.diagnoses.iter().take(MOST_DIAGNOSES).flat_map(|it| &it.defects);
    let is_diagnosed =
        |finding: &Finding| shown.clone().any(|it| Some(&it.defect) == finding.defect.as_ref());
    let all = results.findings.iter().filter(|it| !results.is_known(it));
    let news: Vec<&Finding> = all.clone().filter(|it| !is_diagnosed(it)).collect();
    let most_in_full =
        if results.gate.is_some() { MOST_LINES_IN_FULL / 3 } else { MOST_LINES_IN_FULL };
    if news.iter().map(|finding| finding.message.lines().count() + 2).sum::<usize>() <= most_in_full
    {
        // The worst comes last, where a terminal leaves it in view.
        let in_full = |it: &&Finding| {
            format!("== {} ({})\n{}\n", printable(&it.title), counted(it.count, "case"), it.message)
        };
        return news.iter().rev().map(in_full).collect();
    }
    let news = all.filter(|finding| results.standing(finding) == Standing::New);
    let (red, others): (Vec<_>, Vec<_>) = news.partition(|finding| results.fails_run(finding));
    let (heading, most) = match results.gate {
        Some(_) => ("New, by cases and cause", MOST_REASONS),
        None => ("Failures, the worst first, with their numbers of cases", MOST_FINDINGS),
    };
    let mut lines = list(heading, red.into_iter().map(one_line).collect(), most);
    let differences = counted(others.len() as u64, "kind");
    lines.extend(
        others.first().map(|_| {
            format!("Differences that fail no run: {differences}, which the report lists")
        }),
    );
    lines
}

/// The score, and the missing functions that matter most.
fn profile(profile: &Profile) -> Vec<String> {
    let missing = profile.with(FunctionState::Missing).filter(|it| it.needed_by > 0);
    let missing =
        missing.map(|it| format!("{:>6}  {} (needed by {})", it.unlocks, it.name, it.needed_by));
    let heading = "Missing functions, by how many more cases each would let run";
    let mut lines = vec![profile.headline()];
    lines.extend(list(heading, missing.collect(), MOST_FUNCTIONS));
    lines
}

/// All that a run prints at its end. Its reports are in `folder`.
pub fn summary(results: &Results, folder: &Path) -> String {
    let headline = printable(&results.conclusion().headline);
    let mut lines = [findings(results), diagnoses(results)].concat();
    if results.gate.is_none() && !lines.is_empty() {
        lines.insert(0, headline.clone());
    }
    let shown_profile = results.profile().filter(|_| results.gate.is_none());
    lines.extend(shown_profile.iter().flat_map(profile));
    if let Some(gate) = &results.gate {
        let worse = gate.entries.iter().filter(|entry| entry.is_worse);
        let better = gate.entries.iter().filter(|entry| entry.state == State::Fixed);
        lines.extend(list(
            &format!("Worse than {}", printable(&gate.baseline)),
            by_cause(worse),
            MOST_CHANGES,
        ));
        lines.extend(list(
            &format!("Better than {}", printable(&gate.baseline)),
            by_cause(better),
            MOST_CHANGES,
        ));
    }
    let mut reasons: Vec<_> = untested(results).collect();
    // What the runtime lacks is no news where a baseline or the profile has it too.
    let is_news = |heading: &str, reason: &str| {
        heading != "unsupported"
            || (results.gate.is_none()
                && !(shown_profile.is_some() && named_in(reason).next() == Some(reason)))
            || results.missing_on_machine.contains(reason)
    };
    reasons.retain(|(heading, reason, _)| is_news(heading, reason));
    reasons.sort_by_key(|&(heading, reason, count)| {
        (
            heading == "unsupported" && !results.missing_on_machine.contains(reason),
            std::cmp::Reverse(count),
        )
    });
    let reasons = reasons.iter().map(|(heading, reason, count)| {
        format!("{heading}: {reason} ({})", counted(*count, "case"))
    });
    lines.extend(list("Not judged", reasons.collect(), MOST_REASONS));
    lines.extend(left_out(results).iter().map(|line| printable(line)));
    let known = results.findings.iter().filter(|finding| results.is_known(finding)).count() as u64;
    lines.extend((known > 0).then(|| {
        format!("Known from the baseline or the catalogue: {}", counted(known, "finding"))
    }));
    lines.extend([
        format!("Ran on {}", results.runtime),
        reach(&results.coverage),
        totals(&results.summary),
    ]);
    lines.extend((results.runtime.backend == "cpu").then(|| NO_VENDOR.to_owned()));
    lines.push(format!("{headline}. See {}", folder.join(HTML_FILE).display()));
    lines.join("\n")
}
