//! Reading a log.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use graphcts_recorder::log::{EXTENSION, Event, Header, Stop, VERSION, Wire};

use crate::io::diagnostic::Diagnostic;

/// The most bytes of one log.
pub const MOST_LOG_BYTES: u64 = 4 << 30;

/// The log of one process.
pub struct Log {
    name: String,
    pub(super) header: Header,
    events: Vec<u8>,
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot read {}: {error}", path.display()))
}

/// The logs in a folder, or the file itself.
pub fn log_files(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).map_err(|error| unreadable(path, &error))?;
    let mut files: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.is_file() && file.extension().is_some_and(|it| it == EXTENSION));
    files.sort();
    Ok(files)
}

impl Log {
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        Self::read(path, file)
    }

    /// Reads the log at `path` from `source`.
    pub fn read(path: &Path, mut source: impl Read) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let mut read = |size: u64| {
            let mut bytes = Vec::new();
            let result = source.by_ref().take(size).read_to_end(&mut bytes);
            result.map(|_| bytes).map_err(|error| unreadable(path, &error))
        };
        let start = read(Header::BYTES as u64)?;
        // The recorder made the file, and got no room for it.
        if start.iter().all(|&byte| byte == 0) {
            let header =
                Header { version: VERSION, length: 0, launches: 0, stop: Stop::Disk as u64 };
            return Ok(Self { name, header, events: Vec::new() });
        }
        let mistake = |what: String| Diagnostic::error(format!("{name} {what}")).code("log");
        let header = Header::parse(&start)
            .ok_or_else(|| mistake("is not a log of `graphcts watch`".to_owned()))?;
        let Header { version, length, .. } = header;
        if version != VERSION {
            let help = (version > VERSION).then(|| "a newer graphcts wrote it: upgrade".to_owned());
            let what = format!("has format {version}, and this graphcts reads {VERSION}");
            return Err(mistake(what).note("help", help));
        }
        if length > MOST_LOG_BYTES {
            return Err(mistake(format!("is past the limit of {MOST_LOG_BYTES} bytes")));
        }
        let events = read(length)?;
        if (events.len() as u64) < length {
            return Err(mistake("has been cut short".to_owned()));
        }
        Ok(Self { name, header, events })
    }

    pub fn for_each_event(&self, mut visit: impl FnMut(Event)) -> Result<(), Diagnostic> {
        let mut rest = &self.events[..];
        while !rest.is_empty() {
            let at = Header::BYTES + self.events.len() - rest.len();
            let damaged = || Diagnostic::error(format!("{} is damaged at byte {at}", self.name));
            visit(Event::take(&mut rest).ok_or_else(|| damaged().code("log"))?);
        }
        Ok(())
    }
}
