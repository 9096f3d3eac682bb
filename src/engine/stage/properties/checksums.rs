//! On local disk Hadoop writes a `.crc` file beside each file, which stops some programs from reading the folder.

use std::collections::BTreeSet;

use super::OldFiles;
use crate::engine::Context;
use crate::format::file_names::is_named_by_spark;
use crate::spark::Error;

const MAX_FOLDERS: usize = 32;

/// Whether the folders of `files` are local and have no `.crc` file. One write fills all folders, so if Spark wrote
/// some and other programs the rest, the other programs' folders decide.
pub async fn are_absent(files: &[&OldFiles], cx: Context<'_>) -> Result<bool, Error> {
    let mut foreign = BTreeSet::new();
    let mut sparks = BTreeSet::new();
    for OldFiles { paths, are_folders, .. } in files {
        for (path, _) in paths.iter().filter(|(path, _)| path.is_local()) {
            let folder = if *are_folders { Some(path.clone()) } else { path.parent() };
            (if is_named_by_spark(path) { &mut sparks } else { &mut foreign }).extend(folder);
        }
    }
    let folders = if foreign.is_empty() { sparks } else { foreign };
    if folders.is_empty() {
        return Ok(false);
    }
    Ok(!cx.storage.has_checksum_files(&Vec::from_iter(folders.iter().take(MAX_FOLDERS)), &cx).await?)
}
