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
const MAX_FOOTER: u64 = 2 << 20;
/// ORC's postscript, and the byte that gives its length.
const LEAST_TAIL: u64 = 256;

#[derive(Clone, Debug)]
pub struct Sample {
    pub file: Location,
    pub status: FileStatus,
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

/// How many of these files are looked at: all, or one that speaks for the others.
pub fn size(Volume { files, bytes }: Volume) -> u64 {
    if files <= MAX_FILES && bytes <= MAX_BYTES { files } else { 1 }
}

/// For so many `files` of a `binaryFile` view. The tail takes in a Parquet footer, whose length is stored behind it.
pub fn query(view: &str, files: u64, heap: u64) -> String {
    let largest = MAX_FILE.min(heap / HEAP_PER_FILE);
    let length_bytes = [5, 6, 7, 8].map(|back| format!("hex(substring(content, -{back}, 1))")).join(", ");
    let footer = format!(
        "IF(substring(content, -4) = X'50415231', bigint(conv(concat({length_bytes}), 16, 10)) + 8, 0)"
    );
    format!(
        "SELECT /*+ COALESCE(1) */ path, `length`, unix_millis(modificationTime), hex(substring(content, 1, 3)), \
         hex(substring(content, -int(least(greatest({footer}, {LEAST_TAIL}), {MAX_FOOTER}, `length`)))) \
         FROM {view} WHERE `length` <= {largest} LIMIT {files}"
    )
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
