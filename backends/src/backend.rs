//! Choosing and opening a backend.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::cpu::Cpu;
use crate::cuda::Cuda;
use crate::dumping::{Dumping, Dumps};
use crate::faults::{Fault, Faulty};
use crate::gpu::Gpu;
use crate::hip::Hip;
use crate::runtime::Runtime;

graphcts_interp::keywords! {
    /// A kind of runtime.
    #[non_exhaustive]
    pub enum Backend {
        /// NVIDIA's driver.
        Cuda = "cuda",
        /// AMD's runtime on an AMD GPU.
        Hip = "hip",
        /// AMD's runtime on our software device.
        HipSoft = "hip-soft",
        /// The reference itself, under random legal schedules.
        Cpu = "cpu",
    }
}

impl Backend {
    /// Whether it drives a real GPU, which planted faults must be kept from.
    pub fn is_hardware(self) -> bool {
        matches!(self, Self::Cuda | Self::Hip)
    }
}

/// Which runtime to open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    /// The kind of runtime.
    pub backend: Backend,
    /// The vendor's library, in place of the one that the system finds.
    pub library: Option<PathBuf>,
    /// The number of the GPU.
    pub device: u32,
    /// Seeds the schedules of stand-in devices.
    pub seed: u64,
    /// A fault to plant, to test the suite itself.
    #[doc(hidden)]
    pub fault: Option<Fault>,
    /// Has the runtime dump its graphs.
    #[doc(hidden)]
    pub dumps: Option<Dumps>,
}

impl Config {
    /// The first device of `backend`, through the system's library.
    pub fn new(backend: Backend) -> Self {
        Self { backend, library: None, device: 0, seed: 0, fault: None, dumps: None }
    }
}

/// Why a runtime is not there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct OpenError {
    /// What was tried, and what came of it.
    pub reason: String,
    /// What the user can do about it.
    pub help: Option<String>,
}

impl OpenError {
    #[doc(hidden)]
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), help: None }
    }

    #[must_use]
    #[doc(hidden)]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// Opens a runtime in this process. A vendor's runtime may crash or hang it.
pub fn open(config: &Config) -> Result<Box<dyn Runtime>, OpenError> {
    if config.fault.is_some() && config.backend.is_hardware() {
        return Err(OpenError::new("faults are never planted on a real GPU"));
    }
    let runtime: Box<dyn Runtime> = match config.backend {
        Backend::Cuda => Box::new(Gpu::new(Cuda::open(config)?)?),
        Backend::Hip | Backend::HipSoft => Box::new(Gpu::new(Hip::open(config)?)?),
        Backend::Cpu => Box::new(Cpu::new(config.seed)),
    };
    let runtime = match &config.dumps {
        Some(dumps) => Box::new(Dumping::new(runtime, dumps.clone())),
        None => runtime,
    };
    Ok(match config.fault {
        Some(fault) => Box::new(Faulty::new(runtime, fault)),
        None => runtime,
    })
}
