//! The three columns of a probabilistic classifier, each computed from the one before.

use arrow::datatypes::{Field, Schema};
use tindra_kernels::tree::first_largest;

use crate::{Error, Result, Step, schema};

/// How a row's scores become probabilities.
#[derive(Clone, Copy)]
pub(super) enum Scores {
    /// They are in proportion.
    Votes,
    /// Their exponentials are, after they are multiplied by this.
    Logarithms(f64),
}

impl Scores {
    fn to_probabilities(self, row: &mut [f64]) {
        if let Self::Logarithms(factor) = self {
            let largest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            row.iter_mut()
                .for_each(|score| *score = if *score == largest { 1.0 } else { (factor * (*score - largest)).exp() });
        }
        let total: f64 = row.iter().sum();
        row.iter_mut().for_each(|share| *share /= total);
    }
}

/// Margins as the scores of classes: with one to a row, `m` gives two classes `-m` and `m`.
pub(crate) fn as_scores(margins: Vec<f64>, outputs: usize) -> Vec<f64> {
    if outputs == 1 { margins.into_iter().flat_map(|margin| [-margin, margin]).collect() } else { margins }
}

pub(super) struct Outputs<'a> {
    pub features: &'a str,
    pub raw_prediction: &'a str,
    pub probability: &'a str,
    pub prediction: &'a str,
    pub thresholds: &'a [f64],
}

/// The [`Outputs`] of a stage that has parameters of the usual names.
macro_rules! outputs_of {
    ($stage:expr) => {
        super::outputs::Outputs {
            features: &$stage.features_col,
            raw_prediction: &$stage.raw_prediction_col,
            probability: &$stage.probability_col,
            prediction: &$stage.prediction_col,
            thresholds: &$stage.thresholds,
        }
    };
}

/// Declares a probabilistic classifier's own parameters and those of its outputs, through another such macro.
macro_rules! probabilistic {
    ($declare:ident, $(#[$meta:meta])* $name:ident { $($own:tt)* } $($check:tt)*) => {
        $declare! {
            $(#[$meta])*
            $name {
                $($own)*
                /// The column to add with each class's score.
                raw_prediction_col: String = "rawPrediction", Named;
                /// The column to add with each class's probability.
                probability_col: String = "probability", Named;
                /// If set, one for each class: the prediction is the class with the highest probability
                /// divided by its threshold.
                thresholds: Vec<f64> = Vec::<f64>::new(), AtLeast(0.0);
            }
            $($check)*
        }
    };
}

pub(super) use {outputs_of, probabilistic};

impl Outputs<'_> {
    /// The columns before fitting, when the number of classes is not known.
    pub fn unfitted(&self, input: &Schema, label_col: &str) -> Result<Vec<Field>> {
        schema::find_vectors(input, self.features)?;
        if self.thresholds.iter().filter(|&&threshold| threshold == 0.0).count() > 1 {
            return Err(Error::parameter("at most one of thresholds may be 0"));
        }
        let labels = input.field_with_name(label_col).ok().and_then(schema::levels);
        Ok(self.fields(None, labels.as_deref()).into())
    }

    fn fields(&self, classes: Option<usize>, labels: Option<&[String]>) -> [Field; 3] {
        let by_class = |name| match classes {
            Some(_) => schema::vector_field(name, classes),
            None => schema::Features::unfitted(name).field(name),
        };
        [
            by_class(self.raw_prediction),
            by_class(self.probability),
            schema::with_levels(schema::number_field(self.prediction), labels),
        ]
    }

    /// `raw` makes the step that fills a given column with the scores.
    pub fn steps(
        &self,
        classes: usize,
        labels: Option<&[String]>,
        scores: Scores,
        raw: impl FnOnce(Field) -> Step,
    ) -> Result<Vec<Step>> {
        let thresholds = self.thresholds.to_vec();
        if !thresholds.is_empty() && thresholds.len() != classes {
            let count = thresholds.len();
            return Err(Error::parameter(format!("thresholds has {count} values, but there are {classes} classes")));
        }
        let [raw_prediction, probability, prediction] = self.fields(Some(classes), labels);
        let probability = Step::from_rows(self.raw_prediction, probability, move |raw| {
            let mut shares = raw.to_vec();
            shares.chunks_exact_mut(classes).for_each(|row| scores.to_probabilities(row));
            shares
        });
        let prediction = Step::from_rows(self.probability, prediction, move |shares| {
            let mut shares = shares.to_vec();
            for (share, threshold) in
                shares.iter_mut().zip(thresholds.iter().cycle()).filter(|(share, _)| **share > 0.0)
            {
                *share /= threshold;
            }
            shares.chunks_exact(classes).map(|row| first_largest(row) as f64).collect()
        });
        Ok(vec![raw(raw_prediction), probability, prediction])
    }
}
