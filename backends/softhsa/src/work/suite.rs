//! The arguments of the kernels in `kernels.cu`. Their arithmetic is the interpreter's.

use graphcts_interp::kernels::{self, LARGE_WORDS, OddArguments};

use super::{Arguments, Extent, Operation};
use crate::stop::Stop;

pub(super) fn decode(name: &str, arguments: &Arguments) -> Result<Operation, Stop> {
    match (name, arguments.count()) {
        ("graphcts_nop", 0) => Ok(Operation::Nothing),
        ("graphcts_mix", 6) => Ok(mix(arguments.numbers()?)),
        ("graphcts_mix_odd", 10) => {
            let [a, dst, b, src, c, dst_size, d, src_size, e, delay] = arguments.numbers()?;
            let salt = OddArguments { a: a as u8, b: b as u16, c: c as u8, d, e: e as u16 }.fold();
            Ok(mix([dst, src, dst_size, src_size, salt.into(), delay]))
        }
        ("graphcts_mix_large", 1) => mix_large(arguments),
        ("graphcts_mix_many", 20) => {
            let [dst, dst_size, salt, delay, src, src_size, more @ ..] =
                arguments.numbers::<20>()?;
            let more = more.as_chunks().0.iter().filter(|[_, size]| *size > 0);
            Ok(Operation::Mix {
                dst: Extent::linear(dst, dst_size),
                src: Extent::linear(src, src_size),
                more: more.map(|&[start, size]| Extent::linear(start, size)).collect(),
                salt: salt as u32,
                delay_us: delay,
            })
        }
        ("graphcts_add", 4) => {
            let [dst, src, salt, delay] = arguments.numbers()?;
            Ok(Operation::Add {
                dst: Extent::linear(dst, 4),
                src: Extent::linear(src, if src == 0 { 0 } else { 4 }),
                salt: salt as u32,
                delay_us: delay,
            })
        }
        ("graphcts_shape", 2) => shape(arguments),
        _ => Err(arguments.unknown()),
    }
}

fn mix([dst, src, dst_size, src_size, salt, delay]: [u64; 6]) -> Operation {
    Operation::Mix {
        dst: Extent::linear(dst, dst_size),
        src: Extent::linear(src, src_size),
        more: Vec::new(),
        salt: salt as u32,
        delay_us: delay,
    }
}

fn mix_large(arguments: &Arguments) -> Result<Operation, Stop> {
    let (words, _) = arguments.bytes(0)?.as_chunks();
    let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
    let Some((header, words)) = words.split_first_chunk::<7>() else {
        return Err(arguments.unknown());
    };
    let words = words.get(..LARGE_WORDS).ok_or_else(|| arguments.unknown())?;
    let [dst_low, dst_high, src_low, src_high, dst_size, src_size, delay] = header.map(u64::from);
    let (dst, src) = (dst_high << 32 | dst_low, src_high << 32 | src_low);
    Ok(mix([dst, src, dst_size, src_size, kernels::fold_words(words).into(), delay]))
}

fn shape(arguments: &Arguments) -> Result<Operation, Stop> {
    let [dst, salt] = arguments.numbers()?;
    let dispatch = arguments.dispatch;
    let blocks = [0, 1, 2].map(|axis| dispatch.grid[axis] / dispatch.block[axis]);
    let shared = dispatch.shared_bytes.wrapping_sub(dispatch.kernel.static_shared_bytes);
    let bytes = kernels::shape(blocks, dispatch.block, shared, 1, salt as u32);
    Ok(Operation::Store { dst, bytes: bytes.into() })
}
