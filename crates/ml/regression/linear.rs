//! Linear regression: one pass for the covariances of features and label, then a small solve on the driver.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_kernels::least_squares::Problem;
use tindra_kernels::moments::{Moments, Order};
use tindra_model::regression::{
    LinearRegression, LinearRegressionModel, LinearRegressionState, LinearRegressionSummary, Solver,
};
use tindra_model::{Error, Result};

use crate::Estimator;
use crate::examples::{Accept, Inputs, no_rows, output_schema, too_large};
use crate::traits::group_equal;

/// The covariances of this many features take 800 MB for each thread.
const MAX_FEATURES: usize = 10_000;

/// The moments of the features, with the label as one more.
#[derive(Serialize, Deserialize)]
struct Covariances(Inputs);

impl Reduce for Covariances {
    type Output = Moments;

    fn zero(&self) -> Moments {
        Moments::new(Order::Covariances)
    }

    fn merge(&self, moments: &mut Moments, later: Moments) -> Result<()> {
        moments.merge(later);
        Ok(())
    }
}

impl Scan for Covariances {
    fn add(&self, moments: &mut Moments, batch: &RecordBatch) -> Result<()> {
        let examples = self.0.read(batch)?;
        let mut columns = examples.features.columns();
        columns.push(&examples.labels);
        moments.add(&columns, examples.weights.as_deref());
        // A value that is not finite shows in its mean, which spares looking at each.
        if (0..moments.width()).any(|j| !moments.mean(j).is_finite()) {
            self.0.vectors.read_finite(batch.column(0))?;
        }
        Ok(())
    }
}

fn measure(stage: &LinearRegression, frame: &DataFrame) -> Result<(Vec<String>, Moments)> {
    let (label, weight) = (Some(&stage.label_col), stage.weight_col.as_ref());
    let (inputs, selected) = Inputs::select(frame, &stage.features_col, label, weight, Accept::Missing)?;
    if inputs.width() > MAX_FEATURES {
        return Err(Error::schema(format!(
            "there are {} features, but the limit is {MAX_FEATURES}; use fewer",
            inputs.width()
        )));
    }
    let (names, moments) = (inputs.feature_names(), selected.run_scan(&Covariances(inputs))?);
    if moments.weight() == 0.0 { Err(no_rows()) } else { Ok((names, moments)) }
}

fn solve(stage: &LinearRegression, feature_names: &[String], moments: &Moments) -> Result<LinearRegressionModel> {
    let label = feature_names.len();
    let centre = |j: usize| if stage.fit_intercept { 0.0 } else { moments.mean(j) };
    let product = |i: usize, j: usize| moments.covariance(i, j) + centre(i) * centre(j);
    if !(0..=label).all(|j| product(j, j).is_finite()) {
        return Err(too_large());
    }
    let correction = if stage.solver == Solver::LBfgs { moments.sample_correction() } else { 1.0 };
    let std = |j: usize| (moments.variance(j) * correction).sqrt();
    let label_scale = [std(label), centre(label).abs(), 1.0].into_iter().find(|&scale| scale > 0.0).unwrap_or(1.0);

    // The solver works in units where each feature's second moment and the label's spread are 1.
    let used: Vec<(usize, f64)> =
        (0..label).filter(|&j| product(j, j) > 0.0).map(|j| (j, product(j, j).sqrt())).collect();
    let penalised = |&(j, scale): &(usize, f64)| if stage.standardization { std(j) / scale } else { 1.0 / scale };
    let (strength, mix) = (stage.reg_param / label_scale, stage.elastic_net_param);
    let entry = |a: &(usize, f64), b: &(usize, f64)| {
        let ridge = if a.0 == b.0 && strength > 0.0 { strength * (1.0 - mix) * penalised(a).powi(2) } else { 0.0 };
        product(a.0, b.0) / a.1 / b.1 + ridge
    };
    let problem = Problem {
        matrix: used.iter().flat_map(|a| used.iter().map(move |b| entry(a, b))).collect(),
        target: used.iter().map(|&(j, scale)| product(j, label) / scale / label_scale).collect(),
        l1: used.iter().map(|feature| strength * mix * penalised(feature)).collect(),
    };
    let solution = problem.solve(stage.max_iter, stage.tol);

    let mut coefficients = vec![0.0; label];
    used.iter()
        .zip(&solution.coefficients)
        .for_each(|(&(j, scale), value)| coefficients[j] = value * label_scale / scale);
    let at_means: f64 = coefficients.iter().enumerate().map(|(j, coefficient)| coefficient * moments.mean(j)).sum();
    if !at_means.is_finite() {
        return Err(too_large());
    }
    if !solution.converged {
        tracing::warn!("LinearRegression did not converge in {} iterations; raise max_iter", solution.iterations);
    } else if stage.reg_param == 0.0 && solution.rank < label {
        let rank = solution.rank;
        tracing::warn!(
            "LinearRegression: {label} features have rank {rank}, as some are constant or collinear; the smallest coefficients that fit are used"
        );
    }
    let state = LinearRegressionState {
        feature_names: feature_names.into(),
        coefficients,
        intercept: if stage.fit_intercept { moments.mean(label) - at_means } else { 0.0 },
        summary: LinearRegressionSummary {
            rank: solution.rank,
            total_iterations: solution.iterations,
            converged: solution.converged,
        },
    };
    Ok(LinearRegressionModel::new(stage.clone(), state))
}

impl Estimator for LinearRegression {
    type Model = LinearRegressionModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, self.weight_col.iter().chain([&self.label_col]))
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        measure(self, frame).and_then(|(names, moments)| solve(self, &names, &moments))
    }

    /// Candidates that read the same columns share the pass.
    fn train_many(
        candidates: &[&Self],
        frame: &DataFrame,
        each: &mut dyn FnMut(usize, Self::Model) -> Result<()>,
    ) -> Result<()> {
        for group in
            group_equal(candidates.iter().map(|stage| (&stage.features_col, &stage.label_col, &stage.weight_col)))
        {
            let (names, moments) = measure(candidates[group[0]], frame)?;
            group.into_iter().try_for_each(|index| each(index, solve(candidates[index], &names, &moments)?))?;
        }
        Ok(())
    }
}
