//! The output folder. Files appear whole or not at all, and none is written outside it.

use std::fs;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};

/// A file or folder that could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {source}", path.display())]
pub struct WriteError {
    path: PathBuf,
    source: io::Error,
}

impl WriteError {
    pub(crate) fn new(path: &Path, source: io::Error) -> Self {
        Self { path: path.to_owned(), source }
    }
}

/// Writes `contents` to `path` through a temporary file beside it, and makes its folder if needed.
pub fn write_whole(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), WriteError> {
    through_temporary(path, contents.as_ref(), |temporary| fs::rename(temporary, path))
}

/// Finds out before long work whether [`write_whole`] will be able to write `path` after it.
pub fn check_writable(path: &Path) -> Result<(), WriteError> {
    if path.is_dir() {
        return Err(WriteError::new(path, io::ErrorKind::IsADirectory.into()));
    }
    through_temporary(path, b"\n", |temporary| fs::remove_file(temporary))
}

fn through_temporary(
    path: &Path,
    contents: &[u8],
    finish: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<(), WriteError> {
    let temporary = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // NFS and some other file systems have no files without a name.
    let write = |()| {
        write_then_name(folder, &temporary, contents).or_else(|_| fs::write(&temporary, contents))
    };
    fs::create_dir_all(folder).and_then(write).and_then(|()| finish(&temporary)).map_err(|source| {
        // There may be none to remove.
        let _ = fs::remove_file(&temporary);
        WriteError::new(path, source)
    })
}

/// The file gets its name only once it is whole, so that even SIGKILL leaves no part of one.
fn write_then_name(folder: &Path, name: &Path, contents: &[u8]) -> io::Result<()> {
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let mut file = fs::File::from(rustix::fs::open(folder, flags, Mode::from(0o666))?);
    file.write_all(contents)?;
    let nameless = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(CWD, nameless, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}

/// A file name for any text. Different texts get different names.
pub fn file_name(text: &str) -> String {
    const LONGEST: usize = 80;
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    name.truncate(LONGEST);
    if name == text {
        return name;
    }
    format!("{name}-{:06x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()) >> 40)
        .trim_start_matches('-')
        .to_owned()
}

/// `word` as a shell reads it.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+=:,@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
