//! The buffers that do not exist for the whole of their case.

use std::collections::BTreeSet;

use super::{Action, Buffer, Case, Space};
use crate::Name;
use crate::op::Op;

/// The ordinary buffers that steps allocate or free.
#[derive(Clone, Debug, Default)]
pub struct Lifetimes {
    allocated: BTreeSet<Name>,
    freed: BTreeSet<Name>,
}

impl Lifetimes {
    /// Finds them among the steps of `case`.
    pub fn of(case: &Case) -> Self {
        let mut lifetimes = Self::default();
        for action in case.actions() {
            match action {
                Action::AllocateBuffer { buffer, .. } => lifetimes.allocated.insert(buffer.clone()),
                Action::Release { buffer } => lifetimes.freed.insert(buffer.clone()),
                Action::Enqueue { op, .. } if let Op::Free { buffer, .. } = &**op => {
                    lifetimes.freed.insert(buffer.clone())
                }
                _ => false,
            };
        }
        lifetimes
    }

    /// Whether `buffer` exists when the case starts, with its first contents.
    pub fn exists_at_start(&self, buffer: &Buffer) -> bool {
        buffer.space != Space::Graph && !self.allocated.contains(&buffer.name)
    }

    /// Whether it is an allocation that a step may free. Such a one has no guard bytes around it.
    pub fn is_transient(&self, buffer: &Buffer) -> bool {
        let can_be_freed = matches!(buffer.space, Space::Device | Space::Pinned | Space::Pool);
        !self.exists_at_start(buffer) || (can_be_freed && self.freed.contains(&buffer.name))
    }
}
