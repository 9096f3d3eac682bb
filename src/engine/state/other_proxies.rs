//! Remembers the statements of proxies that do not share this proxy's locks.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const MAX_STATEMENTS: usize = 10_000;

/// When each statement was first seen, by its id. So several short waits for the same statement add up.
#[derive(Default)]
pub struct OtherProxies(Mutex<HashMap<String, Instant>>);

impl OtherProxies {
    /// How long ago the statement `id` was first seen. `None` the first time.
    pub fn known_for(&self, id: &str) -> Option<Duration> {
        let mut first_seen = self.0.lock();
        if let Some(seen) = first_seen.get(id) {
            return Some(seen.elapsed());
        } else if first_seen.len() >= MAX_STATEMENTS {
            first_seen.clear();
        }
        first_seen.insert(id.into(), Instant::now());
        None
    }
}
