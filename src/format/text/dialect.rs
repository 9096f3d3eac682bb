//! Which text format a table has, and how its files are cut into lines.

use std::collections::BTreeMap;

use super::delimited::Delimiters;
use crate::table::{Table, is_redacted};

pub const LATIN_1: &str = "ISO-8859-1";

pub enum TextFormat {
    Csv,
    Json,
    Delimited(Delimiters),
    /// The line is the one column.
    Plain,
}

pub struct Dialect {
    pub format: TextFormat,
    /// Spark's reader options, with their keys in lower case. A Hive serde's properties are translated to these.
    pub options: BTreeMap<String, String>,
    /// The encoding of a line as Spark's reader gives it, in upper case. `None` for UTF-8.
    pub encoding: Option<String>,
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
        let format = match table.format() {
            _ if options.contains_key("singlevariantcolumn") => return None,
            "csv" => TextFormat::Csv,
            "json" => TextFormat::Json,
            "text" => TextFormat::Plain,
            _ => return None,
        };
        let encoding = options.get("encoding").or(options.get("charset")).and_then(|name| unless_utf_8(name));
        let mut dialect = Self { format, options, encoding, is_serde: false };
        // The text format gives a line's bytes whatever they are, and CSV's own reader has decoded its records.
        if matches!(dialect.format, TextFormat::Plain) || dialect.is_multi_line() {
            dialect.encoding = None;
        }
        Some(dialect)
    }

    fn of_serde(table: &Table) -> Option<Self> {
        let setting = |key| table.settings(key).last();
        let mut options = BTreeMap::new();
        let format = match table.storage.serde.rsplit('.').next()? {
            "LazySimpleSerDe" => TextFormat::Delimited(Delimiters::of(table)?),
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
                TextFormat::Csv
            }
            "JsonSerDe" => TextFormat::Json,
            _ => return None,
        };
        options.extend(setting("textinputformat.record.delimiter").map(|end| ("linesep".into(), end.into())));
        let encoding = setting("serialization.encoding").and_then(unless_utf_8);
        Some(Self { format, options, encoding, is_serde: true })
    }

    pub fn is_on(&self, option: &str) -> bool {
        self.options.get(option).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn is_latin_1(&self) -> bool {
        self.encoding.as_deref() == Some(LATIN_1)
    }

    /// A record may have several lines, so only CSV's own reader can find it.
    pub fn is_multi_line(&self) -> bool {
        matches!(self.format, TextFormat::Csv) && self.is_on("multiline")
    }

    pub fn has_header(&self) -> bool {
        matches!(self.format, TextFormat::Csv) && self.is_on("header")
    }

    /// What starts a line that is a comment.
    pub fn comment(&self) -> Option<&String> {
        self.options.get("comment").filter(|mark| !mark.is_empty() && matches!(self.format, TextFormat::Csv))
    }
}

fn unless_utf_8(encoding: &str) -> Option<String> {
    match encoding.to_uppercase().as_str() {
        "UTF-8" | "UTF8" => None,
        "LATIN1" => Some(LATIN_1.into()),
        other => Some(other.into()),
    }
}
