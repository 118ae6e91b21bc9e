//! A divergence in words: a short signature, and a message that points into the case.

use graphcts_interp::Keyword;
use graphcts_interp::case::{Action, Case};
use graphcts_interp::last_writer;
use graphcts_interp::rules::Rule;
use graphcts_interp::trace::{Ending, GUARD_BYTE, Overrun, Trace};

use super::outcome::is_unlocated;
use super::{Divergence, Symptom, Verdict};
use crate::io::diagnostic::{Diagnostic, Location};

/// A step as a signature names it. A setter goes with the type of its node.
fn step_name(action: Option<&Action>) -> String {
    match action {
        Some(action @ (Action::SetExecNode { op, .. } | Action::SetNode { op, .. })) => {
            format!("{} {}", action.keyword(), op.keyword())
        }
        Some(action) => action.keyword().to_owned(),
        None => "clean-up".to_owned(),
    }
}

impl Divergence {
    /// Its [signature](Self::signature), but without the step of a crash or hang, which a lost worker
    /// may not have told.
    pub fn symptom_in(&self, case: &Case) -> String {
        match self.symptom {
            Symptom::Ended(Ending::Crash(_)) => "crash".to_owned(),
            Symptom::Ended(Ending::Hang) => "hang".to_owned(),
            _ => self.signature(case),
        }
    }

    /// What went wrong, without the names and numbers of one case. `case` is the played one.
    pub fn signature(&self, case: &Case) -> String {
        let step = |index: usize| step_name(case.steps.get(index).map(|step| &step.action));
        let this = step(self.step);
        let seen = match &self.symptom {
            Symptom::Answer { expected, actual } => {
                let rule = expected.rule;
                // Only the status says that a feature is missing. The result field is then chance.
                let reason = actual.reason().filter(|_| self.verdict != Verdict::Unsupported);
                let told = reason.map_or(actual.status.to_string(), |reason| reason.to_string());
                return match (expected.answer.status.is_success(), actual.status.is_success()) {
                    (true, false) => format!("{this} refused with {told} against {rule}"),
                    (false, true) => format!("{this} accepted against {rule}"),
                    (true, true) => format!("{this} gives another answer than {rule}"),
                    (false, false) => format!("{this} refused otherwise, with {told}, for {rule}"),
                };
            }
            Symptom::Ended(
                Ending::Unsupported(what)
                | Ending::MissingOnMachine(what)
                | Ending::Inconclusive(what),
            ) => {
                return what.clone();
            }
            Symptom::Bytes { .. } | Symptom::Digest { .. } => "wrong bytes".to_owned(),
            Symptom::Overrun(_) => "write outside a buffer".to_owned(),
            Symptom::CallbackMissing(_) => "host node not run".to_owned(),
            Symptom::CallbackExtra(_) => "host node run wrongly".to_owned(),
            Symptom::CallbackOrder { .. } => "host nodes out of order".to_owned(),
            Symptom::Ended(Ending::DeviceFault(_)) => "device fault".to_owned(),
            Symptom::Ended(Ending::Hang) => format!("hang in {this}"),
            Symptom::Ended(Ending::NotCaptured(_)) => "work not captured".to_owned(),
            Symptom::Ended(Ending::Crash(_) | Ending::Played) => format!("crash in {this}"),
        };
        match (self.excuse, self.after) {
            (Some(rule), _) => format!("{seen} under {rule}"),
            (None, Some(after)) if after.accepted => {
                format!("{seen} after {} accepted against {}", step(after.step), after.rule)
            }
            (None, Some(after)) => format!("{seen} after refused {}", step(after.step)),
            (None, None) => seen,
        }
    }
}

/// The message for a divergence of `trace` from the played `case`. `locate` finds its steps in a file.
pub fn explain(
    case: &Case,
    trace: &Trace,
    divergence: &Divergence,
    locate: &dyn Fn(usize) -> Location,
) -> Diagnostic {
    let Divergence { verdict, step, symptom, after, excuse } = divergence;
    let this = step_name(case.steps.get(*step).map(|step| &step.action));
    let is_unlocated = is_unlocated(trace);
    let this = if is_unlocated { "a call".to_owned() } else { format!("`{this}`") };
    let mut diagnostic = Diagnostic::new(verdict.as_str(), message(symptom, &this));
    let is_fault = matches!(symptom, Symptom::Ended(Ending::DeviceFault(_)));
    let before = case.actions().take(if is_unlocated { usize::MAX } else { step + 1 });
    let mut before = before.map(|action| matches!(action, Action::Launch { .. }));
    if let Some(launch) = before.rposition(|is_launch| is_launch && is_fault) {
        diagnostic = diagnostic.label(locate(launch), "the last launch before the fault");
    }
    let place = match symptom {
        _ if is_unlocated => "in this case",
        Symptom::Ended(_) if is_fault => "noticed in this step",
        Symptom::Answer { .. } | Symptom::Ended(_) => "in this step",
        _ => "seen at this sync",
    };
    diagnostic = diagnostic.label(locate(*step), place);

    if let Symptom::Bytes { buffer, offset, .. } = symptom {
        diagnostic = match last_writer(case, &trace.answers, *step, buffer, *offset) {
            Some(writer) => {
                let labelled = diagnostic
                    .label(locate(writer.step), format!("last written by {}", writer.description));
                if writer.enqueued == writer.step {
                    labelled
                } else {
                    labelled.label(locate(writer.enqueued), "in this launch")
                }
            }
            None => diagnostic
                .note("last writer", "none: the byte should be as it was at the start".to_owned()),
        };
    }
    if let Some(after) = after.filter(|_| !matches!(symptom, Symptom::Answer { .. })) {
        let text = if after.accepted {
            format!("the runtime accepted this against `{}`, so it must be in force", after.rule)
        } else {
            "the runtime refused this, so nothing of it may be in force".to_owned()
        };
        diagnostic = diagnostic.label(locate(after.step), text);
    }
    let rule = match symptom {
        Symptom::Answer { expected, .. } => Some(expected.rule),
        _ => *excuse,
    };
    let Some(rule) = rule else { return diagnostic };
    let stated = |rule: Rule| format!("{} ({})", rule.text(), rule.basis().word());
    let diagnostic = diagnostic.code(rule).note("rule", stated(rule));
    match excuse.filter(|&excuse| excuse != rule) {
        Some(excuse) => diagnostic.note("left open by", format!("`{excuse}`: {}", stated(excuse))),
        None => diagnostic,
    }
}

/// A symptom in words. `step` names the call in which it showed.
pub fn message(symptom: &Symptom, step: &str) -> String {
    match symptom {
        Symptom::Answer { expected, actual } => {
            format!("{step} answers {actual}, but the reference answers {}", expected.answer)
        }
        Symptom::Bytes { buffer, offset, expected, actual: Some(actual) } => {
            format!("byte {offset} of `{buffer}` is {actual:#04x}, but should be {expected:#04x}")
        }
        Symptom::Bytes { buffer, offset, .. } => {
            format!("byte {offset} of `{buffer}` was not reported")
        }
        Symptom::Digest { buffer } => format!("the digest of `{buffer}` is not the predicted one"),
        Symptom::Overrun(Overrun { buffer, offset, value }) => {
            format!(
                "the guard byte at offset {offset} from `{buffer}` is {value:#04x}, but should be {GUARD_BYTE:#04x}"
            )
        }
        Symptom::CallbackMissing(callback) => {
            format!("the host node {callback} has not run as often as it should")
        }
        Symptom::CallbackExtra(callback) => {
            format!("the host node {callback} has run more often than it should")
        }
        Symptom::CallbackOrder { early, late } => {
            format!("the host node {early} ran before {late}, which it follows")
        }
        Symptom::Ended(Ending::DeviceFault(how)) => {
            format!("the device faults ({how})")
        }
        Symptom::Ended(Ending::Crash(how)) => format!("the runtime crashes in {step} ({how})"),
        Symptom::Ended(Ending::Hang) => format!("{step} does not return"),
        Symptom::Ended(Ending::Unsupported(what)) => format!("the runtime lacks {what}"),
        Symptom::Ended(Ending::MissingOnMachine(why) | Ending::Inconclusive(why)) => why.clone(),
        Symptom::Ended(Ending::NotCaptured(work)) => {
            format!("`{work}` was put on a capturing stream, but has not become a node")
        }
        Symptom::Ended(Ending::Played) => "the case was played".to_owned(),
    }
}
