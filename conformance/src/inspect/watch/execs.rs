//! What each node of each graph does, as captures, setters and updates change that.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use graphcts_recorder::log::{
    AllocationId, Handle, Node, NodeCopy, NodeKind, StackId, TextId, Work,
};

use super::draft::Drafts;
use super::finding::Grade;
use super::memory::{Memory, Use};
use super::stacks::Tables;

/// A node's work, and the word for how it got that.
pub type Setting = Rc<(Work, &'static str)>;

#[derive(Default)]
pub struct Exec {
    pub dump: TextId,
    pub stack: StackId,
    nodes: Vec<Option<Setting>>,
    /// Setters go on naming the nodes of the graph that was instantiated.
    places: HashMap<Handle, usize>,
    disabled: HashSet<usize>,
    newest: AllocationId,
    /// Whether a setter has named a node that is not known, so that some work here is out of date.
    is_uncertain: bool,
    /// The count of memory changes at its last check, and the nodes that have changed since.
    checked: Option<(u64, Vec<usize>)>,
}

#[derive(Default)]
pub struct Execs {
    nodes: HashMap<Handle, Setting>,
    pub execs: HashMap<Handle, Exec>,
    /// The nodes of executable graphs whose work is not known.
    pub unread_nodes: u64,
    pub has_unknown_launch: bool,
}

impl Exec {
    /// The place of a node that is being changed.
    fn touch(&mut self, node: Handle) -> Option<usize> {
        let place = self.places.get(&node).copied().filter(|&it| it < self.nodes.len());
        self.is_uncertain |= place.is_none();
        self.checked.iter_mut().for_each(|(_, changed)| changed.extend(place));
        place
    }
}

impl Execs {
    /// Sets a node in `exec` or, if that is zero, in its graph.
    pub fn set(&mut self, exec: Handle, node: Handle, setting: Option<Setting>) {
        match (self.execs.get_mut(&exec), setting) {
            (Some(exec), setting) => {
                if let Some(place) = exec.touch(node) {
                    exec.nodes[place] = setting;
                }
            }
            (None, _) if exec != 0 => {}
            (None, Some(setting)) => _ = self.nodes.insert(node, setting),
            (None, None) => _ = self.nodes.remove(&node),
        }
    }

    pub fn copy(&mut self, exec: Handle, copies: &[NodeCopy]) {
        copies.iter().for_each(|it| self.set(exec, it.to, self.nodes.get(&it.from).cloned()));
    }

    pub fn instantiate(&mut self, exec: Handle, nodes: &[Node], dump: TextId, stack: StackId) {
        let places = nodes.iter().map(|it| it.handle).zip(0..).collect();
        self.execs.insert(exec, Exec { dump, stack, places, ..Exec::default() });
        self.update(exec, nodes);
    }

    /// The nodes of the two graphs are taken to pair up in the order in which the driver lists them.
    pub fn update(&mut self, exec: Handle, nodes: &[Node]) {
        let Some(exec) = self.execs.get_mut(&exec) else { return };
        let setting = |node: &Node| {
            let known = self.nodes.get(&node.handle).filter(|_| node.kind == NodeKind::Work);
            self.unread_nodes += u64::from(known.is_none() && node.kind != NodeKind::Other);
            known.cloned()
        };
        exec.nodes = nodes.iter().map(setting).collect();
        let pointers = exec.nodes.iter().flatten().flat_map(|it| &it.0.pointers);
        exec.newest = pointers.map(|it| it.allocation).max().unwrap_or(0);
        exec.checked = None;
    }

    pub fn enable(&mut self, exec: Handle, node: Handle, is_enabled: bool) {
        let Some(exec) = self.execs.get_mut(&exec) else { return };
        match exec.touch(node) {
            Some(place) if is_enabled => exec.disabled.remove(&place),
            Some(place) => exec.disabled.insert(place),
            None => false,
        };
    }

    pub fn launch(
        &mut self,
        (exec, launch): (Handle, StackId),
        memory: &Memory,
        tables: &Tables,
        drafts: &mut Drafts,
    ) {
        let Some(exec) = self.execs.get_mut(&exec) else { return self.has_unknown_launch = true };
        let places = match exec.checked.replace((memory.changes, Vec::new())) {
            Some((changes, changed)) if changes == memory.changes => changed,
            _ => (0..exec.nodes.len()).collect(),
        };
        let best = if exec.is_uncertain { Grade::Suspect } else { Grade::Error };
        let enabled = places.into_iter().filter(|place| !exec.disabled.contains(place));
        for (work, how) in enabled.filter_map(|place| exec.nodes[place].as_deref()) {
            memory.check(&Use { work, how, launch, newest: exec.newest, best }, tables, drafts);
        }
    }
}
