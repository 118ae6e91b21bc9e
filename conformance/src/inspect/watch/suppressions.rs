//! The file that silences findings. Each line has a kind of finding, and what it is to be about.

use graphcts_interp::{Keyword, suggest};

use super::finding::{Finding, Kind};
use crate::io::diagnostic::Diagnostic;
use crate::io::source::Source;

#[derive(Debug, Default)]
pub struct Suppressions(Vec<(Kind, String)>);

impl Suppressions {
    pub fn read(source: &Source) -> Result<Self, Diagnostic> {
        let mut all = Vec::new();
        for (number, line) in (1..).zip(source.text.trim_start_matches('\u{feff}').lines()) {
            let line = line.split('#').next().unwrap_or_default().trim();
            let (word, target) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            match Kind::parse(&word.to_lowercase()) {
                _ if line.is_empty() => {}
                None => {
                    let help = suggest(word, Kind::ALL.iter().map(|it| it.as_str()));
                    let message = format!("`{word}` is not a kind of finding");
                    return Err(source.mistake(number, message).note("help", help));
                }
                Some(_) if target.is_empty() => {
                    let message = "the line does not say which findings of this kind it silences";
                    let help = "add a kernel, a function, a file, `FILE:LINE` or `*`".to_owned();
                    return Err(source.mistake(number, message.to_owned()).note("help", help));
                }
                Some(kind) => all.push((kind, target.trim().to_owned())),
            }
        }
        Ok(Self(all))
    }

    /// Marks the findings that are silenced, and returns the lines that silence none.
    pub(super) fn apply(&self, findings: &mut [Finding]) -> Vec<String> {
        let mut unused = Vec::new();
        for (kind, target) in &self.0 {
            let (line, mut is_used) = (format!("{kind} {target}"), false);
            for finding in findings.iter_mut().filter(|it| it.kind == *kind && is_about(it, target))
            {
                finding.suppressed_by.get_or_insert_with(|| line.clone());
                is_used = true;
            }
            unused.extend((!is_used).then_some(line));
        }
        unused
    }
}

fn is_about(finding: &Finding, target: &str) -> bool {
    let ends_path =
        |path: &str| path.strip_suffix(target).is_some_and(|it| it.is_empty() || it.ends_with('/'));
    // One launch replays every node, so a line that matched it would silence the whole graph.
    let places = finding.places.iter().filter(|it| it.what != "replayed");
    target == "*"
        || target == finding.subject
        || places.flat_map(|it| &it.frames).any(|frame| {
            frame.function.as_deref() == Some(target)
                || ends_path(&frame.file)
                || frame.line.is_some_and(|line| ends_path(&format!("{}:{line}", frame.file)))
        })
}
