//! From the probe to the seal, for a commit that overwrites each changed partition.

mod check_folders;
mod check_stage;
mod plan;

pub use plan::OverwritePlan;

use super::Rewrite;
use super::probe::Probed;
use super::seal::CheckedStage;
use crate::engine::Context;
use crate::error::Failure;
use crate::plan::Tasks;
use crate::telemetry::Step;

/// `None` if every partition already holds the right rows.
pub(super) async fn stage_and_check<'a>(
    rewrite: &mut Rewrite<'a>,
    probed: Probed,
    cx: Context<'_>,
) -> Result<Option<CheckedStage<'a>>, Failure> {
    let plan = OverwritePlan::build(rewrite, probed, cx.at(Step::Probe)).await?;

    let cx = cx.at(Step::Stage);
    if rewrite.table.is_read_by_serde() && plan.scope.tasks != Tasks::One {
        rewrite.settings.read_files_whole(cx).await?;
    }
    let folder = rewrite.create(&plan.staging.stage, cx).await?;
    plan.scope.folders.check_stage(&folder)?;
    let (staging_time, ()) = plan.fill.run(rewrite, &plan.staging, async { Ok(()) }, cx).await?;
    if plan.is_by_file {
        rewrite.settings.read_files_apart(cx).await?;
    }
    plan.scope.check_stage_is_outside(&folder, cx).await?;
    check_folders::run(rewrite, &plan, &folder, cx).await?;

    let cx = cx.at(Step::Seal);
    let differing = check_stage::run(rewrite, &plan, cx).await?;
    if differing.is_empty() {
        return Ok(None);
    }
    let method = plan.method(rewrite, differing);
    method.rehearse(&plan.scope, cx).await?;
    plan.warnings(rewrite.table).iter().for_each(|warning| cx.warn(warning));
    let OverwritePlan { extent, staging, .. } = plan;
    Ok(Some(CheckedStage {
        change: method.change(),
        method: Box::new(method),
        extent,
        staging_time,
        time_zone: staging.time_zone,
        sweep: None,
    }))
}
