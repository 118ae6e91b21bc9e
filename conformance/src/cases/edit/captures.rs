//! An edit that builds with add-node calls what a case captures, so that the edits of graphs apply.

use std::collections::{HashMap, HashSet};

use graphcts_interp::case::{Action, Case, Dependency, StateCall};
use graphcts_interp::{Name, Path};

/// Where a stream or an event is in a capture.
#[derive(Clone)]
struct Frontier {
    /// The position of the step that began the capture.
    capture: usize,
    /// The nodes that the next one follows.
    nodes: Vec<Name>,
}

#[derive(Default)]
struct Captures {
    /// The graph of each capture that has not ended, and the streams and events that joined it.
    open: HashMap<usize, (Path, Vec<Name>)>,
    streams: HashMap<Name, Frontier>,
    events: HashMap<Name, Frontier>,
}

impl Captures {
    /// Rewrites `action` if it is part of a capture, and says whether anything is left of it.
    fn rewrite(&mut self, position: usize, action: &mut Action) -> bool {
        match action.clone() {
            Action::BeginCapture { stream, ref graph, into: false, .. }
                if let [name] = &graph[..] =>
            {
                *action = Action::CreateGraph { graph: name.clone() };
                self.open.insert(position, (graph.clone(), vec![stream.clone()]));
                self.streams.insert(stream, Frontier { capture: position, nodes: Vec::new() });
            }
            Action::Enqueue { stream, node, op }
                if let Some(at) = self.streams.get_mut(&stream)
                    && let Some((graph, _)) = self.open.get(&at.capture) =>
            {
                let before = std::mem::replace(&mut at.nodes, vec![node.clone()]);
                let mut seen = HashSet::new();
                let last_mentions = before.into_iter().rev().filter(|it| seen.insert(it.clone()));
                let mut after: Vec<_> = last_mentions.map(Dependency::on).collect();
                after.reverse();
                *action = Action::AddNode { graph: graph.clone(), node, op, after, flaw: None };
            }
            Action::State(StateCall::CaptureAfter { stream, nodes, add })
                if let Some(at) = self.streams.get_mut(&stream) =>
            {
                at.nodes.truncate(if add { usize::MAX } else { 0 });
                at.nodes.extend(nodes);
                return false;
            }
            Action::Record { stream, event } if let Some(at) = self.streams.get(&stream) => {
                self.open.entry(at.capture).and_modify(|(_, members)| members.push(event.clone()));
                self.events.insert(event, at.clone());
                return false;
            }
            Action::Wait { stream, event }
                if let Some(Frontier { capture, nodes }) = self.events.get(&event) =>
            {
                self.open.entry(*capture).and_modify(|(_, members)| members.push(stream.clone()));
                let fresh = Frontier { capture: *capture, nodes: Vec::new() };
                self.streams.entry(stream).or_insert(fresh).nodes.extend(nodes.iter().cloned());
                return false;
            }
            Action::EndCapture { stream }
                if let Some(&Frontier { capture, .. }) = self.streams.get(&stream) =>
            {
                for member in
                    self.open.remove(&capture).into_iter().flat_map(|(_, members)| members)
                {
                    for frontiers in [&mut self.streams, &mut self.events] {
                        if frontiers.get(&member).is_some_and(|at| at.capture == capture) {
                            frontiers.remove(&member);
                        }
                    }
                }
                return false;
            }
            _ => {}
        }
        true
    }
}

/// Replaces each capture into a new graph by the calls that build that graph.
pub(crate) fn spell_out(case: &mut Case) {
    let (mut captures, mut position) = (Captures::default(), 0);
    case.steps.retain_mut(|step| {
        position += 1;
        captures.rewrite(position, &mut step.action)
    });
}

#[cfg(test)]
mod tests {
    use graphcts_interp::text;

    use super::*;

    fn case(steps: &str) -> Case {
        let file = format!("format 1\ncase c {{\nstream side\nevent e\n{steps}\n}}");
        text::parse(&file).unwrap().pop().unwrap().case
    }

    #[test]
    fn forks_and_joins_become_edges() {
        let mut captured = case(
            "begin-capture g
            kernel a fn=nop
            record e
            wait e stream=side
            kernel b fn=nop
            kernel c fn=nop stream=side
            record e stream=side
            wait e
            kernel d fn=nop
            end-capture",
        );
        spell_out(&mut captured);
        let built = case(
            r#"graph g {
                kernel a fn=nop
                kernel b fn=nop after=a
                kernel c fn=nop after=a
                kernel d fn=nop after="b c"
            }"#,
        );
        assert!(captured.actions().eq(built.actions()), "{}", text::print([&captured]));
    }
}
