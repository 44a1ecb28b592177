//! Tests through the public API. They are one binary, because each takes long to link.

mod conformance;
mod contract;
mod expressions;
mod files;
mod formats;
mod frames;
mod graphalytics;
mod laziness;
mod learners;
mod operators;
mod own_stages;
mod partitions;
mod pitfalls;
mod pregel;
mod properties;
mod reshaping;
mod saved_models;
mod serving;
mod sql;
mod support;
mod trees;
mod tuning;
