//! Fisher scoring, from a least-squares fit to margins that suit the labels.

use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_kernels::linear::{Family, Glm, Link, Loss};
use tindra_model::regression::{GeneralizedLinearRegression, GeneralizedLinearRegressionModel, GlmFamily};
use tindra_model::{Error, Result};

use crate::Estimator;
use crate::examples::output_schema;
use crate::linear::{Labels, Objective, Penalty, Training};

const LEAST_SQUARES: Glm = Glm { family: Family::Tweedie(0.0), link: Link::Power(1.0) };
/// How often the start is flattened in search of means that the family allows.
const MAX_FLATTENINGS: usize = 30;

fn start(objective: &mut Objective, glm: Glm, mean_label: f64) -> Result<Vec<f64>> {
    objective.loss = Loss::GlmStart(glm, mean_label);
    let mut point = objective.minimise(objective.start(&[0.0]), (1, 1.0))?.point;
    objective.loss = Loss::Glm(glm);
    if matches!(glm.link, Link::Power(0.0) | Link::Logit | Link::Probit | Link::CLogLog) || glm == LEAST_SQUARES {
        return Ok(point);
    }
    for _ in 0..MAX_FLATTENINGS {
        if objective.evaluate(&point, 1)?.value.is_finite() {
            return Ok(point);
        }
        objective.flatten(&mut point);
    }
    Err(Error::data("with this link, no coefficients were found that give every row a positive mean; use the log link"))
}

impl Estimator for GeneralizedLinearRegression {
    type Model = GeneralizedLinearRegressionModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, self.weight_col.iter().chain([&self.label_col]))
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (glm, others) = (self.glm()?, [Some(&self.label_col), self.weight_col.as_ref(), self.offset_col.as_ref()]);
        let training =
            Training::new(frame, &self.features_col, others, Labels::OfFamily(self.label_col.clone(), glm.family))?;
        let (labels, features) = (&training.labels.moments, 0..training.names.len());
        // Spark penalises least squares as LinearRegression does. Otherwise it penalises the raw coefficients, in
        // proportion to the mean curvature at the optimum, which is found by refitting.
        let penalty = match Some(labels.variance(0).sqrt()).filter(|&std| std > 0.0 && glm == LEAST_SQUARES) {
            Some(std) => Penalty::elastic_net(
                self.reg_param / std,
                0.0,
                features.map(|j| training.spread.variance(j).sqrt()).collect(),
            ),
            None => Penalty::elastic_net(self.reg_param, 0.0, training.units(false)),
        };
        let mut objective = Objective::new(&training, Loss::Glm(glm), 1, self.fit_intercept, &penalty);
        let point = start(&mut objective, glm, labels.mean(0))?;
        let (mut found, mut strength) = (objective.minimise(point, (self.max_iter, self.tol))?, 1.0);
        for refits in (0..=self.max_iter).take_while(|_| self.reg_param > 0.0) {
            let change = objective.totals.lock()[2] / strength;
            if (change - 1.0).abs() <= self.tol.max(1e-12) || refits == self.max_iter {
                found.converged &= refits < self.max_iter;
                break;
            }
            objective.scale_ridge(change);
            strength *= change;
            found = objective.minimise(found.point, (self.max_iter, self.tol))?;
            objective.evaluate(&found.point, 1)?;
        }

        let (mut state, [half_deviance, pearson, _]) =
            (objective.state("GeneralizedLinearRegression", &found)?, *objective.totals.lock());
        let degrees = (!matches!(self.family, GlmFamily::Binomial | GlmFamily::Poisson))
            .then(|| labels.rows() as f64 - objective.size() as f64);
        let dispersion = degrees.map_or(Some(1.0), |degrees| (degrees > 0.0).then(|| pearson / degrees));
        state.summary.uncertainty =
            dispersion.and_then(|dispersion| objective.uncertainty(&found, dispersion, degrees));
        (state.summary.deviance, state.summary.dispersion) = (Some(2.0 * half_deviance), dispersion);
        Ok(Self::Model::new(self.clone(), state))
    }
}
