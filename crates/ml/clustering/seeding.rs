//! k-means|| (Bahmani et al., 2012): a few passes draw some multiple of `k` candidates, each with a chance that
//! grows with its distance from those drawn before. The driver then clusters the candidates.

use tindra_kernels::centroids::{RunningSums, Sums, Units};
use tindra_kernels::columns::squared_distances;
use tindra_kernels::random::Stream;
use tindra_model::Result;
use tindra_model::vector::Matrix;

use super::points::{Batch, Pick, Points};

/// Rounds of Lloyd's method on the candidates.
const LOCAL_ROUNDS: usize = 30;

/// At most `k` starting centres.
pub(super) fn spread_out(points: &Points, k: usize, steps: usize, draws: Stream) -> Result<Vec<Vec<f64>>> {
    let mut candidates = points.draw(1, draws)?;
    let mut measured = points.measure(&candidates, Pick::None)?;
    for step in 0..steps as u64 {
        let pick = Pick::ByCost(draws.fork(step), 2.0 * k as f64 / measured.cost);
        candidates.extend(points.measure(&candidates, pick)?.picks.into_points());
        measured = points.measure(&candidates, Pick::None)?;
    }
    if candidates.len() <= k {
        return Ok(candidates);
    }
    let weights: Vec<f64> = measured.clusters.iter().map(|&(_, weight)| weight).collect();
    let features =
        Matrix((0..candidates[0].len()).map(|j| candidates.iter().map(|point| point[j]).collect()).collect());
    let mut centres = plus_plus(&candidates, &features, &weights, k, draws.fork(u64::MAX));

    let largest = |values: &[f64]| values.iter().fold(0.0f64, |most, value| most.max(value.abs()));
    let units = Units::new(features.0.iter().map(|column| largest(column)), largest(&weights));
    let batch = Batch::new(candidates.concat(), Some(weights.into()), &points.lens);
    let (mut clusters, mut running) = (vec![], RunningSums::new(k, &units));
    for _ in 0..LOCAL_ROUNDS {
        batch.reassign(&points.centres(&centres), &units, &mut clusters, &mut running);
        let mut sums = Sums::new(k, &units);
        sums.add(&units, &running);
        let moved: Vec<Vec<f64>> = (0..k).filter_map(|cluster| sums.mean(&units, cluster)).collect();
        if std::mem::replace(&mut centres, moved) == centres {
            break;
        }
    }
    Ok(centres)
}

/// Greedy k-means++ (Arthur and Vassilvitskii, 2007): each centre is the best of a few draws.
fn plus_plus(candidates: &[Vec<f64>], matrix: &Matrix, weights: &[f64], k: usize, draws: Stream) -> Vec<Vec<f64>> {
    let (columns, trials) = (matrix.columns(), 2 + (k as f64).ln() as u64);
    let (mut centres, mut costs) = (vec![], weights.to_vec());
    while centres.len() < k {
        let total: f64 = costs.iter().sum();
        let trial = |trial: u64| {
            let mut left = draws.fork(centres.len() as u64).unit(trial) * total;
            let drawn = costs.iter().position(|cost| {
                left -= cost;
                left < 0.0
            })?;
            let mut after = squared_distances(&columns, &candidates[drawn]);
            for ((after, weight), &before) in after.iter_mut().zip(weights).zip(&costs) {
                *after = if centres.is_empty() { *after * weight } else { (*after * weight).min(before) };
            }
            Some((after.iter().sum::<f64>(), drawn, after))
        };
        let Some((_, drawn, after)) = (0..trials).filter_map(trial).min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        centres.push(candidates[drawn].clone());
        costs = after;
    }
    centres
}
