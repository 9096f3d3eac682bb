//! On local disk Hadoop writes a `.crc` file beside each file, which stops some programs from reading the folder.

use std::collections::BTreeSet;

use super::OldFiles;
use crate::engine::Context;
use crate::engine::settings::SessionSettings;
use crate::format::file_names::is_named_by_spark;
use crate::spark::Error;
use crate::spark::listing::glob_of;
use crate::sql::quote;

const MAX_FOLDERS: usize = 32;
/// A file system's client is made once, so the session must ask for one of its own.
const WITHOUT_CHECKSUMS: [(&str, &str); 2] =
    [("fs.file.impl.disable.cache", "true"), ("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem")];

/// Whether the folders of `files` are local and have no `.crc` file. One write fills them all, so if other programs
/// have written some, those decide.
pub(super) async fn are_absent<const N: usize>(
    files: [&OldFiles; N],
    cx: Context<'_>,
) -> Result<bool, Error> {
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
    // The usual client hides them from a glob.
    let options =
        WITHOUT_CHECKSUMS.map(|(key, value)| format!(", {} {}", quote::string(key), quote::string(value)));
    let glob = glob_of(folders.iter().take(MAX_FOLDERS)) + "/.*.crc";
    Ok(cx.lister().with_view("binaryFile", &glob, &options.concat(), async { Ok(()) }).await?.is_none())
}

pub(in crate::engine::rewrite) async fn write_none(
    settings: &mut SessionSettings,
    cx: Context<'_>,
) -> Result<(), Error> {
    for (key, value) in WITHOUT_CHECKSUMS {
        settings.set(key, value, cx).await?;
    }
    Ok(())
}
