//! The texts and stacks of a log, and the names of native frames.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use addr2line::Loader;
use graphcts_recorder::log::{self, StackId, TextId, Work};
use serde::Serialize;

use crate::inspect::dump::kernel_name;

/// The most frames that are shown of a stack.
const DEPTH: usize = 48;
/// How the paths of installed code look.
const INSTALLED: [&str; 7] = [
    "site-packages/",
    "dist-packages/",
    "/lib/python",
    "<frozen ",
    "/usr/lib",
    "/usr/include",
    "/libc.so",
];
/// How the names of the vendors' libraries begin.
const RUNTIMES: [&str; 3] = ["libcuda.", "libcudart.", "libamdhip64."];

#[derive(Default)]
pub struct Tables {
    pub texts: Vec<String>,
    pub stacks: Vec<Vec<log::Frame>>,
}

fn numbered<T>(items: &[T], number: u64) -> Option<&T> {
    items.get(usize::try_from(number.checked_sub(1)?).ok()?)
}

impl Tables {
    pub fn text(&self, id: TextId) -> &str {
        numbered(&self.texts, id).map_or("", String::as_str)
    }

    /// Some work for a person: ``the kernel `scale(float*)` `` or `cuMemcpyHtoDAsync`.
    pub fn title(&self, work: &Work) -> String {
        match work.kernel {
            0 => self.text(work.call).to_owned(),
            kernel => format!("the kernel `{}`", kernel_name::readable(self.text(kernel))),
        }
    }
}

/// One call on a stack.
#[derive(Clone, Debug, Serialize)]
pub struct Frame {
    /// A source file, or else an executable or a library.
    pub file: String,
    pub line: Option<u64>,
    /// The return address within an executable or a library that has no line numbers.
    pub offset: Option<u64>,
    pub function: Option<String>,
    /// Whether it is in the program's own code, and not in an installed library.
    pub is_own: bool,
}

impl Frame {
    pub(super) fn file_name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    /// Such as `train.py:12`.
    pub(super) fn short_line(&self) -> Option<String> {
        Some(format!("{}:{}", self.file_name(), self.line?))
    }

    /// Whether it is in a vendor's runtime, which may be linked into the program, or in a kernel's stub.
    fn is_in_runtime(&self) -> bool {
        let function = self.function.as_deref().unwrap_or_default();
        let is_api = |prefix| {
            function.strip_prefix(prefix).is_some_and(|it| it.starts_with(char::is_uppercase))
        };
        let is_generated = ["__device_stub_", "__wrapper__device", "libcudart_static", "__cuda"];
        RUNTIMES.iter().any(|it| self.file_name().starts_with(it))
            || is_generated.iter().any(|it| function.starts_with(it))
            || ((self.line.is_none() || self.file.ends_with(".h"))
                && (is_api("cuda") || is_api("hip")))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => write!(f, "{}+{:#x}", self.file_name(), self.offset.unwrap_or(0)),
        }?;
        self.function.iter().try_for_each(|function| write!(f, " in {function}"))
    }
}

/// The executables and libraries that have been opened for their symbols.
#[derive(Default)]
pub struct Symbols(HashMap<String, Option<Loader>>);

fn frame(file: &str, line: Option<u64>, offset: Option<u64>, function: Option<String>) -> Frame {
    let is_own =
        !INSTALLED.iter().any(|it| file.contains(it)) && function.as_deref() != Some("_start");
    Frame { file: file.to_owned(), line, offset, function, is_own }
}

impl Symbols {
    pub fn frames(&mut self, tables: &Tables, stack: StackId) -> Vec<Frame> {
        let (mut frames, mut is_native) = (Vec::new(), false);
        for logged in numbered(&tables.stacks, stack).into_iter().flatten().take(DEPTH) {
            let (file, position) = (tables.text(logged.file), logged.position);
            is_native |= logged.function == 0;
            match logged.function {
                // The recorder's own module is in another folder in each run.
                _ if file.ends_with("/sitecustomize.py") => {}
                0 => frames.extend(self.native(file, position)),
                name => {
                    frames.push(frame(file, Some(position), None, Some(tables.text(name).into())))
                }
            }
        }
        let in_runtime = frames.iter().rposition(Frame::is_in_runtime).filter(|_| is_native);
        frames.iter_mut().take(in_runtime.map_or(0, |it| it + 1)).for_each(|it| it.is_own = false);
        frames
    }

    /// The frames of the call that returns to `offset`. There are several where functions were inlined.
    fn native(&mut self, file: &str, offset: u64) -> Vec<Frame> {
        let open = || Path::new(file).is_file().then(|| Loader::new(file).ok())?;
        let loader = self.0.entry(file.to_owned()).or_insert_with(open).as_ref();
        let (call, mut frames) = (offset.saturating_sub(1), Vec::new());
        let mut inlined = loader.and_then(|it| it.find_frames(call).ok());
        while let Some(Ok(Some(found))) = inlined.as_mut().map(|it| it.next()) {
            let name = found.function.and_then(|it| Some(kernel_name::bare(&it.raw_name().ok()?)));
            let source = found.location.and_then(|it| it.file.zip(it.line));
            frames.extend(source.map(|(file, line)| frame(file, Some(line.into()), None, name)));
        }
        if frames.is_empty() {
            let name = loader.and_then(|it| it.find_symbol(call)).map(kernel_name::bare);
            // In a stripped library, the nearest symbol is that of some other function.
            let name = name.filter(|_| !file.contains(".so"));
            frames.push(frame(file, None, Some(offset), name));
        }
        frames
    }
}
