use std::sync::Arc;

use arrow::array::{Array, StringArray};
use arrow::datatypes::{DataType, Field, Schema};

use crate::format::SavedStage;
use crate::param::Params;
use crate::vector::numbers;
use crate::{Error, Load, Model, Result, Step, schema};

crate::params! {
    /// Turns indices back into labels. A null stays null.
    pub struct IndexToString {
        /// The column of indices.
        input_col: String = "", Named;
        /// The column to add.
        output_col: String = "", Named;
        /// The label of each index. If empty, the labels come from the `StringIndexer` that made the
        /// column, or that made the labels of the classifier that predicted it.
        labels: Vec<String> = Vec::<String>::new();
    }
}

impl IndexToString {
    /// Turns `input_col` into `output_col`.
    pub fn new(input_col: &str, output_col: &str) -> Self {
        Self::default().input_col(input_col).output_col(output_col)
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

impl Load for IndexToString {
    const SAVED_AS: &'static str = "IndexToString";

    fn from_saved(saved: &SavedStage) -> Result<Self> {
        saved.params()
    }
}
