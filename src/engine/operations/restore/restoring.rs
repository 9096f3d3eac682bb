//! Finds the moves that lead back to one version, and refuses if the files or the table no longer allow them.

use std::collections::{BTreeMap, BTreeSet};

use super::undo::{Clash, Key, Tracked, Undo};
use crate::engine::history::records;
use crate::engine::journal::{FolderMoves, History, Version};
use crate::engine::probe::touched_files::MAX_FILES;
use crate::engine::stage::folders;
use crate::engine::workspace::Target;
use crate::engine::{Context, probe};
use crate::error::{Failure, Rejection, SqlState};
use crate::plan;
use crate::storage::{Globs, Listing};
use crate::table::{Location, Table};
use crate::telemetry::Volume;

/// The records of all undone versions are held in memory at once.
const MAX_VERSIONS: u64 = 100_000;

/// What a RESTORE replies with.
pub struct Restored {
    /// The files in the table's folder afterwards.
    pub table: Volume,
    pub removed: Volume,
    pub returned: Volume,
    /// Files that were written around the proxy after the restored version, and that stay.
    pub outside_files: u64,
    /// The version that the RESTORE creates.
    pub version: u64,
}

pub(super) struct Restoring<'a> {
    pub table: &'a Table,
    pub history: &'a History,
    pub number: u64,
}

impl Restoring<'_> {
    fn refusal(&self, reason: impl std::fmt::Display) -> Failure {
        Rejection::unsupported(format!(
            "Version {} of {} cannot be restored: {reason}.",
            self.number, self.table.name
        ))
        .into()
    }

    fn clash(&self, clash: Clash) -> Failure {
        self.refusal(match clash {
            Clash::Changed((folder, name)) => {
                format!("the file {} was changed around the proxy", folder.join(&name))
            }
            Clash::NameTaken((folder, name)) => {
                format!("the name {} is taken by another file", folder.join(&name))
            }
        })
    }

    /// Also returns the record of the restored version.
    pub async fn undo(&self, cx: Context<'_>) -> Result<(Version, Undo), Failure> {
        let Self { table, history, number } = self;
        let mut undo = Undo::default();
        let too_much = |what| {
            Rejection::new(
                SqlState::LimitExceeded,
                format!("A RESTORE takes at most {what}. Choose a later version."),
            )
        };
        let count = history.latest() - number;
        if count > MAX_VERSIONS {
            return Err(too_much(format!("{MAX_VERSIONS} versions")).into());
        }
        let versions = records::read(history, *number..=history.latest(), cx).await?;
        let Some((first, later)) = versions.split_first().filter(|(_, later)| later.len() as u64 == count)
        else {
            return Err(self.refusal("the record of that version or a later one is gone"));
        };
        let shapes = BTreeSet::from_iter(versions.iter().map(|version| &version.shape));
        if !shapes.into_iter().all(|(columns, hash)| plan::history::shape(table, *columns) == *hash) {
            return Err(self.refusal(
                "its files no longer fit the table, whose columns, format or options have changed",
            ));
        }
        for versions in later.rchunks(records::AT_ONCE) {
            let lists = records::read_moves(history, table, versions, cx).await?;
            for (version, list) in versions.iter().zip(lists).rev() {
                let list = list.ok_or_else(|| {
                    self.refusal(format!(
                        "the list of the files of version {} is gone or damaged",
                        version.number
                    ))
                })?;
                undo.add(version, list).map_err(|clash| self.clash(clash))?;
                if undo.files() > 2 * MAX_FILES {
                    return Err(too_much(format!("{} files", 2 * MAX_FILES)).into());
                }
            }
        }
        Ok((first.clone(), undo))
    }

    /// Where `file` is now.
    fn place(&self, (folder, _): &Key, file: &Tracked) -> Location {
        file.kept_in.as_ref().map_or(folder.clone(), |below| self.history.folder.0.join(below))
    }

    /// Fails unless each file is as the proxy left it, and the name of each returning file is free.
    pub async fn check_files(&self, undo: &Undo, cx: Context<'_>) -> Result<Listing, Failure> {
        let all = || undo.leaving.iter().chain(&undo.staying).chain(&undo.returning);
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        all().for_each(|(key, file)| wanted.entry(self.place(key, file)).or_default().push(key.1.as_str()));
        undo.returning.keys().for_each(|(folder, name)| wanted.entry(folder.clone()).or_default().push(name));
        let listing = cx.storage.list_files(&Vec::from_iter(wanted), &cx).await?;
        for (key @ (_, name), file) in all() {
            let place = self.place(key, file);
            let status = listing
                .get(&place, name)
                .ok_or_else(|| self.refusal(format!("the file {} is gone", place.join(name))))?;
            // An object store may give a file's time in seconds at first, and in milliseconds later.
            let slack = if cx.storage.capabilities(&place).has_exact_times { 0 } else { 999 };
            if status.bytes != file.bytes
                || status.modified.saturating_sub(slack) > file.newest.max(self.history.moved_back)
            {
                return Err(self.clash(Clash::Changed((place, name.clone()))));
            }
        }
        if let Some(key) = undo.returning.keys().find(|(folder, name)| listing.get(folder, name).is_some()) {
            return Err(self.clash(Clash::NameTaken(key.clone())));
        }
        let names = undo
            .returning
            .keys()
            .fold(Globs::default(), |globs, (folder, name)| globs.and_files(folder, &[name]));
        match cx.storage.any_exists(names, &cx).await? {
            true => Err(self.refusal("an empty file has the name of one of its files")),
            false => Ok(listing),
        }
    }

    /// One entry for each pair of a table folder and a history folder that it gets files from, in partition order.
    pub async fn folders(
        &self,
        target: &Target,
        undo: &Undo,
        listing: &Listing,
        cx: Context<'_>,
    ) -> Result<Vec<FolderMoves>, Failure> {
        let table = self.table;
        let mut by_source = BTreeMap::new();
        for ((folder, name), file) in undo.leaving.iter().chain(&undo.returning) {
            let values = undo.partition_of.get(folder).cloned().unwrap_or_default();
            let moves =
                by_source.entry((values.clone(), folder, &file.kept_in)).or_insert_with(|| FolderMoves {
                    stays: undo.existed.get(&values) == Some(&true),
                    values,
                    folder: folder.clone(),
                    staged_in: file.kept_in.clone().unwrap_or_default(),
                    ..FolderMoves::default()
                });
            match file.kept_in {
                Some(_) => moves.new.push((name.clone(), file.bytes)),
                None => moves.old.extend(listing.get(folder, name).map(|status| (name.clone(), status))),
            }
        }
        let mut all = Vec::from_iter(by_source.into_values());
        let mut scope = Vec::from_iter(all.iter().map(|moves| moves.values.clone()));
        scope.dedup();
        probe::check_scope(scope.len())?;
        let registered = folders::of(target, Vec::new(), &scope, cx).await?;
        for (same, now) in all.chunk_by_mut(|a, b| a.values == b.values).zip(registered) {
            let is_read = |moves: &FolderMoves| match now.is_new {
                true => {
                    moves.folder == same[0].folder
                        && now.values.default_folders(table).contains(&moves.folder)
                }
                false => now.folder.contains(&moves.folder),
            };
            if now.values != same[0].values || !same.iter().all(is_read) {
                return Err(self.refusal(format!(
                    "{} no longer lies in {}",
                    now.values.label(table),
                    same[0].folder
                )));
            }
            let gets_files = same.iter().any(|moves| !moves.new.is_empty());
            same.iter_mut().for_each(|moves| moves.stays |= gets_files);
            same[0].is_new = now.is_new && gets_files;
        }
        Ok(all)
    }

    /// A file that is newer than `since`, and that no later version has written, was written around the proxy.
    pub async fn reply(
        &self,
        undo: &Undo,
        listing: &Listing,
        since: i64,
        cx: Context<'_>,
    ) -> Result<Restored, Failure> {
        let root = &self.table.storage.location;
        let census = cx.storage.census(root, since, &cx).await?;
        let volume = |files: &BTreeMap<Key, Tracked>| Volume::of(files.values().map(|file| file.bytes));
        let looks_new = |(folder, name): &&Key| {
            root.contains(folder) && listing.get(folder, name).is_some_and(|it| it.modified > since)
        };
        let own = undo.leaving.keys().chain(undo.staying.keys()).filter(looks_new).count() as u64;
        let once_kept =
            undo.returning.values().chain(undo.staying.values()).filter(|file| file.written > since).count()
                as u64;
        let (removed, returned) = (volume(&undo.leaving), volume(&undo.returning));
        Ok(Restored {
            table: census.all.without(removed).and(returned),
            removed,
            returned,
            outside_files: census.newer.saturating_sub(own) + once_kept,
            version: self.history.latest() + 1,
        })
    }
}
