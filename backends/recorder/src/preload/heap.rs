//! The hook on `free`, which shows when pageable memory or a pinned tensor of a graph goes away.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::{recorder, stack, symbols, watchlist};

static REAL_FREE: AtomicUsize = AtomicUsize::new(0);
/// `malloc_usable_size`, if the library that has `free` has that too.
static USABLE_SIZE: AtomicUsize = AtomicUsize::new(0);

/// Whether calls of `free` come here and can be understood. If the program has its own, none has.
pub fn can_see_frees() -> bool {
    USABLE_SIZE.load(Ordering::Relaxed) != 0
}

/// It is `None` only during the first search, in which the loader itself may call `free`.
fn real_free() -> Option<usize> {
    static SEARCHED: AtomicBool = AtomicBool::new(false);
    if REAL_FREE.load(Ordering::Acquire) == 0 && !SEARCHED.swap(true, Ordering::Relaxed) {
        let (free, size) = (symbols::next(c"free"), symbols::next(c"malloc_usable_size"));
        REAL_FREE.store(free, Ordering::Release);
        if symbols::range_around(free).contains(&(size as u64)) {
            USABLE_SIZE.store(size, Ordering::Relaxed);
        }
    }
    Some(REAL_FREE.load(Ordering::Acquire)).filter(|&it| it != 0)
}

/// # Safety
///
/// `block` must be a live block of the allocator.
#[cold]
unsafe fn notice(block: u64) {
    type UsableSize = Option<unsafe extern "C" fn(u64) -> u64>;
    // SAFETY: the address is zero, or that of `malloc_usable_size`.
    let size =
        unsafe { std::mem::transmute::<usize, UsableSize>(USABLE_SIZE.load(Ordering::Relaxed)) };
    // SAFETY: the caller vouches for the block.
    let range = block..block + size.map_or(0, |size| unsafe { size(block) });
    while let Some(address) = watchlist::take(&range) {
        recorder::guarded(|| {
            let stack = stack::here();
            recorder::with(|it| it.memory.free_on_heap(address, &stack, &mut it.log))
        });
    }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn free(block: u64) {
    if block == 0 {
        return;
    }
    let Some(real) = real_free() else { return };
    // SAFETY: the program has given this block to `free`, and `real` is the next such function.
    unsafe {
        if !watchlist::is_unused() {
            notice(block);
        }
        std::mem::transmute::<usize, unsafe extern "C" fn(u64)>(real)(block);
    }
}
