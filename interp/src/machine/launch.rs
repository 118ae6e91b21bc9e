//! Launching and uploading executable graphs.

use super::streams::Event;
use super::{Machine, Pairing, outside_model};
use crate::Name;
use crate::checks::Stop;
use crate::device::EventNodes;
use crate::rules::Rule;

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
        self.note_launch_hazards(&graph);
        if pairing != Pairing::Exact && graph.any(|node| !node.enabled) {
            self.checks.doubt(Rule::UpdatePairing);
        }

        let tail = self.objects.stream(stream)?.tail;
        if previous.is_some_and(|task| !self.objects.device.is_settled(task)) && previous != tail {
            self.checks.rely_on(Rule::LaunchExecOrder);
            self.note_relaunch_hazards(&graph);
        }
        let mut events = EventNodes::default();
        let after = tail.into_iter().chain(previous);
        let end = self.objects.device.launch(self.step, id, &graph, after, &mut events)?;
        self.bind_events(events)?;
        self.objects.stream_mut(stream)?.tail = Some(end);
        let exec = self.objects.exec_mut(name)?;
        exec.last_launch = Some(end);
        exec.changes.launch();
        self.in_flight.push((end, graph));
        Ok(())
    }

    pub(super) fn upload(&mut self, name: &Name, stream: &Name) -> Result<(), Stop> {
        let graph = self.objects.exec(name)?.graph.clone();
        self.objects.stream(stream)?;
        self.note_upload_hazards(&graph);
        self.objects.exec_mut(name)?.changes.upload();
        self.checks.allow(Rule::InstantiateOptions)
    }

    /// Notes that an executable graph is changed or destroyed, which a launch may still be running.
    pub(super) fn note_change_in_flight(&mut self, name: &Name) -> Result<(), Stop> {
        let last_launch = self.objects.exec(name)?.last_launch;
        if last_launch.is_some_and(|task| !self.objects.device.is_settled(task)) {
            self.checks.rely_on(Rule::LaunchInFlight);
        }
        Ok(())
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
