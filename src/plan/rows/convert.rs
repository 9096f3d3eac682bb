//! Converts an assigned value to its column's type as an ANSI cast would, in any session.

use crate::error::{Rejection, SqlState};
use crate::sql::quote;
use crate::table::{Field, Type, TypeNames};

const MALFORMED: &str = "CAST_INVALID_INPUT";
const OVERFLOW: &str = "CAST_OVERFLOW";
const TOO_LONG: &str = "EXCEED_LIMIT_LENGTH";
/// How many characters of a type an error shows.
const TYPE_WIDTH: usize = 200;

/// What a conversion is for.
#[derive(Clone, Copy)]
pub(super) struct Destination<'a> {
    /// The path from the column down, as Spark writes it: `box.tags.element`. For messages.
    pub column: &'a str,
    pub fields: Fields,
    pub type_names: TypeNames,
}

/// How the fields of a value are matched with those of a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fields {
    ByName {
        case_sensitive: bool,
    },
    InOrder,
    /// In order, as after a list of columns. Inside an array or a map, some Sparks then go by name.
    Listed,
    /// Only where their names and their order agree.
    Both,
}

/// `value` is evaluated more than once, so it must be a plain reference.
pub(super) fn convert(
    value: &str,
    from: &Type,
    to: &Type,
    into: Destination<'_>,
) -> Result<String, Rejection> {
    nested(value, from, to, into, 0)
}

/// `try_cast` turns a bad element into NULL and knows one way to match fields, so parts go one by one.
fn nested(
    value: &str,
    from: &Type,
    to: &Type,
    into: Destination<'_>,
    depth: usize,
) -> Result<String, Rejection> {
    let part = |name: &str, value: &str, from, to, depth| {
        let fields = if into.fields == Fields::Listed && depth > 0 { Fields::Both } else { into.fields };
        nested(
            value,
            from,
            to,
            Destination { column: &format!("{}.{name}", into.column), fields, ..into },
            depth,
        )
    };
    let each = |name, array: String, from, to| {
        let item = format!("__sdp_e{depth}");
        Ok::<_, Rejection>(format!(
            "transform({array}, {item} -> {})",
            part(name, &item, from, to, depth + 1)?
        ))
    };
    match (from, to) {
        _ if from.family() == "void" => Ok(format!("CAST(NULL AS {})", to.sql(into.type_names))),
        _ if from.spelled() == to.spelled() && !to.has_atom(&|atom| atom.max_length().is_some()) => {
            Ok(value.into())
        }
        (Type::Array(from), Type::Array(to)) => each("element", value.into(), from, to),
        (Type::Map(from_key, from_value), Type::Map(to_key, to_value)) => Ok(format!(
            "map_from_arrays({}, {})",
            each("key", format!("map_keys({value})"), from_key, to_key)?,
            each("value", format!("map_values({value})"), from_value, to_value)?
        )),
        (Type::Struct(given), Type::Struct(wanted)) => {
            let same = |a: &Field, b: &Field| match into.fields {
                Fields::ByName { case_sensitive } => same_name(&a.name, &b.name, case_sensitive),
                Fields::Both if a.name != b.name => false,
                _ => given.iter().zip(wanted).any(|pair| pair == (a, b)),
            };
            let mismatch = |fault: String| incompatible(from, to, into, &fault);
            let mut values = Vec::new();
            for field in wanted {
                let missing =
                    || mismatch(format!(" The value has nothing for {}.{}.", into.column, field.name));
                let given = given.iter().find(|given| same(given, field)).ok_or_else(missing)?;
                let reference = format!("{value}.{}", quote::name(&given.name));
                values.push(part(&field.name, &reference, &given.ty, &field.ty, depth)?);
            }
            if given.len() != wanted.len() {
                let extra = given.iter().find(|given| !wanted.iter().any(|field| same(given, field)));
                let fault = extra.map(|extra| {
                    format!(" There is no field {}.{}.", into.column, abridged(&extra.name, TYPE_WIDTH))
                });
                return Err(mismatch(fault.unwrap_or_default()));
            }
            Ok(format!("IF({value} IS NULL, NULL, {})", named_struct(wanted, values)))
        }
        _ if castable(from, to) => Ok(fitted(atom(value, from, to, into), to, into)),
        _ => Err(incompatible(from, to, into, "")),
    }
}

fn atom(value: &str, from: &Type, to: &Type, into: Destination<'_>) -> String {
    let ty = to.sql(into.type_names);
    // In any mode a cast of a VARIANT fails on what does not fit, and gives NULL for a JSON null.
    if to.is_text() || from.is_variant() {
        return format!("CAST({value} AS {ty})");
    }
    let (class, fault) =
        if from.is_text() { (MALFORMED, "it is malformed") } else { (OVERFLOW, "it overflows") };
    let fail = raise(class, value, into, &format!("{fault} as {ty}"));
    format!("coalesce(try_cast({value} AS {ty}), IF({value} IS NULL, NULL, {fail}))")
}

/// As the table will return it, so that what was selected can be compared with what was stored.
fn fitted(value: String, to: &Type, into: Destination<'_>) -> String {
    let Some(most) = to.max_length() else { return value };
    let fail = raise(TOO_LONG, &value, into, &format!("it is too long for a length of {most}"));
    let fitted = if to.char_width().is_some() {
        format!("rpad({value}, {most}, ' ')")
    } else {
        format!("left({value}, {most})")
    };
    format!("IF(length(rtrim({value})) > {most}, {fail}, {fitted})")
}

fn raise(class: &str, value: &str, into: Destination<'_>, why: &str) -> String {
    let start = quote::string(&format!("[{class}] The value '"));
    let end = quote::string(&format!("' cannot be assigned to {}: {why}.", into.column));
    format!("raise_error(concat({start}, left(CAST({value} AS STRING), 100), {end}))")
}

/// The pairs of types that an ANSI cast accepts.
fn castable(from: &Type, to: &Type) -> bool {
    let kind = |ty: &Type| match ty.family() {
        "tinyint" | "smallint" | "int" | "bigint" | "decimal" => "exact",
        "float" | "double" => "float",
        "timestamp" => "instant",
        "date" | "timestamp_ntz" => "local",
        "boolean" => "boolean",
        "interval" => "interval",
        "variant" => "variant",
        "time" => "time",
        _ => "other",
    };
    let number = |kind| kind == "exact" || kind == "float";
    match (kind(from), kind(to)) {
        _ if to.is_text() => true,
        ("variant", _) | (_, "variant") => true,
        _ if from.is_text() => matches!(to, Type::Atom(_)),
        ("other", _) | (_, "other") => false,
        (a, b) if number(a) => {
            number(b) || b == "instant" || b == "boolean" || (a, b) == ("exact", "interval")
        }
        ("instant" | "boolean", b) if number(b) => true,
        ("interval", "exact") | ("instant", "local") | ("local", "instant") => true,
        (a, b) => a == b,
    }
}

fn incompatible(from: &Type, to: &Type, into: Destination<'_>, detail: &str) -> Rejection {
    Rejection::new(
        SqlState::TypeMismatch,
        format!(
            "[DATATYPE_MISMATCH] Cannot cast a value of type {} to the type of {}, {}.{detail}",
            abridged(&from.spelled(), TYPE_WIDTH),
            into.column,
            abridged(&to.spelled(), TYPE_WIDTH)
        ),
    )
}

/// At most `width` characters of `text`, on one line, for a message.
pub fn abridged(text: &str, width: usize) -> String {
    let shown: String = text.chars().take(width).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().nth(width).is_some() { shown + "..." } else { shown }
}

pub fn named_struct(fields: &[Field], values: Vec<String>) -> String {
    let pairs =
        fields.iter().zip(values).map(|(field, value)| format!("{}, {value}", quote::string(&field.name)));
    format!("named_struct({})", quote::list(pairs))
}

pub(super) fn same_name(a: &str, b: &str, case_sensitive: bool) -> bool {
    a == b || (!case_sensitive && a.to_lowercase() == b.to_lowercase())
}

/// If `message` carries an error that a conversion raised, that error with its own SQLSTATE.
pub fn explain_conversion(message: &str) -> Option<Rejection> {
    [(MALFORMED, SqlState::InvalidCast), (OVERFLOW, SqlState::OutOfRange), (TOO_LONG, SqlState::ValueTooLong)]
        .into_iter()
        .find_map(|(class, sql_state)| {
            let own = &message[message.find(&format!("[{class}] The value '"))?..];
            own.contains("' cannot be assigned to ").then(|| Rejection::new(sql_state, own))
        })
}
