use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::HandleInvalid;
use crate::param::{Param, ParamMap};
use crate::vector::number_array;
use crate::{Datum, Error, Fitted, Learned, Result, Step, schema};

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

super::each_column! {
    /// Replaces labels by indices from 0, which trees then treat as categories. Numbers are indexed as text.
    ///
    /// So that it can score data without labels, the model passes over an input column that is absent, and over one
    /// that has no values at all unless invalid ones are kept.
    StringIndexer {
        /// What to do with a null or an unseen label. Those that are kept share one extra index.
        handle_invalid: HandleInvalid = HandleInvalid::Error;
        /// The order of the indices.
        string_order_type: StringOrder = StringOrder::FrequencyDesc;
    }
}

/// The labels that a [`StringIndexer`] found.
#[derive(Debug, Serialize, Deserialize)]
pub struct StringIndexerState {
    /// For each column, its labels in the order of their indices.
    pub labels_array: Vec<Vec<String>>,
    /// For each column, whether it was text.
    pub from_text: Vec<bool>,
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

    /// The input columns that were text. A reader that infers types should be told to keep them so.
    pub fn text_columns(&self) -> impl Iterator<Item = &str> {
        let columns = self.estimator().columns().zip(&self.state().from_text);
        columns.filter(|(_, from_text)| **from_text).map(|((column, _), _)| column.as_str())
    }
}

/// The values of a column as the text under which they are indexed.
pub fn label_texts(array: &dyn Array) -> Result<StringArray> {
    Ok(cast(array, &DataType::Utf8)?.as_string().clone())
}

fn check_type(field: &Field) -> Result<()> {
    if field.data_type().is_nested() { Err(schema::wrong_type(field, "text or numbers")) } else { Ok(()) }
}

/// The one spelling of a boolean or a number, by which `True` is `true` and `1.0` is `1`.
fn respell(label: &str) -> Option<String> {
    match label.parse::<f64>() {
        Ok(number) => (number.abs() < 9e15).then(|| number.to_string()),
        Err(_) => Some(label.to_lowercase()).filter(|lower| lower.parse::<bool>().is_ok()),
    }
}

struct Lookup {
    column: String,
    indices: HashMap<String, u32>,
    /// Empty if the column is text now and was so in the fit. Otherwise its spelling comes from the type that a
    /// reader inferred, which depends on the other rows of the file.
    respelled: HashMap<String, u32>,
}

impl Lookup {
    fn new(column: &str, labels: &[String], is_all_text: bool) -> Self {
        let indexed = || labels.iter().enumerate().rev().map(|(index, label)| (label, index as u32));
        let respelled =
            indexed().filter(|_| !is_all_text).filter_map(|(label, index)| Some((respell(label)?, index))).collect();
        Self {
            column: column.into(),
            indices: indexed().map(|(label, index)| (label.clone(), index)).collect(),
            respelled,
        }
    }

    fn index_of(&self, label: &str) -> Option<u32> {
        self.indices.get(label).or_else(|| self.respelled.get(&respell(label)?)).copied()
    }

    fn map<T>(&self, array: &ArrayRef, each: impl Fn(Option<u32>, Option<&str>) -> Result<T>) -> Result<Vec<T>> {
        let mut mapped = Vec::with_capacity(array.len());
        for label in &label_texts(array)? {
            mapped.push(each(label.and_then(|label| self.index_of(label)), label)?);
        }
        Ok(mapped)
    }

    /// The index of a record's label, or `None` if it is not text.
    fn of_record(&self, label: &Datum) -> Option<Option<u32>> {
        if let Datum::Text(label) = label { Some(self.index_of(label)) } else { None }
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
        [state.labels_array.len(), state.from_text.len()] == [self.columns().count(); 2]
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let (mut filters, mut columns) = (vec![], vec![]);
        for (((column, output), labels), &from_text) in self.columns().zip(&state.labels_array).zip(&state.from_text) {
            let is_usable = |field: &&Field| !field.data_type().is_null() || self.handle_invalid == HandleInvalid::Keep;
            let Some(field) = input.field_with_name(column).ok().filter(is_usable) else { continue };
            check_type(field)?;
            let lookup = Arc::new(Lookup::new(column, labels, from_text && schema::is_text(field.data_type())));
            if self.handle_invalid == HandleInvalid::Skip {
                let (lookup, one) = (lookup.clone(), lookup.clone());
                let filter = Step::filter(vec![column.clone()], move |inputs| {
                    Ok(Arc::new(BooleanArray::from(lookup.map(&inputs[0], |index, _| Ok(index.is_some()))?)))
                });
                filters.push(filter.with_shortcut(move |inputs| Some(one.of_record(inputs[0])?.is_some().into())));
            }
            let extra = (self.handle_invalid == HandleInvalid::Keep).then_some(labels.len() as u32);
            let levels: Vec<String> = labels.iter().cloned().chain(extra.map(|_| UNKNOWN.into())).collect();
            let output = schema::with_levels(schema::number_field(output), Some(&levels));
            let one = lookup.clone();
            let step = Step::column(vec![column.clone()], output, move |inputs| {
                let index = |index: Option<u32>, label: Option<&str>| {
                    index.or(extra).map(f64::from).ok_or_else(|| lookup.refusal(label))
                };
                Ok(number_array(lookup.map(&inputs[0], index)?))
            });
            columns.push(step.with_shortcut(move |inputs| Some(f64::from(one.of_record(inputs[0])??).into())));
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
