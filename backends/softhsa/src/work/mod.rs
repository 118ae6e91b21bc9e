//! What kernels and copies do to memory.
//!
//! A dispatch is first decoded into an [`Operation`], which says which bytes it touches before it
//! touches them. The scheduler uses that to find races worth provoking.

mod batch;
mod blit;
mod extent;
mod suite;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use graphcts_interp::kernels;

use crate::code_object::Kernel;
use crate::memory::Memory;
use crate::stop::Stop;
use batch::Batch;
pub use extent::{Extent, Transfer};
use extent::{advance, hull};

/// One launch of a kernel.
#[derive(Debug)]
pub struct Dispatch {
    pub kernel: Arc<Kernel>,
    /// In work items, not in blocks.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Static and dynamic together.
    pub shared_bytes: u32,
    /// The address of the arguments.
    pub kernarg: u64,
}

impl Dispatch {
    /// What the kernel does with the arguments that are in memory now.
    pub fn decode(&self, memory: &Memory) -> Result<Operation, Stop> {
        if self.grid.contains(&0) || self.block.contains(&0) {
            return Ok(Operation::Nothing);
        }
        let arguments = Arguments { dispatch: self, memory };
        match self.kernel.name.strip_prefix("__amd_rocclr_") {
            Some(name) => blit::decode(name, &arguments),
            None => suite::decode(&self.kernel.name, &arguments),
        }
    }
}

/// The arguments of a dispatch, found by the offsets in the kernel's metadata.
struct Arguments<'a> {
    dispatch: &'a Dispatch,
    memory: &'a Memory,
}

impl Arguments<'_> {
    fn count(&self) -> usize {
        self.dispatch.kernel.arguments.len()
    }

    /// The first `N` arguments as numbers. Of a struct or vector, that is its first eight bytes.
    fn numbers<const N: usize>(&self) -> Result<[u64; N], Stop> {
        let mut numbers = [0; N];
        for (index, number) in numbers.iter_mut().enumerate() {
            *number = self.number(index)?;
        }
        Ok(numbers)
    }

    fn number(&self, index: usize) -> Result<u64, Stop> {
        let (address, size) = self.locate(index)?;
        self.memory.number(address, size.min(8))
    }

    /// An argument of type `ulong4`.
    fn vector(&self, index: usize) -> Result<[u64; 4], Stop> {
        let (lanes, _) = self.bytes(index)?.as_chunks();
        let lanes: [[u8; 8]; 4] = lanes.try_into().map_err(|_| self.unknown())?;
        Ok(lanes.map(u64::from_le_bytes))
    }

    fn bytes(&self, index: usize) -> Result<&[u8], Stop> {
        let (address, size) = self.locate(index)?;
        self.memory.bytes(address, size)
    }

    fn locate(&self, index: usize) -> Result<(u64, u64), Stop> {
        let argument = self.dispatch.kernel.arguments.get(index).ok_or_else(|| self.unknown())?;
        Ok((self.dispatch.kernarg.wrapping_add(argument.offset), argument.size))
    }

    fn unknown(&self) -> Stop {
        Stop::Gap(format!("kernel {} with {} arguments", self.dispatch.kernel.name, self.count()))
    }
}

#[derive(Clone, Debug)]
pub enum Operation {
    Nothing,
    Copy(Vec<Transfer>),
    /// Repeats the bytes of `pattern` along every row.
    Fill {
        dst: Vec<Extent>,
        pattern: Extent,
    },
    Store {
        dst: u64,
        bytes: Vec<u8>,
    },
    /// Ends only when each of its waits has seen its word pass a test.
    Batch(Batch),
    Mix {
        dst: Extent,
        src: Extent,
        /// The sources after the first.
        more: Vec<Extent>,
        salt: u32,
        delay_us: u64,
    },
    Add {
        dst: Extent,
        src: Extent,
        salt: u32,
        delay_us: u64,
    },
    /// The second half of `Mix`.
    Spread {
        dst: Extent,
        folded: u32,
    },
}

/// The bytes that an operation may touch, rounded outwards.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub reads: Range<u64>,
    pub writes: Range<u64>,
    /// Whether the kernel was asked to dawdle between reading and writing.
    pub is_slow: bool,
}

/// How far an operation can get now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// A GPU would spin.
    Blocked,
    /// It has something to do, and may be blocked after that.
    Partial,
    Complete,
}

impl Operation {
    /// How many microseconds a GPU would spend in it on purpose.
    pub fn delay_us(&self) -> u64 {
        match self {
            Self::Mix { delay_us, .. } | Self::Add { delay_us, .. } => *delay_us,
            _ => 0,
        }
    }

    /// It has the host's addresses, since memory that is pinned twice has two on the device.
    pub fn footprint(&self, memory: &Memory) -> Footprint {
        let on_host = |range: Range<u64>| {
            let start = memory.on_host(range.start);
            start..start.wrapping_add(range.end.wrapping_sub(range.start))
        };
        let Footprint { reads, writes, is_slow } = self.footprint_on_device();
        let more = if let Self::Mix { more, .. } = self { &more[..] } else { &[] };
        // One range around all sources may see a conflict where there is none, which only costs time.
        let around = |all: Range<u64>, it: Range<u64>| all.start.min(it.start)..all.end.max(it.end);
        let reads = more.iter().map(|it| on_host(it.span())).fold(on_host(reads), around);
        Footprint { reads, writes: on_host(writes), is_slow }
    }

    fn footprint_on_device(&self) -> Footprint {
        let touching = |reads, writes| Footprint { reads, writes, is_slow: false };
        match self {
            Self::Nothing => Footprint::default(),
            Self::Batch(batch) => touching(0..0, batch.written()),
            Self::Copy(parts) => touching(
                hull(parts.iter().map(|part| part.src)),
                hull(parts.iter().map(|part| part.dst)),
            ),
            Self::Fill { dst, pattern } => touching(pattern.span(), hull(dst.iter().copied())),
            Self::Store { dst, bytes } => {
                touching(0..0, *dst..advance(*dst, bytes.len() as u64, 1))
            }
            Self::Spread { dst, .. } => touching(0..0, dst.span()),
            Self::Mix { dst, src, delay_us, .. } | Self::Add { dst, src, delay_us, .. } => {
                Footprint { reads: src.span(), writes: dst.span(), is_slow: *delay_us > 0 }
            }
        }
    }

    pub fn progress(&self, memory: &Memory) -> Progress {
        match self {
            Self::Batch(batch) if batch.waits.is_empty() => Progress::Complete,
            Self::Batch(batch) if batch.can_advance(memory) => Progress::Partial,
            Self::Batch(_) => Progress::Blocked,
            _ => Progress::Complete,
        }
    }

    /// Does the reading of a kernel that reads everything before it writes, or what a kernel that
    /// waits can do now, and returns the rest.
    pub fn advance(self, memory: &mut Memory) -> Result<Self, Stop> {
        Ok(match self {
            Self::Batch(mut batch) if !batch.waits.is_empty() => {
                batch.advance(memory)?;
                Self::Batch(batch)
            }
            Self::Mix { dst, src, more, salt, .. } => {
                let bytes = |extent: Extent| memory.bytes(extent.start, extent.row_bytes());
                let mut read = Cow::Borrowed(bytes(src)?);
                for source in more {
                    read.to_mut().extend_from_slice(bytes(source)?);
                }
                Self::Spread { dst, folded: kernels::mix_read(salt, &read, bytes(dst)?) }
            }
            Self::Add { dst, src, salt, .. } => {
                let word = |extent: Extent| memory.number(extent.start, extent.row_bytes());
                let sum = kernels::add(word(dst)? as u32, word(src)? as u32, salt);
                Self::Store { dst: dst.start, bytes: sum.to_le_bytes().into() }
            }
            other => other,
        })
    }

    /// Does all that is left to do.
    pub fn write(self, memory: &mut Memory) -> Result<(), Stop> {
        match self {
            Self::Nothing => Ok(()),
            Self::Copy(parts) => parts.into_iter().try_for_each(|part| copy(memory, part)),
            Self::Fill { dst, pattern } => {
                let pattern = memory.bytes(pattern.start, pattern.row_bytes())?.to_vec();
                dst.into_iter().try_for_each(|dst| fill(memory, dst, &pattern))
            }
            Self::Store { dst, bytes } => {
                memory.bytes_mut(dst, bytes.len() as u64)?.copy_from_slice(&bytes);
                Ok(())
            }
            Self::Batch(mut batch) => batch.advance(memory),
            Self::Mix { .. } | Self::Add { .. } => self.advance(memory)?.write(memory),
            Self::Spread { dst, folded } => {
                kernels::mix_write(folded, memory.bytes_mut(dst.start, dst.row_bytes())?);
                Ok(())
            }
        }
    }
}

fn copy(memory: &mut Memory, Transfer { dst, src }: Transfer) -> Result<(), Stop> {
    let mut rows = dst.row_starts().zip(src.row_starts());
    rows.try_for_each(|(to, from)| memory.copy(to, from, dst.row_bytes()))
}

fn fill(memory: &mut Memory, dst: Extent, pattern: &[u8]) -> Result<(), Stop> {
    for start in dst.row_starts() {
        let row = memory.bytes_mut(start, dst.row_bytes())?;
        let mut filled = pattern.len().min(row.len());
        row[..filled].copy_from_slice(&pattern[..filled]);
        while 0 < filled && filled < row.len() {
            let more = filled.min(row.len() - filled);
            row.copy_within(..more, filled);
            filled += more;
        }
    }
    Ok(())
}
