//! The SQL that takes one line of a text format apart, and puts one together.

use std::collections::BTreeMap;

use super::dialect::{Dialect, Kind, LATIN_1};
use crate::sql::quote;
use crate::table::{Column, Table, Type};

/// How many fields past a CSV table's last column are looked at.
pub(super) const SURPLUS_FIELDS: usize = 8;

/// They say how files are found and cut into records, or what becomes of a bad one.
const NOT_FOR_ONE_LINE: [&str; 10] = [
    "path",
    "header",
    "multiline",
    "linesep",
    "encoding",
    "charset",
    "compression",
    "codec",
    "mode",
    "serialization.format",
];

/// For an updated row: its old text, and whether a column of some name gets a new value.
type Update<'a> = (&'a str, &'a dyn Fn(&str) -> bool);

impl Dialect {
    /// What [`Self::value`] takes the columns from.
    pub fn parse(&self, table: &Table, text: &str) -> String {
        let columns = table.data_columns();
        match self.kind {
            Kind::Csv => self.call(
                "from_csv",
                text,
                &quote::list(columns.enumerate().map(|(index, it)| format!("c{index} {}", it.ty.sql()))),
                &[],
            ),
            Kind::Json => {
                let columns =
                    quote::list(columns.map(|it| format!("{} {}", quote::name(&it.name), it.ty.sql())));
                let schema = format!("{columns}, __sdp_malformed string");
                self.call("from_json", text, &schema, &[("columnnameofcorruptrecord", "__sdp_malformed")])
            }
            _ => self.split(table, text),
        }
    }

    /// The value of the data `column` of this `index`.
    pub fn value(&self, parsed: &str, index: usize, column: &Column) -> String {
        let (field, ty) = (self.field(parsed, index, column), &column.ty);
        let spelling = match (&self.kind, ty.family()) {
            (Kind::Csv, _) => return format!("{parsed}.c{index}"),
            (Kind::Json, _) => return format!("{parsed}.{}", quote::name(&column.name)),
            (Kind::Delimited { escape: Some(escape), .. }, _) if ty.is_text() => {
                return replace(&field, &format!("{}(.)", literal(*escape)), "$1");
            }
            _ if ty.is_text() => return field,
            (_, "tinyint" | "smallint" | "int" | "bigint") => r"^[+-]?\d+\z",
            (_, "float" | "double" | "decimal") => r"^([+-]?([\d.]+([eE][+-]?\d+)?|Infinity)|NaN)\z",
            (_, "boolean") => r"(?i)^(true|false)\z",
            (_, "date") => r"^\d{4,}-\d\d?-\d\d?\z",
            (_, "timestamp") => r"^\d{4,}-\d\d?-\d\d? [\d:.]{8,}\z",
            // If the statement needs such a value, the checksum finds that out.
            _ => return format!("CAST(NULL AS {})", ty.sql()),
        };
        format!("IF({field} RLIKE {}, try_cast({field} AS {}), NULL)", quote::string(spelling), ty.sql())
    }

    /// What [`Self::field`] takes the columns' texts from.
    pub fn split(&self, table: &Table, text: &str) -> String {
        match &self.kind {
            Kind::Csv => self.call("from_csv", text, &texts(table), &[]),
            Kind::Json => self.call("from_json", text, "map<string, string>", &[]),
            // As Latin-1, each byte is a character and comes back as it was. The last part has all surplus fields.
            Kind::Delimited { delimiter, escape, .. } => {
                let unescaped = escape.map(literal).map(|it| format!("(?<=(?<!{it})(?:{it}{it}){{0,50}})"));
                let (pattern, parts) =
                    (unescaped.unwrap_or_default() + &literal(*delimiter), table.data_columns().count() + 1);
                let split = |text: &str| format!("split({text}, {}, {parts})", quote::string(&pattern));
                match self.is_latin_1 {
                    true => split(text),
                    false => format!(
                        "transform({}, __sdp_part -> CAST(encode(__sdp_part, '{LATIN_1}') AS STRING))",
                        split(&format!("decode(CAST({text} AS BINARY), '{LATIN_1}')"))
                    ),
                }
            }
            Kind::Plain => format!("array({text})"),
        }
    }

    /// The text of a column, or NULL where the line says so.
    pub fn field(&self, fields: &str, index: usize, column: &Column) -> String {
        match &self.kind {
            Kind::Csv => format!("{fields}.c{index}"),
            Kind::Json => format!("try_element_at({fields}, {})", quote::string(&column.name)),
            Kind::Delimited { null, .. } => {
                format!("nullif(try_element_at({fields}, {}), {})", index + 1, quote::string(null))
            }
            Kind::Plain => format!("{fields}[0]"),
        }
    }

    /// The line of a row that has the table's columns.
    pub fn print(&self, table: &Table, update: Option<Update<'_>>) -> String {
        let names = || table.data_columns().map(|column| quote::name(&column.name));
        let field = |(index, column): (usize, &Column)| match (update, &self.kind) {
            (Some((_, is_updated)), _) if !is_updated(&column.name) => {
                self.field("__sdp_fields", index, column)
            }
            (_, Kind::Csv) => quote::name(&column.name),
            (_, Kind::Delimited { delimiter, escape: Some(escape), .. }) if column.ty.is_text() => {
                let special = format!("([{}{}])", literal(*delimiter), literal(*escape));
                replace(&quote::name(&column.name), &special, &format!("\\{escape}$1"))
            }
            _ => format!("CAST({} AS STRING)", quote::name(&column.name)),
        };
        let fields = table.data_columns().enumerate().map(field);
        let line = match &self.kind {
            Kind::Csv => self.to_csv(&format!("struct({})", quote::list(fields))),
            Kind::Json => return self.encode(self.to_json(table, update.is_some())),
            Kind::Delimited { delimiter, null, .. } => {
                let surplus =
                    update.map(|_| format!("try_element_at(__sdp_fields, {})", names().count() + 1));
                let fields =
                    fields.map(|field| format!("coalesce({field}, {})", quote::string(null))).chain(surplus);
                let delimiter = self.decode(&format!("X'{:02X}'", u32::from(*delimiter)));
                format!("concat_ws({delimiter}, {})", quote::list(fields))
            }
            Kind::Plain => format!("concat_ws('', {})", quote::list(names())),
        };
        self.encode(match update {
            Some((text, _)) => {
                format!("transform(array({}), __sdp_fields -> {line})[0]", self.split(table, text))
            }
            None => line,
        })
    }

    /// Spark reads microseconds and by default writes milliseconds, so an updated row gets six digits if it needs them.
    fn to_json(&self, table: &Table, is_updated: bool) -> String {
        let row = quote::list(table.data_columns().map(|column| quote::name(&column.name)));
        let print = |more: &[(&str, &str)]| format!("to_json(struct({row}), {})", self.options(more));
        let with_fraction = |fraction: &str| {
            let patterns = [("timestampformat", "XXX"), ("timestampntzformat", "")]
                .map(|(key, zone)| (key, format!("yyyy-MM-dd'T'HH:mm:ss.{fraction}{zone}")));
            let unset = patterns.iter().filter(|(key, _)| !self.options.contains_key(*key));
            print(&Vec::from_iter(unset.map(|(key, pattern)| (*key, pattern.as_str()))))
        };
        if is_updated && table.data_columns().any(|column| column.ty.has_atom(&Type::is_temporal)) {
            let exact = with_fraction("SSSSSS");
            format!("IF({exact} = {}, {}, {exact})", with_fraction("SSS'000'"), print(&[]))
        } else {
            print(&[])
        }
    }

    pub fn to_csv(&self, row: &str) -> String {
        let untrimmed = [("ignoreleadingwhitespace", "false"), ("ignoretrailingwhitespace", "false")];
        format!("to_csv({row}, {})", self.options(&untrimmed))
    }

    pub fn call(&self, function: &str, text: &str, schema: &str, more: &[(&str, &str)]) -> String {
        format!("{function}({text}, {}, {})", quote::string(schema), self.options(more))
    }

    fn options(&self, more: &[(&str, &str)]) -> String {
        let own = self.options.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let own = own.filter(|(key, _)| !NOT_FOR_ONE_LINE.contains(key));
        let all: BTreeMap<_, _> = own.chain([("mode", "PERMISSIVE")]).chain(more.iter().copied()).collect();
        format!(
            "map({})",
            quote::list(all.into_iter().flat_map(|(key, value)| [key, value].map(quote::string)))
        )
    }
}

/// A schema that reads every field of a CSV line as text.
pub(super) fn texts(table: &Table) -> String {
    quote::list((0..table.data_columns().count() + SURPLUS_FIELDS).map(|index| format!("c{index} string")))
}

/// A regular expression for just this character.
fn literal(character: char) -> String {
    format!("\\x{{{:X}}}", u32::from(character))
}

fn replace(text: &str, pattern: &str, replacement: &str) -> String {
    format!("regexp_replace({text}, {}, {})", quote::string(pattern), quote::string(replacement))
}
