//! Lists the folders and files of a scope, and makes sure that overwriting them harms nothing else.

use super::Context;
use crate::error::Failure;
use crate::plan::{Counts, Effects, Files, Folders, Measure, Surroundings, Tallies, Tasks, partition_names};
use crate::spark::{Session, catalog};
use crate::storage::Globs;
use crate::table::{Location, Partition, Table};

/// The scope as it is before the rewrite.
pub(super) struct ScopeFiles<'a> {
    pub partitions: Vec<Partition>,
    pub folders: Folders<'a>,
    pub files: Files,
    pub tasks: Tasks,
    pub surroundings: Surroundings,
}

impl<'a> ScopeFiles<'a> {
    pub async fn of(table: &'a Table, effects: &Effects, cx: Context<'_>) -> Result<Self, Failure> {
        let scope = effects.scope();
        let folders = folders(table, &scope, cx).await?;
        let root = &table.storage.location;
        let mut candidates = Vec::new();
        if table.is_partitioned() {
            let names = catalog::some_partition_names(&cx, &table.name).await?;
            candidates = Surroundings::candidates(table, &folders, names);
        }
        let apart: Vec<_> = candidates.iter().map(|name| root.join(name)).collect();
        let globs =
            Globs::of(folders.cleared().chain(&apart)).and_in(root, &Surroundings::staging_globs(table));
        let listing = cx.storage.list_folders(globs, &cx).await?;
        let files = folders.check_contents(&listing, &apart)?;
        Ok(Self {
            tasks: files.tasks(table, &scope, effects.arrivals()),
            surroundings: Surroundings::read(table, candidates, &listing),
            partitions: scope,
            folders,
            files,
        })
    }

    /// [`Self::of`], with the tallies of the scope's rows and a check of which folders the rows come from.
    pub async fn with_tallies(
        table: &'a Table,
        effects: &Effects,
        cx: Context<'_>,
    ) -> Result<(Self, Tallies), Failure> {
        let scope = effects.scope();
        let query = |tasks| match partition_names::can_differ(table) {
            true => Measure::by_folder_query(table, &scope, tasks),
            false => Measure::query(table, &[Measure::scope(table, &scope)], tasks),
        };
        let (mut rows, scope_files) = if Tasks::need_limit(table, &scope) {
            let scope_files = Self::of(table, effects, cx).await?;
            (cx.run(&query(scope_files.tasks)).await?, scope_files)
        } else {
            cx.run_beside(&query(Tasks::Many), Self::of(table, effects, cx)).await?
        };
        if partition_names::can_differ(table) {
            match partition_names::came_from_cache(&rows) {
                true => check_names(table, cx).await?,
                false => partition_names::check_folders(&scope_files.folders, table, &rows)?,
            }
            rows.iter_mut().for_each(|with_folder| drop(with_folder.pop()));
        }
        let [tallies] = Measure::read(&rows)?;
        scope_files.files.check_cover(table, tallies.partitions())?;
        Ok((scope_files, tallies))
    }

    /// Call it once the stage has its files. A mount point or a link can put them in a folder that the commit clears.
    pub async fn check_stage_is_outside(&self, stage: &Location, cx: Context<'_>) -> Result<(), Failure> {
        if !self.folders.are_apart_from(stage) {
            let listing = cx.storage.list_folders(Globs::of(self.folders.cleared()), &cx).await?;
            self.folders.check_contents(&listing, &[])?;
        }
        Ok(())
    }

    pub fn summary(&self, table: &Table, counts: Counts) -> String {
        let extent = if table.is_partitioned() {
            format!("{} partitions", self.partitions.len())
        } else {
            "the table".into()
        };
        format!("{} rows affected; rewriting {extent}, {}", counts.affected(), self.files.volume())
    }
}

async fn check_names(table: &Table, cx: Context<'_>) -> Result<(), Failure> {
    let query = partition_names::names_query(table, &catalog::partition_names(&cx, &table.name).await?);
    Ok(partition_names::check_names(table, &cx.run(&query).await?)?)
}

/// The partitions of `scope` that are registered and have no files, or no folder at all.
pub(super) async fn without_files(
    table: &Table,
    scope: &[Partition],
    cx: Context<'_>,
) -> Result<Vec<Partition>, Failure> {
    let folders = folders(table, scope, cx).await?;
    Ok(folders.without_files(&cx.storage.list_folders(Globs::of(folders.cleared()), &cx).await?))
}

async fn folders<'a>(table: &'a Table, scope: &[Partition], cx: Context<'_>) -> Result<Folders<'a>, Failure> {
    let mut stored = Vec::new();
    for partition in scope {
        let storage = match table.is_partitioned() {
            true => catalog::partition(&cx, &table.name, &partition.clause(table)).await?,
            false => Some(table.storage.clone()),
        };
        stored.push((partition.clone(), storage));
    }
    Ok(Folders::new(table, stored)?)
}
