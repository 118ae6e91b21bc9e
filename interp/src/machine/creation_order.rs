//! Pairing nodes by the order of their creation, as the child setter and the older update call do.

use std::sync::Arc;

use super::update::Updater;
use crate::Path;
use crate::case::EdgeData;
use crate::graph::Graph;
use crate::op::Placement;
use crate::rules::{Rule, Stop};

/// The call that pairs so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Caller {
    ChildSetter,
    LegacyUpdate,
}

impl Caller {
    /// The rule that a fault in the structure breaks. The setter does not tell them apart.
    fn rule(self, of_update: Rule) -> Rule {
        if self == Self::ChildSetter { Rule::SetChildTopology } else { of_update }
    }
}

/// The successors of each node. Nodes are given by their positions in creation order.
fn successors(graph: &Graph) -> Vec<Vec<(usize, EdgeData)>> {
    let mut positions = vec![0; graph.index_bound()];
    graph.nodes().enumerate().for_each(|(position, (index, _))| positions[index] = position);
    let mut successors = vec![Vec::new(); graph.len()];
    for (index, node) in graph.nodes() {
        for &(from, data) in &node.dependencies {
            successors[positions[from]].push((positions[index], data));
        }
    }
    successors
}

impl Updater<'_> {
    /// Pairs `old` with `new`, which is at `path`, and returns `old` with the new parameters.
    pub fn by_creation_order(
        &mut self,
        caller: Caller,
        old: &Graph,
        new: &Graph,
        path: &Path,
        place: Placement,
    ) -> Result<Graph, Stop> {
        let as_many_made = old.index_bound() == new.index_bound();
        self.checks.require(caller.rule(Rule::UpdateLegacyNodesMade), as_many_made)?;

        self.checks.require(caller.rule(Rule::UpdateNodeCount), old.len() == new.len())?;

        let mut updated = old.clone();
        let edges = successors(old).into_iter().zip(successors(new));
        for (((index, was), (_, now)), (old_edges, new_edges)) in
            old.nodes().zip(new.nodes()).zip(edges)
        {
            let at_node = |stop: Stop| stop.at(path.join(now.name.clone()));
            self.checks
                .require(caller.rule(Rule::UpdateLegacySuccessors), old_edges == new_edges)
                .map_err(at_node)?;
            let same_type = was.op().node_type() == now.op().node_type();
            self.checks.require(caller.rule(Rule::UpdateNodeType), same_type).map_err(at_node)?;
            self.check_parameters(was, now.op(), place).map_err(at_node)?;
            let node = updated.node_mut(index);
            node.adopt(&now.parameters);
            for (inner, source) in node.inner.iter_mut().zip(&now.inner) {
                let (path, place) =
                    (now.inner_path(path, source), place.inside(inner.body.is_some()));
                inner.graph = Arc::new(self.by_creation_order(
                    caller,
                    &inner.graph,
                    &source.graph,
                    &path,
                    place,
                )?);
            }
        }
        Ok(self.finish(updated, new))
    }
}
