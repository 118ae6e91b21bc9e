//! Applying the workarounds for all the defects that a case meets.

use super::Defect;
use crate::judge::trial::Trial;

/// The most workarounds that are applied on top of each other.
const MOST_ROUNDS: usize = 24;

/// A case with workarounds. It has the name of the original, and if it was changed, none of its
/// `expect` lines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fixed {
    pub trial: Trial,
    /// The defects whose workaround it has.
    pub applied: Vec<&'static Defect>,
    /// Those for which calls or nodes were left out, since nothing else would do.
    pub left_out: Vec<&'static Defect>,
    /// Those that it still meets.
    pub unfixed: Vec<&'static Defect>,
}

/// Works around as many of `defects` as it can. One workaround may bring the case to meet another.
pub fn fix(original: &Trial, defects: &[&'static Defect]) -> Fixed {
    let met =
        |trial: &Trial| super::foreseen(trial.played(), defects).into_iter().map(|(it, _)| it);
    let (mut trial, mut applied, mut left_out) = (original.clone(), Vec::new(), Vec::new());
    for _ in 0..MOST_ROUNDS {
        let mut twins = met(&trial).filter_map(|it| Some((it, it.twin_and_fit(&trial)?)));
        // A true workaround may do away with the need to leave something out.
        let Some(first) = twins.next() else { break };
        let better = if first.1.1 { None } else { twins.find(|(_, (_, fits))| *fits) };
        let (defect, (twin, fits)) = better.unwrap_or(first);
        drop(twins);
        trial = twin;
        trial.case.name.clone_from(&original.case.name);
        let list = if fits { &mut applied } else { &mut left_out };
        if !list.contains(&defect) {
            list.push(defect);
        }
    }
    Fixed { unfixed: met(&trial).collect(), trial, applied, left_out }
}
