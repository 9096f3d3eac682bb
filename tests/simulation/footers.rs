//! What the model's files end in.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};

use crate::warehouse::Warehouse;

pub const SAMPLE_QUERY: &str = "hex(substring(content, 1, 3))";

impl Warehouse {
    /// The answer to that query for the file at `path`. As everywhere in the model, its size is its number of rows.
    pub fn sample(&self, path: &str, rows: usize, modified: usize) -> [String; 5] {
        let tail = footer(self.is_partitioned(), rows);
        [format!("file:/w/{path}"), rows.to_string(), modified.to_string(), String::new(), hex::encode(tail)]
    }
}

pub fn footer(is_partitioned: bool, rows: usize) -> Vec<u8> {
    let last = if is_partitioned { "" } else { "optional binary p (UTF8);" };
    let columns = parse_message_type(&format!("message m {{ optional int32 id; optional int32 n; {last} }}"));
    let schema = Arc::new(SchemaDescriptor::new(Arc::new(columns.unwrap())));
    let chunk = |column: &ColumnDescPtr| {
        ColumnChunkMetaData::builder(column.clone()).set_compression(Compression::SNAPPY).build().unwrap()
    };
    let group = RowGroupMetaData::builder(schema.clone()).set_num_rows(rows as i64);
    let group = group.set_column_metadata(schema.columns().iter().map(chunk).collect()).build().unwrap();
    let footer =
        ParquetMetaData::new(FileMetaData::new(1, rows as i64, None, None, schema, None), vec![group]);
    let mut tail = Vec::new();
    ParquetMetaDataWriter::new(&mut tail, &footer).finish().unwrap();
    tail
}
