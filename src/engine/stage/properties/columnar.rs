//! Learns the properties of Parquet and ORC files, and finds data in them that the table does not read.

use super::inspect::{self, Ending, Kind};
use super::merged::{is_by_position, merged};
use super::{OldFiles, nanoseconds, orc_calendar};
use crate::engine::Context;
use crate::engine::workspace::{Scratch, Target};
use crate::error::Failure;
use crate::format::file_names::is_named_by_spark;
use crate::format::orc::Tail;
use crate::format::parquet::{Footer, Keys};
use crate::format::{FileFormat, Sample, sample};
use crate::plan::file_properties::calendar::ReadContext;
use crate::plan::file_properties::nanoseconds::TimestampScan;
use crate::plan::file_properties::{FileProperties, encryption, narrowing, orc, parquet, undeclared};
use crate::spark::Session;
use crate::table::{Location, Table};
use crate::telemetry::Method;

/// Fails if a file is encrypted in a way that the new files would not be. `samples` are the samples of `old`, if they
/// have been taken already.
async fn endings(
    target: &Target,
    old: &OldFiles,
    samples: Option<Vec<Sample>>,
    cx: Context<'_>,
) -> Result<Vec<Kind<Ending>>, Failure> {
    let table = &target.table;
    let is_orc = table.format() == "orc";
    let settings = &target.settings;
    // An overwrite may be finished in another session, which lacks this session's keys.
    let takes_sessions_keys = target.choice.method == Method::Move;
    let keys = Keys::of(table, |key| settings.of_hadoop(key), takes_sessions_keys);
    let read = |sample: &Sample| {
        let is_encrypted = encryption::check(table, sample, keys.as_ref())?;
        Ok(Ending {
            footer: Footer::read(&sample.tail),
            orc_tail: Tail::read(&sample.tail).filter(|_| is_orc),
            is_encrypted,
        })
    };
    inspect::all(table, old, samples, read, cx).await
}

fn encrypted_file(kinds: &[Kind<Ending>]) -> Option<Location> {
    kinds.iter().find(|kind| kind.found.is_encrypted).map(|kind| kind.sampled.clone())
}

pub async fn learn(
    target: &Target,
    scratch: &mut Scratch,
    old: &OldFiles,
    samples: Option<Vec<Sample>>,
    reader: &ReadContext<'_>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let table = &target.table;
    let mut kinds = endings(target, old, samples, cx).await?;
    if table.format() == "parquet" {
        Box::pin(read_long_footers(table, &mut kinds, cx)).await?;
    }
    let mut properties = match table.format() {
        "orc" => of_orc(target, old, &kinds, cx).await?,
        _ => of_parquet(target, old, &kinds, reader, cx).await?,
    };
    properties.encrypted_file = encrypted_file(&kinds);
    if reader.is_serde {
        properties.change("Hive's serde writes the new files, with its own layout and type of timestamp");
    }
    if properties.losses.is_empty() && table.format() == "orc" {
        properties.risks.extend(Box::pin(orc_calendar::find(target, scratch, &kinds, cx)).await?);
    }
    if properties.losses.is_empty() {
        properties.losses.extend(nanoseconds::find(target, scratch, scans(target, &kinds), cx).await?);
    }
    Ok(properties)
}

/// Takes a longer sample of each file that would be refused because its footer did not fit into the first sample. Each
/// such file becomes a kind of its own.
async fn read_long_footers(
    table: &Table,
    kinds: &mut Vec<Kind<Ending>>,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let mut files = Vec::new();
    for kind in kinds.iter_mut().filter(|kind| kind.found.footer.is_none() && !kind.found.is_encrypted) {
        files.extend(kind.files.extract_if(.., |file| parquet::unread_loss(table, file).is_some()));
    }
    if files.is_empty() {
        return Ok(());
    }
    kinds.retain(|kind| !kind.files.is_empty());
    for listed in inspect::list(table, &files, files.len() as u64, cx).await? {
        let samples =
            cx.storage.sample_listed(&[&listed], FileFormat::Parquet, sample::LONG_FOOTER, &cx).await?;
        let found = Ending {
            footer: samples.first().and_then(|sample| Footer::read(&sample.tail)),
            orc_tail: None,
            is_encrypted: false,
        };
        kinds.push(Kind { sampled: listed.file.clone(), files: vec![listed.file], found });
    }
    Ok(())
}

/// The properties for new files beside `neighbours`, taken from the first neighbour that has rows.
pub async fn like(
    target: &Target,
    neighbours: &OldFiles,
    reader: &ReadContext<'_>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let mut kinds = endings(target, neighbours, None, cx).await?;
    inspect::sort_like_paths(neighbours, &mut kinds);
    let footer = footers(&kinds).into_iter().find(|(_, footer)| footer.rows > 0);
    let properties = match footer {
        Some(footer) => parquet::properties(&[footer], &[], reader),
        None => {
            orc::properties(&target.table, &Vec::from_iter(orc_tails(&kinds).into_iter().take(1)), &[], false)
        }
    };
    Ok(FileProperties { encrypted_file: encrypted_file(&kinds), ..properties })
}

fn footers(kinds: &[Kind<Ending>]) -> Vec<(&Location, &Footer)> {
    kinds.iter().filter_map(|kind| Some((&kind.sampled, kind.found.footer.as_ref()?))).collect()
}

fn orc_tails(kinds: &[Kind<Ending>]) -> Vec<(&Location, &Tail)> {
    kinds.iter().filter_map(|kind| Some((&kind.sampled, kind.found.orc_tail.as_ref()?))).collect()
}

/// The scans that look for nanoseconds, each with the files that need it. Files that Spark wrote need no scan.
fn scans(target: &Target, kinds: &[Kind<Ending>]) -> Vec<(TimestampScan, Vec<Location>)> {
    if target.table.format() == "orc" {
        let files = kinds.iter().flat_map(|kind| &kind.files).filter(|file| !is_named_by_spark(file));
        let scan = TimestampScan::of_orc(&target.table, is_by_position(target));
        return Vec::from_iter(scan.map(|scan| (scan, files.cloned().collect())));
    }
    let mut scans = Vec::<(TimestampScan, Vec<_>)>::new();
    for kind in kinds {
        let Some(scan) = kind.found.footer.as_ref().and_then(TimestampScan::of_int96) else { continue };
        match scans.iter_mut().find(|(other, _)| other.is_like(&scan)) {
            Some((_, files)) => files.extend_from_slice(&kind.files),
            None => scans.push((scan, kind.files.clone())),
        }
    }
    scans
}

async fn of_orc(
    target: &Target,
    old: &OldFiles,
    kinds: &[Kind<Ending>],
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    if let Some(unread) = kinds.iter().find(|kind| kind.found.orc_tail.is_none()) {
        return Err(encryption::unknown(&target.table, &unread.sampled).into());
    }
    let (columns, loss) = merged(target, old, cx).await?;
    let mut properties = orc::properties(&target.table, &orc_tails(kinds), &columns, is_by_position(target));
    properties.losses.extend(loss);
    Ok(properties)
}

async fn of_parquet(
    target: &Target,
    old: &OldFiles,
    kinds: &[Kind<Ending>],
    reader: &ReadContext<'_>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let table = &target.table;
    let is_exact = target.settings.is_case_sensitive();
    let footers = footers(kinds);
    let unread =
        Vec::from_iter(kinds.iter().filter(|kind| kind.found.footer.is_none()).flat_map(|kind| &kind.files));
    let mut properties = parquet::properties(&footers, &unread, reader);
    properties.has_unread_footer = !unread.is_empty();
    if properties.has_unread_footer {
        properties.change("a footer cannot be read, so its codec, type of timestamp, required columns and metadata may not be kept");
    }
    if footers.iter().any(|(_, footer)| footer.has_ids_on_complex_columns())
        && !cx.version().await?.keeps_column_metadata()
    {
        properties.change("on this Spark, a struct, array or map column may lose its field id");
    }
    let with_rows = footers.iter().filter(|(_, footer)| footer.rows > 0);
    properties
        .losses
        .extend(with_rows.filter_map(|(file, footer)| undeclared(table, file, footer.columns(), is_exact)));
    let is_settled = !properties.has_unread_footer
        && footers.iter().all(|(_, footer)| narrowing::columns(table, footer.columns()).is_empty());
    if properties.losses.is_empty() && !is_settled {
        let (columns, loss) = merged(target, old, cx).await?;
        properties.losses.extend(loss);
        if let Some(file) = encrypted_file(kinds) {
            encryption::check_order(table, &file, &columns)?;
        }
    }
    Ok(properties)
}
