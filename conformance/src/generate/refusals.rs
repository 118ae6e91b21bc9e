//! Calls with one mistake, made on a graph that must still work afterwards.

use graphcts_interp::case::{
    Action, Call, Dependency, Edge, EdgeData, InstantiateFlags, MAIN_STREAM, Query, Space,
};
use graphcts_interp::op::{
    Arguments, Attributes, Conditional, ConditionalKind, Dim3, Flaw, Host, Memcpy, MemoryOp,
    MemoryType, Memset, Op, Operand, Region,
};
use graphcts_interp::{Keyword, Name, Path};

use super::builder::Builder;
use super::features::Feature;

/// A sound graph: `first` before `second`, and `loose` beside them. All three are kernels.
struct Victim {
    graph: Path,
    first: Name,
    second: Name,
    loose: Name,
}

fn edge(from: &Name, to: &Name) -> Edge {
    Edge { from: Dependency::on(from.clone()), to: to.clone() }
}

fn copy(src: &Region, dst: &Region) -> Memcpy {
    Memcpy::linear(Operand::at(src.buffer.clone(), 0), Operand::at(dst.buffer.clone(), 0), 16)
}

impl Builder {
    pub fn refusal(&mut self) {
        let (graph, data) = (self.graph(), self.buffer(64, Space::Device));
        let ops = [self.mix_op(None, &data), self.mix_op(None, &data), self.lone_kernel()];
        let [a, b, c] = ops;
        let first = self.add(&graph, a, &[]);
        let second = self.add(&graph, b, &[&first]);
        let victim = Victim { loose: self.add(&graph, c, &[]), graph, first, second };

        type Mistake = fn(&mut Builder, &Victim);
        let optional: [(Feature, u32, Mistake); 7] = [
            (Feature::Refusals, 4, Self::flawed_node),
            (Feature::Refusals, 4, Self::bad_edge),
            (Feature::Refusals, 2, Self::bad_instantiation),
            (Feature::Child, 2, Self::bad_child),
            (Feature::Conditional, 6, Self::bad_conditional),
            (Feature::Alloc, 6, Self::bad_allocation),
            (Feature::Setters, 3, Self::bad_setter),
        ];
        self.choose((7, Self::bad_parameters as Mistake), &optional)(self, &victim);
        self.query(Query::Topology { graph: victim.graph.clone() });
        self.run(&victim.graph);
    }

    /// Parameters at the edge of what is valid, and mostly past it.
    fn bad_parameters(&mut self, victim: &Victim) {
        let (src, dst) = (self.buffer(256, Space::Device), self.buffer(256, Space::Device));
        let (mut kernel, mut memcpy) = (self.mix(None, &dst), copy(&src, &dst));
        let mut memset = Memset { element: 4, width: 4, ..Memset::bytes(dst.clone(), 7) };
        let choice = self.dice.between(0, 19);
        match choice {
            0 => kernel.grid.0[self.dice.index(3)] = 0,
            1 => kernel.grid = Dim3([1, 65_536, 1]),
            2 => {
                kernel.block =
                    Dim3(self.dice.one_of([[0, 1, 1], [1025, 1, 1], [64, 32, 1], [1, 1, 65]]))
            }
            3 => kernel.shared = self.dice.one_of([49_153, 1 << 20]),
            4 => memcpy.width = 0,
            5 => (memcpy.height, memcpy.dst.pitch, memcpy.src.pitch) = (2, 8, 16),
            6 => memcpy.dst.offset = self.dice.between(241, 255),
            7 => {
                memcpy.src = Operand {
                    memory_type: Some(MemoryType::Device),
                    ..Operand::at(self.buffer(64, Space::Pageable).buffer, 0)
                }
            }
            8 => memset.element = self.dice.one_of([0, 3, 8]),
            9 => memset.height = 0,
            10 => memset.offset = self.dice.between(1, 3),
            11 => (memset.height, memset.pitch) = (2, self.dice.one_of([0, 8, 18])),
            12 => memset.offset = 248,
            13 => memset.buffer = self.buffer(64, Space::Pageable).buffer,
            14 => (memset.element, memset.value) = (self.dice.one_of([1, 2]), 0x12_3456),
            15 | 16 => return self.bad_attribute(victim, choice == 15),
            _ => {}
        }
        let op = match choice {
            0..=3 => Op::Kernel(kernel),
            4..=7 => Op::Memcpy(memcpy),
            8..=14 => Op::Memset(memset),
            17 => Op::Batch(vec![MemoryOp::Write(self.word(&dst, 2, false))]),
            18 => Op::Batch(Vec::new()),
            _ => Op::SemaphoreSignal(Vec::new()),
        };
        self.add(&victim.graph, op, &[&victim.second]);
    }

    fn bad_attribute(&mut self, victim: &Victim, cooperative: bool) {
        let dst = self.buffer(16, Space::Device);
        let mut kernel = self.mix(None, &dst);
        kernel.grid = Dim3::line(if cooperative { 70_000 } else { 16 });
        if cooperative && self.dice.percent(50) {
            (kernel.grid, kernel.arguments) = (Dim3::ONE, Arguments::Packed);
        }
        let node = victim.graph.join(self.add(&victim.graph, Op::Kernel(kernel), &[]));
        let cluster = (!cooperative).then(|| Dim3::line(self.dice.one_of([3, 16])));
        self.push(Action::SetAttributes {
            node,
            attributes: Attributes::new(cooperative, None, cluster),
        });
    }

    fn flawed_node(&mut self, victim: &Victim) {
        let (src, dst) = (self.buffer(64, Space::Device), self.buffer(64, Space::Device));
        let op = match self.dice.between(0, 6) {
            0 | 1 => self.mix_op(None, &dst),
            2 => Op::Memcpy(copy(&src, &dst)),
            3 => Op::Memset(Memset::bytes(dst, 7)),
            4 => Op::Host(Host::default()),
            5 => Op::EventRecord { event: self.event() },
            _ => Op::Batch(vec![MemoryOp::Write(self.word(&dst, 0, false))]),
        };
        let flaw = self.some_flaw(&op);
        self.add_flawed(&victim.graph, op, Vec::new(), flaw);
    }

    fn some_flaw(&mut self, op: &Op) -> Option<Flaw> {
        let possible: Vec<Flaw> =
            Flaw::ALL.iter().copied().filter(|flaw| flaw.rule(op).is_some()).collect();
        self.dice.pick(&possible).copied()
    }

    fn bad_edge(&mut self, Victim { graph, first, second, loose }: &Victim) {
        let with_data = |mut edge: Edge, from_port, kind| {
            edge.from.data = EdgeData { from_port, kind, ..EdgeData::default() };
            edge
        };
        let choice = self.dice.between(0, 6);
        let edges = match choice {
            0 => vec![edge(loose, loose)],
            1 => vec![edge(first, second)],
            2 => vec![edge(first, loose), edge(first, second), edge(second, loose)],
            3 => {
                let (port, kind) = self.dice.one_of([(0, 1), (1, 0), (3, 1), (1, 2)]);
                vec![with_data(edge(first, loose), port, kind)]
            }
            4 => {
                let other = self.graph();
                let mut foreign = edge(&self.add(&other, Op::Empty, &[]), loose);
                foreign.from.foreign = Some(other);
                vec![foreign]
            }
            5 => vec![edge(first, loose)],
            _ => vec![with_data(edge(first, second), 1, 1)],
        };
        let graph = graph.clone();
        self.push(if choice < 5 {
            Action::AddEdges { graph, edges }
        } else {
            Action::RemoveEdges { graph, edges }
        });
    }

    fn bad_instantiation(&mut self, Victim { graph, first, second, loose }: &Victim) {
        if self.dice.percent(30) {
            self.instantiate_with(graph, InstantiateFlags::UNKNOWN);
            return;
        }
        let cycles = [
            vec![edge(second, first)],
            vec![edge(second, loose), edge(loose, second)],
            vec![edge(second, loose), edge(loose, first)],
        ];
        let edges = cycles[self.dice.index(cycles.len())].clone();
        self.push(Action::AddEdges { graph: graph.clone(), edges: edges.clone() });
        self.instantiate(graph);
        self.push(Action::RemoveEdges { graph: graph.clone(), edges });
    }

    fn bad_child(&mut self, victim: &Victim) {
        let (child, work) = (self.graph(), self.lone_kernel());
        self.add(&child, work, &[]);
        let node = self.add(&victim.graph, Op::Child { graph: child, moved: true }, &[]);
        self.misuse_inner_graph(&victim.graph.join(node));
    }

    /// Uses a moved child or a body as if it were a graph of its own.
    fn misuse_inner_graph(&mut self, inner: &Path) {
        let other = self.graph();
        match self.dice.between(0, 4) {
            0 => drop(self.instantiate(inner)),
            1 => self.push(Action::DestroyGraph { graph: inner.clone() }),
            2 => drop(self.add(&other, Op::Child { graph: inner.clone(), moved: false }, &[])),
            choice => {
                let exec = self.instantiate(&other);
                self.push(Action::Update {
                    exec,
                    graph: (choice == 3).then(|| inner.clone()),
                    legacy: false,
                });
            }
        }
    }

    fn bad_conditional(&mut self, victim: &Victim) {
        let graph = self.graph();
        let handle = self.handle(&graph, Some(1));
        let mut conditional = |count| {
            let bodies: Vec<Name> = (0..count).map(|_| self.name("body")).collect();
            Op::Conditional(Conditional {
                kind: ConditionalKind::If,
                handle: handle.clone(),
                bodies,
            })
        };
        let (sound, spare, crowded) = (conditional(1), conditional(1), conditional(3));
        let choice = self.dice.between(0, 11);
        if choice == 0 {
            self.instantiate(&graph);
        } else if choice == 1 {
            self.add(&graph, crowded, &[]);
        } else if choice == 2 {
            let flaw = self.dice.one_of([Flaw::NullContext, Flaw::NullOperand, Flaw::UnknownType]);
            self.add_flawed(&graph, spare.clone(), Vec::new(), Some(flaw));
        }
        let Op::Conditional(Conditional { bodies, .. }) = &sound else { return };
        let node = graph.join(self.add(&graph, sound.clone(), &[]));
        let (body, work) = (node.join(bodies[0].clone()), self.lone_kernel());
        self.add(&body, work, &[]);
        match choice {
            3 => drop(self.add(&graph, spare.clone(), &[])),
            4 => drop(self.add(&body, Op::Host(Host::default()), &[])),
            5 => {
                let (src, dst) = (self.buffer(16, Space::Pageable), self.buffer(16, Space::Device));
                self.add(&body, Op::Memcpy(copy(&src, &dst)), &[]);
            }
            6 => {
                drop(self.add(&victim.graph, Op::Child { graph: graph.clone(), moved: false }, &[]))
            }
            7 => self.clone_of(&graph),
            8 => self.misuse_inner_graph(&body),
            _ => {}
        }
        let exec = self.run(&graph);
        match choice {
            9 => drop(self.instantiate(&graph)),
            10 => self.set(&exec, node, spare),
            _ => {}
        }
    }

    fn clone_of(&mut self, from: &Path) {
        let graph = self.name("clone");
        self.push(Action::Clone { graph, from: from.clone() });
    }

    fn bad_allocation(&mut self, victim: &Victim) {
        let (graph, scratch) = (self.graph(), self.buffer(256, Space::Graph));
        let alloc_of = |region: &Region| Op::Alloc { buffer: region.buffer.clone() };
        let free_of = |region: &Region, offset| Op::Free { buffer: region.buffer.clone(), offset };
        let choice = self.dice.between(0, 10);
        let alloc = self.add(&graph, alloc_of(&scratch), &[]);
        if choice == 0 {
            self.add(&graph, free_of(&scratch, 16), &[&alloc]);
        }
        let free = self.add(&graph, free_of(&scratch, 0), &[&alloc]);
        match choice {
            1 => drop(self.add(&graph, free_of(&scratch, 0), &[&free])),
            2 => drop(self.add(&graph, Op::Memset(Memset::bytes(scratch, 1)), &[&alloc])),
            3 => {
                let empty = self.buffer(0, Space::Graph);
                self.add(&graph, alloc_of(&empty), &[]);
            }
            4 => {
                let plain = self.buffer(64, Space::Device);
                self.add(&graph, free_of(&plain, 0), &[]);
            }
            5 => self.push(Action::RemoveEdges {
                graph: graph.clone(),
                edges: vec![edge(&alloc, &free)],
            }),
            6 => self.clone_of(&graph),
            7 => {
                drop(self.add(&victim.graph, Op::Child { graph: graph.clone(), moved: false }, &[]))
            }
            8 => {
                let (child, other) = (self.graph(), self.buffer(64, Space::Graph));
                let node = self.add(&victim.graph, Op::Child { graph: child, moved: false }, &[]);
                self.add(&victim.graph.join(node), alloc_of(&other), &[]);
            }
            9 => self.push(Action::Release { buffer: scratch.buffer }),
            _ => drop(self.instantiate(&graph)),
        }
        self.run(&graph);
    }

    fn bad_setter(&mut self, victim: &Victim) {
        let (exec, dst) = (self.instantiate(&victim.graph), self.buffer(16, Space::Device));
        let (mut node, mut op, mut flaw) =
            (victim.graph.join(victim.loose.clone()), self.mix_op(None, &dst), None);
        match self.dice.between(0, 2) {
            0 => op = Op::Memset(Memset::bytes(dst, 1)),
            1 => flaw = self.some_flaw(&op),
            _ => {
                let late = self.lone_kernel();
                node = victim.graph.join(self.add(&victim.graph, late, &[]));
            }
        }
        let call = Some(self.dice.one_of([Call::Typed, Call::Generic]));
        self.push(Action::SetExecNode { exec: exec.clone(), node, op: op.into(), call, flaw });
        self.launch(&exec, &MAIN_STREAM);
    }
}
