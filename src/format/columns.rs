//! Compares the columns that a file stores with the columns that its table declares.
//!
//! A stored type has Spark's name where Spark has one, and otherwise the format's own, such as `uint_8`.

use crate::table::{Field, Table, Type};

pub fn declared(table: &Table) -> Vec<Field> {
    table.data_columns().map(|column| Field { name: column.name.clone(), ty: column.ty.clone() }).collect()
}

/// Finds a field as Spark does: by its exact name first, and otherwise ignoring case.
pub fn find<'a>(fields: &'a [Field], name: &str) -> Option<&'a Field> {
    let exact = fields.iter().find(|field| field.name == name);
    exact.or_else(|| fields.iter().find(|field| field.name.to_lowercase() == name.to_lowercase()))
}

/// Whether any of `columns` has a value of this type `family`, at any depth.
pub fn contain(columns: &[Field], family: &str) -> bool {
    columns.iter().any(|column| column.ty.has_atom(&|atom| atom.family() == family))
}

/// Whether `ty` is a timestamp with a time zone.
pub fn is_instant(ty: &Type) -> bool {
    ty.family() == "timestamp"
}

/// `ty` with each atom replaced.
pub fn with_atoms(ty: &Type, replace: &impl Fn(&Type) -> Type) -> Type {
    match ty {
        Type::Atom(_) => replace(ty),
        Type::Array(element) => Type::Array(with_atoms(element, replace).into()),
        Type::Map(key, value) => {
            Type::Map(with_atoms(key, replace).into(), with_atoms(value, replace).into())
        }
        Type::Struct(fields) => Type::Struct(
            fields
                .iter()
                .map(|it| Field { name: it.name.clone(), ty: with_atoms(&it.ty, replace) })
                .collect(),
        ),
    }
}

/// The type that holds every value of `stored`, which may have atoms that only a file format knows.
pub fn as_spark_reads(stored: &Type) -> Type {
    with_atoms(stored, &|atom| match atom.family() {
        "uint_8" => Type::Atom("smallint".into()),
        "uint_16" => Type::Atom("int".into()),
        "uint_32" | "nanoseconds" | "time_micros" => Type::Atom("bigint".into()),
        "uint_64" => Type::Atom("decimal(20,0)".into()),
        "json" | "enum" => Type::Atom("string".into()),
        "bson" | "uuid" | "fixed_len_byte_array" => Type::Atom("binary".into()),
        "unknown" | "void" | "time_millis" => Type::Atom("int".into()),
        _ => atom.clone(),
    })
}

/// The paths of the fields of `stored` that `declared` lacks, or declares with too narrow a type.
pub fn undeclared_paths(declared: &Type, stored: &[Field], is_case_sensitive: bool) -> Vec<String> {
    let mut paths = Vec::new();
    find_undeclared(declared, &Type::Struct(stored.into()), "", is_case_sensitive, &mut paths);
    paths
}

fn find_undeclared(declared: &Type, stored: &Type, path: &str, is_exact: bool, names: &mut Vec<String>) {
    match (declared, stored) {
        (Type::Struct(declared), Type::Struct(stored)) => {
            for Field { name, ty } in stored {
                match find(declared, name).filter(|field| !is_exact || field.name == *name) {
                    // A top-level column with too narrow a type is not reported here, because a query checks its
                    // values.
                    Some(Field { ty: Type::Atom(_), .. })
                        if path.is_empty() && matches!(ty, Type::Atom(_)) => {}
                    Some(field) => find_undeclared(&field.ty, ty, &format!("{path}{name}."), is_exact, names),
                    None => names.push(format!("{path}{name}")),
                }
            }
        }
        (Type::Array(declared), Type::Array(stored)) => {
            find_undeclared(declared, stored, path, is_exact, names)
        }
        (Type::Map(key, value), Type::Map(stored_key, stored_value)) => {
            find_undeclared(key, stored_key, path, is_exact, names);
            find_undeclared(value, stored_value, path, is_exact, names);
        }
        (Type::Atom(_), Type::Atom(its))
            if may_cut(declared, stored) && !is_unmarked_small_integer(declared, stored) =>
        {
            names.push(format!("{} as {its}", path.trim_end_matches('.')));
        }
        _ => {}
    }
}

/// Older versions of Hive store a TINYINT or a SMALLINT as a plain `int`.
pub fn is_unmarked_small_integer(declared: &Type, stored: &Type) -> bool {
    stored.family() == "int" && declared.family().ends_with("int")
}

/// Whether the atomic type `stored` has values that `declared` cannot hold.
pub fn may_cut(declared: &Type, stored: &Type) -> bool {
    match (declared.family(), stored.family()) {
        (_, "unknown" | "void" | "nanoseconds") | ("interval" | "variant" | "time" | "binary", _) => false,
        _ if declared == stored || declared.is_text() => false,
        ("timestamp" | "timestamp_ntz", _) => !stored.is_temporal(),
        ("double", "float" | "tinyint" | "smallint" | "int") => false,
        _ => match (digits(declared), digits(stored)) {
            (Some((whole, fraction)), Some((its_whole, its_fraction))) => {
                whole < its_whole || fraction < its_fraction
            }
            _ => true,
        },
    }
}

/// The digits before and after the point of an exact numeric type. An unsigned type counts one digit more than its
/// signed twin, so that only a wider type holds it.
fn digits(ty: &Type) -> Option<(u32, u32)> {
    let whole = match ty.family() {
        "tinyint" => 3,
        "uint_8" => 4,
        "smallint" => 5,
        "uint_16" => 6,
        "int" => 10,
        "uint_32" => 11,
        "bigint" => 19,
        "uint_64" => 20,
        _ => {
            let text = ty.spelled();
            let (precision, scale) = text.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
            let precision: u32 = precision.parse().ok()?;
            let scale = scale.parse().ok()?;
            return Some((precision.checked_sub(scale)?, scale));
        }
    };
    Some((whole, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wider_type_holds_every_value() {
        let cuts = |declared, stored| {
            may_cut(&Type::Atom(String::from(declared)), &Type::Atom(String::from(stored)))
        };
        for (declared, stored) in [
            ("bigint", "int"),
            ("smallint", "uint_8"),
            ("decimal(12,4)", "decimal(9,2)"),
            ("timestamp", "date"),
        ] {
            assert!(!cuts(declared, stored) && cuts(stored, declared), "{declared} and {stored}");
        }
        assert!(cuts("decimal(18,2)", "decimal(9,4)") && cuts("int", "string") && cuts("double", "bigint"));
    }
}
