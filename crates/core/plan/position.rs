//! Numbers the rows of a partitioned plan from 0, so that a row's number does not depend on the partitioning.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType, Field, SchemaRef};
use serde::{Deserialize, Serialize};
use tindra_model::format::TableVersion;
use tindra_model::{Result, schema};

use super::{Derive, Plan, Reader, Rows, Source, conform, starts};
use crate::engine::{Engine, Once};
use crate::remote::wire;

pub(crate) struct PositionedSource {
    plan: Plan,
    /// The plan's columns, then the position.
    schema: SchemaRef,
    /// The position at which each partition starts.
    starts: Once<Arc<[u64]>>,
}

impl PositionedSource {
    pub fn new(plan: Plan, name: &str) -> Result<Self> {
        let schema = Arc::new(schema::append(&plan.schema(), [Field::new(name, DataType::Int64, true)])?);
        Ok(Self { plan, schema, starts: Once::default() })
    }

    fn starts(&self) -> Result<Arc<[u64]>> {
        self.starts.get_or_make(|| Ok(starts(&self.plan.partitions_of(&[])?.sizes()?).into()))
    }
}

impl Source for PositionedSource {
    fn describe(&self) -> String {
        self.plan.described_as("the numbered rows")
    }

    fn versions(&self) -> Vec<TableVersion> {
        self.plan.versions()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.starts()?.len())
    }

    fn rows(&self) -> Option<usize> {
        self.plan.input_rows()
    }

    fn open(self: Arc<Self>, mut columns: Vec<usize>) -> Result<Rows> {
        let (schema, starts) = (Arc::new(self.schema.project(&columns)?), self.starts()?);
        let place = columns.iter().position(|&index| index + 1 == self.schema.fields().len());
        place.map(|place| columns.remove(place));
        self.plan.partitions_of(&columns)?.rows.derive(&self.plan.engine, Number { schema, starts, place })
    }

    fn is_original(&self) -> bool {
        false
    }
}

#[derive(Serialize, Deserialize)]
struct Number {
    #[serde(with = "wire::schema")]
    schema: SchemaRef,
    starts: Arc<[u64]>,
    /// The column that the position goes in, if it is wanted.
    place: Option<usize>,
}

impl Derive for Number {
    fn derive(self, read: Reader, _: &Arc<Engine>) -> Reader {
        Arc::new(move |partition| {
            let (schema, place, mut next) = (self.schema.clone(), self.place, self.starts[partition] as i64);
            Ok(Box::new(read(partition)?.map(move |batch| {
                let (_, mut columns, rows) = batch?.into_parts();
                if let Some(place) = place {
                    columns.insert(place, Arc::new(Int64Array::from_iter_values(next..next + rows as i64)) as ArrayRef);
                }
                next += rows as i64;
                conform(&schema, &columns, rows)
            })))
        })
    }
}

crate::register! { derive: Number; }
