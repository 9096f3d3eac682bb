//! Overwrites the missing partitions and inspects the table, in rounds, until no partition is missing.

use tokio::time::sleep;

use super::Overwrite;
use super::write::Interruption;
use crate::engine::Context;
use crate::engine::commit::method::{FRUITLESS_ROUNDS, unless_unavailable};
use crate::engine::commit::{CommitLease, CommitMethod};
use crate::engine::journal::Lease;
use crate::engine::settings::ChangedSettings;
use crate::error::{Failure, FailureKind, SqlState};
use crate::plan::overwrite;
use crate::spark::{Reason, catalog};
use crate::telemetry::Step;

impl Overwrite<'_> {
    /// A round is fruitless if it finishes no partition and leaves no smaller statement to try.
    pub(super) async fn rounds(
        &mut self,
        lease: &mut CommitLease<'_>,
        settings: &mut ChangedSettings,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let verifying = cx.at(Step::Verify);
        let mut fewest_missing = self.missing();
        let mut fruitless = 0;
        loop {
            let interruption = self.write_missing(lease, settings, cx).await.err();
            if let Some(Interruption { error, .. }) = &interruption {
                unless_unavailable(error.clone().into())?;
                sleep(Lease::STRAGGLERS).await;
                catalog::refresh(&verifying, &self.table.name).await?;
            }
            self.inspect(verifying).await?;
            let missing = self.missing();
            if missing == 0 {
                verifying.note("counts and checksums equal the stage's");
                overwrite::side_effects(self.table).for_each(|warning| verifying.warn(warning));
                return Ok(());
            }
            fruitless += usize::from(
                missing >= fewest_missing && !interruption.as_ref().is_some_and(|it| it.has_shrunk),
            );
            fewest_missing = fewest_missing.min(missing);
            if fruitless == FRUITLESS_ROUNDS
                || interruption.as_ref().is_some_and(|it| it.error.is(Reason::Denied))
            {
                return Err(interruption.map_or_else(misread, |it| it.error.into()));
            }
            cx.note(format!("{missing} partitions differ from the stage; writing them again"));
            self.check_stage(cx).await?;
            // The committer now differs from the rewrite's id, so recovery waits for this round even if the table looks
            // complete.
            lease.renew(&format!("{}-again", cx.id), cx).await?;
        }
    }
}

fn misread() -> Failure {
    Failure::new(
        FailureKind::Failed,
        SqlState::Internal,
        "The table does not read back as what was written to it.",
    )
}
