//! Looks into every one of some files, however many and however large they are.

use std::collections::BTreeMap;

use super::OldFiles;
use crate::engine::Context;
use crate::engine::rewrite::Rewrite;
use crate::error::{Failure, Rejection};
use crate::format::FileFormat;
use crate::plan::file_properties::signatures::{self, ListedFile};
use crate::plan::file_properties::{Sample, encryption, large_files, sample};
use crate::spark::Session;
use crate::spark::listing::glob_of;
use crate::table::Location;

/// Files that agree in all that can lose or expose data.
pub(super) struct Kind<T> {
    pub sampled: Location,
    pub files: Vec<Location>,
    pub found: T,
}

/// Has `read` judge a sample of each kind among the `old` files. `samples` are theirs, if they have been taken already.
pub(super) async fn all<T>(
    rewrite: &Rewrite<'_>,
    old: &OldFiles,
    samples: Option<Vec<Sample>>,
    read: impl Fn(&Sample) -> Result<T, Rejection>,
    cx: Context<'_>,
) -> Result<Vec<Kind<T>>, Failure> {
    let count = old.volume.files;
    let samples = match samples {
        Some(samples) => samples,
        None if sample::size(old.volume) == count => {
            take_samples(rewrite, &old.locations(), count, cx).await?
        }
        None => Vec::new(),
    };
    let judge =
        |sample: &Sample, files| Ok(Kind { sampled: sample.file.clone(), files, found: read(sample)? });
    if samples.len() as u64 >= count {
        return samples.iter().map(|sample| judge(sample, vec![sample.file.clone()])).collect();
    }

    let groups = sort_into_kinds(rewrite, old, cx).await?;
    let (small, large): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|(first, _)| first.signature.is_some());
    let mut kinds = Vec::new();
    for batch in small.chunks(sample::MAX_FILES as usize).chain(large.chunks(sample::MAX_FILES as usize)) {
        let firsts = Vec::from_iter(batch.iter().map(|(first, _)| first));
        let samples = sample_listed(rewrite, &firsts, sample::MAX_FOOTER, cx).await?;
        for (first, files) in batch {
            let sample = samples.iter().find(|sample| sample.file.path() == first.file.path());
            let sample = sample.ok_or_else(|| encryption::unknown(rewrite.table, &first.file))?;
            kinds.push(judge(sample, files.clone())?);
        }
    }
    Ok(kinds)
}

/// Fails unless there are still `count` files at `paths`.
pub(super) async fn list(
    rewrite: &Rewrite<'_>,
    paths: &[Location],
    count: u64,
    cx: Context<'_>,
) -> Result<Vec<ListedFile>, Failure> {
    let lister = cx.lister();
    let query = signatures::query(&lister.view(), FileFormat::of(rewrite.table), rewrite.settings.heap());
    let rows = lister.with_view("binaryFile", &glob_of(paths), "", cx.run(&query)).await?;
    let listed = signatures::read(rows.unwrap_or_default())?;
    if (listed.len() as u64) < count {
        return Err(Failure::conflict(&rewrite.table.name, "changed"));
    }
    Ok(listed)
}

/// The smallest file of each kind, with all of that kind. Smaller ones come first.
async fn sort_into_kinds(
    rewrite: &Rewrite<'_>,
    old: &OldFiles,
    cx: Context<'_>,
) -> Result<Vec<(ListedFile, Vec<Location>)>, Failure> {
    let mut listed = list(rewrite, &old.locations(), old.volume.files, cx).await?;
    listed.sort_by(|a, b| (a.bytes, &a.file).cmp(&(b.bytes, &b.file)));
    let mut groups = Vec::<(ListedFile, Vec<_>)>::new();
    let mut places = BTreeMap::new();
    for one in listed {
        let file = one.file.clone();
        let place = match &one.signature {
            Some(signature) => *places.entry(signature.clone()).or_insert(groups.len()),
            None => groups.len(),
        };
        match groups.get_mut(place) {
            Some((_, files)) => files.push(file),
            None => groups.push((one, vec![file])),
        }
    }
    Ok(groups)
}

/// Either all of `files` are too large for a `binaryFile` view, or none is. Each gives at `most` so many bytes.
pub(super) async fn sample_listed(
    rewrite: &Rewrite<'_>,
    files: &[&ListedFile],
    most: u64,
    cx: Context<'_>,
) -> Result<Vec<Sample>, Failure> {
    let lister = cx.lister();
    let glob = glob_of(files.iter().map(|listed| &listed.file));
    if files.iter().all(|listed| listed.signature.is_some()) {
        let query = sample_query(rewrite, &lister.view(), files.len() as u64, most);
        let rows = lister.with_view("binaryFile", &glob, "", cx.run(&query)).await?;
        return Ok(sample::read(rows.unwrap_or_default())?);
    }
    let format = FileFormat::of(rewrite.table);
    let query = large_files::query(&lister.view(), format, files, most);
    let mut settings = rewrite.settings.for_one_step();
    let rows = async {
        let (key, value) = large_files::PIECE;
        settings.set(key, value, cx).await?;
        lister.with_view("text", &glob, &large_files::options(format, most), cx.run(&query)).await
    };
    let rows = rows.await;
    settings.restore(cx).await;
    Ok(large_files::read(rows?.unwrap_or_default(), format, files)?)
}

/// Of at most `count` files at `paths`. One that is too large, or that Spark will not give, gives none.
pub(super) async fn take_samples(
    rewrite: &Rewrite<'_>,
    paths: &[Location],
    count: u64,
    cx: Context<'_>,
) -> Result<Vec<Sample>, Failure> {
    let lister = cx.lister();
    let query = sample_query(rewrite, &lister.view(), count, sample::MAX_FOOTER);
    match lister.with_view("binaryFile", &glob_of(paths), "", cx.run(&query)).await {
        Err(error) if error.is_refusal() => Ok(Vec::new()),
        rows => Ok(sample::read(rows?.unwrap_or_default())?),
    }
}

fn sample_query(rewrite: &Rewrite<'_>, view: &str, files: u64, most: u64) -> String {
    let has_header = FileFormat::of(rewrite.table) == FileFormat::Container && !rewrite.table.is_text();
    let heap = rewrite.settings.heap();
    if has_header {
        sample::head_query(view, files, heap)
    } else {
        sample::tail_query(view, files, most, heap)
    }
}
