//! Creating queues, and their read and write indices.

use std::ffi::c_void;
use std::sync::atomic::Ordering::SeqCst;

use super::agent::{MAX_QUEUE_SIZE, gpu_of};
use super::{Out, Status, give};
use crate::device::device;
use crate::queue::Queue;

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_create(
    agent: u64,
    size: u32,
    kind: u32,
    _on_error: *const c_void,
    _data: *mut c_void,
    _private_bytes: u32,
    _group_bytes: u32,
    queue: Out<*const Queue>,
) -> Status {
    const LAST_KIND: u32 = 2;
    if !size.is_power_of_two() || size > MAX_QUEUE_SIZE || kind > LAST_KIND {
        return Status::INVALID_ARGUMENT;
    }
    let Some(gpu) = gpu_of(agent) else { return Status::INVALID_AGENT };
    give(queue, device().create_queue(gpu, kind, size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_queue_destroy(queue: *const Queue) -> Status {
    // SAFETY: the caller passes a live queue or null. The reference ends before the queue does.
    let lane = unsafe { queue.as_ref() }.map(Queue::lane);
    let Some(lane) = lane else { return Status::INVALID_ARGUMENT };
    device().destroy_queue(lane);
    Status::SUCCESS
}

/// A priority promises no order, so the scheduler ignores it.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_queue_set_priority(_queue: &Queue, _priority: u32) -> Status {
    Status::SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_add_write_index_screlease(queue: &Queue, count: u64) -> u64 {
    queue.write_index.fetch_add(count, SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_write_index_relaxed(queue: &Queue) -> u64 {
    queue.write_index.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_relaxed(queue: &Queue) -> u64 {
    queue.read_index.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_scacquire(queue: &Queue) -> u64 {
    queue.read_index.load(SeqCst)
}
