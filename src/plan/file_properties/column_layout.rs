//! The names, order, types and field ids with which files store a table's columns.

use std::collections::BTreeMap;

use crate::format::columns::find;
use crate::plan::rows::named_struct;
use crate::sql::quote;
use crate::table::{Field, Table, Type};

/// The table's data columns, in the order and with the names, types and ids that the old files give them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnLayout(pub(super) Vec<StoredColumn>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct StoredColumn {
    pub declared: Field,
    pub stored: Field,
    pub id: Option<i32>,
}

impl ColumnLayout {
    pub(super) fn with_ids(mut self, ids: &BTreeMap<String, i32>) -> Self {
        self.0.iter_mut().for_each(|column| column.id = ids.get(&column.stored.name).copied());
        self
    }

    /// Gives the columns the table's order, and names that say only where they are.
    pub(super) fn number_columns(&mut self, table: &Table) {
        self.0.sort_by_key(|it| table.data_columns().position(|column| column.name == it.declared.name));
        self.0.iter_mut().enumerate().for_each(|(index, column)| column.stored.name = format!("_col{index}"));
    }

    /// The select list that converts the table's columns to this layout.
    pub(super) fn values(&self) -> String {
        quote::list(
            self.0
                .iter()
                .map(|it| reshape(&quote::name(&it.declared.name), &it.declared.ty, &it.stored.ty, 0)),
        )
    }
}

fn reshape(value: &str, from: &Type, to: &Type, depth: usize) -> String {
    let each = |array: String, from, to| {
        let item = format!("__sdp_e{depth}");
        format!("transform({array}, {item} -> {})", reshape(&item, from, to, depth + 1))
    };
    match (from, to) {
        _ if from == to => value.into(),
        (Type::Struct(given), Type::Struct(wanted)) => {
            let part = |field: &Field| {
                let given = find(given, &field.name).unwrap_or(field);
                reshape(&format!("{value}.{}", quote::name(&given.name)), &given.ty, &field.ty, depth)
            };
            format!("IF({value} IS NULL, NULL, {})", named_struct(wanted, wanted.iter().map(part).collect()))
        }
        (Type::Array(from), Type::Array(to)) => each(value.into(), from, to),
        (Type::Map(from_key, from_value), Type::Map(key, entry)) => format!(
            "map_from_arrays({}, {})",
            each(format!("map_keys({value})"), from_key, key),
            each(format!("map_values({value})"), from_value, entry)
        ),
        // Spark has read the stored number as an instant, whatever the session's zone.
        _ => {
            format!("TIMESTAMP_NTZ '1970-01-01 00:00:00' + unix_micros({value}) * INTERVAL '0.000001' SECOND")
        }
    }
}
