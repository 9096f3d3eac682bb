//! Reads and sets a local file's owner, group, mode, ACL and attributes.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use async_trait::async_trait;
use rustix::fs::{XattrFlags, getxattr, listxattr, removexattr, setxattr};
use rustix::io::Errno;

use crate::format::file_names::checksum_name;
use crate::storage::direct::rights::{Acl, Grantee, HasModes, Rights};
use crate::table::Location;

const ACL: &str = "system.posix_acl_access";
const DEFAULT_ACL: &str = "system.posix_acl_default";
/// Linux's limit for a value, and for the list of names.
const MAX_ATTRIBUTE: usize = 64 << 10;
pub const SET_GROUP: u32 = 0o2000;
/// The tags of an ACL's entries.
const OWNER: u8 = 0x01;
const USER: u8 = 0x02;
const OWNING_GROUP: u8 = 0x04;
const GROUP: u8 = 0x08;
const MASK: u8 = 0x10;
const OTHERS: u8 = 0x20;

/// Users and groups are named by their numbers.
pub struct LocalRights;

#[async_trait]
impl HasModes for LocalRights {
    async fn rights_of(&self, file: &Location) -> io::Result<Rights> {
        let file = Path::new(file.path());
        let status = file.metadata()?;
        let mut names = vec![0; MAX_ATTRIBUTE];
        let length = unless_absent(listxattr(file, &mut names[..]))?.unwrap_or(0);
        let mut attributes = BTreeMap::new();
        for name in String::from_utf8_lossy(&names[..length]).split('\0').filter(|it| it.starts_with("user."))
        {
            attributes.extend(attribute(file, name)?.map(|value| (name.to_owned(), value)));
        }
        Ok(Rights {
            owner: Some(status.uid().to_string()),
            group: Some(status.gid().to_string()),
            mode: status.mode() & 0o777,
            acl: attribute(file, ACL)?.map(|acl| read_acl(&acl).entries).unwrap_or_default(),
            attributes,
        })
    }

    async fn rights_in(&self, folder: &Location, file: &Location) -> io::Result<Rights> {
        let folder = Path::new(folder.path());
        let folder = folder.ancestors().find(|it| it.exists()).unwrap_or(folder);
        let status = folder.metadata()?;
        let group = (status.mode() & SET_GROUP != 0).then(|| status.gid().to_string());
        let default = attribute(folder, DEFAULT_ACL)?.map(|acl| read_acl(&acl));
        Ok(Rights::inherited(group, default, fs::metadata(file.path())?.mode()))
    }

    async fn give(&self, rights: &Rights, file: &Location) -> io::Result<u32> {
        let path = Path::new(file.path());
        // Hadoop cannot read a file whose checksum it may not read.
        let checksum = path.with_file_name(checksum_name(file.name()));
        if checksum.is_file() {
            set_access(rights, &checksum)?;
        }
        for (name, value) in &rights.attributes {
            setxattr(path, name, value, XattrFlags::empty())?;
        }
        set_access(rights, path)
    }
}

fn set_access(rights: &Rights, file: &Path) -> io::Result<u32> {
    let number = |name: &Option<String>| name.as_ref().and_then(|name| name.parse().ok());
    let rights = match chown(file, None, number(&rights.group)) {
        Ok(()) => rights,
        Err(_) => &rights.in_any_group(),
    };
    match rights.acl.is_empty() {
        true => unless_absent(removexattr(file, ACL)).map(drop)?,
        false => setxattr(file, ACL, &acl_bytes(rights), XattrFlags::empty())?,
    }
    // Only root may give a file away. Otherwise it stays with Spark's user, who must be able to read it.
    let has_owner = rights.owner.is_some() && chown(file, number(&rights.owner), None).is_ok();
    let mode = if has_owner { rights.mode } else { rights.mode | 0o400 };
    fs::set_permissions(file, Permissions::from_mode(mode)).map(|()| mode)
}

/// An ACL is a version of 4 bytes, and entries of 8: a tag of 2, the permissions in 2, and an id.
fn read_acl(bytes: &[u8]) -> Acl {
    let mut acl = Acl::default();
    for &[tag, _, permissions, _, ref id @ ..] in bytes.get(4..).unwrap_or_default().as_chunks::<8>().0 {
        let (permissions, id) = (u32::from(permissions & 0o7), u32::from_le_bytes(*id).to_string());
        match tag {
            OWNER => acl.owner = permissions,
            USER => _ = acl.entries.insert(Grantee::User(id), permissions),
            OWNING_GROUP => _ = acl.entries.insert(Grantee::OwningGroup, permissions),
            GROUP => _ = acl.entries.insert(Grantee::Group(id), permissions),
            MASK => acl.mask = Some(permissions),
            _ => acl.others = permissions,
        }
    }
    acl
}

fn acl_bytes(Rights { mode, acl, .. }: &Rights) -> Vec<u8> {
    let mut entries =
        vec![(OWNER, u32::MAX, mode >> 6), (MASK, u32::MAX, mode >> 3), (OTHERS, u32::MAX, *mode)];
    entries.extend(acl.iter().map(|(grantee, &permissions)| match grantee {
        Grantee::User(id) => (USER, id.parse().unwrap_or(u32::MAX), permissions),
        Grantee::OwningGroup => (OWNING_GROUP, u32::MAX, permissions),
        Grantee::Group(id) => (GROUP, id.parse().unwrap_or(u32::MAX), permissions),
    }));
    entries.sort_unstable();
    let bytes =
        |(tag, id, permissions): (u8, u32, u32)| [[tag, 0, (permissions & 0o7) as u8, 0], id.to_le_bytes()];
    [[2, 0, 0, 0]].into_iter().chain(entries.into_iter().flat_map(bytes)).flatten().collect()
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
