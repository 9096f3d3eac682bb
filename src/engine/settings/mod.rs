//! The session settings that a rewrite goes by, and those that it changes for a while.

pub mod checks;
mod recorded;

use std::collections::BTreeSet;
use std::sync::Arc;

use bytesize::ByteSize;

use super::Context;
use crate::config::CommitMethod;
use crate::error::Rejection;
use crate::plan::file_properties::calendar::TIMESTAMP_TYPE;
use crate::plan::file_properties::{ALLOW_LOSS, Setting, calendar};
use crate::plan::{OWN_STAGING, Spread, keeps_every_value, overwrite};
use crate::spark::{Borrowed, Error, Session, Settings};
use crate::sql::{Body, Dml, Expr};
use crate::table::{Table, Type, is_redacted};

const OWN_SETTINGS: &str = "spark_dml_proxy.";
pub const COMMIT_METHOD: &str = "spark_dml_proxy.commit_method";
const MIN_SPLIT: &str = "mapreduce.input.fileinputformat.split.minsize";
const LISTING_TASKS: &str = "spark.sql.sources.parallelPartitionDiscovery.parallelism";
const STAGING_FOLDER: &str = "hive.exec.stagingdir";
const REBASE_MODES: [&str; 2] =
    ["spark.sql.parquet.datetimeRebaseModeInWrite", "spark.sql.parquet.int96RebaseModeInWrite"];
const PARQUET_PUSHDOWN: &str = "spark.sql.parquet.filterPushdown";
const SKIP_DATA: [&str; 2] = ["spark.sql.files.ignoreCorruptFiles", "spark.sql.files.ignoreMissingFiles"];

const TASKS_PER_CORE: u64 = 8;
/// A guess, on the high side.
const CLUSTER_CORES: u16 = 256;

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

/// The settings change in the client's own session, so each path must end in [`Self::restore`].
#[must_use]
pub struct SessionSettings {
    /// As the client left them.
    pub original: Arc<Settings>,
    changed: Borrowed,
    /// Those of the changes that give new files the form of the old ones.
    kept: Vec<Setting>,
}

impl SessionSettings {
    pub async fn read(cx: Context<'_>) -> Result<Self, Error> {
        Ok(Self { original: Settings::of(&cx).await?.into(), changed: Borrowed::default(), kept: Vec::new() })
    }

    /// For changes that are restored before the others.
    pub fn for_one_step(&self) -> Self {
        Self { original: self.original.clone(), changed: Borrowed::default(), kept: Vec::new() }
    }

    pub async fn set(&mut self, key: &str, value: &str, cx: Context<'_>) -> Result<(), Error> {
        self.changed.set(&cx, &self.original, key, Some(value)).await
    }

    pub async fn keep(&mut self, setting: &Setting, cx: Context<'_>) -> Result<(), Error> {
        if !setting.is_default || self.original.get(setting.key).is_some() {
            self.set(setting.key, &setting.value, cx).await?;
            self.kept.push(setting.clone());
        }
        Ok(())
    }

    /// By now the statement's outcome is decided, so a failure is only noted.
    pub async fn restore(self, cx: Context<'_>) {
        if let Err(error) = self.changed.restore(&cx.uncancellable().without_hold()).await {
            cx.note(format!("could not put the session's settings back. {}", error.for_log()));
        }
    }

    /// The value of one of the proxy's own settings, without the quotes that SET keeps.
    pub fn own(&self, key: &str) -> Option<&str> {
        Some(self.original.get(key)?.trim().trim_matches(['\'', '"']))
    }

    /// The value of a setting that Spark passes on to a file format or a file system.
    pub fn of_hadoop(&self, key: &str) -> Option<&str> {
        self.original.get(key).or_else(|| self.original.get(&format!("spark.hadoop.{key}")))
    }

    /// The one that the session has chosen, if any.
    pub fn commit_method(&self) -> Result<Option<CommitMethod>, Rejection> {
        let Some(value) = self.own(COMMIT_METHOD) else { return Ok(None) };
        let method = serde_json::from_value(value.to_lowercase().into());
        method
            .map(Some)
            .map_err(|_| Rejection::new("22023", format!("{COMMIT_METHOD} must be auto, move or overwrite.")))
    }

    pub fn allows_loss(&self) -> bool {
        self.own(ALLOW_LOSS).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Tells this run of Spark from any other. Empty if it does not say.
    pub fn server(&self) -> String {
        self.original.get("spark.app.id").filter(|id| !is_redacted(id)).unwrap_or_default().into()
    }

    /// Whether Spark's own reader and writer stand in for the serde of the Hive table `table`.
    pub fn converts(&self, table: &Table) -> bool {
        let is_on = |name| !self.original.is(&format!("spark.sql.hive.{name}"), "false");
        let format = if table.format() == "orc" { "convertMetastoreOrc" } else { "convertMetastoreParquet" };
        let insert = if table.is_partitioned() {
            "convertInsertingPartitionedTable"
        } else {
            "convertInsertingUnpartitionedTable"
        };
        table.storage.is_columnar() && is_on(format) && is_on(insert)
    }

    pub fn is_case_sensitive(&self) -> bool {
        self.original.is("spark.sql.caseSensitive", "true")
    }

    /// The most bytes that Spark reads in one task, and so about the most that it writes to one file.
    pub fn full_file(&self) -> u64 {
        let set =
            self.original.get("spark.sql.files.maxPartitionBytes").and_then(|text| text.trim().parse().ok());
        set.unwrap_or(ByteSize::mib(128)).as_u64()
    }

    /// So many keep every core busy. Only a local Spark says how many it has.
    pub fn enough_tasks(&self) -> u64 {
        let cores =
            self.original.get("spark.master").and_then(|it| it.strip_prefix("local[")?.strip_suffix(']'));
        TASKS_PER_CORE * u64::from(cores.and_then(|it| it.parse().ok()).unwrap_or(CLUSTER_CORES))
    }

    /// Of the process that runs a task. Spark takes a bare number for MiB, and `g` for GiB.
    pub fn heap(&self) -> u64 {
        let is_local = self.original.get("spark.master").is_some_and(|master| master.starts_with("local"));
        let set = self.original.get(if is_local { "spark.driver.memory" } else { "spark.executor.memory" });
        let parse = |text: &str| match text.parse() {
            Ok(number) => Some(ByteSize::mib(u32::into(number))),
            Err(_) => format!("{}ib", text.trim_end_matches(['b', 'B'])).parse().ok(),
        };
        set.map(str::trim).and_then(parse).unwrap_or(ByteSize::gib(1)).as_u64()
    }

    /// Whether the stage may hold other values than were selected.
    pub fn may_alter_values(&self, table: &Table) -> bool {
        !keeps_every_value(table)
            || self.original.is(TIMESTAMP_TYPE, "TIMESTAMP_MILLIS")
            || REBASE_MODES.iter().any(|key| self.original.is(key, "LEGACY"))
    }

    /// A Hive serde reads a file in pieces of the file system's block size, and each would become a file.
    pub async fn read_files_whole(&mut self, cx: Context<'_>) -> Result<(), Error> {
        let least = self.original.get(MIN_SPLIT).map_or_else(|| self.full_file().to_string(), String::from);
        self.set(MIN_SPLIT, &least, cx).await
    }

    /// Has Spark's own readers give each file a task, so that it becomes one file again.
    pub async fn read_files_apart(&mut self, cx: Context<'_>) -> Result<(), Error> {
        let (key, value) = Spread::setting(self.full_file());
        self.set(key, &value, cx).await
    }

    /// A copy that skipped an unreadable file would make the loss permanent.
    async fn read_strictly(&mut self, cx: Context<'_>) -> Result<(), Error> {
        for key in SKIP_DATA {
            if self.original.is(key, "true") {
                self.set(key, "false", cx).await?;
            }
        }
        Ok(())
    }

    /// For evaluating the user's conditions on `table`: no row or file is skipped, and no value altered.
    pub async fn filter_exactly(&mut self, table: &Table, cx: Context<'_>) -> Result<(), Error> {
        for (format, key) in FAULTY_PUSHDOWN {
            if table.provider.contains(format)
                || (format == "orc" && table.storage.serde.ends_with("OrcSerde"))
            {
                self.set(key, "false", cx).await?;
            }
        }
        if has_variants(table) {
            self.keep_variants(cx).await?;
        }
        self.read_strictly(cx).await
    }

    /// Parquet's statistics may leave NaN out, and then a row group is skipped for a condition that holds in it.
    /// Only a statement whose conditions name a floating-point column loses that pruning.
    pub async fn find_nan(&mut self, table: &Table, dml: &Dml, cx: Context<'_>) -> Result<(), Error> {
        let is_floating = |ty: &Type| matches!(ty.family(), "float" | "double");
        let names =
            BTreeSet::from_iter(conditions(dml).into_iter().flat_map(|condition| condition.names("")));
        let mut named = table.data_columns().filter(|column| names.contains(&column.name.to_lowercase()));
        if table.format() == "parquet" && named.any(|column| column.ty.has_atom(&is_floating)) {
            self.set(PARQUET_PUSHDOWN, "false", cx).await?;
        }
        Ok(())
    }

    /// Has Spark 3 read a date before 1582 in a file that names no calendar, as Spark 4 does.
    pub async fn read_old_dates(&mut self, table: &Table, cx: Context<'_>) -> Result<(), Error> {
        let has = |family| table.data_columns().any(|it| it.ty.has_atom(&|atom| atom.family() == family));
        let encodings: &[_] = match table.format() {
            "parquet" if has("timestamp") => &[calendar::PARQUET, calendar::INT96],
            "parquet" if has("date") => &[calendar::PARQUET],
            "avro" if has("date") || has("timestamp") => &[calendar::AVRO],
            _ => return Ok(()),
        };
        if cx.version().await?.needs_calendar() {
            let original = self.original.clone();
            for setting in encodings.iter().filter_map(|it| it.reading(|key| original.get(key))) {
                if !self.kept.contains(&setting) {
                    self.keep(&setting, cx).await?;
                }
            }
        }
        Ok(())
    }

    /// Makes Parquet store and return each VARIANT as it is.
    pub async fn keep_variants(&mut self, cx: Context<'_>) -> Result<(), Error> {
        for key in ALTER_VARIANTS {
            self.set(key, "false", cx).await?;
        }
        Ok(())
    }

    /// Makes a write to `table`, or to a table beside it, reach the partitions that it names and leave the others
    /// alone. What a killed write leaves behind can then be told from the work of other writers.
    pub async fn write_safely(&mut self, table: &Table, cx: Context<'_>) -> Result<(), Error> {
        for (key, value) in
            overwrite::settings(table).chain(table.is_hive().then_some((STAGING_FOLDER, OWN_STAGING)))
        {
            self.set(key, value, cx).await?;
        }
        Ok(())
    }

    /// Past 32 folders Spark lists each in a task of its own, which takes longer to start than to run.
    pub async fn list_in_few_tasks(&mut self, table: &Table, cx: Context<'_>) -> Result<(), Error> {
        if table.is_partitioned() && self.original.get(LISTING_TASKS).is_none() {
            self.set(LISTING_TASKS, &self.enough_tasks().to_string(), cx).await?;
        }
        Ok(())
    }

    pub async fn allow_dynamic_partitions(&mut self, cx: Context<'_>) -> Result<(), Error> {
        if self.original.is("hive.exec.dynamic.partition", "false") {
            self.set("hive.exec.dynamic.partition", "true", cx).await?;
        }
        self.set("hive.exec.dynamic.partition.mode", "nonstrict", cx).await
    }

    /// Makes Parquet store every date and time as it is.
    pub async fn write_times_exactly(&mut self, cx: Context<'_>) -> Result<(), Error> {
        for key in REBASE_MODES {
            self.set(key, "CORRECTED", cx).await?;
        }
        if self.original.is(TIMESTAMP_TYPE, "TIMESTAMP_MILLIS") {
            self.set(TIMESTAMP_TYPE, "TIMESTAMP_MICROS", cx).await?;
        }
        Ok(())
    }
}

fn conditions(dml: &Dml) -> Vec<&Expr> {
    match &dml.body {
        Body::Rows { condition, .. } => condition.iter().collect(),
        Body::Merge(merge) => {
            merge.on.iter().chain(merge.clauses.iter().flat_map(|it| &it.condition)).collect()
        }
        _ => dml.expressions(),
    }
}

/// Whether the rows that `dml` selects may depend on the calendar in which an old date or time is read.
pub fn selects_by_old_dates(table: &Table, dml: &Dml) -> bool {
    conditions(dml).into_iter().any(|condition| {
        let names = condition.names("");
        let names_a = |family| {
            let mut named = table.data_columns().filter(|column| names.contains(&column.name.to_lowercase()));
            named.any(|column| column.ty.has_atom(&|atom| atom.family() == family))
        };
        let first_safe_year = match () {
            () if names_a("timestamp") => 1900,
            () if names_a("date") => 1583,
            () => return false,
        };
        // A MERGE may compare the column with any value of its source.
        matches!(dml.body, Body::Merge(_)) || quotes_year_before(condition.text(), first_safe_year)
    })
}

fn quotes_year_before(text: &str, limit: u16) -> bool {
    text.split(['\'', '"']).skip(1).any(|quoted| {
        let year = quoted.trim().get(..4).and_then(|digits| digits.parse::<u16>().ok());
        year.is_some_and(|year| year < limit)
    })
}

pub fn has_variants(table: &Table) -> bool {
    table.columns.iter().any(|column| column.ty.has_atom(&Type::is_variant))
}
