//! The Stage step: write the rows that the scope should hold beside the table.

use std::time::Duration;

use tokio::time::Instant;

use super::{Rewrite, RewritePlan};
use crate::engine::Context;
use crate::error::Failure;
use crate::plan::Tasks;
use crate::spark::{Session, catalog};
use crate::table::SideTable;

const SYNTAX_ERROR: &str = "42601";

/// Returns how long it took.
pub async fn fill(
    rewrite: &mut Rewrite<'_>,
    plan: &RewritePlan<'_>,
    cx: Context<'_>,
) -> Result<Duration, Failure> {
    let (table, name, started) = (rewrite.table, rewrite.locked.stage(), Instant::now());
    if table.is_read_by_serde() && plan.scope.tasks != Tasks::One {
        rewrite.settings.read_files_whole(cx).await?;
    }
    let [create, for_older_spark] = &plan.create_stage;
    match rewrite.create(SideTable::Stage, create, cx).await {
        Err(failure) if failure.sql_state == SYNTAX_ERROR => {
            rewrite.create(SideTable::Stage, for_older_spark, cx).await?
        }
        created => created?,
    }
    // The session may still have cached an earlier stage that another session dropped.
    let (refreshed, stage) = tokio::join!(biased; catalog::refresh(&cx, &name), catalog::table(&cx, &name));
    let stage = refreshed.and(stage)?.ok_or_else(|| Failure::conflict(&name, "was dropped"))?;
    plan.scope.folders.check_stage(&stage.storage.location)?;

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
    plan.scope.check_stage_is_outside(&stage.storage.location, cx).await?;
    Ok(started.elapsed())
}
