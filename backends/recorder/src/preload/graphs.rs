//! Recording the calls that build, instantiate, update and launch graphs.

use super::arguments::Content;
use super::calls::{Hook, Vendor};
use super::work::Unbound;
use super::{companion, driver, driver_log, dump, recorder, stack};
use crate::log::{Event, Gap, Handle, Node, NodeCopy, NodeKind, Work};

/// How deep graphs are followed into each other.
const MOST_DEPTH: usize = 64;

/// The nodes of `graph`, each followed by those inside it.
fn list(vendor: Vendor, graph: Handle, depth: usize) -> Option<Vec<Node>> {
    let mut all = Vec::new();
    for handle in vendor.nodes(graph)? {
        let (kind, inner) = match (vendor.node_type(handle)?, vendor) {
            // HIP has two more types for copies from and to device variables.
            (driver::KERNEL | driver::MEMCPY | driver::MEMSET, _) | (12 | 13, Vendor::Hip) => {
                (NodeKind::Work, Some(Vec::new()))
            }
            (driver::CHILD, _) => (NodeKind::Other, vendor.child_graph(handle).map(|it| vec![it])),
            (driver::CUDA_CONDITIONAL, _) => {
                (NodeKind::Other, recorder::with(|it| it.bodies.get(&handle).cloned())?)
            }
            (..12, _) => (NodeKind::Other, Some(Vec::new())),
            _ => (NodeKind::Unread, Some(Vec::new())),
        };
        let of_inner = |graph| list(vendor, graph, depth.checked_sub(1)?);
        let inner: Option<Vec<_>> = inner.and_then(|it| it.into_iter().map(of_inner).collect());
        all.push(Node { handle, kind: if inner.is_some() { kind } else { NodeKind::Unread } });
        all.extend(inner.into_iter().flatten().flatten());
    }
    Some(all)
}

fn nodes(vendor: Vendor, graph: Handle) -> Vec<Node> {
    vendor.aside(|| list(vendor, graph, MOST_DEPTH)).unwrap_or_else(|| {
        recorder::with(|it| it.gap(Gap::Graph));
        Vec::new()
    })
}

/// Pairs the nodes of two graphs of one shape: as a clone says, or else in the driver's order.
fn pair(vendor: Vendor, [from, to]: [Handle; 2], depth: usize) -> Option<Vec<NodeCopy>> {
    let mut copies = Vec::new();
    for (node, in_order) in vendor.nodes(from)?.into_iter().zip(vendor.nodes(to)?) {
        let copy = vendor.find_in_clone(node, to).unwrap_or(in_order);
        copies.push(NodeCopy { from: node, to: copy });
        if [node, copy].iter().all(|&it| vendor.node_type(it) == Some(driver::CHILD)) {
            let graphs = [vendor.child_graph(node)?, vendor.child_graph(copy)?];
            copies.extend(pair(vendor, graphs, depth.checked_sub(1)?)?);
        }
    }
    Some(copies)
}

pub fn created(graph: Handle) -> Option<()> {
    recorder::with(|it| _ = it.graphs.insert(graph))
}

pub fn cloned(vendor: Vendor, original: Handle, clone: Handle) -> Option<()> {
    created(clone);
    let copies = vendor.aside(|| pair(vendor, [original, clone], MOST_DEPTH))?;
    recorder::with(|it| it.log.append(Event::NodesCopied { exec: 0, copies }))
}

/// The nodes of a graph that is about to be destroyed. A handle that is not known may be a bad one.
pub fn doomed_nodes(vendor: Vendor, graph: Handle) -> Option<Vec<Handle>> {
    recorder::with(|it| it.graphs.remove(&graph))?.then_some(())?;
    Some(nodes(vendor, graph).iter().map(|it| it.handle).collect())
}

pub fn destroyed(nodes: Vec<Handle>) -> Option<()> {
    recorder::with(|it| {
        nodes.iter().for_each(|node| _ = it.bodies.remove(node));
        it.log.append(Event::NodesDestroyed { nodes });
    })
}

/// A node has been given `content`, in `exec` or, if that is zero, in its graph.
pub fn set(hook: &Hook, exec: Handle, node: Handle, content: Content) -> Option<()> {
    let vendor = hook.vendor;
    match content {
        Content::Bodies(bodies) => recorder::with(|it| _ = it.bodies.insert(node, bodies)),
        Content::Child(graph) => {
            let copies = || pair(vendor, [graph, vendor.child_graph(node)?], MOST_DEPTH);
            let copies = vendor.aside(copies)?;
            recorder::with(|it| it.append_change(exec, Event::NodesCopied { exec, copies }))
        }
        _ => {
            let work = Unbound::of_node(hook.name, content);
            recorder::with(|it| {
                let work = work.map_or_else(Work::default, |work| work.bind(it));
                // A loop that only changes numbers in a kernel's arguments adds nothing to the log.
                let hash = it.log.hash(&work);
                if exec == 0
                    || it.settings.entry(exec).or_default().insert(node, hash) != Some(hash)
                {
                    it.append_change(exec, Event::NodeSet { exec, node, work });
                }
            })
        }
    }
}

pub fn instantiated(vendor: Vendor, exec: Handle, graph: Handle) -> Option<()> {
    driver_log::listen(vendor);
    companion::note_gaps();
    let (nodes, dump, stack) =
        (nodes(vendor, graph), dump::logged(vendor, graph, false), stack::here());
    recorder::with(|it| {
        let stack = it.log.stack(&stack);
        it.append_change(exec, Event::Instantiated { exec, nodes, dump, stack });
    })
}

pub fn updated(vendor: Vendor, exec: Handle, graph: Handle) -> Option<()> {
    let nodes = nodes(vendor, graph);
    recorder::with(|it| it.append_change(exec, Event::Updated { exec, nodes }))
}

/// Counts a launch of `exec`, and logs it if its verdict could differ from that of the last one.
pub fn launching(exec: Handle) -> Option<()> {
    let is_news = |it: &recorder::Recorder| it.launched.get(&exec) != Some(&it.log.memory_changes);
    let (mut must_log, has_locals) = recorder::with(|it| {
        it.log.writer.count_launch();
        (is_news(it), it.memory.has_locals_of_this_thread())
    })?;
    if has_locals {
        let activations = stack::activations();
        must_log = recorder::with(|it| {
            it.memory.free_returned(&activations, &mut it.log);
            is_news(it)
        })?;
    }
    let stack = must_log.then(stack::here)?;
    recorder::with(|it| {
        let stack = it.log.stack(&stack);
        it.log.append(Event::Launched { exec, stack });
        it.launched.insert(exec, it.log.memory_changes);
    })
}
