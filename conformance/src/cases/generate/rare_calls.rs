//! Small scenarios for the calls that few programs make.

use graphcts_interp::case::{Action, Attribute, MAIN_STREAM, Query, Space, StateCall};
use graphcts_interp::op::{Attributes, Dim3, Function, Kernel, MemoryType, Op, Region};
use graphcts_interp::{Name, Path};

use super::builder::{Builder, copy};
use super::features::Feature;

impl Builder {
    /// A user object that a graph, the host and perhaps a clone hold, and let go of in any order.
    pub fn shared_object(&mut self) {
        let (op, object) = (self.lone_kernel(), self.name("object"));
        let (graph, _) = self.graph_of(op);
        self.push(Action::Retain { graph: graph.clone(), object: object.clone() });
        self.state(StateCall::RetainObject(object.clone()));
        let mut releases = vec![Action::State(StateCall::ReleaseObject(object.clone()))];
        if self.dice.percent(30) {
            let clone = self.name("clone");
            self.push(Action::Clone { graph: clone.clone(), from: graph.clone() });
            releases.push(Action::DestroyGraph { graph: Path::root(clone) });
        }
        releases.push(match self.dice.percent(70) {
            true => Action::ReleaseObject { graph, object: object.clone() },
            false => Action::DestroyGraph { graph },
        });
        self.dice.shuffle(&mut releases);
        for release in releases {
            self.query(Query::Released { object: object.clone(), wait_ms: 1 });
            self.push(release);
        }
        self.query(Query::Released { object, wait_ms: 200 });
    }

    /// Attributes that are copied and read back, and a kernel with more shared memory than usual.
    pub fn function_attributes(&mut self) {
        let (graph, dst) = (self.graph(), self.buffer(36, Space::Device));
        let mut shape = Kernel {
            function: Function::Shape,
            dst: Some(dst),
            grid: Dim3::line(4),
            ..Kernel::default()
        };
        if self.dice.percent(50) {
            shape.shared = self.dice.between(49, 63) << 10;
            self.state(StateCall::AllowShared { function: Function::Shape, bytes: shape.shared });
        }
        let cluster = self.maybe(Feature::Cluster, 50).then_some(Dim3::line(2));
        let (attribute, attributes) = match (cluster, self.dice.percent(70)) {
            (Some(_), _) => (Attribute::Cluster, Attributes::new(false, None, cluster)),
            (None, true) => (Attribute::Cooperative, Attributes::new(true, None, None)),
            (None, false) => (Attribute::Priority, Attributes::new(false, Some(-1), None)),
        };
        let source = Op::Kernel(Kernel { attributes, grid: shape.grid, ..Kernel::default() });
        let source = if self.maybe(Feature::Refusals, 20) { Op::Empty } else { source };
        let [node, from] =
            [Op::Kernel(shape), source].map(|op| graph.join(self.add(&graph, op, &[])));
        if self.dice.percent(70) {
            self.push(Action::CopyAttributes { node: node.clone(), from });
        }
        self.query(Query::Attribute { node, attribute });
        self.run(&graph);
    }

    /// Instantiates `graph`, and gives nodes these operations before that or after it.
    pub fn instantiate_with_changes(&mut self, graph: &Path, changes: Vec<(Path, Op)>) -> Name {
        let (early, late): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|_| self.dice.percent(60));
        for (node, op) in early {
            self.push(Action::SetNode {
                node: node.clone(),
                op: op.into(),
                call: None,
                flaw: None,
            });
            if self.maybe(Feature::Queries, 70) {
                self.query(Query::Parameters { node });
            }
        }
        let exec = self.instantiate(graph);
        late.into_iter().for_each(|(node, op)| self.set(&exec, node, op));
        exec
    }

    /// A copy to or from a device variable that a setter moves to other bytes.
    pub fn changed_symbol_copy(&mut self) {
        let (symbol, plain) = (self.buffer(64, Space::Symbol), self.buffer(64, Space::Device));
        let [src, dst] = if self.dice.percent(50) { [symbol, plain] } else { [plain, symbol] };
        let [old, new] = [(); 2].map(|()| {
            let mut part = |whole: &Region| {
                Region::new(whole.buffer.clone(), 16 * self.dice.between(0, 3), 16)
            };
            Op::Memcpy(copy(&part(&src), &part(&dst)))
        });
        let (graph, node) = self.graph_of(old);
        let exec = self.instantiate_with_changes(&graph, vec![(node, new)]);
        self.launch(&exec, &MAIN_STREAM);
    }

    /// An update that moves one side of a copy with unified addresses to pageable memory.
    pub fn copy_moved_to_pageable(&mut self) {
        let [src, dst, pageable] =
            [Space::Device, Space::Device, Space::Pageable].map(|it| self.buffer(32, it));
        let changed =
            if self.dice.percent(50) { copy(&pageable, &dst) } else { copy(&src, &pageable) };
        let [old, new] = [copy(&src, &dst), changed].map(|mut copy| {
            (copy.src.memory_type, copy.dst.memory_type) =
                (Some(MemoryType::Unified), Some(MemoryType::Unified));
            self.graph_of(Op::Memcpy(copy)).0
        });
        let exec = self.instantiate(&old);
        self.update(&exec, &new);
        self.launch(&exec, &MAIN_STREAM);
    }

    /// A graph that embeds itself, or whose child is replaced before it is instantiated.
    pub fn changed_child(&mut self) {
        let count = self.buffer(16, Space::Device);
        let [old, new, own] = [(); 3].map(|()| self.mix_op(None, &count));
        let (graph, first) = self.graph_of(own);
        let embeds_itself = self.dice.percent(40);
        let child = if embeds_itself { graph.clone() } else { self.graph_of(old).0 };
        let child =
            self.add(&graph, Op::Child { graph: child, moved: false }, first.last().as_slice());
        if !embeds_itself {
            let op = Op::Child { graph: self.graph_of(new).0, moved: false }.into();
            self.push(Action::SetNode { node: graph.join(child), op, call: None, flaw: None });
        }
        let exec = self.run(&graph);
        self.launch(&exec, &MAIN_STREAM);
    }
}
