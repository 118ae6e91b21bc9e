//! The hook on `free`, which shows when pageable memory or a pinned tensor of a graph goes away.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::{recorder, stack, symbols, watchlist};

static REAL_FREE: AtomicUsize = AtomicUsize::new(0);
/// `malloc_usable_size`, if the library that has `free` has that too.
static USABLE_SIZE: AtomicUsize = AtomicUsize::new(0);

/// Readies the hook for addresses on the watchlist, and says whether it will see their frees.
pub fn prepare() -> bool {
    static IS_PREPARED: AtomicBool = AtomicBool::new(false);
    if !IS_PREPARED.load(Ordering::Acquire) {
        // If the program has a `free` of its own, ours has never been called.
        let (free, size) =
            (REAL_FREE.load(Ordering::Acquire), symbols::next(c"malloc_usable_size"));
        if symbols::range_around(free).contains(&(size as u64)) {
            USABLE_SIZE.store(size, Ordering::Relaxed);
        }
        IS_PREPARED.store(true, Ordering::Release);
    }
    USABLE_SIZE.load(Ordering::Relaxed) != 0
}

/// It is `None` only during the first search, in which the loader itself may call `free`.
///
/// This may run while a sanitizer starts, when hardly any function of the C library works yet.
fn real_free() -> Option<usize> {
    static SEARCHED: AtomicBool = AtomicBool::new(false);
    if REAL_FREE.load(Ordering::Acquire) == 0 && !SEARCHED.swap(true, Ordering::Relaxed) {
        REAL_FREE.store(symbols::next(c"free"), Ordering::Release);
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
