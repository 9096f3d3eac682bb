//! Finds out whether a relayed statement is really in somebody's way. This costs calls to Spark,
//! so it is done only once somebody waits.

use std::sync::Arc;

use tokio::time::sleep;

use super::Registry;
use super::footprint::{Mistakes, narrow};
use super::relayed::{Certainty, POLL_PAUSE, Relayed};
use crate::lock::Blocker;
use crate::rewrite::{Observer, Step};
use crate::wire::Link;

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
        {
            chase_one(registry, relayed, waiter);
        }
    }
}

pub(super) fn chase_one(registry: &Arc<Registry>, relayed: Arc<Relayed>, waiter: Option<&Link>) {
    let Ok(alone) = relayed.chased.clone().try_lock_owned() else { return };
    let (registry, link) = (registry.clone(), waiter.unwrap_or(&relayed.link).clone());
    tokio::spawn(async move {
        // If it is still in the way after this, the waiter asks again.
        if relayed.settle_unless_reading(&registry, &link).await {
            return;
        } else if relayed.certainty() == Certainty::Guessed {
            return narrow(&registry, &relayed, &link, Certainty::Planned, Mistakes::ReadAnything).await;
        }
        relayed.poll(&registry, Some(&link)).await;
        if !relayed.settle_unless_reading(&registry, &link).await {
            sleep(POLL_PAUSE).await;
        }
        drop(alone);
    });
}

/// Before a session changes, learns what its earlier statements touch, which could not be asked afterwards.
/// Spark analyses a statement some time after it accepts it, and this also lets that finish.
pub(super) async fn before_session_change(registry: &Registry, earlier: &[Arc<Relayed>], link: &Link) {
    for relayed in earlier {
        relayed.reads_on(link).await;
        if !relayed.settle_unless_reading(registry, link).await {
            narrow(registry, relayed, link, Certainty::PlannedSinceSent, Mistakes::ReadAnything).await;
        }
    }
}
