//! Makes a side table: on the table's own file system, in a folder that only Spark's user can enter.

use super::Rewrite;
use crate::engine::Context;
use crate::error::{Failure, FailureKind, Obstacle, Rejection};
use crate::plan::side_tables::Definition;
use crate::plan::{Place, directories, side_table_folder};
use crate::spark::{self, Reason, Session, catalog};
use crate::table::{Location, SideTable, Table};

impl Rewrite<'_> {
    pub async fn place(&mut self, cx: Context<'_>) -> Result<Place, Failure> {
        if let Some(place) = &self.place {
            return Ok(place.clone());
        }
        let work_root = self.locked.engine.work_root();
        if let Some(place) =
            Place::for_moves(self.table, work_root.as_ref()).filter(|_| self.table.side_names.has_draft)
        {
            return Ok(place);
        }
        let managed_stage = match catalog::default_location(&cx, &self.locked.stage()).await {
            // A schema in Glue need not have a location.
            Err(error) if error.is_refusal() => None,
            location => Some(location?),
        };
        Ok(self.place.insert(Place::of(self.table, managed_stage.as_ref(), work_root.as_ref())).clone())
    }

    /// Returns the new table's folder, which is empty.
    pub(super) async fn create(
        &mut self,
        definition: &Definition,
        cx: Context<'_>,
    ) -> Result<Location, Failure> {
        if cx.is_cancelled() {
            return Err(Failure::cancelled());
        }
        let place = self.place(cx).await?;
        let Some(folder) = place.folder(self.table, definition.kind) else {
            return self.create_managed(definition, cx).await;
        };
        self.will_make(definition.kind, side_table_folder(&folder));
        match (external(self.table, definition, &folder, cx).await, place) {
            (Err(failure), _) if self.table.side_names.has_draft => Err(failure.hindered(no_place())),
            (Err(failure), Place::Beside(parent)) if failure.kind == FailureKind::Failed => {
                cx.note(format!("Spark cannot make a table in {parent}; using the schema's folder. Set commit.work_root to choose another"));
                self.locked.drop_tables(&[self.table.side_table(definition.kind)], cx).await?;
                self.place = Some(Place::Schema);
                self.create_managed(definition, cx).await
            }
            (created, _) => created,
        }
    }

    async fn create_managed(
        &mut self,
        definition: &Definition,
        cx: Context<'_>,
    ) -> Result<Location, Failure> {
        self.will_make(definition.kind, None);
        match run(definition, None, cx).await {
            Err(error) if error.is(Reason::LocationExists) => {
                self.clear_leftover_folder(definition.kind, cx).await?;
                run(definition, None, cx).await?;
            }
            created => created?,
        }
        let folder = folder_of(self.table, definition.kind, cx).await?;
        if folder.is_local() && self.table.storage.location.is_remote() {
            let reason = format!(
                "its stage would lie in {folder}, on a disk that may not outlive Spark. Set commit.work_root, or give the schema a location"
            );
            return Err(Rejection::unsafe_table(&self.table.name, &reason).into());
        }
        if folder.has_real_folders() {
            match cx.run(&directories::make_private(&folder)).await {
                Err(error) if error.is_refusal() => warn_of_mode(&folder, &error, cx),
                written => drop(written?),
            }
        }
        Ok(folder)
    }

    /// A killed job's files are never the only copy of anything: a side table is registered before it gets a row.
    async fn clear_leftover_folder(&mut self, kind: SideTable, cx: Context<'_>) -> Result<(), Failure> {
        let folder = catalog::default_location(&cx, &self.table.side_table(kind)).await?;
        check_is_outside_table(self.table, &folder)?;
        cx.note(format!("clearing files that were left in {folder}"));
        self.locked.delete_folders(&[folder], cx).await
    }
}

/// Returns the folder that the catalog gives. [`Rewrite::will_make`] comes first.
pub(super) async fn external(
    table: &Table,
    definition: &Definition,
    folder: &Location,
    cx: Context<'_>,
) -> Result<Location, Failure> {
    check_is_outside_table(table, folder)?;
    run(definition, Some(folder), cx).await?;
    let made = folder_of(table, definition.kind, cx).await?;
    // Making the table has shown only what the metastore may do. This write deletes the folder for a moment.
    let root = side_table_folder(&made).unwrap_or_else(|| made.clone());
    let mut written = cx.run(&directories::make_private(&root)).await;
    if root != made && written.is_ok() {
        written = cx.run(&directories::make_private(&made)).await;
    }
    match written {
        Err(error) if error.is(Reason::DeniedByAuthorizer) && !table.side_names.has_draft => {
            warn_of_mode(&root, &error, cx)
        }
        written => drop(written?),
    }
    Ok(made)
}

pub(super) fn no_place() -> Obstacle {
    Obstacle::new("Spark cannot write beside the table", Place::REMEDY)
}

async fn folder_of(table: &Table, kind: SideTable, cx: Context<'_>) -> Result<Location, Failure> {
    let name = table.side_table(kind);
    // The session may still have cached an earlier table of this name that another session dropped.
    if name.stage_number().is_some() {
        catalog::refresh(&cx, &name).await?;
    }
    let folder = catalog::table(&cx, &name)
        .await?
        .ok_or_else(|| Failure::conflict(&name, "was dropped"))?
        .storage
        .location;
    check_is_outside_table(table, &folder)?;
    Ok(folder)
}

fn check_is_outside_table(table: &Table, folder: &Location) -> Result<(), Rejection> {
    let own = &table.storage.location;
    match own.overlaps(folder) {
        true => Err(Rejection::unsafe_table(
            &table.name,
            &format!("its location {own} overlaps that of its stage, {folder}"),
        )),
        false => Ok(()),
    }
}

pub(super) async fn run(
    definition: &Definition,
    folder: Option<&Location>,
    cx: Context<'_>,
) -> Result<(), spark::Error> {
    let (mut outcome, spellings) = (Ok(()), definition.spellings(folder));
    let skipped = if cx.version().await?.may_name_catalog_in_like() { 0 } else { spellings.len() - 1 };
    for statement in spellings.iter().skip(skipped) {
        outcome = cx.uncancellable().run(statement).await.map(drop);
        if !outcome.as_ref().is_err_and(|error| error.is(spark::Reason::Syntax)) {
            break;
        }
    }
    outcome
}

fn warn_of_mode(folder: &Location, error: &spark::Error, cx: Context<'_>) {
    cx.warn(format!(
        "{folder} could not be made private, so it is as readable as any new folder there. {}",
        error.for_log()
    ));
}
