use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, Schema};
use tindra_kernels::algebra::add_scaled;
use tindra_kernels::linear::{Family, Glm, Link};

use crate::linear::{LinearLearner, LinearState};
use crate::param::{IntoParam, ParamMap};
use crate::supervised::supervised;
use crate::vector::{finite_numbers, number_array};
use crate::{Error, Fitted, Learned, Result, Step, Task, names, schema};

crate::choices! {
    /// The distribution of the label.
    pub enum GlmFamily {
        /// Any number. Its links are `identity`, `log` and `inverse`.
        Gaussian = "gaussian",
        /// A share from 0 to 1. Its links are `logit`, `probit` and `cloglog`.
        Binomial = "binomial",
        /// A count. Its links are `log`, `identity` and `sqrt`.
        Poisson = "poisson",
        /// A positive number. Its links are `inverse`, `identity` and `log`.
        Gamma = "gamma",
        /// A number whose variance is a power of its mean. Its link is set by `link_power`.
        Tweedie = "tweedie",
    }
}

crate::choices! {
    /// The function of the mean that is linear in the features.
    pub enum GlmLink {
        /// The mean itself.
        Identity = "identity",
        /// Its logarithm.
        Log = "log",
        /// Its reciprocal.
        Inverse = "inverse",
        /// Its square root.
        Sqrt = "sqrt",
        /// Its log odds.
        Logit = "logit",
        /// The inverse of the normal distribution.
        Probit = "probit",
        /// `ln(-ln(1 - mean))`.
        CLogLog = "cloglog",
    }
}

impl IntoParam<Option<GlmLink>> for GlmLink {
    fn into_param(self) -> Option<GlmLink> {
        Some(self)
    }
}

supervised! {
    /// A generalised linear model, fitted by Fisher scoring. The prediction is the mean.
    GeneralizedLinearRegression {
        /// The distribution of the label.
        family: GlmFamily = GlmFamily::Gaussian;
        /// The link. If unset, the family's first.
        link: Option<GlmLink> = None;
        /// For the Tweedie family, the power of the mean that the variance is: 0, or 1 or more.
        variance_power: f64 = 0.0, AtLeast(0.0);
        /// For the Tweedie family, the power of the mean that is linear, with 0 for its logarithm. If unset, it is
        /// `1 - variance_power`.
        link_power: Option<f64> = None, Finite;
        /// A column that is added to the linear prediction, in fitting and in scoring.
        offset_col: Option<String> = None, Named;
        /// A column to add with the linear prediction.
        link_prediction_col: Option<String> = None, Named;
        /// The strength of a ridge penalty, scaled as in Spark.
        reg_param: f64 = 0.0, AtLeast(0.0);
        /// Whether to fit an intercept.
        fit_intercept: bool = true;
        /// The most iterations.
        max_iter: usize = 25;
        /// Iterations stop once the fit is about this near the optimum.
        tol: f64 = 1e-6, AtLeast(0.0);
    }
    check = GeneralizedLinearRegression::glm;
}

/// A fitted [`GeneralizedLinearRegression`].
pub type GeneralizedLinearRegressionModel = Fitted<GeneralizedLinearRegression>;

impl GeneralizedLinearRegression {
    /// The family with its link, if they go together.
    #[doc(hidden)]
    pub fn glm(&self) -> Result<Glm> {
        use GlmLink::*;
        let (family, links) = match (self.family, self.variance_power) {
            (GlmFamily::Tweedie, power) if self.link.is_none() && (power == 0.0 || power >= 1.0) => {
                return Ok(Glm {
                    family: Family::Tweedie(power),
                    link: Link::Power(self.link_power.unwrap_or(1.0 - power)),
                });
            }
            (GlmFamily::Tweedie, _) => {
                return Err(Error::parameter(
                    "the tweedie family takes a variance_power of 0 or at least 1, and link_power in place of link",
                ));
            }
            (_, power) if power != 0.0 || self.link_power.is_some() => {
                return Err(Error::parameter(
                    "variance_power and link_power are for the tweedie family; set family, or leave them out",
                ));
            }
            (GlmFamily::Gaussian, _) => (Family::Tweedie(0.0), [Identity, Log, Inverse]),
            (GlmFamily::Binomial, _) => (Family::Binomial, [Logit, Probit, CLogLog]),
            (GlmFamily::Poisson, _) => (Family::Tweedie(1.0), [Log, Identity, Sqrt]),
            (GlmFamily::Gamma, _) => (Family::Tweedie(2.0), [Inverse, Identity, Log]),
        };
        let link = match self.link.unwrap_or(links[0]) {
            other if !links.contains(&other) => {
                let (family, links) = (self.family.name(), names::list(&links.map(GlmLink::name)));
                return Err(Error::parameter(format!(
                    "the {family} family has no link {:?}; choose from {links}",
                    other.name()
                )));
            }
            Identity => Link::Power(1.0),
            Log => Link::Power(0.0),
            Inverse => Link::Power(-1.0),
            Sqrt => Link::Power(0.5),
            Logit => Link::Logit,
            Probit => Link::Probit,
            CLogLog => Link::CLogLog,
        };
        Ok(Glm { family, link })
    }
}

impl LinearLearner for GeneralizedLinearRegression {
    fn has_intercept(&self) -> bool {
        self.fit_intercept
    }
}

impl Learned for GeneralizedLinearRegression {
    const MODEL_NAME: &'static str = "GeneralizedLinearRegressionModel";
    const TASK: Option<Task> = Some(Task::Regression);
    type State = LinearState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        schema::find_vectors(input, &self.features_col)?;
        self.offset_col.iter().try_for_each(|name| schema::find_numbers(input, name).map(drop))?;
        Ok([&self.prediction_col]
            .into_iter()
            .chain(&self.link_prediction_col)
            .map(|name| schema::number_field(name))
            .collect())
    }

    fn is_sound(&self, state: &LinearState) -> bool {
        state.is_sound() && state.intercepts.len() == 1
    }

    fn steps(&self, state: &Arc<LinearState>, input: &Schema) -> Result<Vec<Step>> {
        let (vectors, glm) = (state.input(input, &self.features_col)?, self.glm()?);
        let step = |output: Field| {
            let (state, vectors, is_mean) = (state.clone(), vectors.clone(), *output.name() == self.prediction_col);
            let finish = move |margins: Vec<f64>| {
                margins.into_iter().map(|margin| if is_mean { glm.mean(margin) } else { margin }).collect::<Vec<_>>()
            };
            let Some(offset) = self.offset_col.clone() else {
                return vectors
                    .step(output, move |view| Ok(finish(view.project(&state.coefficients, &state.intercepts))));
            };
            Step::column(vec![self.features_col.clone(), offset.clone()], output, move |inputs: &[ArrayRef]| {
                let mut margins = vectors.read_any(&inputs[0])?.view().project(&state.coefficients, &state.intercepts);
                add_scaled(&mut margins, 1.0, &finite_numbers(&inputs[1], "offset", &offset)?);
                Ok(number_array(finish(margins)))
            })
        };
        Ok(self.outputs(input)?.into_iter().map(step).collect())
    }

    fn attributes(&self, state: &LinearState) -> ParamMap {
        state.attributes(self.fit_intercept)
    }
}
