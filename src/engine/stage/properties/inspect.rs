//! Inspects a set of files of any number and size, by sorting them into kinds and sampling each kind.

use std::collections::BTreeMap;

use super::OldFiles;
use crate::engine::Context;
use crate::error::{Failure, Rejection};
use crate::format::orc::Tail;
use crate::format::parquet::Footer;
use crate::format::{FileFormat, Sample, sample};
use crate::plan::file_properties::encryption;
use crate::storage::ListedFile;
use crate::table::{Location, Table};

/// Files that agree in every property that can lose or expose data.
pub struct Kind<T> {
    pub sampled: Location,
    pub files: Vec<Location>,
    pub found: T,
}

/// What the end of a Parquet or ORC file says.
pub struct Ending {
    pub footer: Option<Footer>,
    pub orc_tail: Option<Tail>,
    /// The file is encrypted, and the new files will be encrypted in the same way.
    pub is_encrypted: bool,
}

/// Runs `read` on a sample of each kind among the `old` files. `samples` are the samples of `old`, if they have been
/// taken already.
pub async fn all<T>(
    table: &Table,
    old: &OldFiles,
    samples: Option<Vec<Sample>>,
    read: impl Fn(&Sample) -> Result<T, Rejection>,
    cx: Context<'_>,
) -> Result<Vec<Kind<T>>, Failure> {
    let count = old.volume.files;
    let samples = match samples {
        Some(samples) => samples,
        None if sample::size(old.volume) == count => take_samples(table, &old.locations(), count, cx).await?,
        None => Vec::new(),
    };
    let judge =
        |sample: &Sample, files| Ok(Kind { sampled: sample.file.clone(), files, found: read(sample)? });
    if samples.len() as u64 >= count {
        return samples.iter().map(|sample| judge(sample, vec![sample.file.clone()])).collect();
    }

    let groups = sort_into_kinds(table, old, cx).await?;
    let (small, large): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|(first, _)| first.signature.is_some());
    let mut kinds = Vec::new();
    for batch in small.chunks(sample::MAX_FILES as usize).chain(large.chunks(sample::MAX_FILES as usize)) {
        let firsts = Vec::from_iter(batch.iter().map(|(first, _)| first));
        let samples =
            cx.storage.sample_listed(&firsts, FileFormat::of(table), sample::MAX_FOOTER, &cx).await?;
        for (first, files) in batch {
            let sample = samples.iter().find(|sample| sample.file.path() == first.file.path());
            let sample = sample.ok_or_else(|| encryption::unknown(table, &first.file))?;
            kinds.push(judge(sample, files.clone())?);
        }
    }
    Ok(kinds)
}

/// Sorts `kinds` by where their files first come in `old`.
pub fn sort_like_paths<T>(old: &OldFiles, kinds: &mut [Kind<T>]) {
    let places =
        BTreeMap::from_iter(old.paths.iter().enumerate().map(|(place, (file, _))| (file.path(), place)));
    kinds.sort_by_cached_key(|kind| {
        kind.files.iter().filter_map(|file| places.get(file.path())).min().copied()
    });
}

/// Fails unless there are still `count` files at `paths`.
pub async fn list(
    table: &Table,
    paths: &[Location],
    count: u64,
    cx: Context<'_>,
) -> Result<Vec<ListedFile>, Failure> {
    let listed = cx.storage.list_with_signatures(paths, FileFormat::of(table), &cx).await?;
    if (listed.len() as u64) < count {
        return Err(Failure::conflict(&table.name, "changed"));
    }
    Ok(listed)
}

/// The smallest file of each kind, with all files of that kind. Smaller files come first.
async fn sort_into_kinds(
    table: &Table,
    old: &OldFiles,
    cx: Context<'_>,
) -> Result<Vec<(ListedFile, Vec<Location>)>, Failure> {
    let mut listed = list(table, &old.locations(), old.volume.files, cx).await?;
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

/// Samples at most `count` files at `paths`. A file that is too large, or that Spark refuses to read, gives no sample.
pub async fn take_samples(
    table: &Table,
    paths: &[Location],
    count: u64,
    cx: Context<'_>,
) -> Result<Vec<Sample>, Failure> {
    match cx.storage.sample_files(paths, count, FileFormat::of(table), None, &cx).await {
        Err(error) if error.is_declined() => Ok(Vec::new()),
        samples => Ok(samples?),
    }
}
