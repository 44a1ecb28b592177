//! Joins neighbouring partitions of a partitioned plan.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use tindra_model::Result;
use tindra_model::format::TableVersion;

use super::{Derive, Partitioned, Plan, Reader, Rows, Source, chain, run_of};
use crate::engine::Engine;

pub(crate) struct CoalescedSource {
    pub plan: Plan,
    pub most: usize,
}

impl Source for CoalescedSource {
    fn describe(&self) -> String {
        self.plan.described_as(&format!("at most {} partitions", self.most))
    }

    fn versions(&self) -> Vec<TableVersion> {
        self.plan.versions()
    }

    fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.plan.partitions_of(&[])?.count.min(self.most))
    }

    fn rows(&self) -> Option<usize> {
        self.plan.input_rows()
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Rows> {
        let Partitioned { engine, count, rows } = self.plan.partitions_of(&columns)?;
        rows.derive(&engine, Join { old: count, new: count.min(self.most) })
    }

    fn is_original(&self) -> bool {
        false
    }
}

#[derive(Serialize, Deserialize)]
struct Join {
    old: usize,
    new: usize,
}

impl Derive for Join {
    fn derive(self, read: Reader, _: &Arc<Engine>) -> Reader {
        Arc::new(move |partition| {
            let read = read.clone();
            Ok(chain(run_of(self.old, self.new, partition).map(move |index| read(index))))
        })
    }
}

crate::register! { derive: Join; }
