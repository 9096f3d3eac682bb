//! The SQL that reads a text file as lines, decodes a line, and passes the table's options to Spark's parsers.

use std::collections::BTreeMap;
use std::ops::Deref;

use super::expression::matches;
use crate::format::text::{Dialect, LATIN_1, TextFormat};
use crate::sql::quote;
use crate::table::{Table, TypeNames};

/// The options that are not passed to `from_csv` and its kin, since they concern whole files or malformed records.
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

/// Spark's CSV reader needs a schema. It is given this many fields past the table's last column, and fails on more.
const SURPLUS_FIELDS: usize = 64;

/// Makes the SQL expressions for the lines of one [`Dialect`].
pub(super) struct DialectSql {
    pub dialect: Dialect,
    pub type_names: TypeNames,
}

impl Deref for DialectSql {
    type Target = Dialect;

    fn deref(&self) -> &Dialect {
        &self.dialect
    }
}

impl DialectSql {
    /// Each record is one line that ends in a line feed, in an encoding whose bytes SQL can keep.
    pub fn can_be_copied(&self) -> bool {
        !self.is_multi_line()
            && (self.encoding.is_none() || self.is_latin_1())
            && self.options.get("linesep").is_none_or(|end| end == "\n" || end == "\r\n")
    }

    /// If the table has a `locale`: whether that has a decimal comma.
    pub fn has_decimal_comma(&self) -> Option<String> {
        let locale = quote::string(self.options.get("locale")?);
        Some(format!("(from_csv('1,5', 'v decimal(3, 1)', map('sep', ';', 'locale', {locale})).v <=> 1.5)"))
    }

    /// For a view: what follows its name, and its further options. The view gives headers and comments too.
    pub fn reader(&self, table: &Table, keeps_returns: bool) -> (String, String) {
        let option =
            |(key, value): (&String, &String)| format!(", {} {}", quote::string(key), quote::string(value));
        if self.is_multi_line() {
            let left_out =
                ["path", "mode", "enforceschema", "recursivefilelookup", "header", "comment", "maxcolumns"];
            let options = self.options.iter().filter(|(key, _)| !left_out.contains(&key.as_str()));
            let count = table.data_columns().count() + SURPLUS_FIELDS;
            let options = options.map(option).chain([format!(", maxColumns '{count}'")]);
            return (format!("({}) USING csv", string_schema(count)), options.collect());
        }
        let options = match self.options.get("linesep") {
            _ if keeps_returns => format!(", lineSep {}", quote::string("\n")),
            Some(end) => {
                let encoding = self.encoding.as_deref().unwrap_or("UTF-8");
                format!(", lineSep {}, encoding {}", quote::string(end), quote::string(encoding))
            }
            None => String::new(),
        };
        ("USING text".into(), options)
    }

    /// A record of the view that [`Self::reader`] defines, as one line.
    pub fn line(&self) -> String {
        if self.is_multi_line() { self.to_csv("struct(*)") } else { "value".into() }
    }

    pub fn decode(&self, bytes: &str) -> String {
        match &self.encoding {
            Some(encoding) => format!("decode({bytes}, {})", quote::string(encoding)),
            None => format!("CAST({bytes} AS STRING)"),
        }
    }

    pub fn encode(&self, text: String) -> String {
        match &self.encoding {
            Some(encoding) => format!("CAST(encode({text}, {}) AS STRING)", quote::string(encoding)),
            None => text,
        }
    }

    /// A string with a character for each byte of `text`. A regular expression would replace bytes that are not
    /// valid, and leaves these as they are.
    pub fn bytes_of(&self, text: &str) -> String {
        if self.is_latin_1() { text.into() } else { format!("decode(CAST({text} AS BINARY), '{LATIN_1}')") }
    }

    /// The reverse of [`Self::bytes_of`].
    pub fn text_of(&self, bytes: &str) -> String {
        if self.is_latin_1() { bytes.into() } else { format!("CAST(encode({bytes}, '{LATIN_1}') AS STRING)") }
    }

    /// Spark's readers skip comments, and lines that hold only spaces and control characters.
    pub fn is_row(&self, text: &str) -> String {
        let comment =
            self.comment().map(|mark| format!(" AND NOT startswith({text}, {})", quote::string(mark)));
        match self.format {
            TextFormat::Csv if !self.is_serde => {
                format!("({}{})", matches(text, r"[^\x00-\x20]"), comment.unwrap_or_default())
            }
            TextFormat::Json if !self.is_serde => format!("({})", matches(text, r"[^ \t\r]")),
            _ => "true".into(),
        }
    }

    /// The line that starts a file of new rows.
    pub fn header(&self, table: &Table) -> Option<String> {
        let names = quote::list(table.data_columns().map(|column| quote::string(&column.name)));
        self.has_header().then(|| self.encode(self.to_csv(&format!("struct({names})"))))
    }

    pub fn to_csv(&self, row: &str) -> String {
        let untrimmed = [("ignoreleadingwhitespace", "false"), ("ignoretrailingwhitespace", "false")];
        format!("to_csv({row}, {})", self.options(&untrimmed))
    }

    pub fn call(&self, function: &str, text: &str, schema: &str, more: &[(&str, &str)]) -> String {
        format!("{function}({text}, {}, {})", quote::string(schema), self.options(more))
    }

    pub fn options(&self, more: &[(&str, &str)]) -> String {
        let own = self.options.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let own = own.filter(|(key, _)| !NOT_FOR_ONE_LINE.contains(key));
        let all: BTreeMap<_, _> = own.chain([("mode", "PERMISSIVE")]).chain(more.iter().copied()).collect();
        format!(
            "map({})",
            quote::list(all.into_iter().flat_map(|(key, value)| [key, value].map(quote::string)))
        )
    }
}

/// A schema that reads the first `count` fields of a CSV line as text.
pub(super) fn string_schema(count: usize) -> String {
    quote::list((0..count).map(|index| format!("c{index} string")))
}
