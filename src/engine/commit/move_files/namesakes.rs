//! Deals with a file name that exists both in the table and outside it. The *namesake* is a copy that was cut off, or
//! another writer's file: Hive's loaders take the first free name, such as `000000_0`, which may be the name of an old
//! file that has just left.

use super::MoveFiles;
use super::leased_mover::LeasedMover;
use super::remaining::{Direction, Double, NAME_TAKEN, Namesake, OldFile};
use super::rounds::Setback;
use crate::engine::Context;
use crate::engine::journal::{Returning, stored};
use crate::error::Failure;
use crate::plan::moves;
use crate::spark::Error;
use crate::storage::{Globs, Move, MoveKind};
use crate::table::Location;

/// Each name that is tried costs a statement.
const MAX_COPY_NUMBER: u32 = 10_000;

impl MoveFiles<'_> {
    /// Notes each namesake as another writer's new file, which stays. Fails on a namesake that starts with all the
    /// bytes of the old file: it may be the old file, copied and then appended to, and its rows would be there twice.
    /// Between two local disks a rename is a copy too.
    pub(super) async fn identify(
        &mut self,
        namesakes: Vec<Namesake>,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let capabilities = cx.storage.capabilities(&self.table.storage.location);
        for Namesake { old, if_longer } in namesakes {
            if let Some(([inside, outside], bytes)) = if_longer
                && capabilities.move_kind != MoveKind::Rename
                && (bytes > capabilities.max_compared_bytes
                    || cx.storage.start_alike([&inside, &outside], bytes, &cx).await?)
            {
                return Err(Failure::unrecoverable(NAME_TAKEN));
            }
            self.foreign.insert(old);
        }
        Ok(())
    }

    /// Finds empty namesakes, which no listing shows. Call it before any old file is sent back: until then, an empty
    /// file of an old name can only be another writer's.
    pub(super) async fn find_empty_namesakes(&mut self, cx: Context<'_>) -> Result<(), Error> {
        let has_left = |(entry, name): &OldFile| {
            let moves = &self.folders[*entry];
            self.listing.get(&moves.folder, name).is_none()
                && self.listing.get(&self.work.replaced_folder(moves.replaced_folder), name).is_some()
        };
        let all = self
            .folders
            .iter()
            .enumerate()
            .flat_map(|(entry, it)| it.old.iter().map(move |(name, _)| (entry, name.clone())));
        let left = Vec::from_iter(all.filter(has_left));
        let glob =
            |globs: Globs, (entry, name): &OldFile| globs.and_files(&self.folders[*entry].folder, &[name]);
        let taken = cx.which_exist(&left, glob, usize::MAX).await?;
        self.foreign.extend(taken.into_iter().cloned());
        Ok(())
    }

    /// When an operator undoes a RESTORE: discards the empty files that have the names of new files. They would stop
    /// the history's files from coming back later. Call it before turning back, since a recovery may finish the undo,
    /// and only an operator can say that nobody is writing these files.
    pub(super) async fn remove_cut_off_copies(
        &self,
        mover: &mut LeasedMover<'_, '_>,
        cx: Context<'_>,
    ) -> Result<(), Error> {
        if !self.work.has_kept_files_as_new() {
            return Ok(());
        }
        let new =
            self.folders.iter().flat_map(|it| it.new.iter().map(|(name, _)| (&it.folder, name.as_str())));
        let unlisted = Vec::from_iter(new.filter(|(folder, name)| {
            cx.storage.capabilities(folder).has_folders && self.listing.get(folder, name).is_none()
        }));
        let glob = |globs: Globs, &(folder, name): &(&Location, &str)| globs.and_files(folder, &[name]);
        for (folder, name) in cx.which_exist(&unlisted, glob, usize::MAX).await? {
            mover.discard(folder, &[name], cx).await?;
        }
        Ok(())
    }

    /// Discards the surplus copy of each file that is on both sides. Two files of the same name and size count as
    /// copies if they are too large to compare.
    pub(super) async fn remove_surplus(
        &mut self,
        doubles: Vec<Double>,
        mover: &mut LeasedMover<'_, '_>,
        cx: Context<'_>,
    ) -> Result<(), Setback> {
        cx.note(format!("{} files are on both sides; comparing them", doubles.len()));
        for Double { kept, surplus, surplus_bytes, is_same_size, old } in doubles {
            let is_copy = (is_same_size && surplus_bytes > cx.storage.capabilities(&kept).max_compared_bytes)
                || cx.storage.start_alike([&kept, &surplus], surplus_bytes, &cx).await?;
            if is_copy {
                mover.discard(&surplus.parent().unwrap_or_default(), &[surplus.name()], cx).await?;
            } else if let Some(old) = old.filter(|_| self.direction == Direction::Back) {
                self.returning.take_if(|it| (it.entry, &it.name) == (old.0, &old.1));
                self.foreign.insert(old);
            } else {
                return Err(Setback::last(Failure::unrecoverable(NAME_TAKEN)));
            }
        }
        Ok(())
    }

    /// Moves back an old file whose name another writer has taken. The mover gives it the first free name, such as
    /// `000000_0_copy_1`. The new name is recorded first, so that recovery recognises the file.
    pub(super) async fn return_displaced(
        &mut self,
        (entry, name): OldFile,
        mover: &mut LeasedMover<'_, '_>,
        cx: Context<'_>,
    ) -> Result<(), Setback> {
        let folder = self.folders[entry].folder.clone();
        if !cx.storage.capabilities(&folder).can_move_beside_namesake {
            return Err(Setback::last(Failure::unrecoverable(NAME_TAKEN)));
        }
        let replaced = self.work.replaced_folder(self.folders[entry].replaced_folder);
        let new_name = free_name(&folder, &name, cx).await?;
        let returning = Returning { entry, name: name.clone(), new_name };
        mover.open(cx).await?;
        mover.lease.locked.mark_stage(&stored::returning(&self.id, &returning), cx).await?;
        cx.note("another writer has taken the name of an old file, which goes back under a new one");
        self.foreign.insert((entry, name.clone()));
        self.returning = Some(returning);
        let file = Move { from: &replaced, names: &[&name], to: &folder, is_name_taken: true };
        Ok(mover.send(&[file], cx).await.map(drop)?)
    }
}

async fn free_name(folder: &Location, name: &str, cx: Context<'_>) -> Result<String, Setback> {
    for candidate in (0..=MAX_COPY_NUMBER).map(|number| moves::copy_name(name, number)) {
        if !cx.storage.any_exists(Globs::of_files(folder, &[&candidate]), &cx).await? {
            return Ok(candidate);
        }
    }
    Err(Setback::last(Failure::unrecoverable(NAME_TAKEN)))
}
