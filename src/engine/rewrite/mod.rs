//! One DELETE, UPDATE or MERGE from its lock to its last DROP. Each step up to the seal has a file here.

mod abort;
mod analyse;
mod check_folders;
mod check_stage;
mod create;
mod guards;
mod plan;
mod probe;
mod request;
mod scratch_table;
mod seal;
mod stage;
mod state;
mod table_lock;

pub use plan::{Baseline, RewritePlan};
pub use probe::probe;
pub use request::{ResolvedDml, RewriteRequest, resolve};
pub use state::{Mode, Rewrite};
pub use table_lock::lock_table;

use super::{Context, Engine};
use crate::error::Failure;
use crate::plan::Counts;
use crate::sql::Dml;
use crate::telemetry::Step;

pub async fn run(engine: &Engine, request: &RewriteRequest, cx: Context<'_>) -> Result<Counts, Failure> {
    let locked = lock_table(engine, request, Mode::Execute, cx.at(Step::Lock)).await;
    let (lock, settings) = locked.map_err(Failure::unchanged)?;
    let (mut rewrite, cx) = (Rewrite::new(engine, &lock, settings, Mode::Execute), cx.under(&*lock.hold));
    let mut outcome = steps(&mut rewrite, &request.dml, cx).await;
    if !rewrite.has_reached_seal {
        outcome = abort::before_seal(&rewrite, outcome, cx.at(Step::Drop)).await;
    }
    rewrite.settings.restore(cx.at(Step::Drop)).await;
    outcome
}

/// The steps that docs/guarantees.md gives, after Lock. It returns early if no row would differ.
async fn steps(rewrite: &mut Rewrite<'_>, dml: &Dml, cx: Context<'_>) -> Result<Counts, Failure> {
    let probed = probe(rewrite, dml, cx.at(Step::Probe)).await?;
    let counts = probed.effects.counts;
    let Some(plan) = RewritePlan::build(rewrite, probed, cx.at(Step::Probe)).await? else {
        return Ok(counts);
    };

    let (folder, staging_time) = stage::fill(rewrite, &plan, cx.at(Step::Stage)).await?;
    check_folders::run(rewrite, &plan, &folder, cx.at(Step::Stage)).await?;

    let Some(change) = check_stage::run(rewrite, &plan, cx.at(Step::Seal)).await? else { return Ok(counts) };
    let (mut sealed, guard) = seal::write(rewrite, &plan, change, staging_time, cx.at(Step::Seal)).await?;

    if let Err(failure) = sealed.commit_and_verify(&mut rewrite.settings, cx).await {
        return Err(abort::after_seal(rewrite, &sealed, guard, failure, cx.at(Step::Verify)).await);
    }

    if sealed.clean_up(&rewrite.side_tables(), cx.at(Step::Drop)).await.is_ok() {
        guard.disarm();
    }
    Ok(counts)
}
