//! Putting the driver's own DOT dump of a graph into the log, once for each distinct graph.

use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use super::calls::Vendor;
use super::{recorder, thread};
use crate::log::{Gap, Handle, TextId, shape};

/// The text that holds a dump of `graph` or of one like it, or zero.
///
/// A graph that `is_refused` is kept apart, since its addresses may be the reason.
pub fn logged(vendor: Vendor, graph: Handle, is_refused: bool) -> TextId {
    let text = take(vendor, graph);
    let shape = text.as_deref().map(shape);
    let id = recorder::with(|it| {
        let (log, key) = (&mut it.log, shape.as_ref()?);
        let (key, text) = (log.hash((key, is_refused)), text.as_ref()?);
        // Dumps are large, and must leave room for the events that find bugs.
        let has_room = log.writer.length() + text.len() as u64 <= log.writer.limit() / 2;
        log.known_text(key).or_else(|| has_room.then(|| log.text_known_as(key, text)))
    });
    id.flatten().unwrap_or_else(|| {
        recorder::with(|it| it.gap(Gap::Dump));
        0
    })
}

fn take(vendor: Vendor, graph: Handle) -> Option<String> {
    // The driver could be killed by the limit on the size of files, where the program would not be.
    let mut limits = [0; 2];
    super::libc::getrlimit(super::libc::RLIMIT_FSIZE, &mut limits);
    (limits[0] >= 1 << 30).then_some(())?;
    let path = recorder::folder()?.join(format!("{}-{}.dot", std::process::id(), thread::number()));
    let name = CString::new(path.as_os_str().as_bytes()).ok()?;
    let text = vendor.aside(|| vendor.print_dump(graph, &name)).and_then(|()| fs::read(&path).ok());
    _ = fs::remove_file(&path);
    Some(String::from_utf8_lossy(&text?).into_owned())
}
