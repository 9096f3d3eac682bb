//! The SQL that splits, edits and writes a line of Hive's delimited text, as `LazySimpleSerDe` reads it.

use super::dialect::DialectSql;
use super::expression::{Assigned, bind, literal, matches, replace, when};
use crate::format::text::Delimiters;
use crate::sql::quote;
use crate::table::{Column, Table, Type};

pub(super) struct Delimited<'a> {
    dialect: &'a DialectSql,
    pub syntax: &'a Delimiters,
}

impl<'a> Delimited<'a> {
    pub fn of(dialect: &'a DialectSql, syntax: &'a Delimiters) -> Self {
        Self { dialect, syntax }
    }

    /// The fields of a line. One more than the table has columns holds all surplus ones.
    pub fn fields(&self, table: &Table, text: &str) -> String {
        let most = table.data_columns().count() + usize::from(!self.syntax.has_open_end);
        self.split(text, self.syntax.delimiter, Some(most))
    }

    pub fn split(&self, text: &str, separator: char, most: Option<usize>) -> String {
        let unescaped =
            self.syntax.escape.map(literal).map(|it| format!("(?<=(?<!{it})(?:{it}{it}){{0,50}})"));
        format!(
            "transform(split({}, {}, {}), __sdp_part -> {})",
            self.dialect.bytes_of(text),
            quote::string(&(unescaped.unwrap_or_default() + &literal(separator))),
            most.unwrap_or(0),
            self.dialect.text_of("__sdp_part")
        )
    }

    /// The text at `index` of `parts`, or NULL if that text is the table's word for NULL.
    pub fn part(&self, parts: &str, index: usize) -> String {
        self.unless_null(&format!("try_element_at({parts}, {})", index + 1))
    }

    pub fn unless_null(&self, text: &str) -> String {
        format!("nullif({text}, {})", quote::string(&self.syntax.null))
    }

    /// The value of `text`.
    pub fn value(&self, text: &str, ty: &Type) -> String {
        let spelling = match (self.syntax.escape, ty.family()) {
            (Some(escape), _) if ty.is_text() => {
                return replace(text, &format!("{}(.)", literal(escape)), "$1");
            }
            _ if ty.is_text() => return text.into(),
            (_, "tinyint" | "smallint" | "int" | "bigint") => r"^[+-]?\d+\z",
            (_, "float" | "double" | "decimal") => r"^([+-]?([\d.]+([eE][+-]?\d+)?|Infinity)|NaN)\z",
            (_, "boolean") => r"(?i)^(true|false)\z",
            (_, "date") => r"^\d{4,}-\d\d?-\d\d?\z",
            (_, "timestamp") => r"^\d{4,}-\d\d?-\d\d? [\d:.]{8,}\z",
            // If the statement needs such a value, the checksum finds that out.
            _ => return format!("CAST(NULL AS {})", ty.sql(self.dialect.type_names)),
        };
        when(&matches(text, spelling), &format!("try_cast({text} AS {})", ty.sql(self.dialect.type_names)))
    }

    /// The line of a row that has the table's columns.
    pub fn print(&self, table: &Table) -> String {
        self.join(table.data_columns().map(|column| self.printed(column)), None)
    }

    /// The `text` of a line with new values in the columns for whose name `is_updated` holds.
    pub fn edit(
        &self,
        table: &Table,
        text: &str,
        is_updated: impl Fn(&str) -> bool,
        is_replaced: impl Fn(&str) -> bool,
    ) -> String {
        let field = |(index, column): (usize, &Column)| {
            let old = self.part("__sdp_fields", index);
            if !is_updated(&column.name) {
                return old;
            } else if is_replaced(&column.name) {
                return self.printed(column);
            }
            let new = quote::name(&column.name);
            let value = Assigned { old: self.value(&old, &column.ty), new, is_replaced: false };
            format!("IF({}, {}, {old})", value.changes(), self.printed(column))
        };
        let surplus = format!("try_element_at(__sdp_fields, {})", table.data_columns().count() + 1);
        let line = self.join(table.data_columns().enumerate().map(field), Some(surplus));
        bind("__sdp_fields", &self.fields(table, text), &line)
    }

    fn printed(&self, column: &Column) -> String {
        let name = quote::name(&column.name);
        match self.syntax.escape.filter(|_| column.ty.is_text()) {
            Some(escape) => {
                let special = format!("([{}{}])", literal(self.syntax.delimiter), literal(escape));
                replace(&name, &special, &format!("\\{escape}$1"))
            }
            None => format!("CAST({name} AS STRING)"),
        }
    }

    fn join(&self, fields: impl Iterator<Item = String>, surplus: Option<String>) -> String {
        let fields = fields.map(|field| format!("coalesce({field}, {})", quote::string(&self.syntax.null)));
        let delimiter = self.dialect.decode(&format!("X'{:02X}'", u32::from(self.syntax.delimiter)));
        format!("concat_ws({delimiter}, {})", quote::list(fields.chain(surplus)))
    }
}
