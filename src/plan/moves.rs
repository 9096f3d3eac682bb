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

/// Moves those of `names` that exist in `folder`. A name that is taken where they go makes a second file, or loses one.
pub fn load(door: &TableName, folder: &Location, names: &[&str]) -> String {
    let glob = match (names, folder.parent()) {
        // With the folder inside the braces, Hadoop looks each file up instead of listing the folder.
        ([_, _, ..], Some(parent)) => {
            let choices: Vec<_> =
                names.iter().map(|name| quote::glob_choice(&format!("{}/{name}", folder.name()))).collect();
            format!("{}/{{{}}}", quote::glob(parent.path()), choices.join(","))
        }
        ([name], _) => quote::glob(folder.join(name).path()),
        _ => {
            let choices: Vec<_> = names.iter().map(|name| quote::glob(name)).collect();
            format!("{}/{{{}}}", quote::glob(folder.path()), choices.join(","))
        }
    };
    format!(
        "LOAD DATA INPATH {} INTO TABLE {}",
        quote::string(&format!("{}{glob}", folder.root())),
        door.sql()
    )
}

/// Splits `files` of `folder`, each with its size, among as many [`load`]s as they need.
pub fn batches<'a>(folder: &Location, files: &[(&'a str, u64)]) -> Vec<Vec<&'a str>> {
    let (mut batches, mut bytes) = (Vec::<Vec<_>>::new(), 0_u64);
    for &(name, size) in files {
        bytes = bytes.saturating_add(size);
        match batches.last_mut() {
            Some(last) if last.len() < FILES_PER_LOAD && (folder.is_on_disk() || bytes <= BYTES_PER_COPY) => {
                last.push(name)
            }
            _ => {
                batches.push(vec![name]);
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
    fn a_load_takes_a_bounded_number_of_files_and_of_bytes_that_are_copied() {
        let sizes = |folder, files: &[_]| {
            batches(&Location::parse(folder), files).iter().map(Vec::len).collect::<Vec<_>>()
        };
        assert_eq!(sizes("hdfs://nn/t", &[("a", 1 << 30); 1001]), [500, 500, 1]);
        assert_eq!(
            sizes("s3a://b/t", &[("a", 1 << 30), ("b", 300 << 20), ("c", 1), ("d", 300 << 20)]),
            [1, 2, 1]
        );
    }
}
