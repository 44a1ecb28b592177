//! The mean loss with its penalty, in coordinates in which every feature is centred and about equally curved.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::algebra::Cholesky;
use tindra_kernels::linear::{Evaluation, Loss, Method, Minimum, Predictor, Sums, minimise};
use tindra_model::Result;
use tindra_model::linear::{LinearState, LinearSummary, Uncertainty};

use super::Training;
use super::training::Batch;
use crate::examples::too_large;

/// Up to this many dense features, a few passes with the Hessian cost less than the many without.
const MAX_NEWTON_FEATURES: usize = 256;
/// A warm start sees one row in this many,
const THINNING: usize = 16;
/// if that leaves this many for each coefficient,
const ROWS_EACH: usize = 100;
/// for at most this many steps, to this tolerance.
const WARMING: (usize, f64) = (6, 1e-2);

/// `l1 * |u b|_1 + l2 * |u b|^2 / 2`, for coefficients `b` and `units` `u`.
pub(crate) struct Penalty {
    pub l1: f64,
    pub l2: f64,
    pub units: Vec<f64>,
}

impl Penalty {
    pub fn elastic_net(strength: f64, mix: f64, units: Vec<f64>) -> Self {
        Self { l1: strength * mix, l2: strength * (1.0 - mix), units }
    }
}

#[derive(Serialize, Deserialize)]
struct Sum {
    predictor: Predictor,
    /// Only the first part of each batch counts, of this many.
    thinning: usize,
}

impl Reduce for Sum {
    type Output = Sums;

    fn zero(&self) -> Sums {
        self.predictor.zero()
    }

    fn merge(&self, sums: &mut Sums, later: Sums) -> Result<()> {
        sums.merge(&later);
        Ok(())
    }
}

impl Pass for Sum {
    type Block = Vec<Batch>;
    type Scratch = ();

    fn add(&self, sums: &mut Sums, block: &Vec<Batch>, _: Partition, _: &mut ()) -> Result<()> {
        for Batch { examples, offsets } in block {
            let labels = &examples.labels[..examples.labels.len().div_ceil(self.thinning)];
            self.predictor.add(
                sums,
                &examples.features.view(),
                labels,
                examples.weights.as_deref(),
                offsets.as_deref(),
            );
        }
        Ok(())
    }
}

/// One row of coordinates, with one for each margin: a feature that varies, or the intercept.
struct Axis {
    /// Its row of a predictor's coefficients.
    row: usize,
    /// The coefficient of one unit.
    scale: f64,
    /// The mean that is taken from the feature.
    centre: f64,
    l1: f64,
    l2: f64,
}

pub(crate) struct Objective<'a> {
    training: &'a Training,
    pub loss: Loss,
    outputs: usize,
    axes: Vec<Axis>,
    fit_intercept: bool,
    method: Method,
    /// Of the last evaluation: the sum of the losses, Pearson's statistic and the mean curvature.
    pub totals: Mutex<[f64; 3]>,
}

impl<'a> Objective<'a> {
    pub fn new(training: &'a Training, loss: Loss, outputs: usize, fit_intercept: bool, penalty: &Penalty) -> Self {
        let (spread, is_glm) = (&training.spread, matches!(loss, Loss::Glm(_)));
        // A margin is on the scale of the label if it stands for it, and a class's loss has a curvature of up to a quarter.
        let (margin, curvature) = match loss {
            Loss::Squared => {
                (Some(training.labels.moments.variance(0).sqrt()).filter(|&std| std > 0.0).unwrap_or(1.0), 1.0)
            }
            _ => (1.0, 0.25),
        };
        let axis = |j: usize| {
            let (mean, unit) = (spread.mean(j), penalty.units[j]);
            // As in Spark, a constant feature stands in for an absent intercept only in a regression.
            let level = if !fit_intercept && (is_glm || loss == Loss::Squared || spread.variance(j) > 0.0) {
                mean * mean
            } else {
                0.0
            };
            let (size, centre) = (spread.variance(j) + level, if fit_intercept { mean } else { 0.0 });
            let scale = margin / (size + penalty.l2 * unit * unit / curvature).sqrt();
            (size > 0.0).then(|| Axis {
                row: j,
                scale,
                centre,
                l1: penalty.l1 * unit * scale,
                l2: penalty.l2 * (unit * scale).powi(2),
            })
        };
        let intercept =
            fit_intercept.then_some(Axis { row: spread.width(), scale: margin, centre: 0.0, l1: 0.0, l2: 0.0 });
        let is_small = outputs == 1 && !training.is_sparse && spread.width() <= MAX_NEWTON_FEATURES;
        let method = if is_small || is_glm { Method::Newton } else { Method::Lbfgs };
        let axes = (0..spread.width()).filter_map(axis).chain(intercept).collect();
        Self { training, loss, outputs, axes, fit_intercept, method, totals: Mutex::default() }
    }

    /// Multiplies the L2 penalty.
    pub fn scale_ridge(&mut self, factor: f64) {
        self.axes.iter_mut().for_each(|axis| axis.l2 *= factor);
    }

    /// The point at which every row has these margins.
    pub fn start(&self, margins: &[f64]) -> Vec<f64> {
        let width = self.training.names.len();
        self.axes
            .iter()
            .flat_map(|axis| {
                margins.iter().map(move |margin| if axis.row == width { margin / axis.scale } else { 0.0 })
            })
            .collect()
    }

    /// Halves the features' part of a point.
    pub fn flatten(&self, point: &mut [f64]) {
        let features = (self.axes.len() - usize::from(self.fit_intercept)) * self.outputs;
        point[..features].iter_mut().for_each(|coordinate| *coordinate /= 2.0);
    }

    /// A predictor's coefficients. Unless `centred`, the intercepts are those of the features as they are.
    fn coefficients(&self, point: &[f64], centred: bool) -> Vec<f64> {
        let (outputs, intercepts) = (self.outputs, self.training.names.len() * self.outputs);
        let mut all = vec![0.0; intercepts + outputs];
        for (axis, coordinates) in self.axes.iter().zip(point.chunks_exact(outputs)) {
            for (output, coordinate) in coordinates.iter().enumerate() {
                all[axis.row * outputs + output] += coordinate * axis.scale;
                all[intercepts + output] -= if centred { 0.0 } else { coordinate * axis.scale * axis.centre };
            }
        }
        all
    }

    pub fn evaluate(&self, point: &[f64], thinning: usize) -> Result<Evaluation> {
        let (Training { rows, is_sparse, spread, .. }, outputs, width) =
            (self.training, self.outputs, self.training.names.len());
        // Centring would fill a sparse row, so there the intercepts make up for it.
        let mut origin = vec![0.0; if *is_sparse { 0 } else { width }];
        self.axes.iter().for_each(|axis| origin.get_mut(axis.row).into_iter().for_each(|origin| *origin = axis.centre));
        let (coefficients, with_hessian) = (self.coefficients(point, !is_sparse), self.method == Method::Newton);
        let sums = rows.run(&Sum {
            predictor: Predictor { loss: self.loss, outputs, coefficients, origin, with_hessian },
            thinning,
        })?;

        let share = thinning as f64 / spread.weight();
        let (mut value, mut gradient) = (sums.loss * share, Vec::with_capacity(point.len()));
        for (axis, coordinates) in self.axes.iter().zip(point.chunks_exact(outputs)) {
            for (output, coordinate) in coordinates.iter().enumerate() {
                let shift = if *is_sparse { axis.centre * sums.gradient[width * outputs + output] } else { 0.0 };
                gradient.push(
                    (sums.gradient[axis.row * outputs + output] - shift) * axis.scale * share + axis.l2 * coordinate,
                );
                value += axis.l2 * coordinate * coordinate / 2.0;
            }
        }
        let curvature = |a: &Axis, b: &Axis| {
            let summed = sums.hessian[a.row.min(b.row) * (width + 1) + a.row.max(b.row)];
            summed * a.scale * b.scale * share + if a.row == b.row { a.l2 } else { 0.0 }
        };
        let hessian = self
            .axes
            .iter()
            .filter(|_| with_hessian)
            .flat_map(|a| self.axes.iter().map(move |b| curvature(a, b)))
            .collect();
        *self.totals.lock() = [sums.loss, sums.pearson, sums.hessian.last().map_or(0.0, |total| total * share)];
        Ok(Evaluation { value, gradient, hessian })
    }

    fn search(&self, start: Vec<f64>, limits: (usize, f64), thinning: usize) -> Result<Minimum> {
        let l1: Vec<f64> = self.axes.iter().flat_map(|axis| std::iter::repeat_n(axis.l1, self.outputs)).collect();
        let progress = self.training.session.progress("iterations", limits.0);
        self.training.session.install(|| {
            minimise(self.method, start, &l1, limits, |point| {
                self.evaluate(point, thinning).inspect(|_| progress.advance(1))
            })
        })
    }

    /// A point nearer the optimum, found on a part of the rows if they are many.
    pub fn warmed(&self, start: Vec<f64>, max_iter: usize) -> Result<Vec<f64>> {
        if self.method != Method::Newton
            || max_iter == 0
            || self.training.row_count() < (THINNING * ROWS_EACH * start.len().max(64)) as u64
        {
            return Ok(start);
        }
        Ok(self.search(start, WARMING, THINNING)?.point)
    }

    /// `limits` are the most iterations and the tolerance.
    pub fn minimise(&self, start: Vec<f64>, limits: (usize, f64)) -> Result<Minimum> {
        self.search(start, limits, 1)
    }

    /// The model at a minimum, with a warning if the search did not converge.
    pub fn state(&self, learner: &str, found: &Minimum) -> Result<LinearState> {
        let mut all = self.coefficients(&found.point, false);
        if !all.iter().chain(&found.history).all(|value| value.is_finite()) {
            return Err(too_large());
        }
        if !found.converged {
            tindra_core::warning!(
                "{learner} did not converge in {} iterations; raise max_iter or reg_param",
                found.history.len() - 1
            );
        }
        let intercepts = all.split_off(all.len() - self.outputs);
        Ok(LinearState {
            feature_names: self.training.names.clone(),
            coefficients: (0..self.outputs)
                .map(|output| all[output..].iter().step_by(self.outputs).copied().collect())
                .collect(),
            intercepts,
            labels: self.training.classes.as_ref().and_then(|classes| classes.names.clone()),
            summary: LinearSummary {
                objective_history: found.history.clone(),
                converged: found.converged,
                ..LinearSummary::default()
            },
        })
    }

    /// The standard errors, if there is a Hessian and it has an inverse.
    pub fn uncertainty(
        &self,
        found: &Minimum,
        dispersion: f64,
        degrees_of_freedom: Option<f64>,
    ) -> Option<Uncertainty> {
        let width = self.training.names.len();
        let at_zero: Vec<f64> =
            self.axes.iter().map(|axis| axis.scale * if axis.row == width { 1.0 } else { -axis.centre }).collect();
        let Some(factor) = Cholesky::new(Some(&found.last.hessian).filter(|hessian| !hessian.is_empty())?) else {
            tindra_core::warning!(
                "the coefficients have no standard errors, as features are collinear or separate the classes; drop some, or set reg_param"
            );
            return None;
        };
        let (of_each, of_intercept) = factor.variances(&at_zero);
        let error = |variance: f64| (variance * dispersion / self.training.spread.weight()).sqrt();
        let mut standard_errors = vec![f64::NAN; width + usize::from(self.fit_intercept)];
        for (axis, variance) in self.axes.iter().zip(of_each) {
            standard_errors[axis.row] = axis.scale * error(variance);
        }
        if self.fit_intercept {
            standard_errors[width] = error(of_intercept);
        }
        Some(Uncertainty { standard_errors, degrees_of_freedom })
    }

    /// The number of coefficients that are fitted.
    pub fn size(&self) -> usize {
        self.axes.len() * self.outputs
    }
}

tindra_core::register! { pass: Sum; }
