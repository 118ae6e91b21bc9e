//! Running a case on the machine: alone, or beside what a runtime answered.

use crate::case::Case;
use crate::machine::Machine;
use crate::prediction::{Outcome, Prediction, Writer};
use crate::trace::Answer;
use crate::{Name, Undefined};

/// Interprets a case alone.
///
/// The route plays no part here: [`crate::route::lower`] spells it out as steps.
pub fn predict(case: &Case) -> Result<Prediction, Undefined> {
    let mut machine = Machine::new(case, None)?;
    let mut outcomes = Vec::with_capacity(case.steps.len());
    for action in case.actions() {
        outcomes.push(machine.step(action, None)?);
    }
    machine.check_finished(case)?;
    Ok(machine.into_prediction(outcomes))
}

/// Interprets a case beside the `answers` that a runtime gave to its first steps.
///
/// Each outcome is still the reference's own, but where the runtime accepted or refused an update
/// against it, the later ones follow from what really happened. They end at any other surprise,
/// and before a step that is undefined after one.
pub fn follow(case: &Case, answers: &[Option<Answer>]) -> Prediction {
    match replay(case, answers, case.steps.len()) {
        Some((machine, outcomes)) => machine.into_prediction(outcomes),
        None => Prediction::default(),
    }
}

/// Who last wrote a byte, as of the sync at `step` and beside these `answers`.
pub fn last_writer(
    case: &Case,
    answers: &[Option<Answer>],
    step: usize,
    buffer: &Name,
    offset: u32,
) -> Option<Writer> {
    replay(case, answers, step + 1)?.0.last_writer(buffer, offset)
}

fn replay(
    case: &Case,
    answers: &[Option<Answer>],
    steps: usize,
) -> Option<(Machine, Vec<Option<Outcome>>)> {
    let mut machine = Machine::new(case, None).ok()?;
    let mut outcomes = Vec::new();
    for (index, action) in case.actions().enumerate().take(steps) {
        let accepted = answers.get(index).and_then(Option::as_ref).map(|a| a.status.is_success());
        let Ok(outcome) = machine.step(action, accepted) else { break };
        outcomes.push(outcome);
        if machine.is_lost() {
            break;
        }
    }
    Some((machine, outcomes))
}
