//! Inside a plan that shuffles, text from Parquet travels as Arrow's string views, on which decoding, grouping and
//! joining are about twice as fast. Frames keep their plain types: the result is cast back.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::LogicalPlan;
use tindra_model::Result;

use super::order::has_subquery;
use super::scan::{scan_as, source_of};
use super::{EngineResult, Plan, external};

/// The same columns with views in place of plain text.
pub(crate) fn as_views(schema: &Schema) -> SchemaRef {
    let view = |field: &FieldRef| match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 => Arc::new(Field::clone(field).with_data_type(DataType::Utf8View)),
        _ => field.clone(),
    };
    Arc::new(Schema::new_with_metadata(schema.fields().iter().map(view).collect::<Vec<_>>(), schema.metadata().clone()))
}

impl Plan {
    /// The plan on views, if it groups or joins and has only steps whose types follow from their inputs.
    pub(super) fn on_views(&self) -> Result<Self> {
        use LogicalPlan::*;
        let is_plain = |node: &LogicalPlan| {
            matches!(
                node,
                TableScan(_)
                    | Projection(_)
                    | Filter(_)
                    | SubqueryAlias(_)
                    | Aggregate(_)
                    | Join(_)
                    | Sort(_)
                    | Limit(_)
            ) && !has_subquery(node)
        };
        let gains = self.logical.exists(|node| Ok(matches!(node, Aggregate(_) | Join(_)))).engine()?;
        if !gains || self.logical.exists(|node| Ok(!is_plain(node))).engine()? {
            return Ok(self.clone());
        }
        let mut changed = false;
        let rewritten = LogicalPlan::clone(&self.logical).transform_up(|node| match &node {
            TableScan(scan) if let Some(source) = source_of(scan).and_then(|source| source.with_views()) => {
                changed = true;
                scan_as(&self.engine, scan.table_name.clone(), source).map(Transformed::yes).map_err(external)
            }
            Projection(projection) if changed => {
                datafusion::logical_expr::Projection::try_new(projection.expr.clone(), projection.input.clone())
                    .map(Projection)
                    .map(Transformed::yes)
            }
            _ if changed => node.recompute_schema().map(Transformed::yes),
            _ => Ok(Transformed::no(node)),
        });
        Ok(self.with_logical(rewritten.engine()?.data))
    }
}
