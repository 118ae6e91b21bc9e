//! `graphcts export`.

use crate::common::Folder;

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
    assert!(program.contains(r#"expect_bytes(buffer_a, 0, "02 00 00 00");"#));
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
