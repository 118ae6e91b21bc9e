//! The worker for `--backend hip-soft`: a process in which HIP finds the software device.
//!
//! It is a program of its own, because `graphcts` has to leave AMD's HSA runtime alone.

use std::convert::Infallible;
use std::error::Error;
use std::ffi::{c_char, c_void};
use std::process::ExitCode;
use std::sync::LazyLock;

use graphcts::backends::{open, worker};
use graphcts::inspect::dump;
use graphcts::run::debug;

/// The largest C++ object that gets a margin. HIP's nodes are smaller.
const LARGEST_GUARDED: usize = 4096;

unsafe extern "C" {
    safe fn malloc(bytes: usize) -> *mut u8;
    fn dlsym(library: *const c_void, name: *const c_char) -> Option<New>;
}

type New = extern "C" fn(usize) -> *mut u8;

/// The `operator new` of AddressSanitizer, if that is loaded. A margin would hide overruns from it.
static SANITIZED_NEW: LazyLock<Option<New>> = LazyLock::new(|| {
    // `RTLD_NEXT`, which searches the libraries.
    let libraries = std::ptr::without_provenance(usize::MAX);
    // SAFETY: the names are C strings. Only `_Znwm` is ever called, and it has this signature.
    unsafe { dlsym(libraries, c"__asan_init".as_ptr()).and(dlsym(libraries, c"_Znwm".as_ptr())) }
});

/// C++'s `operator new`, for objects that start out zeroed and have a margin of zeroes after them.
///
/// HIP reads nodes as objects of larger classes. With what the heap happens to hold there, one case
/// would pass, differ, fail or crash by chance.
#[unsafe(export_name = "_Znwm")]
extern "C" fn operator_new(bytes: usize) -> *mut u8 {
    if let Some(new) = *SANITIZED_NEW {
        return new(bytes);
    }
    let zeroed = if bytes <= LARGEST_GUARDED { bytes + bytes.clamp(32, 256) } else { 0 };
    // Hiding where it comes from keeps this from becoming a call of `calloc`, which is slower.
    let object = std::hint::black_box(malloc(bytes.max(zeroed)));
    if object.is_null() {
        std::process::abort();
    }
    // SAFETY: the allocation is new, and has at least that many bytes.
    unsafe { object.write_bytes(0, zeroed) };
    object
}

/// Plays cases for `graphcts run --debug`, which has checked them. It returns only errors.
fn play_for_debugger(
    config: &str,
    filter: &str,
    files: &[String],
) -> Result<Infallible, Box<dyn Error>> {
    let cases = files
        .iter()
        .map(|file| dump::read(file.as_ref(), dump::Bodies::All))
        .collect::<Result<Vec<_>, _>>()?;
    let mut cases = cases.concat();
    cases.retain(|loaded| loaded.case().name.contains(filter));
    debug::play_and_exit(&serde_json::from_str(config)?, &cases)
}

fn main() -> ExitCode {
    worker::wait_for_handlers_with(graphcts_softhsa::await_handlers);
    let arguments = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned());
    let Err(error) = match &arguments.collect::<Vec<_>>()[..] {
        [command] if command == "worker" => worker::serve(open).map_err(Box::from),
        [command, config, filter, files @ ..] if command == debug::COMMAND => {
            play_for_debugger(config, filter, files)
        }
        _ => Err("it takes no arguments of yours".into()),
    };
    eprintln!("error: {error}");
    eprintln!("This program is started by `graphcts run --backend hip-soft`.");
    ExitCode::from(2)
}
