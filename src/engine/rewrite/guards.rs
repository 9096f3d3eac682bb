//! The operator's limits on statements, and the tighter ones of a session. Each refusal names its setting.

use bytesize::ByteSize;

use super::Task;
use crate::config::Guards;
use crate::engine::settings::SessionSettings;
use crate::error::{Rejection, SqlState};
use crate::table::TableName;

const OPERATORS: &str = "guards";
const SESSIONS: &str = "spark_dml_proxy";

/// All that a statement must pass. A session's own come beside the operator's, so it can loosen none.
pub struct Limits([(&'static str, Guards); 2]);

fn refuse(owner: &str, setting: &str, reason: String) -> Result<(), Rejection> {
    Err(Rejection::new(SqlState::InsufficientPrivilege, format!("Refused by {owner}.{setting}: {reason}.")))
}

/// For the operator's guards alone.
pub(super) fn check_statement(guards: &Guards, table: &TableName, task: &Task) -> Result<(), Rejection> {
    let name = table.to_string();
    if guards.deny.iter().any(|pattern| pattern.matches(&name)) {
        refuse(OPERATORS, "deny", format!("{name} is on the list"))
    } else if !guards.allow.is_empty() && !guards.allow.iter().any(|pattern| pattern.matches(&name)) {
        refuse(OPERATORS, "allow", format!("{name} is not on the list"))
    } else {
        check_condition(OPERATORS, guards, task)
    }
}

fn check_condition(owner: &str, guards: &Guards, task: &Task) -> Result<(), Rejection> {
    let Some(dml) = task.dml().filter(|dml| guards.require_where && dml.lacks_condition()) else {
        return Ok(());
    };
    refuse(
        owner,
        "require_where",
        format!("the {} has no WHERE. Write WHERE true if you mean every row", dml.verb),
    )
}

/// `what` is what its value must be.
fn read<T: std::str::FromStr>(
    settings: &SessionSettings,
    name: &str,
    what: &str,
) -> Result<Option<T>, Rejection> {
    let key = format!("{SESSIONS}.{name}");
    let value = settings.own(&key).map(|text| text.to_lowercase().parse());
    value
        .transpose()
        .map_err(|_| Rejection::new(SqlState::InvalidParameter, format!("{key} must be {what}.")))
}

impl Limits {
    /// Fails if the session's own rule the statement out.
    pub(super) fn of(guards: &Guards, settings: &SessionSettings, task: &Task) -> Result<Self, Rejection> {
        let own = Guards {
            require_where: read(settings, "require_where", "true or false")?.unwrap_or_default(),
            max_affected_rows: read(settings, "max_affected_rows", "a number of rows")?,
            max_rewritten_bytes: read(settings, "max_rewritten_bytes", "a size such as 10GiB")?,
            ..Guards::default()
        };
        check_condition(SESSIONS, &own, task)?;
        Ok(Self([(OPERATORS, guards.clone()), (SESSIONS, own)]))
    }

    pub(super) fn check_rows(&self, rows: u64) -> Result<(), Rejection> {
        self.0.iter().try_for_each(|(owner, guards)| match guards.max_affected_rows {
            Some(most) if rows > most => refuse(
                owner,
                "max_affected_rows",
                format!("{rows} rows would be affected, and the limit is {most}"),
            ),
            _ => Ok(()),
        })
    }

    pub(super) fn check_bytes(&self, bytes: u64) -> Result<(), Rejection> {
        self.0.iter().try_for_each(|(owner, guards)| match guards.max_rewritten_bytes {
            Some(most) if bytes > most.bytes() => refuse(
                owner,
                "max_rewritten_bytes",
                format!("{} would be rewritten, and the limit is {most}", ByteSize(bytes)),
            ),
            _ => Ok(()),
        })
    }
}
