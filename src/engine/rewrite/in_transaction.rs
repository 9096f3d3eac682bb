//! What a rewrite does for its transaction.

use super::Rewrite;
use crate::engine::journal::{LockedTable, Manifest};
use crate::engine::{Context, wait};
use crate::error::Failure;
use crate::lock::{Exclusion, Footprint, Role};

/// Just before the seal, when the table's readers have left: has the transaction keep them out until it ends.
pub(super) async fn keep_table(locked: LockedTable<'_>, cx: Context<'_>) -> Result<(), Failure> {
    let (LockedTable { engine, name, .. }, Some(transaction)) = (locked, cx.transaction) else {
        return Ok(());
    };
    transaction.check()?;
    if locked.stage_number == 1 {
        let (holder, timeout) = (transaction.holder(&cx.whose()), engine.config().locks.drain_timeout);
        let hold = engine.locks().request(Role::Rewrite, Footprint::writing(name.into()), holder);
        wait::until_granted(&*hold, timeout, cx).await?;
        wait::exclude(&*hold, Exclusion::Readers, timeout, cx).await?;
        transaction.keep(name, hold);
    }
    Ok(())
}

pub(super) fn record(rewrite: &Rewrite<'_>, manifest: &Manifest, cx: Context<'_>) {
    let stage = rewrite.side_tables().into_iter().find(|table| table.name == rewrite.locked.stage());
    if let Some((transaction, stage)) = cx.transaction.zip(stage) {
        transaction.record(rewrite.locked.name, manifest.record(stage));
    }
}
