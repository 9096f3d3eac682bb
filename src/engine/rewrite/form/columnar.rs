//! The form of Parquet and ORC files, and what only they have of their rows.

use super::inspect::{self, Kind};
use super::merged::{is_by_position, merged};
use super::{OldFiles, nanoseconds, orc_calendar};
use crate::engine::Context;
use crate::engine::rewrite::Rewrite;
use crate::error::Failure;
use crate::format::file_names::is_named_by_spark;
use crate::format::orc::Tail;
use crate::format::parquet::{Footer, Keys};
use crate::plan::file_properties::calendar::ReadContext;
use crate::plan::file_properties::nanoseconds::TimestampScan;
use crate::plan::file_properties::{
    FileProperties, Sample, encryption, narrowing, orc, parquet, sample, undeclared,
};
use crate::spark::Session;
use crate::table::Location;
use crate::telemetry::Method;

/// What the end of a Parquet or ORC file says.
pub(super) struct Ending {
    pub footer: Option<Footer>,
    pub orc_tail: Option<Tail>,
    /// The new files will be encrypted like it.
    pub is_encrypted: bool,
}

/// Fails if a file is encrypted as the new ones would not be. `samples` are of `old`, if they have been taken already.
pub(super) async fn endings(
    rewrite: &Rewrite<'_>,
    old: &OldFiles,
    samples: Option<Vec<Sample>>,
    cx: Context<'_>,
) -> Result<Vec<Kind<Ending>>, Failure> {
    let table = rewrite.table;
    let is_orc = table.format() == "orc";
    let settings = &rewrite.settings;
    // An overwrite may be finished in another session, which lacks this one's keys.
    let takes_sessions_keys = rewrite.choice.method == Method::Move;
    let keys = Keys::of(table, |key| settings.of_hadoop(key), takes_sessions_keys);
    let read = |sample: &Sample| {
        let is_encrypted = encryption::check(table, sample, keys.as_ref())?;
        Ok(Ending {
            footer: Footer::read(&sample.tail),
            orc_tail: Tail::read(&sample.tail).filter(|_| is_orc),
            is_encrypted,
        })
    };
    inspect::all(rewrite, old, samples, read, cx).await
}

pub(super) fn encrypted_file(kinds: &[Kind<Ending>]) -> Option<Location> {
    kinds.iter().find(|kind| kind.found.is_encrypted).map(|kind| kind.sampled.clone())
}

pub(super) async fn learn(
    rewrite: &mut Rewrite<'_>,
    old: &OldFiles,
    samples: Option<Vec<Sample>>,
    reader: &ReadContext<'_>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let table = rewrite.table;
    let mut kinds = endings(rewrite, old, samples, cx).await?;
    if table.format() == "parquet" {
        Box::pin(read_long_footers(rewrite, &mut kinds, cx)).await?;
    }
    let mut form = match table.format() {
        "orc" => of_orc(rewrite, old, &kinds, cx).await?,
        _ => of_parquet(rewrite, old, &kinds, reader, cx).await?,
    };
    form.encrypted_file = encrypted_file(&kinds);
    if reader.is_serde {
        form.change("Hive's serde writes the new files, with its own layout and type of timestamp");
    }
    if form.losses.is_empty() && table.format() == "orc" {
        form.risks.extend(Box::pin(orc_calendar::find(rewrite, &kinds, cx)).await?);
    }
    if form.losses.is_empty() {
        form.losses.extend(nanoseconds::find(rewrite, scans(rewrite, &kinds), cx).await?);
    }
    Ok(form)
}

/// A file that would be refused for a footer that a sample does not hold gives a longer one, as a kind of its own.
async fn read_long_footers(
    rewrite: &Rewrite<'_>,
    kinds: &mut Vec<Kind<Ending>>,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let mut files = Vec::new();
    for kind in kinds.iter_mut().filter(|kind| kind.found.footer.is_none() && !kind.found.is_encrypted) {
        files.extend(kind.files.extract_if(.., |file| parquet::unread_loss(rewrite.table, file).is_some()));
    }
    if files.is_empty() {
        return Ok(());
    }
    kinds.retain(|kind| !kind.files.is_empty());
    for listed in inspect::list(rewrite, &files, files.len() as u64, cx).await? {
        let samples = inspect::sample_listed(rewrite, &[&listed], sample::LONG_FOOTER, cx).await?;
        let found = Ending {
            footer: samples.first().and_then(|sample| Footer::read(&sample.tail)),
            orc_tail: None,
            is_encrypted: false,
        };
        kinds.push(Kind { sampled: listed.file.clone(), files: vec![listed.file], found });
    }
    Ok(())
}

/// For new files beside `neighbours`, of which the first that has rows gives the form.
pub(super) async fn like(
    rewrite: &Rewrite<'_>,
    neighbours: &OldFiles,
    reader: &ReadContext<'_>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let mut kinds = endings(rewrite, neighbours, None, cx).await?;
    neighbours.sort_like_paths(&mut kinds);
    let footer = footers(&kinds).into_iter().find(|(_, footer)| footer.rows > 0);
    let form = match footer {
        Some(footer) => parquet::properties(&[footer], &[], reader),
        None => {
            orc::properties(rewrite.table, &Vec::from_iter(orc_tails(&kinds).into_iter().take(1)), &[], false)
        }
    };
    Ok(FileProperties { encrypted_file: encrypted_file(&kinds), ..form })
}

fn footers(kinds: &[Kind<Ending>]) -> Vec<(&Location, &Footer)> {
    kinds.iter().filter_map(|kind| Some((&kind.sampled, kind.found.footer.as_ref()?))).collect()
}

fn orc_tails(kinds: &[Kind<Ending>]) -> Vec<(&Location, &Tail)> {
    kinds.iter().filter_map(|kind| Some((&kind.sampled, kind.found.orc_tail.as_ref()?))).collect()
}

/// Those that find nanoseconds, each with the files that need it. Spark's own files need none.
fn scans(rewrite: &Rewrite<'_>, kinds: &[Kind<Ending>]) -> Vec<(TimestampScan, Vec<Location>)> {
    if rewrite.table.format() == "orc" {
        let files = kinds.iter().flat_map(|kind| &kind.files).filter(|file| !is_named_by_spark(file));
        let scan = TimestampScan::of_orc(rewrite.table, is_by_position(rewrite));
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
    rewrite: &Rewrite<'_>,
    old: &OldFiles,
    kinds: &[Kind<Ending>],
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    if let Some(unread) = kinds.iter().find(|kind| kind.found.orc_tail.is_none()) {
        return Err(encryption::unknown(rewrite.table, &unread.sampled).into());
    }
    let (columns, loss) = merged(rewrite, old, cx).await?;
    let mut form = orc::properties(rewrite.table, &orc_tails(kinds), &columns, is_by_position(rewrite));
    form.losses.extend(loss);
    Ok(form)
}

async fn of_parquet(
    rewrite: &Rewrite<'_>,
    old: &OldFiles,
    kinds: &[Kind<Ending>],
    reader: &ReadContext<'_>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let table = rewrite.table;
    let is_exact = rewrite.settings.is_case_sensitive();
    let footers = footers(kinds);
    let unread =
        Vec::from_iter(kinds.iter().filter(|kind| kind.found.footer.is_none()).flat_map(|kind| &kind.files));
    let mut form = parquet::properties(&footers, &unread, reader);
    form.has_unread_footer = !unread.is_empty();
    if form.has_unread_footer {
        form.change("a footer cannot be read, so its codec, type of timestamp, required columns and metadata may not be kept");
    }
    if footers.iter().any(|(_, footer)| footer.has_ids_on_complex_columns())
        && !cx.version().await?.keeps_column_metadata()
    {
        form.change("on this Spark, a struct, array or map column may lose its field id");
    }
    let with_rows = footers.iter().filter(|(_, footer)| footer.rows > 0);
    form.losses
        .extend(with_rows.filter_map(|(file, footer)| undeclared(table, file, footer.columns(), is_exact)));
    let is_settled = !form.has_unread_footer
        && footers.iter().all(|(_, footer)| narrowing::columns(table, footer.columns()).is_empty());
    if form.losses.is_empty() && !is_settled {
        let (columns, loss) = merged(rewrite, old, cx).await?;
        form.losses.extend(loss);
        if let Some(file) = encrypted_file(kinds) {
            encryption::check_order(table, &file, &columns)?;
        }
    }
    Ok(form)
}
