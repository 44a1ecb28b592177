use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use ndarray::{Array2, Array3, ArrayView1};
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::{row_count, to_rows};
use tindra_kernels::mixture::Mixture;
use tindra_kernels::tree::first_largest;

use crate::param::ParamMap;
use crate::vector::{VectorInput, is_rectangle, to_matrix};
use crate::{Error, ErrorKind, Fitted, Learned, Result, Step, Task, schema};

crate::params! {
    /// A mixture of Gaussians with full covariances, fitted by expectation and maximisation from k-means.
    pub struct GaussianMixture {
        /// The vector column of features.
        features_col: String = "features", Named;
        /// The column to add, with the index of the likeliest component.
        prediction_col: String = "prediction", Named;
        /// The column to add with each component's probability.
        probability_col: String = "probability", Named;
        /// A column of row weights.
        weight_col: Option<String> = None, Named;
        /// The number of components.
        k: usize = 2, Between(2.0, 1e4);
        /// The most rounds.
        max_iter: usize = 100;
        /// Rounds stop when the log-likelihood of all rows moves by no more than this.
        tol: f64 = 0.01, AtLeast(0.0);
        /// The seed of the first centres.
        seed: u64 = 0;
    }
}

impl GaussianMixture {
    /// With the default parameters.
    pub fn new() -> Self {
        Self::default()
    }

    fn fields(&self, components: usize) -> [Field; 2] {
        [
            schema::vector_field(&self.probability_col, Some(components)),
            Field::new(&self.prediction_col, DataType::Int32, true),
        ]
    }
}

/// How a [`GaussianMixture`] fit went. A model that Spark saved has an empty one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GaussianMixtureSummary {
    /// The weighted log-likelihood of the training rows, at the start and after each round.
    pub log_likelihood_history: Vec<f64>,
    /// The number of training rows for which each component is the likeliest.
    pub cluster_sizes: Vec<usize>,
    /// Whether the rounds met `tol`.
    pub converged: bool,
}

/// What a [`GaussianMixture`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct GaussianMixtureState {
    /// The name of each feature.
    pub feature_names: Vec<String>,
    /// The share of each component.
    pub weights: Vec<f64>,
    /// The mean of each.
    pub means: Vec<Vec<f64>>,
    /// The covariance matrix of each, row by row.
    pub covariances: Vec<Vec<f64>>,
    /// How the fit went.
    pub summary: GaussianMixtureSummary,
}

/// A fitted [`GaussianMixture`].
pub type GaussianMixtureModel = Fitted<GaussianMixture>;

impl GaussianMixtureModel {
    /// The share of each component.
    pub fn weights(&self) -> ArrayView1<'_, f64> {
        (&self.state().weights).into()
    }

    /// A row for each component.
    pub fn means(&self) -> Array2<f64> {
        to_matrix(&self.state().means)
    }

    /// A matrix for each component.
    pub fn covariances(&self) -> Array3<f64> {
        let (all, width) = (&self.state().covariances, self.state().feature_names.len());
        Array3::from_shape_fn((all.len(), width, width), |(component, i, j)| all[component][i * width + j])
    }

    /// How the fit went.
    pub fn summary(&self) -> &GaussianMixtureSummary {
        &self.state().summary
    }
}

impl Learned for GaussianMixture {
    const MODEL_NAME: &'static str = "GaussianMixtureModel";
    const TASK: Option<Task> = Some(Task::Clustering);
    type State = GaussianMixtureState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        schema::find_vectors(input, &self.features_col).map(|_| self.fields(self.k).into())
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        let width = state.feature_names.len();
        [state.means.len(), state.covariances.len()] == [state.weights.len(); 2]
            && is_rectangle(&state.means, width)
            && is_rectangle(&state.covariances, width * width)
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let vectors = VectorInput::new(input, &self.features_col)?.of_width(state.feature_names.len())?.finite();
        let mixture = Mixture::new(&state.weights, &state.means, &state.covariances);
        let mixture =
            mixture.ok_or_else(|| Error::new(ErrorKind::Format, "a covariance is not finite; fit the model again"))?;
        let components = state.weights.len();
        let [probability, prediction] = self.fields(components);
        Ok(vec![
            vectors.dense_step(probability, move |columns| {
                Ok(to_rows(&mixture.shares(columns).0.chunks_exact(row_count(columns)).collect::<Vec<_>>()))
            }),
            Step::from_rows(&self.probability_col, prediction, move |shares| {
                shares.chunks_exact(components).map(|row| first_largest(row) as f64).collect()
            }),
        ])
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        let GaussianMixtureSummary { log_likelihood_history: history, cluster_sizes, converged } = &state.summary;
        let mut all = crate::attributes! {
            feature_names: state.feature_names,
            weights: state.weights,
            means: state.means,
            covariances: state.covariances,
        };
        if let Some(last) = history.last() {
            all.extend(crate::attributes! {
                cluster_sizes: *cluster_sizes,
                log_likelihood: *last,
                num_iter: history.len() - 1,
                converged: *converged,
            });
        }
        all
    }
}
