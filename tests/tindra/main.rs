//! Tests through the public API. They are one binary, because each takes long to link.

#[cfg(feature = "cluster")]
mod cluster;
mod conformance;
mod contract;
#[cfg(all(feature = "mongodb", feature = "mysql", feature = "postgres", feature = "sqlite"))]
mod databases;
#[cfg(feature = "delta")]
mod delta;
mod expressions;
mod files;
mod formats;
mod frames;
mod fuzz;
mod graphalytics;
mod laziness;
mod learners;
#[cfg(all(feature = "s3", feature = "cluster"))]
mod objects;
mod operators;
mod own_stages;
mod partitions;
mod pitfalls;
mod pregel;
mod processes;
mod properties;
mod reports;
mod reshaping;
mod saved_models;
mod serving;
mod sql;
#[cfg(feature = "stream")]
mod streams;
mod support;
mod trees;
mod tuning;
