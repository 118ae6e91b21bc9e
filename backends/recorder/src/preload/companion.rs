//! The functions that `sitecustomize.py` calls, and what is missed where it has not run.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::libc::{self, RTLD_DEFAULT};
use super::operators::{self, Sample};
use super::python::{self, Introduction};
use super::{recorder, symbols};
use crate::log::Gap;

static HAS_RUN: AtomicBool = AtomicBool::new(false);
pub static HAS_SEEN_TENSORS: AtomicBool = AtomicBool::new(false);

#[cfg_attr(preloaded, unsafe(no_mangle))]
extern "C" fn graphcts_python_starts(introduction: &Introduction) {
    HAS_RUN.store(true, Relaxed);
    recorder::guarded(|| python::introduce(*introduction));
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
extern "C" fn graphcts_python_ends() {
    python::end();
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
extern "C" fn graphcts_study_operator(sample: Option<&Sample>) {
    recorder::guarded(|| {
        operators::study(sample.copied());
        Some(())
    });
}

/// A segment belongs to a private pool. Zeros mean that PyTorch would not list its segments.
#[cfg_attr(preloaded, unsafe(no_mangle))]
extern "C" fn graphcts_pool_segment(address: u64, size: u64) {
    recorder::guarded(|| {
        recorder::with(|it| match size {
            0 => it.gap(Gap::Pools),
            _ => it.memory.mark_pooled(address..address.saturating_add(size), &mut it.log),
        })
    });
}

/// Logs what is missing in this process. It looks once, when the first graph is instantiated.
pub fn note_gaps() {
    static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
    if HAS_LOOKED.swap(true, Relaxed) {
        return;
    }
    // SAFETY: that handle is always valid.
    let is_python = unsafe { symbols::look_up(RTLD_DEFAULT, c"Py_IsInitialized") } != 0;
    libc::dlerror();
    let is_allocator = |it: &symbols::Object| {
        ["libc10_cuda", "libc10_hip"].iter().any(|name| it.path.to_string_lossy().contains(name))
    };
    let has_tensors = HAS_SEEN_TENSORS.load(Relaxed);
    let gaps = [
        (Gap::PythonModule, is_python && !HAS_RUN.load(Relaxed)),
        (Gap::PythonStack, HAS_RUN.load(Relaxed) && python::interpreter().is_none()),
        (Gap::Operators, has_tensors && !operators::is_understood()),
        (Gap::TensorFrees, !has_tensors && symbols::objects().iter().any(is_allocator)),
    ];
    recorder::with(|it| gaps.iter().filter(|(_, is_so)| *is_so).for_each(|&(gap, _)| it.gap(gap)));
}
