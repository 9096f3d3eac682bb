//! Narrows a MERGE's joins by the keys of its stored source. What it adds to ON follows from ON, so no match is lost.

use std::ops::RangeInclusive;

use super::{Changes, KeyFilter};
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
    /// Its range skips nothing that would match.
    can_prune: bool,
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
    /// `ends` are the least and the greatest value, encoded.
    fn within(&self, order: Order, ends: &[Option<String>]) -> Option<String> {
        let [Some(least), Some(most)] = ends else { return None };
        let column = &self.target;
        let least = order.literal(least)?;
        let most = order.literal(most)?;
        Some(match self.is_partition {
            // Spark prunes by this itself. A metastore would compare by its database's rules.
            true => format!(" AND least(greatest({column}, {least}), {most}) = {column}"),
            false => format!(" AND {column} >= {least} AND {column} <= {most}"),
        })
    }
}

fn ordered(keys: &[Key]) -> impl Iterator<Item = (&Key, Order)> {
    keys.iter().filter_map(|key| Some((key, key.order?)))
}

fn pruning(keys: &[Key]) -> impl Iterator<Item = (&Key, Order)> {
    ordered(keys).filter(|(key, _)| key.can_prune)
}

impl Changes {
    /// The keys that ON compares, for a source with these `columns`.
    pub fn keys(&self, columns: &[Field]) -> Vec<Key> {
        let is_same = |a: &str, b: &str| if self.case_sensitive { a == b } else { a.eq_ignore_ascii_case(b) };
        let is_of = |it: &Operand, alias: &str| is_same(&quote::name(&it.qualifier), alias);
        let sql = |it: &Operand| format!("{}.{}", quote::name(&it.qualifier), quote::name(&it.name));
        let source_alias = quote::name(&self.source_name);
        let key = |target: &Operand, source: &Operand| {
            (is_of(target, &self.alias) && is_of(source, &source_alias) && !is_of(source, &self.alias))
                .then_some(())?;
            let index = self.table.columns.iter().position(|it| is_same(&it.name, &target.name))?;
            let field = columns.iter().find(|it| is_same(&it.name, &source.name))?;
            let (ty, is_partition) =
                (&self.table.columns[index].ty, self.table.partition_by.contains(&index));
            let order = Order::of(ty).filter(|it| Order::of(&field.ty) == Some(*it));
            // A cast between other types could fail on a row that the rest of ON keeps from it.
            (order.is_some() || *ty == field.ty || (ty.is_text() && field.ty.is_text())).then_some(())?;
            Some(Key {
                target: sql(target),
                source: sql(source),
                order,
                is_partition,
                // A reader gets text as Java's, which alters bytes that are not UTF-8. And a file may hold a wider
                // integer than a small type reads of it.
                can_prune: is_partition || matches!(ty.family(), "int" | "bigint" | "date"),
            })
        };
        let equalities = Expr::new(&self.on).equalities();
        equalities.iter().filter_map(|[a, b]| key(a, b).or_else(|| key(b, a))).take(MAX_KEYS).collect()
    }

    /// For the ordered `keys`: how often the source repeats them, and the least and greatest value of each.
    pub fn keys_query(&self, keys: &[Key]) -> Option<String> {
        let all = quote::list(ordered(keys).map(|(key, _)| key.source.clone()));
        let repeats = (!all.is_empty() && self.cardinality_query().is_some())
            .then(|| format!("count({all}) - count(DISTINCT {all})"));
        let ends = |(key, order): (&Key, Order)| {
            ["min", "max"].map(|end| format!(", {}", order.encoded(&format!("{end}({})", key.source))))
        };
        let ends: String = pruning(keys).flat_map(ends).collect();
        let source = self.source.as_ref().filter(|_| repeats.is_some() || !ends.is_empty())?;
        Some(format!(
            "SELECT {} AS __sdp_repeats{ends} FROM {source}",
            repeats.as_deref().unwrap_or("CAST(NULL AS INT)")
        ))
    }

    /// Takes in the `row` of [`Self::keys_query`]. Spark can then skip partitions and row groups.
    pub fn narrow(&mut self, keys: &[Key], row: &[Option<String>]) {
        let (repeats, ends) = row.split_first().unwrap_or((&None, &[]));
        let ranges =
            pruning(keys).zip(ends.chunks(2)).filter_map(|((key, order), ends)| key.within(order, ends));
        self.key_filter = (!keys.is_empty()).then(|| KeyFilter {
            equalities: Vec::from_iter(keys.iter().map(|key| format!("{} = {}", key.target, key.source)))
                .join(" AND "),
            ranges: ranges.collect(),
            is_unique: repeats.as_deref() == Some("0"),
        });
    }
}
