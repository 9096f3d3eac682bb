//! Moves files for one attempt at a commit, inside the table's area and before the deadline.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;

use super::file_system::{Moved, OwnedMove, change_all};
use super::files::Files;
use crate::spark::Error;
use crate::storage::{Caller, Deadline, Move, Mover};
use crate::table::Location;

pub struct DirectMover {
    files: Arc<Files>,
    gate: Location,
}

impl DirectMover {
    pub async fn open(files: Arc<Files>, gate: Location, caller: &dyn Caller) -> Result<Self, Error> {
        let owned = gate.clone();
        let open = |files: Arc<Files>| async move {
            files.area.check(&owned)?;
            files.system.open_gate(&owned).await
        };
        files.call(caller, open).await?.map_err(|error| Error::of_files(&format!("make {gate}"), &error))?;
        Ok(Self { files, gate })
    }
}

#[async_trait]
impl Mover for DirectMover {
    /// `objection_to_moves` has done all that can be done beforehand.
    async fn rehearse(&mut self, _: &[&Location], _: &dyn Caller) -> Result<(), Error> {
        Ok(())
    }

    async fn move_files(
        &mut self,
        moves: &[Move<'_>],
        deadline: Deadline<'_>,
        caller: &dyn Caller,
    ) -> Result<bool, Error> {
        let own = |it: &Move<'_>| OwnedMove {
            from: it.from.clone(),
            names: it.names.iter().map(|&name| name.into()).collect(),
            to: it.to.clone(),
            is_name_taken: it.is_name_taken,
            is_leaving: !self.files.area.is_in_table(it.to),
        };
        let (owned, gate) = (Vec::from_iter(moves.iter().map(own)), self.gate.clone());
        let deadline = deadline.await?.into_std();
        let move_all = |files: Arc<Files>| async move {
            let Files { system, area, .. } = &*files;
            owned.iter().try_for_each(|it| area.check(&it.from).and(area.check(&it.to)))?;
            if change_all(Vec::from_iter(owned.iter().map(|it| system.prepare_move(&gate, it))))
                .await?
                .contains(&false)
            {
                return Ok(vec![Moved::Stopped]);
            }
            change_all(Vec::from_iter(owned.iter().map(|it| system.move_files(area, &gate, it, deadline))))
                .await
        };
        let moved = self.files.call(caller, move_all).await?;
        let moved = moved.map_err(|error| Error::of_files("move files", &error))?;
        match moved.contains(&Moved::Stopped) {
            true if Instant::now() >= deadline => Err(Error::Unanswered("a move did not end in time".into())),
            true => Err(Error::Overtaken),
            false => Ok(!moved.contains(&Moved::Nothing)),
        }
    }
}
