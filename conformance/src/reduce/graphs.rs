//! Edits of the edges of graphs, and of the detours by which they are built.

use std::collections::HashSet;

use graphcts_interp::case::{Action, Case, Dependency, EdgeData};
use graphcts_interp::{Name, Path};

use super::search::{Edit, edit};
use super::steps::{remove, rename};
use super::twins::{Families, twin_nodes};

/// Edits that skip a detour: a clone, an update, or edges that are added late.
pub(super) fn shortcuts(case: &Case) -> Vec<Edit> {
    let mut edits = vec![edit(straighten)];
    for (position, action) in case.actions().enumerate() {
        match action.clone() {
            Action::Clone { graph, from } => edits.push(edit(move |case| {
                let destroys = Action::DestroyGraph { graph: from.clone() };
                case.steps.remove(position);
                case.steps.retain(|step| step.action != destroys);
                rename(case, 0, std::slice::from_ref(&graph), &from);
            })),
            Action::Update { exec, graph: Some(graph), .. } => edits.push(edit(move |case| {
                // The executable graph is made anew from the update, under the old name.
                let made = case
                    .actions()
                    .position(|a| matches!(a, Action::Instantiate { exec: e, .. } if *e == exec));
                let Some(Action::Instantiate { flags, .. }) =
                    made.map(|m| case.steps[m].action.clone())
                else {
                    return;
                };
                let later = case.steps.split_off(position + 1);
                remove(case, made.as_slice());
                case.push(Action::Instantiate { exec: exec.clone(), graph: graph.clone(), flags });
                case.steps.extend(later);
            })),
            _ => {}
        }
    }
    edits
}

/// Gives nodes their edges when they are made, in an order in which they can be.
fn straighten(case: &mut Case) {
    let graphs: HashSet<Path> = case.actions().filter_map(Action::block).cloned().collect();
    graphs.iter().for_each(|graph| straighten_graph(case, graph));
}

fn straighten_graph(case: &mut Case, graph: &Path) {
    let mut nodes: Vec<Action> = Vec::new();
    let mut slots = Vec::new();
    for (position, action) in case.actions().enumerate().filter(|(_, a)| a.block() == Some(graph)) {
        match action {
            Action::AddNode { .. } => nodes.push(action.clone()),
            Action::AddEdges { edges, .. } | Action::RemoveEdges { edges, .. } => {
                for edge in edges {
                    let to = nodes.iter_mut().find(|node| node.node_name() == Some(&edge.to));
                    let Some(Action::AddNode { after, .. }) = to else { return };
                    after.retain(|from| from.node != edge.from.node);
                    after.extend(
                        matches!(action, Action::AddEdges { .. }).then(|| edge.from.clone()),
                    );
                }
            }
            _ => continue,
        }
        slots.push(position);
    }
    let (mut made, mut sorted) = (HashSet::new(), Vec::new());
    while !nodes.is_empty() {
        let is_ready = |node: &Action| matches!(node, Action::AddNode { after, .. } if after.iter().all(|from| made.contains(&from.node)));
        let Some(next) = nodes.iter().position(is_ready).map(|next| nodes.remove(next)) else {
            return;
        };
        made.extend(next.node_name().cloned());
        sorted.push(next);
    }
    // The last slots are taken, so that handles and embedded graphs exist by then.
    let (spare, taken) = slots.split_at(slots.len() - sorted.len());
    taken.iter().zip(sorted).for_each(|(&slot, node)| case.steps[slot].action = node);
    for &slot in spare {
        case.steps[slot].action = Action::AddEdges { graph: graph.clone(), edges: Vec::new() };
    }
    case.steps.retain(|s| !matches!(&s.action, Action::AddEdges { graph: g, edges } if g == graph && edges.is_empty()));
}

/// Makes a chain of `graph`, in an order that keeps its edges.
pub(super) fn chain(case: &mut Case, graph: &Path) {
    straighten_graph(case, graph);
    let mut last: Option<Name> = None;
    for step in &mut case.steps {
        if let Action::AddNode { graph: own, node, after, .. } = &mut step.action
            && own == graph
        {
            *after = last.replace(node.clone()).into_iter().map(Dependency::on).collect();
        }
    }
}

/// Edits that cut an edge, make edges plain, or make chains of graphs.
pub(super) fn edges(case: &Case) -> Vec<Edit> {
    fn change(group: Vec<usize>, change: impl Fn(&mut Vec<Dependency>) + 'static) -> Edit {
        edit(move |case| {
            for &position in &group {
                if let Action::AddNode { after, .. } = &mut case.steps[position].action {
                    change(after);
                }
            }
        })
    }
    let plain = |after: &mut Vec<Dependency>| {
        after.iter_mut().for_each(|from| from.data = EdgeData::default())
    };
    let mut edits = vec![change((0..case.steps.len()).collect(), plain)];
    for group in twin_nodes(case) {
        for &position in &group {
            let Action::AddNode { after, .. } = &case.steps[position].action else { continue };
            for (from, steps) in
                after.iter().flat_map(|from| [(from, group.clone()), (from, vec![position])])
            {
                let cut = from.node.clone();
                // A lone root beside a chain is no simpler than the chain.
                if after.len() > 1 || !is_chain(case, position) {
                    edits.push(change(steps, move |after| after.retain(|from| from.node != cut)));
                }
            }
        }
    }
    for (position, action) in case.actions().enumerate() {
        let (Action::AddEdges { edges, .. } | Action::RemoveEdges { edges, .. }) = action else {
            continue;
        };
        edits.extend((0..edges.len()).filter(|_| edges.len() > 1).map(|index| {
            edit(move |case| {
                if let Action::AddEdges { edges, .. } | Action::RemoveEdges { edges, .. } =
                    &mut case.steps[position].action
                {
                    edges.remove(index);
                }
            })
        }));
    }
    let families = Families::new(case);
    let mut by_place: Vec<(Vec<Name>, &Path)> = case
        .actions()
        .filter_map(Action::block)
        .map(|graph| (families.place(graph), graph))
        .collect();
    by_place.sort();
    by_place.dedup();
    for twins in by_place.chunk_by(|a, b| a.0 == b.0) {
        let graphs: Vec<Path> = twins.iter().map(|&(_, graph)| graph.clone()).collect();
        edits.push(edit(move |case| graphs.iter().for_each(|graph| chain(case, graph))));
    }
    edits
}

/// Whether each node of the graph that this step builds follows just the one before it.
fn is_chain(case: &Case, position: usize) -> bool {
    let (graph, mut last) = (case.steps[position].action.block(), None);
    case.actions().filter(|action| action.block() == graph).all(|action| match action {
        Action::AddNode { node, after, .. } => {
            after.iter().map(|from| &from.node).eq(last.replace(node))
        }
        _ => true,
    })
}
