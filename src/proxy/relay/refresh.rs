//! Makes Spark forget a session's listings of tables that others have written.

use std::collections::BTreeSet;

use super::{Relayed, footprint};
use crate::error::Failure;
use crate::lock::Locks;
use crate::proxy::session::CachedListings;
use crate::spark::{Error, Reason, Session, catalog};
use crate::sql::{Grammar, Name};
use crate::table::{TableName, TablePattern};

/// The most tables to refresh unasked before one statement. If more are stale, Spark is asked which the statement
/// reads.
const REFRESHED_AT_ONCE: usize = 8;
/// With more stale tables than this, a session forgets their names, and refreshes every table when it next reads it.
const MAX_REMEMBERED: usize = 10_000;

/// The tables that a write is about to change.
pub async fn written_by(relayed: &Relayed) -> Result<Vec<TableName>, Failure> {
    let mut tables = Vec::new();
    let mut current = None;
    for written in &relayed.access.writes {
        match TablePattern::from(written).parts() {
            (Some(schema), Some(table)) => tables.push(TableName::new(schema, table)),
            (None, Some(table)) => {
                if current.is_none() {
                    current = match catalog::current_schema(&relayed.session.over(&relayed.link)).await {
                        Err(error) if error.is_refusal() => return Ok(vec![TableName::every()]),
                        schema => Some(schema?),
                    };
                }
                tables.extend(current.iter().map(|schema| TableName::new(schema, table)));
            }
            // An extension's command changes tables that keep their own lists of files.
            (None, None) if relayed.access.grammar != Grammar::Extension => tables.push(TableName::every()),
            (_, None) => {}
        }
    }
    Ok(tables)
}

/// Refreshes stale listings before a statement is sent. Fails if the statement would read a listing that Spark refuses
/// to refresh.
pub async fn before(relayed: &Relayed, locks: &dyn Locks) -> Result<(), Failure> {
    let mut listings = relayed.session.listings.lock().await;
    let session = relayed.session.over(&relayed.link);
    let (version, rewritten) = locks.rewritten_since(listings.version);
    listings.version = version;
    listings.stale.extend(rewritten.iter().cloned());
    listings.untried.extend(rewritten);
    if listings.stale.len() > MAX_REMEMBERED {
        listings.stale = BTreeSet::from([TableName::every()]);
        listings.untried.clear();
    }
    if listings.stale.remove(&TableName::every()) {
        listings.untried.remove(&TableName::every());
        listings.fresh = Some(BTreeSet::new());
    }
    for _ in 0..REFRESHED_AT_ONCE {
        let Some(table) = listings.untried.pop_first() else { break };
        match refresh(&session, &table).await {
            Ok(()) => drop(listings.stale.remove(&table)),
            Err(lost @ Error::Lost(_)) => return Err(lost.into()),
            Err(_) => {}
        }
    }
    // The target's files were listed when the statement was planned. With that listing, the statement would overwrite
    // the writes that it has waited for.
    if let Some([.., schema, table]) = relayed.access.rereads.as_ref().map(Name::parts) {
        listings.stale.insert(TableName::new(schema, table));
    }
    if listings.stale.is_empty() && listings.fresh.is_none() {
        return Ok(());
    }
    let reads = match footprint::tables_read(relayed, &session).await {
        Err(error) if footprint::is_mistake(&error) => Vec::new(),
        reads => reads.unwrap_or(vec![TablePattern::ANY]),
    };
    let is_unknown = reads == [TablePattern::ANY];
    let CachedListings { stale, fresh, .. } = &mut *listings;
    if let Some(fresh) = fresh {
        if fresh.len() > MAX_REMEMBERED {
            fresh.clear();
        }
        let read = match is_unknown {
            true => unless_refused(catalog::tables_named_in(&session, &relayed.text).await)?,
            false => reads.iter().filter_map(TablePattern::table).collect(),
        };
        stale.extend(read.into_iter().filter(|table| fresh.insert(table.clone())));
    }
    let is_written = |table: &TableName| {
        relayed.access.writes.iter().any(|it| TablePattern::from(it).overlaps(&table.into()))
    };
    for table in
        listings.stale.clone().iter().filter(|table| reads.iter().any(|it| it.overlaps(&(*table).into())))
    {
        match refresh(&session, table).await {
            Ok(()) => drop(listings.stale.remove(table)),
            // A user who may not refresh a table may not read it either, but may well write to it.
            Err(error) if error.is(Reason::Denied) && (is_unknown || is_written(table)) => {}
            Err(error) => {
                let mut failure = Failure::from(error);
                failure.message = format!(
                    "{table} has been written to, and Spark did not refresh it in this session: {failure} \
                     Send the statement again, or connect again."
                );
                return Err(failure);
            }
        }
    }
    Ok(())
}

/// Refreshes cached rows as well as the listing: rows that another session has cached outlive a LOAD, a TRUNCATE, and
/// any write through another server.
async fn refresh(session: &dyn Session, name: &TableName) -> Result<(), Error> {
    if let Some(table) = unless_refused(catalog::table(session, name).await)? {
        unless_refused(catalog::refresh_caches(session, &table.storage.location).await)?;
    }
    catalog::refresh(session, name).await
}

fn unless_refused<T: Default>(answer: Result<T, Error>) -> Result<T, Error> {
    answer.or_else(|error| if matches!(error, Error::Lost(_)) { Err(error) } else { Ok(T::default()) })
}
