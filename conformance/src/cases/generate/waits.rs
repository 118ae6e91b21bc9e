//! Order that edges do not give: events between launches, semaphores, and waits on memory.

use graphcts_interp::case::{Action, Initial, MAIN_STREAM, Query, Semaphore, Space};
use graphcts_interp::op::{Comparison, MemoryOp, Op, Region, SemaphoreValue};
use graphcts_interp::{Name, Path};

use super::builder::Builder;
use super::features::Feature;

/// How long the host lets a runtime run past a wait that it should not.
const PAUSE_US: u32 = 150;

/// What records an event, or waits for it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    /// A node that has had the event from the start.
    Node,
    /// A node that a setter gives it to.
    SetNode,
    Stream,
}

impl Builder {
    /// Adds `op` to `graph`, sometimes inside a child, and returns the new node and the path of `op`.
    fn add_maybe_nested(
        &mut self,
        graph: &Path,
        op: Op,
        after: &[&Name],
        nested: bool,
    ) -> (Name, Path) {
        if !nested {
            let node = self.add(graph, op, after);
            return (node.clone(), graph.join(node));
        }
        let child = self.graph();
        let inner = self.add(&child, op, &[]);
        let node = self.add(graph, Op::Child { graph: child, moved: false }, after);
        (node.clone(), graph.join(node).join(inner))
    }

    /// A slow producer on one stream and a consumer on another, ordered by one event.
    pub fn event_handoff(&mut self) {
        let (data, out) = (self.buffer(64, Space::Device), self.buffer(64, Space::Device));
        let (event, other, side) = (self.event(), self.event(), self.new_stream());
        let mut produce = self.mix(None, &data);
        produce.delay_us = 100;
        let (consume, nested) = (self.mix_op(Some(&data), &out), self.maybe(Feature::Child, 30));
        let [producer_way, consumer_way] = self.dice.one_of([
            [Side::Node, Side::Node],
            [Side::Node, Side::Stream],
            [Side::Stream, Side::Node],
            [Side::SetNode, Side::Node],
            [Side::Node, Side::SetNode],
        ]);
        let first_event = |way| if way == Side::SetNode { other.clone() } else { event.clone() };

        let producer = (producer_way != Side::Stream).then(|| {
            let graph = self.graph();
            let work = self.add(&graph, Op::Kernel(produce.clone()), &[]);
            let op = Op::EventRecord { event: first_event(producer_way) };
            let (_, node) = self.add_maybe_nested(&graph, op, &[&work], nested);
            let exec = self.instantiate(&graph);
            if producer_way == Side::SetNode {
                self.set(&exec, node, Op::EventRecord { event: event.clone() });
            }
            exec
        });
        let consumer = (consumer_way != Side::Stream).then(|| {
            let graph = self.graph();
            let op = Op::EventWait { event: first_event(consumer_way) };
            let (wait, node) = self.add_maybe_nested(&graph, op, &[], nested);
            self.add(&graph, consume.clone(), &[&wait]);
            let exec = self.instantiate(&graph);
            if consumer_way == Side::SetNode {
                self.set(&exec, node, Op::EventWait { event: event.clone() });
            }
            exec
        });
        for _ in 0..self.dice.between(1, 2) {
            if let Some(exec) = &producer {
                self.launch(exec, &side);
            } else {
                self.enqueue(&side, Op::Kernel(produce.clone()));
                self.push(Action::Record { stream: side.clone(), event: event.clone() });
            }
            if let Some(exec) = &consumer {
                self.launch(exec, &MAIN_STREAM);
            } else {
                self.wait(&MAIN_STREAM, &event);
                self.enqueue(&MAIN_STREAM, consume.clone());
            }
            self.sync();
        }
    }

    /// A graph in which `wait` comes before a kernel that reads `input`, and `last` after it.
    fn waiting_graph(
        &mut self,
        wait: Op,
        input: &Region,
        last: Option<Op>,
        nested: bool,
    ) -> (Path, Vec<Path>) {
        let (graph, out) = (self.graph(), self.buffer(32, Space::Device));
        let before = self.mix_op(None, &out);
        let before = self.add(&graph, before, &[]);
        let (waited, wait) = self.add_maybe_nested(&graph, wait, &[&before], nested);
        let read = self.mix_op(Some(input), &out);
        let read = self.add(&graph, read, &[&waited]);
        let last = last.map(|op| self.add_maybe_nested(&graph, op, &[&read], nested).1);
        (graph, [wait].into_iter().chain(last).collect())
    }

    /// The host changes `input` while a launch should be blocked, so that passing the wait shows.
    fn change_behind_wait(&mut self, input: &Region) {
        self.push(Action::Pause { microseconds: PAUSE_US });
        let bytes = self.dice.word().to_le_bytes().to_vec();
        self.push(Action::Write { buffer: input.buffer.clone(), offset: 0, bytes });
    }

    pub fn semaphores(&mut self) {
        let mut declare = |initial| {
            let name = self.name("semaphore");
            self.case.semaphores.push(Semaphore { name: name.clone(), initial });
            name
        };
        let (gate, done) = (declare(5), declare(0));
        let entry =
            |semaphore: &Name, value| SemaphoreValue { semaphore: semaphore.clone(), value };
        let (input, nested) = (self.buffer(16, Space::Pinned), self.maybe(Feature::Child, 30));
        let blocks = self.dice.percent(60);
        let wait = Op::SemaphoreWait(vec![entry(&gate, if blocks { 7 } else { 4 })]);
        let signal = |value| Op::SemaphoreSignal(vec![entry(&done, value)]);
        let is_set = self.maybe(Feature::Setters, 40);
        let [first_wait, first_signal] = if is_set {
            [Op::SemaphoreWait(vec![entry(&gate, 1)]), signal(2)]
        } else {
            [wait.clone(), signal(3)]
        };
        let (graph, nodes) = self.waiting_graph(first_wait, &input, Some(first_signal), nested);
        let ops = nodes.iter().cloned().zip([wait.clone(), signal(3)]).filter(|_| is_set).collect();
        let exec = self.instantiate_with_changes(&graph, ops);
        self.launch(&exec, &MAIN_STREAM);
        if blocks {
            self.change_behind_wait(&input);
            let value = self.dice.one_of([7, 9]);
            self.push(Action::Signal { semaphore: gate.clone(), value });
        }
        self.sync();
        self.query(Query::Semaphore { semaphore: done.clone() });

        // A relaunch must raise the semaphore further, whichever changes a runtime accepts.
        if self.maybe(Feature::Update, 50) {
            let longer = Op::SemaphoreWait(vec![entry(&gate, 2), entry(&done, 1)]);
            let wait = if self.dice.percent(30) { longer } else { wait };
            let (twin, _) = self.waiting_graph(wait, &input, Some(signal(8)), nested);
            self.update(&exec, &twin);
        }
        if self.has(Feature::Setters) {
            self.set(&exec, nodes[1].clone(), signal(11));
            self.launch(&exec, &MAIN_STREAM);
            self.sync();
            self.query(Query::Semaphore { semaphore: done });
        }
    }

    /// A batch node that waits for a word which the host writes.
    pub fn memory_wait(&mut self) {
        let (input, flag) = (self.buffer(16, Space::Pinned), self.buffer(8, Space::Pinned));
        let wide = self.dice.percent(40);
        let comparison = self.dice.one_of([
            Comparison::AtLeast,
            Comparison::Equal,
            Comparison::And,
            Comparison::Nor,
        ]);
        if let Some(buffer) = self.case.buffers.last_mut() {
            buffer.initial = Initial::Fill(if comparison == Comparison::Nor { 0xff } else { 0 });
        }
        let word = self.word(&flag, 0, wide);
        let bytes =
            word.releasing_value(comparison).to_le_bytes()[..word.region().size as usize].to_vec();
        let nested = self.maybe(Feature::Child, 30);
        let wait = Op::Batch(vec![MemoryOp::Wait(word, comparison)]);
        let (graph, nodes) = self.waiting_graph(wait.clone(), &input, None, nested);
        let ops = self.maybe(Feature::Setters, 30).then(|| (nodes[0].clone(), wait));
        let exec = self.instantiate_with_changes(&graph, ops.into_iter().collect());
        self.launch(&exec, &MAIN_STREAM);
        self.change_behind_wait(&input);
        self.push(Action::Write { buffer: flag.buffer, offset: 0, bytes });
        if self.dice.percent(40) {
            self.launch(&exec, &MAIN_STREAM);
        }
    }
}
