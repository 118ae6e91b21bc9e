//! The ring buffers through which HIP submits AQL packets, and the format of those packets.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::gpu::{Gpu, gpu};
use crate::loader::loaded_kernel;
use crate::signal::{Condition, Dependency, Signal};
use crate::stop::{Access, Stop};
use crate::work::Dispatch;

const VENDOR_SPECIFIC: u64 = 0;
const INVALID: u64 = 1;
const KERNEL_DISPATCH: u64 = 2;
const BARRIER_AND: u64 = 3;
const BARRIER_OR: u64 = 5;
const BARRIER_BIT: u64 = 1 << 8;

/// The formats of AMD's vendor-specific packets.
const COMMAND_BUFFER: u64 = 1;
const BARRIER_VALUE: u64 = 2;

pub const MAX_BLOCK_ITEMS: u32 = 1024;
pub const MAX_SHARED_BYTES: u32 = 64 << 10;

#[repr(C, align(64))]
struct Slot([AtomicU64; 8]);

/// Starts with the fields of `hsa_queue_t`, which HIP reads.
#[repr(C)]
pub struct Queue {
    kind: u32,
    features: u32,
    base_address: u64,
    doorbell: &'static Signal,
    size: u32,
    reserved: u32,
    id: u64,
    pub write_index: AtomicU64,
    pub read_index: AtomicU64,
    slots: Box<[Slot]>,
    /// The GPU that runs its packets.
    pub gpu: usize,
}

impl Queue {
    /// `size` must not be zero.
    pub fn new(gpu: usize, lane: usize, kind: u32, size: u32) -> Self {
        const FEATURE_KERNEL_DISPATCH: u32 = 1;
        let empty = |_| Slot([INVALID, 0, 0, 0, 0, 0, 0, 0].map(AtomicU64::new));
        let slots: Box<[Slot]> = (0..size).map(empty).collect();
        Self {
            kind,
            features: FEATURE_KERNEL_DISPATCH,
            base_address: slots.as_ptr() as u64,
            doorbell: Signal::create_doorbell(lane),
            size,
            reserved: 0,
            id: lane as u64,
            write_index: AtomicU64::new(0),
            read_index: AtomicU64::new(0),
            slots,
            gpu,
        }
    }

    pub fn lane(&self) -> usize {
        self.id as usize
    }

    /// Notes that the packets up to `index` are submitted. Threads may ring out of order.
    pub fn ring(&self, index: i64) {
        self.doorbell.value.fetch_max(index, SeqCst);
    }

    /// Takes the next packet out of the ring, if it is submitted and completely written.
    pub fn take(&self) -> Option<Result<AqlPacket, Stop>> {
        let index = self.read_index.load(Relaxed);
        let Slot(slot) = &self.slots[index as usize % self.slots.len()];
        if index as i64 > self.doorbell.load() || slot[0].load(Acquire) & 0xff == INVALID {
            return None;
        }
        let words = slot.each_ref().map(|word| word.load(Relaxed));
        slot[0].store(INVALID, Relaxed);
        self.read_index.store(index + 1, Release);
        Some(AqlPacket::decode(words, gpu()))
    }
}

pub struct AqlPacket {
    pub barrier_bit: bool,
    pub completion: Option<&'static Signal>,
    pub body: Body,
}

pub enum Body {
    Dispatch(Dispatch),
    /// A barrier-AND or barrier-value packet.
    Barrier(Vec<Dependency>),
}

impl AqlPacket {
    fn decode(words: [u64; 8], gpu: &Gpu) -> Result<Self, Stop> {
        let body = match (words[0] & 0xff, words[0] >> 16 & 0xff) {
            (KERNEL_DISPATCH, _) => Body::Dispatch(dispatch(words)?),
            (BARRIER_AND, _) => Body::Barrier(barrier_signals(words)?),
            (BARRIER_OR, _) => {
                barrier_signals(words)?;
                return Err(Stop::Gap("the barrier-OR packet".to_owned()));
            }
            (VENDOR_SPECIFIC, BARRIER_VALUE) if gpu.has_barrier_values => {
                Body::Barrier(barrier_value(words)?.into_iter().collect())
            }
            (VENDOR_SPECIFIC, COMMAND_BUFFER) => {
                return Err(Stop::Gap("the packet that runs a command buffer".to_owned()));
            }
            (VENDOR_SPECIFIC, value) => {
                return Err(Stop::InvalidPacket { field: "vendor format", value });
            }
            // HSA defines no type above 5, and type 4 is for agents that are no GPUs.
            (value, _) => return Err(Stop::InvalidPacket { field: "type", value }),
        };
        Ok(Self { barrier_bit: words[0] & BARRIER_BIT != 0, completion: signal(words[7])?, body })
    }
}

fn barrier_signals(words: [u64; 8]) -> Result<Vec<Dependency>, Stop> {
    let signals = words[1..6].iter().filter_map(|&handle| signal(handle).transpose());
    signals.map(|signal| signal.map(Dependency::on_zero)).collect()
}

/// Reads an `hsa_amd_barrier_value_packet_t`. Without a signal it waits for nothing.
fn barrier_value([_, handle, value, mask, code, ..]: [u64; 8]) -> Result<Option<Dependency>, Stop> {
    let Some(signal) = signal(handle)? else { return Ok(None) };
    let condition = Condition::decode(code as u32, value.cast_signed())
        .ok_or(Stop::InvalidPacket { field: "condition", value: code })?;
    Ok(Some(Dependency { signal, mask: mask.cast_signed(), condition }))
}

/// Reads an `hsa_kernel_dispatch_packet_t`.
fn dispatch(words: [u64; 8]) -> Result<Dispatch, Stop> {
    let u16_at = |offset: usize| u32::from((words[offset / 8] >> (offset % 8 * 8)) as u16);
    let u32_at = |offset: usize| (words[offset / 8] >> (offset % 8 * 8)) as u32;
    let [.., kernel_object, kernarg, _, _] = words;
    let fault = Stop::PageFault { access: Access::Execute, address: kernel_object };
    let kernel = loaded_kernel(kernel_object).ok_or(fault)?;
    let (block, shared_bytes) = ([4, 6, 8].map(u16_at), u32_at(28));
    let items: u64 = block.map(u64::from).iter().product();
    if items > MAX_BLOCK_ITEMS.into() {
        return Err(Stop::InvalidPacket { field: "block size", value: items });
    }
    if shared_bytes > MAX_SHARED_BYTES {
        return Err(Stop::InvalidPacket {
            field: "shared memory size",
            value: shared_bytes.into(),
        });
    }
    Ok(Dispatch { kernel, block, grid: [12, 16, 20].map(u32_at), shared_bytes, kernarg })
}

/// A handle is an address, so one that is neither zero nor a signal's is a page fault.
fn signal(handle: u64) -> Result<Option<&'static Signal>, Stop> {
    let fault = Stop::PageFault { access: Access::Read, address: handle };
    (handle != 0).then(|| Signal::find(handle).ok_or(fault)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::{GFX906, GFX942};

    fn dependencies(words: [u64; 8], gpu: &Gpu) -> Result<Vec<Dependency>, Stop> {
        AqlPacket::decode(words, gpu).map(|packet| match packet.body {
            Body::Barrier(dependencies) => dependencies,
            Body::Dispatch(_) => panic!("a dispatch"),
        })
    }

    #[test]
    fn a_packet_of_an_undefined_type_is_a_fault() {
        for value in [4, 6, 0x40, 0xff] {
            let stop = dependencies([value, 0, 0, 0, 0, 0, 0, 0], &GFX942).err();
            assert_eq!(stop, Some(Stop::InvalidPacket { field: "type", value }));
        }
    }

    #[test]
    fn a_number_that_is_no_signal_is_a_page_fault() {
        let stop = dependencies([BARRIER_AND, 0, 0x40, 0, 0, 0, 0, 0], &GFX906).err();
        assert_eq!(stop, Some(Stop::PageFault { access: Access::Read, address: 0x40 }));
    }

    #[test]
    fn only_an_mi300_waits_for_the_masked_value_of_a_signal() {
        const BELOW: u64 = 2;
        let signal = Signal::create(0x13);
        let words = [BARRIER_VALUE << 16, signal.handle(), 3, 0xf, BELOW, 0, 0, 0];
        let stop = dependencies(words, &GFX906).err();
        assert_eq!(stop, Some(Stop::InvalidPacket { field: "vendor format", value: 2 }));
        let [dependency] = dependencies(words, &GFX942).unwrap()[..] else { panic!() };
        assert!(!dependency.is_met());
        signal.value.store(0x12, SeqCst);
        assert!(dependency.is_met());
    }
}
