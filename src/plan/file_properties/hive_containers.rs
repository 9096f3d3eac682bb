//! The properties of SequenceFiles and RCFiles. A header gives the codec, and the table's serde decides the rest.

use super::{FileProperties, Loss};
use crate::format::file_names::{HADOOP_CODECS, is_named_by_hive, is_named_by_spark};
use crate::format::hive_containers::{Header, RecordKeys};
use crate::table::{Location, Table};

fn serde(table: &Table) -> &str {
    table.storage.serde.rsplit('.').next().unwrap_or_default()
}

/// Whether the records hold their values as text, which [`super::RawTable`] can read.
pub fn holds_text(table: &Table) -> bool {
    matches!(serde(table), "LazySimpleSerDe" | "ColumnarSerDe")
}

pub fn properties(table: &Table, headers: &[(&Location, &Header)]) -> FileProperties {
    let mut properties = FileProperties::default();
    if let Some((codec, is_by_block)) =
        properties.first_of("codecs", headers.iter().map(|(_, it)| (&it.codec, it.is_compressed_by_block)))
    {
        properties.set("hive.exec.compress.output", &codec.is_some().to_string(), None);
        properties.set("mapreduce.output.fileoutputformat.compress", &codec.is_some().to_string(), None);
        match codec {
            Some(class) if class.starts_with(HADOOP_CODECS) => {
                properties.set("mapreduce.output.fileoutputformat.compress.codec", class, None);
                properties.set(
                    "mapreduce.output.fileoutputformat.compress.type",
                    if is_by_block { "BLOCK" } else { "RECORD" },
                    None,
                );
            }
            Some(_) => properties
                .change("the new files have the session's codec, since the old ones' is not one of Hadoop's"),
            None => {}
        }
    }
    let declared = table.data_columns().count();
    for &(file, Header { columns, keys, .. }) in headers {
        let may_have_keys = match keys {
            RecordKeys::Empty => false,
            RecordKeys::Unknown => !is_named_by_spark(file) && !is_named_by_hive(file),
            RecordKeys::Present => true,
        };
        let what = match columns {
            Some(stored) if *stored > declared => format!(
                "{stored} columns, of which the table declares {declared}. To keep the others, declare them with \
                 ALTER TABLE {} ADD COLUMNS",
                table.name
            ),
            _ if may_have_keys => "a key in each record, which the table does not read".into(),
            _ if holds_text(table) => continue,
            Some(_) if serde(table) == "LazyBinaryColumnarSerDe" => {
                let timestamps =
                    table.data_columns().find(|it| it.ty.has_atom(&|atom| atom.family() == "timestamp"));
                match timestamps.filter(|_| !is_named_by_spark(file)) {
                    Some(column) => format!(
                        "timestamps in the column {}, whose nanoseconds Spark cannot see",
                        column.name
                    ),
                    None => continue,
                }
            }
            _ => format!("records for {}, which may hold more than the table reads", serde(table)),
        };
        properties.losses.push(Loss { place: file.clone(), what });
    }
    properties
}
