//! The folders that the proxy may reach on its own disk for one table.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::table::Location;

/// Spark has been seen to write in `table` and in `work_root`, as the proxy's user.
#[derive(Clone, Debug)]
pub struct Area {
    pub table: Location,
    /// Holds the table's work folders and its history's folder.
    pub work_root: Location,
    /// How the names of those folders start.
    pub own_prefixes: Vec<String>,
}

impl Area {
    /// Fails unless `location` is in the table's folder or one of its own folders, with no `..` or link on the way.
    pub(super) fn path(&self, location: &Location) -> io::Result<PathBuf> {
        let is_own = |below: &&str| self.own_prefixes.iter().any(|prefix| below.starts_with(prefix));
        let (base, below) =
            match (below(&self.table, location), below(&self.work_root, location).filter(is_own)) {
                (Some(below), _) => (&self.table, below),
                (None, Some(below)) => (&self.work_root, below),
                (None, None) => {
                    return Err(io::Error::other(format!("{location} lies outside the table's folder")));
                }
            };
        let mut path = PathBuf::from(base.path());
        for name in below.split('/').filter(|name| !name.is_empty()) {
            if matches!(name, "." | "..") {
                return Err(io::Error::other(format!("{location} has `{name}` in its path")));
            }
            path.push(name);
            status(&path)?;
        }
        Ok(path)
    }

    /// Like [`Self::path`], and also takes the work root itself, in which the table's own folders are looked for.
    pub(super) fn path_to_list(&self, location: &Location) -> io::Result<PathBuf> {
        if *location == self.work_root { Ok(location.path().into()) } else { self.path(location) }
    }

    /// Like [`Self::path`], but never the table's folder itself.
    pub(super) fn path_to_delete(&self, location: &Location) -> io::Result<PathBuf> {
        let path = self.path(location)?;
        match Path::new(self.table.path()).starts_with(&path) {
            true => Err(io::Error::other(format!("{location} holds the table"))),
            false => Ok(path),
        }
    }
}

/// The rest of the path of `location`, if it is `folder` or lies below it.
fn below<'a>(folder: &Location, location: &'a Location) -> Option<&'a str> {
    let rest = location.path().strip_prefix(folder.path()).filter(|_| location.root() == folder.root())?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// `None` if nothing is at `path`. Fails on a symbolic link.
pub(super) fn status(path: &Path) -> io::Result<Option<std::fs::Metadata>> {
    match unless_missing(path.symlink_metadata())? {
        Some(it) if it.is_symlink() => {
            Err(io::Error::other(format!("{} is a symbolic link", path.display())))
        }
        other => Ok(other),
    }
}

pub(super) fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
