//! The imports of every crate, against the table in `docs/architecture.md` and against circles.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::common::in_repository;

const TABLE_HEADER: &str = "| Folder | Job | May import |";
const CRATES: [&str; 5] =
    ["interp", "backends", "backends/recorder", "backends/softhsa", "conformance"];

/// The names that lead from the root of a crate to a module or an item.
type Names = Vec<String>;
/// The text of each module of a crate.
type Sources = BTreeMap<Names, String>;
/// What each module or folder imports, or may import.
type Imports = BTreeMap<String, BTreeSet<String>>;

/// The module in a file, whose path starts in `src`.
fn module_of(file: &str) -> Names {
    let names = file.trim_end_matches(".rs").split('/');
    names.filter(|name| !["mod", "lib"].contains(name)).map(str::to_owned).collect()
}

fn read_sources(root: &Path) -> Sources {
    let (mut sources, mut waiting) = (Sources::new(), vec![root.to_owned()]);
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
            let file = path.strip_prefix(root).unwrap().to_str().unwrap();
            sources.insert(module_of(file), fs::read_to_string(&path).unwrap());
        }
    }
    sources
}

/// The words, `::` and other signs of a file, without its comments and its unit tests.
fn tokens(text: &str) -> Vec<&str> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let mut tokens = Vec::new();
    for line in code.lines() {
        let mut rest = line.split("//").next().unwrap_or_default().trim();
        while let Some(first) = rest.chars().next() {
            let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            let length = if rest.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

/// The paths that begin at the first of these `tokens`. There are several in `a::{b, c}`.
fn paths_at(tokens: &[&str]) -> Vec<Names> {
    let (mut paths, mut path, mut groups) = (Vec::new(), Names::new(), Vec::new());
    for (at, &token) in tokens.iter().enumerate() {
        let next = tokens.get(at + 1).copied();
        match token {
            "::" => continue,
            "{" => groups.push(path.len()),
            "}" => _ = groups.pop(),
            "," => path.truncate(groups.last().copied().unwrap_or(0)),
            _ if token == "as" || (at > 0 && tokens[at - 1] == "as") => {}
            name => {
                path.push(name.to_owned());
                if next == Some("::") {
                    continue;
                }
                paths.push(path.clone());
            }
        }
        if groups.is_empty() {
            break;
        }
    }
    paths
}

/// A `path` that is written in `module`, from the root of the crate, unless it leads out of that.
fn absolute(sources: &Sources, module: &Names, path: Names) -> Option<Names> {
    let mut whole = module.clone();
    for (at, name) in path.into_iter().enumerate() {
        match name.as_str() {
            "crate" => whole.clear(),
            "super" => drop(whole.pop()),
            "self" => {}
            _ => {
                whole.push(name);
                if at == 0 && !sources.contains_key(&whole) {
                    return None;
                }
            }
        }
    }
    Some(whole)
}

/// Each module with each module that it names an item of. An item that a module only passes on with
/// `use` counts for the module that it comes from too.
fn imports(sources: &Sources) -> BTreeSet<(Names, Names)> {
    let (mut named, mut passed_on) = (Vec::new(), BTreeMap::<Names, Names>::new());
    for (module, text) in sources {
        let tokens = tokens(text);
        for at in 1..tokens.len() {
            let is_use = tokens[at - 1] == "use";
            let is_path = matches!(tokens[at..], ["crate" | "super", "::", ..]);
            if !is_use && (!is_path || tokens[at - 1] == "::") {
                continue;
            }
            let paths = paths_at(&tokens[at..]).into_iter();
            for path in paths.filter_map(|path| absolute(sources, module, path)) {
                if is_use {
                    let here = module.iter().chain(path.last()).cloned().collect();
                    passed_on.insert(here, path.clone());
                }
                named.push((module.clone(), path));
            }
        }
    }
    let (mut imports, mut seen) = (BTreeSet::new(), BTreeSet::new());
    while let Some((module, path)) = named.pop() {
        let is_module = |length: &usize| sources.contains_key(&path[..*length]);
        let length = (0..=path.len()).rev().find(is_module).unwrap_or(0);
        imports.insert((module.clone(), path[..length].to_vec()));
        if let Some(origin) = path.get(..=length).and_then(|item| passed_on.get(item)) {
            let next = (module, [&origin[..], &path[length + 1..]].concat());
            if seen.insert(next.clone()) {
                named.push(next);
            }
        }
    }
    imports
}

/// All that `start` imports, directly or through others.
fn reachable<'a>(imports: &'a Imports, start: &'a str) -> BTreeSet<&'a str> {
    let (mut reached, mut waiting) = (BTreeSet::new(), vec![start]);
    while let Some(next) = waiting.pop() {
        for other in imports.get(next).into_iter().flatten() {
            if reached.insert(other.as_str()) {
                waiting.push(other.as_str());
            }
        }
    }
    reached
}

/// Those that import themselves through others.
fn in_circles(imports: &Imports) -> Vec<String> {
    imports.keys().filter(|it| reachable(imports, it).contains(it.as_str())).cloned().collect()
}

/// The modules that are in a circle with their siblings. A module and those inside it count as one.
fn circles(sources: &Sources) -> Vec<String> {
    let mut between_siblings = Imports::new();
    for (from, to) in imports(sources) {
        if let Some(fork) = from.iter().zip(&to).position(|(own, other)| own != other) {
            let siblings = between_siblings.entry(from[..=fork].join("/")).or_default();
            siblings.insert(to[..=fork].join("/"));
        }
    }
    in_circles(&between_siblings)
}

/// The table of folders in `page`.
fn table(page: &str) -> Imports {
    let quoted = |cell: &str| -> BTreeSet<String> {
        cell.split('`').skip(1).step_by(2).map(str::to_owned).collect()
    };
    let lines = page.lines().skip_while(|line| *line != TABLE_HEADER).skip(2);
    let rows = lines.take_while(|line| line.starts_with('|')).map(|line| {
        let cells: Vec<&str> = line.split('|').collect();
        (quoted(cells[1]).pop_first().unwrap(), quoted(cells[3]))
    });
    rows.collect()
}

/// The imports between folders that the `table` does not allow.
fn forbidden(sources: &Sources, table: &Imports) -> Vec<String> {
    let mut found = Vec::new();
    for (from, to) in imports(sources) {
        if let (Some(own), Some(other)) = (from.first(), to.first())
            && own != other
            && table.contains_key(own)
            && !reachable(table, own).contains(other.as_str())
        {
            found.push(format!("{} imports {other}", from.join("/")));
        }
    }
    found.dedup();
    found
}

fn documented_table() -> Imports {
    table(&fs::read_to_string(in_repository("docs/architecture.md")).unwrap())
}

fn planted(files: &[(&str, &str)]) -> Sources {
    files.iter().map(|&(file, text)| (module_of(file), text.to_owned())).collect()
}

#[test]
fn the_table_names_exactly_the_folders_and_has_no_circle() {
    let entries = fs::read_dir(in_repository("conformance/src")).unwrap().map(Result::unwrap);
    let folders = entries.filter(|entry| entry.path().is_dir());
    let mut names: BTreeSet<_> = folders.map(|it| it.file_name().into_string().unwrap()).collect();
    // Cargo's folder for further executables is no module.
    names.remove("bin");
    let table = documented_table();
    assert_eq!(table.keys().cloned().collect::<BTreeSet<_>>(), names);
    assert!(table.values().flatten().all(|name| names.contains(name)), "{table:?}");
    assert_eq!(in_circles(&table), [""; 0]);
}

#[test]
fn each_folder_imports_only_what_the_table_allows() {
    let sources = read_sources(&in_repository("conformance/src"));
    assert_eq!(forbidden(&sources, &documented_table()), [""; 0]);
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    for name in CRATES {
        let sources = read_sources(&in_repository(name).join("src"));
        assert!(!imports(&sources).is_empty(), "{name}");
        assert_eq!(circles(&sources), [""; 0], "in {name}");
    }
}

#[test]
fn a_planted_import_is_found_however_it_is_written() {
    let (mut sources, table) =
        (read_sources(&in_repository("conformance/src")), documented_table());
    for (text, is_forbidden) in [
        ("use crate::run::soak;", true),
        ("use crate::{io::json as text, run::{self, soak}};", true),
        ("use super::super::run;", true),
        ("fn f() { crate::harness::check() }", true),
        ("use crate::io::json; // Not crate::run.", false),
    ] {
        sources.insert(module_of("judge/planted.rs"), text.to_owned());
        let expected = Vec::from_iter(is_forbidden.then_some("judge/planted imports run"));
        assert_eq!(forbidden(&sources, &table), expected, "{text}");
    }
}

#[test]
fn a_planted_circle_is_found_through_children_and_through_the_parent() {
    let mut sources = planted(&[
        ("lib.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("a/mod.rs", "mod inner; use inner::Inner;"),
        ("a/inner.rs", "use super::A; use crate::b::B;"),
        ("b.rs", "use crate::c::C;"),
        ("c.rs", "pub struct C;"),
    ]);
    assert_eq!(circles(&sources), [""; 0]);
    sources.insert(module_of("c.rs"), "use crate::A;".to_owned());
    assert_eq!(circles(&sources), ["a", "b", "c"]);
}
