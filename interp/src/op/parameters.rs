//! The parameters that a getter reads back from a node, in a form that both sides can produce.

use std::fmt;

use super::{Dim3, Function, Op};
use crate::Name;

/// What `query parameters` compares. An address is a buffer and an offset.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Parameters {
    Kernel {
        function: Option<Function>,
        grid: Dim3,
        block: Dim3,
        shared: u32,
    },
    Memcpy {
        src: (Name, u64),
        dst: (Name, u64),
        extent: [u64; 3],
    },
    Memset {
        dst: (Name, u64),
        value: u32,
        element: u32,
        width: u64,
        height: u64,
    },
    Host {
        salt: Option<u32>,
    },
    Event(Name),
    Alloc {
        size: u64,
    },
    Free((Name, u64)),
    /// The length of a batch or of a list of semaphores.
    Count(usize),
}

impl Parameters {
    /// What the getter of a node with these parameters answers, if its type has one.
    pub(crate) fn of(op: &Op, size_of: impl Fn(&Name) -> u32) -> Option<Self> {
        let at = |buffer: &Name, offset: u32| (buffer.clone(), u64::from(offset));
        Some(match op {
            Op::Kernel(k) => Self::Kernel {
                function: Some(k.function),
                grid: k.grid,
                block: k.block,
                shared: k.shared,
            },
            Op::Memcpy(copy) => Self::Memcpy {
                src: at(&copy.src.buffer, copy.src.offset),
                dst: at(&copy.dst.buffer, copy.dst.offset),
                extent: [copy.width, copy.height, copy.depth].map(u64::from),
            },
            Op::Memset(memset) => Self::Memset {
                dst: at(&memset.buffer, memset.offset),
                value: memset.value,
                element: memset.element,
                width: memset.width.into(),
                height: memset.height.into(),
            },
            Op::Host(host) => Self::Host { salt: Some(host.salt) },
            Op::EventWait { event } | Op::EventRecord { event } => Self::Event(event.clone()),
            Op::Alloc { buffer } => Self::Alloc { size: size_of(buffer).into() },
            Op::Free { buffer, offset } => Self::Free(at(buffer, *offset)),
            Op::SemaphoreSignal(list) | Op::SemaphoreWait(list) => Self::Count(list.len()),
            Op::Batch(ops) => Self::Count(ops.len()),
            Op::Child { .. } | Op::Empty | Op::Conditional(_) => return None,
        })
    }
}

impl fmt::Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = |(buffer, offset): &(Name, u64)| format!("{buffer}+{offset}");
        match self {
            Self::Kernel { function, grid, block, shared } => {
                let function = function.map_or("unknown", crate::Keyword::as_str);
                write!(f, "{function}, grid {grid}, block {block}, shared {shared}")
            }
            Self::Memcpy { src, dst, extent: [x, y, z] } => {
                write!(f, "{} to {}, {x} by {y} by {z}", at(src), at(dst))
            }
            Self::Memset { dst, value, element, width, height } => {
                write!(f, "{} to {value}, {width} of {element} bytes by {height}", at(dst))
            }
            Self::Host { salt: Some(salt) } => write!(f, "salt {salt}"),
            Self::Host { salt: None } => f.write_str("unknown user data"),
            Self::Event(event) => write!(f, "event {event}"),
            Self::Alloc { size } => write!(f, "{size} bytes"),
            Self::Free(address) => f.write_str(&at(address)),
            Self::Count(count) => write!(f, "{count} entries"),
        }
    }
}
