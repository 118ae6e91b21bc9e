//! An exhibit: a case that goes wrong, and how often it does.

use graphcts_backends::worker::PipelineError;

use super::lab::{Lab, Rate};
use crate::judge::Verdict;
use crate::trial::Trial;
use crate::trigger::{Sighting, Trigger, Way};

/// A case that goes wrong, and what is known about that.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exhibit {
    /// The cases that must run before it in the same worker. Mostly there are none.
    pub earlier: Vec<Trial>,
    pub trial: Trial,
    pub sighting: Sighting,
    pub rate: Rate,
    /// Whether no edit is left that keeps the failure.
    pub is_reduced: bool,
    /// Whether it goes wrong alike with its copies reversed.
    pub(super) is_two_way: bool,
}

impl Exhibit {
    /// A case that has gone wrong once.
    pub fn new(trial: Trial, sighting: Sighting) -> Self {
        let (earlier, rate) = Default::default();
        Self { earlier, trial, sighting, rate, is_reduced: false, is_two_way: false }
    }

    pub fn way(&self) -> Way {
        self.sighting.way(&self.trial)
    }

    pub fn trigger(&self) -> Trigger {
        // If any earlier case will do, the failure only depends on the state of the heap or the like.
        let delayed = Trigger::of_earlier(self.way(), &self.earlier);
        if delayed.needs().is_empty() || self.sighting.is_told_by_a_rule() {
            let own = Trigger::of(&self.trial, &self.sighting);
            if self.is_two_way { own.either_way() } else { own }
        } else {
            delayed
        }
    }

    /// Measures its rate in a fresh worker, and says whether it recurs there.
    ///
    /// A mere difference is not worth a worker, and is measured in the one that the lab has.
    pub fn confirm(&mut self, lab: &mut Lab) -> Result<bool, PipelineError> {
        if self.sighting.divergence.verdict == Verdict::Fail {
            lab.refresh();
        }
        self.measure(lab)
    }

    /// Runs it aloud after `earlier` cases, to see at which step it takes its worker down.
    pub(crate) fn locate(
        &mut self,
        lab: &mut Lab,
        earlier: Vec<Trial>,
    ) -> Result<bool, PipelineError> {
        let (rate, sighting) = lab.locate(&self.way(), &earlier, &self.trial)?;
        self.rate = rate;
        let Some(sighting) = sighting else { return Ok(false) };
        (self.sighting, self.earlier) = (sighting, earlier);
        Ok(true)
    }

    /// Takes a failure that recurs twice in a row for a certain one, and measures any other.
    pub(crate) fn sample(&mut self, lab: &mut Lab) -> Result<bool, PipelineError> {
        let way = self.way();
        for _ in 0..2 {
            if lab.look_for(&way, &[], &self.trial, 1)?.is_none() {
                return self.measure(lab);
            }
        }
        self.rate = Rate { runs: 2, recurred: 2 };
        Ok(true)
    }

    /// Measures its rate in the worker that the lab has.
    pub(crate) fn measure(&mut self, lab: &mut Lab) -> Result<bool, PipelineError> {
        let sighting;
        (self.rate, sighting) = lab.measure(&self.way(), &self.earlier, &self.trial)?;
        Ok(sighting.map(|sighting| self.sighting = sighting).is_some())
    }
}
