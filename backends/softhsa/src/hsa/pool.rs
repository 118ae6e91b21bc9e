//! Memory pools, allocation from them, and the pinning of host memory.

use std::ffi::c_void;

use super::agent::{CPU, agent_of, gpu_of, is_agent};
use super::{Info, Out, Status, Visitor, array, try_give, visit};
use crate::gpu::MOST_GPUS;
use crate::mapping::PAGE;
use crate::memory::{CAPACITY, Pool, memory};
use crate::queue::MAX_SHARED_BYTES;
use crate::stop::gap;

/// The pools of the CPU, and then those of each GPU. The handle of each is its place, counted from one.
const POOLS: [Pool; 3 + 2 * MOST_GPUS] = [
    Pool::HostFine,
    Pool::HostKernarg,
    Pool::HostCoarse,
    Pool::DeviceCoarse(0),
    Pool::DeviceFine(0),
    Pool::DeviceCoarse(1),
    Pool::DeviceFine(1),
];

/// The handle of the pool that only tells how much shared memory a block has.
const GROUP_SEGMENT: u64 = 0x100;

pub fn pool(handle: u64) -> Option<Pool> {
    (1..).zip(POOLS).find_map(|(its_handle, pool)| (its_handle == handle).then_some(pool))
}

fn owner(pool: Pool) -> u64 {
    pool.gpu().map_or(CPU, agent_of)
}

fn global_flags(pool: Pool) -> u32 {
    const KERNARG: u32 = 1;
    const FINE_GRAINED: u32 = 2;
    const COARSE_GRAINED: u32 = 4;
    match pool {
        Pool::HostKernarg => KERNARG | FINE_GRAINED,
        Pool::HostFine | Pool::DeviceFine(_) => FINE_GRAINED,
        Pool::HostCoarse | Pool::DeviceCoarse(_) => COARSE_GRAINED,
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_iterate_memory_pools(
    agent: u64,
    visitor: Visitor,
    data: *mut c_void,
) -> Status {
    let own = (1..).zip(POOLS).filter(|&(_, pool)| owner(pool) == agent).map(|(handle, _)| handle);
    let handles: Vec<u64> = own.chain((agent != CPU).then_some(GROUP_SEGMENT)).collect();
    visit(&handles, visitor, data)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_pool_get_info(
    handle: u64,
    attribute: u32,
    value: *mut u8,
) -> Status {
    let is_group = handle == GROUP_SEGMENT;
    let info = match attribute {
        0 => Info::U32(if is_group { 3 } else { 0 }), // SEGMENT: group or global
        1 => Info::U32(pool(handle).map_or(0, global_flags)), // GLOBAL_FLAGS
        2 => Info::U64(if is_group { MAX_SHARED_BYTES.into() } else { CAPACITY }), // SIZE
        6 | 18 => Info::U64(PAGE),                    // RUNTIME_ALLOC_(REC_)GRANULE
        _ => gap(format!("memory pool attribute {attribute:#x}")),
    };
    // SAFETY: the caller has room for the attribute that it asks for.
    unsafe { info.write(value) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_agent_memory_pool_get_info(
    agent: u64,
    handle: u64,
    attribute: u32,
    value: *mut u8,
) -> Status {
    const ALLOWED_BY_DEFAULT: u32 = 1;
    const ALLOWED_ON_REQUEST: u32 = 2;
    // Unknown latency and bandwidth, 32- and 64-bit atomics, PCIe, and a NUMA distance.
    const LINK: [u32; 7] = [0, 0, 0, 0, u32::from_ne_bytes([1, 1, 0, 0]), 2, 20];
    let is_own = pool(handle).map_or(agent != CPU, |pool| owner(pool) == agent);
    let info = match attribute {
        0 => Info::U32(if is_own { ALLOWED_BY_DEFAULT } else { ALLOWED_ON_REQUEST }), // ACCESS
        1 => Info::U32((!is_own).into()), // NUM_LINK_HOPS
        2 => Info::words(&LINK),          // LINK_INFO
        _ => gap(format!("agent memory pool attribute {attribute:#x}")),
    };
    // SAFETY: the caller has room for the attribute that it asks for.
    unsafe { info.write(value) }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_allocate(
    handle: u64,
    size: u64,
    _flags: u32,
    address: Out<u64>,
) -> Status {
    if size == 0 || address.is_none() {
        return Status::INVALID_ARGUMENT;
    }
    let Some(pool) = pool(handle) else { return Status::INVALID_MEMORY_POOL };
    try_give(address, memory().allocate(pool, size))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_free(address: u64) -> Status {
    if address == 0 { Status::SUCCESS } else { memory().free(address).into() }
}

/// The host's memory is open to every agent from the start, and a GPU's to that GPU and the host.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_agents_allow_access(
    count: u32,
    agents: *const u64,
    flags: *const u32,
    address: u64,
) -> Status {
    // SAFETY: the caller passes `count` agents.
    let agents = unsafe { array(agents, count as usize) };
    if agents.is_empty() || !flags.is_null() || address == 0 {
        return Status::INVALID_ARGUMENT;
    }
    if !agents.iter().copied().all(is_agent) {
        return Status::INVALID_AGENT;
    }
    agents.iter().copied().filter_map(gpu_of).for_each(|gpu| memory().allow(gpu, address));
    Status::SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_lock_to_pool(
    address: u64,
    size: u64,
    agents: *const u64,
    count: i32,
    handle: u64,
    flags: u32,
    device_address: Out<u64>,
) -> Status {
    let is_null = address == 0 || device_address.is_none();
    if is_null || size == 0 || flags != 0 || agents.is_null() != (count == 0) {
        return Status::INVALID_ARGUMENT;
    }
    if pool(handle).is_none_or(|pool| pool.gpu().is_some()) {
        return Status::INVALID_MEMORY_POOL;
    }
    // SAFETY: HSA requires the caller to keep the memory until it unlocks it.
    try_give(device_address, unsafe { memory().pin(address..address.saturating_add(size)) })
}

/// AMD's runtime reports success also for memory that is not locked.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_unlock(address: u64) -> Status {
    memory().unpin(address);
    Status::SUCCESS
}

/// `hsa_amd_pointer_info_t`
#[derive(Default)]
#[repr(C)]
struct PointerInfo {
    /// How much of this struct the caller knows.
    size: u32,
    kind: u32,
    agent_base: u64,
    host_base: u64,
    bytes: u64,
    user_data: u64,
    owner: u64,
    global_flags: u32,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_pointer_info(
    address: u64,
    out: *mut PointerInfo,
    _allocator: *const c_void,
    agent_count: Out<u32>,
    _agents: *mut *mut u64,
) -> Status {
    const ALLOCATED: u32 = 1;
    const LOCKED: u32 = 2;
    if address == 0 || out.is_null() {
        return Status::INVALID_ARGUMENT;
    }
    if agent_count.is_some() {
        gap("listing the agents that can reach a pointer");
    }
    // SAFETY: the caller has set the first field.
    let size = unsafe { out.cast::<u32>().read() }.min(size_of::<PointerInfo>() as u32);
    let memory = memory();
    let info = match (memory.allocation_at(address), memory.pin_at(address)) {
        (None, None) => PointerInfo { size, ..PointerInfo::default() },
        (None, Some(pin)) => PointerInfo {
            size,
            kind: LOCKED,
            agent_base: pin.on_device(),
            host_base: pin.host.start,
            bytes: pin.host.end - pin.host.start,
            owner: CPU,
            ..PointerInfo::default()
        },
        (Some((range, pool)), _) => PointerInfo {
            size,
            kind: ALLOCATED,
            agent_base: range.start,
            host_base: range.start,
            bytes: range.end - range.start,
            user_data: 0,
            owner: owner(pool),
            global_flags: global_flags(pool),
        },
    };
    // SAFETY: `size` exceeds neither the caller's struct nor ours.
    unsafe { out.cast::<u8>().copy_from_nonoverlapping((&raw const info).cast(), size as usize) };
    Status::SUCCESS
}
