//! Owned ranges of the process's address space, from which all device memory is made.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

pub const PAGE: u64 = 4096;

const UNBACKED: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// Addresses that belong to us until this is dropped. They start out inaccessible, and are
/// followed by a page that stays so, so that no overrun reaches a neighbour.
#[derive(Debug)]
pub struct Mapping(Range<u64>);

impl Mapping {
    /// Reserves whole pages, at `hint` if that is free.
    pub fn reserve(size: u64, hint: u64) -> io::Result<Self> {
        let size = size.checked_next_multiple_of(PAGE).ok_or(io::ErrorKind::OutOfMemory)?;
        let length = size.saturating_add(PAGE) as usize;
        // SAFETY: without `MAP_FIXED`, the kernel picks addresses that nothing else uses.
        let start = unsafe { libc::mmap(hint as _, length, libc::PROT_NONE, UNBACKED, -1, 0) };
        succeeded(start != libc::MAP_FAILED)?;
        Ok(Self(start as u64..start as u64 + size))
    }

    pub fn range(&self) -> Range<u64> {
        self.0.clone()
    }

    /// Makes all of it readable and writable.
    pub fn open(&self) -> io::Result<()> {
        let (start, length) = self.part(&self.0)?;
        // SAFETY: the pages are ours, and gaining access invalidates nothing.
        succeeded(unsafe { libc::mprotect(start, length, READ_WRITE) } == 0)
    }

    /// Shows `file` from `offset` on in a part of the range.
    pub fn attach(&self, part: &Range<u64>, file: &File, offset: u64) -> io::Result<()> {
        let (start, length) = self.part(part)?;
        let (flags, fd) = (libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd());
        // SAFETY: the replaced pages are ours, and no Rust value lives in them.
        let mapped = unsafe { libc::mmap(start, length, READ_WRITE, flags, fd, offset as _) };
        succeeded(mapped == start)
    }

    /// Makes a part of the range inaccessible again.
    pub fn detach(&self, part: &Range<u64>) -> io::Result<()> {
        let (start, length) = self.part(part)?;
        let flags = UNBACKED | libc::MAP_FIXED;
        // SAFETY: the replaced pages are ours, and no Rust value lives in them.
        succeeded(unsafe { libc::mmap(start, length, libc::PROT_NONE, flags, -1, 0) } == start)
    }

    fn part(&self, part: &Range<u64>) -> io::Result<(*mut libc::c_void, usize)> {
        if part.is_empty() || part.start < self.0.start || part.end > self.0.end {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        Ok((part.start as _, (part.end - part.start) as usize))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let length = self.0.end - self.0.start + PAGE;
        // SAFETY: these are exactly the pages that `reserve` took.
        unsafe { libc::munmap(self.0.start as _, length as usize) };
    }
}

/// Zeroed memory with no address, which can be attached to any number of mappings.
pub fn anonymous_file(size: u64) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(c"softhsa".as_ptr(), libc::MFD_CLOEXEC) };
    succeeded(fd >= 0)?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    let file = unsafe { File::from_raw_fd(fd) };
    file.set_len(size)?;
    Ok(file)
}

fn succeeded(success: bool) -> io::Result<()> {
    if success { Ok(()) } else { Err(io::Error::last_os_error()) }
}
