//! The checks of a stage whose files will be moved, and the list of those files.

use std::collections::BTreeMap;

use super::MovePlan;
use crate::engine::Context;
use crate::engine::checksums::measure;
use crate::engine::probe::{failed_on_files, touched_files};
use crate::engine::stage::file_change::unmatched;
use crate::engine::stage::{StagedFiles, altered_values};
use crate::error::Failure;
use crate::format::parquet::Footer;
use crate::format::{FileFormat, Sample, sample};
use crate::plan::{Measure, Tasks, moves, rows_by_file, touched};
use crate::spark::Session;
use crate::storage::Listing;
use crate::table::{Location, Partition, Table};

/// Fails unless the stage has the rows that the probe predicts.
pub async fn run(table: &Table, plan: &MovePlan<'_>, cx: Context<'_>) -> Result<StagedFiles, Failure> {
    if plan.rows.is_empty() {
        return Ok(StagedFiles::new());
    }
    cx.note("checking the stage");
    let MovePlan { work, staging, .. } = plan;
    let tasks = Tasks::for_files(table, plan.rows.len(), plan.to_write, staging.effects.arrivals());
    let reads_by_range = cx.storage.capabilities(&work.folder).reads_by_range;
    let most = if reads_by_range { sample::MAX_FILES_BY_RANGE } else { sample::MAX_FILES };
    let are_few = tasks == Tasks::One || (reads_by_range && plan.to_write.files <= most);
    let has_few_footers = are_few && !table.is_hive() && table.format() == "parquet";
    let (counted, listing) = if staging.may_alter_values {
        measure_and_list(table, plan, tasks, cx).await?
    } else if has_few_footers && let Some(agreeing) = count_by_footers(table, plan, most, cx).await? {
        agreeing
    } else {
        count_by_file(table, &work.folder, tasks, cx).await?
    };
    if counted != plan.rows {
        return Err(Failure::other_rows(&table.name));
    }

    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for (folder, name, status) in listing.iter() {
        by_folder.entry(folder).or_default().push((name.to_owned(), status.bytes));
    }
    let mut files = StagedFiles::new();
    for partition in plan.rows.keys() {
        let mut folders = partition.folders_in(&work.folder, table).into_iter();
        let (folder, mut names) =
            folders.find_map(|folder| by_folder.remove_entry(folder.path())).ok_or_else(unmatched)?;
        names.sort();
        let below = folder.strip_prefix(work.folder.path()).unwrap_or_default().trim_start_matches('/');
        files.insert(partition.clone(), (below.into(), names));
    }
    let is_whole = by_folder.is_empty()
        && files.values().flat_map(|(_, names)| names).all(|(name, _)| moves::can_move(name));
    if is_whole { Ok(files) } else { Err(unmatched()) }
}

type Counted = (BTreeMap<Partition, u64>, Listing);

/// Takes half the time of [`count_by_file`], which gets its numbers from the same footers. `None` unless the counts are
/// as predicted. A file that the sample leaves out is not moved, so its rows are not counted either.
async fn count_by_footers(
    table: &Table,
    plan: &MovePlan<'_>,
    most: u64,
    cx: Context<'_>,
) -> Result<Option<Counted>, Failure> {
    let work = &plan.work.folder;
    let sampled =
        cx.storage.sample_files(std::slice::from_ref(work), most, FileFormat::Parquet, None, &cx).await;
    let samples = match sampled {
        Err(error) if error.is_declined() => return Ok(None),
        samples => samples?,
    };
    let mut partitions = BTreeMap::new();
    for partition in plan.rows.keys() {
        for folder in partition.folders_in(work, table) {
            partitions.entry(folder.path().to_owned()).or_insert(partition);
        }
    }
    let mut counts = BTreeMap::<_, u64>::new();
    for sample in &samples {
        let folder = sample.file.parent().unwrap_or_default();
        let (Some(&partition), Some(footer)) = (partitions.get(folder.path()), Footer::read(&sample.tail))
        else {
            return Ok(None);
        };
        let count = counts.entry(partition.clone()).or_default();
        *count = count.saturating_add(footer.rows);
    }
    let has_rows = |it: &Sample| Footer::read(&it.tail).is_some_and(|footer| footer.rows > 0);
    let files = samples.into_iter().filter(has_rows).map(|it| (it.file, it.status));
    Ok((counts == plan.rows).then(|| (counts, files.collect())))
}

/// For a `USING` table whose format keeps every value. One job then gives both the rows and the files.
async fn count_by_file(
    table: &Table,
    work: &Location,
    tasks: Tasks,
    cx: Context<'_>,
) -> Result<Counted, Failure> {
    let rows = cx.run(&rows_by_file(table, &table.stage().sql(), tasks)).await;
    let mut counts = BTreeMap::<_, u64>::new();
    let mut files = Vec::new();
    for row in rows.map_err(failed_on_files)? {
        let (partition, rows, file) = touched::staged_file(table, work, &row).ok_or_else(unmatched)?;
        let count = counts.entry(partition).or_default();
        *count = count.saturating_add(rows);
        files.push(file);
    }
    Ok((counts, files.into_iter().collect()))
}

/// Fails if the stage does not read back as what was selected for it.
async fn measure_and_list(
    table: &Table,
    plan: &MovePlan<'_>,
    tasks: Tasks,
    cx: Context<'_>,
) -> Result<Counted, Failure> {
    let listed = async {
        let listing = cx.storage.list_files(&[(plan.work.folder.clone(), Vec::new())], &cx).await;
        listing.map_err(touched_files::unlisted)
    };
    let (rows, listing) =
        cx.run_beside(&Measure::query(table, &[Measure::stage(table)], tasks), listed).await?;
    let [staged] = Measure::read(&rows)?;
    let query = plan.staging.all_rows_query();
    let [selected] = measure(table, [Measure::selected(&query)], tasks.several(), cx).await?;
    if selected.partitions().map(|it| selected.of(it).rows).sum::<u64>() != plan.rows.values().sum::<u64>() {
        Err(Failure::other_rows(&table.name))
    } else if selected != staged {
        Err(altered_values(table, &plan.staging, cx).await)
    } else {
        Ok((staged.partitions().map(|it| (it.clone(), staged.of(it).rows)).collect(), listing))
    }
}
