//! Gives each file a signature of its schema and metadata, so that only one file of each signature has to be sampled.

use super::sample;
use crate::error::Rejection;
use crate::format::FileFormat;
use crate::plan::{Row, number, unreadable};
use crate::sql::quote;
use crate::table::Location;

/// Matches a Parquet footer up to its row count, which is the schema. It includes the count if that is zero.
const PARQUET_SCHEMA: &str = r"(?s)^.*?\x00\x16\x00?";
/// Matches the metadata that changes how values are read, and the writer's name `parquet-mr`, which does so too.
const PARQUET_MARKS: &str =
    r"(?s)(?:org\.apache\.spark\.|writer\.)[\w.]+(?:\x18.[\w./+:-]{0,64})?|parquet-mr";
/// The lengths of the footer and the statistics, in the hex digits of an ORC postscript. Each file has its own.
const ORC_LENGTHS: &str =
    "^08(?:[89A-F].)*..(10..)?(?:18(?:[89A-F].)*..)?(?:2202....)?(?:28(?:[89A-F].)*..)?";

pub struct ListedFile {
    pub file: Location,
    pub bytes: u64,
    /// `None` if the file is too large for Spark to hold in memory.
    pub signature: Option<String>,
}

/// Lists the files of a `binaryFile` view.
pub fn query(view: &str, format: FileFormat, heap: u64) -> String {
    let largest = sample::largest(heap);
    format!(
        "SELECT path, `length`, sha2({}, 256) FROM {view} WHERE `length` <= {largest} \
         UNION ALL SELECT path, `length`, NULL FROM {view} WHERE `length` > {largest}",
        signature(format)
    )
}

fn signature(format: FileFormat) -> String {
    match format {
        FileFormat::Parquet => {
            let footer = format!("decode({}, 'ISO-8859-1')", sample::tail(sample::MAX_FOOTER));
            // The footer of an encrypted file ends in random bytes, so each such file is a kind of its own.
            format!(
                "concat_ws(' ', coalesce(nullif(regexp_extract({footer}, {}, 0), ''), path), \
                 array_distinct(regexp_extract_all({footer}, {}, 0)), \
                 hex(substring(content, -14, 6)), hex(substring(content, -4)))",
                quote::string(PARQUET_SCHEMA),
                quote::string(PARQUET_MARKS)
            )
        }
        FileFormat::Container => {
            let start = format!("decode({}, 'ISO-8859-1')", sample::head());
            let marker = "decode(substring(content, -16), 'ISO-8859-1')";
            // An Avro header ends in a random marker, as the file does. Each other file is a kind of its own.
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

pub fn read(rows: Vec<Row>) -> Result<Vec<ListedFile>, Rejection> {
    let one = |row: Row| {
        let [Some(path), bytes, signature] = &row[..] else { return Err(unreadable()) };
        Ok(ListedFile { file: Location::parse(path), bytes: number(bytes)?, signature: signature.clone() })
    };
    rows.into_iter().map(one).collect()
}
