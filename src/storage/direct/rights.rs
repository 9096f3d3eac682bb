//! Gives new files the owner, group, mode, ACL and attributes of the files that they replace, where files have those.

use std::collections::BTreeMap;
use std::io;

use async_trait::async_trait;

use super::file_system::{QUEUED, change_all, try_all, unless_missing};
use crate::storage::Succession;
use crate::table::Location;

/// Whom an entry of an ACL is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grantee {
    User(String),
    OwningGroup,
    Group(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rights {
    /// `None` leaves it as it is.
    pub owner: Option<String>,
    pub group: Option<String>,
    /// With an ACL, the group's bits are its mask.
    pub mode: u32,
    /// The entries that the mode does not hold.
    pub acl: BTreeMap<Grantee, u32>,
    pub attributes: BTreeMap<String, Vec<u8>>,
}

/// A whole ACL, as a folder has it for its new files.
#[derive(Default)]
pub struct Acl {
    pub owner: u32,
    pub mask: Option<u32>,
    pub others: u32,
    pub entries: BTreeMap<Grantee, u32>,
}

impl Rights {
    /// What a folder with this `group` and default ACL gives a file that is made in it with `mode`.
    pub fn inherited(group: Option<String>, default: Option<Acl>, mode: u32) -> Self {
        let Some(Acl { owner, mask, others, entries }) = default else {
            return Self { group, mode: mode & 0o666, ..Self::default() };
        };
        let of_group = mask.or(entries.get(&Grantee::OwningGroup).copied()).unwrap_or(0);
        let acl = if mask.is_some() { entries } else { BTreeMap::new() };
        Self { group, mode: (owner << 6 | of_group << 3 | others) & 0o666, acl, ..Self::default() }
    }

    pub fn without_attributes(self) -> Self {
        Self { attributes: BTreeMap::new(), ..self }
    }

    /// Rights that let in nobody whom either keeps out.
    fn and(mut self, other: &Self) -> Self {
        let everyone = self.of_everyone() & other.of_everyone();
        self.mode &= other.mode;
        self.owner.take_if(|owner| Some(&*owner) != other.owner.as_ref());
        self.attributes.retain(|name, value| other.attributes.get(name) == Some(value));
        if self.group != other.group || !self.acl.keys().eq(other.acl.keys()) {
            self.group.take_if(|group| Some(&*group) != other.group.as_ref());
            return self.with_only(everyone);
        }
        self.acl.values_mut().zip(other.acl.values()).for_each(|(own, its)| *own &= its);
        self
    }

    /// The permissions that every user but the owner has.
    fn of_everyone(&self) -> u32 {
        self.acl.values().fold(self.mode >> 3 & self.mode & 0o7, |all, limit| all & limit)
    }

    /// Gives every user but the owner these `permissions`.
    fn with_only(self, permissions: u32) -> Self {
        Self { mode: self.mode & 0o700 | permissions << 3 | permissions, acl: BTreeMap::new(), ..self }
    }

    /// For a file that cannot have its group: the group no longer matters.
    pub fn in_any_group(&self) -> Self {
        self.clone().with_only(self.of_everyone())
    }

    /// For a file that cannot have its group: the ACL names the group instead. `None` if the group does not matter.
    pub fn naming_group(&self) -> Option<Self> {
        let group = self.group.clone().filter(|_| *self != self.in_any_group())?;
        let mut named = self.clone();
        let of_group =
            named.acl.insert(Grantee::OwningGroup, self.of_everyone()).unwrap_or(self.mode >> 3 & 0o7);
        *named.acl.entry(Grantee::Group(group)).or_default() |= of_group;
        Some(named)
    }
}

/// A file system whose files have modes.
#[async_trait]
pub trait HasModes: Sync {
    async fn rights_of(&self, file: &Location) -> io::Result<Rights>;

    /// What the staged `file` would have got if it had been made in `folder`, which may not exist yet.
    async fn rights_in(&self, folder: &Location, file: &Location) -> io::Result<Rights>;

    /// Returns the mode that the file has got, which is narrower if it cannot have its group.
    async fn give(&self, rights: &Rights, file: &Location) -> io::Result<u32>;
}

/// Returns whether fewer users can read the new files than could read one of the old files.
pub async fn pass_on(
    system: &dyn HasModes,
    Succession { folder, old, new }: &Succession,
) -> io::Result<bool> {
    let mut common = None::<Rights>;
    let mut readers = 0;
    for some in old.chunks(QUEUED) {
        // If a file is gone, the check before the seal says so.
        let reads =
            Vec::from_iter(some.iter().map(|file| async { unless_missing(system.rights_of(file).await) }));
        for rights in try_all(reads).await?.into_iter().flatten() {
            readers |= rights.mode & 0o044;
            common = Some(common.map_or(rights.clone(), |common| common.and(&rights)));
        }
    }
    let rights = match (common, new.first()) {
        (Some(common), _) => common,
        (None, Some(first)) => system.rights_in(folder, first).await?,
        (None, None) => return Ok(false),
    };
    let mut is_narrower = false;
    for some in new.chunks(QUEUED) {
        let modes = change_all(Vec::from_iter(some.iter().map(|file| system.give(&rights, file)))).await?;
        is_narrower |= modes.iter().any(|mode| mode & readers != readers);
    }
    Ok(is_narrower)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `named` is the id and the permissions of a user in an ACL.
    fn rights(group: u32, mode: u32, named: Option<(u8, u32)>) -> Rights {
        let entries = |(id, it): (u8, _)| [(Grantee::User(id.to_string()), it), (Grantee::OwningGroup, 6)];
        let acl = named.into_iter().flat_map(entries).collect();
        Rights { owner: Some("1".into()), group: Some(group.to_string()), mode, acl, ..Rights::default() }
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

    #[test]
    fn a_group_that_an_acl_names_instead_lets_nobody_else_in() {
        let acl = |mode| rights(1, mode, None).naming_group().map(|it| Vec::from_iter(it.acl));
        let entries =
            |owning, named| Some(vec![(Grantee::OwningGroup, owning), (Grantee::Group("1".into()), named)]);
        assert_eq!(
            [0o644, 0o640, 0o664, 0o604].map(acl),
            [None, entries(0, 4), entries(4, 6), entries(0, 0)]
        );
    }
}
