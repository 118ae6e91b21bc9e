//! The gate: what a baseline lets through, and what it does not.

use graphcts::io::source::Source;
use graphcts::results::ChangeKind::{self, Changed, Fixed};
use graphcts::results::baseline::Baseline;

use crate::common::Folder;
use crate::stand_ins::library;

const CASES: &str = "--no-corpus --cases 150 --only memset,update,enable --reduce-time 0s";
const GATE: &str = "run --backend cpu --baseline known.kdl --reduce-time 0s";

/// A folder whose `known.kdl` pins what the planted fault `ignore-update` does.
fn with_baseline() -> Folder {
    let folder = Folder::new();
    folder.run(&format!("run --backend cpu {CASES} --plant ignore-update --pin known.kdl"), 0);
    folder
}

fn parse(text: String) -> Baseline {
    Baseline::parse(&Source { name: "known.kdl".to_owned(), text }).unwrap()
}

fn kinds(folder: &Folder) -> Vec<ChangeKind> {
    let mut kinds: Vec<_> =
        folder.results().conclusion().changes.iter().map(|it| it.kind).collect();
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}

#[test]
fn only_what_got_worse_is_red_and_what_is_gone_is_fixed() {
    let folder = with_baseline();
    let printed = folder.run(&format!("{GATE} --plant ignore-update"), 0);
    assert!(printed.contains("Passed: nothing new against known.kdl"), "{printed}");
    let summary = folder.results().summary;
    assert!(summary.fail > 10 && (summary.cases, summary.skipped) == (150, 0), "{summary:?}");
    assert!(!folder.read("graphcts-out/junit.xml").contains("<failure"));

    folder.run(&format!("{GATE} --plant crash-in-update"), 1);
    assert!(kinds(&folder).contains(&Changed));
    assert!(folder.read("graphcts-out/junit.xml").contains("<failure"));

    assert!(folder.run(GATE, 0).contains("cases got better"));
    assert_eq!(kinds(&folder), [Fixed]);
}

#[test]
fn a_pinned_bug_hides_no_other_in_cases_like_its_own() {
    for (pinned, other) in
        [("crash-in-update", "ignore-update"), ("ignore-update", "update-enables-nodes")]
    {
        let folder = Folder::new();
        folder.run(&format!("run --backend cpu {CASES} --plant {pinned} --pin known.kdl"), 0);
        folder.run(&format!("{GATE} --plant {other}"), 1);
    }
}

#[test]
fn fresh_cases_are_not_covered_by_the_pins_of_others() {
    let folder = with_baseline();
    let fresh = "--seed 1 --cases 50 --only memset,update";
    folder.run(&format!("{GATE} {fresh} --plant ignore-update"), 1);
    assert_eq!(folder.results().summary.cases, 200);
    folder.run(&format!("{GATE} {fresh}"), 0);
}

#[test]
fn verdicts_do_not_depend_on_the_number_of_jobs() {
    let folder = Folder::new();
    let run = "run --backend cpu --no-corpus --cases 800 --only kernel --plant drop-edge --reduce-time 0s";
    let [one, four] = [1, 4].map(|jobs| {
        folder.run(&format!("{run} --jobs {jobs} --out {jobs}"), 1);
        folder.read(&format!("{jobs}/outcomes.baseline"))
    });
    assert_eq!(one, four);
}

#[test]
fn an_earlier_run_serves_as_a_baseline() {
    let folder = Folder::new();
    folder.run(&format!("run --backend cpu {CASES} --out sound"), 0);
    let against = "run --backend cpu --reduce-time 0s --against";
    let printed = folder.run(&format!("{against} sound --plant ignore-update --out buggy"), 1);
    assert!(printed.contains("got worse") && printed.lines().count() <= 50, "{printed}");
    assert!(folder.run(&format!("{against} buggy"), 0).contains("got better"));

    folder.write("known.kdl", folder.run("baseline buggy", 0));
    folder.run(&format!("{GATE} --plant ignore-update"), 0);
    folder.run(&format!("{GATE} --plant crash-in-update"), 1);
}

#[test]
fn pinning_again_keeps_reasons_and_comments_however_the_file_was_saved() {
    let folder = with_baseline();
    let mut known = parse(folder.read("known.kdl"));
    known.pins[0].notes.reason = "Reported as \"bug 7\".".to_owned();
    known.pins[0].notes.comment = vec!["// Ask again in May.".to_owned()];
    folder.write("known.kdl", format!("\u{feff}{}", known.to_string().replace('\n', "\r\n")));
    folder.run(&format!("{GATE} --plant ignore-update"), 0);
    folder.run(&format!("run --backend cpu {CASES} --plant ignore-update --pin known.kdl"), 0);
    assert_eq!(folder.read("known.kdl"), known.to_string());
}

#[test]
fn a_pin_holds_only_for_its_versions() {
    let folder = with_baseline();
    let known = folder.read("known.kdl");
    for (since, exit_code) in [("0.0.1", 1), ("99", 0)] {
        folder.write(
            "known.kdl",
            known
                .replace("\npass ", &format!("\npass since=\"{since}\" "))
                .replace("\nfail ", "\nfail since=\"99\" "),
        );
        let gate = "run --backend cpu --baseline known.kdl --reduce-time 0s --cases 1 --seed 3 --only kernel";
        folder.run(&format!("{gate} --plant crash-in-update"), exit_code);
    }
}

#[test]
fn a_baseline_that_cannot_gate_the_run_is_refused() {
    let folder = Folder::new();
    let entry = |rest: &str| format!("baseline 1\nfail \"x\" backend=cpu {rest}");
    let mistakes = [
        (String::new(), "the baseline is empty"),
        ("format 1".to_owned(), "this is no baseline"),
        ("baseline 3".to_owned(), "has format 3"),
        ("baseline 1\nruntime cuda version=\"580\"".to_owned(), "says nothing about cpu"),
        ("baseline 1\nfial \"x\"".to_owned(), "did you mean `fail`"),
        ("baseline 2\nfial x".to_owned(), "did you mean `fail`"),
        (entry("since=\"new\""), "a version is numbers"),
        (entry("{ reason r; }"), "has no case"),
    ];
    for (text, message) in mistakes {
        folder.write("known.kdl", text);
        folder.assert_says("graphcts run --backend cpu --baseline known.kdl", 2, &[message]);
    }
    folder.write("known.kdl", "baseline 1");
    folder.run("run --baseline known.kdl", 2);
    folder.run("run --backend cpu --baseline nowhere.kdl", 2);
}

#[test]
fn a_runtime_that_gains_a_function_stays_green_and_one_that_loses_it_does_not() {
    let Some(real) = crate::common::hip_library((6, 3)) else { return };
    let folder = Folder::new();
    let (add, set) = ("hipGraphAddHostNode", "hipGraphExecHostNodeSetParams");
    library(&folder, "less.so", &[add, set], NOT_SUPPORTED, Some(&real));
    library(&folder, "more.so", &[set], NOT_SUPPORTED, Some(&real));
    let run = "run --backend hip-soft --reduce-time 0s --filter host";
    folder.run(&format!("{run} --lib ./less.so --pin less.kdl"), 0);
    assert!(
        folder.run(&format!("{run} --lib ./more.so --baseline less.kdl"), 0).contains("got better")
    );
    folder.run(&format!("{run} --lib ./less.so --against ./more.so"), 1);
    assert!(kinds(&folder).contains(&ChangeKind::Lost));
    folder.assert_says("ls graphcts-out/other", 0, &["results.json"]);
    folder.run("run --backend cpu --no-corpus --cases 1", 0);
    folder.assert_says(
        "ls graphcts-out/earlier/*/other && ! ls graphcts-out/other",
        0,
        &["results.json"],
    );
}

const NOT_SUPPORTED: i32 = 801;
