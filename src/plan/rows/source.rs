//! A MERGE's source or an INSERT's query, which is read once into a scratch table because several steps need its rows.

use super::convert::named_struct;
use crate::sql::{Clock, Dml, Source, quote};
use crate::table::{Field, SideTable, Table, TableName, Type, TypeNames};

#[derive(Clone, Debug)]
pub struct SourceCopy {
    with: String,
    text: String,
    alias: String,
    scratch: TableName,
    type_names: TypeNames,
}

impl SourceCopy {
    /// `None` if the statement has no source.
    pub fn of(dml: &Dml, target: &Table, clock: &Clock) -> Option<Self> {
        let source = dml.source()?;
        Some(Self {
            with: dml.with.as_ref().map(|with| format!("{}\n", with.at(clock).text())).unwrap_or_default(),
            text: source.text.at(clock).text().into(),
            alias: source_alias(source),
            scratch: target.side_table(SideTable::Source),
            type_names: target.type_names,
        })
    }

    /// Names its `columns` `c0`, `c1` and so on, since those of an INSERT's query need not differ.
    pub fn number_columns(&mut self, columns: &mut [Field]) {
        columns.iter_mut().enumerate().for_each(|(index, column)| column.name = format!("c{index}"));
        self.text += &format!(" ({})", quote::list(columns.iter().map(|column| column.name.clone())));
    }

    /// The source's rows, under their own names.
    pub fn query(&self) -> String {
        format!("{}SELECT * FROM {}", self.with, self.text)
    }

    /// The rows to store. Columns go by position, since Parquet refuses some names and `void`.
    pub fn stored_query(&self, columns: &[Field]) -> String {
        let names = quote::list((0..columns.len()).map(|index| format!("c{index}")));
        let stored = columns.iter().enumerate().map(|(index, column)| match column.ty.has_atom(&is_void) {
            true => format!("CAST(c{index} AS {}) AS c{index}", storable(&column.ty).sql(self.type_names)),
            false => format!("c{index}"),
        });
        format!(
            "{}SELECT {} FROM (SELECT * FROM {}) AS __sdp_source ({names})",
            self.with,
            quote::list(stored),
            self.text
        )
    }

    /// The stored rows, to follow FROM in the source's place.
    pub fn stored(&self, columns: &[Field]) -> String {
        let value = |index, column: &Field| restored(&format!("c{index}"), &column.ty, 0);
        self.relation(columns, value, &format!(" FROM {}", self.scratch.sql()))
    }

    /// The source's columns without its rows, for analysis before anything is written.
    pub fn shape(&self, columns: &[Field]) -> String {
        self.relation(columns, |_, column| format!("CAST(NULL AS {})", column.ty.sql(self.type_names)), "")
    }

    /// The source itself, for the first analysis and for a dry run.
    pub fn direct(&self) -> String {
        format!("(SELECT * FROM {}) AS {}", self.text, self.alias)
    }

    fn relation(&self, columns: &[Field], value: impl Fn(usize, &Field) -> String, from: &str) -> String {
        let named = columns
            .iter()
            .enumerate()
            .map(|(i, column)| format!("{} AS {}", value(i, column), quote::name(&column.name)));
        format!("(SELECT {}{from}) AS {}", quote::list(named), self.alias)
    }
}

pub(super) fn source_name(source: &Source) -> &str {
    source.alias.as_deref().or(source.table.as_ref().map(|name| name.last())).unwrap_or("source")
}

pub(super) fn source_alias(source: &Source) -> String {
    quote::name(source_name(source))
}

fn is_void(ty: &Type) -> bool {
    ty.family() == "void"
}

fn storable(ty: &Type) -> Type {
    let field = |field: &Field| Field { name: field.name.clone(), ty: storable(&field.ty) };
    match ty {
        Type::Atom(_) if is_void(ty) => Type::Atom("boolean".into()),
        Type::Atom(_) => ty.clone(),
        Type::Array(element) => Type::Array(storable(element).into()),
        Type::Map(key, value) => Type::Map(storable(key).into(), storable(value).into()),
        Type::Struct(fields) => Type::Struct(fields.iter().map(field).collect()),
    }
}

/// A [`storable`] `value` as `ty` again. Nothing can be cast to `void`.
fn restored(value: &str, ty: &Type, depth: usize) -> String {
    let item = format!("__sdp_i{depth}");
    let each =
        |array: String, ty| format!("transform({array}, {item} -> {})", restored(&item, ty, depth + 1));
    match ty {
        _ if !ty.has_atom(&is_void) => value.into(),
        Type::Atom(_) => "NULL".into(),
        Type::Array(element) => each(value.into(), element),
        Type::Map(key, values) => format!(
            "map_from_arrays({}, {})",
            each(format!("map_keys({value})"), key),
            each(format!("map_values({value})"), values)
        ),
        Type::Struct(fields) => {
            let field = |it: &Field| restored(&format!("{value}.{}", quote::name(&it.name)), &it.ty, depth);
            format!("IF({value} IS NULL, NULL, {})", named_struct(fields, fields.iter().map(field).collect()))
        }
    }
}
