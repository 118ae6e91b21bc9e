//! `graphcts export`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use graphcts::cases::corpus;
use graphcts::interp::text;
use graphcts_softhsa::PAGE_FAULT_EXIT_CODE;

use crate::common::{Folder, hip_library, in_repository, provided};

const TWO_CASES: &str = "
case twice {
    buffer a size=4 fill=0
    graph old { kernel k fn=add dst=a salt=1; }
    graph new { kernel k fn=add dst=a salt=2; }
    instantiate e graph=old; update e graph=new; launch e
}
case branch {
    graph g { handle h default=1; if node handle=h then=body; }
    graph body { empty nothing; }
    instantiate e graph=g; launch e
}";

#[test]
fn a_file_with_several_cases_needs_a_choice() {
    let folder = Folder::with_cases(TWO_CASES);
    assert_eq!(folder.run("export case.kdl --to cuda", 2), "");
    assert_eq!(folder.run("export case.kdl --to cuda --case missing", 2), "");
    let program = folder.run("export case.kdl --to cuda --case twice", 0);
    assert!(program.contains(r#"download(buffer_a, 4), {0x02, 0x00, 0x00, 0x00});"#));
    folder.run("export case.kdl --to cuda --out all", 0);
    assert_eq!(folder.read("all/twice.cu"), program);
}

#[test]
fn what_hip_cannot_express_is_refused_and_the_rest_is_written() {
    let folder = Folder::with_cases(TWO_CASES);
    assert_eq!(folder.run("export case.kdl --to hip --out all", 2), "all/twice.hip\n");
}

#[test]
fn a_picture_marks_the_culprit_that_a_runtime_shows() {
    let folder = Folder::with_cases(TWO_CASES);
    let export = "export case.kdl --to dot --case twice --backend cpu";
    assert!(!folder.run(export, 0).contains("firebrick"));
    let picture = folder.run(&format!("{export} --plant ignore-update"), 0);
    let marked: Vec<&str> = picture.lines().filter(|line| line.contains("firebrick")).collect();
    assert!(matches!(marked[..], [line] if line.contains("salt=2")), "{picture}");
}

/// Builds exported programs, and runs them on HIP 6.3 over the software device.
struct Bench {
    compiler: OsString,
    library: PathBuf,
    folder: Folder,
}

impl Bench {
    fn new() -> Option<Self> {
        let compiler = provided("GRAPHCTS_TEST_HIPCC", "$PWD/ci/hipcc")?;
        Some(Self { compiler, library: hip_library((6, 3))?, folder: Folder::new() })
    }

    /// Runs the program of `file`. With `follows`, it is exported from a play on that runtime.
    fn run(&self, file: &Path, follows: bool, rounds: u32) -> Output {
        let mut export = self.folder.command("export --to hip");
        if follows {
            export.args(["--backend", "hip-soft", "--lib"]).arg(&self.library);
        }
        let exported = export.arg(file).output().unwrap();
        assert!(exported.status.success(), "{exported:?}");
        self.folder.write("repro.hip", exported.stdout);

        let (program, mut compile) = (self.folder.path("repro"), Command::new(&self.compiler));
        compile.args(["-std=c++17", "-o"]).arg(&program).arg(self.folder.path("repro.hip"));
        let compiled = compile.output().unwrap();
        assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));

        // Cargo builds the device's shared library beside the tests.
        let device = std::env::current_exe().unwrap().with_file_name("libgraphcts_softhsa.so");
        let mut run = Command::new(program);
        run.arg(rounds.to_string())
            .env("LD_PRELOAD", device)
            .env("GPU_MAX_HW_QUEUES", "32")
            .env("GRAPHCTS_SOFTHSA_GPUS", "2")
            .output()
            .unwrap()
    }
}

#[test]
fn the_programs_of_findings_reproduce_them() {
    let Some(bench) = Bench::new() else { return };
    // One for each kind of symptom. A crash has no exit code.
    let findings = [
        ("memset-2d-overrun", Some(1), "byte 4 of a"),
        ("fifth-edge", Some(1), "byte 0 of"),
        ("half-applied-update", Some(1), "byte 0 of"),
        ("host-node-in-flight", Some(1), "host node"),
        ("memset-2d-update", Some(1), "expected success"),
        ("generic-copy-setter", Some(1), "expected an error"),
        ("alloc-update", Some(PAGE_FAULT_EXIT_CODE), ""),
        ("child-grew", None, ""),
    ];
    for (name, exit_code, message) in findings {
        let output =
            bench.run(&in_repository(&format!("conformance/defects/hip-{name}.kdl")), true, 5000);
        assert_eq!(output.status.code(), exit_code, "{name}: {output:?}");
        assert!(String::from_utf8_lossy(&output.stdout).contains(message), "{name}: {output:?}");
    }
}

#[test]
fn the_program_of_a_case_with_two_gpus_passes_or_fails_as_the_case_does() {
    let Some(bench) = Bench::new() else { return };
    bench.folder.write("case.kdl", text::print(corpus::find("devices.peer-access")));
    let output = bench.run(&bench.folder.path("case.kdl"), false, 3);
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    let defect = in_repository("conformance/defects/hip-node-on-wrong-gpu.kdl");
    assert_eq!(bench.run(&defect, false, 1).status.code(), Some(PAGE_FAULT_EXIT_CODE));
}

#[test]
fn the_program_of_a_passing_case_passes_and_that_of_a_difference_does_not() {
    let Some(bench) = Bench::new() else { return };
    let run = |last_step: &str| {
        let case = format!(
            "format 1
            case chain {{
                buffer a size=200; buffer b size=200 space=registered
                graph old {{
                    memset clear dst=a size=8 value=1
                    kernel first fn=mix dst=a salt=1 after=clear
                    memcpy copy src=a dst=b after=first
                    kernel second fn=mix dst=b salt=3 after=copy
                    host last fn=mix dst=b salt=2 after=second
                }}
                instantiate e graph=old; launch e; sync; update e graph=old; launch e; sync
                query topology old
                {last_step}
            }}"
        );
        bench.folder.write("case.kdl", case);
        let output = bench.run(&bench.folder.path("case.kdl"), false, 20);
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!(run(""), (Some(0), "PASS: all is as expected\n".to_owned()));
    // HIP refuses this as it should, but does not write the result.
    let (exit_code, printed) = run("update e graph=#null");
    assert!(exit_code == Some(1) && printed.contains("result == 1"), "{printed}");
}
