//! `spark-dml-proxy check`.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tokio::sync::watch;

use super::setup::{Outcome, engine};
use super::spark_options::SparkOptions;
use crate::config::Config;
use crate::engine::{CheckTables, Context, Engine, Observer, Status, TableReport, new_id};
use crate::lock::Blocker;
use crate::spark::{Account, Login, catalog};
use crate::sql::Name;
use crate::storage::Roots;
use crate::telemetry::{Progress, Step};

/// 1 is for a failure, and 2 for a wrong command line.
const SOME_TABLE_IS_REFUSED: u8 = 3;

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    spark: SparkOptions,
    /// Check these tables, each as SCHEMA.TABLE [default: the tables of every schema]
    #[arg(value_parser = name, conflicts_with_all = ["schema", "like"])]
    tables: Vec<Name>,
    /// Check the tables of this schema
    #[arg(long, value_parser = name)]
    schema: Option<Name>,
    /// Check the tables whose names match, as in SHOW TABLES
    #[arg(long, value_name = "PATTERN")]
    like: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn name(text: &str) -> Result<Name, &'static str> {
    Name::parse(text).ok_or("expected a name")
}

#[derive(Serialize)]
struct Checked {
    /// The recovery login, and each storage root.
    setup: Vec<Part>,
    tables: Vec<TableReport>,
}

#[derive(Serialize)]
struct Part {
    name: String,
    ok: bool,
    finding: String,
}

/// It draws only at a terminal.
struct Bar(ProgressBar);

impl Observer for Bar {
    fn note(&self, _: Step, text: &str) {
        self.0.set_message(text.to_owned());
    }

    fn blocked(&self, _: &[Blocker]) {}

    fn advances(&self, progress: Progress) {
        self.0.set_length(progress.total as u64);
        self.0.set_position(progress.done as u64);
    }
}

pub(super) async fn run(options: Options) -> Outcome<ExitCode> {
    let (config, backend) = options.spark.load()?;
    let session = Account::new(&backend, &config).open().await;
    let session =
        session.map_err(|error| format!("the recovery login to {} has failed: {error}", config.backend))?;
    let config = Arc::new(config);
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?;
    let bar = Arc::new(Bar(ProgressBar::new(0).with_style(style)));
    bar.0.enable_steady_tick(Duration::from_millis(200));
    let engine = engine(watch::channel(config.clone()).1, &backend, bar.clone()).await;
    engine.stop_recovery();

    let id = new_id();
    let cx = Context::new(&id, &*session, &*bar, Step::Probe);
    let checked = async {
        let setup = check_setup(&config, cx).await?;
        let tables = match options.tables.is_empty() {
            true => check_listed(&engine, options.schema, options.like, cx).await?,
            false => engine.check_tables(&options.tables, true, cx).await?,
        };
        Outcome::Ok(Checked { setup, tables })
    };
    let checked = checked.await;
    bar.0.finish_and_clear();
    session.close().await;
    engine.locks().leave().await;

    let checked = checked?;
    println!("{}", if options.json { serde_json::to_string_pretty(&checked)? } else { checked.text() });
    Ok(match () {
        () if checked.tables.iter().any(|it| it.status == Status::Refused) => SOME_TABLE_IS_REFUSED.into(),
        () if checked.setup.iter().all(|it| it.ok) => ExitCode::SUCCESS,
        () => ExitCode::FAILURE,
    })
}

async fn check_listed(
    engine: &Engine,
    schema: Option<Name>,
    pattern: Option<String>,
    cx: Context<'_>,
) -> Outcome<Vec<TableReport>> {
    let schemas = match schema {
        Some(schema) => vec![schema],
        None => catalog::schemas(&cx).await?.into_iter().filter_map(|it| Name::new(vec![it])).collect(),
    };
    let mut names = Vec::new();
    for schema in schemas {
        names.extend(CheckTables::Listed { schema: Some(schema), pattern: pattern.clone() }.names(cx).await?);
    }
    Ok(engine.check_tables(&names, false, cx).await?)
}

async fn check_setup(config: &Config, cx: Context<'_>) -> Outcome<Vec<Part>> {
    let user = catalog::current_user(&cx).await?;
    let mut finding = format!("Spark takes it for {user}, whose rights the tables are checked with");
    if config.recovery.has_secret() && config.recovery.keys.is_empty() {
        finding += ". Without recovery.key_files it finishes no commit by itself";
    }
    let mut parts = vec![Part { name: "recovery login".into(), ok: true, finding }];
    for root in &config.storage.roots {
        let reached = Roots::reach(root, &user, &cx).await?;
        let finding = reached.as_ref().map_or_else(ToString::to_string, |()| "it answers".into());
        parts.push(Part { name: root.url.to_string(), ok: reached.is_ok(), finding });
    }
    Ok(parts)
}

impl Checked {
    fn text(&self) -> String {
        let part =
            |it: &Part| format!("{}: {} ({})", it.name, if it.ok { "ok" } else { "failed" }, it.finding);
        let mut lines = Vec::from_iter(self.setup.iter().map(part));
        let width = self.tables.iter().map(|it| it.table.chars().count()).fold("TABLE".len(), usize::max);
        let line = |[table, status, format, storage, writer, files, size]: [&str; 7]| {
            format!("{table:width$}  {status:7}  {format:7}  {storage:7}  {writer:6}  {files:>7}  {size:>10}")
        };
        lines.extend([
            String::new(),
            line(["TABLE", "STATUS", "FORMAT", "STORAGE", "WRITER", "FILES", "SIZE"]),
        ]);
        for it in &self.tables {
            let files = it.files.map(|files| files.to_string());
            let size = it.bytes.map(|bytes| ByteSize(bytes).to_string());
            let [format, storage, writer, files, size] =
                [it.format.as_deref(), it.storage, it.writer, files.as_deref(), size.as_deref()]
                    .map(|it| it.unwrap_or("-"));
            lines.push(line([&it.table, it.status.label(), format, storage, writer, files, size]));
            lines.extend(it.findings.iter().map(|finding| format!("    {finding}")));
            lines.extend(it.remedy.iter().map(|remedy| format!("    Remedy: {remedy}")));
        }
        let count = |status| self.tables.iter().filter(|it| it.status == status).count();
        let all = [Status::Ready, Status::Caution, Status::Refused, Status::Native];
        lines.extend([
            String::new(),
            all.map(|status| format!("{} {}", count(status), status.label())).join(", "),
        ]);
        lines.join("\n")
    }
}
