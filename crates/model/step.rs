//! One thing that a stage does to a batch.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type};
use tindra_kernels::columns::Columns;
use tindra_kernels::view::{Csr, View};

use crate::vector::{VectorInput, number_array, numbers, vector_array};
use crate::{Datum, Result};

/// Computes one column from others. It is never called on an empty batch.
pub type Function = Arc<dyn Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync>;
/// The same for one record. `None` leaves the record to the [`Function`], which thus makes every error.
pub type Shortcut = Arc<dyn Fn(&[&Datum]) -> Option<Datum> + Send + Sync>;

/// One thing that a stage does to a batch.
#[derive(Clone)]
pub struct Step {
    /// The columns that `function` takes.
    pub inputs: Vec<String>,
    /// The column that it adds; `None` if it returns booleans that say which rows to keep.
    pub output: Option<Field>,
    /// The computation.
    pub function: Function,
    /// Whether the one input is a vector that may also arrive as a struct of its positions.
    pub reads_vector: bool,
    /// The output vector as a struct of its positions, where that saves copying them.
    pub as_struct: Option<(Field, Function)>,
    /// A quicker way to the same value for a single record.
    pub shortcut: Option<Shortcut>,
}

/// Numbers, row by row, as a column of numbers or of dense vectors.
fn to_column(values: Vec<f64>, rows: usize, data_type: &DataType) -> Result<ArrayRef> {
    match data_type {
        DataType::Float64 => Ok(number_array(values)),
        DataType::Int32 => Ok(cast(&number_array(values), data_type)?),
        _ => {
            let width = values.len() / rows;
            vector_array(values, width, matches!(data_type, DataType::FixedSizeList(..)))
        }
    }
}

fn to_datum(values: Vec<f64>, data_type: &DataType) -> Datum {
    match data_type {
        DataType::Float64 => Datum::Number(values[0]),
        DataType::Int32 => Datum::Integer(values[0] as i64),
        _ => Datum::Vector(values),
    }
}

impl Step {
    /// A step that adds a column.
    pub fn column(
        inputs: Vec<String>,
        output: Field,
        function: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self { output: Some(output), ..Self::filter(inputs, function) }
    }

    /// A step that adds a column computed from one vector column.
    pub fn from_vector(
        input: &str,
        output: Field,
        function: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self { reads_vector: true, ..Self::column(vec![input.into()], output, move |inputs| function(&inputs[0])) }
    }

    /// A step that keeps some rows.
    pub fn filter(
        inputs: Vec<String>,
        function: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self {
            inputs,
            output: None,
            function: Arc::new(function),
            reads_vector: false,
            as_struct: None,
            shortcut: None,
        }
    }

    /// The same step with a [`Shortcut`].
    #[must_use]
    pub fn with_shortcut(self, shortcut: impl Fn(&[&Datum]) -> Option<Datum> + Send + Sync + 'static) -> Self {
        Self { shortcut: Some(Arc::new(shortcut)), ..self }
    }

    /// A step that adds a column of doubles, each from one number. `None` is null.
    pub fn from_number(
        input: &str,
        output: Field,
        compute: impl Fn(Option<f64>) -> Result<Option<f64>> + Send + Sync + 'static,
    ) -> Self {
        let (each, one) = twice(compute);
        let step = Self::column(vec![input.into()], output, move |inputs| {
            let (mut values, nulls) = (numbers(&inputs[0])?.to_vec(), inputs[0].logical_nulls());
            let mut is_valid = vec![true; values.len()];
            for (row, (value, is_valid)) in values.iter_mut().zip(&mut is_valid).enumerate() {
                let computed = each(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(*value))?;
                (*value, *is_valid) = (computed.unwrap_or(0.0), computed.is_some());
            }
            Ok(Arc::new(Float64Array::new(values.into(), is_valid.contains(&false).then(|| is_valid.into()))))
        });
        step.with_shortcut(move |inputs| one(inputs[0].as_f64()).ok().map(Datum::from))
    }

    /// A step on a fixed-size list of doubles that an earlier step made. Both it and the output are held row by row.
    pub(crate) fn from_rows(
        input: &str,
        output: Field,
        compute: impl Fn(&[f64]) -> Vec<f64> + Send + Sync + 'static,
    ) -> Self {
        let (all, one) = twice((compute, output.data_type().clone()));
        let step = Self::column(vec![input.into()], output, move |inputs| {
            let values = inputs[0].as_fixed_size_list().values().as_primitive::<Float64Type>().values();
            to_column(all.0(values), inputs[0].len(), &all.1)
        });
        step.with_shortcut(move |inputs| match inputs[0] {
            Datum::Vector(values) => Some(to_datum(one.0(values), &one.1)),
            _ => None,
        })
    }
}

/// Two handles on one value.
pub(crate) fn twice<T>(value: T) -> (Arc<T>, Arc<T>) {
    let shared = Arc::new(value);
    (shared.clone(), shared)
}

impl VectorInput {
    /// A step that adds numbers or dense vectors, which `compute` gives row by row from vectors in either form.
    pub fn step(self, output: Field, compute: impl Fn(&View) -> Result<Vec<f64>> + Send + Sync + 'static) -> Step {
        let (name, (all, one)) = (self.name.clone(), twice((self, compute, output.data_type().clone())));
        let step = Step::from_vector(&name, output, move |array| {
            let (input, compute, data_type) = &*all;
            to_column(compute(&input.read_any(array)?.view())?, array.len(), data_type)
        });
        step.with_shortcut(move |inputs| {
            let ((input, compute, data_type), view) = (&*one, inputs[0].view()?);
            Some(to_datum(input.check(&view).and_then(|()| compute(&view)).ok()?, data_type))
        })
    }

    /// The same from dense vectors; sparse ones are spelt out first.
    pub fn dense_step(
        self,
        output: Field,
        compute: impl Fn(&Columns) -> Result<Vec<f64>> + Send + Sync + 'static,
    ) -> Step {
        let name = self.name.clone();
        self.step(output, move |view| match view {
            View::Dense(columns) => compute(columns),
            View::Sparse(csr) => compute(&crate::sparse::to_dense(*csr, &name)?.columns()),
        })
    }

    /// A step that gives each stored entry of sparse vectors the new value that `compute` lists for it.
    pub fn sparse_step(self, output: Field, compute: impl Fn(Csr) -> Vec<f64> + Send + Sync + 'static) -> Step {
        let (name, (all, one)) = (self.name.clone(), twice((self, compute)));
        let step = Step::from_vector(&name, output, move |array| {
            let sparse = all.0.read_any(array)?.into_sparse()?;
            sparse.with_values(all.1(sparse.csr())).into_array()
        });
        step.with_shortcut(move |inputs| match inputs[0] {
            Datum::Sparse(vector) if one.0.check(&View::Sparse(vector.csr())).is_ok() => {
                Some(vector.with_values(one.1(vector.csr())).into())
            }
            _ => None,
        })
    }
}
