//! Points row by row, so that reading a few of them touches few cache lines.

use arrow::array::RecordBatch;
use arrow::buffer::ScalarBuffer;
use serde::{Deserialize, Serialize};
use tindra_core::pass::{Layout, Prepare};
use tindra_kernels::columns::to_rows;
use tindra_kernels::spread::Spread;
use tindra_kernels::view::View;
use tindra_model::Result;

use crate::examples::{Examples, Inputs};

/// A partition.
pub(super) struct Rows {
    /// The points of each batch, and their weights.
    pub batches: Vec<(Vec<f64>, Option<ScalarBuffer<f64>>)>,
    pub spread: Spread,
}

/// Turns each batch as it is decoded, so that the next one reuses its memory.
#[derive(Serialize, Deserialize)]
pub(super) struct ByRow(pub Inputs);

impl Layout for ByRow {
    type Block = Rows;

    fn bytes(rows: &Rows) -> usize {
        let values =
            rows.batches.iter().map(|(points, weights)| points.len() + weights.as_deref().map_or(0, <[_]>::len));
        8 * values.sum::<usize>()
    }
}

impl Prepare for ByRow {
    fn prepare(&self, batches: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<Rows> {
        let mut rows = Rows { batches: vec![], spread: Spread::new(self.0.width(), true) };
        for batch in batches {
            let Examples { features, weights, .. } = self.0.read(&batch?)?;
            rows.spread.add(&View::Dense(features.columns()), weights.as_deref());
            rows.batches.push((to_rows(&features.columns()), weights));
        }
        Ok(rows)
    }
}

tindra_core::register! { prepare: ByRow; }
