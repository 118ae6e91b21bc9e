//! Applying rules to one call after another, and noting which ones decided.

use crate::rules::{Coverage, Rule, RuleSet};
use crate::{Path, Undefined};

/// Why a call does not simply succeed.
#[derive(Debug)]
pub(crate) enum Stop {
    Refused(Refusal),
    /// It needs a handle that a refused call never made.
    Skipped,
    Undefined(Box<Undefined>),
}

/// A broken rule, and the nodes that the call blames.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub rule: Rule,
    pub node: Option<Path>,
    pub from: Option<Path>,
}

impl From<Undefined> for Stop {
    fn from(undefined: Undefined) -> Self {
        Self::Undefined(Box::new(undefined))
    }
}

impl Stop {
    /// Names the error node of a refusal.
    pub fn at(self, node: Path) -> Self {
        match self {
            Self::Refused(refusal) => Self::Refused(Refusal { node: Some(node), ..refusal }),
            other => other,
        }
    }

    /// Says what to do about an undefined case.
    pub fn help(self, help: &str) -> Self {
        match self {
            Self::Undefined(undefined) => undefined.help(help).into(),
            other => other,
        }
    }

    /// Names the error-from node of a refusal.
    pub fn coming_from(self, from: Path) -> Self {
        match self {
            Self::Refused(refusal) => Self::Refused(Refusal { from: Some(from), ..refusal }),
            other => other,
        }
    }
}

/// The record of the rules applied so far.
#[derive(Debug, Default)]
pub(crate) struct Checks {
    pub coverage: Coverage,
    /// The weakest rule that the success of the current call rests on.
    pub ground: Option<Rule>,
    /// The rule that leaves the answer to the current call to the runtime.
    pub open_answer: Option<Rule>,
    /// The rules that leave some result of the case open, or that only one vendor promises it by.
    pub open_rules: RuleSet,
    /// The buffers that a call was refused for running past, by index.
    pub overrun: Vec<usize>,
}

impl Checks {
    /// Refuses the call under `rule` unless `holds`.
    pub fn require(&mut self, rule: Rule, holds: bool) -> Result<(), Stop> {
        if holds {
            self.coverage.kept.insert(rule);
            return Ok(());
        }
        self.coverage.broken.insert(rule);
        Err(Stop::Refused(Refusal { rule, node: None, from: None }))
    }

    /// Lets the call go on by `rule`. It never fails, and returns a result to read like `require`.
    pub fn allow(&mut self, rule: Rule) -> Result<(), Stop> {
        self.reach(rule);
        match self.ground {
            Some(ground) if !rule.basis().is_as_weak_as(ground.basis()) => {
                if !ground.basis().is_as_weak_as(rule.basis()) {
                    // Each vendor promises only one of the two rules, so neither promises the call.
                    self.open_answer = Some(rule);
                }
            }
            _ => self.ground = Some(rule),
        }
        Ok(())
    }

    /// Notes that `rule` shaped what happened, though the call did not need it to succeed.
    pub fn reach(&mut self, rule: Rule) {
        self.coverage.kept.insert(rule);
    }

    /// If the observed rule `extension` `applies`, the refusal that follows goes beyond the text of
    /// the documented rule that it names, and a runtime may accept the call.
    pub fn extend_refusal(&mut self, extension: Rule, applies: bool) {
        self.reach(extension);
        if applies {
            self.open_answer = Some(extension);
        }
    }

    /// Notes that another answer to the current call is legal under `rule`.
    pub fn leave_answer_open(&mut self, rule: Rule) {
        self.open_rules.insert(rule);
        self.open_answer = Some(rule);
    }
}

#[cfg(test)]
mod tests {
    use super::{Checks, Rule};

    #[test]
    fn a_call_that_needs_a_promise_of_each_vendor_is_promised_by_neither() {
        let (nvidia, amd, both) = (Rule::LaunchExecOrder, Rule::MemcpyOverlap, Rule::LaunchOrder);
        let after = |rules: [Rule; 2]| {
            let mut checks = Checks::default();
            rules.into_iter().try_for_each(|rule| checks.allow(rule)).unwrap();
            (checks.ground, checks.open_answer)
        };
        assert_eq!(after([both, amd]), (Some(amd), None));
        assert_eq!(after([amd, both]), (Some(amd), None));
        assert_eq!(after([nvidia, amd]), (Some(nvidia), Some(amd)));
    }
}
