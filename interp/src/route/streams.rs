//! The streams route: no graph is made, and each launch becomes the work that it would run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Output, inexpressible};
use crate::case::{Action, Case, Query, Route, StateCall};
use crate::graph::{Graph, Node};
use crate::machine::Machine;
use crate::op::Op;
use crate::{Name, Undefined};

/// The streams that the nodes of a launch are spread over.
const LANES: usize = 4;

/// A place on a lane, and the event that was recorded there.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Point {
    lane: Option<usize>,
    mark: usize,
}

struct Lowering<'a> {
    out: &'a mut Output,
    /// The event that follows the last launch of each executable graph.
    exec_marks: FxHashMap<Name, usize>,
    live: FxHashSet<Name>,
    next_mark: usize,
    /// The event at the end of each lane.
    lane_ends: [Option<usize>; LANES],
    next_lane: usize,
}

pub(super) fn lower(case: &Case, out: &mut Output) -> Result<(), Undefined> {
    let execs = case.actions().filter_map(|action| match action {
        Action::Instantiate { exec, .. } => Some(exec.clone()),
        _ => None,
    });
    let mut lowering = Lowering {
        out,
        exec_marks: execs.zip(0..).collect(),
        live: FxHashSet::default(),
        next_mark: 0,
        lane_ends: [None; LANES],
        next_lane: 0,
    };
    let mut machine = Machine::new(case, None)?;
    for (index, action) in case.actions().enumerate() {
        lowering.out.origin = index;
        let outcome = machine.step(action)?;
        if !outcome.is_some_and(|outcome| outcome.answer.status.is_success()) {
            continue;
        }
        match action {
            Action::Launch { exec, stream } => {
                if let Some(graph) = machine.exec_graph(exec) {
                    lowering.launch(exec, &graph, stream)?;
                }
            }
            Action::BeginCapture { .. } | Action::BeginCaptureAfter { .. } => {
                return Err(inexpressible(Route::Streams, "it captures a graph", index));
            }
            Action::Release { buffer } => {
                lowering.live.remove(buffer);
                lowering.out.push(action.clone());
            }
            Action::Enqueue { .. }
            | Action::Record { .. }
            | Action::Wait { .. }
            | Action::Write { .. }
            | Action::Signal { .. }
            | Action::Pause { .. }
            | Action::Sync(_)
            | Action::EnqueueBox { .. }
            | Action::AllocateBuffer { .. }
            | Action::State(StateCall::Thread(_) | StateCall::AllowShared { .. })
            | Action::Query(Query::Semaphore { .. }) => lowering.push_work(action.clone()),
            Action::CreateGraph { .. }
            | Action::CreateHandle { .. }
            | Action::AddNode { .. }
            | Action::RemoveNode { .. }
            | Action::AddEdges { .. }
            | Action::RemoveEdges { .. }
            | Action::Retain { .. }
            | Action::SetNode { .. }
            | Action::SetAttributes { .. }
            | Action::Clone { .. }
            | Action::DestroyGraph { .. }
            | Action::Instantiate { .. }
            | Action::Update { .. }
            | Action::SetExecNode { .. }
            | Action::SetEnabled { .. }
            | Action::Upload { .. }
            | Action::DestroyExec { .. }
            | Action::EndCapture { .. }
            | Action::Allocate
            | Action::ReleaseObject { .. }
            | Action::CopyAttributes { .. }
            | Action::State(_)
            | Action::Query(_) => {}
        }
    }
    Ok(())
}

impl Lowering<'_> {
    fn launch(&mut self, exec: &Name, graph: &Graph, stream: &Name) -> Result<(), Undefined> {
        let previous_launch = self.exec_marks.get(exec).copied().unwrap_or(0);
        self.out.wait(stream, previous_launch);
        // A launch gets this far with a live allocation only under auto-free.
        graph.visit(&mut |node| {
            if let Op::Alloc { buffer } = node.op()
                && self.live.contains(buffer)
            {
                let op = Op::Free { buffer: buffer.clone(), offset: 0 }.into();
                self.push_work(Action::Enqueue {
                    stream: stream.clone(),
                    node: node.name.clone(),
                    op,
                });
            }
        });
        let fork = self.exec_marks.len();
        (self.next_mark, self.lane_ends) = (fork + 1, [None; LANES]);
        self.out.record(stream, fork);
        self.graph(graph, Point { lane: None, mark: fork })?;
        self.lane_ends.into_iter().flatten().for_each(|mark| self.out.wait(stream, mark));
        self.out.record(stream, previous_launch);
        Ok(())
    }

    /// Enqueues the nodes of `graph` after `entry`, and returns the points after its sinks.
    fn graph(&mut self, graph: &Graph, entry: Point) -> Result<Vec<Point>, Undefined> {
        let mut points = vec![Point::default(); graph.index_bound()];
        for index in graph.topological_order() {
            let node = graph.node(index);
            let mut after: Vec<Point> = node.dependencies.iter().map(|d| points[d.0]).collect();
            if after.is_empty() {
                after.push(entry);
            }
            points[index] = self.node(node, &after)?;
        }
        Ok(graph.sinks().into_iter().map(|sink| points[sink]).chain([entry]).collect())
    }

    fn node(&mut self, node: &Node, after: &[Point]) -> Result<Point, Undefined> {
        match (node.op(), node.inner.first()) {
            (Op::Conditional(_), _) => Err(inexpressible(
                Route::Streams,
                "it has a conditional node",
                node.parameters.step,
            )),
            (_, Some(child)) => {
                let entry = self.on_lane(after, None);
                let sinks = self.graph(&child.graph, entry)?;
                Ok(self.on_lane(&sinks, None))
            }
            _ => Ok(self.on_lane(after, node.enabled.then_some(node))),
        }
    }

    /// Waits for `after` on some lane, does the work of `node` there, and records an event.
    fn on_lane(&mut self, after: &[Point], node: Option<&Node>) -> Point {
        let ends_lane =
            |point: &Point| point.lane.filter(|&lane| self.lane_ends[lane] == Some(point.mark));
        let lane = after.iter().find_map(ends_lane).unwrap_or_else(|| {
            self.next_lane = (self.next_lane + 1) % LANES;
            self.next_lane
        });
        let stream = self.out.lane(lane);
        for point in after.iter().filter(|point| point.lane != Some(lane)) {
            self.out.wait(&stream, point.mark);
        }
        if let Some(work) = node.and_then(|node| stream_work(node, stream.clone())) {
            self.push_work(work);
        }
        let mark = self.next_mark;
        self.next_mark += 1;
        self.out.record(&stream, mark);
        self.lane_ends[lane] = Some(mark);
        Point { lane: Some(lane), mark }
    }

    fn push_work(&mut self, action: Action) {
        match action.op().map(|op| &**op) {
            Some(Op::Alloc { buffer }) => self.live.insert(buffer.clone()),
            Some(Op::Free { buffer, .. }) => self.live.remove(buffer),
            _ => false,
        };
        self.out.push(action);
    }
}

fn stream_work(node: &Node, stream: Name) -> Option<Action> {
    match node.op() {
        Op::Empty => None,
        Op::Batch(ops) if ops.is_empty() => None,
        Op::SemaphoreSignal(list) | Op::SemaphoreWait(list) if list.is_empty() => None,
        Op::EventRecord { event } => Some(Action::Record { stream, event: event.clone() }),
        Op::EventWait { event } => Some(Action::Wait { stream, event: event.clone() }),
        Op::Kernel(_)
        | Op::Memcpy(_)
        | Op::Memset(_)
        | Op::Host(_)
        | Op::Child { .. }
        | Op::SemaphoreSignal(_)
        | Op::SemaphoreWait(_)
        | Op::Alloc { .. }
        | Op::Free { .. }
        | Op::Batch(_)
        | Op::Conditional(_) => {
            let (name, op) = (node.parameters.name.clone(), node.parameters.op.clone());
            Some(Action::Enqueue { stream, node: name, op })
        }
    }
}
