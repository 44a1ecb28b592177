use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use ndarray::{Array2, ArrayView1};
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::{Columns, row_count, to_rows, weighted_distances};
use tindra_kernels::view::View;

use super::outputs::{Scores, outputs_of, probabilistic};
use crate::param::ParamMap;
use crate::supervised::supervised;
use crate::vector::{VectorInput, is_rectangle, to_matrix};
use crate::{Error, Fitted, Learned, Result, Step, Task};

crate::choices! {
    /// What the features of a [`NaiveBayes`] are.
    pub enum NaiveBayesType {
        /// Counts.
        Multinomial = "multinomial",
        /// Counts, with each class judged by the rows of all the others, which suits classes of unequal size.
        Complement = "complement",
        /// 0 or 1.
        Bernoulli = "bernoulli",
        /// Normally distributed numbers.
        Gaussian = "gaussian",
    }
}

probabilistic! {
    supervised,
    /// Treats the features as independent within each class. A class that has no rows is never predicted.
    NaiveBayes {
        /// What the features are.
        model_type: NaiveBayesType = NaiveBayesType::Multinomial;
        /// What is added to every count, those of the classes too. The Gaussian type has no counts.
        smoothing: f64 = 1.0, AtLeast(0.0);
    }
}

impl NaiveBayesType {
    /// Fails unless this type can take the values.
    pub fn check(self, vectors: &VectorInput, view: &View) -> Result<()> {
        let (refused, allowed) = match self {
            Self::Gaussian => return Ok(()),
            Self::Bernoulli => {
                (view.find_refused(|value| (value == 0.0) | (value == 1.0)), "only 0 and 1; use a Binarizer")
            }
            _ => (
                view.find_refused(|value| value >= 0.0),
                "no negative values; rescale it, or set model_type to \"gaussian\"",
            ),
        };
        refused.map_or(Ok(()), |(_, index, value)| {
            Err(Error::data(format!(
                "{} has {value}, but the {} type takes {allowed}",
                vectors.describe(index, view.width()),
                self.name()
            )))
        })
    }
}

/// What a [`NaiveBayes`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct NaiveBayesState {
    /// The logarithm of each class's prior probability.
    pub pi: Vec<f64>,
    /// For each class, the logarithm of each feature's probability; or its mean, for the Gaussian type.
    pub theta: Vec<Vec<f64>>,
    /// For the Gaussian type, each feature's variance in each class.
    pub sigma: Vec<Vec<f64>>,
    /// The name of each class, if the label was indexed.
    pub labels: Option<Vec<String>>,
}

impl NaiveBayesState {
    /// The weights and the intercepts that give the scores of a type that is linear in the features.
    fn as_linear(&self, model_type: NaiveBayesType) -> (Vec<Vec<f64>>, Vec<f64>) {
        // Without smoothing a probability may be 0, and 0 times its logarithm must be 0.
        let bounded = |logarithm: f64| logarithm.clamp(-1e100, 1e100);
        let of_class = |(theta, &prior): (&Vec<f64>, &f64)| match model_type {
            NaiveBayesType::Bernoulli => {
                let absent = || theta.iter().map(|present| (-present.exp()).ln_1p().max(-700.0));
                (
                    theta.iter().zip(absent()).map(|(&present, absent)| bounded(present) - absent).collect(),
                    prior + absent().sum::<f64>(),
                )
            }
            _ => {
                let has_prior = model_type == NaiveBayesType::Multinomial || prior == f64::NEG_INFINITY;
                (theta.iter().copied().map(bounded).collect(), if has_prior { prior } else { 0.0 })
            }
        };
        self.theta.iter().zip(&self.pi).map(of_class).unzip()
    }

    fn gaussian_scores(self: &Arc<Self>) -> impl Fn(&Columns) -> Result<Vec<f64>> + Send + Sync + use<> {
        let of_class = |(variances, prior): (&Vec<f64>, &f64)| {
            (
                variances.iter().map(|variance| -0.5 / variance).collect(),
                prior - variances.iter().map(|variance| variance.ln()).sum::<f64>() / 2.0,
            )
        };
        let (state, classes): (_, Vec<(Vec<f64>, f64)>) =
            (self.clone(), self.sigma.iter().zip(&self.pi).map(of_class).collect());
        move |columns| {
            let mut scores = vec![vec![]; classes.len()];
            for ((scores, (factors, peak)), means) in scores.iter_mut().zip(&classes).zip(&state.theta) {
                *scores = vec![*peak; row_count(columns)];
                weighted_distances(columns, means, factors, scores);
            }
            Ok(to_rows(&scores.iter().map(Vec::as_slice).collect::<Vec<_>>()))
        }
    }
}

/// A fitted [`NaiveBayes`].
pub type NaiveBayesModel = Fitted<NaiveBayes>;

impl NaiveBayesModel {
    /// The logarithm of each class's prior probability.
    pub fn pi(&self) -> ArrayView1<'_, f64> {
        (&self.state().pi).into()
    }

    /// A row for each class: the logarithm of each feature's probability, or its mean for the Gaussian type.
    pub fn theta(&self) -> Array2<f64> {
        to_matrix(&self.state().theta)
    }

    /// For the Gaussian type, a row of variances for each class.
    pub fn sigma(&self) -> Array2<f64> {
        to_matrix(&self.state().sigma)
    }
}

impl Learned for NaiveBayes {
    const MODEL_NAME: &'static str = "NaiveBayesModel";
    const TASK: Option<Task> = Some(Task::Classification);
    type State = NaiveBayesState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        outputs_of!(self).unfitted(input, &self.label_col)
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        let fits = |rows: &[Vec<f64>]| {
            rows.len() == state.pi.len() && is_rectangle(rows, state.theta.first().map_or(0, Vec::len))
        };
        fits(&state.theta) && (self.model_type != NaiveBayesType::Gaussian || fits(&state.sigma))
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let vectors = VectorInput::new(input, &self.features_col)?.of_width(state.theta[0].len())?.finite();
        let (model_type, classes) = (self.model_type, state.pi.len());
        outputs_of!(self).steps(classes, state.labels.as_deref(), Scores::Logarithms(1.0), |raw| {
            if model_type == NaiveBayesType::Gaussian {
                return vectors.dense_step(raw, state.gaussian_scores());
            }
            let (weights, intercepts) = state.as_linear(model_type);
            vectors.clone().step(raw, move |view| {
                model_type.check(&vectors, view)?;
                let mut scores = view.project(&weights, &intercepts);
                for row in scores.chunks_exact_mut(classes).filter(|_| model_type == NaiveBayesType::Complement) {
                    let largest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                    let total = largest + row.iter().map(|score| (score - largest).exp()).sum::<f64>().ln();
                    row.iter_mut().for_each(|score| *score -= total);
                }
                Ok(scores)
            })
        })
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { num_classes: state.pi.len(), pi: state.pi, theta: state.theta, sigma: state.sigma }
    }
}
