//! Looks at a local path without following a link.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::storage::direct::file_system::{Entry, unless_missing};
use crate::table::FileStatus;

/// `None` unless a file or a folder is at `path`. Fails on a symbolic link.
pub fn entry(path: &Path) -> io::Result<Option<Entry>> {
    match unless_missing(path.symlink_metadata())? {
        Some(it) if it.is_symlink() => {
            Err(io::Error::other(format!("{} is a symbolic link", path.display())))
        }
        Some(it) if it.is_dir() => Ok(Some(Entry::Folder)),
        other => Ok(other.filter(Metadata::is_file).map(|file| Entry::File(file_status(&file)))),
    }
}

fn file_status(file: &Metadata) -> FileStatus {
    let modified = file.mtime().saturating_mul(1000).saturating_add(file.mtime_nsec() / 1_000_000);
    FileStatus { bytes: file.len(), modified }
}
