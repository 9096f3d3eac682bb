//! Has Spark say what each `${variable}` stands for in a session.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{Error, Session, cell};
use crate::error::SqlState;
use crate::sql::variables::{references, substitute};

const ECHO_KEY: &str = "spark-dml-proxy.echo";
const MAX_VARIABLES: usize = 1000;
/// Spark's own limit for the text of a request.
const MAX_LENGTH: usize = 100 << 20;

/// `text` as Spark's parser will see it.
pub async fn resolve<'a>(session: &dyn Session, text: &'a str) -> Result<Cow<'a, str>, Error> {
    let names = references(text);
    if names.is_empty() {
        return Ok(text.into());
    }
    let invalid = |what: &str| {
        Error::refused(Some(SqlState::SyntaxError.as_str()), &format!("The statement's variables {what}"))
    };
    if names.len() > MAX_VARIABLES {
        return Err(invalid("are too many"));
    }
    // Rewrites in one session take turns, but their routing does not.
    let key = format!("`{ECHO_KEY}.{}`", uuid::Uuid::new_v4().simple());
    let values = echo_all(session, &key, &names).await;
    session.run(&format!("RESET {key}")).await?;
    let values = values?;
    let resolved = substitute(text, &values, MAX_LENGTH).ok_or_else(|| invalid("make it too long"))?;
    let substitutes = values.iter().any(|(name, value)| name != value);
    if substitutes && !references(&resolved).is_empty() {
        return Err(invalid("spell another variable, which Spark would replace a second time"));
    }
    Ok(resolved.into())
}

async fn echo_all<'a>(
    session: &dyn Session,
    key: &str,
    names: &[&'a str],
) -> Result<BTreeMap<&'a str, String>, Error> {
    let mut values = BTreeMap::new();
    for name in names {
        // The first SET cannot carry a semicolon, and the second cannot carry a backtick.
        let rows = match session.run(&format!("SET {key}=<{name}>")).await {
            Err(Error::Refused(_)) => session.run(&format!("SET {key}=`<{name}>`")).await?,
            rows => rows?,
        };
        let echoed = rows.first().and_then(|row| cell(row, 1).strip_prefix('<')?.strip_suffix('>'));
        values.insert(*name, echoed.ok_or_else(|| Error::unexpected("no value for a variable"))?.into());
    }
    Ok(values)
}
