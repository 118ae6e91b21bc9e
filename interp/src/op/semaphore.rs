//! Nodes that signal or wait for external timeline semaphores.

use serde::{Deserialize, Serialize};

use super::World;
use crate::Name;
use crate::checks::{Checks, Stop};
use crate::rules::Rule;

/// A semaphore, and the value that it is raised to or waited for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SemaphoreValue {
    /// The name that the case declares.
    pub semaphore: Name,
    /// The point on its timeline.
    pub value: u64,
}

pub(super) fn check(
    list: &[SemaphoreValue],
    world: &impl World,
    checks: &mut Checks,
) -> Result<(), Stop> {
    if list.is_empty() {
        checks.allow(Rule::NodeEmptyList)?;
    }
    list.iter().try_for_each(|entry| world.semaphore(&entry.semaphore))
}

pub(super) fn check_update(
    old: &[SemaphoreValue],
    new: &[SemaphoreValue],
    checks: &mut Checks,
) -> Result<(), Stop> {
    checks.require(Rule::UpdateSemaphoreCount, old.len() == new.len())?;
    if old != new {
        checks.allow(Rule::UpdateSemaphoreValues)?;
    }
    Ok(())
}
