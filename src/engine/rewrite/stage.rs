//! The Stage step: write the rows that the scope should hold beside the table.

use std::time::Duration;

use tokio::time::Instant;

use super::{Rewrite, RewritePlan};
use crate::engine::Context;
use crate::error::Failure;
use crate::plan::Tasks;
use crate::spark::Session;
use crate::table::Location;

/// Returns the stage's folder, and how long it took.
pub async fn fill(
    rewrite: &mut Rewrite<'_>,
    plan: &RewritePlan<'_>,
    cx: Context<'_>,
) -> Result<(Location, Duration), Failure> {
    let (table, name, started) = (rewrite.table, rewrite.locked.stage(), Instant::now());
    if table.is_read_by_serde() && plan.scope.tasks != Tasks::One {
        rewrite.settings.read_files_whole(cx).await?;
    }
    let folder = rewrite.create(&plan.stage, cx).await?;
    plan.scope.folders.check_stage(&folder)?;

    cx.note(format!("writing the new rows to {name}"));
    let mut settings = rewrite.settings.for_one_step();
    let filled = async {
        if table.is_hive() && plan.has_dynamic_partitions {
            settings.allow_dynamic_partitions(cx).await?;
        }
        for fill in &plan.fill_stage {
            cx.run(fill).await?;
        }
        Ok::<_, Failure>(())
    };
    let filled = filled.await;
    settings.restore(cx).await;
    filled?;
    plan.scope.check_stage_is_outside(&folder, cx).await?;
    Ok((folder, started.elapsed()))
}
