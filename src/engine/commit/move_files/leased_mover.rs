//! Moves files only while the commit's lease says that this committer may.

use crate::engine::commit::CommitLease;
use crate::engine::journal::WorkFolder;
use crate::engine::{Context, new_id};
use crate::spark::Error;
use crate::storage::{Move, Mover};
use crate::table::Location;

pub(super) struct LeasedMover<'l, 'a> {
    pub lease: &'l mut CommitLease<'a>,
    /// `None` in recovery, which opens a mover only when it first has a file to move.
    pub mover: Option<Box<dyn Mover>>,
    pub work: WorkFolder,
}

impl<'a> LeasedMover<'_, 'a> {
    /// Moves files that nobody needs into the work folder, so that they are deleted with it.
    pub async fn discard(&mut self, from: &Location, names: &[&str], cx: Context<'_>) -> Result<(), Error> {
        let to = &self.work.surplus(&new_id());
        self.send(&[Move { from, names, to, is_name_taken: false }], cx).await.map(drop)
    }

    /// Returns whether each move has found any of its files. Only a listing shows what has moved.
    pub async fn send(&mut self, moves: &[Move<'_>], cx: Context<'_>) -> Result<bool, Error> {
        let (mover, lease) = self.open(cx).await?;
        mover.move_files(moves, Box::pin(lease.next_deadline(cx)), &cx).await
    }

    /// Opens the mover unless it is open. Do this before recording a move that it might not be allowed to make.
    pub async fn open(
        &mut self,
        cx: Context<'_>,
    ) -> Result<(&mut Box<dyn Mover>, &mut CommitLease<'a>), Error> {
        let mover = match self.mover.take() {
            Some(mover) => mover,
            None => {
                let locked = self.lease.locked;
                let committer = &self.lease.current.committer;
                let helper = locked.helper(locked.name.load_target(committer), cx);
                cx.storage.open_mover(helper, &self.work.mover_folders(committer), &cx).await?
            }
        };
        Ok((self.mover.insert(mover), self.lease))
    }

    /// Gets ready for a move to `folder` while `others` run. The table's readers wait for both, so the overlap shortens
    /// their wait.
    pub async fn prepare_during<T: Send, E: From<Error> + Send>(
        &mut self,
        folder: Option<&Location>,
        others: impl Future<Output = Result<T, E>> + Send,
        cx: Context<'_>,
    ) -> Result<T, E> {
        let (Some(mover), Some(folder)) = (&mut self.mover, folder) else { return others.await };
        let mut outcome = Err(Error::Stopped.into());
        mover.prepare_for(folder, Box::pin(async { outcome = others.await }), &cx).await?;
        outcome
    }
}
