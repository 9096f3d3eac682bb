//! Finds the columns whose values the stage did not keep, and says what would help.

use super::checksum::column_sum;
use crate::error::{Rejection, SqlState};
use crate::plan::Row;
use crate::plan::form::some_of;
use crate::sql::quote;
use crate::table::{Column, Table, Type};

/// A row for `selected` and one for the stage. Each has, for every column, a sum and whether it has a line break.
pub fn query(table: &Table, selected: &str) -> String {
    let about = |column: &Column| {
        format!(
            "{}, bool_or(CAST({} AS STRING) RLIKE '[\\n\\r]')",
            column_sum(column),
            quote::name(&column.name)
        )
    };
    let columns = quote::list(table.data_columns().map(about));
    let stage = table.stage().sql();
    format!("SELECT {columns} FROM (\n{selected}\n)\nUNION ALL\nSELECT {columns} FROM {stage}")
}

/// `rows` are those of [`query`], or none.
pub fn refusal(table: &Table, rows: &[Row]) -> Rejection {
    let differing = |offset: usize| -> Vec<_> {
        let differs =
            |index: usize| matches!(rows, [a, b] if a.get(2 * index + offset) != b.get(2 * index + offset));
        table
            .data_columns()
            .enumerate()
            .filter(|(index, _)| differs(*index))
            .map(|(_, column)| column)
            .collect()
    };
    // A line break makes two rows of one, so that every column differs.
    let columns = Some(differing(1)).filter(|broken| !broken.is_empty()).unwrap_or_else(|| differing(0));
    let which = match columns.first() {
        Some(first) => format!(": see {}. {}", names(&columns), advice(table, &first.ty)),
        None => ".".into(),
    };
    let message = format!(
        "The format of {} cannot store some value as it is, so the rows did not read back as they were written{which}",
        table.name
    );
    Rejection::new(SqlState::DataException, message)
}

fn names(columns: &[&Column]) -> String {
    some_of(&Vec::from_iter(columns.iter().map(|column| column.name.clone())))
}

fn advice(table: &Table, ty: &Type) -> &'static str {
    let has = |family: &str| ty.has_atom(&|atom| atom.family() == family);
    match table.format() {
        "csv" | "json" if has("timestamp") => {
            "Give the table the option timestampFormat \"yyyy-MM-dd'T'HH:mm:ss[.SSSSSS][XXX]\", or cut the value with date_trunc."
        }
        "csv" | "json" if has("timestamp_ntz") => {
            "Give the table the option timestampNTZFormat \"yyyy-MM-dd'T'HH:mm:ss[.SSSSSS]\", or cut the value with date_trunc."
        }
        "csv" | "json" if has("date") => "Look at the table's option dateFormat.",
        "csv" if has("decimal") && table.option("locale").is_some() => {
            "Spark reads a DECIMAL by the table's option locale, and always writes a decimal point. The proxy writes a \
             decimal comma only where it copies lines: under the commit method move, without multiLine or buckets."
        }
        "csv" => {
            "The table's option multiLine allows line breaks, nullValue tells an empty string from NULL, and \
             ignoreLeadingWhiteSpace and ignoreTrailingWhiteSpace keep padding if they are false."
        }
        "json" => "The table reads a line otherwise than it was written, as it does one that is malformed.",
        "parquet" | "orc" if has("varchar") || has("char") => {
            "Spaces past its length are cut off. Give it a longer type."
        }
        "parquet" => {
            "Look at spark.sql.parquet.outputTimestampType and spark.sql.parquet.datetimeRebaseModeInWrite."
        }
        "orc" => "ORC moves a date or time that the Julian calendar or the server's time zone lacks.",
        _ if table.storage.serde.ends_with("OpenCSVSerde") => {
            "This serde stores no NULL or line break, and a backslash only if its property escapeChar is another."
        }
        _ => {
            "Text cannot hold a line break, the delimiter or the word for NULL, unless the serde's properties \
             escape.delim and serialization.escape.crlf are set."
        }
    }
}

/// For each column with a length limit, whether one of `rows` is past it. A nested limit counts as passed.
pub fn too_long_query(table: &Table, rows: &str) -> String {
    let is_past = |column: &Column| match column.ty.max_length() {
        Some(most) => format!("bool_or(length(rtrim({})) > {most})", quote::name(&column.name)),
        None => column.ty.has_atom(&|atom| atom.max_length().is_some()).to_string(),
    };
    format!("SELECT {}, count(1) FROM (\n{rows}\n)", quote::list(table.columns.iter().map(is_past)))
}

pub fn too_long(table: &Table, row: &Row) -> Rejection {
    let past = table.columns.iter().zip(row).filter(|(_, is_past)| is_past.as_deref() == Some("true"));
    let message = format!(
        "[EXCEED_LIMIT_LENGTH] A row of {} that stays has a value that is too long for its column, so Spark will not \
         write it again: see {}. Declare a greater length, or STRING.",
        table.name,
        names(&Vec::from_iter(past.map(|(column, _)| column)))
    );
    Rejection::new(SqlState::ValueTooLong, message)
}
