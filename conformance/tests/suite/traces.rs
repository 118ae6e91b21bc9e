//! Traces from a real GPU, judged again. This is how a machine without one guards the interpreter.

use std::fs::File;

use graphcts::interp::op::NodeType;
use graphcts::interp::rules::{Coverage, Effect, Rule};
use graphcts::interp::trace::Contents;
use graphcts::interp::{Keyword, text};
use graphcts::judge::Verdict;
use graphcts::judge::traces::{Header, Reader, Record, Recorder};
use graphcts::judge::trial::Trial;

use crate::common::{Folder, in_repository};

const RECORDED: &str = "conformance/tests/traces/cuda-580.jsonl.gz";

fn recorded() -> (Header, Vec<Record>) {
    let (header, records) = Reader::new(File::open(in_repository(RECORDED)).unwrap()).unwrap();
    (header, records.map(Result::unwrap).collect())
}

#[test]
fn every_recorded_verdict_stands() {
    let folder = Folder::new();
    let bytes = std::fs::read(in_repository(RECORDED)).unwrap();
    assert!(bytes.len() < 2_000_000);
    folder.write("traces.gz", bytes);
    assert!(folder.run("judge traces.gz", 0).ends_with("0 verdicts changed\n"));
}

#[test]
fn the_traces_are_from_a_gpu_and_reach_every_rule_and_node_type() {
    let (header, records) = recorded();
    assert!(header.runtime.hardware);
    let mut coverage = Coverage::default();
    for record in records.iter().filter(|record| record.verdict != Verdict::Unsupported) {
        let case = text::parse(&record.case).unwrap().remove(0).case;
        coverage.extend(&Trial::new(case).unwrap().prediction().coverage);
    }
    assert!(NodeType::ALL.iter().all(|&node_type| coverage.has_node_type(node_type)));
    let is_measured = |rule: &&Rule| rule.effect() != Effect::Undefined && !rule.is_unmeasured();
    for &rule in Rule::ALL.iter().filter(is_measured) {
        assert!(coverage.kept.contains(rule), "no trace keeps {rule}");
        assert!(
            coverage.broken.contains(rule) || !rule.effect().refuses(),
            "no trace breaks {rule}"
        );
    }
}

#[test]
fn a_trace_with_another_digest_changes_its_verdict() {
    let (header, records) = recorded();
    let shows_memory =
        |record: &Record| record.trace.snapshots.iter().any(|s| !s.buffers.is_empty());
    let mut passes = records.into_iter().filter(|record| record.verdict == Verdict::Pass);
    let mut record = passes.find(shows_memory).unwrap();
    record.trace.snapshots[0].buffers[0] = Contents::Digest(0);
    let (folder, mut recorder) = (Folder::new(), Recorder::new(&header.runtime).unwrap());
    recorder.add(&record).unwrap();
    folder.write("traces.gz", recorder.finish().unwrap());
    assert!(folder.run("judge traces.gz", 1).contains("is not the predicted one"));
}
