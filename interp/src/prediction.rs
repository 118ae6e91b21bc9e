//! What the interpreter says about a case.

use std::ops::Range;

use crate::Name;
use crate::graph::Given;
use crate::op::Op;
use crate::rules::{Coverage, Hazard, Rule};
use crate::trace::{Answer, Callback};

/// The meaning of a case.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Prediction {
    /// One for each step, or `None` if it is skipped because a handle that it needs was never made.
    /// `follow` stops early where the case has no more meaning.
    pub outcomes: Vec<Option<Outcome>>,
    /// One for each sync that succeeds.
    pub sights: Vec<Sight>,
    pub coverage: Coverage,
    pub hazards: Vec<Hazard>,
    /// From this step on, this rule leaves runtimes a choice.
    pub doubt: Option<(usize, Rule)>,
    /// From this step on, the results rest on this rule, which not every vendor promises.
    pub reliance: Option<(usize, Rule)>,
    /// The buffers, by position, that a refused call runs past. Each must end its allocation.
    pub overrun: Vec<usize>,
    /// The graph allocations that are still live at the end.
    pub live: Vec<Name>,
    pub cost: Cost,
}

/// The answer of the reference to one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub answer: Answer,
    /// The rule that refuses the call, or the weakest one that its success rests on.
    pub rule: Rule,
}

/// How much work a case is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// Nodes that are run or copied.
    pub operations: usize,
    /// Bytes that are read and written.
    pub traffic: u64,
    /// Bytes that are read back.
    pub observed: u64,
    pub delay_us: u64,
    /// The nodes of the largest graph, children included.
    pub largest_graph: usize,
}

/// What the host may see after a sync.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sight {
    pub step: usize,
    pub buffers: Vec<BufferSight>,
    /// The host nodes that have been enqueued so far.
    pub callbacks: Vec<CallbackSight>,
}

/// The bytes of one buffer at a sync.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BufferSight {
    pub name: Name,
    pub bytes: Vec<u8>,
    /// Bytes that are uninitialised, or that another stream may still be writing. In order.
    pub ignored: Vec<Range<u32>>,
}

impl BufferSight {
    /// The ranges that are not ignored.
    pub fn known(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = [0].into_iter().chain(self.ignored.iter().map(|range| range.end as usize));
        let ends = self.ignored.iter().map(|range| range.start as usize).chain([self.bytes.len()]);
        starts.zip(ends).map(|(start, end)| start..end)
    }

    /// The offset of the first byte of `actual` that is wrong or missing.
    pub fn first_difference(&self, actual: &[u8]) -> Option<usize> {
        let mut wrong = self.known().filter(|r| actual.get(r.clone()) != self.bytes.get(r.clone()));
        wrong.next()?.find(|&offset| actual.get(offset) != self.bytes.get(offset))
    }

    /// A hash of those bytes of `actual` that are not ignored.
    pub fn digest(&self, actual: &[u8]) -> u64 {
        let parts = self.known().filter_map(|range| actual.get(range));
        parts.filter(|part| !part.is_empty()).flatten().fold(
            0xcbf2_9ce4_8422_2325, // FNV-1a, which does not depend on where the parts are cut.
            |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3),
        )
    }
}

/// A run of a host node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallbackSight {
    pub callback: Callback,
    /// The step that gave the node its parameters.
    pub step: usize,
    /// Whether the host has waited for it. If not, it may or may not have run.
    pub certain: bool,
    /// One bit for itself and for each callback that happens before it, among the first 128.
    pub follows: u128,
}

impl CallbackSight {
    pub(crate) fn new(node: &Given, certain: bool, follows: u128) -> Option<Self> {
        let Op::Host(host) = &*node.op else { return None };
        let callback = Callback { node: node.name.clone(), salt: host.salt };
        Some(Self { callback, step: node.step, certain, follows })
    }
}

/// Who wrote a byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Writer {
    /// A node's name in backticks, or "the host".
    pub description: String,
    /// The step that gave it its parameters.
    pub step: usize,
    /// The step that launched it.
    pub enqueued: usize,
}
