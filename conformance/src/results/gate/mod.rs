//! The gate: whether a case has got worse than its pin, and whether a finding fails the run.
//!
//! This file alone decides red or green, and it does nothing else: it plays no case and reads no file.

use std::cmp::Ordering;

use crate::defects::{Frequency, Harm};
use crate::judge::Verdict;
use crate::judge::outcome::{Kind, Outcome};

/// The share of inconclusive cases, in percent, above which a run counts as not done.
pub const MOST_INCONCLUSIVE_PERCENT: u64 = 1;

/// One play of a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Play {
    pub outcome: Outcome,
    /// The first step whose status was not the reference's, if there was one.
    pub first_wrong_status: Option<usize>,
}

/// How a play compares with the pin of its case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Same,
    Better,
    /// It differs in another way than it did.
    OtherDifference,
    /// It has a worse verdict, lacks a feature that it had, or fails otherwise before its old failure.
    Worse,
    /// The pin says nothing about it, so it is judged like a case that has none.
    Unpinned,
}

impl Comparison {
    /// Whether it turns the run red by itself.
    pub fn fails_run(self, is_strict: bool) -> bool {
        self == Self::Worse || (is_strict && self == Self::OtherDifference)
    }
}

/// Compares `play` with the outcomes that its case had when it was pinned. An unstable one has several.
pub fn compare(pinned: &[Outcome], play: Play) -> Comparison {
    let now = play.outcome;
    let was_supported = pinned.iter().all(|pin| pin.verdict != Verdict::Unsupported);
    match (pinned, now.verdict) {
        _ if pinned.iter().any(|pin| is_same(pin, now)) => Comparison::Same,
        (_, Verdict::Inconclusive) | ([], _) => Comparison::Unpinned,
        (_, Verdict::Unsupported) if was_supported => Comparison::Worse,
        (_, Verdict::Pass) => Comparison::Better,
        ([pin], _) if was_supported => compare_wrong(pin, play),
        ([_], Verdict::Differs) => Comparison::Better,
        _ => Comparison::Unpinned,
    }
}

/// What the pin leaves out, such as the step of a crash, matches anything.
fn is_same(pin: &Outcome, now: Outcome) -> bool {
    pin.verdict == now.verdict
        && pin.kind.is_none_or(|kind| now.kind == Some(kind))
        && pin.step.is_none_or(|step| now.step == Some(step))
}

/// Compares a play that fails or differs with another outcome of a supported case.
fn compare_wrong(pin: &Outcome, play: Play) -> Comparison {
    // A runtime that loses one bug may get further, and meet what that bug used to hide.
    let is_past_the_pin = match (pin.step, play.outcome.step) {
        (Some(old), Some(new)) => {
            new > old && play.first_wrong_status.is_none_or(|step| step > old)
        }
        _ => pin.verdict == Verdict::Fail,
    };
    match (severity(play.outcome.verdict).cmp(&severity(pin.verdict)), play.outcome.verdict) {
        (Ordering::Less, _) => Comparison::Better,
        (Ordering::Equal, Verdict::Differs) => Comparison::OtherDifference,
        _ if is_past_the_pin => Comparison::Unpinned,
        _ => Comparison::Worse,
    }
}

fn severity(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Fail => 2,
        Verdict::Differs => 1,
        Verdict::Pass | Verdict::Unsupported | Verdict::Inconclusive => 0,
    }
}

/// Corrects the `comparison` of a case whose pin names a defect that does this `harm`. If that corrupts
/// the process, the layout of the heap decides how the case fails, so no failure is worse than another.
pub fn despite_corruption(
    comparison: Comparison,
    pinned: &[Outcome],
    now: Outcome,
    harm: Option<Harm>,
) -> Comparison {
    let fails_still = pinned.iter().chain([&now]).all(|it| it.verdict == Verdict::Fail);
    match (comparison, harm) {
        (Comparison::Worse, Some(Harm::CorruptsProcess)) if fails_still => Comparison::Unpinned,
        _ => comparison,
    }
}

/// How many more plays must all be worse than the pin, so that a known bug which did not show while
/// its case was pinned does not pass for a regression. Some show in four processes of five, by where
/// their objects lie. A hang takes long to see, and a GPU is spared, since each play may fault it.
pub fn confirmations(reruns: &[Play], is_on_gpu: bool) -> usize {
    let hangs = reruns.iter().any(|play| play.outcome.kind == Some(Kind::Hang));
    match (is_on_gpu, hangs) {
        (true, _) => 3,
        (false, true) => 12,
        (false, false) => 60,
    }
}

/// What a case comes to that was [worse](Comparison::Worse) once, after these `reruns`. They may end at
/// the first that is not worse.
pub fn confirm(pinned: &[Outcome], reruns: &[Play], is_on_gpu: bool) -> Comparison {
    let is_worse = |&play: &Play| compare(pinned, play) == Comparison::Worse;
    match reruns.len() >= confirmations(reruns, is_on_gpu) && reruns.iter().all(is_worse) {
        true => Comparison::Worse,
        false => Comparison::Unpinned,
    }
}

graphcts_interp::keywords! {
    /// How a finding stands to the baseline of its run.
    pub enum Standing {
        /// Neither the baseline nor, under a baseline, the catalogue accounts for it.
        New = "new",
        /// Its cases did the same before, or are not pinned and a known defect explains them.
        Known = "known",
        /// Its cases were better before. No defect excuses that.
        Regression = "regression",
    }
}

/// The standing of a case that fails or differs. `comparison` is `None` in a run without a baseline.
pub fn standing(comparison: Option<Comparison>, is_explained: bool) -> Standing {
    match comparison {
        Some(Comparison::Worse) => Standing::Regression,
        Some(Comparison::Same | Comparison::Better) => Standing::Known,
        Some(Comparison::Unpinned | Comparison::OtherDifference) if is_explained => Standing::Known,
        _ => Standing::New,
    }
}

/// Whether a finding turns its run red.
pub fn fails_run(standing: Standing, verdict: Verdict, is_strict: bool) -> bool {
    match standing {
        Standing::Regression => true,
        Standing::Known => false,
        Standing::New => verdict == Verdict::Fail || is_strict,
    }
}

/// Whether a defect can account for `failures` among so many `cases`. One that strikes by chance
/// would otherwise cover for any bug that does not recur.
pub fn is_within_rate(frequency: Frequency, failures: u64, cases: u64) -> bool {
    match frequency {
        // Two more than the rate gives are still likely enough in a short run.
        Frequency::ByChance { per_million } => {
            failures <= 2 + cases.saturating_mul(per_million) / 1_000_000
        }
        Frequency::Always | Frequency::Seldom => true,
    }
}

/// Whether so many of the `cases` are inconclusive that the run counts as not done.
pub fn is_too_inconclusive(inconclusive: u64, cases: u64) -> bool {
    inconclusive.saturating_mul(100) > cases.saturating_mul(MOST_INCONCLUSIVE_PERCENT)
}

#[cfg(test)]
mod tests;
