//! Models that group rows.

mod bisecting_kmeans;
mod gaussian_mixture;
mod kmeans;

pub use bisecting_kmeans::{BisectingKMeans, BisectingKMeansModel, BisectingKMeansState};
pub use gaussian_mixture::{GaussianMixture, GaussianMixtureModel, GaussianMixtureState, GaussianMixtureSummary};
use kmeans::with_points;
pub use kmeans::{DistanceMeasure, InitMode, KMeans, KMeansModel, KMeansState, KMeansSummary, directions};
