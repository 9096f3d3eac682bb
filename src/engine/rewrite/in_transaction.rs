//! What a rewrite does for its transaction.

use crate::engine::journal::Manifest;
use crate::engine::side_tables::LockedTable;
use crate::engine::workspace::Scratch;
use crate::engine::{Context, wait};
use crate::error::{Failure, Rejection, SqlState};
use crate::lock::{Exclusion, Footprint, Role};
use crate::table::Table;

/// Each table takes an entry in the ZooKeeper document that all proxies share.
const MAX_TABLES_WITH_ZOOKEEPER: usize = 100;

/// Has the transaction lock the table until it ends, against other writers and against whoever `exclusion` names.
pub(super) async fn keep_table(
    LockedTable { engine, name, .. }: LockedTable<'_>,
    exclusion: Exclusion,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let Some(transaction) = cx.transaction else { return Ok(()) };
    let config = engine.config();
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

pub(super) fn record(table: &Table, scratch: &Scratch, manifest: &Manifest, cx: Context<'_>) {
    let stage = scratch.side_tables().into_iter().find(|it| it.name == table.sealed_stage());
    if let Some((transaction, stage)) = cx.transaction.zip(stage) {
        transaction.record(&table.name, manifest.record(stage));
    }
}
