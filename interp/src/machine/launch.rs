//! Launching and uploading executable graphs.

use super::nodes::is_conditional;
use super::streams::Event;
use super::{Machine, Pairing, outside_model};
use crate::Name;
use crate::case::EdgeData;
use crate::device::EventNodes;
use crate::graph::{Graph, Node};
use crate::op::Op;
use crate::rules::{Hazard, Rule, Stop};

/// Whether `graph`, or a child in it, has nodes that may run side by side.
fn branches(graph: &Graph) -> bool {
    let order = graph.topological_order();
    let follows = |pair: &[usize]| graph.edge(pair[0], pair[1]).is_some_and(EdgeData::is_plain);
    let mut inner = graph.nodes().flat_map(|(_, node)| &node.inner);
    !order.windows(2).all(follows)
        || inner.any(|inner| inner.body.is_none() && branches(&inner.graph))
}

impl Machine {
    pub(super) fn launch(&mut self, name: &Name, stream: &Name) -> Result<(), Stop> {
        let exec = self.objects.exec(name)?;
        let (id, graph, flags) = (exec.id, exec.graph.clone(), exec.flags);
        let (previous, pairing) = (exec.last_launch, exec.pairing);
        self.refuse_if_capturing(Rule::CaptureNoLaunch, stream)?;
        self.checks.allow(Rule::LaunchOrder)?;
        // Bodies that do not run are walked too.
        self.measure(&graph, 0)?;
        self.launch_allocations(&graph, flags)?;
        self.note_contents(&graph, pairing);

        let tail = self.objects.stream(stream)?.tail;
        if previous.is_some_and(|task| !self.objects.device.is_settled(task)) && previous != tail {
            self.checks.rely_on(Rule::LaunchExecOrder);
        }
        let mut events = EventNodes::default();
        let after = tail.into_iter().chain(previous);
        let end = self.objects.device.launch(self.step, id, &graph, after, &mut events)?;
        self.bind_events(events)?;
        self.objects.stream_mut(stream)?.tail = Some(end);
        self.objects.exec_mut(name)?.last_launch = Some(end);
        self.in_flight.push((end, graph));
        Ok(())
    }

    pub(super) fn upload(&mut self, name: &Name, stream: &Name) -> Result<(), Stop> {
        let graph = self.objects.exec(name)?.graph.clone();
        self.objects.stream(stream)?;
        self.note_upload(&graph);
        self.checks.allow(Rule::InstantiateOptions)
    }

    pub(super) fn note_upload(&mut self, graph: &Graph) {
        let mixes_edges = |node: &Node| {
            node.dependencies.len() > 1
                && node.dependencies.iter().any(|(_, data)| !data.is_plain())
        };
        if graph.any(mixes_edges) {
            self.checks.hazard(Hazard::UploadWithPort);
        }
    }

    /// Notes that an executable graph is changed or destroyed, which a launch may still be running.
    pub(super) fn note_change_in_flight(&mut self, name: &Name) -> Result<(), Stop> {
        let last_launch = self.objects.exec(name)?.last_launch;
        if last_launch.is_some_and(|task| !self.objects.device.is_settled(task)) {
            self.checks.rely_on(Rule::LaunchInFlight);
        }
        Ok(())
    }

    fn note_contents(&mut self, graph: &Graph, pairing: Pairing) {
        let is_hazardous =
            |body: &Graph| branches(body) || (is_conditional(body) && branches(graph));
        graph.visit(&mut |node| {
            if node.inner.iter().any(|inner| inner.body.is_some() && is_hazardous(&inner.graph)) {
                self.checks.hazard(Hazard::BranchingConditional);
            }
            if node.enabled {
                return;
            }
            if let Op::Memset(_) = node.op() {
                self.checks.hazard(Hazard::DisabledMemset);
            }
            if pairing != Pairing::Exact {
                self.checks.doubt(Rule::UpdatePairing);
            }
            if matches!(node.op(), Op::Kernel(kernel) if kernel.attributes.cooperative) {
                self.checks.hazard(Hazard::DisabledCooperative);
            }
        });
    }

    /// Ties the event nodes of a launch to their events, as these stand when it is enqueued.
    ///
    /// Where one launch records an event twice, or records one that it also waits for, nobody says
    /// which record counts. Such waits order nothing here, so a case cannot rely on them.
    fn bind_events(&mut self, mut nodes: EventNodes) -> Result<(), Stop> {
        nodes.records.sort_unstable();
        for (event, wait) in &nodes.waits {
            self.checks.reach(Rule::EventOrder);
            let is_recorded_here = nodes.records.binary_search_by(|(e, _)| e.cmp(event)).is_ok();
            match *self.objects.event_state(event)? {
                Event::Captured(_) => {
                    return Err(outside_model(format!("a node waits for the captured `{event}`")));
                }
                Event::Recorded(record) if !is_recorded_here => {
                    self.objects.device.link(record, *wait);
                }
                _ => {}
            }
        }
        for records in nodes.records.chunk_by(|(a, _), (b, _)| a == b) {
            let state = match records {
                [(_, only)] => Event::Recorded(*only),
                _ => Event::Ambiguous,
            };
            self.objects.events.insert(records[0].0.clone(), state);
        }
        Ok(())
    }
}
