//! The form of Avro files, SequenceFiles and RCFiles, and what only they have of their rows.

use super::{OldFiles, inspect};
use crate::engine::rewrite::{Mode, Rewrite};
use crate::engine::{Context, new_id};
use crate::error::Failure;
use crate::format;
use crate::plan::file_properties::calendar::ReadContext;
use crate::plan::file_properties::{FileProperties, Loss, RawTable, Sample, avro, hive_containers, values};
use crate::plan::side_tables;
use crate::spark::Session;
use crate::table::Location;

enum Header {
    Avro(format::avro::Header),
    Hive(format::hive_containers::Header),
    Unread,
}

impl Header {
    fn read(sample: &Sample) -> Self {
        let known = format::avro::Header::read(&sample.head).map(Self::Avro);
        let known = known.or_else(|| format::hive_containers::Header::read(&sample.head).map(Self::Hive));
        known.unwrap_or(Self::Unread)
    }
}

fn form<'h>(
    headers: impl IntoIterator<Item = (&'h Location, &'h Header)>,
    reader: &ReadContext<'_>,
) -> FileProperties {
    let mut of_avro = Vec::new();
    let mut of_hive = Vec::new();
    let mut losses = Vec::new();
    for (file, header) in headers {
        match header {
            Header::Avro(header) => of_avro.push((file, header)),
            Header::Hive(header) => of_hive.push((file, header)),
            Header::Unread => {
                let what = "a header that the proxy cannot read, and may hold more than the table declares";
                losses.push(Loss { place: file.clone(), what: what.into() });
            }
        }
    }
    let mut form = if of_avro.is_empty() {
        hive_containers::properties(reader.table, &of_hive)
    } else {
        avro::properties(&of_avro, reader)
    };
    form.losses.extend(losses);
    form
}

pub(super) async fn learn(
    rewrite: &mut Rewrite<'_>,
    old: &OldFiles,
    reader: &ReadContext<'_>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let kinds = inspect::all(rewrite, old, None, |sample| Ok(Header::read(sample)), cx).await?;
    let mut form = form(kinds.iter().map(|kind| (&kind.sampled, &kind.found)), reader);
    if !form.losses.is_empty() || !hive_containers::holds_text(rewrite.table) {
        return Ok(form);
    }
    if rewrite.mode == Mode::Execute {
        let files = Vec::from_iter(kinds.into_iter().flat_map(|kind| kind.files));
        form.losses.extend(find_unread_text(rewrite, &files, cx).await?);
    } else {
        form.change("the statement is refused if a record has a malformed value or surplus fields, which a dry run cannot see");
    }
    Ok(form)
}

/// For new files beside `neighbour`.
pub(super) async fn like(
    rewrite: &Rewrite<'_>,
    neighbour: &Location,
    reader: &ReadContext<'_>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let samples = inspect::take_samples(rewrite, std::slice::from_ref(neighbour), 1, cx).await?;
    let header = samples.first().map(Header::read);
    Ok(form(samples.first().map(|sample| &sample.file).zip(header.as_ref()), reader))
}

async fn find_unread_text(
    rewrite: &mut Rewrite<'_>,
    files: &[Location],
    cx: Context<'_>,
) -> Result<Option<Loss>, Failure> {
    let table = rewrite.table;
    // It is named as a door, since nothing may ever be deleted with it.
    let name = table.name.door(&new_id());
    let raw = RawTable::of(table, &name, files, &rewrite.locked.mark(&name, cx.id));
    rewrite.will_make_door(name.clone());
    for statement in &raw.create {
        cx.uncancellable().run(statement).await?;
    }
    let found = values::read_file(&cx.run(&raw.query).await?, files);
    cx.run(&side_tables::drop(&name)).await?;
    Ok(found.map(|(file, column)| RawTable::loss(table, file, &column)))
}
