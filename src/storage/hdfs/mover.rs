//! Moves each file on HDFS in two renames, into the attempt's gate and out of it. Neither works once the gate is shut.

use std::io::{self, ErrorKind};
use std::time::Instant;

use super::client::{Hdfs, path};
use crate::plan::moves::copy_name;
use crate::storage::direct::file_system::{
    Entry, MAX_COPY_NAMES, Moved, OwnedMove, change_all, named, unless_missing,
};
use crate::storage::gate::{self, Caught};
use crate::storage::{Area, FileSystem, Gate, Listing};
use crate::table::{FileStatus, Location};

fn passage(gate: &Location, files: &OwnedMove) -> Location {
    gate::passage(gate, if files.is_leaving { &files.to } else { &files.from })
}

/// Spark shuts a gate by taking its passages away. So a passage must exist before the deadline is checked for any
/// rename, or a late request could make it again for a late rename.
pub async fn make_passage(hdfs: &Hdfs, gate: &Location, files: &OwnedMove) -> io::Result<bool> {
    Ok(unless_missing(hdfs.make(&passage(gate, files), 0o700).await)?.is_some())
}

pub async fn move_files(
    hdfs: &Hdfs,
    area: &Area,
    gate: &Location,
    files: &OwnedMove,
    deadline: Instant,
) -> io::Result<Moved> {
    let mut found = named(hdfs as &dyn FileSystem, &files.from, &files.names).await?;
    found.retain(|(_, entry)| *entry != Entry::Folder);
    if found.is_empty() {
        return Ok(Moved::Nothing);
    }
    let passage = passage(gate, files);
    make_folder(hdfs, area, &files.to).await?;
    let moves =
        Vec::from_iter(found.iter().map(|(name, _)| move_file(hdfs, files, name, &passage, deadline)));
    Ok(change_all(moves).await?.into_iter().max().unwrap_or(Moved::Nothing))
}

async fn move_file(
    hdfs: &Hdfs,
    files: &OwnedMove,
    name: &str,
    passage: &Location,
    deadline: Instant,
) -> io::Result<Moved> {
    let is_shut = async || hdfs.status(passage).await.map(|status| status.is_none());
    let (source, passing) = (files.from.join(name), passage.join(name));
    if Instant::now() >= deadline {
        return Ok(Moved::Stopped);
    }
    if let Err(error) = hdfs.rename(&source, &passing).await {
        if error.kind() == ErrorKind::TimedOut {
            return Err(error);
        }
        // A router may report a failure for a rename that has happened.
        match (hdfs.status(&passing).await.map_err(|_| left_in_gate())?, error.kind()) {
            (Some(_), kind) if kind != ErrorKind::AlreadyExists => {}
            (_, ErrorKind::NotFound) => {
                return Ok(if is_shut().await? { Moved::Stopped } else { Moved::Nothing });
            }
            _ => return Err(error),
        }
    }
    let mut taken = 0;
    let error = loop {
        match hdfs.rename(&passing, &files.to.join(&copy_name(name, taken))).await {
            Ok(()) => return Ok(Moved::Files),
            Err(it)
                if it.kind() == ErrorKind::AlreadyExists && files.is_name_taken && taken < MAX_COPY_NAMES =>
            {
                taken += 1
            }
            Err(error) if error.kind() == ErrorKind::TimedOut => return Err(error),
            Err(error) => break error,
        }
    };
    match hdfs.rename(&passing, &source).await {
        Ok(()) => Err(error),
        Err(_) if is_shut().await.unwrap_or(false) => Ok(Moved::Stopped),
        Err(_) => Err(left_in_gate()),
    }
}

/// Counts as unanswered, since only a recovery looks into the gate.
fn left_in_gate() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "a file may be half way")
}

/// Makes neither the table's folder nor one of its own folders, which somebody else may have deleted for good. A new
/// folder gets its parent's default ACL, or else the cluster's umask.
async fn make_folder(hdfs: &Hdfs, area: &Area, folder: &Location) -> io::Result<()> {
    let is_top = |it: &Location| area.is_proved(it) || it.parent().as_ref() == Some(&area.work_root);
    let mut missing = Vec::from_iter(Some(folder.clone()).filter(|it| !is_top(it)));
    let mut may_go_up = true;
    while let Some(folder) = missing.pop() {
        match (hdfs.make(&folder, 0o777).await, folder.parent().filter(|it| may_go_up && !is_top(it))) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
                missing.extend([folder, parent])
            }
            (made, _) => may_go_up = made.map(|()| false)?,
        }
    }
    Ok(())
}

pub async fn shut_gate(hdfs: &Hdfs, gate: &Gate) -> io::Result<()> {
    unless_missing(hdfs.rename(&gate.folder.join(gate::OPEN), &gate.new_shut_folder()).await)?;
    let all = unless_missing(hdfs.send(hdfs.client.list_status(path(&gate.folder), true)).await)?;
    let files = all.into_iter().flatten().filter(|it| !it.isdir);
    let listing =
        Listing::from_iter(files.map(|it| (gate.folder.with_path(&it.path), FileStatus::default())));
    for Caught { from, names, home } in gate.caught(&listing) {
        for name in names {
            // Another recovery may have been quicker.
            match hdfs.rename(&from.join(name), &home.join(name)).await {
                Err(_) if hdfs.status(&from.join(name)).await?.is_none() => {}
                renamed => renamed?,
            }
        }
    }
    Ok(())
}
