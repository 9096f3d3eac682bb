//! Tables with one row a line: each line is carried beside its parsed row, so that one which stays keeps its text.
//!
//! The parsing here only imitates the table's reader. The stage is read by the real one, and compared by checksum
//! with what the statement makes of the table's real rows.

mod csv;
mod delimited;
mod dialect;
mod expression;
mod fields;
mod json;
mod losses;
mod value_losses;

use self::dialect::DialectSql;
use self::expression::matches;
pub use self::losses::{Check, read_loss};
use super::{Changes, Placement, partition_filter};
use crate::format::text::{CsvSyntax, Dialect, TextFormat};
use crate::sql::{Dml, quote};
use crate::table::{Location, Partition, Table, Type};

/// The last byte of a line, and the line without it if that is a carriage return.
const HAS_RETURN: &str = "substring(CAST(__sdp_line AS BINARY), -1) = X'0D'";
const WITHOUT_RETURN: &str = "substring(CAST(__sdp_line AS BINARY), 1, octet_length(__sdp_line) - 1)";

const COMMON_SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// Which of the surviving lines get new text, made from their parsed values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rewritten {
    /// Lines are copied. In the line of an updated row, only the values that change get new text.
    Updated,
    All,
}

pub struct Lines<'a> {
    table: &'a Table,
    statement: Changes,
    /// The columns whose new values may be their old ones.
    self_assigned: Vec<&'a str>,
    dialect: DialectSql,
    has_url_decode: bool,
}

/// A file whose lines are read, or a folder of such files.
pub struct Source<'a> {
    pub path: Location,
    pub partition: &'a Partition,
    /// The number of the new file, within the partition, that gets these lines.
    pub slot: usize,
    pub has_byte_order_mark: bool,
}

impl<'a> Lines<'a> {
    /// `None` unless the table is text in a format that is known here.
    pub fn of(table: &'a Table, statement: &Changes, has_url_decode: bool) -> Option<Self> {
        let dialect = DialectSql { dialect: Dialect::of(table)?, type_names: table.type_names };
        Some(Self { table, statement: statement.clone(), self_assigned: Vec::new(), dialect, has_url_decode })
    }

    /// For lines that `dml` may update.
    pub fn updated_by(self, dml: &Dml) -> Self {
        let names = self.table.data_columns().map(|column| column.name.as_str());
        let self_assigned = names.filter(|name| dml.assigns_from(name)).collect();
        Self { self_assigned, ..self }
    }

    /// Whether every updated row gets a value in the column `name` that owes nothing to its old one.
    fn replaces(&self, name: &str) -> bool {
        self.statement.replaces(name) && !self.self_assigned.contains(&name)
    }

    /// Whether its lines can be copied. If not, they can still be checked.
    pub fn can_be_copied(&self) -> bool {
        self.dialect.can_be_copied()
    }

    /// Whether a line can hold more than the one row that the table reads from it, or only a part of a row.
    pub fn may_differ_from_rows(&self) -> bool {
        matches!(self.dialect.format, TextFormat::Csv | TextFormat::Json)
    }

    pub fn is_json(&self) -> bool {
        matches!(self.dialect.format, TextFormat::Json)
    }

    pub fn is_multi_line(&self) -> bool {
        self.dialect.is_multi_line()
    }

    pub fn has_header(&self) -> bool {
        self.dialect.has_header()
    }

    /// Whether its lines are decoded from an encoding other than UTF-8 and ISO-8859-1.
    pub fn has_other_encoding(&self) -> bool {
        self.dialect.encoding.is_some() && !self.dialect.is_latin_1()
    }

    /// Whether its queries may nest more calls than Spark's analyzer resolves by default.
    pub fn nests_deeply(&self) -> bool {
        self.is_json() || self.table.data_columns().any(|column| !matches!(column.ty, Type::Atom(_)))
    }

    /// A temporary view of the files that match `glob`.
    ///
    /// Lines that are copied must keep a carriage return. If all are written anew, one that stands alone ends a line,
    /// as it does for the table's reader.
    pub fn view(&self, name: &str, glob: &str, rewritten: Rewritten) -> String {
        let (reader, options) = self.dialect.reader(self.table, rewritten == Rewritten::Updated);
        format!(
            "CREATE OR REPLACE TEMPORARY VIEW {} {reader} OPTIONS (path {}, recursiveFileLookup 'true'{options})",
            quote::name(name),
            quote::string(glob)
        )
    }

    /// Each line of `view`, which reads `sources`, with its partition, `__sdp_origin` and `__sdp_role`, which is
    /// `row`, `header` or `none`.
    pub fn all(&self, view: &str, sources: &[Source<'_>], are_folders: bool) -> String {
        let known = quote::list(sources.iter().map(|it| {
            let values = it
                .partition
                .values()
                .iter()
                .map(|value| value.as_deref().map_or("NULL".into(), quote::string));
            let about =
                [quote::string(it.path.path()), it.slot.to_string(), it.has_byte_order_mark.to_string()];
            format!("({})", quote::list(about.into_iter().chain(values)))
        }));
        let levels = || self.table.partition_columns().enumerate();
        let names: String = levels().map(|(level, _)| format!(", p{level}")).collect();
        let values: String = levels()
            .map(|(level, column)| format!(", CAST(IF(path IS NULL, raise_error('A file lies in no partition.'), p{level}) AS {}) AS {}", column.ty.sql(self.table.type_names), quote::name(&column.name)))
            .collect();
        let key = if are_folders { "regexp_replace(file, '/[^/]*\\u0024', '')" } else { "file" };
        let is_row = self.dialect.is_row(&self.text());
        let role = match self.has_header() {
            true => format!(
                "IF(row_number() OVER (PARTITION BY file, {is_row} ORDER BY piece, number) = 1, 'header', 'row')"
            ),
            false => "'row'".into(),
        };
        format!(
            "SELECT /*+ BROADCAST(known) */ IF({is_row}, {role}, 'none') AS __sdp_role{values},\n  \
             named_struct('slot', slot, 'piece', piece, 'number', number, 'file', file, 'marked', marked, 'line', __sdp_line) AS __sdp_origin\n\
             FROM (SELECT {} AS __sdp_line, {} AS file, input_file_block_start() AS piece, monotonically_increasing_id() AS number FROM {})\n\
             LEFT JOIN (VALUES {known}) AS known (path, slot, marked{names}) ON path = {key}",
            self.dialect.line(),
            self.path(),
            quote::name(view)
        )
    }

    /// For each file of `view`: its path, and a digest of the bytes of its header.
    pub fn headers_query(&self, view: &str) -> String {
        format!(
            "SELECT file, sha2(min_by(__sdp_line, number), 256)\n\
             FROM (SELECT {} AS __sdp_line, {} AS file, input_file_block_start() AS piece, monotonically_increasing_id() AS number FROM {})\n\
             WHERE piece = 0 AND {} GROUP BY file",
            self.dialect.line(),
            self.path(),
            quote::name(view),
            self.dialect.is_row(&self.text())
        )
    }

    /// To follow FROM: the rows among [`Self::all`], with the table's columns and `__sdp_origin`.
    pub fn rows(&self, all: &str) -> String {
        let data = self.table.data_columns().enumerate();
        let data = data.map(|(index, column)| {
            format!("{} AS {}", self.dialect.value("__sdp_row", index, column), quote::name(&column.name))
        });
        let levels = self.table.partition_columns().map(|column| quote::name(&column.name));
        format!(
            "(SELECT {}, __sdp_origin FROM (SELECT *, {} AS __sdp_row FROM (SELECT *, __sdp_origin.line AS __sdp_line FROM (\n{all}\n) WHERE __sdp_role = 'row')))",
            quote::list(data.chain(levels)),
            self.dialect.parse(self.table, &self.text())
        )
    }

    /// Each new file's lines in their order, as `__sdp_line` and the partition columns.
    ///
    /// `traced` is a [`Changes::traced_rows_query`] over [`Self::rows`] of `all`. An updated row keeps
    /// the text of its other values. Files that `are_joined` have the same header, and keep it once.
    pub fn arranged(
        &self,
        traced: &str,
        all: &str,
        is_updated: impl Fn(&str) -> bool,
        placement: Placement,
        are_joined: bool,
    ) -> String {
        let table = self.table;
        let levels: String =
            table.partition_columns().map(|column| format!(", {}", quote::name(&column.name))).collect();
        let updated = match self.dialect.edit(table, &self.text(), is_updated, |name| self.replaces(name)) {
            // The check that follows a failed copy names the cause to the client.
            Some(edited) => format!(
                "IF({}, raise_error('A line is not in the format that the table declares.'), concat({edited}, IF(__sdp_stays AND {HAS_RETURN}, '\\r', '')))",
                self.is_misdeclared(&self.text())
            ),
            None => "__sdp_line".into(),
        };
        let line = format!(
            "CASE __sdp_effect WHEN 'keep' THEN __sdp_line WHEN 'update' THEN {updated} ELSE {} END",
            self.dialect.print(table)
        );
        let lines = format!(
            "SELECT {line} AS __sdp_line, __sdp_effect, __sdp_origin, __sdp_stays, {} AS __sdp_slot{levels}\n\
             FROM (SELECT *, __sdp_origin.line AS __sdp_line FROM (\n{traced}\n))\nUNION ALL\n\
             SELECT __sdp_origin.line, __sdp_role, __sdp_origin, true, __sdp_origin.slot{levels} FROM (\n{all}\n) WHERE __sdp_role <> 'row'",
            placement.slot(table)
        );
        let file = format!("PARTITION BY __sdp_task{levels}");
        let order = Placement::ORDER;
        let in_order = format!("OVER ({file} ORDER BY {order})");
        let first = |value: &str| format!("first_value({value}) {in_order}");
        // A file's last line may have had no line end at all.
        let needs_return = format!(
            "{} AND NOT {HAS_RETURN} AND NOT (__sdp_stays AND lead(IF(__sdp_stays, __sdp_origin.file, NULL)) {in_order} <=> __sdp_origin.file)",
            first(&format!("__sdp_stays AND {}", HAS_RETURN.replace("__sdp_line", "__sdp_origin.line")))
        );
        let header =
            self.dialect.header(table).map_or("''".into(), |header| format!("concat({header}, '\\n')"));
        let before = format!(
            "CASE WHEN row_number() {in_order} > 1 THEN '' WHEN NOT __sdp_stays THEN {header} WHEN __sdp_origin.marked THEN '\\uFEFF' ELSE '' END"
        );
        let is_kept = match are_joined && self.has_header() {
            true => {
                format!(" AND (__sdp_effect <> 'header' OR count_if(__sdp_effect = 'header') {in_order} = 1)")
            }
            false => String::new(),
        };
        format!(
            "SELECT __sdp_whole AS __sdp_line{levels} FROM (\n\
             SELECT *, concat({before}, __sdp_line, IF({needs_return}, '\\r', '')) AS __sdp_whole,\n  \
             bool_or(__sdp_effect NOT IN ('header', 'none')) OVER ({file} ORDER BY {order} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING){is_kept} AS __sdp_is_kept\n\
             FROM ({})\n) WHERE __sdp_is_kept SORT BY {}",
            placement.shuffle(table, &lines),
            quote::list(partition_filter::columns(table).into_iter().chain([order.into()]))
        )
    }

    /// Whether `__sdp_line`, whose characters are `text`, is of another format than the table declares.
    fn is_misdeclared(&self, text: &str) -> String {
        format!("({} OR {})", self.is_utf_16(), self.has_other_separator(text))
    }

    /// Whether `__sdp_line` starts as a line of UTF-16 does, though the table has another encoding.
    fn is_utf_16(&self) -> String {
        let has_nul_between_fields = self.separator().is_some_and(|it| it.contains('\0'));
        let starts = if has_nul_between_fields { "FFFE|FEFF" } else { "FFFE|FEFF|00(?!00)..00" };
        let is_wide = self.dialect.encoding.as_deref().is_some_and(|name| name.starts_with("UTF"));
        let start = "hex(substring(CAST(__sdp_line AS BINARY), 1, 3))";
        if is_wide { "false".into() } else { matches(start, &format!("^({starts})")) }
    }

    /// Whether `text` lacks the table's separator, and another one would give it a field for each column.
    fn has_other_separator(&self, text: &str) -> String {
        let gaps = self.table.data_columns().count().saturating_sub(1);
        let Some(own) = self.separator().filter(|_| gaps > 0) else { return "false".into() };
        let others = COMMON_SEPARATORS.map(|it| format!("(?:[^{it}]*+[{it}]){{{gaps}}}+")).join("|");
        format!(
            "(NOT contains({text}, {}) AND {})",
            quote::string(&own),
            matches(text, &format!("^(?:{others})"))
        )
    }

    fn separator(&self) -> Option<String> {
        match &self.dialect.format {
            TextFormat::Csv => Some(CsvSyntax::of(&self.dialect).separator),
            TextFormat::Delimited(delimiters) => Some(delimiters.delimiter.into()),
            TextFormat::Json | TextFormat::Plain => None,
        }
    }

    /// The path of the file that a line of a view comes from.
    fn path(&self) -> String {
        let encoded = "replace(regexp_replace(input_file_name(), '^[^/]*(//[^/]*)?', ''), '+', '%2B')";
        match self.has_url_decode {
            true => format!("url_decode({encoded})"),
            false => format!("reflect('java.net.URLDecoder', 'decode', {encoded}, 'UTF-8')"),
        }
    }

    /// The characters of `__sdp_line`, without its line end.
    fn text(&self) -> String {
        let bytes = "CAST(__sdp_line AS BINARY)";
        match self.can_be_copied() {
            true => self.dialect.decode(&format!("IF({HAS_RETURN}, {WITHOUT_RETURN}, {bytes})")),
            false => self.dialect.decode(bytes),
        }
    }
}
