use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, StructArray};
use arrow::datatypes::{DataType, Field, Fields, Schema};

use super::HandleInvalid;
use crate::param::{IntoParam, Params};
use crate::schema::{self, Feature, Features};
use crate::sparse::{MAX_WIDTH, SparseBuilder};
use crate::vector::{Matrix, Vectors, describe_invalid, number_array, numbers};
use crate::{Datum, Error, Model, Result, SparseVector, Step};

/// Vectors up to this long are dense even if a part of them is sparse, since that is quicker to compute with.
const ALWAYS_DENSE: usize = 100;

crate::params! {
    /// Joins columns of numbers, booleans and vectors into one vector column, which remembers their names
    /// and which of them are categories. It is sparse if one of them is and it is longer than 100.
    pub struct VectorAssembler {
        /// The columns to join, in order.
        input_cols: Vec<String> = Vec::<String>::new(), Named;
        /// The column to add.
        output_col: String = "features", Named;
        /// What to do with a null, NaN or infinite value. A null that is kept becomes NaN.
        handle_invalid: HandleInvalid = HandleInvalid::Error;
    }
    check = |stage: &VectorAssembler| match stage.input_cols.len() {
        0 => Err(Error::parameter("input_cols must name at least one column")),
        _ => Ok(()),
    };
}

impl VectorAssembler {
    /// Joins `input_cols` into `output_col`.
    pub fn new(input_cols: impl IntoParam<Vec<String>>, output_col: &str) -> Self {
        Self::default().input_cols(input_cols).output_col(output_col)
    }

    fn features(&self, input: &Schema) -> Result<Features> {
        let by_name: HashMap<&str, &Field> =
            input.fields().iter().map(|field| (field.name().as_str(), &**field)).collect();
        let mut features = vec![];
        for name in &self.input_cols {
            let field = by_name.get(name.as_str()).ok_or_else(|| schema::missing(input, name))?;
            if !schema::is_number(field.data_type()) && !schema::is_vector(field.data_type()) {
                return Err(schema::wrong_type(field, "numbers or vectors"));
            }
            features.extend(Features::of(field).0);
        }
        // Between two vectors of unknown width, positions cannot be told apart.
        let stretches = |feature: &Feature| feature.stretches;
        if let (Some(first), Some(last)) = (features.iter().position(stretches), features.iter().rposition(stretches))
            && first < last
            && !Features(features.clone()).is_unfitted()
        {
            let lost: Vec<Feature> = features.splice(first..=last, Features::unknown(&self.output_col).0).collect();
            if let Some(Feature { name, .. }) = lost.iter().find(|feature| feature.categories.is_some()) {
                return Err(Error::schema(format!(
                    "the categories of {name:?} lie between two vectors of unknown length; put it first or last in input_cols"
                )));
            }
        }
        Ok(Features(features))
    }

    /// The positions of each input column. If `check`, a value that is not finite is an error.
    fn read(&self, inputs: &[ArrayRef], check: bool) -> Result<Vec<Vectors>> {
        let read = |(array, name): (&ArrayRef, &String)| {
            let part = match schema::is_number(array.data_type()) {
                true => Vectors::Dense(Matrix(vec![numbers(array)?])),
                false => Vectors::read(array, name, true)?,
            };
            let null = || array.nulls()?.iter().position(|is_valid| !is_valid).map(|row| (row, 0, f64::NAN));
            match check.then(|| part.view().find_refused(f64::is_finite).or_else(null)).flatten() {
                Some((row, _, value)) => Err(Error::data(format!(
                    "column {name:?} has {}; fill it with an Imputer, or set handle_invalid to \"skip\" to drop such rows \
                     or to \"keep\" to pass them on to trees",
                    describe_invalid(array, row, value)
                ))),
                None => Ok(part),
            }
        };
        inputs.iter().zip(&self.input_cols).map(read).collect()
    }

    fn assemble(&self, inputs: &[ArrayRef]) -> Result<Matrix> {
        let mut all = Matrix(vec![]);
        for ((part, array), name) in self
            .read(inputs, self.handle_invalid == HandleInvalid::Error)?
            .into_iter()
            .zip(inputs)
            .zip(&self.input_cols)
        {
            let has_sparse_nulls = array.null_count() > 0 && matches!(part, Vectors::Sparse(_));
            all.0.extend(if has_sparse_nulls { Matrix::read(array, name, true) } else { part.into_dense(name) }?.0);
        }
        Ok(all)
    }

    fn assemble_sparse(&self, inputs: &[ArrayRef]) -> Result<ArrayRef> {
        let (parts, mut built) =
            (self.read(inputs, self.handle_invalid == HandleInvalid::Error)?, SparseBuilder::default());
        let widths: Vec<usize> = parts.iter().map(|part| part.view().width()).collect();
        for row in 0..inputs[0].len() {
            let mut first = 0;
            for ((part, array), width) in parts.iter().zip(inputs).zip(&widths) {
                match part {
                    Vectors::Dense(matrix) => {
                        matrix.0.iter().enumerate().for_each(|(j, column)| built.push(first + j, column[row]))
                    }
                    Vectors::Sparse(_) if array.is_null(row) => {
                        (first..first + width).for_each(|index| built.push(index, f64::NAN))
                    }
                    Vectors::Sparse(sparse) => sparse.entries(row).for_each(|(j, value)| built.push(first + j, value)),
                }
                first += width;
            }
            built.end_row();
        }
        built.finish(widths.iter().sum())?.into_array()
    }

    fn valid_rows(&self, inputs: &[ArrayRef]) -> Result<ArrayRef> {
        let mut valid = vec![true; inputs[0].len()];
        for nulls in inputs.iter().filter_map(|array| array.logical_nulls()) {
            valid.iter_mut().zip(&nulls).for_each(|(valid, is_present)| *valid &= is_present);
        }
        // A batch of null vectors has no width to read.
        if valid.contains(&true) {
            self.read(inputs, false)?
                .iter()
                .for_each(|part| part.view().for_each(|row, _, value| valid[row] &= value.is_finite()));
        }
        Ok(Arc::new(BooleanArray::from(valid)))
    }
}

/// A record's values side by side: their length, and each stored one with its position. `None` unless all are finite.
fn entries(values: &[&Datum]) -> Option<(usize, Vec<(usize, f64)>)> {
    let (mut first, mut entries) = (0, Vec::with_capacity(2 * values.len()));
    for value in values {
        match value.view() {
            Some(view) => {
                view.for_each(|_, j, value| entries.push((first + j, value)));
                first += view.width();
            }
            None => {
                entries.push((first, value.as_f64()?));
                first += 1;
            }
        }
    }
    entries.iter().all(|(_, value)| value.is_finite()).then_some((first, entries))
}

impl Model for VectorAssembler {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let (features, stage) = (self.features(input)?, self.clone());
        let (width, is_input) = (features.width(), |field: &Field| self.input_cols.contains(field.name()));
        if width > Some(MAX_WIDTH) {
            return Err(Error::schema(format!(
                "the vectors would be longer than the limit of {MAX_WIDTH}; use fewer features"
            )));
        }
        let is_sparse = width.is_none_or(|width| width > ALWAYS_DENSE)
            && input.fields().iter().any(|field| schema::is_sparse(field.data_type()) && is_input(field));
        let assemble = match is_sparse {
            true => Step::column(self.input_cols.clone(), features.sparse_field(&self.output_col), move |inputs| {
                stage.assemble_sparse(inputs)
            }),
            false => Step::column(self.input_cols.clone(), features.field(&self.output_col), move |inputs| {
                stage.assemble(inputs)?.to_array(width.is_some())
            }),
        };
        let mut assemble = assemble.with_shortcut(move |values| {
            let (length, entries) = entries(values).filter(|(length, _)| width.is_none_or(|width| width == *length))?;
            if is_sparse {
                return SparseVector::new(length, entries.into_iter().filter(|&(_, value)| value != 0.0))
                    .ok()
                    .map(Into::into);
            }
            let mut dense = vec![0.0; length];
            entries.into_iter().for_each(|(position, value)| dense[position] = value);
            Some(dense.into())
        });
        if let Some(width) = width.filter(|_| !is_sparse) {
            let positions: Fields = (0..width).map(|j| Field::new(j.to_string(), DataType::Float64, false)).collect();
            let (stage, field) = (self.clone(), Field::new_struct("", positions.clone(), true));
            assemble.as_struct = Some((
                field,
                Arc::new(move |inputs| {
                    let columns = stage.assemble(inputs)?.0.into_iter().map(number_array).collect();
                    Ok(Arc::new(StructArray::try_new(positions.clone(), columns, None)?))
                }),
            ));
        }
        let stage = self.clone();
        let skip = Step::filter(self.input_cols.clone(), move |inputs| stage.valid_rows(inputs));
        let skip = skip.with_shortcut(|values| Some(entries(values).is_some().into()));
        Ok(if self.handle_invalid == HandleInvalid::Skip { vec![skip, assemble] } else { vec![assemble] })
    }
}
