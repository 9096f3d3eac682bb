//! Finds the columns of a file that its table does not declare, and the layout that new files need to match the file.

use super::column_layout::{ColumnLayout, StoredColumn};
use super::loss::some_of;
use super::{FileProperties, Loss};
use crate::format::columns::{as_spark_reads, declared, find, undeclared_paths};
use crate::sql::{Name, quote};
use crate::table::{Column, Field, Location, Table, Type};

const BY_POSITION: &str = "parquet.column.index.access";
/// A table that has one of these settings takes its columns from the Avro schema that the setting gives.
pub(super) const AVRO_SCHEMAS: [&str; 4] =
    ["avro.schema.literal", "avro.schema.url", "avroSchema", "avroSchemaUrl"];

fn is_partition_column(table: &Table, name: &str) -> bool {
    table.partition_columns().any(|column| column.name.eq_ignore_ascii_case(name))
}

/// The loss if some of the `columns` of `file` are not declared, since a rewrite copies only what the table reads.
pub fn undeclared(
    table: &Table,
    file: &Location,
    columns: &[Field],
    is_case_sensitive: bool,
) -> Option<Loss> {
    let mut columns = columns.to_vec();
    // A file's copy of a partition column is no loss, unless the copy has a time of day that the folder's name lacks.
    let is_copy = |stored: &Field, level: &Column| {
        level.name.eq_ignore_ascii_case(&stored.name)
            && (level.ty.family().starts_with("timestamp") || !stored.ty.family().starts_with("timestamp"))
    };
    columns.retain(|stored| !table.partition_columns().any(|level| is_copy(stored, level)));
    let remedy = remedy(table, &columns);
    let names = undeclared_paths(&Type::Struct(declared(table)), &columns, is_case_sensitive);
    let hint = match table.settings(BY_POSITION).next() {
        Some(_) => format!(". Spark's reader goes by name, in spite of {BY_POSITION}"),
        None => String::new(),
    };
    let what = format!("columns that the table does not declare: {}{hint}. {remedy}", some_of(&names));
    (!names.is_empty()).then(|| Loss { place: file.clone(), what })
}

/// How `table` can come to declare all of a file's `columns`.
fn remedy(table: &Table, columns: &[Field]) -> String {
    /// The whole message must stay readable. The next attempt names the columns that are left out.
    const MAX_DEFINITIONS: usize = 350;
    let is_new = |stored: &&Field| {
        !table.columns.iter().any(|it| it.name.to_lowercase() == stored.name.to_lowercase())
    };
    let definition =
        |it: &Field| format!("{} {}", quote::name(&it.name), as_spark_reads(&it.ty).sql(table.type_names));
    let mut length = 0;
    let fitting = columns.iter().filter(is_new).map(definition).take_while(|text| {
        length += text.len() + 2;
        length <= MAX_DEFINITIONS
    });
    let definitions = quote::list(fitting);
    let name = Name::from(&table.name).sql();
    match AVRO_SCHEMAS.iter().find(|key| table.settings(key).next().is_some()) {
        Some(key) => format!("To keep them, add them to the table's {key}"),
        // Spark adds no columns to such a table.
        None if table.format() == "avro" && !definitions.is_empty() => {
            format!("To keep them, declare an external table on this folder that also has {definitions}")
        }
        None if !definitions.is_empty() => {
            format!("To keep them, run ALTER TABLE {name} ADD COLUMNS ({definitions})")
        }
        None => {
            "To keep them, declare an external table on this folder with the names and types that the file has".into()
        }
    }
}

/// The layout that comes closest to a file's `columns`. Notes in `properties` what will still differ.
pub(super) fn layout_like(table: &Table, columns: &[Field], properties: &mut FileProperties) -> ColumnLayout {
    for column in columns.iter().filter(|column| is_partition_column(table, &column.name)) {
        properties.change(format!("the partition column {} is left to the folders' names", column.name));
    }
    let column = |(declared, stored)| StoredColumn { declared, stored, id: None };
    ColumnLayout(pair(&declared(table), columns, "", properties).into_iter().map(column).collect())
}

/// Asks for `layout`, unless the table's own definition writes the same.
pub(super) fn keep_layout(table: &Table, layout: ColumnLayout, properties: &mut FileProperties) {
    let differs =
        |(column, declared): &(&StoredColumn, Field)| column.id.is_some() || column.stored != *declared;
    let names: Vec<_> =
        layout.0.iter().zip(declared(table)).filter(differs).map(|it| it.0.stored.name.clone()).collect();
    if !names.is_empty() {
        properties.changes_without_writer.push(format!(
            "these columns get the name, place, field id and kind of timestamp that the table gives them: {}",
            some_of(&names)
        ));
        properties.column_layout = Some(layout);
    }
}

/// Each declared field with the field that it is written as, in the order of `stored`. Fields that `stored` lacks come
/// last.
fn pair(
    declared: &[Field],
    stored: &[Field],
    path: &str,
    properties: &mut FileProperties,
) -> Vec<(Field, Field)> {
    let mut pairs = Vec::new();
    for field in declared {
        let path = format!("{path}{}", field.name);
        let written = match find(stored, &field.name) {
            Some(old) => {
                Field { name: old.name.clone(), ty: written_as(&field.ty, &old.ty, &path, properties) }
            }
            None => {
                properties.change(format!("the new files gain the column {path}, which the table declares"));
                field.clone()
            }
        };
        pairs.push((field.clone(), written));
    }
    pairs.sort_by_key(|(_, written)| {
        stored.iter().position(|old| old.name == written.name).unwrap_or(usize::MAX)
    });
    pairs
}

fn written_as(declared: &Type, stored: &Type, path: &str, properties: &mut FileProperties) -> Type {
    match (declared, stored) {
        (Type::Struct(fields), Type::Struct(old)) => Type::Struct(
            pair(fields, old, &format!("{path}."), properties)
                .into_iter()
                .map(|(_, written)| written)
                .collect(),
        ),
        (Type::Array(element), Type::Array(old)) => {
            Type::Array(written_as(element, old, path, properties).into())
        }
        (Type::Map(key, value), Type::Map(old_key, old_value)) => Type::Map(
            written_as(key, old_key, path, properties).into(),
            written_as(value, old_value, path, properties).into(),
        ),
        _ if (declared.family(), stored.family()) == ("timestamp", "timestamp_ntz") => stored.clone(),
        _ => {
            // Spark stores these as a type of another name.
            let is_own = matches!(declared.family(), "interval" | "variant" | "void" | "time");
            if declared.char_width().is_some() {
                properties.change(format!("short values in the CHAR column {path} are padded"));
            } else if declared != stored && !is_own && !(declared.is_text() && stored.is_text()) {
                properties.change(format!(
                    "the column {path} changes its type from {} to {}",
                    stored.family(),
                    declared.family()
                ));
            }
            declared.clone()
        }
    }
}
