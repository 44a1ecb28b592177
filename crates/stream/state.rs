//! An aggregation across batches. Its state is one table: each group's keys, then what its aggregates would hand to
//! a merge. A batch merges that with its own rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, new_empty_array, new_null_array};
use arrow::compute::{cast, filter_record_batch, max, not};
use arrow::datatypes::{DataType, Int64Type, Schema, SchemaRef, TimeUnit};
use datafusion::common::Result as DfResult;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{
    Aggregate, EmitTo, Expr, ExprSchemable, GroupsAccumulator, LogicalPlan, Projection, lit,
};
use datafusion::optimizer::Analyzer;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_expr::{GroupsAccumulatorAdapter, PhysicalExpr};
use datafusion::physical_plan::aggregates::group_values::new_group_values;
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use tindra_core::connect::{EngineResult, Produced, conform, runtime_env, window_time};
use tindra_core::{DataFrame, Session};
use tindra_model::{Error, ErrorKind, Result};

use crate::OutputMode;
use crate::plan::{WATERMARK, on_batch, refusal};

struct Function {
    call: Arc<AggregateFunctionExpr>,
    /// The input's column that tells which rows count.
    filter: Option<usize>,
    /// Its columns in the state.
    width: usize,
}

impl Function {
    fn arguments(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let value = |value: Arc<dyn PhysicalExpr>| value.evaluate(batch)?.into_array(batch.num_rows());
        self.call.expressions().into_iter().map(value).collect::<DfResult<_>>().engine()
    }
}

/// The key that closes a group: a window of the event time, or that time itself.
#[derive(Clone, Copy)]
struct Clock {
    key: usize,
    /// The input's column of event times.
    time: usize,
    delay: i64,
}

pub struct Aggregation {
    /// The keys, and then whatever else is needed of each row.
    input: LogicalPlan,
    /// What a checkpoint must have been made for.
    pub identity: String,
    pub state: RecordBatch,
    /// In microseconds. Groups that end by then are closed.
    pub watermark: Option<i64>,
    pub late_rows: u64,
    keys: SchemaRef,
    /// Without keys of the user's, a constant is the only key, and is not a part of the output.
    is_global: bool,
    functions: Vec<Function>,
    output: SchemaRef,
    clock: Option<Clock>,
    mode: OutputMode,
    memory: MemoryReservation,
}

/// What an expression is made of, without the names of tables, which change from run to run.
fn words(expr: &Expr) -> String {
    let mut words = vec![];
    let _ = expr.apply(|part| {
        match part {
            Expr::Column(column) => words.push(column.name.clone()),
            Expr::Literal(value, _) => words.push(value.to_string()),
            Expr::BinaryExpr(binary) => words.push(binary.op.to_string()),
            Expr::ScalarFunction(call) => words.push(call.name().into()),
            Expr::Cast(cast) => words.push(cast.field.data_type().to_string()),
            Expr::AggregateFunction(call) => {
                words.push(format!("{}{}", call.func.name(), if call.params.distinct { " distinct" } else { "" }))
            }
            Expr::Alias(_) => {}
            other => words.push(other.variant_name().into()),
        }
        Ok(TreeNodeRecursion::Continue)
    });
    words.join(" ")
}

fn micros(times: &ArrayRef) -> Result<Int64Array> {
    let times = times.as_struct_opt().map_or(times, |window| window.column(1));
    let zone = if let DataType::Timestamp(_, zone) = times.data_type() { zone.clone() } else { None };
    Ok(cast(&cast(times, &DataType::Timestamp(TimeUnit::Microsecond, zone))?, &DataType::Int64)?
        .as_primitive::<Int64Type>()
        .clone())
}

/// Refuses a mode that does not suit the watermark, and a watermark that is not among the keys.
fn check_closing(aggregate: &Aggregate, mode: OutputMode, has_clock: bool) -> Result<()> {
    let is_marked =
        |node: &LogicalPlan| node.schema().fields().iter().any(|field| field.metadata().contains_key(WATERMARK));
    let has_watermark = aggregate.input.exists(|node| Ok(is_marked(node))).engine()?;
    Err(refusal(match (mode, has_clock, has_watermark) {
        (OutputMode::Complete, _, true) => "the mode complete keeps every group; remove the watermark, or use update",
        (OutputMode::Append, false, false) => {
            "in the mode append a group is written once it is final; add with_watermark and a window, or use update \
             or complete"
        }
        (_, false, true) => {
            "the watermark closes no group; write window(time, length) of its column among the keys of the grouping"
        }
        _ => return Ok(()),
    }))
}

impl Aggregation {
    pub fn new(session: &Session, original: &Aggregate, mode: OutputMode) -> Result<Self> {
        let coerced = Analyzer::new().execute_and_check(
            LogicalPlan::Aggregate(original.clone()),
            &ConfigOptions::default(),
            |_, _| {},
        );
        let aggregate = match coerced.engine()? {
            LogicalPlan::Aggregate(found)
                if !found.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) =>
            {
                found
            }
            _ => return Err(refusal("it has a rollup, a cube or grouping sets; group by all the columns")),
        };
        let (below, is_global) = (aggregate.input.schema(), aggregate.group_expr.is_empty());
        let mut columns = if is_global { vec![lit(true)] } else { aggregate.group_expr.clone() };
        let key_count = columns.len();
        let mut add = |value: &Expr| {
            columns.push(value.clone());
            columns.len() - 1
        };
        let delay = |time: &Expr| time.to_field(below).ok()?.1.metadata().get(WATERMARK)?.parse::<i64>().ok();
        let clock = aggregate.group_expr.iter().enumerate().find_map(|(key, value)| {
            let time = window_time(value).unwrap_or(value);
            delay(time).map(|delay| Clock { key, time: add(time), delay })
        });
        check_closing(&aggregate, mode, clock.is_some())?;
        let mut calls = vec![];
        for value in &aggregate.aggr_expr {
            let call = match value.clone().unalias_nested().data {
                Expr::AggregateFunction(call) if call.params.order_by.is_empty() => call,
                _ => return Err(refusal(format!("{} depends on an order of all the rows", words(value)))),
            };
            let argument = |value: &Expr| match value.as_literal() {
                Some(constant) => Arc::new(Literal::new(constant.clone())) as Arc<dyn PhysicalExpr>,
                None => Arc::new(Column::new("argument", add(value))),
            };
            let builder = AggregateExprBuilder::new(call.func.clone(), call.params.args.iter().map(argument).collect());
            let ignores_nulls = call.params.null_treatment == Some(NullTreatment::IgnoreNulls);
            calls.push((
                builder.with_distinct(call.params.distinct).with_ignore_nulls(ignores_nulls),
                call.params.filter.as_deref().map(&mut add),
            ));
        }
        let columns =
            columns.into_iter().enumerate().map(|(nth, value)| value.unalias().alias(nth.to_string())).collect();
        let input = LogicalPlan::Projection(Projection::try_new(columns, aggregate.input.clone()).engine()?);
        let schema = Arc::new(Schema::new(Vec::from_iter(
            input.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true)),
        )));
        let keys = Arc::new(schema.project(&Vec::from_iter(0..key_count))?);
        let (mut functions, mut empty) =
            (vec![], Vec::from_iter(keys.fields().iter().map(|key| new_empty_array(key.data_type()))));
        for (builder, filter) in calls {
            let call = Arc::new(builder.schema(schema.clone()).alias("aggregate").build().engine()?);
            let fields = call.state_fields().engine()?;
            empty.extend(fields.iter().map(|field| new_empty_array(field.data_type())));
            functions.push(Function { call, filter, width: fields.len() });
        }
        let state = RecordBatch::try_from_iter_with_nullable(
            empty.into_iter().enumerate().map(|(nth, column)| (nth.to_string(), column, true)),
        )?;
        let parts = Vec::from_iter(original.group_expr.iter().chain(&original.aggr_expr).map(words)).join(", ");
        let output = original
            .schema
            .fields()
            .iter()
            .enumerate()
            .map(|(nth, field)| field.as_ref().clone().with_name(nth.to_string()).with_nullable(true));
        Ok(Self {
            identity: format!("{} by ({parts})", mode.name()),
            output: Arc::new(Schema::new(Vec::from_iter(output))),
            memory: MemoryConsumer::new("stream state").register(&runtime_env(session).memory_pool),
            watermark: None,
            late_rows: 0,
            input,
            state,
            keys,
            is_global,
            functions,
            clock,
            mode,
        })
    }

    /// Accumulators that hold a state, in which the rows are the groups.
    fn accumulators(&self, state: &RecordBatch) -> DfResult<Vec<Box<dyn GroupsAccumulator>>> {
        let (groups, mut rest) = (Vec::from_iter(0..state.num_rows()), &state.columns()[self.keys.fields().len()..]);
        let restore = |function: &Function| {
            let call = function.call.clone();
            let mut accumulator = match call.groups_accumulator_supported() {
                true => call.create_groups_accumulator()?,
                false => Box::new(GroupsAccumulatorAdapter::new(move || call.create_accumulator())),
            };
            accumulator.merge_batch(rest.split_off(..function.width).unwrap_or_default(), &groups, groups.len())?;
            Ok(accumulator)
        };
        self.functions.iter().map(restore).collect()
    }

    /// Which rows of the input or of the state are in closed groups.
    fn closed(&self, rows: &RecordBatch) -> Result<BooleanArray> {
        let (Some(clock), Some(watermark)) = (self.clock, self.watermark) else {
            return Ok(vec![false; rows.num_rows()].into());
        };
        Ok(micros(rows.column(clock.key))?.iter().map(|end| Some(end.is_some_and(|end| end <= watermark))).collect())
    }

    /// Takes in a batch of the stream. Returns the aggregation's rows that the mode writes for it.
    pub fn advance(&mut self, rows: &DataFrame) -> Result<DataFrame> {
        let (key_count, mut latest) = (self.keys.fields().len(), None);
        let (mut known, mut groups) = (new_group_values(self.keys.clone(), &GroupOrdering::None).engine()?, vec![]);
        known.intern(&self.state.columns()[..key_count], &mut groups).engine()?;
        let (mut accumulators, mut changed) = (self.accumulators(&self.state).engine()?, vec![false; known.len()]);
        let input = on_batch(&self.input, rows)?;
        if self.is_global && known.is_empty() {
            // Aggregates of all the rows have a value even if there are none. A row that does not count makes the group.
            let nulls = input.schema().fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
            known.intern(&[Arc::new(BooleanArray::from(vec![true]))], &mut groups).engine()?;
            changed.push(true);
            let (row, no) = (RecordBatch::try_new(input.schema(), nulls)?, BooleanArray::from(vec![false]));
            for (function, accumulator) in self.functions.iter().zip(&mut accumulators) {
                accumulator.update_batch(&function.arguments(&row)?, &groups, Some(&no), 1).engine()?;
            }
        }
        for batch in Produced::from_frame(&input, Ok)? {
            let all = batch?;
            if let Some(clock) = self.clock {
                latest = latest.max(max(&micros(all.column(clock.time))?).map(|time| time.saturating_sub(clock.delay)));
            }
            let batch = filter_record_batch(&all, &not(&self.closed(&all)?)?)?;
            self.late_rows += (all.num_rows() - batch.num_rows()) as u64;
            known.intern(&batch.columns()[..key_count], &mut groups).engine()?;
            changed.resize(known.len(), false);
            groups.iter().for_each(|&group| changed[group] = true);
            for (function, accumulator) in self.functions.iter().zip(&mut accumulators) {
                let filter = function.filter.map(|filter| batch.column(filter).as_boolean());
                accumulator.update_batch(&function.arguments(&batch)?, &groups, filter, known.len()).engine()?;
            }
            let bytes = known.size() + accumulators.iter().map(|accumulator| accumulator.size()).sum::<usize>();
            self.memory.try_resize(bytes).map_err(|_| {
                let cause = format!(
                    "the stream's {} groups need more memory than it may use; add a watermark, or raise the memory limit",
                    known.len()
                );
                Error::new(ErrorKind::Query, cause)
            })?;
        }
        let mut all = self.state.clone();
        if !known.is_empty() {
            let mut columns = known.emit(EmitTo::All).engine()?;
            for accumulator in &mut accumulators {
                columns.extend(accumulator.state(EmitTo::All).engine()?);
            }
            all = conform(self.state.schema_ref(), &columns, changed.len())?;
        }
        self.watermark = self.watermark.max(latest);
        let closed = self.closed(&all)?;
        self.state = filter_record_batch(&all, &not(&closed)?)?;
        let due = match self.mode {
            OutputMode::Append => filter_record_batch(&all, &closed)?,
            OutputMode::Update => filter_record_batch(&all, &changed.into())?,
            OutputMode::Complete => all,
        };
        self.results(rows.session(), &due)
    }

    /// The aggregation's rows for some groups.
    fn results(&self, session: &Session, groups: &RecordBatch) -> Result<DataFrame> {
        if groups.num_rows() == 0 {
            return session.from_batches(self.output.clone(), []);
        }
        let mut columns = groups.columns()[usize::from(self.is_global)..self.keys.fields().len()].to_vec();
        for mut accumulator in self.accumulators(groups).engine()? {
            columns.push(accumulator.evaluate(EmitTo::All).engine()?);
        }
        session.from_batches(self.output.clone(), [conform(&self.output, &columns, groups.num_rows())?])
    }
}
