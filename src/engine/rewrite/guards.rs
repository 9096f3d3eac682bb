//! The operator's limits on statements. Each refusal names its setting.

use bytesize::ByteSize;

use crate::config::Guards;
use crate::error::Rejection;
use crate::sql::Dml;
use crate::table::TableName;

fn refuse(setting: &str, reason: String) -> Result<(), Rejection> {
    Err(Rejection::new(Rejection::GUARDED, format!("Refused by guards.{setting}: {reason}.")))
}

pub(super) fn check_statement(guards: &Guards, table: &TableName, dml: &Dml) -> Result<(), Rejection> {
    let name = table.to_string();
    if guards.deny.iter().any(|pattern| pattern.matches(&name)) {
        refuse("deny", format!("{name} is on the list"))
    } else if !guards.allow.is_empty() && !guards.allow.iter().any(|pattern| pattern.matches(&name)) {
        refuse("allow", format!("{name} is not on the list"))
    } else if guards.require_where && dml.lacks_condition() {
        refuse(
            "require_where",
            format!("the {} has no WHERE. Write WHERE true if you mean every row", dml.verb),
        )
    } else {
        Ok(())
    }
}

pub(super) fn check_rows(guards: &Guards, rows: u64) -> Result<(), Rejection> {
    match guards.max_affected_rows {
        Some(most) if rows > most => {
            refuse("max_affected_rows", format!("{rows} rows would be affected, and the limit is {most}"))
        }
        _ => Ok(()),
    }
}

pub(super) fn check_bytes(guards: &Guards, bytes: u64) -> Result<(), Rejection> {
    match guards.max_rewritten_bytes {
        Some(most) if bytes > most.bytes() => refuse(
            "max_rewritten_bytes",
            format!("{} would be rewritten, and the limit is {most}", ByteSize(bytes)),
        ),
        _ => Ok(()),
    }
}
