//! An overwrite clears whole folders. These checks hold that they contain only the scope's rows.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Rejection;
use crate::plan::{Files, overwrite};
use crate::table::{Contents, Location, Partition, Storage, Table};

/// A write to a Hive table keeps its rows in a folder whose name starts with this, until it publishes them.
pub(super) const STAGING: &str = ".hive-staging";
/// Hidden folders that hold a job's unpublished output, and no data of anyone's.
const WORK_FOLDERS: [&str; 3] = ["_temporary", "_impala_insert_staging", "__magic"];
const WORK_FOLDER_PREFIXES: [&str; 4] = ["_tmp.", "_task_tmp.", "_scratchdir", "__magic_job-"];

/// The folders that committing a scope clears.
#[derive(Debug)]
pub struct Folders<'a> {
    table: &'a Table,
    /// Where each registered partition of the scope lies.
    registered: BTreeMap<Partition, Location>,
    /// The registered folders, and each partition's default folder, which Spark clears even if the partition lies
    /// elsewhere.
    cleared: Vec<(Partition, Location)>,
}

impl<'a> Folders<'a> {
    /// `scope` has each partition with its storage, if the catalog knows it.
    pub fn new(table: &'a Table, scope: Vec<(Partition, Option<Storage>)>) -> Result<Self, Rejection> {
        let mut folders = Self { table, registered: BTreeMap::new(), cleared: Vec::new() };
        for (partition, storage) in scope {
            let defaults = partition.default_folders(table).into_iter();
            folders.cleared.extend(defaults.map(|folder| (partition.clone(), folder)));
            let Some(storage) = storage else { continue };
            if table.is_hive() && !same_format(&storage, &table.storage) {
                let label = partition.label(table);
                return Err(Rejection::unsafe_table(
                    &table.name,
                    &format!("the partition {label} has another format than the table"),
                ));
            }
            folders.registered.insert(partition.clone(), storage.location.clone());
            if folders.has_own_location(&partition) {
                check_file_system(table, &partition, &storage.location)?;
                folders.cleared.push((partition, storage.location));
            }
        }
        if let Some(root) = folders.cleared().find(|folder| folder.is_root()) {
            let reason = format!(
                "{root} is the root of a file system, which an overwrite cannot replace. Move its files into a folder"
            );
            return Err(Rejection::unsafe_table(&table.name, &reason));
        }
        folders.check_disjoint()?;
        Ok(folders)
    }

    pub fn cleared(&self) -> impl Iterator<Item = &Location> {
        self.cleared.iter().map(|(_, folder)| folder)
    }

    /// Where each registered partition of the scope lies.
    pub fn registered(&self) -> impl Iterator<Item = (&Partition, &Location)> {
        self.registered.iter()
    }

    pub(super) fn location(&self, partition: &Partition) -> Option<&Location> {
        self.registered.get(partition)
    }

    pub fn has_own_location(&self, partition: &Partition) -> bool {
        let is_default =
            |location: &Location| partition.default_folders(self.table).iter().any(|f| f.is(location));
        self.registered.get(partition).is_some_and(|location| !is_default(location))
    }

    /// The folders in which Spark must be able to make and delete things, or it stops after it has deleted others.
    /// That it can do so beside `stage` is known.
    pub fn to_write_in(&self, stage: &Location) -> BTreeSet<Location> {
        let root = &self.table.storage.location;
        let mut folders = BTreeSet::new();
        if self.table.is_partitioned() {
            folders.extend(self.registered.values().cloned().chain([root.clone()]));
            let new = self.cleared.iter().filter(|(partition, _)| !self.registered.contains_key(partition));
            let new = new.filter_map(|(partition, _)| partition.folder_to_be(self.table));
            folders.extend(self.registered.values().cloned().chain(new).filter_map(|folder| folder.parent()));
        } else if !root.is_beside(stage) || root.may_be_on_hdfs() {
            folders.extend(self.kept_folder());
        }
        folders.retain(Location::has_real_folders);
        folders
    }

    /// The nearest folder around the scope that an overwrite does not make anew, and so whose quota it must keep.
    pub fn kept_folder(&self) -> Option<Location> {
        let root = &self.table.storage.location;
        if self.table.is_partitioned() || overwrite::keeps_folder(self.table) {
            Some(root.clone())
        } else {
            root.parent()
        }
    }

    /// `listing` has each folder with files at or below the cleared ones and those `apart`, and in Hive's
    /// staging folders. Returns the partitions' files.
    pub fn check_contents(
        &self,
        listing: &[(Location, Contents)],
        apart: &[Location],
    ) -> Result<Files, Rejection> {
        let own: BTreeSet<_> = self.registered.values().map(Location::path).collect();
        let is_apart = |folder: &Location| {
            apart.iter().any(|it| it.contains(folder)) && !self.cleared().any(|it| it.contains(folder))
        };
        let is_foreign = |folder: &&Location| {
            !own.contains(folder.path())
                && !self.is_work_folder(folder)
                && !is_apart(folder)
                && staging_name(self.table, folder).is_none()
        };
        let root = &self.table.storage.location;
        if listing.iter().any(|(folder, _)| root.parent().is_some_and(|parent| parent.is(folder))) {
            let reason = format!("its location {root} is a single file. Move that into a folder of its own");
            return Err(Rejection::unsafe_table(&self.table.name, &reason));
        }
        if let Some(folder) = listing.iter().map(|(folder, _)| folder).find(is_foreign) {
            let reason = format!("the overwrite would delete {folder}, whose files are not the table's own");
            return Err(Rejection::unsafe_table(&self.table.name, &reason));
        }
        let listing: BTreeMap<_, _> = listing.iter().map(|(folder, files)| (folder.path(), *files)).collect();
        let listed = |(partition, folder): (&Partition, &Location)| {
            Some((partition.clone(), *listing.get(folder.path())?))
        };
        Ok(self.registered.iter().filter_map(listed).collect())
    }

    /// `listing` is as for [`Self::check_contents`].
    pub fn without_files(&self, listing: &[(Location, Contents)]) -> Vec<Partition> {
        let is_bare = |location: &Location| !listing.iter().any(|(folder, _)| location.contains(folder));
        self.registered
            .iter()
            .filter(|(_, location)| is_bare(location))
            .map(|(partition, _)| partition.clone())
            .collect()
    }

    pub fn check_stage(&self, stage: &Location) -> Result<(), Rejection> {
        match self.cleared().find(|folder| folder.overlaps(stage)) {
            Some(folder) => Err(Rejection::unsafe_table(
                &self.table.name,
                &format!("its location {folder} overlaps that of its stage, {stage}"),
            )),
            None => Ok(()),
        }
    }

    /// Whether no mount point, link or second name of a file system can put `stage` in a cleared folder.
    pub fn are_apart_from(&self, stage: &Location) -> bool {
        let table = &self.table.storage.location;
        table.is_beside(stage) && self.cleared().all(|folder| table.contains(folder))
    }

    fn check_disjoint(&self) -> Result<(), Rejection> {
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for cleared @ (_, folder) in &self.cleared {
            by_path.entry(folder.path()).or_default().push(cleared);
        }
        for (partition, folder) in &self.cleared {
            let path = folder.path();
            let at_or_above = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
            let mut around = at_or_above.filter_map(|path| by_path.get(path)).flatten();
            if around.any(|(other, outer)| other != partition && outer.contains(folder)) {
                return Err(Rejection::unsafe_table(
                    &self.table.name,
                    &format!("two of its partitions share {folder}"),
                ));
            }
        }
        Ok(())
    }

    fn is_work_folder(&self, folder: &Location) -> bool {
        self.cleared().filter(|cleared| cleared.contains(folder)).any(|cleared| {
            let below = folder.path()[cleared.path().len()..].trim_start_matches('/');
            let name = below.split('/').next().unwrap_or_default();
            WORK_FOLDERS.contains(&name) || WORK_FOLDER_PREFIXES.iter().any(|start| name.starts_with(start))
        })
    }
}

/// The staging folder of `table` that `folder` is, or lies in.
pub(super) fn staging_name<'a>(table: &Table, folder: &'a Location) -> Option<&'a str> {
    let below = folder.path().strip_prefix(table.storage.location.path())?.strip_prefix('/')?;
    below.split('/').next().filter(|name| name.starts_with(STAGING))
}

/// Refuses a partition on another file system than its table. Hive would point it at a new folder and leave the old
/// rows behind, and Spark's own writer fails on it.
fn check_file_system(table: &Table, partition: &Partition, location: &Location) -> Result<(), Rejection> {
    let own = &table.storage.location;
    // Hive takes each spelling for a file system of its own.
    if location.root() == own.root() || (!table.is_read_by_serde() && location.shares_file_system(own)) {
        return Ok(());
    }
    let label = partition.label(table);
    Err(Rejection::unsafe_table(
        &table.name,
        &format!("the partition {label} lies in {location}, on another file system than the table"),
    ))
}

/// Parquet and ORC files describe themselves, so only other formats depend on serde properties.
pub fn same_format(partition: &Storage, table: &Storage) -> bool {
    let options = |storage: &Storage| -> BTreeSet<String> {
        storage.options.trim_matches(['[', ']']).split(", ").map(String::from).collect()
    };
    (&partition.serde, &partition.input_format) == (&table.serde, &table.input_format)
        && (table.is_columnar() || options(partition) == options(table))
}
