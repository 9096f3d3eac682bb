//! The statements that make, fill and drop the tables beside a target.

use crate::sql::{Name, quote};
use crate::table::{Location, Partition, SideTable, Table, TableName};

/// Hive refuses to load more than 1,000 dynamic partitions at once, whatever the session says.
const HIVE_PARTITIONS_PER_FILL: usize = 500;

/// Table properties that steer a serde. `CREATE TABLE LIKE` leaves them behind.
const FORMAT_PROPERTIES: [&str; 13] = [
    "serialization.",
    "orc.",
    "parquet.",
    "avro.",
    "field.",
    "line.",
    "escape.",
    "collection.",
    "colelction.",
    "mapkey.",
    "timestamp.",
    "hive.serialization.",
    "textinputformat.",
];
const FORMAT_KEYS: [&str; 3] = ["separatorChar", "quoteChar", "escapeChar"];

pub type Properties = [(String, String)];

fn properties<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    let pairs =
        pairs.into_iter().map(|(key, value)| format!("{} = {}", quote::string(key), quote::string(value)));
    format!("TBLPROPERTIES ({})", quote::list(pairs))
}

fn pairs(properties: &Properties) -> impl Iterator<Item = (&String, &String)> {
    properties.iter().map(|(key, value)| (key, value))
}

/// An empty stage in the target's own format, so that filling it rehearses the commit.
///
/// There are two spellings. Older Sparks cannot parse a catalog's name here, and mean the session
/// catalog by the second. Newer ones would take the second to mean the current catalog.
pub fn create(table: &Table, mark: &Properties) -> [String; 2] {
    let format = table.properties.iter().filter(|(key, value)| {
        let steers = FORMAT_PROPERTIES.iter().any(|start| key.starts_with(start))
            || FORMAT_KEYS.contains(&key.as_str());
        steers && !value.ends_with("(redacted)")
    });
    let (stage, properties) =
        (table.name.side_table(SideTable::Stage), properties(format.chain(pairs(mark))));
    let spellings: [fn(&TableName) -> String; 2] = [TableName::sql, |name| Name::from(name).sql()];
    spellings.map(|spell| format!("CREATE TABLE {} LIKE {} {properties}", spell(&stage), spell(&table.name)))
}

/// An empty Parquet table with the columns of `query`. It is filled once it is registered, so
/// that a failure leaves no rows without a table to drop.
pub fn create_scratch(name: &TableName, query: &str, mark: &Properties) -> String {
    let properties = properties(pairs(mark));
    format!("CREATE TABLE {} USING parquet {properties} AS SELECT * FROM ({query}) WHERE false", name.sql())
}

pub fn fill(name: &TableName, query: &str) -> String {
    format!("INSERT INTO {}\n{query}", name.sql())
}

/// Fills the stage with the rows of `query`, which are all of one partition. Naming it saves a sort.
pub fn fill_partition(table: &Table, partition: &Partition, query: &str) -> String {
    let (stage, clause) = (table.name.side_table(SideTable::Stage).sql(), partition.clause(table));
    format!("INSERT INTO {stage}{clause} SELECT {} FROM (\n{query}\n)", data_columns(table))
}

/// The parts of `scope` that one statement each can fill.
pub fn fill_batches<'a>(table: &Table, scope: &'a [Partition]) -> impl Iterator<Item = &'a [Partition]> {
    scope.chunks(if table.is_hive() { HIVE_PARTITIONS_PER_FILL } else { usize::MAX })
}

pub(super) fn data_columns(table: &Table) -> String {
    quote::list(table.data_columns().map(|column| quote::name(&column.name)))
}

pub fn set_properties(name: &TableName, values: &Properties) -> String {
    format!("ALTER TABLE {} SET {}", name.sql(), properties(pairs(values)))
}

/// PURGE keeps the copy of the rows out of the file system's trash.
pub fn drop(name: &TableName) -> String {
    format!("DROP TABLE IF EXISTS {} PURGE", name.sql())
}

/// Makes a managed table that owns `folder`. Dropping that is SQL's only way to delete a folder.
pub fn adopt(target: &TableName, folder: &Location, mark: &Properties) -> [String; 2] {
    let (name, properties) = (target.side_table(SideTable::Sweep).sql(), properties(pairs(mark)));
    [
        format!("CREATE TABLE {name} (c INT, p INT) USING parquet PARTITIONED BY (p) {properties}"),
        format!("ALTER TABLE {name} ADD PARTITION (p = 0) LOCATION {}", quote::string(&folder.to_string())),
    ]
}
