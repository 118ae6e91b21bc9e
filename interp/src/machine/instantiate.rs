//! Making and destroying executable graphs.

use rustc_hash::{FxHashMap, FxHashSet};

use super::nodes::{is_conditional, is_memory_node};
use super::{Exec, Machine, Pairing};
use crate::case::{InstantiateFlags, MAIN_STREAM, Space};
use crate::checks::Stop;
use crate::graph::{Graph, Node};
use crate::op::{NodeType, Op, World};
use crate::rules::Rule;
use crate::{Name, Path};

/// Where the nodes being checked are.
#[derive(Clone, Copy)]
struct Context {
    in_body: bool,
    for_device_launch: bool,
}

impl Machine {
    pub(super) fn instantiate(
        &mut self,
        name: &Name,
        path: &Path,
        flags: InstantiateFlags,
    ) -> Result<(), Stop> {
        let graph = self.objects.snapshot(path)?;
        let owner = self.objects.owner(path)?;
        self.objects.take_name(name)?;
        if flags.has(InstantiateFlags::UPLOAD) {
            self.check_legacy_use(&MAIN_STREAM)?;
            self.refuse_if_capturing(Rule::CaptureNoLaunch, &MAIN_STREAM)?;
            self.note_graph_memory(&graph, false);
        } else {
            self.check_unsafe_call(Some(Rule::CaptureUnsafeOther))?;
        }
        self.count_copy(&graph, 0)?;
        self.depend_on_edges(&graph);
        self.check_flags(&graph, flags)?;
        self.require_top_level(Rule::InstantiateTopLevel, owner)?;
        let is_exclusive = is_conditional(&graph) || graph.any(is_memory_node);
        if is_exclusive {
            self.checks.require(Rule::InstantiateOnce, !self.is_claimed(&path[0], name))?;
        }
        self.check_launchable(&graph, path, flags)?;

        let source = path[0].clone();
        *self.objects.instances.entry(source.clone()).or_default() += 1;
        let exec = Exec {
            id: self.step,
            graph,
            source,
            claims: None,
            flags,
            launches: Default::default(),
            pairing: Pairing::Exact,
            ambiguous: Vec::new(),
        };
        self.objects.execs.insert(name.clone(), exec);
        self.claim(name, is_exclusive.then(|| &path[0]))?;
        Ok(())
    }

    pub(super) fn destroy_exec(&mut self, name: &Name) -> Result<(), Stop> {
        self.objects.exec(name)?;
        self.check_unsafe_call(Some(Rule::CaptureUnsafeOther))?;
        self.note_change(name, Vec::new)?;
        self.claim(name, None)?;
        if let Some(exec) = self.objects.execs.remove(name) {
            self.objects.instances.entry(exec.source).and_modify(|count| *count -= 1);
        }
        Ok(())
    }

    /// Makes `exec` the only executable graph that `graph` can have, in place of any other graph.
    pub(super) fn claim(&mut self, exec: &Name, graph: Option<&Name>) -> Result<(), Stop> {
        let old = std::mem::replace(&mut self.objects.exec_mut(exec)?.claims, graph.cloned());
        old.iter().for_each(|old| _ = self.objects.claims.remove(old));
        self.objects.claims.extend(graph.map(|graph| (graph.clone(), exec.clone())));
        Ok(())
    }

    /// Whether an executable graph other than `except` keeps `graph` from having another.
    pub(super) fn is_claimed(&self, graph: &Name, except: &Name) -> bool {
        self.objects.claims.get(graph).is_some_and(|exec| exec != except)
    }

    fn check_flags(&mut self, graph: &Graph, flags: InstantiateFlags) -> Result<(), Stop> {
        let are_known = flags.0 < 2 * InstantiateFlags::NODE_PRIORITY.0;
        let device_launch_fits = !flags.has(InstantiateFlags::DEVICE_LAUNCH)
            || (!flags.has(InstantiateFlags::AUTO_FREE) && !graph.is_empty());
        self.checks.require(Rule::InstantiateFlags, are_known && device_launch_fits)?;
        if flags != InstantiateFlags::default() {
            self.checks.allow(Rule::InstantiateOptions)?;
        }
        Ok(())
    }

    /// The rules that a graph must keep before it can run.
    pub(super) fn check_launchable(
        &mut self,
        graph: &Graph,
        path: &Path,
        flags: InstantiateFlags,
    ) -> Result<(), Stop> {
        self.objects.check_no_stale_address(graph)?;
        if !graph.handles.is_empty() {
            let mut used = FxHashSet::default();
            graph.visit(&mut |node| {
                if let Op::Conditional(conditional) = node.op() {
                    used.insert(&conditional.handle);
                }
            });
            self.checks.require(Rule::InstantiateHandlesUsed, used.len() == graph.handles.len())?;
        }
        let for_device_launch = flags.has(InstantiateFlags::DEVICE_LAUNCH);
        self.check_nodes(graph, path, Context { in_body: false, for_device_launch })?;
        self.check_node_devices(graph, path, flags)
    }

    fn check_nodes(&mut self, graph: &Graph, path: &Path, context: Context) -> Result<(), Stop> {
        self.check_acyclic(graph, path, context)?;
        for (_, node) in graph.nodes() {
            self.check_place(node, context)
                .map_err(|stop| stop.at(path.join(node.name.clone())))?;
            for inner in &node.inner {
                let in_body = context.in_body || inner.body.is_some();
                let path = node.inner_path(path, inner);
                self.check_nodes(&inner.graph, &path, Context { in_body, ..context })?;
            }
        }
        Ok(())
    }

    fn check_acyclic(&mut self, graph: &Graph, path: &Path, context: Context) -> Result<(), Stop> {
        let only_points_back = graph
            .nodes()
            .all(|(index, node)| node.dependencies.iter().all(|&(from, _)| from < index));
        let mut stuck = None;
        if !only_points_back {
            let ordered: FxHashSet<usize> = graph.topological_order().into_iter().collect();
            let bridged = if ordered.len() < graph.nodes().count() {
                self.bridge_empty_nodes(graph)?
            } else {
                FxHashSet::default()
            };
            stuck = graph
                .nodes()
                .find(|(index, _)| !ordered.contains(index) && !bridged.contains(index));
        }
        self.checks.require(Rule::InstantiateAcyclic, stuck.is_none()).map_err(|stop| match stuck {
            Some((_, node)) if !context.in_body => stop.at(path.join(node.name.clone())),
            _ => stop,
        })
    }

    /// The empty nodes that driver 580 replaces by edges before it looks for a cycle.
    ///
    /// On random graphs of empty nodes this gave the driver's blamed node in 258 of 265 with one cycle,
    /// and in 378 of all 450. Another blamed node is a difference, and never a failure.
    fn bridge_empty_nodes(&mut self, graph: &Graph) -> Result<FxHashSet<usize>, Stop> {
        // The predecessors and the successors of each node.
        let mut around: FxHashMap<usize, [FxHashSet<usize>; 2]> = FxHashMap::default();
        for (to, node) in graph.nodes() {
            for &(from, _) in &node.dependencies {
                around.entry(to).or_default()[0].insert(from);
                around.entry(from).or_default()[1].insert(to);
            }
        }
        let mut bridged = FxHashSet::default();
        for (index, _) in graph.nodes().filter(|(_, node)| matches!(node.op(), Op::Empty)) {
            let sides = around.get(&index).cloned().unwrap_or_default();
            self.objects.device.budget.edges(sides[0].len() + sides[1].len())?;
            if sides[0].contains(&index) || sides.iter().all(|side| side.len() > 1) {
                continue;
            }
            for (side, other) in [(0, 1), (1, 0)] {
                for &neighbour in &sides[side] {
                    let edges = &mut around.entry(neighbour).or_default()[other];
                    edges.remove(&index);
                    edges.extend(&sides[other]);
                }
            }
            bridged.insert(index);
        }
        Ok(bridged)
    }

    fn check_place(&mut self, node: &Node, context: Context) -> Result<(), Stop> {
        use NodeType::{Child, Conditional, Empty, Kernel, Memcpy, Memset};
        let node_type = node.op().node_type();
        let runs_on_device = matches!(node_type, Kernel | Memcpy | Memset | Child);
        if context.for_device_launch {
            self.checks.require(Rule::InstantiateDeviceNodes, runs_on_device)?;
        }
        if context.in_body {
            let fits = runs_on_device || matches!(node_type, Empty | Conditional);
            self.checks.require(Rule::InstantiateBodyNodes, fits)?;
            if let Op::Memcpy(copy) = node.op() {
                for operand in [&copy.src, &copy.dst] {
                    let space = self.objects.buffer(&operand.buffer)?.space;
                    self.checks.require(Rule::InstantiateBodyPageable, space != Space::Pageable)?;
                }
            }
        }
        Ok(())
    }
}
