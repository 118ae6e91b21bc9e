//! Why a case has no meaning, told so that its author can mend it.

use crate::rules::Rule;

/// A case that is ill-formed, races, reads undefined memory, deadlocks or is too large.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Undefined {
    /// The rule that the case breaks.
    pub rule: Rule,
    /// What is wrong.
    pub message: String,
    /// The steps that take part, each with its part.
    pub labels: Vec<(usize, String)>,
    /// What to do about it.
    pub help: Option<String>,
}

impl Undefined {
    pub(crate) fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self { rule, message: message.into(), labels: Vec::new(), help: None }
    }

    pub(crate) fn ill_formed(message: impl Into<String>) -> Self {
        Self::new(Rule::CaseWellFormed, message)
    }

    pub(crate) fn too_large(what: &str, limit: impl std::fmt::Display) -> Self {
        Self::new(Rule::CaseLimits, format!("the case is past the limit of {limit} {what}"))
    }

    /// A name that stands for nothing, with the closest of the `known` ones as help.
    pub(crate) fn unknown<'a>(
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let help = suggest(name, known).unwrap_or_else(|| format!("create the {kind} first"));
        Self::ill_formed(format!("there is no {kind} `{name}` here")).help(help)
    }

    pub(crate) fn label(mut self, step: usize, text: impl Into<String>) -> Self {
        self.labels.push((step, text.into()));
        self
    }

    pub(crate) fn help(mut self, text: impl Into<String>) -> Self {
        self.help = Some(text.into());
        self
    }
}

/// Help for a misspelt word: the closest of the `known` ones, or all of them if they are few.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const LONGEST_WORD: usize = 200;
    let mut known: Vec<&str> = known.into_iter().filter(|k| k.len() <= LONGEST_WORD).collect();
    known.sort_unstable();
    known.dedup();
    let lower: String = word.to_lowercase().chars().take(LONGEST_WORD).collect();
    let likeness = |candidate: &str| strsim::jaro_winkler(&lower, &candidate.to_lowercase());
    let closest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    if likeness(closest) > 0.8 {
        Some(format!("did you mean `{closest}`?"))
    } else {
        (known.len() <= 48).then(|| format!("the choices are: {}", known.join(", ")))
    }
}
