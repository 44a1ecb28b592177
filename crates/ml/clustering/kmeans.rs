//! Lloyd's method, one pass a round.

use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_kernels::nearest::squared_distance;
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::Result;
use tindra_model::clustering::{DistanceMeasure, InitMode, KMeans, KMeansModel, KMeansState, KMeansSummary};

use super::points::{Pick, Points};
use super::rows::ByRow;
use super::seeding::spread_out;
use crate::Estimator;
use crate::examples::{Accept, Inputs, output_schema};

/// The direction of a point, unless it has none.
pub(super) fn direction(point: Vec<f64>) -> Option<Vec<f64>> {
    let length = point.iter().map(|value| value * value).sum::<f64>().sqrt();
    (length > 0.0).then(|| point.iter().map(|value| value / length).collect())
}

impl Estimator for KMeans {
    type Model = KMeansModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, &self.weight_col)
    }

    fn train(&self, frame: &DataFrame) -> Result<KMeansModel> {
        let cosine = self.distance_measure == DistanceMeasure::Cosine;
        let accept = if cosine { Accept::Directions } else { Accept::Finite };
        let (inputs, selected) = Inputs::select(frame, &self.features_col, None, self.weight_col.as_ref(), accept)?;
        let feature_names = inputs.feature_names();
        let points = Points::new(selected.prepare(ByRow(inputs))?, &feature_names)?;
        let as_centre = |mean: Vec<f64>| if cosine { direction(mean) } else { Some(mean) };
        // Between unit vectors, the cosine distance is half the squared distance.
        let (cost_factor, still) = if cosine { (0.5, 2.0 * self.tol) } else { (1.0, self.tol * self.tol) };

        let draws = Stream::new(self.seed, Purpose::Centres);
        let mut centres = match self.init_mode {
            InitMode::Random => points.draw(self.k, draws)?,
            InitMode::Parallel => {
                let means = spread_out(&points, self.k, self.init_steps, draws)?;
                means.into_iter().map(|mean| as_centre(mean.clone()).unwrap_or(mean)).collect()
            }
        };
        points.top_up(&mut centres, self.k)?;

        let (k, progress) = (centres.len(), frame.session().progress("k-means rounds", self.max_iter));
        let (assign, mut num_iter, mut converged) = (points.assigner(k), 0, false);
        while !converged && num_iter < self.max_iter {
            let sums = assign(&centres)?;
            let moved = |(cluster, old): (usize, &Vec<f64>)| {
                Some(as_centre(sums.mean(&points.units, cluster)?).unwrap_or_else(|| old.clone()))
            };
            let mut next: Vec<Vec<f64>> = centres.iter().enumerate().filter_map(moved).collect();
            converged = next.len() == centres.len()
                && next.iter().zip(&centres).all(|(new, old)| squared_distance(new, old) <= still);
            if next.len() < centres.len() {
                points.top_up(&mut next, k)?;
            }
            (centres, num_iter) = (next, num_iter + 1);
            progress.advance(1);
        }

        let measured = points.measure(&centres, Pick::None)?;
        let sizes = measured.clusters.iter().map(|&(rows, _)| rows);
        let (cluster_centers, cluster_sizes): (Vec<_>, Vec<_>) =
            centres.into_iter().zip(sizes).filter(|&(_, rows)| rows > 0).unzip();
        if cluster_centers.len() < self.k {
            tindra_core::warning!(
                "KMeans found only {} distinct clusters, fewer than k = {}",
                cluster_centers.len(),
                self.k
            );
        }
        if !converged {
            tindra_core::warning!("KMeans did not converge in {num_iter} rounds; raise max_iter or tol");
        }
        let summary = KMeansSummary { training_cost: cost_factor * measured.cost, cluster_sizes, num_iter, converged };
        Ok(KMeansModel::new(self.clone(), KMeansState { feature_names, cluster_centers, summary }))
    }
}
