//! Makes the moves that are left, and lists, until none is. If the new files cannot come in, the old ones go back.

use tokio::time::sleep;

use super::survey::{Direction, Double, Finding, NAME_TAKEN, Transfer};
use super::{Door, MoveFiles};
use crate::engine::commit::{
    Authority, CommitLease, CommitMethod, Ending, FRUITLESS_ROUNDS, STRAGGLERS, unless_unavailable,
};
use crate::engine::journal::stored;
use crate::engine::{Context, new_id};
use crate::error::{Failure, FailureKind, Obstacle};
use crate::plan::{indexes, moves};
use crate::spark::listing::Globs;
use crate::spark::{Error, catalog};
use crate::table::Location;
use crate::telemetry::{Step, Volume};

/// Spark holds a whole file in memory to compare it. Two larger ones of one name and one size count as the same.
const MAX_COMPARED: u64 = 256 << 20;
const EMPTY_NAMESAKE: &str = "an empty file has the name of one of its old files. Undo the change once \
                              nobody is writing to that file, which is then deleted.";

/// How one direction ended.
enum Pass {
    Complete,
    Failed(Failure),
}

/// A round's own failure, and whether another round is pointless.
struct Setback {
    failure: Failure,
    is_final: bool,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self { is_final: error.is_denied() || error.is_over_quota(), failure: error.into() }
    }
}

impl MoveFiles<'_> {
    pub(super) async fn rounds(
        &mut self,
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<Ending, Failure> {
        let mut cause = Failure::new(FailureKind::Failed, "40000", "The change was taken back.");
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
            self.turn(Direction::Back, lease, cx).await?;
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
        let properties = catalog::properties(&cx, &self.table.stage()).await?;
        self.look(cx).await?;
        let forward = self.survey(Direction::Forward);
        // Readers may have seen a complete change, and the word that it is being undone may have landed late.
        let is_complete = forward.remaining() == 0 && forward.finding.is_none();
        match (self.authority, stored::is_undoing(&self.id, &properties), forward.finding) {
            (Authority::Rollback, true, _) => self.direction = Direction::Back,
            (Authority::Rollback, false, Some(Finding::Unexplained(reason))) => {
                return Err(Failure::unrecoverable(reason));
            }
            (Authority::Undo | Authority::Rollback, ..) => self.turn(Direction::Back, lease, cx).await?,
            (Authority::Finish, true, _) => self.turn(Direction::Forward, lease, cx).await?,
            (Authority::Automatic, true, _) if !is_complete => self.direction = Direction::Back,
            _ => {}
        }
        Ok(())
    }

    /// Recorded first, so that recovery goes the same way.
    async fn turn(
        &mut self,
        direction: Direction,
        lease: &CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        lease.locked.mark_stage(&stored::undoing(&self.id, direction == Direction::Back), cx).await?;
        self.direction = direction;
        Ok(())
    }

    /// Fails where turning back is no answer.
    async fn pass(&mut self, lease: &mut CommitLease<'_>, cx: Context<'_>) -> Result<Pass, Failure> {
        let (mut fruitless, mut is_retry) = (0, self.is_resumed || self.direction == Direction::Back);
        loop {
            let survey = self.survey(self.direction);
            let (before, is_entering) =
                (survey.remaining(), survey.leaving.is_empty() && survey.doubles.is_empty());
            let next = survey.entering.first().filter(|_| !is_entering && !is_retry).map(|it| it.to.clone());
            let outcome = match survey.finding {
                Some(Finding::Unexplained(reason)) => return Err(Failure::unrecoverable(reason)),
                Some(Finding::OldFileChanged) => {
                    return Ok(Pass::Failed(Failure::conflict(&self.table.name, "had a file changed")));
                }
                Some(Finding::StageDamaged) => {
                    return Ok(Pass::Failed(Failure::conflict(&lease.locked.stage(), "lost a file")));
                }
                None if before > 0 => {
                    self.is_stage_unused &= !is_entering;
                    self.with_door(is_retry, lease, cx).await
                }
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

    /// If not one file could be moved, as between two mount points, an overwrite may work.
    fn giving_up(&self, setback: Option<Setback>) -> Failure {
        let silent = || {
            Failure::new(
                FailureKind::Failed,
                "58030",
                "Spark reports that it has moved files, and it has not.",
            )
        };
        let failure = setback.map_or_else(silent, |it| it.failure);
        let has_old_files = self.folders.iter().any(|moves| !moves.old.is_empty());
        let is_unmoved =
            self.survey(Direction::Back).remaining() == 0 && (self.is_stage_unused || !has_old_files);
        let is_unmoved = is_unmoved && failure.kind != FailureKind::Conflict;
        Failure {
            obstacle: is_unmoved.then(|| Obstacle::new("Spark could not move any of the files")),
            ..failure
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
                Door::create(self.table.name.door(&lease.current.committer), &self.table.name, &self.work, cx)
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
        let survey = self.survey(self.direction);
        let outcome = match (&survey.doubles[..], &survey.leaving[..]) {
            ([], []) => self.transfer(&survey.entering, "into", is_retry, &mut door, lease, cx).await,
            ([], leaving) => self.transfer(leaving, "out of", is_retry, &mut door, lease, cx).await,
            (doubles, _) => self.remove_surplus(doubles, &mut door, lease, cx).await,
        };
        self.door = Some(door);
        outcome
    }

    async fn transfer(
        &self,
        transfers: &[Transfer<'_>],
        way: &str,
        is_retry: bool,
        door: &mut Door,
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<(), Setback> {
        let volume = Volume::of(transfers.iter().flat_map(|it| &it.files).map(|(_, bytes)| *bytes));
        cx.note(format!("moving {volume} {way} the table"));
        for same in transfers.chunk_by(|a, b| a.to == b.to) {
            let to = &same[0].to;
            // A copy that was cut off before its first byte is in no listing, and has the name. Where an old
            // file goes back to, such a file may be another writer's.
            let is_name_ours = (self.direction == Direction::Forward && !self.is_restore())
                || self.work.holds(to)
                || self.authority.is_operators();
            let files =
                same.iter().flat_map(|it| it.files.iter().map(|&(name, bytes)| ((&it.from, name), bytes)));
            for files in moves::batches(Vec::from_iter(files)) {
                if is_retry && to.has_real_folders() {
                    let names = Vec::from_iter(files.iter().map(|(_, name)| *name));
                    if is_name_ours {
                        let namesakes = Vec::from_iter(names.iter().map(|&name| (to, name)));
                        door.carry(&namesakes, &self.surplus(), lease, cx).await?;
                    } else if cx.lister().any_exists(Globs::of_files(to, &names)).await? {
                        return Err(Setback {
                            failure: Failure::unrecoverable(EMPTY_NAMESAKE),
                            is_final: true,
                        });
                    }
                }
                door.carry(&files, to, lease, cx).await?;
            }
        }
        Ok(())
    }

    async fn remove_surplus(
        &self,
        doubles: &[Double<'_>],
        door: &mut Door,
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<(), Setback> {
        cx.note(format!("{} files are on both sides; comparing them", doubles.len()));
        for Double { name, kept_in, surplus_in, surplus_bytes, is_same_size } in doubles {
            let is_copy = (*is_same_size && *surplus_bytes > MAX_COMPARED)
                || cx
                    .lister()
                    .start_alike([&kept_in.join(name), &surplus_in.join(name)], *surplus_bytes)
                    .await?;
            if !is_copy {
                return Err(Setback { failure: Failure::unrecoverable(NAME_TAKEN), is_final: true });
            }
            door.carry(&[(surplus_in, name)], &self.surplus(), lease, cx).await?;
        }
        Ok(())
    }

    fn surplus(&self) -> Location {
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
                let empty =
                    Vec::from_iter(moves.new.iter().map(|(name, _)| ((&moves.folder, name.as_str()), 0)));
                for files in moves::batches(empty) {
                    door.carry(&files, &self.surplus(), lease, cx).await?;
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
            return Err(Setback {
                failure: Failure::conflict(&self.table.name, "got a partition in another folder"),
                is_final: true,
            });
        }
        for folder in self.summarised.clone() {
            let mut door = self.take_door(lease, cx).await?;
            let carried = door.carry(&[(&folder, indexes::SUMMARY)], &self.surplus(), lease, cx).await;
            self.door = Some(door);
            carried?;
        }
        self.are_partitions_registered = true;
        Ok(())
    }
}
