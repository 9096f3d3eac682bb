//! Learns the properties of Avro files, SequenceFiles and RCFiles, and finds data in them that the table does not read.

use super::{OldFiles, inspect};
use crate::engine::workspace::{Mode, Scratch, Target};
use crate::engine::{Context, new_id};
use crate::error::Failure;
use crate::format::{self, Sample};
use crate::plan::file_properties::calendar::ReadContext;
use crate::plan::file_properties::{FileProperties, Loss, RawTable, avro, hive_containers, values};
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

fn properties<'h>(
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
    let mut properties = if of_avro.is_empty() {
        hive_containers::properties(reader.table, &of_hive)
    } else {
        avro::properties(&of_avro, reader)
    };
    properties.losses.extend(losses);
    properties
}

pub async fn learn(
    target: &Target,
    scratch: &mut Scratch,
    old: &OldFiles,
    reader: &ReadContext<'_>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let kinds = inspect::all(&target.table, old, None, |sample| Ok(Header::read(sample)), cx).await?;
    let mut properties = properties(kinds.iter().map(|kind| (&kind.sampled, &kind.found)), reader);
    if !properties.losses.is_empty() || !hive_containers::holds_text(&target.table) {
        return Ok(properties);
    }
    if target.mode == Mode::Execute {
        let files = Vec::from_iter(kinds.into_iter().flat_map(|kind| kind.files));
        properties.losses.extend(find_unread_text(target, scratch, &files, cx).await?);
    } else {
        properties.change("the statement is refused if a record has a malformed value or surplus fields, which a dry run cannot see");
    }
    Ok(properties)
}

/// The properties for new files beside `neighbour`.
pub async fn like(
    neighbour: &Location,
    reader: &ReadContext<'_>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let samples = inspect::take_samples(reader.table, std::slice::from_ref(neighbour), 1, cx).await?;
    let header = samples.first().map(Header::read);
    Ok(properties(samples.first().map(|sample| &sample.file).zip(header.as_ref()), reader))
}

async fn find_unread_text(
    target: &Target,
    scratch: &mut Scratch,
    files: &[Location],
    cx: Context<'_>,
) -> Result<Option<Loss>, Failure> {
    let table = &target.table;
    // The table is named like a load target, because dropping it must never delete its files.
    let name = table.name.load_target(&new_id());
    let raw = RawTable::of(table, &name, files, &target.locked().mark(&name, cx.id));
    scratch.will_make_helper(name.clone(), cx);
    for statement in &raw.create {
        cx.uncancellable().run(statement).await?;
    }
    let found = values::read_file(&cx.run(&raw.query).await?, files);
    cx.run(&side_tables::drop(&name)).await?;
    Ok(found.map(|(file, column)| RawTable::loss(table, file, &column)))
}
