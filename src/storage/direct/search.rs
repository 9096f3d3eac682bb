//! Finds every file of the table's area, also in the trash, in snapshots and among old versions.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;

use super::file_system::{Entry, FileSystem, Wanted, check_count, push};
use super::files::Files;
use crate::format::file_names::DIGITS_OF_TRASH_TIME;
use crate::storage::search::Finder;
use crate::storage::{FoundFile, Search, Shelf};
use crate::table::Location;

const ALL: Wanted<'static> = Wanted { start: "", has: &|_| true };

/// A folder or file on a `shelf`, which stands for `origin`.
#[derive(Clone)]
struct Spot {
    shelf: Shelf,
    at: Location,
    origin: Location,
}

impl Spot {
    fn in_place(folder: &Location) -> Self {
        Self { shelf: Shelf::Folder, at: folder.clone(), origin: folder.clone() }
    }

    fn join(&self, name: &str) -> Self {
        Self { shelf: self.shelf, at: self.at.join(name), origin: self.origin.join(name) }
    }
}

#[async_trait]
impl Finder for Arc<dyn FileSystem> {
    async fn read(&self, found: &FoundFile, start: u64, length: u64) -> io::Result<Vec<u8>> {
        match &found.version {
            Some(version) => self.read_version(&found.file, version, start, length).await,
            None => FileSystem::read(&**self, &found.file, start, length).await,
        }
    }
}

impl Files {
    fn finder(&self) -> Arc<dyn Finder> {
        Arc::new(self.system.clone())
    }

    /// Fails only if there are too many files.
    pub async fn search(&self) -> io::Result<Search> {
        let mut search = Search { shelves: self.system.shelves().into(), ..Search::default() };
        let work_root = &self.area.work_root;
        let prefixes = &self.area.own_prefixes;
        let is_own = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let mut starts = Vec::new();
        if let Some(table) = &self.area.table {
            let mut spots = self.shelved(table, &mut search).await;
            spots.push(Spot::in_place(table));
            starts.extend(spots.into_iter().map(|spot| (spot, Entry::Folder)));
            self.add_versions(table, "", &mut search).await?;
        }
        if !prefixes.is_empty() {
            let mut spots = self.shelved(work_root, &mut search).await;
            spots.extend(self.snapshots_of(work_root, &mut search).await);
            for spot in spots.into_iter().chain([Spot::in_place(work_root)]) {
                starts.extend(self.entries(&spot, Wanted { start: "", has: &is_own }, &mut search).await);
            }
        }
        for prefix in prefixes {
            self.add_versions(work_root, prefix, &mut search).await?;
        }
        while let Some((spot, entry)) = starts.pop() {
            check_count(starts.len())?;
            if let Entry::File(status) = entry {
                let Spot { shelf, at: file, origin } = spot;
                let system = Some(self.finder());
                push(&mut search.files, FoundFile { shelf, file, version: None, origin, status, system })?;
                continue;
            } else if spot.shelf == Shelf::Folder {
                let snapshots = self.snapshots_of(&spot.at, &mut search).await;
                starts.extend(snapshots.into_iter().map(|spot| (spot, Entry::Folder)));
            }
            starts.extend(self.entries(&spot, ALL, &mut search).await);
        }
        Ok(search)
    }

    /// Where `folder` shows in the trash, and in the snapshots of the folders above it.
    async fn shelved(&self, folder: &Location, search: &mut Search) -> Vec<Spot> {
        let mut spots = Vec::new();
        for above in std::iter::successors(folder.parent(), Location::parent) {
            let below = &folder.path()[above.path().len() + 1..];
            spots.extend(self.snapshots_of(&above, search).await.iter().map(|spot| spot.join(below)));
        }
        let top = folder.with_path("");
        let mut trashed = Vec::new();
        for trash in noted(self.system.trashes(folder).await, Shelf::Trash, &top, search) {
            let periods = self
                .entries(&Spot { shelf: Shelf::Trash, at: trash, origin: top.clone() }, ALL, search)
                .await;
            trashed.extend(periods.into_iter().map(|(spot, _)| spot.at));
        }
        for level in folder.path().split('/').skip(1) {
            let is_it = |name: &str| name.strip_prefix(level).is_some_and(is_time_or_nothing);
            for at in std::mem::take(&mut trashed) {
                let spot = Spot { shelf: Shelf::Trash, at, origin: top.clone() };
                let found = self.entries(&spot, Wanted { start: level, has: &is_it }, search).await;
                trashed.extend(found.into_iter().map(|(spot, _)| spot.at));
            }
        }
        spots.extend(trashed.into_iter().map(|at| Spot { shelf: Shelf::Trash, at, origin: folder.clone() }));
        spots
    }

    async fn snapshots_of(&self, folder: &Location, search: &mut Search) -> Vec<Spot> {
        let snapshots = noted(self.system.snapshots(folder).await, Shelf::Snapshot, folder, search);
        snapshots.into_iter().map(|at| Spot { shelf: Shelf::Snapshot, at, origin: folder.clone() }).collect()
    }

    async fn entries(&self, spot: &Spot, wanted: Wanted<'_>, search: &mut Search) -> Vec<(Spot, Entry)> {
        let children = noted(self.system.children(&spot.at, wanted).await, spot.shelf, &spot.at, search);
        children.into_iter().map(|(name, entry)| (spot.join(&name), entry)).collect()
    }

    async fn add_versions(&self, folder: &Location, start: &str, search: &mut Search) -> io::Result<()> {
        for (file, id, status) in
            noted(self.system.old_versions(folder, start).await, Shelf::Version, folder, search)
        {
            let found = FoundFile {
                shelf: Shelf::Version,
                origin: file.clone(),
                file,
                version: Some(id),
                status,
                system: Some(self.finder()),
            };
            push(&mut search.files, found)?;
        }
        Ok(())
    }
}

fn noted<T>(listed: io::Result<Vec<T>>, shelf: Shelf, folder: &Location, search: &mut Search) -> Vec<T> {
    listed
        .inspect_err(|error| search.unseen.push((shelf, folder.clone(), error.to_string())))
        .unwrap_or_default()
}

fn is_time_or_nothing(text: &str) -> bool {
    matches!(text.len(), 0 | DIGITS_OF_TRASH_TIME) && text.bytes().all(|it| it.is_ascii_digit())
}
