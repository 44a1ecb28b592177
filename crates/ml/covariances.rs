//! The covariances of the features in one pass, with any label as one more.

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_kernels::moments::{Moments, Order};
use tindra_model::Result;

use crate::examples::{Inputs, no_rows};

#[derive(Serialize, Deserialize)]
struct Covariances(Inputs);

impl Reduce for Covariances {
    type Output = Moments;

    fn zero(&self) -> Moments {
        Moments::new(Order::Covariances)
    }

    fn merge(&self, moments: &mut Moments, later: Moments) -> Result<()> {
        moments.merge(later);
        Ok(())
    }
}

impl Scan for Covariances {
    fn add(&self, moments: &mut Moments, batch: &RecordBatch) -> Result<()> {
        let examples = self.0.read(batch)?;
        let mut columns = examples.features.columns();
        columns.extend((!examples.labels.is_empty()).then_some(&examples.labels[..]));
        moments.add(&columns, examples.weights.as_deref());
        // A value that is not finite shows in its mean, which spares looking at each.
        if (0..moments.width()).any(|j| !moments.mean(j).is_finite()) {
            self.0.vectors.clone().finite().read(batch.column(0))?;
        }
        Ok(())
    }
}

/// `inputs` may accept missing values; they are refused all the same.
pub(crate) fn covariances(inputs: Inputs, selected: &DataFrame) -> Result<Moments> {
    inputs.check_covariances(1)?;
    Some(selected.run_scan(&Covariances(inputs))?).filter(|moments| moments.weight() > 0.0).ok_or_else(no_rows)
}

tindra_core::register! { scan: Covariances; }
