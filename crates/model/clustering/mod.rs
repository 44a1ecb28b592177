//! Models that group rows.

mod kmeans;

pub use kmeans::{DistanceMeasure, InitMode, KMeans, KMeansModel, KMeansState, KMeansSummary, read_points};
