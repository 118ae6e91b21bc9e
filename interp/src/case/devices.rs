//! Which GPU each part of a case belongs to.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Action, Case};
use crate::Name;
use crate::op::Op;

/// The GPUs of a case's objects. Whatever is not listed here belongs to GPU 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Devices {
    /// The GPU that has the memory of each buffer.
    pub buffers: BTreeMap<Name, u32>,
    /// The GPU that each stream was created on.
    pub streams: BTreeMap<Name, u32>,
    /// The GPU that each event was created on.
    pub events: BTreeMap<Name, u32>,
    /// Each GPU that has peer access, and the GPU whose memory it can reach by that.
    pub peers: BTreeSet<(u32, u32)>,
}

impl Devices {
    /// The GPU of a buffer. Host memory counts as that of GPU 0.
    pub fn of_buffer(&self, name: &str) -> u32 {
        self.buffers.get(name).copied().unwrap_or(0)
    }

    /// The GPU of a stream.
    pub fn of_stream(&self, name: &str) -> u32 {
        self.streams.get(name).copied().unwrap_or(0)
    }

    /// The GPU of an event.
    pub fn of_event(&self, name: &str) -> u32 {
        self.events.get(name).copied().unwrap_or(0)
    }

    /// The GPU that a node with these parameters is made for. For a copy between two, it is the later one.
    pub fn of_node(&self, op: &Op) -> u32 {
        match op {
            Op::Kernel(kernel) => kernel.device,
            Op::Memset(memset) => self.of_buffer(&memset.buffer),
            Op::Memcpy(copy) => {
                self.of_buffer(&copy.src.buffer).max(self.of_buffer(&copy.dst.buffer))
            }
            _ => 0,
        }
    }

    /// The GPU that is the current one while a step makes its call.
    pub fn of_step(&self, action: &Action) -> u32 {
        match action.stream() {
            Some(stream) => self.of_stream(stream),
            None => action.op().map_or(0, |op| self.of_node(op)),
        }
    }
}

impl Case {
    /// How many GPUs it needs.
    pub fn device_count(&self) -> u32 {
        let Devices { buffers, streams, events, peers } = &self.devices;
        let declared = [buffers, streams, events].into_iter().flat_map(BTreeMap::values).copied();
        let of_nodes = self.actions().filter_map(Action::op).map(|op| self.devices.of_node(op));
        let all = declared.chain(peers.iter().map(|&(from, to)| from.max(to))).chain(of_nodes);
        all.max().unwrap_or(0).saturating_add(1)
    }
}
