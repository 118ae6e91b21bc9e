//! The trait that hides a runtime.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use graphcts_interp::Name;
use graphcts_interp::case::{Action, Case};
use graphcts_interp::rules::Vendor;
use graphcts_interp::trace::{Answer, Ending, Snapshot};
use serde::{Deserialize, Serialize};

/// A graph runtime under test. It plays one case at a time: `begin`, then calls and looks, then `end`.
///
/// It only reports. It never corrects, retries or validates what the runtime is being tested on.
///
/// The built-in ones answer with a [`Halt`] where a call would have work leave its buffers.
pub trait Runtime {
    /// What this is, for reports.
    fn info(&self) -> RuntimeInfo;

    /// Makes the buffers, streams, events and semaphores that `case` declares.
    ///
    /// The buffers at the positions in `overrun` must each end where their allocation ends. Nodes may
    /// then be given copies and memsets that run past that end, which the runtime must refuse.
    fn begin(&mut self, case: &Case, overrun: &[usize]) -> Result<(), Halt>;

    /// Makes one call. Every name in it stands for something that an earlier call made.
    fn call(&mut self, action: &Action) -> Result<Answer, Halt>;

    /// Reads `buffers`, their guards and the log of host nodes. It follows a successful sync.
    fn look(&mut self, buffers: &[Name]) -> Result<Snapshot, Halt>;

    /// The same as [`Self::look`], but it may leave out the host nodes that it has `reported` before.
    #[doc(hidden)]
    fn look_since(&mut self, buffers: &[Name], _reported: usize) -> Result<Snapshot, Halt> {
        self.look(buffers)
    }

    /// Waits for the case's work and frees what it made, the `live` graph allocations included.
    fn end(&mut self, live: &[Name]) -> Result<(), Halt>;

    /// Writes a graph of the current case to `file`, in the vendor's DOT form.
    #[doc(hidden)]
    fn dump(&mut self, _graph: &[Name], _file: &std::path::Path, _flags: u32) -> Result<(), Halt> {
        Err(Halt::Unsupported("graph dumps".to_owned()))
    }

    /// Whether a case has left something behind that later ones would meet, so that the process must go.
    #[doc(hidden)]
    fn is_spoilt(&self) -> bool {
        false
    }

    /// Whether the library lacks this one of its [graph functions](crate::graph_functions), or has
    /// only a stub. It calls the function with null arguments, which may crash it.
    #[doc(hidden)]
    fn lacks(&self, _function: &str) -> bool {
        false
    }

    /// The means by which another thread can end the waits of the current case.
    #[doc(hidden)]
    fn rescue(&self) -> Rescue {
        Rescue::default()
    }

    /// The memory in use, as far as it is worth watching for leaks.
    #[doc(hidden)]
    fn memory_use(&self) -> MemoryUse {
        MemoryUse::default()
    }

    /// Puts a timestamp on the main stream, if the device has a clock.
    #[doc(hidden)]
    fn stamp(&mut self) -> Result<(), Halt> {
        Ok(())
    }

    /// The device time within each pair of stamps since the last call. It follows a full sync.
    #[doc(hidden)]
    fn between_stamps(&mut self) -> Result<Vec<Duration>, Halt> {
        Ok(Vec::new())
    }
}

/// The settings of `hip-soft` where the user chooses none. A description leaves them out.
const USUAL_SOFT_SETTINGS: [(&str, &str); 2] = [("GPU_MAX_HW_QUEUES", "32"), ("gpu", "gfx906")];

/// What a run ran on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuntimeInfo {
    /// The name of the backend, such as `cuda`.
    pub backend: String,
    /// The name of the GPU, or of what stands in for one.
    pub device: String,
    /// The version of the driver or library.
    pub version: String,
    /// Whose documentation it is held to. Without one, only to what both vendors document.
    pub vendor: Option<Vendor>,
    /// Whether the device is a GPU, and not a stand-in.
    pub hardware: bool,
    /// What else its behaviour depends on: each of HIP's environment switches that was set, and under
    /// `gpu` the architecture that the software device presented.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
}

impl RuntimeInfo {
    /// A stand-in of no vendor.
    pub fn new(backend: &str, device: impl Into<String>, version: impl Into<String>) -> Self {
        let (backend, device, version) = (backend.to_owned(), device.into(), version.into());
        Self { backend, device, version, vendor: None, hardware: false, settings: BTreeMap::new() }
    }
}

impl std::fmt::Display for RuntimeInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}, {}", self.backend, self.device, self.version)?;
        let is_usual = |setting| !self.hardware && USUAL_SOFT_SETTINGS.contains(&setting);
        for (name, value) in &self.settings {
            if !is_usual((name.as_str(), value.as_str())) {
                write!(f, ", {name}={value}")?;
            }
        }
        write!(f, ")")
    }
}

/// The memory in use, where a runtime can tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct MemoryUse {
    /// The resident bytes of the worker.
    pub host: Option<u64>,
    /// The bytes in use on the device, by any process.
    pub device: Option<u64>,
}

/// Why a runtime cannot go on with a case.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Halt {
    /// It lacks this.
    #[error("the runtime lacks {0}")]
    Unsupported(String),
    /// The machine lacks something that the case needs, whatever the runtime can do. The text says
    /// what to install.
    #[error("{0}")]
    MissingOnMachine(String),
    /// Our side failed, so nothing can be said about the runtime.
    #[error("{0}")]
    Inconclusive(String),
    /// The device faulted. The worker is replaced.
    #[error("the device faulted: {0}")]
    DeviceFault(String),
    /// A sync could never return.
    #[error("the runtime hangs")]
    Hang,
    /// A step needs a node, and this work on a capturing stream has not become one.
    #[error("`{0}` was not captured")]
    NotCaptured(Name),
}

impl From<Halt> for Ending {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Unsupported(feature) => Self::Unsupported(feature),
            Halt::MissingOnMachine(what) => Self::MissingOnMachine(what),
            Halt::Inconclusive(reason) => Self::Inconclusive(reason),
            Halt::DeviceFault(fault) => Self::DeviceFault(fault),
            Halt::Hang => Self::Hang,
            Halt::NotCaptured(work) => Self::NotCaptured(work),
        }
    }
}

type Release = Box<dyn Fn() + Send>;

/// Ways to end every semaphore and memory wait of a case, so that no GPU is left waiting.
#[derive(Clone, Default)]
pub struct Rescue(Arc<Mutex<Vec<Release>>>);

impl Rescue {
    /// Adds a way to end one wait.
    pub fn add(&self, release: impl Fn() + Send + 'static) {
        self.releases().push(Box::new(release));
    }

    /// Forgets the waits of the last case.
    pub fn clear(&self) {
        self.releases().clear();
    }

    /// Ends every wait. Several may want different values in one word, so each gets its turns.
    pub fn release_all(&self) {
        let releases = self.releases();
        let turns = releases.len().saturating_mul(8).min(1000);
        for release in releases.iter().cycle().take(turns.max(releases.len())) {
            release();
            std::thread::sleep(Duration::from_micros(300));
        }
    }

    fn releases(&self) -> std::sync::MutexGuard<'_, Vec<Release>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
