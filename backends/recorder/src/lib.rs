//! The library that `graphcts watch` preloads into a program, and the [`log`] that it writes.
//!
//! The library passes every call on unchanged and only records. `graphcts` judges the log later.
//! Linking this crate intercepts nothing: only the copy in [`LIBRARY`] exports the driver's names.

pub mod log;
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
#[cfg_attr(not(preloaded), allow(dead_code))]
mod preload;

/// The shared library to preload. It is empty except on x86-64 Linux with glibc.
#[cfg(not(preloaded))]
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));

/// The `sitecustomize.py` that introduces the library to Python and PyTorch.
pub const PYTHON_MODULE: &str = include_str!("../python/sitecustomize.py");

/// The environment variable that names the folder for logs. Without it nothing is recorded.
pub const FOLDER_VARIABLE: &str = "GRAPHCTS_WATCH_FOLDER";

/// The environment variable that gives the most bytes of one process's log.
pub const LIMIT_VARIABLE: &str = "GRAPHCTS_WATCH_BYTES";
