//! Where the fields of a CSV line start and end, so that one can be replaced and the others keep their bytes.
//!
//! The patterns are for [`DialectSql::bytes_of`] a line.

use super::dialect::DialectSql;
use super::expression::{Assigned, bind, extract_all, literal, matches};
use crate::format::text::CsvSyntax;
use crate::sql::quote;
use crate::table::{Column, Table};

pub(super) struct Csv<'a> {
    dialect: &'a DialectSql,
    syntax: CsvSyntax,
}

impl<'a> Csv<'a> {
    pub fn of(dialect: &'a DialectSql) -> Self {
        Self { dialect, syntax: CsvSyntax::of(dialect) }
    }

    /// The `text` of a line with new values in the `assigned` columns, each given by its index.
    pub fn edit(&self, table: &Table, text: &str, assigned: &[(usize, Assigned)]) -> String {
        let dialect = self.dialect;
        let count = assigned.iter().map(|(index, _)| index + 1).max().unwrap_or(0);
        let print = |value: &str| dialect.bytes_of(&dialect.to_csv(&format!("named_struct('v', {value})")));
        let field = |(index, column): (usize, &Column)| {
            let old = format!(
                "coalesce(try_element_at(__sdp_parts, {}), {}, '')",
                index + 1,
                print("string(NULL)")
            );
            match assigned.iter().find(|(at, _)| *at == index) {
                Some((_, value)) => {
                    format!(
                        "IF({}, coalesce({}, ''), {old})",
                        value.changes(),
                        print(&self.printable(column))
                    )
                }
                None => old,
            }
        };
        let line = format!(
            "concat_ws({}, {}, slice(__sdp_parts, {}, size(__sdp_parts)))",
            dialect.bytes_of(&quote::string(&self.syntax.separator)),
            quote::list(table.data_columns().enumerate().take(count).map(field)),
            count + 1
        );
        dialect.text_of(&bind("__sdp_parts", &self.parts(text), &line))
    }

    /// What to write for `column`. Spark reads a DECIMAL by the option `locale`, and always writes a point.
    pub fn printable(&self, column: &Column) -> String {
        let name = quote::name(&column.name);
        match self.dialect.has_decimal_comma().filter(|_| column.ty.family() == "decimal") {
            Some(has_comma) => format!("replace(CAST({name} AS STRING), '.', IF({has_comma}, ',', '.'))"),
            None => name,
        }
    }

    /// The bytes of each field of `text`, with its quotes.
    pub fn parts(&self, text: &str) -> String {
        let line =
            self.dialect.bytes_of(&format!("concat({}, {text})", quote::string(&self.syntax.separator)));
        extract_all(&line, &format!(r"(?s)\G{}((?:{})?+{})", self.between(), self.quoted(true), self.rest()))
    }

    /// Whether a field after the first `count` of `text` is neither empty nor the table's word for NULL.
    pub fn has_text_after(&self, text: &str, count: usize) -> String {
        let quote = self.pattern(&self.syntax.quote.to_string());
        let null = self.pattern(self.dialect.options.get("nullvalue").map_or("", String::as_str));
        let is_empty = matches("__sdp_part", &format!(r"^({quote}|)(?:{null})?\1\z"));
        format!(
            "exists(slice({}, {}, {}), __sdp_part -> NOT {is_empty})",
            self.parts(text),
            count + 1,
            1 << 30
        )
    }

    /// Whether a field among `bytes` starts with a quote, and does not end where Spark takes that quote to close.
    pub fn is_misquoted(&self, bytes: &str) -> String {
        self.has_stray_quote(bytes, self.dialect.is_serde)
    }

    /// Whether one of the first `count` fields of `text` has quotes that leave in doubt where it ends.
    pub fn may_be_shifted(&self, text: &str, count: usize) -> String {
        let is_in_doubt = self.has_stray_quote("__sdp_part", true);
        format!("exists(slice({}, 1, {count}), __sdp_part -> {is_in_doubt})", self.parts(text))
    }

    fn has_stray_quote(&self, bytes: &str, allows_doubling: bool) -> String {
        let field = format!("(?:{} *+|(?!{}){})", self.quoted(allows_doubling), self.opening(), self.rest());
        format!("NOT {}", matches(bytes, &format!(r"(?s)^{field}(?:{}{field})*+\z", self.between())))
    }

    /// Whether `value`, as Spark's reader gave it, looks like a field whose doubled quotes it did not understand.
    pub fn has_doubled_quotes(&self, value: &str) -> Option<String> {
        let quote = literal(self.syntax.quote);
        (self.syntax.escape != self.syntax.quote)
            .then(|| matches(value, &format!(r"(?s)^{quote}.*{quote}{{2}}|{quote}{{2}}\z")))
    }

    /// Whether `bytes` end inside a quoted field, also for a reader that knows no escape.
    pub fn ends_in_quotes(&self, bytes: &str) -> String {
        let quoted = self.quoted(true);
        let opening = self.opening();
        let closed = format!("(?:{quoted}|(?!{opening})){}{}", self.rest(), self.between());
        let quote = self.pattern(&self.syntax.quote.to_string());
        format!(
            "{} AND NOT {}",
            matches(bytes, &format!("(?s)^(?:{closed})*+(?!{quoted}){opening}")),
            matches(bytes, &format!(r"^(?:[^{quote}]++|{quote}[^{quote}]*+{quote})*+\z"))
        )
    }

    /// Whether `bytes` that start inside a quoted field end outside of one.
    pub fn leaves_quotes(&self, bytes: &str) -> String {
        let [quote, escape] = [self.syntax.quote, self.syntax.escape].map(|it| self.pattern(&it.to_string()));
        let escaped =
            if self.syntax.escape == self.syntax.quote { String::new() } else { format!("{escape}.|") };
        let others = format!("(?:{escaped}(?!{quote}).)*+");
        matches(bytes, &format!(r"(?s)^{others}{quote}(?:{others}{quote}{others}{quote})*+{others}\z"))
    }

    /// Whether `bytes` have an escape character that escapes nothing, which Hive's serde drops.
    pub fn has_stray_escape(&self, bytes: &str) -> String {
        let quote = literal(self.syntax.quote);
        let escape = literal(self.syntax.escape);
        matches(bytes, &format!("^(?:[^{escape}]++|{escape}[{escape}{quote}])*+{escape}"))
    }

    /// What stands between two fields.
    fn between(&self) -> String {
        self.pattern(&self.syntax.separator)
    }

    /// Up to the next separator.
    fn rest(&self) -> String {
        format!("(?:(?!{}).)*+", self.between())
    }

    fn opening(&self) -> String {
        let skips_spaces = self.dialect.is_serde || self.dialect.is_on("ignoreleadingwhitespace");
        let spaces = if skips_spaces { format!(r"(?:(?!{})\s)*+", self.between()) } else { String::new() };
        spaces + &self.pattern(&self.syntax.quote.to_string())
    }

    /// From an opening quote to its partner. Most programs take a doubled quote for one, whatever the escape is.
    fn quoted(&self, allows_doubling: bool) -> String {
        let [quote, escape] = [self.syntax.quote, self.syntax.escape].map(|it| self.pattern(&it.to_string()));
        let mut choices = Vec::new();
        choices.extend((self.syntax.escape != self.syntax.quote).then(|| format!("{escape}.")));
        choices.extend((allows_doubling || self.syntax.escape == self.syntax.quote).then(|| quote.repeat(2)));
        format!("{}(?:{}|(?!{quote}).)*+{quote}", self.opening(), choices.join("|"))
    }

    /// A pattern that matches exactly the bytes of `text`.
    fn pattern(&self, text: &str) -> String {
        match self.dialect.is_latin_1() {
            true => text.chars().map(literal).collect(),
            false => text.bytes().map(|byte| literal(byte.into())).collect(),
        }
    }
}
