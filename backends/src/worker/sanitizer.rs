//! Workers for a library that was built with AddressSanitizer, and reading its reports.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::elf::{DT_NEEDED, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{Endianness, ReadCache};

/// How the names of GCC's and Clang's runtimes begin.
const RUNTIMES: [&str; 2] = ["libasan.so", "libclang_rt.asan"];
/// Workers never free what they keep until their end. NVIDIA's driver maps memory into the gap.
const OPTIONS: &str = "detect_leaks=0:protect_shadow_gap=0";
const SUMMARY: &str = "SUMMARY: AddressSanitizer: ";

/// The sanitizer's runtime that `library` is linked with, if it is.
fn runtime_of(library: &Path) -> Option<PathBuf> {
    let file = &ReadCache::new(std::fs::File::open(library).ok()?);
    let header = FileHeader64::<Endianness>::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, file).ok()?;
    let (entries, names) = sections.dynamic(endian, file).ok()??;
    let names = sections.strings(endian, file, names).ok()?;
    let needed = entries.iter().filter(|entry| entry.d_tag(endian) == DT_NEEDED);
    let mut needed =
        needed.filter_map(|entry| str::from_utf8(entry.string(endian, names).ok()?).ok());
    needed.find(|name| RUNTIMES.iter().any(|start| name.starts_with(start))).map(PathBuf::from)
}

/// Has `worker` load the runtime of a sanitized `library` before all else, as that demands.
pub(super) fn configure(worker: &mut Command, library: &Path) {
    let Some(runtime) = runtime_of(library) else { return };
    for (variable, ours) in [("LD_PRELOAD", runtime.into()), ("ASAN_OPTIONS", OPTIONS.into())] {
        let mut value: OsString = ours;
        value
            .extend(std::env::var_os(variable).into_iter().flat_map(|theirs| [":".into(), theirs]));
        worker.env(variable, value);
    }
}

/// The kind of error in a worker's `output`, if the sanitizer has reported one.
pub(super) fn error(output: &str) -> Option<String> {
    let summary = output.lines().find_map(|line| line.strip_prefix(SUMMARY))?;
    Some(format!("AddressSanitizer: {}", summary.split(' ').next()?))
}

/// The stack of the bad access in such a report, with the names that the sanitizer has found.
pub fn sanitizer_stack(output: &str) -> Vec<String> {
    let report = output.lines().skip_while(|line| !line.contains("ERROR: AddressSanitizer"));
    let is_frame = |line: &&str| line.trim_start().starts_with('#');
    let frames = report.skip_while(|line| !is_frame(line)).take_while(is_frame);
    // A frame begins with its number and its address.
    let places = frames.filter_map(|frame| frame.trim_start().splitn(3, ' ').nth(2));
    // It takes the code of a worker that was started through a loader for that of the loader.
    let places = places.take_while(|place| !place.contains("/ld-linux"));
    places.map(|place| place.strip_prefix("in ").unwrap_or(place).trim().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_report_gives_the_kind_of_error_and_only_the_stack_of_the_access() {
        let output = "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x61
READ of size 4 at 0x61 thread T0
    #0 0x7f1 in hip::Graph::~Graph() (/lib/libamdhip64.so.6+0x22)
    #1 0x7f2  (/lib/libamdhip64.so.6+0x5c)
    #2 0x7f3  (/lib/ld-linux-x86-64.so.2+0x49)

freed by thread T0 here:
    #0 0x7f4 in operator delete(void*)
SUMMARY: AddressSanitizer: heap-use-after-free (/lib/libamdhip64.so.6+0x22)";
        assert_eq!(super::error(output).unwrap(), "AddressSanitizer: heap-use-after-free");
        let stack =
            ["hip::Graph::~Graph() (/lib/libamdhip64.so.6+0x22)", "(/lib/libamdhip64.so.6+0x5c)"];
        assert_eq!(super::sanitizer_stack(output), stack);
        assert_eq!(super::error("free(): invalid pointer"), None);
    }
}
