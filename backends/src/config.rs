//! Which runtime is wanted, and why it may not be there.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::instruments::dumping::Dumps;
use crate::instruments::faults::Fault;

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

graphcts_interp::keywords! {
    /// A GPU that the software device can present to HIP.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum SoftGpu {
        /// An MI50.
        #[default]
        Gfx906 = "gfx906",
        /// An MI300, for which HIP also uses barrier-value packets.
        Gfx942 = "gfx942",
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
    /// Whether the other GPUs of the machine are left alone, so that cases with several are unsupported.
    pub keeps_to_device: bool,
    /// The GPU that the software device presents in a worker, in place of the one that
    /// `GRAPHCTS_SOFTHSA_GPU` names.
    pub soft_gpu: Option<SoftGpu>,
    /// How many such GPUs it presents, 1 or 2, in place of the number in `GRAPHCTS_SOFTHSA_GPUS`.
    pub soft_gpus: Option<u32>,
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
        Self {
            backend,
            library: None,
            device: 0,
            keeps_to_device: false,
            soft_gpu: None,
            soft_gpus: None,
            seed: 0,
            fault: None,
            dumps: None,
        }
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
    /// Whether the machine simply has no GPU driver of this vendor, so that nothing is broken.
    #[doc(hidden)]
    pub has_no_driver: bool,
}

impl OpenError {
    #[doc(hidden)]
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), help: None, has_no_driver: false }
    }

    /// Notes that no driver is installed, unless the kernel has one of these `files` of it.
    pub(crate) fn no_driver_unless(self, files: &[&str]) -> Self {
        Self { has_no_driver: !files.iter().any(|file| Path::new(file).exists()), ..self }
    }

    #[must_use]
    #[doc(hidden)]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}
