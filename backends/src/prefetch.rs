//! Bringing a step into this core's cache before it is played.
//!
//! Another core decodes a worker's cases, and the runtime would wait out each miss.

use graphcts_interp::case::Action;

const CACHE_LINE: usize = 64;

/// Starts to fetch what `action` points to, and does not wait for it.
pub(crate) fn action(action: &Action) {
    if let Action::AddNode { graph, op, after, .. } = action {
        value(&**graph);
        value(&**op);
        value(&**after);
    }
}

fn value<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<i8>();
    // The last byte may lie on one line more, and a long list is not worth fetching whole.
    let size = size_of_val(value).min(4 * CACHE_LINE);
    for offset in (0..size).step_by(CACHE_LINE).chain([size.saturating_sub(1)]) {
        line(start.wrapping_add(offset));
    }
}

#[cfg(target_arch = "x86_64")]
fn line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 has the instruction, and it reads nothing, whatever the address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(not(target_arch = "x86_64"))]
fn line(_: *const i8) {}
