//! The columns that each answer has. Where Delta has the same one, it has Delta's name.

use crate::engine::{Answer, HistoryRow, Restored, Vacuumed};
use crate::plan::Counts;
use crate::proxy::overview::Entry;
use crate::proxy::session::OperationStatus;
use crate::telemetry::StatementKind;
use crate::wire::answers::{Column, Values};

pub fn finished(kind: StatementKind, answer: Answer) -> OperationStatus {
    let (columns, counts) = match answer {
        Answer::Changed(counts) => (changed(kind, counts), Some(counts)),
        Answer::Compacted([before, after]) => {
            let columns = one_row([
                ("files_before", before.files),
                ("bytes_before", before.bytes),
                ("files_after", after.files),
                ("bytes_after", after.bytes),
            ]);
            (columns, Some(Counts::default()))
        }
        Answer::Plan(text) => (vec![Column::texts("plan", [text])], None),
        Answer::Done(counts) => (vec![Column::texts("Result", None::<String>)], counts),
        Answer::History(rows) => (history(&rows), None),
        Answer::Restored(Restored { table, removed, returned, outside_files, version }) => {
            let columns = one_row([
                ("table_size_after_restore", table.bytes),
                ("num_of_files_after_restore", table.files),
                ("num_removed_files", removed.files),
                ("num_restored_files", returned.files),
                ("removed_files_size", removed.bytes),
                ("restored_files_size", returned.bytes),
                ("num_outside_files", outside_files),
                ("version", version),
            ]);
            (columns, None)
        }
        Answer::Vacuumed(Vacuumed::Deleted { files, oldest }) => {
            let deleted = one_row([("files_deleted", files.files), ("bytes_deleted", files.bytes)]);
            ([deleted, vec![Column::integers("oldest_version", [oldest])]].concat(), None)
        }
        Answer::Vacuumed(Vacuumed::Listed(files)) => {
            let paths = Column::texts("path", files.iter().map(|(path, _)| path.to_string()));
            (vec![paths, Column::integers("bytes", files.iter().map(|(_, bytes)| *bytes))], None)
        }
    };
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

fn one_row(values: impl IntoIterator<Item = (&'static str, u64)>) -> Vec<Column> {
    values.into_iter().map(|(name, value)| Column::integers(name, [value])).collect()
}

fn changed(kind: StatementKind, counts: Counts) -> Vec<Column> {
    let mut values = vec![("num_affected_rows", counts.affected())];
    values.extend((kind == StatementKind::Merge).then_some(("num_updated_rows", counts.updated)));
    if matches!(kind, StatementKind::Merge | StatementKind::Insert) {
        values.extend([("num_deleted_rows", counts.deleted), ("num_inserted_rows", counts.inserted)]);
    }
    one_row(values)
}

fn history(rows: &[HistoryRow]) -> Vec<Column> {
    let versions = || rows.iter().map(|row| &row.version);
    vec![
        Column::integers("version", versions().map(|it| it.number)),
        Column {
            name: "timestamp",
            values: Values::Timestamps(rows.iter().map(|it| Some(it.timestamp.clone())).collect()),
        },
        Column::texts("user", versions().map(|it| it.user.clone())),
        Column::texts("operation", versions().map(|it| it.operation.clone())),
        Column::integers("num_updated_rows", versions().map(|it| it.rows[0])),
        Column::integers("num_deleted_rows", versions().map(|it| it.rows[1])),
        Column::integers("num_inserted_rows", versions().map(|it| it.rows[2])),
        Column::integers("files_added", versions().map(|it| it.added[0])),
        Column::integers("bytes_added", versions().map(|it| it.added[1])),
        Column::integers("files_removed", versions().map(|it| it.removed[0])),
        Column::integers("bytes_removed", versions().map(|it| it.removed[1])),
        Column::integers("restored_version", versions().map(|it| it.restored)),
        Column::texts("audit_id", versions().map(|it| it.id.clone())),
        Column {
            name: "restorable",
            values: Values::Flags(rows.iter().map(|it| it.is_restorable).collect()),
        },
    ]
}
