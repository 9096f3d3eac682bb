//! The properties of Avro files, from their headers.

use super::calendar::{self, ReadContext};
use super::columns::{AVRO_SCHEMAS, keep_layout, layout_like, undeclared};
use super::values::ANY_TIME;
use super::{FileProperties, Loss, Risk, narrowing, some_of};
use crate::format::avro::{Header, read_schema};
use crate::format::calendar::HIVE_ZONE;
use crate::format::columns::{contain, undeclared_paths};
use crate::format::file_names::is_named_by_spark;
use crate::table::{Field, Location, Table};

const HIVE_SCHEMA: &str = "avro.schema.literal";

pub fn properties(headers: &[(&Location, &Header)], reader: &ReadContext<'_>) -> FileProperties {
    let table = reader.table;
    let mut properties = FileProperties::default();
    let codecs = headers.iter().map(|(_, header)| header.codec());
    match properties.first_of("codecs", codecs) {
        Some(codec) if table.is_hive() => {
            properties.set("hive.exec.compress.output", &(codec != "null").to_string(), None);
            properties.set("avro.output.codec", codec, None);
        }
        Some("null") => properties.set("spark.sql.avro.compression.codec", "uncompressed", None),
        Some(codec) => properties.set("spark.sql.avro.compression.codec", codec, Some("snappy")),
        None => {}
    }
    if !headers.iter().all(|(file, _)| is_named_by_spark(file)) {
        properties.change("the new files have the table's Avro schema, with its record names, docs, defaults and optional fields");
    }
    for &(file, header) in headers {
        let columns = &header.columns;
        properties.losses.extend(unread_fields(table, file, columns));
        properties.losses.extend(narrowing::sure_loss(table, file, columns));
        keep_layout(table, layout_like(table, columns, &mut properties), &mut properties);
        if table.is_hive() && header.has_timestamps_in("micros") {
            let why = "which are in microseconds. Hive's serde would write them as milliseconds".into();
            properties.risks.push(Risk { file: file.clone(), test: ANY_TIME, what: "timestamps", why });
        } else if !table.is_hive() && header.has_timestamps_in("millis") {
            properties.change("timestamps go from milliseconds to microseconds, unless the table's avroSchema says otherwise");
        }
        if contain(columns, "timestamp") && header.marks().has_hive_zone() {
            let why = format!("which Hive reads by the header's {HIVE_ZONE}. Spark cannot write that key");
            properties.risks.push(Risk { file: file.clone(), test: ANY_TIME, what: "timestamps", why });
        }
        properties.drop_metadata("header", header.foreign_keys());
    }
    keep_calendar(headers, reader, &mut properties);
    // The proxy makes no `Writer` for Avro, so the layout is only reported.
    properties.column_layout = None;
    properties
}

/// Hive's serde matches a field by its exact name, in the table's Avro schema if it has one.
fn unread_fields(table: &Table, file: &Location, columns: &[Field]) -> Option<Loss> {
    let has_schema = AVRO_SCHEMAS.iter().any(|key| table.settings(key).next().is_some());
    undeclared(table, file, columns, table.is_hive() && !has_schema).or_else(|| {
        let names = undeclared_paths(&read_schema(table.settings(HIVE_SCHEMA).next()?)?, columns, true);
        let what = format!("fields that the table's {HIVE_SCHEMA} spells otherwise: {}", some_of(&names));
        (!names.is_empty()).then(|| Loss { place: file.clone(), what })
    })
}

fn keep_calendar(
    headers: &[(&Location, &Header)],
    reader: &ReadContext<'_>,
    properties: &mut FileProperties,
) {
    let mut dates = Vec::new();
    let mut times = Vec::new();
    for &(file, header) in headers {
        if contain(&header.columns, "date") {
            dates.push((file, calendar::AVRO.of_dates(&header.marks(), reader)));
        }
        if contain(&header.columns, "timestamp") {
            times.push((file, calendar::AVRO.of_times(&header.marks(), reader)));
        }
    }
    if !dates.is_empty() || !times.is_empty() {
        calendar::AVRO.keep(&dates, &times, reader, properties);
    }
}
