//! Conditional nodes: IF, IF-ELSE, WHILE and SWITCH.

use serde::{Deserialize, Serialize};

use super::World;
use crate::Name;
use crate::checks::{Checks, Stop};
use crate::rules::Rule;

keywords! {
    /// How the value of its handle steers a conditional node.
    #[non_exhaustive]
    pub enum ConditionalKind {
        /// The first body if it is not zero, else the second if there is one.
        If = "if",
        /// The body, again and again while it is not zero.
        While = "while",
        /// The body with that number, if there is one.
        Switch = "switch",
    }
}

/// The parameters of a conditional node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Conditional {
    /// How the handle steers it.
    pub kind: ConditionalKind,
    /// The conditional handle.
    pub handle: Name,
    /// Names for the empty graphs that the runtime makes with the node.
    pub bodies: Vec<Name>,
}

impl Conditional {
    pub(super) fn check(&self, checks: &mut Checks) -> Result<(), Stop> {
        let most = match self.kind {
            ConditionalKind::If => 2,
            ConditionalKind::While => 1,
            ConditionalKind::Switch => usize::MAX,
        };
        checks.require(Rule::ConditionalBodyCount, (1..=most).contains(&self.bodies.len()))
    }

    pub(super) fn check_update(
        &self,
        old: &Self,
        world: &impl World,
        checks: &mut Checks,
    ) -> Result<(), Stop> {
        let same_shape = old.kind == self.kind && old.bodies.len() == self.bodies.len();
        checks.require(Rule::UpdateConditionalShape, same_shape)?;
        let same_number = world.handle_number(&old.handle)? == world.handle_number(&self.handle)?;
        checks.require(Rule::UpdateConditionalHandle, same_number)
    }

    /// The number of the body that runs when the handle holds `value`, if there is such a body.
    pub(crate) fn chosen_body(&self, value: u32) -> usize {
        match self.kind {
            ConditionalKind::If | ConditionalKind::While => usize::from(value == 0),
            ConditionalKind::Switch => value as usize,
        }
    }
}
