//! Narrows a MERGE's joins by the keys of its stored source. What it adds to ON follows from ON, so no match is lost.

use std::ops::RangeInclusive;

use super::Changes;
use crate::plan::Row;
use crate::sql::{Expr, Operand, quote};
use crate::table::{Field, Type};

const MAX_KEYS: usize = 8;
const MAX_TEXT: usize = 200;
/// The years 1600 to 9999. Spark hands a reader its dates through a calendar that lacks some earlier ones.
const SAFE_DAYS: RangeInclusive<i64> = -135_140..=2_932_896;

/// A column of the target, and one of the source that it must equal.
pub struct Key {
    target: String,
    source: String,
    /// `None` unless Spark orders both as it compares them.
    order: Option<Order>,
    is_partition: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Integer,
    Date,
    Text,
}

impl Order {
    fn of(ty: &Type) -> Option<Self> {
        match ty.family() {
            "tinyint" | "smallint" | "int" | "bigint" => Some(Self::Integer),
            "date" => Some(Self::Date),
            "string" if !ty.is_collated() => Some(Self::Text),
            _ => None,
        }
    }

    /// In a form that no setting changes.
    fn encoded(self, value: &str) -> String {
        match self {
            Self::Integer => format!("bigint({value})"),
            Self::Date => format!("unix_date({value})"),
            Self::Text => format!("IF(octet_length({value}) <= {MAX_TEXT}, hex({value}), NULL)"),
        }
    }

    fn literal(self, encoded: &str) -> Option<String> {
        let number = encoded.parse::<i64>().ok();
        Some(match self {
            Self::Integer => format!("{}L", number?),
            Self::Date => format!("date_from_unix_date({})", number.filter(|days| SAFE_DAYS.contains(days))?),
            Self::Text => format!("CAST(X'{}' AS STRING)", hex::encode(hex::decode(encoded).ok()?)),
        })
    }
}

impl Key {
    fn within(&self, [least, most]: [String; 2]) -> String {
        let column = &self.target;
        match self.is_partition {
            // Spark prunes by this itself. A metastore would compare by its database's rules.
            true => format!(" AND least(greatest({column}, {least}), {most}) = {column}"),
            false => format!(" AND {column} >= {least} AND {column} <= {most}"),
        }
    }
}

impl Changes {
    /// Those of ON, for a source with these `columns`.
    pub fn keys(&self, columns: &[Field]) -> Vec<Key> {
        let is_same = |a: &str, b: &str| if self.case_sensitive { a == b } else { a.eq_ignore_ascii_case(b) };
        let sql = |it: &Operand| format!("{}.{}", quote::name(&it.qualifier), quote::name(&it.name));
        let key = |target: &Operand, source: &Operand| {
            let is_of = |it: &Operand, alias: &str| is_same(&quote::name(&it.qualifier), alias);
            let source_alias = quote::name(&self.source_name);
            (is_of(target, &self.alias) && is_of(source, &source_alias) && !is_of(source, &self.alias))
                .then_some(())?;
            let index = self.table.columns.iter().position(|it| is_same(&it.name, &target.name))?;
            let field = columns.iter().find(|it| is_same(&it.name, &source.name))?;
            let is_partition = self.table.partition_by.contains(&index);
            // Spark hands a reader text as Java's, which alters bytes that are not UTF-8.
            let is_exact = |order: &Order| {
                Order::of(&field.ty) == Some(*order) && (is_partition || *order != Order::Text)
            };
            let order = Order::of(&self.table.columns[index].ty).filter(is_exact);
            Some(Key { target: sql(target), source: sql(source), order, is_partition })
        };
        let equalities = Expr::new(&self.on).equalities();
        equalities.iter().filter_map(|[a, b]| key(a, b).or_else(|| key(b, a))).take(MAX_KEYS).collect()
    }

    /// For the least and the greatest value that the source has of each of `keys` with an order.
    pub fn ranges_query(&self, keys: &[Key]) -> Option<String> {
        let ends = |key: &Key| {
            let order = key.order?;
            Some(["min", "max"].map(|end| order.encoded(&format!("{end}({})", key.source))))
        };
        let (ends, source) = (quote::list(keys.iter().filter_map(ends).flatten()), self.source.as_ref()?);
        (!ends.is_empty()).then(|| format!("SELECT {ends} FROM {source}"))
    }

    /// Lets Spark skip the partitions and row groups outside `ranges`, the result of [`Self::ranges_query`].
    pub fn narrow(&mut self, keys: &[Key], ranges: &Row) {
        let within = |((key, order), ends): ((&Key, Order), &[Option<String>])| {
            let [Some(least), Some(most)] = ends else { return None };
            Some(key.within([order.literal(least)?, order.literal(most)?]))
        };
        let ordered = keys.iter().filter_map(|key| Some((key, key.order?)));
        self.key_ranges =
            (!keys.is_empty()).then(|| ordered.zip(ranges.chunks(2)).filter_map(within).collect());
    }
}
