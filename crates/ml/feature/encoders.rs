//! Fits the stages that encode category indices.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Schema;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_model::feature::{
    HandleInvalid, OneHotEncoder, OneHotEncoderModel, OneHotEncoderState, TargetEncoder, TargetEncoderModel,
    TargetEncoderState, TargetStats, TargetType, category_index,
};
use tindra_model::sparse::MAX_WIDTH;
use tindra_model::vector::numbers;
use tindra_model::{Error, Result, schema};

use super::quantiles::no_values;
use crate::Estimator;
use crate::examples::{no_rows, output_schema};

/// Hands `each` the category of every row, with `None` for null.
fn for_each_category(array: &dyn Array, name: &str, mut each: impl FnMut(usize, Option<usize>)) -> Result<()> {
    let nulls = array.logical_nulls();
    for (row, &value) in numbers(array)?.iter().enumerate() {
        match category_index(value) {
            None if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) => {
                return Err(Error::data(format!(
                    "column {name:?} has {value}, but categories are whole numbers from 0; index it with a StringIndexer"
                )));
            }
            category => each(row, category),
        }
    }
    Ok(())
}

/// The number of categories of each of these columns, and whether it has nulls.
#[derive(Serialize, Deserialize)]
struct Sizes(Vec<String>);

impl Reduce for Sizes {
    type Output = Vec<(usize, bool)>;

    fn zero(&self) -> Self::Output {
        vec![(0, false); self.0.len()]
    }

    fn merge(&self, sizes: &mut Self::Output, later: Self::Output) -> Result<()> {
        sizes.iter_mut().zip(later).for_each(|(ours, theirs)| *ours = (ours.0.max(theirs.0), ours.1 || theirs.1));
        Ok(())
    }
}

impl Scan for Sizes {
    fn add(&self, sizes: &mut Self::Output, batch: &RecordBatch) -> Result<()> {
        for (((size, has_nulls), column), name) in sizes.iter_mut().zip(batch.columns()).zip(&self.0) {
            *has_nulls |= column.logical_null_count() > 0;
            for_each_category(column, name, |_, category| *size = category.map_or(0, |index| index + 1).max(*size))?;
        }
        Ok(())
    }
}

impl Estimator for OneHotEncoder {
    type Model = OneHotEncoderModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    /// An indexed column says how many categories it has, and is not read.
    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (input, names) = (frame.schema(), || self.columns().map(|(input, _)| input));
        let known = |name: &String| schema::levels(schema::find(&input, name).ok()?).map(|levels| levels.len().max(1));
        let unknown = Sizes(names().filter(|name| known(name).is_none()).cloned().collect());
        let mut found =
            if unknown.0.is_empty() { vec![] } else { frame.select_unassembled(&unknown.0)?.run_scan(&unknown)? }
                .into_iter();
        let size =
            |name: &String| match known(name).map(|size| (size, false)).or_else(|| found.next()).unwrap_or_default() {
                (_, true) if self.handle_invalid != HandleInvalid::Keep => {
                    Err(Error::data(format!("column {name:?} has a null; fill it, or set handle_invalid to \"keep\"")))
                }
                (0, true) => Err(no_values(&format!("column {name:?}"))),
                (0, false) => Err(no_rows()),
                (size @ ..MAX_WIDTH, _) => Ok(size),
                (size, _) => Err(Error::data(format!(
                    "column {name:?} has the index {}, past the limit of {MAX_WIDTH}; index it with a StringIndexer",
                    size - 1
                ))),
            };
        Ok(Self::Model::new(
            self.clone(),
            OneHotEncoderState { category_sizes: names().map(size).collect::<Result<_>>()? },
        ))
    }
}

/// Sums the labels of each category of these columns. In a batch, the label comes after them.
#[derive(Serialize, Deserialize)]
struct Means {
    columns: Vec<String>,
    label: String,
    is_binary: bool,
}

fn add(stats: &mut TargetStats, count: f64, sum: f64) {
    *stats = TargetStats { count: stats.count + count, sum: stats.sum + sum };
}

impl Reduce for Means {
    type Output = Vec<HashMap<Option<usize>, TargetStats>>;

    fn zero(&self) -> Self::Output {
        vec![HashMap::default(); self.columns.len()]
    }

    fn merge(&self, columns: &mut Self::Output, later: Self::Output) -> Result<()> {
        for (ours, theirs) in columns.iter_mut().zip(later) {
            theirs.into_iter().for_each(|(category, of)| add(ours.entry(category).or_default(), of.count, of.sum));
        }
        Ok(())
    }
}

impl Scan for Means {
    fn add(&self, columns: &mut Self::Output, batch: &RecordBatch) -> Result<()> {
        let labels = numbers(batch.column(self.columns.len()))?;
        if let Some(label) = labels
            .iter()
            .find(|&&label| label.is_infinite() || self.is_binary && label * (1.0 - label) != 0.0 && !label.is_nan())
        {
            let advice = if label.is_finite() {
                "which is not 0 or 1; set target_type to \"continuous\""
            } else {
                "which has no mean; drop those rows"
            };
            return Err(Error::data(format!("the label column {:?} has {label}, {advice}", self.label)));
        }
        for ((stats, column), name) in columns.iter_mut().zip(batch.columns()).zip(&self.columns) {
            for_each_category(column, name, |row, category| {
                if !labels[row].is_nan() {
                    add(stats.entry(category).or_default(), 1.0, labels[row]);
                }
            })?;
        }
        Ok(())
    }
}

impl Estimator for TargetEncoder {
    type Model = TargetEncoderModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [&self.label_col])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let columns = self.columns().map(|(input, _)| input.clone()).collect();
        let means = Means { columns, label: self.label_col.clone(), is_binary: self.target_type == TargetType::Binary };
        let found = frame.select_unassembled(means.columns.iter().chain([&means.label]))?.run_scan(&means)?;
        let mut stats: Vec<Vec<_>> = found.into_iter().map(Vec::from_iter).collect();
        stats.iter_mut().for_each(|column| column.sort_unstable_by_key(|(category, _)| *category));
        if stats[0].is_empty() {
            return Err(Error::data(format!(
                "there are no rows with a label in {:?}; check the input",
                self.label_col
            )));
        }
        Ok(Self::Model::new(self.clone(), TargetEncoderState { stats }))
    }
}

tindra_core::register! { scan: Sizes, Means; }
