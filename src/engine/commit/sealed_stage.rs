//! The one loop of a commit and of its recovery: apply what is missing, and inspect, until nothing is.

use tokio::time::sleep;

use super::{CommitLease, CommitMethod, Interruption, STRAGGLERS, unless_unavailable};
use crate::engine::Context;
use crate::engine::journal::{LockedTable, Manifest, Placed};
use crate::engine::settings::SessionSettings;
use crate::error::{Failure, FailureKind};
use crate::spark::catalog;
use crate::telemetry::{METRICS, Step};

/// A commit gives up after this many rounds that finish no part and leave no smaller statement to try.
const FRUITLESS_ROUNDS: usize = 4;

/// A stage that holds what may be the only copy of some rows. Only this can be committed.
pub struct SealedStage<'a> {
    pub locked: LockedTable<'a>,
    pub manifest: Manifest,
    pub method: Box<dyn CommitMethod + 'a>,
    pub lease: CommitLease<'a>,
}

impl SealedStage<'_> {
    pub async fn commit_and_verify(
        &mut self,
        settings: &mut SessionSettings,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let (committing, verifying) =
            (cx.uncancellable().at(Step::Commit), cx.uncancellable().at(Step::Verify));
        let outcome = self.rounds(settings, committing, verifying).await;
        match &outcome {
            Ok(()) => {
                verifying.note("counts and checksums equal the stage's");
                self.method.warnings().iter().for_each(|warning| verifying.warn(warning));
                METRICS.rows_rewritten.inc_by(self.manifest.change.rows_written());
            }
            Err(failure) if failure.kind != FailureKind::Unavailable => {
                self.lease.end(failure, committing).await
            }
            Err(_) => {}
        }
        outcome
    }

    async fn rounds(
        &mut self,
        settings: &mut SessionSettings,
        committing: Context<'_>,
        verifying: Context<'_>,
    ) -> Result<(), Failure> {
        let (mut fewest_missing, mut fruitless) = (self.method.missing(), 0);
        loop {
            let interruption = self.method.apply(&mut self.lease, settings, committing).await.err();
            if let Some(Interruption { error, .. }) = &interruption {
                unless_unavailable(error.clone().into())?;
                sleep(STRAGGLERS).await;
                catalog::refresh(&verifying, self.locked.name).await?;
            }
            self.method.inspect(verifying).await?;
            let missing = self.method.missing();
            if missing == 0 {
                return Ok(());
            }
            fruitless += usize::from(
                missing >= fewest_missing && !interruption.as_ref().is_some_and(|it| it.has_shrunk),
            );
            fewest_missing = fewest_missing.min(missing);
            if fruitless == FRUITLESS_ROUNDS || interruption.as_ref().is_some_and(|it| it.error.is_denied()) {
                return Err(interruption.map_or_else(misread, |it| it.error.into()));
            }
            committing.note(format!("{missing} partitions differ from the stage; writing them again"));
            self.method.check_stage(committing).await?;
            // Under another name than the rewrite's, recovery waits for this round however the table looks.
            self.lease.renew(&format!("{}-again", committing.id), committing).await?;
        }
    }

    /// After Verify: lets readers back in, and drops `side_tables`, the stage first.
    /// Fails only if the stage is still marked as sealed.
    pub async fn clean_up(self, side_tables: &[Placed], cx: Context<'_>) -> Result<(), Failure> {
        let (cx, locked) = (cx.uncancellable().at(Step::Drop), self.locked);
        if let Err(error) = self.method.tidy(cx).await {
            cx.note(format!("emptied partitions stay registered. {}", error.for_log()));
        }
        locked.hold.note_rewritten(locked.name);
        locked.hold.set_fault(locked.name, None);
        cx.note(format!("dropping {}", locked.stage()));
        if locked.drop_side_tables(side_tables, cx).await.is_ok() {
            return Ok(());
        }
        cx.note("it will be dropped later");
        locked.engine.schedule_recovery(locked.name);
        // Left as sealed, it would make recovery undo or fence the writes that come next.
        Ok(locked.mark_done(cx).await?)
    }
}

fn misread() -> Failure {
    Failure::new(FailureKind::Failed, "XX000", "The table does not read back as what was written to it.")
}
