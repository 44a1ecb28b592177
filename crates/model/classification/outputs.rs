//! The three columns of a probabilistic classifier, each computed from the one before.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Field, Float64Type, Schema};
use tindra_kernels::tree::first_largest;

use crate::vector::{number_array, vector_array};
use crate::{Error, Result, Step, schema};

pub(super) struct Outputs<'a> {
    pub features: &'a str,
    pub raw_prediction: &'a str,
    pub probability: &'a str,
    pub prediction: &'a str,
    pub thresholds: &'a [f64],
}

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
        [
            schema::vector_field(self.raw_prediction, classes),
            schema::vector_field(self.probability, classes),
            schema::with_levels(schema::number_field(self.prediction), labels),
        ]
    }

    /// `votes` gives, row by row, scores that are proportional to the probabilities.
    pub fn steps(
        &self,
        classes: usize,
        labels: Option<&[String]>,
        votes: impl Fn(&ArrayRef) -> Result<Vec<f64>> + Send + Sync + 'static,
    ) -> Result<Vec<Step>> {
        let thresholds = self.thresholds.to_vec();
        if !thresholds.is_empty() && thresholds.len() != classes {
            let count = thresholds.len();
            return Err(Error::parameter(format!("thresholds has {count} values, but there are {classes} classes")));
        }
        let values =
            |array: &ArrayRef| array.as_fixed_size_list().values().as_primitive::<Float64Type>().values().clone();
        let [raw_prediction, probability, prediction] = self.fields(Some(classes), labels);
        Ok(vec![
            Step::from_vector(self.features, raw_prediction, move |array| vector_array(votes(array)?, classes, true)),
            Step::column(vec![self.raw_prediction.into()], probability, move |inputs| {
                let mut shares = values(&inputs[0]).to_vec();
                for row in shares.chunks_exact_mut(classes) {
                    let total: f64 = row.iter().sum();
                    row.iter_mut().for_each(|share| *share /= total);
                }
                vector_array(shares, classes, true)
            }),
            Step::column(vec![self.probability.into()], prediction, move |inputs| {
                let mut scores = values(&inputs[0]).to_vec();
                for (score, threshold) in
                    scores.iter_mut().zip(thresholds.iter().cycle()).filter(|(score, _)| **score > 0.0)
                {
                    *score /= threshold;
                }
                Ok(number_array(scores.chunks_exact(classes).map(|row| first_largest(row) as f64).collect::<Vec<_>>()))
            }),
        ])
    }
}
