//! Samples of files that Spark cannot hold whole. Spark reads such a file as text, split into lines at a byte that is
//! common in a footer or header. The query then joins the last or the first lines again.

use super::samples;
use crate::format::{FileFormat, Sample};
use crate::plan::touched::readings;
use crate::spark::{Error, cell};
use crate::sql::quote;
use crate::storage::ListedFile;
use crate::table::{FileStatus, Location};

/// The size of the splits that Spark reads a file in. Only the lines of the last splits have to be sorted.
pub const PIECE: (&str, &str) = ("spark.sql.files.maxPartitionBytes", "16777216");

fn line_end(format: FileFormat) -> String {
    quote::string(match format {
        FileFormat::Parquet => "\u{15}",
        FileFormat::Orc => "\u{8}",
        FileFormat::Container | FileFormat::Text => "\0",
    })
}

/// The options of the `text` view. Hadoop skips a line of over `most` bytes without holding it in memory, and a footer
/// that fits in `most` bytes has no such line.
pub fn options(format: FileFormat, most: u64) -> String {
    format!(", lineSep {}, `mapreduce.input.linerecordreader.line.maxlength` '{most}'", line_end(format))
}

/// Fetches up to `most` bytes of the header or the footer of each of `files`, from a `text` view of them.
pub fn query(view: &str, format: FileFormat, files: &[&ListedFile], most: u64) -> String {
    let line_end = line_end(format);
    let (pieces, from_edge, first_end, part) = if format == FileFormat::Container {
        ("input_file_block_start() = 0".into(), "piece, number", "''", samples::head())
    } else {
        let start = files.iter().map(|file| file.bytes).min().unwrap_or(0).saturating_sub(most);
        let pieces = format!("input_file_block_start() + input_file_block_length() >= {start}");
        (pieces, "piece DESC, number DESC", line_end.as_str(), samples::tail(most))
    };
    let lines = format!(
        "SELECT input_file_name() AS path, input_file_block_start() AS piece, monotonically_increasing_id() AS number, \
         value FROM {view} WHERE {pieces}"
    );
    let distance = format!(
        "sum(octet_length(value) + 1) OVER (PARTITION BY path ORDER BY {from_edge}) - octet_length(value)"
    );
    let near =
        format!("SELECT * FROM (SELECT *, {distance} AS distance FROM ({lines})) WHERE distance <= {most}");
    let in_order = "transform(array_sort(collect_list(struct(piece, number, value))), line -> line.value)";
    let content = format!("binary(concat({first_end}, array_join({in_order}, {line_end})))");
    format!("SELECT path, hex({part}) FROM (SELECT path, {content} AS content FROM ({near}) GROUP BY path)")
}

pub fn read(row: &[Option<String>], format: FileFormat, files: &[&ListedFile]) -> Result<Sample, Error> {
    let listed = |path: Location| files.iter().find(|it| it.file.path() == path.path());
    let listed = readings(cell(row, 0)).into_iter().find_map(listed);
    let ListedFile { file, bytes, .. } =
        listed.ok_or_else(|| Error::unexpected("a file that was not asked for"))?;
    let status = FileStatus { bytes: *bytes, modified: 0 };
    let mut sample = Sample { file: file.clone(), status, head: Vec::new(), tail: Vec::new() };
    *(if format == FileFormat::Container { &mut sample.head } else { &mut sample.tail }) =
        samples::read_hex(row, 1)?;
    Ok(sample)
}
