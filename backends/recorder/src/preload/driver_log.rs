//! What CUDA's own error log says, and the calls that fail while a capture is open.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::calls::Vendor;
use super::thread::{self, Doing};
use super::{driver, peek, recorder, stack};
use crate::log::{Event, Failure};

/// `CUDA_ERROR_NOT_READY` and `hipErrorNotReady`, which are answers and not failures.
const NOT_READY: u32 = 600;

thread_local! {
    /// The driver's explanation for the call that is failing on this thread.
    static REASON: RefCell<String> = const { RefCell::new(String::new()) };
}

pub fn listen(vendor: Vendor) {
    static IS_LISTENING: AtomicBool = AtomicBool::new(false);
    if vendor == Vendor::Cuda && !IS_LISTENING.swap(true, Relaxed) {
        driver::listen_to_cuda(hear);
    }
}

/// The function and the status in "Returning 900 (CUDA_ERROR_...) from cuMemAlloc_v2".
fn returned(line: &str) -> Option<(&str, u32)> {
    let (status, rest) = line.strip_prefix("Returning ")?.split_once(' ')?;
    Some((rest.rsplit_once("from ")?.1.trim_end_matches("_v2"), status.parse().ok()?))
}

extern "C" fn hear(_data: u64, _level: u32, line: u64, _length: u64) {
    let is_intercepted = thread::doing() == Doing::Call;
    recorder::guarded(|| {
        let line = peek::string(line)?;
        match returned(line.trim()) {
            None => REASON.try_with(|it| it.replace(line.trim().to_owned())).ok().map(drop),
            Some(_) if is_intercepted => None,
            Some((call, status)) => {
                // Libraries provoke other errors on purpose, in calls that no capture cares about.
                let reason = take_reason();
                (900..=908).contains(&status).then(|| fail_in_capture(call, status, &reason))?
            }
        }
    });
}

pub fn take_reason() -> String {
    REASON.try_with(RefCell::take).unwrap_or_default()
}

/// Logs the event that `event` makes of a failed call, unless it has just been logged.
pub fn fail(
    call: &str,
    status: u32,
    reason: &str,
    event: impl FnOnce(Failure) -> Event,
) -> Option<()> {
    let stack = stack::here();
    recorder::with(|it| {
        let (call, reason, stack) = (it.log.text(call), it.log.text(reason), it.log.stack(&stack));
        it.append_once(event(Failure { call, status: status.into(), reason, stack }));
    })
}

pub fn fail_in_capture(call: &str, status: u32, reason: &str) -> Option<()> {
    let event = |failure| Event::FailedInCapture { thread: thread::number(), failure };
    (recorder::is_capturing() && status != NOT_READY).then(|| fail(call, status, reason, event))?
}
