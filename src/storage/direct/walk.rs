//! Lists a file system, and shows the files that Spark's listing would.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::file_system::{Entry, Wanted, check_count, named, push, try_all};
use super::files::Files;
use crate::format::file_names::is_data;
use crate::storage::{Census, Globs, Listing, Pattern};
use crate::table::{Contents, FileStatus, Location};
use crate::telemetry::Volume;

/// How many folders' listings are held at once.
const FOLDERS_AT_ONCE: usize = 64;

type Found = (Location, Entry);

impl Files {
    pub async fn list_files(&self, wanted: &[(Location, Vec<String>)]) -> io::Result<Listing> {
        wanted.iter().try_for_each(|(folder, _)| self.area.check(folder))?;
        let (whole, by_name): (Vec<_>, Vec<_>) = wanted.iter().partition(|(_, names)| names.is_empty());
        let whole = Vec::from_iter(whole.into_iter().map(|(folder, _)| folder.clone()));
        let mut listing = Listing::from_iter(self.files_at(&whole).await?);
        for some in by_name.chunks(FOLDERS_AT_ONCE) {
            let lists =
                Vec::from_iter(some.iter().map(|(folder, names)| named(&*self.system, folder, names)));
            for ((folder, _), entries) in some.iter().zip(try_all(lists).await?) {
                for (name, entry) in entries {
                    data_file(&name, entry).inspect(|status| listing.insert(&folder.join(&name), *status));
                }
            }
        }
        Ok(listing)
    }

    /// The data files in and below `paths`, sorted by path.
    pub async fn files_at(&self, paths: &[Location]) -> io::Result<Vec<(Location, FileStatus)>> {
        let mut files = Vec::new();
        self.visit(self.existing(paths).await?, &mut |file, status| push(&mut files, (file, status))).await?;
        files.sort_by(|a, b| a.0.cmp(&b.0));
        files.dedup_by(|a, b| a.0 == b.0);
        Ok(files)
    }

    pub async fn list_folders(&self, Globs(mut globs): Globs) -> io::Result<Vec<(Location, Contents)>> {
        let whole = globs.iter().filter(|(_, pattern)| matches!(pattern, Pattern::Whole));
        globs.extend(Vec::from_iter(whole.map(|(folder, _)| (folder.clone(), Pattern::Glob("_*".into())))));
        let matched = BTreeMap::from_iter(self.matching(&globs).await?);
        let starts = matched.iter().filter(|(it, _)| !is_reached_from(&matched, it));
        let starts = Vec::from_iter(starts.map(|(start, entry)| (start.clone(), *entry)));
        let mut folders = BTreeMap::new();
        let mut add = |file: Location, status: FileStatus| {
            check_count(folders.len())?;
            let none = Contents { files: 0, bytes: 0, largest: 0 };
            let all = folders.entry(file.parent().unwrap_or_default()).or_insert(none);
            all.files += 1;
            all.bytes = all.bytes.saturating_add(status.bytes);
            all.largest = all.largest.max(status.bytes);
            Ok(())
        };
        self.visit(starts, &mut add).await?;
        Ok(folders.into_iter().collect())
    }

    pub async fn any_exists(&self, globs: &Globs) -> io::Result<bool> {
        Ok(!self.matching(&globs.0).await?.is_empty())
    }

    pub async fn has_checksum_files(&self, folders: &[Location]) -> io::Result<bool> {
        for folder in folders {
            self.area.check(folder)?;
            if !self.system.children(folder, Wanted { start: ".", has: &is_checksum }).await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub async fn census(&self, folder: Location, since: i64) -> io::Result<Census> {
        let mut census = Census::default();
        let mut add = |_, status: FileStatus| {
            census.all = census.all.and(Volume::of([status.bytes]));
            census.newest = census.newest.max(status.modified);
            census.newer += u64::from(status.modified > since);
            Ok(())
        };
        self.visit(self.existing(&[folder]).await?, &mut add).await?;
        Ok(census)
    }

    /// Asks once for all the `paths` in one folder.
    async fn existing(&self, paths: &[Location]) -> io::Result<Vec<Found>> {
        let mut by_folder = BTreeMap::<_, BTreeSet<_>>::new();
        for path in paths {
            self.area.check(path)?;
            by_folder.entry(path.parent().unwrap_or_default()).or_default().insert(path.name().to_owned());
        }
        let find = async |(folder, names): (Location, BTreeSet<_>)| {
            let entries = named(&*self.system, &folder, &Vec::from_iter(names)).await?;
            Ok(Vec::from_iter(entries.into_iter().map(|(name, entry)| (folder.join(&name), entry))))
        };
        Ok(try_all(Vec::from_iter(by_folder.into_iter().map(find))).await?.concat())
    }

    async fn matching(&self, globs: &[(Location, Pattern)]) -> io::Result<Vec<Found>> {
        let mut paths = Vec::new();
        let mut expanded = Vec::new();
        for (folder, pattern) in globs {
            match pattern {
                Pattern::Whole => paths.push(folder.clone()),
                Pattern::Name(name) => paths.push(folder.join(name)),
                Pattern::Glob(glob) => expanded.push(self.expand(folder, glob)),
            }
        }
        let mut found = self.existing(&paths).await?;
        try_all(expanded).await?.into_iter().flatten().try_for_each(|one| push(&mut found, one))?;
        Ok(found)
    }

    /// On a local disk, Hadoop's globs never match a checksum file.
    async fn expand(&self, folder: &Location, glob: &str) -> io::Result<Vec<Found>> {
        self.area.check_to_list(folder)?;
        let mut found = vec![(folder.clone(), Entry::Folder)];
        for level in glob.split('/') {
            let start = level.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
            let has =
                |name: &str| !(folder.is_local() && is_checksum(name)) && fast_glob::glob_match(level, name);
            let parents = std::mem::take(&mut found).into_iter().filter(|(_, entry)| *entry == Entry::Folder);
            for some in Vec::from_iter(parents.map(|(parent, _)| parent)).chunks(FOLDERS_AT_ONCE) {
                let children = self.children(some, Wanted { start, has: &has }).await?;
                children.into_iter().try_for_each(|child| push(&mut found, child))?;
            }
        }
        Ok(found)
    }

    /// Calls `found` with each data file among and below `starts`.
    async fn visit(
        &self,
        mut starts: Vec<Found>,
        found: &mut (dyn FnMut(Location, FileStatus) -> io::Result<()> + Send),
    ) -> io::Result<()> {
        let mut folders = Vec::new();
        loop {
            for (location, entry) in starts {
                match data_file(location.name(), entry) {
                    Some(status) => found(location, status)?,
                    None if entry == Entry::Folder => push(&mut folders, location)?,
                    None => {}
                }
            }
            if folders.is_empty() {
                return Ok(());
            }
            let next = folders.split_off(folders.len().saturating_sub(FOLDERS_AT_ONCE));
            starts = self.children(&next, Wanted { start: "", has: &is_data }).await?;
        }
    }

    async fn children(&self, folders: &[Location], wanted: Wanted<'_>) -> io::Result<Vec<Found>> {
        let lists = Vec::from_iter(folders.iter().map(|folder| self.system.children(folder, wanted)));
        let mut all = Vec::new();
        for (folder, children) in folders.iter().zip(try_all(lists).await?) {
            children.into_iter().try_for_each(|(name, entry)| push(&mut all, (folder.join(&name), entry)))?;
        }
        Ok(all)
    }
}

/// Whether a visit of another of `starts` comes to `location` too.
fn is_reached_from(starts: &BTreeMap<Location, Entry>, location: &Location) -> bool {
    let up = |it: &Location| it.parent().filter(|_| is_data(it.name()));
    std::iter::successors(up(location), up).any(|above| starts.contains_key(&above))
}

fn data_file(name: &str, entry: Entry) -> Option<FileStatus> {
    match entry {
        Entry::File(status) if status.bytes > 0 && is_data(name) => Some(status),
        _ => None,
    }
}

fn is_checksum(name: &str) -> bool {
    name.starts_with('.') && name.ends_with(".crc")
}
