//! Moves local files by renames that replace nothing.
//!
//! Every path that changes anything leads through the attempt's *gate*, as in `<gate>/open/../../../data/t/file`. The
//! kernel resolves it afresh for each call. So once recovery has emptied the gate, a proxy that wakes up moves nothing.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use rustix::fs::{Access, CWD, RenameFlags, access, renameat_with};
use rustix::process::geteuid;

use super::area::{Area, status, unless_missing};
use crate::format::file_names::checksum_name;

use super::rights::{SET_GROUP, has_default_acl};
use crate::plan::moves::copy_name;
use crate::spark::Error;
use crate::storage::{Caller, Deadline, Move, Mover, OPEN_GATE, blocking};
use crate::table::Location;

/// How many names are tried for a file whose own name is taken.
const MAX_COPY_NAMES: u32 = 1000;

#[derive(Clone)]
pub struct LocalMover {
    area: Arc<Area>,
    /// Leads through the gate to the root of the file system.
    through_gate: PathBuf,
}

impl LocalMover {
    /// Makes no parent of `gate`, since the work folder is gone if somebody else has finished the commit.
    pub fn open(area: Arc<Area>, gate: &Location) -> io::Result<Self> {
        let gate = area.path(gate)?;
        let open = gate.join(OPEN_GATE);
        for folder in [&gate, &open] {
            DirBuilder::new().mode(0o700).create(folder)?;
        }
        let mut through_gate = open.canonicalize()?;
        (1..through_gate.components().count()).for_each(|_| through_gate.push(".."));
        Ok(Self { area, through_gate })
    }

    fn gated(&self, path: &Path) -> PathBuf {
        self.through_gate.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// `None` if the gate is shut, or the deadline has passed.
    fn move_all(&self, files: &OwnedMove, deadline: Instant) -> io::Result<Option<bool>> {
        let (from, to) = (self.area.path(&files.from)?, self.area.path(&files.to)?);
        let is_leaving = !self.area.table.contains(&files.to);
        let mut has_found_any = false;
        for name in files.names.iter().filter(|name| !name.contains('/')) {
            if Instant::now() >= deadline {
                return Ok(None);
            } else if !status(&from.join(name))?.is_some_and(|it| it.is_file()) {
                continue;
            }
            let mut moved = if has_found_any { Ok(()) } else { self.make_folder(&to) };
            has_found_any = true;
            // A file without its checksum is harmless. This order never leaves a checksum without its file in the table.
            if is_leaving {
                moved = moved.and_then(|()| self.move_checksum(&from, name, &to, name));
            }
            let new_name = moved.and_then(|()| self.move_file(&from, name, &to, files.is_name_taken));
            let moved = match new_name {
                Ok(new_name) if !is_leaving => self.move_checksum(&from, name, &to, &new_name),
                other => other.map(drop),
            };
            if unless_missing(moved)?.is_none() && !self.through_gate.exists() {
                return Ok(None);
            }
        }
        Ok(Some(has_found_any))
    }

    /// Returns the file's new name.
    fn move_file(&self, from: &Path, name: &str, to: &Path, is_name_taken: bool) -> io::Result<String> {
        let mut taken = 0;
        loop {
            let new_name = copy_name(name, taken);
            match rename(&self.gated(&from.join(name)), &self.gated(&to.join(&new_name))) {
                Err(error)
                    if error.kind() == ErrorKind::AlreadyExists
                        && is_name_taken
                        && taken < MAX_COPY_NAMES =>
                {
                    taken += 1;
                }
                moved => return moved.map(|()| new_name),
            }
        }
    }

    /// A checksum that `to` has under that name already is another file's, and would make this one unreadable.
    fn move_checksum(&self, from: &Path, name: &str, to: &Path, new_name: &str) -> io::Result<()> {
        let [old, new] =
            [(from, name), (to, new_name)].map(|(it, name)| self.gated(&it.join(checksum_name(name))));
        let moved = match unless_missing(fs::rename(old, &new)) {
            Ok(None) => unless_missing(fs::remove_file(new)),
            other => other,
        };
        match moved {
            // The file's own name is as long as a name can be, so it has no checksum.
            Err(error) if error.kind() == ErrorKind::InvalidFilename => Ok(()),
            other => other.map(drop),
        }
    }

    /// A new folder gets its parent's default ACL, or else Hadoop's usual mode, whatever the proxy's umask.
    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        let missing = Vec::from_iter(folder.ancestors().take_while(|it| !it.exists()));
        for folder in missing.into_iter().rev() {
            let parent = folder.parent().unwrap_or(folder);
            let mode = fs::Permissions::from_mode(0o755 | parent.metadata()?.mode() & SET_GROUP);
            let has_acl = has_default_acl(parent)?;
            match DirBuilder::new().mode(if has_acl { 0o777 } else { 0o700 }).create(self.gated(folder)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Ok(()) if !has_acl => fs::set_permissions(self.gated(folder), mode)?,
                made => made?,
            }
        }
        Ok(())
    }
}

struct OwnedMove {
    from: Location,
    names: Vec<String>,
    to: Location,
    is_name_taken: bool,
}

#[async_trait]
impl Mover for LocalMover {
    /// [`check_folders`] has done all that can be done beforehand.
    async fn rehearse(&mut self, _: &[&Location], _: &dyn Caller) -> Result<(), Error> {
        Ok(())
    }

    async fn move_files(
        &mut self,
        Move { from, names, to, is_name_taken }: Move<'_>,
        deadline: Deadline<'_>,
        caller: &dyn Caller,
    ) -> Result<bool, Error> {
        let names = names.iter().map(|&name| name.into()).collect();
        let files = OwnedMove { from: from.clone(), names, to: to.clone(), is_name_taken };
        let deadline = deadline.await?.into_std();
        let mover = self.clone();
        let moved = blocking(caller, move || mover.move_all(&files, deadline)).await?;
        let moved =
            moved.map_err(|error| Error::of_disk(&format!("move files from {from} to {to}"), &error))?;
        let is_late = Instant::now() >= deadline;
        moved.ok_or_else(|| {
            if is_late { Error::Lost("a move did not end in time".into()) } else { Error::Overtaken }
        })
    }
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE)?)
}

/// Fails unless the proxy may and can rename files between the work root and each of `folders`. Changes nothing.
pub fn check_folders(area: &Area, folders: &[Location]) -> io::Result<()> {
    let table = Path::new(area.table.path());
    let nothing = format!(".spark-dml-proxy_{}", uuid::Uuid::new_v4().simple());
    for folder in BTreeSet::from_iter(folders) {
        let path = area.path(folder)?;
        let Some(nearest) = path.ancestors().find(|it| it.exists()) else { continue };
        let failed = |what: &str| io::Error::other(format!("{} {what}", nearest.display()));
        // Spark's test file speaks only for the two folders that it was in. The proxy may have groups that Spark lacks.
        let owned = nearest.metadata()?;
        if nearest != table && nearest != Path::new(area.work_root.path()) && !is_owned_and_open(&owned) {
            return Err(failed("is read-only, or belongs to another user"));
        }
        access(nearest, Access::WRITE_OK).map_err(|_| failed("is read-only for the proxy"))?;
        // The kernel compares the mounts before it looks for the file.
        let idle = rename(&nearest.join(&nothing), &Path::new(area.work_root.path()).join(&nothing));
        if unless_missing(idle).is_err() || owned.dev() != Path::new(area.work_root.path()).metadata()?.dev()
        {
            return Err(failed("lies on another mount than the work folder"));
        }
    }
    Ok(())
}

/// Even a proxy that runs as root keeps out of a folder whose owner has made it read-only.
fn is_owned_and_open(folder: &fs::Metadata) -> bool {
    folder.uid() == geteuid().as_raw() && folder.mode() & 0o700 == 0o700
}
