//! The reports of `graphcts watch`, which have the names of those of `run`.

mod folder;
mod junit;
mod text;

use std::collections::BTreeSet;
use std::path::Path;

use askama::Template;
use graphcts_interp::Keyword;
use serde::Serialize;

pub use folder::{LOGS_FOLDER, claim};
pub use text::summary;

use super::{HTML_FILE, JUNIT_FILE, MARKDOWN_FILE, ReportError};
use crate::defects::Release;
use crate::inspect::watch::{Grade, Watched};
use crate::io::diagnostic::printable;
use crate::io::markup;
use crate::io::output::{write_together, write_whole};
use crate::results::{RESULTS_FILE, Status, counted};

/// What no run can see.
const BLIND_SPOTS: &str = "Races, pointers that are kept in device memory, and frees inside \
    allocators other than the driver's and PyTorch's are never checked.";

#[derive(Clone, Copy, Debug, Serialize)]
struct Summary {
    errors: u64,
    suspects: u64,
    notes: u64,
    suppressed: u64,
    graphs: u64,
    launches: u64,
    seconds: f64,
}

/// What the graphs meet on one runtime.
#[derive(Debug, Serialize)]
struct Runtime {
    name: Release,
    graphs: Vec<String>,
    /// The ids of the defects and of the missing features.
    problems: BTreeSet<&'static str>,
}

/// A watched run, and what it comes to. As JSON it is `results.json`.
#[derive(Debug, Serialize, Template)]
#[template(path = "watch.html")]
pub struct Report {
    schema: u32,
    graphcts: &'static str,
    command: &'static str,
    pub status: Status,
    headline: String,
    /// How the program failed, if it did.
    program_failure: Option<String>,
    summary: Summary,
    runtimes: Vec<Runtime>,
    #[serde(flatten)]
    watched: Watched,
}

/// Why the run cannot count as a pass, apart from its errors.
fn why_not_done(watched: &Watched, program_failure: Option<&str>) -> Option<String> {
    let stopped = watched.processes.iter().find_map(|it| it.stopped);
    Some(match (program_failure, stopped) {
        (Some(how), _) => format!("the program {how}"),
        (_, Some(why)) => format!("a process was not watched to its end, because {why}"),
        _ if watched.processes.is_empty() => "no call of CUDA or HIP was seen".to_owned(),
        _ if watched.launches() == 0 => "the program launched no graph".to_owned(),
        _ => return None,
    })
}

impl Report {
    /// `program_failure` continues "the program", as in "exited with code 2".
    pub fn new(mut watched: Watched, program_failure: Option<String>, seconds: f64) -> Self {
        let count = |grade| watched.graded(grade).count() as u64;
        let summary = Summary {
            errors: count(Grade::Error),
            suspects: count(Grade::Suspect),
            notes: count(Grade::Note),
            suppressed: watched.findings.iter().filter(|it| it.suppressed_by.is_some()).count()
                as u64,
            graphs: watched.graphs.len() as u64,
            launches: watched.launches(),
            seconds,
        };
        let (status, headline) = match why_not_done(&watched, program_failure.as_deref()) {
            _ if summary.errors > 0 => {
                let also = program_failure.as_ref().map(|how| format!(", and the program {how}"));
                let errors = counted(summary.errors, "error");
                (Status::Failed, format!("Failed: {errors}{}", also.unwrap_or_default()))
            }
            Some(why) => (Status::NotDone, format!("Not done: {why}")),
            None => (Status::Passed, "Passed: no error was found".to_owned()),
        };
        let stopped = watched.processes.iter().filter_map(|it| it.stopped);
        watched
            .unseen
            .extend(stopped.map(|why| format!("The rest of a process was missed, because {why}.")));
        let runtime = |&name: &Release| {
            let all = watched
                .graphs
                .iter()
                .flat_map(|graph| graph.advice.iter().map(move |it| (graph, it)));
            let met = all.filter(|(_, advice)| advice.runtimes.contains(&name));
            let (mut graphs, problems): (Vec<_>, _) =
                met.map(|(graph, it)| (graph.name.clone(), it.id)).unzip();
            graphs.dedup();
            Runtime { name, graphs, problems }
        };
        Self {
            schema: 1,
            graphcts: env!("CARGO_PKG_VERSION"),
            command: "watch",
            status,
            headline,
            program_failure,
            summary,
            runtimes: Release::ALL.iter().filter(|_| summary.graphs > 0).map(runtime).collect(),
            watched,
        }
    }

    /// The reports, by the names of their files.
    pub fn render_all(&self) -> Result<[(&'static str, String); 4], ReportError> {
        Ok([
            (RESULTS_FILE, serde_json::to_string_pretty(self)? + "\n"),
            (JUNIT_FILE, junit::render(self)?),
            (MARKDOWN_FILE, text::markdown(self)),
            (HTML_FILE, self.render()?),
        ])
    }

    /// Writes the cases, the dumps and the reports.
    pub fn write(&self, folder: &Path) -> Result<(), ReportError> {
        self.watched
            .files
            .iter()
            .try_for_each(|(name, text)| write_whole(&folder.join(name), text))?;
        Ok(write_together(folder, &self.render_all()?)?)
    }

    /// All that could not be seen, ending with what never can be.
    fn unseen(&self) -> impl Iterator<Item = &str> {
        self.watched.unseen.iter().map(String::as_str).chain([BLIND_SPOTS])
    }

    fn totals(&self) -> String {
        let Summary { errors, suspects, notes, suppressed, graphs, launches, seconds } =
            self.summary;
        let counts = [(errors, "error"), (suspects, "suspect"), (notes, "note")];
        format!(
            "{}, launched {} in {seconds:.1} s: {}; {suppressed} suppressed",
            counted(graphs, "distinct graph"),
            counted(launches, "time"),
            counts.map(|(count, noun)| counted(count, noun)).join(", "),
        )
    }
}

/// The class of the page's style sheet for a grade.
fn colour(grade: Grade) -> &'static str {
    match grade {
        Grade::Error => "fail",
        Grade::Suspect => "differs",
        Grade::Note => "",
    }
}
