//! Spark marks a Parquet column as required if the query that it writes cannot give NULL, which a table always can.

use super::FileProperties;
use crate::sql::quote;
use crate::table::{Column, Table, Type};

pub(super) const CHANGE: &str = "columns that the files mark as required may become optional";

impl FileProperties {
    /// Gives up each required column for which the new rows may have NULL.
    pub fn keep_required(&mut self, is_never_null: impl Fn(&str) -> bool) {
        let count = self.required.len();
        self.required.retain(|name| is_never_null(name));
        if self.required.len() < count {
            self.change(CHANGE);
        }
    }
}

/// Some value of `ty` that Spark knows not to be NULL.
pub(super) fn any_value(table: &Table, ty: &Type) -> Option<String> {
    let text = match ty.family() {
        "boolean" | "tinyint" | "smallint" | "int" | "bigint" | "float" | "double" | "decimal" | "string"
        | "binary" => "0",
        "date" | "timestamp" | "timestamp_ntz" => "1970-01-01",
        _ => return None,
    };
    Some(format!("CAST('{text}' AS {})", ty.sql(table.type_names)))
}

/// Wraps `query` so that Spark knows the `required` columns to have no NULL. A row with a NULL there fails the write.
pub fn query(table: &Table, required: &[String], query: String) -> String {
    if required.is_empty() {
        return query;
    }
    let value = |Column { name, ty, .. }: &Column| {
        let column = quote::name(name);
        match any_value(table, ty).filter(|_| required.contains(name)) {
            Some(unused) => {
                let message = quote::string(&format!("Spark reads NULL from the required column {name}"));
                format!("coalesce({column}, raise_error({message}), {unused}) AS {column}")
            }
            None => column,
        }
    };
    format!("SELECT {} FROM (\n{query}\n)", quote::list(table.columns.iter().map(value)))
}
