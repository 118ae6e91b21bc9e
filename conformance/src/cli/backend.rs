//! The options that pick a runtime, and starting a worker for it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use graphcts::backends::install::{self, InstallError, RELEASES, Release};
use graphcts::backends::instruments::faults::Fault;
use graphcts::backends::worker::{Launcher, Pipeline, PipelineError};
use graphcts::backends::{Backend, Config, OpenError, SoftGpu, hip_switches};
use graphcts::interp::Keyword;
use graphcts::io::diagnostic::Diagnostic;
use graphcts::io::shell::shell_path;

use super::{Failure, keyword, tell};

/// A backend, or none for `auto`.
#[derive(Clone, Copy)]
pub struct Choice(pub Option<Backend>);

fn choices() -> impl TypedValueParser<Value = Choice> {
    let names = ["auto"].into_iter().chain(Backend::ALL.iter().map(|backend| backend.as_str()));
    PossibleValuesParser::new(names).map(|name| Choice(Backend::parse(&name)))
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The runtime to test. `auto` takes a GPU that answers, or `cpu` on a machine with no GPU driver
    #[arg(long, default_value = "auto", value_parser = choices())]
    #[arg(default_value_ifs = RELEASES.map(|release| ("lib", release.name, "hip-soft")))]
    pub backend: Choice,
    /// The vendor's library, or one that stands in for it. The names hip-7.2.4, hip-6.4.3, hip-6.3.3,
    /// hip-6.1.0 and hip-6.0.2 are installed on first use, and run on `hip-soft` by default
    #[arg(long, value_name = "PATH|NAME")]
    lib: Option<PathBuf>,
    /// Uses only the GPU with this number. The default is GPU 0, and GPU 1 for cases that need two
    #[arg(long, value_name = "N")]
    device: Option<u32>,
    /// The GPU that `hip-soft` presents to HIP: gfx906, an MI50 and the default, or gfx942, an MI300
    #[arg(long, value_name = "GPU", value_parser = keyword::<SoftGpu>(), hide_possible_values = true)]
    soft_gpu: Option<SoftGpu>,
    /// How many GPUs `hip-soft` presents: 1, the default, or 2
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=2))]
    soft_gpus: Option<u32>,
    /// Plants a fault in a runtime that is no GPU, to see the suite catch it
    #[arg(long, value_name = "FAULT", value_parser = keyword::<Fault>(), hide_possible_values = true)]
    plant: Option<Fault>,
}

/// The failure for a worker that could not be started or was stopped.
pub fn explain(backend: Backend, error: PipelineError) -> Failure {
    let PipelineError::Unavailable(error) = error else { return Failure::not_done(error) };
    let message = format!("the {backend} backend cannot run here: {error}");
    Failure::NotDone(Box::new(Diagnostic::error(message).note("help", error.help)))
}

/// The failure for a release that could not be installed.
pub fn not_installed(error: InstallError) -> Failure {
    let diagnostic = Diagnostic::error(error.to_string()).note("help", error.help());
    match error {
        InstallError::Unknown { .. } => diagnostic.into(),
        _ => Failure::NotDone(Box::new(diagnostic)),
    }
}

/// The library that a path or a name such as `hip-7.2.4` stands for. It is installed if need be.
pub fn resolve(library: &Path) -> Result<PathBuf, Failure> {
    install::resolve(library, &mut |step| tell(step)).map_err(not_installed)
}

impl Args {
    pub fn launcher(
        &self,
        backend: Backend,
        seed: u64,
        stop: &Arc<AtomicBool>,
    ) -> Result<Launcher, Failure> {
        if self.backend.0 == Some(Backend::Cpu) && self.lib.is_some() {
            return Err(Diagnostic::error("the cpu backend takes no --lib").into());
        }
        let for_soft =
            self.soft_gpu.map(|_| "--soft-gpu").or(self.soft_gpus.map(|_| "--soft-gpus"));
        if let Some(option) = for_soft.filter(|_| self.backend.0 != Some(Backend::HipSoft)) {
            return Err(Diagnostic::error(format!("{option} needs --backend hip-soft")).into());
        }
        let mut config = Config::new(backend);
        config.library = self.lib.as_deref().map(resolve).transpose()?;
        (config.device, config.soft_gpu, config.seed, config.fault) =
            (self.device.unwrap_or(0), self.soft_gpu, seed, self.plant);
        (config.soft_gpus, config.keeps_to_device) = (self.soft_gpus, self.device.is_some());
        let mut launcher =
            Launcher::new(std::env::current_exe().map_err(Failure::not_done)?, config);
        launcher.stop = stop.clone();
        Ok(launcher)
    }

    /// The same options with this `backend` and another library, in which nothing is planted.
    pub fn with_library(&self, backend: Backend, library: &Path) -> Self {
        Self { backend: Choice(Some(backend)), lib: Some(library.to_owned()), plant: None, ..*self }
    }

    /// The library, if its path is given.
    pub fn library(&self) -> Option<PathBuf> {
        self.lib.clone().filter(|lib| Release::named(&lib.to_string_lossy()).is_err())
    }

    fn has_hip_library(&self) -> bool {
        let name = self.lib.as_deref().and_then(Path::file_name);
        let is_hip = |name: &str| name.starts_with("libamdhip64") || Release::named(name).is_ok();
        name.is_some_and(|name| is_hip(&name.to_string_lossy()))
    }

    /// The backends that `auto` tries, in order.
    pub fn gpu_backends(&self) -> &'static [Backend] {
        if self.has_hip_library() { &[Backend::Hip] } else { &[Backend::Cuda, Backend::Hip] }
    }

    /// What `auto` takes on a machine with no GPU driver. A library or GPU that was named is never
    /// passed over.
    pub fn stand_in(&self) -> Option<Backend> {
        match self.lib {
            _ if self.device.unwrap_or(0) != 0 => None,
            None => Some(Backend::Cpu),
            Some(_) => self.has_hip_library().then_some(Backend::HipSoft),
        }
    }

    /// Whether `auto` may go on to its stand-in after a GPU's backend has failed so.
    pub fn may_pass_over(&self, error: &OpenError) -> bool {
        error.has_no_driver && self.stand_in().is_some()
    }

    /// Whether an option says more about the runtime than its backend.
    pub fn has_details(&self) -> bool {
        let is_soft = self.soft_gpu.is_some() || self.soft_gpus.is_some();
        self.lib.is_some() || self.device.unwrap_or(0) != 0 || is_soft || self.plant.is_some()
    }

    /// Starts a worker for the chosen backend.
    pub fn start(&self, seed: u64, stop: &Arc<AtomicBool>) -> Result<Pipeline, Failure> {
        let start = |backend| {
            Pipeline::start(self.launcher(backend, seed, stop)?)
                .map_err(|error| explain(backend, error))
        };
        if let Some(backend) = self.backend.0 {
            return start(backend);
        }
        let mut failures = Vec::new();
        for &backend in self.gpu_backends() {
            match Pipeline::start(self.launcher(backend, seed, stop)?) {
                Ok(pipeline) => return Ok(pipeline),
                Err(PipelineError::Unavailable(error)) if self.may_pass_over(&error) => {}
                Err(error) => failures.push(explain(backend, error)),
            }
        }
        if let Some(last) = failures.pop() {
            failures.into_iter().for_each(|failure| _ = failure.report());
            tell("No GPU could be tested. `--backend cpu` tests the suite itself, and needs none.");
            return Err(last);
        }
        let stand_in = self.stand_in().unwrap_or(Backend::Cpu);
        tell(format_args!("This machine has no GPU driver, so this runs on `{stand_in}`."));
        start(stand_in)
    }

    /// The command that runs a case file on the same runtime, with the same switches.
    pub fn replay(&self, backend: Backend) -> String {
        let lib = self.lib.as_ref().map(|lib| format!(" --lib {}", shell_path(lib)));
        let device = self.device.map(|device| format!(" --device {device}"));
        let plant = self.plant.map(|fault| format!(" --plant {fault}"));
        let gpu = self.soft_gpu.map(|gpu| format!(" --soft-gpu {gpu}"));
        let gpus = self.soft_gpus.map(|count| format!(" --soft-gpus {count}"));
        let is_hip = matches!(backend, Backend::Hip | Backend::HipSoft);
        let switches = hip_switches().into_iter().filter(|_| is_hip);
        let switches =
            switches.map(|(name, value)| format!("{name}={} ", shell_path(value.as_ref())));
        format!(
            "{}graphcts run --backend {backend}{}",
            switches.collect::<String>(),
            [lib, device, gpu, gpus, plant].into_iter().flatten().collect::<String>()
        )
    }
}
