//! The first and last bytes of some files, which is where a format says how it was written.

use crate::error::Rejection;
use crate::plan::{Row, number, unreadable};
use crate::table::{FileStatus, Location};
use crate::telemetry::Volume;

/// Spark holds a whole file in memory, several times over, to give a part of it.
const MAX_FILE: u64 = 256 << 20;
const HEAP_PER_FILE: u64 = 14;
pub const MAX_FILES: u64 = 32;
const MAX_BYTES: u64 = 1 << 30;
pub const MAX_FOOTER: u64 = 2 << 20;
/// For a sample of one file at a time.
pub const LONG_FOOTER: u64 = 16 << 20;
/// The bytes to fetch before an encrypted footer. The page indexes there show which columns are encrypted.
const PAGE_INDEXES: u64 = 256 << 10;
const MAX_HEADER: u64 = 512 << 10;
const HADOOP_HEADER: u64 = 4 << 10;
const ORC_TAIL: u64 = 64 << 10;
/// ORC's postscript, and the byte that gives its length.
const LEAST_TAIL: u64 = 256;

#[derive(Clone, Debug)]
pub struct Sample {
    pub file: Location,
    pub status: FileStatus,
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

/// How many files to sample in one task: all of them if they are few and small, and otherwise one.
pub fn size(Volume { files, bytes }: Volume) -> u64 {
    if files <= MAX_FILES && bytes <= MAX_BYTES { files } else { 1 }
}

/// The size of the largest file that a `binaryFile` view is asked for, where a task has so much `heap`.
pub fn largest(heap: u64) -> u64 {
    MAX_FILE.min(heap / HEAP_PER_FILE)
}

/// Samples up to `files` files of a `binaryFile` view.
pub fn query(view: &str, files: u64, heap: u64) -> String {
    tail_query(view, files, MAX_FOOTER, heap)
}

/// Like [`query`], but fetches up to `most` bytes of each file's end.
pub fn tail_query(view: &str, files: u64, most: u64, heap: u64) -> String {
    format!(
        "SELECT /*+ COALESCE(1) */ path, `length`, unix_millis(modificationTime), hex(substring(content, 1, 3)), \
         hex({}) FROM {view} WHERE `length` <= {} LIMIT {files}",
        tail(most),
        largest(heap)
    )
}

/// Like [`query`], for files that start with a header.
pub fn head_query(view: &str, files: u64, heap: u64) -> String {
    format!(
        "SELECT /*+ COALESCE(1) */ path, `length`, unix_millis(modificationTime), hex({}), '' \
         FROM {view} WHERE `length` <= {} LIMIT {files}",
        head(),
        largest(heap)
    )
}

/// Empty samples of the newest files of a `binaryFile` view.
pub fn newest_query(view: &str) -> String {
    format!(
        "SELECT path, `length`, unix_millis(modificationTime), '', '' FROM {view} \
         ORDER BY modificationTime DESC LIMIT {MAX_FILES}"
    )
}

/// The start of `content`. An Avro header has the whole schema in it.
pub(super) fn head() -> String {
    format!(
        "substring(content, 1, IF(substring(content, 1, 3) = binary('Obj'), {MAX_HEADER}, {HADOOP_HEADER}))"
    )
}

/// The end of `content`, with the footer if that is Parquet or ORC. Parquet stores a footer's length behind it.
pub(super) fn tail(most: u64) -> String {
    let length_bytes = [5, 6, 7, 8].map(|back| format!("hex(substring(content, -{back}, 1))")).join(", ");
    let footer = format!("bigint(conv(concat({length_bytes}), 16, 10)) + 8");
    let wanted = format!(
        "CASE WHEN substring(content, -4) = binary('PAR1') THEN {footer} \
         WHEN substring(content, -4) = binary('PARE') THEN {footer} + {PAGE_INDEXES} \
         WHEN substring(content, -4, 3) = binary('ORC') THEN {ORC_TAIL} ELSE {LEAST_TAIL} END"
    );
    format!("substring(content, -int(least({wanted}, {most}, length(content))))")
}

pub fn read(rows: Vec<Row>) -> Result<Vec<Sample>, Rejection> {
    let one = |row: Row| {
        let [Some(path), bytes, modified, Some(head), Some(tail)] = &row[..] else {
            return Err(unreadable());
        };
        let decode = |text| hex::decode(text).map_err(|_| unreadable());
        Ok(Sample {
            file: Location::parse(path),
            status: FileStatus { bytes: number(bytes)?, modified: number(modified)? },
            head: decode(head)?,
            tail: decode(tail)?,
        })
    };
    let mut samples = rows.into_iter().map(one).collect::<Result<Vec<_>, _>>()?;
    samples.sort_by(|a, b| a.file.cmp(&b.file));
    Ok(samples)
}
