//! One rewrite, from its lock to its last DROP. docs/how-it-works.md explains the steps.

use super::seal::{self, CheckedStage};
use super::{
    Done, Operation, TableChange, abort, check_moves, check_overwrite, in_transaction, lock, version,
};
use crate::engine::commit::Ending;
use crate::engine::workspace::{Mode, Report, Scratch, Target};
use crate::engine::{Context, Engine};
use crate::error::Failure;
use crate::lock::Exclusion;
use crate::telemetry::{Extent, METRICS, Step};

pub async fn run<O: Operation>(
    engine: &Engine,
    operation: &O,
    cx: Context<'_>,
) -> Result<Done<O::Reply>, Failure> {
    // The larger futures are boxed, because every level that awaits a future holds a copy of it on the stack.
    let target = Box::pin(lock::lock(engine, operation.intent(), Mode::Execute, cx.at(Step::Lock))).await;
    let target = target.map_err(Failure::unchanged)?;
    let cx = target.context(cx);
    let mut scratch = Scratch::new(&target.settings);

    let outcome = match Box::pin(prepare(operation, &target, &mut scratch, cx)).await {
        Ok((reply, Some(checked))) => {
            let extent = Box::pin(commit(&target, &mut scratch, checked, cx)).await;
            extent.map(|extent| Done { reply, extent: Some(extent) })
        }
        unsealed => {
            let outcome = unsealed.map(|(reply, _)| Done { reply, extent: None });
            abort::before_seal(&target, &scratch, outcome, cx).await
        }
    };

    let cx = cx.at(Step::Drop);
    scratch.end(&target.table.name, cx).await;
    lock::release(&target, outcome, cx).await
}

/// Everything before the seal, where a failure leaves the table unchanged. Returns no stage if no file would change.
async fn prepare<'t, O: Operation>(
    operation: &O,
    target: &'t Target,
    scratch: &mut Scratch,
    cx: Context<'_>,
) -> Result<(O::Reply, Option<CheckedStage<'t>>), Failure> {
    let mut report = Report::default();
    let (reply, change) = operation.prepare(target, scratch, &mut report, cx.at(Step::Probe)).await?;
    let checked = match change {
        TableChange::Nothing => None,
        TableChange::Version(history, counts) => {
            version::record_without_files(target, &report, history, counts, cx.at(Step::Probe)).await?;
            None
        }
        TableChange::Files(change) => {
            Some(Box::pin(check_moves::run(target, scratch, &report, change, cx)).await?)
        }
        TableChange::Partitions(change) => {
            Box::pin(check_overwrite::run(target, change, cx.at(Step::Seal))).await?
        }
    };
    match checked {
        Some(_) => in_transaction::keep_table(target.locked(), Exclusion::Readers, cx.at(Step::Seal)).await?,
        // Two transactions that each replace some rows must take turns, even if they find no such rows.
        None => in_transaction::keep_table(target.locked(), Exclusion::Nobody, cx).await?,
    }
    Ok((reply, checked))
}

/// The Seal, Commit, Verify and Drop steps.
async fn commit<'t>(
    target: &'t Target,
    scratch: &mut Scratch,
    checked: CheckedStage<'t>,
    cx: Context<'_>,
) -> Result<Extent, Failure> {
    let extent = checked.extent.clone();
    // The mover may be Spark's although the statement has read the files directly.
    let cx = if extent.storage.is_direct { cx } else { cx.with_storage(&*target.engine.parts.storage) };
    let cx = scratch.will_list(target, cx);
    let (mut sealed, guard) = seal::write(target, scratch, checked, cx.at(Step::Seal)).await?;
    let ending = match sealed.commit_and_verify(&mut scratch.settings, cx).await {
        Ok(ending) => ending,
        Err(failure) => {
            return Err(
                abort::after_seal(target, scratch, &sealed, guard, failure, cx.at(Step::Verify)).await
            );
        }
    };

    in_transaction::record(&target.table, scratch, &sealed.manifest, cx);
    let cleaned = sealed.clean_up(&ending, &scratch.side_tables(), cx.at(Step::Drop)).await;
    let is_clean = cleaned.is_ok();
    if is_clean {
        guard.disarm();
    }
    match (ending, cleaned, cx.transaction) {
        (Ending::Undone(cause), _, Some(transaction)) | (_, Err(cause), Some(transaction)) => {
            return Err(transaction.abort_after(cause));
        }
        (Ending::Undone(cause), ..) => return Err(cause.unchanged()),
        (Ending::Committed, ..) => METRICS.count_commit(&extent),
    }
    version::after_commit(target, &extent, is_clean, cx.at(Step::Drop)).await;
    Ok(extent)
}
