//! The statement on whose behalf a back end works.

use async_trait::async_trait;

use crate::spark::{Borrowed, Error, FileView, Session, Settings};

/// As a [`Session`], it runs SQL with the statement's rights, cancel and locks.
#[async_trait]
pub trait Caller: Session {
    /// The statement's id, which goes into the names of things that only this statement may touch.
    fn id(&self) -> &str;

    /// Fails once the statement is cancelled, or has lost its locks. Running SQL makes this check by itself. A back end
    /// that sends no SQL must call it before and after each request.
    fn check(&self) -> Result<(), Error>;

    /// The session's settings as its client left them, if the statement has read them.
    fn settings(&self) -> Option<&Settings>;

    /// Puts `changed` settings back, even after a cancel.
    async fn restore(&self, changed: Borrowed);

    fn file_view(&self) -> FileView<'_>;
}
