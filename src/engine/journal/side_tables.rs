//! Finds, makes and drops the tables that the proxy keeps beside a target.

use std::time::Duration;

use super::{Mark, stored};
use crate::engine::{Context, Engine, wait};
use crate::error::{Failure, Rejection};
use crate::lock::{Exclusion, Hold};
use crate::plan::side_tables as sql;
use crate::spark::{self, Session, catalog};
use crate::table::{Location, SideTable, TableName};

/// A drop can be left for later, so it does not keep a client waiting for a slow listing.
const LISTING_WAIT: Duration = Duration::from_secs(10);

/// The side tables of `table` that exist, the stage first.
pub async fn find(table: &TableName, session: &dyn Session) -> Result<Vec<(TableName, Mark)>, Failure> {
    let mut names = catalog::tables_like(session, &pattern(table)).await?;
    names.retain(|name| name.owner().is_some_and(|owner| owner == *table));
    // An authorizer may leave a table out of a listing, so the one that matters is asked for by name.
    names.push(table.side_table(SideTable::Stage));
    names.sort();
    names.dedup();
    let mut marked = Vec::new();
    for name in names {
        marked.extend(mark(&name, session).await?.map(|mark| (name, mark)));
    }
    Ok(marked)
}

/// Matches the side tables of `table`, in whose name `*` stands for any text.
pub fn pattern(table: &TableName) -> TableName {
    TableName::new(table.schema(), &format!("{}{}*", table.table(), SideTable::Stage.suffix()))
}

/// `None` if there is no such table.
pub async fn mark(name: &TableName, session: &dyn Session) -> Result<Option<Mark>, Failure> {
    match catalog::properties(session, name).await {
        Ok(properties) => Ok(Some(stored::read(&properties))),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// A table under a hold that lets the proxy make, mark and drop its side tables.
#[derive(Clone, Copy)]
pub struct LockedTable<'a> {
    pub engine: &'a Engine,
    pub hold: &'a dyn Hold,
    pub name: &'a TableName,
}

impl LockedTable<'_> {
    pub fn stage(self) -> TableName {
        self.name.side_table(SideTable::Stage)
    }

    pub async fn mark_stage(
        self,
        properties: &stored::Properties,
        cx: Context<'_>,
    ) -> Result<(), spark::Error> {
        cx.run(&sql::set_properties(&self.stage(), properties)).await.map(drop)
    }

    /// Runs `create`, first clearing the folder if a killed job has left files in it. Those are never the
    /// only copy of anything: a stage is registered before it gets its first row. `location` is the table's.
    pub async fn create_side_table(
        self,
        kind: SideTable,
        create: &str,
        location: &Location,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let cx = cx.uncancellable();
        match cx.run(create).await {
            Err(error) if error.is("LOCATION_ALREADY_EXISTS") => {}
            created => return Ok(created.map(drop)?),
        }
        let folder = catalog::default_location(&cx, &self.name.side_table(kind)).await?;
        if folder.overlaps(location) {
            return Err(Rejection::unsafe_table(self.name, &format!("its location overlaps {folder}")).into());
        }
        cx.note(format!("clearing files that were left in {folder}"));
        for statement in sql::adopt(self.name, &folder, &stored::open(cx.id, self.name)) {
            cx.run(&statement).await?;
        }
        self.drop_side_tables(&[self.name.side_table(SideTable::Sweep)], cx).await?;
        Ok(cx.run(create).await.map(drop)?)
    }

    /// Lets readers back in, and drops `names` while no client is listing tables.
    pub async fn drop_side_tables(self, names: &[TableName], cx: Context<'_>) -> Result<(), Failure> {
        let cx = cx.uncancellable();
        let timeout = self.engine.config().locks.drain_timeout.min(LISTING_WAIT);
        wait::exclude(self.hold, Exclusion::Listings, timeout, cx).await?;
        let mut outcome = Ok(());
        for name in names {
            if outcome.is_ok() {
                outcome = cx.run(&sql::drop(name)).await.map(drop);
            }
        }
        self.hold.exclude(Exclusion::Nobody);
        Ok(outcome?)
    }

    /// Drops those that are marked with the id of `cx`.
    pub async fn drop_own_side_tables(self, cx: Context<'_>) -> Result<(), Failure> {
        let marked = find(self.name, &cx.uncancellable()).await?.into_iter();
        let own: Vec<_> = marked.filter(|(_, mark)| mark.id() == Some(cx.id)).map(|(name, _)| name).collect();
        self.drop_side_tables(&own, cx).await
    }
}
