//! How much of the reference a run put to the test.

use graphcts_interp::Keyword;
use graphcts_interp::op::NodeType;
use graphcts_interp::rules::{Effect, Rule};

use crate::results::Reached;

/// The rules that a runtime can be held to.
pub(crate) fn testable_rules() -> impl Iterator<Item = Rule> {
    Rule::ALL.iter().copied().filter(|rule| rule.effect() != Effect::Undefined)
}

pub(super) fn is_reached(reached: &Reached, rule: Rule) -> bool {
    reached.rules_kept.iter().chain(&reached.rules_broken).any(|id| id == rule.as_str())
}

/// The coverage of a run in one line.
pub fn reach(reached: &Reached) -> String {
    format!(
        "Reached {} of {} rules ({} of {} refusals) and {} of {} node types",
        testable_rules().filter(|&rule| is_reached(reached, rule)).count(),
        testable_rules().count(),
        reached.rules_broken.len(),
        testable_rules().filter(|rule| rule.effect().refuses()).count(),
        reached.node_types.len(),
        NodeType::ALL.len(),
    )
}
