//! Makes the remaining moves and lists the folders, in rounds, until no move is left. If the new files cannot come in,
//! the old files go back.

use tokio::time::sleep;

use super::MoveFiles;
use super::leased_mover::LeasedMover;
use super::remaining::{Direction, Finding, RemainingMoves};
use crate::engine::Context;
use crate::engine::commit::method::{FRUITLESS_ROUNDS, unless_unavailable};
use crate::engine::commit::{Authority, CommitLease, CommitMethod, Ending};
use crate::engine::journal::stored::signatures::Signed;
use crate::engine::journal::{Lease, stored};
use crate::error::{Failure, FailureKind, Obstacle, SqlState};
use crate::plan::indexes;
use crate::spark::{Error, Reason, catalog};
use crate::telemetry::Step;

/// How one direction ended.
enum Pass {
    Complete,
    Failed(Failure),
}

/// Why a round failed, and whether another round is pointless.
pub(super) struct Setback {
    pub failure: Failure,
    pub is_final: bool,
}

impl Setback {
    pub fn last(failure: Failure) -> Self {
        Self { failure, is_final: true }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self { is_final: error.is(Reason::Denied) || error.is(Reason::OverQuota), failure: error.into() }
    }
}

impl MoveFiles<'_> {
    pub(super) async fn rounds(
        &mut self,
        mover: &mut LeasedMover<'_, '_>,
        cx: Context<'_>,
    ) -> Result<Ending, Failure> {
        let mut cause = Failure::new(FailureKind::Failed, SqlState::RolledBack, "The change was taken back.");
        if self.is_resumed {
            self.choose_direction(mover, cx).await?;
        }
        if self.direction == Direction::Forward {
            let Pass::Failed(failure) = self.pass(mover, cx).await? else {
                cx.at(Step::Verify).note("every file is where it should be");
                return Ok(Ending::Committed);
            };
            if self.authority == Authority::Finish || self.is_redefined() {
                return Err(failure);
            }
            cause = failure;
            self.turn_back(mover.lease, cx).await?;
            cx.note(format!("the change cannot be made ({}); taking it back", cause.sql_state));
        }
        match self.pass(mover, cx).await? {
            Pass::Complete => Ok(Ending::Undone(cause)),
            Pass::Failed(failure) => Err(failure),
        }
    }

    async fn choose_direction(
        &mut self,
        mover: &mut LeasedMover<'_, '_>,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let properties = catalog::properties(&cx, &self.table.sealed_stage()).await?;
        let is_undoing = stored::is_undoing(&self.id, &properties);
        self.returning = stored::read_returning(&self.id, &properties);
        self.look(cx).await?;
        if !is_undoing && !self.authority.is_operators() {
            self.identify(self.remaining(Direction::Forward).namesakes, cx).await?;
        }
        let forward = self.remaining(Direction::Forward);
        // A complete change is kept, because readers may have seen it, and the mark that says "undoing" may have landed
        // late.
        let is_complete = forward.count() == 0
            && forward.finding.is_none()
            && self.returning.is_none()
            && (self.definition.is_none() || self.is_redefined());
        match (self.authority, is_undoing, forward.finding) {
            (Authority::Rollback, true, _) => self.direction = Direction::Back,
            (Authority::Rollback, false, Some(Finding::Unexplained(reason))) => {
                return Err(Failure::unrecoverable(reason));
            }
            (Authority::Rollback, ..) => self.turn_back(mover.lease, cx).await?,
            (Authority::Undo, ..) if self.recreates() && self.is_redefined() => {
                return Err(Failure::unrecoverable(
                    "the old table is dropped, so the change can only be finished.",
                ));
            }
            (Authority::Undo, ..) => {
                self.remove_cut_off_copies(mover, cx).await?;
                self.turn(Direction::Back, mover.lease, cx).await?;
            }
            (Authority::Finish, ..) if self.returning.is_some() => {
                return Err(Failure::unrecoverable(
                    "an old file has gone back under a new name, so the change can only be undone.",
                ));
            }
            (Authority::Finish, true, _) => self.turn(Direction::Forward, mover.lease, cx).await?,
            (Authority::Automatic, true, _) if !is_complete => self.direction = Direction::Back,
            _ => {}
        }
        Ok(())
    }

    /// For a commit that has only gone forward so far.
    async fn turn_back(&mut self, lease: &CommitLease<'_>, cx: Context<'_>) -> Result<(), Failure> {
        self.find_empty_namesakes(cx).await?;
        self.turn(Direction::Back, lease, cx).await
    }

    /// The direction is recorded first, so that recovery goes the same way.
    async fn turn(
        &mut self,
        direction: Direction,
        lease: &CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let locked = lease.locked;
        let mut properties = stored::undoing(&self.id, direction == Direction::Back);
        if direction == Direction::Back {
            properties.extend(locked.sign(Signed::Undoing(&locked.stage(), &self.id)));
        }
        locked.mark_stage(&properties, cx).await?;
        self.direction = direction;
        Ok(())
    }

    /// Runs rounds in the current direction. Returns `Err` for a failure that turning back would not mend.
    async fn pass(&mut self, mover: &mut LeasedMover<'_, '_>, cx: Context<'_>) -> Result<Pass, Failure> {
        let mut fruitless = 0;
        let mut is_retry = self.is_resumed || self.direction == Direction::Back;
        loop {
            let remaining = self.remaining(self.direction);
            let before = remaining.count();
            let last = remaining.groups.last().filter(|last| !last.leaving.is_empty() && !is_retry);
            let next = last.and_then(|last| last.entering.first()).map(|it| it.to.clone());
            let outcome = match remaining.finding {
                Some(Finding::Unexplained(reason)) => return Err(Failure::unrecoverable(reason)),
                Some(Finding::OldFileChanged) => {
                    return Ok(Pass::Failed(Failure::conflict(&self.table.name, "had a file changed")));
                }
                Some(Finding::StageDamaged) => {
                    return Ok(Pass::Failed(Failure::conflict(&mover.lease.locked.stage(), "lost a file")));
                }
                None if self.must_recreate(&remaining) => match self.recreate(mover, cx).await {
                    Ok(()) => continue,
                    failed => failed,
                },
                None if before > 0 => self.advance(is_retry, mover, cx).await,
                None => match self.finish(mover, cx).await {
                    Ok(()) => return Ok(Pass::Complete),
                    failed => failed,
                },
            };
            if let Err(Setback { failure, .. }) = &outcome {
                if unless_unavailable(failure.clone())?.kind == FailureKind::Fenced {
                    return Err(failure.clone());
                }
                sleep(Lease::STRAGGLERS).await;
            }
            mover.prepare_during(next.as_ref().filter(|_| outcome.is_ok()), self.look(cx), cx).await?;
            let after = self.remaining(self.direction).count();
            fruitless += usize::from(after >= before);
            is_retry |= after >= before || outcome.is_err();
            match outcome {
                Err(setback) if setback.is_final && (after > 0 || before == 0) => {
                    return Ok(Pass::Failed(self.giving_up(Some(setback))));
                }
                outcome if fruitless == FRUITLESS_ROUNDS => {
                    return Ok(Pass::Failed(self.giving_up(outcome.err())));
                }
                _ => {}
            }
        }
    }

    fn giving_up(&self, setback: Option<Setback>) -> Failure {
        let silent = || {
            Failure::new(
                FailureKind::Failed,
                SqlState::IoError,
                "Spark reports that it has moved files, and it has not.",
            )
        };
        let failure = setback.map_or_else(silent, |it| it.failure);
        let has_old_files = self.folders.iter().any(|moves| !moves.old.is_empty());
        let is_unmoved =
            self.remaining(Direction::Back).count() == 0 && (self.is_stage_unused || !has_old_files);
        let remedy = "Let Spark's user rename files between the table's folders and the one that holds the stage, which commit.work_root chooses";
        if is_unmoved && !self.is_redefined() {
            failure.hindered(Obstacle::new("Spark could not move any of the files", remedy))
        } else {
            failure
        }
    }

    async fn look(&mut self, cx: Context<'_>) -> Result<(), Failure> {
        let cx = cx.at(Step::Verify);
        let Err(failure) = self.inspect(cx).await else { return Ok(()) };
        unless_unavailable(failure)?;
        sleep(Lease::STRAGGLERS).await;
        self.inspect(cx).await
    }

    /// Does the most urgent kind of remaining work.
    async fn advance(
        &mut self,
        is_retry: bool,
        mover: &mut LeasedMover<'_, '_>,
        cx: Context<'_>,
    ) -> Result<(), Setback> {
        let RemainingMoves { groups, doubles, namesakes, mut displaced, .. } = self.remaining(self.direction);
        if !namesakes.is_empty() {
            self.identify(namesakes, cx).await.map_err(|failure| Setback { failure, is_final: false })
        } else if !doubles.is_empty() {
            self.remove_surplus(doubles, mover, cx).await
        } else if let Some((last, earlier)) = groups.split_last() {
            let may_enter = last.leaving.is_empty() || earlier.iter().any(|group| !group.entering.is_empty());
            let outcome = self.move_groups(&groups, is_retry, mover, cx).await;
            self.is_stage_unused &= !may_enter;
            outcome
        } else if let Some(old) = displaced.pop() {
            self.return_displaced(old, mover, cx).await
        } else {
            Ok(())
        }
    }

    /// The last step, once every file has moved.
    async fn finish(&mut self, mover: &mut LeasedMover<'_, '_>, cx: Context<'_>) -> Result<(), Setback> {
        if self.direction == Direction::Back {
            return Ok(());
        }
        if !self.register_partitions(cx).await? {
            let conflict = Failure::conflict(&self.table.name, "got a partition in another folder");
            return Err(Setback::last(conflict));
        }
        for folder in &self.summarised {
            mover.discard(folder, &[indexes::SUMMARY], cx).await?;
        }
        self.are_partitions_registered = true;
        self.extend(mover, cx).await
    }
}
