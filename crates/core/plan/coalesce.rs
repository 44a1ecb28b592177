//! Joins neighbouring partitions of a partitioned plan.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tindra_model::Result;

use super::{Plan, Reader, Source, chain, run_of};

pub(crate) struct CoalescedSource {
    pub plan: Plan,
    pub most: usize,
}

impl Source for CoalescedSource {
    fn describe(&self) -> String {
        self.plan.described_as(&format!("at most {} partitions", self.most))
    }

    fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.plan.partitions_of(&[])?.0.min(self.most))
    }

    fn rows(&self) -> Option<usize> {
        self.plan.input_rows()
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Reader> {
        let (count, read) = self.plan.partitions_of(&columns)?;
        Ok(Arc::new(move |partition| {
            let read = read.clone();
            Ok(chain(run_of(count, count.min(self.most), partition).map(move |index| read(index))))
        }))
    }

    fn is_original(&self) -> bool {
        false
    }
}
