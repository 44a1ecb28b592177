//! The silhouette in two linear passes: a point's mean squared distance to a cluster is its squared distance
//! to the cluster's mean plus the cluster's variance.

use std::collections::BTreeMap;

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::columns::squared_distances;
use tindra_kernels::moments::{Moments, Order};
use tindra_model::{Result, schema};

use super::{Evaluator, NO_ROWS, key, undefined};
use crate::examples::{Accept, Examples, Inputs};

/// Rows measured against every cluster before moving on, so that they stay in cache.
const BLOCK_ROWS: usize = 256;

tindra_model::choices! {
    /// A metric of clusters.
    pub enum ClusteringMetric {
        /// How much nearer a point is to its own cluster than to the next, from -1 to 1.
        Silhouette = "silhouette",
    }
}

tindra_model::choices! {
    /// The distance that a silhouette compares.
    pub enum SilhouetteDistance {
        /// The squared straight-line distance.
        SquaredEuclidean = "squared_euclidean",
        /// One minus the cosine of the angle.
        Cosine = "cosine",
    }
}

tindra_model::params! {
    /// Scores clusters.
    pub struct ClusteringEvaluator {
        /// The metric.
        metric_name: ClusteringMetric = ClusteringMetric::Silhouette;
        /// The points.
        features_col: String = "features", Named;
        /// Each point's cluster.
        prediction_col: String = "prediction", Named;
        /// A column of row weights.
        weight_col: Option<String> = None, Named;
        /// The distance.
        distance_measure: SilhouetteDistance = SilhouetteDistance::SquaredEuclidean;
    }
}

impl ClusteringEvaluator {
    /// With the default metric.
    pub fn new() -> Self {
        Self::default()
    }

    /// The silhouette, by squared distances.
    pub fn silhouette() -> Self {
        Self::default()
    }
}

#[derive(Serialize, Deserialize)]
struct Summarise;

impl Reduce for Summarise {
    type Output = BTreeMap<u64, Moments>;

    fn zero(&self) -> Self::Output {
        BTreeMap::new()
    }

    fn merge(&self, clusters: &mut Self::Output, later: Self::Output) -> Result<()> {
        later
            .into_iter()
            .for_each(|(key, moments)| clusters.entry(key).or_insert(Moments::new(Order::Variances)).merge(moments));
        Ok(())
    }
}

impl Pass for Summarise {
    type Block = Vec<Examples>;
    type Scratch = ();

    fn add(&self, clusters: &mut Self::Output, block: &Vec<Examples>, _: Partition, _: &mut ()) -> Result<()> {
        for examples in block {
            let mut members = BTreeMap::<u64, Vec<usize>>::new();
            examples
                .labels
                .iter()
                .enumerate()
                .for_each(|(row, &cluster)| members.entry(key(cluster)).or_default().push(row));
            for (key, rows) in members {
                let values: Vec<f64> =
                    examples.features.0.iter().flat_map(|column| rows.iter().map(|&row| column[row])).collect();
                let weights: Vec<f64> = rows.iter().map(|&row| examples.weight(row)).collect();
                let moments = clusters.entry(key).or_insert(Moments::new(Order::Variances));
                moments.add(&values.chunks(rows.len()).collect::<Vec<_>>(), Some(&weights));
            }
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Cluster {
    key: u64,
    weight: f64,
    mean: Vec<f64>,
    variance: f64,
}

#[derive(Serialize, Deserialize)]
struct Silhouettes(Vec<Cluster>);

impl Reduce for Silhouettes {
    /// The weighted sum.
    type Output = f64;

    fn zero(&self) -> f64 {
        0.0
    }

    fn merge(&self, sum: &mut f64, later: f64) -> Result<()> {
        *sum += later;
        Ok(())
    }
}

impl Pass for Silhouettes {
    type Block = Vec<Examples>;
    type Scratch = ();

    fn add(&self, sum: &mut f64, block: &Vec<Examples>, _: Partition, _: &mut ()) -> Result<()> {
        for (examples, first) in block
            .iter()
            .flat_map(|examples| (0..examples.rows()).step_by(BLOCK_ROWS).map(move |first| (examples, first)))
        {
            let rows = first..examples.rows().min(first + BLOCK_ROWS);
            let columns: Vec<&[f64]> = examples.features.0.iter().map(|column| &column[rows.clone()]).collect();
            // For each row: its mean distance to its own cluster, that cluster's weight, and to the nearest other.
            let mut found = vec![(0.0, 0.0, f64::INFINITY); rows.len()];
            for cluster in &self.0 {
                let distances = squared_distances(&columns, &cluster.mean);
                for ((found, distance), &own) in found.iter_mut().zip(distances).zip(&examples.labels[rows.clone()]) {
                    let distance = distance + cluster.variance;
                    *found = if key(own) == cluster.key {
                        (distance, cluster.weight, found.2)
                    } else {
                        (found.0, found.1, distance.min(found.2))
                    };
                }
            }
            for (row, (own, cluster_weight, other)) in rows.zip(found) {
                let weight = examples.weight(row);
                // A point is not its own neighbour, and one that is alone in its cluster scores 0.
                let own = own * cluster_weight / (cluster_weight - weight);
                if cluster_weight > weight && own != other {
                    *sum += weight * (other - own) / own.max(other);
                }
            }
        }
        Ok(())
    }
}

impl Evaluator for ClusteringEvaluator {
    fn metric(&self) -> &'static str {
        self.metric_name.name()
    }

    fn is_larger_better(&self) -> bool {
        true
    }

    fn check_columns(&self, input: &Schema) -> Result<()> {
        schema::find_vectors(input, &self.features_col)?;
        self.weight_col
            .iter()
            .chain([&self.prediction_col])
            .try_for_each(|name| schema::find_numbers(input, name).map(drop))
    }

    fn score(&self, frame: &DataFrame) -> Result<f64> {
        let accept =
            if self.distance_measure == SilhouetteDistance::Cosine { Accept::Directions } else { Accept::Finite };
        let (inputs, selected) =
            Inputs::select(frame, &self.features_col, Some(&self.prediction_col), self.weight_col.as_ref(), accept)?;
        let points = selected.prepare(inputs)?;
        let describe = |(key, moments): (u64, Moments)| Cluster {
            key,
            weight: moments.weight(),
            mean: (0..moments.width()).map(|j| moments.mean(j)).collect(),
            variance: (0..moments.width()).map(|j| moments.variance(j)).sum(),
        };
        let clusters: Vec<Cluster> =
            points.run(&Summarise)?.into_iter().map(describe).filter(|cluster| cluster.weight > 0.0).collect();
        if clusters.len() < 2 {
            return Err(undefined(self.metric(), if clusters.is_empty() { NO_ROWS } else { "all are in one cluster" }));
        }
        let weight: f64 = clusters.iter().map(|cluster| cluster.weight).sum();
        Ok(points.run(&Silhouettes(clusters))? / weight)
    }
}

tindra_core::register! { pass: Summarise, Silhouettes; }
