//! The Seal step: the one statement after which the change must be completed.

use std::time::Duration;

use super::{Rewrite, RewritePlan, abort};
use crate::engine::Context;
use crate::engine::commit::{self, CommitLease, SealedStage};
use crate::engine::journal::{Change, Identity, Manifest, stored};
use crate::engine::recovery::RecoveryGuard;
use crate::error::Failure;

/// A commit gets this many times as long as staging took.
const COMMIT_TIME_FACTOR: u32 = 5;

pub async fn write<'a>(
    rewrite: &mut Rewrite<'a>,
    plan: &RewritePlan<'_>,
    change: Change,
    staging_time: Duration,
    cx: Context<'_>,
) -> Result<(SealedStage<'a>, RecoveryGuard<'a>), Failure> {
    let (locked, table) = (rewrite.locked, rewrite.table);
    let method = commit::method(table, &change, Some((&plan.scope, rewrite.settings.full_file())));
    method.rehearse(&plan.scope, cx).await?;
    plan.warnings(&*method).iter().for_each(|warning| cx.warn(warning));
    let settings = rewrite.settings.record(&plan.time_zone);
    let manifest = Manifest { id: cx.id.into(), target: Identity::of(table), settings, change };
    let term = locked.engine.config().commit.min_deadline.max(staging_time * COMMIT_TIME_FACTOR);
    let lease = CommitLease::begin(locked, term, cx.id);
    let properties = stored::sealed(&manifest, &lease.current, method.instructions());

    rewrite.has_reached_seal = true;
    let guard = RecoveryGuard::arm(locked);
    if let Err(error) = locked.mark_stage(&properties, cx.uncancellable()).await {
        return Err(abort::withdraw(rewrite, guard, error.into(), cx).await);
    }
    cx.note("sealed; from here on a cancel or a crash does not stop the change");
    Ok((SealedStage { locked, manifest, method, lease }, guard))
}
