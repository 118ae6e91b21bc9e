//! The `cuda` backend: NVIDIA's driver API, loaded at run time. This file opens it.

mod abi;
mod calls;
mod devices;
mod driver;
mod encode;
mod nodes;
mod probes;
mod streams;

use std::ffi::{CStr, CString};

use cudarc::driver::sys::CUdevice_attribute as Attribute;
use graphcts_interp::Keyword;
use graphcts_interp::case::{Form, Forms};
use graphcts_interp::op::Function;
use graphcts_interp::rules::Vendor;

use crate::gpu::api::handle_from;
use crate::gpu::params::kernel_name;
use crate::gpu::raw::{Address, Error, Handle, Result};
use crate::{Config, OpenError, RuntimeInfo};
use driver::Driver;
use probes::Probes;

const PTX: &str = include_str!("../../kernels/sm_50.ptx");
const PTX_WITH_CLUSTERS: &str = include_str!("../../kernels/sm_90.ptx");
const PTX_WITH_CONDITIONALS: &str = include_str!("../../kernels/conditionals.ptx");

const STUB_LIBRARY: i32 = 34;
const NO_DEVICE: i32 = 100;
const INVALID_DEVICE: i32 = 101;
const NON_BLOCKING: u32 = 1;
/// What integer outputs hold before a call.
const UNWRITTEN: u32 = Handle::MARKER.0 as u32;

/// What the device says that it can do.
#[derive(Default)]
struct Features {
    cooperative: bool,
    clusters: bool,
    /// Its major number.
    compute_capability: i32,
}

/// A kernel as the runtime API has it, and its function in our context.
#[derive(Clone, Copy)]
struct LibraryKernel {
    which: Function,
    kernel: Handle,
    function: Handle,
}

pub struct Cuda {
    driver: Driver,
    config: Config,
    device: i32,
    context: Handle,
    probes: Probes,
    info: RuntimeInfo,
    features: Features,
    functions: Vec<(Function, Handle)>,
    /// Loaded when a case first needs them.
    kernels: Vec<LibraryKernel>,
    /// Those of the current case.
    forms: Forms,
    symbol: Address,
    /// The counter that bounds loops, if the driver has conditional nodes.
    rounds: Option<Address>,
    /// For the backend's own work, and for rescues.
    stream: Handle,
}

/// The name of a function in NVIDIA's reference, which leaves the version of its symbol out.
fn documented_name(symbol: &str) -> &str {
    symbol.split('_').next().unwrap_or(symbol)
}

/// The functions that the backend may call.
pub fn functions() -> Vec<&'static str> {
    Driver::NAMES.iter().map(|symbol| documented_name(symbol)).collect()
}

fn explain(error: &Error, config: &Config) -> OpenError {
    match error {
        Error::Missing(name) => {
            OpenError::new(format!("the library is no usable CUDA driver: it lacks {name}"))
                .help("--lib takes libcuda.so.1, or a library that stands in for it")
        }
        Error::Status { status, .. } if status.0 == STUB_LIBRARY => {
            OpenError::new("libcuda is the CUDA toolkit's stub, not a driver")
                .help("install the NVIDIA driver, and take the stubs folder out of LD_LIBRARY_PATH")
                .no_driver_unless(&driver::KERNEL_DRIVER)
        }
        Error::Status { status, .. } if status.0 == NO_DEVICE => {
            OpenError::new("the NVIDIA driver sees no GPU")
                .help("check nvidia-smi and CUDA_VISIBLE_DEVICES")
        }
        Error::Status { status, .. } if status.0 == INVALID_DEVICE => {
            OpenError::new(format!("there is no NVIDIA GPU number {}", config.device))
        }
        other => OpenError::new(format!("the NVIDIA driver did not start: {other}")),
    }
}

/// The release of the kernel module, such as 580.178.04. The driver API does not tell it.
fn driver_release() -> Option<String> {
    let text = std::fs::read_to_string("/proc/driver/nvidia/version").ok()?;
    let is_release =
        |word: &&str| word.contains('.') && word.chars().all(|c| c.is_ascii_digit() || c == '.');
    text.split_whitespace().find(is_release).map(str::to_owned)
}

impl Cuda {
    pub fn open(config: &Config) -> std::result::Result<Self, OpenError> {
        let driver = Driver::open(config.library.as_deref())?;
        Self::start(driver, config).map_err(|error| explain(&error, config))
    }

    fn start(driver: Driver, config: &Config) -> Result<Self> {
        let (mut version, mut device, mut name) = (0, 0, [0u8; 256]);
        // SAFETY: every pointer is to a local of the right type and size.
        let (context, stream) = unsafe {
            driver.cuInit(0)?;
            driver.cuDriverGetVersion(&raw mut version)?;
            driver.cuDeviceGet(&raw mut device, config.device.try_into().unwrap_or(i32::MAX))?;
            driver.cuDeviceGetName(name.as_mut_ptr().cast(), 255, device)?;
            let context = handle_from(|out| driver.cuDevicePrimaryCtxRetain(out, device))?;
            driver.cuCtxSetCurrent(context)?;
            (context, handle_from(|out| driver.cuStreamCreate(out, NON_BLOCKING))?)
        };
        let read = |attribute: Attribute| {
            let mut value = 0;
            // SAFETY: `value` is an int. A driver that does not know the attribute refuses.
            unsafe { driver.cuDeviceGetAttribute(&raw mut value, attribute as u32, device) }
                .map_or(0, |()| value)
        };
        let features = Features {
            cooperative: read(Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) != 0,
            clusters: read(Attribute::CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0,
            compute_capability: read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        };

        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let cuda = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        let release = driver_release().filter(|_| config.library.is_none());
        let full_version = release.map_or(cuda.clone(), |release| format!("{release}, {cuda}"));
        let info = RuntimeInfo {
            vendor: Some(Vendor::Nvidia),
            hardware: true,
            ..RuntimeInfo::new("cuda", name, full_version)
        };
        let (functions, symbol, rounds) = (Vec::new(), 0, None);
        let mut cuda = Self {
            driver,
            config: config.clone(),
            device,
            context,
            probes: Probes::new(driver, context, version),
            info,
            features,
            functions,
            kernels: Vec::new(),
            forms: Forms::default(),
            symbol,
            rounds,
            stream,
        };

        cuda.symbol = cuda.load(cuda.ptx(), false, c"graphcts_symbol")?;
        // A driver without conditional nodes cannot link this module.
        cuda.rounds = cuda.load(PTX_WITH_CONDITIONALS, true, c"graphcts_rounds").ok();
        Ok(cuda)
    }

    /// Loads the kernels that steer conditionals, or the others, and returns the address of `variable`.
    fn load(&mut self, ptx: &str, steering: bool, variable: &CStr) -> Result<Address> {
        let (driver, image, mut address) = (self.driver, CString::new(ptx).unwrap_or_default(), 0);
        // SAFETY: the image and the names end in a zero byte, and the outputs are locals.
        unsafe {
            let module = handle_from(|out| driver.cuModuleLoadData(out, image.as_ptr()))?;
            for &function in Function::ALL.iter().filter(|function| function.steers() == steering) {
                let name = kernel_name(function);
                self.functions.push((
                    function,
                    handle_from(|out| driver.cuModuleGetFunction(out, module, name.as_ptr()))?,
                ));
            }
            driver.cuModuleGetGlobal_v2(&raw mut address, &mut 0, module, variable.as_ptr())?;
        }
        Ok(address)
    }

    fn ptx(&self) -> &'static str {
        if self.features.clusters { PTX_WITH_CLUSTERS } else { PTX }
    }

    /// Loads the kernels once more, as the runtime API does. Those that steer conditionals are left
    /// out, since they share a counter with the host.
    fn load_library(&mut self) -> Result<()> {
        let (driver, none) = (self.driver, std::ptr::null());
        // The driver may read the image later.
        let image = Box::leak(CString::new(self.ptx()).unwrap_or_default().into_boxed_c_str());
        // SAFETY: the image and the names end in a zero byte, and the outputs are locals.
        unsafe {
            let library = handle_from(|out| {
                driver.cuLibraryLoadData(out, image.as_ptr(), none, none, 0, none, none, 0)
            })?;
            for &which in Function::ALL.iter().filter(|function| !function.steers()) {
                let name = kernel_name(which);
                let kernel =
                    handle_from(|out| driver.cuLibraryGetKernel(out, library, name.as_ptr()))?;
                let function = handle_from(|out| driver.cuKernelGetFunction(out, kernel))?;
                self.kernels.push(LibraryKernel { which, kernel, function });
            }
        }
        Ok(())
    }

    /// The `CUkernel` for `wanted`, if the case names its kernels so.
    fn kernel(&self, wanted: Function) -> Option<LibraryKernel> {
        let kernels = self.kernels.iter().take_while(|_| self.forms.has(Form::HostFunctions));
        kernels.copied().find(|it| it.which == wanted)
    }

    /// The kernel that a getter has returned.
    fn function_of(&self, handle: Handle) -> Option<Function> {
        let in_library = self.kernels.iter().map(|it| (it.which, it.function));
        self.functions.iter().copied().chain(in_library).find(|it| it.1 == handle).map(|it| it.0)
    }

    /// Whether calls on `stream` take the functions for which a null stream is the per-thread one.
    fn is_ptsz(&self, stream: Handle) -> bool {
        stream == Handle::PER_THREAD && self.forms.has(Form::PerThreadCalls)
    }

    fn function(&self, wanted: Function) -> Result<Handle> {
        let found = self.functions.iter().find(|(function, _)| *function == wanted);
        found.map(|&(_, handle)| handle).ok_or_else(|| Error::missing("conditional nodes"))
    }
}
