use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::{Columns, unit_rows};
use tindra_kernels::nearest::{Centres, Lens, Screen};

use crate::param::ParamMap;
use crate::vector::{Matrix, VectorInput, is_rectangle, to_matrix};
use crate::{Error, Fitted, Learned, Result, Step, Task, schema};

crate::choices! {
    /// How the first centres are chosen.
    pub enum InitMode {
        /// The parallel form of k-means++, which spreads them out.
        Parallel = "k-means||",
        /// Distinct rows drawn at random.
        Random = "random",
    }
}

crate::choices! {
    /// How far apart two vectors are.
    pub enum DistanceMeasure {
        /// The straight-line distance.
        Euclidean = "euclidean",
        /// One minus the cosine of their angle.
        Cosine = "cosine",
    }
}

crate::params! {
    /// Lloyd's k-means. It finds fewer than `k` clusters if there are fewer distinct points, and restarts
    /// a cluster that empties from the point farthest from its centre.
    pub struct KMeans {
        /// The vector column of features.
        features_col: String = "features", Named;
        /// The column to add, with the index of the nearest centre.
        prediction_col: String = "prediction", Named;
        /// A column of row weights.
        weight_col: Option<String> = None, Named;
        /// The number of clusters.
        k: usize = 2, Between(2.0, 1e6);
        /// How the first centres are chosen.
        init_mode: InitMode = InitMode::Parallel;
        /// Rounds of k-means||.
        init_steps: usize = 2, Between(1.0, 100.0);
        /// The most rounds of Lloyd's method.
        max_iter: usize = 20;
        /// Rounds stop when no centre moves by more than this.
        tol: f64 = 1e-4, AtLeast(0.0);
        /// How far apart two vectors are.
        distance_measure: DistanceMeasure = DistanceMeasure::Euclidean;
        /// The seed of the first centres.
        seed: u64 = 0;
    }
}

impl KMeans {
    /// With the default parameters.
    pub fn new() -> Self {
        Self::default()
    }
}

/// How a k-means fit went. A model that Spark saved has an empty one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KMeansSummary {
    /// The weighted sum, over the training rows, of the squared (or cosine) distance to the nearest centre.
    pub training_cost: f64,
    /// The number of training rows in each cluster.
    pub cluster_sizes: Vec<usize>,
    /// Rounds of Lloyd's method.
    pub num_iter: usize,
    /// Whether the rounds met `tol`.
    pub converged: bool,
}

impl KMeansSummary {
    pub(super) fn attributes(&self) -> ParamMap {
        if self.cluster_sizes.is_empty() {
            return ParamMap::new();
        }
        crate::attributes! {
            cluster_sizes: self.cluster_sizes,
            training_cost: self.training_cost,
            num_iter: self.num_iter,
            converged: self.converged,
        }
    }
}

/// What a [`KMeans`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct KMeansState {
    /// The name of each feature.
    pub feature_names: Vec<String>,
    /// The centres.
    pub cluster_centers: Vec<Vec<f64>>,
    /// How the fit went.
    pub summary: KMeansSummary,
}

/// A fitted [`KMeans`].
pub type KMeansModel = Fitted<KMeans>;

impl KMeansModel {
    /// One row for each cluster found.
    pub fn cluster_centers(&self) -> Array2<f64> {
        to_matrix(&self.state().cluster_centers)
    }

    /// How the fit went.
    pub fn summary(&self) -> &KMeansSummary {
        &self.state().summary
    }
}

/// The vectors of the column `name` scaled to length 1, where half the squared distance between two is their cosine
/// distance.
pub fn directions(columns: &Columns, name: &str) -> Result<Matrix> {
    let zeros =
        || Error::data(format!("column {name:?} has a vector of zeros, which has no cosine distance; drop those rows"));
    Ok(Matrix(unit_rows(columns).ok_or_else(zeros)?.into_iter().map(Into::into).collect()))
}

/// Hands `work` the points between which `measure` follows the straight-line distance.
pub(super) fn with_points<R>(
    columns: &Columns,
    measure: DistanceMeasure,
    name: &str,
    work: impl FnOnce(&Columns) -> R,
) -> Result<R> {
    Ok(if measure == DistanceMeasure::Cosine { work(&directions(columns, name)?.columns()) } else { work(columns) })
}

impl Learned for KMeans {
    const MODEL_NAME: &'static str = "KMeansModel";
    const TASK: Option<Task> = Some(Task::Clustering);
    type State = KMeansState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        schema::find_vectors(input, &self.features_col)?;
        Ok(vec![Field::new(&self.prediction_col, DataType::Int32, true)])
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        is_rectangle(&state.cluster_centers, state.feature_names.len())
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let (width, flat) = (state.feature_names.len(), state.cluster_centers.concat());
        let vectors = VectorInput::new(input, &self.features_col)?.of_width(width)?;
        let lens = Lens::around(&flat, width);
        let (centres, measure, name) = (Centres::new(&flat, &lens), self.distance_measure, self.features_col.clone());
        Ok(vec![vectors.finite().dense_step(self.outputs(input)?.remove(0), move |columns| {
            with_points(columns, measure, &name, |points| {
                let point = |row: usize| points.iter().map(|column| column[row]).collect::<Vec<f64>>();
                centres.nearest(&Screen::new(points, &lens), point).into_iter().map(f64::from).collect()
            })
        })])
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { feature_names: state.feature_names, cluster_centers: state.cluster_centers }
            .into_iter()
            .chain(state.summary.attributes())
            .collect()
    }
}
