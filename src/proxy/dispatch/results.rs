//! The answers to the statements that are about sessions and their operations.

use crate::engine::Answer;
use crate::proxy::overview::Entry;
use crate::proxy::session::OperationStatus;
use crate::wire::answers::Column;

pub fn finished(Answer { columns, counts }: Answer) -> OperationStatus {
    OperationStatus::Finished { columns, counts }
}

pub fn operations(entries: &[Entry]) -> OperationStatus {
    let texts = |name, of: fn(&Entry) -> Option<String>| Column::texts(name, entries.iter().map(of));
    let columns = vec![
        texts("id", |it| Some(it.id.clone())),
        texts("type", |it| Some(it.role.label().into())),
        texts("kind", |it| Some(it.kind.into())),
        texts("user", |it| Some(it.user.clone())),
        texts("client", |it| Some(it.client.to_string())),
        Column::integers("age_seconds", entries.iter().map(|it| it.age.as_secs())),
        texts("table", |it| it.table.clone()),
        texts("step", |it| it.step.clone()),
        texts("progress", |it| it.progress.clone()),
        texts("waits_for", |it| it.waits_for.first().map(ToString::to_string)),
        texts("transaction", |it| it.transaction.clone()),
    ];
    OperationStatus::Finished { columns, counts: None }
}

pub fn killed(id: &str, result: &str) -> OperationStatus {
    let columns = vec![Column::texts("id", [id.to_owned()]), Column::texts("result", [result.to_owned()])];
    OperationStatus::Finished { columns, counts: None }
}
