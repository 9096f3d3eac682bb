//! Holds back statements on tables from the proxy's start until their schemas have been searched for stages.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::lock::{Exclusion, Footprint, Hold, Locks, Role};
use crate::table::TablePattern;

const MAX_WANTED: usize = 1000;

#[derive(Default)]
pub struct Gate(Mutex<Option<Closed>>);

struct Closed {
    hold: Box<dyn Hold>,
    /// The hold no longer covers every table.
    is_narrowed: bool,
    /// The schemas that statements wait for.
    wanted: BTreeSet<String>,
}

impl Gate {
    pub fn close(&self, locks: &dyn Locks) {
        let label = "the search for unfinished commits that the proxy makes when it starts";
        let hold = locks.request(Role::Search, Footprint::writing(TablePattern::ANY), label.into());
        hold.standing();
        hold.exclude(Exclusion::Readers);
        *self.0.lock() = Some(Closed { hold, is_narrowed: false, wanted: BTreeSet::new() });
    }

    pub fn open(&self) {
        self.0.lock().take();
    }

    pub fn is_open(&self) -> bool {
        self.0.lock().is_none()
    }

    /// Whether a statement waits at most for the search of its own schemas.
    pub fn is_passable(&self) -> bool {
        self.0.lock().as_ref().is_none_or(|closed| closed.is_narrowed)
    }

    pub fn narrow_to(&self, schemas: &BTreeSet<String>) {
        if let Some(closed) = &mut *self.0.lock() {
            let writes = schemas.iter().map(|schema| TablePattern::in_schema(schema)).collect();
            closed.hold.narrow(Footprint { writes, ..Footprint::default() });
            closed.is_narrowed = true;
            closed.wanted.retain(|schema| schemas.contains(schema));
        }
    }

    /// Has the schemas that `waiter` needs searched next.
    pub fn note_waiter(&self, waiter: &dyn Hold) {
        if let Some(Closed { wanted, .. }) = &mut *self.0.lock() {
            let Footprint { reads, writes, .. } = waiter.footprint();
            let schemas = reads.iter().chain(&writes).filter_map(|pattern| pattern.parts().0);
            wanted.extend(schemas.take(MAX_WANTED.saturating_sub(wanted.len())).map(String::from));
        }
    }

    pub fn wanted(&self) -> BTreeSet<String> {
        self.0.lock().as_ref().map(|closed| closed.wanted.clone()).unwrap_or_default()
    }
}
