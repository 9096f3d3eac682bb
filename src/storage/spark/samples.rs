//! Reads the first or last bytes of files from a view `USING binaryFile`.

use super::listing;
use crate::format::sample::{HADOOP_HEADER, LEAST_TAIL, MAX_HEADER, ORC_TAIL, PAGE_INDEXES};
use crate::format::{FileFormat, Sample};
use crate::spark::{Error, Rows, Settings};

/// Spark holds a whole file in memory, several times over, to return a part of it.
const MAX_FILE: u64 = 256 << 20;
const HEAP_PER_FILE: u64 = 14;

/// The size of the largest file whose bytes a task is asked for.
pub fn largest(settings: &Settings) -> u64 {
    MAX_FILE.min(settings.heap() / HEAP_PER_FILE)
}

/// Samples up to `files` files of the `view`, with up to `most` bytes of each footer.
pub fn query(view: &str, files: u64, format: FileFormat, most: u64, settings: &Settings) -> String {
    let ends = match format {
        FileFormat::Container => format!("hex({}), ''", head()),
        _ => format!("hex(substring(content, 1, 3)), hex({})", tail(most)),
    };
    format!(
        "SELECT /*+ COALESCE(1) */ {}, {ends} FROM {view} WHERE `length` <= {} LIMIT {files}",
        listing::STATUS,
        largest(settings)
    )
}

/// The start of `content`. An Avro header has the whole schema in it.
pub(super) fn head() -> String {
    format!(
        "substring(content, 1, IF(substring(content, 1, 3) = binary('Obj'), {MAX_HEADER}, {HADOOP_HEADER}))"
    )
}

/// The end of `content`, which includes the footer of a Parquet or ORC file. Parquet stores the footer's length after
/// the footer.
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

pub fn read(rows: Rows) -> Result<Vec<Sample>, Error> {
    let mut samples = Vec::new();
    for row in rows {
        let (file, status) = listing::read_status(&row)?;
        samples.push(Sample { file, status, head: read_hex(&row, 3)?, tail: read_hex(&row, 4)? });
    }
    samples.sort_by(|a, b| a.file.cmp(&b.file));
    Ok(samples)
}

pub fn read_hex(row: &[Option<String>], index: usize) -> Result<Vec<u8>, Error> {
    let bytes = row.get(index).and_then(|text| hex::decode(text.as_ref()?).ok());
    bytes.ok_or_else(|| Error::unexpected("a file's bytes in another form than hex"))
}
