//! Whole numbers from 0, made as they are read.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use tindra_model::Result;

use super::{Opener, Reader, Rows, Shipped, Source, run_of};
use crate::remote::{Recipe, Remote, Site};
use crate::{BATCH_ROWS, PARTITION_ROWS};

/// The numbers below this one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RangeSource(pub u64);

impl Source for RangeSource {
    fn describe(&self) -> String {
        format!("numbers below {}", self.0)
    }

    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("id", DataType::Int64, true)]))
    }

    fn partitions(&self) -> Result<usize> {
        Ok((self.0 as usize).div_ceil(PARTITION_ROWS).clamp(1, 10_000))
    }

    fn rows(&self) -> Option<usize> {
        Some(self.0 as usize)
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Rows> {
        self.reader(columns).map(Rows::Here)
    }

    fn ship(&self, remote: &Arc<Remote>) -> Option<Result<Shipped>> {
        Some(self.partitions().and_then(|count| Shipped::new(remote, count, *self)))
    }
}

impl Recipe for RangeSource {
    type Made = Opener;

    fn make(self, _: &Site) -> Result<Opener> {
        Ok(Arc::new(move |columns| self.reader(columns)))
    }
}

crate::register! { recipe: RangeSource; }

impl RangeSource {
    fn reader(self, columns: Vec<usize>) -> Result<Reader> {
        Ok(Arc::new(move |partition| {
            let (run, schema, columns) =
                (run_of(self.0 as usize, self.partitions()?, partition), self.schema(), columns.clone());
            Ok(Box::new(run.clone().step_by(BATCH_ROWS).map(move |start| {
                let ids = Int64Array::from_iter_values(start as i64..run.end.min(start + BATCH_ROWS) as i64);
                Ok(RecordBatch::try_new(schema.clone(), vec![Arc::new(ids)])?.project(&columns)?)
            })))
        }))
    }
}
