//! Readying an output folder for a new run, and filling one from shards.

use std::fs;
use std::path::{Path, PathBuf};

use super::{REPORTS, render};
use crate::io::out_folder::{OutFile, OutFolder, RoomError, has_mark, unused};
use crate::io::output::{WriteError, write_whole};
use crate::results::baseline::{self, OUTCOMES_FILE};
use crate::results::{Merged, RESULTS_FILE, Stored};

/// Where in an output folder the run of the other library of `--against` goes.
pub const OTHER_FOLDER: &str = "other";

/// Locks `folder` for a run that reads `inputs`, and clears it of an earlier one.
///
/// The reports of a run that found nothing are deleted. Others, the findings and the run of another
/// library move to `earlier/N`.
/// A finding that the new run reads stays, and so do files of other kinds.
pub fn claim(folder: &Path, inputs: &[PathBuf]) -> Result<OutFolder, RoomError> {
    let mut out = OutFolder::lock(folder)?;
    let files = [&REPORTS[..], &[OutFile { name: OUTCOMES_FILE, mark: baseline::MARK }]].concat();
    out.check_inputs(&files, inputs)?;
    let clean = Stored::read(folder).ok().filter(|run| run.results.findings.is_empty());
    let is_clean = clean.is_some();
    for (name, text) in clean.and_then(|run| render(folder, &run.results).ok()).iter().flatten() {
        let path = folder.join(name);
        if path.is_file() && fs::read(&path).is_ok_and(|found| found == text.as_bytes()) {
            fs::remove_file(&path).map_err(|error| WriteError::new(&path, error))?;
        }
    }
    // The outcomes of a run that found nothing go with its results.
    let outcomes = folder.join(OUTCOMES_FILE);
    if is_clean && !folder.join(RESULTS_FILE).exists() && has_mark(&outcomes, baseline::MARK) {
        fs::remove_file(&outcomes).map_err(|error| WriteError::new(&outcomes, error))?;
    }
    out.make_room(&files)?;

    let inputs: Vec<PathBuf> = inputs.iter().filter_map(|it| it.canonicalize().ok()).collect();
    let is_read = |path: &Path| {
        let Ok(path) = path.canonicalize() else { return false };
        inputs.iter().any(|input| input.starts_with(&path) || path.starts_with(input))
    };
    for finding in fs::read_dir(folder.join("findings")).into_iter().flatten().flatten() {
        if finding.path().join("case.kdl").is_file() && !is_read(&finding.path()) {
            out.set_aside(&Path::new("findings").join(finding.file_name()))?;
        }
    }
    let other = folder.join(OTHER_FOLDER);
    if has_mark(&other.join(RESULTS_FILE), REPORTS[0].mark) && !is_read(&other) {
        out.set_aside(Path::new(OTHER_FOLDER))?;
    }
    Ok(out)
}

/// Copies the files of each merged finding into `folder`, and makes its message point there.
pub fn adopt_findings(folder: &Path, merged: &mut Merged) -> Result<(), WriteError> {
    for (finding, source) in merged.results.findings.iter_mut().zip(&merged.sources) {
        let (name, written_as) = (finding.folder().to_owned(), Path::new(&source.written_as));
        let new = unused(&folder.join(&name));
        copy_folder(&source.folder.join(&name), &new)?;
        let moves = [(name.as_path(), new.clone()), (Path::new("replay"), folder.join("replay"))];
        for (old, new) in moves.map(|(old, new)| (written_as.join(old), new)) {
            finding.message =
                finding.message.replace(&*old.to_string_lossy(), &new.to_string_lossy());
        }
        let relative = new.strip_prefix(folder).unwrap_or(&name).to_string_lossy();
        finding.case_file = finding.case_file.replacen(&*name.to_string_lossy(), &relative, 1);
    }
    merged.results.plan.folder = folder.display().to_string();
    Ok(())
}

/// Links are left out, since they may lead anywhere.
fn copy_folder(from: &Path, to: &Path) -> Result<(), WriteError> {
    let explain = |error: std::io::Error| {
        WriteError::new(to, std::io::Error::other(format!("{}: {error}", from.display())))
    };
    for entry in fs::read_dir(from).map_err(explain)? {
        let entry = entry.map_err(explain)?;
        let (kind, to) = (entry.file_type().map_err(explain)?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy_folder(&entry.path(), &to)?;
        } else if kind.is_file() {
            write_whole(&to, fs::read(entry.path()).map_err(explain)?)?;
        }
    }
    Ok(())
}
