//! The judge: it holds a trace against the interpreter, and gives a verdict.
//!
//! An answer that is not the reference's fails only against that vendor's own documentation. Wrong
//! bytes and callbacks fail unless they rest on what that vendor does not promise. Crashes and hangs
//! always fail.

mod callbacks;
mod explain;

use std::borrow::Cow;

use graphcts_interp::Name;
use graphcts_interp::case::{Action, Case};
use graphcts_interp::prediction::{Outcome, Prediction, Sight};
use graphcts_interp::rules::{Basis, Rule, Vendor};
use graphcts_interp::trace::{
    Answer, Blame, Callback, Contents, Detail, Ending, Overrun, Snapshot, Status, Topology, Trace,
};

pub use explain::explain;

graphcts_interp::keywords! {
    /// What a case says about a runtime.
    pub enum Verdict {
        /// As predicted.
        Pass = "pass",
        /// Harmless here, but code that relies on it will not port.
        Differs = "differs",
        /// Wrong bytes or callbacks, a crash, hang or device fault, or a documented promise broken.
        Fail = "fail",
        /// The runtime lacks a feature that the case needs.
        Unsupported = "unsupported",
        /// Our side could not tell.
        Inconclusive = "inconclusive",
    }
}

/// What was seen.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Symptom {
    /// A call that the reference refuses was accepted, or the other way round, or with other outputs.
    Answer {
        expected: Outcome,
        actual: Answer,
    },
    Bytes {
        buffer: Name,
        offset: u32,
        expected: u8,
        actual: Option<u8>,
    },
    /// A stored trace has another digest of this buffer.
    Digest {
        buffer: Name,
    },
    Overrun(Overrun),
    CallbackMissing(Callback),
    CallbackExtra(Callback),
    CallbackOrder {
        early: Callback,
        late: Callback,
    },
    /// The trace ends other than by being played.
    Ended(Ending),
}

/// Where a trace leaves the prediction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Divergence {
    pub verdict: Verdict,
    /// The played step. For a crash or hang in a trace that was not played aloud, it is zero.
    pub step: usize,
    pub symptom: Symptom,
    /// The last change to an executable graph before it that either side refused.
    pub after: Option<Refusal>,
    /// The rule that makes it no more than a difference, if one does.
    pub excuse: Option<Rule>,
}

/// An update or setter that the reference, the runtime or both refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    pub step: usize,
    pub rule: Rule,
    /// Whether the runtime accepted it.
    pub accepted: bool,
}

/// The verdict of a case that has this divergence, or none.
pub fn verdict_of(divergence: Option<&Divergence>) -> Verdict {
    divergence.map_or(Verdict::Pass, |divergence| divergence.verdict)
}

/// Judges the `trace` of a played case on a runtime of `vendor`.
///
/// Returns the first failure or, without one, the first difference. A case that passes has neither.
pub fn judge(
    case: &Case,
    alone: &Prediction,
    trace: &Trace,
    vendor: Option<Vendor>,
) -> Option<Divergence> {
    let prediction = beside(case, alone, trace);
    let mut looks = prediction.sights.iter().zip(&trace.snapshots).peekable();
    let (mut difference, mut after) = (None, None);
    let steps = case.actions().zip(&prediction.outcomes).zip(&trace.answers).enumerate();
    for (step, ((action, expected), actual)) in steps {
        let (Some(expected), Some(actual)) = (expected, actual) else { continue };
        let seen = looks.next_if(|(sight, _)| sight.step == step);
        let wrong_answer = compare_answers(action, expected, actual, vendor).map(|verdict| {
            (verdict, Symptom::Answer { expected: expected.clone(), actual: actual.clone() })
        });
        let wrong_sight = || seen.and_then(|(sight, snapshot)| compare_sights(sight, snapshot));
        if let Some((verdict, symptom)) =
            wrong_answer.or_else(|| wrong_sight().map(|s| (Verdict::Fail, s)))
        {
            let excuse =
                excuse(&prediction, step, &symptom, vendor).filter(|_| verdict == Verdict::Fail);
            let verdict = if excuse.is_some() { Verdict::Differs } else { verdict };
            let divergence = Divergence { verdict, step, symptom, after, excuse };
            if verdict == Verdict::Fail {
                return Some(divergence);
            }
            difference.get_or_insert(divergence);
        }
        let accepted = actual.status.is_success();
        if changes_exec(action) && !(accepted && expected.answer.status.is_success()) {
            after = Some(Refusal { step, rule: expected.rule, accepted });
        }
    }

    let verdict = match trace.ending {
        Ending::Played => return difference,
        Ending::Unsupported(_) | Ending::Inconclusive(_) if difference.is_some() => {
            return difference;
        }
        Ending::Unsupported(_) => Verdict::Unsupported,
        Ending::Inconclusive(_) => Verdict::Inconclusive,
        Ending::DeviceFault(_) | Ending::Crash(_) | Ending::Hang => Verdict::Fail,
    };
    Some(Divergence { after, ..ending(case, &prediction, trace, verdict) })
}

/// The divergence that the ending of `trace` is, whatever came before it.
pub(crate) fn ending(
    case: &Case,
    followed: &Prediction,
    trace: &Trace,
    verdict: Verdict,
) -> Divergence {
    // Once the player has stopped, whatever else happens does so in cleaning up.
    let has_stopped = trace.answers.len() >= followed.outcomes.len();
    let step = if has_stopped { case.steps.len() } else { trace.answers.len() };
    let symptom = Symptom::Ended(trace.ending.clone());
    Divergence { verdict, step, symptom, after: None, excuse: None }
}

/// The rule that leaves a runtime of `vendor` free to show `symptom` at `step`, if there is one.
fn excuse(
    prediction: &Prediction,
    step: usize,
    symptom: &Symptom,
    vendor: Option<Vendor>,
) -> Option<Rule> {
    let is_unpromised = |&(_, rule): &(usize, Rule)| vendor.is_some() && !is_promised(rule, vendor);
    let grounds = match symptom {
        Symptom::Overrun(_) => [None, None],
        Symptom::Answer { .. } => [prediction.doubt, None],
        _ => [prediction.doubt, prediction.reliance.filter(is_unpromised)],
    };
    grounds.into_iter().flatten().find(|&(from, _)| from < step).map(|(_, rule)| rule)
}

/// The prediction that follows `trace`, which is the one made `alone` unless a call surprised it.
pub fn beside<'a>(case: &Case, alone: &'a Prediction, trace: &Trace) -> Cow<'a, Prediction> {
    let agrees = |(expected, actual): (&Option<Outcome>, &Option<Answer>)| {
        expected.as_ref().map(|e| e.answer.status.is_success())
            == actual.as_ref().map(|a| a.status.is_success())
    };
    if alone.outcomes.iter().zip(&trace.answers).all(agrees) {
        return Cow::Borrowed(alone);
    }
    Cow::Owned(graphcts_interp::follow(case, &trace.answers))
}

fn changes_exec(action: &Action) -> bool {
    matches!(action, Action::Update { .. } | Action::SetExecNode { .. })
}

fn is_promised(rule: Rule, vendor: Option<Vendor>) -> bool {
    rule.basis() == Basis::Both
        || vendor.is_some_and(|vendor| rule.basis().documented_by().contains(&vendor))
}

/// The verdict on an answer that is not the expected one.
fn compare_answers(
    action: &Action,
    expected: &Outcome,
    actual: &Answer,
    vendor: Option<Vendor>,
) -> Option<Verdict> {
    let by_the_rule =
        if is_promised(expected.rule, vendor) { Verdict::Fail } else { Verdict::Differs };
    let wanted = &expected.answer;
    match (wanted.status.is_success(), actual.status) {
        (_, status) if status == wanted.status => {
            match (wanted.detail.as_deref(), actual.detail.as_deref()) {
                (Some(wanted), Some(actual)) => compare_details(wanted, actual, by_the_rule),
                _ => None,
            }
        }
        (_, Status::OUT_OF_MEMORY) => Some(Verdict::Inconclusive),
        (true, Status::NOT_SUPPORTED) if expected.rule != Rule::UpdateIdentical => {
            Some(Verdict::Unsupported)
        }
        (true, _) => Some(by_the_rule),
        // A change that is accepted is judged by what the next launch does.
        (false, Status::SUCCESS) if changes_exec(action) && expected.rule.may_be_waived() => {
            Some(Verdict::Differs)
        }
        (false, Status::SUCCESS) => Some(by_the_rule),
        (false, _) => Some(Verdict::Differs),
    }
}

fn compare_details(expected: &Detail, actual: &Detail, by_the_rule: Verdict) -> Option<Verdict> {
    match (expected, actual) {
        _ if expected == actual => None,
        (
            Detail::Info { reason, node, from },
            Detail::Info { reason: told, node: told_node, from: told_from },
        ) => {
            let same = |a: &Blame, b: &Blame| {
                a == b || *a == Blame::NotReported || *b == Blame::NotReported
            };
            let agrees = (told.is_none() || told == reason)
                && same(node, told_node)
                && same(from, told_from);
            (!agrees).then_some(Verdict::Differs)
        }
        // Nobody promises the order in which nodes and dependencies are listed.
        (Detail::Topology(a), Detail::Topology(b)) if sorted(a) == sorted(b) => {
            Some(Verdict::Differs)
        }
        _ => Some(by_the_rule),
    }
}

fn sorted(topology: &Topology) -> Topology {
    let mut nodes = topology.0.clone();
    nodes.iter_mut().for_each(|node| node.after.sort());
    nodes.sort();
    Topology(nodes)
}

pub(crate) fn compare_sights(sight: &Sight, snapshot: &Snapshot) -> Option<Symptom> {
    if let Some(overrun) = &snapshot.overrun {
        return Some(Symptom::Overrun(overrun.clone()));
    }
    let nothing = Contents::Bytes(Vec::new());
    let wrong_bytes = sight.buffers.iter().enumerate().find_map(|(position, expected)| {
        let buffer = || expected.name.clone();
        match snapshot.buffers.get(position).unwrap_or(&nothing) {
            Contents::Bytes(bytes) => {
                expected.first_difference(bytes).map(|offset| Symptom::Bytes {
                    buffer: buffer(),
                    offset: offset as u32,
                    expected: expected.bytes[offset],
                    actual: bytes.get(offset).copied(),
                })
            }
            Contents::Digest(digest) => (*digest != expected.digest(&expected.bytes))
                .then(|| Symptom::Digest { buffer: buffer() }),
        }
    });
    callbacks::compare(&sight.callbacks, &snapshot.callbacks).or(wrong_bytes)
}
