//! The properties of Parquet files, from their footers.

mod times;

pub use self::times::{finer_than_milliseconds, is_in_milliseconds, unread_loss, use_microseconds};
use super::calendar::ReadContext;
use super::columns::{keep_layout, layout_like};
use super::{FileProperties, Loss, required};
use crate::format::parquet::Footer;
use crate::table::{Column, Location};

/// The footers of the `unread` files cannot be read.
pub fn properties(
    footers: &[(&Location, &Footer)],
    unread: &[&Location],
    reader: &ReadContext<'_>,
) -> FileProperties {
    let table = reader.table;
    let mut properties = FileProperties::default();
    // A file without rows has nothing to keep.
    let footers: Vec<_> = footers.iter().copied().filter(|(_, footer)| footer.rows > 0).collect();
    if let Some(codec) = properties.first_of("codecs", footers.iter().filter_map(|(_, footer)| footer.codec))
    {
        properties.set("spark.sql.parquet.compression.codec", codec, Some("snappy"));
    }
    if let Some(is_legacy) =
        properties.first_of("layouts", footers.iter().filter_map(|(_, it)| it.schema.is_legacy()))
    {
        properties.set("spark.sql.parquet.writeLegacyFormat", &is_legacy.to_string(), Some("false"));
    }
    times::keep_unit(table, &footers, &mut properties);
    times::keep_calendar(&footers, unread, reader, &mut properties);
    properties.losses.extend(unread.iter().filter_map(|file| unread_loss(table, file)));
    let is_required = |column: &&Column| {
        let has_it = |(_, footer): &(_, &Footer)| {
            footer.schema.required.iter().any(|name| name.eq_ignore_ascii_case(&column.name))
        };
        required::any_value(table, &column.ty).is_some() && footers.iter().all(has_it)
    };
    if !footers.is_empty() && unread.is_empty() {
        properties.required =
            table.data_columns().filter(is_required).map(|column| column.name.clone()).collect();
    }
    let mut layouts = Vec::new();
    for (file, footer) in footers {
        let schema = &footer.schema;
        times::check_zone(file, footer, reader, &mut properties);
        if let Some(column) = &schema.in_nanoseconds {
            let what = format!("nanoseconds in the column {column}, which Spark cannot write as such");
            properties.losses.push(Loss { place: file.clone(), what });
        }
        layouts.push(layout_like(table, &schema.columns, &mut properties).with_ids(&schema.ids));
        if schema.has_nested_ids {
            properties.change("fields inside a column lose their ids");
        }
        if schema.has_required_inside || schema.required.len() > properties.required.len() {
            properties.change(required::CHANGE);
        }
        properties.drop_metadata("footer", footer.foreign_keys());
    }
    if let Some(layout) = properties.first_of("names or orders of columns", layouts) {
        keep_layout(table, layout, &mut properties);
    }
    properties
}
