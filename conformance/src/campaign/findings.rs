//! Grouping the cases that fail or differ, saving them, and steering around crashes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use graphcts_backends::worker::Launcher;
use graphcts_interp::case::Action;
use graphcts_interp::rules::Rule;
use graphcts_interp::text;
use graphcts_interp::trace::Ending;

use super::CampaignError;
use super::rerun::{Reruns, Sighting, is_fatal, rerun};
use super::trial::Trial;
use crate::diagnostic::Location;
use crate::files::Source;
use crate::judge::{self, Verdict};
use crate::output::{file_name, shell_word, write_whole};
use crate::results::Finding;

struct Group {
    finding: Finding,
    size: (usize, usize),
}

/// A call that crashes the runtime: its keyword, and the rule that should refuse it.
type Trigger = (&'static str, Rule);

pub(super) struct Findings {
    launcher: Launcher,
    deadline: Duration,
    out: PathBuf,
    /// The runtime, and the command that runs a case file on it.
    runtime: String,
    replay: String,
    groups: BTreeMap<String, Group>,
    triggers: Vec<(Trigger, String)>,
}

fn triggers(trial: &Trial) -> impl Iterator<Item = Option<Trigger>> {
    let trigger = |(action, outcome): (&Action, &Option<graphcts_interp::prediction::Outcome>)| {
        let refusal = outcome.as_ref().filter(|outcome| !outcome.answer.status.is_success());
        refusal.map(|outcome| (action.keyword(), outcome.rule))
    };
    trial.played().actions().zip(&trial.prediction().outcomes).map(trigger)
}

impl Findings {
    pub fn new(
        launcher: Launcher,
        deadline: Duration,
        out: PathBuf,
        runtime: String,
        replay: String,
    ) -> Self {
        Self {
            launcher,
            deadline,
            out,
            runtime,
            replay,
            groups: BTreeMap::new(),
            triggers: Vec::new(),
        }
    }

    /// Failures first, and the frequent ones before the rare.
    pub fn list(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> =
            self.groups.values().map(|group| group.finding.clone()).collect();
        findings.sort_by_key(|finding| {
            (finding.verdict != Verdict::Fail, std::cmp::Reverse(finding.count))
        });
        findings
    }

    pub fn len(&self) -> usize {
        self.groups.len()
    }

    /// The known crash that `trial` would run into.
    pub fn known_crash(&self, trial: &Trial) -> Option<&str> {
        let is_in_trial = |(known, _): &&(Trigger, String)| {
            triggers(trial).any(|trigger| trigger == Some(*known))
        };
        self.triggers.iter().find(is_in_trial).map(|(_, signature)| signature.as_str())
    }

    /// Takes in a case that failed or differed after `earlier` ones in its worker. Returns false if
    /// it only missed its deadline, and so says nothing.
    pub fn record(
        &mut self,
        trial: &Trial,
        mut sighting: Sighting,
        earlier: &[Arc<Trial>],
    ) -> Result<bool, CampaignError> {
        let mut signature = sighting.divergence.signature(trial.played());
        let is_news =
            self.groups.get(&signature).is_none_or(|group| 2 * trial.size().0 <= group.size.0);
        let (mut reruns, mut needed) = (Reruns::default(), Vec::new());
        // A lost worker has not said where it was, so only a rerun gives the signature.
        if is_news || matches!(sighting.trace.ending, Ending::Crash(_) | Ending::Hang) {
            reruns = rerun(&self.launcher, &[], trial, &sighting, self.deadline)?;
            if reruns.recurred == 0 && sighting.trace.ending == Ending::Hang {
                return Ok(false);
            }
            if reruns.recurred == 0 && !earlier.is_empty() {
                let earlier: Vec<&Trial> = earlier.iter().map(Arc::as_ref).collect();
                let after_them = rerun(&self.launcher, &earlier, trial, &sighting, self.deadline)?;
                if after_them.recurred > 0 {
                    (reruns, needed) = (after_them, earlier);
                }
            }
            let is_located =
                reruns.recurred > 0 || !matches!(sighting.trace.ending, Ending::Crash(_));
            sighting = reruns.sighting.take().unwrap_or(sighting);
            signature = if is_located {
                sighting.divergence.signature(trial.played())
            } else {
                "crash that did not recur".to_owned()
            };
            if !needed.is_empty() {
                signature += ", only after earlier cases";
            }
        }
        if is_fatal(&sighting.trace.ending)
            && let Some(trigger) = triggers(trial).nth(sighting.divergence.step).flatten()
        {
            signature = format!("{signature} that breaks {}", trigger.1);
            self.triggers.retain(|(known, _)| *known != trigger);
            self.triggers.push((trigger, signature.clone()));
        }
        self.save(signature, trial, &sighting, &reruns, &needed)?;
        Ok(true)
    }

    fn save(
        &mut self,
        signature: String,
        trial: &Trial,
        sighting: &Sighting,
        reruns: &Reruns,
        needed: &[&Trial],
    ) -> Result<(), CampaignError> {
        let folder = format!("findings/{}", file_name(&signature));
        let file = text::print(needed.iter().chain([&trial]).map(|trial| &trial.case));
        write_whole(
            &self.out.join(format!("{folder}/cases/{}.kdl", file_name(&trial.case.name))),
            &file,
        )?;

        let known = self.groups.get_mut(&signature);
        let count = known.as_ref().map_or(0, |group| group.finding.count) + 1;
        // A case that recurred shows the finding better than a smaller one that did not.
        let is_better = |group: &Group| {
            reruns.runs > 0
                && (reruns.recurred == 0, trial.size()) < (group.finding.recurred == 0, group.size)
        };
        if let Some(group) = known.filter(|group| !is_better(group)) {
            group.finding.count = count;
            return Ok(());
        }
        let case_file = format!("{folder}/case.kdl");
        let path = self.out.join(&case_file);
        write_whole(&path, &file)?;
        let message = self.explain(
            trial,
            sighting,
            reruns,
            Source { name: path.display().to_string(), text: file },
        );
        let finding = Finding {
            signature: signature.clone(),
            verdict: sighting.divergence.verdict,
            count,
            nodes: trial.prediction().cost.largest_graph,
            case_file,
            message,
            reruns: reruns.runs,
            recurred: reruns.recurred,
        };
        self.groups.insert(signature, Group { finding, size: trial.size() });
        Ok(())
    }

    fn explain(
        &self,
        trial: &Trial,
        sighting: &Sighting,
        reruns: &Reruns,
        saved: Source,
    ) -> String {
        let name = saved.name.clone();
        let loaded = saved.cases().ok().and_then(|mut cases| cases.pop());
        let locate = |step| match &loaded {
            Some(loaded) => loaded.location(trial.lowered.origin(step)),
            None => Location { file: name.clone(), line: 1 },
        };
        judge::explain(trial.played(), &sighting.trace, &sighting.divergence, &locate)
            .note("case", format!("{}, by the {} route", trial.case.name, trial.case.route))
            .note("runtime", self.runtime.clone())
            .note(
                "recurs",
                format!("in {} of {} reruns in a fresh worker", reruns.recurred, reruns.runs),
            )
            .note("replay", format!("{} {}", self.replay, shell_word(&name)))
            .to_string()
    }
}
