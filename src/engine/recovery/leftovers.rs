//! Drops the side tables that no commit depends on. Their rewrite may still run in a proxy with other locks, so each
//! table is first put out of that rewrite's reach. No folder is deleted while old files can still be moved into it.

use crate::engine::direct::ChosenStorage;
use crate::engine::journal::{Mark, PlacedTable, stored};
use crate::engine::side_tables::{self, LockedTable, trust};
use crate::engine::{Context, new_id};
use crate::error::Failure;
use crate::plan::side_tables as sql;
use crate::spark::{Reason, Session};
use crate::table::{SideTable, TableName};
use crate::telemetry::METRICS;

/// The `spare` tables that this session may drop. A draft's folder is kept if a stage was sealed from the draft.
pub(super) async fn locate(
    locked: LockedTable<'_>,
    spare: &[(TableName, Mark)],
    cx: Context<'_>,
) -> Result<Vec<PlacedTable>, Failure> {
    let mut droppable = Vec::new();
    for table in side_tables::locate(spare.iter().map(|(name, mark)| (name.clone(), mark.id())), &cx).await? {
        if !locked.engine.lends_rights(cx) || trust::is_harmless(locked.engine, &table, cx).await? {
            droppable.push(table);
        } else {
            cx.warn(trust::unsigned(&table.name).message);
        }
    }
    if droppable.iter().any(is_draft) {
        let stages = side_tables::marks(locked.name, 1, Vec::new(), &cx).await?;
        for (_, mark) in stages.iter().filter(|(_, mark)| matches!(mark, Mark::Sealed(..))) {
            let own = droppable.iter_mut().filter(|it| is_draft(it) && it.id.as_deref() == mark.id());
            own.for_each(|draft| draft.external_folder = None);
        }
    }
    Ok(droppable)
}

fn is_draft(table: &PlacedTable) -> bool {
    table.name.is(SideTable::Stage) && table.external_folder.is_some()
}

/// For a table that was seen to have no sealed stage.
pub(super) async fn drop_all(
    locked: LockedTable<'_>,
    spare: &[(TableName, Mark)],
    cx: Context<'_>,
) -> Result<(), Failure> {
    let mut tables = locate(locked, spare, cx).await?;
    if tables.is_empty() {
        return Ok(());
    }
    cx.note(format!("dropping what an earlier rewrite of {} left", locked.name));
    let first = locked.name.stage(1);
    let is_open =
        spare.iter().any(|(name, mark)| *name == first && matches!(mark, Mark::Spare { is_open: true, .. }));
    if let Some(stage) = tables.iter_mut().find(|it| is_open && it.name == first) {
        take_away(locked, stage, cx).await?;
    }
    let has_other_proxy = spare
        .iter()
        .any(|(_, mark)| matches!(mark, Mark::Spare { proxy, .. } if locked.engine.is_other_proxy(proxy)));
    if let Some(draft) = tables.iter().find(|it| is_draft(it))
        && !tables.iter().any(|it| it.name == locked.stage())
    {
        let placeholder = occupy_stage(locked, draft, has_other_proxy, cx).await?;
        tables.extend(placeholder);
    }
    let direct = ChosenStorage::for_side_tables(locked, &tables, cx).await?;
    let cx = cx.with_storage(direct.as_deref().unwrap_or(cx.storage));
    locked.drop_side_tables(&tables, cx).await?;
    METRICS.count_recovery("dropped");
    // Without its load target, another proxy that has sealed since it was last seen stops half way.
    if has_other_proxy && matches!(side_tables::mark(&locked.stage(), &cx).await?, Some(Mark::Sealed(..))) {
        locked.engine.schedule_recovery(locked.name);
        return Err(Failure::overtaken("its draft was sealed meanwhile"));
    }
    Ok(())
}

/// An overwrite seals its open `stage` by name. So the stage is renamed first, and only then checked for a seal.
async fn take_away(locked: LockedTable<'_>, stage: &mut PlacedTable, cx: Context<'_>) -> Result<(), Failure> {
    let taken = locked.name.side_table(SideTable::Stage, &new_id());
    match cx.run(&sql::rename(&stage.name, &taken)).await {
        Ok(_) => stage.name = taken,
        Err(error) if error.is_not_found() => return Err(Failure::overtaken("its stage is gone")),
        // Glue renames no table.
        Err(error) if error.is_refusal() => {}
        Err(error) => return Err(error.into()),
    }
    match side_tables::mark(&stage.name, &cx).await? {
        Some(Mark::Spare { id, .. }) if Some(&id) == stage.id.as_ref() => Ok(()),
        Some(_) if stage.name.is(SideTable::Stage) => Err(put_back(locked, &stage.name, cx).await),
        _ => Err(Failure::overtaken("its stage has changed")),
    }
}

/// For a stage that was `taken` away just as it was sealed. Recovery then starts again.
pub(super) async fn put_back(locked: LockedTable<'_>, taken: &TableName, cx: Context<'_>) -> Failure {
    match cx.run(&sql::rename(taken, &locked.name.stage(1))).await {
        Ok(_) => Failure::overtaken("its stage was sealed meanwhile"),
        Err(error) => error.into(),
    }
}

/// Creates a placeholder under the stage's name. A draft is sealed by creating the stage, which then fails.
async fn occupy_stage(
    locked: LockedTable<'_>,
    draft: &PlacedTable,
    has_other_proxy: bool,
    cx: Context<'_>,
) -> Result<Option<PlacedTable>, Failure> {
    let (Some(id), Some(folder)) = (&draft.id, &draft.external_folder) else { return Ok(None) };
    let stage = locked.stage();
    let mark = [locked.mark(&stage, id), stored::done(id)].concat();
    match cx.run(&sql::create_empty(&stage, folder, &mark)).await {
        Ok(_) => Ok(Some(PlacedTable::new(stage, id))),
        Err(error) if error.is(Reason::TableExists) => {
            Err(Failure::overtaken("its draft was sealed meanwhile"))
        }
        // A draft can be registered at a folder that nobody may make. Or the table was made in spite of the error.
        Err(error) if error.is_refusal() && !has_other_proxy => {
            let is_made = matches!(side_tables::mark(&stage, &cx).await?, Some(Mark::Spare { .. }));
            Ok(is_made.then(|| PlacedTable::new(stage, id)))
        }
        Err(error) => Err(error.into()),
    }
}
