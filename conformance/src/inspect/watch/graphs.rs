//! The program's distinct graphs: their cases, the advice on them, and their refused updates.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use graphcts_interp::trace::Reason;
use graphcts_interp::{Keyword, text};
use graphcts_recorder::log::shape;
use rayon::prelude::*;
use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use super::finding::Place;
use super::stacks::Frame;
use crate::defects::Release;
use crate::defects::advice::{self, Advice};
use crate::defects::forecast::advice_on_updates;
use crate::inspect::dump::{self, Bodies, Dump, Update};
use crate::io::diagnostic::Diagnostic;
use crate::io::shell::shell_path;
use crate::io::source::Source;
use crate::judge::trial::Trial;

pub const CASES_FOLDER: &str = "graphs";
pub const DUMPS_FOLDER: &str = "dumps";
/// How each saved case begins.
pub const CASE_MARK: &str =
    "// graphcts watch saved the shape of this graph. Its kernels are stand-ins.";
/// The most graphs that are saved, and the most refused updates that are explained.
const MOST_GRAPHS: usize = 1000;
const MOST_REFUSALS: usize = 100;

/// A defect or a missing feature that a graph meets.
#[derive(Clone, Debug, Serialize)]
pub struct GraphAdvice {
    pub id: &'static str,
    pub title: String,
    pub workaround: Option<&'static str>,
    pub runtimes: Vec<Release>,
    /// What `check` says of it.
    pub message: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Graph {
    pub name: String,
    pub nodes: u64,
    /// These two are relative to the output folder.
    pub case_file: String,
    pub dump_file: String,
    pub instantiated: Place,
    pub advice: Vec<GraphAdvice>,
    /// The races between its copies and memsets.
    pub races: Vec<String>,
}

pub(super) struct Graphs {
    folder: PathBuf,
    /// Each dump that was instantiated, and where.
    dumps: Vec<(String, Vec<Frame>)>,
    places: HashMap<u128, usize>,
    /// The dumps of the graphs that updates were refused with.
    refused: Vec<String>,
    has_overflowed: bool,
}

fn digest(dump: &str) -> u128 {
    let mut hasher = Xxh3::new();
    shape(dump).hash(&mut hasher);
    hasher.digest128()
}

fn dump_file(kind: &str, place: usize) -> String {
    format!("{DUMPS_FOLDER}/{kind}-{}.dot", place + 1)
}

impl Graphs {
    pub fn new(folder: &Path) -> Self {
        let (dumps, places, refused) = Default::default();
        Self { folder: folder.to_owned(), dumps, places, refused, has_overflowed: false }
    }

    pub fn add(&mut self, dump: &str, instantiated: impl FnOnce() -> Vec<Frame>) {
        let key = digest(dump);
        if dump.is_empty() || self.places.contains_key(&key) {
            return;
        }
        self.has_overflowed |= self.dumps.len() == MOST_GRAPHS;
        if self.dumps.len() < MOST_GRAPHS {
            self.places.insert(key, self.dumps.len());
            self.dumps.push((dump.to_owned(), instantiated()));
        }
    }

    fn source(&self, file: &str, text: &str) -> Source {
        Source { name: self.folder.join(file).display().to_string(), text: text.to_owned() }
    }

    /// The paragraphs on why the update between two dumps is refused.
    pub fn explain(&mut self, [old, new]: [&str; 2]) -> Vec<String> {
        let place = self.places.get(&digest(old)).filter(|_| self.refused.len() < MOST_REFUSALS);
        let Some(&place) = place else {
            self.has_overflowed = true;
            return Vec::new();
        };
        let old = self.source(&dump_file("graph", place), &self.dumps[place].0);
        let new = self.source(&dump_file("refused", self.refused.len()), new);
        let [old_path, new_path] = [&old, &new].map(|it| shell_path(Path::new(&it.name)));
        let mut paragraphs = explanation(&old, &new).unwrap_or_else(|it| vec![it.to_string()]);
        paragraphs.push(format!(
            "for what each runtime does, run: graphcts explain {old_path} {new_path}"
        ));
        self.refused.push(new.text);
        paragraphs
    }

    /// The graph at `place`, and the text of its case.
    fn graph(&self, place: usize) -> Result<(Graph, String), Diagnostic> {
        let ((text, frames), name) = (&self.dumps[place], format!("graph-{}", place + 1));
        let source = self.source(&dump_file("graph", place), text);
        let cases = dump::load(&source, Bodies::All)?;
        let first = cases.first().ok_or_else(|| Diagnostic::error("the dump has no graph"))?;
        let trial = Trial::new(first.case.clone()).map_err(|undefined| first.explain(undefined))?;
        let serious = advice::advise(&trial, Release::ALL).into_iter().filter(Advice::is_serious);
        let advice = serious.map(|it| GraphAdvice {
            id: it.id(),
            title: it.title(),
            workaround: it.workaround(),
            message: it.explain(&first.case, &|step| first.location(step)).to_string(),
            runtimes: it.runtimes,
        });
        let graph = Graph {
            nodes: Dump::read(&source)?.node_count() as u64,
            case_file: format!("{CASES_FOLDER}/{name}.kdl"),
            dump_file: dump_file("graph", place),
            name,
            instantiated: Place { what: "instantiated", frames: frames.clone() },
            advice: advice.collect(),
            races: first.races.iter().map(ToString::to_string).collect(),
        };
        Ok((graph, format!("{CASE_MARK}\n{}", text::print(cases.iter().map(|it| &it.case)))))
    }

    /// The graphs, and all the files to save.
    pub fn finish(self, unseen: &mut BTreeSet<String>) -> (Vec<Graph>, Vec<(String, String)>) {
        let made: Vec<_> = (0..self.dumps.len()).into_par_iter().map(|it| self.graph(it)).collect();
        let (mut graphs, mut files, mut unread) = (Vec::new(), Vec::new(), Vec::new());
        for (place, (made, (dump, _))) in made.into_iter().zip(self.dumps).enumerate() {
            let file = dump_file("graph", place);
            match made {
                Ok((graph, case)) => {
                    files.push((graph.case_file.clone(), case));
                    graphs.push(graph);
                }
                Err(_) => unread.push(shell_path(&self.folder.join(&file))),
            }
            files.push((file, dump));
        }
        files.extend((0..).zip(self.refused).map(|(place, it)| (dump_file("refused", place), it)));
        unseen.extend(unread.first().map(|first| {
            format!("No case could be made of {} of the dumps. For the first, `graphcts check {first}` says why.", unread.len())
        }));
        unseen.extend(self.has_overflowed.then(|| {
            format!("At most {MOST_GRAPHS} distinct graphs are saved, and {MOST_REFUSALS} distinct refusals explained.")
        }));
        (graphs, files)
    }
}

fn explanation(old: &Source, new: &Source) -> Result<Vec<String>, Diagnostic> {
    let (old, new) = (Dump::read(old)?, Dump::read(new)?);
    let found = dump::explain(&old, &new, None)?;
    let reasons = found.obstacles.iter().chain(&found.changes).chain(&found.gaps);
    let mut paragraphs: Vec<String> = reasons.map(ToString::to_string).collect();
    if found.result == Some(Reason::Success) {
        paragraphs
            .insert(0, "As far as the dumps show, CUDA's rules allow this update.".to_owned());
        let Update { case, locations, .. } = Update::new(&old, &new);
        let defects =
            Trial::new(case.clone()).map(|it| advice_on_updates(&it).0).unwrap_or_default();
        let locate = |step: usize| locations[step].clone();
        paragraphs.extend(defects.iter().map(|it| it.explain(&case, &locate).to_string()));
    }
    Ok(paragraphs)
}
