//! The recorder's state, of which each process has its own, and the guard around all its work.

use std::collections::{HashMap, HashSet};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use super::allocations::Allocations;
use super::journal::Journal;
use super::thread::{self, Doing};
use super::writer::Writer;
use super::{libc, watchlist};
use crate::log::{Event, Gap, Handle, Stop};
use crate::{FOLDER_VARIABLE, LIMIT_VARIABLE};

/// A capture that has begun and not ended.
pub struct Capture {
    pub id: u64,
    /// The stream that it began on and, if that is a thread's own stream, the thread.
    pub origin: (u64, u64),
    /// The nodes that calls have made so far.
    pub nodes: HashSet<Handle>,
}

pub struct Recorder {
    pub log: Journal,
    pub memory: Allocations,
    pub captures: Vec<Capture>,
    /// The hashes of the events that were logged since the last capture began, of the kinds that
    /// a loop could repeat without end.
    pub seen: HashSet<u64>,
    /// The graphs that the program may destroy.
    pub graphs: HashSet<Handle>,
    /// The bodies of conditional nodes, which the driver tells only when it makes them.
    pub bodies: HashMap<Handle, Vec<Handle>>,
    /// For each executable graph that is unchanged since its last logged launch, the count of
    /// memory changes at that time.
    pub launched: HashMap<Handle, u64>,
    /// For each executable graph, the hash of what a setter last gave each node.
    pub settings: HashMap<Handle, HashMap<Handle, u64>>,
}

static RECORDER: AtomicPtr<Mutex<Option<Recorder>>> = AtomicPtr::new(std::ptr::null_mut());
static IS_CAPTURING: AtomicBool = AtomicBool::new(false);
static HAS_STOPPED: AtomicBool = AtomicBool::new(false);

/// The folder for the log, and its limit.
static SETTINGS: LazyLock<Option<(PathBuf, u64)>> = LazyLock::new(|| {
    // The program's standard error is not ours to write to.
    panic::set_hook(Box::new(|_| {}));
    libc::pthread_atfork(0, 0, start_afresh);
    let limit = std::env::var(LIMIT_VARIABLE).ok()?.parse().ok()?;
    Some((std::env::var_os(FOLDER_VARIABLE)?.into(), limit))
});

/// Reads the settings before the program can change its environment.
#[cfg(preloaded)]
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = {
    extern "C" fn at_start() {
        LazyLock::force(&SETTINGS);
    }
    at_start
};

/// A forked child gets a log of its own. The parent's state is left alone, since it may be locked.
extern "C" fn start_afresh() {
    RECORDER.store(std::ptr::null_mut(), Ordering::Release);
    IS_CAPTURING.store(false, Ordering::Relaxed);
    HAS_STOPPED.store(false, Ordering::Relaxed);
    watchlist::clear();
}

pub fn folder() -> Option<&'static PathBuf> {
    SETTINGS.as_ref().map(|(folder, _)| folder)
}

/// Whether any stream is being captured.
pub fn is_capturing() -> bool {
    IS_CAPTURING.load(Ordering::Relaxed)
}

/// Runs some of the recorder's work, unless recording is off or this thread is at such work already.
pub fn guarded<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    if HAS_STOPPED.load(Ordering::Relaxed) || thread::doing() == Doing::Recording {
        return None;
    }
    let caught = || {
        folder()?;
        panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            with(|it| it.log.writer.stop(Stop::Fault));
            None
        })
    };
    libc::keeping_errno(|| thread::while_doing(Doing::Recording, caught))
}

/// Locks the state for `action`, which must call neither the driver nor the loader.
pub fn with<T>(action: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    if RECORDER.load(Ordering::Acquire).is_null() {
        let (null, new) = (std::ptr::null_mut(), Box::into_raw(Box::default()));
        _ = RECORDER.compare_exchange(null, new, Ordering::AcqRel, Ordering::Acquire);
    }
    // SAFETY: the pointer is null or comes from a box that is never freed.
    let lock = unsafe { RECORDER.load(Ordering::Acquire).as_ref() }?;
    let mut state = lock.lock().unwrap_or_else(PoisonError::into_inner);
    if state.is_none() && !HAS_STOPPED.load(Ordering::Relaxed) {
        *state = Recorder::start();
    }
    let result = state.as_mut().map(action);
    if state.as_ref().is_none_or(|it| it.log.writer.has_stopped()) {
        HAS_STOPPED.store(true, Ordering::Relaxed);
        *state = None;
    }
    IS_CAPTURING.store(state.as_ref().is_some_and(|it| !it.captures.is_empty()), Ordering::Relaxed);
    result
}

impl Recorder {
    fn start() -> Option<Self> {
        let (folder, limit) = SETTINGS.as_ref()?;
        let mut log = Journal::new(Writer::create(folder, *limit)?);
        let program = std::fs::read_to_string("/proc/self/comm").unwrap_or_default();
        let (id, program) = (std::process::id().into(), program.trim_end().to_owned());
        log.append(Event::Process { id, program });
        let (memory, captures, seen, graphs, bodies, launched, settings) = Default::default();
        Some(Self { log, memory, captures, seen, graphs, bodies, launched, settings })
    }

    pub fn gap(&mut self, gap: Gap) {
        self.log.gap(gap);
    }

    /// Logs `event`, unless the same one has been logged since the last capture began.
    pub fn append_once(&mut self, event: Event) {
        if self.seen.insert(self.log.hash(&event)) {
            self.log.append(event);
        }
    }

    /// Logs a change to `exec`, so that its next launch is logged too.
    pub fn append_change(&mut self, exec: Handle, event: Event) {
        self.launched.remove(&exec);
        if !matches!(event, Event::NodeSet { .. } | Event::Enabled { .. }) {
            self.settings.remove(&exec);
        }
        self.log.append(event);
    }
}
