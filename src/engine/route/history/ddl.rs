//! Routes DDL. The proxy runs the statement itself if a history must be updated with it.

use super::lookup::{computed_name, plain_table, unless_refused, with_history_table};
use crate::engine::Engine;
use crate::engine::operations::ddl::Effect;
use crate::engine::route::names::target_name;
use crate::engine::route::taken::Taken;
use crate::error::Failure;
use crate::plan::{self, Support, is_history_folder};
use crate::spark::{Session, catalog};
use crate::sql::{Ddl, Target};
use crate::table::{HISTORY_SUFFIX, Relation, TableName};
use crate::telemetry::StatementKind;

pub async fn take(
    engine: &Engine,
    session: &dyn Session,
    text: &str,
    target: &Target,
    change: &Ddl,
) -> Result<Option<Taken>, Failure> {
    let Some(name) = computed_name(session, Some(target.clone())).await? else { return Ok(None) };
    let table = match matches!(change, Ddl::Switch(_)) || name.last().to_lowercase().ends_with(HISTORY_SUFFIX)
    {
        true => plain_table(session, &name).await?,
        false => with_history_table(session, &name).await?,
    };
    let Some(table) = table else { return Ok(None) };
    let own = table.name.clone();
    let effect = match (change, own.history_owner()) {
        (Ddl::Drop, Some(owner)) if is_history_folder(&table.storage.location) => {
            return Ok(Some(Taken::ddl(text, owner, Effect::DropHistory)));
        }
        (_, Some(_)) => return Ok(None),
        (Ddl::Switch(value), _) => {
            let Ok(Support::Rewritten(_)) = plan::support(&name, Relation::Table(table)) else {
                return Ok(None);
            };
            if let Some(Err(mistake)) =
                value.as_ref().map(|value| plan::history::read_retention(&engine.config().history, value))
            {
                return Ok(Some(Taken::new(StatementKind::Ddl, own, Err(mistake))));
            }
            Effect::Switch
        }
        (Ddl::Drop, _) => Effect::Drop,
        (Ddl::Rename(new), _) => {
            Effect::Rename(TableName::new(own.schema(), target_name(session, new.clone()).await?.last()))
        }
        (Ddl::Unrecorded(operation), _) => Effect::Unrecorded(*operation),
    };
    Ok(Some(Taken::ddl(text, own, effect)))
}

pub async fn take_drop_schema(
    session: &dyn Session,
    text: &str,
    schema: &str,
) -> Result<Option<Taken>, Failure> {
    let all = TableName::new(schema, "*");
    let histories = unless_refused(catalog::tables_like(session, &all.history()).await)?;
    Ok(histories.filter(|it| !it.is_empty()).map(|_| Taken::ddl(text, all, Effect::DropSchema)))
}
