//! Metrics over a frame of predictions.

mod binary;
mod clustering;
mod confusion;
mod multiclass;
mod regression;
mod usual;

use arrow::array::RecordBatch;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::Schema;
pub use binary::{BinaryClassificationEvaluator, BinaryMetric};
pub use clustering::{ClusteringEvaluator, ClusteringMetric, SilhouetteDistance};
pub use confusion::ConfusionMatrix;
pub use multiclass::{MulticlassClassificationEvaluator, MulticlassMetric};
pub use regression::{RegressionEvaluator, RegressionMetric};
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_model::param::Params;
use tindra_model::vector::finite_numbers;
use tindra_model::{Error, ErrorKind, Result, schema};
pub use usual::scores;

use crate::examples::read_weights;

/// Scores a frame of predictions.
pub trait Evaluator: Params {
    /// The name of the metric.
    fn metric(&self) -> &'static str;

    /// Whether a higher score is a better one.
    fn is_larger_better(&self) -> bool;

    /// Checks that the columns are there.
    fn check_columns(&self, input: &Schema) -> Result<()>;

    /// Scores a frame that has passed the checks; NaN if there is no score. Users call [`Evaluator::evaluate`].
    fn score(&self, frame: &DataFrame) -> Result<f64>;

    /// Checks the parameters and the columns, and scores. Where the metric has no value, such as an area under
    /// a curve with only one class, the error is of kind [`ErrorKind::Undefined`].
    fn evaluate(&self, frame: &DataFrame) -> Result<f64> {
        let _step = frame.session().step(|| format!("evaluate {}", self.metric()))?;
        let checked = self.check().and_then(|()| self.check_columns(&frame.schema()));
        match checked.and_then(|()| self.score(frame)).map_err(|error| error.in_stage(self.type_name()))? {
            score if score.is_nan() => Err(undefined(self.metric(), "it is NaN").in_stage(self.type_name())),
            score => Ok(score),
        }
    }
}

fn undefined(metric: &str, why: &str) -> Error {
    Error::new(ErrorKind::Undefined, format!("{metric} is not defined on these rows: {why}"))
}

/// A class or a cluster as a key; adding 0 turns -0 into 0.
fn key(class: f64) -> u64 {
    (class + 0.0).to_bits()
}

const NO_ROWS: &str = "there are none, or all have weight 0";

/// The columns that a metric of labels reads.
#[derive(Serialize, Deserialize)]
struct Scored {
    label: String,
    prediction: String,
    weight: Option<String>,
}

impl Scored {
    fn new(label: &str, prediction: &str, weight: &Option<String>) -> Self {
        Self { label: label.into(), prediction: prediction.into(), weight: weight.clone() }
    }

    /// Checks all but the type of the prediction.
    fn check(&self, input: &Schema) -> Result<()> {
        schema::find(input, &self.prediction)?;
        self.weight.iter().chain([&self.label]).try_for_each(|name| schema::find_numbers(input, name).map(drop))
    }

    /// The prediction, the label and the weight, in that order.
    fn select(&self, frame: &DataFrame) -> Result<DataFrame> {
        frame.select_unassembled([&self.prediction, &self.label].into_iter().chain(&self.weight))
    }

    fn labels_and_weights(&self, batch: &RecordBatch) -> Result<(ScalarBuffer<f64>, ScalarBuffer<f64>)> {
        let weights = self.weight.as_ref().map(|name| read_weights(batch.column(2), name)).transpose()?;
        Ok((
            finite_numbers(batch.column(1), "label", &self.label)?,
            weights.unwrap_or_else(|| vec![1.0; batch.num_rows()].into()),
        ))
    }

    /// A model that predicts NaN has no score, which need not end a search.
    fn predictions(&self, batch: &RecordBatch) -> Result<ScalarBuffer<f64>> {
        finite_numbers(batch.column(0), "prediction", &self.prediction)
            .map_err(|error| Error::new(ErrorKind::Undefined, error.to_string()))
    }
}
