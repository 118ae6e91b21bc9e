//! A graph as the reference keeps it: nodes in creation order, dependencies in insertion order.
//!
//! Children and executable graphs are snapshots. They share a graph until one side changes it.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::case::EdgeData;
use crate::op::{Dim3, Op};
use crate::{Name, Path};

/// The room that a graph starts with, which spares most of them from growing.
const USUAL_NODES: usize = 16;

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    /// Removed nodes keep their place, so that indices stay valid.
    nodes: Vec<Node>,
    indices: FxHashMap<Name, usize>,
    removed: usize,
    /// Ticks whenever a node becomes a sink.
    clock: u32,
    /// A hash of the calls that gave the graph its structure.
    history: u64,
    /// The conditional handles of a top-level graph. A handle's number is its position plus one.
    pub handles: Vec<Handle>,
    pub user_objects: Vec<Name>,
}

#[derive(Clone, Debug)]
pub(crate) struct Handle {
    pub name: Name,
    pub default: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub name: Name,
    pub parameters: Given,
    pub dependencies: SmallVec<[(usize, EdgeData); 2]>,
    /// The graph of a child node, or the bodies of a conditional one.
    pub inner: Vec<Inner>,
    /// Only nodes of executable graphs are ever disabled.
    pub enabled: bool,
    /// For each side, a common multiple of the cluster sizes that updates have replaced.
    former_clusters: [u16; 3],
    successors: u32,
    sink_since: u32,
    removed: bool,
}

/// Node parameters, and the step and name under which the case gave them.
#[derive(Clone, Debug)]
pub(crate) struct Given {
    pub op: Arc<Op>,
    pub name: Name,
    pub step: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Inner {
    /// A body has a name. The graph of a child node goes by the name of that node.
    pub body: Option<Name>,
    pub graph: Arc<Graph>,
}

impl Node {
    pub fn op(&self) -> &Op {
        &self.parameters.op
    }

    /// Gives a node of an executable graph the parameters of its partner in an update.
    pub fn adopt(&mut self, parameters: &Given) {
        self.former_clusters = self.cluster_multiples();
        self.parameters = parameters.clone();
    }

    /// Whether every cluster size that this node has had divides `grid`.
    pub fn clusters_divide(&self, grid: Dim3) -> bool {
        let mut sides = grid.0.into_iter().zip(self.cluster_multiples());
        sides.all(|(side, multiple)| side.is_multiple_of(multiple.into()))
    }

    fn cluster_multiples(&self) -> [u16; 3] {
        let Op::Kernel(kernel) = self.op() else { return self.former_clusters };
        let Some(Dim3(cluster)) = kernel.attributes.cluster else { return self.former_clusters };
        // A side is at most 8, so the least common multiple is at most 840.
        std::array::from_fn(|axis| {
            let mut multiples = (1..=8).map(|factor| factor * self.former_clusters[axis]);
            multiples.find(|&n| u32::from(n).is_multiple_of(cluster[axis])).unwrap_or(840)
        })
    }

    /// The path of `inner`, for this node in the graph at `graph`.
    pub fn inner_path(&self, graph: &Path, inner: &Inner) -> Path {
        graph.iter().chain([&self.name]).chain(&inner.body).cloned().collect()
    }

    /// Calls `visit` on this node and on all nodes inside it.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.inner.iter().for_each(|inner| inner.graph.visit(visit));
    }

    /// Which inner graph `names` lead into, and the names that are left.
    fn enter<'a>(&self, names: &'a [Name]) -> Option<(usize, &'a [Name])> {
        if self.inner.first()?.body.is_none() {
            return Some((0, names));
        }
        let (body, rest) = names.split_first()?;
        Some((self.inner.iter().position(|inner| inner.body.as_ref() == Some(body))?, rest))
    }
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.len() - self.removed
    }

    /// One more than the highest index of a node.
    pub fn index_bound(&self) -> usize {
        self.nodes.len()
    }

    /// The nodes in creation order, each with its index.
    pub fn nodes(&self) -> impl Iterator<Item = (usize, &Node)> {
        self.nodes.iter().enumerate().filter(|(_, node)| !node.removed)
    }

    pub fn node(&self, index: usize) -> &Node {
        &self.nodes[index]
    }

    /// The node at `index`, unless it has been removed.
    pub fn present(&self, index: usize) -> Option<&Node> {
        self.nodes.get(index).filter(|node| !node.removed)
    }

    pub fn node_mut(&mut self, index: usize) -> &mut Node {
        &mut self.nodes[index]
    }

    pub fn find(&self, name: &Name) -> Option<usize> {
        self.indices.get(name).copied().filter(|&index| !self.nodes[index].removed)
    }

    /// Whether a node has, or had, this name.
    pub fn has_used(&self, name: &Name) -> bool {
        self.indices.contains_key(name)
    }

    /// Whether the same sequence of calls gave both graphs their structure.
    pub fn was_built_like(&self, other: &Self) -> bool {
        self.history == other.history
    }

    /// The nodes without successors. The one that became so last comes first.
    pub fn sinks(&self) -> Vec<usize> {
        let sinks = self.nodes().filter(|(_, node)| node.successors == 0);
        let mut sinks: Vec<usize> = sinks.map(|(index, _)| index).collect();
        sinks.sort_unstable_by_key(|&index| std::cmp::Reverse(self.nodes[index].sink_since));
        sinks
    }

    pub fn add_node(&mut self, parameters: Given, inner: Vec<Inner>) -> usize {
        let index = self.nodes.len();
        if index == 0 {
            self.nodes.reserve(USUAL_NODES);
            self.indices.reserve(USUAL_NODES);
        }
        self.remember(('n', index, 0));
        self.clock += 1;
        self.indices.insert(parameters.name.clone(), index);
        self.nodes.push(Node {
            name: parameters.name.clone(),
            parameters,
            dependencies: SmallVec::new(),
            inner,
            enabled: true,
            former_clusters: [1; 3],
            successors: 0,
            sink_since: self.clock,
            removed: false,
        });
        index
    }

    pub fn remove_node(&mut self, index: usize) {
        while let Some(&(from, _)) = self.nodes[index].dependencies.first() {
            self.remove_edge(from, index);
        }
        for to in 0..self.nodes.len() {
            self.remove_edge(index, to);
        }
        self.remember(('r', index, 0));
        self.nodes[index].removed = true;
        self.removed += 1;
    }

    pub fn edge(&self, from: usize, to: usize) -> Option<EdgeData> {
        let edge = self.nodes[to].dependencies.iter().find(|(node, _)| *node == from);
        edge.map(|&(_, data)| data)
    }

    pub fn add_edge(&mut self, from: usize, to: usize, data: EdgeData) {
        self.remember(('+', from, to));
        self.nodes[to].dependencies.push((from, data));
        self.nodes[from].successors += 1;
    }

    /// Removes the edge, if there is one. The last dependency of `to` moves into its place.
    pub fn remove_edge(&mut self, from: usize, to: usize) {
        let dependencies = &mut self.nodes[to].dependencies;
        let Some(position) = dependencies.iter().position(|(node, _)| *node == from) else {
            return;
        };
        dependencies.swap_remove(position);
        self.remember(('-', from, to));
        self.nodes[from].successors -= 1;
        self.renew_sink(from);
    }

    /// Makes a node the newest sink, if it is one.
    pub fn renew_sink(&mut self, index: usize) {
        self.remember(('s', index, 0));
        self.clock += 1;
        self.nodes[index].sink_since = self.clock;
    }

    fn remember(&mut self, call: (char, usize, usize)) {
        self.history = FxBuildHasher.hash_one((self.history.rotate_left(17), call));
    }

    /// The graph that `names` lead to from this one.
    pub fn descend(&self, mut names: &[Name]) -> Option<&Self> {
        let mut graph = self;
        while let Some((name, rest)) = names.split_first() {
            let node = graph.node(graph.find(name)?);
            let (inner, rest) = node.enter(rest)?;
            (graph, names) = (&node.inner[inner].graph, rest);
        }
        Some(graph)
    }

    /// The same, to change it. Snapshots that shared it keep it as it is.
    pub fn descend_mut(&mut self, mut names: &[Name]) -> Option<&mut Self> {
        let mut graph = self;
        while let Some((name, rest)) = names.split_first() {
            let index = graph.find(name)?;
            let node = graph.node_mut(index);
            let (inner, rest) = node.enter(rest)?;
            (graph, names) = (Arc::make_mut(&mut node.inner[inner].graph), rest);
        }
        Some(graph)
    }

    /// The node that `names` lead to from this graph.
    pub fn node_at(&self, names: &[Name]) -> Option<&Node> {
        let (name, graph) = names.split_last()?;
        let graph = self.descend(graph)?;
        Some(graph.node(graph.find(name)?))
    }

    /// The same, to change it.
    pub fn node_at_mut(&mut self, names: &[Name]) -> Option<&mut Node> {
        let (name, graph) = names.split_last()?;
        let graph = self.descend_mut(graph)?;
        let index = graph.find(name)?;
        Some(graph.node_mut(index))
    }

    /// Calls `visit` on every node, at any depth. [`crate::limits::NESTING`] bounds the recursion.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        self.nodes().for_each(|(_, node)| node.visit(visit));
    }

    /// Whether any node, at any depth, satisfies `test`.
    pub fn any(&self, test: impl Fn(&Node) -> bool) -> bool {
        let mut found = false;
        self.visit(&mut |node| found = found || test(node));
        found
    }

    /// The number of nodes with children expanded, and the levels of graphs inside this one.
    pub fn size_and_depth(&self) -> (usize, usize) {
        let inner = self.nodes().flat_map(|(_, node)| &node.inner);
        inner.fold((self.len(), 0), |(size, depth), inner| {
            let (inner_size, inner_depth) = inner.graph.size_and_depth();
            (size + inner_size, depth.max(inner_depth + 1))
        })
    }

    /// Whether this graph, or one inside it, holds the user object.
    pub fn holds(&self, object: &Name) -> bool {
        let holds = |inner: &Inner| inner.graph.user_objects.contains(object);
        self.user_objects.contains(object) || self.any(|node| node.inner.iter().any(holds))
    }

    /// The nodes in an order that respects every edge. Those on or behind a cycle are left out.
    pub fn topological_order(&self) -> Vec<usize> {
        let mut successors = vec![SmallVec::<[usize; 2]>::new(); self.nodes.len()];
        let mut waiting = vec![0; self.nodes.len()];
        for (index, node) in self.nodes() {
            waiting[index] = node.dependencies.len();
            node.dependencies.iter().for_each(|&(from, _)| successors[from].push(index));
        }
        let roots = self.nodes().filter(|(_, node)| node.dependencies.is_empty());
        let mut order: Vec<usize> = roots.map(|(index, _)| index).collect();
        let mut next = 0;
        while let Some(&index) = order.get(next) {
            next += 1;
            for &successor in &successors[index] {
                waiting[successor] -= 1;
                if waiting[successor] == 0 {
                    order.push(successor);
                }
            }
        }
        order
    }
}
