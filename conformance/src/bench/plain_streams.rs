//! The streams route, as a person would write it.
//!
//! The route forks from the launching stream and records an event after every node. Timing that
//! would flatter graphs, so the events that order nothing are taken out.

use std::collections::{HashMap, HashSet};

use graphcts_interp::Name;
use graphcts_interp::case::{Action, Case, MAIN_STREAM};

/// Simplifies `steps`, which the route made for `case`, and drops the events that are not needed.
pub(super) fn simplify(case: &mut Case, steps: &mut Vec<(usize, Action)>) {
    start_on_the_main_stream(steps);
    drop_idle_waits(steps);
    drop_idle_records(steps);
    let named: HashSet<&Name> = steps.iter().filter_map(|(_, action)| event_of(action)).collect();
    case.events.retain(|event| !is_of_the_route(event) || named.contains(event));
}

fn is_of_the_route(name: &str) -> bool {
    name.starts_with('_')
}

fn event_of(action: &Action) -> Option<&Name> {
    match action {
        Action::Record { event, .. } | Action::Wait { event, .. } => Some(event),
        _ => None,
    }
}

/// In each launch, the first lane that is used becomes the stream that it forks from.
fn start_on_the_main_stream(steps: &mut [(usize, Action)]) {
    for launch in steps.chunk_by_mut(|(a, _), (b, _)| a == b) {
        let mut first_lane = None;
        for (_, action) in launch {
            if let Action::Enqueue { stream, .. }
            | Action::Record { stream, .. }
            | Action::Wait { stream, .. } = action
                && is_of_the_route(stream)
                && stream == first_lane.get_or_insert_with(|| stream.clone())
            {
                *stream = MAIN_STREAM;
            }
        }
    }
}

/// Drops the waits for an event that is unrecorded, is from the same stream, or was awaited there.
fn drop_idle_waits(steps: &mut Vec<(usize, Action)>) {
    let mut streams_past: HashMap<Name, Vec<Name>> = HashMap::new();
    steps.retain(|(_, action)| match action {
        Action::Record { stream, event } => {
            streams_past.insert(event.clone(), vec![stream.clone()]);
            true
        }
        Action::Wait { stream, event } => streams_past.get_mut(event).is_some_and(|streams| {
            let is_new = !streams.contains(stream);
            streams.extend(is_new.then(|| stream.clone()));
            is_new
        }),
        _ => true,
    });
}

fn drop_idle_records(steps: &mut Vec<(usize, Action)>) {
    let mut awaited = HashSet::new();
    steps.reverse();
    steps.retain(|(_, action)| match action {
        Action::Wait { event, .. } => {
            awaited.insert(event.clone());
            true
        }
        Action::Record { event, .. } => awaited.remove(event) || !is_of_the_route(event),
        _ => true,
    });
    steps.reverse();
}

#[cfg(test)]
mod tests {
    use crate::bench::Shape;
    use crate::bench::script::{Kind, Script};

    /// The calls of the timed launch.
    fn calls(shape: Shape, nodes: u32) -> Vec<&'static str> {
        let script = Script::new(Kind::Streams, &shape.workload(nodes, 1)).unwrap();
        let (_, total) = script.on_host[0].clone();
        script.case.steps[total].iter().map(|step| step.action.keyword()).collect()
    }

    #[test]
    fn a_chain_needs_no_events() {
        assert_eq!(calls(Shape::Chain, 4), ["kernel", "memset", "kernel", "memcpy", "sync"]);
    }

    #[test]
    fn unordered_work_only_forks_and_joins() {
        let calls = calls(Shape::Wide, 64);
        let count = |word| calls.iter().filter(|&&call| call == word).count();
        assert_eq!((count("record"), count("wait"), calls.len()), (4, 6, 64 + 10 + 1));
    }
}
