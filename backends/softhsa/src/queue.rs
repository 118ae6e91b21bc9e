//! The ring buffers through which HIP submits AQL packets, and the format of those packets.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::loader::loaded_kernel;
use crate::signal::Signal;
use crate::stop::{Access, Stop};
use crate::work::Dispatch;

const INVALID: u64 = 1;
const KERNEL_DISPATCH: u64 = 2;
const BARRIER_AND: u64 = 3;
const BARRIER_BIT: u64 = 1 << 8;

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
}

impl Queue {
    /// `size` must not be zero.
    pub fn new(lane: usize, kind: u32, size: u32) -> Self {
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
        Some(AqlPacket::decode(words))
    }
}

pub struct AqlPacket {
    pub barrier_bit: bool,
    pub completion: Option<&'static Signal>,
    pub body: Body,
}

pub enum Body {
    Dispatch(Dispatch),
    BarrierAnd(Vec<&'static Signal>),
}

impl AqlPacket {
    fn decode(words: [u64; 8]) -> Result<Self, Stop> {
        let body = match words[0] & 0xff {
            KERNEL_DISPATCH => Body::Dispatch(dispatch(words)?),
            BARRIER_AND => {
                Body::BarrierAnd(words[1..6].iter().copied().filter_map(signal).collect())
            }
            other => return Err(Stop::Gap(format!("packet type {other}"))),
        };
        Ok(Self { barrier_bit: words[0] & BARRIER_BIT != 0, completion: signal(words[7]), body })
    }
}

/// Reads an `hsa_kernel_dispatch_packet_t`.
fn dispatch(words: [u64; 8]) -> Result<Dispatch, Stop> {
    let u16_at = |offset: usize| u32::from((words[offset / 8] >> (offset % 8 * 8)) as u16);
    let u32_at = |offset: usize| (words[offset / 8] >> (offset % 8 * 8)) as u32;
    let [.., kernel_object, kernarg, _, _] = words;
    let fault = Stop::PageFault { access: Access::Execute, address: kernel_object };
    Ok(Dispatch {
        kernel: loaded_kernel(kernel_object).ok_or(fault)?,
        block: [4, 6, 8].map(u16_at),
        grid: [12, 16, 20].map(u32_at),
        shared_bytes: u32_at(28),
        kernarg,
    })
}

fn signal(handle: u64) -> Option<&'static Signal> {
    // SAFETY: HSA requires a handle in a packet to be zero or a signal's, and signals are never
    // freed.
    unsafe { (handle as *const Signal).as_ref() }
}
