//! Users' own graphs, as `cudaGraphDebugDotPrint`, `hipGraphDebugDotPrint` and PyTorch dump them.
//!
//! A [`Dump`] can be [imported](Dump::import) as a case of the same shape, and two of them
//! [explain](explain()) why an update is refused.

mod addresses;
mod bodies;
mod changes;
mod dot;
mod explain;
mod import;
pub(super) mod kernel_name;
mod label;
mod load;
mod parameters;
pub mod round_trip;
mod stand_ins;
mod tokens;
mod update;
mod wiring;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use graphcts_interp::limits;
use graphcts_interp::op::NodeType;

pub use explain::{Explanation, explain};
pub use import::Imported;
pub use load::{Bodies, load, read, read_source};
pub use update::Update;

use crate::io::diagnostic::{Diagnostic, Location};
use crate::io::source::Source;
use dot::Document;
use label::{Kind, Label};
use tokens::Mistake;

/// A dumped graph, with the graphs inside it.
#[derive(Clone, Debug)]
pub struct Dump {
    file: String,
    nodes: Vec<Node>,
    /// The nodes of each graph, in an order of creation that gives it its edges and its list of sinks.
    graphs: Vec<Vec<usize>>,
    top: usize,
    is_from_hip: bool,
    /// The allocations that it both makes and frees.
    freed_memory: Vec<std::ops::Range<u64>>,
}

#[derive(Clone, Debug)]
struct Node {
    /// Its name in the dump, such as `graph_1_node_0`.
    id: String,
    line: usize,
    kind: Kind,
    walk_position: Option<u64>,
    after: Vec<Edge>,
    /// The graph of a child node, or the bodies of a conditional one.
    inner: Vec<usize>,
}

#[derive(Clone, Debug)]
struct Edge {
    from: usize,
    /// Its place in the list of dependencies.
    position: Option<u32>,
}

impl Dump {
    /// Reads a plain or verbose dump of either vendor.
    pub fn read(source: &Source) -> Result<Self, Diagnostic> {
        let dump = dot::parse(&source.text).and_then(|document| Self::new(source, &document));
        dump.map_err(|(line, message)| {
            let help = "give the file as cudaGraphDebugDotPrint or hipGraphDebugDotPrint wrote it";
            Diagnostic::error(message)
                .code("dump")
                .label(Location { file: source.name.clone(), line }, "")
                .note("help", help.to_owned())
        })
    }

    /// How many nodes it has, with those of its children and bodies.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    fn new(source: &Source, document: &Document) -> Result<Self, Mistake> {
        let mut dump = Self {
            file: source.name.clone(),
            nodes: Vec::new(),
            graphs: vec![Vec::new(); document.clusters.len()],
            top: 0,
            freed_memory: Vec::new(),
            // Only HIP puts no space after the label of a graph.
            is_from_hip: source.text.contains("\"graph[style"),
        };
        let places = dump.read_nodes(document)?;
        dump.read_edges(document, &places)?;
        dump.top = dump.find_top()?;
        dump.freed_memory = dump.find_freed_memory();
        for graph in 0..dump.graphs.len() {
            dump.graphs[graph] = dump.creation_order(&dump.graphs[graph])?;
        }
        Ok(dump)
    }

    /// Returns the graph and the index of each node of the document.
    fn read_nodes(&mut self, document: &Document) -> Result<Vec<(usize, usize)>, Mistake> {
        let names = document.clusters.iter().map(|name| name.trim_start_matches("cluster_"));
        let graphs: HashMap<&str, usize> = names.zip(0..).collect();
        if document.nodes.iter().any(|node| node.cluster.is_none()) {
            self.graphs.push(Vec::new());
        }
        // Graphviz writes nodes in another order, but their names number them as they were created.
        let number = |name: &str| name.rsplit_once("_node_")?.1.parse::<u64>().ok();
        let mut order: Vec<usize> = (0..document.nodes.len()).collect();
        order.sort_by_cached_key(|&it| {
            (document.nodes[it].cluster, number(document.nodes[it].name))
        });
        let mut places = vec![(0, 0); order.len()];
        for place in order {
            let dot::Node { name, line, cluster, ref attributes } = document.nodes[place];
            let Some(text) = attributes.label.as_deref().filter(|&text| text != "\\N") else {
                return Err((
                    line,
                    format!("there is no node `{name}` with a label to give its type"),
                ));
            };
            let label = Label::new(text, attributes.shape.as_deref().unwrap_or_default());
            let kind = label.kind().map_err(|what| (line, format!("cannot read the {what}")))?;
            let has_graphs =
                matches!(kind.node_type(), Some(NodeType::Child | NodeType::Conditional));
            let inner = label.graphs().filter(|_| has_graphs).map(|name| {
                let missing =
                    || (line, format!("the dump lacks `graph_{name}`, which is in this node"));
                graphs.get(name).copied().ok_or_else(missing)
            });
            let inner = inner.collect::<Result<_, _>>()?;
            let graph = cluster.unwrap_or(document.clusters.len());
            places[place] = (graph, self.nodes.len());
            self.graphs[graph].push(self.nodes.len());
            let (id, walk_position) = (name.to_owned(), label.walk_position());
            self.nodes.push(Node { id, line, kind, walk_position, after: Vec::new(), inner });
        }
        Ok(places)
    }

    fn read_edges(
        &mut self,
        document: &Document,
        places: &[(usize, usize)],
    ) -> Result<(), Mistake> {
        let mut seen = HashSet::new();
        for &dot::Edge { line, from, to, position } in &document.edges {
            let ((graph, from), (other_graph, to)) = (places[from], places[to]);
            if graph != other_graph || !seen.insert((from, to)) {
                return Err((line, "this edge leads into another graph, or is there twice".into()));
            }
            self.nodes[to].after.push(Edge { from, position });
        }
        self.nodes.iter_mut().for_each(|node| node.after.sort_by_key(|edge| edge.position));
        Ok(())
    }

    fn find_freed_memory(&self) -> Vec<std::ops::Range<u64>> {
        let kinds = || self.nodes.iter().map(|node| &node.kind);
        let frees = kinds().filter_map(|kind| match kind {
            Kind::Free { address } => *address,
            _ => None,
        });
        let freed: HashSet<u64> = frees.collect();
        let ranges = kinds().filter_map(|kind| match *kind {
            Kind::Alloc { size: Some(size), address: Some(start) } if freed.contains(&start) => {
                Some(start..start.saturating_add(size))
            }
            _ => None,
        });
        ranges.collect()
    }

    /// The one graph that is in no node. Every other one is in exactly one, and not too deep.
    fn find_top(&self) -> Result<usize, Mistake> {
        let mut is_inner = vec![false; self.graphs.len()];
        for node in &self.nodes {
            if node.inner.iter().any(|&graph| std::mem::replace(&mut is_inner[graph], true)) {
                return Err((node.line, "the graph of this node is in another node too".into()));
            }
        }
        let tops: Vec<usize> = (0..self.graphs.len()).filter(|&graph| !is_inner[graph]).collect();
        let [top] = tops[..] else {
            let count = tops.len();
            let why =
                if count == 0 && !is_inner.is_empty() { ": a graph contains itself" } else { "" };
            return Err((1, format!("a dump has one top-level graph, and this has {count}{why}")));
        };
        let (mut level, mut reached) = (vec![top], 0);
        for _ in 0..=limits::NESTING {
            reached += level.len();
            let nodes = level.iter().flat_map(|&graph| &self.graphs[graph]);
            level = nodes.flat_map(|&node| self.nodes[node].inner.clone()).collect();
        }
        if reached < self.graphs.len() {
            let limit = limits::NESTING;
            return Err((
                1,
                format!("graphs contain themselves, or nest past the limit of {limit}"),
            ));
        }
        Ok(top)
    }

    /// The dump's order, except that dependencies come first and that sinks are listed as in CUDA.
    fn creation_order(&self, nodes: &[usize]) -> Result<Vec<usize>, Mistake> {
        let mut successors: HashMap<usize, Vec<usize>> = HashMap::new();
        let mut waiting: HashMap<usize, usize> = HashMap::new();
        for &node in nodes {
            waiting.insert(node, self.nodes[node].after.len());
            for edge in &self.nodes[node].after {
                successors.entry(edge.from).or_default().push(node);
            }
        }
        // A graph lists its newest sink first, so each must be created before the one ahead of it.
        let mut sinks = self.sinks(nodes);
        if sinks.iter().all(|&sink| self.nodes[sink].walk_position.is_some()) {
            sinks.sort_by_key(|&sink| Reverse(self.nodes[sink].walk_position));
        }
        for pair in sinks.windows(2) {
            successors.entry(pair[0]).or_default().push(pair[1]);
            *waiting.entry(pair[1]).or_default() += 1;
        }

        let roots = nodes.iter().copied().filter(|node| waiting[node] == 0);
        let (mut ready, mut order) = (roots.map(Reverse).collect::<BinaryHeap<_>>(), Vec::new());
        while let Some(Reverse(node)) = ready.pop() {
            order.push(node);
            for &next in successors.get(&node).into_iter().flatten() {
                let count = waiting.entry(next).or_default();
                *count -= 1;
                ready.extend((*count == 0).then_some(Reverse(next)));
            }
        }
        match nodes.iter().find(|node| waiting[node] > 0) {
            Some(&node) => Err((self.nodes[node].line, "this node is on or behind a cycle".into())),
            None => Ok(order),
        }
    }

    /// Those of the `nodes` of one graph that have no successor.
    fn sinks(&self, nodes: &[usize]) -> Vec<usize> {
        let edges = nodes.iter().flat_map(|&node| &self.nodes[node].after);
        let sources: HashSet<usize> = edges.map(|edge| edge.from).collect();
        nodes.iter().copied().filter(|node| !sources.contains(node)).collect()
    }

    /// The numbers of the dependencies of a node, in order.
    fn dependencies(&self, node: &Node) -> String {
        const MOST: usize = 8;
        let edges = node.after.iter().take(MOST).map(|edge| self.nodes[edge.from].number());
        let more = (node.after.len() > MOST).then_some("...");
        format!("[{}]", edges.chain(more).collect::<Vec<_>>().join(", "))
    }

    fn location(&self, node: usize) -> Location {
        Location { file: self.file.clone(), line: self.nodes[node].line }
    }
}

impl Node {
    /// Whether it has several dependencies, in an order that the dump does not give.
    fn hides_order(&self) -> bool {
        self.after.len() > 1 && self.after.iter().any(|edge| edge.position.is_none())
    }

    /// Its number within its graph.
    fn number(&self) -> &str {
        self.id.rsplit('_').next().unwrap_or_default()
    }

    /// The node for a person: `node 3, kernel scale<float>(float*, float)`.
    fn title(&self) -> String {
        let Kind::Kernel { name, .. } = &self.kind else {
            return format!("node {}, {}", self.number(), self.kind.word());
        };
        format!("node {}, kernel `{}`", self.number(), kernel_name::readable(name))
    }
}
