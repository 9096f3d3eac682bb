//! Gives new local files the owner, group, mode, ACL and attributes of the files that they replace.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, listxattr, removexattr, setxattr};
use rustix::io::Errno;

use super::area::{Area, unless_missing};
use crate::format::file_names::checksum_name;
use crate::storage::Succession;
use crate::table::Location;

const ACL: &str = "system.posix_acl_access";
const DEFAULT_ACL: &str = "system.posix_acl_default";
/// Linux's limit for a value, and for the list of names.
const MAX_ATTRIBUTE: usize = 64 << 10;
pub const SET_GROUP: u32 = 0o2000;
/// The tags of an ACL's entries.
const OWNER: u8 = 0x01;
const GROUP: u8 = 0x04;
const MASK: u8 = 0x10;
const OTHERS: u8 = 0x20;

#[derive(Clone, Debug, PartialEq, Eq)]
struct Rights {
    /// `None` leaves it as it is.
    owner: Option<u32>,
    group: Option<u32>,
    mode: u32,
    acl: Option<Vec<u8>>,
    attributes: BTreeMap<String, Vec<u8>>,
}

impl Rights {
    fn of(file: &Path) -> io::Result<Self> {
        let status = file.metadata()?;
        let mut names = vec![0; MAX_ATTRIBUTE];
        let length = unless_absent(listxattr(file, &mut names[..]))?.unwrap_or(0);
        let mut attributes = BTreeMap::new();
        for name in String::from_utf8_lossy(&names[..length]).split('\0').filter(|it| it.starts_with("user."))
        {
            attributes.extend(attribute(file, name)?.map(|value| (name.to_owned(), value)));
        }
        let (owner, group) = (Some(status.uid()), Some(status.gid()));
        Ok(Self { owner, group, mode: status.mode() & 0o777, acl: attribute(file, ACL)?, attributes })
    }

    /// What `folder` gives a file that is made in it with `mode`.
    fn in_folder(folder: &Path, mode: u32) -> io::Result<Self> {
        let folder = folder.ancestors().find(|it| it.exists()).unwrap_or(folder);
        let status = folder.metadata()?;
        let group = (status.mode() & SET_GROUP != 0).then(|| status.gid());
        let acl = attribute(folder, DEFAULT_ACL)?;
        Ok(Self {
            owner: None,
            group,
            mode: acl.as_deref().map_or(mode, mode_of_acl) & 0o666,
            acl,
            attributes: BTreeMap::new(),
        })
    }

    /// Rights that let in nobody whom either keeps out.
    fn and(mut self, other: &Self) -> Self {
        let everyone = self.of_everyone() & other.of_everyone();
        self.mode &= other.mode;
        self.owner = self.owner.filter(|_| self.owner == other.owner);
        self.attributes.retain(|name, value| other.attributes.get(name) == Some(value));
        let names = |it: &Self| Vec::from_iter(it.entries().map(|entry| [&entry[..2], &entry[4..]].concat()));
        if self.group != other.group || names(&self) != names(other) {
            return Self {
                group: self.group.filter(|_| self.group == other.group),
                ..self.with_only(everyone)
            };
        }
        // Only the permissions differ.
        self.acl.iter_mut().flatten().zip(other.acl.iter().flatten()).for_each(|(own, its)| *own &= its);
        self
    }

    fn entries(&self) -> impl Iterator<Item = &[u8]> {
        acl_entries(self.acl.as_deref().unwrap_or_default())
    }

    /// The permissions that every user but the owner has.
    fn of_everyone(&self) -> u32 {
        let limits = self.entries().filter(|entry| entry[0] != OWNER).map(|entry| u32::from(entry[2]));
        limits.fold(self.mode >> 3 & self.mode & 0o7, |all, limit| all & limit)
    }

    /// Gives every user but the owner these `permissions`, so that the file's group no longer matters.
    fn with_only(self, permissions: u32) -> Self {
        Self { mode: self.mode & 0o700 | permissions << 3 | permissions, acl: None, ..self }
    }

    /// Returns the mode that the file has got, which is narrower if it cannot have its group.
    fn give(&self, file: &Path) -> io::Result<u32> {
        for (name, value) in &self.attributes {
            setxattr(file, name, value, XattrFlags::empty())?;
        }
        let rights = match chown(file, None, self.group) {
            Ok(()) => self.clone(),
            Err(_) => self.clone().with_only(self.of_everyone()),
        };
        match &rights.acl {
            Some(acl) => setxattr(file, ACL, acl, XattrFlags::empty())?,
            None => unless_absent(removexattr(file, ACL)).map(drop)?,
        }
        // Only root may give a file away. Otherwise it stays with Spark's user, who must be able to read it.
        let has_owner = rights.owner.is_some() && chown(file, rights.owner, None).is_ok();
        let mode = if has_owner { rights.mode } else { rights.mode | 0o400 };
        fs::set_permissions(file, Permissions::from_mode(mode)).map(|()| mode)
    }
}

/// Returns a folder whose new files fewer users can read than could read one of the old files.
pub fn pass_on(area: &Area, successions: &[Succession]) -> io::Result<Option<Location>> {
    let mut narrowed = None;
    for Succession { folder, old, new } in successions {
        let folder_path = area.path(folder)?;
        let mut common = None::<Rights>;
        let mut readers = 0;
        for file in old {
            // If it is gone, the check before the seal says so.
            let Some(rights) = unless_missing(Rights::of(&area.path(file)?))? else { continue };
            readers |= rights.mode & 0o044;
            common = Some(common.map_or(rights.clone(), |common| common.and(&rights)));
        }
        for file in new {
            let path = area.path(file)?;
            let rights = match &common {
                Some(rights) => rights.clone(),
                None => Rights::in_folder(&folder_path, path.metadata()?.mode())?,
            };
            if rights.give(&path)? & readers != readers {
                narrowed.get_or_insert_with(|| folder.clone());
            }
            // Hadoop cannot read a file whose checksum it may not read.
            let checksum = path.with_file_name(checksum_name(file.name()));
            if checksum.is_file() {
                Rights { attributes: BTreeMap::new(), ..rights }.give(&checksum)?;
            }
        }
    }
    Ok(narrowed)
}

/// An ACL is a version of 4 bytes, and entries of 8: a tag of 2, the permissions in 2, and an id.
fn acl_entries(acl: &[u8]) -> impl Iterator<Item = &[u8]> {
    acl.get(4..).unwrap_or_default().chunks_exact(8)
}

/// A mask stands for the group.
fn mode_of_acl(acl: &[u8]) -> u32 {
    let of = |tag| acl_entries(acl).find(|entry| entry[0] == tag).map(|entry| u32::from(entry[2] & 0o7));
    of(OWNER).unwrap_or(0) << 6 | of(MASK).or(of(GROUP)).unwrap_or(0) << 3 | of(OTHERS).unwrap_or(0)
}

pub fn has_default_acl(folder: &Path) -> io::Result<bool> {
    Ok(attribute(folder, DEFAULT_ACL)?.is_some())
}

fn attribute(file: &Path, name: &str) -> io::Result<Option<Vec<u8>>> {
    let mut value = vec![0; MAX_ATTRIBUTE];
    Ok(unless_absent(getxattr(file, name, &mut value[..]))?.map(|length| value[..length].to_vec()))
}

/// `None` if the file has no such attribute, or its file system has none at all.
fn unless_absent<T>(outcome: Result<T, Errno>) -> io::Result<Option<T>> {
    match outcome {
        Err(Errno::NODATA | Errno::NOTSUP) => Ok(None),
        other => Ok(Some(other?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `named` is the id and the permissions of a user in an ACL.
    fn rights(group: u32, mode: u32, named: Option<(u8, u8)>) -> Rights {
        let acl = named.map(|(id, permissions)| {
            let entries = [
                (OWNER, 6, 0),
                (2, permissions, id),
                (GROUP, 6, 0),
                (MASK, (mode >> 3 & 7) as u8, 0),
                (OTHERS, (mode & 7) as u8, 0),
            ];
            let bytes =
                entries.into_iter().flat_map(|(tag, permissions, id)| [tag, 0, permissions, 0, id, 0, 0, 0]);
            [2, 0, 0, 0].into_iter().chain(bytes).collect()
        });
        Rights { owner: Some(1), group: Some(group), mode, acl, attributes: BTreeMap::new() }
    }

    #[test]
    fn files_with_different_rights_give_only_what_all_allow() {
        let in_any_group = |mode| Rights { group: None, ..rights(0, mode, None) };
        let (reader, writer, barred) = (Some((7, 4)), Some((7, 6)), Some((7, 0)));
        for (one, other, common) in [
            (rights(1, 0o664, None), rights(1, 0o640, None), rights(1, 0o640, None)),
            (rights(1, 0o644, None), rights(2, 0o644, None), in_any_group(0o644)),
            (rights(1, 0o640, None), rights(2, 0o640, None), in_any_group(0o600)),
            (rights(1, 0o604, None), rights(2, 0o644, None), in_any_group(0o600)),
            (rights(1, 0o660, writer), rights(1, 0o640, reader), rights(1, 0o640, reader)),
            (rights(1, 0o664, writer), rights(1, 0o644, None), rights(1, 0o644, None)),
            (rights(1, 0o644, barred), rights(1, 0o644, None), rights(1, 0o600, None)),
            (rights(1, 0o640, reader), rights(1, 0o640, Some((8, 4))), rights(1, 0o600, None)),
            (rights(1, 0o664, writer), rights(2, 0o664, writer), in_any_group(0o644)),
        ] {
            assert_eq!([one.clone().and(&other), other.and(&one)], [common.clone(), common]);
        }
    }
}
