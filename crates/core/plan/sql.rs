//! SQL text as plans and expressions.

use std::sync::Arc;

use datafusion::common::config::Dialect;
use datafusion::common::{DFSchema, Result as DfResult, TableReference};
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator};
use datafusion::prelude::{SQLOptions, SessionConfig, SessionContext};
use datafusion::sql::sqlparser::ast::BinaryOperator;
use datafusion_spark::SessionStateBuilderSpark;
use indexmap::IndexMap;
use tindra_model::Result;

use super::execute::{finish, state_builder};
use super::{EngineResult, arithmetic};
use crate::engine::Engine;

fn state(engine: &Engine) -> SessionState {
    let mut config = SessionConfig::new();
    let parser = &mut config.options_mut().sql_parser;
    parser.dialect = Dialect::Spark;
    parser.enable_ident_normalization = false;
    parser.default_null_ordering = "nulls_min".into();
    let mut builder = state_builder(engine, config).with_default_features().with_spark_features();
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(SparkArithmetic));
    builder.build()
}

/// Plans a query. Statements that would create or change anything are refused.
pub(crate) fn query(engine: &Engine, views: &IndexMap<String, LogicalPlan>, text: &str) -> Result<LogicalPlan> {
    let context = SessionContext::new_with_state(state(engine));
    for (name, plan) in views {
        context
            .register_table(TableReference::bare(name.as_str()), Arc::new(ViewTable::new(plan.clone(), None)))
            .engine()?;
    }
    let state = context.state();
    let plan = finish(state.create_logical_plan(text)).engine()?;
    SQLOptions::new()
        .with_allow_ddl(false)
        .with_allow_dml(false)
        .with_allow_statements(false)
        .verify_plan(&plan)
        .engine()?;
    // Coerced now, so that the frame's schema is that of its rows.
    state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {}).engine()
}

/// Plans an expression over the columns of `schema`.
pub(crate) fn expression(engine: &Engine, schema: &DFSchema, text: &str) -> Result<Expr> {
    state(engine).create_logical_expr(text, schema).engine()
}

#[derive(Debug)]
struct SparkArithmetic;

impl ExprPlanner for SparkArithmetic {
    fn plan_binary_op(&self, expr: RawBinaryExpr, schema: &DFSchema) -> DfResult<PlannerResult<RawBinaryExpr>> {
        let operator = match expr.op {
            BinaryOperator::Plus => Operator::Plus,
            BinaryOperator::Minus => Operator::Minus,
            BinaryOperator::Multiply => Operator::Multiply,
            BinaryOperator::Divide => Operator::Divide,
            BinaryOperator::Modulo => Operator::Modulo,
            _ => return Ok(PlannerResult::Original(expr)),
        };
        arithmetic::binary(expr.left, operator, expr.right, schema).map(PlannerResult::Planned)
    }
}
