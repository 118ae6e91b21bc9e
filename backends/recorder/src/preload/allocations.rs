//! The program's live allocations. Only those that a node points into ever reach the log.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::journal::Journal;
use super::stack::{self, Activation, Stack};
use super::{thread, watchlist};
use crate::log::{Allocation, AllocationId, Event, Gap, Origin};

struct Live {
    /// Its `stack` is filled in when it is logged.
    allocation: Allocation,
    stack: Stack,
    is_logged: bool,
    /// Whether PyTorch cuts tensors from it, and whether it does so for a private pool.
    has_tensors: bool,
    is_pooled: bool,
}

impl Live {
    fn logged(&mut self, log: &mut Journal) -> AllocationId {
        let id = self.allocation.id;
        if !std::mem::replace(&mut self.is_logged, true) {
            let allocation = Allocation { stack: log.stack(&self.stack), ..self.allocation };
            log.append(Event::Allocated { allocation });
            self.is_pooled.then(|| log.append(Event::Pooled { id }));
        }
        id
    }
}

/// Allocations that do not overlap, by their addresses.
#[derive(Default)]
struct Layer {
    live: BTreeMap<u64, Live>,
    /// The logged ones that were freed, until something takes their place.
    freed: BTreeMap<u64, Allocation>,
}

fn range(allocation: &Allocation) -> Range<u64> {
    allocation.address..allocation.address.saturating_add(allocation.size)
}

impl Layer {
    fn at(&mut self, address: u64) -> Option<&mut Live> {
        let (_, live) = self.live.range_mut(..=address).next_back()?;
        range(&live.allocation).contains(&address).then_some(live)
    }

    fn overlapping(&mut self, wanted: Range<u64>) -> impl Iterator<Item = &mut Live> {
        let before = self.live.range_mut(..wanted.end).rev().map(|(_, live)| live);
        before.take_while(move |it| range(&it.allocation).end > wanted.start)
    }

    fn free(&mut self, address: u64, stack: &Stack, log: &mut Journal) {
        if let Some(Live { allocation, is_logged: true, .. }) = self.live.remove(&address) {
            let stack = log.stack(stack);
            log.append(Event::Freed { id: allocation.id, stack });
            self.freed.insert(address, allocation);
        }
    }

    fn insert(&mut self, mut new: Live, log: &mut Journal) {
        let (wanted, by) = (range(&new.allocation), new.allocation.origin);
        // These were freed in a way that was not seen, such as a reset of the device.
        let stale: Vec<u64> =
            self.overlapping(wanted.clone()).map(|it| it.allocation.address).collect();
        stale.into_iter().for_each(|address| self.free(address, &None, log));
        while let Some((_, &old)) = self.freed.range(..wanted.end).next_back()
            && range(&old).end > wanted.start
        {
            self.freed.remove(&old.address);
            if (old.origin, by) == (Origin::Mapping, Origin::Mapping) && range(&old) == wanted {
                (new.allocation, new.is_logged) = (old, true);
                log.append(Event::Remapped { id: old.id });
            } else {
                let stack = log.stack(&new.stack);
                log.append(Event::Reused { id: old.id, by, stack });
            }
        }
        self.live.insert(wanted.start, new);
    }
}

/// The storage of a tensor that an operator was given.
#[derive(Clone, Copy)]
pub struct Storage {
    /// The object on the heap that describes it.
    pub object: u64,
    pub address: u64,
    pub size: u64,
    /// Whether the memory goes back to an allocator when that object is deleted.
    pub is_owner: bool,
}

#[derive(Default)]
pub struct Allocations {
    last_id: AllocationId,
    driver: Layer,
    tensors: Layer,
    /// Single addresses of pageable memory.
    host: Layer,
    /// The addresses of pinned tensors, by the heap objects that own them.
    pinned_tensors: HashMap<u64, u64>,
    /// The local variables among `host`, by thread, each with the call that it belongs to.
    locals: HashMap<u64, Vec<(u64, Activation)>>,
}

impl Allocations {
    fn layer(&mut self, origin: Origin) -> &mut Layer {
        match origin {
            Origin::Device | Origin::Pinned | Origin::Mapping => &mut self.driver,
            Origin::Tensor | Origin::PinnedTensor => &mut self.tensors,
            Origin::Stack | Origin::Pageable => &mut self.host,
        }
    }

    /// Notes a new allocation, and gives it its number.
    pub fn add(&mut self, allocation: Allocation, stack: Stack, log: &mut Journal) {
        if allocation.address == 0 || allocation.size == 0 {
            return;
        }
        if allocation.origin == Origin::Tensor {
            self.driver.at(allocation.address).into_iter().for_each(|it| it.has_tensors = true);
        }
        self.last_id += 1;
        let allocation = Allocation { id: self.last_id, ..allocation };
        let live =
            Live { allocation, stack, is_logged: false, has_tensors: false, is_pooled: false };
        self.layer(allocation.origin).insert(live, log);
    }

    /// The allocations of the driver that overlap `range`, and whether any of them is logged.
    pub fn of_driver(&mut self, range: Range<u64>) -> (Vec<Allocation>, bool) {
        let is_logged = self.driver.overlapping(range.clone()).any(|it| it.is_logged);
        (self.driver.overlapping(range).map(|it| it.allocation).collect(), is_logged)
    }

    /// Notes a free, unless another thread has been given the address in the meantime.
    pub fn free(&mut self, allocation: &Allocation, stack: &Stack, log: &mut Journal) {
        let layer = self.layer(allocation.origin);
        if layer.at(allocation.address).is_some_and(|it| it.allocation.id == allocation.id) {
            layer.free(allocation.address, stack, log);
        }
    }

    /// Forgets a tensor. One that is logged is returned instead, since its free needs a stack.
    pub fn forget_tensor(&mut self, address: u64) -> Option<Allocation> {
        let live = self.tensors.live.get(&address)?;
        if live.is_logged {
            return Some(live.allocation);
        }
        self.tensors.live.remove(&address);
        None
    }

    /// The heap block that holds an address of the watchlist has been freed.
    pub fn free_on_heap(&mut self, address: u64, stack: &Stack, log: &mut Journal) {
        match self.pinned_tensors.remove(&address) {
            Some(tensor) => self.tensors.free(tensor, stack, log),
            None => self.host.free(address, stack, log),
        }
    }

    pub fn mark_pooled(&mut self, range: Range<u64>, log: &mut Journal) {
        for segment in self.driver.overlapping(range) {
            if !std::mem::replace(&mut segment.is_pooled, true) && segment.is_logged {
                log.append(Event::Pooled { id: segment.allocation.id });
            }
        }
    }

    /// Follows `storage` if it is pinned, since PyTorch reports no frees of pinned blocks.
    pub fn follow_if_pinned(&mut self, storage: Storage, log: &mut Journal) {
        let Storage { object, address, size, is_owner } = storage;
        let segment = self.driver.at(address).map(|it| it.allocation);
        let Some(segment) = segment.filter(|it| it.origin == Origin::Pinned) else { return };
        if !is_owner || self.pinned_tensors.contains_key(&object) {
            return;
        }
        if !watchlist::add(object) {
            return log.gap(Gap::HostFrees);
        }
        self.pinned_tensors.insert(object, address);
        self.add(Allocation { address, size, origin: Origin::PinnedTensor, ..segment }, None, log);
    }

    /// Follows the pageable memory at `address`, which is a local variable if it has an `owner`.
    pub fn follow_pageable(&mut self, address: u64, owner: Option<Activation>, log: &mut Journal) {
        if self.host.at(address).is_some() {
            return;
        }
        match owner {
            Some(call) => self.locals.entry(thread::number()).or_default().push((address, call)),
            None if watchlist::add(address) => {}
            None => log.gap(Gap::HostFrees),
        }
        let origin = if owner.is_some() { Origin::Stack } else { Origin::Pageable };
        self.add(Allocation { address, size: 1, origin, ..Allocation::default() }, None, log);
    }

    pub fn has_locals_of_this_thread(&self) -> bool {
        !self.locals.is_empty() && self.locals.contains_key(&thread::number())
    }

    /// Frees this thread's local variables whose functions are not among its `activations`.
    pub fn free_returned(&mut self, activations: &[Activation], log: &mut Journal) {
        let Some(locals) = self.locals.get_mut(&thread::number()) else { return };
        let returned = locals.extract_if(.., |it| stack::has_returned(it.1, activations));
        returned.for_each(|(address, _)| self.host.free(address, &None, log));
        self.locals.retain(|_, locals| !locals.is_empty());
    }

    pub fn is_of_driver(&mut self, address: u64) -> bool {
        self.driver.at(address).is_some()
    }

    /// Logs the smallest allocation around `address` and the segment around that, if there is one.
    pub fn bind(&mut self, address: u64, log: &mut Journal) -> Option<(Allocation, AllocationId)> {
        let segment = self.driver.at(address);
        if let Some(tensor) = self.tensors.at(address) {
            tensor.logged(log);
            return Some((tensor.allocation, segment.map_or(0, |it| it.logged(log))));
        }
        // Between tensors there is nothing that a kernel could mean.
        let segment = segment.filter(|it| !it.has_tensors)?;
        segment.logged(log);
        Some((segment.allocation, 0))
    }

    pub fn bind_pageable(&mut self, address: u64, log: &mut Journal) -> Option<AllocationId> {
        Some(self.host.at(address)?.logged(log))
    }
}
