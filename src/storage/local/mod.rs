//! Reaches the files of one table on the proxy's own disk.
//!
//! A call that would leave the table's [`Area`], meets a link, or fails is handed to Spark, which then gives its own
//! answer with its own rights. Only moves are not: the engine asks [`Storage::objection_to_moves`] first.

mod area;
mod contents;
mod mover;
pub mod proof;
mod rights;
mod walk;

pub use self::area::Area;

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use self::mover::LocalMover;
use super::{
    Caller, Capabilities, Census, Deleter, Globs, HelperTable, Link, ListedFile, Listing, Meanwhile,
    MoveKind, Mover, MoverFolders, Storage, Succession, blocking,
};
use crate::format::{FileFormat, Sample};
use crate::spark::Error;
use crate::table::{Contents, Location, TableName};

/// The lease is renewed between two calls.
const FILES_PER_MOVE: usize = 5_000;

#[derive(Clone)]
pub struct LocalStorage {
    area: Arc<Area>,
    spark: Arc<dyn Storage>,
}

impl LocalStorage {
    pub fn new(area: Area, spark: Arc<dyn Storage>) -> Self {
        Self { area: Arc::new(area), spark }
    }

    /// Does `work` on the disk, or awaits `through_spark` if that fails.
    async fn either<T: Send + 'static>(
        &self,
        caller: &dyn Caller,
        work: impl FnOnce(&Area) -> io::Result<T> + Send + 'static,
        through_spark: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let area = self.area.clone();
        match blocking(caller, move || work(&area)).await? {
            Ok(value) => Ok(value),
            Err(error) => {
                tracing::debug!(id = caller.id(), kind = ?error.kind(), "a call on files goes through Spark");
                through_spark.await
            }
        }
    }
}

#[async_trait]
impl Storage for LocalStorage {
    fn capabilities(&self, location: &Location) -> Capabilities {
        Capabilities {
            move_kind: MoveKind::Rename,
            moves_run_in_spark: false,
            reads_by_range: true,
            max_files_per_move: FILES_PER_MOVE,
            ..self.spark.capabilities(location)
        }
    }

    async fn list_files(
        &self,
        wanted: &[(Location, Vec<&str>)],
        caller: &dyn Caller,
    ) -> Result<Listing, Error> {
        let own = |(folder, names): &(Location, Vec<&str>)| {
            (folder.clone(), names.iter().map(|&it| it.into()).collect())
        };
        let owned = Vec::from_iter(wanted.iter().map(own));
        self.either(caller, move |area| walk::files(area, &owned), self.spark.list_files(wanted, caller))
            .await
    }

    async fn list_newest_files(&self, folders: &[Location], caller: &dyn Caller) -> Result<Listing, Error> {
        let owned = folders.to_vec();
        let list = move |area: &Area| Ok(walk::files_at(area, &owned)?.into_iter().collect());
        self.either(caller, list, self.spark.list_newest_files(folders, caller)).await
    }

    async fn list_folders(
        &self,
        globs: Globs,
        caller: &dyn Caller,
    ) -> Result<Vec<(Location, Contents)>, Error> {
        let owned = globs.clone();
        self.either(caller, move |area| walk::folders(area, &owned), self.spark.list_folders(globs, caller))
            .await
    }

    async fn any_exists(&self, globs: Globs, caller: &dyn Caller) -> Result<bool, Error> {
        let owned = globs.clone();
        self.either(caller, move |area| walk::any_exists(area, &owned), self.spark.any_exists(globs, caller))
            .await
    }

    async fn has_checksum_files(&self, folders: &[&Location], caller: &dyn Caller) -> Result<bool, Error> {
        let owned = Vec::from_iter(folders.iter().copied().cloned());
        let look = move |area: &Area| walk::has_checksum_files(area, &owned);
        self.either(caller, look, self.spark.has_checksum_files(folders, caller)).await
    }

    async fn find_link(&self, files: Vec<Location>, caller: &dyn Caller) -> Result<Option<Link>, Error> {
        let link = |file: Location| match Path::new(file.path()).symlink_metadata().ok()? {
            status if status.is_symlink() => Some(Link::Symbolic(file)),
            status => (status.nlink() > 1).then_some(Link::Hard(file)),
        };
        blocking(caller, move || files.into_iter().find_map(link)).await
    }

    async fn census(&self, folder: &Location, since: i64, caller: &dyn Caller) -> Result<Census, Error> {
        let owned = folder.clone();
        let count = move |area: &Area| walk::census(area, &owned, since);
        self.either(caller, count, self.spark.census(folder, since, caller)).await
    }

    async fn sample_files(
        &self,
        paths: &[Location],
        count: u64,
        format: FileFormat,
        meanwhile: Option<Meanwhile<'_>>,
        caller: &dyn Caller,
    ) -> Result<Vec<Sample>, Error> {
        let owned = paths.to_vec();
        let read = move |area: &Area| contents::samples(area, &owned, count, format);
        let samples =
            self.either(caller, read, self.spark.sample_files(paths, count, format, None, caller)).await?;
        if let Some(meanwhile) = meanwhile {
            meanwhile.await;
        }
        Ok(samples)
    }

    async fn list_with_signatures(
        &self,
        paths: &[Location],
        format: FileFormat,
        caller: &dyn Caller,
    ) -> Result<Vec<ListedFile>, Error> {
        let owned = paths.to_vec();
        let list = move |area: &Area| contents::with_signatures(area, &owned, format);
        self.either(caller, list, self.spark.list_with_signatures(paths, format, caller)).await
    }

    async fn sample_listed(
        &self,
        files: &[&ListedFile],
        format: FileFormat,
        most: u64,
        caller: &dyn Caller,
    ) -> Result<Vec<Sample>, Error> {
        let owned = Vec::from_iter(files.iter().map(|listed| listed.file.clone()));
        let read = move |area: &Area| contents::samples_by_name(area, &owned, format, most);
        self.either(caller, read, self.spark.sample_listed(files, format, most, caller)).await
    }

    async fn with_byte_order_mark(
        &self,
        files: &[Location],
        caller: &dyn Caller,
    ) -> Result<Vec<Location>, Error> {
        let owned = files.to_vec();
        let read = move |area: &Area| contents::with_byte_order_mark(area, &owned);
        self.either(caller, read, self.spark.with_byte_order_mark(files, caller)).await
    }

    async fn start_alike(
        &self,
        files: [&Location; 2],
        bytes: u64,
        caller: &dyn Caller,
    ) -> Result<bool, Error> {
        let owned = files.map(Clone::clone);
        let compare = move |area: &Area| contents::start_alike(area, &owned, bytes);
        self.either(caller, compare, self.spark.start_alike(files, bytes, caller)).await
    }

    async fn read_lines(&self, folders: &[Location], caller: &dyn Caller) -> Result<Vec<String>, Error> {
        let owned = folders.to_vec();
        let read = move |area: &Area| contents::read_lines(area, &owned);
        self.either(caller, read, self.spark.read_lines(folders, caller)).await
    }

    async fn write_lines(
        &self,
        folder: &Location,
        lines: Vec<String>,
        caller: &dyn Caller,
    ) -> Result<(), Error> {
        let (area, owned) = (self.area.clone(), folder.clone());
        let write = move || contents::write_lines(&area, &owned, &lines).map_err(|_| lines);
        match blocking(caller, write).await? {
            Ok(()) => Ok(()),
            Err(lines) => self.spark.write_lines(folder, lines, caller).await,
        }
    }

    async fn make_private(&self, folder: &Location, caller: &dyn Caller) -> Result<(), Error> {
        let owned = folder.clone();
        let make = move |area: &Area| contents::make_private(area, &owned);
        self.either(caller, make, self.spark.make_private(folder, caller)).await
    }

    async fn objection_to_moves(
        &self,
        folders: Vec<Location>,
        caller: &dyn Caller,
    ) -> Result<Option<String>, Error> {
        let area = self.area.clone();
        blocking(caller, move || mover::check_folders(&area, &folders).err().map(|it| it.to_string())).await
    }

    async fn pass_on_rights(
        &self,
        successions: Vec<Succession>,
        caller: &dyn Caller,
    ) -> Result<Option<Location>, Error> {
        let area = self.area.clone();
        let passed = blocking(caller, move || rights::pass_on(&area, &successions)).await?;
        passed.map_err(|error| Error::of_disk("give the new files the rights of the old", &error))
    }

    async fn open_mover(
        &self,
        _: HelperTable,
        folders: &MoverFolders,
        caller: &dyn Caller,
    ) -> Result<Box<dyn Mover>, Error> {
        let (area, gate) = (self.area.clone(), folders.gate.clone());
        let opened = blocking(caller, move || LocalMover::open(area, &gate)).await?;
        Ok(Box::new(opened.map_err(|error| Error::of_disk(&format!("make {}", folders.gate), &error))?))
    }

    async fn open_deleter(&self, helper: HelperTable, _: &dyn Caller) -> Result<Box<dyn Deleter>, Error> {
        Ok(Box::new(LocalDeleter { storage: self.clone(), helper, through_spark: None }))
    }
}

struct LocalDeleter {
    storage: LocalStorage,
    helper: HelperTable,
    /// Opened for the first folder that the proxy cannot delete itself.
    through_spark: Option<Box<dyn Deleter>>,
}

impl LocalDeleter {
    async fn through_spark(&mut self, caller: &dyn Caller) -> Result<&mut Box<dyn Deleter>, Error> {
        let deleter = match self.through_spark.take() {
            Some(deleter) => deleter,
            None => self.storage.spark.open_deleter(self.helper.clone(), caller).await?,
        };
        Ok(self.through_spark.insert(deleter))
    }
}

#[async_trait]
impl Deleter for LocalDeleter {
    fn helper_table(&self) -> Option<&TableName> {
        self.through_spark.as_ref()?.helper_table()
    }

    async fn delete(&mut self, folders: &[Location], caller: &dyn Caller) -> Result<(), Error> {
        let (area, mut left) = (self.storage.area.clone(), folders.to_vec());
        let delete = move || {
            left.retain(|folder| contents::delete(&area, folder).is_err());
            left
        };
        match &blocking(caller, delete).await?[..] {
            [] => Ok(()),
            left => self.through_spark(caller).await?.delete(left, caller).await,
        }
    }

    /// This tests the metastore's rights, so the proxy's own are no use.
    async fn make_and_delete(&mut self, folders: &[Location], caller: &dyn Caller) -> Result<(), Error> {
        self.through_spark(caller).await?.make_and_delete(folders, caller).await
    }
}
