//! Signals: the counters through which the host, the queues and the copy engines wait for each
//! other.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};

/// Laid out as `amd_signal_t`, since HIP reads the timestamps through the handle.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Signal {
    kind: i64,
    pub value: AtomicI64,
    mailbox: [u64; 2],
    pub started_at: AtomicU64,
    pub ended_at: AtomicU64,
    /// For a doorbell, the lane of its queue.
    doorbell_of: Option<usize>,
}

/// Destroyed signals, oldest first. Their memory is never freed, because a packet may still name
/// one. AMD's runtime also keeps it mapped.
static DESTROYED: Mutex<VecDeque<&'static Signal>> = Mutex::new(VecDeque::new());

/// How many signals are destroyed after one before it is handed out again.
const QUARANTINE: usize = 4096;

impl Signal {
    pub fn create(value: i64) -> &'static Self {
        let mut destroyed = DESTROYED.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = if destroyed.len() > QUARANTINE { destroyed.pop_front() } else { None };
        let signal = reused.unwrap_or_else(|| Box::leak(Box::default()));
        signal.value.store(value, SeqCst);
        signal
    }

    pub fn create_doorbell(lane: usize) -> &'static Self {
        let value = AtomicI64::new(-1);
        Box::leak(Box::new(Self { value, doorbell_of: Some(lane), ..Self::default() }))
    }

    pub fn destroy(&'static self) {
        DESTROYED.lock().unwrap_or_else(PoisonError::into_inner).push_back(self);
    }

    pub fn load(&self) -> i64 {
        self.value.load(SeqCst)
    }

    pub fn doorbell_of(&self) -> Option<usize> {
        self.doorbell_of
    }

    /// The number by which packets name this signal.
    pub fn handle(&self) -> u64 {
        std::ptr::from_ref(self) as u64
    }
}

/// What a waiter wants of a signal's value.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    Equal(i64),
    NotEqual(i64),
    Below(i64),
    AtLeast(i64),
}

impl Condition {
    pub fn holds(self, value: i64) -> bool {
        match self {
            Self::Equal(operand) => value == operand,
            Self::NotEqual(operand) => value != operand,
            Self::Below(operand) => value < operand,
            Self::AtLeast(operand) => value >= operand,
        }
    }
}

const _: () = {
    assert!(size_of::<Signal>() == 64);
    assert!(std::mem::offset_of!(Signal, value) == 8);
    assert!(std::mem::offset_of!(Signal, started_at) == 32);
};
