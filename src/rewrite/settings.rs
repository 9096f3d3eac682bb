//! The session settings that a rewrite depends on.

use std::collections::BTreeMap;

use bytesize::ByteSize;

use super::Failure;
use crate::plan::keeps_every_value;
use crate::spark::{Borrowed, Session, Settings};
use crate::sql::{Rejection, Table, quote};

const TIME_ZONE: &str = "spark.sql.session.timeZone";
const MIN_SPLIT: &str = "mapreduce.input.fileinputformat.split.minsize";
const TIMESTAMP_TYPE: &str = "spark.sql.parquet.outputTimestampType";
const REBASE_MODES: [&str; 2] =
    ["spark.sql.parquet.datetimeRebaseModeInWrite", "spark.sql.parquet.int96RebaseModeInWrite"];
const CHANGE_LITERALS: [&str; 2] =
    ["spark.sql.parser.escapedStringLiterals", "spark.sql.legacy.parseNullPartitionSpecAsStringLiteral"];
const SKIP_DATA: [&str; 2] = ["spark.sql.files.ignoreCorruptFiles", "spark.sql.files.ignoreMissingFiles"];

/// ORC's reader skips rows by timestamps cut to milliseconds, and fails on `IN (1, NULL)`. The others
/// share code that fails on a comparison with an array, and they read every row anyway.
const FAULTY_PUSHDOWN: [(&str, &str); 4] = [
    ("orc", "spark.sql.orc.filterPushdown"),
    ("json", "spark.sql.json.filterPushdown.enabled"),
    ("csv", "spark.sql.csv.filterPushdown.enabled"),
    ("avro", "spark.sql.avro.filterPushdown.enabled"),
];

/// Settings with these prefixes change how rows are read or written, so recovery needs them.
const RECORDED: [&str; 14] = [
    TIME_ZONE,
    "spark.sql.ansi.enabled",
    "spark.sql.avro.",
    "spark.sql.caseSensitive",
    "spark.sql.charAsVarchar",
    "spark.sql.csv.",
    "spark.sql.hive.convert",
    "spark.sql.json",
    "spark.sql.legacy.",
    "spark.sql.orc.",
    "spark.sql.parquet.",
    "spark.sql.readSideCharPadding",
    "spark.sql.timestampType",
    "hive.enforce.",
];

fn is_recorded(key: &str, value: &str) -> bool {
    RECORDED.iter().any(|prefix| key.starts_with(prefix))
        && quote::setting(key).and(quote::setting(value)).is_some()
        && !value.ends_with("(redacted)")
}

/// Refuses a session in which the proxy's SQL would not mean what it says, or would skip data.
pub(super) fn check(found: &Settings, table: &Table) -> Result<(), Rejection> {
    let on = |key: &&str| found.is(key, "true");
    let in_the_way = if let Some(key) = CHANGE_LITERALS.into_iter().find(on) {
        Some(key)
    } else if on(&"spark.sql.hive.thriftServer.singleSession") {
        // Another client could turn it back on at any moment.
        SKIP_DATA.into_iter().find(on)
    } else {
        None
    };
    let for_hive = ["spark.files.ignoreCorruptFiles", "spark.files.ignoreMissingFiles"].into_iter().find(on);
    match in_the_way.or(for_hive.filter(|_| table.is_hive())) {
        Some(key) => {
            Err(Rejection::unsupported(format!("A table cannot be rewritten safely while {key} is on.")))
        }
        None => Ok(()),
    }
}

pub(super) fn is_case_sensitive(found: &Settings) -> bool {
    found.is("spark.sql.caseSensitive", "true")
}

/// The most bytes that Spark reads in one task, and so about the most that it writes to one file.
pub(super) fn full_file(found: &Settings) -> u64 {
    let set = found.get("spark.sql.files.maxPartitionBytes").and_then(|text| text.trim().parse().ok());
    set.unwrap_or(ByteSize::mib(128)).as_u64()
}

/// A Hive serde reads a file in pieces of the file system's block size, and each would become a file.
pub(super) async fn read_files_whole(
    session: &dyn Session,
    found: &Settings,
    borrowed: &mut Borrowed,
) -> Result<(), Failure> {
    let least = found.get(MIN_SPLIT).map_or_else(|| full_file(found).to_string(), String::from);
    Ok(borrowed.set(session, found, MIN_SPLIT, Some(&least)).await?)
}

/// Whether the stage may hold other values than were selected.
pub(super) fn may_alter_values(found: &Settings, table: &Table) -> bool {
    !keeps_every_value(table)
        || found.is(TIMESTAMP_TYPE, "TIMESTAMP_MILLIS")
        || REBASE_MODES.iter().any(|key| found.is(key, "LEGACY"))
}

/// A copy that skipped an unreadable file would make the loss permanent.
async fn read_strictly(
    session: &dyn Session,
    found: &Settings,
    borrowed: &mut Borrowed,
) -> Result<(), Failure> {
    for key in SKIP_DATA.into_iter().filter(|key| found.is(key, "true")) {
        borrowed.set(session, found, key, Some("false")).await?;
    }
    Ok(())
}

/// [`read_strictly`], for evaluating the user's conditions on `table`.
pub(super) async fn filter_exactly(
    session: &dyn Session,
    found: &Settings,
    table: &Table,
    borrowed: &mut Borrowed,
) -> Result<(), Failure> {
    for (format, key) in FAULTY_PUSHDOWN {
        if table.provider.contains(format) || (format == "orc" && table.storage.serde.ends_with("OrcSerde")) {
            borrowed.set(session, found, key, Some("false")).await?;
        }
    }
    read_strictly(session, found, borrowed).await
}

pub(super) async fn allow_dynamic_partitions(
    session: &dyn Session,
    found: &Settings,
    borrowed: &mut Borrowed,
) -> Result<(), Failure> {
    if found.is("hive.exec.dynamic.partition", "false") {
        borrowed.set(session, found, "hive.exec.dynamic.partition", Some("true")).await?;
    }
    Ok(borrowed.set(session, found, "hive.exec.dynamic.partition.mode", Some("nonstrict")).await?)
}

/// Makes Parquet store every date and time as it is.
pub(super) async fn write_times_exactly(
    session: &dyn Session,
    found: &Settings,
    borrowed: &mut Borrowed,
) -> Result<(), Failure> {
    for key in REBASE_MODES {
        borrowed.set(session, found, key, Some("CORRECTED")).await?;
    }
    if found.is(TIMESTAMP_TYPE, "TIMESTAMP_MILLIS") {
        borrowed.set(session, found, TIMESTAMP_TYPE, Some("TIMESTAMP_MICROS")).await?;
    }
    Ok(())
}

/// What goes into a manifest. The time zone always does, since its default is the JVM's.
pub(super) fn record(found: &Settings, time_zone: &str) -> BTreeMap<String, String> {
    let all = found.iter().chain([(TIME_ZONE, time_zone)]);
    all.filter(|(key, value)| is_recorded(key, value))
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// Gives the session the settings of a manifest, which is not trusted to name any others.
pub(super) async fn replay(
    session: &dyn Session,
    recorded: &BTreeMap<String, String>,
    borrowed: &mut Borrowed,
) -> Result<(), Failure> {
    let found = Settings::of(session).await?;
    for (key, value) in recorded.iter().filter(|(key, value)| is_recorded(key, value)) {
        borrowed.set(session, &found, key, Some(value)).await?;
    }
    for (key, _) in
        found.iter().filter(|(key, value)| is_recorded(key, value) && !recorded.contains_key(*key))
    {
        borrowed.set(session, &found, key, None).await?;
    }
    read_strictly(session, &found, borrowed).await
}

/// Puts settings back. By now the statement's outcome is decided, so a failure is only noted.
pub(super) async fn restore(borrowed: Borrowed, cx: super::Context<'_>) {
    if let Err(error) = borrowed.restore(&cx.firm().without_hold()).await {
        cx.note(format!("could not put the session's settings back. {}", error.for_log()));
    }
}
