//! The capture route: graphs and bodies are recorded from streams that fork and join.
//!
//! Each node goes on the stream that ends in its first dependency, or on a new one, so the captured
//! graph has the same dependencies in the same order. What capture cannot say (an edge added later,
//! edge data, a refused node) is done to the captured graph by direct calls, from there on.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Output;
use crate::case::{Action, CaptureMode, Case};
use crate::op::Op;
use crate::prediction::{Outcome, Prediction};
use crate::rules::Rule;
use crate::{Name, Path};

/// The most streams in one capture.
const MAX_LANES: usize = 64;
/// The event from which streams fork. That of node `n` is `n + 1`.
const FORK: usize = 0;

/// Where the nodes of one capture go.
#[derive(Default)]
struct Layout {
    positions: FxHashMap<Name, usize>,
    nodes: Vec<Placed>,
    /// The last node of each stream.
    lanes: Vec<usize>,
}

struct Placed {
    lane: usize,
    /// The events that its stream waits for first.
    waits: Vec<usize>,
    is_awaited: bool,
}

pub(super) fn lower(case: &Case, prediction: &Prediction, out: &mut Output) {
    let mut empty_bodies = FxHashSet::default();
    // A capture of ours inside one of the case's own would change which calls are allowed.
    let mut capturing = FxHashSet::default();
    let mut next = 0;
    while let Some(step) = case.steps.get(next) {
        out.origin = next;
        capturing.extend(step.action.capture_begun().map(|(stream, _)| stream));
        if let Action::EndCapture { stream } = &step.action {
            capturing.remove(stream);
        }
        let (graph, into) = match &step.action {
            _ if !capturing.is_empty() => (None, true),
            Action::CreateGraph { graph } => (Some(Path::root(graph.clone())), false),
            other => (other.block().filter(|&graph| empty_bodies.remove(graph)).cloned(), true),
        };
        let first = next + usize::from(!into);
        let end = match &graph {
            Some(graph) => capture(case, prediction, graph, into, first, out),
            None => first,
        };
        if end == next {
            out.push(step.action.clone());
        }
        for step in &case.steps[next..end.max(next + 1)] {
            if let Action::AddNode { graph, node, op, .. } = &step.action
                && let Op::Conditional(conditional) = &**op
            {
                let node = graph.join(node.clone());
                empty_bodies.extend(conditional.bodies.iter().map(|body| node.join(body.clone())));
            }
        }
        next = end.max(next + 1);
    }
}

/// Captures the steps from `first` on that build `graph`, and returns the first that it leaves.
fn capture(
    case: &Case,
    prediction: &Prediction,
    graph: &Path,
    into: bool,
    first: usize,
    out: &mut Output,
) -> usize {
    let mut layout = Layout::default();
    let steps = case.actions().zip(&prediction.outcomes).skip(first);
    let count = steps.take_while(|(action, outcome)| layout.place(graph, action, outcome)).count();
    if into && count == 0 {
        return first;
    }
    for lane in 1..layout.lanes.len() {
        layout.nodes[layout.lanes[lane]].is_awaited = true;
    }

    let (begin, origin) = (out.origin, out.lane(0));
    let mode = CaptureMode::Global;
    out.push(Action::BeginCapture { stream: origin.clone(), graph: graph.clone(), into, mode });
    if layout.nodes.iter().any(|node| node.waits.contains(&FORK)) {
        out.record(&origin, FORK);
    }
    let mut placed = layout.nodes.iter().enumerate();
    for (index, action) in case.actions().enumerate().skip(first).take(count) {
        out.origin = index;
        let Action::AddNode { node, op, .. } = action else {
            out.push(action.clone());
            continue;
        };
        let Some((position, place)) = placed.next() else { break };
        let stream = out.lane(place.lane);
        place.waits.iter().for_each(|&mark| out.wait(&stream, mark));
        out.push(Action::Enqueue { stream: stream.clone(), node: node.clone(), op: op.clone() });
        if place.is_awaited {
            out.record(&stream, position + 1);
        }
    }
    out.origin = begin;
    layout.lanes.iter().skip(1).for_each(|&last| out.wait(&origin, last + 1));
    out.push(Action::EndCapture { stream: origin });
    first + count
}

impl Layout {
    /// Finds a stream for the node that `action` adds. False if the capture must end before it.
    fn place(&mut self, target: &Path, action: &Action, outcome: &Option<Outcome>) -> bool {
        let succeeds = outcome.as_ref().is_some_and(|outcome| {
            // A stream has no call with an empty list, and its memset calls take narrow values.
            let needs_node = matches!(outcome.rule, Rule::NodeEmptyList | Rule::MemsetWideValue);
            outcome.answer.status.is_success() && !needs_node
        });
        if !succeeds || action.block() != Some(target) {
            return false;
        }
        let Action::AddNode { node, after, flaw: None, .. } = action else {
            return matches!(action, Action::CreateHandle { .. });
        };
        let position = |name| self.positions.get(name).copied();
        let sources =
            after.iter().map(|edge| position(&edge.node).filter(|_| edge.data.is_plain()));
        let Some(sources) = sources.collect::<Option<Vec<usize>>>() else { return false };

        let inherited = self.lanes.iter().position(|last| Some(last) == sources.first());
        if inherited.is_none() && self.lanes.len() == MAX_LANES {
            return false;
        }
        let awaited = &sources[usize::from(inherited.is_some())..];
        awaited.iter().for_each(|&source| self.nodes[source].is_awaited = true);
        let mut waits: Vec<usize> = awaited.iter().map(|source| source + 1).collect();
        if sources.is_empty() && !self.lanes.is_empty() {
            waits.push(FORK);
        }
        let lane = inherited.unwrap_or(self.lanes.len());
        self.lanes.resize(self.lanes.len().max(lane + 1), 0);
        self.lanes[lane] = self.nodes.len();
        self.positions.insert(node.clone(), self.nodes.len());
        self.nodes.push(Placed { lane, waits, is_awaited: false });
        true
    }
}
