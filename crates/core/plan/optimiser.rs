//! DataFusion's optimisers, less what would give wrong answers.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{Optimizer, OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::expressions::Column;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::{ProjectionExec, remove_unnecessary_projections, try_embed_projection};

use super::portable::MakePortable;
use crate::remote::{Remote, Rule};

pub(super) fn logical_rules(remote: Option<&Remote>) -> Vec<Rule> {
    let mut rules = Optimizer::new().rules;
    // These serve scans that can read one field of a struct, which ours cannot, and they merge projections too.
    rules.retain(|rule| !["extract_leaf_expressions", "push_down_leaf_projections"].contains(&rule.name()));
    let merging = rules.iter().position(|rule| rule.name() == "optimize_projections").unwrap_or(0);
    rules.insert(merging, Arc::new(TellReplacementsApart));
    let mut rules = remote.iter().fold(rules, |rules, remote| remote.cluster.rules(rules));
    rules.push(Arc::new(MakePortable));
    rules
}

/// Pushing filters down again here would move one below a step that must not see the rows that an earlier filter removes.
pub(super) fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    rules.retain(|rule| !rule.name().starts_with("FilterPushdown"));
    for rule in rules.iter_mut().filter(|rule| rule.name() == "ProjectionPushdown") {
        *rule = Arc::new(PushProjections);
    }
    rules
}

/// DataFusion's pushdown of projections, except that nothing is computed for the rows that a filter or a limit removes.
#[derive(Debug)]
struct PushProjections;

fn push_projection(plan: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let (mut below, mut computes) = (&plan, false);
    while let Some(projection) = below.downcast_ref::<ProjectionExec>() {
        computes |= projection.expr().iter().any(|output| output.expr.downcast_ref::<Column>().is_none());
        below = projection.input();
    }
    if !computes || below.fetch().is_none() && below.downcast_ref::<FilterExec>().is_none() {
        return remove_unnecessary_projections(plan);
    }
    // A filter can still leave out the columns that only it reads.
    let pair =
        plan.downcast_ref::<ProjectionExec>().and_then(|top| Some((top, top.input().downcast_ref::<FilterExec>()?)));
    let narrowed = pair.map(|(projection, filter)| try_embed_projection(projection, filter)).transpose()?.flatten();
    // That can lose the metadata of a field.
    Ok(narrowed.filter(|narrowed| narrowed.schema() == plan.schema()).map_or(Transformed::no(plan), Transformed::yes))
}

impl PhysicalOptimizerRule for PushProjections {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_down(push_projection).data()
    }

    fn name(&self) -> &str {
        "PushProjections"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// DataFusion drops a projection that equals the one below it, so `x + 1 AS x` twice would add 1 once.
/// This gives each projection that replaces a column a mark of its own, which no schema shows.
#[derive(Debug)]
struct TellReplacementsApart;

impl OptimizerRule for TellReplacementsApart {
    fn name(&self) -> &str {
        "tell_replacements_apart"
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let mut marks = 0;
        plan.transform_up_with_subqueries(|node| {
            let LogicalPlan::Projection(mut projection) = node else { return Ok(Transformed::no(node)) };
            let (inputs, before): (HashSet<&String>, _) =
                (projection.input.schema().fields().iter().map(|field| field.name()).collect(), marks);
            for expr in &mut projection.expr {
                if let Expr::Alias(alias) = expr
                    && inputs.contains(&alias.name)
                {
                    marks += 1;
                    alias.metadata =
                        Some(BTreeMap::from([("tindra.replacement".to_owned(), marks.to_string())]).into());
                }
            }
            Ok(Transformed::new_transformed(LogicalPlan::Projection(projection), marks > before))
        })
    }
}
