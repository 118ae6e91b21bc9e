//! The built-in shapes, at any size.
//!
//! Their nodes repeat a kernel, a 64-byte memset, a kernel and a 64-byte copy. Each writes bytes of
//! its own, so no shape races and every node shows in the result.

use std::ops::Range;
use std::sync::Arc;

use graphcts_interp::case::{Action, Buffer, Case, Dependency, Initial, InstantiateFlags, Space};
use graphcts_interp::op::{
    Conditional, ConditionalKind, Dim3, Function, Kernel, Memcpy, Memset, Op, Operand, Region,
};
use graphcts_interp::{Name, Path};
use smol_str::format_smolstr;

use super::workload::Workload;

const DATA: Name = Name::new_static("data");
/// The words of that buffer count up from here, clear of every salt.
const FIRST_WORD: u32 = 1 << 30;
const SLOT_BYTES: u32 = 64;
const SMALLEST_BUFFER: u32 = 4096;
/// The chains that run side by side, and the nodes in a layer.
const WIDTH: u32 = 4;
const NESTING: u32 = 8;
const LOOP_ROUNDS: u32 = 4;

graphcts_interp::keywords! {
    /// How the nodes of a timed graph depend on each other.
    #[non_exhaustive]
    pub enum Shape {
        /// Each node follows the one before.
        Chain = "chain",
        /// Four chains side by side.
        Chains = "chains",
        /// No edges.
        Wide = "wide",
        /// One node fans out to all others but the last, which joins them.
        Fan = "fan",
        /// Layers of four, in which each node has two parents.
        Layers = "layers",
        /// A chain that is spread over up to eight levels of child graphs.
        Nested = "nested",
        /// A chain as the body of a WHILE node that runs four rounds.
        Loop = "loop",
    }
}

impl Shape {
    /// This shape with `nodes` nodes of work, and a twin with other parameters to update it from.
    pub fn workload(self, nodes: u32, salt: u32) -> Workload {
        let mut declarations = Case::new(self.to_string());
        let bytes = nodes.saturating_add(1).saturating_mul(SLOT_BYTES).max(SMALLEST_BUFFER);
        let mut data = Buffer::new(DATA, bytes, Space::Device);
        data.initial = Initial::Ramp(FIRST_WORD);
        declarations.buffers.push(data);
        let (graph, twin) = (Path::root("graph"), Path::root("twin"));
        let first = match self {
            Self::Loop => graph.join("repeat").join("graph-body").join(node_name(0)),
            _ => graph.join(node_name(0)),
        };
        Workload {
            declarations,
            nodes,
            build: self.build(&graph, nodes, salt),
            change: self.build(&twin, nodes, salt.wrapping_add(1)),
            setter: Some((first, Arc::new(work(0, salt.wrapping_add(2))))),
            can_relaunch: true,
            flags: InstantiateFlags::default(),
            graph,
            changed: twin,
        }
    }

    fn build(self, graph: &Path, nodes: u32, salt: u32) -> Vec<Action> {
        let mut draft = Draft { actions: Vec::with_capacity(nodes as usize + 1), salt };
        match self {
            Self::Nested => draft.nested(graph, nodes),
            Self::Loop => draft.looped(graph, nodes),
            _ => {
                draft.create(graph);
                draft.add_work(graph, 0..nodes, self);
            }
        }
        draft.actions
    }

    /// What node number `node` of `count` depends on.
    fn parents(self, node: u32, count: u32) -> Vec<u32> {
        match self {
            Self::Chain | Self::Nested | Self::Loop if node > 0 => vec![node - 1],
            Self::Chains if node >= WIDTH => vec![node - WIDTH],
            Self::Layers if node >= WIDTH => {
                vec![node - WIDTH, (node / WIDTH - 1) * WIDTH + (node + 1) % WIDTH]
            }
            Self::Fan if node > 1 && node + 1 == count => (1..node).collect(),
            Self::Fan if node > 0 => vec![0],
            _ => Vec::new(),
        }
    }
}

fn node_name(node: u32) -> Name {
    format_smolstr!("n{node}")
}

/// The work of a node. The first slot of the buffer belongs to no node: copies read it.
fn work(node: u32, salt: u32) -> Op {
    let offset = (node + 1).saturating_mul(SLOT_BYTES);
    match node % 4 {
        1 => Op::Memset(Memset {
            value: salt,
            element: 4,
            width: SLOT_BYTES / 4,
            ..Memset::bytes(Region::new(DATA, offset, SLOT_BYTES), 0)
        }),
        3 => {
            Op::Memcpy(Memcpy::linear(Operand::at(DATA, 0), Operand::at(DATA, offset), SLOT_BYTES))
        }
        _ => Op::Kernel(kernel(Function::Add, offset, salt)),
    }
}

fn kernel(function: Function, offset: u32, salt: u32) -> Kernel {
    let dst = Some(Region::new(DATA, offset, 4));
    Kernel { function, dst, salt, block: Dim3::line(32), ..Kernel::default() }
}

/// The calls that build one graph.
struct Draft {
    actions: Vec<Action>,
    salt: u32,
}

impl Draft {
    fn create(&mut self, graph: &Path) {
        self.actions.push(Action::CreateGraph { graph: graph[0].clone() });
    }

    fn add(&mut self, graph: &Path, node: Name, op: Op, after: impl IntoIterator<Item = Name>) {
        let (graph, after) = (graph.clone(), after.into_iter().map(Dependency::on).collect());
        self.actions.push(Action::AddNode { graph, node, op: Arc::new(op), after, flaw: None });
    }

    fn add_work(&mut self, graph: &Path, nodes: Range<u32>, shape: Shape) {
        let names: Vec<Name> = nodes.clone().map(node_name).collect();
        for (node, name) in nodes.clone().zip(&names) {
            let parents = shape.parents(node - nodes.start, nodes.end - nodes.start);
            let after = parents.into_iter().map(|parent| names[parent as usize].clone());
            self.add(graph, name.clone(), work(node, self.salt), after);
        }
    }

    fn nested(&mut self, top: &Path, nodes: u32) {
        let per_level = nodes.div_ceil(NESTING).max(1);
        let mut inner = None;
        for level in (0..nodes.div_ceil(per_level)).rev() {
            let graph =
                if level == 0 { top.clone() } else { Path::root(format_smolstr!("{top}{level}")) };
            let end = nodes.min((level + 1) * per_level);
            self.create(&graph);
            self.add_work(&graph, level * per_level..end, Shape::Chain);
            if let Some(child) = inner.replace(graph.clone()) {
                let op = Op::Child { graph: child, moved: false };
                self.add(&graph, "nested".into(), op, [node_name(end - 1)]);
            }
        }
    }

    fn looped(&mut self, graph: &Path, nodes: u32) {
        let (handle, body) = (format_smolstr!("{graph}-again"), format_smolstr!("{graph}-body"));
        self.create(graph);
        self.actions.push(Action::CreateHandle {
            graph: graph.clone(),
            handle: handle.clone(),
            default: Some(1),
        });
        // The rounds are counted in the first word of the buffer.
        let reset = Op::Memset(Memset::bytes(Region::new(DATA, 0, 4), 0));
        self.add(graph, "reset".into(), reset, []);
        let repeat = Conditional {
            kind: ConditionalKind::While,
            handle: handle.clone(),
            bodies: vec![body.clone()],
        };
        self.add(graph, "repeat".into(), Op::Conditional(repeat), ["reset".into()]);

        let body = graph.join("repeat").join(body);
        self.add_work(&body, 0..nodes, Shape::Chain);
        let count = Kernel { handle: Some(handle), ..kernel(Function::Loop, 0, LOOP_ROUNDS) };
        self.add(&body, "count".into(), Op::Kernel(count), nodes.checked_sub(1).map(node_name));
    }
}
