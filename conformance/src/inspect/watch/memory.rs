//! What has become of the allocations that graphs point into, and the findings about them.

use std::collections::{BTreeMap, HashMap};

use graphcts_recorder::log::{Allocation, AllocationId, Evidence, Origin, Pointer, StackId, Work};

use super::draft::{Draft, Drafts, Key};
use super::finding::{Grade, Kind};
use super::stacks::Tables;

pub struct Life {
    pub allocation: Allocation,
    pub is_pooled: bool,
    pub freed: Option<StackId>,
    pub reused: Option<(Origin, StackId)>,
}

#[derive(Default)]
pub struct Memory {
    pub lives: HashMap<AllocationId, Life>,
    live_tensors: BTreeMap<u64, Allocation>,
    /// How many events could have changed the verdict on a launch.
    pub changes: u64,
    /// Whether some of PyTorch's pools may have gone unreported.
    pub lacks_pools: bool,
}

/// A node at a launch.
pub struct Use<'a> {
    pub work: &'a Work,
    /// `captured`, or how else the node got its work.
    pub how: &'static str,
    pub launch: StackId,
    /// The newest allocation that its graph points into.
    pub newest: AllocationId,
    /// The best grade that is possible, given what is known of the graph.
    pub best: Grade,
}

pub fn grade(evidence: Evidence) -> Grade {
    match evidence {
        Evidence::Operand | Evidence::Parameter | Evidence::OperatorArgument => Grade::Error,
        Evidence::InStruct => Grade::Suspect,
        Evidence::Leftover => Grade::Note,
    }
}

pub fn subject(work: &Work) -> u64 {
    if work.kernel == 0 { work.call } else { work.kernel }
}

pub fn describe(Allocation { origin, size, .. }: Allocation) -> String {
    match origin {
        Origin::Device => format!("a device allocation of {size} bytes"),
        Origin::Pinned => format!("a pinned allocation of {size} bytes"),
        Origin::Mapping => format!("a mapping of {size} bytes"),
        Origin::Tensor => format!("a tensor's block of {size} bytes"),
        Origin::PinnedTensor => format!("a pinned tensor of {size} bytes"),
        Origin::Stack => "a local variable".to_owned(),
        Origin::Pageable => "pageable host memory".to_owned(),
    }
}

/// How a node comes to use the address of `pointer`.
fn how_used(tables: &Tables, work: &Work, pointer: &Pointer) -> String {
    let (title, address) = (tables.title(work), pointer.address);
    let place = format!("parameter {} of {title}", pointer.parameter.saturating_add(1));
    match pointer.evidence {
        Evidence::Operand => format!("{title} was given the address {address:#x}"),
        Evidence::Parameter => format!("{place} is the address {address:#x}"),
        Evidence::OperatorArgument => {
            format!(
                "{place} holds the address {address:#x}, and the operator was given that tensor"
            )
        }
        Evidence::InStruct => {
            format!(
                "{place} is a struct that holds the address {address:#x}, perhaps only in padding"
            )
        }
        Evidence::Leftover => format!(
            "{place} holds the address {address:#x}, probably in padding, since the operator was not given that tensor"
        ),
    }
}

impl Memory {
    pub fn allocate(&mut self, allocation: Allocation) {
        if allocation.origin == Origin::Tensor {
            self.live_tensors.insert(allocation.address, allocation);
            self.changes += 1;
        }
        let life = Life { allocation, is_pooled: false, freed: None, reused: None };
        self.lives.insert(allocation.id, life);
    }

    pub fn change(&mut self, id: AllocationId, change: impl FnOnce(&mut Life)) {
        let Some(life) = self.lives.get_mut(&id) else { return };
        change(life);
        self.changes += 1;
        let address = life.allocation.address;
        if life.freed.is_some() && self.live_tensors.get(&address).is_some_and(|it| it.id == id) {
            self.live_tensors.remove(&address);
        }
    }

    /// Reports what is wrong with the memory of one node.
    pub fn check(&self, node: &Use, tables: &Tables, drafts: &mut Drafts) {
        for pointer in &node.work.pointers {
            let Some(life) = self.lives.get(&pointer.allocation) else { continue };
            let (segment, Allocation { origin, during_capture, .. }) =
                (self.lives.get(&pointer.segment), life.allocation);
            // PyTorch keeps the blocks of a capture for the graph, even after their tensors die.
            let is_pooled = segment.is_some_and(|it| it.is_pooled)
                || (during_capture && matches!(origin, Origin::Tensor | Origin::PinnedTensor));
            let released = segment.filter(|it| it.freed.is_some());
            if released.is_some() || (life.freed.is_some() && !is_pooled) {
                self.report_freed(node, pointer, (life, released), tables, drafts);
            } else if life.freed.is_some() && grade(pointer.evidence) == Grade::Error {
                self.report_overlap(node, life, tables, drafts);
            } else if matches!(origin, Origin::Stack | Origin::Pageable) {
                report_pageable(node, pointer, life, tables, drafts);
            }
        }
    }

    /// `released` is the segment around a tensor, if that has gone back to the driver.
    fn report_freed(
        &self,
        node: &Use,
        pointer: &Pointer,
        (life, released): (&Life, Option<&Life>),
        tables: &Tables,
        drafts: &mut Drafts,
    ) {
        let (Allocation { id, origin, stack, .. }, work) = (life.allocation, node.work);
        let reused = life.reused.or(released.and_then(|it| it.reused));
        // A program may unmap memory and map it again on purpose, to keep the addresses in its graphs.
        let is_remapped = released.unwrap_or(life).allocation.origin == Origin::Mapping
            && released.unwrap_or(life).reused.is_some_and(|(by, _)| by == Origin::Mapping)
            && (origin == Origin::Mapping || life.freed.is_none());
        let may_be_pooled = self.lacks_pools && origin == Origin::Tensor && released.is_none();
        let doubt = if is_remapped || may_be_pooled { Grade::Suspect } else { Grade::Error };
        let grade = grade(pointer.evidence).max(node.best).max(doubt);
        let is_on_host = !matches!(origin, Origin::Device | Origin::Mapping | Origin::Tensor);
        let kind = if is_on_host { Kind::HostMemoryGone } else { Kind::FreedMemory };
        let stacks = [work.stack, stack, life.freed.unwrap_or(0)];
        drafts.add(Key::new(kind, grade, subject(work), stacks), id, || {
            let fate = match (origin, reused) {
                (Origin::Stack, _) => "of a function that has returned",
                (_, Some(_)) => "that was freed and given out again",
                _ if released.is_some() => "whose memory has gone back to the driver",
                _ => "that was freed",
            };
            let verb = if grade == Grade::Error { "uses" } else { "may use" };
            let mut places = vec![("allocated", stack), (node.how, work.stack)];
            // PyTorch does not report pinned blocks, so this may be an earlier tensor of the block.
            if let (Origin::PinnedTensor, Some(block)) = (origin, self.lives.get(&pointer.segment)) {
                places[0] = ("first pinned", block.allocation.stack);
            }
            places.extend(life.freed.map(|it| ("freed", it)));
            places.extend(released.and_then(|it| it.freed).map(|it| ("released", it)));
            places.extend(reused.map(|(_, it)| ("reused", it)));
            places.push(("replayed", node.launch));
            Draft {
                title: format!("a graph {verb} {} {fate}", describe(life.allocation)),
                details: vec![how_used(tables, work, pointer)],
                places,
                help: match origin {
                    Origin::Tensor | Origin::PinnedTensor => {
                        "keep a reference to the tensor for as long as the graph is replayed, and give it new values with copy_()"
                    }
                    Origin::Stack | Origin::Pageable => {
                        "a graph keeps the address and not the bytes, so copy from a pinned buffer that outlives it"
                    }
                    _ => "keep the memory until the last launch, or update the graph to point elsewhere first",
                },
            }
        });
    }

    /// Reports a scratch block of a graph that a later capture has made into a lasting tensor.
    fn report_overlap(&self, node: &Use, life: &Life, tables: &Tables, drafts: &mut Drafts) {
        let Allocation { address, size, .. } = life.allocation;
        let last = self.live_tensors.range(..address.saturating_add(size)).next_back();
        let Some((_, other)) = last else { return };
        if other.address.saturating_add(other.size) <= address || other.id <= node.newest {
            return;
        }
        let key = Key::new(Kind::PoolOverlap, Grade::Note, 0, [other.stack, 0, 0]);
        drafts.add(key, other.id, || Draft {
            title: "a graph's scratch memory is a live tensor of a later graph in the same pool"
                .into(),
            details: vec![format!("{} uses {}", tables.title(node.work), describe(*other))],
            places: vec![
                (node.how, node.work.stack),
                ("reused", other.stack),
                ("replayed", node.launch),
            ],
            help: "read or clone a graph's outputs before you replay another graph of its pool",
        });
    }
}

fn report_pageable(
    node: &Use,
    pointer: &Pointer,
    life: &Life,
    tables: &Tables,
    drafts: &mut Drafts,
) {
    let (work, kind) = (node.work, Kind::PageableCopy);
    let key = Key::new(kind, Grade::Note, subject(work), [work.stack, 0, 0]);
    drafts.add(key, life.allocation.id, || Draft {
        title: format!("each launch of a graph copies from or to {}", describe(life.allocation)),
        details: vec![how_used(tables, work, pointer)],
        places: vec![(node.how, work.stack), ("replayed", node.launch)],
        help: "keep that memory alive for as long as the graph is launched",
    });
}
