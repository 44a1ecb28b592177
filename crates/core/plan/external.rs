//! Another system's table as a source.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use datafusion::logical_expr::{Expr, LogicalPlan};
use tindra_model::Result;
use tindra_model::format::TableVersion;

use super::scan::source_of;
use super::{Rows, Source, conform_exactly};
use crate::connect::{External, Wanted};

#[derive(Clone)]
pub(crate) struct ExternalSource {
    table: Arc<dyn External>,
    /// The table's, with the types that the user has set.
    schema: SchemaRef,
    wanted: Wanted,
}

impl ExternalSource {
    pub fn new(table: Arc<dyn External>, types: &[Field]) -> Self {
        let retyped =
            |field: &FieldRef| types.iter().rfind(|given| given.name() == field.name()).unwrap_or(field).clone();
        let schema = super::all_nullable(&Schema::new(table.schema().fields().iter().map(retyped).collect::<Vec<_>>()));
        Self { table, schema, wanted: Wanted::default() }
    }
}

/// The table that a node reads, if it is the scan of an external one.
pub fn external_of(node: &LogicalPlan) -> Option<Arc<dyn External>> {
    if let LogicalPlan::TableScan(scan) = node { source_of(scan)?.external() } else { None }
}

impl Source for ExternalSource {
    fn describe(&self) -> String {
        self.table.describe()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        self.table.partitions()
    }

    fn rows(&self) -> Option<usize> {
        self.table.rows()
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Rows> {
        let schema = Arc::new(self.schema.project(&columns)?);
        let read = self.table.clone().scan(columns, &self.wanted)?;
        Ok(Rows::Here(Arc::new(move |partition| {
            let (source, schema) = (self.clone(), schema.clone());
            let retype = move |batch: RecordBatch| {
                conform_exactly(&schema, batch.columns(), batch.num_rows())
                    .map_err(|error| error.context(source.describe()))
            };
            Ok(Box::new(read(partition)?.map(move |batch| retype(batch?))))
        })))
    }

    fn is_on_driver(&self) -> bool {
        true
    }

    fn takes_filters(&self) -> bool {
        true
    }

    fn narrowed(&self, filters: &[Expr], limit: Option<usize>) -> Option<Arc<dyn Source>> {
        let own = self.table.schema();
        let type_in =
            |schema: &Schema, name: &str| schema.field_with_name(name).ok().map(|field| field.data_type().clone());
        let keeps_types = |filter: &&Expr| {
            filter.column_refs().iter().all(|column| type_in(&own, &column.name) == type_in(&self.schema, &column.name))
        };
        let wanted = Wanted {
            filters: filters.iter().filter(keeps_types).cloned().collect(),
            limit: limit.filter(|_| filters.is_empty()),
        };
        Some(Arc::new(Self { wanted, ..self.clone() }))
    }

    fn external(&self) -> Option<Arc<dyn External>> {
        Some(self.table.clone())
    }

    fn versions(&self) -> Vec<TableVersion> {
        self.table.version().into_iter().collect()
    }
}
