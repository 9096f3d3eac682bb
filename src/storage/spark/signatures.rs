//! Gives each file a signature of its schema and metadata, so that only one file of each signature has to be sampled.

use super::{listing, samples};
use crate::format::{FileFormat, sample};
use crate::spark::{Error, Settings, cell};
use crate::sql::quote;
use crate::storage::ListedFile;
use crate::table::Location;

/// Matches a Parquet footer up to its row count, and so the schema. The match includes the count if it is zero.
const PARQUET_SCHEMA: &str = r"(?s)^.*?\x00\x16\x00?";
/// Matches the metadata that changes how values are read, which includes the writer's name `parquet-mr`.
const PARQUET_MARKS: &str =
    r"(?s)(?:org\.apache\.spark\.|writer\.)[\w.]+(?:\x18.[\w./+:-]{0,64})?|parquet-mr";
/// The lengths of the footer and the statistics, in the hex digits of an ORC postscript. They differ from file to file.
const ORC_LENGTHS: &str =
    "^08(?:[89A-F].)*..(10..)?(?:18(?:[89A-F].)*..)?(?:2202....)?(?:28(?:[89A-F].)*..)?";

/// Lists the files of a `binaryFile` view.
pub fn query(view: &str, format: FileFormat, settings: &Settings) -> String {
    let largest = samples::largest(settings);
    format!(
        "SELECT path, `length`, sha2({}, 256) FROM {view} WHERE `length` <= {largest} \
         UNION ALL SELECT path, `length`, NULL FROM {view} WHERE `length` > {largest}",
        signature(format)
    )
}

fn signature(format: FileFormat) -> String {
    match format {
        FileFormat::Parquet => {
            let footer = format!("decode({}, 'ISO-8859-1')", samples::tail(sample::MAX_FOOTER));
            // The footer of an encrypted file ends in random bytes, so each such file gets its own signature.
            format!(
                "concat_ws(' ', coalesce(nullif(regexp_extract({footer}, {}, 0), ''), path), \
                 array_distinct(regexp_extract_all({footer}, {}, 0)), \
                 hex(substring(content, -14, 6)), hex(substring(content, -4)))",
                quote::string(PARQUET_SCHEMA),
                quote::string(PARQUET_MARKS)
            )
        }
        FileFormat::Container | FileFormat::Text => {
            let start = format!("decode({}, 'ISO-8859-1')", samples::head());
            let marker = "decode(substring(content, -16), 'ISO-8859-1')";
            // An Avro header ends in a random marker, as the file does. A file that is not Avro gets its own signature.
            format!(
                "IF(substring(content, 1, 3) = binary('Obj'), substring_index({start}, {marker}, 1), path)"
            )
        }
        FileFormat::Orc => {
            let length = "int(conv(hex(substring(content, -1)), 16, 10))";
            let postscript = format!("hex(substring(content, -1 - {length}, {length}))");
            format!("regexp_replace({postscript}, {}, {})", quote::string(ORC_LENGTHS), quote::string("$1"))
        }
    }
}

pub fn read(row: Vec<Option<String>>) -> Result<ListedFile, Error> {
    let signature = row.get(2).cloned().flatten();
    Ok(ListedFile { file: Location::parse(cell(&row, 0)), bytes: listing::number(&row, 1)?, signature })
}
