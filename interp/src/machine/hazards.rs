//! The hazards of executable graphs: what is valid, but meets a known defect of NVIDIA's driver.
//!
//! Nothing here changes what a case means. It only lets a campaign steer around those defects.

use rustc_hash::FxHashSet;

use super::Machine;
use crate::case::EdgeData;
use crate::graph::{Graph, Node};
use crate::op::{ConditionalKind, Op};
use crate::rules::Hazard;
use crate::{Name, Path};

/// The changes to an executable graph that are on their way to the device.
///
/// The driver sends a change with the next launch. If the node is disabled by then, it drops the
/// change, and the node runs with old or no arguments once it is enabled again.
#[derive(Debug, Default)]
pub(super) struct Changes {
    /// Until then, the first launch or upload sends everything.
    is_on_device: bool,
    /// Whether the whole graph was updated since the last launch.
    is_updated: bool,
    /// The nodes that were set or enabled since the last launch. A child stands for all in it.
    changed: Vec<Path>,
    /// The nodes that were then disabled.
    stranded: Vec<Path>,
    /// The nodes that were still disabled at the next launch.
    dropped: Vec<Path>,
}

impl Changes {
    pub fn upload(&mut self) {
        self.is_on_device = true;
    }

    pub fn launch(&mut self) {
        (self.is_on_device, self.is_updated) = (true, false);
        self.changed.clear();
        self.dropped.append(&mut self.stranded);
    }

    pub fn update(&mut self) {
        self.is_updated = self.is_on_device;
    }

    pub fn set(&mut self, node: &Path) {
        if self.is_on_device {
            self.changed.push(node.clone());
        }
    }

    pub fn disable(&mut self, node: &Path) {
        if self.is_updated || self.changed.iter().any(|changed| node.starts_with(changed)) {
            self.stranded.push(node.clone());
        }
    }

    /// Enabling is a change too, since it sends what was held back. Returns whether one was dropped.
    pub fn enable(&mut self, node: &Path) -> bool {
        self.set(node);
        self.stranded.retain(|stranded| stranded != node);
        self.dropped.contains(node)
    }
}

/// Whether `graph`, or any graph in it, has nodes that may run side by side.
fn branches(graph: &Graph) -> bool {
    let order = graph.topological_order();
    let follows = |pair: &[usize]| graph.edge(pair[0], pair[1]).is_some_and(EdgeData::is_plain);
    let mut inner = graph.nodes().flat_map(|(_, node)| &node.inner);
    !order.windows(2).all(follows) || inner.any(|inner| branches(&inner.graph))
}

/// Whether `graph`, or any graph in it, has a node that others follow but none waits for.
fn has_unawaited_port(graph: &Graph) -> bool {
    let edges = || graph.nodes().flat_map(|(_, node)| &node.dependencies);
    let awaited: FxHashSet<usize> =
        edges().filter(|(_, data)| data.is_plain()).map(|&(from, _)| from).collect();
    let mut inner = graph.nodes().flat_map(|(_, node)| &node.inner);
    edges().any(|(from, _)| !awaited.contains(from))
        || inner.any(|inner| has_unawaited_port(&inner.graph))
}

fn allocated_by(node: &Node) -> Option<&Name> {
    match node.op() {
        Op::Alloc { buffer } => Some(buffer),
        _ => None,
    }
}

impl Machine {
    pub(super) fn note_launch_hazards(&mut self, graph: &Graph) {
        let mut has_loop = false;
        graph.visit(&mut |node| match node.op() {
            Op::Conditional(conditional) => {
                has_loop |= conditional.kind == ConditionalKind::While;
                if node.inner.iter().any(|body| has_unawaited_port(&body.graph)) {
                    self.checks.hazard(Hazard::PortInBody);
                }
            }
            Op::Memset(_) if !node.enabled => self.checks.hazard(Hazard::DisabledMemset),
            Op::Kernel(kernel) if !node.enabled && kernel.attributes.cooperative => {
                self.checks.hazard(Hazard::DisabledCooperative);
            }
            _ => {}
        });
        if has_loop && branches(graph) {
            self.checks.hazard(Hazard::LoopBesideWork);
        }
    }

    /// For a launch that only the rule on launches of one executable graph puts behind the last.
    pub(super) fn note_relaunch_hazards(&mut self, graph: &Graph) {
        if !graph.any(|node| !matches!(node.op(), Op::Empty | Op::Child { .. })) {
            self.checks.hazard(Hazard::EmptyRelaunch);
        }
    }

    pub(super) fn note_upload_hazards(&mut self, graph: &Graph) {
        let mixes_edges = |node: &Node| {
            node.dependencies.len() > 1
                && node.dependencies.iter().any(|(_, data)| !data.is_plain())
        };
        if graph.any(mixes_edges) {
            self.checks.hazard(Hazard::UploadWithPort);
        }
    }

    /// For an executable graph that was `old`, and has been updated to `new`.
    pub(super) fn note_update_hazards(&mut self, old: &Graph, new: &Graph) {
        let is_left_behind = |buffer: &Name| {
            self.objects.is_live(buffer) && !new.any(|node| allocated_by(node) == Some(buffer))
        };
        if !self.objects.allocations.is_empty()
            && old.any(|node| allocated_by(node).is_some_and(is_left_behind))
        {
            self.checks.hazard(Hazard::LiveAllocation);
        }
    }
}
