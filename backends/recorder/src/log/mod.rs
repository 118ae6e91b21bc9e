//! The log of one process: a [`Header`], and then one [`Event`] after another.
//!
//! An allocation is logged only once a node points into it, and a launch only if something has
//! changed since the last launch of that graph. So a steady loop adds nothing. Of a kernel's
//! arguments, only the words that point into allocations are kept.

mod event;
mod shape;
mod wire;

pub use event::*;
pub use shape::shape;
pub use wire::Wire;

/// How every log begins.
pub const MAGIC: &[u8; 16] = b"graphcts watch\n\0";
/// The version of the format.
pub const VERSION: u64 = 1;
/// The ending of a log's file name.
pub const EXTENSION: &str = "log";

/// The four little-endian words after [`MAGIC`]. The recorder keeps them up to date in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Header {
    pub version: u64,
    /// The bytes of whole events that follow. Whatever comes after those is padding.
    pub length: u64,
    /// All launches of graphs, including those that have no event.
    pub launches: u64,
    /// Zero, or the [`Stop`] that ended the recording early.
    pub stop: u64,
}

/// Why recording ended before the process did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The log reached its limit.
    Full = 1,
    /// The file could not be extended.
    Disk = 2,
    /// The recorder met a bug of its own.
    Fault = 3,
}

impl Header {
    /// Where the first event begins.
    pub const BYTES: usize = MAGIC.len() + size_of::<Self>();

    /// The header at the start of `log`, unless it is no log.
    pub fn parse(log: &[u8]) -> Option<Self> {
        let words = log.strip_prefix(MAGIC)?.get(..size_of::<Self>())?;
        let words: [[u8; 8]; 4] = words.as_chunks().0.try_into().ok()?;
        let [version, length, launches, stop] = words.map(u64::from_le_bytes);
        Some(Self { version, length, launches, stop })
    }

    /// The start of a log with this header.
    pub fn to_bytes(self) -> Vec<u8> {
        let words = [self.version, self.length, self.launches, self.stop].map(u64::to_le_bytes);
        [MAGIC, words.as_flattened()].concat()
    }

    pub fn stop(self) -> Option<Stop> {
        let known = [Stop::Full, Stop::Disk].into_iter().find(|&it| it as u64 == self.stop);
        known.or((self.stop != 0).then_some(Stop::Fault))
    }
}
