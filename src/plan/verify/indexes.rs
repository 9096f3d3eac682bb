//! What may lie in or around a table's folder and name its files, and so would be wrong after a commit.

use crate::table::Location;

/// A glob below the folder of a data set, and whose index of files it shows.
pub const FOREIGN: [(&str, &str); 4] = [
    ("_delta_log", "Delta Lake"),
    (".hoodie", "Hudi"),
    ("_spark_metadata", "a streaming query"),
    ("metadata/*.metadata.json", "Iceberg"),
];

/// Parquet's summary of the files in a folder. Readers do without it, so it is removed.
pub const SUMMARY: &str = "_metadata";

/// A glob for what lies in a folder's subfolders.
pub const IN_SUBFOLDERS: &str = "[^_.]*/[^_.]*";

/// `folder`, and the larger data sets that it may be a part of, as `day=1` or Iceberg's `data` is.
pub fn data_sets(folder: &Location) -> impl Iterator<Item = Location> {
    let is_part = |folder: &Location| folder.name().contains('=') || folder.name() == "data";
    std::iter::successors(Some(folder.clone()), move |folder| folder.parent().filter(|_| is_part(folder)))
}
