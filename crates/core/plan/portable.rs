//! The last rewrite of a plan, into forms that DataFusion runs and encodes without changing their meaning.
//!
//! Its encoding drops a window's `FILTER` and `IGNORE NULLS`, and a table function's empty projection. It turns a window
//! round to reuse an opposite sort, which reverses `string_agg` and is lost from an encoded `lag`. And Ballista encodes
//! a shuffle's keys without our functions.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, Result};
use datafusion::functions_window::all_default_window_functions;
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::function::{ExpressionArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    Expr, LogicalPlan, PartitionEvaluator, Projection, ReversedUDAF, ReversedUDWF, Signature, TableScanBuilder, Window,
    WindowFunctionDefinition, WindowUDF, WindowUDFImpl, when,
};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_expr::PhysicalExpr;
use indexmap::IndexMap;

use super::scan::source_of;

#[derive(Debug)]
pub(super) struct MakePortable;

impl OptimizerRule for MakePortable {
    fn name(&self) -> &str {
        "make_portable"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let wider = match &plan {
            LogicalPlan::Window(window) => rewrite_window(window, || config.alias_generator().next("__window"))?,
            LogicalPlan::TableScan(scan) if scan.projected_schema.fields().is_empty() && source_of(scan).is_none() => {
                Some(LogicalPlan::TableScan(TableScanBuilder::from(scan.clone()).with_projection(None).build()?))
            }
            _ => None,
        };
        let Some(wider) = wider else { return Ok(Transformed::no(plan)) };
        let projection = Projection::try_new(columns(&plan).collect(), Arc::new(wider))?;
        Ok(Transformed::yes(LogicalPlan::Projection(projection)))
    }
}

fn columns(plan: &LogicalPlan) -> impl Iterator<Item = Expr> {
    plan.schema().columns().into_iter().map(Expr::Column)
}

/// A window with the same columns and perhaps more, unless this one will do.
fn rewrite_window(window: &Window, new_name: impl Fn() -> String) -> Result<Option<LogicalPlan>> {
    let call_of = |expr: &Expr| match expr.clone().unalias_nested().data {
        Expr::WindowFunction(call) => Some(*call),
        _ => None,
    };
    let Some(given) = window.window_expr.iter().map(call_of).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let (mut calls, mut keys) = (given.clone(), IndexMap::new());
    for call in &mut calls {
        absorb_clauses(call)?;
        for key in call.params.partition_by.iter_mut().filter(|key| !matches!(key, Expr::Column(_) | Expr::Literal(..)))
        {
            *key = Column::from_name(keys.entry(key.clone()).or_insert_with(&new_name).clone()).into();
        }
    }
    calls.extend(anchor(&calls));
    if calls == given {
        return Ok(None);
    }
    let keys = keys.into_iter().map(|(key, name)| key.alias(name));
    let input = Projection::try_new(columns(&window.input).chain(keys).collect(), window.input.clone())?;
    let names = window.schema.fields()[window.input.schema().fields().len()..].iter().map(|field| field.name().clone());
    let calls = calls.into_iter().zip(names.chain([new_name()])).map(|(call, name)| Expr::from(call).alias(name));
    Ok(Some(LogicalPlan::Window(Window::try_new(calls.collect(), Arc::new(LogicalPlan::Projection(input)))?)))
}

/// Moves `FILTER` into the first argument, whose nulls aggregates pass over, and `IGNORE NULLS` into the function.
fn absorb_clauses(WindowFunction { fun, params }: &mut WindowFunction) -> Result<()> {
    match fun {
        WindowFunctionDefinition::AggregateUDF(_) => {
            if let Some(first) = params.args.first_mut()
                && let Some(filter) = params.filter.take()
            {
                *first = when(*filter, first.clone()).end()?;
            }
        }
        WindowFunctionDefinition::WindowUDF(function) => {
            if params.null_treatment.take_if(|treatment| *treatment == NullTreatment::IgnoreNulls).is_some() {
                *function = ignoring_nulls(function.clone());
            }
        }
    }
    Ok(())
}

/// A call that cannot be turned round, and so keeps the others from it, if they need that.
fn anchor(calls: &[WindowFunction]) -> Option<WindowFunction> {
    let mut changes = false;
    for call in calls {
        changes |= match &call.fun {
            WindowFunctionDefinition::AggregateUDF(function) => {
                matches!(function.reverse_udf(), ReversedUDAF::Reversed(_))
            }
            WindowFunctionDefinition::WindowUDF(function) => match function.reverse_expr() {
                ReversedUDWF::NotSupported => return None,
                reversed => matches!(reversed, ReversedUDWF::Reversed(_)),
            },
        };
    }
    let params =
        calls.first().map(|call| call.params.clone()).filter(|params| changes && !params.order_by.is_empty())?;
    let params = WindowFunctionParams { args: vec![], filter: None, null_treatment: None, distinct: false, ..params };
    Some(WindowFunction { fun: row_number_udwf().into(), params })
}

/// The functions that this rewrite may bring in.
pub(crate) fn functions() -> impl Iterator<Item = Arc<WindowUDF>> {
    all_default_window_functions().into_iter().map(ignoring_nulls)
}

fn ignoring_nulls(inner: Arc<WindowUDF>) -> Arc<WindowUDF> {
    Arc::new(IgnoringNulls { name: format!("{}_ignoring_nulls", inner.name()), inner }.into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct IgnoringNulls {
    name: String,
    inner: Arc<WindowUDF>,
}

impl WindowUDFImpl for IgnoringNulls {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        self.inner.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.inner.coerce_types(types)
    }

    fn field(&self, arguments: WindowUDFFieldArgs) -> Result<FieldRef> {
        self.inner.field(arguments)
    }

    fn expressions(&self, arguments: ExpressionArgs) -> Vec<Arc<dyn PhysicalExpr>> {
        self.inner.expressions(arguments)
    }

    fn partition_evaluator(&self, given: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        let arguments = PartitionEvaluatorArgs::new(given.input_exprs(), given.input_fields(), false, true);
        self.inner.partition_evaluator_factory(arguments)
    }
}
