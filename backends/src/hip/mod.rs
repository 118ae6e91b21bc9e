//! The `hip` and `hip-soft` backends: AMD's runtime, loaded at run time. This file opens it.
//!
//! The two make the same calls. They differ in the HSA runtime beneath HIP, which the worker's
//! executable decides, and in where the kernels come from.

mod abi;
mod calls;
mod copies;
mod devices;
mod driver_nodes;
mod encode;
mod features;
mod functions;
mod kernels;
mod library;
mod nodes;
pub mod soft;
mod streams;
pub mod switches;

use std::cell::RefCell;
use std::ffi::CStr;
use std::path::Path;
use std::rc::Rc;

use graphcts_interp::Keyword;
use graphcts_interp::case::{Form, Forms};
use graphcts_interp::rules::Vendor;
use rustc_hash::FxHashMap;

use crate::gpu::api::handle_from;
use crate::gpu::raw::{Error, Handle, Result};
use crate::{Backend, Config, OpenError, RuntimeInfo};
use features::Features;
use functions::Functions;
use kernels::{Kernels, Target};
use library::Loaded;

/// Before 6.0, node types had other numbers.
const OLDEST_VERSION: i32 = 60_000_000;
/// It exists wherever AMD's kernel driver can run HIP's work.
const KERNEL_DRIVER: [&str; 1] = ["/dev/kfd"];
const COMGR_HELP: &str =
    "put the libamd_comgr of the same ROCm release, and all that it needs, in LD_LIBRARY_PATH";
const NO_DEVICE: i32 = 100;
const INVALID_DEVICE: i32 = 101;
const NON_BLOCKING: u32 = 1;
/// What integer outputs hold before a call.
const UNWRITTEN: u32 = Handle::MARKER.0 as u32;

#[derive(Clone)]
pub struct Hip {
    hip: Functions,
    device: i32,
    info: RuntimeInfo,
    kernels: Kernels,
    features: Features,
    /// The first number of its version.
    major: i32,
    /// Those of the current case.
    forms: Forms,
    /// How each copy node of the current case was made, unless by the general call. All GPUs share this.
    copy_forms: Rc<RefCell<FxHashMap<Handle, copies::Form>>>,
    /// The operations of the current case's batches. HIP keeps a pointer to them, and unlike CUDA
    /// does not say that it copies them.
    batches: RefCell<Vec<Box<[abi::BatchOperation]>>>,
    /// For the backend's own work, and for rescues.
    stream: Handle,
}

/// The functions that the backend may call.
pub fn functions() -> Vec<&'static str> {
    Functions::NAMES.to_vec()
}

fn explain(error: &Error, loaded: &Loaded, config: &Config) -> OpenError {
    let has_device = config.backend == Backend::HipSoft || Path::new(KERNEL_DRIVER[0]).exists();
    if has_device
        && matches!(error, Error::Status { .. })
        && let Some(why) = library::comgr_problem(loaded)
    {
        return OpenError::new(format!("HIP needs libamd_comgr, which does not load: {why}"))
            .help(COMGR_HELP);
    }
    match error {
        Error::Missing(name) => {
            OpenError::new(format!("the library is no usable HIP runtime: it lacks {name}"))
                .help("--lib takes libamdhip64.so")
        }
        Error::Status { status, .. } if status.0 == INVALID_DEVICE && config.device > 0 => {
            OpenError::new(format!("there is no AMD GPU number {}", config.device))
        }
        // The device is there. HIP passes it over if it cannot use the library that reads kernels.
        Error::Status { status, .. }
            if config.backend == Backend::HipSoft
                && matches!(status.0, NO_DEVICE | INVALID_DEVICE) =>
        {
            OpenError::new("HIP did not accept the software device").help(COMGR_HELP)
        }
        Error::Status { status, .. } if matches!(status.0, NO_DEVICE | INVALID_DEVICE) => {
            OpenError::new("HIP sees no AMD GPU")
                .help("check rocminfo, or test the library without one: --backend hip-soft")
                .no_driver_unless(&KERNEL_DRIVER)
        }
        other => OpenError::new(format!("HIP did not start: {other}")),
    }
}

impl Hip {
    /// Whether calls on `stream` take the functions for which a null stream is the per-thread one.
    fn is_spt(&self, stream: Handle) -> bool {
        stream == Handle::PER_THREAD && self.forms.has(Form::PerThreadCalls)
    }

    fn context(&self) -> Result<Handle> {
        // SAFETY: the output is a local.
        handle_from(|out| unsafe { self.hip.hipCtxGetCurrent(out) })
    }

    pub fn open(config: &Config) -> std::result::Result<Self, OpenError> {
        // ROCm is no GPU driver: machines that only build HIP programs have it too.
        let loaded = library::find(config.library.as_deref())
            .map_err(|error| error.no_driver_unless(&KERNEL_DRIVER))?;
        Self::start(&loaded, config).map_err(|error| explain(&error, &loaded, config))
    }

    fn start(loaded: &Loaded, config: &Config) -> Result<Self> {
        // SAFETY: the table has the signatures of `hip_runtime_api.h`.
        let hip = unsafe { Functions::load(loaded.library) };
        let device = config.device.try_into().unwrap_or(i32::MAX);
        let (mut number, mut name) = (0, [0u8; 256]);
        // SAFETY: every pointer is to a local of the right type and size.
        unsafe {
            hip.hipInit(0)?;
            hip.hipRuntimeGetVersion(&raw mut number)?;
            hip.hipSetDevice(device)?;
            hip.hipDeviceGetName(name.as_mut_ptr().cast(), 255, device)?;
        }
        let (major, minor, build) = (number / 10_000_000, number / 100_000 % 100, number % 100_000);
        let version = format!("HIP {major}.{minor}.{build}");
        if number < OLDEST_VERSION {
            return Err(Error::Ours(format!("it is {version}, and 6.0 or later is needed")));
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let hardware = name != soft::DEVICE_NAME;
        let target = Target::of(&hip, device)?;
        let image = match config.backend {
            Backend::HipSoft if hardware => {
                let program = soft::PROGRAM;
                return Err(Error::Ours(format!("hip-soft runs only in the {program} program")));
            }
            Backend::HipSoft => kernels::prebuilt(&target)?,
            _ => kernels::compile(loaded, &target)?,
        };
        let mut settings = switches::switches();
        if !hardware {
            settings.insert("gpu".to_owned(), target.architecture);
        }
        let info = RuntimeInfo::new(config.backend.as_str(), name, version);
        let kernels = Kernels::load(&hip, loaded, image.leak())?;
        // SAFETY: the output is a local.
        let stream = handle_from(|out| unsafe { hip.hipStreamCreateWithFlags(out, NON_BLOCKING) })?;
        let mut opened = Self {
            hip,
            device,
            info: RuntimeInfo { vendor: Some(Vendor::Amd), hardware, settings, ..info },
            features: Features::probe(loaded.library, &hip, &kernels, stream),
            kernels,
            major,
            forms: Forms::default(),
            copy_forms: Rc::default(),
            batches: RefCell::default(),
            stream,
        };
        if !hardware && let count @ 2.. = opened.device_count()? {
            opened.info.settings.insert("gpus".to_owned(), count.to_string());
        }
        Ok(opened)
    }
}
