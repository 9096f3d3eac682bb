//! The SQL that gives the values of a line in any text format, and that makes a line of values.

use super::csv::Csv;
use super::delimited::Delimited;
use super::dialect::DialectSql;
use super::expression::{Assigned, bind};
use super::json::Member;
use crate::format::text::TextFormat;
use crate::sql::quote;
use crate::table::{Column, Table};

impl DialectSql {
    /// What [`Self::value`] takes the columns from.
    pub fn parse(&self, table: &Table, text: &str) -> String {
        let columns = table.data_columns();
        match &self.format {
            TextFormat::Csv => {
                let columns = columns
                    .enumerate()
                    .map(|(index, it)| format!("c{index} {}", it.ty.sql(table.type_names)));
                self.call("from_csv", text, &quote::list(columns), &[])
            }
            TextFormat::Json => {
                let columns =
                    columns.map(|it| format!("{} {}", quote::name(&it.name), it.ty.sql(table.type_names)));
                self.parse_json(text, &quote::list(columns))
            }
            TextFormat::Delimited(delimiters) => Delimited::of(self, delimiters).fields(table, text),
            TextFormat::Plain => format!("array({text})"),
        }
    }

    /// A struct of `columns` and `__sdp_malformed`, which is NULL if all could be read.
    pub fn parse_json(&self, text: &str, columns: &str) -> String {
        let schema = format!("{columns}, __sdp_malformed string");
        self.call("from_json", text, &schema, &[("columnnameofcorruptrecord", "__sdp_malformed")])
    }

    /// The value of the data `column` of this `index`.
    pub fn value(&self, parsed: &str, index: usize, column: &Column) -> String {
        match &self.format {
            TextFormat::Csv => format!("{parsed}.c{index}"),
            TextFormat::Json => format!("{parsed}.{}", quote::name(&column.name)),
            TextFormat::Delimited(delimiters) => {
                let delimited = Delimited::of(self, delimiters);
                delimited.value(&delimited.part(parsed, index), &column.ty)
            }
            TextFormat::Plain => format!("{parsed}[0]"),
        }
    }

    /// The line of a row that has the table's columns.
    pub fn print(&self, table: &Table) -> String {
        let names = quote::list(table.data_columns().map(|column| quote::name(&column.name)));
        self.encode(match &self.format {
            TextFormat::Csv => {
                let csv = Csv::of(self);
                self.to_csv(&format!(
                    "struct({})",
                    quote::list(table.data_columns().map(|it| csv.printable(it)))
                ))
            }
            TextFormat::Json => self.to_json(&format!("struct({names})"), false),
            TextFormat::Delimited(delimiters) => Delimited::of(self, delimiters).print(table),
            TextFormat::Plain => format!("concat_ws('', {names})"),
        })
    }

    /// The old `text` of such a row, with its values in the columns for whose name `is_updated` holds. `None` if
    /// there is no such column in the line. See [`Assigned`] for `is_replaced`.
    pub fn edit(
        &self,
        table: &Table,
        text: &str,
        is_updated: impl Fn(&str) -> bool,
        is_replaced: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let assigned = || table.data_columns().enumerate().filter(|(_, column)| is_updated(&column.name));
        assigned().next()?;
        let value = |index, column: &Column| Assigned {
            old: self.value("__sdp_old", index, column),
            new: quote::name(&column.name),
            is_replaced: is_replaced(&column.name),
        };
        let with_old_values = |line: String| self.encode(bind("__sdp_old", &self.parse(table, text), &line));
        Some(match &self.format {
            TextFormat::Csv => {
                let values = assigned().map(|(index, column)| (index, value(index, column)));
                with_old_values(Csv::of(self).edit(table, text, &Vec::from_iter(values)))
            }
            TextFormat::Json => {
                let members = assigned().map(|(index, it)| Member {
                    name: &it.name,
                    ty: &it.ty,
                    value: value(index, it),
                });
                let edited = with_old_values(self.edit_json(text, &Vec::from_iter(members)));
                // A line that is no object gets here only if the session accepts its loss.
                format!("coalesce({edited}, {})", self.print(table))
            }
            TextFormat::Delimited(delimiters) => {
                self.encode(Delimited::of(self, delimiters).edit(table, text, &is_updated, &is_replaced))
            }
            TextFormat::Plain => self.print(table),
        })
    }
}
