//! What each thread is doing, so that the recorder never records itself.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doing {
    Program,
    /// It is inside a call that the recorder has passed on.
    Call,
    Recording,
}

thread_local! {
    static DOING: Cell<Doing> = const { Cell::new(Doing::Program) };
    static NUMBER: Cell<u64> = const { Cell::new(0) };
}

pub fn doing() -> Doing {
    DOING.get()
}

/// Runs `action` in another state. The old one comes back even if a C++ exception passes through.
pub fn while_doing<T>(doing: Doing, action: impl FnOnce() -> T) -> T {
    struct Restore(Doing);
    impl Drop for Restore {
        fn drop(&mut self) {
            DOING.set(self.0);
        }
    }
    let _restore = Restore(DOING.replace(doing));
    action()
}

/// A number that no other thread of this process has had.
pub fn number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    if NUMBER.get() == 0 {
        NUMBER.set(NEXT.fetch_add(1, Relaxed));
    }
    NUMBER.get()
}
