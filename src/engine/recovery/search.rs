//! Searches the catalog for the tables that rewrites have left something beside.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use crate::engine::journal::side_tables;
use crate::error::Failure;
use crate::spark::{self, Session, catalog};
use crate::table::TableName;

/// One call for a pattern also finds the schemas that an authorizer hides. Over more than these it might time out.
const SCHEMAS_PER_CALL: usize = 200;

/// Looks in the schemas that `configured`, the setting `recovery.schemas`, names, or else everywhere.
pub(super) async fn tables_with_side_tables(
    configured: &[String],
    session: &dyn Session,
) -> Result<BTreeSet<TableName>, Failure> {
    let mut patterns: Vec<_> = configured.iter().map(|entry| schema_pattern(entry)).collect();
    if patterns.is_empty() {
        patterns.push("*".into());
    }
    let (schemas, mut owners) = (catalog::schemas(session).await?, BTreeSet::new());
    for pattern in &patterns {
        let matcher = WildMatch::new_case_insensitive(pattern);
        let listed: Vec<_> = schemas.iter().filter(|schema| matcher.matches(schema)).collect();
        if listed.is_empty() {
            tracing::warn!(
                "the search for stages sees no schema that matches `{pattern}` (recovery.schemas)"
            );
        }
        let mut names = Vec::new();
        if listed.len() <= SCHEMAS_PER_CALL {
            names = side_tables_in(pattern, &listed, session).await?;
        } else {
            for schema in listed {
                names.extend(side_tables_in(schema, &[schema], session).await?);
            }
        }
        owners
            .extend(names.iter().filter(|name| matcher.matches(name.schema())).filter_map(TableName::owner));
    }
    Ok(owners)
}

async fn side_tables_in(
    pattern: &str,
    listed: &[&String],
    session: &dyn Session,
) -> Result<Vec<TableName>, spark::Error> {
    let within = |schema: &str| side_tables::pattern(&TableName::new(schema, "*"));
    match session.tables_matching(&within(&pattern.replace('?', "*"))).await {
        Err(refusal @ spark::Error::Refused(_)) => {
            let cause = refusal.for_log();
            tracing::warn!(cause, "searching for stages with SHOW TABLES, which an authorizer may filter");
        }
        names => return names,
    }
    let mut names = Vec::new();
    for schema in listed {
        names.extend(catalog::tables_like(session, &within(schema)).await?);
    }
    Ok(names)
}

/// Takes a schema in any of the ways in which the guards or SQL would spell it.
fn schema_pattern(entry: &str) -> String {
    let name = entry.trim().replace('`', "").to_lowercase();
    let name = name.strip_prefix("spark_catalog.").unwrap_or(&name);
    name.split('.').next().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_may_have_a_catalog_quotes_or_a_table_pattern() {
        for entry in ["sales", "Sales.*", "spark_catalog.sales", "spark_catalog.`sales`.*", "sales.orders"] {
            assert_eq!(schema_pattern(entry), "sales", "{entry}");
        }
    }
}
