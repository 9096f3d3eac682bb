//! Makes the moves that are left, and lists, until none is. If the new files cannot come in, the old ones go back.

use tokio::time::sleep;

use super::survey::{Direction, Finding, Survey};
use super::{Door, MoveFiles};
use crate::engine::commit::{
    Authority, CommitLease, CommitMethod, Ending, FRUITLESS_ROUNDS, STRAGGLERS, unless_unavailable,
};
use crate::engine::journal::stored;
use crate::engine::journal::stored::signatures::Signed;
use crate::engine::{Context, new_id};
use crate::error::{Failure, FailureKind, Obstacle, SqlState};
use crate::plan::{indexes, moves};
use crate::spark::{Error, Reason, catalog};
use crate::table::Location;
use crate::telemetry::Step;

/// How one direction ended.
enum Pass {
    Complete,
    Failed(Failure),
}

/// A round's own failure, and whether another round is pointless.
pub(super) struct Setback {
    failure: Failure,
    is_final: bool,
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
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<Ending, Failure> {
        let mut cause = Failure::new(FailureKind::Failed, SqlState::RolledBack, "The change was taken back.");
        if self.is_resumed {
            self.choose_direction(lease, cx).await?;
        }
        if self.direction == Direction::Forward {
            let Pass::Failed(failure) = self.pass(lease, cx).await? else {
                cx.at(Step::Verify).note("every file is where it should be");
                return Ok(Ending::Committed);
            };
            if self.authority == Authority::Finish {
                return Err(failure);
            }
            cause = failure;
            self.turn_back(lease, cx).await?;
            cx.note(format!("the change cannot be made ({}); taking it back", cause.sql_state));
        }
        match self.pass(lease, cx).await? {
            Pass::Complete => Ok(Ending::Undone(cause)),
            Pass::Failed(failure) => Err(failure),
        }
    }

    async fn choose_direction(
        &mut self,
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let properties = catalog::properties(&cx, &self.table.sealed_stage()).await?;
        let is_undoing = stored::is_undoing(&self.id, &properties);
        self.returning = stored::read_returning(&self.id, &properties);
        self.look(cx).await?;
        if !is_undoing && !self.authority.is_operators() {
            self.identify(self.survey(Direction::Forward).namesakes, cx).await?;
        }
        let forward = self.survey(Direction::Forward);
        // Readers may have seen a complete change, and the word that it is being undone may have landed late.
        let is_complete = forward.remaining() == 0 && forward.finding.is_none() && self.returning.is_none();
        match (self.authority, is_undoing, forward.finding) {
            (Authority::Rollback, true, _) => self.direction = Direction::Back,
            (Authority::Rollback, false, Some(Finding::Unexplained(reason))) => {
                return Err(Failure::unrecoverable(reason));
            }
            (Authority::Rollback, ..) => self.turn_back(lease, cx).await?,
            (Authority::Undo, ..) => self.turn(Direction::Back, lease, cx).await?,
            (Authority::Finish, ..) if self.returning.is_some() => {
                return Err(Failure::unrecoverable(
                    "an old file has gone back under a new name, so the change can only be undone.",
                ));
            }
            (Authority::Finish, true, _) => self.turn(Direction::Forward, lease, cx).await?,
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

    /// Recorded first, so that recovery goes the same way.
    async fn turn(
        &mut self,
        direction: Direction,
        lease: &CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let locked = lease.locked;
        let mut properties = stored::undoing(&self.id, direction == Direction::Back);
        properties.extend(
            locked
                .sign(Signed::Undoing(&locked.stage(), &self.id))
                .into_iter()
                .filter(|_| direction == Direction::Back),
        );
        locked.mark_stage(&properties, cx).await?;
        self.direction = direction;
        Ok(())
    }

    /// Fails where turning back is no answer.
    async fn pass(&mut self, lease: &mut CommitLease<'_>, cx: Context<'_>) -> Result<Pass, Failure> {
        let (mut fruitless, mut is_retry) = (0, self.is_resumed || self.direction == Direction::Back);
        loop {
            let survey = self.survey(self.direction);
            let before = survey.remaining();
            let last = survey.groups.last().filter(|last| !last.leaving.is_empty() && !is_retry);
            let next = last.and_then(|last| last.entering.first()).map(|it| it.to.clone());
            let outcome = match survey.finding {
                Some(Finding::Unexplained(reason)) => return Err(Failure::unrecoverable(reason)),
                Some(Finding::OldFileChanged) => {
                    return Ok(Pass::Failed(Failure::conflict(&self.table.name, "had a file changed")));
                }
                Some(Finding::StageDamaged) => {
                    return Ok(Pass::Failed(Failure::conflict(&lease.locked.stage(), "lost a file")));
                }
                None if before > 0 => self.with_door(is_retry, lease, cx).await,
                None => match self.finish(lease, cx).await {
                    Ok(()) => return Ok(Pass::Complete),
                    failed => failed,
                },
            };
            if let Err(Setback { failure, .. }) = &outcome {
                if unless_unavailable(failure.clone())?.kind == FailureKind::Fenced {
                    return Err(failure.clone());
                }
                sleep(STRAGGLERS).await;
            }
            self.look_ahead(next.filter(|_| outcome.is_ok()), cx).await?;
            let after = self.survey(self.direction).remaining();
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
            self.survey(Direction::Back).remaining() == 0 && (self.is_stage_unused || !has_old_files);
        let remedy = "Let Spark's user rename files between the table's folders and the one that holds the stage, which commit.work_root chooses";
        if is_unmoved {
            failure.hindered(Obstacle::new("Spark could not move any of the files", remedy))
        } else {
            failure
        }
    }

    async fn look(&mut self, cx: Context<'_>) -> Result<(), Failure> {
        let cx = cx.at(Step::Verify);
        let Err(failure) = self.inspect(cx).await else { return Ok(()) };
        unless_unavailable(failure)?;
        sleep(STRAGGLERS).await;
        self.inspect(cx).await
    }

    /// Meanwhile turns the door to where the `next` files will go, since the table's readers wait for both.
    async fn look_ahead(&mut self, next: Option<Location>, cx: Context<'_>) -> Result<(), Failure> {
        let (Some(mut door), Some(next)) = (self.door.take_if(|_| next.is_some()), next) else {
            return self.look(cx).await;
        };
        let looked = door.turn_during(next, self.look(cx), cx).await?;
        self.door = Some(door);
        looked
    }

    async fn take_door(&mut self, lease: &CommitLease<'_>, cx: Context<'_>) -> Result<Door, Error> {
        match self.door.take() {
            Some(door) => Ok(door),
            None => {
                Door::create(self.table.name.door(&lease.current.committer), lease.locked, &self.work, cx)
                    .await
            }
        }
    }

    async fn with_door(
        &mut self,
        is_retry: bool,
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<(), Setback> {
        let mut door = self.take_door(lease, cx).await?;
        let outcome = self.advance(is_retry, &mut door, lease, cx).await;
        self.door = Some(door);
        outcome
    }

    /// Does the most urgent kind of what is left.
    async fn advance(
        &mut self,
        is_retry: bool,
        door: &mut Door,
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<(), Setback> {
        let Survey { groups, doubles, namesakes, mut displaced, .. } = self.survey(self.direction);
        if !namesakes.is_empty() {
            self.identify(namesakes, cx).await.map_err(|failure| Setback { failure, is_final: false })
        } else if !doubles.is_empty() {
            self.remove_surplus(doubles, door, lease, cx).await
        } else if let Some((last, earlier)) = groups.split_last() {
            let may_enter = last.leaving.is_empty() || earlier.iter().any(|group| !group.entering.is_empty());
            let outcome = self.move_groups(&groups, is_retry, door, lease, cx).await;
            self.is_stage_unused &= !may_enter;
            outcome
        } else if let Some(old) = displaced.pop() {
            self.return_displaced(old, door, lease, cx).await
        } else {
            Ok(())
        }
    }

    pub(super) fn surplus(&self) -> Location {
        self.work.surplus(&new_id())
    }

    /// At an operator's word: the empty files that have the names of new ones, which would stop the next RESTORE.
    async fn remove_cut_off_copies(
        &mut self,
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<(), Error> {
        let mut door = self.take_door(lease, cx).await?;
        let removed = async {
            for moves in self.folders.iter().filter(|moves| moves.folder.has_real_folders()) {
                for names in
                    moves::batches(&moves.folder, moves.new.iter().map(|(name, _)| (name.as_str(), 0)))
                {
                    door.carry(&moves.folder, &names, &self.surplus(), lease, cx).await?;
                }
            }
            Ok(())
        };
        let removed = removed.await;
        self.door = Some(door);
        removed
    }

    /// Once every file has moved.
    async fn finish(&mut self, lease: &mut CommitLease<'_>, cx: Context<'_>) -> Result<(), Setback> {
        match self.direction {
            Direction::Back if self.is_restore() && self.authority == Authority::Undo => {
                return Ok(self.remove_cut_off_copies(lease, cx).await?);
            }
            Direction::Back => return Ok(()),
            Direction::Forward => {}
        }
        if !self.register_partitions(cx).await? {
            return Err(Setback::last(Failure::conflict(
                &self.table.name,
                "got a partition in another folder",
            )));
        }
        for folder in self.summarised.clone() {
            let mut door = self.take_door(lease, cx).await?;
            let carried = door.carry(&folder, &[indexes::SUMMARY], &self.surplus(), lease, cx).await;
            self.door = Some(door);
            carried?;
        }
        self.are_partitions_registered = true;
        Ok(())
    }
}
