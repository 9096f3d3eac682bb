//! Finds the moves that lead back to one version, and refuses if the files or the table no longer allow them.

use std::collections::BTreeMap;

use super::border::Border;
use crate::engine::history::undo::{Clash, Key, Tracked, Undo};
use crate::engine::history::{WayBack, records};
use crate::engine::journal::{FolderMoves, Version};
use crate::engine::stage::folders;
use crate::engine::workspace::Target;
use crate::engine::{Context, probe};
use crate::error::Failure;
use crate::sql::Expr;
use crate::storage::{Census, Globs, Listing};
use crate::telemetry::Volume;

/// What a RESTORE replies with.
pub struct Restored {
    /// The files in the table's folder afterwards. `None` if only some partitions were looked at.
    pub table: Option<Volume>,
    pub removed: Volume,
    pub returned: Volume,
    /// Files that were written around the proxy after the restored version, and that stay.
    pub outside_files: u64,
    /// The version that the RESTORE creates.
    pub version: u64,
}

pub(super) struct Restoring<'a> {
    pub way: WayBack<'a>,
    /// Chooses the partitions that go back.
    pub condition: Option<&'a Expr>,
}

impl Restoring<'_> {
    /// Undoes the `later` versions. Also returns those of them that have something to undo, the latest first.
    pub async fn undo(&self, later: &[Version], cx: Context<'_>) -> Result<(Undo, Vec<Version>), Failure> {
        let way = self.way;
        let mut border = match self.condition {
            Some(condition) => Some(Border::new(way.versions.table, condition, cx).await?),
            None => None,
        };
        let mut undo = Undo::default();
        let mut undone = Vec::new();
        for versions in later.rchunks(records::AT_ONCE) {
            let mut records = way.moves(versions, cx).await?;
            if let Some(border) = &mut border {
                border.narrow(&mut records, cx).await?;
            }
            for (version, record) in
                records.into_iter().filter(|(_, it)| border.is_none() || !it.folders.is_empty())
            {
                way.undo(&mut undo, version, record)?;
                undone.push(version.clone());
            }
        }
        match border.and_then(|border| border.objection()) {
            Some(objection) => Err(way.refusal(objection)),
            None => Ok((undo, undone)),
        }
    }

    /// Fails unless each file is as the proxy left it, and the name of each returning file is free.
    pub async fn check_files(&self, undo: &Undo, cx: Context<'_>) -> Result<Listing, Failure> {
        let all = || undo.leaving.iter().chain(&undo.staying).chain(&undo.returning);
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        all().for_each(|(key, file)| {
            wanted.entry(self.way.place(key, file)).or_default().push(key.1.as_str())
        });
        undo.returning.keys().for_each(|(folder, name)| wanted.entry(folder.clone()).or_default().push(name));
        let listing = cx.storage.list_files(&Vec::from_iter(wanted), &cx).await?;
        all().try_for_each(|(key, file)| self.way.check_file(key, file, &listing, cx))?;
        if let Some(key) = undo.returning.keys().find(|(folder, name)| listing.get(folder, name).is_some()) {
            return Err(self.way.clash(Clash::NameTaken(key.clone())));
        }
        let returning = Vec::from_iter(undo.returning.keys());
        let glob = |globs: Globs, (folder, name): &&Key| globs.and_files(folder, &[name]);
        match cx.which_exist(&returning, glob, 1).await?.pop() {
            Some((folder, name)) => Err(self.way.refusal(format!(
                "an empty file has the name of one of its files. Delete {} once nobody is writing to it",
                folder.join(name)
            ))),
            None => Ok(listing),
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
        let table = self.way.versions.table;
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
                return Err(self.way.refusal(format!(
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
        let root = &self.way.versions.table.storage.location;
        let census = match self.condition {
            None => cx.storage.census(root, since, &cx).await?,
            Some(_) => {
                let folders = undo
                    .partition_of
                    .keys()
                    .filter(|it| root.contains(it))
                    .map(|it| (it.clone(), Vec::new()));
                let touched = cx.storage.list_files(&Vec::from_iter(folders), &cx).await?;
                Census {
                    newer: touched.iter().filter(|(.., it)| it.modified > since).count() as u64,
                    ..Census::default()
                }
            }
        };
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
            table: self.condition.is_none().then(|| census.all.without(removed).and(returned)),
            removed,
            returned,
            outside_files: census.newer.saturating_sub(own) + once_kept,
            version: self.way.versions.history.latest() + 1,
        })
    }
}
