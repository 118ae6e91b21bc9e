//! Virtual memory, in which addresses and physical memory are managed apart. It refuses what AMD's
//! runtime refuses.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;

use super::error::MemoryError::{self, InUse, InvalidAllocation, InvalidArgument};
use crate::gpu::MOST_GPUS;
use crate::mapping::{self, Mapping, PAGE};
use crate::stop::Access;

/// A piece of a reservation with physical memory behind it.
#[derive(Debug)]
struct View {
    end: u64,
    /// For each GPU.
    readable: [bool; MOST_GPUS],
    writable: [bool; MOST_GPUS],
}

/// Reservations and views are keyed by their first address.
#[derive(Debug, Default)]
pub struct VirtualMemory {
    /// Each with the size that was asked for.
    reservations: BTreeMap<u64, (Mapping, u64)>,
    views: BTreeMap<u64, View>,
    /// Physical memory and its size, by handle.
    physical: BTreeMap<u64, (File, u64)>,
    last_handle: u64,
    physical_bytes: u64,
}

impl VirtualMemory {
    pub fn physical_bytes(&self) -> u64 {
        self.physical_bytes
    }

    pub fn reserve(&mut self, size: u64, hint: u64) -> Result<u64, MemoryError> {
        if size == 0 {
            return Err(InvalidArgument);
        }
        let mapping = Mapping::reserve(size, hint)?;
        let start = mapping.range().start;
        self.reservations.insert(start, (mapping, size));
        Ok(start)
    }

    pub fn unreserve(&mut self, start: u64, size: u64) -> Result<(), MemoryError> {
        let (mapping, reserved) = self.reservations.get(&start).ok_or(InvalidAllocation)?;
        if size != *reserved {
            return Err(InvalidArgument);
        }
        if self.is_partly_mapped(&mapping.range()) {
            return Err(InUse);
        }
        self.reservations.remove(&start);
        Ok(())
    }

    pub(super) fn create_physical(&mut self, size: u64) -> Result<u64, MemoryError> {
        if size == 0 || !size.is_multiple_of(PAGE) {
            return Err(InvalidArgument);
        }
        let file = mapping::anonymous_file(size)?;
        self.physical_bytes += size;
        self.last_handle += 1;
        self.physical.insert(self.last_handle, (file, size));
        Ok(self.last_handle)
    }

    /// Gives up the handle. Where the memory is mapped, it lives on.
    pub fn release_physical(&mut self, handle: u64) -> Result<(), MemoryError> {
        let (_, size) = self.physical.remove(&handle).ok_or(InvalidAllocation)?;
        self.physical_bytes -= size;
        Ok(())
    }

    /// Puts physical memory behind `range`. No GPU has access until it is granted.
    pub fn map(&mut self, range: Range<u64>, handle: u64) -> Result<(), MemoryError> {
        let reservation = self.reservation_of(&range)?;
        let (file, size) = self.physical.get(&handle).ok_or(InvalidArgument)?;
        if self.is_partly_mapped(&range) || range.end - range.start > *size {
            return Err(InvalidArgument);
        }
        reservation.attach(&range, file)?;
        self.views.insert(
            range.start,
            View { end: range.end, readable: [false; _], writable: [false; _] },
        );
        Ok(())
    }

    /// Undoes exactly one earlier [`VirtualMemory::map`].
    pub fn unmap(&mut self, range: Range<u64>) -> Result<(), MemoryError> {
        if self.views.get(&range.start).ok_or(InvalidAllocation)?.end != range.end {
            return Err(InvalidArgument);
        }
        self.reservation_of(&range)?.detach(&range)?;
        self.views.remove(&range.start);
        Ok(())
    }

    /// Checks that views follow each other without a gap from the start of `range` to its end.
    pub fn require_mapped(&self, range: &Range<u64>) -> Result<(), MemoryError> {
        self.reservation_of(range)?;
        let mut next = range.start;
        while next < range.end {
            next = self.views.get(&next).ok_or(InvalidAllocation)?.end;
        }
        Ok(())
    }

    /// Sets what `gpu` may do with the views that start in `range`.
    pub fn grant(&mut self, gpu: usize, range: Range<u64>, readable: bool, writable: bool) {
        for (_, view) in self.views.range_mut(range) {
            (view.readable[gpu], view.writable[gpu]) = (readable, writable);
        }
    }

    /// The end of the view that holds `address`, if it allows `gpu` this access.
    pub fn reachable_until(&self, gpu: usize, access: Access, address: u64) -> Option<u64> {
        let (_, view) = self.views.range(..=address).next_back()?;
        let is_allowed = if access == Access::Write { view.writable } else { view.readable };
        (address < view.end && is_allowed[gpu]).then_some(view.end)
    }

    fn reservation_of(&self, range: &Range<u64>) -> Result<&Mapping, MemoryError> {
        match self.reservations.range(..=range.start).next_back() {
            Some((start, (mapping, size))) if !range.is_empty() && range.end <= start + size => {
                Ok(mapping)
            }
            _ => Err(InvalidArgument),
        }
    }

    fn is_partly_mapped(&self, range: &Range<u64>) -> bool {
        self.views.range(..range.end).next_back().is_some_and(|(_, view)| view.end > range.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three reserved pages, of which the middle one is mapped to the first of two physical pages.
    fn with_one_view() -> (VirtualMemory, [u64; 4], u64) {
        let mut memory = VirtualMemory::default();
        let start = memory.reserve(3 * PAGE, 0).unwrap();
        let handle = memory.create_physical(2 * PAGE).unwrap();
        let pages = [0, 1, 2, 3].map(|page| start + page * PAGE);
        memory.map(pages[1]..pages[2], handle).unwrap();
        (memory, pages, handle)
    }

    #[test]
    fn nothing_is_mapped_over_a_live_mapping() {
        let (mut memory, [a, b, c, d], handle) = with_one_view();
        for range in [b..c, a..c, b..d] {
            assert_eq!(memory.map(range, handle), Err(InvalidArgument));
        }
        assert_eq!((memory.map(a..b, handle), memory.map(c..d, handle)), (Ok(()), Ok(())));
    }

    #[test]
    fn only_what_was_mapped_is_unmapped() {
        let (mut memory, [a, b, c, d], _) = with_one_view();
        assert_eq!(memory.unmap(a..b), Err(InvalidAllocation));
        assert_eq!(memory.unmap(b..d), Err(InvalidArgument));
        assert_eq!(memory.unmap(b..c), Ok(()));
        assert_eq!(memory.unmap(b..c), Err(InvalidAllocation));
    }

    #[test]
    fn a_reservation_is_freed_whole_and_only_once_it_is_empty() {
        let (mut memory, [a, b, c, _], _) = with_one_view();
        assert_eq!(memory.unreserve(a, 3 * PAGE), Err(InUse));
        memory.unmap(b..c).unwrap();
        assert_eq!(memory.unreserve(a, PAGE), Err(InvalidArgument));
        assert_eq!(memory.unreserve(b, PAGE), Err(InvalidAllocation));
        assert_eq!(memory.unreserve(a, 3 * PAGE), Ok(()));
    }

    #[test]
    fn access_is_set_only_where_all_is_mapped() {
        let (memory, [a, b, c, d], _) = with_one_view();
        assert_eq!(memory.require_mapped(&(b..c)), Ok(()));
        assert_eq!(memory.require_mapped(&(a..c)), Err(InvalidAllocation));
        assert_eq!(memory.require_mapped(&(b..d)), Err(InvalidAllocation));
        assert_eq!(memory.require_mapped(&(b..d + PAGE)), Err(InvalidArgument));
    }

    #[test]
    fn a_mapping_must_fit_its_reservation_and_its_memory() {
        let mut memory = VirtualMemory::default();
        let start = memory.reserve(2 * PAGE, 0).unwrap();
        let [small, large] = [PAGE, 3 * PAGE].map(|size| memory.create_physical(size).unwrap());
        assert_eq!(memory.map(start..start + 2 * PAGE, small), Err(InvalidArgument));
        assert_eq!(memory.map(start..start + 3 * PAGE, large), Err(InvalidArgument));
        assert_eq!(memory.create_physical(PAGE + 1), Err(InvalidArgument));
    }
}
