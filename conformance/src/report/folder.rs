//! Readying an output folder for a new run, and filling one from shards. Nothing is ever deleted.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{HTML_FILE, JUNIT_FILE, MARKDOWN_FILE};
use crate::output::{WriteError, write_whole};
use crate::results::{Merged, RESULTS_FILE, Stored};

/// Moves what an earlier run left in `folder` to `earlier/N` inside it, and returns that place.
///
/// The reports of a run that found nothing are left to be replaced. Files of other kinds stay
/// where they are, and so does a finding that holds one of the `inputs` of the new run.
pub fn set_aside(folder: &Path, inputs: &[PathBuf]) -> Result<Option<PathBuf>, WriteError> {
    let inputs: Vec<PathBuf> = inputs.iter().filter_map(|it| it.canonicalize().ok()).collect();
    let is_needed = |path: &Path| {
        let Ok(path) = path.canonicalize() else { return false };
        inputs.iter().any(|input| input.starts_with(&path))
    };
    let findings = fs::read_dir(folder.join("findings")).into_iter().flatten().flatten();
    let mut leftovers: Vec<PathBuf> = findings
        .filter(|entry| entry.path().join("case.kdl").is_file() && !is_needed(&entry.path()))
        .map(|entry| Path::new("findings").join(entry.file_name()))
        .collect();
    let was_clean = Stored::read(folder).is_ok_and(|it| it.results.findings.is_empty());
    if !was_clean {
        let reports = [RESULTS_FILE, JUNIT_FILE, MARKDOWN_FILE, HTML_FILE].map(PathBuf::from);
        leftovers.extend(reports.into_iter().filter(|name| folder.join(name).is_file()));
    }
    if leftovers.is_empty() {
        return Ok(None);
    }

    let mut places = (1u64..).map(|number| folder.join(format!("earlier/{number}")));
    let place = places.find(|place| place.symlink_metadata().is_err()).unwrap_or_default();
    for leftover in leftovers {
        let to = place.join(&leftover);
        let moved = fs::create_dir_all(to.parent().unwrap_or(&place))
            .and_then(|()| fs::rename(folder.join(&leftover), &to));
        match moved {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(WriteError::new(&to, error));
            }
            _ => {}
        }
    }
    Ok(Some(place))
}

/// Copies the files of each merged finding into `folder`, and makes its message point there.
pub fn adopt_findings(folder: &Path, merged: &mut Merged) -> Result<(), WriteError> {
    for (finding, source) in merged.results.findings.iter_mut().zip(&merged.sources) {
        copy_folder(&source.folder.join(finding.folder()), &folder.join(finding.folder()))?;
        for inner in ["findings", "replay"] {
            let (old, new) = (Path::new(&source.written_as).join(inner), folder.join(inner));
            finding.message =
                finding.message.replace(&*old.to_string_lossy(), &new.to_string_lossy());
        }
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
