//! Finds the text in a SequenceFile or an RCFile that the table's serde does not read. Spark opens these formats only
//! through a table, not through a view.

use std::collections::{BTreeMap, BTreeSet};

use super::Loss;

use super::values;
use crate::format::columns::{declared, with_atoms};
use crate::plan::side_tables::{self, Properties, location};
use crate::sql::quote;
use crate::table::{Field, Location, Table, TableName, Type, is_redacted};

const SERDE_PROPERTIES: [&str; 7] =
    ["serialization.", "hive.serialization.", "field.", "escape.", "collection.", "colelction.", "mapkey."];
/// Stands for whatever follows the declared fields of a record or a struct.
const SURPLUS: &str = "__sdp_surplus";

/// An external table on the old files' folders, which reads each value as the text that is stored.
pub struct RawTable {
    pub create: Vec<String>,
    /// Gives one file, and a column of it that has a value which does not come back as that text.
    pub query: String,
}

impl RawTable {
    pub fn of(table: &Table, name: &TableName, files: &[Location], mark: &Properties) -> Self {
        const PARTITIONS_PER_STATEMENT: usize = 200;
        let name = name.sql();
        let surplus = Field { name: SURPLUS.into(), ty: Type::Atom(SURPLUS.into()) };
        let columns = with_surplus(&declared(table), &surplus);
        let as_text = |it: &Field| Field {
            name: it.name.clone(),
            ty: with_atoms(&it.ty, &|_| Type::Atom("string".into())),
        };
        let steers = table.properties.iter().filter(|(key, value)| {
            (key.starts_with("option.") || SERDE_PROPERTIES.iter().any(|start| key.starts_with(start)))
                && !is_redacted(value)
        });
        let properties =
            BTreeMap::from_iter(steers.map(|(key, value)| (key.trim_start_matches("option."), value)));
        let properties = properties
            .iter()
            .map(|(key, value)| format!("{} = {}", quote::string(key), quote::string(value)));
        let properties = Some(quote::list(properties)).filter(|it| !it.is_empty());
        let mut create = vec![format!(
            "CREATE EXTERNAL TABLE {name} ({}) PARTITIONED BY (__sdp_folder INT) ROW FORMAT SERDE {}{} \
             STORED AS INPUTFORMAT {} OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat'{} {}",
            values::definitions(table, &Vec::from_iter(columns.iter().map(as_text))),
            quote::string(&table.storage.serde),
            properties.map(|it| format!(" WITH SERDEPROPERTIES ({it})")).unwrap_or_default(),
            quote::string(&table.storage.input_format),
            location(&table.storage.location),
            side_tables::keeping_files(mark)
        )];
        let folders = BTreeSet::from_iter(files.iter().filter_map(Location::parent));
        let partition =
            |(number, folder)| format!(" PARTITION (__sdp_folder = {number}){}", location(folder));
        let partitions = Vec::from_iter(folders.iter().enumerate().map(partition));
        create.extend(
            partitions
                .chunks(PARTITIONS_PER_STATEMENT)
                .map(|it| format!("ALTER TABLE {name} ADD{}", it.concat())),
        );
        let names = BTreeSet::from_iter(files.iter().map(|file| quote::string(file.name())));
        let filter = format!(" AND substring_index(file, '/', -1) IN ({})", quote::list(names));
        let query =
            values::file_query(&name, &columns, |text: &str, ty: &Type| is_altered(table, text, ty), &filter)
                .unwrap_or_default();
        Self { create, query }
    }

    pub fn loss(table: &Table, file: Location, column: &str) -> Loss {
        let what = match column {
            SURPLUS => format!(
                "more fields than the table declares. To keep them, declare them with ALTER TABLE {} ADD COLUMNS",
                table.name
            ),
            _ => format!("a value in the column {column} that its declared type does not hold"),
        };
        Loss { place: file, what }
    }
}

fn with_surplus(fields: &[Field], surplus: &Field) -> Vec<Field> {
    fn inside(ty: &Type, surplus: &Field) -> Type {
        match ty {
            Type::Atom(_) => ty.clone(),
            Type::Array(element) => Type::Array(inside(element, surplus).into()),
            Type::Map(key, value) => Type::Map(key.clone(), inside(value, surplus).into()),
            Type::Struct(fields) => Type::Struct(with_surplus(fields, surplus)),
        }
    }
    let own = fields.iter().map(|it| Field { name: it.name.clone(), ty: inside(&it.ty, surplus) });
    own.chain([surplus.clone()]).collect()
}

/// For the text of a value of the declared type. Zeros that end a fraction say nothing.
fn is_altered(table: &Table, text: &str, ty: &Type) -> Option<String> {
    let trimmed = |text: String| {
        format!("regexp_replace({text}, '([.][0-9]*[1-9])0+\\\\z|[.]0*\\\\z', {})", quote::string("$1"))
    };
    match ty.family() {
        SURPLUS => Some(format!("{text} <> ''")),
        "char" | "varchar" => Some(format!("length(rtrim({text})) > {}", ty.max_length()?)),
        "string" | "binary" => None,
        _ => Some(format!(
            "({text} <> '' AND NOT {} <=> {})",
            trimmed(format!("lower(CAST(try_cast({text} AS {}) AS STRING))", ty.sql(table.type_names))),
            trimmed(format!("lower({text})"))
        )),
    }
}
