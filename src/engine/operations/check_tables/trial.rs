//! The dry run of a DELETE that takes a row from each of a sample of the table's files.

use bytesize::ByteSize;

use super::findings::TableReport;
use crate::engine::operations::explain::Outline;
use crate::engine::stage::{NOTHING_TO_WRITE, surroundings};
use crate::engine::workspace::{Report, Scratch, Target};
use crate::engine::{Context, Observer, probe};
use crate::error::Failure;
use crate::lock::Blocker;
use crate::plan::FileSet;
use crate::plan::sample::{self, Pick};
use crate::spark::Session;
use crate::table::{Column, Contents, Location, Partition, Table};
use crate::telemetry::Step;

const MAX_PARTITIONS: usize = 8;
/// How much a sample holds. If Spark can open single files, it has one file even if that is larger.
const MAX_BYTES: u64 = 1 << 30;

/// A folder with files of the table.
pub struct Folder {
    pub partition: Partition,
    pub location: Location,
    pub contents: Contents,
}

pub fn bytes_of(folders: &[Folder]) -> u64 {
    folders.iter().fold(0, |all, it| it.contents.bytes.saturating_add(all))
}

pub async fn run(
    target: &Target,
    scratch: &mut Scratch,
    folders: &[Folder],
    report: &mut TableReport,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let table = &target.table;
    let cx = cx.observed_by(&Unheard);
    let opens_single_files = probe::names_files(target);
    let mut chosen = Vec::from_iter(sample::spread(folders, MAX_PARTITIONS));
    if !opens_single_files {
        let whole = (!table.is_partitioned()).then(|| bytes_of(folders));
        chosen = within_bound(chosen, |it| whole.unwrap_or(it.contents.bytes));
    }
    if chosen.is_empty() {
        if !folders.is_empty() {
            surroundings::check(table, std::iter::empty(), cx).await?;
            let finding = format!(
                "Its files were not opened, since Spark would have to read more than {} of them.",
                ByteSize(MAX_BYTES)
            );
            report.caution(finding, Some(format!("EXPLAIN DELETE FROM {} WHERE <a condition>", table.name)));
        }
        return Ok(());
    }
    let mut partitions = Vec::from_iter(chosen.iter().map(|it| it.partition.clone()));
    partitions.dedup();
    let sizes = if opens_single_files { Some(sizes_of_sample(&chosen, cx).await?) } else { None };
    scratch.settings.filter_exactly(table, cx).await?;
    scratch.settings.write_safely(table, cx).await?;
    scratch.settings.read_old_dates(table, cx).await?;
    let (columns, picks) = pick(table, &partitions, sizes.as_deref(), cx).await?;
    if picks.is_empty() {
        report.findings.push("The files that were sampled have no rows.".into());
        return Ok(());
    }

    let delete = sample::delete(table, &columns, &partitions, &picks);
    let mut prepared = probe::prepare(target, scratch, &delete, cx).await?;
    if opens_single_files {
        let hashes = picks.iter().map(|pick| pick.file).collect();
        prepared = prepared.within(&FileSet { partitions: &partitions, hashes, view: None });
    }
    let probed = probe::find_rows(target, scratch, prepared, cx).await?;
    let Outline { extent, warnings, .. } =
        Outline::of(target, scratch, &mut Report::default(), probed, cx).await?;
    report.storage = Some(extent.storage.label());
    // A sample whose files lose all their rows needs no writer.
    if let Some(writer) = extent.writer.filter(|it| it.reason != NOTHING_TO_WRITE) {
        report.writer = Some(writer.label());
    }
    warnings.into_iter().for_each(|warning| report.caution(format!("Warning: {warning}."), None));
    if let Some(files) = report.files.filter(|files| *files > picks.len() as u64) {
        report.findings.push(format!("Sampled {} of {files} files.", picks.len()));
    }
    Ok(())
}

/// Also returns the columns by which the rows are picked. Spark may be unable to read a column that the proxy can
/// patch, so all columns are read only in text, or if a few do not tell the rows apart.
async fn pick<'t>(
    table: &'t Table,
    partitions: &[Partition],
    sizes: Option<&[u64]>,
    cx: Context<'_>,
) -> Result<(Vec<&'t Column>, Vec<Pick>), Failure> {
    let all = Vec::from_iter(table.data_columns());
    let few = if table.is_text() { all.clone() } else { sample::plain_columns(table) };
    let picks = sample::read_picks(&cx.run(&sample::picks_query(table, &few, partitions, sizes)).await?)?;
    if few.len() < all.len() && picks.iter().any(|it| it.takes_all) {
        match cx.run(&sample::picks_query(table, &all, partitions, sizes)).await {
            Err(error) if error.is_refusal() => {}
            rows => return Ok((all, sample::read_picks(&rows?)?)),
        }
    }
    Ok((few, picks))
}

/// The oldest and the newest files are among them, since another program may have written those.
async fn sizes_of_sample(folders: &[&Folder], cx: Context<'_>) -> Result<Vec<u64>, Failure> {
    let mut files = Vec::new();
    for together in folders.chunk_by(|a, b| a.location.root() == b.location.root()) {
        let wanted = Vec::from_iter(together.iter().map(|it| (it.location.clone(), Vec::new())));
        let listing = cx.storage.list_files(&wanted, &cx).await?;
        files.extend(listing.iter().map(|(_, _, status)| (status.modified, status.bytes)));
    }
    files.sort();
    let sizes = Vec::from_iter(sample::spread(&files, sample::MAX_FILES).map(|(_, bytes)| *bytes));
    let smallest = sizes.iter().min().copied().unwrap_or_default();
    Ok([within_bound(sizes, |bytes| *bytes), vec![smallest]].concat())
}

fn within_bound<T>(mut all: Vec<T>, bytes: impl Fn(&T) -> u64) -> Vec<T> {
    let mut room = MAX_BYTES;
    all.retain(|it| room.checked_sub(bytes(it)).inspect(|left| room = *left).is_some());
    all
}

/// The dry run's notes are about rows that nobody has asked to delete.
struct Unheard;

impl Observer for Unheard {
    fn note(&self, _: Step, _: &str) {}

    fn blocked(&self, _: &[Blocker]) {}
}
