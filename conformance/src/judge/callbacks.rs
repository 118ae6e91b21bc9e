//! Holding the log of host nodes against the happens-before order, and against nothing more.

use std::collections::BTreeMap;

use graphcts_interp::prediction::CallbackSight;
use graphcts_interp::trace::Callback;

use super::Symptom;

/// The runs of one host node, which the log cannot tell apart.
#[derive(Default)]
struct Runs {
    possible: usize,
    certain: usize,
    /// Their bits in [`CallbackSight::follows`].
    bits: u128,
    /// What each of them follows, itself excluded.
    follows: Vec<u128>,
    logged: usize,
}

pub(super) fn compare(expected: &[CallbackSight], log: &[Callback]) -> Option<Symptom> {
    let mut nodes: BTreeMap<&Callback, Runs> = BTreeMap::new();
    for (number, sight) in expected.iter().enumerate() {
        let bit = 1u128.checked_shl(number as u32).unwrap_or(0);
        let runs = nodes.entry(&sight.callback).or_default();
        runs.possible += 1;
        runs.certain += usize::from(sight.certain);
        runs.bits |= bit;
        runs.follows.push(sight.follows & !bit);
    }

    let mut misordered = None;
    for callback in log {
        let Some(runs) = nodes.get(callback).filter(|runs| runs.logged < runs.possible) else {
            return Some(Symptom::CallbackExtra(callback.clone()));
        };
        if misordered.is_none() {
            misordered = overtaken(runs, &nodes)
                .map(|late| Symptom::CallbackOrder { early: callback.clone(), late });
        }
        nodes.entry(callback).and_modify(|runs| runs.logged += 1);
    }
    let missing = nodes.iter().find(|(_, runs)| runs.logged < runs.certain);
    missing.map(|(&callback, _)| Symptom::CallbackMissing(callback.clone())).or(misordered)
}

/// A node that must have run more often before the next of `runs` could.
///
/// Whichever run the next one is, one more of them than have been logged must be free to go.
fn overtaken(runs: &Runs, nodes: &BTreeMap<&Callback, Runs>) -> Option<Callback> {
    let holds_back = |other: &Runs| {
        let is_free =
            |&&follows: &&u128| (follows & other.bits).count_ones() as usize <= other.logged;
        other.bits != 0 && runs.follows.iter().filter(is_free).nth(runs.logged).is_none()
    };
    nodes.iter().find(|(_, other)| holds_back(other)).map(|(&callback, _)| callback.clone())
}
