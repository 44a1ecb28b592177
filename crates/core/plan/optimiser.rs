//! DataFusion's optimisers, less what would give wrong answers.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{Optimizer, OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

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
    rules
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
