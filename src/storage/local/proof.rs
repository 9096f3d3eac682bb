//! The local half of the proof that the proxy shares Spark's disk and user. The engine has Spark write the test folder.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::process::geteuid;

use super::mover::check_renames;
use crate::table::Location;

/// The real path of `folder`, if a proof there can succeed. Otherwise the reason that it cannot.
pub fn look_at(folder: &Location) -> Result<PathBuf, String> {
    if folder.root() != "file:" {
        return Err(format!("{folder} is not on a local disk"));
    } else if folder.is_root() || folder.path().split('/').any(|name| matches!(name, "." | "..")) {
        return Err(format!("{folder} is the root folder, or has `.` or `..` in its path"));
    }
    let path =
        Path::new(folder.path()).canonicalize().map_err(|_| format!("the proxy does not see {folder}"))?;
    access(&path, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK)
        .map_err(|_| format!("the proxy may not write in {folder}"))?;
    Ok(path)
}

/// Checks the `test_folder` that Spark has just written, and deletes it. After a failure it may still be there.
pub fn check_and_delete(test_folder: &Location) -> Result<(), String> {
    let folder = test_folder.parent().unwrap_or_default();
    let path = Path::new(test_folder.path());
    let status = path
        .symlink_metadata()
        .map_err(|_| format!("Spark's {folder} is another folder than the proxy's"))?;
    let is_own = |it: &fs::Metadata| it.uid() == geteuid().as_raw();
    let has_own_file = path
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.metadata().is_ok_and(|it| it.is_file() && is_own(&it)));
    if !(status.is_dir() && is_own(&status) && has_own_file) {
        return Err(format!("Spark writes in {folder} as another user than the proxy's"));
    }
    check_renames(path).map_err(|_| format!("a rename in {folder} might replace another file"))?;
    fs::remove_dir_all(path).map_err(|error| format!("the proxy cannot delete in {folder}: {error}"))
}
