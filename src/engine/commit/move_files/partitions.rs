//! Registers the partitions that a commit makes, and drops those that it leaves without files.

use std::collections::BTreeSet;

use super::MoveFiles;
use super::survey::Direction;
use crate::engine::Context;
use crate::engine::journal::FolderMoves;
use crate::error::Failure;
use crate::plan::{moves, overwrite};
use crate::spark::listing::Globs;
use crate::spark::{Error, Session, catalog};
use crate::table::Location;

const PARTITIONS_PER_STATEMENT: usize = 100;
/// Where Spark's running jobs keep their files. They do not register again a partition that existed when they began.
const RUNNING_JOBS: [&str; 3] = ["_temporary", ".spark-staging-*", "__magic*"];
/// Below a managed table's partition: the folder that its DROP deletes instead.
const STAND_IN: &str = "_dropped";

impl MoveFiles<'_> {
    /// A manifest is not trusted to name other folders than the table's own.
    pub(super) async fn check_folders_are_the_tables(&self, cx: Context<'_>) -> Result<(), Failure> {
        for moves in self.folders.iter().filter(|moves| !self.table.storage.location.contains(&moves.folder))
        {
            let registered = if self.table.is_partitioned() { self.location(moves, cx).await? } else { None };
            if !self.authority.is_operators() && !registered.is_some_and(|it| it.contains(&moves.folder)) {
                return Err(Failure::unrecoverable(
                    "its list of moves names a folder that is not, or no longer, the table's.",
                ));
            }
        }
        Ok(())
    }

    /// Returns false if somebody has registered one of them in another folder, where its rows would not be read.
    pub(super) async fn register_partitions(&self, cx: Context<'_>) -> Result<bool, Error> {
        let new: Vec<_> = self.folders.iter().filter(|moves| moves.is_new).collect();
        for batch in new.chunks(PARTITIONS_PER_STATEMENT) {
            match self.add(batch, cx).await {
                Err(error) if error.is_refusal() && !error.is_denied() => {}
                added => {
                    added?;
                    continue;
                }
            }
            let mut missing = Vec::new();
            for &moves in batch {
                match self.location(moves, cx).await? {
                    Some(folder) if !is_own(moves, &folder) => return Ok(false),
                    Some(_) => {}
                    None => missing.push(moves),
                }
            }
            self.add(&missing, cx).await?;
        }
        Ok(true)
    }

    /// Deletes nothing. Fails only if it may have left another writer's file where no partition reads it.
    pub(super) async fn drop_empty_partitions(&self, cx: Context<'_>) -> Result<(), Error> {
        let table = self.table;
        let may_be_empty = |moves: &&FolderMoves| match self.direction {
            Direction::Forward if moves.stays => false,
            // An earlier attempt may have gone the other way, and dropped a partition that now has its files back.
            _ if self.is_resumed => moves.new.is_empty() || moves.is_new,
            Direction::Forward => moves.new.is_empty(),
            Direction::Back => moves.is_new,
        };
        // One with a location of its own stays, or that would be forgotten.
        let is_default = |moves: &&FolderMoves| {
            table.is_partitioned() && moves.values.default_folders(table).contains(&moves.folder)
        };
        let candidates: Vec<_> = self.folders.iter().filter(may_be_empty).filter(is_default).collect();
        // After an undo, those that the table had before are registered, with files or without.
        let new = BTreeSet::from_iter(self.folders.iter().filter(|it| it.is_new).map(|it| &it.values));
        let returns = |moves: &FolderMoves| self.direction == Direction::Back && !new.contains(&moves.values);
        let (mut touched, to_drop) =
            (Vec::new(), candidates.iter().copied().filter(|it| !returns(it)).collect());
        let dropped = self.drop_each(to_drop, &mut touched, cx).await;
        if let Err(error) = &dropped {
            cx.note(format!("emptied partitions stay registered. {}", error.for_log()));
        }
        let touched = if self.is_resumed { candidates } else { touched };
        let still_empty = self.without_files(touched.clone(), cx).await?;
        for moves in touched {
            let has_files = !still_empty.iter().any(|empty| empty.folder == moves.folder);
            if has_files || dropped.is_err() || self.is_resumed {
                match self.location(moves, cx).await? {
                    Some(folder) if folder.is(&moves.folder.join(STAND_IN)) => {
                        drop(cx.run(&moves::point_partition(table, &moves.values, &moves.folder)).await?)
                    }
                    None if has_files || returns(moves) => self.add(&[moves], cx).await?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Adds each partition to `touched` before it changes it.
    async fn drop_each<'m>(
        &self,
        candidates: Vec<&'m FolderMoves>,
        touched: &mut Vec<&'m FolderMoves>,
        cx: Context<'_>,
    ) -> Result<(), Error> {
        let (table, mut empty) = (self.table, self.without_files(candidates, cx).await?);
        if empty.is_empty()
            || cx.lister().any_exists(Globs::default().and_in(&table.storage.location, &RUNNING_JOBS)).await?
        {
            return Ok(());
        }
        if !empty.iter().all(|moves| moves.values.is_literal()) {
            let names = catalog::partition_names(&cx, &table.name).await?;
            empty.retain(|moves| moves.values.is_literal() || moves.values.is_alone_among(table, &names));
        }
        for moves in empty {
            let stand_in = moves.folder.join(STAND_IN);
            // The partition of that name may be another than the one that was emptied.
            if self.location(moves, cx).await?.is_some_and(|folder| is_own(moves, &folder)) {
                touched.push(moves);
                if !table.is_external {
                    cx.run(&moves::point_partition(table, &moves.values, &stand_in)).await?;
                }
                cx.run(&overwrite::drop_partitions(table, std::slice::from_ref(&moves.values))).await?;
            }
        }
        Ok(())
    }

    async fn without_files<'m>(
        &self,
        mut folders: Vec<&'m FolderMoves>,
        cx: Context<'_>,
    ) -> Result<Vec<&'m FolderMoves>, Error> {
        let listing = cx.lister().contents(Globs::of(folders.iter().map(|moves| &moves.folder))).await?;
        folders.retain(|moves| !listing.iter().any(|(folder, _)| moves.folder.contains(folder)));
        Ok(folders)
    }

    async fn location(&self, moves: &FolderMoves, cx: Context<'_>) -> Result<Option<Location>, Error> {
        let storage = catalog::partition(&cx, &self.table.name, &moves.values.clause(self.table)).await?;
        Ok(storage.map(|storage| storage.location))
    }

    async fn add(&self, folders: &[&FolderMoves], cx: Context<'_>) -> Result<(), Error> {
        if !folders.is_empty() {
            let partitions: Vec<_> = folders.iter().map(|moves| (&moves.values, &moves.folder)).collect();
            cx.run(&moves::add_partitions(self.table, &partitions)).await?;
        }
        Ok(())
    }
}

fn is_own(moves: &FolderMoves, registered: &Location) -> bool {
    registered.is(&moves.folder) || registered.is(&moves.folder.join(STAND_IN))
}
