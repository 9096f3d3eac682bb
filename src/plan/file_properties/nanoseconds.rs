//! INT96 and ORC timestamps hold nanoseconds, and Spark reads microseconds. A view of another type shows the rest.

use super::Loss;
use super::calendar::OLD_VALUE;
use super::loss::ValueTest;
use super::values;
use crate::format::columns::{as_spark_reads, declared, is_instant, with_atoms};
use crate::format::parquet::Footer;
use crate::sql::quote;
use crate::table::{Field, Location, Table, Type};

/// This must be off, because only the row-based reader gives the raw bytes of an INT96.
pub const VECTORIZED_PARQUET: &str = "spark.sql.parquet.enableVectorizedReader";
/// Spark takes these for `binary` and `string`. The case tells a timestamp from a value that has that type itself.
const INT96_BYTES: &str = "BINARY";
const ORC_TEXT: &str = "STRING";

/// Reads some files of one format with their timestamps in full.
pub struct TimestampScan {
    format: &'static str,
    columns: Vec<Field>,
    test: ValueTest,
    options: &'static str,
}

impl TimestampScan {
    /// `None` if the file is sure to have no nanoseconds in an INT96.
    pub fn of_int96(footer: &Footer) -> Option<Self> {
        if footer.rows == 0 || footer.is_by_spark() {
            return None;
        }
        // The first eight bytes are the nanoseconds of the day, the lowest first.
        let test: ValueTest = |value, ty| {
            let bytes = quote::list((1..=8).rev().map(|at| format!("hex(substring({value}, {at}, 1))")));
            (ty.family() == INT96_BYTES)
                .then(|| format!("bigint(conv(concat({bytes}), 16, -10)) % 1000 <> 0"))
        };
        let Type::Struct(columns) = only_int96(&Type::Struct(footer.schema.physical.clone()))? else {
            return None;
        };
        Some(Self { format: "parquet", columns, test, options: "" })
    }

    /// `None` if the table has no timestamps.
    pub fn of_orc(table: &Table, is_by_position: bool) -> Option<Self> {
        let as_text = |ty: &Type| if is_instant(ty) { Type::Atom(ORC_TEXT.into()) } else { ty.clone() };
        let columns = declared(table).into_iter().map(|it| Field { ty: with_atoms(&it.ty, &as_text), ..it });
        let test: ValueTest =
            |value, ty| (ty.family() == ORC_TEXT).then(|| format!("{value} RLIKE '[.][0-9]{{6,}}[1-9]'"));
        let options = orc_options(is_by_position);
        let has_timestamps = table.data_columns().any(|it| it.ty.has_atom(&is_instant));
        has_timestamps.then(|| Self { format: "orc", columns: columns.collect(), test, options })
    }

    /// Finds not nanoseconds, but the values that depend on an ORC file's calendar.
    pub fn of_old_orc_values(table: &Table, is_by_position: bool) -> Self {
        Self {
            format: "orc",
            columns: declared(table),
            test: OLD_VALUE,
            options: orc_options(is_by_position),
        }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.columns == other.columns
    }

    pub fn create_view(&self, table: &Table, view: &str, glob: &str) -> String {
        format!(
            "CREATE OR REPLACE TEMPORARY VIEW {view} ({}) USING {} OPTIONS (path {}, recursiveFileLookup 'true'{})",
            values::definitions(table, &self.columns),
            self.format,
            quote::string(glob),
            self.options
        )
    }

    /// Gives one file of `view` that has nanoseconds, and the column that they are in.
    pub fn query(&self, view: &str) -> Option<String> {
        values::file_query(view, &self.columns, self.test, "")
    }

    /// Gives every file of `view` in which it finds a value.
    pub fn files_query(&self, view: &str) -> Option<String> {
        values::files_query(view, &self.columns, self.test)
    }
}

fn orc_options(is_by_position: bool) -> &'static str {
    if is_by_position { ", `orc.force.positional.evolution` 'true'" } else { "" }
}

fn only_int96(ty: &Type) -> Option<Type> {
    match ty {
        Type::Atom(name) => (name == "int96").then(|| Type::Atom(INT96_BYTES.into())),
        Type::Array(element) => Some(Type::Array(only_int96(element)?.into())),
        Type::Map(key, value) => {
            let [own_key, own_value] = [key, value].map(|part| only_int96(part));
            own_key.as_ref().or(own_value.as_ref())?;
            let or_whole = |own: Option<Type>, part| own.unwrap_or_else(|| as_spark_reads(part)).into();
            Some(Type::Map(or_whole(own_key, key), or_whole(own_value, value)))
        }
        Type::Struct(fields) => {
            let field = |it: &Field| Some(Field { name: it.name.clone(), ty: only_int96(&it.ty)? });
            let fields = Vec::from_iter(fields.iter().filter_map(field));
            (!fields.is_empty()).then_some(Type::Struct(fields))
        }
    }
}

pub fn loss(file: Location, column: &str) -> Loss {
    Loss {
        place: file,
        what: format!("nanoseconds in the column {column}, which Spark cuts to microseconds"),
    }
}
