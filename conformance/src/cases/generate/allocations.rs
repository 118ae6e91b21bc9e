//! Alloc and free nodes: lifetimes across launches and graphs.

use graphcts_interp::case::{Action, InstantiateFlags, MAIN_STREAM, Query, Space};
use graphcts_interp::op::{Memset, Op, Region};
use graphcts_interp::{Name, Path};

use super::builder::{Builder, copy};
use super::features::Feature;

/// What twins of a graph with an allocation have in common.
#[derive(Clone, Copy)]
struct Pattern {
    fills_by_copy: bool,
    readers: u32,
    frees: bool,
    in_child: bool,
}

/// What happens between the first launch and the second.
#[derive(Clone, Copy)]
enum Sequel {
    Update,
    FreeInAnotherGraph,
    FreeOnHost,
    InstantiateAnew,
    Nothing,
}

impl Builder {
    pub fn allocations(&mut self) {
        let pattern = Pattern {
            fills_by_copy: self.dice.percent(50),
            readers: self.dice.between(1, 3),
            frees: self.dice.percent(50),
            in_child: self.maybe(Feature::Child, 25),
        };
        let (graph, scratch) = self.graph_with_allocation(pattern);
        let auto_free = self.dice.percent(40);
        let flags =
            if auto_free { InstantiateFlags::AUTO_FREE } else { InstantiateFlags::default() };
        let exec = self.instantiate_with(&graph, flags);
        self.launch(&exec, &MAIN_STREAM);

        use Sequel::*;
        match self.dice.one_of([
            Update,
            Update,
            FreeInAnotherGraph,
            FreeOnHost,
            InstantiateAnew,
            Nothing,
        ]) {
            Update if self.has(Feature::Update) => {
                let (twin, _) = self.graph_with_allocation(pattern);
                if self.maybe(Feature::Refusals, 15) {
                    self.instantiate(&twin);
                }
                // If the update is refused, the old graph runs again and must be able to.
                if !pattern.frees {
                    self.sync();
                    self.push(Action::Release { buffer: scratch.buffer });
                }
                self.update(&exec, &twin);
            }
            FreeInAnotherGraph if !pattern.frees => self.free_in_another_graph(&scratch),
            FreeOnHost if !pattern.frees => {
                self.sync();
                self.push(Action::Release { buffer: scratch.buffer });
            }
            InstantiateAnew => {
                self.push(Action::DestroyExec { exec });
                self.run(&graph);
                return;
            }
            // A relaunch with the allocation still live is refused, unless it is freed by the flag.
            _ => {}
        }
        self.launch(&exec, &MAIN_STREAM);
    }

    fn graph_with_allocation(&mut self, pattern: Pattern) -> (Path, Region) {
        let size = self.dice.one_of([64, 200, 256, 1000]);
        let (scratch, graph) = (self.buffer(size, Space::Graph), self.graph());
        let alloc = self.add(&graph, Op::Alloc { buffer: scratch.buffer.clone() }, &[]);
        let filler = if pattern.fills_by_copy {
            Op::Memcpy(copy(&self.buffer(size, Space::Device), &scratch))
        } else {
            Op::Memset(Memset::bytes(scratch.clone(), self.dice.word() as u8))
        };
        let filled = self.add(&graph, filler, &[&alloc]);
        let stir = self.mix_op(None, &scratch);
        let stirred = self.add(&graph, stir, &[&filled]);
        let read = |index| {
            let out = self.buffer(64, Space::Device);
            let op = if index == 1 {
                Op::Memcpy(copy(&scratch, &out))
            } else {
                self.mix_op(Some(&scratch), &out)
            };
            self.add(&graph, op, &[&stirred])
        };
        let readers: Vec<Name> = (0..pattern.readers).map(read).collect();
        if pattern.frees {
            let after: Vec<&Name> = readers.iter().collect();
            let free =
                self.add(&graph, Op::Free { buffer: scratch.buffer.clone(), offset: 0 }, &after);
            if self.maybe(Feature::Queries, 20) {
                self.query(Query::Parameters { node: graph.join(free) });
            }
        }
        if self.maybe(Feature::Queries, 20) {
            self.query(Query::Parameters { node: graph.join(alloc) });
        }
        if !pattern.in_child {
            return (graph, scratch);
        }
        let parent = self.graph();
        self.add(&parent, Op::Child { graph, moved: true }, &[]);
        (parent, scratch)
    }

    fn free_in_another_graph(&mut self, scratch: &Region) {
        let (graph, out) = (self.graph(), self.buffer(64, Space::Device));
        let read = self.mix_op(Some(scratch), &out);
        let read = self.add(&graph, read, &[]);
        self.add(&graph, Op::Free { buffer: scratch.buffer.clone(), offset: 0 }, &[&read]);
        let exec = self.run(&graph);
        if self.maybe(Feature::Refusals, 30) {
            self.launch(&exec, &MAIN_STREAM);
        }
    }
}
