//! Spark's `window(time, length [, slide])`: the stretch of time that a row falls in, counted from 1970 in UTC.
//!
//! A row is in several windows that slide, so a grouping by one repeats each row, and passes the number of the copy
//! as a fourth argument.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields, Int64Type, TimeUnit};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::logical_expr::{
    Aggregate, ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility, lit,
};

/// The most windows that one row may be in.
const MAX_OVERLAP: i64 = 10_000;

pub(crate) fn function() -> Arc<ScalarUDF> {
    Arc::new(TimeWindow(Signature::variadic_any(Volatility::Immutable)).into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct TimeWindow(Signature);

fn micros(text: Option<&ScalarValue>) -> Result<i64> {
    let text = text.and_then(|text| text.try_as_str().flatten()).unwrap_or_default();
    let is_even = !["month", "year"].iter().any(|unit| text.to_lowercase().contains(unit));
    let length = humantime::parse_duration(&text.to_lowercase()).ok().filter(|_| is_even);
    length.and_then(|length| i64::try_from(length.as_micros()).ok()).filter(|&micros| micros > 0).ok_or_else(|| {
        plan_datafusion_err!("a window's length must be a constant such as '10 minutes' or '7 days', not {text:?}")
    })
}

fn bounds(time: &DataType) -> Result<Fields> {
    let zone = match time {
        DataType::Timestamp(_, zone) => zone.clone(),
        DataType::Date32 | DataType::Date64 => None,
        other => return plan_err!("a window needs a timestamp, not {other}; cast it"),
    };
    let bound = |name| Field::new(name, DataType::Timestamp(TimeUnit::Microsecond, zone.clone()), true);
    Ok(vec![bound("start"), bound("end")].into())
}

impl ScalarUDFImpl for TimeWindow {
    fn name(&self) -> &str {
        "window"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, inputs: &[DataType]) -> Result<DataType> {
        match inputs {
            [time, _] | [time, _, _] | [time, _, _, DataType::Int64] => bounds(time).map(DataType::Struct),
            _ => plan_err!("window takes a timestamp, a length and perhaps a slide"),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constant = |nth: usize| if let ColumnarValue::Scalar(value) = &call.args[nth] { Some(value) } else { None };
        let (length, slide) = (micros(constant(1))?, micros(constant(call.args.len().min(3) - 1))?);
        if call.args.len() == 3 && slide < length {
            return plan_err!("a row is in several windows that slide; group by the window instead of selecting it");
        }
        let fields = bounds(&call.args[0].data_type())?;
        let times = cast(&cast(&call.args[0].to_array(call.number_rows)?, fields[0].data_type())?, &DataType::Int64)?;
        let copies = call.args.get(3).map(|copies| copies.to_array(call.number_rows)).transpose()?;
        let start = |(row, time): (usize, Option<i64>)| {
            let (time, back) =
                (time?, copies.as_ref().map_or(0, |copies| copies.as_primitive::<Int64Type>().value(row)));
            let start = time.div_euclid(slide).checked_sub(back)?.checked_mul(slide)?;
            (start.checked_add(length)? > time).then_some(start)
        };
        let starts: Int64Array = times.as_primitive::<Int64Type>().iter().enumerate().map(start).collect();
        let ends: Int64Array = starts.unary(|start| start.wrapping_add(length));
        let as_time = |micros: &Int64Array| -> Result<ArrayRef> {
            let DataType::Timestamp(_, zone) = fields[0].data_type() else {
                return plan_err!("a bound is a timestamp");
            };
            Ok(Arc::new(
                micros.reinterpret_cast::<arrow::datatypes::TimestampMicrosecondType>().with_timezone_opt(zone.clone()),
            ))
        };
        let columns = vec![as_time(&starts)?, as_time(&ends)?];
        Ok(ColumnarValue::Array(Arc::new(StructArray::try_new(fields.clone(), columns, starts.nulls().cloned())?)))
    }
}

fn arguments(key: &Expr) -> Option<&[Expr]> {
    match key {
        Expr::Alias(alias) => arguments(&alias.expr),
        Expr::ScalarFunction(call) if call.func.inner().is::<TimeWindow>() => Some(&call.args),
        _ => None,
    }
}

/// The time that a key of a grouping is the window of.
pub fn window_time(key: &Expr) -> Option<&Expr> {
    arguments(key)?.first()
}

/// Gives each grouping by a window a row for every window that a row is in, which for a null time is none.
pub(crate) fn spread_windows(plan: LogicalPlan) -> Result<LogicalPlan> {
    let spread = |node: LogicalPlan| {
        let LogicalPlan::Aggregate(aggregate) = &node else { return Ok(Transformed::no(node)) };
        let (mut input, mut keys) =
            (LogicalPlanBuilder::new_from_arc(aggregate.input.clone()), aggregate.group_expr.clone());
        for (nth, key) in keys.iter_mut().enumerate() {
            let Some([time, lengths @ ..]) = arguments(key).filter(|arguments| matches!(arguments.len(), 2 | 3)) else {
                continue;
            };
            let (length, slide) = (&lengths[0], &lengths[lengths.len() - 1]);
            let overlap = (micros(length.as_literal())? - 1) / micros(slide.as_literal())? + 1;
            if overlap > MAX_OVERLAP {
                return plan_err!(
                    "each row would be in {overlap} windows, and {MAX_OVERLAP} is the most; slide further"
                );
            }
            let mut copy = lit(0i64);
            if overlap > 1 {
                let (name, copies) =
                    (format!("window copy {nth}"), Vec::from_iter((0..overlap).map(ScalarValue::from)));
                let copies =
                    lit(ScalarValue::List(ScalarValue::new_list_nullable(&copies, &DataType::Int64))).alias(&name);
                let columns =
                    input.schema().columns().into_iter().map(Expr::Column).chain([copies]).collect::<Vec<_>>();
                input = input.project(columns)?.unnest_column(Column::from_name(&name))?;
                copy = Column::from_name(name).into();
            }
            let window = function().call(vec![time.clone(), length.clone(), slide.clone(), copy]);
            input = input.filter(window.clone().is_not_null())?;
            *key = window.alias(key.qualified_name().1);
        }
        if keys == aggregate.group_expr {
            return Ok(Transformed::no(node));
        }
        let spread = Aggregate::try_new(Arc::new(input.build()?), keys, aggregate.aggr_expr.clone())?;
        Ok(Transformed::yes(LogicalPlan::Aggregate(spread)))
    };
    Ok(plan.transform_up_with_subqueries(spread)?.data)
}
