//! The agents: the host's CPU, and one or two small GPUs.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;

use super::system::TICKS_PER_SECOND;
use super::{Info, Out, Status, Visitor, give, visit};
use crate::gpu::{gpu, gpu_count};
use crate::memory::memory;
use crate::queue::MAX_BLOCK_ITEMS;
use crate::stop::gap;

pub const CPU: u64 = 1;
const FIRST_GPU: u64 = 2;

/// Packets leave a ring as the doorbell rings, so a larger one would only cost page faults.
pub const MAX_QUEUE_SIZE: u32 = 256;

const ISA_HANDLE: u64 = 1;

pub fn agent_of(gpu: usize) -> u64 {
    FIRST_GPU + gpu as u64
}

/// The number of the GPU that `agent` is, if it is one.
pub fn gpu_of(agent: u64) -> Option<usize> {
    (0..gpu_count()).find(|&gpu| agent_of(gpu) == agent)
}

pub fn is_agent(handle: u64) -> bool {
    handle == CPU || gpu_of(handle).is_some()
}

/// HIP writes to these two registers to flush a cache that this device does not have.
static FLUSH_REGISTERS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];

/// The attributes of `hsa_agent_info_t`.
fn standard_info(agent: u64, attribute: u32) -> Option<Info> {
    const IMAGE_EXTENSION: u8 = 1 << 1;
    Some(match attribute {
        0 => Info::c_string(gpu().architecture),           // NAME
        4 => Info::U32(0),                                 // PROFILE: base
        6 => Info::U32(64),                                // WAVEFRONT_SIZE
        7 => Info::Bytes(1024u16.to_ne_bytes().repeat(3)), // WORKGROUP_MAX_DIM
        8 => Info::U32(MAX_BLOCK_ITEMS),                   // WORKGROUP_MAX_SIZE
        14 => Info::U32(MAX_QUEUE_SIZE),                   // QUEUE_MAX_SIZE
        17 => Info::U32((agent != CPU).into()),            // DEVICE
        18 => Info::words(&[16 << 10, 4 << 20, 0, 0]),     // CACHE_SIZE
        21 | 22 => Info::U16(1),                           // VERSION_MAJOR, VERSION_MINOR
        // EXTENSIONS. Images are a gap, but `hipMallocPitch` needs their limits.
        20 => Info::Bytes([IMAGE_EXTENSION].into_iter().chain([0; 127]).collect()),
        _ => return None,
    })
}

/// The attributes of `hsa_ext_image.h`.
fn image_info(attribute: u32) -> Option<Info> {
    const MAX_ELEMENTS: u32 = 16384;
    Some(match attribute {
        0x3000..=0x3002 | 0x3008 => Info::U32(MAX_ELEMENTS), // 1D sizes, array layers
        0x3003..=0x3006 => Info::words(&[MAX_ELEMENTS; 2]),  // 2D sizes
        0x3007 => Info::words(&[MAX_ELEMENTS; 3]),           // 3D size
        0x3009..=0x300b => Info::U32(64),                    // numbers of handles
        _ => return None,
    })
}

/// The attributes of `hsa_amd_agent_info_t`.
fn amd_info(agent: u64, attribute: u32) -> Option<Info> {
    let address = |register: &AtomicU32| (register.as_ptr() as u64).to_ne_bytes();
    let number = gpu_of(agent).unwrap_or(0);
    Some(match attribute {
        0xa000 => Info::U32(gpu().chip_id),                // CHIP_ID
        0xa001 => Info::U32(64),                           // CACHELINE_SIZE
        0xa002 | 0xa014 => Info::U32(4 * gpu().dies),      // (COOPERATIVE_)COMPUTE_UNIT_COUNT
        0xa003 | 0xa008 => Info::U32(1000),                // core and memory clocks, in MHz
        0xa004 => Info::U32((agent - CPU) as u32),         // DRIVER_NODE_ID
        0xa006 => Info::U32((number as u32 + 1) << 8),     // BDFID
        0xa007 => Info::U32(256),                          // MEMORY_WIDTH
        0xa009 => Info::c_string("software HSA device"),   // PRODUCT_NAME
        0xa00a => Info::U32(gpu().waves_per_compute_unit), // MAX_WAVES_PER_CU
        0xa00b => Info::U32(4),                            // NUM_SIMDS_PER_CU
        0xa00e => Info::Bytes(FLUSH_REGISTERS.iter().flat_map(address).collect()), // HDP_FLUSH
        0xa00f | 0xa012 => Info::U32(0),                   // DOMAIN, ASIC_REVISION
        0xa010 => Info::Bool(true),                        // COOPERATIVE_QUEUES
        0xa011 => Info::c_string(&format!("GPU-{:016}", number + 1)), // UUID
        0xa013 => Info::Bool(false),                       // SVM_DIRECT_HOST_ACCESS
        0xa015 => Info::U64(memory().available(number)),   // MEMORY_AVAIL
        0xa016 => Info::U64(TICKS_PER_SECOND),             // TIMESTAMP_FREQUENCY
        0xa10a => Info::U32(2),                            // NUM_SDMA_ENG
        0xa111 => Info::U32(gpu().dies),                   // NUM_XCC
        0xa114 => Info::U64(0),                            // MEMORY_PROPERTIES
        0xa116 => Info::U64(1 << 30),                      // SCRATCH_LIMIT_MAX
        _ => return None,
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_iterate_agents(visitor: Visitor, data: *mut c_void) -> Status {
    let agents: Vec<u64> = [CPU].into_iter().chain((0..gpu_count()).map(agent_of)).collect();
    visit(&agents, visitor, data)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_agent_get_info(agent: u64, attribute: u32, value: *mut u8) -> Status {
    if !is_agent(agent) {
        return Status::INVALID_AGENT;
    }
    let info = standard_info(agent, attribute)
        .or_else(|| image_info(attribute))
        .or_else(|| amd_info(agent, attribute))
        .unwrap_or_else(|| gap(format!("agent attribute {attribute:#x}")));
    // SAFETY: the caller has room for the attribute that it asks for.
    unsafe { info.write(value) }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_extension_supported(
    _extension: u16,
    _agent: u64,
    _major: u16,
    _minor: u16,
    supported: Out<bool>,
) -> Status {
    give(supported, false)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_iterate_isas(_agent: u64, visitor: Visitor, data: *mut c_void) -> Status {
    visit(&[ISA_HANDLE], visitor, data)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_isa_get_info_alt(_isa: u64, attribute: u32, value: *mut u8) -> Status {
    let name = format!("amdgcn-amd-amdhsa--{}", gpu().architecture);
    let info = match attribute {
        0 => Info::U32(name.len() as u32), // NAME_LENGTH
        1 => Info::Bytes(name.into()),     // NAME
        _ => gap(format!("ISA attribute {attribute:#x}")),
    };
    // SAFETY: the caller has room for the attribute that it asks for.
    unsafe { info.write(value) }
}
