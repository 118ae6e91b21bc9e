//! The kernels with which HIP copies and fills device memory.
//!
//! Each one touches exactly the bytes that AMD's kernel would with that grid and those arguments,
//! so that HIP's mistakes in computing them show. Signatures change between releases under one
//! name; the number of arguments tells them apart.

use super::{Arguments, Extent, Operation, Transfer, advance};
use crate::memory::Memory;
use crate::stop::Stop;

pub(super) fn decode(name: &str, arguments: &Arguments) -> Result<Operation, Stop> {
    let grid = arguments.dispatch.grid.map(u64::from);
    let items = grid[0];
    match (name, arguments.count()) {
        // HIP 6.3
        ("fillBufferAligned", 6) => {
            let [start, pattern, length, element, end, step] = arguments.numbers()?;
            let element = if matches!(element, 2 | 4 | 8 | 16) { element } else { 1 };
            let (unit, step) = (length.wrapping_mul(element), step.wrapping_mul(element));
            GridLoop { start, end, items, unit, step }.fill(pattern)
        }
        // HIP 6.1
        ("fillBufferAligned", 10) => {
            let [typed @ .., pattern, length, offset, end, step] = arguments.numbers::<10>()?;
            let (base, element) = typed_pointer(&typed);
            let (unit, step) = (length.wrapping_mul(element), step.wrapping_mul(element));
            GridLoop { start: advance(base, offset, element), end, items, unit, step }.fill(pattern)
        }
        // HIP 6.0
        ("fillBufferAligned", 8) => {
            let [typed @ .., pattern, length, offset, count] = arguments.numbers::<8>()?;
            let (base, element) = typed_pointer(&typed);
            let unit = length.wrapping_mul(element);
            let bytes = count.min(items).wrapping_mul(unit);
            let dst = Extent::linear(advance(base, offset, element), bytes);
            Ok(Operation::Fill { dst: vec![dst], pattern: Extent::linear(pattern, unit) })
        }
        ("fillBufferAligned2D", 10) => fill_2d(arguments.numbers()?, grid),
        // HIP 6.3
        ("copyBuffer", 7) => copy_in_loop(arguments.numbers()?, items),
        // HIP 6.1
        ("copyBuffer", 9) => {
            let [src, dst, src_offset, dst_offset, size, rest, element, end, step] =
                arguments.numbers()?;
            let (src, dst) = (src.wrapping_add(src_offset), dst.wrapping_add(dst_offset));
            copy_in_loop([src, dst, size, rest, element, end, step], items)
        }
        // HIP 6.0
        ("copyBuffer", 6) => Ok(copy_words(arguments.numbers()?, items)),
        ("copyBufferAligned", 6) => {
            let [src, dst, src_offset, dst_offset, count, element] = arguments.numbers()?;
            let element = copy_element(element);
            let (src, dst) = (advance(src, src_offset, element), advance(dst, dst_offset, element));
            Ok(copy_linear(dst, src, count.min(items) * element))
        }
        ("copyBufferRect", 5) => copy_rect(arguments, grid, 1),
        ("copyBufferRectAligned", 5) => {
            copy_rect(arguments, grid, copy_element(arguments.vector(4)?[3]))
        }
        // Before HIP 6.3, a fourth argument repeats the size.
        ("streamOpsWrite", 3 | 4) => {
            let [narrow, wide, value] = arguments.numbers()?;
            let (dst, size) = narrow_or_wide(narrow, wide);
            Ok(Operation::Store { dst, bytes: value.to_le_bytes()[..size as usize].into() })
        }
        ("streamOpsWait", 5) => {
            let [narrow, wide, value, test, mask] = arguments.numbers()?;
            let (address, size) = narrow_or_wide(narrow, wide);
            Ok(Operation::Await(Await { address, size, value, test, mask }))
        }
        // These prepare `malloc` in kernels and grid-wide barriers. No kernel here uses either.
        ("initHeap" | "gwsInit", _) => Ok(Operation::Nothing),
        _ => Err(arguments.unknown()),
    }
}

/// Of one pointer per element size, the widest that is set, and that size.
fn typed_pointer(pointers: &[u64]) -> (u64, u64) {
    let index = pointers.iter().rposition(|&pointer| pointer != 0).unwrap_or(0);
    (pointers[index], 1 << index)
}

fn narrow_or_wide(narrow: u64, wide: u64) -> (u64, u64) {
    if narrow != 0 { (narrow, 4) } else { (wide, 8) }
}

fn copy_element(requested: u64) -> u64 {
    if requested == 16 { 16 } else { 4 }
}

/// Work item `i` handles `unit` bytes at `start + i * unit`, and then every `step` bytes, as long
/// as that address is below `end`. So the last unit may reach past `end`.
struct GridLoop {
    start: u64,
    end: u64,
    items: u64,
    unit: u64,
    step: u64,
}

impl GridLoop {
    fn extents(&self) -> Result<Vec<Extent>, Stop> {
        let &Self { start, end, items, unit, step } = self;
        if start >= end || unit == 0 {
            return Ok(Vec::new());
        }
        let in_units = |bytes: u64| bytes.div_ceil(unit).saturating_mul(unit);
        let (length, round) = (end - start, items.saturating_mul(unit));
        if step > round {
            let rows = length / step;
            let last = Extent::linear(start + rows * step, in_units(length % step).min(round));
            Ok(vec![Extent { start, size: [round, rows, 1], pitch: [step, 0] }, last])
        } else if step != 0 && (step.is_multiple_of(unit) || step >= length) {
            Ok(vec![Extent::linear(start, in_units(length))])
        } else {
            // A GPU would loop for ever, or let work items race for the same bytes.
            Err(Stop::Gap(format!("a blit that steps by {step} bytes over units of {unit}")))
        }
    }

    fn fill(&self, pattern: u64) -> Result<Operation, Stop> {
        Ok(Operation::Fill { dst: self.extents()?, pattern: Extent::linear(pattern, self.unit) })
    }
}

fn fill_2d(numbers: [u64; 10], grid: [u64; 3]) -> Result<Operation, Stop> {
    let [typed @ .., pattern, length, origin, width, height, pitch] = numbers;
    if length != 1 {
        // Neighbouring work items start one element apart, so they would race.
        return Err(Stop::Gap(format!("a 2D fill with a pattern of {length} elements")));
    }
    let (base, element) = typed_pointer(&typed);
    let dst = Extent {
        start: advance(base, origin, element),
        size: [width.min(grid[0]) * element, height.min(grid[1]), 1],
        pitch: [pitch.wrapping_mul(element), 0],
    };
    Ok(Operation::Fill { dst: vec![dst], pattern: Extent::linear(pattern, element) })
}

fn copy_linear(dst: u64, src: u64, bytes: u64) -> Operation {
    let (dst, src) = (Extent::linear(dst, bytes), Extent::linear(src, bytes));
    Operation::Copy(vec![Transfer { dst, src }])
}

/// Whole elements in a loop, and then the last `rest` bytes singly.
fn copy_in_loop(numbers: [u64; 7], items: u64) -> Result<Operation, Stop> {
    let [src, dst, size, rest, element, end, step] = numbers;
    let unit = copy_element(element);
    let mut parts =
        GridLoop { start: dst, end, items, unit, step: step.wrapping_mul(unit) }.extents()?;
    if let Some(offset) = size.checked_sub(rest) {
        parts.push(Extent::linear(dst.wrapping_add(offset), rest));
    }
    let with_source = |part: Extent| {
        let start = src.wrapping_add(part.start.wrapping_sub(dst));
        Transfer { dst: part, src: Extent { start, ..part } }
    };
    Ok(Operation::Copy(parts.into_iter().map(with_source).collect()))
}

/// One word for each of `count` work items, but `rest` bytes for the last.
fn copy_words([src, dst, src_offset, dst_offset, count, rest]: [u64; 6], items: u64) -> Operation {
    /// This value of `rest` asks for one byte per work item instead.
    const BYTEWISE: u64 = 8;
    let bytes = match count {
        0 => 0,
        _ if rest == BYTEWISE => count.min(items),
        _ if count > items => 4 * items,
        _ => (4 * (count - 1)).wrapping_add(rest),
    };
    copy_linear(dst.wrapping_add(dst_offset), src.wrapping_add(src_offset), bytes)
}

fn copy_rect(arguments: &Arguments, grid: [u64; 3], element: u64) -> Result<Operation, Stop> {
    let [src, dst] = arguments.numbers()?;
    let [width, height, depth, _] = arguments.vector(4)?;
    let extent = |base, [row_pitch, slice_pitch, origin, _]: [u64; 4]| Extent {
        start: advance(base, origin, element),
        size: [width.min(grid[0]) * element, height.min(grid[1]), depth.min(grid[2])],
        pitch: [row_pitch.wrapping_mul(element), slice_pitch.wrapping_mul(element)],
    };
    let (src, dst) = (extent(src, arguments.vector(2)?), extent(dst, arguments.vector(3)?));
    Ok(Operation::Copy(vec![Transfer { dst, src }]))
}

/// The kernel behind `hipStreamWaitValue32` and `hipStreamWaitValue64`.
#[derive(Clone, Debug)]
pub struct Await {
    pub address: u64,
    pub size: u64,
    pub value: u64,
    pub test: u64,
    pub mask: u64,
}

impl Await {
    pub(super) fn is_over(&self, memory: &Memory) -> Result<bool, Stop> {
        let width = u64::MAX >> (64 - 8 * self.size);
        let (value, mask) = (self.value & width, self.mask & width);
        let seen = memory.number(self.address, self.size)? & mask;
        Ok(match self.test {
            0 => seen >= value,
            1 => seen == value,
            2 => seen & value != 0,
            3 => (seen | value) & mask != mask,
            _ => true,
        })
    }
}
