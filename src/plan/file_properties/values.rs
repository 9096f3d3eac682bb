//! Looks for values that new files would not hold as the old ones do, at any depth of a column.

use std::collections::BTreeSet;

use super::loss::ValueTest;
use crate::format::columns::is_instant;
use crate::plan::Row;
use crate::plan::touched::readings;
use crate::sql::quote;
use crate::table::Table;
use crate::table::{Field, Location, Type};

/// A [`ValueTest`], or a closure like it.
pub(super) trait Test: Fn(&str, &Type) -> Option<String> + Copy {}
impl<T: Fn(&str, &Type) -> Option<String> + Copy> Test for T {}

pub(super) const ANY_TIME: ValueTest = |value, ty| is_instant(ty).then(|| format!("{value} IS NOT NULL"));

/// Gives the name of one of the `columns` of `rows` that has a value which passes `test`, or NULL.
pub fn query(rows: &str, columns: &[Field], test: ValueTest) -> Option<String> {
    Some(format!("SELECT min({}) FROM (\n{rows}\n)", column(columns, test)?))
}

/// Gives one file of `relation` with a value that passes `test`, and the value's column. `filter` may name `file`.
pub(super) fn file_query(relation: &str, columns: &[Field], test: impl Test, filter: &str) -> Option<String> {
    Some(format!(
        "SELECT file, found FROM (SELECT input_file_name() AS file, {} AS found FROM {relation}) \
         WHERE found IS NOT NULL{filter} LIMIT 1",
        column(columns, test)?
    ))
}

/// Reads the result of a query for a file and a column. The file is one of `files`.
pub fn read_file(rows: &[Row], files: &[Location]) -> Option<(Location, String)> {
    let [Some(name), Some(column)] = &rows.first()?[..] else { return None };
    let is_it = |file: &&Location| readings(name).iter().any(|it| it.path() == file.path());
    Some((files.iter().find(is_it).map_or_else(|| Location::parse(name), Clone::clone), column.clone()))
}

/// Gives every file of `relation` with a value that passes `test`.
pub(super) fn files_query(relation: &str, columns: &[Field], test: ValueTest) -> Option<String> {
    Some(format!(
        "SELECT DISTINCT file FROM (SELECT input_file_name() AS file, {} AS found FROM {relation}) \
         WHERE found IS NOT NULL",
        column(columns, test)?
    ))
}

/// The `files` that the result of [`files_query`] names.
pub fn read_files(rows: &[Row], files: &[Location]) -> Vec<Location> {
    let named = Vec::from_iter(rows.iter().flatten().flatten().flat_map(|name| readings(name)));
    let paths = BTreeSet::from_iter(named.iter().map(Location::path));
    files.iter().filter(|file| paths.contains(file.path())).cloned().collect()
}

fn column(columns: &[Field], test: impl Test) -> Option<String> {
    let case = |Field { name, ty }: &Field| {
        Some(format!(" WHEN {} THEN {}", any(&quote::name(name), ty, test, 0)?, quote::string(name)))
    };
    let cases = String::from_iter(columns.iter().filter_map(case));
    (!cases.is_empty()).then(|| format!("CASE{cases} END"))
}

fn any(value: &str, ty: &Type, test: impl Test, depth: usize) -> Option<String> {
    let in_array = |array: String, ty| {
        let item = format!("__sdp_e{depth}");
        Some(format!("exists({array}, {item} -> {})", any(&item, ty, test, depth + 1)?))
    };
    let tests = match ty {
        Type::Atom(_) => vec![test(value, ty)],
        Type::Array(element) => vec![in_array(value.into(), element)],
        Type::Map(key, entry) => {
            vec![in_array(format!("map_keys({value})"), key), in_array(format!("map_values({value})"), entry)]
        }
        Type::Struct(fields) => {
            let field = |it: &Field| any(&format!("{value}.{}", quote::name(&it.name)), &it.ty, test, depth);
            fields.iter().map(field).collect()
        }
    };
    let tests = Vec::from_iter(tests.into_iter().flatten());
    (!tests.is_empty()).then(|| format!("({})", tests.join(" OR ")))
}

/// The column definitions of a CREATE statement.
pub(super) fn definitions(table: &Table, columns: &[Field]) -> String {
    quote::list(columns.iter().map(|it| format!("{} {}", quote::name(&it.name), it.ty.sql(table.type_names))))
}
