//! Which text format a table has, and how its files are cut into lines.

use std::collections::BTreeMap;

use super::fields::texts;
use crate::sql::quote;
use crate::table::{Table, is_redacted};

pub(super) const LATIN_1: &str = "ISO-8859-1";

pub(super) enum Kind {
    Csv,
    Json,
    /// Hive's `LazySimpleSerDe`.
    Delimited {
        delimiter: char,
        escape: Option<char>,
        null: String,
    },
    /// The line is the one column.
    Plain,
}

pub(super) struct Dialect {
    pub kind: Kind,
    /// Spark's, with their keys in lower case.
    pub options: BTreeMap<String, String>,
    pub is_latin_1: bool,
    /// Each record is one line, which ends in a line feed.
    pub is_by_line: bool,
    pub has_header: bool,
    /// Unlike Spark's readers, a Hive serde makes a row of an empty line.
    pub is_serde: bool,
}

impl Dialect {
    pub fn of(table: &Table) -> Option<Self> {
        if table.is_hive() {
            return Self::of_serde(table).filter(|_| table.is_text());
        }
        let options = table.properties.iter().filter(|(_, value)| !is_redacted(value));
        let options: BTreeMap<_, _> = options
            .filter_map(|(key, value)| Some((key.strip_prefix("option.")?.to_lowercase(), value.clone())))
            .collect();
        let is_on = |key| options.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let encoding = options.get("encoding").or(options.get("charset")).map(|name| name.to_uppercase());
        let is_latin_1 = encoding.as_deref().is_some_and(|name| name == LATIN_1 || name == "LATIN1");
        let is_by_line = !is_on("multiline")
            && (is_latin_1 || encoding.as_deref().is_none_or(|name| name == "UTF-8" || name == "UTF8"))
            && options.get("linesep").is_none_or(|end| end == "\n" || end == "\r\n");
        let kind = match table.format() {
            _ if options.contains_key("singlevariantcolumn") => return None,
            "csv" => Kind::Csv,
            "json" if is_by_line => Kind::Json,
            "text" if is_by_line => Kind::Plain,
            _ => return None,
        };
        let has_header = is_by_line && matches!(kind, Kind::Csv) && is_on("header");
        Some(Self {
            kind,
            is_latin_1: is_latin_1 && is_by_line,
            is_by_line,
            has_header,
            is_serde: false,
            options,
        })
    }

    fn of_serde(table: &Table) -> Option<Self> {
        let setting = |key| table.settings(key).last();
        let mut options = BTreeMap::new();
        let kind = match table.storage.serde.rsplit('.').next()? {
            "LazySimpleSerDe" if setting("serialization.last.column.takes.rest").is_none() => {
                // Hive takes a number for the code of a byte.
                let byte = |text: &str| {
                    text.parse::<i8>().map_or(text.chars().next(), |code| Some((code as u8).into()))
                };
                Kind::Delimited {
                    delimiter: byte(
                        setting("field.delim").or(setting("serialization.format")).unwrap_or("1"),
                    )?,
                    escape: setting("escape.delim").map(|text| byte(text).unwrap_or('\\')),
                    null: setting("serialization.null.format").unwrap_or("\\N").into(),
                }
            }
            "OpenCSVSerde" => {
                let own = [
                    ("sep", "separatorChar", ","),
                    ("quote", "quoteChar", "\""),
                    ("escape", "escapeChar", "\""),
                ];
                options.extend(
                    own.map(|(key, hives, default)| (key.into(), setting(hives).unwrap_or(default).into())),
                );
                options.extend(
                    [("quoteall", "true"), ("nullvalue", "\u{1}")]
                        .map(|(key, value)| (key.into(), value.into())),
                );
                Kind::Csv
            }
            "JsonSerDe" => Kind::Json,
            _ => return None,
        };
        let is_latin_1 =
            setting("serialization.encoding").is_some_and(|name| name.eq_ignore_ascii_case(LATIN_1));
        let is_plain = setting("textinputformat.record.delimiter").is_none()
            && (is_latin_1
                || setting("serialization.encoding").is_none_or(|name| name.eq_ignore_ascii_case("UTF-8")));
        is_plain.then_some(Self {
            kind,
            options,
            is_latin_1,
            is_by_line: true,
            has_header: false,
            is_serde: true,
        })
    }

    /// For a view: what follows its name, and its further options. Records that are not lines need CSV's own reader.
    pub fn reader(&self, table: &Table, keeps_returns: bool) -> (String, String) {
        if self.is_by_line {
            let end =
                if keeps_returns { Some("\n") } else { self.options.get("linesep").map(String::as_str) };
            return (
                "USING text".into(),
                end.map(|end| format!(", lineSep {}", quote::string(end))).unwrap_or_default(),
            );
        }
        let options = self.options.iter().filter(|(key, _)| {
            !["path", "mode", "enforceschema", "recursivefilelookup"].contains(&key.as_str())
        });
        let options =
            options.map(|(key, value)| format!(", {} {}", quote::string(key), quote::string(value)));
        (format!("({}) USING csv", texts(table)), options.collect())
    }

    /// A record of that view, as one line.
    pub fn line(&self) -> String {
        if self.is_by_line { "value".into() } else { self.to_csv("struct(*)") }
    }

    pub fn decode(&self, bytes: &str) -> String {
        if self.is_latin_1 {
            format!("decode({bytes}, '{LATIN_1}')")
        } else {
            format!("CAST({bytes} AS STRING)")
        }
    }

    pub fn encode(&self, text: String) -> String {
        if self.is_latin_1 { format!("CAST(encode({text}, '{LATIN_1}') AS STRING)") } else { text }
    }

    pub fn is_row(&self, text: &str) -> String {
        let comment =
            self.options.get("comment").filter(|mark| !mark.is_empty() && matches!(self.kind, Kind::Csv));
        let comment = comment.map(|mark| format!(" AND NOT startswith({text}, {})", quote::string(mark)));
        match self.kind {
            Kind::Csv | Kind::Json if !self.is_serde => {
                format!("(trim({text}) <> ''{})", comment.unwrap_or_default())
            }
            _ => "true".into(),
        }
    }

    /// The line that starts a file of new rows.
    pub fn header(&self, table: &Table) -> Option<String> {
        let names = quote::list(table.data_columns().map(|column| quote::string(&column.name)));
        self.has_header.then(|| self.encode(self.to_csv(&format!("struct({names})"))))
    }
}
