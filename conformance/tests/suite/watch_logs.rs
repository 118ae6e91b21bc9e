//! `graphcts watch` on the logs that an H100's driver and PyTorch 2.11 gave.

use std::io::Read;
use std::path::Path;

use graphcts::inspect::watch::{self, Log, Suppressions};
use graphcts::report::watch::{Report, summary};
use graphcts_recorder::log::Header;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, TestRng, TestRunner};
use serde_json::Value;

use crate::common::{Folder, in_repository};

/// The scenarios of `scenarios.cu`, with their findings on either vendor's runtime.
pub const NATIVE: [(&str, &str); 21] = [
    ("all-escaped", "error[escaped-work]"),
    ("child-replaced", ""),
    ("correct", ""),
    ("disabled", ""),
    ("escaped", "error[escaped-work]"),
    ("forked", ""),
    ("freed", "error[freed-memory]"),
    ("freed-after-a-setter", "error[freed-memory]"),
    ("freed-before-instantiation", "error[freed-memory]"),
    ("freed-in-a-cloned-child", "error[freed-memory]"),
    ("freed-in-a-struct", "suspect[freed-memory]"),
    ("heap-freed", "error[host-memory-gone]"),
    ("invalidated", "error[capture-invalidated]"),
    ("local-alive", "note[pageable-copy]"),
    ("local-gone", "error[host-memory-gone]"),
    ("loop", ""),
    ("other-thread", ""),
    ("pinned-freed", "error[host-memory-gone]"),
    ("refused", "note[update-refused]"),
    ("secret", ""),
    ("updated", ""),
];

/// Those of `scenarios.py`.
const PYTORCH: [(&str, &str); 8] = [
    ("compiled", ""),
    ("list-item-dropped", "error[freed-memory]"),
    ("shared-pool", "note[pool-overlap]"),
    ("staging-dropped", "error[host-memory-gone]"),
    ("stream-forgotten", "error[escaped-work]"),
    ("training", ""),
    ("value-read", "error[capture-invalidated]"),
    ("weight-replaced", "error[freed-memory]"),
];

pub fn results(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read("graphcts-out/results.json")).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The grade and the kind of each finding.
pub fn findings(folder: &Folder) -> String {
    let word = |it: &Value| format!("{}[{}]", text(&it["grade"]), text(&it["kind"]));
    list(&results(folder)["findings"]).iter().map(word).collect::<Vec<_>>().join(" ")
}

/// The program's own innermost line at one place of the first finding.
pub fn place(folder: &Folder, what: &str) -> String {
    let results = results(folder);
    let place = list(&results["findings"][0]["places"]).iter().find(|it| it["what"] == what);
    let frame = list(&place.unwrap()["frames"]).iter().find(|it| it["is_own"] == true).unwrap();
    format!("{}:{}", text(&frame["file"]).rsplit('/').next().unwrap(), frame["line"])
}

fn stored(scenario: &str) -> Vec<u8> {
    let (path, mut log) = (format!("conformance/tests/watch/logs/{scenario}.log.gz"), Vec::new());
    let file = std::fs::File::open(in_repository(&path)).unwrap();
    flate2::read::GzDecoder::new(file).read_to_end(&mut log).unwrap();
    log
}

fn with_log(scenario: &str) -> Folder {
    let folder = Folder::new();
    folder.write("1.log", stored(scenario));
    folder
}

#[test]
fn each_stored_log_gets_its_findings_and_a_junit_file_that_agrees() {
    for (scenario, expected) in NATIVE.into_iter().chain(PYTORCH) {
        let (folder, fails) = (with_log(scenario), expected.contains("error"));
        folder.run("watch --logs .", fails.into());
        assert_eq!(findings(&folder), expected, "{scenario}");
        assert_eq!(results(&folder)["unseen"], serde_json::json!([]), "{scenario}");
        assert_eq!(folder.read("graphcts-out/junit.xml").contains("<failure"), fails, "{scenario}");
    }
}

#[test]
fn a_freed_tensor_has_its_tracebacks() {
    let folder = with_log("list-item-dropped");
    folder.run("watch --logs .", 1);
    let lines =
        ["allocated", "captured", "freed", "reused", "replayed"].map(|it| place(&folder, it));
    assert_eq!(lines, [26, 27, 28, 29, 30].map(|line| format!("scenarios.py:{line}")));
}

#[test]
fn failed_calls_are_named_and_explained() {
    let words = ["update.topology.node-count", "nodes from 1 to 2"];
    let folder = with_log("refused");
    folder.assert_says("graphcts watch --logs .", 0, &words);
    folder.run("explain graphcts-out/dumps/graph-1.dot graphcts-out/dumps/refused-1.dot", 1);
    let words = ["cuMemAlloc invalidated a capture", "the driver says: API call conflicts"];
    with_log("invalidated").assert_says("graphcts watch --logs .", 1, &words);
    let words = ["cuStreamSynchronize invalidated a capture", "scenarios.py:53"];
    with_log("value-read").assert_says("graphcts watch --logs .", 1, &words);
}

#[test]
fn a_saved_graph_gets_the_advice_of_check_and_runs() {
    let folder = with_log("forked");
    folder.assert_says(
        "graphcts watch --logs .",
        0,
        &["hip-6.1.0  graph-1 may break: edge-between-lists"],
    );
    let checked: Value =
        serde_json::from_str(&folder.run("check --json graphcts-out/graphs", 0)).unwrap();
    let named = |it: &Value| (it["id"].clone(), it["runtimes"].as_array().map(Vec::len));
    let serious =
        list(&checked["cases"][0]["advice"]).iter().filter(|it| it["kind"] != "not-promised");
    let watched = Vec::from_iter(list(&results(&folder)["graphs"][0]["advice"]).iter().map(named));
    assert_eq!(watched, Vec::from_iter(serious.map(named)));
    folder.run("run --backend cpu graphcts-out/graphs", 0);
}

#[test]
fn a_suppression_silences_only_what_it_names() {
    let folder = with_log("list-item-dropped");
    for (file, exit_code, words) in [
        ("freed-memory scenarios.py:27", 0, "1 suppressed"),
        ("\u{feff}# Why\r\n\r\n\tFreed-Memory  list_item_dropped # so\r\n", 0, "1 suppressed"),
        ("freed-memory *", 0, "1 suppressed"),
        ("freed-memory scenarios.py:2", 1, "matched nothing"),
        ("freed-memory rios.py", 1, "matched nothing"),
        ("freed-memory scenarios.py:30", 1, "matched nothing"),
        ("escaped-work *", 1, "matched nothing"),
        ("freed-memroy x", 2, "did you mean `freed-memory`"),
        ("\nfreed-memory", 2, "known.txt:2"),
    ] {
        folder.write("known.txt", file);
        folder.assert_says("graphcts watch --logs . --suppress known.txt", exit_code, &[words]);
    }
}

#[test]
fn a_log_that_cannot_be_judged_is_refused_by_name() {
    let (folder, log) = (Folder::new(), stored("freed"));
    let with_byte = |at: usize, byte: u8| [&log[..at], &[byte], &log[at + 1..]].concat();
    for (bytes, words) in [
        (with_byte(0, b'x'), "is not a log"),
        (with_byte(16, 2), "upgrade"),
        (with_byte(31, 1), "past the limit"),
        (with_byte(Header::BYTES, 200), "damaged at byte 48"),
        (log[..log.len() - 1].to_vec(), "cut short"),
    ] {
        folder.write("1.log", bytes);
        folder.assert_says("graphcts watch --logs .", 2, &["1.log", words]);
    }
}

#[test]
fn every_key_of_the_results_is_documented() {
    fn keys(value: &Value) -> Vec<&str> {
        match value {
            Value::Array(items) => items.iter().flat_map(keys).collect(),
            Value::Object(fields) => {
                fields.iter().flat_map(|(key, it)| [vec![&**key], keys(it)].concat()).collect()
            }
            _ => Vec::new(),
        }
    }
    let (folder, page) =
        (with_log("forked"), std::fs::read_to_string(in_repository("docs/watch.md")).unwrap());
    folder.write("2.log", stored("freed"));
    folder.run("watch --logs .", 1);
    let results = results(&folder);
    assert_eq!(keys(&results).into_iter().find(|key| !page.contains(&format!("`{key}`"))), None);
}

#[test]
fn no_damage_to_a_log_causes_a_panic() {
    let logs = ["freed-in-a-cloned-child", "refused", "shared-pool", "invalidated"].map(stored);
    let config = Config { cases: 600, failure_persistence: None, ..Config::default() };
    let rng = TestRng::deterministic_rng(config.rng_algorithm);
    let damage = (0..logs.len(), prop::collection::vec((any::<Index>(), 0..128_u8), 1..6));
    let judged = std::cell::Cell::new(0);
    let outcome = TestRunner::new_with_rng(config, rng).run(&damage, |(log, changes)| {
        let (mut log, folder) = (logs[log].clone(), Path::new("out"));
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut log) = *byte);
        if let Ok(watched) =
            watch::judge([Log::read(folder, &log[..])], &Suppressions::default(), folder)
        {
            let report = Report::new(watched, None, 0.0);
            prop_assert!(report.render_all().is_ok() && !summary(&report, folder).contains('\x1b'));
            judged.set(judged.get() + 1);
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(judged.get() > 100, "only {} logs were whole enough to judge", judged.get());
}
