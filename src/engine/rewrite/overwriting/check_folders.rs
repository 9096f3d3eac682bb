//! Finds out before the seal whether the file system would stop the overwrite half way.

use bytesize::ByteSize;

use super::OverwritePlan;
use crate::engine::journal::{Sweep, probe_folder};
use crate::engine::rewrite::Rewrite;
use crate::engine::{Context, scope_files};
use crate::error::{Failure, FailureKind, SqlState};
use crate::plan::directories;
use crate::spark::listing::Globs;
use crate::spark::{Error, Reason, Session, Settings};
use crate::table::{Location, SideTable};

const USUAL_BLOCK: u64 = 128 << 20;

/// Makes and deletes a hidden folder wherever the commit will write. What the proxy's killed jobs have left goes too.
pub async fn run(
    rewrite: &mut Rewrite<'_>,
    plan: &OverwritePlan<'_>,
    stage: &Location,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let folders: Vec<_> = plan.scope.folders.to_write_in(stage).into_iter().collect();
    let leftovers = &plan.scope.surroundings.own_staging;
    if folders.is_empty() && leftovers.is_empty() {
        return Ok(());
    }
    rewrite.will_make(SideTable::Sweep, None);
    let mut sweep = match Sweep::create(rewrite.locked, cx).await {
        Err(error) if error.is_refusal() => {
            warn_unchecked(&error, cx);
            return Ok(());
        }
        sweep => sweep?,
    };
    if can_make_folders(rewrite, &mut sweep, &folders, cx).await? {
        sweep.adopt(leftovers, cx).await?;
        if let Some(folder) = plan.scope.folders.kept_folder().filter(Location::may_be_on_hdfs) {
            check_quota(rewrite, plan, &folder, stage, cx).await?;
        }
    }
    match sweep.drop_with_folders(cx).await {
        Ok(()) => rewrite.has_dropped(SideTable::Sweep),
        Err(failure) if failure.kind == FailureKind::Unavailable => return Err(failure),
        // Perhaps a client is listing tables. The sweep can go with the stage.
        Err(_) => {}
    }
    Ok(())
}

/// It is the metastore that makes them, usually as Spark's user. Returns false if it has fewer rights than Spark.
async fn can_make_folders(
    rewrite: &Rewrite<'_>,
    sweep: &mut Sweep<'_>,
    parents: &[Location],
    cx: Context<'_>,
) -> Result<bool, Failure> {
    let probes: Vec<_> = parents.iter().map(|parent| probe_folder(parent, cx)).collect();
    match sweep.adopt(&probes, cx).await {
        Err(error) if error.is_refusal() => {}
        adopted => return Ok(adopted.map(|()| true)?),
    }
    // The statement may have made some of the folders, so each is adopted even after one has failed.
    let mut first_failed = None;
    for (parent, probe) in parents.iter().zip(probes).take_while(|_| !cx.is_cancelled()) {
        match sweep.adopt(&[probe], cx).await {
            Err(error) if error.is_refusal() => drop(first_failed.get_or_insert((parent, error))),
            adopted => adopted?,
        }
    }
    let Some((parent, refusal)) = first_failed else { return Ok(true) };
    // Nobody can delete this one again, so it has the same name each time.
    match cx.run(&directories::make_private(&parent.join(".spark-dml-proxy"))).await {
        Err(error) if !error.is(Reason::DeniedByAuthorizer) => {
            Err(cannot_write(rewrite, &format!("in {parent}"), error))
        }
        _ => {
            warn_unchecked(&refusal, cx);
            Ok(false)
        }
    }
}

/// HDFS counts a whole block for a file that is being written, and Hive writes the new files before it deletes the old.
async fn check_quota(
    rewrite: &Rewrite<'_>,
    plan: &OverwritePlan<'_>,
    folder: &Location,
    stage: &Location,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let staged = scope_files::list(Globs::of([stage]), cx).await?;
    let new = staged.iter().fold(0_u64, |bytes, (_, contents)| bytes.saturating_add(contents.bytes));
    let freed = if rewrite.table.is_read_by_serde() { 0 } else { plan.scope.files.bytes() };
    let block = Settings::effective(&cx, "dfs.blocksize").await?;
    // To Hadoop, `128m` means MiB.
    let block = block.parse().or_else(|_| format!("{block}ib").parse().map(|size: ByteSize| size.as_u64()));
    let needed = new.saturating_add(block.unwrap_or(USUAL_BLOCK)).saturating_sub(freed);
    if needed == 0 {
        return Ok(());
    }
    match cx.run(&directories::reserve(&probe_folder(folder, cx).join("quota"), needed)).await {
        Err(error) if error.is(Reason::OverQuota) => {
            return Err(cannot_write(rewrite, &format!("{} more in {folder}", ByteSize(needed)), error));
        }
        // Perhaps no data node takes so large a block.
        Err(error) if error.is_refusal() => warn_unchecked(&error, cx),
        written => drop(written?),
    }
    Ok(())
}

fn cannot_write(rewrite: &Rewrite<'_>, what: &str, error: Error) -> Failure {
    if !error.is_refusal() {
        return error.into();
    }
    let message =
        format!("{} cannot be overwritten, because Spark cannot write {what}: {error}", rewrite.table.name);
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
