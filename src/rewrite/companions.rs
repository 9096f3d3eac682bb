//! Finds, makes and drops the tables that the proxy keeps beside a target.

use std::time::Duration;

use super::manifest::{self, Mark};
use super::{Context, Engine, Failure, wait};
use crate::lock::{Exclusion, Hold};
use crate::plan::stage;
use crate::spark::{Session, catalog};
use crate::sql::{Companion, Rejection, Table, TableName};

/// A drop can be left for later, so it does not keep a client waiting for a slow listing.
const LISTING_WAIT: Duration = Duration::from_secs(10);

/// The companions of `table` that exist, the stage first.
pub(super) async fn find(
    table: &TableName,
    session: &dyn Session,
) -> Result<Vec<(TableName, Mark)>, Failure> {
    let mut names = catalog::tables_like(session, &pattern(table)).await?;
    names.retain(|name| name.owner().is_some_and(|owner| owner == *table));
    // An authorizer may leave a table out of a listing, so the one that matters is asked for by name.
    names.push(table.companion(Companion::Stage));
    names.sort();
    names.dedup();
    let mut found = Vec::new();
    for name in names {
        found.extend(mark(&name, session).await?.map(|mark| (name, mark)));
    }
    Ok(found)
}

/// Matches the companions of `table`, in whose name `*` stands for any text.
pub(super) fn pattern(table: &TableName) -> TableName {
    TableName::new(table.schema(), &format!("{}{}*", table.table(), Companion::Stage.suffix()))
}

/// `None` if there is no such table.
pub(super) async fn mark(name: &TableName, session: &dyn Session) -> Result<Option<Mark>, Failure> {
    match catalog::properties(session, name).await {
        Ok(properties) => Ok(Some(Mark::read(&properties))),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Works under a hold on the companions' table.
#[derive(Clone, Copy)]
pub(super) struct Keeper<'a> {
    pub engine: &'a Engine,
    pub hold: &'a dyn Hold,
}

impl Keeper<'_> {
    /// Runs `create`, first clearing the folder if a killed job has left files in it. Those are
    /// never the only copy of anything: a stage is registered before it gets its first row.
    pub async fn create(
        self,
        table: &Table,
        kind: Companion,
        create: &str,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let cx = cx.firm();
        match cx.run(create).await {
            Err(error) if error.is("LOCATION_ALREADY_EXISTS") => {}
            created => return Ok(created.map(drop)?),
        }
        let folder = catalog::default_location(&cx, &table.name.companion(kind)).await?;
        if folder.overlaps(&table.storage.location) {
            return Err(
                Rejection::unsafe_table(&table.name, &format!("its location overlaps {folder}")).into()
            );
        }
        cx.note(format!("clearing files that were left in {folder}"));
        for sql in stage::adopt(&table.name, &folder, &manifest::open_mark(cx.id, &table.name)) {
            cx.run(&sql).await?;
        }
        self.drop(&[table.name.companion(Companion::Sweep)], cx).await?;
        Ok(cx.run(create).await.map(drop)?)
    }

    /// Lets readers back in, and drops `names` while no client is listing tables.
    pub async fn drop(self, names: &[TableName], cx: Context<'_>) -> Result<(), Failure> {
        let cx = cx.firm();
        let timeout = self.engine.config().locks.drain_timeout.min(LISTING_WAIT);
        wait::exclude(self.hold, Exclusion::Listings, timeout, cx).await?;
        let mut outcome = Ok(());
        for name in names {
            if outcome.is_ok() {
                outcome = cx.run(&stage::drop(name)).await.map(drop);
            }
        }
        self.hold.exclude(Exclusion::Nobody);
        Ok(outcome?)
    }

    /// Drops whichever of `table`'s companions are marked with this rewrite's id.
    pub async fn drop_own(self, table: &TableName, id: &str, cx: Context<'_>) -> Result<(), Failure> {
        let found = find(table, &cx.firm()).await?.into_iter();
        let own: Vec<_> = found.filter(|(_, mark)| mark.id() == Some(id)).map(|(name, _)| name).collect();
        self.drop(&own, cx).await
    }
}
