//! Reaches files through SQL in the caller's session. This works on every file system for which Spark has a client and
//! the rights.

mod folder_deleter;
mod gate;
mod large_files;
mod listing;
mod load_target;
mod samples;
mod signatures;

use std::borrow::Cow;
use std::path::Path;

use async_trait::async_trait;

use self::folder_deleter::FolderDeleter;
use self::load_target::LoadMover;
use super::{
    Caller, Capabilities, Census, Deleter, Gate, Globs, HelperTable, Link, ListedFile, Listing, Meanwhile,
    MoveKind, Mover, MoverFolders, Storage, blocking,
};
use crate::format::{FileFormat, Sample, sample};
use crate::plan::directories;
use crate::plan::globs::glob_of;
use crate::spark::{self, Borrowed, Error, Settings, cell};
use crate::sql::quote;
use crate::table::{Contents, Location};

/// A LOAD keeps every session from the catalog while it runs, and cannot be cancelled.
const FILES_PER_LOAD: usize = 500;
const BYTES_PER_COPYING_LOAD: u64 = 512 << 20;
/// Spark holds a whole file in memory to compare it, or to give its first bytes.
const MAX_COMPARED: u64 = 256 << 20;
const MAX_WITH_BYTE_ORDER_MARK: u64 = 16 << 20;

pub struct SparkStorage;

#[async_trait]
impl Storage for SparkStorage {
    fn capabilities(&self, location: &Location) -> Capabilities {
        let move_kind = match location.has_renames() {
            true if location.is_local() => MoveKind::RenameOrCopy,
            true => MoveKind::Rename,
            false => MoveKind::Copy,
        };
        Capabilities {
            has_folders: location.has_real_folders(),
            may_have_quotas: location.may_be_on_hdfs(),
            has_exact_times: location.is_on_disk(),
            move_kind,
            // A mount table may lead to a local disk, where a move would replace the other file.
            can_move_beside_namesake: location.is_remote() || location.is_local(),
            moves_run_in_spark: true,
            moves_expire: false,
            reads_by_range: false,
            folders_at_once: 1,
            max_files_per_move: FILES_PER_LOAD,
            max_bytes_per_move: if move_kind == MoveKind::Copy { BYTES_PER_COPYING_LOAD } else { u64::MAX },
            max_compared_bytes: MAX_COMPARED,
        }
    }

    async fn list_files(
        &self,
        wanted: &[(Location, Vec<&str>)],
        caller: &dyn Caller,
    ) -> Result<Listing, Error> {
        listing::files(wanted, caller).await
    }

    async fn list_newest_files(&self, folders: &[Location], caller: &dyn Caller) -> Result<Listing, Error> {
        listing::newest_files(folders, caller).await
    }

    async fn list_folders(
        &self,
        globs: Globs,
        caller: &dyn Caller,
    ) -> Result<Vec<(Location, Contents)>, Error> {
        listing::folders(globs, caller).await
    }

    async fn any_exists(&self, globs: Globs, caller: &dyn Caller) -> Result<bool, Error> {
        listing::any_exists(globs, caller).await
    }

    async fn has_checksum_files(&self, folders: &[&Location], caller: &dyn Caller) -> Result<bool, Error> {
        let options = directories::WITHOUT_CHECKSUMS
            .map(|(key, value)| format!(", {} {}", quote::string(key), quote::string(value)));
        let glob = glob_of(folders.iter().copied()) + "/.*.crc";
        caller.file_view().matches_any(&glob, &options.concat()).await
    }

    /// SQL cannot see a link, so this finds one only where the proxy has the same local disk as Spark.
    async fn find_link(&self, mut files: Vec<Location>, caller: &dyn Caller) -> Result<Option<Link>, Error> {
        files.retain(Location::is_local);
        if files.is_empty() {
            return Ok(None);
        }
        let find = || files.into_iter().find(|file| Path::new(file.path()).is_symlink());
        Ok(blocking(caller, find).await?.map(Link::Symbolic))
    }

    async fn census(&self, folder: &Location, since: i64, caller: &dyn Caller) -> Result<Census, Error> {
        listing::census(folder, since, caller).await
    }

    async fn sample_files(
        &self,
        paths: &[Location],
        count: u64,
        format: FileFormat,
        meanwhile: Option<Meanwhile<'_>>,
        caller: &dyn Caller,
    ) -> Result<Vec<Sample>, Error> {
        let view = caller.file_view();
        let query = samples::query(&view.sql(), count, format, sample::MAX_FOOTER, &*settings(caller).await?);
        let sampled = async {
            match meanwhile {
                Some(meanwhile) => spark::run_during(caller, &query, meanwhile).await.0,
                None => caller.run(&query).await,
            }
        };
        samples::read(view.while_open("binaryFile", &glob_of(paths), "", sampled).await?.unwrap_or_default())
    }

    async fn list_with_signatures(
        &self,
        paths: &[Location],
        format: FileFormat,
        caller: &dyn Caller,
    ) -> Result<Vec<ListedFile>, Error> {
        let view = caller.file_view();
        let query = signatures::query(&view.sql(), format, &*settings(caller).await?);
        let rows = view.query("binaryFile", &glob_of(paths), "", &query).await?;
        rows.into_iter().map(signatures::read).collect()
    }

    async fn sample_listed(
        &self,
        files: &[&ListedFile],
        format: FileFormat,
        most: u64,
        caller: &dyn Caller,
    ) -> Result<Vec<Sample>, Error> {
        let view = caller.file_view();
        let settings = settings(caller).await?;
        let glob = glob_of(files.iter().map(|listed| &listed.file));
        if files.iter().all(|listed| listed.signature.is_some()) {
            let query = samples::query(&view.sql(), files.len() as u64, format, most, &settings);
            return samples::read(view.query("binaryFile", &glob, "", &query).await?);
        }
        let query = large_files::query(&view.sql(), format, files, most);
        let mut changed = Borrowed::default();
        let rows = async {
            let (key, value) = large_files::PIECE;
            changed.set(caller, &settings, key, Some(value)).await?;
            view.query("text", &glob, &large_files::options(format, most), &query).await
        };
        let rows = rows.await;
        caller.restore(changed).await;
        rows?.iter().map(|row| large_files::read(row, format, files)).collect()
    }

    async fn with_byte_order_mark(
        &self,
        files: &[Location],
        caller: &dyn Caller,
    ) -> Result<Vec<Location>, Error> {
        let marked =
            format!(" WHERE `length` <= {MAX_WITH_BYTE_ORDER_MARK} AND substring(content, 1, 3) = X'EFBBBF'");
        let rows = listing::select("path", &glob_of(files), &marked, caller).await?;
        Ok(rows.iter().map(|row| Location::parse(cell(row, 0))).collect())
    }

    async fn start_alike(
        &self,
        files: [&Location; 2],
        bytes: u64,
        caller: &dyn Caller,
    ) -> Result<bool, Error> {
        let hash = format!("sha2(substring(content, 1, {bytes}), 256)");
        let hashes = listing::select(&hash, &glob_of(files), "", caller).await?;
        Ok(matches!(&hashes[..], [first, second] if first == second))
    }

    async fn read_lines(&self, folders: &[Location], caller: &dyn Caller) -> Result<Vec<String>, Error> {
        let view = caller.file_view();
        let rows =
            view.query("text", &glob_of(folders), "", &format!("SELECT value FROM {}", view.sql())).await?;
        Ok(rows.into_iter().flatten().flatten().collect())
    }

    async fn write_lines(
        &self,
        folder: &Location,
        lines: Vec<String>,
        caller: &dyn Caller,
    ) -> Result<(), Error> {
        let statement = directories::write_lines(folder, &lines);
        drop(lines);
        caller.run(&statement).await.map(drop)
    }

    async fn make_private(&self, folder: &Location, caller: &dyn Caller) -> Result<(), Error> {
        caller.run(&directories::make_private(folder)).await.map(drop)
    }

    async fn shut_gate(&self, gate: Gate, helper: HelperTable, caller: &dyn Caller) -> Result<(), Error> {
        gate::shut(&gate, helper, caller).await
    }

    async fn open_mover(
        &self,
        helper: HelperTable,
        folders: &MoverFolders,
        caller: &dyn Caller,
    ) -> Result<Box<dyn Mover>, Error> {
        Ok(Box::new(LoadMover::open(helper, &folders.first, &folders.work_root, caller).await?))
    }

    async fn open_deleter(
        &self,
        helper: HelperTable,
        caller: &dyn Caller,
    ) -> Result<Box<dyn Deleter>, Error> {
        Ok(Box::new(FolderDeleter::create(helper, None, caller).await?))
    }
}

async fn settings(caller: &dyn Caller) -> Result<Cow<'_, Settings>, Error> {
    Ok(match caller.settings() {
        Some(known) => Cow::Borrowed(known),
        None => Cow::Owned(Settings::of(caller).await?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_takes_a_bounded_number_of_files_and_of_bytes_that_are_copied() {
        let sizes = |folder, files: &[(&str, u64)]| {
            let batches = SparkStorage.capabilities(&Location::parse(folder)).batches(files.iter().copied());
            Vec::from_iter(batches.iter().map(Vec::len))
        };
        assert_eq!(sizes("hdfs://nn/t", &[("a", 1 << 30); 1001]), [500, 500, 1]);
        assert_eq!(sizes("abfss://a@x/t", &[("a", 1 << 30); 2]), [2]);
        assert_eq!(
            sizes("s3a://b/t", &[("a", 1 << 30), ("b", 300 << 20), ("c", 1), ("d", 300 << 20)]),
            [1, 2, 1]
        );
    }
}
