//! What the text of one value can hold that is gone once it is written anew from what Spark read.
//!
//! Each function gives SQL for words that follow "the file has", or for NULL if nothing is lost.

use super::delimited::Delimited;
use super::dialect::DialectSql;
use super::expression::{bind, first_of, matches, when};
use super::json;
use crate::format::text::TextFormat;
use crate::sql::quote;
use crate::table::Type;

const MALFORMED: &str = "a malformed value";
const DIGITS: &str = "more digits than its type holds";

/// A column, or a part of one.
pub(super) struct ColumnPart<'a> {
    dialect: &'a DialectSql,
    ty: &'a Type,
    /// As in `box.size`.
    path: String,
    depth: usize,
}

impl<'a> ColumnPart<'a> {
    pub fn of(dialect: &'a DialectSql, name: &str, ty: &'a Type) -> Self {
        Self { dialect, ty, path: name.into(), depth: 0 }
    }

    pub fn has(&self, test: &str, what: &str) -> String {
        when(test, &quote::string(&format!("{what} in the column {}", self.path)))
    }

    /// For the `text` of a field of CSV or delimited text, and the `value` that is read from it.
    pub fn in_field(&self, text: &str, value: &str) -> Option<String> {
        if self.ty.is_text() || self.ty.is_variant() || self.ty.family() == "binary" {
            return self.in_atom(text);
        }
        let is_malformed = format!("{text} <> '' AND {value} IS NULL");
        let comma = matches!(self.ty.family(), "float" | "double" | "decimal").then(|| {
            self.has(
                &format!("{is_malformed} AND {}", matches(text, r"^\s*[+-]?[\d.]*,\d+\s*\z")),
                "a decimal comma, which only a CSV table's DECIMAL reads, by the option locale,",
            )
        });
        first_of(comma.into_iter().chain([self.has(&is_malformed, MALFORMED)]).chain(self.in_atom(text)))
    }

    /// For the `text` of a value of delimited text, whose parts have the separator of this `level` between them.
    pub fn in_delimited(&self, delimited: &Delimited<'_>, text: &str, level: usize) -> Option<String> {
        let split = |text: &str, level: usize, most| {
            Some(delimited.split(text, *delimited.syntax.separators.get(level)?, most))
        };
        let item = self.variable("item");
        let parts = self.variable("parts");
        let inside = |part: Self, text: String, level| {
            let name = part.variable("text");
            Some(bind(&name, &text, &part.in_delimited(delimited, &name, level)?))
        };
        match self.ty {
            Type::Atom(_) => self.in_field(text, &delimited.value(text, self.ty)),
            Type::Array(element) => {
                let found = inside(self.part(element), delimited.unless_null(&item), level + 1)?;
                Some(in_each(&split(text, level, None)?, &item, &found))
            }
            Type::Map(key, value) => {
                let entries = self.variable("entries");
                let keys = format!("transform({entries}, {item} -> {item}[0])");
                let has_no_key = format!("{} IS NULL", delimited.value(&delimited.part(&item, 0), key));
                let found = [
                    inside(self.part(key), delimited.part(&item, 0), level + 2),
                    Some(self.has(
                        &format!("concat_ws('', {item}) <> '' AND {has_no_key}"),
                        "an entry without a key",
                    )),
                    inside(self.part(value), delimited.part(&item, 1), level + 2),
                ];
                let found = in_each(&entries, &item, &first_of(found.into_iter().flatten())?);
                Some(bind(
                    &entries,
                    &format!(
                        "transform({}, {item} -> {})",
                        split(text, level, None)?,
                        split(&item, level + 1, Some(2))?
                    ),
                    &first_of([self.has(&has_repeats(&keys), "a repeated key"), found])?,
                ))
            }
            Type::Struct(fields) => {
                let has_surplus =
                    format!("concat_ws('', slice({parts}, {}, size({parts}))) <> ''", fields.len() + 1);
                let found = fields.iter().enumerate().filter_map(|(index, field)| {
                    inside(self.field(&field.name, &field.ty), delimited.part(&parts, index), level + 1)
                });
                let surplus = self.has(&has_surplus, "more fields than its type declares");
                Some(bind(&parts, &split(text, level, None)?, &first_of(found.chain([surplus]))?))
            }
        }
    }

    /// For the `text` of a whole JSON value: whether Spark reads all of it as its type.
    pub fn malformed_json(&self, text: &str) -> String {
        let parsed = self.dialect.parse_json(
            &format!("concat('{{\"v\":', {text}, '}}')"),
            &format!("v {}", self.ty.sql(self.dialect.type_names)),
        );
        self.has(&format!("{parsed}.__sdp_malformed IS NOT NULL"), MALFORMED)
    }

    /// For the `text` of a JSON value that is not malformed.
    pub fn in_json(&self, text: &str) -> Option<String> {
        let item = self.variable("item");
        let value_of_item = |part: Self, text: String| {
            let name = part.variable("text");
            Some(bind(&name, &text, &part.in_json(&name)?))
        };
        match self.ty {
            Type::Atom(_) if self.ty.is_text() => {
                let is_no_string = format!("NOT {}", matches(text, r#"^(["']|null\z)"#));
                let other =
                    self.has(&is_no_string, "a number, object or other value that would become a string");
                first_of([other].into_iter().chain(self.in_atom(&json::unquoted(text))))
            }
            Type::Atom(_) => self.in_atom(&json::unquoted(text)),
            Type::Array(element) => {
                let found = value_of_item(self.part(element), format!(r"btrim({item}, ' \t\r')"))?;
                Some(in_each(&json::parts(text), &item, &found))
            }
            Type::Map(_, value) => Some(self.with_members(text, |members| {
                let found = value_of_item(self.part(value), item.clone());
                let found = found.map(|found| in_each(&format!("{members}.value"), &item, &found));
                found
                    .into_iter()
                    .chain([self.has(&has_repeats(&format!("{members}.key")), "a repeated key")])
                    .collect()
            })),
            Type::Struct(fields) => Some(self.with_members(text, |members| {
                let names = fields.iter().map(|field| field.name.as_str());
                let found = fields.iter().filter_map(|field| {
                    value_of_item(
                        self.field(&field.name, &field.ty),
                        member(self.dialect, members, &field.name),
                    )
                });
                other_keys(self.dialect, members, names, &format!("{}.", self.path))
                    .into_iter()
                    .chain(found)
                    .collect()
            })),
        }
    }

    /// [`Self::in_json`] for the arrays and maps in `text`. An edit writes those whole, and an object key by key.
    pub fn in_json_collections(&self, text: &str) -> Option<String> {
        let Type::Struct(fields) = self.ty else {
            let found = self.in_json(text).into_iter();
            return first_of([self.malformed_json(text)].into_iter().chain(found))
                .filter(|_| !matches!(self.ty, Type::Atom(_)));
        };
        let members = self.variable("members");
        let found = first_of(fields.iter().filter_map(|field| {
            let part = self.field(&field.name, &field.ty);
            let name = part.variable("text");
            Some(bind(&name, &member(self.dialect, &members, &field.name), &part.in_json_collections(&name)?))
        }))?;
        Some(bind(&members, &json_members(self.dialect, text), &found))
    }

    /// `found` gives at least one finding for the [`json_members`] of `text`.
    fn with_members(&self, text: &str, found: impl Fn(&str) -> Vec<String>) -> String {
        let members = self.variable("members");
        bind(&members, &json_members(self.dialect, text), &first_of(found(&members)).unwrap_or_default())
    }

    /// For `text` that can be read as the type.
    fn in_atom(&self, text: &str) -> Option<String> {
        let has = |pattern: &str, what| self.has(&matches(text, pattern), what);
        let leading_zero = || has(r"^\s*[+-]?0\d", "a number with a leading zero");
        let more_digits =
            |most: usize| has(&format!(r"^\s*[+-]?[0.]*+[1-9](?:\.?\d){{{}}}[0.]*+[1-9]", most - 1), DIGITS);
        first_of(match self.ty.family() {
            "tinyint" | "smallint" | "int" | "bigint" => vec![leading_zero()],
            "decimal" => [leading_zero()].into_iter().chain(self.in_decimal(text)).collect(),
            "float" => vec![leading_zero(), more_digits(9)],
            "double" => vec![leading_zero(), more_digits(17)],
            "timestamp" | "timestamp_ntz" => vec![has(r"\.\d{6}0*+[1-9]", "nanoseconds")],
            "date" => vec![has(r"\d[ T][0:.]*+[1-9]", "a time of day")],
            _ => Vec::from_iter(self.ty.max_length().filter(|_| self.dialect.is_serde).map(|most| {
                self.has(&format!("length(rtrim({text})) > {most}"), "a value that is too long")
            })),
        })
    }

    fn in_decimal(&self, text: &str) -> [String; 2] {
        let ty = self.ty.spelled();
        let scale = ty.split([',', ')']).nth(1).unwrap_or("0");
        let with_point =
            match self.dialect.has_decimal_comma().filter(|_| matches!(self.dialect.format, TextFormat::Csv))
            {
                Some(has_comma) => format!("IF({has_comma}, translate({text}, ',.', '.'), {text})"),
                None => text.into(),
            };
        // Spark drops every comma as if it stood between thousands, and so reads 1,50 as 150.
        let is_grouped = matches(&with_point, r"^\s*[+-]?[1-9]\d{0,2}(?:,\d{3})++(?![\d,])[^,]*+\z");
        let exact = format!("try_cast(replace({with_point}, ',') AS decimal(38, 18))");
        let is_cut = format!(
            "IF({}, {exact} <> round({exact}, {scale}), {})",
            matches(&with_point, "[eE]"),
            matches(&with_point, &format!(r"\.\d{{{scale}}}0*+[1-9]"))
        );
        [
            self.has(
                &format!("contains({with_point}, ',') AND NOT {is_grouped}"),
                "a decimal comma, which is misread unless the table has an option such as locale 'de-DE',",
            ),
            self.has(&is_cut, DIGITS),
        ]
    }

    fn part(&self, ty: &'a Type) -> Self {
        Self { dialect: self.dialect, ty, path: self.path.clone(), depth: self.depth + 1 }
    }

    fn field(&self, name: &str, ty: &'a Type) -> Self {
        Self { path: format!("{}.{name}", self.path), ..self.part(ty) }
    }

    fn variable(&self, name: &str) -> String {
        format!("__sdp_{name}{}", self.depth)
    }
}

/// An array of the `key` and the text of the `value` of each member of the JSON object in `text`.
pub(super) fn json_members(dialect: &DialectSql, text: &str) -> String {
    format!(
        "transform({}, __sdp_member -> named_struct('key', {}, 'value', {}))",
        json::parts(text),
        dialect.key("__sdp_member"),
        json::value("__sdp_member")
    )
}

/// The text of the value that has this `name` among [`json_members`].
pub(super) fn member(dialect: &DialectSql, members: &str, name: &str) -> String {
    let position = format!("int(array_position({members}.key, {}))", dialect.key_of_column(name));
    format!("try_element_at({members}.value, nullif({position}, 0))")
}

/// For [`json_members`]: a key that is repeated, or that has a value and is none of `names`.
pub(super) fn other_keys<'n>(
    dialect: &DialectSql,
    members: &str,
    names: impl Iterator<Item = &'n str>,
    prefix: &str,
) -> [String; 2] {
    let names = quote::list(names.map(|name| dialect.key_of_column(name)));
    let first = |test: &str, what: &str| {
        let words = quote::string(&format!("{what}: {prefix}"));
        format!(
            "concat({words}, left(array_min(filter({members}, (__sdp_it, __sdp_at) -> {test}).key), 200))"
        )
    };
    [
        first(
            &format!("__sdp_it.value <> 'null' AND NOT array_contains(array({names}), __sdp_it.key)"),
            "a key that the table does not declare",
        ),
        first(&format!("array_position({members}.key, __sdp_it.key) <= __sdp_at"), "a repeated key"),
    ]
}

fn in_each(array: &str, item: &str, found: &str) -> String {
    format!("array_min(transform({array}, {item} -> {found}))")
}

fn has_repeats(array: &str) -> String {
    format!("size(array_distinct({array})) < size({array})")
}
