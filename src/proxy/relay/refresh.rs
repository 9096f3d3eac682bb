//! Makes Spark forget a session's listings of tables that others have rewritten.

use super::{Relayed, footprint};
use crate::error::Failure;
use crate::lock::Locks;
use crate::spark::{Error, catalog};
use crate::sql::Name;
use crate::table::{TableName, TablePattern};

/// Fails if the statement would read a listing that Spark refuses to refresh.
pub async fn before(relayed: &Relayed, locks: &dyn Locks) -> Result<(), Failure> {
    let (mut listings, session) =
        (relayed.session.listings.lock().await, relayed.session.over(&relayed.link));
    let (version, rewritten) = locks.rewritten_since(listings.version);
    for table in rewritten {
        match catalog::refresh(&session, &table).await {
            Ok(()) => listings.stale.remove(&table),
            Err(lost @ Error::Lost(_)) => return Err(lost.into()),
            Err(_) => listings.stale.insert(table),
        };
    }
    listings.version = version;
    // Its table was listed when it was planned, and the writes that it has waited for would be overwritten.
    if let Some([.., schema, table]) = relayed.access.rereads.as_ref().map(Name::parts) {
        listings.stale.insert(TableName::new(schema, table));
    }
    if listings.stale.is_empty() {
        return Ok(());
    }
    let reads = match footprint::tables_read(relayed, &session).await {
        Err(error) if footprint::is_mistake(&error) => Vec::new(),
        reads => reads.unwrap_or(vec![TablePattern::ANY]),
    };
    let is_unknown = reads == [TablePattern::ANY];
    let is_written = |table: &TableName| {
        relayed.access.writes.iter().any(|it| TablePattern::from(it).overlaps(&table.into()))
    };
    for table in
        listings.stale.clone().iter().filter(|table| reads.iter().any(|it| it.overlaps(&(*table).into())))
    {
        match catalog::refresh(&session, table).await {
            Ok(()) => drop(listings.stale.remove(table)),
            // A user who may not refresh a table may not read it either, but may well write to it.
            Err(error) if error.is_denied() && (is_unknown || is_written(table)) => {}
            Err(error) => {
                let mut failure = Failure::from(error);
                failure.message = format!(
                    "{table} has been rewritten, and Spark did not refresh it in this session: {failure} \
                     Send the statement again, or connect again."
                );
                return Err(failure);
            }
        }
    }
    Ok(())
}
