//! A probe: one script, ready to be played again and again, and the times that it has given.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use graphcts_backends::worker::{Job, Pipeline, PipelineError};
use graphcts_backends::{Timing, Timings};
use graphcts_interp::prediction::{Outcome, Prediction, Unspecified};
use graphcts_interp::trace::{Ending, Trace};

use super::operation::Operation;
use super::options::Options;
use super::script::Script;
use super::statistics::{self, Point};
use crate::defects::Guard;
use crate::judge::trial::Trial;
use crate::judge::{Symptom, first_wrong};

/// Larger graphs take so long that one sample a round is steady, even without a warm-up.
const WARMED_UP_TO: u32 = 1024;
/// The first third of these plays is the warm-up.
const FEWEST_WARM_PLAYS: usize = 4;
/// Wide graphs take time that grows faster than the deadline of a trial does.
const DEADLINE: Duration = Duration::from_secs(10);

/// Why a probe gives no times.
pub(super) enum Problem {
    /// It cannot be timed on this runtime, for this reason.
    Omitted(String),
    /// The runtime went wrong, in this way.
    Failed(String),
    Worker(PipelineError),
}

impl From<PipelineError> for Problem {
    fn from(error: PipelineError) -> Self {
        Self::Worker(error)
    }
}

/// It keeps only what it needs of its case, since those of the largest graphs would fill memory.
pub(super) struct Probe {
    nodes: u32,
    job: Job,
    /// The word for each step.
    calls: Vec<&'static str>,
    /// What the interpreter says of memory and host nodes in the end, as if that were the only sync.
    expected: Prediction,
    on_host: Vec<(Operation, Range<usize>)>,
    on_device: Vec<Operation>,
    /// For each operation, its median in each round, in microseconds.
    pub medians: BTreeMap<Operation, Vec<f64>>,
    samples: usize,
}

impl Probe {
    pub fn new(
        script: Script,
        nodes: u32,
        options: &Options,
        guard: &Guard,
        slowdown: u32,
    ) -> Result<Self, Problem> {
        let Script { case, on_host, on_device } = script;
        let trial = Trial::new(case).map_err(|error| Problem::Omitted(error.message))?;
        let prediction = trial.prediction();
        if let Some(defect) = guard.avoided(trial.played()).first() {
            return Err(Problem::Omitted(format!("it meets the known defect `{}`", defect.id)));
        }
        if let Some(rule) =
            prediction.open_rules.iter().find(|rule| rule.basis().documented_by().is_empty())
        {
            return Err(Problem::Omitted(format!("{rule} leaves its result open")));
        }
        let is_refused = |outcome: &&Outcome| !outcome.answer.status.is_success();
        if let Some(Outcome { rule, .. }) = prediction.outcomes.iter().flatten().find(is_refused) {
            return Err(Problem::Omitted(format!("{rule} refuses one of the calls")));
        }
        let mut timing = Timing::default();
        let (on_device, steps) = on_device.into_iter().unzip();
        (timing.on_device, timing.slowdown) = (steps, slowdown);
        if nodes <= WARMED_UP_TO {
            (timing.sampling, timing.fewest_plays) = (options.sampling, FEWEST_WARM_PLAYS);
        }
        let deadline = trial.deadline(DEADLINE) * FEWEST_WARM_PLAYS as u32 + options.sampling;
        let job = Job::timed(trial.played(), prediction, deadline, timing);
        let mut expected = Prediction::default();
        expected.snapshots.extend(prediction.snapshots.last().cloned());
        expected.callbacks = prediction.callbacks.clone();
        for run in &mut expected.callbacks.runs {
            (run.possible_from, run.certain_from) = (0, 0);
        }
        Ok(Self {
            nodes,
            job: job.map_err(|error| Problem::Omitted(error.to_string()))?,
            calls: trial.played().actions().map(|action| action.keyword()).collect(),
            expected,
            on_host,
            on_device,
            medians: BTreeMap::new(),
            samples: 0,
        })
    }

    /// Takes the samples of one round.
    pub fn round(&mut self, pipeline: &mut Pipeline) -> Result<(), Problem> {
        pipeline.submit(self.job.clone());
        let (last, plays) = (pipeline.next_trace()?, pipeline.take_timings());
        let mut traces = plays.iter().map(|play| &play.trace).chain(&last);
        // A worker that has gone wrong is not trusted with other times.
        traces.try_for_each(|trace| self.check(trace)).inspect_err(|_| pipeline.clear())?;
        let samples = &plays[plays.len() / 3..];
        self.samples += samples.len();

        let mut times: BTreeMap<Operation, Vec<f64>> = BTreeMap::new();
        for (operation, time) in samples.iter().flat_map(|timings| self.times(timings)) {
            times.entry(operation).or_default().push(time.as_secs_f64() * 1e6);
        }
        for (operation, mut times) in times {
            self.medians.entry(operation).or_default().push(statistics::median(&mut times));
        }
        Ok(())
    }

    /// The estimate for each operation, from the rounds so far.
    pub fn points(&self) -> impl Iterator<Item = (Operation, Point)> {
        let point = |medians: &[f64]| statistics::estimate(self.nodes, self.samples, medians);
        self.medians.iter().map(move |(&operation, medians)| (operation, point(medians)))
    }

    fn times<'a>(&'a self, timings: &'a Timings) -> impl Iterator<Item = (Operation, Duration)> {
        let on_host = self.on_host.iter().filter_map(|(operation, steps)| {
            Some((*operation, timings.steps.get(steps.clone())?.iter().sum()))
        });
        on_host.chain(self.on_device.iter().copied().zip(timings.on_device.iter().copied()))
    }

    /// Only a case that did all its work, and did it right, counts.
    fn check(&self, trace: &Trace) -> Result<(), Problem> {
        for (call, answer) in self.calls.iter().zip(&trace.answers) {
            // Whether a refusal is allowed is for `graphcts run` to judge.
            if let Some(answer) = answer.as_ref().filter(|answer| !answer.status.is_success()) {
                return Err(Problem::Omitted(format!(
                    "the runtime answers `{call}` with {answer}"
                )));
            }
        }
        let failure = match &trace.ending {
            Ending::Played => {
                let snapshots = vec![trace.snapshots.last().cloned().unwrap_or_default()];
                let last = Trace { snapshots, ..Trace::default() };
                match first_wrong(&self.expected, &last, &Unspecified::default()).map(|it| it.1) {
                    None => return Ok(()),
                    Some(Symptom::Bytes { buffer, offset, .. }) => {
                        format!("byte {offset} of `{buffer}` is not what the interpreter predicts")
                    }
                    Some(Symptom::Overrun(at)) => format!("it wrote outside `{}`", at.buffer),
                    Some(_) => "host nodes did not run as the interpreter predicts".to_owned(),
                }
            }
            Ending::Unsupported(feature) => {
                return Err(Problem::Omitted(format!("the runtime lacks {feature}")));
            }
            Ending::MissingOnMachine(reason) | Ending::Inconclusive(reason) => {
                return Err(Problem::Omitted(reason.clone()));
            }
            Ending::DeviceFault(fault) => format!("the device faulted: {fault}"),
            Ending::Crash(how) => format!("the runtime crashed: {how}"),
            Ending::Hang => "the runtime hangs".to_owned(),
            Ending::NotCaptured(work) => format!("the runtime did not capture `{work}`"),
        };
        Err(Problem::Failed(failure))
    }
}
