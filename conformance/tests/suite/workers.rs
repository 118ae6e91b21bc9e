//! Planted faults and lost workers: each gives the right verdict, and costs only its own case.

use std::process::Stdio;
use std::time::Duration;

use graphcts::judge::Verdict;

use crate::common::Folder;

/// Each fault meets one case, between two that it leaves alone.
const CASES: &str = r#"
case before { graph g { kernel k fn=nop; }; instantiate exec graph=g; launch exec; }
case join {
    buffer a size=16
    buffer b size=16
    graph g {
        kernel first fn=nop
        kernel slow fn=mix dst=a delay-us=100
        kernel join fn=mix src=a dst=b after="first slow"
    }
    instantiate exec graph=g
    launch exec
}
case update {
    buffer a size=16
    graph old { memset fill dst=a value=1; }
    graph new { memset fill dst=a value=2; }
    instantiate exec graph=old
    update exec graph=new
    launch exec
}
case disable {
    graph g { kernel k fn=nop; }
    instantiate exec graph=g
    disable exec node=k
}
case after { graph g { kernel k fn=nop; }; instantiate exec graph=g; launch exec; }
"#;

#[track_caller]
fn assert_only_failure(fault: &str, case: &str, message: &str) {
    let folder = Folder::with_cases(CASES);
    folder.run(&format!("run case.kdl --backend cpu --plant {fault} --deadline 150ms"), 1);
    let results = folder.results();
    assert_eq!((results.summary.pass, results.summary.fail, results.summary.cases), (4, 1, 5));
    let [finding] = &results.findings[..] else { panic!("{:?}", results.findings) };
    assert_eq!(finding.verdict, Verdict::Fail);
    assert!(finding.message.contains(message), "{}", finding.message);

    let saved = format!("graphcts-out/{}", finding.case_file);
    assert!(folder.read(&saved).contains(&format!("case {case}")));
    folder
        .run(&format!("run {saved} --backend cpu --plant {fault} --deadline 150ms --out again"), 1);
    folder.run(&format!("run {saved} --backend cpu --out again"), 0);
}

#[test]
fn a_dropped_edge_fails() {
    assert_only_failure("drop-edge", "join", "but should be");
}

#[test]
fn an_ignored_update_fails() {
    assert_only_failure("ignore-update", "update", "but should be");
}

#[test]
fn a_crash_fails_its_case_and_the_run_goes_on() {
    assert_only_failure("crash-in-update", "update", "crashes in `update` (SIGABRT)");
}

#[test]
fn a_hang_fails_its_case_and_the_run_goes_on() {
    assert_only_failure("hang-in-disable", "disable", "`disable` does not return");
}

#[test]
fn without_a_fault_the_corpus_and_generated_cases_pass() {
    let folder = Folder::new();
    let printed = folder.run("run --backend cpu --cases 2000 --strict", 0);
    assert!(printed.contains("No vendor runtime was tested"));
    let summary = folder.results().summary;
    assert!(summary.cases > 2600);
    assert_eq!(summary.pass, summary.cases);
}

/// The processes whose parent is `pid`.
fn children(pid: u32) -> Vec<u32> {
    let is_child = |id: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
        status.lines().any(|line| line == format!("PPid:\t{pid}"))
    };
    let ids = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    ids.filter(is_child).collect()
}

fn is_running(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/status"))
        .is_ok_and(|status| !status.contains("State:\tZ"))
}

fn signal(name: &str, pid: u32) {
    assert!(
        std::process::Command::new("sh")
            .arg("-c")
            .arg(format!("kill -{name} {pid}"))
            .status()
            .unwrap()
            .success()
    );
}

#[track_caller]
fn wait_until(mut is_done: impl FnMut() -> bool) {
    let mut tries = (0..6000).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
    assert!(tries.any(|_| is_done()), "it never happened");
}

/// Starts a run that would take an hour, and returns it and its worker once that has played cases.
fn endless_run(folder: &Folder) -> (std::process::Child, u32) {
    let mut command = folder.command("run --backend cpu --no-corpus --time 1h");
    let run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| folder.path("graphcts-out/results.json").exists());
    let worker = children(run.id())[0];
    let ticks = || {
        let stat = std::fs::read_to_string(format!("/proc/{worker}/stat")).unwrap();
        stat.split(' ').nth(13).unwrap().parse::<u64>().unwrap()
    };
    wait_until(|| ticks() > 30);
    (run, worker)
}

#[test]
fn ctrl_c_writes_the_results_so_far_and_leaves_no_process() {
    let folder = Folder::new();
    let (mut run, worker) = endless_run(&folder);
    signal("INT", run.id());
    assert_eq!(run.wait().unwrap().code(), Some(3));
    assert!(!is_running(worker));
    let results = folder.results();
    assert!(!results.complete && results.summary.pass > 0 && results.summary.fail == 0);
}

#[test]
fn a_worker_does_not_outlive_a_killed_run() {
    let folder = Folder::new();
    let (mut run, worker) = endless_run(&folder);
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until(|| !is_running(worker));
    assert!(!folder.results().complete);
}

#[test]
fn a_worker_that_is_killed_from_outside_fails_no_case() {
    let folder = Folder::new();
    let (mut run, worker) = endless_run(&folder);
    signal("KILL", worker);
    wait_until(|| children(run.id()).iter().any(|&next| next != worker));
    signal("INT", run.id());
    run.wait().unwrap();
    let summary = folder.results().summary;
    assert_eq!((summary.fail, summary.inconclusive), (0, 1));
}
