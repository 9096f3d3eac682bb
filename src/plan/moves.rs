//! The statements that move files, and that register and drop the partitions around them.

use super::side_tables::location;
use crate::sql::quote;
use crate::table::{Location, Partition, Table, TableName};

/// A LOAD keeps every session from the catalog while it runs, and cannot be cancelled.
const FILES_PER_LOAD: usize = 500;
/// In an object store, a move is a copy.
const BYTES_PER_COPY: u64 = 512 << 20;

/// Whether `LOAD DATA` can move a file of this name, and keeps the name.
pub fn can_move(name: &str) -> bool {
    !name.is_empty()
        && !name.contains([':', '/', '\\'])
        && !name.ends_with('.')
        && !name.starts_with(['.', '_'])
}

/// Has the next [`load`] move files into `folder`.
pub fn point(door: &TableName, folder: &Location) -> String {
    format!("ALTER TABLE {} SET{}", door.sql(), location(folder))
}

/// A folder, and the name of a file in it.
pub type File<'a> = (&'a Location, &'a str);

/// Moves those of `files` that exist. A name that is taken where they go, or that two of them have, makes a second
/// file or loses one.
pub fn load(door: &TableName, files: &[File<'_>]) -> String {
    let root = files.first().map_or("", |(folder, _)| folder.root());
    format!("LOAD DATA INPATH {} INTO TABLE {}", quote::string(&format!("{root}{}", glob(files))), door.sql())
}

fn glob(files: &[File<'_>]) -> String {
    let paths = Vec::from_iter(files.iter().map(|(folder, name)| format!("{}/{name}", folder.path())));
    let [first, _, ..] = &paths[..] else { return quote::glob(&paths.concat()) };
    // With a folder inside the braces, Hadoop looks each file up instead of listing the folder.
    let mut above = first.rmatch_indices('/').skip(1).map(|(at, _)| &first[..=at]);
    let start = above.find(|start| paths.iter().all(|path| path.starts_with(start))).unwrap_or("/");
    let rests = paths.iter().filter_map(|path| path.strip_prefix(start));
    let escape = if rests.clone().any(|rest| rest.contains('/')) { quote::glob_choice } else { quote::glob };
    format!("{}{{{}}}", quote::glob(start), Vec::from_iter(rests.map(escape)).join(","))
}

/// Splits `files`, each with its size, among as many [`load`]s as they need.
pub fn batches<'a>(files: impl IntoIterator<Item = (File<'a>, u64)>) -> Vec<Vec<File<'a>>> {
    let (mut batches, mut bytes) = (Vec::<Vec<_>>::new(), 0_u64);
    for (file @ (folder, _), size) in files {
        bytes = bytes.saturating_add(size);
        match batches.last_mut() {
            Some(last) if last.len() < FILES_PER_LOAD && (folder.is_on_disk() || bytes <= BYTES_PER_COPY) => {
                last.push(file)
            }
            _ => {
                batches.push(vec![file]);
                bytes = size;
            }
        }
    }
    batches
}

/// A write of no rows to `table`, to be planned and not run. An authorizer does not connect a LOAD with the table.
pub fn empty_write(table: &Table, partition: &Partition) -> String {
    let nulls = quote::list(table.data_columns().map(|column| format!("CAST(NULL AS {})", column.ty.sql())));
    format!(
        "INSERT OVERWRITE TABLE {}{} SELECT {nulls} WHERE false",
        table.name.sql(),
        partition.clause(table)
    )
}

pub fn any_empty_write(table: &Table) -> String {
    empty_write(table, &Partition::new(&vec![None; table.partition_by.len()]))
}

pub fn add_partitions(table: &Table, partitions: &[(&Partition, &Location)]) -> String {
    let one = |(partition, folder): &(&Partition, &Location)| partition.clause(table) + &location(folder);
    format!("ALTER TABLE {} ADD{}", table.name.sql(), partitions.iter().map(one).collect::<String>())
}

pub fn point_partition(table: &Table, partition: &Partition, folder: &Location) -> String {
    format!("ALTER TABLE {}{} SET{}", table.name.sql(), partition.clause(table), location(folder))
}

/// Has the catalog measure the table, or one `partition`, and forget what else it knew of the rows.
pub fn renew_statistics(table: &Table, partition: &Partition) -> String {
    format!("ANALYZE TABLE {}{} COMPUTE STATISTICS NOSCAN", table.name.sql(), partition.clause(table))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_starts_above_all_the_folders_of_its_files() {
        let of = |folders: [&str; 2]| {
            let [one, other] = folders.map(Location::parse);
            glob(&[(&one, "a"), (&other, "b")])
        };
        assert_eq!(of(["/w/t", "/w/t"]), "/w/{t/a,t/b}");
        assert_eq!(of(["/w/t/p=1", "/w/t/p=10"]), "/w/t/{p=1/a,p=10/b}");
        assert_eq!(of(["/w/t/p=1", "/w/tt"]), "/w/{t/p=1/a,tt/b}");
        assert_eq!(of(["s3a://b", "s3a://b"]), "/{a,b}");
        assert_eq!(of(["s3a://b/t/p=1", "s3a://b"]), "/{t/p=1/a,b}");
    }

    #[test]
    fn a_load_takes_a_bounded_number_of_files_and_of_bytes_that_are_copied() {
        let sizes = |folder, files: &[(&str, u64)]| {
            let folder = Location::parse(folder);
            Vec::from_iter(
                batches(files.iter().map(|&(name, size)| ((&folder, name), size))).iter().map(Vec::len),
            )
        };
        assert_eq!(sizes("hdfs://nn/t", &[("a", 1 << 30); 1001]), [500, 500, 1]);
        assert_eq!(
            sizes("s3a://b/t", &[("a", 1 << 30), ("b", 300 << 20), ("c", 1), ("d", 300 << 20)]),
            [1, 2, 1]
        );
    }
}
