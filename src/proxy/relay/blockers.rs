//! Finds out whether a relayed statement really blocks a waiter. This costs calls to Spark, so it is done only once
//! somebody waits.

use std::sync::Arc;

use tokio::time::sleep;

use super::{Certainty, POLL_PAUSE, Relayed, RelayedStatements, footprint};
use crate::engine::Observer;
use crate::lock::Blocker;
use crate::telemetry::Step;
use crate::wire::Link;

/// Observes the recovery that runs with the proxy's own login.
pub struct RecoveryObserver(pub Arc<RelayedStatements>);

impl Observer for RecoveryObserver {
    fn note(&self, step: Step, text: &str) {
        tracing::info!(%step, "recovery: {text}");
    }

    fn blocked(&self, blockers: &[Blocker]) {
        investigate_all(&self.0, blockers, None);
    }
}

pub fn investigate_all(statements: &Arc<RelayedStatements>, blockers: &[Blocker], waiter: Option<&Link>) {
    for relayed in blockers.iter().filter_map(|blocker| statements.by_ticket(blocker.ticket()?)) {
        investigate(statements, relayed, waiter);
    }
}

/// Asks Spark one question in the background. If the statement is still in the way afterwards, the waiter asks again.
///
/// The question goes over the waiter's link if there is one, because a synchronous statement keeps its own link busy.
/// It still runs in the statement's session, so that names resolve as they do for the statement.
pub fn investigate(statements: &Arc<RelayedStatements>, relayed: Arc<Relayed>, waiter: Option<&Link>) {
    let Ok(inquiry) = relayed.inquiry.clone().try_lock_owned() else { return };
    let statements = statements.clone();
    let link = waiter.unwrap_or(&relayed.link).clone();
    tokio::spawn(async move {
        let _inquiry = inquiry;
        if statements.release_unless_reading(&relayed, &link).await {
            return;
        } else if relayed.certainty() == Certainty::Guessed {
            footprint::narrow(&statements, &relayed, &link, Certainty::Planned).await;
            return;
        }
        statements.poll(&relayed, Some(&link)).await;
        if !statements.release_unless_reading(&relayed, &link).await {
            sleep(POLL_PAUSE).await;
        }
    });
}

/// Before a session changes, learns what its earlier statements touch: afterwards their names may resolve differently.
/// Spark analyses a statement some time after it accepts it, and the questions also give the analysis time to finish.
pub async fn before_session_change(statements: &RelayedStatements, earlier: &[Arc<Relayed>], link: &Link) {
    for relayed in earlier {
        relayed.reads_on(link).await;
        if !statements.release_unless_reading(relayed, link).await {
            footprint::narrow(statements, relayed, link, Certainty::PlannedSinceSent).await;
        }
    }
}
