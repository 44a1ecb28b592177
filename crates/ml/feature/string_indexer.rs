//! Counts labels in one pass.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_model::feature::{StringIndexer, StringIndexerModel, StringIndexerState, StringOrder, label_texts};
use tindra_model::{Result, schema};

use crate::Estimator;
use crate::examples::{no_rows, output_schema};

#[derive(Serialize, Deserialize)]
struct CountLabels {
    columns: usize,
}

impl Reduce for CountLabels {
    /// The number of rows, and each column's counts.
    type Output = (usize, Vec<HashMap<String, u64>>);

    fn zero(&self) -> Self::Output {
        (0, vec![HashMap::default(); self.columns])
    }

    fn merge(&self, (rows, counts): &mut Self::Output, later: Self::Output) -> Result<()> {
        *rows += later.0;
        for (counts, later) in counts.iter_mut().zip(later.1) {
            later.into_iter().for_each(|(label, count)| *counts.entry(label).or_default() += count);
        }
        Ok(())
    }
}

impl Scan for CountLabels {
    fn add(&self, (rows, counts): &mut Self::Output, batch: &RecordBatch) -> Result<()> {
        *rows += batch.num_rows();
        for (counts, column) in counts.iter_mut().zip(batch.columns()) {
            for label in label_texts(column)?.iter().flatten() {
                match counts.get_mut(label) {
                    Some(count) => *count += 1,
                    None => drop(counts.insert(label.into(), 1)),
                }
            }
        }
        Ok(())
    }
}

impl Estimator for StringIndexer {
    type Model = StringIndexerModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let selected = frame.select_unassembled(self.columns().map(|(input, _)| input))?;
        let (rows, counts) = selected.run_scan(&CountLabels { columns: self.columns().count() })?;
        if rows == 0 {
            return Err(no_rows());
        }
        let ordered = |counts: HashMap<String, u64>| {
            let mut counts: Vec<(String, u64)> = counts.into_iter().collect();
            counts.sort_unstable_by(|a, b| match self.string_order_type {
                StringOrder::FrequencyDesc => (b.1, &a.0).cmp(&(a.1, &b.0)),
                StringOrder::FrequencyAsc => (a.1, &a.0).cmp(&(b.1, &b.0)),
                StringOrder::AlphabetDesc => b.0.cmp(&a.0),
                StringOrder::AlphabetAsc => a.0.cmp(&b.0),
            });
            counts.into_iter().map(|(label, _)| label).collect()
        };
        let from_text = selected.schema().fields().iter().map(|field| schema::is_text(field.data_type())).collect();
        Ok(Self::Model::new(
            self.clone(),
            StringIndexerState { labels_array: counts.into_iter().map(ordered).collect(), from_text },
        ))
    }
}

tindra_core::register! { scan: CountLabels; }
