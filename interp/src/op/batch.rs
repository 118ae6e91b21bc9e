//! Batch memory operation nodes: words that are written or waited for, in order.

use serde::{Deserialize, Serialize};

use super::{Footprint, Region, World, check_opaque_operand};
use crate::checks::{Checks, Stop};
use crate::rules::Rule;
use crate::{Name, Undefined};

/// The most operations in one batch.
const MAX_OPERATIONS: usize = 255;

keywords! {
    /// How a wait compares the word in memory with its value.
    #[derive(Default)]
    pub enum Comparison {
        /// Their difference, as a signed number, is not negative.
        #[default]
        AtLeast = "at-least",
        Equal = "equal",
        /// They share a set bit.
        And = "and",
        /// They share a clear bit.
        Nor = "nor",
    }
}

keywords! {
    /// Whom a memory barrier orders writes for.
    #[derive(Default)]
    pub enum BarrierKind {
        #[default]
        System = "system",
        Gpu = "gpu",
    }
}

/// A word in memory, and a value for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Word {
    /// The buffer that holds the word.
    pub buffer: Name,
    /// Where it is there, in bytes.
    pub offset: u32,
    /// Whether it has 64 bits, not 32.
    pub wide: bool,
    /// What is written, or compared with.
    pub value: u64,
}

impl Word {
    /// The bytes of the word.
    pub fn region(&self) -> Region {
        Region::new(self.buffer.clone(), self.offset, if self.wide { 8 } else { 4 })
    }

    /// Whether a wait for this word ends when memory holds `seen`.
    pub fn is_met_by(&self, comparison: Comparison, seen: u64) -> bool {
        // Shifting a narrow word to the top makes its sign bit that of the wide arithmetic.
        let shift = if self.wide { 0 } else { 32 };
        let (seen, value) = (seen << shift, self.value << shift);
        match comparison {
            Comparison::AtLeast => seen.wrapping_sub(value).cast_signed() >= 0,
            Comparison::Equal => seen == value,
            Comparison::And => seen & value != 0,
            Comparison::Nor => !(seen | value) >> shift != 0,
        }
    }

    /// A word in memory that ends such a wait, unless none can.
    #[doc(hidden)]
    pub fn releasing_value(&self, comparison: Comparison) -> u64 {
        if comparison == Comparison::Nor { 0 } else { self.value }
    }
}

/// One operation of a batch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum MemoryOp {
    /// Stores the value.
    Write(Word),
    /// Waits until the word compares so with the value.
    Wait(Word, Comparison),
    /// Orders the writes before it ahead of those after it.
    Barrier(BarrierKind),
}

impl MemoryOp {
    /// The word that it writes or waits for.
    pub fn word(&self) -> Option<&Word> {
        match self {
            Self::Write(word) | Self::Wait(word, _) => Some(word),
            Self::Barrier(_) => None,
        }
    }

    fn has_shape_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Write(a), Self::Write(b)) | (Self::Wait(a, _), Self::Wait(b, _)) => {
                a.wide == b.wide
            }
            _ => self == other,
        }
    }
}

pub(super) fn footprint(ops: &[MemoryOp]) -> Footprint {
    let mut footprint = Footprint::default();
    for op in ops {
        match op {
            MemoryOp::Write(word) => footprint.writes.push(word.region()),
            MemoryOp::Wait(word, _) => footprint.reads.push(word.region()),
            MemoryOp::Barrier(_) => {}
        }
    }
    footprint
}

pub(super) fn check(ops: &[MemoryOp], world: &impl World, checks: &mut Checks) -> Result<(), Stop> {
    if ops.len() > MAX_OPERATIONS {
        return Err(Undefined::too_large("operations in one batch", MAX_OPERATIONS).into());
    }
    if ops.is_empty() {
        checks.allow(Rule::NodeEmptyList)?;
    }
    for region in ops.iter().filter_map(MemoryOp::word).map(Word::region) {
        if !check_opaque_operand(&region, world)?.is_reachable_from_device() {
            let message = format!("a batch cannot reach the pageable `{}`", region.buffer);
            return Err(Undefined::ill_formed(message).help("use `space=pinned`").into());
        }
        checks.require(Rule::BatchAlignment, region.offset.is_multiple_of(region.size))?;
    }
    Ok(())
}

pub(super) fn check_update(
    old: &[MemoryOp],
    new: &[MemoryOp],
    checks: &mut Checks,
) -> Result<(), Stop> {
    let same_shape = old.len() == new.len() && old.iter().zip(new).all(|(a, b)| a.has_shape_of(b));
    checks.require(Rule::UpdateBatchShape, same_shape)?;
    if old != new {
        checks.allow(Rule::UpdateBatchOperands)?;
    }
    Ok(())
}
