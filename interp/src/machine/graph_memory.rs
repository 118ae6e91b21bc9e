//! What is sure of a device's counters of graph memory.
//!
//! A runtime keeps memory that was freed for as long as it likes, so a counter is known to be zero
//! only after a trim. Otherwise only a lower bound is known.

use super::{Machine, outside_model};
use crate::case::Counter;
use crate::checks::Stop;
use crate::graph::Graph;
use crate::op::Op;
use crate::rules::Rule;

/// By [`Counter`].
#[derive(Debug, Default)]
pub(super) struct GraphMemory {
    may_be_above_zero: [bool; 4],
    /// The largest allocation that was launched since each high mark was reset.
    largest: [u32; 4],
}

impl Machine {
    /// Notes that `graph` is launched, or else uploaded. Either may map its allocations.
    pub(super) fn note_graph_memory(&mut self, graph: &Graph, is_launched: bool) {
        if self.objects.allocations.is_empty() {
            return;
        }
        graph.visit(&mut |node| {
            let Op::Alloc { buffer } = node.op() else { return };
            self.graph_memory.may_be_above_zero = [true; 4];
            let size = self.objects.declared_buffer(buffer).map_or(0, |it| it.size);
            for largest in self.graph_memory.largest.iter_mut().filter(|_| is_launched) {
                *largest = size.max(*largest);
            }
        });
    }

    /// The bytes of the live allocations that alloc nodes have made.
    fn live_graph_bytes(&mut self) -> Result<u32, Stop> {
        let objects = &mut self.objects;
        objects.device.budget.accesses(objects.allocations.live().count())?;
        let sizes =
            objects.allocations.live_in_graphs().map(|it| Ok(objects.declared_buffer(it)?.size));
        sizes.sum()
    }

    pub(super) fn trim(&mut self) -> Result<(), Stop> {
        if self.objects.device.is_idle() && self.live_graph_bytes()? == 0 {
            for counter in [Counter::Used, Counter::Reserved] {
                self.graph_memory.may_be_above_zero[counter as usize] = false;
            }
        }
        self.checks.allow(Rule::AllocCounters)
    }

    pub(super) fn reset_counter(&mut self, counter: Counter) -> Result<(), Stop> {
        self.checks.require(Rule::AllocResetCounter, counter.is_high_mark())?;
        let GraphMemory { may_be_above_zero, largest } = &mut self.graph_memory;
        may_be_above_zero[counter as usize] = may_be_above_zero[Counter::Used as usize];
        largest[counter as usize] = 0;
        self.checks.allow(Rule::AllocResetCounter)
    }

    /// What `query graph-memory` answers.
    pub(super) fn has_graph_memory(&mut self, counter: Counter, bytes: u32) -> Result<bool, Stop> {
        self.checks.allow(Rule::AllocCounters)?;
        if !self.graph_memory.may_be_above_zero[counter as usize] {
            return Ok(bytes == 0);
        }
        let largest =
            if counter.is_high_mark() { self.graph_memory.largest[counter as usize] } else { 0 };
        if self.objects.device.is_idle() && bytes <= self.live_graph_bytes()?.max(largest) {
            return Ok(true);
        }
        Err(outside_model(format!("`{counter}` depends on how much memory the runtime keeps"))
            .help("sync first, and ask for no more than is allocated, or free it all and `trim`"))
    }
}
