//! Appending to the log, through shared mappings that outlive a crash of the process.
//!
//! No descriptor is kept, since a program may close ours and get its number for a file of its own.

use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Release};

use super::libc;
use crate::log::{EXTENSION, Event, Header, MAGIC, Stop, VERSION, Wire};

const WINDOW_BYTES: usize = 64 << 10;

/// A mapped part of the file.
struct Window(*mut u8);

// SAFETY: the mapping belongs to the process and not to a thread.
unsafe impl Send for Window {}

impl Window {
    /// The blocks are reserved first, since a store to a hole on a full disk would be a SIGBUS.
    fn map(path: &Path, offset: u64) -> Option<Self> {
        // Passing the limit on the size of files would be a SIGXFSZ.
        let mut limits = [u64::MAX; 2];
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut limits);
        (offset + WINDOW_BYTES as u64 <= limits[0]).then_some(())?;
        let file = File::options().read(true).write(true).open(path).ok()?;
        let file = file.as_raw_fd();
        (libc::posix_fallocate(file, offset, WINDOW_BYTES as u64) == 0).then_some(())?;
        // SAFETY: a new mapping, at an address that the kernel chooses.
        let start = unsafe {
            libc::mmap(0, WINDOW_BYTES, libc::PROT_READ_WRITE, libc::MAP_SHARED, file, offset)
        };
        (start.addr() != libc::MAP_FAILED).then(|| Self(start))
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping has this size, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts_mut(self.0, WINDOW_BYTES) }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // SAFETY: nothing borrows from the mapping any more.
        unsafe { libc::munmap(self.0, WINDOW_BYTES) };
    }
}

pub struct Writer {
    path: PathBuf,
    limit: u64,
    header: Header,
    first: Window,
    /// The window that is being filled, and its offset in the file.
    current: (Window, u64),
}

impl Writer {
    /// Starts a log in `folder`. One process has several if it calls `exec`.
    pub fn create(folder: &Path, limit: u64) -> Option<Self> {
        let name = |number: u32| format!("{}-{number}.{EXTENSION}", std::process::id());
        let path = (1..).map(|number| folder.join(name(number))).find(|path| {
            !File::create_new(path).is_err_and(|it| it.kind() == ErrorKind::AlreadyExists)
        })?;
        let header = Header { version: VERSION, length: 0, launches: 0, stop: 0 };
        let (mut first, current) = (Window::map(&path, 0)?, (Window::map(&path, 0)?, 0));
        first.bytes()[..Header::BYTES].copy_from_slice(&header.to_bytes());
        Some(Self { path, limit, header, first, current })
    }

    pub fn length(&self) -> u64 {
        self.header.length
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn has_stopped(&self) -> bool {
        self.header.stop != 0
    }

    pub fn append(&mut self, event: &Event) {
        let mut bytes = Vec::new();
        event.put(&mut bytes);
        match self.write(&bytes) {
            Ok(()) => self.header.length += bytes.len() as u64,
            Err(stop) => self.stop(stop),
        }
        self.publish();
    }

    pub fn count_launch(&mut self) {
        self.header.launches += 1;
        self.publish();
    }

    pub fn stop(&mut self, why: Stop) {
        if !self.has_stopped() {
            self.header.stop = why as u64;
            self.publish();
        }
    }

    fn write(&mut self, mut bytes: &[u8]) -> Result<(), Stop> {
        let mut at = Header::BYTES as u64 + self.header.length;
        if self.has_stopped() || at + bytes.len() as u64 > self.limit {
            return Err(Stop::Full);
        }
        while !bytes.is_empty() {
            if at == self.current.1 + WINDOW_BYTES as u64 {
                self.current = (Window::map(&self.path, at).ok_or(Stop::Disk)?, at);
            }
            let room = &mut self.current.0.bytes()[(at - self.current.1) as usize..];
            let (now, later) = bytes.split_at(bytes.len().min(room.len()));
            room[..now.len()].copy_from_slice(now);
            (bytes, at) = (later, at + now.len() as u64);
        }
        Ok(())
    }

    /// Stores the header a word at a time, after the events that it counts.
    fn publish(&mut self) {
        let Header { version, length, launches, stop } = self.header;
        // SAFETY: the mapping begins on a page, and has four aligned words after the magic.
        let words = unsafe { &*self.first.0.add(MAGIC.len()).cast::<[AtomicU64; 4]>() };
        for (word, value) in words.iter().zip([version, length, launches, stop]) {
            word.store(value, Release);
        }
    }
}
