//! Copies by the copy engines: one towards the device, one towards the host, one for the rest.

use super::agent::{CPU, GPU};
use super::{Out, Status, array, give};
use crate::device::{COPY_ENGINES, device};
use crate::signal::Signal;
use crate::work::{Extent, Transfer};

const TO_DEVICE: usize = 0;
const TO_HOST: usize = 1;
const OTHER: usize = COPY_ENGINES - 1;

type Handle = Option<&'static Signal>;

fn engine(dst_agent: u64, src_agent: u64) -> usize {
    match (src_agent, dst_agent) {
        (CPU, GPU) => TO_DEVICE,
        (GPU, CPU) => TO_HOST,
        _ => OTHER,
    }
}

fn submit(engine: usize, transfer: Transfer, after: &[Handle], completion: Handle) -> Status {
    device().copy(engine, transfer, after.iter().flatten().copied().collect(), completion);
    Status::SUCCESS
}

fn linear(dst: u64, src: u64, size: u64) -> Transfer {
    Transfer { dst: Extent::linear(dst, size), src: Extent::linear(src, size) }
}

/// The host does this copy itself, so the device's page table has no say.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_memory_copy(dst: *mut u8, src: *const u8, size: usize) -> Status {
    if dst.is_null() || src.is_null() {
        return Status::INVALID_ARGUMENT;
    }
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
    give(free_engines, 1 << if dst_agent == GPU { TO_DEVICE } else { TO_HOST })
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
    let dependencies = unsafe { array(dependencies, count as usize) };
    submit(engine(dst_agent, src_agent), linear(dst, src, size), dependencies, completion)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_async_copy_on_engine(
    dst: u64,
    _dst_agent: u64,
    src: u64,
    _src_agent: u64,
    size: u64,
    count: u32,
    dependencies: *const Handle,
    completion: Handle,
    engine_bit: u32,
    _force_engine: bool,
) -> Status {
    // SAFETY: the caller passes `count` signals.
    let dependencies = unsafe { array(dependencies, count as usize) };
    let engine = OTHER.min(engine_bit.trailing_zeros() as usize);
    submit(engine, linear(dst, src, size), dependencies, completion)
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
    _agent: u64,
    direction: u32,
    count: u32,
    dependencies: *const Handle,
    completion: Handle,
) -> Status {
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
    let dependencies = unsafe { array(dependencies, count as usize) };
    submit(engine, Transfer { dst, src }, dependencies, completion)
}
