//! What a rewrite does for its transaction.

use super::Rewrite;
use crate::engine::journal::{LockedTable, Manifest};
use crate::engine::{Context, wait};
use crate::error::{Failure, Rejection, SqlState};
use crate::lock::{Exclusion, Footprint, Role};
use crate::table::TableName;

/// Each takes one of the places in ZooKeeper's document, which all proxies share.
const MAX_TABLES_WITH_ZOOKEEPER: usize = 100;

/// Has the transaction keep other writers off the table until it ends, and those whom `exclusion` names.
pub(super) async fn keep_table(
    LockedTable { engine, name, .. }: LockedTable<'_>,
    exclusion: Exclusion,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let (Some(transaction), config) = (cx.transaction, engine.config()) else { return Ok(()) };
    transaction.check()?;
    let hold = match transaction.tables().into_iter().find(|table| table.name == *name) {
        Some(kept) if !kept.records.is_empty() => return Ok(()),
        Some(kept) => kept.hold,
        None if !config.zookeeper.servers.is_empty()
            && transaction.tables().len() >= MAX_TABLES_WITH_ZOOKEEPER =>
        {
            let message =
                format!("With ZooKeeper, a transaction writes at most {MAX_TABLES_WITH_ZOOKEEPER} tables.");
            return Err(Rejection::new(SqlState::LimitExceeded, message).into());
        }
        None => {
            let holder = transaction.holder(&cx.whose());
            let hold = engine.locks().request(Role::Rewrite, Footprint::writing(name.into()), holder);
            wait::until_granted(&*hold, config.locks.drain_timeout, cx).await?;
            transaction.keep(name, hold)
        }
    };
    wait::exclude(&*hold, exclusion, config.locks.drain_timeout, cx).await
}

pub(super) fn record(rewrite: &Rewrite<'_>, manifest: &Manifest, cx: Context<'_>) {
    let stage = rewrite.side_tables().into_iter().find(|table| table.name == rewrite.locked.stage());
    if let Some((transaction, stage)) = cx.transaction.zip(stage) {
        transaction.record(rewrite.locked.name, manifest.record(stage));
    }
}

/// For a write whose transaction a proxy with other locks has taken back.
pub(super) fn outrun(table: &TableName, cx: Context<'_>) -> Failure {
    let failure = Failure::outrun(table);
    cx.transaction.map_or(failure.clone(), |transaction| transaction.abort_after(failure))
}
