//! Collects each feature's distinct values in one pass, until it has too many.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_model::Result;
use tindra_model::feature::{VectorIndexer, VectorIndexerModel, VectorIndexerState};

use crate::Estimator;
use crate::examples::{Accept, Inputs, no_rows, output_schema};

#[derive(Serialize, Deserialize)]
struct Distinct {
    inputs: Inputs,
    most: usize,
}

impl Distinct {
    fn extend(&self, seen: &mut HashSet<u64>, values: impl IntoIterator<Item = u64>) {
        for value in values {
            if seen.len() > self.most {
                break;
            }
            seen.insert(value);
        }
    }
}

impl Reduce for Distinct {
    /// The number of rows, and the bits of each feature's values.
    type Output = (usize, Vec<HashSet<u64>>);

    fn zero(&self) -> Self::Output {
        (0, vec![HashSet::default(); self.inputs.width()])
    }

    fn merge(&self, (rows, features): &mut Self::Output, later: Self::Output) -> Result<()> {
        *rows += later.0;
        features.iter_mut().zip(later.1).for_each(|(seen, later)| self.extend(seen, later));
        Ok(())
    }
}

impl Scan for Distinct {
    fn add(&self, (rows, features): &mut Self::Output, batch: &RecordBatch) -> Result<()> {
        *rows += batch.num_rows();
        for (seen, column) in features.iter_mut().zip(&self.inputs.read(batch)?.features.0) {
            self.extend(seen, column.iter().filter(|value| !value.is_nan()).map(|value| (value + 0.0).to_bits()));
        }
        Ok(())
    }
}

impl Estimator for VectorIndexer {
    type Model = VectorIndexerModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (inputs, selected) = Inputs::select(frame, &self.input_col, None, None, Accept::Missing)?;
        let (1.., features) = selected.run_scan(&Distinct { inputs, most: self.max_categories })? else {
            return Err(no_rows());
        };
        let ordered = |seen: HashSet<u64>| {
            let mut values: Vec<f64> = seen.into_iter().map(f64::from_bits).collect();
            values.sort_unstable_by(|a, b| (*a != 0.0).cmp(&(*b != 0.0)).then(a.total_cmp(b)));
            Some(values).filter(|values| (1..=self.max_categories).contains(&values.len()))
        };
        Ok(Self::Model::new(
            self.clone(),
            VectorIndexerState { categories: features.into_iter().map(ordered).collect() },
        ))
    }
}

tindra_core::register! { scan: Distinct; }
