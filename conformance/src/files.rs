//! Finding and reading case files, and pointing into them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use graphcts_interp::Undefined;
use graphcts_interp::case::Case;
use graphcts_interp::text::{self, Parsed, Span};
use rayon::prelude::*;

use crate::diagnostic::{Diagnostic, Location};
use crate::dump::{self, Dump};
pub use crate::source::Source;

/// A case, and the file that it is written in.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub parsed: Parsed,
    pub source: Arc<Source>,
    /// If it stands in for a dump, a line for each thing that it does not keep.
    pub dropped: Vec<String>,
    /// Where the lines of the source end. Counting them for each step would take quadratic time.
    line_ends: Arc<[usize]>,
}

impl Source {
    /// The cases in this text, or the one that stands in for it if it is a dump.
    pub fn cases(self) -> Result<Vec<Loaded>, Diagnostic> {
        if dump::is_dump(&self.text) { self.import() } else { self.parse(&[]) }
    }

    /// The case that stands in for this dump.
    pub fn import(self) -> Result<Vec<Loaded>, Diagnostic> {
        let imported = Dump::read(&self)?.import();
        let source = Self { name: format!("{} (as imported)", self.name), text: imported.text() };
        source.parse(&imported.notes().collect::<Vec<_>>())
    }

    fn parse(self, dropped: &[String]) -> Result<Vec<Loaded>, Diagnostic> {
        let cases = text::parse(&self.text).map_err(|error| self.explain(error))?;
        let line_ends: Arc<[usize]> = self.text.match_indices('\n').map(|(at, _)| at).collect();
        let source = Arc::new(self);
        let load = |parsed| Loaded {
            parsed,
            source: source.clone(),
            dropped: dropped.to_vec(),
            line_ends: line_ends.clone(),
        };
        Ok(cases.into_iter().map(load).collect())
    }
}

impl Loaded {
    pub fn case(&self) -> &Case {
        &self.parsed.case
    }

    /// Where a part of its file begins.
    pub fn locate(&self, span: &Span) -> Location {
        let line = 1 + self.line_ends.partition_point(|&end| end < span.start);
        Location { file: self.source.name.clone(), line }
    }

    /// Where a step is written.
    pub fn location(&self, step: usize) -> Location {
        self.locate(self.parsed.steps.get(step).map_or(&self.parsed.span, |spans| &spans.step))
    }

    /// The message for why this case is undefined.
    pub fn explain(&self, undefined: Undefined) -> Diagnostic {
        let mut diagnostic = Diagnostic::error(undefined.message).code(undefined.rule);
        if undefined.labels.is_empty() {
            diagnostic = diagnostic.label(self.locate(&self.parsed.span), "in this case");
        }
        for (step, text) in undefined.labels {
            diagnostic = diagnostic.label(self.location(step), text);
        }
        diagnostic.note("help", undefined.help)
    }
}

/// The cases in these files and dumps, and in the `.kdl` files under these folders.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Loaded>, Diagnostic> {
    let mut files = Vec::new();
    for path in paths {
        let known = files.len();
        if path.is_dir() {
            find_case_files(path, &mut files)?
        } else {
            files.push(path.clone())
        }
        if files.len() == known {
            return Err(Diagnostic::error(format!(
                "there is no .kdl file under {}",
                path.display()
            )));
        }
    }
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())));
    let cases: Vec<_> = files.par_iter().map(|file| Source::read(file)?.cases()).collect();
    Ok(cases.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn find_case_files(folder: &Path, files: &mut Vec<PathBuf>) -> Result<(), Diagnostic> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries
        .map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", folder.display())))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        // Links to folders are not followed, since they may lead in a circle.
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_case_files(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("kdl")) {
            files.push(path);
        }
    }
    Ok(())
}
