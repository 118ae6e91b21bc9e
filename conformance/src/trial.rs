//! A trial: one case, made ready for a worker and for the judge.

use std::sync::Arc;
use std::time::Duration;

use graphcts_backends::worker::{Job, ProtocolError};
use graphcts_interp::Undefined;
use graphcts_interp::case::Case;
use graphcts_interp::prediction::Prediction;
use graphcts_interp::route::{self, Lowered};
use graphcts_interp::rules::Vendor;
use graphcts_interp::trace::Trace;

use crate::judge::{self, Divergence};

/// A defined case, and its meaning.
#[derive(Clone, Debug)]
pub struct Trial {
    /// As it was written or generated.
    pub case: Case,
    /// Shared, since a prediction holds every buffer at every sync.
    pub lowered: Arc<Lowered>,
}

impl Trial {
    pub fn new(case: Case) -> Result<Self, Undefined> {
        Ok(Self { lowered: Arc::new(route::lower(&case)?), case })
    }

    /// The case with its route spelt out.
    pub fn played(&self) -> &Case {
        self.lowered.case(&self.case)
    }

    pub fn prediction(&self) -> &Prediction {
        &self.lowered.prediction
    }

    /// The time that a runtime gets: `base`, and far more than the work of the case should take.
    pub fn deadline(&self, base: Duration) -> Duration {
        let cost = self.prediction().cost;
        let operations = (cost.operations + self.played().steps.len()) as u64;
        base + Duration::from_micros(
            500 * operations + 3 * cost.delay_us + (cost.traffic + cost.observed) / 10,
        )
    }

    pub fn job(&self, deadline: Duration, aloud: bool) -> Result<Job, ProtocolError> {
        Job::new(self.played(), self.prediction(), deadline, aloud)
    }

    pub fn judge(&self, trace: &Trace, vendor: Option<Vendor>) -> Option<Divergence> {
        judge::judge(self.played(), self.prediction(), trace, vendor)
    }

    /// How large it is, to pick the smaller of two.
    pub fn size(&self) -> (usize, usize) {
        (self.case.steps.len(), self.played().steps.len())
    }
}
