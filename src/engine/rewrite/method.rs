//! Chooses between moving files and overwriting.

use super::table_lock::TableLock;
use crate::config::{Commit, CommitMethod};
use crate::engine::Context;
use crate::engine::settings::{COMMIT_METHOD, SessionSettings};
use crate::error::{Failure, Obstacle, Rejection, TableState};
use crate::plan::Place;
use crate::sql::{Dml, Verb};
use crate::table::Location;
use crate::telemetry::{Method, Step};

/// Hive's metastore takes no longer name.
const MAX_NAME: usize = 255;

pub struct Choice {
    pub method: Method,
    pub reason: String,
    /// An overwrite may take the place of moves that turn out to be impossible.
    pub may_fall_back: bool,
}

impl Choice {
    /// `met` is what has stopped an earlier attempt to move files.
    pub fn make(
        config: &Commit,
        settings: &SessionSettings,
        lock: &TableLock,
        dml: &Dml,
        met: Option<Obstacle>,
    ) -> Result<Self, Failure> {
        let (wanted, setting) = match settings.commit_method()? {
            Some(method) => (method, COMMIT_METHOD),
            None => (config.method, "commit.method"),
        };
        let (wanted, reason) = match wanted {
            CommitMethod::Overwrite if dml.verb == Verb::Optimize => {
                let message = format!("OPTIMIZE only moves files, and {setting} says overwrite.");
                return Err(Rejection::unsupported(message).into());
            }
            _ if dml.verb == Verb::Optimize => (CommitMethod::Move, "OPTIMIZE only moves files".into()),
            _ => (wanted, format!("{setting} says so")),
        };
        let (method, reason) = match (wanted, met.or_else(|| foreseen(config, lock, dml))) {
            (CommitMethod::Overwrite, _) => (Method::Overwrite, reason),
            (CommitMethod::Move, None) => (Method::Move, reason),
            (CommitMethod::Move, Some(obstacle)) => {
                return Err(Failure { obstacle: None, ..obstacle.into() });
            }
            (CommitMethod::Auto, None) => (Method::Move, "nothing is known against it".into()),
            (CommitMethod::Auto, Some(obstacle)) => (Method::Overwrite, obstacle.0),
        };
        Ok(Self { method, reason, may_fall_back: wanted == CommitMethod::Auto && method == Method::Move })
    }
}

pub fn work_root(config: &Commit) -> Option<Location> {
    config.work_root.as_ref().map(|folder| Location::parse(&folder.to_string()))
}

/// What rules moves out before any row is read.
fn foreseen(config: &Commit, lock: &TableLock, dml: &Dml) -> Option<Obstacle> {
    let TableLock { table, query_plan, version, .. } = lock;
    let reason = if Place::for_moves(table, work_root(config).as_ref()).is_none() {
        "the table is a whole file system, which leaves no place for the stage beside it"
    } else if table.name.door("00000000").table().len() > MAX_NAME {
        "the table's name is too long to name a door after it"
    } else if !table.is_hive() && !version.has_file_metadata() {
        "this Spark cannot name the file of each row of a USING table"
    } else if !table.is_hive()
        && table.columns.iter().any(|column| column.name.eq_ignore_ascii_case("_metadata"))
    {
        "the table's column _metadata hides Spark's, which names each row's file"
    } else if table.is_hive() && query_plan.reads_cache() {
        "the statement reads cached rows, which come from no file"
    } else if table.is_hive() && dml.expressions().iter().any(|expr| expr.has_star()) {
        "the statement has a * that would take in the column that names each row's file"
    } else {
        return None;
    };
    Some(Obstacle::new(reason))
}

/// Starts again with an overwrite, if `attempt` meets an obstacle and leaves the table unchanged.
pub async fn with_fallback<T, F>(
    attempt: impl Fn(Option<Obstacle>) -> F,
    cx: Context<'_>,
) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    match attempt(None).await {
        Err(Failure { obstacle: Some(obstacle), table_state: TableState::Unchanged, .. }) => {
            cx.at(Step::Lock).note(format!("starting again, to overwrite: {obstacle}"));
            attempt(Some(obstacle)).await
        }
        outcome => outcome,
    }
}
