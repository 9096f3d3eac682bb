//! Keeps the unit, the calendar and the time zone in which Parquet files store dates and timestamps.

use std::collections::BTreeSet;

use crate::format::calendar::{HIVE_ZONE, is_utc};
use crate::format::columns::{contain, is_instant};
use crate::format::file_names::is_named_by_spark;
use crate::format::parquet::{Footer, JAVA_WRITER, TimeUnit};
use crate::plan::file_properties::calendar::{self, Calendar, ReadContext, RebaseSettings, TIMESTAMP_TYPE};
use crate::plan::file_properties::values::ANY_TIME;
use crate::plan::file_properties::{FileProperties, Loss, Risk};
use crate::sql::quote;
use crate::table::{Location, Table, Type};

const MILLIS: &str = "TIMESTAMP_MILLIS";
const MICROS: &str = "TIMESTAMP_MICROS";
const INT96: &str = "INT96";

/// Spark writes all of a file's instants in one unit, and timestamps without a zone in microseconds.
pub(super) fn keep_unit(table: &Table, footers: &[(&Location, &Footer)], properties: &mut FileProperties) {
    let units = BTreeSet::from_iter(footers.iter().flat_map(|(_, it)| &it.schema.time_units).copied());
    let is_nested = |ty: &Type| !matches!(ty, Type::Atom(_)) && ty.has_atom(&is_instant);
    let unit = match Vec::from_iter(units)[..] {
        [] => return,
        [TimeUnit::Int96] => INT96,
        [TimeUnit::Int96, TimeUnit::LocalMicros] => INT96,
        [TimeUnit::Millis] if !table.data_columns().any(|column| is_nested(&column.ty)) => MILLIS,
        [TimeUnit::Micros | TimeUnit::LocalMicros] | [TimeUnit::Micros, TimeUnit::LocalMicros] => MICROS,
        _ => return use_microseconds(properties),
    };
    properties.set(TIMESTAMP_TYPE, unit, Some(INT96));
}

/// Call it after [`keep_unit`]. Nothing is known of the `unread` files.
pub(super) fn keep_calendar(
    footers: &[(&Location, &Footer)],
    unread: &[&Location],
    reader: &ReadContext<'_>,
    properties: &mut FileProperties,
) {
    let has = |family| reader.table.data_columns().any(|it| it.ty.has_atom(&|atom| atom.family() == family));
    let unsure = unread
        .iter()
        .map(|file| (*file, Calendar::Unsure("and its footer, which names its calendar, cannot be read")));
    let mut dates = Vec::from_iter(unsure.clone().filter(|_| has("date")));
    let mut times = Vec::from_iter(unsure.filter(|_| has("timestamp")));
    for &(file, footer) in footers {
        let marks = footer.marks();
        let encoding =
            |unit: &TimeUnit| if *unit == TimeUnit::Int96 { &calendar::INT96 } else { &calendar::PARQUET };
        let calendars = footer
            .schema
            .time_units
            .iter()
            .map(encoding)
            .map(|it: &RebaseSettings| it.of_times(&marks, reader));
        times.extend(calendars.filter(|_| has("timestamp")).map(|calendar| (file, calendar)));
        if contain(footer.columns(), "date") {
            dates.push((file, calendar::PARQUET.of_dates(&marks, reader)));
        }
    }
    let is_int96 = properties
        .setting(TIMESTAMP_TYPE)
        .or(reader.modes.get(TIMESTAMP_TYPE).map(String::as_str))
        .is_none_or(|it| it.eq_ignore_ascii_case(INT96));
    if is_int96 && has("timestamp") {
        calendar::INT96.keep(&[], &times, reader, properties);
    }
    if has("date") || (!is_int96 && has("timestamp")) {
        calendar::PARQUET.keep(&dates, if is_int96 { &[] } else { &times }, reader, properties);
    }
}

/// Notes what other readers would make of the INT96 values of a file, once the footer is Spark's.
pub(super) fn check_zone(
    file: &Location,
    footer: &Footer,
    reader: &ReadContext<'_>,
    properties: &mut FileProperties,
) {
    let why = match footer.marks().has_hive_zone() {
        _ if !footer.schema.time_units.contains(&TimeUnit::Int96) => return,
        true => format!("which Hive reads by the footer's {HIVE_ZONE}. Spark cannot write that key"),
        false if footer.is_by_java_writer() => return,
        false if is_utc(reader.time_zone) => {
            return properties.change(format!(
                "the footer's created_by becomes {JAVA_WRITER}, which says that an INT96 is in UTC"
            ));
        }
        false => format!(
            "which Hive takes for local times because the footer's created_by is not {JAVA_WRITER}. \
             In a file of Spark's they would move by the offset of {}",
            reader.time_zone
        ),
    };
    properties.risks.push(Risk { file: file.clone(), test: ANY_TIME, what: "timestamps", why });
}

/// The possible loss in a file whose footer cannot be read. A file that Spark wrote is exempt, since it has no
/// nanoseconds and no mark of a time zone.
pub fn unread_loss(table: &Table, file: &Location) -> Option<Loss> {
    let column =
        table.data_columns().find(|it| it.ty.has_atom(&is_instant)).filter(|_| !is_named_by_spark(file))?;
    let what = format!(
        "a footer that cannot be read, and that says how to take the timestamps in the column {}",
        column.name
    );
    Some(Loss { place: file.clone(), what })
}

pub fn use_microseconds(properties: &mut FileProperties) {
    properties.change("all timestamps are written in microseconds, which some were not");
    properties.set(TIMESTAMP_TYPE, MICROS, None);
}

pub fn is_in_milliseconds(properties: &FileProperties) -> bool {
    properties.setting(TIMESTAMP_TYPE) == Some(MILLIS)
}

/// Counts the `rows` that have a timestamp with digits below a millisecond.
pub fn finer_than_milliseconds(table: &Table, rows: &str) -> String {
    let instants = table.data_columns().filter(|column| is_instant(&column.ty));
    let tests = instants.map(|column| format!("unix_micros({}) % 1000 <> 0", quote::name(&column.name)));
    format!(
        "SELECT count(1) FROM (\n{rows}\n) WHERE {}",
        Vec::from_iter(tests.chain(["false".into()])).join(" OR ")
    )
}
