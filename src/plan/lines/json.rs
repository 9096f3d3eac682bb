//! Where the members of a JSON line start and end, so that one can be replaced and the others keep their text.
//!
//! Spark's own functions cannot do that: they read a number as a double, and stop after a line's first value.

use super::dialect::DialectSql;
use super::expression::{Assigned, bind, extract, extract_all, matches, replace, when};
use crate::sql::quote;
use crate::table::Type;

/// Java's patterns cannot recurse, so each level is spelled out. A line that nests deeper is not taken apart.
pub(super) const MAX_DEPTH: usize = 32;

const STRING: &str = r#""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"#;

/// A key that an UPDATE assigns.
pub(super) struct Member<'a> {
    pub name: &'a str,
    pub ty: &'a Type,
    pub value: Assigned,
}

/// What stands between two brackets, or between two commas unless it `may_have_commas`.
fn content(may_have_commas: bool) -> String {
    let level = |ends: &str, inner: &str| format!(r#"(?:[^"'\[\]{{}}{ends}]++|{STRING}{inner})*+"#);
    let inner = (1..MAX_DEPTH).fold(String::new(), |inner, _| format!(r"|[\[{{]{}[\]}}]", level("", &inner)));
    level(if may_have_commas { "" } else { "," }, &inner)
}

/// The text of each element or member of `text`, with the spaces around it.
pub(super) fn parts(text: &str) -> String {
    let parts = extract_all(text, &format!(r"(?s)\G(?:^\s*+[\[{{]|(?!^),)({})", content(false)));
    format!("filter({parts}, __sdp_part -> {})", matches("__sdp_part", r"\S"))
}

/// From the brace that closes the object at the start of `text` to the end. Empty if there is no such object.
pub(super) fn closing(text: &str) -> String {
    extract(text, &format!(r"(?s)^\s*+\{{{}(\}}.*)", content(true)), 1)
}

/// Whether another value follows the first object or array of a line. A carriage return ends a line too.
pub(super) fn has_second_value(text: &str) -> String {
    let pattern = format!(r"(?s)^\s*+[\[{{]{}[\]}}][\s,\x00]*+[^\s,\x00]", content(true));
    format!(r"exists(split({text}, '\\r'), __sdp_part -> {})", matches("__sdp_part", &pattern))
}

/// Whether `text` opens an array of objects that it does not close, or is an element that another follows.
pub(super) fn is_part_of_an_array(text: &str) -> String {
    matches(text, r"(?s)^\s*+(?:\[\s*+\z|\[?\s*+\{.*\}\s*+,\s*+\z|\[\s*+\{[^\]]*+\z)")
}

pub(super) fn is_array(text: &str) -> String {
    matches(text, r"^\s*+\[\s*+[\{\]]")
}

/// The text of the value of a `member`.
pub(super) fn value(member: &str) -> String {
    extract(member, &format!(r"(?s){}(.*\S)", before_value()), 2)
}

pub(super) fn unquoted(text: &str) -> String {
    replace(text, r#"^["']|["']\z"#, "")
}

/// A pattern for a member up to its value, whose group is the key. Some tables allow a key without quotes.
fn before_value() -> String {
    format!(r"^\s*+({STRING}|[^\s:]*+)\s*+:\s*+")
}

impl DialectSql {
    /// The key of a `member`, as [`Self::key_of_column`] gives it.
    pub fn key(&self, member: &str) -> String {
        let key = extract(member, &format!("(?s){}", before_value()), 1);
        self.folded(format!(
            r"IF(contains({key}, '\\'), from_json(concat('[', {key}, ']'), 'array<string>')[0], {})",
            unquoted(&key)
        ))
    }

    pub fn key_of_column(&self, name: &str) -> String {
        self.folded(quote::string(name))
    }

    /// Hive's serde ignores the case of keys, and Spark's reader does not.
    fn folded(&self, key: String) -> String {
        if self.is_serde { format!("lower({key})") } else { key }
    }

    /// The `text` of a line with new values for `members`. NULL unless it starts with an object.
    pub fn edit_json(&self, text: &str, members: &[Member<'_>]) -> String {
        self.text_of(&self.edit_object(&self.bytes_of(text), members, 0))
    }

    fn edit_object(&self, bytes: &str, members: &[Member<'_>], depth: usize) -> String {
        let [object, parts_name, keys, part, index] =
            ["object", "parts", "keys", "member", "index"].map(|name| format!("__sdp_{name}{depth}"));
        let edited = |member: &Member<'_>| {
            format!(
                " WHEN {keys}[{index}] = {} AND {} THEN concat({}, {}, {})",
                self.key_of_column(member.name),
                member.value.changes(),
                extract(&part, &format!("(?s){}", before_value()), 0),
                self.edit_value(&value(&part), member, depth + 1),
                extract(&part, r"(?<!\s)\s*+\z", 0)
            )
        };
        let added = |member: &Member<'_>| {
            let key = quote::string(&format!("{}:", serde_json::Value::from(member.name)));
            let new = &member.value.new;
            when(
                &format!(
                    "{new} IS NOT NULL AND NOT array_contains({keys}, {})",
                    self.key_of_column(member.name)
                ),
                &self.bytes_of(&format!("concat({key}, {})", self.json_value(new, member.ty))),
            )
        };
        let joined = format!(
            "concat({}, concat_ws(',', transform({parts_name}, ({part}, {index}) -> CASE{} ELSE {part} END), {}), nullif({}, ''))",
            extract(&object, r"^\s*+\{", 0),
            members.iter().map(edited).collect::<String>(),
            quote::list(members.iter().map(added)),
            closing(&object)
        );
        let all_keys = format!("transform({parts_name}, {part} -> {})", self.key(&self.text_of(&part)));
        bind(&object, bytes, &bind(&parts_name, &parts(&object), &bind(&keys, &all_keys, &joined)))
    }

    /// An object is edited in its turn, so that the fields which do not change keep their text too.
    fn edit_value(&self, bytes: &str, member: &Member<'_>, depth: usize) -> String {
        let printed = self.bytes_of(&self.json_value(&member.value.new, member.ty));
        match member.ty {
            Type::Struct(fields) if !fields.is_empty() => {
                let inner = fields.iter().map(|field| Member {
                    name: &field.name,
                    ty: &field.ty,
                    value: member.value.field(&field.name),
                });
                let edited = self.edit_object(bytes, &Vec::from_iter(inner), depth);
                format!(
                    "coalesce({}, {printed})",
                    when(&format!("{} IS NOT NULL", member.value.new), &edited)
                )
            }
            _ => printed,
        }
    }

    fn json_value(&self, value: &str, ty: &Type) -> String {
        let object = self.to_json(&format!("named_struct('v', {value})"), ty.has_atom(&Type::is_temporal));
        format!("IF({value} IS NULL, 'null', {})", extract(&object, r#"(?s)^\{"v":(.*)\}\z"#, 1))
    }

    /// Spark reads microseconds and by default writes milliseconds, so a `row` that `has_times` gets six digits if
    /// it needs them.
    pub fn to_json(&self, row: &str, has_times: bool) -> String {
        let print = |more: &[(&str, &str)]| format!("to_json({row}, {})", self.options(more));
        let with_fraction = |fraction: &str| {
            let patterns = [("timestampformat", "XXX"), ("timestampntzformat", "")]
                .map(|(key, zone)| (key, format!("yyyy-MM-dd'T'HH:mm:ss.{fraction}{zone}")));
            let unset = patterns.iter().filter(|(key, _)| !self.options.contains_key(*key));
            print(&Vec::from_iter(unset.map(|(key, pattern)| (*key, pattern.as_str()))))
        };
        if has_times {
            let exact = with_fraction("SSSSSS");
            format!("IF({exact} = {}, {}, {exact})", with_fraction("SSS'000'"), print(&[]))
        } else {
            print(&[])
        }
    }
}
