//! The instructions that a person gets for an unfinished overwrite.

use crate::engine::Context;
use crate::engine::checksums::measure;
use crate::engine::journal::PartitionChange;
use crate::engine::journal::stored::MAX_PROPERTY;
use crate::error::Failure;
use crate::plan::{Measure, Tally, Tasks, overwrite};
use crate::table::{Partition, Table};

/// The stage's comment. It warns a person who finds the stage, and might overwrite the whole table from it.
pub fn comment(table: &Table, scope: &[Partition]) -> String {
    let name = &table.name;
    let covers = match table.is_partitioned() {
        true => format!(
            "{} partitions of {name} and no others: never overwrite the whole table from it",
            scope.len()
        ),
        false => format!("the whole of {name}"),
    };
    let start = format!(
        "spark-dml-proxy: do not drop {}. It holds the new rows of {covers}. Finish with \
             `spark-dml-proxy recover {name} --finish`, or by hand, and then drop it: ",
        table.stage()
    );
    let by_hand = start.clone() + &overwrite::by_hand(table, scope).replace('\n', " ");
    if by_hand.len() <= MAX_PROPERTY {
        return by_hand;
    }
    let mut comment = start
        + &overwrite::settings_by_hand(table).replace('\n', " ")
        + "INSERT OVERWRITE each partition by name with its rows here, even if it has none. They are";
    for label in scope.iter().map(|partition| partition.label(table)) {
        if comment.len() + label.len() + 100 > MAX_PROPERTY {
            return comment + " and more, which `spark-dml-proxy recover` lists.";
        }
        comment += &format!(" {label},");
    }
    comment
}

pub async fn report(
    table: &Table,
    changes: &[PartitionChange],
    scope: &[Partition],
    cx: Context<'_>,
) -> Result<Vec<String>, Failure> {
    let [now, staged] =
        measure(table, [Measure::scope(table, scope), Measure::stage(table)], Tasks::Many, cx).await?;
    let line = |change: &PartitionChange| {
        let now = now.of(&change.values);
        let holds = match now {
            now if now == change.after => "the new rows",
            now if now == change.before => "the old rows",
            Tally { rows: 0, .. } => "no rows",
            _ => "neither the old nor the new rows",
        };
        let damage = if staged.of(&change.values) == change.after { "" } else { "; the stage is damaged" };
        let label = change.values.label(table);
        format!(
            "{label} holds {holds} ({} before, {} after, {} now){damage}",
            change.before.rows, change.after.rows, now.rows
        )
    };
    let by_hand = format!("To finish by hand:\n{};", overwrite::by_hand(table, scope));
    Ok(changes.iter().map(line).chain([by_hand]).collect())
}
