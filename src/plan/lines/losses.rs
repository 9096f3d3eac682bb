//! Finds the lines that hold more than the values which are read from them.

use super::Lines;
use super::dialect::Kind;
use super::fields::SURPLUS_FIELDS;
use crate::plan::form::Loss;
use crate::plan::rows::abridged;
use crate::plan::{Changes, Counts, Row};
use crate::sql::quote;
use crate::table::{Column, Table, Type};

/// Which of the lines that stay are written anew from their values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rewritten {
    /// Those of updated rows. Their other fields keep their text, except in JSON.
    Updated,
    All,
}

/// A test, and the SQL of what a line has if it passes.
type Finding = (String, String);

impl Lines<'_> {
    /// The query for [`read_loss`] and [`agrees_with`], unless nothing can be lost.
    /// `outcomes` has the `__sdp_effect` of `statement` on each line, and its `__sdp_origin`.
    pub fn loss_query(&self, outcomes: &str, rewritten: Rewritten, statement: &Changes) -> Option<String> {
        let (table, dialect, text) = (self.table, &self.dialect, self.text());
        let keeps_fields = rewritten == Rewritten::Updated && !matches!(dialect.kind, Kind::Json);
        let mut findings = Vec::new();
        for (index, column) in table.data_columns().enumerate() {
            let applies = match statement.replaces(&column.name) {
                true if rewritten == Rewritten::Updated => continue,
                true => "__sdp_effect = 'keep' AND ",
                false => "",
            };
            let found = self.in_column(index, column, keeps_fields && !statement.updates(&column.name));
            findings.extend(found.into_iter().map(|(test, what)| (format!("{applies}{test}"), what)));
        }
        if !(keeps_fields && matches!(dialect.kind, Kind::Delimited { .. })) {
            findings.extend(self.in_line());
        }
        let cases: String =
            findings.iter().map(|(test, what)| format!("\n  WHEN {test} THEN {what}")).collect();
        let effects = if rewritten == Rewritten::All { "'keep', 'update', 'delete'" } else { "'update'" };
        (!cases.is_empty()).then(|| format!(
            "SELECT min(__sdp_loss), min_by(__sdp_origin.file, __sdp_loss), count_if(__sdp_effect = 'update'), count_if(__sdp_effect = 'delete')\n\
             FROM (SELECT __sdp_effect, __sdp_origin, CASE WHEN __sdp_effect = 'delete' THEN NULL{cases}\nEND AS __sdp_loss\n\
             FROM (SELECT *, {} AS __sdp_fields, {} AS __sdp_row FROM (SELECT *, {text} AS __sdp_text\n\
             FROM (SELECT __sdp_effect, __sdp_origin, __sdp_origin.line AS __sdp_line FROM (\n{outcomes}\n) WHERE __sdp_effect IN ({effects})))))",
            dialect.split(table, "__sdp_text"),
            dialect.parse(table, "__sdp_text")
        ))
    }

    /// The outcomes of a statement of which only this is known: it may write any of `all` lines anew.
    pub fn any_outcomes(all: &str, rewritten: Rewritten) -> String {
        let effect = if rewritten == Rewritten::All { "keep" } else { "update" };
        format!("SELECT '{effect}' AS __sdp_effect, __sdp_origin FROM (\n{all}\n) WHERE __sdp_is_row")
    }

    fn in_column(&self, index: usize, column: &Column, keeps_fields: bool) -> Vec<Finding> {
        let (dialect, ty) = (&self.dialect, &column.ty);
        let (field, value) =
            (dialect.field("__sdp_fields", index, column), dialect.value("__sdp_row", index, column));
        let what = |what: &str| quote::string(&format!("{what} in the column {}", column.name));
        let mut findings = Vec::new();
        if let Some(is_invalid) = self.has_invalid_bytes() {
            findings.push((format!("{is_invalid} AND contains({field}, '\\uFFFD')"), what(INVALID_BYTES)));
        }
        let is_json = matches!(dialect.kind, Kind::Json);
        let is_parsed = is_json || (matches!(ty, Type::Atom(_)) && ty.family() != "binary");
        if keeps_fields || !is_parsed || ty.is_variant() {
            return findings;
        }
        if !ty.is_text() {
            findings.push((format!("{field} <> '' AND {value} IS NULL"), what("a malformed value")));
        }
        let matching = |pattern: &str| format!("{field} RLIKE {}", quote::string(pattern));
        let more_decimals = |scale: &str| format!(r"\.\d{{{scale}}}\d*[1-9]");
        // Spark reads a JSON number as a double before it gives its text, so that is looked for in the line.
        let number = |pattern: &str| match is_json {
            true => {
                let key = column.name.replace(r"\E", "");
                format!("__sdp_text RLIKE {}", quote::string(&format!(r#""\Q{key}\E"\s*:\s*"?-?{pattern}"#)))
            }
            false => matching(&format!(r"^\s*[+-]?{pattern}")),
        };
        let more_digits =
            |most: usize| number(&format!(r"(0*\.)?0*[1-9](\.?\d){{{}}}(\.?0)*\.?[1-9]", most - 1));
        const DIGITS: &str = "more digits than its type holds";
        let leading_zero = (matching(r"^\s*[+-]?0\d"), "a number with a leading zero");
        let tests = match ty.family() {
            "tinyint" | "smallint" | "int" | "bigint" => vec![leading_zero],
            "decimal" => {
                let decimals = more_decimals(ty.sql().split([',', ')']).nth(1).unwrap_or("0"));
                vec![leading_zero, (number(&format!(r"\d*{decimals}(?!\d*[eE]\+?\d)")), DIGITS)]
            }
            "float" => vec![leading_zero, (more_digits(9), DIGITS)],
            "double" => vec![leading_zero, (more_digits(17), DIGITS)],
            "timestamp" | "timestamp_ntz" => vec![(matching(&more_decimals("6")), "nanoseconds")],
            "date" => vec![(matching(r"\d[ T][0:.]*[1-9]"), "a time of day")],
            _ => match ty.max_length().filter(|_| dialect.is_serde) {
                Some(most) => vec![(format!("length(rtrim({field})) > {most}"), "a value that is too long")],
                None => Vec::new(),
            },
        };
        findings.extend(tests.into_iter().map(|(test, found)| (test, what(found))));
        if let Some(key) = self.undeclared_key(&field, ty, 0).filter(|_| is_json) {
            findings
                .push(undeclared(&format!("concat({}, {key})", quote::string(&format!("{}.", column.name)))));
        }
        findings
    }

    fn in_line(&self) -> Vec<Finding> {
        let (table, what) = (self.table, |text| quote::string(text));
        let count = table.data_columns().count();
        let surplus = |test| vec![(test, what("a line with more fields than the table has columns"))];
        match &self.dialect.kind {
            Kind::Csv => {
                let fields = (count..count + SURPLUS_FIELDS).map(|index| format!("__sdp_fields.c{index}"));
                surplus(format!("concat_ws('', {}) <> ''", quote::list(fields)))
            }
            Kind::Delimited { delimiter, null, .. } => {
                let (rest, delimiter) =
                    (format!("try_element_at(__sdp_fields, {})", count + 1), delimiter.to_string());
                surplus(format!("replace(replace({rest}, {}), {}) <> ''", what(null), what(&delimiter)))
            }
            Kind::Json => vec![
                ("__sdp_fields IS NULL".into(), what("a malformed line")),
                undeclared(&self.other_key("__sdp_fields", table.columns.iter().map(|column| &column.name))),
                (
                    "__sdp_effect = 'keep' AND __sdp_row.__sdp_malformed IS NOT NULL".into(),
                    what("a malformed line"),
                ),
            ],
            Kind::Plain => Vec::new(),
        }
    }

    /// `None` if the format keeps any bytes.
    fn has_invalid_bytes(&self) -> Option<&'static str> {
        match self.dialect.kind {
            _ if self.dialect.is_latin_1 => None,
            Kind::Delimited { .. } | Kind::Plain => None,
            // The table's reader has replaced them already.
            _ if !self.dialect.is_by_line => Some("true"),
            // A regular expression replaces them, in every version of Spark.
            _ => Some("regexp_replace(__sdp_text, '^', '') <> __sdp_text"),
        }
    }

    /// The first key somewhere in the JSON `text` that `ty` has no field for. `None` if `ty` takes every key.
    fn undeclared_key(&self, text: &str, ty: &Type, depth: usize) -> Option<String> {
        let (item, read) =
            (format!("__sdp_e{depth}"), |schema| self.dialect.call("from_json", text, schema, &[]));
        let in_each = |array: String, ty| {
            Some(format!(
                "array_min(transform({array}, {item} -> {}))",
                self.undeclared_key(&item, ty, depth + 1)?
            ))
        };
        match ty {
            Type::Atom(_) => None,
            Type::Array(element) => in_each(read("array<string>"), element),
            Type::Map(_, value) => in_each(format!("map_values({})", read("map<string, string>")), value),
            Type::Struct(fields) => {
                let inner = fields.iter().filter_map(|field| {
                    let text = format!("try_element_at({item}, {})", quote::string(&field.name));
                    self.undeclared_key(&text, &field.ty, depth + 1)
                });
                let keys =
                    [self.other_key(&item, fields.iter().map(|field| &field.name))].into_iter().chain(inner);
                Some(format!(
                    "transform(array({}), {item} -> coalesce({}))[0]",
                    read("map<string, string>"),
                    quote::list(keys)
                ))
            }
        }
    }

    /// A key of `map` that has a value, and is none of `names`. Hive's serde ignores case, and Spark's reader does not.
    fn other_key<'n>(&self, map: &str, names: impl Iterator<Item = &'n String>) -> String {
        let fold = |text: String| if self.dialect.is_serde { format!("lower({text})") } else { text };
        format!(
            "array_min(map_keys(map_filter({map}, (__sdp_key, __sdp_value) -> __sdp_value IS NOT NULL AND {} NOT IN ({}))))",
            fold("__sdp_key".into()),
            quote::list(names.map(|name| fold(quote::string(name))))
        )
    }
}

const INVALID_BYTES: &str = "bytes that are not valid in the table's encoding";

fn undeclared(key: &str) -> Finding {
    (
        format!("{key} IS NOT NULL"),
        format!("concat('a key that the table does not declare: ', left({key}, 200))"),
    )
}

pub fn read_loss(table: &Table, rows: &[Row]) -> Option<Loss> {
    let [Some(what), Some(path), ..] = &rows.first()?[..] else { return None };
    Some(Loss { place: table.storage.location.with_path(path), what: abridged(what, 300) })
}

/// Whether the statement does to as many lines what it does to the table's real rows.
pub fn agrees_with(rows: &[Row], counts: Counts, rewritten: Rewritten) -> bool {
    let deleted = if rewritten == Rewritten::All { counts.deleted } else { 0 };
    rows.first()
        .is_some_and(|row| row.ends_with(&[counts.updated, deleted].map(|count| Some(count.to_string()))))
}
