//! From the arguments of a call to the words in them that may be pointers.

use super::calls::{Source, Vendor, Words};
use super::driver::{self, Signature};
use super::{hip_kernels, peek};
use crate::log::{Evidence, Handle};

/// A word that may be a pointer.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub address: u64,
    pub evidence: Evidence,
    pub parameter: u64,
}

/// What a call puts on a stream or in a node.
pub enum Content {
    /// The name of the kernel, which is empty for a copy or a memset, and the candidates.
    Work(String, Vec<Candidate>),
    /// A kernel whose parameters are not known.
    UnreadKernel,
    Child(Handle),
    Bodies(Vec<Handle>),
    Other,
}

pub fn read(vendor: Vendor, source: Source, words: &Words) -> Content {
    let content = match source {
        Source::Kernel(function, list, extra) => {
            Some(kernel(vendor, words[function], words[list], extra.map_or(0, |at| words[at])))
        }
        Source::Operands(places) => Some(operands(places.iter().map(|&at| words[at]))),
        Source::KernelParams(at) => kernel_params(vendor, words[at]),
        Source::MemsetParams(at) => peek::words::<1>(words[at]).map(operands),
        Source::Copy2D(at) => copy::<7>(words[at], 2),
        Source::Copy3D(at) => copy::<11>(words[at], 4),
        Source::PitchedCopy(at) => pitched_copy(words[at]),
        Source::NodeParams(at) => node_params(vendor, words[at]),
        Source::Child(at) => Some(Content::Child(words[at])),
    };
    content.unwrap_or(Content::Other)
}

fn operands(addresses: impl IntoIterator<Item = u64>) -> Content {
    let candidate = |address| Candidate { address, evidence: Evidence::Operand, parameter: 0 };
    Content::Work(
        String::new(),
        addresses.into_iter().filter(|&it| it != 0).map(candidate).collect(),
    )
}

/// A driver-style copy. Each side has `N` words: first its offset in bytes, and from `kind` on its
/// type of memory, a host address and a device address.
fn copy<const N: usize>(at: u64, kind: usize) -> Option<Content> {
    const HOST: u32 = 1;
    /// CUDA's number, and HIP's.
    const ARRAY: [u32; 2] = [3, 10];
    let address = |side: [u64; N]| match side[kind] as u32 {
        HOST => side[kind + 1].wrapping_add(side[0]),
        kind if ARRAY.contains(&kind) => 0,
        _ => side[kind + 2].wrapping_add(side[0]),
    };
    Some(operands([peek::words(at)?, peek::words(at + 8 * N as u64)?].map(address)))
}

/// Each side of a `hipMemcpy3DParms` has an array, a position of three words and a pitched pointer.
fn pitched_copy(at: u64) -> Option<Content> {
    let address =
        |[array, x, _, _, start]: [u64; 5]| if array == 0 { start.wrapping_add(x) } else { 0 };
    Some(operands([peek::words(at)?, peek::words(at + 64)?].map(address)))
}

fn kernel_params(vendor: Vendor, at: u64) -> Option<Content> {
    let (function, list, extra) = match (vendor, peek::words(at)?) {
        // Newer parameters may name a `CUkernel` after these words instead.
        (Vendor::Cuda, [0, _, _, _, _, list, extra]) => (peek::word(at + 56)?, list, extra),
        (Vendor::Cuda, [function, _, _, _, _, list, extra])
        | (Vendor::Hip, [_, _, extra, function, _, _, list]) => (function, list, extra),
    };
    Some(kernel(vendor, function, list, extra))
}

fn node_params(vendor: Vendor, at: u64) -> Option<Content> {
    let (kind, own) = (peek::word(at)? as u32, at + 16);
    match (kind, vendor) {
        (driver::KERNEL, _) => kernel_params(vendor, own),
        (driver::MEMCPY, Vendor::Cuda) => copy::<11>(own + 16, 4),
        (driver::MEMCPY, Vendor::Hip) => pitched_copy(own + 16),
        (driver::MEMSET, _) => peek::words::<1>(own).map(operands),
        (driver::CHILD, _) => peek::word(own).map(Content::Child),
        (driver::CUDA_CONDITIONAL, Vendor::Cuda) => {
            let [_, kind_and_count, bodies] = peek::words(own)?;
            peek::list(bodies, kind_and_count >> 32).map(Content::Bodies)
        }
        _ => None,
    }
}

/// The buffer of packed arguments that an `extra` list names.
fn packed_buffer(extra: u64) -> Option<u64> {
    const BUFFER_POINTER: u64 = 1;
    const BUFFER_SIZE: u64 = 2;
    match peek::words::<4>(extra)? {
        [BUFFER_POINTER, buffer, ..] | [BUFFER_SIZE, _, BUFFER_POINTER, buffer] => Some(buffer),
        _ => None,
    }
}

fn kernel(vendor: Vendor, function: Handle, list: u64, extra: u64) -> Content {
    let read = |Signature { name, parameters }| {
        let places = match list {
            _ if parameters.is_empty() => Vec::new(),
            0 => {
                let buffer = packed_buffer(extra)?;
                parameters.iter().map(|it| buffer.wrapping_add(it.start)).collect()
            }
            _ => peek::list(list, parameters.len() as u64)?,
        };
        let mut candidates = Vec::new();
        for ((bytes, place), parameter) in parameters.iter().zip(places).zip(0..) {
            let (size, padding) = (bytes.end - bytes.start, bytes.start.wrapping_neg() % 8);
            if size >= padding + 8 {
                let evidence = if size == 8 { Evidence::Parameter } else { Evidence::InStruct };
                let words = peek::list(place.wrapping_add(padding), (size - padding) / 8)?;
                let addresses = words.into_iter().filter(|&it| it != 0);
                candidates.extend(addresses.map(|address| Candidate {
                    address,
                    evidence,
                    parameter,
                }));
            }
        }
        Some(Content::Work(name, candidates))
    };
    let signature = match vendor {
        Vendor::Cuda => driver::cuda_signature(function),
        Vendor::Hip => hip_kernels::signature(function),
    };
    signature.and_then(read).unwrap_or(Content::UnreadKernel)
}
