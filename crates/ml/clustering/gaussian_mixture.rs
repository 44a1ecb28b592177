//! Expectation and maximisation, one pass a round, from the clusters of k-means.

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::algebra::dot;
use tindra_kernels::mixture::Mixture;
use tindra_kernels::moments::{Moments, Order};
use tindra_model::Result;
use tindra_model::clustering::{
    GaussianMixture, GaussianMixtureModel, GaussianMixtureState, GaussianMixtureSummary, KMeans,
};

use crate::Estimator;
use crate::examples::{Accept, Examples, Inputs, output_schema, too_large};

const KMEANS_ROUNDS: usize = 10;
/// The share of each feature's overall variance that is added to a component's, so that none collapses onto a point.
const RIDGE: f64 = 1e-10;

#[derive(Serialize, Deserialize)]
struct Expect {
    mixture: Mixture,
    components: usize,
}

#[derive(Serialize, Deserialize)]
struct Expected {
    log_likelihood: f64,
    /// For each component, its share of the rows, and the number that it is the likeliest for.
    components: Vec<(Moments, usize)>,
}

impl Reduce for Expect {
    type Output = Expected;

    fn zero(&self) -> Expected {
        Expected { log_likelihood: 0.0, components: vec![(Moments::new(Order::Covariances), 0); self.components] }
    }

    fn merge(&self, expected: &mut Expected, later: Expected) -> Result<()> {
        expected.log_likelihood += later.log_likelihood;
        for ((moments, rows), later) in expected.components.iter_mut().zip(later.components) {
            moments.merge(later.0);
            *rows += later.1;
        }
        Ok(())
    }
}

impl Pass for Expect {
    type Block = Vec<Examples>;
    type Scratch = ();

    fn add(&self, expected: &mut Expected, block: &Vec<Examples>, _: Partition, _: &mut ()) -> Result<()> {
        for examples in block {
            let (points, rows) = (examples.features.columns(), examples.rows());
            let (mut shares, densities) = self.mixture.shares(&points);
            expected.log_likelihood +=
                examples.weights.as_ref().map_or_else(|| densities.iter().sum(), |weights| dot(&densities, weights));
            for row in 0..rows {
                let likeliest = (1..self.components).fold(0, |best, other| {
                    if shares[other * rows + row] > shares[best * rows + row] { other } else { best }
                });
                expected.components[likeliest].1 += 1;
            }
            for ((moments, _), shares) in expected.components.iter_mut().zip(shares.chunks_exact_mut(rows)) {
                shares.iter_mut().zip(examples.weights.iter().flatten()).for_each(|(share, weight)| *share *= weight);
                moments.add(&points, Some(shares));
            }
        }
        Ok(())
    }
}

/// Round components of one size around the centres of k-means.
fn start(stage: &GaussianMixture, frame: &DataFrame, feature_names: Vec<String>) -> Result<GaussianMixtureState> {
    let kmeans = KMeans::new().features_col(&stage.features_col).weight_col(stage.weight_col.clone());
    let clusters = kmeans.k(stage.k).max_iter(KMEANS_ROUNDS).seed(stage.seed).train(frame)?;
    let (means, width): (Vec<Vec<f64>>, _) =
        (clusters.cluster_centers().outer_iter().map(|centre| centre.to_vec()).collect(), feature_names.len());
    let rows = clusters.summary().cluster_sizes.iter().sum::<usize>() as f64;
    let weights = clusters.summary().cluster_sizes.iter().map(|&size| size as f64 / rows).collect();
    let variance = (clusters.summary().training_cost / rows / width as f64).max(1e-100);
    let round: Vec<f64> = (0..width * width).map(|cell| if cell % (width + 1) == 0 { variance } else { 0.0 }).collect();
    Ok(GaussianMixtureState {
        feature_names,
        weights,
        covariances: vec![round; means.len()],
        means,
        summary: GaussianMixtureSummary::default(),
    })
}

/// A component that no row has a share in keeps its place, with a weight of 0.
fn maximise(state: &mut GaussianMixtureState, expected: &Expected) {
    let (mut overall, width) = (Moments::new(Order::Covariances), state.feature_names.len());
    expected.components.iter().for_each(|(moments, _)| overall.merge(moments.clone()));
    for (component, (moments, _)) in expected.components.iter().enumerate() {
        state.weights[component] = moments.weight() / overall.weight();
        if moments.weight() > 0.0 {
            state.means[component] = (0..width).map(|j| moments.mean(j)).collect();
            state.covariances[component] = moments.covariances();
            (0..width).for_each(|j| state.covariances[component][j * (width + 1)] += RIDGE * overall.variance(j));
        }
    }
}

impl Estimator for GaussianMixture {
    type Model = GaussianMixtureModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, &self.weight_col)
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (inputs, selected) =
            Inputs::select(frame, &self.features_col, None, self.weight_col.as_ref(), Accept::Finite)?;
        inputs.check_covariances(self.k)?;
        let mut state = start(self, frame, inputs.feature_names())?;
        let (points, progress) = (selected.prepare(inputs)?, frame.session().progress("mixture rounds", self.max_iter));
        loop {
            let mixture = Mixture::new(&state.weights, &state.means, &state.covariances).ok_or_else(too_large)?;
            let (expected, summary) =
                (points.run(&Expect { mixture, components: state.weights.len() })?, &mut state.summary);
            summary.converged = summary
                .log_likelihood_history
                .last()
                .is_some_and(|last| (expected.log_likelihood - last).abs() <= self.tol);
            summary.log_likelihood_history.push(expected.log_likelihood);
            summary.cluster_sizes = expected.components.iter().map(|&(_, rows)| rows).collect();
            if summary.converged || summary.log_likelihood_history.len() > self.max_iter {
                break;
            }
            maximise(&mut state, &expected);
            progress.advance(1);
        }
        if !state.summary.converged {
            tindra_core::warning!(
                "GaussianMixture did not converge in {} rounds; raise max_iter or tol",
                self.max_iter
            );
        }
        Ok(Self::Model::new(self.clone(), state))
    }
}

tindra_core::register! { pass: Expect; }
