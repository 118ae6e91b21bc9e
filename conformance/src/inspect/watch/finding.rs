//! What `watch` reports.

use std::fmt::Write;

use graphcts_interp::Keyword;
use serde::Serialize;

use super::stacks::Frame;
use crate::io::diagnostic::{Diagnostic, printable};

graphcts_interp::keywords! {
    /// How good the evidence for a finding is.
    pub enum Grade {
        /// It fails the run.
        Error = "error",
        /// It is a bug if a guess of ours is right.
        Suspect = "suspect",
        /// Correct programs do this too.
        Note = "note",
    }
}

graphcts_interp::keywords! {
    /// What a finding is about.
    pub enum Kind {
        FreedMemory = "freed-memory",
        HostMemoryGone = "host-memory-gone",
        EscapedWork = "escaped-work",
        CaptureInvalidated = "capture-invalidated",
        UpdateRefused = "update-refused",
        PoolOverlap = "pool-overlap",
        PageableCopy = "pageable-copy",
    }
}

/// Where in the program one step towards a finding happened.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    /// Such as `allocated` or `replayed`.
    pub what: &'static str,
    /// The innermost comes first.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// It is the same in each run of one build of the program.
    pub signature: String,
    pub grade: Grade,
    pub kind: Kind,
    pub title: String,
    /// How many allocations or calls it stands for.
    pub count: u64,
    /// The bare name of the kernel, or else the function of the API, that it is about.
    pub subject: String,
    pub details: Vec<String>,
    pub places: Vec<Place>,
    /// For a refused update, the paragraphs of `explain`.
    pub explanation: Vec<String>,
    pub help: &'static str,
    /// The line that would silence it, and the one that has.
    pub suppression: String,
    pub suppressed_by: Option<String>,
}

impl Place {
    /// The program's own frames, or all if none is known to be its own.
    pub fn telling_frames(&self) -> impl Iterator<Item = &Frame> {
        let has_own = self.frames.iter().any(|it| it.is_own);
        self.frames.iter().filter(move |it| it.is_own || !has_own)
    }
}

impl Finding {
    /// The message for a person, with at most `depth` frames of each place.
    pub fn message(&self, depth: usize) -> String {
        let mut text =
            Diagnostic::new(self.grade.as_str(), &self.title).code(self.kind).to_string();
        let mut line = |line: &str| _ = write!(text, "\n  {}", printable(line));
        self.details.iter().for_each(|it| line(it));
        for place in &self.places {
            for (number, frame) in place.telling_frames().take(depth).enumerate() {
                line(&format!("{:14}{frame}", if number == 0 { place.what } else { "" }));
            }
        }
        self.explanation.iter().flat_map(|it| it.lines()).for_each(&mut line);
        line(&format!("help: {}", self.help));
        if self.grade != Grade::Note {
            line(&format!("if this is intended, suppress it with: {}", self.suppression));
        }
        text
    }
}
