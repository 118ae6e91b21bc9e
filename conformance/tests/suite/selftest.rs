//! The suite's tests of itself.

use graphcts::backends::faults::Fault;
use graphcts::interp::Keyword;

use crate::common::Folder;

#[test]
fn every_planted_fault_is_caught_soon_and_nothing_fails_without_one() {
    let count = Fault::ALL.len();
    assert!(count >= 40);
    let output = Folder::new().run("selftest", 0);
    assert!(output.contains(&format!("{count} of {count} caught")), "{output}");
    assert!(output.contains("none of 5000 cases fails"), "{output}");
}

#[test]
fn a_fault_that_the_cases_cannot_reach_survives() {
    let output = Folder::new().run("selftest ignore-update --only kernel --cases 50", 1);
    assert!(output.contains("SURVIVED"), "{output}");
}

#[test]
fn faults_are_kept_from_real_gpus() {
    assert_eq!(Folder::new().run("selftest --backend cuda", 2), "");
}

#[test]
fn the_exhaustive_sweep_finds_a_lost_edge() {
    let folder = Folder::new();
    let sweep = "run --backend cpu --exhaustive order --filter order-3n";
    folder.run(sweep, 0);
    assert_eq!(folder.results().summary.pass, 16);
    folder.run(&format!("{sweep} --plant drop-edge"), 1);
}

#[test]
fn soaking_passes_on_the_reference_and_fails_on_a_fault() {
    let folder = Folder::new();
    let output = folder.run("soak --backend cpu --size 500", 0);
    assert_eq!(output.matches(" pass\n").count(), 5, "{output}");
    folder.run("soak update --backend cpu --size 500 --plant ignore-update", 1);
}
