//! Numbers the rows of a partitioned plan from 0, so that a row's number does not depend on the partitioning.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use tindra_model::{Result, schema};

use super::{EngineResult, Plan, Reader, Source, conform};

pub(crate) struct PositionedSource {
    plan: Plan,
    /// The plan's columns, then the position.
    schema: SchemaRef,
    /// The position at which each partition starts.
    starts: OnceLock<Vec<i64>>,
}

impl PositionedSource {
    pub fn new(plan: Plan, name: &str) -> Result<Self> {
        let schema = Arc::new(schema::append(&plan.schema(), [Field::new(name, DataType::Int64, true)])?);
        Ok(Self { plan, schema, starts: OnceLock::new() })
    }

    fn read_columns(&self, columns: &[usize]) -> Result<(usize, Reader)> {
        let input = self.plan.logical.clone();
        let columns =
            columns.iter().map(|&index| Expr::Column(Column::from(input.schema().qualified_field(index)))).collect();
        let logical = Arc::new(LogicalPlan::Projection(Projection::try_new(columns, input).engine()?));
        Plan { engine: self.plan.engine.clone(), logical }.partitions()
    }

    fn starts(&self) -> Result<&[i64]> {
        if let Some(starts) = self.starts.get() {
            return Ok(starts);
        }
        let (count, read) = self.read_columns(&[])?;
        let rows = |partition| read(partition)?.map(|batch| Ok(batch?.num_rows() as i64)).sum::<Result<i64>>();
        let counts = self.plan.engine.map_ordered(0..count, rows)?;
        Ok(self
            .starts
            .get_or_init(|| counts.iter().scan(0, |next, rows| Some(std::mem::replace(next, *next + rows))).collect()))
    }
}

impl Source for PositionedSource {
    fn describe(&self) -> String {
        let plan = self.plan.explain().unwrap_or_else(|error| error.to_string());
        format!("the numbered rows of\n    {}", plan.trim_end().replace('\n', "\n    "))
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

    fn open(self: Arc<Self>, mut columns: Vec<usize>) -> Result<Reader> {
        let (schema, starts) = (Arc::new(self.schema.project(&columns)?), self.starts()?.to_vec());
        let place = columns.iter().position(|&index| index + 1 == self.schema.fields().len());
        place.map(|place| columns.remove(place));
        let (_, read) = self.read_columns(&columns)?;
        Ok(Arc::new(move |partition| {
            let (schema, mut next) = (schema.clone(), starts[partition]);
            Ok(Box::new(read(partition)?.map(move |batch| {
                let (_, mut columns, rows) = batch?.into_parts();
                if let Some(place) = place {
                    columns.insert(place, Arc::new(Int64Array::from_iter_values(next..next + rows as i64)) as ArrayRef);
                }
                next += rows as i64;
                conform(&schema, &columns, rows)
            })))
        }))
    }

    fn is_original(&self) -> bool {
        false
    }
}
