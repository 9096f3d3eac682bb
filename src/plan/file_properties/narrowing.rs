//! A file may store a column in a type that holds more than the declared one. Spark's readers then cut the values.

use super::Loss;
use crate::format::columns::{declared, find, is_unmarked_small_integer, may_cut};
use crate::sql::quote;
use crate::table::{Field, Location, Table, Type};

/// The index and the declared type of each atomic column of a file whose values may be cut.
pub fn columns(table: &Table, columns: &[Field]) -> Vec<(usize, Type)> {
    let declared = declared(table);
    let one = |(index, stored): (usize, &Field)| {
        let ty = &find(&declared, &stored.name)?.ty;
        (matches!((ty, &stored.ty), (Type::Atom(_), Type::Atom(_))) && may_cut(ty, &stored.ty))
            .then(|| (index, ty.clone()))
    };
    columns.iter().enumerate().filter_map(one).collect()
}

/// For a format whose values no query can read in their stored types, so that any narrowed column counts as a loss.
pub(super) fn sure_loss(table: &Table, file: &Location, stored: &[Field]) -> Option<Loss> {
    let mut narrowed =
        columns(table, stored).into_iter().filter_map(|(index, ty)| Some((stored.get(index)?, ty)));
    let (column, declared) = narrowed.find(|(column, ty)| !is_unmarked_small_integer(ty, &column.ty))?;
    let what = format!(
        "the column {} as {}, which holds more than {}",
        column.name,
        column.ty.family(),
        declared.family()
    );
    Some(Loss { place: file.clone(), what })
}

/// The name of one of the `narrowed` `columns` of `view` that has a value which would be cut, or NULL.
pub fn query(table: &Table, view: &str, columns: &[Field], narrowed: &[(usize, Type)]) -> String {
    let case = |(index, declared): &(usize, Type)| {
        let Field { name, ty } = &columns[*index];
        let declared = declared.sql(table.type_names);
        let value = quote::name(name);
        format!(
            " WHEN NOT try_cast(try_cast({value} AS {declared}) AS {}) <=> {value} THEN {}",
            ty.sql(table.type_names),
            quote::string(name)
        )
    };
    format!("SELECT min(CASE{} END) FROM {view}", String::from_iter(narrowed.iter().map(case)))
}
