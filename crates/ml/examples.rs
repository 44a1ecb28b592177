//! The features, labels and weights that a learner reads.

use arrow::array::{Array, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Layout, Prepare};
use tindra_model::clustering::read_points;
use tindra_model::vector::{Matrix, VectorInput, finite_numbers};
use tindra_model::{Error, Learned, Result, schema};

/// At this ratio of the largest to the typical value, a typical one keeps about six digits.
const MAX_RANGE: f64 = 1e13;

/// What a learner accepts as features.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Accept {
    Finite,
    /// NaN too.
    Missing,
    /// Finite and not all zero; they are scaled to length 1.
    Directions,
}

/// The columns that a learner reads.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Inputs {
    pub vectors: VectorInput,
    label: Option<String>,
    weight: Option<String>,
    accept: Accept,
}

/// One batch.
pub(crate) struct Examples {
    pub features: Matrix,
    /// Finite; empty if the learner has no label.
    pub labels: ScalarBuffer<f64>,
    /// Finite and not negative.
    pub weights: Option<ScalarBuffer<f64>>,
}

pub(crate) fn no_rows() -> Error {
    Error::data("there are no rows, or all have weight 0; check the input and any filter before this")
}

pub(crate) fn too_large() -> Error {
    Error::data("the values are too large to square in double precision; rescale them first")
}

/// Fails if sums in fixed point, whose unit follows the largest value, would blur the typical values of a sample.
pub(crate) fn check_range(what: &str, largest: f64, sample: impl Iterator<Item = f64>) -> Result<()> {
    let mut sizes: Vec<f64> = sample.map(f64::abs).filter(|&size| size > 0.0).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    match sizes.get(sizes.len().saturating_sub(1) / 2) {
        Some(typical) if largest / typical > MAX_RANGE => Err(Error::data(format!(
            "{what} has a value of size {largest:e} among values near {typical:e}, too far apart to average; \
             remove it if it stands for a missing value, or take logarithms"
        ))),
        _ => Ok(()),
    }
}

/// A column of weights, checked.
pub(crate) fn read_weights(array: &dyn Array, name: &str) -> Result<ScalarBuffer<f64>> {
    let weights = finite_numbers(array, "weight", name)?;
    match weights.iter().find(|&&weight| weight < 0.0) {
        Some(weight) => Err(Error::data(format!("the weight column {name:?} has {weight}; weights must be 0 or more"))),
        None => Ok(weights),
    }
}

/// The columns that a stage's model gives, having checked that those named in `numbers` hold numbers.
pub(crate) fn output_schema<'a>(
    stage: &impl Learned,
    input: &DataFrame,
    numbers: impl IntoIterator<Item = &'a String>,
) -> Result<Schema> {
    let input = input.schema();
    let outputs = stage.outputs(&input)?;
    numbers.into_iter().try_for_each(|name| schema::find_numbers(&input, name).map(drop))?;
    schema::append(&input, outputs)
}

impl Inputs {
    /// The inputs, and a frame of just those columns.
    pub fn select(
        frame: &DataFrame,
        features: &str,
        label: Option<&String>,
        weight: Option<&String>,
        accept: Accept,
    ) -> Result<(Self, DataFrame)> {
        let selected = frame
            .select_unassembled([features].into_iter().chain(label.into_iter().chain(weight).map(String::as_str)))?;
        let vectors = VectorInput::new(&frame.schema(), features)?;
        let width = match vectors.features.width() {
            Some(width) => width,
            None => vectors.read(selected.limit(1)?.collect()?.first().ok_or_else(no_rows)?.column(0))?.width(),
        };
        Ok((
            Self { vectors: vectors.of_width(width)?, label: label.cloned(), weight: weight.cloned(), accept },
            selected,
        ))
    }

    pub fn feature_names(&self) -> Vec<String> {
        self.vectors.features.names(self.width())
    }

    pub fn width(&self) -> usize {
        self.vectors.width().unwrap_or(0)
    }

    /// Reads a batch of the selected frame.
    pub fn read(&self, batch: &RecordBatch) -> Result<Examples> {
        let features = match self.accept {
            Accept::Missing => self.vectors.read(batch.column(0))?,
            accept => read_points(&self.vectors, batch.column(0), accept == Accept::Directions)?,
        };
        let labels = self.label.as_ref().map(|name| finite_numbers(batch.column(1), "label", name)).transpose()?;
        let weights =
            self.weight.as_ref().map(|name| read_weights(batch.column(batch.num_columns() - 1), name)).transpose()?;
        Ok(Examples { features, labels: labels.unwrap_or_default(), weights })
    }
}

impl Examples {
    pub fn rows(&self) -> usize {
        self.features.rows()
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn bytes(&self) -> usize {
        8 * (self.rows() * (self.features.width() + usize::from(self.weights.is_some())) + self.labels.len())
    }
}

impl Layout for Inputs {
    type Block = Vec<Examples>;

    fn bytes(block: &Vec<Examples>) -> usize {
        block.iter().map(Examples::bytes).sum()
    }
}

impl Prepare for Inputs {
    fn prepare(&self, batches: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<Vec<Examples>> {
        batches.map(|batch| self.read(&batch?)).collect()
    }
}
