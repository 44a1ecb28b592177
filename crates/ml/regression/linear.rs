//! Linear regression: one pass for the covariances of features and label, then a small solve on the driver. Too many
//! features for that are fitted by L-BFGS.

use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_kernels::algebra::Cholesky;
use tindra_kernels::least_squares::Problem;
use tindra_kernels::linear::Loss;
use tindra_kernels::moments::Moments;
use tindra_model::Result;
use tindra_model::linear::Uncertainty;
use tindra_model::regression::{
    LinearRegression, LinearRegressionModel, LinearRegressionState, LinearRegressionSummary, Solver,
};

use crate::Estimator;
use crate::covariances::covariances;
use crate::examples::{Accept, Inputs, output_schema, too_large};
use crate::linear::{Labels, Objective, Penalty, Training};
use crate::traits::share_work;

/// The most dense features whose covariances are taken, which is also where Spark changes solver.
const MAX_DENSE_FEATURES: usize = 4096;
/// The same for sparse ones, whose covariances cost as much but whose other passes cost far less.
const MAX_SPARSE_FEATURES: usize = 500;

/// What a fit needs of the rows.
enum Measured {
    /// The names of the features, and their moments with the label's as one more.
    Covariances(Vec<String>, Moments),
    Rows(Box<Training>),
}

fn measure(stage: &LinearRegression, frame: &DataFrame) -> Result<Measured> {
    let (label, weight) = (Some(&stage.label_col), stage.weight_col.as_ref());
    let (inputs, selected) = Inputs::select(frame, &stage.features_col, label, weight, Accept::Missing)?;
    if inputs.width() > if inputs.vectors.is_sparse { MAX_SPARSE_FEATURES } else { MAX_DENSE_FEATURES } {
        return Ok(Measured::Rows(Box::new(Training::new(
            frame,
            &stage.features_col,
            [label, weight, None],
            Labels::Any,
        )?)));
    }
    Ok(Measured::Covariances(inputs.feature_names(), covariances(inputs, &selected)?))
}

fn solve(stage: &LinearRegression, measured: &Measured) -> Result<LinearRegressionModel> {
    let state = match measured {
        Measured::Covariances(names, moments) => solve_directly(stage, names, moments)?,
        Measured::Rows(training) => iterate(stage, training)?,
    };
    Ok(LinearRegressionModel::new(stage.clone(), state))
}

/// What turns a population variance into that which Spark's solver would use.
fn correction(stage: &LinearRegression, width: usize, moments: &Moments) -> f64 {
    let is_lbfgs = stage.solver == Solver::LBfgs || stage.solver == Solver::Auto && width > MAX_DENSE_FEATURES;
    if is_lbfgs { moments.sample_correction() } else { 1.0 }
}

/// The spread of the label, by which Spark divides the L2 penalty.
fn label_scale(stage: &LinearRegression, std: f64, mean: f64) -> f64 {
    [std, if stage.fit_intercept { 0.0 } else { mean.abs() }].into_iter().find(|&scale| scale > 0.0).unwrap_or(1.0)
}

fn iterate(stage: &LinearRegression, training: &Training) -> Result<LinearRegressionState> {
    let (labels, width) = (&training.labels.moments, training.names.len());
    let std = |variance: f64| (variance * correction(stage, width, labels)).sqrt();
    let units =
        (0..width).map(|j| if stage.standardization { std(training.spread.variance(j)) } else { 1.0 }).collect();
    let mut penalty = Penalty::elastic_net(stage.reg_param, stage.elastic_net_param, units);
    penalty.l2 /= label_scale(stage, std(labels.variance(0)), labels.mean(0));
    let objective = Objective::new(training, Loss::Squared, 1, stage.fit_intercept, &penalty);
    let found = objective.minimise(objective.start(&[labels.mean(0)]), (stage.max_iter, stage.tol))?;
    let mut state = objective.state("LinearRegression", &found)?;
    let (coefficients, total_iterations) = (state.coefficients.remove(0), found.history.len() - 1);
    let rank = coefficients.iter().filter(|&&coefficient| coefficient != 0.0).count();
    let summary = LinearRegressionSummary { rank, total_iterations, converged: found.converged, uncertainty: None };
    Ok(LinearRegressionState {
        feature_names: state.feature_names,
        coefficients,
        intercept: state.intercepts[0],
        summary,
    })
}

/// The standard errors of a problem in which each of the `used` features has been divided by its scale.
fn uncertainty(
    stage: &LinearRegression,
    moments: &Moments,
    factor: &Cholesky,
    used: &[(usize, f64)],
    mean_squared_error: f64,
) -> Option<Uncertainty> {
    let (size, label) = (used.len(), moments.width() - 1);
    let degrees = Some(moments.rows() as f64 - (size + usize::from(stage.fit_intercept)) as f64)
        .filter(|&degrees| degrees > 0.0)?;
    let means: Vec<f64> = used.iter().map(|&(j, scale)| moments.mean(j) / scale).collect();
    let (of_each, at_means) = factor.variances(&means);
    let error = |variance: f64| (variance * mean_squared_error.max(0.0) / degrees).sqrt();
    let mut standard_errors = vec![f64::NAN; label];
    used.iter().zip(of_each).for_each(|(&(j, scale), variance)| standard_errors[j] = error(variance) / scale);
    standard_errors.extend(stage.fit_intercept.then(|| error(1.0 + at_means)));
    Some(Uncertainty { standard_errors, degrees_of_freedom: Some(degrees) })
}

fn solve_directly(
    stage: &LinearRegression,
    feature_names: &[String],
    moments: &Moments,
) -> Result<LinearRegressionState> {
    let label = feature_names.len();
    let centre = |j: usize| if stage.fit_intercept { 0.0 } else { moments.mean(j) };
    let product = |i: usize, j: usize| moments.covariance(i, j) + centre(i) * centre(j);
    if !(0..=label).all(|j| product(j, j).is_finite()) {
        return Err(too_large());
    }
    let std = |j: usize| (moments.variance(j) * correction(stage, label, moments)).sqrt();
    let label_scale = label_scale(stage, std(label), moments.mean(label));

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
    drop(problem);

    let mut coefficients = vec![0.0; label];
    used.iter()
        .zip(&solution.coefficients)
        .for_each(|(&(j, scale), value)| coefficients[j] = value * label_scale / scale);
    let at_means: f64 = coefficients.iter().enumerate().map(|(j, coefficient)| coefficient * moments.mean(j)).sum();
    if !at_means.is_finite() {
        return Err(too_large());
    }
    if !solution.converged {
        tindra_core::warning!(
            "LinearRegression did not converge in {} iterations; raise max_iter",
            solution.iterations
        );
    } else if stage.reg_param == 0.0 && solution.rank < label {
        let rank = solution.rank;
        tindra_core::warning!(
            "LinearRegression: {label} features have rank {rank}, as some are constant or collinear; the smallest coefficients that fit are used"
        );
    }
    let explained = |(nth, &(j, _)): (usize, &(usize, f64))| {
        let later: f64 = used[nth + 1..].iter().map(|&(i, _)| coefficients[i] * product(i, j)).sum();
        coefficients[j] * (2.0 * (product(j, label) - later) - coefficients[j] * product(j, j))
    };
    let unexplained = product(label, label) - used.iter().enumerate().map(explained).sum::<f64>();
    let uncertainty = solution.factor.and_then(|factor| uncertainty(stage, moments, &factor, &used, unexplained));
    Ok(LinearRegressionState {
        feature_names: feature_names.into(),
        coefficients,
        intercept: if stage.fit_intercept { moments.mean(label) - at_means } else { 0.0 },
        summary: LinearRegressionSummary {
            rank: solution.rank,
            total_iterations: solution.iterations,
            converged: solution.converged,
            uncertainty,
        },
    })
}

impl Estimator for LinearRegression {
    type Model = LinearRegressionModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, self.weight_col.iter().chain([&self.label_col]))
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        solve(self, &measure(self, frame)?)
    }

    /// Candidates that read the same columns share the pass.
    fn train_many(
        candidates: &[&Self],
        frame: &DataFrame,
        each: &mut dyn FnMut(usize, Self::Model) -> Result<()>,
    ) -> Result<()> {
        let columns = |stage: &Self| (stage.features_col.clone(), stage.label_col.clone(), stage.weight_col.clone());
        share_work(candidates, columns, |stage| measure(stage, frame), solve, each)
    }
}
