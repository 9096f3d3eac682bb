//! `spark-dml-proxy recover`.

use std::sync::Arc;

use clap::Args;
use tokio::sync::watch;

use super::setup::{Outcome, engine};
use super::spark_options::SparkOptions;
use crate::engine::{Context, Decision, Engine, Observer, new_id};
use crate::lock::Blocker;
use crate::spark::{Account, Login};
use crate::sql::Name;
use crate::table::TableName;
use crate::telemetry::Step;

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    spark: SparkOptions,
    /// Show how the rewrite of this table stands, as SCHEMA.TABLE
    #[arg(value_parser = table_name)]
    table: Option<TableName>,
    /// Commit the stage, whatever has become of the rows that it replaces
    #[arg(long, requires = "table", conflicts_with_all = ["undo", "discard"])]
    finish: bool,
    /// Take back a commit that moves files
    #[arg(long, requires = "table", conflicts_with = "discard")]
    undo: bool,
    /// Drop the stage, and leave the table as it now is
    #[arg(long, requires = "table")]
    discard: bool,
}

/// Accepts a stage's name in place of its table's name, because the list of stages shows the stage's.
fn table_name(text: &str) -> Result<TableName, &'static str> {
    let name = match Name::parse(text).as_ref().map(Name::parts) {
        Some([table]) => TableName::new("default", table),
        Some([schema, table]) => TableName::new(schema, table),
        Some([catalog, schema, table]) if catalog.eq_ignore_ascii_case(TableName::CATALOG) => {
            TableName::new(schema, table)
        }
        _ => return Err("expected SCHEMA.TABLE"),
    };
    Ok(name.owner().unwrap_or(name))
}

struct Terminal;

impl Observer for Terminal {
    fn note(&self, step: Step, text: &str) {
        eprintln!("{step}: {text}");
    }

    fn blocked(&self, _: &[Blocker]) {}
}

pub(super) async fn run(options: Options) -> Outcome {
    let (config, backend) = options.spark.load()?;
    let session = Account::new(&backend, &config).open().await?;
    let engine = engine(watch::channel(Arc::new(config)).1, &backend, Arc::new(Terminal)).await;
    // The command does what it was asked to, and nothing in the background.
    engine.stop_recovery();
    let flags = [
        (options.finish, Decision::Finish),
        (options.undo, Decision::Undo),
        (options.discard, Decision::Discard),
    ];
    let decision = flags.into_iter().find_map(|(is_given, decision)| is_given.then_some(decision));
    let id = new_id();
    let outcome =
        act(&engine, options.table, decision, Context::new(&id, &*session, &Terminal, Step::Recover)).await;
    session.close().await;
    engine.locks().leave().await;
    outcome
}

async fn act(
    engine: &Engine,
    table: Option<TableName>,
    decision: Option<Decision>,
    cx: Context<'_>,
) -> Outcome {
    let reports = match (&table, decision) {
        (None, _) => engine.list_stages(cx).await?,
        (Some(table), None) => engine.show_stages(table, cx).await?,
        (Some(table), Some(decision)) => {
            engine.decide(table, decision, cx).await?;
            let done = match decision {
                Decision::Finish => "finished",
                Decision::Undo => "undone",
                Decision::Discard => "discarded",
            };
            println!("{table}: {done}");
            return Ok(());
        }
    };
    if reports.is_empty() {
        println!("No stages.");
    }
    for report in reports {
        println!("{report}");
    }
    Ok(())
}
