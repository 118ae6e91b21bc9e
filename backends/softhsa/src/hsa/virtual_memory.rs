//! Virtual memory, on which HIP builds alloc and free nodes.

use std::ops::Range;

use super::agent::GPU;
use super::{Out, Status, array, try_give};
use crate::memory::memory;

/// `hsa_amd_memory_access_desc_t`
#[repr(C)]
struct Permission {
    bits: u32,
    agent: u64,
}

fn range(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_reserve(
    address: Out<u64>,
    size: u64,
    hint: u64,
    _flags: u64,
) -> Status {
    try_give(address, memory().reserve(size, hint))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_free(address: u64, _size: u64) -> Status {
    memory().unreserve(address).into()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_handle_create(
    _pool: u64,
    size: u64,
    _kind: u32,
    _flags: u64,
    handle: Out<u64>,
) -> Status {
    try_give(handle, memory().create_physical(size))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_handle_release(handle: u64) -> Status {
    memory().release_physical(handle).into()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_map(
    address: u64,
    size: u64,
    offset: u64,
    handle: u64,
    _flags: u64,
) -> Status {
    memory().map(range(address, size), handle, offset).into()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_unmap(address: u64, size: u64) -> Status {
    memory().unmap(range(address, size)).into()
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
    match permissions.iter().rfind(|permission| permission.agent == GPU) {
        Some(Permission { bits, .. }) => {
            memory().grant(range(address, size), bits & READ != 0, bits & WRITE != 0).into()
        }
        None => Status::SUCCESS,
    }
}
