use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::HandleInvalid;
use crate::param::{IntoParam, Param, ParamMap};
use crate::vector::number_array;
use crate::{Error, Fitted, Learned, Result, Step, schema};

/// The name of the extra category that holds kept invalid values.
const UNKNOWN: &str = "__unknown";

crate::choices! {
    /// The order in which labels get their indices. Equal counts are ordered alphabetically.
    pub enum StringOrder {
        /// The most frequent label first.
        FrequencyDesc = "frequency_desc",
        /// The least frequent label first.
        FrequencyAsc = "frequency_asc",
        /// The last label in the alphabet first.
        AlphabetDesc = "alphabet_desc",
        /// The first label in the alphabet first.
        AlphabetAsc = "alphabet_asc",
    }
}

crate::params! {
    /// Replaces labels by indices from 0, which trees then treat as categories. Numbers are indexed as text.
    ///
    /// The model passes over an input column that is absent, so that it can score data without labels.
    pub struct StringIndexer {
        /// The column to index.
        input_col: Option<String> = None, Named;
        /// The column to add.
        output_col: Option<String> = None, Named;
        /// Several columns to index in one pass, in place of `input_col`.
        input_cols: Vec<String> = Vec::<String>::new(), Named;
        /// The column to add for each of `input_cols`.
        output_cols: Vec<String> = Vec::<String>::new(), Named;
        /// What to do with a null or an unseen label. Those that are kept share one extra index.
        handle_invalid: HandleInvalid = HandleInvalid::Error;
        /// The order of the indices.
        string_order_type: StringOrder = StringOrder::FrequencyDesc;
    }
    check = |stage: &StringIndexer| match (&stage.input_col, &stage.output_col, stage.input_cols.len(), stage.output_cols.len()) {
        (Some(_), Some(_), 0, 0) => Ok(()),
        (None, None, inputs, outputs) if inputs == outputs && inputs > 0 => Ok(()),
        _ => Err(Error::parameter("set input_col and output_col, or else input_cols and as many output_cols")),
    };
}

impl StringIndexer {
    /// Indexes one column.
    pub fn new(input_col: &str, output_col: &str) -> Self {
        Self::default().input_col(input_col).output_col(output_col)
    }

    /// Indexes several columns.
    pub fn many(input_cols: impl IntoParam<Vec<String>>, output_cols: impl IntoParam<Vec<String>>) -> Self {
        Self::default().input_cols(input_cols).output_cols(output_cols)
    }

    /// Each input column with its output column.
    pub fn columns(&self) -> impl Iterator<Item = (&String, &String)> {
        self.input_col.iter().chain(&self.input_cols).zip(self.output_col.iter().chain(&self.output_cols))
    }
}

/// The labels that a [`StringIndexer`] found.
#[derive(Debug, Serialize, Deserialize)]
pub struct StringIndexerState {
    /// For each column, its labels in the order of their indices.
    pub labels_array: Vec<Vec<String>>,
}

/// A fitted [`StringIndexer`].
pub type StringIndexerModel = Fitted<StringIndexer>;

impl StringIndexerModel {
    /// The labels of the first column, in the order of their indices.
    pub fn labels(&self) -> &[String] {
        &self.labels_array()[0]
    }

    /// The labels of each column.
    pub fn labels_array(&self) -> &[Vec<String>] {
        &self.state().labels_array
    }
}

/// The values of a column as the text under which they are indexed.
pub fn label_texts(array: &dyn Array) -> Result<StringArray> {
    Ok(cast(array, &DataType::Utf8)?.as_string().clone())
}

fn check_type(field: &Field) -> Result<()> {
    if field.data_type().is_nested() { Err(schema::wrong_type(field, "text or numbers")) } else { Ok(()) }
}

struct Lookup {
    column: String,
    indices: HashMap<String, u32>,
}

impl Lookup {
    fn index_of(&self, label: &str, is_number: bool) -> Option<u32> {
        // The same column is read as 1 from one file and as 1.0 from another that has a fraction in it.
        let respelled = || label.strip_suffix(".0").map_or_else(|| format!("{label}.0"), String::from);
        self.indices.get(label).or_else(|| is_number.then(|| self.indices.get(&respelled()))?).copied()
    }

    fn map<T>(&self, array: &ArrayRef, each: impl Fn(Option<u32>, Option<&str>) -> Result<T>) -> Result<Vec<T>> {
        let (is_number, mut mapped) = (array.data_type().is_numeric(), Vec::with_capacity(array.len()));
        for label in &label_texts(array)? {
            mapped.push(each(label.and_then(|label| self.index_of(label, is_number)), label)?);
        }
        Ok(mapped)
    }

    fn refusal(&self, label: Option<&str>) -> Error {
        let what = label.map_or("a null".into(), |label| format!("the label {label:?}, which the fit did not see"));
        Error::data(format!(
            "column {:?} has {what}; set handle_invalid to \"keep\" to give it an extra index or to \"skip\" to drop such rows",
            self.column
        ))
    }
}

impl Learned for StringIndexer {
    const MODEL_NAME: &'static str = "StringIndexerModel";
    type State = StringIndexerState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        let output = |(column, output): (&String, &String)| {
            check_type(schema::find(input, column)?)?;
            Ok(schema::with_levels(schema::number_field(output), Some(&[])))
        };
        self.columns().map(output).collect()
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.labels_array.len() == self.columns().count()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let (mut filters, mut columns) = (vec![], vec![]);
        for ((column, output), labels) in self.columns().zip(&state.labels_array) {
            let Ok(field) = input.field_with_name(column) else { continue };
            check_type(field)?;
            let lookup =
                Arc::new(Lookup { column: column.clone(), indices: labels.iter().cloned().zip(0..).collect() });
            if self.handle_invalid == HandleInvalid::Skip {
                let lookup = lookup.clone();
                filters.push(Step::filter(vec![column.clone()], move |inputs| {
                    Ok(Arc::new(BooleanArray::from(lookup.map(&inputs[0], |index, _| Ok(index.is_some()))?)))
                }));
            }
            let extra = (self.handle_invalid == HandleInvalid::Keep).then_some(labels.len() as u32);
            let levels: Vec<String> = labels.iter().cloned().chain(extra.map(|_| UNKNOWN.into())).collect();
            let output = schema::with_levels(schema::number_field(output), Some(&levels));
            columns.push(Step::column(vec![column.clone()], output, move |inputs| {
                let index = |index: Option<u32>, label: Option<&str>| {
                    index.or(extra).map(f64::from).ok_or_else(|| lookup.refusal(label))
                };
                Ok(number_array(lookup.map(&inputs[0], index)?))
            }));
        }
        Ok(filters.into_iter().chain(columns).collect())
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        let mut attributes = crate::attributes! { labels_array: state.labels_array };
        if let [labels] = state.labels_array.as_slice() {
            attributes.insert("labels".into(), labels.to_json());
        }
        attributes
    }

    fn optional_inputs(&self) -> Vec<(String, String)> {
        self.columns().map(|(column, output)| (column.clone(), output.clone())).collect()
    }
}
