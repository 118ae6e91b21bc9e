//! Scripts: the cases that time a workload, and which of their steps are which operation.
//!
//! A workload has several, so that a runtime that refuses one call still gets its other times.

use std::ops::Range;
use std::sync::Arc;

use graphcts_interp::case::{Action, Buffer, Case, MAIN_STREAM, Route, Scope, Space, Step};
use graphcts_interp::op::{Function, Kernel, Op, Region};
use graphcts_interp::{Name, Undefined, limits, route};

use super::operation::Operation;
use super::plain_streams;
use super::workload::{EXEC, Workload, launch};

const SYNC: Action = Action::Sync(Scope::Stream(MAIN_STREAM));
const UPLOADED: Name = Name::new_static("_uploaded");
const LATCH: Name = Name::new_static("_latch");

graphcts_interp::keywords! {
    /// A group of operations that one case times.
    pub(super) enum Kind {
        Launch = "launches",
        Update = "updates",
        Device = "uploads and device times",
        Capture = "capture",
        Streams = "plain streams",
    }
}

/// A case whose route is spelt out, and its timed parts.
pub(super) struct Script {
    pub case: Case,
    /// The steps whose calls add up to each operation.
    pub on_host: Vec<(Operation, Range<usize>)>,
    /// The step whose work on the device is each operation.
    pub on_device: Vec<(Operation, usize)>,
}

/// Why a workload has no script of some kind.
#[derive(Debug, thiserror::Error)]
pub(super) enum Untimable {
    #[error("{}", .0.message)]
    Undefined(#[from] Undefined),
    #[error("capture alone cannot build this graph")]
    NotCaptured,
}

impl Script {
    pub fn new(kind: Kind, workload: &Workload) -> Result<Self, Untimable> {
        let case = workload.declarations.clone();
        let mut script = Self { case, on_host: Vec::new(), on_device: Vec::new() };
        match kind {
            Kind::Launch => script.launches(workload),
            Kind::Update => script.updates(workload),
            Kind::Device => script.device_times(workload),
            Kind::Capture => script.capture(workload)?,
            Kind::Streams => script.streams(workload)?,
        }
        script.case.finish();
        Ok(script)
    }

    fn launches(&mut self, workload: &Workload) {
        self.time(Operation::Build, workload.build.iter().cloned());
        self.time(Operation::Instantiate, [workload.instantiate(EXEC)]);
        self.time_launch(Operation::FirstLaunchCall, Operation::FirstLaunchTotal);
        if workload.can_relaunch {
            self.time_launch(Operation::RelaunchCall, Operation::RelaunchTotal);
        }
        let graph = workload.graph.clone();
        let destroy = [Action::DestroyExec { exec: EXEC }, Action::DestroyGraph { graph }];
        self.time(Operation::Destroy, destroy);
    }

    fn updates(&mut self, workload: &Workload) {
        self.push(workload.build.iter().cloned());
        self.push([workload.instantiate(EXEC), launch(EXEC), SYNC]);
        self.push(workload.change.iter().cloned());
        self.time(Operation::Update, [workload.update()]);
        self.time(Operation::UpdatedLaunchTotal, [launch(EXEC), SYNC]);
        if let Some((node, op)) = workload.setter.clone() {
            let set = Action::SetExecNode { exec: EXEC, node, op, call: None, flaw: None };
            self.time(Operation::SetNode, [set]);
            self.push([launch(EXEC)]);
        }
    }

    fn device_times(&mut self, workload: &Workload) {
        self.case.buffers.push(Buffer::new(LATCH, 4, Space::Device));
        self.push(workload.build.iter().cloned());
        self.push([workload.instantiate(UPLOADED)]);
        let upload = Action::Upload { exec: UPLOADED, stream: MAIN_STREAM };
        let step = self.time_on_device(Operation::UploadDevice, upload, workload);
        self.on_host.push((Operation::UploadCall, step..step + 1));
        self.push([launch(UPLOADED), SYNC, Action::DestroyExec { exec: UPLOADED }]);
        if workload.can_relaunch {
            self.push([workload.instantiate(EXEC)]);
            self.time_on_device(Operation::FirstLaunchDevice, launch(EXEC), workload);
            self.time_on_device(Operation::RelaunchDevice, launch(EXEC), workload);
        }
    }

    fn capture(&mut self, workload: &Workload) -> Result<(), Untimable> {
        self.time(Operation::Capture, workload.build.iter().cloned());
        self.push([workload.instantiate(EXEC), launch(EXEC)]);
        let steps = self.lower(Route::Capture)?;
        if steps.iter().any(|(_, action)| matches!(action, Action::AddNode { .. })) {
            return Err(Untimable::NotCaptured);
        }
        self.replace_steps(steps);
        Ok(())
    }

    fn streams(&mut self, workload: &Workload) -> Result<(), Untimable> {
        self.push(workload.build.iter().cloned());
        self.push([workload.instantiate(EXEC)]);
        if workload.can_relaunch {
            self.push([launch(EXEC), SYNC]);
        }
        self.time_launch(Operation::StreamsCall, Operation::StreamsTotal);
        let mut steps = self.lower(Route::Streams)?;
        plain_streams::simplify(&mut self.case, &mut steps);
        self.replace_steps(steps);
        Ok(())
    }

    fn push(&mut self, actions: impl IntoIterator<Item = Action>) {
        self.case.steps.extend(actions.into_iter().map(Step::from));
    }

    fn time(&mut self, operation: Operation, actions: impl IntoIterator<Item = Action>) {
        let first = self.case.steps.len();
        self.push(actions);
        self.on_host.push((operation, first..self.case.steps.len()));
    }

    fn time_launch(&mut self, call: Operation, total: Operation) {
        let step = self.case.steps.len();
        self.time(total, [launch(EXEC), SYNC]);
        self.on_host.push((call, step..step + 1));
    }

    /// A kernel first holds the stream for longer than the call should take, so that the device
    /// does not wait for the host between the two events. It ends by itself, unlike a real latch.
    fn time_on_device(&mut self, operation: Operation, call: Action, workload: &Workload) -> usize {
        let latch = Kernel {
            function: Function::Add,
            dst: Some(Region::new(LATCH, 0, 4)),
            delay_us: (100 + 3 * workload.nodes).min(limits::DELAY_US),
            ..Kernel::default()
        };
        let op = Arc::new(Op::Kernel(latch));
        let step = self.case.steps.len() + 1;
        self.push([Action::Enqueue { stream: MAIN_STREAM, node: LATCH, op }, call, SYNC]);
        self.on_device.push((operation, step));
        step
    }

    /// The calls that `route` makes of the steps, each with the step that it comes from.
    fn lower(&mut self, route: Route) -> Result<Vec<(usize, Action)>, Undefined> {
        self.case.route = route;
        self.case.finish();
        let lowered = route::lower(&self.case)?;
        self.case = lowered.case(&self.case).clone();
        let steps = self.case.steps.drain(..).enumerate();
        Ok(steps.map(|(index, step)| (lowered.origin(index), step.action)).collect())
    }

    fn replace_steps(&mut self, steps: Vec<(usize, Action)>) {
        let position = |old| steps.partition_point(|&(origin, _)| origin < old);
        for (_, range) in &mut self.on_host {
            *range = position(range.start)..position(range.end);
        }
        self.push(steps.into_iter().map(|(_, action)| action));
    }
}
