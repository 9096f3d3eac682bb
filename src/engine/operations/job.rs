//! A statement that the proxy answers itself, and its answer.

use async_trait::async_trait;

use crate::engine::{Context, Engine};
use crate::error::Failure;
use crate::plan::Counts;
use crate::wire::answers::Column;

#[async_trait]
pub trait Job: Send + Sync {
    async fn run(&self, engine: &Engine, cx: Context<'_>) -> Result<Answer, Failure>;
}

/// A column that Delta's answer to the same statement also has takes Delta's name.
#[derive(Clone, Debug)]
pub struct Answer {
    pub columns: Vec<Column>,
    /// For the audit record, and for a client that asks how many rows have changed.
    pub counts: Option<Counts>,
}

impl Answer {
    /// As Spark answers a statement that gives no rows.
    pub fn empty(counts: Option<Counts>) -> Self {
        Self { columns: vec![Column::texts("Result", None::<String>)], counts }
    }

    pub(super) fn one_row(
        values: impl IntoIterator<Item = (&'static str, u64)>,
        counts: Option<Counts>,
    ) -> Self {
        Self {
            columns: values.into_iter().map(|(name, value)| Column::integers(name, [value])).collect(),
            counts,
        }
    }

    pub(super) fn of_columns(columns: Vec<Column>) -> Self {
        Self { columns, counts: None }
    }
}
