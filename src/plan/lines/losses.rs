//! Finds the lines that hold more than the values which are read from them.

use super::csv::Csv;
use super::delimited::Delimited;
use super::dialect::string_schema;
use super::expression::{bind, first_of, matches, replace, when};
use super::json;
use super::value_losses::{ColumnPart, json_members, member, other_keys};
use super::{Lines, Rewritten};
use crate::format::text::TextFormat;
use crate::plan::file_properties::Loss;
use crate::plan::rows::abridged;
use crate::plan::{Counts, Row};
use crate::sql::quote;
use crate::table::{Column, Table, Type};

/// What is done with some files' lines.
#[derive(Clone, Copy)]
pub struct Check {
    pub rewritten: Rewritten,
    pub counts: Counts,
}

impl Check {
    /// Whether some line gets new values, or goes to another file.
    pub fn writes_values(&self) -> bool {
        self.counts.updated > 0 || self.counts.inserted > 0
    }
}

/// The effect of a statement on a line of which nothing more is known.
const UNKNOWN: &str = "'unknown'";

const INVALID_BYTES: &str = "bytes that are not valid in the table's encoding";
const MISQUOTED: &str = "quotes that the table misreads. If they are doubled or follow a backslash, it needs the option escape '\"', and \
                         if a quoted field has a line break, the option multiLine";
/// It sorts before the other findings, which it would be the cause of.
const UTF_16: &str = "UTF-16 text, which is not the table's encoding";

impl Lines<'_> {
    /// The query for [`read_loss`] and [`Self::agrees_with`], unless nothing can be lost.
    ///
    /// `outcomes` has the statement's `__sdp_effect` on each row among `all` lines, and its `__sdp_origin`. Without
    /// it, the statement is taken to do its worst to every line.
    pub fn loss_query(&self, all: &str, outcomes: Option<&str>, check: Check) -> Option<String> {
        let dialect = &self.dialect;
        let rewrites_all = check.rewritten == Rewritten::All;
        let columns = self.table.data_columns().enumerate();
        let in_columns = columns.filter_map(|(index, column)| self.in_column(index, column, check));
        let in_others = self.in_lines_without_rows(check);
        let others = match in_others {
            Some(_) => format!(
                "\nUNION ALL\nSELECT __sdp_role, __sdp_origin FROM (\n{all}\n) WHERE __sdp_role <> 'row'"
            ),
            None => String::new(),
        };
        // Some fault outside the values, such as a missing comma, hides them all.
        let elsewhere = (rewrites_all && self.is_json()).then(|| {
            let test = format!("{} AND __sdp_row.__sdp_malformed IS NOT NULL", is_one_of(&["keep"]));
            let is_broken =
                format!("{} IS NULL", dialect.call("from_json", "__sdp_text", "map<string, string>", &[]));
            when(&format!("{test} OR {} AND {is_broken}", is_one_of(&["update"])), "'a malformed line'")
        });
        let found =
            first_of(self.in_line(check).into_iter().chain(in_others).chain(in_columns).chain(elsewhere))?;
        let rows = match outcomes {
            Some(outcomes) => format!("SELECT __sdp_effect, __sdp_origin FROM (\n{outcomes}\n)"),
            None => format!(
                "SELECT {UNKNOWN} AS __sdp_effect, __sdp_origin FROM (\n{all}\n) WHERE __sdp_role = 'row'"
            ),
        };
        let mut wanted = format!("__sdp_effect IN ({UNKNOWN}, 'header', 'none', 'update'");
        wanted += match () {
            () if rewrites_all => ", 'keep', 'delete')",
            () if self.may_differ_from_rows() => ", 'delete')",
            () => ")",
        };
        let mut rows = format!("{rows}{others}");
        if self.follows_quotes(check) {
            rows = self.with_quotes_followed(&format!("SELECT * FROM (\n{rows}\n) WHERE {wanted}"), all);
        }
        if self.is_json() {
            wanted += &format!(" OR {}", json::is_part_of_an_array("__sdp_origin.line"));
        }
        let fields = match &dialect.format {
            TextFormat::Csv => {
                dialect.call("from_csv", "__sdp_text", &string_schema(self.table.data_columns().count()), &[])
            }
            TextFormat::Json => json_members(dialect, "__sdp_text"),
            TextFormat::Delimited(_) | TextFormat::Plain => "__sdp_row".into(),
        };
        Some(format!(
            "SELECT min(__sdp_loss), min_by(__sdp_origin.file, __sdp_loss), count_if(__sdp_effect = 'update'), count_if(__sdp_effect = 'delete')\n\
             FROM (SELECT __sdp_effect, __sdp_origin, {found} AS __sdp_loss\n\
             FROM (SELECT *, {fields} AS __sdp_fields FROM (SELECT *, {} AS __sdp_row FROM (SELECT *, {} AS __sdp_text\n\
             FROM (SELECT *, __sdp_origin.line AS __sdp_line FROM (\n{rows}\n) WHERE {wanted})))))",
            dialect.parse(self.table, "__sdp_text"),
            self.text()
        ))
    }

    /// Whether a line that changes may be the rest of a quoted field, whose first line is copied unseen.
    fn follows_quotes(&self, Check { rewritten, counts }: Check) -> bool {
        matches!(self.dialect.format, TextFormat::Csv)
            && rewritten == Rewritten::Updated
            && (counts.updated > 0 || counts.deleted > 0)
    }

    /// `rows` with `__sdp_starts_in_quotes`, and a further row for each of `all` lines that opens or closes a quote.
    fn with_quotes_followed(&self, rows: &str, all: &str) -> String {
        let csv = Csv::of(&self.dialect);
        let bytes = self.dialect.bytes_of(&self.text());
        let is_turn = "__sdp_effect IN ('opens', 'closes')";
        format!(
            "SELECT *, last_value(IF({is_turn}, __sdp_effect, NULL), true) OVER (PARTITION BY __sdp_origin.file \
             ORDER BY __sdp_origin.piece, __sdp_origin.number, {is_turn} ROWS UNBOUNDED PRECEDING) = 'opens' AS __sdp_starts_in_quotes\n\
             FROM ({rows}\nUNION ALL\n\
             SELECT * FROM (SELECT CASE WHEN {} THEN 'opens' WHEN {} THEN 'closes' END AS __sdp_effect, __sdp_origin\n\
             FROM (SELECT *, __sdp_origin.line AS __sdp_line FROM (\n{all}\n))) WHERE {is_turn})",
            csv.ends_in_quotes(&bytes),
            csv.leaves_quotes(&bytes)
        )
    }

    /// The query for [`read_loss`] if all lines of `view`, which are JSON, are deleted.
    pub fn unread_objects_query(&self, view: &str) -> String {
        format!(
            "SELECT min(__sdp_loss), min_by(file, __sdp_loss)\n\
             FROM (SELECT file, {} AS __sdp_loss FROM (SELECT {} AS __sdp_line, {} AS file FROM {}))",
            unread_object(&self.text()),
            self.dialect.line(),
            self.path(),
            quote::name(view)
        )
    }

    /// Whether the loss query saw as many lines updated and deleted as the probe saw rows.
    pub fn agrees_with(&self, rows: &[Row], Check { rewritten, counts }: Check) -> bool {
        let deleted =
            if rewritten == Rewritten::All || self.may_differ_from_rows() { counts.deleted } else { 0 };
        rows.first()
            .is_some_and(|row| row.ends_with(&[counts.updated, deleted].map(|count| Some(count.to_string()))))
    }

    /// Finds losses in a line as a whole. They are reported first, since they may be why a value is malformed.
    fn in_line(&self, check: Check) -> Vec<String> {
        let dialect = &self.dialect;
        let rewrites_all = check.rewritten == Rewritten::All;
        let count = self.table.data_columns().count();
        let has = |effects: &[&str], test: &str, what: &str| {
            when(&format!("{} AND {test}", is_one_of(effects)), &quote::string(what))
        };
        let written = &["keep", "update"][..];
        let surplus =
            |test: String| has(written, &test, "a line with more fields than the table has columns");
        let mut found = Vec::new();
        if rewrites_all || self.may_differ_from_rows() {
            found.push(when(&self.is_utf_16(), &quote::string(UTF_16)));
            let what =
                "a line with another separator than the table's option sep or FIELDS TERMINATED BY gives";
            found.push(has(written, &self.has_other_separator("__sdp_text"), what));
        }
        match &dialect.format {
            TextFormat::Csv => {
                let csv = Csv::of(dialect);
                let bytes = dialect.bytes_of("__sdp_text");
                if !dialect.is_multi_line() {
                    let what = "a quoted field that goes on past the end of its line, which the table reads only with \
                                the option multiLine";
                    found.push(has(&["update", "delete"], &csv.ends_in_quotes(&bytes), what));
                    if self.follows_quotes(check) {
                        found.push(has(&["update", "delete"], "__sdp_starts_in_quotes", what));
                    }
                    let columns = Vec::from_iter(self.table.data_columns());
                    if rewrites_all {
                        found.push(has(written, &csv.is_misquoted(&bytes), MISQUOTED));
                    } else if let Some(last) = columns.iter().rposition(|it| self.statement.updates(&it.name))
                    {
                        found.push(has(&["update"], &csv.may_be_shifted("__sdp_text", last + 1), MISQUOTED));
                    }
                }
                if rewrites_all && dialect.is_serde {
                    let what = "a backslash or other escape character that the serde drops";
                    found.push(has(written, &csv.has_stray_escape(&bytes), what));
                }
                found.extend(rewrites_all.then(|| surplus(csv.has_text_after("__sdp_text", count))));
            }
            TextFormat::Delimited(delimited) if rewrites_all => {
                let [null, delimiter] =
                    [&delimited.null, &delimited.delimiter.to_string()].map(|it| quote::string(it));
                let rest = format!("try_element_at(__sdp_fields, {})", count + 1);
                found.push(surplus(format!("replace(replace({rest}, {null}), {delimiter}) <> ''")));
            }
            TextFormat::Json => {
                let changed = if rewrites_all { written } else { &["update"] };
                let what = "a JSON array that is spread over several lines, where the table reads each line by itself";
                found.push(when(&json::is_part_of_an_array("__sdp_text"), &quote::string(what)));
                let what =
                    "a line that is a JSON array of rows, and only a line with one object can be changed";
                found.push(has(changed, &json::is_array("__sdp_text"), what));
                let dropped = if rewrites_all { &["keep", "update", "delete"][..] } else { &["delete"] };
                found.push(when(&is_one_of(dropped), &unread_object("__sdp_text")));
                let what = format!("a malformed line, or one that nests more than {} deep", json::MAX_DEPTH);
                let is_no_object = format!("{} = ''", json::closing("__sdp_text"));
                found.extend(
                    (rewrites_all || check.counts.updated > 0).then(|| has(changed, &is_no_object, &what)),
                );
                if rewrites_all {
                    let names = self.table.columns.iter().map(|column| column.name.as_str());
                    found.extend(
                        other_keys(dialect, "__sdp_fields", names, "")
                            .map(|it| when(&is_one_of(written), &it)),
                    );
                }
            }
            TextFormat::Delimited(_) | TextFormat::Plain => {}
        }
        found
    }

    /// Finds losses in the headers and comments of CSV files.
    fn in_lines_without_rows(&self, check: Check) -> Option<String> {
        let rewrites_all = check.rewritten == Rewritten::All;
        // Case, quotes and punctuation are only spelling.
        let plain = |name: &str| replace(&format!("lower({name})"), r"[^\p{L}\p{N}]", "");
        let names =
            Vec::from_iter(self.table.data_columns().map(|column| plain(&quote::string(&column.name))));
        let any_other_name = |test: &dyn Fn(&str) -> String| {
            let each = names.iter().enumerate().map(|(index, own)| {
                let name = plain(&format!("__sdp_fields.c{index}"));
                format!("{name} <> {own} AND {}", test(&name))
            });
            Vec::from_iter(each).join(" OR ")
        };
        let header =
            |test: String, what| when(&format!("__sdp_effect = 'header' AND ({test})"), &quote::string(what));
        let mut found = Vec::new();
        if self.has_header() && (rewrites_all || check.writes_values()) {
            let is_misplaced = any_other_name(&|name| format!("{name} IN ({})", names.join(", ")));
            let what = "a header with the table's columns in another order, so values would come under the wrong names";
            found.push(header(is_misplaced, what));
        }
        if self.has_header() && rewrites_all {
            let is_other = any_other_name(&|name| format!("{name} <> ''"));
            let what = "a header with other names than the table's columns, which would take its place";
            found.push(header(
                format!("{is_other} OR {}", Csv::of(&self.dialect).has_text_after("__sdp_text", names.len())),
                what,
            ));
        }
        if let Some(mark) = self.dialect.comment().filter(|_| rewrites_all) {
            let start = if self.dialect.is_multi_line() { "__sdp_fields.c0" } else { "__sdp_text" };
            found.push(when(&format!("startswith({start}, {})", quote::string(mark)), "'a comment line'"));
        }
        first_of(found)
    }

    fn in_column(&self, index: usize, column: &Column, check: Check) -> Option<String> {
        let dialect = &self.dialect;
        let ty = &column.ty;
        let rewrites_all = check.rewritten == Rewritten::All;
        let is_assigned = self.statement.updates(&column.name);
        // Arithmetic makes a new number. Text and nested values pass on what was misread.
        let is_passed_on = is_assigned
            && (ty.is_text() || !matches!(ty, Type::Atom(_)))
            && self.self_assigned.contains(&column.name.as_str());
        let effects: &[&str] = match &dialect.format {
            _ if rewrites_all && self.replaces(&column.name) => &["keep"],
            _ if rewrites_all => &["keep", "update"],
            TextFormat::Delimited(_) if is_assigned && !self.statement.replaces(&column.name) => &["update"],
            TextFormat::Csv | TextFormat::Json | TextFormat::Delimited(_) if is_passed_on => &["update"],
            _ => return None,
        };
        let part = ColumnPart::of(dialect, &column.name, ty);
        let text = "__sdp_field";
        let mut found = Vec::from_iter(self.has_invalid_bytes().map(|is_invalid| {
            part.has(&format!("{} AND {is_invalid}", matches(text, r"\uFFFD")), INVALID_BYTES)
        }));
        let field = match &dialect.format {
            TextFormat::Csv => {
                let csv = Csv::of(dialect);
                let is_misquoted = match () {
                    () if dialect.is_multi_line() => csv.has_doubled_quotes(text),
                    () if rewrites_all => None,
                    () => Some(csv.is_misquoted(&format!(
                        "try_element_at({}, {})",
                        csv.parts("__sdp_text"),
                        index + 1
                    ))),
                };
                found.extend(is_misquoted.map(|test| when(&test, &quote::string(MISQUOTED))));
                found.extend(part.in_field(text, &dialect.value("__sdp_row", index, column)));
                format!("__sdp_fields.c{index}")
            }
            TextFormat::Json if rewrites_all || ty.is_text() => {
                found.extend([part.malformed_json(text)].into_iter().chain(part.in_json(text)));
                member(dialect, "__sdp_fields", &column.name)
            }
            TextFormat::Json => {
                found = Vec::from_iter(part.in_json_collections(text));
                member(dialect, "__sdp_fields", &column.name)
            }
            TextFormat::Delimited(delimiters) => {
                let delimited = Delimited::of(dialect, delimiters);
                found.extend(part.in_delimited(&delimited, text, 0));
                delimited.part("__sdp_fields", index)
            }
            TextFormat::Plain => return None,
        };
        Some(when(&is_one_of(effects), &bind(text, &field, &first_of(found)?)))
    }

    /// For a line with a replacement character. `None` if the format keeps any bytes.
    fn has_invalid_bytes(&self) -> Option<&'static str> {
        match self.dialect.format {
            _ if self.dialect.is_latin_1() => None,
            // They have been replaced already.
            _ if self.dialect.encoding.is_some() || self.dialect.is_multi_line() => Some("true"),
            TextFormat::Delimited(_) | TextFormat::Plain => None,
            // A regular expression replaces them, in every version of Spark.
            TextFormat::Csv | TextFormat::Json => Some("regexp_replace(__sdp_text, '^', '') <> __sdp_text"),
        }
    }
}

fn is_one_of(effects: &[&str]) -> String {
    format!(
        "__sdp_effect IN ({}, {UNKNOWN})",
        quote::list(effects.iter().map(|effect| quote::string(effect)))
    )
}

fn unread_object(text: &str) -> String {
    let what = "a line with several JSON values, of which the table reads only the first. Give each a line of its own";
    when(&json::has_second_value(text), &quote::string(what))
}

pub fn read_loss(table: &Table, rows: &[Row]) -> Option<Loss> {
    let [Some(what), Some(path), ..] = &rows.first()?[..] else { return None };
    Some(Loss { place: table.storage.location.with_path(path), what: abridged(what, 300) })
}
