//! Chooses a few distinct points out of many, the same ones however the rows are partitioned.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

/// A priority, lowest first, then the row's position.
pub(super) type Key = (u64, u64);

/// The distinct points with the lowest keys.
#[derive(Serialize, Deserialize)]
pub(super) struct Picks {
    wanted: usize,
    found: Vec<(Key, Vec<f64>)>,
    /// No key above this can still be picked.
    bound: Key,
}

impl Picks {
    pub fn new(wanted: usize) -> Self {
        Self { wanted, found: vec![], bound: (u64::MAX, u64::MAX) }
    }

    #[inline]
    pub fn offer(&mut self, key: Key, point: &[f64]) {
        if key <= self.bound {
            self.found.push((key, point.into()));
            if self.found.len() / 2 > self.wanted.max(32) {
                self.tidy();
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.found.into_iter().for_each(|(key, point)| self.offer(key, &point));
    }

    fn tidy(&mut self) {
        self.found.sort_unstable_by_key(|(key, _)| *key);
        let mut seen = HashSet::default();
        // Adding 0 turns -0 into 0.
        self.found
            .retain(|(_, point)| seen.insert(point.iter().map(|value| (value + 0.0).to_bits()).collect::<Vec<_>>()));
        self.found.truncate(self.wanted);
        if let (true, Some((last, _))) = (self.found.len() == self.wanted, self.found.last()) {
            self.bound = *last;
        }
    }

    pub fn into_points(mut self) -> Vec<Vec<f64>> {
        self.tidy();
        self.found.into_iter().map(|(_, point)| point).collect()
    }
}
