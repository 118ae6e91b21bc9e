//! Tables of a vendor's functions, found at run time. Each one may be missing.

use std::path::Path;

use graphcts_interp::trace::Status;
use libloading::Library;

use super::call_log;
use super::raw::{Error, Result};

/// Declares a table of C functions that return a status.
///
/// Each becomes an unsafe method. Statuses are plain integers, since a newer library may return one
/// that no enum of ours lists. Further names after `|` are tried when the first is missing.
macro_rules! entry_points {
    ($vis:vis struct $table:ident { $($name:ident $(| $older:ident)* ($($argument:ident: $type:ty),*);)* }) => {
        #[allow(non_snake_case)]
        #[derive(Clone, Copy)]
        $vis struct $table {
            $($name: Option<unsafe extern "C" fn($($type),*) -> i32>,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $table {
            // Only the tables of the runtimes are asked what they lack.
            #[allow(dead_code)]
            $vis const NAMES: &[&str] = &[$(stringify!($name)),*];

            /// Whether the library lacks each function whose name passes `test`, or has only a stub.
            #[allow(dead_code)]
            $vis fn lacks(&self, test: impl Fn(&str) -> bool) -> bool {
                let functions = [$(self.$name.map(|function| function as *const ())),*];
                let mut named = Self::NAMES.iter().zip(functions).filter(|(name, _)| test(name));
                // SAFETY: each is a function of the table.
                named.all(|(_, it)| it.is_none_or(|it| unsafe { $crate::gpu::entry_points::is_stub(it) }))
            }

            /// Looks up every function.
            ///
            /// # Safety
            ///
            /// Where `library` has a name of the table, it must be a function of that signature.
            $vis unsafe fn load(library: &'static libloading::Library) -> Self {
                Self {$(
                    $name: [stringify!($name) $(, stringify!($older))*].into_iter().find_map(|name| {
                        // SAFETY: the caller vouches for the signature, and the library stays loaded.
                        unsafe { library.get(name) }.ok().map(|symbol| *symbol)
                    }),
                )*}
            }

            $(
                /// # Safety
                ///
                /// The arguments must be what the vendor's function requires.
                $vis unsafe fn $name(&self, $($argument: $type),*) -> $crate::gpu::raw::Result<()> {
                    let call = stringify!($name);
                    let function = self.$name.ok_or_else(|| $crate::gpu::raw::Error::missing(call))?;
                    if $crate::gpu::call_log::is_on() {
                        $crate::gpu::call_log::before(call, &[$((stringify!($argument), &$argument)),*]);
                    }
                    // SAFETY: the caller vouches for the arguments, and the function is of the table.
                    unsafe {
                        let status = $crate::stopwatch::counted(|| function($($argument),*));
                        $crate::gpu::entry_points::result(call, function as *const (), status)
                    }
                }
            )*
        }
    };
}

pub(crate) use entry_points;

/// Whether `function` says "not supported" whatever it is given. A real one refuses null arguments
/// as invalid.
///
/// # Safety
///
/// It must be a function of a table. Those take only integers and pointers, in at most 14 words.
pub(crate) unsafe fn is_stub(function: *const ()) -> bool {
    type Widest = unsafe extern "C" fn(
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
    ) -> i32;
    // SAFETY: the C calling convention lets a function ignore further arguments.
    let status = unsafe {
        std::mem::transmute::<*const (), Widest>(function)(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
    };
    Status(status) == Status::NOT_SUPPORTED
}

/// What it means that `function`, whose name is `call`, has returned `code`.
///
/// # Safety
///
/// As for [`is_stub`].
#[inline]
pub(crate) unsafe fn result(call: &'static str, function: *const (), code: i32) -> Result<()> {
    let status = Status(code);
    if call_log::is_on() {
        call_log::after(status);
    }
    match status {
        Status::SUCCESS => Ok(()),
        // SAFETY: the caller vouches for it.
        Status::NOT_SUPPORTED if unsafe { is_stub(function) } => Err(Error::missing(call)),
        _ => Err(Error::Status { call, status }),
    }
}

/// Loads a library for good, or says what the dynamic loader has against it.
pub fn load_library(path: &Path) -> std::result::Result<&'static Library, String> {
    // SAFETY: loading runs the library's initialisers, which the user asks for by testing it.
    let library = unsafe { Library::new(path) }.map_err(|error| {
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
    })?;
    Ok(Box::leak(Box::new(library)))
}

/// The first of these libraries that the dynamic loader finds. One that is there and does not load
/// is an error.
pub fn find_library(
    names: &[impl AsRef<str>],
) -> std::result::Result<Option<&'static Library>, String> {
    for name in names.iter().map(AsRef::as_ref) {
        match load_library(Path::new(name)) {
            Err(why) if why.starts_with(&format!("{name}: cannot open shared object file")) => {}
            loaded => return loaded.map(Some),
        }
    }
    Ok(None)
}
