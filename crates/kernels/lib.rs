//! Tindra's numeric kernels. They work on slices and know nothing of Arrow or the query engine,
//! so this crate builds in seconds. SIMD is chosen at run time.
//!
//! This is an internal crate: its API follows what the other Tindra crates need.

pub mod centroids;
pub mod columns;
pub mod fixed;
pub mod graph;
pub mod least_squares;
pub mod moments;
pub mod nearest;
pub mod random;
pub mod tree;

mod cpu;
mod gram;
