//! The built-in corpus against the interpreter.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use graphcts_interp::case::Case;
use graphcts_interp::{expectations, predict, text};

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../conformance/corpus")
}

static CORPUS: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let mut paths: Vec<_> = fs::read_dir(folder()).unwrap().map(|e| e.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "kdl"));
    paths.sort();
    let read = |path: &PathBuf| {
        let source = fs::read_to_string(path).unwrap();
        text::parse(&source).unwrap_or_else(|error| {
            let line = source[..error.span.start].lines().count();
            panic!("{}:{line}: {error}", path.display())
        })
    };
    paths.iter().flat_map(read).map(|parsed| parsed.case).collect()
});

#[test]
fn every_case_is_defined_and_its_expectations_hold() {
    let mut faults = Vec::new();
    for case in CORPUS.iter() {
        match predict(case) {
            Err(undefined) => faults.push(format!("{}: {undefined}", case.name)),
            Ok(prediction) => {
                faults.extend(
                    expectations::unmet(case, &prediction).into_iter().map(|unmet| {
                        format!("{}, step {}: {}", case.name, unmet.step, unmet.message)
                    }),
                );
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_case_survives_printing() {
    for case in CORPUS.iter() {
        let printed = text::print([case]);
        let again = text::parse(&printed).unwrap_or_else(|error| panic!("{error}\n{printed}"));
        assert!(again[0].case == *case, "{printed}");
    }
}

#[test]
fn names_are_unique_and_plain() {
    let mut names = BTreeSet::new();
    for Case { name, .. } in CORPUS.iter() {
        assert!(names.insert(name), "two cases are named {name}");
        assert!(name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-')), "{name}");
    }
}

#[test]
fn every_measurement_has_a_case_or_a_reason() {
    let table = fs::read_to_string(folder().join("measured.tsv")).unwrap();
    let (mut ids, mut left_out) = (BTreeSet::new(), BTreeMap::new());
    for row in table.lines().filter(|row| !row.starts_with('#')) {
        let columns: Vec<&str> = row.split('\t').collect();
        assert!(ids.insert(columns[0]), "{row}");
        match columns[1..] {
            ["-", reason] => *left_out.entry(reason).or_insert(0) += 1,
            [names] => {
                let exists = |name| CORPUS.iter().any(|case| case.name == name);
                assert!(names.split(' ').all(exists), "{row}");
            }
            _ => panic!("{row}"),
        }
    }
    assert_eq!((ids.len(), left_out.values().sum::<usize>()), (685, 40));
}
