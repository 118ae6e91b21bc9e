//! The addresses on the host's heap whose `free` is of interest. Reading the list takes no lock.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Every `free` in the program may look through all of them.
const ROOM: usize = 256;

static ADDRESSES: [AtomicU64; ROOM] = [const { AtomicU64::new(0) }; ROOM];
/// How many places have ever been in use.
static USED: AtomicUsize = AtomicUsize::new(0);

fn used() -> &'static [AtomicU64] {
    &ADDRESSES[..USED.load(Relaxed).min(ROOM)]
}

pub fn is_unused() -> bool {
    USED.load(Relaxed) == 0
}

/// Returns whether there was room. The caller holds the recorder's lock.
pub fn add(address: u64) -> bool {
    let Some(place) = ADDRESSES.iter().position(|it| it.load(Relaxed) == 0) else { return false };
    ADDRESSES[place].store(address, Relaxed);
    USED.fetch_max(place + 1, Relaxed);
    true
}

/// Takes one address in `range` off the list.
pub fn take(range: &Range<u64>) -> Option<u64> {
    used().iter().find(|it| range.contains(&it.load(Relaxed))).map(|it| it.swap(0, Relaxed))
}

pub fn clear() {
    used().iter().for_each(|it| it.store(0, Relaxed));
    USED.store(0, Relaxed);
}
