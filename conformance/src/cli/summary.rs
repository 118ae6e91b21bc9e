//! The results of a run, for a terminal.

use std::io::{self, Write};
use std::path::Path;

use graphcts::diagnostic::printable;
use graphcts::interp::Keyword;
use graphcts::interp::op::NodeType;
use graphcts::interp::rules::{Effect, Hazard, Rule};
use graphcts::results::{Results, Summary};

/// `count` and `noun`, in the plural if it must be.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn print(
    results: &Results,
    avoided: &[Hazard],
    folder: &Path,
    out: &mut impl Write,
) -> io::Result<()> {
    for finding in &results.findings {
        writeln!(
            out,
            "== {} ({})\n{}\n",
            printable(&finding.signature),
            counted(finding.count, "case"),
            finding.message
        )?;
    }
    let reasons = [
        ("unsupported", &results.unsupported),
        ("inconclusive", &results.inconclusive),
        ("skipped", &results.skipped),
    ];
    for (heading, counts) in reasons {
        for (reason, &count) in counts {
            writeln!(out, "{heading}: {} ({})", printable(reason), counted(count, "case"))?;
        }
    }
    if !avoided.is_empty() && results.seed.is_some() {
        let names: Vec<&str> = avoided.iter().map(|hazard| hazard.as_str()).collect();
        writeln!(
            out,
            "Known device faults that generated cases avoid (see --allow): {}",
            names.join(", ")
        )?;
    }

    let reached = &results.coverage;
    let rules = Rule::ALL.iter().filter(|rule| rule.effect() != Effect::Undefined);
    let is_reached = |rule: &&Rule| {
        reached.rules_kept.iter().chain(&reached.rules_broken).any(|id| id == rule.as_str())
    };
    let Summary { cases, pass, differs, fail, unsupported, inconclusive, skipped, seconds, .. } =
        results.summary;
    writeln!(out, "Ran on {}", results.runtime)?;
    writeln!(
        out,
        "Reached {} of {} rules ({} of {} refusals) and {} of {} node types",
        rules.clone().filter(is_reached).count(),
        rules.clone().count(),
        reached.rules_broken.len(),
        rules.filter(|rule| rule.effect().refuses()).count(),
        reached.node_types.len(),
        NodeType::ALL.len(),
    )?;
    writeln!(
        out,
        "{} in {seconds:.1} s: {pass} pass, {differs} differ, {fail} fail, {unsupported} unsupported, \
         {inconclusive} inconclusive; {skipped} skipped",
        counted(cases, "case"),
    )?;
    if results.runtime.backend == "cpu" {
        writeln!(
            out,
            "No vendor runtime was tested: `cpu` checks the suite itself. To test one, use --backend cuda, hip or hip-soft."
        )?;
    }
    writeln!(out, "Results are in {}", folder.display())
}
