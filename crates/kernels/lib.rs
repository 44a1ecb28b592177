//! Tindra's numeric kernels. They work on slices and know nothing of Arrow or the query engine,
//! so this crate builds in seconds. SIMD is chosen at run time.
//!
//! This is an internal crate: its API follows what the other Tindra crates need.

pub mod algebra;
pub mod bisect;
pub mod centroids;
pub mod classes;
pub mod columns;
pub mod factors;
pub mod fixed;
pub mod graph;
pub mod least_squares;
pub mod linear;
pub mod mixture;
pub mod moments;
pub mod nearest;
pub mod random;
pub mod spread;
pub mod tree;
pub mod view;

mod cpu;
mod exp;
mod gram;
