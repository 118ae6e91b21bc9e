//! The handles, addresses and errors of a vendor's C interface.

use std::ffi::c_void;

use graphcts_interp::trace::Status;

/// A graph, node, stream or any other handle of a runtime.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Handle(pub usize);

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl Handle {
    pub const NULL: Self = Self(0);
    /// The default stream of the calling thread, for both vendors.
    pub const PER_THREAD: Self = Self(2);
    /// What outputs hold before a call, to tell when it does not write them.
    pub const MARKER: Self = Self(0x5a5a_5a58);

    pub fn pointer<T>(self) -> *mut T {
        self.0 as *mut T
    }
}

/// An address in any kind of memory.
pub type Address = u64;

/// A function that a runtime calls on the host.
pub type HostFunction = unsafe extern "C" fn(*mut c_void);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{call} returned {status}")]
    Status { call: &'static str, status: Status },
    /// The runtime has no such function or feature.
    #[error("the runtime lacks {0}")]
    Missing(String),
    /// The machine lacks something, whatever the runtime can do. The text says what to do about it.
    #[error("{0}")]
    MissingOnMachine(String),
    /// A step names an object that no call has returned.
    #[error("the runtime gave no handle for `{0}`")]
    Lost(String),
    /// The fault is on our side.
    #[error("{0}")]
    Ours(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn missing(feature: impl Into<String>) -> Self {
        Self::Missing(feature.into())
    }

    pub fn no_peer_access() -> Self {
        Self::MissingOnMachine("to test peer access, use two GPUs that can reach each other".into())
    }

    /// For a variant that the interpreter has and the backend lacks. Clippy finds each such gap.
    pub fn unknown(variant: impl std::fmt::Debug) -> Self {
        Self::Ours(format!("the backend has no call for {variant:?}"))
    }
}
