//! Runs a plan that shuffles on a cluster. Its result goes to the shared storage.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result as DfResult, ScalarValue};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use serde::{Deserialize, Serialize};
use tindra_model::{Error, ErrorKind, Result};

use super::errors::OUT_OF_MEMORY;
use super::execute::{cut, tidy};
use super::scan::Lanes;
use super::scan_exec::ScanExec;
use super::stored::{self, Put};
use super::{Batches, EngineResult, Plan, chain, external};
use crate::remote::{LETTERS, Output, Pieces, Remote, Site, Work, wire};

/// Cuts a stream into partitions as a single machine would, and writes them.
#[derive(Serialize, Deserialize)]
struct Keep(Put, #[serde(with = "wire::schema")] SchemaRef);

impl Work for Keep {
    type State = ();

    fn run(self, (): (), _: &Site, input: Batches, output: Output) -> Result<()> {
        // A second attempt may give the rows in another order, so it must not replace some files of the first.
        let attempt = RandomState::new().hash_one(0);
        cut(self.1.clone(), tidy(self.1, input))
            .enumerate()
            .try_for_each(|(nth, part)| Site::reply(output, 0, &self.0.put(format!("{attempt:x}-{nth}"), part?)?))
    }
}

crate::register! { work: Keep; }

impl Plan {
    /// The rows of any plan, on the shared storage.
    pub(super) fn store(&self, remote: &Arc<Remote>) -> Result<Pieces> {
        if self.is_partitioned() {
            return stored::store(remote, &self.partitions()?);
        }
        let plan = self.with_scalars()?;
        let run = |prefer_hash_join| {
            let (keep, mut files) = (Keep(Put(remote.space()), self.schema()), vec![]);
            let [_with_tickets, stages] = plan.stages(remote, prefer_hash_join)?;
            let physical = remote.order(&keep, &(), LETTERS.clone())?.on(stages);
            remote.read_letters(physical, |_, name| {
                files.push(name);
                Ok(())
            })?;
            Ok(Pieces { space: keep.0.0, files: files.into() })
        };
        run(true)
            .or_else(|error: Error| if error.to_string().starts_with(OUT_OF_MEMORY) { run(false) } else { Err(error) })
    }

    /// The quickest physical plan that the cluster accepts: with its scans, and with tasks in their place.
    fn stages(&self, remote: &Arc<Remote>, prefer_hash_join: bool) -> Result<[Arc<dyn ExecutionPlan>; 2]> {
        let seats = remote.seats()?;
        let lanes = self.lanes(seats.len())?;
        for broadcasts in [true, false] {
            let mut config =
                SessionConfig::new().with_target_partitions(lanes.max(2)).with_extension(Arc::new(Lanes(lanes)));
            let options = &mut config.options_mut().optimizer;
            options.prefer_hash_join = prefer_hash_join;
            if !broadcasts {
                (options.hash_join_single_partition_threshold, options.hash_join_single_partition_threshold_rows) =
                    (0, 0);
            }
            let as_work = |node: Arc<dyn ExecutionPlan>| match node.downcast_ref::<ScanExec>() {
                Some(scan) => scan.as_work(remote, &seats).map(Transformed::yes).map_err(external),
                None => Ok(Transformed::no(node)),
            };
            let scans = self.compile(config)?.0;
            let physical = scans.clone().transform_up(as_work).engine()?.data;
            if remote.cluster.accepts(&physical) {
                return Ok([scans, physical]);
            }
        }
        let cause =
            "a cluster cannot run this query, which is recursive or has a correlated NOT IN; use joins or NOT EXISTS";
        Err(Error::new(ErrorKind::Cluster, cause))
    }

    /// The plan with the value of each scalar subquery that stands alone, since tasks could not share it.
    fn with_scalars(&self) -> Result<Self> {
        let evaluate = |expr: Expr| match &expr {
            Expr::ScalarSubquery(query) if query.outer_ref_columns.is_empty() => {
                let two = LogicalPlanBuilder::new_from_arc(query.subquery.clone()).limit(0, Some(2))?.build()?;
                let value = self.with_logical(two).scalar().map_err(external)?;
                Ok(Transformed::yes(lit(value)))
            }
            _ => Ok(Transformed::no(expr)),
        };
        let in_node = |node: LogicalPlan| -> DfResult<_> {
            let names = NamePreserver::new(&node);
            node.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(expr.transform_down(evaluate)?.update_data(|expr| name.restore(expr)))
            })
        };
        let logical = LogicalPlan::clone(&self.logical).transform_down_with_subqueries(in_node).engine()?.data;
        Ok(self.with_logical(logical))
    }

    fn scalar(&self) -> Result<ScalarValue> {
        let rows = arrow::compute::concat_batches(&self.schema(), &chain(self.parts()?).collect::<Result<Vec<_>>>()?)?;
        match rows.num_rows() {
            0 => ScalarValue::try_from(rows.column(0).data_type()).engine(),
            1 => ScalarValue::try_from_array(rows.column(0), 0).engine(),
            _ => Err(Error::new(ErrorKind::Query, "a scalar subquery returned more than one row; aggregate it")),
        }
    }
}
