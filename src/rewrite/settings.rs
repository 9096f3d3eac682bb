//! The session settings that a rewrite depends on.

use std::collections::BTreeMap;

use bytesize::ByteSize;

use super::Failure;
use crate::plan::keeps_every_value;
use crate::spark::{Borrowed, Session, Settings};
use crate::sql::{Rejection, Table, Type, is_redacted, quote};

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

/// Parquet's writer shreds a VARIANT by the other values in its file: beside `{"n":1.5}`, the integer in
/// `{"n":1}` becomes a decimal. So a copy would differ from the rows, and the table from its stage.
/// The reader that takes a VARIANT apart in the scan fails unless Spark generates code.
const ALTER_VARIANTS: [&str; 2] =
    ["spark.sql.variant.writeShredding.enabled", "spark.sql.variant.pushVariantIntoScan"];

/// The patterns by which SET, DESCRIBE and SHOW TBLPROPERTIES hide a value. Its key or its text may match.
const REDACTION: [&str; 2] = ["spark.sql.redaction.options.regex", "spark.redaction.regex"];
/// What they match unless they are set. A key with one of these holds a credential or an address.
const SECRET_WORDS: [&str; 6] = ["secret", "password", "token", "access.key", "accesskey", "url"];

/// Settings outside [`RECORDED`] whose value a rewrite must know, to go by it or to put it back.
const CONSULTED: [&str; 8] = [
    MIN_SPLIT,
    "hive.exec.dynamic.partition",
    "spark.files.ignore",
    "spark.sql.files.ignore",
    "spark.sql.hive.thriftServer.singleSession",
    "spark.sql.parser.escapedStringLiterals",
    ALTER_VARIANTS[0],
    ALTER_VARIANTS[1],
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
        && !is_redacted(value)
}

/// Refuses a session in which the proxy's SQL would not mean what it says, or would skip data.
pub(super) fn check(found: &Settings, table: &Table) -> Result<(), Rejection> {
    let is_needed = |key: &str| RECORDED.iter().chain(&CONSULTED).any(|prefix| key.starts_with(prefix));
    check_shown(found, found.iter().filter(|(key, _)| is_needed(key)))?;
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

fn redacts_more(found: &Settings) -> bool {
    REDACTION.iter().any(|key| found.get(key).is_some())
}

fn hidden(what: &str) -> Rejection {
    let [session, server] = REDACTION;
    Rejection::unsupported(format!(
        "A table cannot be rewritten safely while {session} or {server} redacts {what}."
    ))
}

fn check_shown<'a>(
    found: &Settings,
    mut needed: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<(), Rejection> {
    let is_secret = |key: &str| SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word));
    match needed.find(|(key, value)| is_redacted(value) && !is_secret(key)) {
        Some((key, _)) if redacts_more(found) => Err(hidden(&format!("the value of {key}"))),
        _ => Ok(()),
    }
}

/// Refuses a session that redacts how `table` is stored, or would redact the manifest of its stage.
pub(super) async fn check_redaction(
    session: &dyn Session,
    found: &Settings,
    table: &Table,
) -> Result<(), Failure> {
    if !redacts_more(found) {
        return Ok(());
    }
    // A serde's properties are copied to the stage, and compared with each partition's.
    let steers_serde = |key: &str| {
        table.is_read_by_serde() && (key.starts_with("option.") || key.starts_with("serialization."))
    };
    let properties = table.properties.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    check_shown(found, properties.filter(|(key, _)| steers_serde(key)))?;
    // SET redacts by the same patterns, even a key that has no value. This one has the words of a manifest.
    let keys = ["format", "id", "state", "deadline", "committer", "chunks", "manifest.0"]
        .map(|name| format!("spark-dml-proxy.{name}"));
    let sample = format!("{} open sealed done {}", keys.join(" "), "0123456789abcdef".repeat(16));
    if is_redacted(&Settings::effective(session, &sample).await?) {
        return Err(hidden("the properties that the proxy gives a stage").into());
    }
    Ok(())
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
    if has_variants(table) {
        keep_variants(session, found, borrowed).await?;
    }
    read_strictly(session, found, borrowed).await
}

pub(super) fn has_variants(table: &Table) -> bool {
    table.columns.iter().any(|column| column.ty.has_atom(&Type::is_variant))
}

/// Makes Parquet store and return each VARIANT as it is.
pub(super) async fn keep_variants(
    session: &dyn Session,
    found: &Settings,
    borrowed: &mut Borrowed,
) -> Result<(), Failure> {
    for key in ALTER_VARIANTS {
        borrowed.set(session, found, key, Some("false")).await?;
    }
    Ok(())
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
    table: &Table,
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
    if has_variants(table) {
        keep_variants(session, &found, borrowed).await?;
    }
    read_strictly(session, &found, borrowed).await
}

/// Puts settings back. By now the statement's outcome is decided, so a failure is only noted.
pub(super) async fn restore(borrowed: Borrowed, cx: super::Context<'_>) {
    if let Err(error) = borrowed.restore(&cx.firm().without_hold()).await {
        cx.note(format!("could not put the session's settings back. {}", error.for_log()));
    }
}
