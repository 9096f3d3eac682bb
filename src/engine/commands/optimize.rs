//! OPTIMIZE: rewrites that join small files, until none is left to join.

use crate::engine::rewrite::{self, Done, RewriteRequest};
use crate::engine::{Context, Engine};
use crate::error::Failure;
use crate::telemetry::{Extent, Volume};

/// Other writers may go on adding small files.
const MAX_PASSES: usize = 200;

/// Returns the files of the partitions that it names, before and after.
///
/// Joined files often shrink, so one pass may leave small ones. Each is a commit of its own.
pub async fn run(engine: &Engine, request: &RewriteRequest, cx: Context<'_>) -> Result<[Volume; 2], Failure> {
    let (mut before, mut after, mut whole) = (None, Volume::default(), None::<Extent>);
    for _ in 0..MAX_PASSES {
        let Done { extent, survey, .. } = rewrite::run(engine, request, cx).await?;
        (before, after) = (before.or(Some(survey.files)), survey.files);
        let Some(extent) = extent else { break };
        let (replaced, written) = (extent.replaced, extent.written.unwrap_or_default());
        after = after.without(replaced).and(written);
        whole = Some(extent.after(whole));
        whole.iter().for_each(|it| cx.observer.learns(it));
        if survey.is_final || written.files >= replaced.files {
            break;
        }
    }
    Ok([before.unwrap_or_default(), after])
}
