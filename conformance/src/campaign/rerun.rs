//! Running a case again, alone in a fresh worker. A corrupted worker can fail innocent cases.

use std::time::Duration;

use graphcts_backends::worker::{Launcher, Pipeline, PipelineError};
use graphcts_interp::trace::{Ending, Trace};

use super::trial::Trial;
use crate::judge::{Divergence, Verdict};

/// How often a case that goes wrong in a new way is run again.
const RERUNS: u32 = 10;
/// A hang must recur with this many times the deadline.
const HANG_PATIENCE: u32 = 10;

/// A run that failed or differed.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub trace: Trace,
    pub divergence: Divergence,
}

/// What came of running a case again.
#[derive(Debug, Default)]
pub(super) struct Reruns {
    pub runs: u32,
    pub recurred: u32,
    /// The first of them that went wrong.
    pub sighting: Option<Sighting>,
}

/// Whether the worker is lost with this ending.
pub(super) fn is_fatal(ending: &Ending) -> bool {
    matches!(ending, Ending::Crash(_) | Ending::Hang | Ending::DeviceFault(_))
}

/// Plays `earlier` and then `trial` in a fresh worker, until a run loses the worker or there are enough.
pub(super) fn rerun(
    launcher: &Launcher,
    earlier: &[&Trial],
    trial: &Trial,
    first: &Sighting,
    deadline: Duration,
) -> Result<Reruns, PipelineError> {
    let mut pipeline = Pipeline::start(launcher.clone())?;
    let patience = if first.trace.ending == Ending::Hang { HANG_PATIENCE } else { 1 };
    let mut play = |trial: &Trial| {
        let Ok(job) = trial.job(trial.deadline(deadline) * patience, true) else { return Ok(None) };
        pipeline.submit(job);
        let trace = pipeline.next_trace()?.unwrap_or_default();
        let divergence = trial.judge(&trace, pipeline.info().vendor);
        Ok::<_, PipelineError>(divergence.map(|divergence| Sighting { trace, divergence }))
    };
    for trial in earlier {
        play(trial)?;
    }
    let mut reruns = Reruns::default();
    while reruns.runs < RERUNS {
        reruns.runs += 1;
        let is_as_bad = |again: &Sighting| {
            [Verdict::Fail, first.divergence.verdict].contains(&again.divergence.verdict)
        };
        let Some(again) = play(trial)?.filter(is_as_bad) else { continue };
        reruns.recurred += 1;
        let is_last = is_fatal(&again.trace.ending);
        reruns.sighting.get_or_insert(again);
        if is_last {
            break;
        }
    }
    Ok(reruns)
}
