//! Finding `libamdhip64`.

use std::path::{Path, PathBuf};

use libloading::Library;

use crate::OpenError;
use crate::gpu::entry_points::{find_library, load_library};

const ROOT_VARIABLES: [&str; 3] = ["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"];
const HOW_TO_GET_IT: &str = "pass --lib PATH or set ROCM_PATH. Without ROCm, `--lib hip-7.2.4` installs that release and tests it";

/// A library that stays loaded for good, and the folder that it was found in.
#[derive(Clone)]
pub(super) struct Loaded {
    pub library: &'static Library,
    pub folder: Option<PathBuf>,
}

/// The names of a ROCm library. Packages without development files have only the versioned ones.
pub(super) fn file_names(stem: &str) -> [String; 3] {
    ["so", "so.7", "so.6"].map(|suffix| format!("lib{stem}.{suffix}"))
}

pub(super) fn load(path: &Path) -> Result<Loaded, String> {
    let library = load_library(path)?;
    let folder = path.parent().filter(|folder| folder != &Path::new("")).map(Path::to_owned);
    Ok(Loaded { library, folder })
}

/// What to do about a library that the dynamic loader has rejected for this reason.
fn remedy(path: &Path, why: &str) -> &'static str {
    let is_about_itself = why.starts_with(&format!("{}: cannot open", path.display()));
    if why.contains(": version `") {
        "it was built for a newer system. Put that system's ld-linux-x86-64.so.2, libc.so.6 and \
         libstdc++.so.6 beside it, or use a name such as `--lib hip-7.2.4`, which does so"
    } else if why.contains("cannot open shared object file") && !is_about_itself {
        "it needs that library. Install it, or add its folder to LD_LIBRARY_PATH"
    } else {
        HOW_TO_GET_IT
    }
}

/// Why the library with which HIP reads kernels does not load. HIP opens it while it starts, and
/// without it only reports that there is no device.
pub(super) fn comgr_problem(hip: &Loaded) -> Option<String> {
    let names = ["libamd_comgr.so.3", "libamd_comgr.so.2"];
    let beside_hip = hip.folder.iter().flat_map(|folder| names.map(|name| folder.join(name)));
    match beside_hip.into_iter().find(|path| path.exists()) {
        Some(path) => load_library(&path).err(),
        None => match find_library(&names) {
            Ok(found) => found.is_none().then(|| "it is not installed".to_owned()),
            Err(why) => Some(why),
        },
    }
}

/// The library at `path`, or else the first that the system has.
pub(super) fn find(path: Option<&Path>) -> Result<Loaded, OpenError> {
    let does_not_load = |why| OpenError::new(format!("the HIP library does not load: {why}"));
    let load =
        |path: &Path| load(path).map_err(|why| does_not_load(why.clone()).help(remedy(path, &why)));
    match (linked(), path) {
        (Some(linked), None) => return Ok(linked),
        // The two copies of HIP would resolve each other's symbols.
        (Some(_), Some(_)) => {
            return Err(OpenError::new("this build is linked with HIP, so it cannot load another")
                .help("leave out --lib, or build without the `hip-sys` feature"));
        }
        (None, Some(path)) => return load(path),
        (None, None) => {}
    }
    let names = file_names("amdhip64");
    let in_root = |root: PathBuf| {
        names.iter().map(|name| root.join("lib").join(name)).find(|path| path.exists())
    };
    let named_roots = ROOT_VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from);
    if let Some(path) = named_roots.chain(["/opt/rocm".into()]).find_map(in_root) {
        return load(&path);
    }
    let library = find_library(&names).map_err(does_not_load)?;
    let missing = || OpenError::new("libamdhip64 was not found").help(HOW_TO_GET_IT);
    library.map(|library| Loaded { library, folder: None }).ok_or_else(missing)
}

/// The library that hip-sys linked into this program.
#[cfg(feature = "hip-sys")]
fn linked() -> Option<Loaded> {
    // The linker drops a library that nothing refers to.
    std::hint::black_box(hip_sys::hiprt::hipInit as *const ());
    let this_program = libloading::os::unix::Library::this().into();
    Some(Loaded { library: Box::leak(Box::new(this_program)), folder: None })
}

#[cfg(not(feature = "hip-sys"))]
fn linked() -> Option<Loaded> {
    None
}
