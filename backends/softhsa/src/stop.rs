//! The ways in which the device ends the process.
//!
//! An error status would not do: HIP would pass it on or ignore it, and a shortcoming of ours
//! would then look like a bug of AMD's.

use std::io::Write;

use crate::{DEADLOCK_EXIT_CODE, GAP_EXIT_CODE, PAGE_FAULT_EXIT_CODE};

/// Why the device cannot go on.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("gap: {0} is not implemented")]
    Gap(String),
    #[error("page fault: {access} of unmapped address {address:#x}")]
    PageFault { access: Access, address: u64 },
    #[error(
        "page fault: {access} of another GPU's memory, without peer access, at address {address:#x}"
    )]
    PeerFault { access: Access, address: u64 },
    #[error("invalid packet: {field} {value:#x}")]
    InvalidPacket { field: &'static str, value: u64 },
    #[error("deadlock: a signal handler and the host both wait, and the device has nothing to run")]
    Deadlock,
}

/// What the device wanted with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Access {
    #[error("read")]
    Read,
    #[error("write")]
    Write,
    #[error("execution")]
    Execute,
}

impl Stop {
    /// Prints one line and ends the process.
    pub fn exit(self) -> ! {
        // With standard error closed, the exit code still tells.
        let _ = std::io::stderr().write_all(format!("softhsa: {self}\n").as_bytes());
        let code = match self {
            Self::Gap(_) => GAP_EXIT_CODE,
            Self::Deadlock => DEADLOCK_EXIT_CODE,
            Self::PageFault { .. } | Self::PeerFault { .. } | Self::InvalidPacket { .. } => {
                PAGE_FAULT_EXIT_CODE
            }
        };
        // SAFETY: `_exit` has no preconditions. Unlike `exit`, it skips HIP's destructors, which
        // would wait for this device.
        unsafe { libc::_exit(code) }
    }
}

/// Ends the process because `what` is not implemented.
pub fn gap(what: impl std::fmt::Display) -> ! {
    Stop::Gap(what.to_string()).exit()
}
