//! The Commit, Verify and Drop steps, for a rewrite and for its recovery alike.
//!
//! A new way to commit implements [`CommitMethod`] in a folder here, and is named by a variant of [`Change`].

mod lease;
mod overwrite;
mod sealed_stage;

use async_trait::async_trait;
pub use lease::{CommitLease, EndedLeases, STRAGGLERS};
pub use sealed_stage::SealedStage;

use super::Context;
use super::journal::Change;
use super::scope_files::ScopeFiles;
use super::settings::SessionSettings;
use crate::error::{Failure, FailureKind};
use crate::spark;
use crate::table::Table;

/// Puts a sealed stage's rows into its table. The change comes in parts, each of which can be applied again.
#[async_trait]
pub trait CommitMethod: Send + Sync {
    /// How many parts the table lacks. That is all of them, until an inspection has shown otherwise.
    fn missing(&self) -> usize;

    /// Before the seal: has Spark plan the statements that follow it, as far as nothing like them has run yet.
    async fn rehearse(&self, scope: &ScopeFiles<'_>, cx: Context<'_>) -> Result<(), spark::Error>;

    /// Finds out which parts the table lacks. Fails with [`Failure::is_harm_elsewhere`] if it has lost other rows.
    async fn inspect(&mut self, cx: Context<'_>) -> Result<(), Failure>;

    /// Applies the missing parts, in statements that end within the lease.
    async fn apply(
        &mut self,
        lease: &mut CommitLease<'_>,
        settings: &mut SessionSettings,
        cx: Context<'_>,
    ) -> Result<(), Interruption>;

    /// Fails unless the stage still has the missing parts as they were sealed.
    async fn check_stage(&self, cx: Context<'_>) -> Result<(), Failure>;

    /// After an inspection, fails if applying the missing parts would destroy rows that came from elsewhere.
    async fn check_no_foreign_rows(&self, cx: Context<'_>) -> Result<(), Failure>;

    /// Whether the table is known to hold exactly its old rows.
    async fn is_untouched(&self, cx: Context<'_>) -> bool;

    /// Tidies the table once nothing is missing, while its readers still wait. No row depends on it.
    async fn tidy(&self, cx: Context<'_>) -> Result<(), spark::Error>;

    /// What committing does to the table besides changing its rows.
    fn warnings(&self) -> Vec<&'static str>;

    /// For EXPLAIN: what [`Self::apply`] and [`Self::tidy`] would run.
    async fn statements(&self, cx: Context<'_>) -> Result<Vec<String>, spark::Error>;

    /// For the stage's comment: how a person finishes the commit.
    fn instructions(&self) -> String;

    /// For `spark-dml-proxy recover`: how each part stands, and how to finish.
    async fn report(&self, cx: Context<'_>) -> Result<Vec<String>, Failure>;
}

/// Why [`CommitMethod::apply`] did not get to its end.
pub struct Interruption {
    pub error: spark::Error,
    /// The next try sends smaller statements, so it may get further.
    pub has_shrunk: bool,
}

impl From<spark::Error> for Interruption {
    fn from(error: spark::Error) -> Self {
        Self { error, has_shrunk: false }
    }
}

/// A rewrite also knows its scope's `files`, and the size of a full one. Recovery goes without.
pub fn method<'a>(
    table: &'a Table,
    change: &Change,
    files: Option<(&ScopeFiles<'_>, u64)>,
) -> Box<dyn CommitMethod + 'a> {
    match change {
        Change::Overwrite { partitions, witnesses } => {
            Box::new(overwrite::Overwrite::new(table, partitions.clone(), witnesses.clone(), files))
        }
    }
}

/// Passes on a failure after which a commit must not go on. Once the connection or the hold is lost,
/// a job may still run, and only its deadline makes another round safe.
fn unless_unavailable(failure: Failure) -> Result<Failure, Failure> {
    if failure.kind == FailureKind::Unavailable { Err(failure) } else { Ok(failure) }
}
