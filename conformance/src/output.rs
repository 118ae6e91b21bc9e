//! The output folder. Files appear whole or not at all, and none is written outside it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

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
    let temporary = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let written = fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))
        .and_then(|()| fs::write(&temporary, contents))
        .and_then(|()| fs::rename(&temporary, path));
    written.map_err(|source| {
        // There may be none to remove.
        let _ = fs::remove_file(&temporary);
        WriteError::new(path, source)
    })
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
