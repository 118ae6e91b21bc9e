//! What a faulty runtime remembers of the calls so far, to know when its fault applies.

use std::collections::BTreeMap;
use std::sync::Arc;

use graphcts_interp::case::{Action, Forms, InstantiateFlags, StateCall, StreamKind, Thread};
use graphcts_interp::op::Op;
use graphcts_interp::{Name, Path};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(super) struct History {
    /// Whether the case goes by the generic route.
    pub is_generic: bool,
    /// Its forms, and the kinds of its streams.
    pub forms: Forms,
    pub stream_kinds: BTreeMap<Name, StreamKind>,
    pub thread: Thread,
    pub has_lost_an_edge: bool,
    nodes: BTreeMap<Path, Node>,
    sizes: FxHashMap<Path, usize>,
    pub execs: FxHashMap<Name, Exec>,
    pub destroyed: FxHashSet<Name>,
    /// The graph that each stream is capturing, and that each event was recorded in.
    pub capturing: FxHashMap<Name, Path>,
    pub captured_events: FxHashMap<Name, Path>,
    /// The streams that have begun a capture.
    pub origins: FxHashSet<Name>,
}

#[derive(Clone)]
pub(super) struct Node {
    pub op: Arc<Op>,
    /// How many nodes its graph had before it.
    pub position: usize,
    pub successors: usize,
}

pub(super) struct Exec {
    pub source: Path,
    /// As they were at instantiation.
    pub nodes: Vec<(Path, Node)>,
    pub flags: InstantiateFlags,
    pub launches: usize,
    /// Whether it has been updated since its last launch.
    pub is_updated: bool,
    pub disabled: FxHashSet<Path>,
}

impl History {
    pub fn node(&self, graph: &Path, name: &Name) -> Option<&Node> {
        self.nodes.get(&graph.join(name.clone()))
    }

    /// How many nodes have been added to `graph`.
    pub fn size(&self, graph: &Path) -> usize {
        self.sizes.get(graph).copied().unwrap_or(0)
    }

    /// The nodes of `graph`, at any depth.
    pub fn nodes_in(&self, graph: &Path) -> Vec<(Path, Node)> {
        let later = self.nodes.range(graph.clone()..).filter(|(path, _)| *path != graph);
        let inside = later.take_while(|(path, _)| path.starts_with(graph));
        inside.map(|(path, node)| (path.clone(), node.clone())).collect()
    }

    pub fn exec_is(&self, exec: &Name, test: impl FnOnce(&Exec) -> bool) -> bool {
        self.execs.get(exec).is_some_and(test)
    }

    pub fn note(&mut self, action: &Action, succeeded: bool) {
        match action {
            Action::EndCapture { stream } if self.origins.contains(stream) => {
                if let Some(ended) = self.capturing.get(stream).cloned() {
                    self.capturing.retain(|_, graph| *graph != ended);
                    self.captured_events.retain(|_, graph| *graph != ended);
                }
            }
            _ if !succeeded => {}
            Action::BeginCapture { stream, graph, .. }
            | Action::BeginCaptureAfter { stream, graph, .. } => {
                self.origins.insert(stream.clone());
                self.capturing.insert(stream.clone(), graph.clone());
            }
            Action::Record { stream, event } => {
                self.captured_events.remove(event);
                let graph = self.capturing.get(stream).cloned();
                self.captured_events.extend(graph.map(|graph| (event.clone(), graph)));
            }
            Action::Wait { stream, event } => {
                let graph = self.captured_events.get(event).cloned();
                self.capturing.extend(graph.map(|graph| (stream.clone(), graph)));
            }
            Action::Enqueue { stream, node, op } => {
                if let Some(graph) = self.capturing.get(stream).cloned() {
                    self.add(&graph, node, op);
                }
            }
            Action::AddNode { graph, node, op, after, .. } => {
                for dependency in after {
                    let from = self.nodes.entry(graph.join(dependency.node.clone()));
                    from.and_modify(|from| from.successors += 1);
                }
                self.add(graph, node, op);
            }
            Action::RemoveNode { graph, node } => {
                let removed = graph.join(node.clone());
                self.nodes.retain(|path, _| !path.starts_with(&removed));
            }
            Action::SetNode { node, op, .. } => {
                self.nodes.entry(node.clone()).and_modify(|node| node.op = op.clone());
            }
            Action::Clone { graph, from } => self.copy(from, &Path::root(graph.clone())),
            Action::DestroyGraph { graph } => self.destroyed.extend(graph.first().cloned()),
            Action::Instantiate { exec, graph, flags } => {
                let (source, nodes) = (graph.clone(), self.nodes_in(graph));
                let (flags, disabled) = (*flags, FxHashSet::default());
                let made = Exec { source, nodes, flags, launches: 0, is_updated: false, disabled };
                self.execs.insert(exec.clone(), made);
            }
            Action::Launch { exec, .. } => {
                self.change(exec, |e| (e.launches, e.is_updated) = (e.launches + 1, false));
            }
            Action::Update { exec, .. } => self.change(exec, |exec| exec.is_updated = true),
            Action::SetEnabled { exec, node, enabled } => self.change(exec, |exec| {
                exec.disabled.remove(node);
                exec.disabled.extend((!enabled).then(|| node.clone()));
            }),
            Action::State(StateCall::Thread(thread)) => self.thread = *thread,
            Action::DestroyExec { exec } => drop(self.execs.remove(exec)),
            _ => {}
        }
    }

    fn change(&mut self, exec: &Name, change: impl FnOnce(&mut Exec)) {
        self.execs.entry(exec.clone()).and_modify(change);
    }

    fn add(&mut self, graph: &Path, name: &Name, op: &Arc<Op>) {
        let (path, position) = (graph.join(name.clone()), self.size(graph));
        self.sizes.insert(graph.clone(), position + 1);
        if let Op::Child { graph: child, .. } = &**op {
            self.copy(child, &path);
        }
        self.nodes.insert(path, Node { op: op.clone(), position, successors: 0 });
    }

    fn copy(&mut self, from: &Path, to: &Path) {
        for (path, node) in self.nodes_in(from) {
            self.nodes.insert(to.iter().chain(&path[from.len()..]).cloned().collect(), node);
        }
    }
}
