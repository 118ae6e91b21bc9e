//! `graphcts watch` on live programs: HIP on the software device, and a mock of CUDA's driver.

use std::process::Command;

use graphcts_recorder::log::Wire;

use crate::common::{Folder, hip_runtimes, in_repository, provided};
use crate::watch_logs::{NATIVE, findings, place, results};

fn compile(mut compiler: Command, source: &str, folder: &Folder) {
    compiler
        .arg(in_repository("conformance/tests/watch").join(source))
        .current_dir(folder.path(""));
    let output = compiler.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// A folder with the mock driver and `client.py`.
fn with_mock() -> Folder {
    let (folder, mut compiler) = (Folder::new(), Command::new("cc"));
    compiler.args(["-shared", "-fPIC", "-o", "libcuda.so.1"]);
    compile(compiler, "driver.c", &folder);
    folder.write("client.py", include_str!("../watch/client.py"));
    folder
}

/// The number of the line of `source` that has `text`.
fn line_of(source: &str, text: &str) -> usize {
    1 + source.lines().position(|line| line.contains(text)).unwrap()
}

fn log_bytes(folder: &Folder) -> Vec<u8> {
    let logs = std::fs::read_dir(folder.path("graphcts-out/logs")).unwrap();
    logs.flat_map(|log| std::fs::read(log.unwrap().path()).unwrap()).collect()
}

#[test]
fn hip_programs_get_their_findings_and_print_what_they_would_anyway() {
    let Some(hipcc) = provided("GRAPHCTS_TEST_HIPCC", "$PWD/ci/hipcc") else { return };
    let (folder, mut compiler) = (Folder::new(), Command::new(hipcc));
    compiler.args(["-std=c++17", "-g", "-O1", "-o", "scenarios", "-x", "hip"]);
    compile(compiler, "scenarios.cu", &folder);
    let device = std::env::current_exe().unwrap().with_file_name("libgraphcts_softhsa.so");
    let run = |prefix: &str, scenario: &str| {
        folder
            .shell(&format!("export LD_PRELOAD={device:?}; {prefix} ./scenarios {scenario} 2>said"))
    };
    assert_eq!(run("", "").1.lines().count(), NATIVE.len());
    for (scenario, expected) in NATIVE {
        let (code, printed) = run("graphcts watch --", scenario);
        assert_eq!(findings(&folder), expected, "{scenario}: {}", folder.read("said"));
        assert_eq!(results(&folder)["unseen"], serde_json::json!([]), "{scenario}");
        assert_eq!(code == Some(1), expected.contains("error"), "{scenario}");
        if !expected.contains("error") && !expected.contains("suspect") {
            assert_eq!((code, printed), run("", scenario), "{scenario}");
        }
    }

    run("graphcts watch --", "freed");
    let source = include_str!("../watch/scenarios.cu");
    for (what, text) in [
        ("allocated", "GPU(Malloc)"),
        ("captured", "static void add("),
        ("freed", "GPU(Free)(term)"),
        ("replayed", "GPU(GraphLaunch)"),
    ] {
        assert_eq!(place(&folder, what), format!("scenarios.cu:{}", line_of(source, text)));
    }

    run("graphcts watch --", "secret");
    let mut as_number = Vec::new();
    u64::from_le_bytes(*b"PASSWORD").put(&mut as_number);
    assert!(!log_bytes(&folder).windows(4).any(|it| it == b"PASS" || it == &as_number[..4]));
}

#[test]
fn the_graphs_of_every_hip_release_are_saved_as_cases() {
    for hip in hip_runtimes() {
        let folder = Folder::with_cases(
            "case one { buffer a size=64; graph g { memset m dst=a value=1; kernel k fn=mix dst=a after=m }
                instantiate e graph=g; launch e; }",
        );
        let run = format!("run case.kdl --out inner --backend hip-soft --lib {:?}", hip.library);
        folder.assert_says(&format!("graphcts watch -- \"$0\" {run}"), 0, &["Passed: no error"]);
        assert!(!folder.read("graphcts-out/results.json").contains("No case"), "{:?}", hip.release);
        folder.run("run --backend cpu graphcts-out/graphs", 0);
    }
}

#[test]
fn a_stale_launch_is_seen_by_every_route_and_after_a_crash() {
    let (folder, source) = (with_mock(), include_str!("../watch/client.py"));
    let routes = ["dlsym stale", "global stale", "proc-address stale"];
    for arguments in routes.into_iter().chain(["dlsym in_thread", "dlsym in_child", "dlsym killed"])
    {
        folder.run(&format!("watch -- python3 client.py {arguments}"), 1);
        assert_eq!(findings(&folder), "error[freed-memory]", "{arguments}");
        let freed = line_of(source, "function(\"cuMemFree_v2\")(buffer)");
        assert_eq!(place(&folder, "freed"), format!("client.py:{freed}"), "{arguments}");
        let processes = results(&folder)["processes"].as_array().unwrap().len();
        assert_eq!(processes, 1 + usize::from(arguments.ends_with("child")), "{arguments}");
    }
    assert_eq!(results(&folder)["program_failure"], "was killed by SIGKILL");
    folder.assert_says(
        "graphcts watch -- sh -c 'python3 client.py dlsym stale; true'",
        1,
        &["freed"],
    );
}

#[test]
fn a_linked_program_with_an_allocator_of_its_own_is_watched() {
    let (folder, mut compiler) = (with_mock(), Command::new("cc"));
    compiler.args(["-g", "-o", "linked", "-Wl,--no-as-needed", "./libcuda.so.1"]);
    compile(compiler, "linked.c", &folder);
    folder.run("watch -- ./linked", 1);
    assert_eq!(results(&folder)["program_failure"], serde_json::Value::Null);
    let launch = line_of(include_str!("../watch/linked.c"), "return cuGraphLaunch");
    assert_eq!(place(&folder, "replayed"), format!("linked.c:{launch}"));
}

#[test]
fn pools_and_memory_that_is_mapped_again_are_no_errors() {
    let folder = with_mock();
    for (command, expected) in [
        ("python3 client.py dlsym stale_tensor", "error[freed-memory]"),
        ("env POOL=1 python3 client.py dlsym stale_tensor", ""),
        ("python3 -E client.py dlsym stale_tensor", "suspect[freed-memory]"),
        ("python3 client.py dlsym mapped_again", ""),
        ("env UNMAPPED=1 python3 client.py dlsym mapped_again", "error[freed-memory]"),
    ] {
        folder.run(&format!("watch -- {command}"), expected.contains("error").into());
        assert_eq!(findings(&folder), expected, "{command}");
    }
}

#[test]
fn arguments_results_and_missing_symbols_pass_through() {
    let folder = with_mock();
    for route in ["dlsym", "global", "proc-address"] {
        let printed = folder.run(&format!("watch -- python3 client.py {route} passing"), 0);
        assert_eq!(printed, "506 1\nTrue False\nlaunches 1\n", "{route}");
    }
}

#[test]
fn a_million_launches_add_nothing_to_the_log_or_to_memory() {
    let folder = with_mock();
    folder.run("watch -- python3 client.py dlsym steady", 0);
    assert_eq!(results(&folder)["summary"]["launches"], 1_000_000);
    assert!(log_bytes(&folder).len() <= 64 << 10);
}

#[test]
fn a_log_that_cannot_grow_stops_the_recording_and_not_the_program() {
    let (folder, program) = (with_mock(), "python3 client.py dlsym endless");
    let words = ["launches 60000", "Not done", "--log-size"];
    folder.assert_says(&format!("graphcts watch --log-size 1 -- {program}"), 3, &words);
    assert!(log_bytes(&folder).len() <= 1 << 20);
    for blocks in [1, 300] {
        let limited = format!("graphcts watch -- sh -c 'ulimit -f {blocks}; {program}'");
        folder.assert_says(&limited, 3, &["launches 60000", "could not be written"]);
    }
}

#[test]
fn input_output_and_signals_are_the_programs() {
    let folder = Folder::new();
    let copied = folder.shell("echo in | graphcts watch -- sh -c 'cat; echo err >&2' 2>said");
    assert_eq!(copied, (Some(3), "in\n".to_owned()));
    assert!(folder.read("said").starts_with("err\n"));
    assert!(folder.read("said").contains("no call of CUDA or HIP was seen"));
    for signal in ["TERM", "USR1"] {
        folder.write(
            "program",
            format!("trap 'echo caught; kill $!; exit 7' {signal}; sleep 60 & kill -{signal} $PPID; wait"),
        );
        folder.assert_says("graphcts watch -- sh program", 3, &["caught", "exited with code 7"]);
    }
    let ignored = "trap '' HUP; graphcts watch -- sh -c 'kill -HUP $$ $PPID; echo alive'";
    folder.assert_says(ignored, 3, &["alive", "no call"]);
    folder.assert_says("graphcts watch -- ./absent", 2, &["cannot run ./absent"]);
}

#[test]
fn the_programs_own_sitecustomize_and_odd_folders_work() {
    let folder = with_mock();
    folder.write("sitecustomize.py", "print('customised')");
    std::fs::create_dir(folder.path("<b> é:")).unwrap();
    folder.write("<b> é:/client.py", folder.read("client.py"));
    let script = "export TMPDIR='<b> é:' PYTHONPATH=.; graphcts watch --out 'a b' -- python3 '<b> é:/client.py' dlsym stale";
    folder.assert_says(script, 1, &["customised", "<b> é:/client.py:"]);
    for report in ["a b/report.html", "a b/junit.xml"] {
        assert!(
            folder.read(report).contains("é:/client.py") && !folder.read(report).contains("<b>")
        );
    }
}

#[test]
fn earlier_files_are_set_aside_and_those_of_others_are_kept() {
    let folder = with_mock();
    folder.run("watch -- python3 client.py dlsym stale", 1);
    folder.run("watch -- python3 client.py dlsym passing", 0);
    folder.run("watch --logs graphcts-out/earlier/1", 1);
    folder.write("graphcts-out/logs/training.log", "mine");
    folder.assert_says("graphcts watch -- true", 2, &["logs would be overwritten"]);
    assert_eq!(folder.read("graphcts-out/logs/training.log"), "mine");
}

#[test]
fn a_mistyped_program_leaves_the_last_results_where_they_are() {
    let folder = Folder::new();
    folder.run("watch -- true", 3);
    let before = folder.read("graphcts-out/results.json");
    folder.assert_says("graphcts watch -- no-such-program", 2, &["cannot run no-such-program"]);
    assert_eq!(folder.read("graphcts-out/results.json"), before);
}
