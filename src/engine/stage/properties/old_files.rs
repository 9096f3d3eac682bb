//! The files whose properties the new ones get.

use crate::engine::Context;
use crate::error::Failure;
use crate::table::{Location, Partition};
use crate::telemetry::Volume;

/// The files whose rows are written again, the smallest first, or the neighbours of new rows, the newest first.
#[derive(Default)]
pub struct OldFiles {
    /// Each with its partition.
    pub paths: Vec<(Location, Partition)>,
    /// For each of the paths, if they are files: the slot of the file that its rows go to.
    pub slots: Vec<usize>,
    /// The paths are those of their folders, which may hold others too.
    pub are_folders: bool,
    /// Several of them become one file.
    pub are_joined: bool,
    pub volume: Volume,
}

impl OldFiles {
    pub fn locations(&self) -> Vec<Location> {
        self.paths.iter().map(|(path, _)| path.clone()).collect()
    }

    /// Lists the folders, if need be.
    pub async fn files(&self, cx: Context<'_>) -> Result<Vec<Location>, Failure> {
        let Some((root, _)) = self.paths.first().filter(|_| self.are_folders) else {
            return Ok(self.locations());
        };
        let listing = cx
            .storage
            .list_files(&Vec::from_iter(self.locations().into_iter().map(|path| (path, Vec::new()))), &cx)
            .await?;
        let mut files: Vec<_> =
            listing.iter().map(|(folder, name, _)| root.with_path(folder).join(name)).collect();
        files.sort();
        Ok(files)
    }
}
