use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tindra_kernels::bisect::CentreTree;
use tindra_kernels::columns::to_rows;

use super::{DistanceMeasure, KMeansSummary, with_points};
use crate::param::ParamMap;
use crate::vector::{VectorInput, to_matrix};
use crate::{Fitted, Learned, Result, Step, Task, schema};

crate::params! {
    /// Splits clusters in two with k-means, the costliest first, until there are `k` or none can be split. A row goes
    /// down the splits to the nearer centre each time.
    pub struct BisectingKMeans {
        /// The vector column of features.
        features_col: String = "features", Named;
        /// The column to add, with the index of the row's cluster.
        prediction_col: String = "prediction", Named;
        /// A column of row weights.
        weight_col: Option<String> = None, Named;
        /// The number of clusters.
        k: usize = 4, Between(2.0, 1e6);
        /// The most rounds of k-means in each split.
        max_iter: usize = 20, AtLeast(1.0);
        /// The fewest rows in a cluster that may be split: a count if 1 or more, and otherwise a share.
        min_divisible_cluster_size: f64 = 1.0, Above(0.0);
        /// How far apart two vectors are.
        distance_measure: DistanceMeasure = DistanceMeasure::Euclidean;
        /// The seed of the directions in which splits start.
        seed: u64 = 0;
    }
}

impl BisectingKMeans {
    /// With the default parameters.
    pub fn new() -> Self {
        Self::default()
    }
}

/// What a [`BisectingKMeans`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct BisectingKMeansState {
    /// The name of each feature.
    pub feature_names: Vec<String>,
    /// The splits. The clusters are its leaves, from left to right.
    pub tree: CentreTree,
    /// How the fit went.
    pub summary: KMeansSummary,
}

impl BisectingKMeansState {
    fn centres(&self) -> Vec<Vec<f64>> {
        self.tree.leaves().into_iter().map(|leaf| self.tree.centres[leaf].clone()).collect()
    }
}

/// A fitted [`BisectingKMeans`].
pub type BisectingKMeansModel = Fitted<BisectingKMeans>;

impl BisectingKMeansModel {
    /// One row for each cluster found.
    pub fn cluster_centers(&self) -> Array2<f64> {
        to_matrix(&self.state().centres())
    }

    /// How the fit went.
    pub fn summary(&self) -> &KMeansSummary {
        &self.state().summary
    }
}

impl Learned for BisectingKMeans {
    const MODEL_NAME: &'static str = "BisectingKMeansModel";
    const TASK: Option<Task> = Some(Task::Clustering);
    type State = BisectingKMeansState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        schema::find_vectors(input, &self.features_col)?;
        Ok(vec![Field::new(&self.prediction_col, DataType::Int32, true)])
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.tree.is_sound(state.feature_names.len())
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let vectors = VectorInput::new(input, &self.features_col)?.of_width(state.feature_names.len())?.finite();
        let (state, name, measure) = (state.clone(), self.features_col.clone(), self.distance_measure);
        let mut clusters = vec![0.0; state.tree.centres.len()];
        state.tree.leaves().into_iter().enumerate().for_each(|(cluster, leaf)| clusters[leaf] = cluster as f64);
        Ok(vec![vectors.dense_step(self.outputs(input)?.remove(0), move |columns| {
            with_points(columns, measure, &name, |points| {
                state.tree.leaf_of_each(&to_rows(points)).into_iter().map(|leaf| clusters[leaf]).collect()
            })
        })])
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { feature_names: state.feature_names, cluster_centers: state.centres() }
            .into_iter()
            .chain(state.summary.attributes())
            .collect()
    }
}
