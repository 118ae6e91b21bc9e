//! What went wrong in a case, in the vendor's words: a title, and the calls with their answers.

use graphcts_interp::case::{Action, Query};
use graphcts_interp::op::Op;
use graphcts_interp::trace::Ending;
use serde::{Deserialize, Serialize};

use super::Reproducer;
use crate::cases::functions::Library;
use crate::io::source::Source;
use crate::judge::{self, Symptom, Verdict};

/// Of a longer case, the calls that lead up to the wrong one are listed.
const MOST_CALLS: usize = 80;

/// A call of a case, and what it answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallAnswer {
    /// Where its step is in the case file.
    pub line: usize,
    pub function: String,
    /// The node or the executable graph that it is about.
    pub subject: String,
    pub expected: String,
    pub actual: String,
    /// Whether this is where the case went wrong, or another call whose answer is not the expected one.
    pub is_wrong: bool,
}

impl Reproducer {
    /// One sentence that names the function of `library` which is at fault, and says what went wrong.
    pub fn title(&self, library: &Library) -> String {
        let (case, divergence) = (self.trial.played(), &self.failed_run.divergence);
        let calls = library.calls(case);
        let name = |step: usize| calls.get(step).and_then(|it| it.first()).cloned();
        let is_unlocated = self.failed_run.is_unlocated();
        let end = if is_unlocated { case.steps.len() } else { divergence.step };
        let last = |test: fn(&Action) -> bool| case.actions().take(end).rposition(test);
        let work = last(|it| matches!(it, Action::Launch { .. }))
            .or(last(|it| matches!(it, Action::Enqueue { .. })))
            .or(last(|it| it.exec().is_some() || it.op().is_some()));
        let work = work.and_then(name).unwrap_or_else(|| library.name("GraphCreate"));
        let this = name(end)
            .unwrap_or_else(|| library.name("GraphExecDestroy, or another call that cleans up,"));
        let effect = match &divergence.symptom {
            Symptom::Answer { .. }
                if matches!(
                    case.actions().nth(end),
                    Some(Action::Query(Query::Released { .. }))
                ) =>
            {
                let retain = library.name("GraphRetainUserObject");
                return format!("{retain} keeps its object for another time than it does on CUDA");
            }
            Symptom::Answer { expected, actual } => {
                // A step of several calls is refused by the last one, if the first has nothing to refuse.
                let has_attributes = calls.get(end).is_some_and(|it| it.len() > 1)
                    && expected.rule.to_string().contains("attribute");
                let this = calls
                    .get(end)
                    .and_then(|it| it.last().filter(|_| has_attributes))
                    .unwrap_or(&this);
                let (wanted, got, rule) = (expected.answer.status, actual.status, expected.rule);
                let by = match divergence.verdict {
                    Verdict::Fail => "it must",
                    // Nothing with several GPUs has been measured on CUDA.
                    _ if case.device_count() > 1 => "CUDA is documented to",
                    _ => "CUDA would",
                };
                return match (wanted.is_success(), got.is_success()) {
                    (false, true) => format!("{this} succeeds where {by} return {wanted} ({rule})"),
                    (true, false) => format!("{this} returns {got} where {by} succeed ({rule})"),
                    _ if wanted != got => {
                        format!("{this} returns {got} where {by} return {wanted} ({rule})")
                    }
                    _ => format!("{this} writes other outputs than CUDA does ({rule})"),
                };
            }
            Symptom::Ended(Ending::Hang) if is_unlocated => "hangs, or a call around it does",
            Symptom::Ended(Ending::Crash(_)) if is_unlocated => "crashes, or a call around it does",
            Symptom::Ended(Ending::Hang) => {
                return format!("{this} does not return{}", self.setting());
            }
            Symptom::Ended(Ending::DeviceFault(_)) => "faults the device",
            Symptom::Ended(Ending::NotCaptured(work)) => {
                let step = case.actions().position(|it| it.node_name() == Some(work));
                return format!("{} is not captured", step.and_then(name).unwrap_or(this));
            }
            Symptom::Ended(_) => return format!("{this} crashes{}", self.setting()),
            Symptom::Bytes { .. } | Symptom::Digest { .. } => "leaves wrong bytes",
            Symptom::Overrun(_) => "writes outside a buffer",
            Symptom::CallbackMissing(_) => "does not run a host node",
            Symptom::CallbackExtra(_) => "runs a host node that it should not",
            Symptom::CallbackOrder { .. } => "runs host nodes out of order",
        };
        let change = last(|it| {
            matches!(
                it,
                Action::Update { .. } | Action::SetExecNode { .. } | Action::SetEnabled { .. }
            )
        });
        let answer = |step: usize| self.failed_run.trace.answers.get(step)?.as_ref();
        let lead = change.and_then(|step| {
            let verb = if answer(step)?.status.is_success() { "succeeds" } else { "is refused" };
            Some(format!("{} {verb}, and then ", name(step)?)).filter(|it| !it.starts_with(&work))
        });
        format!("{}{work} {effect}{}", lead.unwrap_or_default(), self.setting())
    }

    /// What a reduced case has besides kernels, as the end of a title.
    fn setting(&self) -> String {
        let case = self.trial.played();
        let ops =
            case.actions().filter_map(Action::op).filter(|op| !matches!(***op, Op::Kernel(_)));
        let mut types: Vec<String> = ops.map(|op| op.node_type().to_string()).collect();
        types.sort();
        types.dedup();
        let nodes = (!types.is_empty()).then(|| format!("with {} nodes", types.join(" and ")));
        let branches =
            self.needs().contains("branches").then(|| "in a graph with branches".to_owned());
        let earlier = (!self.earlier.is_empty()).then(|| "after earlier graphs".to_owned());
        let parts = [nodes, branches].into_iter().filter(|_| self.is_reduced).chain([earlier]);
        parts.flatten().map(|part| format!(", {part}")).collect()
    }

    /// The last calls up to the wrong one, at their lines in [`Self::text`].
    pub fn saved_calls(&self, library: &Library) -> Vec<CallAnswer> {
        let saved = Source { name: String::new(), text: self.text() };
        let loaded = saved.cases().ok().and_then(|mut cases| cases.pop());
        let line = |step| loaded.as_ref().map_or(1, |it| it.location(step).line);
        let mut calls = self.calls_before(self.failed_run.divergence.step + 1, library, &line);
        calls.split_off(calls.len().saturating_sub(MOST_CALLS))
    }

    /// The calls that the runtime was given before the step `end`. `line` finds a step of the case as it is written.
    pub fn calls_before(
        &self,
        end: usize,
        library: &Library,
        line: &dyn Fn(usize) -> usize,
    ) -> Vec<CallAnswer> {
        let (case, trace, divergence) =
            (self.trial.played(), &self.failed_run.trace, &self.failed_run.divergence);
        if self.failed_run.is_unlocated() {
            return Vec::new();
        }
        let prediction = judge::beside(case, self.trial.prediction(), trace);
        let call = |(step, functions): (usize, Vec<String>)| {
            let action = &case.steps[step].action;
            let expected = &prediction.outcomes.get(step)?.as_ref()?.answer;
            let answer = trace.answers.get(step).and_then(Option::as_ref);
            let actual = match (answer, &divergence.symptom) {
                (Some(answer), Symptom::Answer { .. }) => answer.to_string(),
                (Some(answer), _) if step != divergence.step => answer.to_string(),
                (Some(answer), symptom) => {
                    format!("{answer}, and then {}", judge::message(symptom, ""))
                }
                (None, _) if step != divergence.step => "it is skipped".to_owned(),
                (None, Symptom::Ended(Ending::Hang)) => "it does not return".to_owned(),
                (None, Symptom::Ended(Ending::DeviceFault(_))) => "the device faults".to_owned(),
                (None, Symptom::Ended(Ending::NotCaptured(_))) => "its node is missing".to_owned(),
                (None, _) => "it crashes".to_owned(),
            };
            Some(CallAnswer {
                line: line(self.trial.lowered.origin(step)),
                function: functions.join(", "),
                subject: action
                    .node_name()
                    .or(action.exec())
                    .map(|it| it.to_string())
                    .unwrap_or_default(),
                expected: expected.to_string(),
                actual,
                is_wrong: step == divergence.step
                    || answer.is_some_and(|it| it.status != expected.status),
            })
        };
        let mut calls: Vec<_> =
            library.calls(case).into_iter().enumerate().take(end).filter_map(call).collect();
        calls.retain(|call| !call.function.is_empty() || call.is_wrong);
        calls
    }
}
