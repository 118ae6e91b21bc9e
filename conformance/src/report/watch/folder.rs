//! Readying an output folder for a watched run.

use std::fs;
use std::path::{Path, PathBuf};

use crate::inspect::watch::{CASE_MARK, CASES_FOLDER, DUMPS_FOLDER};
use crate::io::out_folder::{OutFolder, RoomError, has_mark};

pub const LOGS_FOLDER: &str = "logs";

/// Whether `watch` writes such a file.
fn is_ours(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let numbers = stem.trim_start_matches("graph-").trim_start_matches("refused-");
    let is_numbered = numbers.split('-').all(|it| it.parse::<u64>().is_ok());
    let is_empty = file.metadata().is_ok_and(|it| it.len() == 0);
    is_numbered
        && (is_empty
            || [CASE_MARK, "digraph", "graphcts watch\n"].iter().any(|it| has_mark(file, it)))
}

/// Locks `folder` for a run that reads `inputs`, and moves the files of an earlier run away.
///
/// The logs stay unless the run `writes_logs`, since it may be judging them again.
pub fn claim(folder: &Path, inputs: &[PathBuf], writes_logs: bool) -> Result<OutFolder, RoomError> {
    let names = [CASES_FOLDER, DUMPS_FOLDER].into_iter().chain(writes_logs.then_some(LOGS_FOLDER));
    let existing: Vec<&str> =
        names.filter(|it| folder.join(it).symlink_metadata().is_ok()).collect();
    for path in existing.iter().map(|name| folder.join(name)) {
        let files =
            fs::read_dir(&path).map(|mut it| it.all(|it| it.is_ok_and(|it| is_ours(&it.path()))));
        if !files.unwrap_or(false) {
            return Err(RoomError::Foreign(path));
        }
    }
    let mut out = crate::report::claim(folder, inputs)?;
    existing.into_iter().try_for_each(|name| out.set_aside(Path::new(name)))?;
    Ok(out)
}
