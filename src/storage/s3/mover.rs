//! Moves each object by a conditional copy and a conditional delete, which both expire well before the deadline.

use std::io::{self, ErrorKind};
use std::time::{Instant, SystemTime};

use hyper::Method;

use super::client::{Bucket, Request, key, prefix};
use super::copy::Copy;
use crate::plan::moves::copy_name;
use crate::storage::direct::file_system::{MAX_COPY_NAMES, Moved, OwnedMove, change_all, unless_missing};
use crate::storage::{Area, Capabilities};
use crate::table::Location;

impl Bucket {
    pub(super) async fn move_all(
        &self,
        area: &Area,
        files: &OwnedMove,
        deadline: Instant,
    ) -> io::Result<Moved> {
        let now = Instant::now();
        let expiry =
            self.time_at(now + deadline.saturating_duration_since(now) / Capabilities::TIME_TO_EXPIRY);
        let has_expired = |error: &io::Error| match error.kind() {
            ErrorKind::PermissionDenied => self.time_at(Instant::now()) >= expiry,
            kind => kind == ErrorKind::Interrupted,
        };
        match self.move_until(area, files, expiry).await {
            Err(error) if has_expired(&error) && Instant::now() >= deadline => Ok(Moved::Stopped),
            // The next listing shows what is left.
            Err(error) if has_expired(&error) => Ok(Moved::Files),
            moved => moved,
        }
    }

    async fn move_until(&self, area: &Area, files: &OwnedMove, expiry: SystemTime) -> io::Result<Moved> {
        let names = files.names.iter().filter(|name| !name.contains('/'));
        let moves = Vec::from_iter(names.map(|name| self.move_named(files, name, expiry)));
        let moved = change_all(moves).await?.into_iter().max().unwrap_or(Moved::Nothing);
        if moved == Moved::Files {
            if area.is_in_table(&files.from) && !self.has_keys_in(&files.from).await? {
                self.mark(&files.from, Some(expiry)).await?;
            }
            self.unmark(area.up_to_table(&files.to), expiry).await?;
        }
        Ok(moved)
    }

    /// Not every server knows the condition that a key is free, so this looks first, as Spark's own client does.
    async fn move_named(&self, files: &OwnedMove, name: &str, expiry: SystemTime) -> io::Result<Moved> {
        let from = files.from.join(name);
        let free_name = async {
            for taken in 0..=if files.is_name_taken { MAX_COPY_NAMES } else { 0 } {
                let to = files.to.join(&copy_name(name, taken));
                if self.object(&to).await?.is_none() {
                    return Ok(to);
                }
            }
            Err(io::Error::new(ErrorKind::AlreadyExists, format!("{} exists", files.to.join(name))))
        };
        let (object, to) = tokio::join!(self.object(&from), free_name);
        let Some(object) = object? else { return Ok(Moved::Nothing) };
        self.move_object(&Copy { from: &from, to: &to?, object: &object, expiry: Some(expiry) }).await
    }

    pub(super) async fn move_object(&self, copy: &Copy<'_>) -> io::Result<Moved> {
        if unless_missing(self.copy(copy).await)?.is_none() {
            return Ok(Moved::Nothing);
        }
        let mut delete =
            Request::new(Method::DELETE, key(copy.from)).header("if-match", &copy.object.etag)?;
        delete.expiry = copy.expiry;
        unless_missing(self.send(delete).await).map(|_| Moved::Files)
    }

    /// Without a marker, a folder would vanish with its last file.
    pub(super) async fn mark(&self, folder: &Location, expiry: Option<SystemTime>) -> io::Result<()> {
        let mut request =
            Request::new(Method::PUT, &prefix(folder)).header("content-type", "application/x-directory")?;
        request.expiry = expiry;
        self.send(request).await.map(drop)
    }

    /// Older versions of Hadoop take a folder with a marker for empty.
    async fn unmark(&self, folders: Vec<Location>, expiry: SystemTime) -> io::Result<()> {
        let unmark = |folder: Location| async move {
            if unless_missing(self.send(Request::new(Method::HEAD, &prefix(&folder))).await)?.is_some() {
                let mut delete = Request::new(Method::DELETE, &prefix(&folder));
                delete.expiry = Some(expiry);
                unless_missing(self.send(delete).await)?;
            }
            Ok(())
        };
        change_all(Vec::from_iter(folders.into_iter().map(unmark))).await.map(drop)
    }
}
