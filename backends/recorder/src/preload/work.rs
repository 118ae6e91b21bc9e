//! Binding the pointers of a kernel, copy or memset to the allocations that are live now.

use std::collections::HashSet;

use super::allocations::Storage;
use super::arguments::{Candidate, Content};
use super::recorder::{self, Recorder};
use super::stack::{self, Activation, Stack};
use super::{heap, operators, peek};
use crate::log::{Allocation, Evidence, Gap, Pointer, Work};

/// All that has to be found out about some work before the recorder's lock is taken.
pub struct Unbound {
    call: &'static str,
    /// It is `None` if the arguments could not be read.
    kernel: Option<String>,
    candidates: Vec<Candidate>,
    stack: Stack,
    storages: Option<Vec<Storage>>,
    /// The operands that are pageable memory, and the calls on this thread's stack if there are any.
    pageable: Vec<u64>,
    activations: Vec<Activation>,
}

impl Unbound {
    pub fn new(call: &'static str, content: Content) -> Option<Self> {
        let (kernel, candidates) = match content {
            Content::Work(kernel, candidates) => (Some(kernel), candidates),
            Content::UnreadKernel => (None, Vec::new()),
            Content::Child(_) | Content::Bodies(_) | Content::Other => return None,
        };
        let (stack, storages) = (stack::here(), operators::storages());
        let (pageable, activations) = Default::default();
        Some(Self { call, kernel, candidates, stack, storages, pageable, activations })
    }

    /// The same for work that becomes a node, whose pageable memory has to stay alive too.
    pub fn of_node(call: &'static str, content: Content) -> Option<Self> {
        let mut work = Self::new(call, content)?;
        let operands = work.candidates.iter().filter(|it| it.evidence == Evidence::Operand);
        work.pageable = operands.map(|it| it.address).collect();
        recorder::with(|it| work.pageable.retain(|&address| !it.memory.is_of_driver(address)));
        // Device variables and the allocations of graphs are not known either, but cannot be read.
        work.pageable.retain(|&address| peek::bytes(address, 1).is_some());
        if !work.pageable.is_empty() {
            work.activations = stack::activations();
        }
        if (!work.pageable.is_empty() || work.storages.is_some()) && !heap::prepare() {
            recorder::with(|it| it.gap(Gap::HostFrees));
        }
        Some(work)
    }

    pub fn bind(&self, Recorder { log, memory, .. }: &mut Recorder) -> Work {
        if self.kernel.is_none() {
            log.gap(Gap::KernelArguments);
        }
        self.storages.iter().flatten().for_each(|&it| memory.follow_if_pinned(it, log));
        memory.free_returned(&self.activations, log);
        for &address in &self.pageable {
            memory.follow_pageable(address, stack::owner(&self.activations, address), log);
        }
        let mut seen = HashSet::new();
        let pointers = self.candidates.iter().filter_map(|candidate| {
            let Candidate { address, evidence, parameter } = *candidate;
            let (allocation, segment, evidence) = match self.pageable.contains(&address) {
                true => (memory.bind_pageable(address, log)?, 0, evidence),
                false => {
                    let (allocation, segment) = memory.bind(address, log)?;
                    (allocation.id, segment, self.weigh(evidence, &allocation))
                }
            };
            let is_new = seen.insert((allocation, segment, evidence));
            is_new.then_some(Pointer { address, allocation, segment, evidence, parameter })
        });
        let pointers = pointers.collect();
        let kernel = log.text(self.kernel.as_deref().unwrap_or_default());
        Work { call: log.text(self.call), kernel, stack: log.stack(&self.stack), pointers }
    }

    /// Sets a word inside a struct against the arguments of the running operator.
    fn weigh(&self, evidence: Evidence, allocation: &Allocation) -> Evidence {
        let is_it = |it: &Storage| it.address.wrapping_sub(allocation.address) < allocation.size;
        match (evidence, &self.storages) {
            (Evidence::InStruct, Some(all)) if all.iter().any(is_it) => Evidence::OperatorArgument,
            (Evidence::InStruct, Some(_)) => Evidence::Leftover,
            _ => evidence,
        }
    }
}
