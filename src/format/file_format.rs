//! The formats, by where a file keeps its metadata.

use crate::table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Parquet,
    Orc,
    /// Avro, SequenceFile or RCFile, which have a header and no footer.
    Container,
    Text,
}

impl FileFormat {
    pub fn of(table: &Table) -> Self {
        match table.format() {
            "parquet" => Self::Parquet,
            "orc" => Self::Orc,
            _ if table.is_text() => Self::Text,
            _ => Self::Container,
        }
    }
}
