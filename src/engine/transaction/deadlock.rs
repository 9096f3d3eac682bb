//! Finds transactions of this process that wait for each other.
//!
//! A transaction that keeps a table waits only for granted holds. Only another transaction can be waiting while it has
//! a granted hold, so the graph needs no other holders.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use crate::lock::Ticket;

#[derive(Default)]
pub struct WaitGraph(Mutex<Graph>);

#[derive(Default)]
struct Graph {
    last_number: u64,
    /// Which transaction keeps each hold.
    kept: HashMap<Ticket, u64>,
    /// For each hold that waits: its transaction, and what is in its way.
    waits: HashMap<Ticket, (u64, Vec<Ticket>)>,
}

impl WaitGraph {
    pub(super) fn next_number(&self) -> u64 {
        let mut graph = self.0.lock();
        graph.last_number += 1;
        graph.last_number
    }

    pub(super) fn keeps(&self, transaction: u64, hold: Ticket) {
        self.0.lock().kept.insert(hold, transaction);
    }

    pub(super) fn releases(&self, hold: Ticket) {
        self.0.lock().kept.remove(&hold);
    }

    /// Notes that `waiter` waits for `others`, and returns whether that closes a circle. Such a wait is not noted, so
    /// only one transaction in the circle gives up.
    pub(super) fn waits(&self, transaction: u64, waiter: Ticket, others: Vec<Ticket>) -> bool {
        let mut graph = self.0.lock();
        graph.waits.remove(&waiter);
        let is_circle = graph.leads_to(transaction, others.clone());
        if !is_circle && !others.is_empty() {
            graph.waits.insert(waiter, (transaction, others));
        }
        is_circle
    }
}

impl Graph {
    fn leads_to(&self, transaction: u64, mut holds: Vec<Ticket>) -> bool {
        let mut seen = HashSet::new();
        while let Some(hold) = holds.pop() {
            if let Some(&keeper) = self.kept.get(&hold).filter(|keeper| seen.insert(**keeper)) {
                holds.extend(
                    self.waits.values().filter(|(own, _)| *own == keeper).flat_map(|(_, others)| others),
                );
            }
        }
        seen.contains(&transaction)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_wait_that_closes_a_circle_is_a_deadlock() {
        let graph = WaitGraph::default();
        (1..=3).for_each(|transaction| graph.keeps(transaction, transaction * 10));
        assert!(!graph.waits(1, 11, vec![20]) && !graph.waits(2, 21, vec![99, 30]));
        assert!(graph.waits(3, 31, vec![10]));
        assert!(!graph.waits(1, 11, vec![20]), "a second transaction gave up");

        assert!(!graph.waits(2, 21, Vec::new()));
        assert!(!graph.waits(3, 31, vec![10]), "a wait that was over still counted");
    }
}
