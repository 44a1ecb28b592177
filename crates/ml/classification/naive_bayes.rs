//! Sums each class's features in one pass.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_kernels::algebra::add_scaled;
use tindra_kernels::classes::{add_by_class, moments_by_class};
use tindra_kernels::moments::{Moments, Order};
use tindra_model::Result;
use tindra_model::classification::{NaiveBayes, NaiveBayesModel, NaiveBayesState, NaiveBayesType};

use super::{Classes, add_at};
use crate::Estimator;
use crate::examples::{Accept, Inputs, check_coefficients, no_rows, output_schema, too_large};
use crate::traits::{checked_model, share_work};

/// The share of the largest variance that is added to every other.
const VARIANCE_FLOOR: f64 = 1e-9;

#[derive(Serialize, Deserialize)]
struct Tally {
    inputs: Inputs,
    classes: Classes,
    model_type: String,
}

/// By class.
#[derive(Default, Serialize, Deserialize)]
struct Totals {
    weights: Vec<f64>,
    /// The weighted sum of each feature; or for the Gaussian type, `moments`.
    sums: Vec<f64>,
    moments: Vec<Moments>,
}

impl Reduce for Tally {
    type Output = Totals;

    fn zero(&self) -> Totals {
        Totals::default()
    }

    fn merge(&self, totals: &mut Totals, later: Totals) -> Result<()> {
        later.weights.iter().enumerate().for_each(|(class, &weight)| add_at(&mut totals.weights, class, weight));
        totals.sums.resize(totals.sums.len().max(later.sums.len()), 0.0);
        add_scaled(&mut totals.sums, 1.0, &later.sums);
        totals.moments.resize(totals.moments.len().max(later.moments.len()), Moments::new(Order::Variances));
        totals.moments.iter_mut().zip(later.moments).for_each(|(ours, theirs)| ours.merge(theirs));
        Ok(())
    }
}

impl Scan for Tally {
    fn add(&self, totals: &mut Totals, batch: &RecordBatch) -> Result<()> {
        let (examples, model_type) = (self.inputs.read_any(batch)?, self.model_type.parse::<NaiveBayesType>()?);
        let classes = examples.labels.iter().map(|&label| self.classes.index(label)).collect::<Result<Vec<_>>>()?;
        classes.iter().enumerate().for_each(|(row, &class)| add_at(&mut totals.weights, class, examples.weight(row)));
        check_coefficients(self.classes.count(totals.weights.len()), self.inputs.width())?;
        if model_type == NaiveBayesType::Gaussian {
            totals.moments.resize(totals.weights.len(), Moments::new(Order::Variances));
            let features = examples.features.into_dense(&self.inputs.vectors.name)?;
            moments_by_class(&features.columns(), &classes, examples.weights.as_deref(), &mut totals.moments);
            return Ok(());
        }
        model_type.check(&self.inputs.vectors, &examples.features.view())?;
        totals.sums.resize(totals.weights.len() * self.inputs.width(), 0.0);
        add_by_class(&examples.features.view(), &classes, examples.weights.as_deref(), &mut totals.sums);
        Ok(())
    }
}

fn tally(stage: &NaiveBayes, frame: &DataFrame) -> Result<(Tally, Totals)> {
    let (inputs, selected) =
        Inputs::select(frame, &stage.features_col, Some(&stage.label_col), stage.weight_col.as_ref(), Accept::Finite)?;
    let tally =
        Tally { inputs, classes: Classes::of(frame, &stage.label_col)?, model_type: stage.model_type.name().into() };
    let mut totals = selected.run_scan(&tally)?;
    if !totals.weights.iter().any(|&weight| weight > 0.0) {
        return Err(no_rows());
    }
    tally.classes.warn_of_gaps(&totals.weights);
    totals.weights.resize(tally.classes.count(totals.weights.len()), 0.0);
    totals.sums.resize(totals.weights.len() * tally.inputs.width(), 0.0);
    Ok((tally, totals))
}

/// The means and the variances.
fn gaussians(totals: &Totals, width: usize) -> (Vec<Vec<f64>>, Vec<Vec<f64>>) {
    let mut overall = Moments::new(Order::Variances);
    totals.moments.iter().for_each(|class| overall.merge(class.clone()));
    let floor = (0..width).map(|j| VARIANCE_FLOOR * overall.variance(j)).fold(0.0, f64::max);
    let of_class = |class: usize| {
        let moments = totals.moments.get(class).filter(|moments| moments.weight() > 0.0).unwrap_or(&overall);
        (0..width).map(|j| (moments.mean(j), moments.variance(j) + if floor > 0.0 { floor } else { 1.0 })).unzip()
    };
    (0..totals.weights.len()).map(of_class).unzip()
}

/// The logarithm of each feature's smoothed share in each class.
fn log_shares(stage: &NaiveBayes, totals: &Totals, width: usize) -> Vec<Vec<f64>> {
    let mut overall = vec![0.0; width];
    totals.sums.chunks_exact(width).for_each(|sums| add_scaled(&mut overall, 1.0, sums));
    let of_class = |(sums, &weight): (&[f64], &f64)| {
        let (sums, sign) = match stage.model_type {
            NaiveBayesType::Complement => {
                (overall.iter().zip(sums).map(|(all, own)| (all - own).max(0.0)).collect(), -1.0)
            }
            _ => (sums.to_vec(), 1.0),
        };
        let total = match stage.model_type {
            NaiveBayesType::Bernoulli => weight + 2.0 * stage.smoothing,
            _ => sums.iter().sum::<f64>() + width as f64 * stage.smoothing,
        };
        sums.iter()
            .map(|sum| {
                sign * if total > 0.0 { ((sum + stage.smoothing) / total).min(1.0).ln() } else { -(width as f64).ln() }
            })
            .collect()
    };
    totals.sums.chunks_exact(width).zip(&totals.weights).map(of_class).collect()
}

fn solve(stage: &NaiveBayes, (tally, totals): &(Tally, Totals), frame: &DataFrame) -> Result<NaiveBayesModel> {
    let (smoothing, (theta, sigma)) = match stage.model_type {
        NaiveBayesType::Gaussian => (0.0, gaussians(totals, tally.inputs.width())),
        _ => (stage.smoothing, (log_shares(stage, totals, tally.inputs.width()), vec![])),
    };
    if !totals.sums.iter().chain(sigma.iter().flatten()).all(|value| value.is_finite()) {
        return Err(too_large());
    }
    let smoothed = || totals.weights.iter().map(|&weight| if weight > 0.0 { weight + smoothing } else { 0.0 });
    let total: f64 = smoothed().sum();
    let pi = smoothed().map(|weight| (weight / total).ln()).collect();
    checked_model(stage, NaiveBayesState { pi, theta, sigma, labels: tally.classes.names.clone() }, frame)
}

impl Estimator for NaiveBayes {
    type Model = NaiveBayesModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, self.weight_col.iter().chain([&self.label_col]))
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        solve(self, &tally(self, frame)?, frame)
    }

    /// Candidates that differ only in smoothing or thresholds share the pass.
    fn train_many(
        candidates: &[&Self],
        frame: &DataFrame,
        each: &mut dyn FnMut(usize, Self::Model) -> Result<()>,
    ) -> Result<()> {
        let pass = |stage: &Self| stage.clone().smoothing(0.0).thresholds(Vec::<f64>::new());
        share_work(candidates, pass, |stage| tally(stage, frame), |stage, tallied| solve(stage, tallied, frame), each)
    }
}

tindra_core::register! { scan: Tally; }
