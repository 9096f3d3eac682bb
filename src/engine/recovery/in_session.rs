//! Waits for a lock. What the recovery login cannot do meanwhile is done in the session of the client that waits.

use crate::engine::journal::Mark;
use crate::engine::wait::Wait;
use crate::engine::{Context, Engine, Transaction, side_tables};
use crate::error::{Failure, FailureKind};
use crate::lock::{Blocker, Fence, Hold, Standing, decided};
use crate::table::TableName;
use crate::telemetry::Step;

impl Engine {
    /// Waits until the hold is granted. Returns whether there was a wait.
    ///
    /// Where recovery cannot act through its own login, it borrows the waiting session.
    pub async fn acquire(&self, hold: &dyn Hold, cx: Context<'_>) -> Result<bool, Failure> {
        let config = self.config();
        let alone = cx.within(None);
        let mut wait = Wait::new(hold, config.locks.wait_timeout, cx);
        let mut fences_tried = Vec::new();
        loop {
            self.search_if_needed(alone).await?;
            let changes = hold.changes();
            match decided(hold).await {
                Standing::Granted => {
                    cx.transaction.map_or(Ok(()), Transaction::check)?;
                    return Ok(wait.has_waited() || !fences_tried.is_empty());
                }
                Standing::Fenced(table, fence) if fences_tried.contains(&table) => {
                    return Err(Failure::fenced(&table, &fence));
                }
                Standing::Fenced(table, fence) => {
                    self.recheck_fence(&table, &fence, alone).await?;
                    fences_tried.push(table);
                }
                Standing::Unavailable => return Err(Failure::unlocked()),
                Standing::Waiting(blockers) => {
                    wait.check_for_deadlock(&blockers, config.transactions.deadlock_timeout)?;
                    self.recover_in_session(hold, &blockers, alone).await?;
                    wait.pause(&blockers, changes).await?;
                }
            }
        }
    }

    pub async fn search_if_needed(&self, cx: Context<'_>) -> Result<(), Failure> {
        match cx.user {
            Some(user) if self.needs_search_by(user) => self.search(cx.at(Step::Recover)).await,
            _ => Ok(()),
        }
    }

    /// Hurries the recovery that a client waits for, and does it in the client's session if the login cannot.
    async fn recover_in_session(
        &self,
        waiter: &dyn Hold,
        blockers: &[Blocker],
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        self.recovery.gate.note_waiter(waiter);
        for blocker in blockers {
            let Blocker::Unfinished(table) = blocker else { continue };
            if self.needs_client_session() {
                self.lock_and_recover(table, cx).await?;
            } else {
                self.hurry_recovery(table);
            }
        }
        Ok(())
    }

    /// An operator may have dealt with the stage since the fence was set, or this session may have the rights that
    /// recovery lacked.
    async fn recheck_fence(&self, table: &TableName, fence: &Fence, cx: Context<'_>) -> Result<(), Failure> {
        let mark = side_tables::mark(&table.stage(1), &cx).await;
        let still_stands = match mark {
            Err(failure) if failure.kind != FailureKind::Failed => return Err(failure),
            mark => matches!(mark, Err(_) | Ok(Some(Mark::Sealed(..) | Mark::Unreadable(_)))),
        };
        if fence.retryable || !still_stands {
            self.lock_and_recover(table, cx).await?;
        }
        Ok(())
    }
}
