//! Decision trees on binned features.
//!
//! Features are binned once ([`bins`]) into [`Rows`]. A node's histogram holds integers, so it is the
//! same however the rows are partitioned, and randomness is keyed by tree and node. Growing whole trees
//! from resident rows ([`Grower::grow`]) and growing them level by level from passes over partitions
//! ([`Grower::accumulate`]) therefore give the same tree. [`Forest`] scores the result.

pub mod bins;
pub mod boost;

mod flat;
mod grow;
mod histogram;
mod rows;
mod sample;
mod score;
mod split;

pub use flat::Tree;
pub use grow::{Bagging, Grower, Node, OpenNode};
pub use rows::{Rows, Target, UnknownCategory};
pub use score::Forest;
pub use split::{Impurity, Limits};

/// The index of the largest value; the first of several.
pub fn first_largest(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}
