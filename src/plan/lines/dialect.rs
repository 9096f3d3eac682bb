//! The SQL that takes one line of a text format apart, and puts one together.

use std::collections::BTreeMap;

use crate::sql::quote;
use crate::table::{Column, Table, is_redacted};

/// How many fields past a CSV table's last column are looked at.
pub(super) const SURPLUS_FIELDS: usize = 8;
const LATIN_1: &str = "ISO-8859-1";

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
    options: BTreeMap<String, String>,
    pub is_latin_1: bool,
    /// Each record is one line, which ends in a line feed.
    pub is_by_line: bool,
    pub has_header: bool,
    /// Unlike Spark's readers, a Hive serde makes a row of an empty line.
    pub is_serde: bool,
}

/// For an updated row: its old text, and whether a column of some name gets a new value.
type Update<'a> = (&'a str, &'a dyn Fn(&str) -> bool);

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

    fn encode(&self, text: String) -> String {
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

    /// What [`Self::value`] takes the columns from.
    pub fn parse(&self, table: &Table, text: &str) -> String {
        let columns = table.data_columns().enumerate();
        match self.kind {
            Kind::Csv => self.call(
                "from_csv",
                text,
                &quote::list(columns.map(|(index, it)| format!("c{index} {}", it.ty.sql()))),
                &[],
            ),
            Kind::Json => {
                let columns =
                    quote::list(columns.map(|(_, it)| format!("{} {}", quote::name(&it.name), it.ty.sql())));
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
            Kind::Json => {
                return self.encode(format!(
                    "to_json(struct({}), {})",
                    quote::list(names()),
                    self.options(&[])
                ));
            }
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

    fn to_csv(&self, row: &str) -> String {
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
fn texts(table: &Table) -> String {
    quote::list((0..table.data_columns().count() + SURPLUS_FIELDS).map(|index| format!("c{index} string")))
}

/// A regular expression for just this character.
fn literal(character: char) -> String {
    format!("\\x{{{:X}}}", u32::from(character))
}

fn replace(text: &str, pattern: &str, replacement: &str) -> String {
    format!("regexp_replace({text}, {}, {})", quote::string(pattern), quote::string(replacement))
}
