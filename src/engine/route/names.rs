//! Asks Spark for a table's name where the text alone does not settle it.

use std::borrow::Cow;

use crate::error::{Failure, Rejection};
use crate::spark::{Session, catalog};
use crate::sql::{DoubleQuotes, Name, Target};

pub async fn target_name(session: &dyn Session, target: Target) -> Result<Name, Failure> {
    let expr = match target {
        Target::Name(name) => return Ok(name),
        Target::Computed(expr) => expr,
    };
    let value = session.value(&format!("SELECT ({})", expr.text())).await?;
    let name = Name::parse(&with_backticks(session, &value).await?);
    Ok(name.ok_or_else(|| Rejection::syntax("IDENTIFIER does not give a table's name."))?)
}

/// `text` with every quoted name in backticks. Only text with double quotes costs a question to Spark.
pub async fn with_backticks<'a>(session: &dyn Session, text: &'a str) -> Result<Cow<'a, str>, Failure> {
    if !DoubleQuotes::appear_in(text) {
        return Ok(text.into());
    }
    Ok(catalog::double_quotes(session, text).await?.to_backticks(text))
}
