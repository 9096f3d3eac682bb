//! Reads and sets the owner, group, mode and ACL of a file on HDFS.

use std::io::{self, ErrorKind};

use async_trait::async_trait;
use hdfs_native::acl::{AclEntry, AclEntryScope, AclEntryType, FsAction};

use super::client::{Hdfs, path};
use crate::storage::direct::rights::{Acl, Grantee, HasModes, Rights};
use crate::table::Location;

#[async_trait]
impl HasModes for Hdfs {
    async fn rights_of(&self, file: &Location) -> io::Result<Rights> {
        let status = self.status(file).await?.ok_or(ErrorKind::NotFound)?;
        let acl = self.acl(file, AclEntryScope::Access).await?.unwrap_or_default().entries;
        let mode = u32::from(status.permission & 0o777);
        Ok(Rights { owner: Some(status.owner), group: Some(status.group), mode, acl, ..Rights::default() })
    }

    /// A new file always gets its folder's group.
    async fn rights_in(&self, folder: &Location, file: &Location) -> io::Result<Rights> {
        let (folder, status) = self.nearest(folder).await?;
        let default = self.acl(&folder, AclEntryScope::Default).await?;
        Ok(Rights::inherited(Some(status.group), default, self.rights_of(file).await?.mode))
    }

    async fn give(&self, rights: &Rights, file: &Location) -> io::Result<u32> {
        let now = self.rights_of(file).await?;
        let has_owner = rights.owner == now.owner;
        let has_group = rights.group.is_none()
            || rights.group == now.group
            || is_allowed(self.send(self.client.set_owner(path(file), None, rights.group.as_deref())).await)?;
        // A file gets its folder's group even if its writer is no member, so this is common.
        let mode = match rights.naming_group().filter(|_| !has_group) {
            Some(named) if is_allowed(self.set_access(&named, &now, file).await)? => named.mode,
            _ => {
                let rights = if has_group { rights } else { &rights.in_any_group() };
                self.set_access(rights, &now, file).await.map(|()| rights.mode)?
            }
        };
        // Only a superuser may give a file away.
        if rights.owner.is_some() && !has_owner {
            is_allowed(self.send(self.client.set_owner(path(file), rights.owner.as_deref(), None)).await)?;
        }
        Ok(mode)
    }
}

impl Hdfs {
    /// The access ACL has no entries for what the mode holds.
    async fn acl(&self, location: &Location, scope: AclEntryScope) -> io::Result<Option<Acl>> {
        let entries = match self.send(self.client.get_acl_status(path(location))).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(None),
            status => status?.entries,
        };
        let mut acl = None::<Acl>;
        for entry in entries.into_iter().filter(|entry| entry.scope == scope) {
            let (acl, permissions) = (acl.get_or_insert_default(), entry.permissions as u32);
            match (entry.r#type, entry.name) {
                (AclEntryType::User, None) => acl.owner = permissions,
                (AclEntryType::User, Some(name)) => {
                    acl.entries.insert(Grantee::User(name), permissions);
                }
                (AclEntryType::Group, name) => {
                    acl.entries.insert(name.map_or(Grantee::OwningGroup, Grantee::Group), permissions);
                }
                (AclEntryType::Mask, _) => acl.mask = Some(permissions),
                (AclEntryType::Other, _) => acl.others = permissions,
            }
        }
        Ok(acl)
    }

    /// The file may stay with Spark's user, who must be able to read it.
    async fn set_access(&self, rights: &Rights, now: &Rights, file: &Location) -> io::Result<()> {
        let mode = rights.mode | 0o400;
        if (mode, &rights.acl) == (now.mode, &now.acl) {
            return Ok(());
        } else if rights.acl.is_empty() {
            if !now.acl.is_empty() {
                self.send(self.client.remove_acl(path(file))).await?;
            }
            return self.send(self.client.set_permission(path(file), mode)).await;
        }
        let in_mode =
            [(AclEntryType::User, mode >> 6), (AclEntryType::Mask, mode >> 3), (AclEntryType::Other, mode)];
        let mut entries = Vec::from_iter(in_mode.map(|(kind, permissions)| entry(kind, None, permissions)));
        entries.extend(rights.acl.iter().map(|(grantee, &permissions)| match grantee {
            Grantee::User(name) => entry(AclEntryType::User, Some(name), permissions),
            Grantee::OwningGroup => entry(AclEntryType::Group, None, permissions),
            Grantee::Group(name) => entry(AclEntryType::Group, Some(name), permissions),
        }));
        self.send(self.client.set_acl(path(file), entries)).await
    }
}

fn entry(kind: AclEntryType, name: Option<&String>, permissions: u32) -> AclEntry {
    use FsAction::*;
    let actions = [None, Execute, Write, WriteExecute, Read, ReadExecute, ReadWrite, PermAll];
    let permissions = actions[permissions as usize & 0o7].clone();
    AclEntry { r#type: kind, scope: AclEntryScope::Access, permissions, name: name.cloned() }
}

/// False if the user may not make the change, or the cluster has no ACLs.
fn is_allowed(outcome: io::Result<()>) -> io::Result<bool> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) => {
            Ok(false)
        }
        other => other.map(|()| true),
    }
}
