//! What a commit and its recovery do with a sealed stage, whatever the method.

use super::{CommitLease, CommitMethod, Ending};
use crate::engine::Context;
use crate::engine::journal::{Manifest, Mark, PlacedTable};
use crate::engine::settings::ChangedSettings;
use crate::engine::side_tables::{self, LockedTable};
use crate::error::{Failure, FailureKind};
use crate::storage::Deleter;
use crate::table::SideTable;
use crate::telemetry::{METRICS, Step};

/// A stage that may hold the only copy of some rows. Only a sealed stage can be committed.
pub struct SealedStage<'a> {
    pub locked: LockedTable<'a>,
    pub manifest: Manifest,
    pub method: Box<dyn CommitMethod + 'a>,
    pub lease: CommitLease<'a>,
    /// The work folder's deleter, if it was made ahead of time.
    pub deleter: Option<Box<dyn Deleter>>,
}

impl SealedStage<'_> {
    pub async fn commit_and_verify(
        &mut self,
        settings: &mut ChangedSettings,
        cx: Context<'_>,
    ) -> Result<Ending, Failure> {
        let cx = cx.uncancellable().at(Step::Commit);
        let outcome = self.method.complete(&mut self.lease, settings, cx).await;
        match &outcome {
            Ok(Ending::Committed) => METRICS.rows_rewritten.inc_by(self.manifest.change.rows_written()),
            // The listings have shown another proxy's work, which is no reason to fence the table.
            Err(failure)
                if failure.kind != FailureKind::Unavailable
                    && self.manifest.change.is_move()
                    && self.lease.is_taken(cx).await =>
            {
                return Err(Failure::overtaken("it has taken over the commit"));
            }
            Err(failure) if failure.kind != FailureKind::Unavailable => self.lease.end(failure, cx).await,
            _ => {}
        }
        outcome
    }

    /// Whether another proxy has finished the commit, so that the table may be in the middle of its next commit.
    async fn is_gone(&self, cx: Context<'_>) -> bool {
        let mark = side_tables::mark(&self.locked.stage(), &cx).await;
        mark.is_ok_and(|mark| mark.as_ref().and_then(Mark::id) != Some(&self.manifest.id))
    }

    /// Lets readers back in, and drops `side_tables`. Fails only if the stage is left sealed when it should not be. In
    /// a transaction, readers stay out, and the stage of a write that stands is kept.
    pub async fn clean_up(
        self,
        ending: &Ending,
        side_tables: &[PlacedTable],
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let cx = cx.uncancellable().at(Step::Drop);
        let locked = self.locked;
        let mut side_tables = side_tables.to_vec();
        if !(self.lease.has_run_out() && self.is_gone(cx).await) {
            self.method.tidy(cx).await?;
        }
        locked.hold.note_rewritten(locked.name);
        let is_record = self.manifest.outcome().is_some() && matches!(ending, Ending::Committed);
        if self.manifest.outcome().is_none() {
            locked.hold.set_fault(locked.name, None);
        }
        side_tables.retain(|table| !is_record || table.name != locked.stage());
        cx.note(format!("{} {}", if is_record { "keeping" } else { "dropping" }, locked.stage()));
        // The first committer's load target is among `side_tables`, or recovery has dropped it.
        let is_resumed = self.lease.current.committer != self.manifest.id;
        let mover_table = self
            .lease
            .mover_table()
            .filter(|name| is_resumed && !side_tables.iter().any(|it| it.name == *name));
        side_tables.extend(mover_table.map(|name| PlacedTable::new(name, cx.id)));
        if self.method.needs_folder() {
            for folder in side_tables.iter_mut().filter_map(|it| it.external_folder.take()) {
                cx.warn(format!(
                    "an old file could not be found, so {folder} is kept. Look there, and then delete it"
                ));
            }
        }
        let draft = locked.name.side_table(SideTable::Stage, cx.id);
        let is_direct = self
            .method
            .moves()
            .is_some_and(|(work, _)| !cx.storage.capabilities(&work.root).moves_run_in_spark);
        let has_own_draft = cx.id == self.manifest.id && side_tables.iter().any(|it| it.name == draft);
        let dropped = match self.deleter {
            Some(deleter) => locked.drop_side_tables_with(deleter, &side_tables, cx).await,
            None if is_direct && has_own_draft && self.manifest.outcome().is_none() => {
                locked.drop_stage_first(&draft, &side_tables, cx).await
            }
            None => locked.drop_side_tables(&side_tables, cx).await,
        };
        if dropped.is_ok() {
            return Ok(());
        }
        cx.note("it will be dropped later");
        locked.engine.schedule_recovery(locked.name);
        if is_record {
            return Ok(());
        }
        // A stage that is left sealed would make recovery undo or fence the writes that come next.
        Ok(locked.mark_done(&self.manifest.id, cx).await?)
    }
}
