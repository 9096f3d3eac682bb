//! A second table on the stage's folder, which writes files that the table's own definition cannot.
//!
//! The stage then reads them as the table will, so its checksum vouches for the writer.

use super::ColumnLayout;
use crate::format::parquet::schema_file;
use crate::plan::directories;
use crate::plan::side_tables::{self, Properties, location};
use crate::sql::quote;
use crate::table::{Location, Table, TableName, Type, is_redacted};

pub struct Writer {
    /// It has the name of an external side table, so that no clean-up ever deletes files with it.
    pub name: TableName,
    pub is_hive: bool,
    /// The statements that make it.
    pub create: Vec<String>,
    /// The select list that fills it, without the partition columns.
    pub values: String,
}

impl Writer {
    /// Writes the column `__sdp_line` as the bytes that it has. Of all text writers, only Hive's takes a file ending.
    pub fn of_lines(table: &Table, name: TableName, folder: &Location, mark: &Properties) -> Self {
        let levels = table.partition_columns().map(|column| definition(table, &column.name, &column.ty));
        let create = format!(
            "CREATE EXTERNAL TABLE {} (__sdp_line STRING){} STORED AS textfile{} {}",
            name.sql(),
            partitioned_by(levels),
            location(folder),
            side_tables::keeping_files(mark)
        );
        Self { name, is_hive: true, create: vec![create], values: "__sdp_line".into() }
    }

    /// Writes the columns in the old files' layout. If they have field ids, it also makes the temporary `view`.
    pub fn of_column_layout(
        table: &Table,
        column_layout: &ColumnLayout,
        name: TableName,
        folder: &Location,
        view: &str,
        mark: &Properties,
    ) -> Option<Self> {
        let levels = partitioned_by(table.partition_columns().map(|column| quote::name(&column.name)));
        let layout = format!("USING {}{}{levels}", table.format(), options(table));
        let writer = name.sql();
        let properties = side_tables::keeping_files(mark);
        let create = if column_layout.0.iter().all(|column| column.id.is_none()) {
            let data = column_layout.0.iter().map(|it| definition(table, &it.stored.name, &it.stored.ty));
            let columns = quote::list(
                data.chain(table.partition_columns().map(|it| definition(table, &it.name, &it.ty))),
            );
            vec![format!("CREATE TABLE {writer} ({columns}) {layout}{} {properties}", location(folder))]
        } else {
            let file = schema_file(column_layout.0.iter().map(|column| (&column.stored, column.id)))?;
            let schema_folder = folder.join("_seed");
            let view = quote::name(view);
            let files = quote::glob(&schema_folder.to_string()) + "/part-*";
            let levels = table.partition_columns().map(|it| {
                format!(", CAST(NULL AS {}) AS {}", it.ty.sql(table.type_names), quote::name(&it.name))
            });
            vec![
                directories::write_bytes(&schema_folder, &file)?,
                format!(
                    "CREATE OR REPLACE TEMPORARY VIEW {view} USING parquet OPTIONS (path {})",
                    quote::string(&files)
                ),
                // This makes its folder anew, so it cannot start in the stage's.
                format!(
                    "CREATE TABLE {writer} {layout}{} {properties} AS SELECT *{} FROM {view} WHERE false",
                    location(&folder.join("_writer")),
                    String::from_iter(levels)
                ),
                format!("ALTER TABLE {writer} SET{}", location(folder)),
            ]
        };
        Some(Self { name, is_hive: false, create, values: column_layout.values() })
    }

    /// Has the stage read what was written.
    pub fn publish(table: &Table) -> String {
        let verb = if table.is_partitioned() { "MSCK REPAIR" } else { "REFRESH" };
        format!("{verb} TABLE {}", table.stage().sql())
    }
}

fn definition(table: &Table, name: &str, ty: &Type) -> String {
    format!("{} {}", quote::name(name), ty.sql(table.type_names))
}

fn partitioned_by(levels: impl Iterator<Item = String>) -> String {
    clause("PARTITIONED BY", quote::list(levels))
}

/// The OPTIONS clause with the table's options and properties that affect how a file is written.
fn options(table: &Table) -> String {
    clause("OPTIONS", quote::list(format_options(table)))
}

/// The options that affect how a file is written, each as its key and value in SQL.
pub(super) fn format_options(table: &Table) -> impl Iterator<Item = String> {
    let steers = move |key: &str| {
        key.eq_ignore_ascii_case("compression") || key.starts_with(&format!("{}.", table.format()))
    };
    let all = table.properties.iter().filter(|(key, _)| table.is_hive() || key.starts_with("option."));
    let own: std::collections::BTreeMap<_, _> =
        all.map(|(key, value)| (key.trim_start_matches("option."), value)).collect();
    let own = own.into_iter().filter(move |(key, value)| steers(key) && !is_redacted(value));
    own.map(|(key, value)| format!("{} {}", quote::string(key), quote::string(value)))
}

fn clause(keywords: &str, list: String) -> String {
    if list.is_empty() { list } else { format!(" {keywords} ({list})") }
}
