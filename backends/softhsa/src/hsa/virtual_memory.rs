//! Virtual memory, on which HIP builds alloc and free nodes.

use std::ops::Range;

use super::agent::{gpu_of, is_agent};
use super::pool::pool;
use super::{Out, Status, array, try_give};
use crate::memory::memory;

/// `hsa_amd_memory_access_desc_t`
#[repr(C)]
struct Permission {
    bits: u32,
    agent: u64,
}

/// `None` for a null address or no bytes.
fn range(start: u64, size: u64) -> Option<Range<u64>> {
    (start != 0 && size != 0).then(|| start..start.saturating_add(size))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_reserve(
    address: Out<u64>,
    size: u64,
    hint: u64,
    _flags: u64,
) -> Status {
    try_give(address, memory().mapped.reserve(size, hint))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_free(address: u64, size: u64) -> Status {
    let Some(range) = range(address, size) else { return Status::INVALID_ARGUMENT };
    memory().mapped.unreserve(range.start, size).into()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_handle_create(
    pool_handle: u64,
    size: u64,
    kind: u32,
    _flags: u64,
    handle: Out<u64>,
) -> Status {
    const PINNED: u32 = 1;
    let Some(pool) = pool(pool_handle).filter(|_| kind <= PINNED) else {
        return Status::INVALID_ARGUMENT;
    };
    try_give(handle, memory().create_physical(pool.gpu().unwrap_or(0), size))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_handle_release(handle: u64) -> Status {
    memory().mapped.release_physical(handle).into()
}

/// AMD's runtime ignores the offset, which its header calls unsupported.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_map(
    address: u64,
    size: u64,
    _offset: u64,
    handle: u64,
    _flags: u64,
) -> Status {
    let Some(range) = range(address, size) else { return Status::INVALID_ARGUMENT };
    memory().mapped.map(range, handle).into()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_unmap(address: u64, size: u64) -> Status {
    let Some(range) = range(address, size) else { return Status::INVALID_ARGUMENT };
    memory().mapped.unmap(range).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_vmem_set_access(
    address: u64,
    size: u64,
    permissions: *const Permission,
    count: usize,
) -> Status {
    const READ: u32 = 1;
    const WRITE: u32 = 2;
    // SAFETY: the caller passes `count` permissions.
    let permissions = unsafe { array(permissions, count) };
    let Some(range) = range(address, size).filter(|_| !permissions.is_empty()) else {
        return Status::INVALID_ARGUMENT;
    };
    if !permissions.iter().all(|permission| is_agent(permission.agent)) {
        return Status::INVALID_AGENT;
    }
    let mapped = &mut memory().mapped;
    if let Err(error) = mapped.require_mapped(&range) {
        return error.into();
    }
    for &Permission { bits, agent } in permissions {
        if let Some(gpu) = gpu_of(agent) {
            mapped.grant(gpu, range.clone(), bits & READ != 0, bits & WRITE != 0);
        }
    }
    Status::SUCCESS
}
