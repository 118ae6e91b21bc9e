//! The device's page table: which addresses a GPU could reach, and checked access to them.
//!
//! Kernels and copies touch memory only through [`Memory`]. A stray address is therefore a
//! reported page fault and never a crash, even where the host has something mapped.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::mapping::{self, Mapping, PAGE};
use crate::stop::{Access, Stop};

/// The size of the GPU's memory, and the limit for pinned host memory.
pub const CAPACITY: u64 = 4 << 30;

/// The kinds of memory that can be allocated. The numbers are their handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    HostFine = 1,
    HostKernarg,
    HostCoarse,
    DeviceCoarse,
    DeviceFine,
}

impl Pool {
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::DeviceCoarse | Self::DeviceFine)
    }
}

/// A piece of a reservation with physical memory behind it.
#[derive(Debug)]
struct View {
    end: u64,
    readable: bool,
    writable: bool,
}

/// Everything that is allocated, pinned, reserved or mapped. Maps are keyed by start address.
#[derive(Debug, Default)]
pub struct Memory {
    allocations: BTreeMap<u64, (Mapping, Pool)>,
    /// The same bytes may be pinned several times.
    pinned: Vec<Range<u64>>,
    reservations: BTreeMap<u64, Mapping>,
    views: BTreeMap<u64, View>,
    /// Physical memory and its size, by handle.
    physical: BTreeMap<u64, (File, u64)>,
    last_handle: u64,
    device_bytes: u64,
}

/// The page table of this process's device.
pub fn memory() -> MutexGuard<'static, Memory> {
    static MEMORY: std::sync::LazyLock<Mutex<Memory>> = std::sync::LazyLock::new(Mutex::default);
    MEMORY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Pools and pinning.
impl Memory {
    pub fn available(&self) -> u64 {
        CAPACITY.saturating_sub(self.device_bytes)
    }

    pub fn allocate(&mut self, pool: Pool, size: u64) -> io::Result<u64> {
        if size > if pool.is_on_device() { self.available() } else { CAPACITY } {
            return Err(ErrorKind::OutOfMemory.into());
        }
        let mapping = Mapping::reserve(size, 0)?;
        mapping.open()?;
        let Range { start, end } = mapping.range();
        if pool.is_on_device() {
            self.device_bytes += end - start;
        }
        self.allocations.insert(start, (mapping, pool));
        Ok(start)
    }

    pub fn free(&mut self, start: u64) -> io::Result<()> {
        let (mapping, pool) = self.allocations.remove(&start).ok_or(ErrorKind::InvalidInput)?;
        if pool.is_on_device() {
            self.device_bytes -= mapping.range().end - start;
        }
        Ok(())
    }

    pub fn allocation_at(&self, address: u64) -> Option<(Range<u64>, Pool)> {
        let (_, (mapping, pool)) = self.allocations.range(..=address).next_back()?;
        mapping.range().contains(&address).then(|| (mapping.range(), *pool))
    }

    /// Lets the device reach the pages of `bytes`.
    ///
    /// # Safety
    /// They must stay mapped until [`Memory::unpin`], for whatever the device is told to do there.
    pub unsafe fn pin(&mut self, bytes: Range<u64>) {
        self.pinned.push(bytes);
    }

    pub fn unpin(&mut self, start: u64) -> io::Result<()> {
        // Of two pins at one address, either may be meant. Keeping the longer causes no false fault.
        let candidates = self.pinned.iter().enumerate().filter(|(_, pin)| pin.start == start);
        let (index, _) =
            candidates.min_by_key(|(_, pin)| pin.end).ok_or(ErrorKind::InvalidInput)?;
        self.pinned.swap_remove(index);
        Ok(())
    }
}

/// Virtual memory, in which addresses and physical memory are managed apart.
impl Memory {
    pub fn reserve(&mut self, size: u64, hint: u64) -> io::Result<u64> {
        let mapping = Mapping::reserve(size, hint)?;
        let start = mapping.range().start;
        self.reservations.insert(start, mapping);
        Ok(start)
    }

    pub fn unreserve(&mut self, start: u64) -> io::Result<()> {
        let mapping = self.reservations.remove(&start).ok_or(ErrorKind::InvalidInput)?;
        self.remove_views(mapping.range());
        Ok(())
    }

    pub fn create_physical(&mut self, size: u64) -> io::Result<u64> {
        if size > self.available() {
            return Err(ErrorKind::OutOfMemory.into());
        }
        let file = mapping::anonymous_file(size)?;
        self.device_bytes += size;
        self.last_handle += 1;
        self.physical.insert(self.last_handle, (file, size));
        Ok(self.last_handle)
    }

    /// Gives up the handle. Where the memory is mapped, it lives on.
    pub fn release_physical(&mut self, handle: u64) -> io::Result<()> {
        let (_, size) = self.physical.remove(&handle).ok_or(ErrorKind::InvalidInput)?;
        self.device_bytes -= size;
        Ok(())
    }

    /// Puts physical memory behind `range`. The device has no access until it is granted.
    pub fn map(&mut self, range: Range<u64>, handle: u64, offset: u64) -> io::Result<()> {
        let (file, size) = self.physical.get(&handle).ok_or(ErrorKind::InvalidInput)?;
        if range.end.saturating_sub(range.start) > size.saturating_sub(offset) {
            return Err(ErrorKind::InvalidInput.into());
        }
        self.reservation_before(range.start)?.attach(&range, file, offset)?;
        self.remove_views(range.clone());
        self.views.insert(range.start, View { end: range.end, readable: false, writable: false });
        Ok(())
    }

    pub fn unmap(&mut self, range: Range<u64>) -> io::Result<()> {
        self.reservation_before(range.start)?.detach(&range)?;
        self.remove_views(range);
        Ok(())
    }

    pub fn grant(&mut self, range: Range<u64>, readable: bool, writable: bool) -> io::Result<()> {
        if range.is_empty() || !self.views.contains_key(&range.start) {
            return Err(ErrorKind::InvalidInput.into());
        }
        for (_, view) in self.views.range_mut(range) {
            (view.readable, view.writable) = (readable, writable);
        }
        Ok(())
    }

    fn reservation_before(&self, address: u64) -> io::Result<&Mapping> {
        let found = self.reservations.range(..=address).next_back();
        Ok(found.ok_or(ErrorKind::InvalidInput)?.1)
    }

    fn remove_views(&mut self, range: Range<u64>) {
        self.views.retain(|&start, view| view.end <= range.start || range.end <= start);
    }
}

/// Access on behalf of the device.
impl Memory {
    pub fn bytes(&self, address: u64, size: u64) -> Result<&[u8], Stop> {
        let start = self.check(Access::Read, address, size)?;
        // SAFETY: the bytes are mapped, and stay so while the table is borrowed. The host changes
        // them meanwhile only in a program that races with its GPU.
        Ok(unsafe { std::slice::from_raw_parts(start, size as usize) })
    }

    pub fn bytes_mut(&mut self, address: u64, size: u64) -> Result<&mut [u8], Stop> {
        let start = self.check(Access::Write, address, size)?;
        // SAFETY: as in `bytes`; and the exclusive borrow rules out any other slice of ours.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, size as usize) })
    }

    pub fn copy(&mut self, dst: u64, src: u64, size: u64) -> Result<(), Stop> {
        let src = self.check(Access::Read, src, size)?;
        let dst = self.check(Access::Write, dst, size)?;
        // SAFETY: both ranges are mapped, and `copy` allows them to overlap.
        unsafe { std::ptr::copy(src, dst, size as usize) };
        Ok(())
    }

    /// A little-endian number of up to eight bytes.
    pub fn number(&self, address: u64, size: u64) -> Result<u64, Stop> {
        let bytes = self.bytes(address, size)?;
        Ok(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn check(&self, access: Access, start: u64, size: u64) -> Result<*mut u8, Stop> {
        if size == 0 {
            return Ok(std::ptr::dangling_mut());
        }
        let mut address = start;
        while address - start < size {
            let end = self.reachable_until(access, address);
            address = end.ok_or(Stop::PageFault { access, address })?;
        }
        Ok(start as *mut u8)
    }

    /// The end of a reachable range that holds `address`.
    fn reachable_until(&self, access: Access, address: u64) -> Option<u64> {
        if let Some((range, _)) = self.allocation_at(address) {
            return Some(range.end);
        }
        if let Some((_, view)) = self.views.range(..=address).next_back()
            && address < view.end
        {
            let allowed = if access == Access::Write { view.writable } else { view.readable };
            return allowed.then_some(view.end);
        }
        let pages =
            |pin: &Range<u64>| pin.start / PAGE * PAGE..pin.end.div_ceil(PAGE).saturating_mul(PAGE);
        self.pinned.iter().map(pages).find(|pages| pages.contains(&address)).map(|pages| pages.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault<T>(access: Access, address: u64) -> Result<T, Stop> {
        Err(Stop::PageFault { access, address })
    }

    #[test]
    fn an_overrun_faults_at_the_first_byte_outside() {
        let mut memory = Memory::default();
        let start = memory.allocate(Pool::DeviceCoarse, 100).unwrap();
        assert!(memory.bytes(start, PAGE).is_ok());
        assert_eq!(memory.bytes_mut(start + 8, PAGE), fault(Access::Write, start + PAGE));
        assert_eq!(memory.bytes(start, u64::MAX), fault(Access::Read, start + PAGE));
    }

    #[test]
    fn freed_memory_faults_and_is_available_again() {
        let mut memory = Memory::default();
        let start = memory.allocate(Pool::DeviceCoarse, CAPACITY).unwrap();
        assert!(memory.allocate(Pool::DeviceCoarse, 1).is_err());
        memory.free(start).unwrap();
        assert_eq!(memory.bytes(start, 1), fault(Access::Read, start));
        assert_eq!(memory.available(), CAPACITY);
        assert!(memory.free(start).is_err());
    }

    #[test]
    fn host_memory_is_reachable_only_while_pinned() {
        let mut memory = Memory::default();
        let host = [7u8; 16];
        let start = host.as_ptr() as u64;
        assert_eq!(memory.bytes(start, 16), fault(Access::Read, start));
        // SAFETY: `host` outlives the table's use of it, and is only read.
        unsafe { memory.pin(start..start + 16) };
        assert_eq!(memory.bytes(start, 16), Ok(&host[..]));
        memory.unpin(start).unwrap();
        assert_eq!(memory.bytes(start, 16), fault(Access::Read, start));
    }

    #[test]
    fn physical_memory_keeps_its_bytes_from_one_address_to_the_next() {
        let mut memory = Memory::default();
        let first = memory.reserve(2 * PAGE, 0).unwrap();
        let second = first + PAGE;
        let handle = memory.create_physical(PAGE).unwrap();

        memory.map(first..second, handle, 0).unwrap();
        assert_eq!(memory.bytes(first, 1), fault(Access::Read, first));
        memory.grant(first..second, true, true).unwrap();
        memory.bytes_mut(first, 2).unwrap().copy_from_slice(&[1, 2]);
        memory.unmap(first..second).unwrap();
        assert_eq!(memory.bytes(first, 1), fault(Access::Read, first));

        memory.map(second..second + PAGE, handle, 0).unwrap();
        memory.grant(second..second + PAGE, true, false).unwrap();
        assert_eq!(memory.number(second, 2), Ok(0x201));
        assert_eq!(memory.bytes_mut(second, 1), fault(Access::Write, second));
    }

    #[test]
    fn a_mapping_must_fit_its_reservation_and_its_memory() {
        let mut memory = Memory::default();
        let start = memory.reserve(2 * PAGE, 0).unwrap();
        let small = memory.create_physical(PAGE).unwrap();
        let large = memory.create_physical(3 * PAGE).unwrap();
        assert!(memory.map(start..start + 2 * PAGE, small, 0).is_err());
        assert!(memory.map(start..start + 3 * PAGE, large, 0).is_err());
    }
}
