use std::sync::Arc;

use arrow::array::{Array, StringArray};
use arrow::datatypes::{DataType, Field, Schema};

use crate::param::Params;
use crate::vector::numbers;
use crate::{Error, Model, Result, Step, schema};

super::one_column! {
    /// Turns indices back into labels. A null stays null.
    IndexToString {
        /// The label of each index. If empty, the labels come from the `StringIndexer` that made the
        /// column, or that made the labels of the classifier that predicted it.
        labels: Vec<String> = Vec::<String>::new();
    }
}

impl Model for IndexToString {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let (field, name) = (schema::find_numbers(input, &self.input_col)?, self.input_col.clone());
        let labels = if self.labels.is_empty() { schema::levels(field) } else { Some(self.labels.clone()) };
        let labels = labels.ok_or_else(|| {
            Error::schema(format!(
                "column {name:?} does not come from a StringIndexer, so its labels are unknown; set labels"
            ))
        })?;
        let output = Field::new(&self.output_col, DataType::Utf8, true);
        Ok(vec![Step::column(vec![name.clone()], output, move |inputs| {
            let nulls = inputs[0].logical_nulls();
            let label = |(row, &index): (usize, &f64)| match labels.get(index as usize) {
                _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Ok(None),
                Some(label) if (index as usize) as f64 == index => Ok(Some(label)),
                _ => Err(Error::data(format!(
                    "column {name:?} has {index}, which is not the index of one of the {} labels; set labels to cover it",
                    labels.len()
                ))),
            };
            Ok(Arc::new(numbers(&inputs[0])?.iter().enumerate().map(label).collect::<Result<StringArray>>()?))
        })])
    }
}
