//! Edits of the structure of graphs.
//!
//! An update needs two graphs of one shape, so most edits are made to a node and its twins at once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use graphcts_interp::case::{Action, Case, Dependency, EdgeData};
use graphcts_interp::op::{Kernel, Op};
use graphcts_interp::{Name, Path};

use super::search::{Edit, edit};
use super::steps::{paths_mut, remove};

/// Which graphs are meant to have one shape.
#[derive(Default)]
struct Families {
    /// Leads from a graph to an older member of its family.
    elders: HashMap<Name, Name>,
    bodies: HashMap<Name, usize>,
}

impl Families {
    fn new(case: &Case) -> Self {
        let mut families = Self::default();
        for action in case.actions() {
            if let Action::Clone { graph: name, from: graph }
            | Action::Instantiate { exec: name, graph, .. }
            | Action::Update { exec: name, graph: Some(graph), .. } = action
            {
                families.unite(name, graph);
            }
            if let Some(Op::Conditional(conditional)) = action.op().map(AsRef::as_ref) {
                families.bodies.extend(conditional.bodies.iter().cloned().zip(0..));
            }
        }
        // Parents are built after their children, so going backwards settles them first.
        let mut embedded: HashMap<Vec<Name>, Path> = HashMap::new();
        for action in case.actions().rev() {
            let Some(Op::Child { graph: child, .. }) = action.op().map(AsRef::as_ref) else {
                continue;
            };
            let Some(place) = families.place_of(action) else { continue };
            if let Some(name) = embedded.entry(place).or_insert_with(|| child.clone()).first() {
                families.unite(name, child);
            }
        }
        families
    }

    fn eldest(&self, name: &Name) -> Name {
        std::iter::successors(Some(name), |name| self.elders.get(*name))
            .last()
            .unwrap_or(name)
            .clone()
    }

    fn unite(&mut self, name: &Name, graph: &Path) {
        let [other] = &graph[..] else { return };
        let (younger, elder) = (self.eldest(name), self.eldest(other));
        if younger != elder {
            self.elders.insert(younger, elder);
        }
    }

    /// What a path has in common with those of its twins.
    fn place(&self, path: &[Name]) -> Vec<Name> {
        let part = |(depth, name): (usize, &Name)| match self.bodies.get(name) {
            _ if depth == 0 => self.eldest(name),
            Some(number) => smol_str::format_smolstr!("{number}"),
            None => name.clone(),
        };
        path.iter().enumerate().map(part).collect()
    }

    /// The place of the node that a step gives parameters to.
    fn place_of(&self, action: &Action) -> Option<Vec<Name>> {
        match action {
            Action::AddNode { graph, node, .. } => Some(self.place(&graph.join(node.clone()))),
            Action::SetNode { node, .. } | Action::SetExecNode { node, .. } => {
                Some(self.place(node))
            }
            _ => None,
        }
    }
}

/// Pairs nodes in the order of their creation, where twin graphs have no name in common.
fn aliases(case: &Case, families: &Families) -> HashMap<Vec<Name>, Vec<Name>> {
    let mut graphs: BTreeMap<&Path, Vec<Vec<Name>>> = BTreeMap::new();
    for action in case.actions() {
        if let Action::AddNode { graph, .. } = action {
            graphs.entry(graph).or_default().extend(families.place_of(action));
        }
    }
    let (mut firsts, mut aliases) = (HashMap::new(), HashMap::new());
    for (graph, nodes) in &graphs {
        let first: &Vec<_> = firsts.entry(families.place(graph)).or_insert(nodes);
        if !nodes.iter().any(|node| first.contains(node)) {
            aliases.extend(nodes.iter().cloned().zip(first.iter().cloned()));
        }
    }
    aliases
}

/// The steps that add or set each node and its twins, the last node first.
pub(super) fn twin_nodes(case: &Case) -> Vec<Vec<usize>> {
    let families = Families::new(case);
    let aliases = aliases(case, &families);
    let mut groups: HashMap<Vec<Name>, Vec<usize>> = HashMap::new();
    for (position, action) in case.actions().enumerate() {
        if let Some(place) = families.place_of(action) {
            let place = aliases.get(&place).cloned().unwrap_or(place);
            groups.entry(place).or_default().push(position);
        }
    }
    let mut groups: Vec<Vec<usize>> = groups.into_values().collect();
    groups.sort_by(|a, b| b.cmp(a));
    groups
}

/// Makes every step from `first` on that names something at or inside `old` name it at `new`.
fn rename(case: &mut Case, first: usize, old: &[Name], new: &[Name]) {
    let paths = case.steps.iter_mut().skip(first).flat_map(|step| paths_mut(&mut step.action));
    for path in paths.filter(|path| path.starts_with(old)) {
        *path = new.iter().chain(&path[old.len()..]).cloned().collect();
    }
}

/// Edits that skip a detour: a clone, an update, a parent graph, or edges that are added late.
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
    for group in twin_nodes(case) {
        let holders = holders(case, &group);
        edits.extend((!holders.is_empty()).then(|| edit(move |case| hoist(case, &holders))));
    }
    edits
}

/// For each child node among `group`: its graph, its name, and the graph that it embeds.
fn holders(case: &Case, group: &[usize]) -> Vec<(Path, Name, Path)> {
    let holder = |&position: &usize| match &case.steps[position].action {
        Action::AddNode { graph, node, op, .. } => match &**op {
            Op::Child { graph: child, .. } => Some((graph.clone(), node.clone(), child.clone())),
            _ => None,
        },
        _ => None,
    };
    group.iter().filter_map(holder).collect()
}

/// Uses embedded graphs in place of their parents.
fn hoist(case: &mut Case, holders: &[(Path, Name, Path)]) {
    for (parent, node, child) in holders {
        let builds = |action: &Action| {
            action.block() == Some(parent)
                || matches!(action, Action::CreateGraph { graph } if parent[..] == [graph.clone()])
        };
        case.steps.retain(|step| !builds(&step.action));
        rename(case, 0, &parent.join(node.clone()), child);
        rename(case, 0, parent, child);
    }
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
pub(crate) fn chain(case: &mut Case, graph: &Path) {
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

/// Edits that move the nodes of a child or of a body into the graph around it.
pub(super) fn dissolutions(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for group in twin_nodes(case) {
        let bodies = match case.steps[group[0]].action.op().map(AsRef::as_ref) {
            Some(Op::Child { .. }) => 1,
            Some(Op::Conditional(conditional)) => conditional.bodies.len(),
            _ => 0,
        };
        for body in 0..bodies {
            let group = group.clone();
            edits.push(edit(move |case| {
                let holders: Vec<Action> =
                    group.iter().map(|&at| case.steps[at].action.clone()).collect();
                holders.iter().for_each(|holder| dissolve(case, holder, body));
            }));
        }
    }
    edits
}

fn dissolve(case: &mut Case, holder: &Action, body: usize) {
    let Action::AddNode { graph, node, op, after: entry, .. } = holder else { return };
    let own = graph.join(node.clone());
    let (source, inside) = match &**op {
        Op::Child { graph: child, .. } => (child.clone(), own.clone()),
        Op::Conditional(conditional) if body < conditional.bodies.len() => {
            let body = own.join(conditional.bodies[body].clone());
            (body.clone(), body)
        }
        _ => return,
    };
    let moved = |inner: &Name| smol_str::format_smolstr!("{node}-{inner}");
    let (mut nodes, mut names) = (Vec::new(), Vec::new());
    for action in case.actions().filter(|action| action.block() == Some(&source)) {
        let Action::AddNode { node, op, after, flaw, .. } = action else { continue };
        let inner = after.iter().map(|from| Dependency { node: moved(&from.node), ..from.clone() });
        let after = if after.is_empty() { entry.clone() } else { inner.collect() };
        nodes.push(Action::AddNode {
            graph: graph.clone(),
            node: moved(node),
            op: op.clone(),
            after,
            flaw: *flaw,
        });
        names.push(node.clone());
    }
    // The holder stays as a join, so that what followed it still follows them all.
    let after = names.iter().map(|name| Dependency::on(moved(name))).chain(entry.clone()).collect();
    let op = Arc::new(Op::Kernel(Kernel::default()));
    nodes.push(Action::AddNode { graph: graph.clone(), node: node.clone(), op, after, flaw: None });

    case.steps.retain(|step| step.action.block().is_none_or(|block| !block.starts_with(&own)));
    let Some(position) = case.actions().position(|action| action == holder) else { return };
    case.steps.splice(position..=position, nodes.into_iter().map(Into::into));
    for name in names {
        rename(case, position, &inside.join(name.clone()), &graph.join(moved(&name)));
    }
    remove_unused_handles(case);
}

/// Removes the handles that no conditional node has, since a graph with one cannot be instantiated.
pub(super) fn remove_unused_handles(case: &mut Case) {
    let handle = |action: &Action| match action.op().map(AsRef::as_ref) {
        Some(Op::Conditional(conditional)) => Some(conditional.handle.clone()),
        _ => None,
    };
    let used: HashSet<Name> = case.actions().filter_map(handle).collect();
    case.steps.retain(|step| !matches!(&step.action, Action::CreateHandle { handle, .. } if !used.contains(handle)));
}
