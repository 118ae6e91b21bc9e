//! Work that only the legacy default stream puts in order.

use graphcts_interp::case::{Space, StreamKind};
use graphcts_interp::op::Op;

use super::builder::{Builder, copy};
use super::features::Feature;

impl Builder {
    /// A value is handed from stream to stream, through the legacy one at every other turn.
    pub fn default_streams(&mut self) {
        let [legacy, blocking, per_thread] =
            [StreamKind::Legacy, StreamKind::Blocking, StreamKind::PerThread]
                .map(|kind| self.stream_of(kind));
        let mut value = self.buffer(64, Space::Device);
        let first = self.dice.between(0, 1);
        for turn in first..first + self.dice.between(2, 6) {
            let stream =
                if turn % 2 == 0 { &legacy } else { self.dice.one_of([&blocking, &per_thread]) };
            let next = self.buffer(64, Space::Device);
            let op = match self.maybe(Feature::Memcpy, 25) {
                true => Op::Memcpy(copy(&value, &next)),
                false => self.slow_op(Some(&value), &next),
            };
            if self.dice.percent(50) {
                self.enqueue(stream, op);
            } else {
                let (graph, _) = self.graph_of(op);
                let exec = self.instantiate(&graph);
                self.launch(&exec, stream);
            }
            value = next;
        }
    }
}
