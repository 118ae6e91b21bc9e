//! The C++ expressions that stand for graphs and nodes, nested as the graphs are.

use std::collections::BTreeMap;
use std::sync::Arc;

use graphcts_interp::Name;
use graphcts_interp::op::Op;

use super::source::Source;
use super::{ExportError, MOST_STEPS, Result};
use crate::cases::functions::CopyForm;

#[derive(Clone, Default)]
pub(super) struct Graph {
    pub handle: String,
    pub nodes: BTreeMap<Name, Node>,
}

#[derive(Clone)]
pub(super) struct Node {
    pub handle: String,
    pub op: Arc<Op>,
    /// The family of calls that made a copy node.
    pub form: CopyForm,
    pub child: Option<Graph>,
    pub bodies: BTreeMap<Name, Graph>,
}

pub(super) fn lost(path: &[Name]) -> ExportError {
    ExportError::NoHandle(path.join("/"))
}

impl Graph {
    pub fn new(handle: &str) -> Self {
        Self { handle: handle.to_owned(), nodes: BTreeMap::new() }
    }

    /// Finds the nodes of `copy`, which the runtime has just made from this graph. With `asks`, it is
    /// a clone, and the runtime is asked for each.
    pub fn copied(&self, copy: &str, asks: bool, source: &mut Source) -> Result<Self> {
        let mut graph = Self::new(copy);
        for (name, node) in &self.nodes {
            if source.len() > 10 * MOST_STEPS {
                return Err(ExportError::TooLarge);
            }
            let handle = source.identifier("copied", name);
            let value = match asks {
                true => format!("found_in_clone({}, {copy})", node.handle),
                false => format!("copy_of({}, {}, {copy})", node.handle, self.handle),
            };
            source.define_if_used("cudaGraphNode_t", &handle, &value);
            let copy_child =
                |child: &Self| child.copied(&format!("graph_in({handle})"), false, source);
            let child = node.child.as_ref().map(copy_child).transpose()?;
            let (op, form, bodies) = (node.op.clone(), node.form, BTreeMap::new());
            graph.nodes.insert(name.clone(), Node { handle, op, form, child, bodies });
        }
        Ok(graph)
    }
}

/// The top-level graphs.
#[derive(Default)]
pub(super) struct Graphs(pub BTreeMap<Name, Graph>);

impl Graphs {
    pub fn get(&mut self, path: &[Name]) -> Result<&mut Graph> {
        let mut names = path.iter();
        let mut graph = names.next().and_then(|name| self.0.get_mut(name));
        while let Some(name) = names.next() {
            graph = graph.and_then(|graph| graph.nodes.get_mut(name)).and_then(|node| {
                node.child.as_mut().or_else(|| node.bodies.get_mut(names.next()?))
            });
        }
        graph.ok_or_else(|| lost(path))
    }

    pub fn handle(&mut self, path: &[Name]) -> Result<String> {
        Ok(self.get(path)?.handle.clone())
    }

    pub fn node(&mut self, path: &[Name]) -> Result<&mut Node> {
        let (name, graph) = path.split_last().ok_or_else(|| lost(path))?;
        self.get(graph)?.nodes.get_mut(name).ok_or_else(|| lost(path))
    }

    pub fn node_handle(&mut self, path: &[Name]) -> Result<String> {
        Ok(self.node(path)?.handle.clone())
    }

    /// Forgets a graph that the runtime has destroyed or taken over.
    pub fn forget(&mut self, path: &[Name]) {
        if let [name] = path {
            self.0.remove(name);
        }
    }
}
