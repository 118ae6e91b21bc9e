//! What became of a case, in the few terms that stay the same from one run to the next.

use std::fmt;

use graphcts_interp::case::{Action, Case};
use graphcts_interp::rules::Rule;
use graphcts_interp::trace::{Ending, Trace};

use super::{Divergence, Symptom, Verdict, verdict_of};

graphcts_interp::keywords! {
    /// A kind of symptom.
    pub enum Kind {
        /// A call succeeded that the reference refuses.
        Accepted = "accepted",
        /// A call was refused that the reference accepts.
        Refused = "refused",
        /// A call gave another error code, or other outputs.
        OtherAnswer = "other-answer",
        /// Memory or the runs of host nodes are wrong. A race may show in either.
        WrongResults = "wrong-results",
        Crash = "crash",
        Hang = "hang",
        DeviceFault = "device-fault",
    }
}

impl Kind {
    /// Whether it costs the worker.
    pub fn is_fatal(self) -> bool {
        matches!(self, Self::Crash | Self::Hang | Self::DeviceFault)
    }

    /// Whether it is about what one call answered.
    pub fn is_answer(self) -> bool {
        matches!(self, Self::Accepted | Self::Refused | Self::OtherAnswer)
    }
}

impl Divergence {
    /// The kind of its symptom, if the case fails or differs.
    pub fn kind(&self) -> Option<Kind> {
        Some(match &self.symptom {
            _ if !matches!(self.verdict, Verdict::Fail | Verdict::Differs) => return None,
            Symptom::Answer { expected, actual } => {
                match (expected.answer.status.is_success(), actual.status.is_success()) {
                    (false, true) => Kind::Accepted,
                    (true, false) => Kind::Refused,
                    _ => Kind::OtherAnswer,
                }
            }
            Symptom::Ended(Ending::Hang) => Kind::Hang,
            Symptom::Ended(Ending::DeviceFault(_)) => Kind::DeviceFault,
            Symptom::Ended(Ending::NotCaptured(_)) => Kind::WrongResults,
            Symptom::Ended(_) => Kind::Crash,
            Symptom::Bytes { .. }
            | Symptom::Digest { .. }
            | Symptom::Overrun(_)
            | Symptom::CallbackMissing(_)
            | Symptom::CallbackExtra(_)
            | Symptom::CallbackOrder { .. } => Kind::WrongResults,
        })
    }
}

/// What a baseline records of one play of a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outcome {
    pub verdict: Verdict,
    /// The kind of symptom, where the case fails or differs and that is known.
    pub kind: Option<Kind>,
    /// The step that diverged, with the route spelt out, where that is known.
    pub step: Option<usize>,
}

impl Outcome {
    /// An outcome of which only the verdict is known.
    pub const fn of_verdict(verdict: Verdict) -> Self {
        Self { verdict, kind: None, step: None }
    }

    /// The outcome of a play. A case that differs and then meets a missing feature is unsupported,
    /// since it says nothing about the steps behind that.
    pub fn new(trace: &Trace, divergence: Option<&Divergence>) -> Self {
        let verdict = verdict_of(divergence);
        let is_cut_short = matches!(trace.ending, Ending::Unsupported(_));
        if is_cut_short && verdict != Verdict::Fail {
            return Self::of_verdict(Verdict::Unsupported);
        }
        let kind = divergence.and_then(Divergence::kind);
        Self { verdict, kind, step: kind.and(divergence).map(|divergence| divergence.step) }
    }

    /// The same as a baseline holds it. The step at which a crash, hang or device fault is noticed
    /// depends on other threads, so that is left out.
    pub fn pinned(self) -> Self {
        Self { step: self.step.filter(|_| !self.kind.is_some_and(Kind::is_fatal)), ..self }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Some(kind) => write!(f, "{} ({kind})", self.verdict),
            None => write!(f, "{}", self.verdict),
        }
    }
}

/// Whether the worker of `trace` was lost without saying at which step.
pub fn is_unlocated(trace: &Trace) -> bool {
    matches!(trace.ending, Ending::Crash(_) | Ending::Hang | Ending::DeviceFault(_))
        && trace.answers.is_empty()
}

/// A play that failed or differed.
#[derive(Clone, Debug)]
pub struct FailedRun {
    pub trace: Trace,
    pub divergence: Divergence,
}

/// What two plays of different cases must share to count as going wrong alike. It stays the same
/// while a case is reduced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Likeness {
    pub verdict: Verdict,
    pub kind: Kind,
    /// The keyword of the call that answers wrongly, crashes or hangs.
    call: Option<&'static str>,
    /// The rule that refuses that call, or that leaves the result to the runtime.
    rule: Option<Rule>,
    /// For wrong results after an update or setter that somebody refused, whether the runtime took it.
    after_accepted: Option<bool>,
}

impl FailedRun {
    pub fn outcome(&self) -> Outcome {
        Outcome::new(&self.trace, Some(&self.divergence))
    }

    /// How the played `case` went wrong.
    pub fn likeness(&self, case: &Case) -> Likeness {
        let Divergence { verdict, step, ref symptom, after, excuse } = self.divergence;
        let kind = self.divergence.kind().unwrap_or(Kind::OtherAnswer);
        let call = match case.steps.get(step).map(|step| &step.action) {
            Some(Action::AddNode { .. }) => "add-node",
            Some(Action::Enqueue { .. }) => "enqueue",
            Some(action) => action.keyword(),
            None => "clean-up",
        };
        let refusing = match symptom {
            Symptom::Answer { expected, .. } if !expected.answer.status.is_success() => {
                Some(expected.rule)
            }
            _ => None,
        };
        Likeness {
            verdict,
            kind,
            call: (!matches!(kind, Kind::WrongResults | Kind::DeviceFault) && !self.is_unlocated())
                .then_some(call),
            rule: excuse.or(refusing),
            after_accepted: after.filter(|_| kind == Kind::WrongResults).map(|it| it.accepted),
        }
    }

    /// Whether the worker was lost without saying at which step.
    pub fn is_unlocated(&self) -> bool {
        is_unlocated(&self.trace)
    }
}

impl Likeness {
    /// Whether `other` is the same. A crash or hang whose call is not known takes in one in any call,
    /// and wrong results after a refused change take in those that need no such change.
    pub fn takes_in(self, other: Self) -> bool {
        self == other
            || self == Self { call: None, ..other }
            || other == Self { after_accepted: None, ..self }
    }

    /// Whether both merely differ, and from one rule. Its calls mostly share the check that it is about.
    pub fn differs_by_the_rule_of(self, other: Self) -> bool {
        [self.verdict, other.verdict] == [Verdict::Differs; 2]
            && self.rule.is_some()
            && self.rule == other.rule
    }

    /// Whether a rule says all that a case needs in order to go wrong so.
    pub fn is_told_by_a_rule(&self) -> bool {
        self.rule.is_some()
    }
}

impl fmt::Display for Likeness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = self.call.unwrap_or_default();
        let link = match self.kind {
            Kind::Accepted => write!(f, "{call} accepted").map(|()| "against"),
            Kind::Refused => write!(f, "{call} refused").map(|()| "under"),
            Kind::OtherAnswer => write!(f, "{call} gives another answer").map(|()| "under"),
            Kind::WrongResults => f.write_str("wrong results").map(|()| "under"),
            Kind::Crash | Kind::Hang if call.is_empty() => {
                write!(f, "{}", self.kind).map(|()| "under")
            }
            Kind::Crash => write!(f, "crash in {call}").map(|()| "under"),
            Kind::Hang => write!(f, "hang in {call}").map(|()| "under"),
            Kind::DeviceFault => f.write_str("device fault").map(|()| "under"),
        }?;
        self.rule.iter().try_for_each(|rule| write!(f, " {link} {rule}"))?;
        match self.after_accepted {
            Some(true) => f.write_str(" after a change that CUDA refuses"),
            Some(false) => f.write_str(" after a refused change"),
            None => Ok(()),
        }
    }
}
