//! User objects, and who holds them.

use std::sync::{Arc, Weak};

use super::{Machine, outside_model};
use crate::checks::Stop;
use crate::device::TaskId;
use crate::rules::Rule;
use crate::{Name, Path, Undefined};

#[derive(Debug)]
pub(super) struct UserObject {
    /// The graphs that hold it have strong references, and so has the host.
    holders: Weak<Name>,
    on_host: Vec<Arc<Name>>,
    /// The last task of each launch that holds it.
    pub launches: Vec<TaskId>,
}

fn not_held(holder: &str, object: &Name) -> Stop {
    Undefined::ill_formed(format!("{holder} has no reference to `{object}`")).into()
}

impl Machine {
    fn user_object(&mut self, name: &Name) -> Result<&mut UserObject, Stop> {
        if !self.objects.user_objects.contains_key(name) {
            return Err(self.objects.missing("user object", name, []));
        }
        self.checks.allow(Rule::GraphUserObject)?;
        self.objects.user_objects.get_mut(name).ok_or(Stop::Skipped)
    }

    pub(super) fn retain(&mut self, graph: &Path, object: &Name) -> Result<(), Stop> {
        let reference = Arc::new(object.clone());
        let holders = Arc::downgrade(&reference);
        self.objects.graph_mut(graph)?.user_objects.push(reference);
        self.objects.take_name(object)?;
        let made = UserObject { holders, on_host: Vec::new(), launches: Vec::new() };
        self.objects.user_objects.insert(object.clone(), made);
        self.checks.allow(Rule::GraphUserObject)
    }

    pub(super) fn release_from_graph(&mut self, graph: &Path, name: &Name) -> Result<(), Stop> {
        self.user_object(name)?;
        let held = &mut self.objects.graph_mut(graph)?.user_objects;
        let position = held.iter().position(|object| **object == *name);
        held.remove(position.ok_or_else(|| not_held(&format!("`{graph}`"), name))?);
        Ok(())
    }

    pub(super) fn retain_on_host(&mut self, name: &Name) -> Result<(), Stop> {
        let object = self.user_object(name)?;
        object.on_host.push(object.holders.upgrade().ok_or_else(|| not_held("the case", name))?);
        Ok(())
    }

    pub(super) fn release_on_host(&mut self, name: &Name) -> Result<(), Stop> {
        self.user_object(name)?.on_host.pop().map(drop).ok_or_else(|| not_held("the host", name))
    }

    pub(super) fn is_released(&mut self, object: &Name, wait_ms: u32) -> Result<bool, Stop> {
        let Some(state) = self.objects.user_objects.get_mut(object) else {
            return Err(self.objects.missing("user object", object, []));
        };
        crate::op::check_delay(wait_ms.saturating_mul(1000))?;
        if state.holders.strong_count() > 0 {
            self.objects.device.budget.delay(wait_ms * 1000)?;
            self.checks.allow(Rule::GraphUserObject)?;
            return Ok(false);
        }
        state.launches.retain(|&end| !self.objects.device.is_settled(end));
        if wait_ms == 0 || !state.launches.is_empty() {
            let what =
                format!("`{object}` may or may not be released yet: sync, and give `wait-ms`");
            return Err(outside_model(what));
        }
        self.objects.device.budget.delay(wait_ms * 1000)?;
        self.checks.allow(Rule::GraphUserObjectRelease)?;
        Ok(true)
    }
}
