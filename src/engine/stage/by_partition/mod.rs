//! Stages the whole of each changed partition, for a commit that overwrites them.

mod check_folders;
mod plan;

pub use self::plan::OverwritePlan;

use std::time::Duration;

use crate::engine::Context;
use crate::engine::probe::Probed;
use crate::engine::workspace::{Report, Scratch, Target};
use crate::error::Failure;
use crate::plan::Tasks;
use crate::telemetry::Step;

pub struct PartitionsChange<'a> {
    pub plan: OverwritePlan<'a>,
    /// Sets the commit's deadline.
    pub staging_time: Duration,
}

pub async fn stage<'a>(
    target: &'a Target,
    scratch: &mut Scratch,
    report: &mut Report,
    probed: Probed<'_>,
    cx: Context<'_>,
) -> Result<PartitionsChange<'a>, Failure> {
    let cx = scratch.will_list(target, cx).at(Step::Probe);
    let plan = OverwritePlan::build(target, scratch, report, probed, cx).await?;

    let cx = cx.at(Step::Stage);
    if target.table.is_read_by_serde() && plan.scope.tasks != Tasks::One {
        scratch.settings.read_files_whole(cx).await?;
    }
    let folder = scratch.create(target, &plan.staging.stage, cx).await?;
    plan.scope.folders.check_stage(&folder)?;
    let (staging_time, ()) = plan.fill.run(target, &plan.staging, async { Ok(()) }, cx).await?;
    if plan.is_by_file {
        scratch.settings.read_files_apart(cx).await?;
    }
    plan.scope.check_stage_is_outside(&folder, cx).await?;
    check_folders::run(target, scratch, &plan, &folder, cx).await?;
    Ok(PartitionsChange { plan, staging_time })
}
