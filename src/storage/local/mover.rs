//! Moves local files by renames that replace nothing.
//!
//! Every path that changes anything leads through the attempt's *gate*, as in `<gate>/open/../../../data/t/file`. The
//! kernel resolves it afresh for each call. So once recovery has shut the gate, a proxy that wakes up moves nothing.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::fs::{Access, CWD, RenameFlags, access, renameat_with};
use rustix::process::geteuid;

use super::rights::{SET_GROUP, has_default_acl};
use super::status;
use crate::format::file_names::checksum_name;
use crate::plan::moves::copy_name;
use crate::storage::direct::file_system::{Entry, MAX_COPY_NAMES, Moved, OwnedMove, unless_missing};
use crate::storage::{Area, gate};
use crate::table::Location;

pub struct OpenGate {
    /// Leads through the gate to the root of the file system.
    through_gate: PathBuf,
}

impl OpenGate {
    /// `None` if `gate` is shut.
    pub fn of(gate: &Location) -> io::Result<Option<Self>> {
        Ok(unless_missing(fs::canonicalize(gate.join(gate::OPEN).path()))?.map(|mut through_gate| {
            (1..through_gate.components().count()).for_each(|_| through_gate.push(".."));
            Self { through_gate }
        }))
    }

    fn gated(&self, path: &Path) -> PathBuf {
        self.through_gate.join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn move_all(&self, files: &OwnedMove, deadline: Instant) -> io::Result<Moved> {
        let (from, to) = (Path::new(files.from.path()), Path::new(files.to.path()));
        let is_leaving = files.is_leaving;
        let mut has_found_any = false;
        for name in files.names.iter().filter(|name| !name.contains('/')) {
            if Instant::now() >= deadline {
                return Ok(Moved::Stopped);
            } else if !matches!(status::entry(&from.join(name))?, Some(Entry::File(_))) {
                continue;
            }
            let mut moved = if has_found_any { Ok(()) } else { self.make_folder(to) };
            has_found_any = true;
            // A file without its checksum is harmless. This order never leaves a checksum without its file in the table.
            if is_leaving {
                moved = moved.and_then(|()| self.move_checksum(from, name, to, name));
            }
            let new_name = moved.and_then(|()| self.move_file(from, name, to, files.is_name_taken));
            let moved = match new_name {
                Ok(new_name) if !is_leaving => self.move_checksum(from, name, to, &new_name),
                other => other.map(drop),
            };
            if unless_missing(moved)?.is_none() && !self.through_gate.exists() {
                return Ok(Moved::Stopped);
            }
        }
        Ok(if has_found_any { Moved::Files } else { Moved::Nothing })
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

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE)?)
}

/// Fails unless the proxy may and can rename files between the work root and `folder`. Changes nothing.
pub fn check_folder(area: &Area, folder: &Location) -> io::Result<()> {
    let mut upwards = std::iter::successors(Some(folder.clone()), Location::parent);
    let Some(nearest) = upwards.find(|it| Path::new(it.path()).exists()) else { return Ok(()) };
    let failed = |what: &str| io::Error::other(format!("{} {what}", nearest.path()));
    let (path, work_root) = (Path::new(nearest.path()), Path::new(area.work_root.path()));
    // Spark's test file speaks only for the two folders that it was in. The proxy may have groups that Spark lacks.
    let owned = path.metadata()?;
    if !area.is_proved(&nearest) && !is_owned_and_open(&owned) {
        return Err(failed("is read-only, or belongs to another user"));
    }
    access(path, Access::WRITE_OK).map_err(|_| failed("is read-only for the proxy"))?;
    // The kernel compares the mounts before it looks for the file.
    let nothing = format!(".spark-dml-proxy_{}", uuid::Uuid::new_v4().simple());
    let idle = rename(&path.join(&nothing), &work_root.join(&nothing));
    if unless_missing(idle).is_err() || owned.dev() != work_root.metadata()?.dev() {
        return Err(failed("lies on another mount than the work folder"));
    }
    Ok(())
}

/// Even a proxy that runs as root keeps out of a folder whose owner has made it read-only.
fn is_owned_and_open(folder: &fs::Metadata) -> bool {
    folder.uid() == geteuid().as_raw() && folder.mode() & 0o700 == 0o700
}
