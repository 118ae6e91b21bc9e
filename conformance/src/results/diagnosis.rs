//! What went wrong in a case from a user's own file, at the lines of that file.

use serde::{Deserialize, Serialize};

use super::CallAnswer;
use crate::io::diagnostic::printable;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    pub name: String,
    pub file: String,
    /// The first thing that went wrong, for a person.
    pub message: String,
    /// The known defects that it showed.
    pub defects: Vec<Shown>,
    /// What still goes wrong with all their workarounds.
    pub remaining: Option<String>,
    pub calls: Vec<CallAnswer>,
}

/// A known defect that a case showed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shown {
    pub defect: String,
    /// Of the nodes and the calls that meet its trigger.
    pub lines: Vec<usize>,
    /// Whether the case was run with the workarounds, and no longer failed.
    pub workaround_works: bool,
    pub message: String,
}

impl Diagnosis {
    /// All of it for a person. Of more than `most_calls` calls, only the wrong ones are listed.
    pub fn text(&self, most_calls: usize) -> String {
        let mut lines = vec![self.message.clone()];
        lines.extend(self.defects.iter().map(|shown| shown.message.clone()));
        lines.extend(self.remaining.iter().map(|it| format!("With the workarounds: {it}")));
        let is_whole = self.calls.len() <= most_calls;
        let calls = self.calls.iter().filter(|call| is_whole || call.is_wrong).take(most_calls);
        lines.extend(calls.clone().next().map(|_| match is_whole {
            true => "What the runtime answered:".to_owned(),
            false => "The wrong answers, of those that the report lists:".to_owned(),
        }));
        for CallAnswer { line, function, subject, expected, actual, is_wrong } in calls {
            let call = format!("{function} {subject}");
            let wanted = (*is_wrong && !actual.starts_with(expected))
                .then(|| format!(", where the reference gives {expected}"));
            let text = format!("{}: {actual}{}", call.trim(), wanted.unwrap_or_default());
            let mark = if *is_wrong { '>' } else { ' ' };
            lines.push(format!("{mark} line {line:<4} {}", printable(&text)));
        }
        lines.join("\n")
    }
}
