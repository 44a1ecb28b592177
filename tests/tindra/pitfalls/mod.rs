//! Ordinary data that breaks other tools. Where a frame is built in memory, it is tried in 1, 3 and 16 partitions.

mod graphs;
mod pipelines;
mod reading;
