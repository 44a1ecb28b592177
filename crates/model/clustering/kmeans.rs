use std::sync::Arc;

use arrow::array::{Array, Int32Array};
use arrow::datatypes::{DataType, Field, Schema};
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::unit_rows;
use tindra_kernels::nearest::{Centres, Lens, Screen};

use crate::param::ParamMap;
use crate::vector::{Matrix, VectorInput};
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

/// How a [`KMeans`] fit went.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
        let KMeansState { feature_names, cluster_centers, .. } = self.state();
        Array2::from_shape_fn((cluster_centers.len(), feature_names.len()), |(i, j)| cluster_centers[i][j])
    }

    /// How the fit went.
    pub fn summary(&self) -> &KMeansSummary {
        &self.state().summary
    }
}

/// Reads finite vectors. For `cosine` they are scaled to length 1, where half the squared distance
/// between two is their cosine distance.
pub fn read_points(vectors: &VectorInput, array: &dyn Array, cosine: bool) -> Result<Matrix> {
    let points = vectors.read_finite(array)?;
    if !cosine {
        return Ok(points);
    }
    let scaled = unit_rows(&points.columns()).ok_or_else(|| {
        Error::data(format!(
            "column {:?} has a vector of zeros, which has no cosine distance; drop those rows",
            vectors.name
        ))
    })?;
    Ok(Matrix(scaled.into_iter().map(Into::into).collect()))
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
        let width = state.feature_names.len();
        width > 0
            && !state.cluster_centers.is_empty()
            && state.cluster_centers.iter().all(|centre| centre.len() == width)
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let (width, flat) = (state.feature_names.len(), state.cluster_centers.concat());
        let vectors = VectorInput::new(input, &self.features_col)?.of_width(width)?;
        let lens = Lens::around(&flat, width);
        let (centres, cosine) = (Centres::new(&flat, &lens), self.distance_measure == DistanceMeasure::Cosine);
        Ok(vec![Step::from_vector(&self.features_col, self.outputs(input)?.remove(0), move |array| {
            let points = read_points(&vectors, array, cosine)?;
            let nearest = centres.nearest(&Screen::new(&points.columns(), &lens), |row| points.row(row));
            Ok(Arc::new(Int32Array::from_iter_values(nearest.into_iter().map(u32::cast_signed))))
        })])
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! {
            feature_names: state.feature_names,
            cluster_centers: state.cluster_centers,
            cluster_sizes: state.summary.cluster_sizes,
            training_cost: state.summary.training_cost,
            num_iter: state.summary.num_iter,
            converged: state.summary.converged,
        }
    }
}
