//! Finds out before the seal whether the file system would stop the overwrite half way.

use bytesize::ByteSize;

use super::OverwritePlan;
use crate::engine::Context;
use crate::engine::workspace::{Scratch, Target};
use crate::error::{Failure, FailureKind, SqlState};
use crate::plan::directories;
use crate::spark::{Error, Reason, Session, Settings};
use crate::storage::{Deleter, Globs};
use crate::table::{Location, Table};

const USUAL_BLOCK: u64 = 128 << 20;

/// Makes and deletes a hidden folder wherever the commit will write. Also deletes what the proxy's killed jobs left.
pub async fn run(
    target: &Target,
    scratch: &mut Scratch,
    plan: &OverwritePlan<'_>,
    stage: &Location,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let folders: Vec<_> = plan.scope.folders.to_write_in(stage).into_iter().collect();
    let leftovers = &plan.scope.surroundings.own_staging;
    if folders.is_empty() && leftovers.is_empty() {
        return Ok(());
    }
    let locked = target.locked();
    let name = locked.deleter_table(cx);
    scratch.will_make_helper(name.clone(), cx);
    let mut deleter =
        match cx.storage.open_deleter(locked.helper(name.clone(), cx), &cx.uncancellable()).await {
            Err(error) if error.is_refusal() => {
                warn_unchecked(&error, cx);
                return Ok(());
            }
            deleter => deleter?,
        };
    if can_make_folders(&target.table, &mut *deleter, &folders, cx).await? {
        deleter.make_and_delete(leftovers, &cx.uncancellable()).await?;
        if let Some(folder) =
            plan.scope.folders.kept_folder().filter(|it| cx.storage.capabilities(it).may_have_quotas)
        {
            check_quota(&target.table, plan, &folder, stage, cx).await?;
        }
    }
    match locked.drop_tables(deleter.helper_table().cloned().as_slice(), cx).await {
        Ok(()) => scratch.has_dropped(&name),
        Err(failure) if failure.kind == FailureKind::Unavailable => return Err(failure),
        // Perhaps a client is listing tables. The deleter's table can go with the stage.
        Err(_) => {}
    }
    Ok(())
}

/// The metastore makes the test folders, usually as Spark's user. Returns false if it has fewer rights than Spark.
async fn can_make_folders(
    table: &Table,
    deleter: &mut dyn Deleter,
    parents: &[Location],
    cx: Context<'_>,
) -> Result<bool, Failure> {
    let probes: Vec<_> = parents.iter().map(|parent| directories::test_folder(parent, cx.id)).collect();
    match deleter.make_and_delete(&probes, &cx.uncancellable()).await {
        Err(error) if error.is_refusal() => {}
        made => return Ok(made.map(|()| true)?),
    }
    // The failed statement may have made some folders, so the deleter gets each folder even after a failure.
    let mut first_failed = None;
    for (parent, probe) in parents.iter().zip(probes).take_while(|_| !cx.is_cancelled()) {
        match deleter.make_and_delete(&[probe], &cx.uncancellable()).await {
            Err(error) if error.is_refusal() => drop(first_failed.get_or_insert((parent, error))),
            made => made?,
        }
    }
    let Some((parent, refusal)) = first_failed else { return Ok(true) };
    // Test Spark's own rights. The proxy cannot delete this folder again, so it has the same name each time.
    match cx.run(&directories::make_private(&parent.join(".spark-dml-proxy"))).await {
        Err(error) if !error.is(Reason::DeniedByAuthorizer) => {
            Err(cannot_write(table, &format!("in {parent}"), error))
        }
        _ => {
            warn_unchecked(&refusal, cx);
            Ok(false)
        }
    }
}

/// HDFS counts a whole block for a file that is being written, and Hive writes the new files before it deletes the old.
async fn check_quota(
    table: &Table,
    plan: &OverwritePlan<'_>,
    folder: &Location,
    stage: &Location,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let staged = cx.storage.list_folders(Globs::of([stage]), &cx).await?;
    let new = staged.iter().fold(0_u64, |bytes, (_, contents)| bytes.saturating_add(contents.bytes));
    let freed = if table.is_read_by_serde() { 0 } else { plan.scope.files.bytes() };
    let block = Settings::effective(&cx, "dfs.blocksize").await?;
    // To Hadoop, `128m` means MiB.
    let block = block.parse().or_else(|_| format!("{block}ib").parse().map(|size: ByteSize| size.as_u64()));
    let needed = new.saturating_add(block.unwrap_or(USUAL_BLOCK)).saturating_sub(freed);
    if needed == 0 {
        return Ok(());
    }
    match cx.run(&directories::reserve(&directories::test_folder(folder, cx.id).join("quota"), needed)).await
    {
        Err(error) if error.is(Reason::OverQuota) => {
            return Err(cannot_write(table, &format!("{} more in {folder}", ByteSize(needed)), error));
        }
        // Perhaps no data node takes so large a block.
        Err(error) if error.is_refusal() => warn_unchecked(&error, cx),
        written => drop(written?),
    }
    Ok(())
}

fn cannot_write(table: &Table, what: &str, error: Error) -> Failure {
    if !error.is_refusal() {
        return error.into();
    }
    let message = format!("{} cannot be overwritten, because Spark cannot write {what}: {error}", table.name);
    let sql_state =
        if error.is(Reason::OverQuota) { SqlState::DiskFull } else { SqlState::InsufficientPrivilege };
    Failure::new(FailureKind::Failed, sql_state, message)
}

fn warn_unchecked(error: &Error, cx: Context<'_>) {
    cx.warn(format!(
        "the rights and quotas of the table's folders could not be checked. {}",
        error.for_log()
    ));
}
