//! Finds the means, modes or medians to fill in.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_kernels::moments::{Moments, Order};
use tindra_model::feature::{ImputeStrategy, Imputer, ImputerModel, ImputerState};
use tindra_model::vector::numbers;
use tindra_model::{Error, Result, schema};

use super::quantiles::{no_values, of_columns};
use crate::Estimator;
use crate::examples::{no_rows, output_schema};

#[derive(Serialize, Deserialize)]
struct Tally {
    columns: usize,
    missing: f64,
    for_mode: bool,
}

impl Reduce for Tally {
    /// The number of rows; and for each column its moments, or how often it has each value.
    type Output = (usize, Vec<(Moments, HashMap<u64, u64>)>);

    fn zero(&self) -> Self::Output {
        (0, vec![(Moments::new(Order::Variances), HashMap::default()); self.columns])
    }

    fn merge(&self, (rows, columns): &mut Self::Output, later: Self::Output) -> Result<()> {
        *rows += later.0;
        for ((moments, counts), later) in columns.iter_mut().zip(later.1) {
            moments.merge(later.0);
            later.1.into_iter().for_each(|(value, count)| *counts.entry(value).or_default() += count);
        }
        Ok(())
    }
}

impl Scan for Tally {
    fn add(&self, (rows, columns): &mut Self::Output, batch: &RecordBatch) -> Result<()> {
        *rows += batch.num_rows();
        for ((moments, counts), column) in columns.iter_mut().zip(batch.columns()) {
            let mut present = numbers(column)?.to_vec();
            present.retain(|&value| !value.is_nan() && value != self.missing);
            match self.for_mode {
                true => present.iter().for_each(|value| *counts.entry((value + 0.0).to_bits()).or_default() += 1),
                false => moments.add(&[&present], None),
            }
        }
        Ok(())
    }
}

fn means_or_modes(stage: &Imputer, frame: &DataFrame, names: &[&String]) -> Result<Vec<f64>> {
    let tally =
        Tally { columns: names.len(), missing: stage.missing_value, for_mode: stage.strategy == ImputeStrategy::Mode };
    let (rows, columns) = frame.select_unassembled(names)?.run_scan(&tally)?;
    let filling = |((moments, counts), name): (&(Moments, HashMap<u64, u64>), &&String)| {
        let counted = counts.iter().map(|(&value, &count)| (f64::from_bits(value), count));
        let mode = counted.max_by(|a, b| a.1.cmp(&b.1).then(b.0.total_cmp(&a.0))).map(|(value, _)| value);
        match mode.or((moments.weight() > 0.0).then(|| moments.mean(0))) {
            Some(value) if value.is_finite() => Ok(value),
            Some(_) => Err(Error::data(format!(
                "column {name:?} has an infinite value; set missing_value to it, or use the median"
            ))),
            None => Err(no_values(&format!("column {name:?}"))),
        }
    };
    if rows == 0 { Err(no_rows()) } else { columns.iter().zip(names).map(filling).collect() }
}

impl Estimator for Imputer {
    type Model = ImputerModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (names, input): (Vec<&String>, _) = (self.columns().map(|(input, _)| input).collect(), frame.schema());
        let surrogates = match self.strategy {
            ImputeStrategy::Median => {
                of_columns(frame, &names, (self.missing_value, self.relative_error), &vec![vec![0.5]; names.len()])?
                    .concat()
            }
            _ => means_or_modes(self, frame, &names)?,
        };
        let from_integers =
            names.iter().map(|name| Ok(schema::find(&input, name)?.data_type().is_integer())).collect::<Result<_>>()?;
        Ok(Self::Model::new(self.clone(), ImputerState { surrogates, from_integers }))
    }
}

tindra_core::register! { scan: Tally; }
