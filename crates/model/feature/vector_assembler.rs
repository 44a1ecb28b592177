use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, StructArray};
use arrow::datatypes::{DataType, Field, Fields, Schema};
use tindra_kernels::columns::{first_non_finite, to_rows};

use super::HandleInvalid;
use crate::format::SavedStage;
use crate::param::{IntoParam, Params};
use crate::schema::{self, Feature, Features};
use crate::vector::{Matrix, describe_invalid, number_array, numbers, vector_array};
use crate::{Error, Load, Model, Result, Step};

crate::params! {
    /// Joins columns of numbers, booleans and vectors into one vector column, which remembers their names
    /// and which of them are categories.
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

    /// The positions of each input column.
    fn read(&self, inputs: &[ArrayRef]) -> Result<Vec<Matrix>> {
        let read = |(array, name): (&ArrayRef, &String)| match schema::is_number(array.data_type()) {
            true => Ok(Matrix(vec![numbers(array)?])),
            false => Matrix::read(array, name, true),
        };
        inputs.iter().zip(&self.input_cols).map(read).collect()
    }

    fn assemble(&self, inputs: &[ArrayRef]) -> Result<Matrix> {
        let parts = self.read(inputs)?;
        let checked =
            parts.iter().zip(inputs).zip(&self.input_cols).filter(|_| self.handle_invalid == HandleInvalid::Error);
        for ((part, array), name) in checked {
            if let Some((row, column)) = part.0.iter().find_map(|column| Some((first_non_finite(column)?, column))) {
                return Err(Error::data(format!(
                    "column {name:?} has {}; fill it, or set handle_invalid to \"skip\" to drop such rows or to \"keep\" \
                     to pass them on to trees",
                    describe_invalid(array, row, column[row])
                )));
            }
        }
        Ok(Matrix(parts.into_iter().flat_map(|part| part.0).collect()))
    }

    fn valid_rows(&self, inputs: &[ArrayRef]) -> Result<ArrayRef> {
        let rows = inputs[0].len();
        // A batch of null vectors has no width to read.
        if inputs.iter().any(|array| array.null_count() == rows) {
            return Ok(Arc::new(BooleanArray::from(vec![false; rows])));
        }
        let mut valid = vec![true; rows];
        for column in self.read(inputs)?.iter().flat_map(|part| &part.0) {
            valid.iter_mut().zip(column).for_each(|(valid, value)| *valid &= value.is_finite());
        }
        Ok(Arc::new(BooleanArray::from(valid)))
    }
}

impl Model for VectorAssembler {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let features = self.features(input)?;
        let (stage, output, width) = (self.clone(), features.field(&self.output_col), features.width());
        let mut assemble = Step::column(self.input_cols.clone(), output, move |inputs| {
            let matrix = stage.assemble(inputs)?;
            vector_array(to_rows(&matrix.columns()), matrix.width(), width.is_some())
        });
        if let Some(width) = width {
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
        Ok(if self.handle_invalid == HandleInvalid::Skip { vec![skip, assemble] } else { vec![assemble] })
    }
}

impl Load for VectorAssembler {
    const SAVED_AS: &'static str = "VectorAssembler";

    fn from_saved(saved: &SavedStage) -> Result<Self> {
        saved.params()
    }
}
