use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::datatypes::Schema;

use super::HandleInvalid;
use crate::param::Params;
use crate::vector::numbers;
use crate::{Error, Model, Result, Step, schema};

super::each_column! {
    /// Replaces a number by the index of its bucket, which trees then treat as a category. A bucket includes its lower
    /// bound, and the last its upper bound too. A null stays null.
    Bucketizer {
        /// The bounds of the buckets, ascending. The outer ones may be infinite.
        splits: Vec<f64> = Vec::<f64>::new();
        /// The bounds for each of `input_cols`, in place of `splits`.
        splits_array: Vec<Vec<f64>> = Vec::<Vec<f64>>::new();
        /// What to do with NaN. It is kept in an extra bucket, and nulls are skipped with it.
        handle_invalid: HandleInvalid = HandleInvalid::Error;
    }
    check = |stage: &Bucketizer| match (stage.splits.is_empty(), stage.splits_array.len()) {
        (is_unset, count) if count != if is_unset { stage.columns().count() } else { 0 } => {
            Err(Error::parameter("set splits, or else splits_array with a list for each input column"))
        }
        _ => match stage.all_splits().find(|splits| splits.len() < 2 || !splits.is_sorted_by(|a, b| a < b)) {
            Some(splits) => Err(Error::parameter(format!("splits must be two or more rising numbers, not {splits:?}"))),
            None => Ok(()),
        },
    };
}

super::each_column! {
    /// Fits a [`Bucketizer`] whose buckets hold about as many rows each. Where quantiles are equal there are fewer.
    QuantileDiscretizer {
        /// The number of buckets of every column.
        num_buckets: usize = 2, Between(2.0, 1e6);
        /// The number for each of `input_cols`, in place of `num_buckets`.
        num_buckets_array: Vec<usize> = Vec::<usize>::new(), Between(2.0, 1e6);
        /// How far a quantile's rank may be off, as a share of the rows. It lets a large input be sampled; 0 is exact.
        relative_error: f64 = 0.001, Between(0.0, 1.0);
        /// What the model does with NaN, which the fit leaves out.
        handle_invalid: HandleInvalid = HandleInvalid::Error;
    }
    check = |stage: &QuantileDiscretizer| match stage.num_buckets_array.len() {
        count if count == 0 || count == stage.columns().count() && stage.num_buckets == 2 => Ok(()),
        _ => Err(Error::parameter("set num_buckets, or else num_buckets_array with one for each input column")),
    };
}

impl Bucketizer {
    /// The bounds for each column.
    fn all_splits(&self) -> impl Iterator<Item = &Vec<f64>> {
        (0..self.columns().count()).map(|nth| self.splits_array.get(nth).unwrap_or(&self.splits))
    }
}

fn bucket(value: f64, splits: &[f64], keep: bool, column: &str) -> Result<f64> {
    let (low, high) = (splits[0], splits[splits.len() - 1]);
    match value {
        _ if (low..=high).contains(&value) => {
            Ok(splits[1..splits.len() - 1].partition_point(|&split| split <= value) as f64)
        }
        _ if value.is_nan() && keep => Ok((splits.len() - 1) as f64),
        _ if value.is_nan() => Err(Error::data(format!(
            "column {column:?} has a NaN; set handle_invalid to \"keep\" to give it an extra bucket or to \"skip\" to drop such rows"
        ))),
        _ => Err(Error::data(format!(
            "column {column:?} has {value}, outside the bounds {low} and {high}; start splits with -Infinity and end it with Infinity"
        ))),
    }
}

impl Model for Bucketizer {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let (mut filters, mut columns, keep) = (vec![], vec![], self.handle_invalid == HandleInvalid::Keep);
        for ((column, output), splits) in self.columns().zip(self.all_splits()) {
            schema::find_numbers(input, column)?;
            if self.handle_invalid == HandleInvalid::Skip {
                let filter = Step::filter(vec![column.clone()], |inputs| {
                    Ok(Arc::new(numbers(&inputs[0])?.iter().map(|value| !value.is_nan()).collect::<BooleanArray>()))
                });
                filters.push(filter.with_shortcut(|inputs| Some((!inputs[0].as_f64()?.is_nan()).into())));
            }
            let named = splits.windows(2).map(|bounds| format!("{}, {}", bounds[0], bounds[1]));
            let levels: Vec<String> = named.chain(keep.then(|| "NaN".into())).collect();
            let (output, splits, name) =
                (schema::with_levels(schema::number_field(output), Some(&levels)), splits.clone(), column.clone());
            columns.push(Step::from_number(column, output, move |value| {
                value.map(|value| bucket(value, &splits, keep, &name)).transpose()
            }));
        }
        Ok(filters.into_iter().chain(columns).collect())
    }
}
