//! Judging the logs that the recorder of `graphcts watch` has written inside a program.

mod captures;
mod draft;
mod execs;
mod finding;
mod graphs;
mod log;
mod memory;
mod process;
mod stacks;
mod suppressions;
mod unseen;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Serialize;

pub use finding::{Finding, Grade, Kind, Place};
pub use graphs::{CASE_MARK, CASES_FOLDER, DUMPS_FOLDER, Graph, GraphAdvice};
pub use log::{Log, MOST_LOG_BYTES, log_files};
pub use stacks::Frame;
pub use suppressions::Suppressions;

use crate::io::diagnostic::Diagnostic;
use graphs::Graphs;
use process::Process;
use stacks::Symbols;

/// A process that used a GPU.
#[derive(Clone, Debug, Serialize)]
pub struct Program {
    pub pid: u64,
    pub name: String,
    pub launches: u64,
    /// Why its log ends early, if it does.
    pub stopped: Option<&'static str>,
}

/// All that the logs of one run show.
#[derive(Debug, Default, Serialize)]
pub struct Watched {
    pub processes: Vec<Program>,
    /// The worst come first.
    pub findings: Vec<Finding>,
    pub graphs: Vec<Graph>,
    /// What could not be seen, in sentences.
    pub unseen: BTreeSet<String>,
    /// The lines of the suppressions that silenced nothing.
    pub unused_suppressions: Vec<String>,
    /// The cases and dumps, by their paths in the output folder.
    #[serde(skip)]
    pub files: Vec<(String, String)>,
}

/// Judges `logs`. Messages name the files that are to be saved as they will be in `folder`.
pub fn judge(
    logs: impl IntoIterator<Item = Result<Log, Diagnostic>>,
    suppressions: &Suppressions,
    folder: &Path,
) -> Result<Watched, Diagnostic> {
    let (mut watched, mut symbols) = (Watched::default(), Symbols::default());
    let (mut graphs, mut places) = (Graphs::new(folder), HashMap::<String, usize>::new());
    for log in logs {
        let (log, mut process) = (log?, Process::default());
        log.for_each_event(|event| process.follow(event))?;
        process.finish();
        watched.unseen.extend(unseen::sentences(&process));
        let (pid, name) = (process.id, process.program.clone());
        let stopped = log.header.stop().map(unseen::why_stopped);
        watched.processes.push(Program { pid, name, launches: log.header.launches, stopped });

        let tables = &process.tables;
        for (&dump, &stack) in &process.instantiated {
            graphs.add(tables.text(dump), || symbols.frames(tables, stack));
        }
        for entry in &process.drafts.entries {
            let mut finding = entry.finish(tables, &mut symbols);
            // The ranks of one job make the same mistake.
            if let Some(&place) = places.get(&finding.signature) {
                watched.findings[place].count += finding.count;
                continue;
            }
            if !entry.key.dumps.contains(&0) {
                finding.explanation = graphs.explain(entry.key.dumps.map(|it| tables.text(it)));
            }
            places.insert(finding.signature.clone(), watched.findings.len());
            watched.findings.push(finding);
        }
    }
    watched.unused_suppressions = suppressions.apply(&mut watched.findings);
    watched.findings.sort_by_key(|it| (it.suppressed_by.is_some(), it.grade, it.kind));
    (watched.graphs, watched.files) = graphs.finish(&mut watched.unseen);
    Ok(watched)
}

impl Watched {
    /// The findings of this grade that are not suppressed.
    pub fn graded(&self, grade: Grade) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |it| it.grade == grade && it.suppressed_by.is_none())
    }

    pub fn launches(&self) -> u64 {
        self.processes.iter().fold(0, |sum, it| sum.saturating_add(it.launches))
    }
}
