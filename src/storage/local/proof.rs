//! The local half of the proof that the proxy shares Spark's disk and user. The engine has Spark write the test folder.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::geteuid;

use super::mover::rename;
use crate::storage::direct::file_system::unless_missing;
use crate::table::Location;

/// The real path of `folder`, if a proof there can succeed.
pub(super) fn look_at(folder: &Location) -> io::Result<PathBuf> {
    if folder.is_root() {
        return Err(io::Error::other(format!("{folder} is the root folder")));
    }
    let path = fs::canonicalize(folder.path());
    let path = path.map_err(|_| io::Error::other(format!("the proxy does not see {folder}")))?;
    access(&path, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK)
        .map_err(|_| io::Error::other(format!("the proxy may not write in {folder}")))?;
    Ok(path)
}

/// Checks the `test_folder` that Spark has just written, and deletes it. After a failure it may still be there.
pub(super) fn check_and_delete(test_folder: &Location, work_root: &Location) -> Result<(), String> {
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
    // NFS cannot promise to replace nothing, and a folder with a project quota takes no rename from outside.
    let away = Path::new(work_root.path()).join(format!("{}_", test_folder.name()));
    let renamed = rename(path, &away).and_then(|()| rename(&away, path));
    let deleted =
        [path, &away].into_iter().try_for_each(|it| unless_missing(fs::remove_dir_all(it)).map(drop));
    renamed.map_err(|error| {
        format!("files cannot be renamed safely between {folder} and {work_root}: {error}")
    })?;
    deleted.map_err(|error| format!("the proxy cannot delete in {folder}: {error}"))?;

    Ok(())
}

/// Of the local `folders` that Spark may be unable to write in, one for each owner, group, mode and disk. `sparks` is a
/// folder that Spark has made. A proxy that does not see the disk finds none.
pub fn doubtful_for_spark(folders: Vec<Location>, sparks: &Location) -> Vec<Location> {
    let Ok(user) = Path::new(sparks.path()).metadata().map(|it| it.uid()) else { return Vec::new() };
    let mut kinds = BTreeMap::new();
    for folder in folders {
        let Ok(status) = Path::new(folder.path()).metadata() else { continue };
        let is_open = user == 0 || (status.uid() == user && status.mode() & 0o300 == 0o300);
        if !is_open || access(folder.path(), Access::WRITE_OK) == Err(Errno::ROFS) {
            kinds.entry((status.uid(), status.gid(), status.mode(), status.dev())).or_insert(folder);
        }
    }
    kinds.into_values().collect()
}
