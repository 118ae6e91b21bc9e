//! An edit that builds with add-node calls what a case captures, so that the edits of graphs apply.

use std::collections::HashMap;

use graphcts_interp::case::{Action, Case, Dependency};
use graphcts_interp::{Name, Path};

/// Where a stream or an event is in a capture.
#[derive(Clone)]
struct Frontier {
    graph: Path,
    /// The nodes that the next one follows.
    nodes: Vec<Name>,
}

#[derive(Default)]
struct Captures {
    streams: HashMap<Name, Frontier>,
    events: HashMap<Name, Frontier>,
}

impl Captures {
    /// Rewrites `action` if it is part of a capture, and says whether anything is left of it.
    fn rewrite(&mut self, action: &mut Action) -> bool {
        match action.clone() {
            Action::BeginCapture { stream, ref graph, into: false, .. }
                if let [name] = &graph[..] =>
            {
                *action = Action::CreateGraph { graph: name.clone() };
                self.streams.insert(stream, Frontier { graph: graph.clone(), nodes: Vec::new() });
            }
            Action::Enqueue { stream, node, op }
                if let Some(at) = self.streams.get_mut(&stream) =>
            {
                let before = std::mem::replace(&mut at.nodes, vec![node.clone()]);
                let after = before.into_iter().map(Dependency::on).collect();
                *action = Action::AddNode { graph: at.graph.clone(), node, op, after, flaw: None };
            }
            Action::Record { stream, event } if let Some(at) = self.streams.get(&stream) => {
                self.events.insert(event, at.clone());
                return false;
            }
            Action::Wait { stream, event } if let Some(recorded) = self.events.get(&event) => {
                let at = self.streams.entry(stream).or_insert_with(|| recorded.clone());
                at.nodes.retain(|node| !recorded.nodes.contains(node));
                at.nodes.extend(recorded.nodes.iter().cloned());
                return false;
            }
            Action::EndCapture { stream } if let Some(ended) = self.streams.get(&stream) => {
                let graph = ended.graph.clone();
                self.streams.retain(|_, at| at.graph != graph);
                self.events.retain(|_, at| at.graph != graph);
                return false;
            }
            _ => {}
        }
        true
    }
}

/// Replaces each capture into a new graph by the calls that build that graph.
pub(super) fn spell_out(case: &mut Case) {
    let mut captures = Captures::default();
    case.steps.retain_mut(|step| captures.rewrite(&mut step.action));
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
