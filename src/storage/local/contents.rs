//! Reads parts of local files, and reads and writes the proxy's own lists.

use std::fs::{DirBuilder, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::Path;

use super::area::{Area, unless_missing};
use super::walk;
use crate::format::{FileFormat, Sample, sample};
use crate::storage::ListedFile;
use crate::table::Location;

/// The most bytes of samples that are taken at once, unless each was asked for by name.
const MAX_SAMPLED: usize = 64 << 20;
const MAX_LINES: u64 = 256 << 20;
const COMPARED_AT_ONCE: u64 = 1 << 20;

pub fn samples(area: &Area, paths: &[Location], count: u64, format: FileFormat) -> io::Result<Vec<Sample>> {
    let mut samples = Vec::new();
    let mut bytes = 0;
    for ((file, _), _) in walk::files_at(area, paths)?.into_iter().zip(0..count) {
        let Some(sample) = unless_missing(sample_of(file, format, sample::MAX_FOOTER))? else { continue };
        bytes += sample.head.len() + sample.tail.len();
        if bytes > MAX_SAMPLED {
            break;
        }
        samples.push(sample);
    }
    Ok(samples)
}

pub fn samples_by_name(
    area: &Area,
    files: &[Location],
    format: FileFormat,
    most: u64,
) -> io::Result<Vec<Sample>> {
    let files = walk::files_at(area, files)?.into_iter();
    files.filter_map(|(file, _)| unless_missing(sample_of(file, format, most)).transpose()).collect()
}

pub fn with_signatures(area: &Area, paths: &[Location], format: FileFormat) -> io::Result<Vec<ListedFile>> {
    let mut listed = Vec::new();
    for (file, _) in walk::files_at(area, paths)? {
        if let Some(sample) = unless_missing(sample_of(file, format, sample::MAX_FOOTER))? {
            let signature = Some(sample.signature(format));
            listed.push(ListedFile { file: sample.file, bytes: sample.status.bytes, signature });
        }
    }
    Ok(listed)
}

pub fn with_byte_order_mark(area: &Area, files: &[Location]) -> io::Result<Vec<Location>> {
    let samples = samples_by_name(area, files, FileFormat::Text, 0)?.into_iter();
    Ok(samples.filter(|it| it.head == "\u{feff}".as_bytes()).map(|it| it.file).collect())
}

fn sample_of(location: Location, format: FileFormat, most: u64) -> io::Result<Sample> {
    let file = File::open(location.path())?;
    let status = walk::file_status(&file.metadata()?);
    let start = |bytes: u64| range(&file, 0, bytes.min(status.bytes));
    let end = |bytes: u64| range(&file, status.bytes.saturating_sub(bytes), bytes.min(status.bytes));
    let magic = start(3)?;
    let (head, tail) = match format {
        FileFormat::Container => (start(sample::head_length(&magic))?, Vec::new()),
        _ => (magic, end(sample::tail_length(&end(8)?).min(most))?),
    };
    Ok(Sample { file: location, status, head, tail })
}

fn range(file: &File, start: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length.try_into().map_err(io::Error::other)?];
    file.read_exact_at(&mut bytes, start).map(|()| bytes)
}

pub fn start_alike(area: &Area, files: &[Location; 2], bytes: u64) -> io::Result<bool> {
    let [(_, one), (_, other)] = walk::files_at(area, files)?[..] else { return Ok(false) };
    let length = bytes.min(one.bytes);
    if length != bytes.min(other.bytes) {
        return Ok(false);
    }
    let (one, other) = (File::open(files[0].path())?, File::open(files[1].path())?);
    for start in (0..length).step_by(COMPARED_AT_ONCE as usize) {
        let piece = COMPARED_AT_ONCE.min(length - start);
        if range(&one, start, piece)? != range(&other, start, piece)? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn read_lines(area: &Area, folders: &[Location]) -> io::Result<Vec<String>> {
    let files = walk::files_at(area, folders)?;
    if files.iter().map(|(_, status)| u128::from(status.bytes)).sum::<u128>() > MAX_LINES.into() {
        return Err(io::Error::other("the lists are too long"));
    }
    let mut lines = Vec::new();
    for (file, status) in files {
        for line in BufReader::new(File::open(file.path())?.take(status.bytes)).lines() {
            lines.push(line?);
        }
    }
    Ok(lines)
}

/// The file gets a name that Spark reads only once it is whole.
pub fn write_lines(area: &Area, folder: &Location, lines: &[String]) -> io::Result<()> {
    make_private(area, folder)?;
    let folder = Path::new(folder.path());
    let unfinished = folder.join("_unfinished");
    let mut file = BufWriter::new(File::create_new(&unfinished)?);
    lines.iter().try_for_each(|line| writeln!(file, "{line}"))?;
    file.into_inner()?.sync_all()?;
    std::fs::rename(unfinished, folder.join("part-00000.txt"))
}

pub fn make_private(area: &Area, folder: &Location) -> io::Result<()> {
    delete(area, folder)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder.path())
}

pub fn delete(area: &Area, folder: &Location) -> io::Result<()> {
    unless_missing(std::fs::remove_dir_all(area.path_to_delete(folder)?)).map(drop)
}
