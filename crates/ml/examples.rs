//! The features, labels and weights that a learner reads.

use arrow::array::{Array, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Layout, Prepare};
use tindra_model::clustering::directions;
use tindra_model::vector::{Matrix, VectorInput, Vectors, finite_numbers};
use tindra_model::{Error, Learned, Result, schema};

/// At this ratio of the largest to the typical value, a typical one keeps about six digits.
const MAX_RANGE: f64 = 1e13;
/// The covariances of this many features take 800 MB for each thread.
const MAX_COVARIED: usize = 10_000;

/// A learner keeps some 100 bytes for each feature on each thread, and for each coefficient.
const MAX_FEATURES: usize = 1 << 25;
const MAX_COEFFICIENTS: usize = 1 << 27;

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
pub(crate) struct Examples<F = Matrix> {
    pub features: F,
    /// Finite; empty if the learner has no label.
    pub labels: ScalarBuffer<f64>,
    /// Finite and not negative.
    pub weights: Option<ScalarBuffer<f64>>,
}

pub(crate) fn no_rows() -> Error {
    Error::data("there are no rows, or all have weight 0; check the input and any filter before this")
}

pub(crate) fn too_large() -> Error {
    Error::data(
        "the features, labels or weights are too large to square in double precision; divide them by a constant first",
    )
}

/// Fails if a model would have too many coefficients.
pub(crate) fn check_coefficients(classes: usize, features: usize) -> Result<()> {
    if classes * features > MAX_COEFFICIENTS {
        return Err(Error::data(format!(
            "{classes} classes of {features} features are past the limit of {MAX_COEFFICIENTS} coefficients; index the label with a StringIndexer, or use fewer features"
        )));
    }
    Ok(())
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
        Self::select_with(frame, features, [label, weight, None], accept)
    }

    /// The same with one more column, which comes last.
    pub fn select_with(
        frame: &DataFrame,
        features: &str,
        others: [Option<&String>; 3],
        accept: Accept,
    ) -> Result<(Self, DataFrame)> {
        let selected =
            frame.select_unassembled([features].into_iter().chain(others.into_iter().flatten().map(String::as_str)))?;
        let vectors = VectorInput::new(&frame.schema(), features)?;
        let width = match vectors.features.width() {
            Some(width) => width,
            None => vectors.read_any(selected.first()?.ok_or_else(no_rows)?.column(0))?.view().width(),
        };
        if width > MAX_FEATURES {
            return Err(Error::schema(format!(
                "column {features:?} has {width} features, but the limit is {MAX_FEATURES}; if they are one-hot ids, index those with a StringIndexer first"
            )));
        }
        let vectors = if accept == Accept::Missing { vectors } else { vectors.finite() }.of_width(width)?;
        Ok((Self { vectors, label: others[0].cloned(), weight: others[1].cloned(), accept }, selected))
    }

    pub fn feature_names(&self) -> Vec<String> {
        self.vectors.features.names(self.width())
    }

    pub fn width(&self) -> usize {
        self.vectors.width().unwrap_or(0)
    }

    /// Fails if there are too many features to keep `matrices` of their covariances.
    pub fn check_covariances(&self, matrices: usize) -> Result<()> {
        let (width, most) = (self.width(), (MAX_COVARIED.pow(2) / matrices).isqrt());
        if width > most {
            return Err(Error::schema(format!("there are {width} features, but the limit is {most}; use fewer")));
        }
        Ok(())
    }

    /// Reads a batch of the selected frame, with its vectors in the form that they have.
    pub fn read_any(&self, batch: &RecordBatch) -> Result<Examples<Vectors>> {
        let (features, weight_column) =
            (self.vectors.read_any(batch.column(0))?, 1 + usize::from(self.label.is_some()));
        let labels = self.label.as_ref().map(|name| finite_numbers(batch.column(1), "label", name)).transpose()?;
        let weights = self.weight.as_ref().map(|name| read_weights(batch.column(weight_column), name)).transpose()?;
        Ok(Examples { features, labels: labels.unwrap_or_default(), weights })
    }

    /// The same with dense vectors.
    pub fn read(&self, batch: &RecordBatch) -> Result<Examples> {
        let (Examples { features, labels, weights }, name) = (self.read_any(batch)?, &self.vectors.name);
        let features = features.into_dense(name)?;
        let features =
            if self.accept == Accept::Directions { directions(&features.columns(), name)? } else { features };
        Ok(Examples { features, labels, weights })
    }
}

impl<F> Examples<F> {
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }
}

impl Examples {
    pub fn rows(&self) -> usize {
        self.features.rows()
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

tindra_core::register! { prepare: Inputs; }
