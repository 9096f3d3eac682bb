//! What a way to commit must be able to do.

use async_trait::async_trait;

use super::CommitLease;
use crate::engine::Context;
use crate::engine::settings::ChangedSettings;
use crate::error::{Failure, FailureKind};
use crate::spark;

/// A commit gives up after this many rounds that get it no further.
pub(super) const FRUITLESS_ROUNDS: usize = 4;

/// Puts a sealed stage's rows into its table. The change comes in parts, each of which can be applied again.
#[async_trait]
pub trait CommitMethod: Send + Sync {
    /// How many parts the table lacks. That is all of them, until an inspection has shown otherwise.
    fn missing(&self) -> usize;

    /// Finds out which parts the table lacks. Fails with [`Failure::is_harm_elsewhere`] if it has lost other rows.
    async fn inspect(&mut self, cx: Context<'_>) -> Result<(), Failure>;

    /// For recovery, after an inspection: fails if going on would do harm that [`Self::complete`] does not look for.
    async fn check_resumable(&self, _: Context<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// Applies and verifies the missing parts, in statements that start within the lease, until none is left.
    async fn complete(
        &mut self,
        lease: &mut CommitLease<'_>,
        settings: &mut ChangedSettings,
        cx: Context<'_>,
    ) -> Result<Ending, Failure>;

    /// What is true of the table after `failure` has ended [`Self::complete`].
    async fn aftermath(&self, failure: &Failure, cx: Context<'_>) -> Aftermath;

    /// Tidies the table after an [`Ending`], while its readers still wait. If it fails, the stage stays sealed.
    async fn tidy(&self, cx: Context<'_>) -> Result<(), spark::Error>;

    /// Whether the stage's folder may hold a file that should have gone back, and that no listing shows.
    fn needs_folder(&self) -> bool {
        false
    }

    /// For the stage's comment: how a person finishes the commit.
    fn instructions(&self) -> String;

    /// For `spark-dml-proxy recover`: how each part stands, and how to finish.
    async fn report(&mut self, cx: Context<'_>) -> Result<Vec<String>, Failure>;

    /// Whether the stage may be dropped on an operator's word.
    async fn may_discard(&mut self, _: Context<'_>) -> Result<bool, Failure> {
        Ok(true)
    }
}

pub enum Ending {
    Committed,
    /// The table has its old files again, for this reason.
    Undone(Failure),
}

pub enum Aftermath {
    /// It holds exactly its old rows.
    Untouched,
    WillComplete,
    /// Recovery will complete the change, or take it back.
    Undecided,
    Fenced(Failure),
}

/// Whether recovery decides for itself, or an operator has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    Automatic,
    /// As automatic, for a write of a transaction that will never commit.
    Rollback,
    /// Commit the stage, whatever has become of the old rows.
    Finish,
    /// Bring back those of the old files that are left.
    Undo,
}

impl Authority {
    pub fn is_operators(self) -> bool {
        matches!(self, Self::Finish | Self::Undo)
    }
}

/// Passes on a failure after which a commit must not go on. Once the connection or the hold is lost,
/// a job may still run, and only its deadline makes another round safe.
pub(super) fn unless_unavailable(failure: Failure) -> Result<Failure, Failure> {
    if failure.kind == FailureKind::Unavailable { Err(failure) } else { Ok(failure) }
}
