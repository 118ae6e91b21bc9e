//! The suite's test of itself: how many generated cases does it take to catch a planted fault?
//!
//! The cases are those of `run`, and the verdicts those of the judge. Neither knows of the faults.

use std::collections::VecDeque;
use std::time::Duration;

use graphcts_backends::faults::Fault;
use graphcts_backends::worker::{Job, Launcher, Pipeline, PipelineError};
use rayon::prelude::*;

use crate::campaign::Trial;
use crate::generate::{self, Features};
use crate::judge::{Divergence, Verdict};

/// The cases that a worker is sent ahead, and that are generated in one go.
const WINDOW: usize = 16;
const DEADLINE: Duration = Duration::from_secs(2);
/// How often a case is played without the fault, to see that the fault is what fails it.
const CONTROL_PLAYS: usize = 3;

/// A generated case that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Catch {
    /// How many cases were played, this one included.
    pub cases: usize,
    pub signature: String,
}

/// Plays the same generated cases under one fault after another.
pub struct Selftest {
    /// The runtime without a fault.
    control: Pipeline,
    seed: u64,
    features: Features,
    most_cases: usize,
    /// The cases so far. One that is undefined, which is a bug of ours, is `None`.
    cases: Vec<Option<(Trial, Job)>>,
}

impl Selftest {
    /// A test on the runtime of `control` that gives each fault `most_cases` cases.
    pub fn new(control: Pipeline, seed: u64, features: Features, most_cases: usize) -> Self {
        Self { control, seed, features, most_cases, cases: Vec::new() }
    }

    /// The first case that fails with `fault` and not without it.
    pub fn catch(&mut self, fault: Fault) -> Result<Option<Catch>, PipelineError> {
        let mut launcher: Launcher = self.control.launcher().clone();
        launcher.config.fault = Some(fault);
        let mut pipeline = Pipeline::start(launcher)?;
        let mut from = 0;
        while let Some(catch) = self.first_failure(&mut pipeline, from)? {
            if !self.fails_by_itself(catch.cases - 1)? {
                return Ok(Some(catch));
            }
            from = catch.cases;
        }
        Ok(None)
    }

    /// The first case that fails with no fault planted.
    pub fn false_alarm(&mut self) -> Result<Option<Catch>, PipelineError> {
        self.first_failure(&mut Pipeline::start(self.control.launcher().clone())?, 0)
    }

    fn first_failure(
        &mut self,
        pipeline: &mut Pipeline,
        from: usize,
    ) -> Result<Option<Catch>, PipelineError> {
        let (mut waiting, mut in_flight) = (from..self.most_cases, VecDeque::new());
        loop {
            while in_flight.len() < WINDOW
                && let Some(index) = waiting.next()
            {
                self.generate_up_to(index);
                if let Some((_, job)) = &self.cases[index] {
                    pipeline.submit(job.clone());
                    in_flight.push_back(index);
                }
            }
            let Some(index) = in_flight.pop_front() else { return Ok(None) };
            let Some((trial, _)) = &self.cases[index] else { continue };
            if let Some(divergence) = next_failure(pipeline, trial)? {
                pipeline.clear();
                let signature = divergence.signature(trial.played());
                return Ok(Some(Catch { cases: index + 1, signature }));
            }
        }
    }

    fn fails_by_itself(&mut self, index: usize) -> Result<bool, PipelineError> {
        let Some((trial, job)) = &self.cases[index] else { return Ok(false) };
        for _ in 0..CONTROL_PLAYS {
            self.control.submit(job.clone());
            if next_failure(&mut self.control, trial)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn generate_up_to(&mut self, index: usize) {
        if index < self.cases.len() {
            return;
        }
        let (seed, features) = (self.seed, self.features);
        self.cases.par_extend((self.cases.len()..index + WINDOW).into_par_iter().map(|index| {
            let trial = Trial::new(generate::case(seed, index as u64, features)).ok()?;
            let job = trial.job(trial.deadline(DEADLINE), true).ok()?;
            Some((trial, job))
        }));
    }
}

/// Where the next trace of `pipeline`, which is that of `trial`, fails.
fn next_failure(
    pipeline: &mut Pipeline,
    trial: &Trial,
) -> Result<Option<Divergence>, PipelineError> {
    let trace = pipeline.next_trace()?.unwrap_or_default();
    let divergence = trial.judge(&trace, pipeline.info().vendor);
    Ok(divergence.filter(|divergence| divergence.verdict == Verdict::Fail))
}
