//! The properties of ORC files, from their tails.

use super::FileProperties;
use super::calendar::OLD_VALUE;
use super::columns::{keep_layout, layout_like};
use super::loss::{Risk, ValueTest};
use crate::format::calendar::is_spark_key;
use crate::format::file_names::is_named_by_spark;
use crate::format::orc::{Tail, position_in_name, with_declared_names};
use crate::table::{Field, Location, Table};

/// `columns` is the merged schema of all the files.
pub fn properties(
    table: &Table,
    tails: &[(&Location, &Tail)],
    columns: &[Field],
    is_by_position: bool,
) -> FileProperties {
    let mut properties = FileProperties::default();
    if let Some(codec) = properties.first_of("codecs", tails.iter().filter_map(|(_, tail)| tail.codec)) {
        properties.set("spark.sql.orc.compression.codec", codec, None);
    }
    for (file, tail) in tails {
        if let Some(footer) = &tail.footer {
            properties.drop_metadata("footer", footer.keys.iter().filter(|key| !is_spark_key(key)));
        } else if !is_named_by_spark(file) {
            properties.change(
                "the new files lack any user metadata that the old ones have in their compressed footers",
            );
        }
    }
    properties.risks.extend(calendar_risk(tails));
    if columns.is_empty() {
        return properties;
    }
    let declared: Vec<_> = table.data_columns().map(|column| column.name.clone()).collect();
    let is_numbered =
        columns.iter().enumerate().all(|(index, column)| position_in_name(column) == Some(index));
    let named = with_declared_names(table, columns, is_by_position);
    let mut layout = layout_like(table, &named, &mut properties);
    if is_numbered {
        // Spark reads a file by position only if each of its columns has such a name.
        layout.number_columns(table);
    } else if is_by_position
        || columns.iter().any(|column| position_in_name(column).is_some_and(|at| at < declared.len()))
    {
        if !columns.iter().map(|column| &column.name).eq(&declared) {
            properties.change("columns that are read by position get the table's names");
        }
        return properties;
    }
    keep_layout(table, layout, &mut properties);
    properties
}

/// Spark writes ORC in the hybrid calendar, and reads its 29 February 1500, which is a day like any other to a
/// reader of the other calendar, as 1 March.
fn calendar_risk(tails: &[(&Location, &Tail)]) -> Option<Risk> {
    if let Some(risk) = tails.iter().find_map(|(file, tail)| proleptic_risk(file, tail)) {
        return Some(risk);
    }
    let (file, _) = tails.iter().find(|(file, _)| !is_named_by_spark(file))?;
    let test: ValueTest = |value, ty| {
        let is_first_of_march = format!("month({value}) = 3 AND day({value}) = 1");
        (ty.family() == "date").then(|| {
            format!(
                "(year({value}) < 1582 AND year({value}) % 400 IN (100, 200, 300) AND {is_first_of_march})"
            )
        })
    };
    let why = "which Spark cannot tell from the day after".into();
    Some(Risk { file: (*file).clone(), test, what: "what may be a leap day of the Julian calendar", why })
}

/// `None` unless `tail` has the mark of the proleptic calendar.
pub fn proleptic_risk(file: &Location, tail: &Tail) -> Option<Risk> {
    tail.footer.as_ref().filter(|footer| footer.is_proleptic)?;
    let what = "a date before 1582 or a timestamp before 1900";
    let why = "and says that it has the proleptic calendar, which Spark cannot write".into();
    Some(Risk { file: file.clone(), test: OLD_VALUE, what, why })
}
