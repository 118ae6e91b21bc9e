//! The device's page table: which addresses a GPU could reach, and checked access to them.
//!
//! Kernels and copies touch memory only through [`Memory`]. A stray address is therefore a
//! reported page fault and never a crash, even where the host has something mapped.

mod error;
mod mapped;
mod pins;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::gpu::MOST_GPUS;
use crate::mapping::Mapping;
use crate::stop::{Access, Stop};
pub use error::MemoryError;
use mapped::VirtualMemory;
use pins::{Pin, Pins};

/// The size of each GPU's memory, and the limit for pinned host memory.
pub const CAPACITY: u64 = 4 << 30;

/// The kinds of memory that can be allocated. Those on a GPU have its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    HostFine,
    HostKernarg,
    HostCoarse,
    DeviceCoarse(usize),
    DeviceFine(usize),
}

impl Pool {
    pub fn gpu(self) -> Option<usize> {
        match self {
            Self::DeviceCoarse(gpu) | Self::DeviceFine(gpu) => Some(gpu),
            Self::HostFine | Self::HostKernarg | Self::HostCoarse => None,
        }
    }
}

#[derive(Debug)]
struct Allocation {
    mapping: Mapping,
    pool: Pool,
    /// For each GPU.
    is_reachable: [bool; MOST_GPUS],
}

/// Everything that is allocated, pinned, reserved or mapped.
#[derive(Debug, Default)]
pub struct Memory {
    /// By their first address.
    allocations: BTreeMap<u64, Allocation>,
    pins: Pins,
    pub mapped: VirtualMemory,
    /// What the allocations take of each GPU's memory.
    device_bytes: [u64; MOST_GPUS],
    /// The GPU that accesses are made for.
    selected: Cell<usize>,
}

/// The page table of this process's device.
pub fn memory() -> MutexGuard<'static, Memory> {
    static MEMORY: std::sync::LazyLock<Mutex<Memory>> = std::sync::LazyLock::new(Mutex::default);
    MEMORY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Pools and pinning.
impl Memory {
    /// The physical memory behind virtual memory counts against every GPU.
    pub fn available(&self, gpu: usize) -> u64 {
        CAPACITY.saturating_sub(self.device_bytes[gpu] + self.mapped.physical_bytes())
    }

    pub fn allocate(&mut self, pool: Pool, size: u64) -> Result<u64, MemoryError> {
        if size > pool.gpu().map_or(CAPACITY, |gpu| self.available(gpu)) {
            return Err(MemoryError::OutOfResources);
        }
        let mapping = Mapping::reserve(size, 0)?;
        mapping.open()?;
        let Range { start, end } = mapping.range();
        if let Some(gpu) = pool.gpu() {
            self.device_bytes[gpu] += end - start;
        }
        let is_reachable = std::array::from_fn(|gpu| pool.gpu().is_none_or(|own| own == gpu));
        self.allocations.insert(start, Allocation { mapping, pool, is_reachable });
        Ok(start)
    }

    pub fn free(&mut self, start: u64) -> Result<(), MemoryError> {
        let Allocation { mapping, pool, .. } =
            self.allocations.remove(&start).ok_or(MemoryError::InvalidAllocation)?;
        if let Some(gpu) = pool.gpu() {
            self.device_bytes[gpu] -= mapping.range().end - start;
        }
        Ok(())
    }

    /// Lets `gpu` reach the allocation that holds `address`, if there is one.
    pub fn allow(&mut self, gpu: usize, address: u64) {
        if let Some((_, allocation)) = self.allocations.range_mut(..=address).next_back() {
            allocation.is_reachable[gpu] |= allocation.mapping.range().contains(&address);
        }
    }

    fn holding(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.allocations.range(..=address).next_back()?;
        allocation.mapping.range().contains(&address).then_some(allocation)
    }

    pub fn allocation_at(&self, address: u64) -> Option<(Range<u64>, Pool)> {
        self.holding(address).map(|it| (it.mapping.range(), it.pool))
    }

    /// Returns the handle of new physical memory, for [`VirtualMemory::map`].
    pub fn create_physical(&mut self, gpu: usize, size: u64) -> Result<u64, MemoryError> {
        if size > self.available(gpu) {
            return Err(MemoryError::OutOfResources);
        }
        self.mapped.create_physical(size)
    }

    /// Lets the device reach the pages of `bytes`, and returns its address for the first byte.
    ///
    /// # Safety
    /// They must stay mapped until [`Memory::unpin`], for whatever the device is told to do there.
    pub unsafe fn pin(&mut self, bytes: Range<u64>) -> Result<u64, MemoryError> {
        self.pins.pin(bytes)
    }

    pub fn unpin(&mut self, start: u64) {
        self.pins.unpin(start);
    }

    /// The pin that holds this address of the device or of the host.
    pub fn pin_at(&self, address: u64) -> Option<&Pin> {
        self.pins.at_device_address(address).or_else(|| self.pins.at_host_address(address))
    }

    /// The host's address for one of the device's. Only those of pinned memory differ.
    pub fn on_host(&self, address: u64) -> u64 {
        self.pins.at_device_address(address).map_or(address, |pin| pin.on_host_from(address).start)
    }
}

/// Access on behalf of a GPU.
impl Memory {
    /// Makes the accesses from now on for `gpu`.
    pub fn select(&self, gpu: usize) -> &Self {
        self.selected.set(gpu);
        self
    }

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
        if let Some(pin) = self.pins.at_device_address(start) {
            let host = pin.on_host_from(start);
            let room = host.end - host.start;
            let fault = Stop::PageFault { access, address: start + room };
            return if size <= room { Ok(host.start as *mut u8) } else { Err(fault) };
        }
        let mut address = start;
        while address - start < size {
            address = self.reachable_until(access, address)?;
        }
        Ok(start as *mut u8)
    }

    /// The end of the allocation or view that holds `address`.
    fn reachable_until(&self, access: Access, address: u64) -> Result<u64, Stop> {
        let gpu = self.selected.get();
        match self.holding(address) {
            Some(allocation) if allocation.is_reachable[gpu] => Ok(allocation.mapping.range().end),
            Some(_) => Err(Stop::PeerFault { access, address }),
            None => {
                let end = self.mapped.reachable_until(gpu, access, address);
                end.ok_or(Stop::PageFault { access, address })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mapping::PAGE;

    fn fault<T>(access: Access, address: u64) -> Result<T, Stop> {
        Err(Stop::PageFault { access, address })
    }

    #[test]
    fn an_overrun_faults_at_the_first_byte_outside() {
        let mut memory = Memory::default();
        let start = memory.allocate(Pool::DeviceCoarse(0), 100).unwrap();
        assert!(memory.bytes(start, PAGE).is_ok());
        assert_eq!(memory.bytes_mut(start + 8, PAGE), fault(Access::Write, start + PAGE));
        assert_eq!(memory.bytes(start, u64::MAX), fault(Access::Read, start + PAGE));
    }

    #[test]
    fn freed_memory_faults_and_is_available_again() {
        let mut memory = Memory::default();
        let start = memory.allocate(Pool::DeviceCoarse(0), CAPACITY).unwrap();
        assert!(memory.allocate(Pool::DeviceCoarse(0), 1).is_err());
        memory.free(start).unwrap();
        assert_eq!(memory.bytes(start, 1), fault(Access::Read, start));
        assert_eq!(memory.available(0), CAPACITY);
        assert_eq!(memory.free(start), Err(MemoryError::InvalidAllocation));
    }

    #[test]
    fn host_memory_is_reachable_only_while_pinned_and_only_at_its_device_address() {
        let mut memory = Memory::default();
        let host = [7u8; 16];
        let start = host.as_ptr() as u64;
        // SAFETY: `host` outlives the table's use of it, and is only read.
        let [address, again] = [(); 2].map(|()| unsafe { memory.pin(start..start + 16) }.unwrap());
        assert_eq!((again, memory.on_host(address + 3)), (address, start + 3));
        assert_eq!(memory.bytes(start, 16), fault(Access::Read, start));
        let end = (address + 16).next_multiple_of(PAGE);
        assert_eq!(memory.bytes(address, 2 * PAGE), fault(Access::Read, end));
        memory.unpin(start);
        assert_eq!(memory.bytes(address, 16), Ok(&host[..]));
        memory.unpin(start);
        assert_eq!(memory.bytes(address, 16), fault(Access::Read, address));
    }

    #[test]
    fn physical_memory_keeps_its_bytes_from_one_address_to_the_next() {
        let mut memory = Memory::default();
        let first = memory.mapped.reserve(2 * PAGE, 0).unwrap();
        let second = first + PAGE;
        let handle = memory.create_physical(0, PAGE).unwrap();

        memory.mapped.map(first..second, handle).unwrap();
        assert_eq!(memory.bytes(first, 1), fault(Access::Read, first));
        memory.mapped.grant(0, first..second, true, true);
        memory.bytes_mut(first, 2).unwrap().copy_from_slice(&[1, 2]);
        memory.mapped.unmap(first..second).unwrap();
        assert_eq!(memory.bytes(first, 1), fault(Access::Read, first));

        memory.mapped.map(second..second + PAGE, handle).unwrap();
        memory.mapped.grant(0, second..second + PAGE, true, false);
        assert_eq!(memory.number(second, 2), Ok(0x201));
        assert_eq!(memory.bytes_mut(second, 1), fault(Access::Write, second));
        assert_eq!(memory.select(1).number(second, 2), fault(Access::Read, second));
    }

    #[test]
    fn a_gpu_reaches_the_memory_of_the_other_only_where_it_is_allowed_to() {
        let mut memory = Memory::default();
        let [allowed, other] = [(); 2].map(|()| memory.allocate(Pool::DeviceCoarse(1), 8).unwrap());
        let host = memory.allocate(Pool::HostFine, 8).unwrap();
        memory.allow(0, allowed);
        assert!([allowed, host].iter().all(|&address| memory.bytes(address, 8).is_ok()));
        let fault = Stop::PeerFault { access: Access::Read, address: other };
        assert_eq!(memory.bytes(other, 8), Err(fault));
        assert!(memory.select(1).bytes(other, 8).is_ok());
        assert_eq!([0, 1].map(|gpu| memory.available(gpu)), [CAPACITY, CAPACITY - 2 * PAGE]);
    }
}
