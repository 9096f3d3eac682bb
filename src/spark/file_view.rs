//! A temporary view of the files that a glob matches. A statement reuses one view name for all its globs, one after
//! another.

use super::{Error, Reason, Rows, Session};
use crate::sql::quote;

pub struct FileView<'a> {
    pub session: &'a dyn Session,
    /// The session that drops the view after each use, and is never cancelled. If `None`, the view's owner drops it at
    /// the end.
    pub cleanup: Option<Box<dyn Session + 'a>>,
    pub name: String,
}

impl FileView<'_> {
    pub fn sql(&self) -> String {
        quote::name(&self.name)
    }

    /// Does `work` while the view reads the files in `format`. `None` if nothing matches `glob`.
    pub async fn while_open<T>(
        &self,
        format: &str,
        glob: &str,
        options: &str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<Option<T>, Error> {
        let view = self.sql();
        let create = format!(
            "CREATE OR REPLACE TEMPORARY VIEW {view} USING {format} OPTIONS (path {}, recursiveFileLookup 'true'{options})",
            quote::string(glob)
        );
        let outcome = match self.session.run(&create).await {
            Err(error) if error.is(Reason::PathNotFound) => return Ok(None),
            Err(error) => Err(error),
            Ok(_) => work.await,
        };
        let Some(cleanup) = &self.cleanup else { return outcome.map(Some) };
        let dropped = cleanup.run(&format!("DROP VIEW IF EXISTS {view}")).await;
        outcome.and_then(|value| dropped.map(|_| Some(value)))
    }

    /// No rows if nothing matches `glob`.
    pub async fn query(&self, format: &str, glob: &str, options: &str, query: &str) -> Result<Rows, Error> {
        Ok(self.while_open(format, glob, options, self.session.run(query)).await?.unwrap_or_default())
    }

    pub async fn matches_any(&self, glob: &str, options: &str) -> Result<bool, Error> {
        Ok(self.while_open("binaryFile", glob, options, async { Ok(()) }).await?.is_some())
    }
}
