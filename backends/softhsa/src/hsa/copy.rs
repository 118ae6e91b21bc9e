//! Copies by the copy engines of a GPU: one towards it, one towards the host, one for the rest.

use super::agent::{CPU, gpu_of, is_agent};
use super::{Out, Status, array, give};
use crate::device::{COPY_ENGINES, device};
use crate::memory::memory;
use crate::signal::{Dependency, Signal};
use crate::work::{Extent, Transfer};

const TO_DEVICE: usize = 0;
const TO_HOST: usize = 1;
const OTHER: usize = COPY_ENGINES - 1;

type Handle = Option<&'static Signal>;

fn engine(dst_agent: u64, src_agent: u64) -> usize {
    match (src_agent == CPU, dst_agent == CPU) {
        (true, false) => TO_DEVICE,
        (false, true) => TO_HOST,
        _ => OTHER,
    }
}

/// The signals of a copy.
struct Signals {
    dependencies: Vec<Dependency>,
    completion: &'static Signal,
}

impl Signals {
    /// `None` if AMD's runtime would refuse them. Unlike a packet, a copy takes no null signal.
    ///
    /// # Safety
    /// Unless `dependencies` is null, it must point to `count` handles.
    unsafe fn new(count: u32, dependencies: *const Handle, completion: Handle) -> Option<Self> {
        if dependencies.is_null() != (count == 0) {
            return None;
        }
        // SAFETY: the caller's promise.
        let handles = unsafe { array(dependencies, count as usize) };
        let dependencies = handles.iter().map(|handle| handle.map(Dependency::on_zero));
        Some(Self { dependencies: dependencies.collect::<Option<_>>()?, completion: completion? })
    }
}

/// `agents` are those of the destination and the source. As in AMD's runtime, the source's GPU does
/// the copy if it has one. A copy of no bytes succeeds, but its completion signal is left as it is.
fn submit(engine: usize, transfer: Transfer, agents: [u64; 2], signals: Option<Signals>) -> Status {
    let has_null = transfer.dst.start == 0 || transfer.src.start == 0;
    let Some(signals) = signals.filter(|_| !has_null) else { return Status::INVALID_ARGUMENT };
    if !agents.into_iter().all(is_agent) {
        return Status::INVALID_AGENT;
    }
    if !transfer.dst.size.contains(&0) {
        let gpu = agents.into_iter().rev().find_map(gpu_of).unwrap_or(0);
        device().copy(gpu, engine, transfer, signals.dependencies, signals.completion);
    }
    Status::SUCCESS
}

fn linear(dst: u64, src: u64, size: u64) -> Transfer {
    Transfer { dst: Extent::linear(dst, size), src: Extent::linear(src, size) }
}

/// The host does this copy itself, so the device's page table has no say.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_memory_copy(dst: u64, src: u64, size: usize) -> Status {
    if dst == 0 || src == 0 {
        return Status::INVALID_ARGUMENT;
    }
    let [dst, src] = [dst, src].map(|address| memory().on_host(address) as *mut u8);
    // SAFETY: the caller passes two ranges of `size` bytes.
    unsafe { dst.copy_from(src, size) };
    Status::SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_copy_engine_status(
    dst_agent: u64,
    _src_agent: u64,
    free_engines: Out<u32>,
) -> Status {
    give(free_engines, 1 << if dst_agent == CPU { TO_HOST } else { TO_DEVICE })
}

/// No engine is better than another.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_get_preferred_copy_engine(
    _dst_agent: u64,
    _src_agent: u64,
    preferred_engines: Out<u32>,
) -> Status {
    give(preferred_engines, 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_async_copy(
    dst: u64,
    dst_agent: u64,
    src: u64,
    src_agent: u64,
    size: u64,
    count: u32,
    dependencies: *const Handle,
    completion: Handle,
) -> Status {
    // SAFETY: the caller passes `count` signals.
    let signals = unsafe { Signals::new(count, dependencies, completion) };
    submit(engine(dst_agent, src_agent), linear(dst, src, size), [dst_agent, src_agent], signals)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_async_copy_on_engine(
    dst: u64,
    dst_agent: u64,
    src: u64,
    src_agent: u64,
    size: u64,
    count: u32,
    dependencies: *const Handle,
    completion: Handle,
    engine_bit: u32,
    _force_engine: bool,
) -> Status {
    // SAFETY: the caller passes `count` signals.
    let signals = unsafe { Signals::new(count, dependencies, completion) };
    let engine = engine_bit.trailing_zeros() as usize;
    if !engine_bit.is_power_of_two() || engine >= COPY_ENGINES {
        return Status::INVALID_ARGUMENT;
    }
    submit(engine, linear(dst, src, size), [dst_agent, src_agent], signals)
}

/// `hsa_pitched_ptr_t`
#[repr(C)]
struct Pitched {
    base: u64,
    row_pitch: u64,
    slice_pitch: u64,
}

impl Pitched {
    /// AMD's runtime refuses what its engines cannot do, and HIP relies on hearing so.
    fn extent(&self, offset: &[u32; 3], size: &[u32; 3]) -> Option<Extent> {
        let &Self { base, row_pitch, slice_pitch } = self;
        let ([x, y, z], size) = (offset.map(u64::from), size.map(u64::from));
        let is_aligned = [base, row_pitch, slice_pitch].iter().all(|n| n.is_multiple_of(4));
        let rows_fit = slice_pitch == 0 || (y + size[1]).checked_mul(row_pitch)? <= slice_pitch;
        let slices_fit = size[2] <= 1 || slice_pitch != 0;
        if !is_aligned || x + size[0] > row_pitch || !rows_fit || !slices_fit {
            return None;
        }
        let within = y.checked_mul(row_pitch)?.checked_add(z.checked_mul(slice_pitch)?)?;
        let start = base.checked_add(within)?.checked_add(x)?;
        Some(Extent { start, size, pitch: [row_pitch, slice_pitch] })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_async_copy_rect(
    dst: &Pitched,
    dst_offset: &[u32; 3],
    src: &Pitched,
    src_offset: &[u32; 3],
    size: &[u32; 3],
    agent: u64,
    direction: u32,
    count: u32,
    dependencies: *const Handle,
    completion: Handle,
) -> Status {
    if gpu_of(agent).is_none() {
        return Status::INVALID_AGENT;
    }
    let engine = match direction {
        1 => TO_DEVICE,
        2 => TO_HOST,
        3 => OTHER,
        _ => return Status::INVALID_ARGUMENT,
    };
    let (Some(dst), Some(src)) = (dst.extent(dst_offset, size), src.extent(src_offset, size))
    else {
        return Status::INVALID_ARGUMENT;
    };
    // SAFETY: the caller passes `count` signals.
    let signals = unsafe { Signals::new(count, dependencies, completion) };
    submit(engine, Transfer { dst, src }, [agent; 2], signals)
}
