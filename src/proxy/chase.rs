//! Finds out whether a relayed statement is really in somebody's way. This costs calls to Spark,
//! so it is done only once somebody waits.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::time::sleep;

use super::Registry;
use super::relayed::{POLL_PAUSE, Phase, Relayed};
use crate::lock::{Blocker, Footprint};
use crate::rewrite::{Observer, Step};
use crate::spark::query::Plan;
use crate::spark::{Error, Session, Settings, catalog};
use crate::sql::{Reads, Relation, TableName, TablePattern, Written};
use crate::wire::Link;

/// Errors that a statement would end in by itself, before it reads anything.
const MISTAKES: [&str; 5] = [
    "PARSE_SYNTAX_ERROR",
    "TABLE_OR_VIEW_NOT_FOUND",
    "UNRESOLVED_COLUMN",
    "UNRESOLVED_ROUTINE",
    "DATATYPE_MISMATCH",
];

/// Observes the recovery that no client waits on.
pub struct Background(pub Arc<Registry>);

impl Observer for Background {
    fn note(&self, step: Step, text: &str) {
        tracing::info!(%step, "recovery: {text}");
    }

    fn blocked(&self, blockers: &[Blocker]) {
        chase(&self.0, blockers, None);
    }
}

/// Questions go over the waiter's link if it has one: a synchronous statement keeps its own busy.
/// They still run in the holder's session, where its names mean what they mean to it.
pub(super) fn chase(registry: &Arc<Registry>, blockers: &[Blocker], waiter: Option<&Link>) {
    for blocker in blockers {
        if let Blocker::Holder { ticket: Some(ticket), .. } = blocker
            && let Some(relayed) = registry.holder(*ticket)
            && !relayed.chased.swap(true, Ordering::Relaxed)
        {
            let (registry, link) = (registry.clone(), waiter.unwrap_or(&relayed.link).clone());
            tokio::spawn(async move {
                chase_once(&registry, &relayed, &link).await;
                relayed.chased.store(false, Ordering::Relaxed);
            });
        }
    }
}

async fn chase_once(registry: &Arc<Registry>, relayed: &Arc<Relayed>, link: &Link) {
    if !matches!(relayed.phase(), Phase::Finished(_)) && !relayed.narrowed.load(Ordering::Relaxed) {
        // If it is still in the way after this, the waiter asks again.
        return narrow(relayed, link).await;
    }
    relayed.poll(registry, Some(link)).await;
    if let Phase::Finished(operation) = relayed.phase() {
        let setting =
            Settings::effective(&relayed.session.over(link), "spark.sql.thriftServer.incrementalCollect")
                .await;
        match setting {
            Ok(value) if value.eq_ignore_ascii_case("true") => relayed.set_phase(Phase::Fetching(operation)),
            Err(Error::Lost(_)) if !link.is(&relayed.link) => {}
            _ => return relayed.settle(registry, operation),
        }
    }
    sleep(POLL_PAUSE).await;
}

/// Replaces the guess from the text with what Spark says that the statement touches.
pub(super) async fn narrow(relayed: &Relayed, link: &Link) {
    let session = relayed.session.over(link);
    // Planning caches listings, which must not happen in the middle of a refresh.
    let _seen = relayed.session.seen.lock().await;
    if relayed.narrowed.load(Ordering::Relaxed) {
        return;
    }
    let reads = reads(relayed, &session).await;
    let mut writes = Vec::new();
    for written in &relayed.access.writes {
        writes.extend(table_written(written, &session).await);
    }
    if relayed.session.changes() == relayed.session_changes {
        relayed.narrow_to(Footprint { reads, writes, lists_tables: relayed.access.lists_tables });
    } else {
        relayed.narrowed.store(true, Ordering::Relaxed);
    }
}

async fn reads(relayed: &Relayed, session: &dyn Session) -> Vec<TablePattern> {
    let plan = match &relayed.access.reads {
        Reads::Nothing => return Vec::new(),
        Reads::Anything => return vec![TablePattern::ANY],
        Reads::Planned => Plan::of(session, &relayed.text).await,
        Reads::Relation(name) => Plan::of_reading(session, name).await,
    };
    match plan.as_ref().map(Plan::tables) {
        Ok(Some(tables)) => tables.iter().map(Into::into).collect(),
        Err(error) if relayed.phase() == Phase::Waiting && MISTAKES.iter().any(|class| error.is(class)) => {
            Vec::new()
        }
        _ => vec![TablePattern::ANY],
    }
}

/// `None` for a table that looks after concurrent writes by itself.
async fn table_written(written: &Written, session: &dyn Session) -> Option<TablePattern> {
    let Written::Table(name) = written else { return Some(written.pattern()) };
    match catalog::relation(session, &name.sql()).await {
        Ok(Relation::Native) => None,
        Ok(Relation::Table(table)) => Some((&table.name).into()),
        Err(error) if error.is_not_found() && name.parts().len() == 1 => {
            let schema = catalog::current_schema(session).await;
            Some(schema.map_or(written.pattern(), |schema| (&TableName::new(&schema, name.last())).into()))
        }
        _ => Some(written.pattern()),
    }
}
