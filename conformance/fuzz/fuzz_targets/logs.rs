//! A log of `watch` is read and judged, and all its reports are made.

#![no_main]

use std::hint::black_box;
use std::path::Path;

use graphcts::inspect::watch::{self, Log, Suppressions};
use graphcts::report::watch::{Report, summary};
use graphcts_fuzz::shown;

/// Where the header has the length of the events, and where those begin.
const LENGTH: std::ops::Range<usize> = 24..32;
const EVENTS: usize = 48;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.to_vec();
    // Otherwise nearly every insertion or removal would end as a log that is cut short.
    if let Some(length) = bytes.len().checked_sub(EVENTS).filter(|it| it % 8 != 0) {
        bytes[LENGTH].copy_from_slice(&(length as u64).to_le_bytes());
    }
    let (log, folder) = (Log::read(Path::new("input"), &bytes[..]), Path::new("out"));
    let Some(watched) = shown(watch::judge([log], &Suppressions::default(), folder)) else {
        return;
    };
    let report = Report::new(watched, None, 0.0);
    black_box((summary(&report, folder), report.render_all().expect("the reports")));
});
