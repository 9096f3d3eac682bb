//! What a back end has found out about files.

use std::collections::HashMap;

use crate::table::{FileStatus, Location};
use crate::telemetry::Volume;

/// Data files of one file system, by their paths.
#[derive(Debug, Default)]
pub struct Listing(HashMap<String, FileStatus>);

impl Listing {
    pub fn get(&self, folder: &Location, name: &str) -> Option<FileStatus> {
        self.0.get(folder.join(name).path()).copied()
    }

    pub fn insert(&mut self, file: &Location, status: FileStatus) {
        self.0.insert(file.path().into(), status);
    }

    /// Each file as the path of its folder, its name and its status.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, FileStatus)> {
        self.0
            .iter()
            .filter_map(|(path, status)| path.rsplit_once('/').map(|(folder, name)| (folder, name, *status)))
    }
}

impl FromIterator<(Location, FileStatus)> for Listing {
    fn from_iter<I: IntoIterator<Item = (Location, FileStatus)>>(files: I) -> Self {
        Self(files.into_iter().map(|(file, status)| (file.path().into(), status)).collect())
    }
}

/// Totals over the data files in and below a folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub all: Volume,
    /// The latest time of any file, in milliseconds.
    pub newest: i64,
    /// How many files are newer than the `since` of [`super::Storage::census`].
    pub newer: u64,
}

pub struct ListedFile {
    pub file: Location,
    pub bytes: u64,
    /// Files with the same signature agree in all properties that can lose or expose data, so one sample is enough for
    /// all.
    /// A file that is too large to be read whole has no signature.
    pub signature: Option<String>,
}
