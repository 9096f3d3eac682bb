//! The properties of the view that decides a transaction.

use super::properties::{Properties, TRANSACTION_FORMAT, comment, property, read_hex, read_name};
use crate::engine::journal::Outcome;
use crate::table::TableName;

pub fn decided(view: &TableName, outcome: &Outcome) -> Properties {
    let (state, tables) = match outcome {
        Outcome::Aborted => ("aborted", &[][..]),
        Outcome::Committed { tables, .. } => ("committed", &tables[..]),
    };
    let text = format!(
        "spark-dml-proxy: this transaction is {state}. Do not drop this view, which goes by itself once its tables are settled."
    );
    let own = [
        property("format", TRANSACTION_FORMAT),
        property("id", view.transaction().unwrap_or_default()),
        property("state", state),
        property("tables", tables.len()),
        comment(text),
    ];
    let table =
        |(index, table): (_, &TableName)| property(&format!("table.{index}"), hex::encode(table.to_string()));
    own.into_iter().chain(tables.iter().enumerate().map(table)).collect()
}

pub fn confirmed() -> Properties {
    vec![property("confirmed", "yes")]
}

pub(super) fn read_committed<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Option<Outcome> {
    let table = |index| read_name(&read_hex(get(&format!("table.{index}"))?)?);
    let count = get("tables")?.parse::<usize>().ok().filter(|count| *count > 0)?;
    let tables = (0..count).map(table).collect::<Option<_>>()?;
    Some(Outcome::Committed { tables, is_confirmed: get("confirmed") == Some("yes") })
}
