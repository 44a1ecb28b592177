//! Passes over the partitions in which no row can satisfy a filter.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use arrow::datatypes::{Field, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;

use super::Source;

/// What is known of a column in each zone, with null for unknown.
pub(crate) struct Bounds {
    pub min: ArrayRef,
    pub max: ArrayRef,
    pub nulls: UInt64Array,
}

/// Runs of rows that together cover a partition.
#[derive(Default)]
pub(crate) struct Zones {
    pub rows: Vec<u64>,
    pub columns: HashMap<String, Bounds>,
}

/// A test of whether a partition may have rows that pass `filters`, unless they say nothing of its bounds.
pub(super) fn pruner(
    state: &dyn Session,
    source: &Arc<dyn Source>,
    schema: &SchemaRef,
    filters: &[Expr],
) -> Option<impl Fn(usize) -> bool + Send + Sync + use<>> {
    let filter = conjunction(filters.iter().cloned())?;
    let used = filter.column_refs().into_iter().filter_map(|column| schema.field_with_name(&column.name).ok());
    // Bounds leave out NaN, which comparisons count as the largest value.
    let used: Vec<Field> = used.filter(|field| !field.data_type().is_floating()).cloned().collect();
    let filter = state.create_physical_expr(filter, &DFSchema::try_from(schema.clone()).ok()?).ok()?;
    let (predicate, source) =
        (PruningPredicateBuilder::new().with_file_schema(schema.clone()).build(filter)?, source.clone());
    Some(move |partition| {
        let zones = source.zones(partition, &used);
        zones.columns.is_empty() || predicate.prune(&zones).map_or(true, |kept| kept.contains(&true))
    })
}

impl PruningStatistics for Zones {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.columns.get(&column.name)?.min.clone())
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.columns.get(&column.name)?.max.clone())
    }

    fn num_containers(&self) -> usize {
        self.rows.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.columns.get(&column.name)?.nulls.clone()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(UInt64Array::from(self.rows.clone())))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
