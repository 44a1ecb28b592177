//! Spark's SQL as plans and expressions. The text is parsed, rewritten where DataFusion spells or means
//! something else, and then planned. `docs/sql.md` lists the differences that remain.

mod dialect;
mod functions;
mod patterns;
mod rewrite;
mod round;
mod tokens;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::common::config::Dialect;
use datafusion::common::{Column, DFSchema, Result as DfResult, TableReference};
use datafusion::datasource::ViewTable;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::functions_aggregate::average::avg_udaf;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr};
use datafusion::logical_expr::{
    Expr, ExprSchemable, GetFieldAccess, LogicalPlan, LogicalPlanBuilder, Operator, cast, lit, when,
};
use datafusion::prelude::{SQLOptions, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, BinaryOperator};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use datafusion_spark::SessionStateBuilderSpark;
use dialect::Spark;
use indexmap::IndexMap;
use tindra_model::{Error, ErrorKind, Result, names};

use super::execute::{finish, state_builder};
use super::{EngineResult, Plan, arithmetic, seconds, time_window};
use crate::engine::Engine;

fn state(engine: &Engine) -> Result<SessionState> {
    let mut config = SessionConfig::new();
    let parser = &mut config.options_mut().sql_parser;
    parser.dialect = Dialect::Spark;
    parser.enable_ident_normalization = false;
    parser.map_string_types_to_utf8view = false;
    parser.default_null_ordering = "nulls_min".into();
    with_functions(state_builder(engine, config))
}

/// A state in which names mean what they do in Spark.
pub(crate) fn with_functions(builder: SessionStateBuilder) -> Result<SessionState> {
    let mut builder = builder.with_default_features().with_spark_features();
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(SparkOperators));
    let mut state = builder.build();
    // Spark's version cannot slide over a window.
    state.register_udaf(avg_udaf()).engine()?;
    state.register_udf(seconds::function()).engine()?;
    state.register_udf(time_window::function()).engine()?;
    for ties_to_even in [false, true] {
        state.register_udf(round::Round::function(ties_to_even)).engine()?;
    }
    Ok(state)
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Query, cause.to_string())
}

/// Reads all of `tokens` as one thing.
fn parse<T>(tokens: Vec<TokenWithSpan>, read: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
    let mut parser = Parser::new(&Spark { escapes: true }).with_tokens_with_locations(tokens);
    let parsed = read(&mut parser).map_err(refusal)?;
    while parser.consume_token(&Token::SemiColon) {}
    parser.expect_token(&Token::EOF).map(|_| parsed).map_err(refusal)
}

/// Plans a query. Statements that would create or change anything are refused.
pub(crate) fn query(engine: &Arc<Engine>, views: &IndexMap<String, LogicalPlan>, text: &str) -> Result<LogicalPlan> {
    let (context, typed) = (SessionContext::new_with_state(state(engine)?), tokens::typed(text)?);
    let mut known = vec![];
    for (name, plan) in views.iter().filter(|(name, _)| tokens::mentions(&typed, name)) {
        context
            .register_table(TableReference::bare(name.as_str()), Arc::new(ViewTable::new(plan.clone(), None)))
            .engine()?;
        known.extend(plan.schema().fields().iter().map(|field| field.name().as_str()).chain([name.as_str()]));
    }
    let read = |tokens| match parse(tokens, |parser| parser.parse_statement())? {
        ast::Statement::Query(query) => Ok((query, false)),
        ast::Statement::Explain { statement: ref inner, analyze: false, .. }
            if let ast::Statement::Query(query) = &**inner =>
        {
            Ok((query.clone(), true))
        }
        _ => Err(refusal("only queries can run; write results with DataFrame::write or --out")),
    };
    let ((mut query, explain), (as_typed, _)) = (read(tokens::unify(typed.clone(), &known))?, read(typed)?);
    let renames: HashMap<String, String> =
        rewrite::output_names(&query).zip(rewrite::output_names(&as_typed)).collect();
    rewrite::to_datafusion(&mut query)?;

    let (state, statement) = (context.state(), Statement::Statement(Box::new(ast::Statement::Query(query))));
    let plan = finish(state.statement_to_plan(statement)).engine().map_err(|error| name_the_views(error, views))?;
    SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).verify_plan(&plan).engine()?;
    // Coerced now, so that the frame's schema is that of its rows.
    let plan = state
        .analyzer()
        .execute_and_check(plan, state.config_options(), |_, _| {})
        .and_then(time_window::spread_windows)
        .and_then(arithmetic::check_sums)
        .engine()?;
    if explain {
        let text = Plan { engine: engine.clone(), logical: Arc::new(plan) }.explain()?;
        let lines = LogicalPlanBuilder::values(text.lines().map(|line| vec![lit(line)]).collect());
        return lines
            .and_then(|lines| lines.project([Expr::from(Column::from_name("column1")).alias("plan")])?.build())
            .engine();
    }
    let as_typed = |column: Column| match renames.get(&column.name) {
        Some(typed) if *typed != column.name => Expr::from(column).alias(typed),
        // The field of a struct comes as `items[name]`.
        None if let Some(typed) =
            column.name.strip_suffix(']').and_then(|name| renames.get(name.rsplit_once('[')?.1)) =>
        {
            Expr::from(column).alias(typed)
        }
        _ => column.into(),
    };
    let columns: Vec<Expr> = plan.schema().columns().into_iter().map(as_typed).collect();
    LogicalPlanBuilder::new(plan).project(columns).and_then(LogicalPlanBuilder::build).engine()
}

fn name_the_views(error: Error, views: &IndexMap<String, LogicalPlan>) -> Error {
    let message = error.to_string();
    match message.strip_prefix("table 'datafusion.public.").and_then(|rest| rest.strip_suffix("' not found")) {
        Some(name) => Error::schema(format!("there is no table {name:?}; {}", names::suggest(name, views.keys()))),
        None => error,
    }
}

/// Plans an expression over the columns of `schema`.
pub(crate) fn expression(engine: &Engine, schema: &DFSchema, text: &str) -> Result<Expr> {
    let known: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let read = |tokens| parse(tokens, |parser| parser.parse_expr_with_alias());
    let (mut parsed, alias) = (read(tokens::unify(tokens::typed(text)?, &known))?, read(tokens::typed(text)?)?.alias);
    parsed.alias = alias;
    rewrite::to_datafusion(&mut parsed.expr)?;
    let state = engine.expressions.get_or_init(|| state(engine)).as_ref().map_err(Error::clone)?;
    state.create_logical_expr_from_sql_expr(parsed, schema).engine()
}

/// Reads names with their types, apart by commas.
pub(crate) fn columns(engine: &Engine, text: &str) -> Result<Schema> {
    let column = |parser: &mut Parser| {
        let name = parser.parse_identifier()?.value;
        let _ = parser.consume_token(&Token::Colon);
        Ok((name, parser.parse_data_type()?))
    };
    let field = |(name, data_type): (String, ast::DataType)| {
        let null = expression(engine, &DFSchema::empty(), &format!("CAST(NULL AS {data_type})"))?;
        Ok(Field::new(name, null.get_type(&DFSchema::empty()).engine()?, true))
    };
    let fields = parse(tokens::typed(text)?, |parser| parser.parse_comma_separated(column))
        .and_then(|columns| columns.into_iter().map(field).collect::<Result<Vec<_>>>());
    Ok(Schema::new(fields.map_err(|error| error.context("in the schema"))?))
}

#[derive(Debug)]
struct SparkOperators;

impl ExprPlanner for SparkOperators {
    /// Spark counts the items of an array from 0.
    fn plan_field_access(
        &self,
        mut access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> DfResult<PlannerResult<RawFieldAccessExpr>> {
        if let GetFieldAccess::ListIndex { key } = &mut access.field_access
            && access.expr.get_type(schema)?.is_list()
        {
            **key = when(key.clone().gt_eq(lit(0)), *key.clone() + lit(1)).end()?;
        }
        Ok(PlannerResult::Original(access))
    }

    fn plan_binary_op(&self, expr: RawBinaryExpr, schema: &DFSchema) -> DfResult<PlannerResult<RawBinaryExpr>> {
        let operator = match expr.op {
            BinaryOperator::Plus => Operator::Plus,
            BinaryOperator::Minus => Operator::Minus,
            BinaryOperator::Multiply => Operator::Multiply,
            BinaryOperator::Divide => Operator::Divide,
            BinaryOperator::Modulo => Operator::Modulo,
            BinaryOperator::MyIntegerDivide => {
                return Ok(PlannerResult::Planned(cast(expr.left / expr.right, arrow::datatypes::DataType::Int64)));
            }
            _ => return Ok(PlannerResult::Original(expr)),
        };
        arithmetic::binary(expr.left, operator, expr.right, schema).map(PlannerResult::Planned)
    }
}
