//! Chooses between moving files and overwriting.

use super::Task;
use super::table_lock::TableLock;
use crate::config::CommitMethod;
use crate::engine::settings::{COMMIT_METHOD, SessionSettings};
use crate::engine::{Context, Engine};
use crate::error::{Failure, Obstacle, Rejection, TableState};
use crate::plan::Place;
use crate::telemetry::{Method, Step};

/// Hive's metastore takes no longer name.
const MAX_NAME: usize = 255;

pub struct Choice {
    pub method: Method,
    pub reason: String,
    /// An overwrite may take the place of moves that turn out to be impossible.
    pub may_fall_back: bool,
    /// Why no overwrite can do it.
    only_moves: Option<&'static str>,
}

impl Choice {
    /// `met` is what has stopped an earlier attempt to move files.
    pub fn make(
        engine: &Engine,
        settings: &SessionSettings,
        lock: &TableLock,
        task: &Task,
        met: Option<Obstacle>,
    ) -> Result<Self, Failure> {
        let (wanted, setting) = match settings.commit_method()? {
            Some(method) => (method, COMMIT_METHOD),
            None => (engine.config().commit.method, "commit.method"),
        };
        let only_moves = match task {
            _ if task.is_optimize() => Some("OPTIMIZE only moves files"),
            _ if lock.is_in_transaction => Some("A transaction only moves files, so that it can be undone"),
            Task::Rows(_) if lock.retention.is_none() => None,
            _ => Some("A change to a table with history only moves files"),
        };
        let (wanted, reason) = match (wanted, only_moves) {
            (CommitMethod::Overwrite, Some(why)) => {
                return Err(Rejection::unsupported(format!("{why}, and {setting} says overwrite.")).into());
            }
            (_, Some(why)) => (CommitMethod::Move, why.into()),
            (_, None) => (wanted, format!("{setting} says so")),
        };
        let (method, reason) = match (wanted, met.or_else(|| foreseen(engine, lock, task))) {
            (CommitMethod::Overwrite, _) => (Method::Overwrite, reason),
            (CommitMethod::Move, None) => (Method::Move, reason),
            (CommitMethod::Move, Some(obstacle)) => {
                return Err(without_fallback(obstacle.into(), only_moves));
            }
            (CommitMethod::Auto, None) => (Method::Move, "nothing is known against it".into()),
            (CommitMethod::Auto, Some(obstacle)) => (Method::Overwrite, obstacle.0),
        };
        Ok(Self {
            method,
            reason,
            may_fall_back: wanted == CommitMethod::Auto && method == Method::Move,
            only_moves,
        })
    }

    /// Has `failure` start an overwrite only if that may take the place of the moves.
    pub fn judge(&self, failure: Failure) -> Failure {
        if self.may_fall_back { failure } else { without_fallback(failure, self.only_moves) }
    }
}

fn without_fallback(mut failure: Failure, only_moves: Option<&str>) -> Failure {
    if failure.obstacle.take().is_some() {
        failure.message +=
            &format!(" {}.", only_moves.unwrap_or("With the commit method auto, it is overwritten instead"));
    }
    failure
}

/// What rules moves out before any row is read.
fn foreseen(engine: &Engine, lock: &TableLock, task: &Task) -> Option<Obstacle> {
    let TableLock { table, query_plan, version, .. } = lock;
    let reason = if Place::for_moves(table, engine.work_root().as_ref()).is_none() {
        "the table is a whole file system, which leaves no place for the stage beside it"
    } else if table.name.door("00000000").table().len() > MAX_NAME {
        "the table's name is too long to name a door after it"
    } else if task.dml().is_none() {
        return None;
    } else if !table.is_hive() && !version.has_file_metadata() {
        "this Spark cannot name the file of each row of a USING table"
    } else if !table.is_hive()
        && table.columns.iter().any(|column| column.name.eq_ignore_ascii_case("_metadata"))
    {
        "the table's column _metadata hides Spark's, which names each row's file"
    } else if table.is_hive() && query_plan.reads_cache() {
        "the statement reads cached rows, which come from no file"
    } else if table.is_hive() && task.dml()?.expressions().iter().any(|expr| expr.has_star()) {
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
