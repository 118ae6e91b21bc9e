//! Reading case files, and pointing into them.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use graphcts_interp::case::Case;
use graphcts_interp::text::{self, Parsed, Span, SyntaxError};
use graphcts_interp::{Undefined, limits};
use rayon::prelude::*;

use crate::diagnostic::{Diagnostic, Location};
use crate::dump::{self, Dump};

/// The text of a file, and its name as messages give it.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// A case, and the file that it is written in.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub parsed: Parsed,
    pub source: Arc<Source>,
}

impl Source {
    /// Reads a text file of at most [`limits::FILE_BYTES`].
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let read = File::open(path)
            .and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
        if bytes.len() > limits::FILE_BYTES {
            return Err(Diagnostic::error(format!(
                "{name} is past the limit of {} bytes",
                limits::FILE_BYTES
            )));
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self { name, text }),
            Err(error) => {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
                Err(Diagnostic::error("the file is not UTF-8 text")
                    .code("syntax")
                    .label(Location { file: name, line }, "")
                    .note(
                        "help",
                        "save it as UTF-8, and not as UTF-16 or in a code page".to_owned(),
                    ))
            }
        }
    }

    pub fn location(&self, span: &Span) -> Location {
        let before = &self.text.as_bytes()[..span.start.min(self.text.len())];
        Location {
            file: self.name.clone(),
            line: 1 + before.iter().filter(|&&byte| byte == b'\n').count(),
        }
    }

    /// The message for a mistake in this text.
    pub fn explain(&self, error: SyntaxError) -> Diagnostic {
        let location = self.location(&error.span);
        let line = self.text.lines().nth(location.line - 1).unwrap_or_default();
        let shown: String = line.trim_start_matches('\u{feff}').trim().chars().take(100).collect();
        Diagnostic::error(error.message)
            .code("syntax")
            .label(location, shown)
            .note("help", error.help)
    }

    /// The `text` of the case that was imported from this dump.
    pub fn imported(&self, text: String) -> Self {
        Self { name: format!("{} (as imported)", self.name), text }
    }

    /// The cases in this text, or the one that stands in for it if it is a dump.
    pub fn cases(self) -> Result<Vec<Loaded>, Diagnostic> {
        if dump::is_dump(&self.text) {
            return self.imported(Dump::read(&self)?.import().text()).cases();
        }
        let cases = text::parse(&self.text).map_err(|error| self.explain(error))?;
        let source = Arc::new(self);
        Ok(cases.into_iter().map(|parsed| Loaded { parsed, source: source.clone() }).collect())
    }
}

impl Loaded {
    pub fn case(&self) -> &Case {
        &self.parsed.case
    }

    /// Where a step is written.
    pub fn location(&self, step: usize) -> Location {
        self.source
            .location(self.parsed.steps.get(step).map_or(&self.parsed.span, |spans| &spans.step))
    }

    /// The message for why this case is undefined.
    pub fn explain(&self, undefined: Undefined) -> Diagnostic {
        let mut diagnostic = Diagnostic::error(undefined.message).code(undefined.rule);
        if undefined.labels.is_empty() {
            diagnostic = diagnostic.label(self.source.location(&self.parsed.span), "in this case");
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
    Ok(cases.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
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
